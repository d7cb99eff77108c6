//! Model contracts: the check of a query's columns, and the DDL of the declared columns and constraints.

use itertools::Itertools;
use siltstone_core::node::{self, Constraint, ConstraintType, NodeKind};
use siltstone_core::{Diagnostic, Node};

use crate::dialect::Definition;
use crate::{Column, Dialect, Result, Session, Templates, names};

/// Whether the model or one of its columns has a constraint of this kind.
pub fn declares(node: &Node, kind: ConstraintType) -> bool {
    let on_columns = node.columns.values().flat_map(|column| &column.constraints);
    model_constraints(node).iter().chain(on_columns).any(|constraint| constraint.kind == kind)
}

/// Refuses a query unless it has exactly the contract's columns and types, in any order.
pub fn assert_columns_equivalent(session: &Session, node: &Node, sql: &str) -> Result<()> {
    if node.columns.is_empty() {
        return Err(Diagnostic::compilation(
            "This model has an enforced contract, and its 'columns' specification is missing",
        ));
    }
    let dialect = session.dialect();
    let nulls = node.columns.values().map(|column| {
        Ok(format!("cast(null as {}) as {}", data_type(dialect, node, column)?, column_name(dialect, column)))
    });
    // The warehouse describes both sides, so that it alone decides which spellings are one type.
    let describe = |sql: &str| -> Result<Vec<Column>> {
        let compared = |column: Column| Column { data_type: dialect.contract_type(&column.data_type), ..column };
        Ok(session.describe(sql)?.into_iter().map(compared).collect())
    };
    let promised = describe(&format!("select {}", nulls.collect::<Result<Vec<_>>>()?.join(", ")))?;
    let actual = describe(sql)?;

    let find =
        |columns: &[Column], name: &str| names::find_column(session.capabilities().case, columns, name, true).cloned();
    let mut faults = Vec::new();
    for column in &actual {
        match find(&promised, &column.name) {
            None => faults.push(format!("{}: missing in contract (the model gives {})", column.name, column.data_type)),
            Some(promise) if promise.data_type != column.data_type => faults.push(format!(
                "{}: data type mismatch (the model gives {}, the contract says {})",
                column.name, column.data_type, promise.data_type
            )),
            Some(_) => {}
        }
    }
    let missing = promised.iter().filter(|promise| find(&actual, &promise.name).is_none());
    faults.extend(missing.map(|it| format!("{}: missing in definition (the contract says {})", it.name, it.data_type)));
    faults.extend(actual.iter().map(|column| &column.name).duplicates().map(|name| format!("{name}: selected twice")));
    if faults.is_empty() {
        return Ok(());
    }
    let error = Diagnostic::compilation("This model has an enforced contract that failed.");
    Err(faults
        .into_iter()
        .sorted()
        .fold(error, Diagnostic::note)
        .hint("Make the model's columns and the contract's agree."))
}

/// The contract as DDL. A constraint that the warehouse lacks is left out, with a warning.
pub fn table_definition(session: &Session, node: &Node, templates: &dyn Templates) -> Result<Definition> {
    let dialect = session.dialect();
    let write = |constraint: &Constraint, place| -> Result<Option<String>> {
        if is_supported(session, constraint)? { constraint_sql(constraint, place, templates) } else { Ok(None) }
    };
    let mut definition = Definition::default();
    for column in node.columns.values() {
        let mut words = vec![column_name(dialect, column), data_type(dialect, node, column)?.to_owned()];
        for constraint in &column.constraints {
            words.extend(write(constraint, Place::Column)?);
        }
        definition.names.push(column_name(dialect, column));
        definition.items.push(words.join(" "));
    }
    for constraint in model_constraints(node) {
        definition.items.extend(write(constraint, Place::Table)?);
    }
    Ok(definition)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Column,
    Table,
}

fn constraint_sql(constraint: &Constraint, place: Place, templates: &dyn Templates) -> Result<Option<String>> {
    let expression = constraint.expression.as_deref().filter(|expression| !expression.trim().is_empty());
    let columns = (place == Place::Table).then(|| format!("({})", constraint.columns.join(", ")));
    let phrase = |words: &[Option<&str>]| Some(words.iter().flatten().join(" "));
    let body = match constraint.kind {
        ConstraintType::Check => expression.map(|expression| format!("check ({expression})")),
        ConstraintType::Custom => expression.map(str::to_owned),
        ConstraintType::NotNull if place == Place::Table => None,
        ConstraintType::NotNull => phrase(&[Some("not null"), expression]),
        ConstraintType::Unique => phrase(&[Some("unique"), expression, columns.as_deref()]),
        ConstraintType::PrimaryKey => phrase(&[Some("primary key"), expression, columns.as_deref()]),
        ConstraintType::ForeignKey => {
            let parent = match &constraint.to {
                Some(to) if !constraint.to_columns.is_empty() => Some(format!(
                    "{} ({})",
                    templates.render(&format!("{{{{ {to} }}}}"))?,
                    constraint.to_columns.join(", ")
                )),
                _ => expression.map(str::to_owned),
            };
            let child = columns.map(|columns| format!("foreign key {columns}"));
            parent.and_then(|parent| phrase(&[child.as_deref(), Some("references"), Some(&parent)]))
        }
    };
    Ok(body.map(|body| match &constraint.name {
        Some(name) if place == Place::Table => format!("constraint {name} {body}"),
        _ => body,
    }))
}

fn is_supported(session: &Session, constraint: &Constraint) -> Result<bool> {
    let (kind, capabilities, adapter) = (constraint.kind, session.capabilities(), session.dialect().name());
    if kind == ConstraintType::Custom || capabilities.enforced_constraints.contains(&kind) {
        return Ok(true);
    }
    let is_recorded = capabilities.recorded_constraints.contains(&kind);
    if is_recorded && constraint.warn_unenforced != Some(false) {
        let message = format!(
            "The constraint type {kind} is not enforced by {adapter}. Set warn_unenforced: false to accept that."
        );
        session.events().warn("ConstraintNotEnforced", message)?;
    } else if !is_recorded && constraint.warn_unsupported != Some(false) {
        let message = format!(
            "The constraint type {kind} is not supported by {adapter}. Set warn_unsupported: false to accept that."
        );
        session.events().warn("ConstraintNotSupported", message)?;
    }
    Ok(is_recorded)
}

fn model_constraints(node: &Node) -> &[Constraint] {
    match &node.kind {
        NodeKind::Model(model) => &model.constraints,
        _ => &[],
    }
}

fn column_name(dialect: &dyn Dialect, column: &node::Column) -> String {
    if column.quote == Some(true) { dialect.quote(&column.name) } else { column.name.clone() }
}

fn data_type<'a>(dialect: &dyn Dialect, node: &Node, column: &'a node::Column) -> Result<&'a str> {
    let Some(declared) = &column.data_type else {
        return Err(Diagnostic::compilation("Contracted models require data_type to be defined for each column.")
            .hint(format!("Give the column '{}' a data_type.", column.name)));
    };
    let alias_types = node.config.get("contract").and_then(|contract| contract.get("alias_types")?.as_bool());
    Ok(if alias_types.unwrap_or(true) { dialect.translate_type(declared) } else { declared })
}
