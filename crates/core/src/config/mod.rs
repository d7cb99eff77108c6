//! A node's settings once every level has been merged, and typed ways to read them.

mod check;
mod defaults;
mod folders;
mod merge;

use serde::{Deserialize, Serialize};

pub use check::Fault;
pub use folders::{FolderConfigs, Level, Spelling};
pub use merge::{deep_merge, merge_calls};

use crate::{Diagnostic, Json, JsonMap, ResourceType};

/// The settings of one node. Keys that dbt does not know are legal, so this is an open map.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "JsonMap")]
pub struct Config {
    written: JsonMap,
    /// dbt's defaults for the kind of node, which all nodes share.
    defaults: Option<&'static JsonMap>,
}

/// SQL that runs before or after a node. It is a template until then.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    pub sql: String,
    /// Whether it runs inside the node's transaction.
    pub transaction: bool,
}

impl Config {
    /// The settings that a node has when its project sets none.
    pub fn defaults_for(resource_type: ResourceType) -> Self {
        Self { written: JsonMap::new(), defaults: Some(defaults::of(resource_type)) }
    }

    /// A setting or its default, where `null` counts as not set.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.entry(key).filter(|value| !value.is_null())
    }

    /// A setting or its default, even if it is `null`.
    pub fn entry(&self, key: &str) -> Option<&Json> {
        self.written.get(key).or_else(|| self.defaults?.get(key))
    }

    /// A setting that the project itself made.
    pub fn written(&self, key: &str) -> Option<&Json> {
        self.written.get(key).filter(|value| !value.is_null())
    }

    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        self.written.insert(key.to_owned(), value.into());
    }

    /// Every setting: those that dbt knows, then the project's own.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Json)> {
        let known = self.defaults.into_iter().flatten();
        let own = self.written.iter().filter(|(key, _)| !self.defaults.is_some_and(|known| known.contains_key(*key)));
        // A scan of a few keys is quicker than hashing each of dbt's thirty.
        let written = |key: &String| self.written.iter().find_map(|(name, value)| (name == key).then_some(value));
        known.map(move |(key, default)| (key, written(key).unwrap_or(default))).chain(own)
    }

    pub fn to_map(&self) -> JsonMap {
        self.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn is_enabled(&self) -> bool {
        self.written("enabled") != Some(&Json::Bool(false))
    }

    /// Whether `contract.enforced` is set.
    pub fn has_contract(&self) -> bool {
        self.written("contract").is_some_and(|contract| contract["enforced"] == true)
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

impl From<JsonMap> for Config {
    fn from(written: JsonMap) -> Self {
        Self { written, defaults: None }
    }
}

impl Serialize for Config {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

fn read<'a, T: Deserialize<'a>>(key: &str, value: Option<&'a Json>) -> Result<Option<T>, Diagnostic> {
    value
        .map(T::deserialize)
        .transpose()
        .map_err(|error| Diagnostic::compilation(format!("The setting '{key}' is not valid: {error}")))
}
