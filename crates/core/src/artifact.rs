//! The files under `target/`: their common header, and writing them so that a reader never sees half of one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{DBT_VERSION, Diagnostic, Invocation, JsonMap};

/// Environment variables with this prefix are copied into every artifact's `metadata.env`.
const CUSTOM_ENV_PREFIX: &str = "DBT_ENV_CUSTOM_ENV_";

/// The `metadata` that opens every artifact.
#[derive(Debug, Clone, Serialize)]
pub struct Metadata {
    pub dbt_schema_version: String,
    pub dbt_version: &'static str,
    pub generated_at: String,
    pub invocation_id: String,
    pub invocation_started_at: String,
    pub env: JsonMap,
}

impl Metadata {
    /// The header for version `version` of dbt's schema `name`, such as `run-results`.
    pub fn new(name: &str, version: u32, invocation: &Invocation) -> Self {
        Self {
            dbt_schema_version: format!("https://schemas.getdbt.com/dbt/{name}/v{version}.json"),
            dbt_version: DBT_VERSION,
            generated_at: timestamp(Utc::now()),
            invocation_id: invocation.id.clone(),
            invocation_started_at: timestamp(invocation.started_at),
            env: custom_env(),
        }
    }
}

/// The `DBT_ENV_CUSTOM_ENV_` variables, without their prefix.
pub fn custom_env() -> JsonMap {
    std::env::vars_os()
        .filter_map(|(name, value)| {
            Some((name.to_str()?.strip_prefix(CUSTOM_ENV_PREFIX)?.to_owned(), value.to_str()?.into()))
        })
        .collect()
}

/// A moment as artifacts spell it.
pub fn timestamp(at: DateTime<Utc>) -> String {
    at.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// Streams a file into place: it is written beside `path` and renamed once whole.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<(), Diagnostic> {
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    let attempt = || {
        let mut out = BufWriter::with_capacity(1 << 18, create(&partial)?);
        fill(&mut out)?;
        out.flush()?;
        fs::rename(&partial, path)
    };
    attempt().map_err(|error| {
        fs::remove_file(&partial).ok();
        Diagnostic::io("write", path, error)
    })
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Diagnostic> {
    write_with(path, |out| Ok(serde_json::to_writer(out, value)?))
}

/// Writes a small file that only people read, such as compiled SQL, with its secrets masked.
pub fn write_text(path: &Path, text: &str) -> Result<(), Diagnostic> {
    create(path)
        .and_then(|mut file| file.write_all(crate::secret::scrub(text).as_bytes()))
        .map_err(|error| Diagnostic::io("write", path, error))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Diagnostic> {
    let bytes = fs::read(path).map_err(|error| Diagnostic::io("read", path, error))?;
    serde_json::from_slice(&bytes).map_err(|error| {
        Diagnostic::runtime(format!("This is not an artifact that we can read: {error}"))
            .in_file(path)
            .hint("Write it again with this dbt or with dbt Core 1.8 or later.")
    })
}

/// Creates a file, and its folder only if that turns out to be missing.
fn create(path: &Path) -> io::Result<File> {
    File::create(path).or_else(|error| match (error.kind(), path.parent()) {
        (io::ErrorKind::NotFound, Some(folder)) => fs::create_dir_all(folder).and_then(|()| File::create(path)),
        _ => Err(error),
    })
}
