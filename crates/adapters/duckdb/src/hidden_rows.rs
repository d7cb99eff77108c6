//! Stops a transaction that has met a fault of DuckDB 2.0.0, the newest prebuilt library.
//!
//! An insert of no rows can leave an empty row group in its table, if the same transaction adds whole row groups before
//! or after it. Every scan then ends at the empty one until the next checkpoint, and so misses rows with no error.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::Itertools;
use parking_lot::Mutex;
use regex::Regex;
use siltstone_adapters::{Dialect, Error, names};

use crate::connection::{is_named, refused};
use crate::dialect::TEXT;
use crate::load::ROW_GROUP;

/// The tables that may have an empty row group, whichever connection adds to them next.
static SUSPECTS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Follows the statements of one connection.
#[derive(Default)]
pub struct HiddenRows {
    /// The statements of the open transaction, if there is one.
    earlier: Option<Vec<String>>,
}

impl HiddenRows {
    /// Call after each statement or script that succeeds, with the number of rows that it changed if that is known.
    pub fn check(&mut self, connection: &duckdb::Connection, sql: &str, rows: Option<u64>) -> Result<(), Error> {
        let is_risky = rows.is_none_or(|rows| rows == 0 || rows >= ROW_GROUP as u64 || sql.contains(';'));
        let may_add_rows = || ["insert", "merge", "copy"].iter().any(|verb| names::mentions(sql, verb));
        if (is_risky || !SUSPECTS.lock().is_empty()) && may_add_rows() {
            let filled = targets(sql).collect_vec();
            if is_risky {
                let all = self.earlier.iter().flatten().flat_map(|sql| targets(sql)).chain(filled.iter().cloned());
                SUSPECTS.lock().extend(all.duplicates().filter(|name| filled.contains(name)));
            }
            vet(connection, filled.into_iter())?;
        }
        match sql {
            "begin" => self.earlier = Some(Vec::new()),
            "rollback" => self.earlier = None,
            // Rows that follow an earlier transaction's empty row group are hidden only once they are committed.
            "commit" => {
                let statements = self.earlier.take().filter(|_| !SUSPECTS.lock().is_empty()).unwrap_or_default();
                vet(connection, statements.iter().flat_map(|sql| targets(sql)))?;
            }
            _ => self.earlier.iter_mut().for_each(|earlier| earlier.push(sql.to_owned())),
        }
        Ok(())
    }
}

fn vet(connection: &duckdb::Connection, tables: impl Iterator<Item = String>) -> Result<(), Error> {
    for name in tables.unique().filter(|name| SUSPECTS.lock().contains(name)) {
        if is_cut_short(connection, &name).map_err(refused)? {
            return Err(refusal(&name));
        }
    }
    Ok(())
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
        "One transaction both added many rows to {table} and inserted none, after which DuckDB 2.0.0 would not read them all. \
         Commit between the two, as a hook with `transaction: false` does, or install a build with DuckDB 2.0.1."
    ))
}
