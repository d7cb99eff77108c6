//! Why a batch is refused. Each reason names what is wrong and the way out, and the table stays as it was.

use siltstone_core::Diagnostic;

/// A load that would lose or corrupt data.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("The unique_key ({key}) is NULL in rows of both the table and the batch, and may or may not mean one row")]
    NullKey { key: String },
    #[error("The batch has {count} rows whose unique_key ({key}) is ({value}), and a merge can keep only one")]
    DuplicateKey { key: String, value: String, count: u64 },
    #[error("The column '{column}' is stored as {stored}, which would round or cut the new value {value} ({batch})")]
    ValueDoesNotFit { column: String, stored: String, batch: String, value: String },
    #[error("The model no longer selects columns that its table has: {}", columns.join(", "))]
    ColumnsRemoved { columns: Vec<String> },
    #[error(
        "The source and target schemas on this incremental model are out of sync!\n\
         Source columns not in target: [{}]\nTarget columns not in source: [{}]\nNew column types: [{}]",
        added.join(", "), removed.join(", "), retyped.join(", ")
    )]
    SchemaChanged { added: Vec<String>, removed: Vec<String>, retyped: Vec<String> },
    #[error("The snapshot's unique_key ({key}) is NULL in {count} of its query's rows, which can have no history")]
    SnapshotKeyIsNull { key: String, count: u64 },
    #[error("The snapshot's query has a duplicate key: {count} rows whose unique_key ({key}) is ({value})")]
    SnapshotKeyRepeats { key: String, value: String, count: u64 },
    #[error("{time} is NULL in {count} of the changed rows, so their old versions would stay current")]
    SnapshotTimeIsNull { time: String, count: u64 },
    #[error("The table's current versions have {end} as their {column}, which is not what dbt_valid_to_current says")]
    SnapshotEndChanged { column: String, end: String },
}

impl From<Refusal> for Diagnostic {
    fn from(refusal: Refusal) -> Self {
        let hint = match refusal {
            Refusal::NullKey { .. } => {
                "Filter such rows out, or set meta: {siltstone: {null_keys: match}} to replace the stored ones, or \
                 null_keys: distinct to keep them all."
            }
            Refusal::DuplicateKey { .. } => {
                "Keep one row for each key in the model, or use incremental_strategy: delete+insert if a key stands \
                 for many rows."
            }
            Refusal::ValueDoesNotFit { .. } => {
                "Cast the value in the model, set on_schema_change: sync_all_columns to widen the column, or rebuild \
                 with --full-refresh."
            }
            Refusal::SnapshotKeyIsNull { .. } => "Filter such rows out, or choose a key that every row has.",
            Refusal::SnapshotKeyRepeats { .. } => "Keep one row for each key in the query, or add to the unique_key.",
            Refusal::SnapshotEndChanged { .. } => "Put the setting back, or update those rows to its new value.",
            Refusal::SnapshotTimeIsNull { .. } => "Give every row an updated_at, or leave that setting out.",
            Refusal::ColumnsRemoved { .. } => {
                "Set on_schema_change to append_new_columns to leave them NULL in new rows, or to sync_all_columns \
                 to drop them, or rebuild with --full-refresh."
            }
            Refusal::SchemaChanged { .. } => {
                "Set on_schema_change to append_new_columns or sync_all_columns, alter the table, or rebuild with \
                 --full-refresh."
            }
        };
        Self::compilation(refusal).note("The table was left as it was.").hint(hint)
    }
}
