//! How a snapshot tells that a row has changed, and how it names each version.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use siltstone_core::{Config, Diagnostic, Json};

use super::settings::{HardDeletes, Meta};
use crate::strategy::split_columns;
use crate::templates::Argument;
use crate::{Column, Dialect, Result, Session, Templates, Type, names};

/// The stored row's alias. A project's own strategy refers to it, so it is dbt's.
pub const STORED: &str = "snapshotted_data";
/// The alias of the row that the query gives now.
pub const SOURCE: &str = "source_data";

/// What a `snapshot_<name>_strategy` macro returns. Each text is a SQL expression.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SnapshotStrategy {
    pub unique_key: Json,
    pub updated_at: String,
    pub row_changed: String,
    pub scd_id: String,
    #[serde(default)]
    pub hard_deletes: HardDeletes,
}

impl SnapshotStrategy {
    /// The dict that macros are given.
    pub fn to_json(&self) -> Json {
        let mut dict = serde_json::json!(self);
        dict["invalidate_hard_deletes"] = (self.hard_deletes == HardDeletes::Invalidate).into();
        dict
    }

    /// Reads the dict that a macro gave.
    pub fn from_json(dict: &Json) -> Result<Self> {
        Self::deserialize(dict).map_err(|error| {
            Diagnostic::compilation(format!("The snapshot's strategy is not valid: {error}"))
                .hint("Return a dict with unique_key, updated_at, row_changed, scd_id and hard_deletes.")
        })
    }
}

/// Writes the built-in strategies of one snapshot, with the project's overrides of their parts.
#[derive(Clone, Copy)]
pub struct Strategies<'a> {
    pub session: &'a Session,
    pub templates: &'a dyn Templates,
    pub config: &'a Config,
}

impl Strategies<'_> {
    /// A row has changed if it was updated after its current version began.
    pub fn timestamp(&self, stored: &str, source: &str) -> Result<SnapshotStrategy> {
        let updated_at = self
            .config
            .str("updated_at")
            .ok_or_else(|| Diagnostic::compilation("A snapshot with the timestamp strategy must specify updated_at"))?;
        let (before, now) =
            (format!("{stored}.{}", Meta::read(self.config)?.valid_from), format!("{source}.{updated_at}"));
        // Without the second half, a row first seen with no time would never be seen to change.
        self.with(updated_at.to_owned(), format!("({before} < {now} or ({before} is null and {now} is not null))"))
    }

    /// A row has changed if one of the checked columns has, or if one of them is new to the table.
    pub fn check(&self, stored: &str, source: &str, checked: &Checked) -> Result<SnapshotStrategy> {
        let differs = |name: &String| format!("{stored}.{name} is distinct from {source}.{name}");
        let row_changed = match checked.is_any_new {
            true => "true".to_owned(),
            false => checked.stored.iter().map(differs).join(" or "),
        };
        let updated_at = self.config.str("updated_at").map_or_else(|| self.time(), |column| Ok(column.to_owned()))?;
        self.with(updated_at, format!("({row_changed})"))
    }

    /// Looks up `check_cols` among the columns of the query and of the table.
    pub fn checked(&self, check_cols: Option<&Json>, columns: &[Column], stored: &[Column]) -> Result<Checked> {
        let (case, dialect) = (self.session.capabilities().case, self.session.dialect());
        let find = |written: &str| {
            names::find_written(case, columns, written).ok_or_else(|| {
                Diagnostic::compilation(format!("'{written}' in check_cols is not a column of the snapshot's query"))
                    .did_you_mean(written, columns.iter().map(|column| column.name.as_str()))
            })
        };
        let checked: Vec<_> = match check_cols.unwrap_or(&Json::Null) {
            Json::String(word) if word == "all" => columns.iter().collect(),
            Json::Array(items) if items == &["*"] => columns.iter().collect(),
            Json::Array(items) if !items.is_empty() && items.iter().all(Json::is_string) => {
                items.iter().filter_map(Json::as_str).flat_map(split_columns).map(find).try_collect()?
            }
            other => {
                return Err(Diagnostic::compilation(format!("Invalid value for 'check_cols': {other}"))
                    .hint("Give 'all' or a list of columns."));
            }
        };
        let known = checked.iter().filter(|column| names::find_column(case, stored, &column.name, true).is_some());
        let known = known.map(|column| dialect.quote(&column.name)).collect_vec();
        Ok(Checked { is_any_new: known.len() < checked.len(), stored: known })
    }

    /// `snapshot_get_time()`.
    pub fn time(&self) -> Result<String> {
        if ["snapshot_get_time", "current_timestamp"].iter().any(|name| self.templates.overrides(name)) {
            return Ok(self.templates.call("snapshot_get_time", Vec::new())?.trim().to_owned());
        }
        Ok(self.session.dialect().snapshot_time(None))
    }

    /// `snapshot_hash_arguments()`.
    pub fn hash(&self, arguments: &[&str]) -> Result<String> {
        if self.templates.overrides("snapshot_hash_arguments") {
            return self.templates.call("snapshot_hash_arguments", vec![Argument::json(arguments)]);
        }
        Ok(hash_arguments(self.session.dialect(), arguments))
    }

    fn with(&self, updated_at: String, row_changed: String) -> Result<SnapshotStrategy> {
        let mut identity = self.config.strings("unique_key");
        identity.push(&updated_at);
        Ok(SnapshotStrategy {
            unique_key: self.config.get("unique_key").cloned().unwrap_or_default(),
            scd_id: self.hash(&identity)?,
            hard_deletes: HardDeletes::read(self.config)?,
            updated_at,
            row_changed,
        })
    }
}

/// The columns that the `check` strategy compares.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checked {
    pub is_any_new: bool,
    /// The quoted names of those that the table has.
    pub stored: Vec<String>,
}

/// A version's id. Tables pass between dbt and us, so it is the hash of the very text that dbt hashes.
pub fn hash_arguments(dialect: &dyn Dialect, arguments: &[&str]) -> String {
    let text = dialect.type_name(Type::TEXT);
    dialect
        .md5(&arguments.iter().map(|argument| format!("coalesce(cast({argument} as {text}), '')")).join(" || '|' || "))
}
