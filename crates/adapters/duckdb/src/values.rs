//! From DuckDB's Arrow batches to the cells of a [`Table`].

use chrono::NaiveDateTime;
use duckdb::arrow::array::{Array, AsArray, StructArray};
use duckdb::arrow::compute::cast;
use duckdb::arrow::datatypes::{self as types, ArrowTimestampType, DataType, IntervalUnit, TimeUnit};
use duckdb::arrow::error::ArrowError;
use duckdb::arrow::util::display::array_value_to_string;
use itertools::Itertools;
use siltstone_adapters::{Table, Value};
use siltstone_core::Json;

/// Runs a statement for its first `limit` rows.
pub fn read(statement: &mut duckdb::Statement, limit: usize) -> duckdb::Result<Table> {
    statement.execute([])?;
    let mut table = Table { columns: statement.column_names(), rows: Vec::new() };
    while table.rows.len() < limit
        && let Some(batch) = statement.step()?
    {
        for row in 0..batch.len().min(limit - table.rows.len()) {
            let cells: Result<_, _> = batch.columns().iter().map(|column| cell(column, row)).collect();
            table.rows.push(cells.map_err(|error| duckdb::Error::ToSqlConversionFailure(error.into()))?);
        }
    }
    Ok(table)
}

fn cell(array: &dyn Array, row: usize) -> Result<Value, ArrowError> {
    if array.is_null(row) {
        return Ok(Value::Null);
    }
    let text = || array_value_to_string(array, row);
    let as_type = |data_type| cast(&array.slice(row, 1), &data_type);
    let value = match array.data_type() {
        DataType::Null => Some(Value::Null),
        DataType::Boolean => Some(Value::Bool(array.as_boolean().value(row))),
        DataType::Utf8 => Some(Value::Text(array.as_string::<i32>().value(row).into())),
        DataType::Int32 => Some(Value::Int(array.as_primitive::<types::Int32Type>().value(row).into())),
        DataType::Int64 => Some(Value::Int(array.as_primitive::<types::Int64Type>().value(row).into())),
        DataType::Float64 => Some(Value::Float(array.as_primitive::<types::Float64Type>().value(row))),
        DataType::Float32 => Some(Value::Float(array.as_primitive::<types::Float32Type>().value(row).into())),
        // `hugeint`, which is the type of a sum of integers.
        DataType::Decimal128(38, 0) => Some(Value::Int(array.as_primitive::<types::Decimal128Type>().value(row))),
        DataType::Binary => Some(Value::Bytes(array.as_binary::<i32>().value(row).into())),
        DataType::Date32 => array.as_primitive::<types::Date32Type>().value_as_date(row).map(Value::Date),
        DataType::Time64(_) => {
            let time = as_type(DataType::Time64(TimeUnit::Microsecond))?;
            time.as_primitive::<types::Time64MicrosecondType>().value_as_time(0).map(Value::Time)
        }
        DataType::Timestamp(unit, zone) => Some(timestamp(array, row, *unit, zone.is_some())),
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            let span = array.as_primitive::<types::IntervalMonthDayNanoType>().value(row);
            let days = chrono::TimeDelta::try_days(i64::from(span.months) * 30 + i64::from(span.days));
            days.map(|days| Value::Interval(days + chrono::TimeDelta::nanoseconds(span.nanoseconds)))
        }
        DataType::Dictionary(..) | DataType::Union(..) => None,
        kind if kind.is_integer() => text()?.parse().ok().map(Value::Int),
        kind if kind.is_numeric() => Some(Value::Decimal(text()?)),
        kind if kind.is_nested() => Some(Value::Text(json(array, row)?)),
        _ => None,
    };
    Ok(value.unwrap_or_else(|| Value::Text(text().unwrap_or_else(|_| "out of range".into()))))
}

fn timestamp(array: &dyn Array, row: usize, unit: TimeUnit, is_zoned: bool) -> Value {
    fn at<T: ArrowTimestampType>(array: &dyn Array, row: usize) -> (i64, Option<NaiveDateTime>)
    where
        i64: From<T::Native>,
    {
        let times = array.as_primitive::<T>();
        (times.value(row), times.value_as_datetime(row))
    }
    let (ticks, moment) = match unit {
        TimeUnit::Second => at::<types::TimestampSecondType>(array, row),
        TimeUnit::Millisecond => at::<types::TimestampMillisecondType>(array, row),
        TimeUnit::Microsecond => at::<types::TimestampMicrosecondType>(array, row),
        TimeUnit::Nanosecond => at::<types::TimestampNanosecondType>(array, row),
    };
    match moment {
        Some(moment) if is_zoned => Value::TimestampTz(moment.and_utc().fixed_offset()),
        Some(moment) => Value::Timestamp(moment),
        None => Value::Text(if ticks < 0 { "-infinity" } else { "infinity" }.into()),
    }
}

/// A cell as JSON, spaced as Python writes it, which is how dbt hands nested values to templates.
fn json(array: &dyn Array, row: usize) -> Result<String, ArrowError> {
    let list = |items: &dyn Array| -> Result<_, ArrowError> {
        let items: Vec<_> = (0..items.len()).map(|index| json(items, index)).try_collect()?;
        Ok(format!("[{}]", items.join(", ")))
    };
    let object = |pairs: Result<Vec<(String, String)>, ArrowError>| {
        Ok(format!(
            "{{{}}}",
            pairs?.into_iter().map(|(key, value)| format!("{}: {value}", Json::from(key))).format(", ")
        ))
    };
    let fields = |record: &StructArray| {
        let field = |(name, column): (&str, _)| Ok((name.to_owned(), json(column, row)?));
        record.column_names().into_iter().zip(record.columns().iter().map(AsRef::as_ref)).map(field).collect()
    };
    match array.data_type() {
        _ if array.is_null(row) => Ok("null".into()),
        DataType::List(_) => list(&array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => list(&array.as_list::<i64>().value(row)),
        DataType::ListView(_) => list(&array.as_list_view::<i32>().value(row)),
        DataType::LargeListView(_) => list(&array.as_list_view::<i64>().value(row)),
        DataType::FixedSizeList(..) => list(&array.as_fixed_size_list().value(row)),
        DataType::Struct(_) => object(fields(array.as_struct())),
        DataType::Map(..) => {
            let map = array.as_map().value(row);
            let entry = |index| Ok((cell(map.column(0), index)?.to_string(), json(map.column(1), index)?));
            object((0..map.len()).map(entry).collect())
        }
        kind if kind.is_nested() => Ok(Json::from(array_value_to_string(array, row)?).to_string()),
        _ => Ok(match cell(array, row)? {
            Value::Null => "null".into(),
            bare @ (Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Decimal(_)) => bare.to_string(),
            other => Json::from(other.to_string()).to_string(),
        }),
    }
}
