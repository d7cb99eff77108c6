//! BigQuery's schemas and rows, as types and values.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::DateTime;
use google_cloud_bigquery_v2::model::table_field_schema::PolicyTagList;
use google_cloud_bigquery_v2::model::{TableFieldSchema as Field, TableSchema};
use itertools::Itertools;
use siltstone_adapters::{Column, Dialect, Value};
use siltstone_core::{Json, node};

use crate::dialect::GoogleSql;

pub fn columns(schema: Option<TableSchema>) -> Vec<Column> {
    schema.unwrap_or_default().fields.iter().map(|field| Column::new(&field.name, data_type(field))).collect()
}

/// The type in SQL's words. The API still uses those of the legacy dialect.
fn data_type(field: &Field) -> String {
    let element = match field.r#type.as_str() {
        "INTEGER" => "INT64".into(),
        "FLOAT" => "FLOAT64".into(),
        "RECORD" | "STRUCT" => {
            let member = |member: &Field| format!("{} {}", GoogleSql.quote(&member.name), data_type(member));
            format!("STRUCT<{}>", field.fields.iter().map(member).join(", "))
        }
        "RANGE" => format!("RANGE<{}>", field.range_element_type.as_ref().map_or("DATE", |it| &it.r#type)),
        name if field.max_length > 0 => format!("{name}({})", field.max_length),
        name if field.precision > 0 => format!("{name}({}, {})", field.precision, field.scale),
        name => name.to_owned(),
    };
    if field.mode == "REPEATED" { format!("ARRAY<{element}>") } else { element }
}

/// Gives a column's description and policy tags to the field at its path, if there is one.
pub fn document(fields: &mut [Field], column: &node::Column) -> Option<()> {
    fn child<'a>(fields: &'a mut [Field], name: &str) -> Option<&'a mut Field> {
        fields.iter_mut().find(|field| field.name.eq_ignore_ascii_case(name.trim_matches('`')))
    }
    let mut path = column.name.split('.');
    let top = child(fields, path.next()?)?;
    let field = path.try_fold(top, |field, name| child(&mut field.fields, name))?;
    field.description = Some(column.description.clone());
    if let Some(tags) = column.extra.get("policy_tags").and_then(Json::as_array) {
        field.policy_tags = Some(PolicyTagList::new().set_names(tags.iter().filter_map(Json::as_str)));
    }
    Some(())
}

/// A row, which arrives as `{"f": [{"v": cell}, ...]}` with every scalar as text.
pub fn row(fields: &[Field], row: &Json) -> Vec<Value> {
    let value = |(index, field): (usize, &Field)| match &row["f"][index]["v"] {
        Json::Null => Value::Null,
        Json::String(text) => scalar(field, text),
        nested => Value::Text(json(field, nested).to_string()),
    };
    fields.iter().enumerate().map(value).collect()
}

fn scalar(field: &Field, text: &str) -> Value {
    let typed = match field.r#type.as_str() {
        "INTEGER" | "INT64" => text.parse().ok().map(Value::Int),
        "FLOAT" | "FLOAT64" => text.parse().ok().map(Value::Float),
        "BOOLEAN" | "BOOL" => text.parse().ok().map(Value::Bool),
        "NUMERIC" | "BIGNUMERIC" => Some(Value::Decimal(text.into())),
        "BYTES" => BASE64_STANDARD.decode(text).ok().map(Value::Bytes),
        "DATE" => text.parse().ok().map(Value::Date),
        "TIME" => text.parse().ok().map(Value::Time),
        "DATETIME" => text.parse().ok().map(Value::Timestamp),
        "TIMESTAMP" => {
            text.parse().ok().and_then(DateTime::from_timestamp_micros).map(|it| Value::TimestampTz(it.into()))
        }
        _ => None,
    };
    typed.unwrap_or_else(|| Value::Text(text.into()))
}

fn json(field: &Field, cell: &Json) -> Json {
    match cell {
        Json::Array(items) => items.iter().map(|item| json(field, &item["v"])).collect(),
        Json::Object(_) => {
            let member = |(index, member): (usize, &Field)| (member.name.clone(), json(member, &cell["f"][index]["v"]));
            field.fields.iter().enumerate().map(member).collect()
        }
        Json::String(text) => match scalar(field, text) {
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => text.parse().unwrap_or_else(|_| cell.clone()),
            Value::TimestampTz(moment) => moment.to_rfc3339().into(),
            _ => cell.clone(),
        },
        other => other.clone(),
    }
}
