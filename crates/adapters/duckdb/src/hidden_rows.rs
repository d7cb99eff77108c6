//! Stops a transaction that has met a fault of DuckDB 2.0.0, the newest prebuilt library.
//!
//! An insert of no rows can leave an empty row group in its table. If the same transaction then adds whole row groups,
//! every scan ends at the empty one until the next checkpoint, and so misses rows with no error.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use siltstone_adapters::{Dialect, Error, names};

use crate::connection::{is_named, refused};
use crate::dialect::TEXT;
use crate::load::ROW_GROUP;

/// Follows the statements of one connection.
#[derive(Default)]
pub struct HiddenRows {
    /// The statements of the open transaction, if there is one.
    earlier: Option<Vec<String>>,
}

impl HiddenRows {
    /// Call after each statement or script that succeeds, with the number of rows that it changed if that is known.
    pub fn check(&mut self, connection: &duckdb::Connection, sql: &str, rows: Option<u64>) -> Result<(), Error> {
        let may_be_bulk = rows.is_none_or(|rows| rows >= ROW_GROUP as u64 || sql.contains(';'));
        if may_be_bulk && ["insert", "merge", "copy"].iter().any(|verb| names::mentions(sql, verb)) {
            let filled = targets(sql).collect_vec();
            let all = self.earlier.iter().flatten().flat_map(|sql| targets(sql)).chain(filled.iter().cloned());
            for name in all.duplicates().filter(|name| filled.contains(name)) {
                if is_cut_short(connection, &name).map_err(refused)? {
                    return Err(refusal(&name));
                }
            }
        }
        match sql {
            "begin" => self.earlier = Some(Vec::new()),
            "commit" | "rollback" => self.earlier = None,
            _ => self.earlier.iter_mut().for_each(|earlier| earlier.push(sql.to_owned())),
        }
        Ok(())
    }
}

/// The lower-case identifiers of the tables that SQL may make or add rows to.
fn targets(sql: &str) -> impl Iterator<Item = String> {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        let verb = r"(?i-u:\b(?:into|copy|table)\s+(?:if\s+not\s+exists\s+)?)";
        Regex::new(&format!("{verb}{}", names::pattern())).expect("the pattern is valid")
    });
    TARGET.captures_iter(sql).map(|found| found[1].trim_matches('"').to_lowercase())
}

/// Whether a scan of a table with this identifier finds fewer rows than its metadata counts.
fn is_cut_short(connection: &duckdb::Connection, name: &str) -> duckdb::Result<bool> {
    let listing = format!(
        "select database_name, schema_name, table_name from duckdb_tables() where {}",
        is_named("table_name", name)
    );
    for parts in connection.prepare(&listing)?.query_map([], |row| <(String, String, String)>::try_from(row))? {
        let table = <[String; 3]>::from(parts?).map(|part| TEXT.quote(&part)).join(".");
        let sql = format!("select (select count(*) from {table}) > (select count(rowid is null) from {table})");
        if connection.query_row(&sql, [], |row| row.get(0))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn refusal(table: &str) -> Error {
    Error::Statement(format!(
        "One transaction added no rows to {table} and then many, after which DuckDB 2.0.0 would not read them all. \
         Commit between the two, as a hook with `transaction: false` does, or install a build with DuckDB 2.0.1."
    ))
}
