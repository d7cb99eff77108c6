//! A dbt-duckdb target, and the statements that set its database up.

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use siltstone_adapters::fields::{Fields, invalid};
use siltstone_adapters::{Dialect, Result, Target};
use siltstone_core::{Json, JsonMap, secret};

use crate::dialect::TEXT;

/// Fields that we cannot honour, and why.
const REFUSED: [(&str, &str); 7] = [
    ("plugins", "needs Python"),
    ("module_paths", "needs Python"),
    ("filesystems", "needs Python's fsspec; use `secrets` and DuckDB's own extensions"),
    ("flights", "needs Python"),
    ("remote", "is not supported"),
    ("capabilities", "is not supported; `disable_transactions` is"),
    ("extension_repositories", "is not supported; give each extension a `repo`"),
];

/// What the profile says.
pub struct Profile {
    pub target: Target,
    pub path: String,
    /// Options that must be given as the database opens.
    pub options: Vec<(String, String)>,
    /// Statements to run once it is open, each with the field that it came from.
    pub database_setup: Vec<(&'static str, String)>,
    /// Statements to run on each connection.
    pub connection_setup: Vec<(&'static str, String)>,
    pub disable_transactions: bool,
    pub retries: Retries,
}

/// How often to try what fails with an I/O error.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Retries {
    pub connect_attempts: u32,
    pub query_attempts: Option<u32>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Extension {
    Core(String),
    From { name: String, repo: String },
}

#[derive(Deserialize)]
struct Attachment {
    path: String,
    alias: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    secret: Option<String>,
    #[serde(default)]
    read_only: bool,
    #[serde(default)]
    options: JsonMap,
}

impl Profile {
    pub fn read(settings: &JsonMap) -> Result<Self> {
        let fields = Fields(settings);
        let is_set =
            |name: &str| fields.get(name).is_some_and(|value| value.as_array().is_none_or(|it| !it.is_empty()));
        if let Some((name, reason)) = REFUSED.into_iter().find(|(name, _)| is_set(name)) {
            return Err(invalid(name, reason));
        }
        let path = fields.optional("path")?.unwrap_or_else(|| ":memory:".to_owned());
        let attachments: Vec<Attachment> = nested(fields, "attach")?;
        let mut options = fields.pairs("config_options")?;
        options.extend(fields.optional("motherduck_token")?.map(|token| ("motherduck_token".into(), token)));
        let variables = fields.pairs("settings")?;
        options.iter().chain(&variables).for_each(|(name, value)| protect(name, value));
        attachments.iter().map(|it| &it.path).chain([&path]).for_each(|path| protect_in(path));

        let extensions = nested::<Vec<Extension>>(fields, "extensions")?;
        let database_setup = (extensions.iter().map(|extension| ("extensions", extension.sql())))
            .chain(secrets(fields)?.into_iter().map(|sql| ("secrets", sql)))
            .chain(attachments.iter().map(|attachment| ("attach", attachment.sql())));
        let set = |(name, value): &(String, String)| ("settings", format!("set {name} = {}", TEXT.literal(value)));
        Ok(Self {
            target: target(fields, &path, &attachments)?,
            database_setup: database_setup.collect(),
            connection_setup: variables.iter().map(set).collect(),
            disable_transactions: fields.optional("disable_transactions")?.unwrap_or(false),
            retries: nested(fields, "retries")?,
            path,
            options,
        })
    }
}

fn target(fields: Fields, path: &str, attachments: &[Attachment]) -> Result<Target> {
    let own = database_name(path);
    let database = fields.optional("database|dbname")?.unwrap_or_else(|| own.clone());
    let is_attached = |it: &Attachment| it.alias.clone().unwrap_or_else(|| database_name(&it.path)) == database;
    if database != own && !attachments.iter().any(is_attached) {
        return Err(invalid(
            "database",
            format!("must be '{own}', to match the path, or the name of an attached database"),
        ));
    }
    let schema: String = fields.optional("schema")?.unwrap_or_else(|| "main".into());
    let external_root: String = fields.optional("external_root")?.unwrap_or_else(|| ".".into());
    let mut public = fields.public(&["config_options", "extensions", "settings", "attach", "disable_transactions"]);
    for (name, value) in
        [("database", &*database), ("schema", &schema), ("path", path), ("external_root", &external_root)]
    {
        public.insert(name.into(), value.into());
    }
    let fields = public.into_iter().map(|(name, value)| (name, secret::scrub_json(&value))).collect();
    Ok(Target { database, schema, fields })
}

/// The name that DuckDB gives the database at a path.
fn database_name(path: &str) -> String {
    let place = path.split('?').next().unwrap_or(path);
    if let Some(name) = place.strip_prefix("md:").or_else(|| place.strip_prefix("motherduck:")) {
        return if name.is_empty() { "my_db".into() } else { name.into() };
    }
    if place.starts_with(":memory:") {
        return "memory".into();
    }
    let file = Path::new(place.trim_start_matches("ducklake:")).file_name().unwrap_or_default().to_string_lossy();
    let stem = file.trim_start_matches('.').split('.').next().unwrap_or_default();
    if ["main", "temp", "system"].contains(&stem) { format!("{stem}_db") } else { stem.into() }
}

fn nested<T: DeserializeOwned + Default>(fields: Fields, name: &str) -> Result<T> {
    // serde's own message would quote the value.
    let read =
        |value| T::deserialize(value).map_err(|_| invalid(name, "does not have the shape that dbt-duckdb documents"));
    fields.get(name).map_or_else(|| Ok(T::default()), read)
}

fn secrets(fields: Fields) -> Result<Vec<String>> {
    let mut secrets: Vec<JsonMap> = nested(fields, "secrets")?;
    match fields.optional::<String>("use_credential_provider")?.as_deref() {
        None => {}
        Some("aws") => secrets.push(
            [("type", "s3"), ("provider", "credential_chain")].map(|(k, v)| (k.into(), v.into())).into_iter().collect(),
        ),
        Some(_) => return Err(invalid("use_credential_provider", "can only be 'aws'")),
    }
    let statement = |(index, secret): (usize, &JsonMap)| {
        let name = secret.get("name").map_or_else(|| format!("_dbt_secret_{}", index + 1), plain);
        let persistent = if secret.get("persistent") == Some(&Json::Bool(true)) { "persistent " } else { "" };
        let parameters =
            secret.iter().filter(|(key, value)| !value.is_null() && *key != "name" && *key != "persistent");
        let parameters = parameters.map(|(key, value)| {
            protect(key, &plain(value));
            match (key.as_str(), value) {
                ("type" | "provider" | "extra_http_headers", Json::String(word)) => format!("{key} {word}"),
                (_, Json::Object(_)) => format!("{key} map {}", constant(value)),
                (_, Json::Array(_)) => format!("{key} {}", constant(value)),
                _ => format!("{key} {}", TEXT.literal(&plain(value))),
            }
        });
        format!("create or replace {persistent}secret {name} ({})", parameters.format(", "))
    };
    Ok(secrets.iter().enumerate().map(statement).collect())
}

impl Extension {
    fn sql(&self) -> String {
        let load = |name| format!("load {}", TEXT.literal(name));
        match self {
            Self::Core(name) => format!("install {}; {}", TEXT.literal(name), load(name)),
            Self::From { name, repo } if repo.contains('/') && !repo.starts_with('\'') => {
                format!("install {} from {}; {}", TEXT.literal(name), TEXT.literal(repo), load(name))
            }
            Self::From { name, repo } => format!("install {} from {repo}; {}", TEXT.literal(name), load(name)),
        }
    }
}

impl Attachment {
    fn sql(&self) -> String {
        let own =
            [self.kind.as_ref().map(|it| format!("type {it}")), self.secret.as_ref().map(|it| format!("secret {it}"))];
        let others = self.options.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| {
            protect(name, &plain(value));
            match value {
                Json::String(text) if name == "type" || name == "secret" || text.starts_with(['\'', '"']) => {
                    format!("{name} {text}")
                }
                _ => format!("{name} {}", constant(value)),
            }
        });
        let options =
            own.into_iter().flatten().chain(self.read_only.then(|| "read_only".into())).chain(others).join(", ");
        let alias = self.alias.as_ref().map(|alias| format!(" as {}", TEXT.quote(alias))).unwrap_or_default();
        let options = if options.is_empty() { options } else { format!(" ({options})") };
        format!("attach if not exists {}{alias}{options}", TEXT.literal(&self.path))
    }
}

/// A value as a DuckDB constant.
pub fn constant(value: &Json) -> String {
    match value {
        Json::String(text) => TEXT.literal(text),
        Json::Array(items) => format!("[{}]", items.iter().map(constant).format(", ")),
        Json::Object(map) => {
            format!(
                "{{{}}}",
                map.iter().map(|(key, value)| format!("{}: {}", TEXT.literal(key), constant(value))).format(", ")
            )
        }
        _ => value.to_string(),
    }
}

/// A value as bare text.
pub fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Keeps a value out of logs and artifacts, if its name says that it is a credential.
fn protect(name: &str, value: &str) {
    let name = name.to_lowercase();
    let is_credential =
        ["password", "token", "_key", "key_id", "connection_string", "_secret"].iter().any(|it| name.contains(it));
    if is_credential || name == "secret" {
        secret::register(value);
    }
}

/// The same for the credentials in a URL or a connection string.
fn protect_in(path: &str) {
    path.split(['?', '&', ' ', ';'])
        .filter_map(|pair| pair.split_once('='))
        .for_each(|(name, value)| protect(name, value));
    let user = path.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    if let Some((_, password)) = user.and_then(|(user, _)| user.split_once(':')) {
        secret::register(password);
    }
}
