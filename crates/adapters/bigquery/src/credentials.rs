//! The ways of proving who is calling: a profile's `method`.

use base64::prelude::{BASE64_STANDARD, Engine};
use google_cloud_auth::credentials::service_account::AccessSpecifier;
use google_cloud_auth::credentials::{self, CacheableResource, Credentials, CredentialsProvider, EntityTag};
use google_cloud_auth::errors::CredentialsError;
use http::{Extensions, HeaderMap, HeaderValue};
use serde_json::json;
use siltstone_adapters::Result;
use siltstone_adapters::fields::{Fields, invalid};
use siltstone_core::Json;

/// dbt's, which include Drive for tables that are spreadsheets.
const SCOPES: [&str; 4] = ["bigquery", "cloud-platform", "drive", "userinfo.email"];

/// Where the credentials come from.
pub enum Method {
    /// Google's Application Default Credentials.
    Default,
    KeyFile(String),
    /// A service account's key, or the Base64 of one.
    Key(Json),
    /// What Google's client calls an authorized user.
    RefreshToken(Json),
    AccessToken(String),
}

impl Method {
    pub fn read(fields: Fields) -> Result<Self> {
        Ok(match fields.required::<String>("method")?.as_str() {
            "oauth" => Self::Default,
            "service-account" => Self::KeyFile(fields.required("keyfile")?),
            "service-account-json" => Self::Key(fields.get("keyfile_json").cloned().unwrap_or_default()),
            "oauth-secrets" if fields.get("refresh_token").is_none() => Self::AccessToken(fields.required("token")?),
            "oauth-secrets" => Self::RefreshToken(json!({
                "type": "authorized_user",
                "refresh_token": fields.required::<String>("refresh_token")?,
                "client_id": fields.required::<String>("client_id")?,
                "client_secret": fields.required::<String>("client_secret")?,
                "token_uri": fields.text("token_uri"),
            })),
            other => {
                return Err(invalid("method", format!("is '{other}', which is not supported")).hint(
                    "Use oauth, oauth-secrets, service-account or service-account-json. For workload identity \
                     federation, use oauth and name Google's credential file in GOOGLE_APPLICATION_CREDENTIALS.",
                ));
            }
        })
    }

    /// Needs a runtime, on which the credentials renew their token.
    pub fn credentials(&self, fields: Fields) -> Result<Credentials, Box<dyn std::error::Error>> {
        let scopes: Vec<String> = match fields.get("scopes") {
            Some(scopes) => serde_json::from_value(scopes.clone()).map_err(|_| "scopes must be a list")?,
            None => SCOPES.iter().map(|scope| format!("https://www.googleapis.com/auth/{scope}")).collect(),
        };
        let service_account = |mut key: Json| -> Result<_, Box<dyn std::error::Error>> {
            // A key that came through an environment variable has its line breaks escaped.
            let pem = key["private_key"].as_str().ok_or("the service account's key has no private_key")?;
            key["private_key"] = pem.replace("\\n", "\n").into();
            let access = AccessSpecifier::from_scopes(&scopes);
            Ok(credentials::service_account::Builder::new(key).with_access_specifier(access).build()?)
        };
        let own = match self {
            Self::Default => credentials::Builder::default().with_scopes(&scopes).build()?,
            Self::KeyFile(path) => {
                let file = std::fs::read(path).map_err(|error| format!("could not read keyfile: {error}"))?;
                service_account(
                    serde_json::from_slice(&file).map_err(|error| format!("keyfile is not JSON: {error}"))?,
                )?
            }
            Self::Key(Json::String(text)) => {
                let decoded = BASE64_STANDARD.decode(text.trim()).unwrap_or_else(|_| text.clone().into_bytes());
                service_account(serde_json::from_slice(&decoded).map_err(|_| "keyfile_json is not JSON or Base64")?)?
            }
            Self::Key(key) => service_account(key.clone())?,
            Self::RefreshToken(user) => credentials::user_account::Builder::new(user.clone()).build()?,
            Self::AccessToken(token) => {
                let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim()))?;
                header.set_sensitive(true);
                Bearer(header).into()
            }
        };
        let Some(account) = fields.text("impersonate_service_account") else { return Ok(own) };
        let impersonated = credentials::impersonated::Builder::from_source_credentials(own);
        Ok(impersonated.with_target_principal(account).with_scopes(scopes).build()?)
    }
}

/// A token that was given, and cannot be renewed.
#[derive(Debug)]
struct Bearer(HeaderValue);

impl CredentialsProvider for Bearer {
    async fn headers(&self, _: Extensions) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        let data = HeaderMap::from_iter([(http::header::AUTHORIZATION, self.0.clone())]);
        Ok(CacheableResource::New { entity_tag: EntityTag::new(), data })
    }
}
