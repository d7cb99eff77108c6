//! `insert_overwrite`: the batch replaces whole partitions, either those that the model lists or those that it has
//! rows in. On a warehouse with no partitions it replaces the table.

use itertools::Itertools;
use siltstone_core::{Config, Json};

use super::{DEST, SOURCE};
use crate::{Result, Session};

/// How a table is cut into partitions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partitioning {
    /// The column that decides a row's partition.
    pub column: String,
    /// The lowest value that the column can have in the row's partition, and its type.
    pub start: String,
    pub data_type: String,
}

/// The conditions that choose the stored rows to replace. They hold only constants, so that no other partition is read.
pub(crate) fn predicates(session: &Session, config: &Config, source: &str) -> Result<Vec<String>> {
    let dialect = session.dialect();
    let (Some(stored), Some(batch)) = (dialect.partitioning(config, DEST)?, dialect.partitioning(config, SOURCE)?)
    else {
        return Ok(Vec::new());
    };
    let listed = config.parse::<Vec<Json>>("partitions")?.unwrap_or_default();
    if !listed.is_empty() {
        let listed = listed.iter().map(|sql| sql.as_str().map_or_else(|| sql.to_string(), str::to_owned));
        return Ok(vec![format!("{} in ({})", stored.start, listed.format(", "))]);
    }

    let found = session.query(&format!("select distinct {} from {source} as {SOURCE} order by 1", batch.start))?;
    let (nulls, starts): (Vec<_>, Vec<_>) = found.rows.iter().flatten().partition(|start| start.is_null());
    let constant = |start| format!("cast({} as {})", dialect.literal(&format!("{start}")), stored.data_type);
    // The bound says nothing new, but a warehouse can skip partitions by it where it cannot by an expression.
    let in_starts = starts.first().map(|lowest| {
        let all = starts.iter().map(constant).format(", ");
        format!("{} >= {} and {} in ({all})", stored.column, constant(lowest), stored.start)
    });
    // Rows with no value are a partition too. Left in place, they would be doubled by every run.
    let in_null = nulls.first().map(|_| format!("{} is null", stored.column));
    let either = in_starts.into_iter().chain(in_null).join(" or ");
    Ok(vec![if either.is_empty() { "false".into() } else { either }])
}
