//! dbt-snowflake's fields of `profiles.yml`, as the driver's options.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use siltstone_adapters::fields::{Fields, invalid};
use siltstone_adapters::{Error, Result, Target};
use siltstone_core::{Json, JsonMap};

#[rustfmt::skip]
const SHOWN: &[&str] = &[
    "account", "user", "database", "warehouse", "role", "schema", "authenticator", "oauth_client_id", "query_tag",
    "client_session_keep_alive", "host", "port", "proxy_host", "proxy_port", "protocol", "connect_retries",
    "connect_timeout", "retry_on_database_errors", "retry_all", "insecure_mode", "reuse_connections",
    "s3_stage_vpce_dns_name", "workload_identity_provider",
];

/// Fields that the driver takes as they are. A name that it does not know becomes a parameter of the session.
const PASSED_ON: [(&str, &str); 7] = [
    ("database", "adbc.snowflake.sql.db"),
    ("schema", "adbc.snowflake.sql.schema"),
    ("warehouse", "adbc.snowflake.sql.warehouse"),
    ("role", "adbc.snowflake.sql.role"),
    ("workload_identity_provider", "adbc.snowflake.sql.client_option.identity_provider"),
    ("query_tag", "QUERY_TAG"),
    ("s3_stage_vpce_dns_name", "S3_STAGE_VPCE_DNS_NAME"),
];

type Options = Vec<(String, String)>;

/// A target, checked. Files are read and tokens are fetched only when it connects.
pub struct Profile {
    pub target: Target,
    pub warehouse: Option<String>,
    pub retries: u64,
    /// The wait between attempts, which dbt calls `connect_timeout`.
    pub pause: Option<Duration>,
    /// Whether a login that Snowflake refused is tried again too.
    pub retries_refusals: bool,
    pub reuses_connections: bool,
    url: String,
    written: JsonMap,
    options: Options,
}

impl Profile {
    pub fn read(written: &JsonMap) -> Result<Self> {
        let fields = Fields(written);
        let refuse = |name| Err(invalid(name, "is not supported").hint("Remove it."));
        if fields.get("workload_identity_entra_resource").is_some() {
            return refuse("workload_identity_entra_resource");
        }
        if fields.optional::<f64>("platform_detection_timeout_seconds")?.is_some_and(|seconds| seconds > 0.0) {
            return refuse("platform_detection_timeout_seconds");
        }
        // An underscore is legal in an account's name, but not in a host's.
        let account = fields.required::<String>("account")?.replace('_', "-");
        let domain = if account.contains(".cn-") { "cn" } else { "com" };
        let host = fields.text("host").unwrap_or_else(|| format!("{account}.snowflakecomputing.{domain}"));
        let port = fields.optional::<u16>("port")?.unwrap_or(443);
        let protocol = fields.text("protocol").unwrap_or_else(|| "https".into());
        let is_on = |name| fields.optional::<bool>(name).map(Option::unwrap_or_default);

        let mut options = vec![
            ("username".into(), fields.text("user").unwrap_or_default()),
            ("password".into(), fields.text("password").unwrap_or_default()),
            // An account may turn it off, and a lone `merge` would then never be committed.
            ("AUTOCOMMIT".into(), "true".into()),
            option("account", account.split('.').next().unwrap_or_default()),
            option("uri.host", &host),
            option("uri.port", port),
            option("uri.protocol", &protocol),
            option("client_option.app_name", "dbt"),
            option("client_option.disable_telemetry", true),
            // How long it repeats a login by itself. `connect_retries` decides the rest.
            option("client_option.login_timeout", "2s"),
            // Nanoseconds would overflow on 9999-12-31, which many tables use for "no end".
            option("client_option.max_timestamp_precision", "microseconds"),
            option("client_option.keep_session_alive", is_on("client_session_keep_alive")?),
            // Despite its name, this turns off only the check for revoked certificates, as `insecure_mode` does in dbt.
            option("client_option.tls_skip_verify", is_on("insecure_mode")?),
        ];
        options.extend(PASSED_ON.iter().filter_map(|(field, name)| Some(((*name).into(), fields.text(field)?))));
        options.extend(authentication(fields)?);
        // Only a connection string can say these things, and the other options replace the rest of it. Validating
        // would refuse a login to a schema that the run is about to create.
        let proxy_port = fields.optional::<u16>("proxy_port")?.unwrap_or(80);
        let proxy = fields.text("proxy_host").map(|host| format!("&proxyHost={host}&proxyPort={proxy_port}"));
        let uri = format!("user:password@account?validateDefaultParameters=false{}", proxy.unwrap_or_default());
        options.push(("uri".into(), uri));
        let (database, schema) = (fields.required("database")?, fields.required("schema")?);
        Ok(Self {
            target: Target { database, schema, fields: fields.public(SHOWN) },
            retries: fields.optional("connect_retries")?.unwrap_or(1),
            pause: fields.optional("connect_timeout")?.map(Duration::from_secs),
            retries_refusals: is_on("retry_all")? || is_on("retry_on_database_errors")?,
            reuses_connections: fields.optional("reuse_connections")?.unwrap_or(true),
            url: format!("{protocol}://{host}:{port}"),
            warehouse: fields.text("warehouse"),
            written: written.clone(),
            options,
        })
    }

    /// The options for one login.
    pub fn options(&self) -> Result<Options, Error> {
        let token = self.token()?.map(|token| option("client_option.auth_token", token));
        let key = self.private_key()?.map(|key| option("client_option.jwt_private_key_pkcs8_value", key));
        let passphrase = Fields(&self.written).text("private_key_passphrase");
        let passphrase = passphrase.map(|text| option("client_option.jwt_private_key_pkcs8_password", text));
        Ok(self.options.iter().cloned().chain(token).chain(key).chain(passphrase).collect())
    }

    /// The key as PEM. dbt also takes the bare Base64 of one.
    fn private_key(&self) -> Result<Option<String>, Error> {
        if let Some(path) = Fields(&self.written).text("private_key_path") {
            let unreadable = |error| failure(format!("Could not read private_key_path: {error}"));
            return std::fs::read_to_string(path).map(Some).map_err(unreadable);
        }
        let label =
            Fields(&self.written).get("private_key_passphrase").map_or("PRIVATE KEY", |_| "ENCRYPTED PRIVATE KEY");
        Ok(Fields(&self.written).text("private_key").map(|key| match key.trim() {
            pem if pem.starts_with('-') => pem.to_owned(),
            bare => format!("-----BEGIN {label}-----\n{bare}\n-----END {label}-----\n"),
        }))
    }

    /// With a client's id and secret, `token` is a refresh token, and buys an access token.
    fn token(&self) -> Result<Option<String>, Error> {
        let [token, id, secret] =
            ["token", "oauth_client_id", "oauth_client_secret"].map(|it| Fields(&self.written).text(it));
        let (Some(refresh_token), Some(id), Some(secret)) = (&token, id, secret) else { return Ok(token) };
        let reply: Json = ureq::post(format!("{}/oauth/token-request", self.url))
            .header("Authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}"))))
            .send_form([("grant_type", "refresh_token"), ("refresh_token", refresh_token)])
            .and_then(|mut reply| reply.body_mut().read_json())
            .map_err(|error| failure(format!("Could not renew the OAuth token, which may have expired: {error}")))?;
        let token = reply["access_token"].as_str().ok_or_else(|| failure("Snowflake gave no OAuth token".into()))?;
        Ok(Some(token.to_owned()))
    }
}

/// The options that say how to log in, once it is certain that the fields for that are there.
fn authentication(fields: Fields) -> Result<Options> {
    let keys = ["private_key", "private_key_path"].into_iter().filter(|name| fields.get(name).is_some()).count();
    let authenticator = fields.text("authenticator").unwrap_or_else(|| "snowflake".into());
    let has_client = fields.get("oauth_client_id").or(fields.get("oauth_client_secret")).is_some();
    let (kind, needs): (_, &[&str]) = match authenticator.to_lowercase().as_str() {
        _ if keys > 1 => return Err(invalid("private_key", "cannot be set together with 'private_key_path'")),
        "oauth" if has_client => ("auth_oauth", &["token", "oauth_client_id", "oauth_client_secret"]),
        _ if has_client => return Err(invalid("oauth_client_id", "needs `authenticator: oauth`")),
        "oauth" | "jwt" => ("auth_oauth", &["token"]),
        "programmatic_access_token" => ("auth_pat", &["token"]),
        "workload_identity" => ("auth_wif", &["workload_identity_provider"]),
        _ if keys == 1 => ("auth_jwt", &["user"]),
        "snowflake_jwt" => ("auth_jwt", &["private_key_path"]),
        // A missing password stops only a command that connects.
        "snowflake" => ("auth_snowflake", &["user"]),
        "username_password_mfa" => ("auth_mfa", &["user"]),
        "externalbrowser" => ("auth_ext_browser", &[]),
        url if url.starts_with("https://") => ("auth_okta", &["user"]),
        _ => return Err(invalid("authenticator", format!("cannot be '{authenticator}'"))),
    };
    needs.iter().try_for_each(|name| fields.required::<String>(name).map(drop))?;
    let extra = match kind {
        "auth_okta" => Some(option("client_option.okta_url", authenticator)),
        "auth_mfa" => Some(option("client_option.cache_mfa_token", true)),
        "auth_ext_browser" => Some(option("client_option.store_temp_creds", true)),
        _ => None,
    };
    Ok([option("auth_type", kind)].into_iter().chain(extra).collect())
}

fn option(name: &str, value: impl ToString) -> (String, String) {
    (format!("adbc.snowflake.sql.{name}"), value.to_string())
}

fn failure(cause: String) -> Error {
    Error::Connect { cause, hint: None }
}
