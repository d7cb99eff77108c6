//! The settings that decide how an incremental model's rows load. They are read on every run, the first included.

use itertools::Itertools;
use serde::Deserialize;
use siltstone_core::{Config, Diagnostic, Json};

use crate::materialize::Job;
use crate::schema_change::Policy;
use crate::strategy::{DEST, Key};
use crate::{Result, Strategy};

/// An incremental model's settings, checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub method: Method,
    /// Empty where the strategy makes no use of a key.
    pub key: Key,
    pub predicates: Vec<String>,
    pub policy: Policy,
    /// `None` until the model says what it means.
    pub null_keys: Option<NullKeys>,
}

/// Who writes the statements of a load.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Method {
    BuiltIn(Strategy),
    /// The project's `get_incremental_<name>_sql`, which takes one dict.
    Custom(String),
    /// The project's version of the macro behind a built-in strategy, such as `get_merge_sql`.
    Overridden(Strategy, &'static str),
}

/// What a key that is NULL in every part means: `null_keys`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NullKeys {
    /// It is a key like any other.
    Match,
    /// It matches nothing.
    Distinct,
}

impl Settings {
    pub fn read(job: &Job) -> Result<Self> {
        let config = job.config();
        let method = Method::read(job)?;
        if method == Method::BuiltIn(Strategy::InsertOverwrite) {
            job.dialect().partitioning(config, DEST)?;
        }
        let key = match method {
            Method::BuiltIn(Strategy::Merge) => Key::parse(job.dialect().merge_key(config))?,
            Method::BuiltIn(Strategy::DeleteInsert) => Key::parse(config.get("unique_key"))?,
            _ => Key::default(),
        };
        refuse_all_but_text(config)?;
        let predicates = ["predicates", "incremental_predicates"].map(|name| config.strings(name));
        let predicates = predicates.into_iter().find(|list| !list.is_empty()).unwrap_or_default();
        let policy = match config.get("on_schema_change") {
            None => Policy::Ignore,
            Some(Json::String(written)) => Policy::parse(written)?,
            Some(other) => Policy::parse(&other.to_string())?,
        };
        let truthy_nulls = job.flag("enable_truthy_nulls_equals_macro").then_some(NullKeys::Match);
        Ok(Self {
            method,
            key,
            predicates: predicates.into_iter().filter(|it| !it.trim().is_empty()).map(str::to_owned).collect(),
            policy,
            null_keys: config.own("null_keys")?.or(truthy_nulls),
        })
    }
}

impl Method {
    fn read(job: &Job) -> Result<Self> {
        let capabilities = job.session.capabilities();
        let macro_for = |name: &str| format!("get_incremental_{}_sql", name.replace('+', "_"));
        let custom = |name| Some(macro_for(name)).filter(|it| job.templates.overrides(it)).map(Self::Custom);
        let written = job.config().str("incremental_strategy").filter(|name| !name.is_empty()).unwrap_or("default");
        let name = if written == "default" { capabilities.default_strategy.into() } else { written };
        if let Some(custom) = custom(written).or_else(|| custom(name)) {
            return Ok(custom);
        }

        let Some(strategy) = name.parse().ok().filter(|strategy| capabilities.strategies.contains(strategy)) else {
            let known = || capabilities.strategies.iter().map(<&str>::from);
            let cause = match name.parse::<Strategy>() {
                Ok(_) => format!("The incremental strategy '{name}' is not valid for this adapter"),
                Err(_) => {
                    format!("dbt could not find an incremental strategy macro with the name \"{}\"", macro_for(name))
                }
            };
            let error =
                Diagnostic::compilation(cause).note(format!("The built-in strategies are {}.", known().join(", ")));
            return Err(error.did_you_mean(name, known()));
        };
        let step = match strategy {
            Strategy::Append => Some("get_insert_into_sql"),
            Strategy::DeleteInsert => Some("get_delete_insert_merge_sql"),
            Strategy::Merge => Some("get_merge_sql"),
            Strategy::InsertOverwrite => Some("get_insert_overwrite_merge_sql"),
            Strategy::Microbatch => None,
        };
        let step = step.filter(|step| job.templates.overrides(step));
        Ok(step.map_or(Self::BuiltIn(strategy), |step| Self::Overridden(strategy, step)))
    }
}

/// A value of another shape would be passed over, and the load would then reach more than it was meant to.
fn refuse_all_but_text(config: &Config) -> Result<()> {
    let is_text = |value: &Json| value.as_array().map_or(value.is_string(), |items| items.iter().all(Json::is_string));
    ["predicates", "incremental_predicates", "merge_update_columns", "merge_exclude_columns"].iter().try_for_each(
        |name| match config.get(name).filter(|value| !is_text(value)) {
            Some(value) => {
                Err(Diagnostic::compilation(format!("The setting '{name}' must be a list of text, not {value}")))
            }
            None => Ok(()),
        },
    )
}
