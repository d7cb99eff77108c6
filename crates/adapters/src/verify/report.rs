//! What a verification found. It serializes to one model's entry in `verify.json`.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Report {
    /// The key that rows were matched by. With none, they were compared as multisets.
    pub key: Option<String>,
    /// How many rows a rebuild gives.
    pub rebuilt_rows: u64,
    #[serde(flatten)]
    pub counts: Counts,
    pub differing_columns: Vec<String>,
    /// The model's columns that the table lacks.
    pub left_out_columns: Vec<String>,
    pub ignored_columns: Vec<String>,
    pub causes: Vec<Cause>,
    pub examples: Vec<Example>,
    pub repaired: bool,
}

/// Rows, by what is the matter with them. The first four are drift.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub missing: u64,
    pub changed: u64,
    pub extra: u64,
    pub duplicate: u64,
    /// Rows that the next run will load or update.
    pub pending: u64,
    /// Rows that the source has lost and a table with `full_refresh: false` keeps.
    pub history: u64,
    /// Rows that the next run will append although the table has them.
    pub repeated: u64,
}

/// What the evidence suggests went wrong.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Cause {
    ChangedLogic,
    LeftOutColumn {
        column: String,
    },
    /// A column that differs in every row, as a load time does.
    VolatileColumn {
        column: String,
    },
    BehindWatermark,
    EditedSource,
    DeletedSource,
    InclusiveWatermark,
}

/// One row that has drifted.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Example {
    /// `missing`, `changed`, `extra` or `duplicate`.
    pub kind: String,
    /// The row as it is stored or, if it is missing, as it should be. Values are text.
    pub row: serde_json::Map<String, serde_json::Value>,
    /// For a changed row, the values that a rebuild gives instead.
    pub rebuilt: serde_json::Map<String, serde_json::Value>,
}

impl Counts {
    pub fn drift(&self) -> u64 {
        self.missing + self.changed + self.extra + self.duplicate
    }
}

impl Report {
    pub fn has_drift(&self) -> bool {
        self.counts.drift() > 0
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |counts: &[(u64, &str)]| {
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| format!("{count} {kind}")).join(", ")
        };
        let drift = [
            (self.missing, "missing"),
            (self.changed, "changed"),
            (self.extra, "extra"),
            (self.duplicate, "duplicate"),
        ];
        f.write_str(&if self.drift() == 0 { "no drift".to_owned() } else { list(&drift) })?;
        match list(&[(self.pending, "pending"), (self.history, "kept as history")]) {
            rest if rest.is_empty() => Ok(()),
            rest => write!(f, " ({rest})"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ChangedLogic => f.write_str("changed logic: the model was edited after older rows were loaded"),
            Self::LeftOutColumn { column } => {
                write!(
                    f,
                    "the column {column} was left out: the model has it and the table does not (on_schema_change)"
                )
            }
            Self::VolatileColumn { column } => write!(
                f,
                "{column} differs in every row. If it is a load time or the like, list it in meta.siltstone.verify_ignore"
            ),
            Self::BehindWatermark => {
                f.write_str("rows arrived late, behind the watermark. A lookback with a unique_key would catch them")
            }
            Self::EditedSource => f.write_str("source rows were edited without passing the watermark"),
            Self::DeletedSource => f.write_str("source rows were deleted, which no incremental run notices"),
            Self::InclusiveWatermark => {
                f.write_str("an inclusive watermark (>=) appends stored rows again. Use >, or set a unique_key")
            }
        }
    }
}
