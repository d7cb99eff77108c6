//! Checks merged settings, and brings them into the one shape that the rest of the program reads.

use serde_json::json;

use super::Config;
use crate::yaml::describe;
use crate::{Diagnostic, Json, JsonMap, ResourceType};

/// A setting that is wrong. The caller knows where the setting was made.
#[derive(Debug, Clone)]
pub struct Fault {
    pub key: String,
    pub error: Diagnostic,
}

impl Fault {
    pub fn new(key: &str, error: Diagnostic) -> Self {
        Self { key: key.to_owned(), error }
    }
}

#[derive(Clone, Copy)]
enum Shape {
    Flag,
    /// Or a number, which becomes text.
    Text,
    TextOrList,
    Count,
    Mapping,
    Hooks,
    OneOf(&'static [&'static str]),
    Any,
}

fn shape(key: &str) -> Shape {
    match key {
        "enabled" | "full_refresh" | "store_failures" | "quote_columns" => Shape::Flag,
        "alias"
        | "schema"
        | "database"
        | "group"
        | "materialized"
        | "incremental_strategy"
        | "on_schema_change"
        | "delimiter"
        | "strategy"
        | "target_schema"
        | "target_database"
        | "updated_at"
        | "dbt_valid_to_current"
        | "store_failures_as"
        | "where"
        | "fail_calc"
        | "warn_if"
        | "error_if"
        | "severity"
        | "loaded_at_field"
        | "loaded_at_query" => Shape::Text,
        "tags" | "packages" | "unique_key" | "check_cols" => Shape::TextOrList,
        "limit" => Shape::Count,
        "meta"
        | "persist_docs"
        | "quoting"
        | "column_types"
        | "grants"
        | "docs"
        | "contract"
        | "snapshot_meta_column_names"
        | "latest_version_pointer"
        | "cache" => Shape::Mapping,
        "pre-hook" | "post-hook" => Shape::Hooks,
        "access" => Shape::OneOf(&["private", "protected", "public"]),
        "on_configuration_change" => Shape::OneOf(&["apply", "continue", "fail"]),
        "on_error" => Shape::OneOf(&["skip_children", "continue"]),
        _ => Shape::Any,
    }
}

/// The settings under `meta.siltstone`.
const OWN_SETTINGS: [(&str, Shape); 5] = [
    ("ledger", Shape::Flag),
    ("null_keys", Shape::OneOf(&["match", "distinct"])),
    ("on_logic_change", Shape::OneOf(&["warn", "fail", "rebuild"])),
    ("test_before_publish", Shape::Flag),
    ("verify_ignore", Shape::TextOrList),
];

/// The settings whose loss would load wrong rows in silence.
const INCREMENTAL_SETTINGS: [&str; 7] = [
    "unique_key",
    "incremental_strategy",
    "incremental_predicates",
    "on_schema_change",
    "merge_update_columns",
    "merge_exclude_columns",
    "full_refresh",
];
const SNAPSHOT_SETTINGS: [&str; 4] =
    ["hard_deletes", "invalidate_hard_deletes", "dbt_valid_to_current", "snapshot_meta_column_names"];

impl Config {
    /// The setting that decides how this node's rows load, and that `key` is or nearly is.
    pub fn near_miss(&self, key: &str, value: &Json) -> Option<&'static str> {
        let settings: &[&[&str]] = match self.str("materialized")? {
            "incremental" if self.str("incremental_strategy") == Some("microbatch") => {
                &[&INCREMENTAL_SETTINGS, &["lookback"]]
            }
            "incremental" => &[&INCREMENTAL_SETTINGS],
            "snapshot" => &[&SNAPSHOT_SETTINGS],
            // The model would replace the table that holds its history.
            _ if value == "incremental" => &[&["materialized"]],
            _ => return None,
        };
        let key = key.trim_start_matches('+').to_lowercase().replace(['-', ' '], "_");
        let slips = settings.concat().into_iter().map(|setting| (strsim::osa_distance(&key, setting), setting));
        slips
            .filter(|(slips, setting)| *slips <= if setting.len() < 10 { 1 } else { 2 })
            .min()
            .map(|(_, setting)| setting)
    }

    /// Checks the type of each setting that dbt knows for this kind of node, and what follows from their values.
    pub fn finish(&mut self, resource_type: ResourceType) -> Result<(), Fault> {
        for (key, value) in &mut self.written {
            let Some(default) = self.defaults.and_then(|defaults| defaults.get(key)) else { continue };
            conform(key, value, default).map_err(|error| Fault::new(key, error))?;
        }
        if self.written.is_empty() {
            return Ok(());
        }
        if let Some(own) = self.written.get_mut("meta").and_then(|meta| meta.get_mut("siltstone")) {
            check_own(own).map_err(|error| Fault::new("meta", error))?;
        }
        match resource_type {
            ResourceType::Test => self.finish_test(),
            ResourceType::Seed | ResourceType::Snapshot => self.require_materialization(resource_type.into()),
            ResourceType::Model if self.str("materialized") == Some("incremental") && self.is_enabled() => {
                self.check_incremental()
            }
            _ => Ok(()),
        }
    }

    fn require_materialization(&self, only: &str) -> Result<(), Fault> {
        if self.str("materialized") == Some(only) {
            return Ok(());
        }
        let cause = format!("A {only} must have a materialized value of '{only}'");
        Err(Fault::new("materialized", Diagnostic::parsing(cause)))
    }

    fn finish_test(&mut self) -> Result<(), Fault> {
        self.require_materialization("test")?;
        let severity = self.str("severity").unwrap_or_default();
        if !["warn", "error"].iter().any(|it| it.eq_ignore_ascii_case(severity)) {
            let cause = format!("Severity must be either 'warn' or 'error'. Got '{severity}'");
            return Err(Fault::new("severity", Diagnostic::parsing(cause)));
        }
        match (self.str("store_failures_as"), self.bool("store_failures")) {
            (Some(kind), _) => self.set("store_failures", kind != "ephemeral"),
            (None, Some(stores)) => self.set("store_failures_as", if stores { "table" } else { "ephemeral" }),
            (None, None) => {}
        }
        Ok(())
    }

    fn check_incremental(&self) -> Result<(), Fault> {
        const KEY: &str = "on_schema_change";
        let policy = self.str(KEY).filter(|policy| !policy.is_empty()).unwrap_or("ignore");
        one_of(KEY, &policy.into(), &["ignore", "fail", "append_new_columns", "sync_all_columns"])
            .map_err(|error| Fault::new(KEY, error))?;
        if self.has_contract() && !matches!(policy, "append_new_columns" | "fail") {
            let cause = format!(
                "Invalid value for on_schema_change: {policy}. Models materialized as incremental with contracts \
                 enabled must set on_schema_change to 'append_new_columns' or 'fail'"
            );
            return Err(Fault::new(KEY, Diagnostic::parsing(cause)));
        }
        Ok(())
    }
}

/// A setting with no value goes back to its default, except that `null` never says whether a node is enabled.
fn conform(key: &str, value: &mut Json, default: &Json) -> Result<(), Diagnostic> {
    match (key, &mut *value, default) {
        ("enabled", Json::Null, _) => return Err(mismatch(key, value, "true or false")),
        ("schema" | "freshness", Json::Null, _) => return Ok(()),
        (_, Json::Null, _) => value.clone_from(default),
        ("static_analysis", Json::Bool(on), _) => *value = if *on { "on" } else { "off" }.into(),
        ("tags", Json::String(_), _) => *value = json!([value.take()]),
        // These have a fixed set of fields.
        ("docs" | "contract" | "snapshot_meta_column_names" | "cache", Json::Object(written), Json::Object(fields)) => {
            let field =
                |(name, default): (&String, &Json)| (name.clone(), written.get(name).unwrap_or(default).clone());
            *written = fields.iter().map(field).collect();
            for flag in ["show", "enforced", "alias_types"] {
                written.get_mut(flag).map(|value| fit(&format!("{key}.{flag}"), value, Shape::Flag)).transpose()?;
            }
        }
        _ => {}
    }
    if value.is_null() { Ok(()) } else { fit(key, value, shape(key)) }
}

fn fit(key: &str, value: &mut Json, shape: Shape) -> Result<(), Diagnostic> {
    match (shape, &mut *value) {
        (Shape::Any, _)
        | (Shape::Flag, Json::Bool(_))
        | (Shape::Text | Shape::TextOrList, Json::String(_))
        | (Shape::Mapping, Json::Object(_)) => {}
        (Shape::Text | Shape::TextOrList, Json::Number(number)) => *value = number.to_string().into(),
        (Shape::Text | Shape::TextOrList, Json::Bool(flag)) => *value = if *flag { "True" } else { "False" }.into(),
        (Shape::TextOrList, Json::Array(items)) => items.iter_mut().try_for_each(|item| fit(key, item, Shape::Text))?,
        (Shape::Count, _) => {
            let count = value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
            *value = count.ok_or_else(|| mismatch(key, value, "a whole number"))?.into();
        }
        (Shape::Hooks, Json::Array(hooks)) => hooks.iter_mut().try_for_each(|item| hook(key, item))?,
        (Shape::OneOf(choices), _) => one_of(key, value, choices)?,
        (Shape::Flag, Json::String(_)) => {
            let hint = "Write it without quotes. If Jinja gives it, end the expression with `| as_bool`.";
            return Err(mismatch(key, value, "true or false").hint(hint));
        }
        (Shape::Flag, _) => return Err(mismatch(key, value, "true or false")),
        (Shape::Text, _) => return Err(mismatch(key, value, "text")),
        (Shape::TextOrList | Shape::Hooks, _) => return Err(mismatch(key, value, "text or a list")),
        (Shape::Mapping, _) => return Err(mismatch(key, value, "a mapping")),
    }
    Ok(())
}

/// A hook is SQL, a mapping, or a mapping as JSON text, which is what `before_begin` and `after_commit` give.
fn hook(key: &str, value: &mut Json) -> Result<(), Diagnostic> {
    let fields = match &*value {
        Json::String(sql) => serde_json::from_str::<JsonMap>(sql).map_or_else(|_| json!({"sql": sql}), Json::Object),
        other => other.clone(),
    };
    let mut transaction = fields.get("transaction").cloned().unwrap_or(true.into());
    fit(&format!("{key}.transaction"), &mut transaction, Shape::Flag)?;
    let sql = fields["sql"].as_str().ok_or_else(|| mismatch(key, value, "SQL, or a mapping with `sql`"))?;
    *value = json!({"sql": sql, "transaction": transaction, "index": fields["index"]});
    Ok(())
}

fn check_own(own: &mut Json) -> Result<(), Diagnostic> {
    let Json::Object(settings) = own else { return Err(mismatch("meta.siltstone", own, "a mapping")) };
    let names = || OWN_SETTINGS.iter().map(|(name, _)| *name);
    for (key, value) in settings.iter_mut().filter(|(_, value)| !value.is_null()) {
        let (_, shape) = OWN_SETTINGS.iter().find(|(name, _)| name == key).ok_or_else(|| {
            Diagnostic::parsing(format!("meta.siltstone has no setting '{key}'."))
                .note(format!("Its settings are {}.", itertools::join(names(), ", ")))
                .did_you_mean(key, names())
        })?;
        fit(key, value, *shape)?;
    }
    Ok(())
}

fn one_of(key: &str, value: &Json, choices: &[&'static str]) -> Result<(), Diagnostic> {
    let word = value.as_str().unwrap_or_default();
    if choices.contains(&word) {
        return Ok(());
    }
    Err(mismatch(key, value, &format!("one of {}", choices.join(", "))).did_you_mean(word, choices.iter().copied()))
}

fn mismatch(key: &str, value: &Json, expected: &str) -> Diagnostic {
    Diagnostic::parsing(format!("The setting '{key}' must be {expected}, but it holds {}.", describe(value)))
}
