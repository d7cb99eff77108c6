//! Columns and constraints, as properties files describe them.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Json, JsonMap};

/// A column as a properties file describes it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Column {
    pub name: String,
    pub description: String,
    pub data_type: Option<String>,
    pub quote: Option<bool>,
    pub constraints: Vec<Constraint>,
    pub tags: Vec<String>,
    /// `meta`, `granularity` and keys that dbt does not know.
    #[serde(flatten)]
    pub extra: JsonMap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ConstraintType {
    Check,
    NotNull,
    Unique,
    PrimaryKey,
    ForeignKey,
    Custom,
}

/// A constraint on a column or, with `columns`, on a model. Packages print it, so the fields are in dbt's order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "a mapping with a `type`")]
pub struct Constraint {
    #[serde(rename = "type")]
    pub kind: ConstraintType,
    pub name: Option<String>,
    pub expression: Option<String>,
    #[serde(default = "yes")]
    pub warn_unenforced: Option<bool>,
    #[serde(default = "yes")]
    pub warn_unsupported: Option<bool>,
    /// A `ref()` or `source()` call, for a foreign key.
    pub to: Option<String>,
    #[serde(default)]
    pub to_columns: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
}

fn yes() -> Option<bool> {
    Some(true)
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct ColumnConfig<'a> {
            meta: &'a Json,
            tags: &'a [String],
        }

        let (no_entries, no_items) = (Json::Object(JsonMap::new()), Json::Array(Vec::new()));
        let meta = self.extra.get("meta").unwrap_or(&no_entries);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("description", &self.description)?;
        map.serialize_entry("meta", meta)?;
        map.serialize_entry("data_type", &self.data_type)?;
        map.serialize_entry("constraints", &self.constraints)?;
        map.serialize_entry("quote", &self.quote)?;
        map.serialize_entry("config", &ColumnConfig { meta, tags: &self.tags })?;
        map.serialize_entry("tags", &self.tags)?;
        let unset = [("granularity", &Json::Null), ("dimension", &Json::Null), ("entity", &Json::Null)];
        for (key, default) in unset.into_iter().chain([("doc_blocks", &no_items)]) {
            if !self.extra.contains_key(key) {
                map.serialize_entry(key, default)?;
            }
        }
        for (key, value) in self.extra.iter().filter(|(key, _)| !matches!(key.as_str(), "config" | "meta")) {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}
