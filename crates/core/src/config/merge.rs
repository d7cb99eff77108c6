//! How a narrower level of settings combines with a wider one.

use super::Config;
use crate::{Json, JsonMap};

enum Rule {
    Replace,
    Append,
    /// Key by key.
    Update,
    /// Privilege by privilege: `+select` adds grantees, and `select` replaces them.
    Grants,
}

fn rule(key: &str) -> Rule {
    match key {
        "pre-hook" | "post-hook" | "tags" | "packages" => Rule::Append,
        "meta" | "quoting" | "column_types" | "docs" | "contract" | "latest_version_pointer" => Rule::Update,
        "grants" => Rule::Grants,
        _ => Rule::Replace,
    }
}

impl Config {
    /// Lays one level of settings over the wider ones.
    pub fn apply<'a>(&mut self, level: impl IntoIterator<Item = (&'a str, &'a Json)>) {
        for (key, value) in level {
            let key = match key.trim() {
                "pre_hook" => "pre-hook",
                "post_hook" => "post-hook",
                key => key,
            };
            let merged = match (rule(key), self.entry(key)) {
                (Rule::Grants, wider) => grants(wider, value),
                (_, Some(wider)) => combine(key, wider, value),
                (_, None) => value.clone(),
            };
            self.set(key, merged);
        }
    }
}

/// Adds one `config()` call to those before it in the same file.
pub fn merge_calls(calls: &mut JsonMap, call: JsonMap) {
    if calls.is_empty() {
        *calls = call;
        return;
    }
    for (key, value) in call {
        let merged = match (calls.get(&key), &value) {
            (Some(Json::Object(earlier)), Json::Object(later)) if key == "grants" => {
                let mut grants = earlier.clone();
                for (privilege, grantees) in later {
                    let added_to = grants.get(privilege).filter(|_| privilege.starts_with('+'));
                    grants.insert(privilege.clone(), append(added_to, grantees));
                }
                grants.into()
            }
            (Some(earlier), Json::Object(_)) if key == "snapshot_meta_column_names" => update(earlier, &value),
            (Some(earlier), _) => combine(&key, earlier, &value),
            (None, _) => value,
        };
        calls.insert(key, merged);
    }
}

fn combine(key: &str, wider: &Json, narrower: &Json) -> Json {
    match rule(key) {
        Rule::Append => append(Some(wider), narrower),
        Rule::Update if key == "latest_version_pointer" && narrower.is_boolean() => {
            update(wider, &serde_json::json!({"enabled": narrower}))
        }
        Rule::Update => {
            let mut merged = update(wider, narrower);
            // Our own settings are one entry of `meta`, yet each of them is a setting.
            if let (Some(wide), Some(narrow), "meta") = (wider.get("siltstone"), narrower.get("siltstone"), key) {
                merged["siltstone"] = update(wide, narrow);
            }
            merged
        }
        Rule::Replace | Rule::Grants => narrower.clone(),
    }
}

fn items(value: &Json) -> &[Json] {
    match value {
        Json::Null => &[],
        Json::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn append(wider: Option<&Json>, narrower: &Json) -> Json {
    wider.into_iter().chain([narrower]).flat_map(items).cloned().collect()
}

/// A value that is no mapping is kept, for the check of types to report.
fn update(wider: &Json, narrower: &Json) -> Json {
    match (wider, narrower) {
        (Json::Object(wide), Json::Object(narrow)) => wide.clone().into_iter().chain(narrow.clone()).collect(),
        (_, Json::Null) => wider.clone(),
        _ => narrower.clone(),
    }
}

fn grants(wider: Option<&Json>, narrower: &Json) -> Json {
    let Some(changes) = narrower.as_object() else { return update(wider.unwrap_or(&Json::Null), narrower) };
    let mut grants = wider.and_then(Json::as_object).cloned().unwrap_or_default();
    for (privilege, grantees) in changes {
        let name = privilege.trim_start_matches('+');
        let added_to = grants.get(name).filter(|_| name != privilege);
        grants.insert(name.to_owned(), append(added_to, grantees));
    }
    grants.into()
}

/// Merges mappings at every depth, as dbt does for a model's versions. A later list goes before an earlier one.
pub fn deep_merge(into: &mut JsonMap, later: &JsonMap) {
    for (key, value) in later {
        match (into.get_mut(key), value) {
            (Some(Json::Object(earlier)), Json::Object(later)) => deep_merge(earlier, later),
            (Some(Json::Array(earlier)), Json::Array(later)) => drop(earlier.splice(..0, later.iter().cloned())),
            _ => drop(into.insert(key.clone(), value.clone())),
        }
    }
}
