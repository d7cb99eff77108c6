//! Reads the fields of a profile's target. No error quotes a value, since any of them may be a secret.

use std::str::FromStr;

use siltstone_core::{Diagnostic, Json, JsonMap};

use crate::Result;

/// The fields of one target. A name such as `dbname|database` lists the spellings of one field.
#[derive(Debug, Clone, Copy)]
pub struct Fields<'a>(pub &'a JsonMap);

impl<'a> Fields<'a> {
    /// A field as it was written. `null` and the empty string, which an unset variable gives, count as not set.
    pub fn get(self, name: &str) -> Option<&'a Json> {
        name.split('|').filter_map(|name| self.0.get(name)).find(|value| !value.is_null() && *value != "")
    }

    /// A field for which any text will do.
    pub fn text(self, name: &str) -> Option<String> {
        self.get(name).map(|value| scalar(value).unwrap_or_else(|| value.to_string()))
    }

    /// A field that holds one value. `5432` and `"5432"` are the same, as `env_var` gives only text.
    pub fn optional<T: FromStr>(self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let text = scalar(value).ok_or_else(|| invalid(name, "must be a single value"))?;
        let parsed = text.parse().or_else(|_| text.to_lowercase().parse());
        parsed.map(Some).map_err(|_| invalid(name, "does not have a value that it can take"))
    }

    /// The same, for a field that must be set.
    pub fn required<T: FromStr>(self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| invalid(name, "is a required property"))
    }

    /// A field that maps names to single values.
    pub fn pairs(self, name: &str) -> Result<Vec<(String, String)>> {
        let Some(value) = self.get(name) else { return Ok(Vec::new()) };
        let pair = |(key, value): (&String, &Json)| Some((key.clone(), scalar(value)?));
        let pairs = value.as_object().and_then(|map| map.iter().map(pair).collect());
        pairs.ok_or_else(|| invalid(name, "must map names to single values"))
    }

    /// The named fields for `target`, each under its first spelling.
    pub fn public(self, names: &[&str]) -> JsonMap {
        names.iter().map(|name| (first_spelling(name).into(), self.get(name).cloned().unwrap_or_default())).collect()
    }
}

/// The error for a field that cannot be used. `problem` follows the field's name in a sentence.
pub fn invalid(name: &str, problem: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::runtime(format!("The profile's target is invalid: '{}' {problem}", first_spelling(name)))
}

fn first_spelling(name: &str) -> &str {
    name.split('|').next().unwrap_or(name)
}

fn scalar(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Number(_) | Json::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
