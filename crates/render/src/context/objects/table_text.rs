//! Printing and saving a query's result: `print_table`, `to_csv` and their kin.

use std::path::Path;

use itertools::Itertools;
use siltstone_core::{Json, artifact};

use super::TableValue;
use crate::jinja::{self, Args, Result, State, Value, fail, raise};

pub(super) fn output(table: &TableValue, state: &mut State, method: &str, args: &[Value]) -> Result<Value> {
    let args = Args::new(args);
    let text = match method {
        "print_table" => grid(table, &args),
        "print_structure" => structure(table),
        "print_csv" | "to_csv" => csv(table)?,
        _ => json(table)?,
    };
    if method.starts_with("to_") {
        let path = args.positional.first().cloned().or_else(|| args.keyword("path"));
        let path = path.as_ref().and_then(Value::as_str).ok_or_else(|| fail(format!("{method}() needs a path")))?;
        artifact::write_text(Path::new(path), &text).map_err(raise)?;
    } else {
        let print = jinja::globals(state).get_attr("builtins")?.get_attr("print")?;
        print.call(state, &[text.trim_end().into()])?;
    }
    Ok(().into())
}

/// The columns' names and types.
pub(super) fn structure(table: &TableValue) -> String {
    let rows = table.names.iter().enumerate().map(|(at, name)| vec![name.to_string(), table.type_name(at).to_owned()]);
    align(vec!["column".into(), "data_type".into()], rows.collect(), |_| false)
}

fn grid(table: &TableValue, args: &Args) -> String {
    let limit = |position: usize, name, default| match args.positional.get(position).cloned().or(args.keyword(name)) {
        Some(given) => given.as_usize().unwrap_or(usize::MAX),
        None => default,
    };
    let (rows, columns) = (limit(0, "max_rows", 20), limit(1, "max_columns", 6));
    let width = limit(3, "max_column_width", 20);
    let cut = |text: String| match text.chars().count() > width {
        true => text.chars().take(width.saturating_sub(3)).chain("...".chars()).collect(),
        false => text,
    };
    let line = |cells: &[Value]| {
        let more = (cells.len() > columns).then(|| "...".to_owned());
        cells.iter().take(columns).map(|cell| cut(cell_text(cell))).chain(more).collect_vec()
    };
    let header = line(&table.names);
    let more = (table.rows.len() > rows).then(|| vec!["...".to_owned(); header.len()]);
    let body = table.rows.iter().take(rows).map(|row| line(row)).chain(more).collect();
    align(header, body, |column| column < columns && table.type_name(column) != "Text")
}

/// Rows of text as a table, with a rule under its header.
pub fn align(header: Vec<String>, body: Vec<Vec<String>>, is_right: impl Fn(usize) -> bool) -> String {
    let width = |at: usize| body.iter().chain([&header]).map(|row| row[at].chars().count()).max().unwrap_or(0);
    let widths = (0..header.len()).map(width).collect_vec();
    let rule = widths.iter().map(|width| "-".repeat(*width)).collect_vec();
    let line = |row: &Vec<String>| {
        let mut cells = row.iter().zip(&widths).enumerate().map(|(at, (cell, width))| match is_right(at) {
            true => format!("{cell:>width$}"),
            false => format!("{cell:<width$}"),
        });
        format!("| {} |\n", cells.join(" | "))
    };
    [&header, &rule].into_iter().chain(&body).map(line).collect()
}

fn csv(table: &TableValue) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in std::iter::once(&table.names).chain(&table.rows) {
        writer.write_record(row.iter().map(cell_text)).map_err(raise)?;
    }
    Ok(String::from_utf8_lossy(&writer.into_inner().map_err(|error| raise(error.into_error()))?).into_owned())
}

fn json(table: &TableValue) -> Result<String> {
    let rows = table.rows.iter().map(|row| jinja::dict(table.names.iter().cloned().zip(row.iter().cloned())));
    jinja::to_json(&jinja::list(rows)).map(|rows: Json| format!("{rows:#}"))
}

fn cell_text(cell: &Value) -> String {
    if cell.is_none() { String::new() } else { jinja::to_str(cell).unwrap_or_default().into_owned() }
}
