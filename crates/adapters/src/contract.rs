//! Model contracts: the check of a query's columns, and the DDL of the declared columns and constraints.

use itertools::Itertools;
use siltstone_core::node::{self, Constraint, ConstraintType, NodeKind};
use siltstone_core::{Diagnostic, Node, Warning};

use crate::dialect::Definition;
use crate::{Column, Dialect, Result, Session, Templates, names};

/// No warehouse nests structs deeper.
const MAX_STRUCT_DEPTH: usize = 15;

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
    let declared = declare(dialect, node, &|_| Ok(Vec::new()))?;
    let nulls =
        declared.iter().map(|(name, data_type)| format!("cast(null as {}) as {name}", dialect.cast_type(data_type)));
    // The warehouse describes both sides, so that it alone decides which spellings are one type.
    let describe = |sql: &str| -> Result<Vec<Column>> {
        let compared = |column: Column| Column { data_type: dialect.contract_type(&column.data_type), ..column };
        Ok(session.describe(sql)?.into_iter().map(compared).collect())
    };
    let promised = describe(&format!("select {}", nulls.format(", ")))?;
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

/// A query's rows as a table with the contract's types would store them.
pub(crate) fn as_declared(dialect: &dyn Dialect, node: &Node, sql: &str) -> Result<String> {
    let declared = declare(dialect, node, &|_| Ok(Vec::new()))?;
    let casts = declared.iter().map(|(name, kind)| format!("cast({name} as {}) as {name}", dialect.cast_type(kind)));
    Ok(format!("select {} from (\n{sql}\n) as dbt_contract", casts.format(", ")))
}

/// The contract as DDL. A constraint that the warehouse lacks is left out, with a warning.
pub fn table_definition(session: &Session, node: &Node, templates: &dyn Templates) -> Result<Definition> {
    let dialect = session.dialect();
    let write = |constraint: &Constraint, place| -> Result<Option<String>> {
        let sql = if is_supported(session, constraint)? { constraint_sql(constraint, place, templates)? } else { None };
        Ok(sql.map(|sql| dialect.constraint(constraint.kind, sql)))
    };
    let mut definition = Definition::default();
    let constraints =
        |column: &node::Column| column.constraints.iter().map(|it| write(it, Place::Column)).flatten_ok().collect();
    for (name, rest) in declare(dialect, node, &constraints)? {
        definition.items.push(format!("{name} {rest}"));
        definition.names.push(name);
    }
    for constraint in model_constraints(node) {
        definition.items.extend(write(constraint, Place::Table)?);
    }
    Ok(definition)
}

/// What follows a column's type.
type Trailing<'a> = &'a dyn Fn(&node::Column) -> Result<Vec<String>>;

/// Each column's name, and its type with what trails it. Where there are structs, `a.b` is a member of the column `a`.
fn declare(dialect: &dyn Dialect, node: &Node, trailing: Trailing) -> Result<Vec<(String, String)>> {
    let has_structs = dialect.struct_type(&[], false).is_some();
    let path = |column: &'_ node::Column| match has_structs {
        true => column.name.splitn(MAX_STRUCT_DEPTH + 1, '.').map(str::to_owned).collect(),
        false => vec![column.name.clone()],
    };
    let columns = node.columns.values().map(|column| (path(column), column)).collect_vec();
    members(dialect, node, trailing, &columns.iter().map(|(path, column)| (&path[..], *column)).collect_vec())
}

fn members(
    dialect: &dyn Dialect,
    node: &Node,
    trailing: Trailing,
    columns: &[(&[String], &node::Column)],
) -> Result<Vec<(String, String)>> {
    let by_name = columns.iter().map(|(path, column)| (&path[0], (&path[1..], *column))).into_group_map();
    let member = |name: &String| {
        let (own, inner): (Vec<_>, Vec<_>) = by_name[name].iter().copied().partition(|(rest, _)| rest.is_empty());
        let own = own.first().map(|(_, column)| *column);
        let data_type = match own {
            Some(column) if inner.is_empty() => data_type(dialect, node, column)?.to_owned(),
            _ => {
                let inner = members(dialect, node, trailing, &inner)?;
                let declared = own.and_then(|column| column.data_type.as_deref()).unwrap_or_default();
                let inner = inner.iter().map(|(name, rest)| format!("{name} {rest}")).collect_vec();
                dialect.struct_type(&inner, declared.to_lowercase().starts_with("array")).unwrap_or_default()
            }
        };
        let name =
            if own.is_some_and(|column| column.quote == Some(true)) { dialect.quote(name) } else { name.clone() };
        Ok((name, [data_type].into_iter().chain(own.map(trailing).transpose()?.unwrap_or_default()).join(" ")))
    };
    columns.iter().map(|(path, _)| &path[0]).unique().map(member).collect()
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
        session.events().warn(Warning::ConstraintNotEnforced, message)?;
    } else if !is_recorded && constraint.warn_unsupported != Some(false) {
        let message = format!(
            "The constraint type {kind} is not supported by {adapter}. Set warn_unsupported: false to accept that."
        );
        session.events().warn(Warning::ConstraintNotSupported, message)?;
    }
    Ok(is_recorded)
}

fn model_constraints(node: &Node) -> &[Constraint] {
    match &node.kind {
        NodeKind::Model(model) => &model.constraints,
        _ => &[],
    }
}

fn data_type<'a>(dialect: &dyn Dialect, node: &Node, column: &'a node::Column) -> Result<&'a str> {
    let Some(declared) = &column.data_type else {
        return Err(Diagnostic::compilation("Contracted models require data_type to be defined for each column.")
            .hint(format!("Give the column '{}' a data_type.", column.name)));
    };
    let alias_types = node.config.get("contract").and_then(|contract| contract.get("alias_types")?.as_bool());
    Ok(if alias_types.unwrap_or(true) { dialect.translate_type(declared) } else { declared })
}
