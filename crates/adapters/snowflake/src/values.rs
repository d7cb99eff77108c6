//! The driver's Arrow columns, as types and values.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, downcast_temporal_array};
use arrow_schema::{DataType, Field};
use siltstone_adapters::{Column, Value};

/// A column of a described query. The driver does not pass on the length of a text.
pub fn column(field: &Field) -> Column {
    let data_type = match (field.data_type(), field.metadata().get("SNOWFLAKE_TYPE")) {
        (DataType::Decimal128(precision, scale), _) => format!("NUMBER({precision},{scale})"),
        (DataType::Float64, _) => "FLOAT".into(),
        (_, Some(name)) if name != "text" => name.to_uppercase(),
        _ => "VARCHAR".into(),
    };
    Column::new(field.name(), data_type)
}

/// One cell, or `None` if the column has a type that templates cannot hold.
pub fn cell(array: &dyn Array, row: usize) -> Option<Value> {
    Some(match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Null => Value::Null,
        DataType::Boolean => Value::Bool(array.as_boolean().value(row)),
        DataType::Decimal128(_, 0) => Value::Int(array.as_primitive::<Decimal128Type>().value(row)),
        DataType::Decimal128(..) => Value::Decimal(array.as_primitive::<Decimal128Type>().value_as_string(row)),
        DataType::Int64 => Value::Int(array.as_primitive::<Int64Type>().value(row).into()),
        DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8 => Value::Text(array.as_string::<i32>().value(row).into()),
        DataType::Binary => Value::Bytes(array.as_binary::<i32>().value(row).into()),
        DataType::Date32 => Value::Date(array.as_primitive::<Date32Type>().value_as_date(row)?),
        DataType::Timestamp(_, zone) => {
            let moment = downcast_temporal_array!(array => array.value_as_datetime(row), _ => None)?;
            zone.as_ref().map_or(Value::Timestamp(moment), |_| Value::TimestampTz(moment.and_utc().into()))
        }
        _ => Value::Time(downcast_temporal_array!(array => array.value_as_time(row), _ => None)?),
    })
}
