//! Loading a seed's rows, as vectors of text that DuckDB casts to the table's types.

use std::ops::Range;
use std::sync::Arc;

use duckdb::arrow::array::{ArrayRef, RecordBatch, StringArray};
use itertools::Itertools;
use siltstone_adapters::connection::Rows;
use siltstone_adapters::{Dialect, Error};
use siltstone_core::Relation;

use crate::connection::refused;
use crate::dialect::TEXT;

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
            .append_record_batch(batch(rows, &range)?)
            .map_err(|error| misfit(connection, rows, &range).unwrap_or_else(|| refused(error)))?;
    }
    appender.flush().map_err(refused)
}

fn batch(rows: &Rows, range: &Range<usize>) -> Result<RecordBatch, Error> {
    let columns = rows.columns.iter().enumerate().map(|(index, column)| {
        let cells: StringArray = range.clone().map(|row| (rows.cell)(row, index)).collect();
        (&column.name, Arc::new(cells) as ArrayRef)
    });
    RecordBatch::try_from_iter(columns).map_err(|error| Error::Statement(error.to_string()))
}

/// Names a cell that its column cannot hold. The appender only says that two types do not match.
fn misfit(connection: &duckdb::Connection, rows: &Rows, range: &Range<usize>) -> Option<Error> {
    rows.columns.iter().enumerate().find_map(|(index, column)| {
        let (name, data_type) = (&column.name, &column.data_type);
        let pair = |row| Some(format!("({row}, {})", TEXT.literal((rows.cell)(row, index)?)));
        let cells = range.clone().filter_map(pair).join(", ");
        if cells.is_empty() {
            return None;
        }
        let sql = format!(
            "select n, cell from (values {cells}) as cells(n, cell) where try(cast(cell as {data_type})) is null order by n"
        );
        let (row, cell): (i64, String) = connection.query_row(&sql, [], |row| row.try_into()).ok()?;
        Some(Error::Statement(format!("Row {}: the column '{name}' is {data_type}, which cannot hold '{cell:.60}'", row + 1)))
    })
}
