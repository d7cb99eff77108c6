//! A node's settings once every level has been merged, and typed ways to read them.

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, Json, JsonMap};

/// The settings of one node. Keys that dbt does not know are legal, so this is an open map.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Config(pub JsonMap);

/// SQL that runs before or after a node. It is a template until then.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    pub sql: String,
    /// Whether it runs inside the node's transaction.
    pub transaction: bool,
}

impl Config {
    /// A setting, where `null` counts as not set.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub fn str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn bool(&self, key: &str) -> Option<bool> {
        self.get(key)?.as_bool()
    }

    /// A setting that holds one string or a list of them.
    pub fn strings(&self, key: &str) -> Vec<&str> {
        match self.get(key) {
            Some(Json::Array(items)) => items.iter().filter_map(Json::as_str).collect(),
            other => other.and_then(Json::as_str).into_iter().collect(),
        }
    }

    /// A setting read into a type of the caller's.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<Option<T>, Diagnostic> {
        read(key, self.get(key))
    }

    /// One of our own settings, which live under `meta.siltstone`.
    pub fn own<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<Option<T>, Diagnostic> {
        read(key, self.get("meta").and_then(|meta| meta.get("siltstone")?.get(key)))
    }

    pub fn pre_hooks(&self) -> Result<Vec<Hook>, Diagnostic> {
        Ok(self.parse("pre-hook")?.unwrap_or_default())
    }

    pub fn post_hooks(&self) -> Result<Vec<Hook>, Diagnostic> {
        Ok(self.parse("post-hook")?.unwrap_or_default())
    }

    /// Whether to rebuild: the node's own `full_refresh` outranks the flag.
    pub fn full_refresh(&self, flag: bool) -> bool {
        self.bool("full_refresh").unwrap_or(flag)
    }
}

fn read<'a, T: Deserialize<'a>>(key: &str, value: Option<&'a Json>) -> Result<Option<T>, Diagnostic> {
    value
        .map(T::deserialize)
        .transpose()
        .map_err(|error| Diagnostic::compilation(format!("The setting '{key}' is not valid: {error}")))
}
