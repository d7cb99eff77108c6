//! A target's fields, as the address, the headers and the TLS settings of each request.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use siltstone_adapters::fields::{Fields, invalid};
use siltstone_adapters::{Result, Target};
use siltstone_core::{Json, JsonMap};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Method {
    None,
    /// A password, wherever the server checks it.
    Ldap,
    Jwt,
    Certificate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Scheme {
    Http,
    Https,
}

/// What the server's certificate is checked against: the field `cert`.
enum Trust {
    PublicAuthorities,
    File(PathBuf),
    Anything,
}

/// The state of a session, which the client keeps and sends with each statement.
#[derive(Clone, Default)]
pub struct Headers {
    pub single: BTreeMap<String, String>,
    /// For each header that holds `name=value` pairs, its pairs, still URL-encoded.
    pub pairs: BTreeMap<&'static str, BTreeMap<String, String>>,
}

pub struct Profile {
    pub target: Target,
    /// Such as `https://trino.example.com:443`.
    pub origin: String,
    pub headers: Headers,
    /// How often a request is tried.
    pub attempts: u32,
    trust: Trust,
    identity: Option<(PathBuf, PathBuf)>,
}

impl Profile {
    pub fn read(fields: &JsonMap) -> Result<Self> {
        let fields = Fields(fields);
        let method = fields.optional("method").map_err(|_| {
            invalid("method", "must be none, ldap, jwt or certificate").note("Kerberos and OAuth are not supported.")
        });
        let method = method?.unwrap_or(Method::None);
        // Credentials never travel in the clear.
        let scheme = if method == Method::None {
            fields.optional("http_scheme")?.unwrap_or(Scheme::Http)
        } else {
            Scheme::Https
        };
        let (host, port): (String, u16) = (fields.required("host")?, fields.required("port")?);
        let (database, schema) = (fields.required("database|catalog")?, fields.required("schema")?);

        let mut public = fields.public(&["host", "user", "database|catalog", "catalog|database", "schema", "cert"]);
        let is_prepared = fields.optional("prepared_statements_enabled")?.unwrap_or(true);
        let filled_in = [
            ("method", method.to_string().into()),
            ("port", port.into()),
            ("prepared_statements_enabled", is_prepared.into()),
        ];
        public.extend(filled_in.map(|(name, value)| (name.to_owned(), value)));
        let target = Target { database, schema, fields: public };
        Ok(Self {
            origin: format!("{scheme}://{host}:{port}"),
            headers: headers(fields, method, &target)?,
            target,
            attempts: fields.optional("retries")?.unwrap_or(3),
            trust: match fields.optional("cert") {
                Ok(None | Some(true)) => Trust::PublicAuthorities,
                Ok(Some(false)) => Trust::Anything,
                Err(_) => Trust::File(fields.required("cert")?),
            },
            identity: match method {
                Method::Certificate => {
                    Some((fields.required("client_certificate")?, fields.required("client_private_key")?))
                }
                _ => None,
            },
        })
    }

    pub fn tls(&self) -> Result<TlsConfig, String> {
        let config = TlsConfig::builder();
        let config = match &self.trust {
            Trust::PublicAuthorities => config,
            Trust::File(path) => config.root_certs(RootCerts::new_with_certs(&certificates(path)?)),
            Trust::Anything => config.disable_verification(true),
        };
        let Some((certificate, key)) = &self.identity else { return Ok(config.build()) };
        let key = PrivateKey::from_pem(&read(key)?).map_err(|error| format!("{}: {error}", key.display()))?;
        Ok(config.client_cert(Some(ClientCert::new_with_certs(&certificates(certificate)?, key))).build())
    }
}

fn headers(fields: Fields, method: Method, target: &Target) -> Result<Headers> {
    let user: Option<String> = match method {
        Method::None | Method::Ldap => Some(fields.required("user")?),
        Method::Jwt | Method::Certificate => fields.optional("user")?,
    };
    let authorization = match method {
        Method::Ldap => {
            let login = format!("{}:{}", user.as_deref().unwrap_or_default(), fields.required::<String>("password")?);
            Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
        }
        Method::Jwt => Some(format!("Bearer {}", fields.required::<String>("jwt_token")?.trim())),
        Method::None | Method::Certificate => None,
    };
    let tags =
        fields.get("client_tags").and_then(Json::as_array).map(|tags| tags.iter().filter_map(Json::as_str).join(","));
    let single = [
        ("authorization", authorization),
        ("x-trino-user", fields.optional("impersonation_user")?.or(user)),
        ("x-trino-catalog", Some(target.database.clone())),
        ("x-trino-schema", Some(target.schema.clone())),
        // Resource groups choose dbt's queries by this prefix.
        ("x-trino-source", Some("dbt-trino-siltstone".into())),
        ("x-trino-time-zone", fields.optional("timezone")?.or_else(|| iana_time_zone::get_timezone().ok())),
        ("x-trino-client-tags", tags),
        ("x-trino-client-capabilities", Some("PARAMETRIC_DATETIME,PATH".into())),
    ];
    let single = single.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let custom = fields.pairs("http_headers")?.into_iter().map(|(name, value)| (name.to_lowercase(), value));

    let encode = |(name, value): (String, String)| (name, utf8_percent_encode(&value, NON_ALPHANUMERIC).to_string());
    let role = |(catalog, role): (String, String)| {
        let is_spelt = role == "ALL" || role == "NONE" || role.starts_with("ROLE{");
        encode((catalog, if is_spelt { role } else { format!("ROLE{{{role}}}") }))
    };
    let pairs = [
        ("x-trino-session", fields.pairs("session_properties")?.into_iter().map(encode).collect()),
        ("x-trino-role", fields.pairs("roles")?.into_iter().map(role).collect()),
    ];
    Ok(Headers { single: single.chain(custom).collect(), pairs: pairs.into() })
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>, String> {
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    Ok(parse_pem(&read(path)?).filter_map(certificate).collect())
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))
}
