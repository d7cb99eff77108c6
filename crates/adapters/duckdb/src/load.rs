//! Loading a seed's rows, as vectors that DuckDB casts to the table's types.

use std::ops::Range;
use std::sync::Arc;

use duckdb::arrow::array::{
    Array, ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray,
};
use duckdb::arrow::compute::kernels::cast_utils::Parser;
use duckdb::arrow::datatypes::Date32Type;
use duckdb::params_from_iter;
use itertools::Itertools;
use rayon::prelude::*;
use siltstone_adapters::connection::Rows;
use siltstone_adapters::{Column, Dialect, Error, Type};
use siltstone_core::Relation;

use crate::connection::refused;
use crate::dialect::TEXT;

/// The size of DuckDB's vectors.
const BATCH_ROWS: usize = 2048;
/// How many batches are made ready at once, on all cores.
const BATCHES_AHEAD: usize = 32;

/// `stored` is the table's columns as DuckDB lists them, with every alias of a type resolved.
pub fn load(connection: &duckdb::Connection, table: &Relation, stored: &[Column], rows: &Rows) -> Result<(), Error> {
    let schema = table.schema.as_deref().unwrap_or("main");
    let appender = match &table.database {
        Some(database) => connection.appender_to_catalog_and_db(table.name(), database, schema),
        None => connection.appender_to_db(table.name(), schema),
    };
    let mut appender = appender.map_err(refused)?;
    let types = stored.iter().map(|column| TEXT.classify(&column.data_type)).collect_vec();
    let vectors = |range: &Range<usize>| {
        types.iter().enumerate().map(|(index, kind)| vector(*kind, cells(rows, index, range))).collect_vec()
    };
    let ranges = (0..rows.count).step_by(BATCH_ROWS).map(|start| start..rows.count.min(start + BATCH_ROWS));
    for ranges in ranges.collect_vec().chunks(BATCHES_AHEAD) {
        for (range, mut vectors) in ranges.iter().zip(ranges.par_iter().map(vectors).collect::<Vec<_>>()) {
            for (index, column) in stored.iter().enumerate().filter(|(_, it)| it.data_type.contains("TIME ZONE")) {
                let times = with_offsets(connection, &column.data_type, range, cells(rows, index, range));
                vectors[index] = Arc::new(times.map_err(refused)?);
            }
            let batch = RecordBatch::try_from_iter(stored.iter().map(|column| &column.name).zip(vectors));
            appender
                .append_record_batch(batch.map_err(|error| Error::Statement(error.to_string()))?)
                .map_err(|error| misfit(connection, rows, range).unwrap_or_else(|| refused(error)))?;
        }
    }
    appender.flush().map_err(refused)
}

/// Values, where every cell plainly spells one, since the appender takes text far more slowly.
fn vector<'a>(kind: Type, cells: impl Iterator<Item = Option<&'a str>> + Clone) -> ArrayRef {
    let values = match kind {
        Type::Boolean => parsed::<BooleanArray, bool>(cells.clone(), |it| it.parse().ok()),
        Type::Integer { .. } => parsed::<Int64Array, i64>(cells.clone(), |it| it.parse().ok()),
        Type::DOUBLE => {
            parsed::<Float64Array, f64>(cells.clone(), |it| it.parse().ok().filter(|it: &f64| it.is_finite()))
        }
        Type::Date => parsed::<Date32Array, i32>(cells.clone(), |it| {
            Date32Type::parse(it).filter(|_| it.len() == "2026-03-14".len())
        }),
        _ => None,
    };
    values.unwrap_or_else(|| Arc::new(cells.collect::<StringArray>()))
}

fn parsed<'a, A: Array + From<Vec<Option<T>>> + 'static, T>(
    cells: impl Iterator<Item = Option<&'a str>>,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<ArrayRef> {
    let values: Option<Vec<_>> = cells.map(|cell| cell.map_or(Some(None), |text| parse(text).map(Some))).collect();
    Some(Arc::new(A::from(values?)))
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

fn cells<'a>(rows: &Rows<'a>, column: usize, range: &Range<usize>) -> impl Iterator<Item = Option<&'a str>> + Clone {
    range.clone().map(move |row| (rows.cell)(row, column))
}

/// What is written after `from` to bind one column's cells, each beside its row's number.
fn slots(range: &Range<usize>) -> String {
    let pairs = range.clone().map(|row| format!("({}, cast(? as varchar))", row + 1)).join(", ");
    format!("(values {pairs}) as cells(n, cell)")
}
