//! A query's rows as text or as JSON.

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use itertools::Itertools;
use siltstone_adapters::{Table, Value};
use siltstone_core::Json;

const WIDEST_CELL: usize = 60;

/// A Markdown table, with numbers to the right.
pub fn text(table: &Table) -> String {
    let cell = |text: &str| truncate_str(&text.replace(char::is_control, " "), WIDEST_CELL, "...").into_owned();
    let header = table.columns.iter().map(|name| cell(name)).collect_vec();
    let rows = table.rows.iter().map(|row| row.iter().map(|value| cell(&shown(value))).collect_vec()).collect_vec();
    let layout = (0..header.len())
        .map(|column| {
            let width = rows.iter().chain([&header]).map(|row| measure_text_width(&row[column])).max();
            let is_number = |value: &Value| matches!(value, Value::Int(_) | Value::Float(_) | Value::Decimal(_));
            let is_numeric = table.rows.iter().any(|row| is_number(&row[column]));
            (width.unwrap_or(0), if is_numeric { Alignment::Right } else { Alignment::Left })
        })
        .collect_vec();
    let rule = layout.iter().map(|(width, _)| "-".repeat(*width)).collect_vec();
    let line = |row: &Vec<String>| {
        format!(
            "| {} |",
            row.iter().zip(&layout).map(|(text, (width, side))| pad_str(text, *width, *side, None)).join(" | ")
        )
    };
    [&header, &rule].into_iter().chain(&rows).map(line).join("\n")
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        other => other.to_string(),
    }
}

/// A list with an object for each row.
pub fn json(table: &Table) -> Json {
    let object = |row: &Vec<Value>| table.columns.iter().cloned().zip(row.iter().map(json_value)).collect::<Json>();
    table.rows.iter().map(object).collect()
}

pub fn json_value(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Int(_) | Value::Float(_) | Value::Decimal(_) => {
            value.to_string().parse().map_or_else(|_| value.to_string().into(), Json::Number)
        }
        Value::Timestamp(_) | Value::TimestampTz(_) => value.to_string().replacen(' ', "T", 1).into(),
        other => other.to_string().into(),
    }
}
