//! A fixture's rows as a query, with each value cast to its column's type.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use siltstone_adapters::templates::Argument;
use siltstone_adapters::{Column, Dialect, Templates, Type};
use siltstone_core::{Diagnostic, Json};

use super::Result;
use crate::compile::NodeRenderer;
use crate::context::Scope;

/// A longer run of `union all` is put in brackets, since a parser takes each one as a level of nesting.
const ROWS_PER_UNION: usize = 100;

/// A `given` or an `expect`. CSV text has by now been read into rows.
pub enum Fixture<'a> {
    Rows(&'a [Json]),
    Query(&'a str),
}

impl<'a> Fixture<'a> {
    pub fn of(definition: &'a Json) -> Self {
        match &definition["rows"] {
            Json::String(sql) => Self::Query(sql.trim_end().trim_end_matches(';')),
            rows => Self::Rows(rows.as_array().map_or(&[], Vec::as_slice)),
        }
    }
}

/// A query for `rows` that has all of `columns`, with NULL for what a row leaves out. `fixture` names it in errors.
pub fn select(scope: &Arc<Scope>, rows: &[Json], columns: &[Column], fixture: &str) -> Result<String> {
    let (names, cells) = (Names::new(columns, fixture), Cells { scope, dialect: scope.dialect() });
    let nulls: Vec<String> = columns.iter().map(|column| cells.cell(&Json::Null, column)).try_collect()?;
    if rows.is_empty() {
        return Ok(format!("select {} limit 0", nulls.join(", ")));
    }
    let select_row = |row: &Json| -> Result<String> {
        let mut values = nulls.clone();
        for (name, value) in row.as_object().into_iter().flatten() {
            let position = names.position(name)?;
            values[position] = cells.cell(value, &columns[position])?;
        }
        Ok(format!("select {}", values.join(", ")))
    };
    let mut selects: Vec<String> = rows.iter().map(select_row).try_collect()?;
    while selects.len() > ROWS_PER_UNION {
        let group = |selects: &[String]| format!("select * from (\n{}\n) dbt_rows", selects.join("\nunion all\n"));
        selects = selects.chunks(ROWS_PER_UNION).map(group).collect();
    }
    Ok(selects.join("\nunion all\n"))
}

/// Those of `columns` that any row names, or all of them if none is named.
pub fn named_columns(rows: &[Json], columns: Vec<Column>, fixture: &str) -> Result<Vec<Column>> {
    let names = Names::new(&columns, fixture);
    let written = rows.iter().filter_map(Json::as_object).flat_map(|row| row.keys()).unique();
    let positions: Vec<usize> = written.map(|name| names.position(name)).try_collect()?;
    Ok(if positions.is_empty() {
        columns
    } else {
        positions.into_iter().unique().map(|at| columns[at].clone()).collect()
    })
}

/// Finds a column by its exact name, or else in any letter case.
struct Names<'a> {
    columns: &'a [Column],
    positions: HashMap<String, usize>,
    fixture: &'a str,
}

impl<'a> Names<'a> {
    fn new(columns: &'a [Column], fixture: &'a str) -> Self {
        let folded = columns.iter().map(|column| column.name.to_lowercase()).zip(0..);
        let exact = columns.iter().map(|column| column.name.clone()).zip(0..);
        Self { columns, positions: folded.chain(exact).collect(), fixture }
    }

    // People put spaces after the commas of a CSV header.
    fn position(&self, name: &str) -> Result<usize> {
        let found = self.positions.get(name).or_else(|| self.positions.get(&name.trim().to_lowercase()));
        found.copied().ok_or_else(|| {
            let (name, fixture) = (name.to_lowercase(), self.fixture);
            let accepted = self.columns.iter().map(|column| format!("'{}'", column.name.to_lowercase())).join(", ");
            Diagnostic::compilation(format!(
                "Invalid column name: '{name}' in unit test fixture for {fixture}.\n\
                 Accepted columns for {fixture} are: [{accepted}]"
            ))
            .did_you_mean(&name, self.columns.iter().map(|column| column.name.as_str()))
        })
    }
}

/// Writes values through the `safe_cast` macro, which knows each warehouse's ways and which a project may replace.
struct Cells<'a> {
    scope: &'a Arc<Scope>,
    dialect: &'a dyn Dialect,
}

impl Cells<'_> {
    fn cell(&self, value: &Json, column: &Column) -> Result<String> {
        let data_type = match self.dialect.classify(&column.data_type) {
            // A cast to varchar(5) would cut the value short in silence.
            Type::Text { length: Some(_) } => self.dialect.type_name(Type::TEXT),
            Type::Null => self.dialect.type_name(Type::INTEGER),
            _ => self.dialect.cast_type(&column.data_type),
        };
        // A macro is given numbers and lists as they are, unless printing one would misquote a string inside it.
        let prints_as_sql = !value.is_null() && !value.is_string() && !value.to_string().contains(['\'', '\\']);
        let value = if prints_as_sql { value.clone() } else { self.literal(value).into() };
        let arguments = vec![Argument::Json(value), Argument::json(data_type)];
        let cast = NodeRenderer::of(self.scope).call("safe_cast", arguments)?;
        Ok(format!("{} as {}", cast.trim(), self.dialect.quote(&column.name)))
    }

    fn literal(&self, value: &Json) -> String {
        match value {
            Json::String(text) => self.dialect.literal(text),
            Json::Array(items) => format!("[{}]", items.iter().map(|item| self.literal(item)).join(", ")),
            Json::Object(fields) => {
                let field =
                    |(name, value)| format!("{}: {}", self.dialect.literal(String::as_str(name)), self.literal(value));
                format!("{{{}}}", fields.iter().map(field).join(", "))
            }
            Json::Null | Json::Bool(_) | Json::Number(_) => value.to_string(),
        }
    }
}
