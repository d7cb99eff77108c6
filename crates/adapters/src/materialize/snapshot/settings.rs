//! What a snapshot's config says, checked.

use serde::{Deserialize, Serialize};
use siltstone_core::{Config, Diagnostic, Json, JsonMap};

use crate::Result;

/// What becomes of a row that has left the source.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HardDeletes {
    /// It stays current.
    #[default]
    Ignore,
    /// It is closed.
    Invalidate,
    /// It is closed, and a version that is marked as deleted follows it.
    NewRecord,
}

impl HardDeletes {
    /// Reads `hard_deletes`, or the older `invalidate_hard_deletes`.
    pub fn read(config: &Config) -> Result<Self> {
        match (config.parse("hard_deletes")?, config.parse::<bool>("invalidate_hard_deletes")?) {
            (Some(_), Some(_)) => Err(Diagnostic::compilation(
                "You cannot set both the invalidate_hard_deletes and hard_deletes config properties",
            )
            .hint("Keep only hard_deletes.")),
            (None, Some(true)) => Ok(Self::Invalidate),
            (mode, _) => Ok(mode.unwrap_or_default()),
        }
    }
}

/// The columns that a snapshot adds to those of its query, as they are written in SQL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Meta {
    pub scd_id: String,
    pub updated_at: String,
    pub valid_from: String,
    pub valid_to: String,
    pub is_deleted: String,
    /// The `valid_to` of a current row, if that is not NULL.
    pub valid_to_current: Option<String>,
}

impl Meta {
    pub fn read(config: &Config) -> Result<Self> {
        let renamed: JsonMap = config.parse("snapshot_meta_column_names")?.unwrap_or_default();
        let name = |default: &str| renamed.get(default).and_then(Json::as_str).unwrap_or(default).to_owned();
        Ok(Self {
            scd_id: name("dbt_scd_id"),
            updated_at: name("dbt_updated_at"),
            valid_from: name("dbt_valid_from"),
            valid_to: name("dbt_valid_to"),
            is_deleted: name("dbt_is_deleted"),
            valid_to_current: config.parse::<String>("dbt_valid_to_current")?.filter(|sql| !sql.trim().is_empty()),
        })
    }

    /// The columns in the table's order.
    pub fn names(&self, hard_deletes: HardDeletes) -> impl Iterator<Item = &str> {
        let is_deleted = (hard_deletes == HardDeletes::NewRecord).then_some(&self.is_deleted);
        let always = [&self.scd_id, &self.updated_at, &self.valid_from, &self.valid_to];
        always.into_iter().chain(is_deleted).map(String::as_str)
    }

    /// The `valid_to` of a new version that begins at `time`.
    pub fn open_end(&self, time: &str) -> String {
        // `nullif` gives the NULL the type of the time, whatever that is.
        format!("coalesce(nullif({time}, {time}), {})", self.valid_to_current.as_deref().unwrap_or("null"))
    }

    /// True of a stored row that is its key's current version.
    pub fn is_current(&self, alias: &str) -> String {
        let valid_to = format!("{alias}.{}", self.valid_to);
        match &self.valid_to_current {
            Some(current) => format!("({valid_to} is null or {valid_to} = {current})"),
            None => format!("{valid_to} is null"),
        }
    }
}
