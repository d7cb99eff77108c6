//! The columns that a properties file describes.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::json;
use siltstone_core::node::Column;
use siltstone_core::{Diagnostic, Json, JsonMap};

use super::Entry;
use crate::parse::Parser;

/// The keys of a column that are not simply carried into the manifest.
const READ: [&str; 11] = [
    "name",
    "description",
    "data_type",
    "quote",
    "constraints",
    "tags",
    "meta",
    "config",
    "docs",
    "tests",
    "data_tests",
];

impl Entry<'_> {
    /// Its tags, from the old place and from `config`.
    pub fn tags(&self) -> Result<Vec<String>, Diagnostic> {
        let mut tags = self.texts("tags")?;
        if self.has("config") {
            tags.extend(self.at("config").texts("tags")?);
        }
        Ok(tags)
    }

    /// Its `meta`, from the old place and from `config`.
    pub fn meta(&self) -> Result<JsonMap, Diagnostic> {
        let mut meta = self.map("meta")?;
        if self.has("config") {
            meta.extend(self.at("config").map("meta")?);
        }
        Ok(meta)
    }
}

impl Parser<'_> {
    /// Of two columns with one name, the later one counts.
    pub(in crate::parse) fn columns(&self, entries: &[Entry]) -> Result<IndexMap<String, Column>, Diagnostic> {
        let mut columns = IndexMap::with_capacity(entries.len());
        for entry in entries {
            let column = self.column(entry)?;
            columns.insert(column.name.clone(), column);
        }
        Ok(columns)
    }

    fn column(&self, entry: &Entry) -> Result<Column, Diagnostic> {
        let carried = entry.value.as_object().into_iter().flatten().filter(|(key, _)| !READ.contains(&key.as_str()));
        let mut extra: JsonMap = carried.map(|(key, value)| (key.clone(), value.clone())).collect();
        let meta = entry.meta()?;
        if !meta.is_empty() {
            extra.insert("meta".to_owned(), meta.into());
        }
        let name = entry.name()?;
        let description = self.describe(entry, &mut extra)?;
        for role in ["dimension", "entity"] {
            if entry.value[role].is_object() {
                let role_entry = entry.at(role);
                let mut fields = role_entry.fields(json!({"name": name, "type": null, "label": null, "config": {}}));
                let own = self.description(&role_entry)?;
                fields.insert("description".to_owned(), Json::from(if own.is_empty() { &*description } else { &*own }));
                if role == "dimension" {
                    fields.extend(role_entry.fields(json!({"is_partition": false, "validity_params": null})));
                }
                extra.insert(role.to_owned(), fields.into());
            }
        }
        Ok(Column {
            name,
            description,
            data_type: entry.text("data_type")?,
            quote: entry.get("quote")?,
            constraints: entry.get("constraints")?.unwrap_or_default(),
            tags: entry.tags()?.into_iter().unique().collect(),
            extra,
        })
    }
}
