//! The `seed` materialization: a table that follows a CSV file, in its columns as well as its rows.

use itertools::Itertools;
use siltstone_core::seed::{Seed, SeedColumn, SeedType};
use siltstone_core::{Diagnostic, Relation, RelationType};

use super::replace::Making;
use super::{Action, Job, Outcome, table};
use crate::capabilities::Transactions;
use crate::connection::Rows;
use crate::dialect::{Create, Definition, NewTable};
use crate::{Column, Dialect, Response, Result, Type, names};

pub(super) fn materialize(job: &Job) -> Result<Outcome> {
    let seed = Seed::read(job.node)?;
    let (session, target) = (job.session, job.target());
    let events = session.events();
    seed.notes.iter().for_each(|note| events.notice(note));
    if session.kind_of(target)?.is_some_and(|kind| kind != RelationType::Table) {
        return Err(Diagnostic::compilation(format!(
            "Cannot seed to '{}', it is a view",
            job.dialect().render(target)
        ))
        .hint("Drop the view, or give the seed another alias."));
    }

    let (columns, definition) = define(job, &seed)?;
    let count = if job.invocation.empty { 0 } else { seed.row_count() };
    let rows = Rows { columns: &columns, count, cell: &|row, column| seed.columns[column].cells.get(row) };
    let full_refresh = job.config().full_refresh(job.invocation.full_refresh);
    job.frame(RelationType::Table, || {
        if !full_refresh && can_refill(job, &columns)? {
            session.begin()?;
            job.run(&format!("delete from {}", job.dialect().render(target)))?;
            session.load(target, &rows)?;
            if session.capabilities().transactions == Transactions::RowsOnly {
                session.commit()?;
            }
        } else {
            let make = |relation: &Relation, create: Create| {
                let table =
                    NewTable { relation, create, sql: None, definition: Some(&definition), config: job.config() };
                let response = job.run_all(&job.dialect().create_table(&table)?)?;
                // Without transactions, a failed load leaves this table for the next run to find.
                session.record(relation, Some(RelationType::Table));
                session.load(relation, &rows).map(|()| response)
            };
            table::replace_indexed(job, RelationType::Table, Making::Filled, &make)?;
        }
        let code = if full_refresh { "CREATE" } else { "INSERT" };
        let response = Response {
            code: Some(code.into()),
            rows_affected: Some(count as u64),
            ..Response::new(format!("{code} {count}"))
        };
        Ok(Outcome { response, action: Action::Built })
    })
}

/// The type of a seed's column: the one that it declares, or the one that its cells show.
pub fn column_type(dialect: &dyn Dialect, column: &SeedColumn) -> String {
    column.declared.clone().unwrap_or_else(|| {
        dialect.type_name(match column.kind {
            SeedType::Boolean => Type::Boolean,
            SeedType::Integer => Type::INTEGER,
            SeedType::BigInteger => Type::BIGINT,
            SeedType::Float => Type::DOUBLE,
            SeedType::Decimal { precision, scale } => {
                Type::Decimal { precision: precision as u16, scale: scale as u16 }
            }
            SeedType::Date => Type::Date,
            SeedType::Timestamp => Type::TIMESTAMP,
            SeedType::Text => Type::TEXT,
        })
    })
}

/// The table's columns as the warehouse will list them, and as they are written in DDL.
fn define(job: &Job, seed: &Seed) -> Result<(Vec<Column>, Definition)> {
    let (dialect, capabilities) = (job.dialect(), job.session.capabilities());
    let is_quoted = job.config().bool("quote_columns").unwrap_or(capabilities.quoting.identifier);
    let (mut columns, mut definition) = (Vec::new(), Definition::default());
    for column in &seed.columns {
        let (name, is_quoted) = match (is_quoted, names::identifier(&column.name)) {
            (true, _) => (column.name.clone(), true),
            (false, Some(identifier)) => identifier,
            (false, None) => {
                return Err(Diagnostic::compilation(format!(
                    "Without quotes, the column '{}' would be a syntax error",
                    column.name
                ))
                .hint("Check the seed's delimiter, or set quote_columns: true."));
            }
        };
        let written = if is_quoted { dialect.quote(&name) } else { name.clone() };
        let data_type = match column_type(dialect, column) {
            // A project flag can change what this one name means.
            float if float.eq_ignore_ascii_case("float") && column.declared.is_some() => {
                job.templates.render("{{ dbt.type_float() }}")?.trim().to_owned()
            }
            other => other,
        };
        definition.items.push(format!("{written} {data_type}"));
        definition.names.push(written);
        columns.push(Column::new(capabilities.case.stored(&name, is_quoted), data_type));
    }
    Ok((columns, definition))
}

/// Whether the table can stay, and with it its grants and whatever depends on it, while its rows are replaced.
fn can_refill(job: &Job, columns: &[Column]) -> Result<bool> {
    let (session, dialect) = (job.session, job.dialect());
    if session.capabilities().transactions == Transactions::None || session.relation(job.target())?.is_none() {
        return Ok(false);
    }
    let stored = session.columns_of_existing(job.target())?;
    let is_same =
        |(stored, wanted): (&Column, &Column)| stored.name == wanted.name && stored.has_type_of(dialect, wanted);
    Ok(stored.len() == columns.len() && stored.iter().zip_eq(columns).all(is_same))
}
