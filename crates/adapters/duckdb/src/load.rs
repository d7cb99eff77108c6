//! Loading a seed's rows, as vectors of text that DuckDB casts to the table's types.

use std::ops::Range;
use std::sync::Arc;

use duckdb::arrow::array::{ArrayRef, RecordBatch, StringArray};
use duckdb::params_from_iter;
use itertools::Itertools;
use siltstone_adapters::Error;
use siltstone_adapters::connection::Rows;
use siltstone_core::Relation;

use crate::connection::refused;

/// The size of DuckDB's vectors.
const BATCH_ROWS: usize = 2048;

pub fn load(connection: &duckdb::Connection, table: &Relation, rows: &Rows) -> Result<(), Error> {
    let schema = table.schema.as_deref().unwrap_or("main");
    let appender = match &table.database {
        Some(database) => connection.appender_to_catalog_and_db(table.name(), database, schema),
        None => connection.appender_to_db(table.name(), schema),
    };
    let mut appender = appender.map_err(refused)?;
    for start in (0..rows.count).step_by(BATCH_ROWS) {
        let range = start..rows.count.min(start + BATCH_ROWS);
        appender
            .append_record_batch(batch(connection, rows, &range)?)
            .map_err(|error| misfit(connection, rows, &range).unwrap_or_else(|| refused(error)))?;
    }
    appender.flush().map_err(refused)
}

fn batch(connection: &duckdb::Connection, rows: &Rows, range: &Range<usize>) -> Result<RecordBatch, Error> {
    let mut columns = Vec::new();
    for (index, column) in rows.columns.iter().enumerate() {
        let data_type = column.data_type.to_ascii_lowercase();
        let cells = cells(rows, index, range);
        let cells = if data_type.contains("tz") || data_type.contains("time zone") {
            with_offsets(connection, &column.data_type, range, cells).map_err(refused)?
        } else {
            cells.collect()
        };
        columns.push((&column.name, Arc::new(cells) as ArrayRef));
    }
    RecordBatch::try_from_iter(columns).map_err(|error| Error::Statement(error.to_string()))
}

/// Gives each time its offset. The appender knows neither the session's zone nor named ones, and would assume UTC.
fn with_offsets<'a>(
    connection: &duckdb::Connection,
    data_type: &str,
    range: &Range<usize>,
    cells: impl Iterator<Item = Option<&'a str>>,
) -> duckdb::Result<StringArray> {
    let sql = format!("select cast(try_cast(cell as {data_type}) as varchar), cell from {} order by n", slots(range));
    // A cell that is no time stays as it is, for the appender to refuse.
    let text = |row: &duckdb::Row| Ok(row.get::<_, Option<String>>(0)?.or(row.get(1)?));
    connection.prepare(&sql)?.query_map(params_from_iter(cells), text)?.collect()
}

/// Names a cell that its column cannot hold. The appender only says that two types do not match.
fn misfit(connection: &duckdb::Connection, rows: &Rows, range: &Range<usize>) -> Option<Error> {
    rows.columns.iter().enumerate().find_map(|(index, column)| {
        let (name, data_type, slots) = (&column.name, &column.data_type, slots(range));
        let sql = format!(
            "select n, cell from {slots} where cell is not null and try(cast(cell as {data_type})) is null order by n"
        );
        let cells = params_from_iter(cells(rows, index, range));
        let (row, cell): (i64, String) = connection.query_row(&sql, cells, |row| row.try_into()).ok()?;
        Some(Error::Statement(format!("Row {row}: the column '{name}' is {data_type}, which cannot hold '{cell:.60}'")))
    })
}

fn cells<'a>(rows: &Rows<'a>, column: usize, range: &Range<usize>) -> impl Iterator<Item = Option<&'a str>> {
    range.clone().map(move |row| (rows.cell)(row, column))
}

/// What is written after `from` to bind one column's cells, each beside its row's number.
fn slots(range: &Range<usize>) -> String {
    let pairs = range.clone().map(|row| format!("({}, cast(? as varchar))", row + 1)).join(", ");
    format!("(values {pairs}) as cells(n, cell)")
}
