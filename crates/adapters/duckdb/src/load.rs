//! Loading a seed's rows, as vectors that DuckDB casts to the table's types.

use std::ops::Range;
use std::sync::Arc;

use duckdb::arrow::array::{
    Array, ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray,
};
use duckdb::arrow::compute::kernels::cast_utils::Parser;
use duckdb::arrow::datatypes::Date32Type;
use duckdb::types::Value;
use itertools::Itertools;
use rayon::prelude::*;
use siltstone_adapters::connection::Rows;
use siltstone_adapters::{Column, Dialect, Error, Type, names};
use siltstone_core::Relation;

use crate::connection::refused;
use crate::dialect::TEXT;

/// The size of DuckDB's vectors.
const BATCH_ROWS: usize = 2048;
/// The size of its row groups.
pub const ROW_GROUP: usize = 122_880;
/// How many batches are made ready at once, on all cores.
const BATCHES_AHEAD: usize = 32;

/// `stored` is the table's columns as DuckDB lists them, with every alias of a type resolved.
pub fn load(connection: &duckdb::Connection, table: &Relation, stored: &[Column], rows: &Rows) -> Result<(), Error> {
    let is_zoned = |column: &Column| column.data_type.contains("TIME ZONE");
    if rows.count < 2 * ROW_GROUP && !stored.iter().any(is_zoned) {
        return append(connection, table, stored, rows);
    }
    // The appender would read a time in UTC, whatever the session's zone, and compress row groups on one thread.
    let staged = names::scratch(&TEXT, table, names::STAGING);
    let staged = Relation { database: Some("temp".into()), schema: Some("main".into()), ..staged };
    let (from, to) = (TEXT.render(&staged), TEXT.render(table));
    let define =
        |it: &Column| format!("{} {}", TEXT.quote(&it.name), if is_zoned(it) { "text" } else { &it.data_type });
    let columns = stored.iter().map(define).join(", ");
    connection.execute_batch(&format!("create or replace temporary table {from} ({columns})")).map_err(refused)?;
    append(connection, &staged, stored, rows)?;
    connection.execute_batch(&format!("insert into {to} from {from}; drop table {from}")).map_err(refused)
}

fn append(connection: &duckdb::Connection, table: &Relation, stored: &[Column], rows: &Rows) -> Result<(), Error> {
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
        for (range, vectors) in ranges.iter().zip(ranges.par_iter().map(vectors).collect::<Vec<_>>()) {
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

/// Names a cell that its column cannot hold. The appender only says that two types do not match.
fn misfit(connection: &duckdb::Connection, rows: &Rows, range: &Range<usize>) -> Option<Error> {
    rows.columns.iter().enumerate().find_map(|(index, column)| {
        let (name, data_type) = (&column.name, &column.data_type);
        let sql = format!(
            "select n, cell from unnest(cast(? as varchar[])) with ordinality as cells(cell, n) \
             where cell is not null and try(cast(cell as {data_type})) is null order by n"
        );
        let cells = [Value::List(cells(rows, index, range).map(|cell| cell.map(str::to_owned).into()).collect())];
        let (n, cell): (usize, String) = connection.query_row(&sql, cells, |row| row.try_into()).ok()?;
        let row = range.start + n;
        Some(Error::Statement(format!("Row {row}: the column '{name}' is {data_type}, which cannot hold '{cell:.60}'")))
    })
}

fn cells<'a>(rows: &Rows<'a>, column: usize, range: &Range<usize>) -> impl Iterator<Item = Option<&'a str>> + Clone {
    range.clone().map(move |row| (rows.cell)(row, column))
}
