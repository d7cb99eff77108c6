//! Changes to a model's contract, and which of them break its consumers.

use chrono::Utc;
use itertools::Itertools;
use siltstone_core::node::{Constraint, ConstraintType, Model, NodeKind};
use siltstone_core::{Diagnostic, Events, Node, Warning};

use super::instant;

/// Whether the contract differs. A breaking change is an error for a versioned model, and a warning for any other.
pub(super) fn changed(
    old: &Node,
    new: &Node,
    unenforced: &[ConstraintType],
    events: &Events,
) -> Result<bool, Diagnostic> {
    let (NodeKind::Model(before), NodeKind::Model(after)) = (&old.kind, &new.kind) else { return Ok(false) };
    if !old.config.has_contract() {
        return Ok(new.config.has_contract());
    }
    if new.config.has_contract() && same_terms((old, before), (new, after)) {
        return Ok(false);
    }
    let mut breaks = broken_columns(old, new);
    if !new.config.has_contract() {
        breaks.insert(0, "Contract enforcement was removed.".to_owned());
    }
    if holds_constraints(old) {
        breaks.extend(dropped_constraints((old, before), (new, after), unenforced));
    }
    report(new, after, &breaks, events)?;
    Ok(true)
}

/// Reports a contracted model that is gone before its deprecation date.
pub(super) fn check_removal(old: &Node, events: &Events) -> Result<(), Diagnostic> {
    let NodeKind::Model(model) = &old.kind else { return Ok(()) };
    let is_retired = model.deprecation_date.as_deref().and_then(instant).is_some_and(|date| date < Utc::now());
    if !old.config.has_contract() || is_retired {
        return Ok(());
    }
    report(old, model, &[format!("Contracted model '{}' was deleted, renamed or disabled.", old.unique_id)], events)
}

fn holds_constraints(node: &Node) -> bool {
    matches!(node.materialized(), "table" | "incremental")
}

/// dbt names a foreign key's target by its call at first and by its relation once compiled, so that is left out.
fn same_constraint(old: &Constraint, new: &Constraint) -> bool {
    (old.kind, &old.name, &old.expression, &old.columns, &old.to_columns)
        == (new.kind, &new.name, &new.expression, &new.columns, &new.to_columns)
}

fn same_constraints(old: &[Constraint], new: &[Constraint]) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(old, new)| same_constraint(old, new))
}

fn same_terms((old, before): (&Node, &Model), (new, after): (&Node, &Model)) -> bool {
    let same_columns = old.columns.len() == new.columns.len()
        && old.columns.iter().all(|(name, old)| {
            let new = new.columns.get(name);
            new.is_some_and(|new| {
                old.data_type == new.data_type && same_constraints(&old.constraints, &new.constraints)
            })
        });
    let same_table =
        old.materialized() == new.materialized() && same_constraints(&before.constraints, &after.constraints);
    same_columns && (same_table || !(holds_constraints(old) || holds_constraints(new)))
}

/// A change of size or precision alone breaks nothing.
fn broken_columns(old: &Node, new: &Node) -> Vec<String> {
    let base_type = |data_type: &str| data_type.split('(').next().unwrap_or_default().trim().to_lowercase();
    let broken = old.columns.iter().filter_map(|(name, before)| {
        let Some(after) = new.columns.get(name) else { return Some(format!("Columns were removed: {name}")) };
        let [before, after] = [before, after].map(|column| column.data_type.as_deref().unwrap_or("none"));
        (base_type(before) != base_type(after))
            .then(|| format!("Columns with data_type changes: {name} ({before} -> {after})"))
    });
    broken.collect()
}

fn dropped_constraints(
    (old, before): (&Node, &Model),
    (new, after): (&Node, &Model),
    unenforced: &[ConstraintType],
) -> Vec<String> {
    let dropped = |before: &[Constraint], after: &[Constraint]| {
        let enforced = before.iter().filter(|it| it.kind != ConstraintType::Custom && !unenforced.contains(&it.kind));
        let gone = enforced.filter(|old| !after.iter().any(|new| same_constraint(old, new)));
        gone.map(|it| it.name.clone().unwrap_or_else(|| it.kind.to_string())).collect_vec()
    };
    let mut breaks = Vec::new();
    for (column, before) in &old.columns {
        let names = new.columns.get(column).map(|after| dropped(&before.constraints, &after.constraints));
        breaks.extend(names.into_iter().flatten().map(|name| {
            format!("Enforced column level constraints were removed: '{name}' constraint on column {column}")
        }));
    }
    let names = dropped(&before.constraints, &after.constraints).into_iter();
    breaks.extend(names.map(|name| format!("Enforced model level constraints were removed: '{name}' constraint")));

    let had_constraints = !before.constraints.is_empty() || old.columns.values().any(|it| !it.constraints.is_empty());
    if had_constraints && !holds_constraints(new) {
        let (before, after) = (old.materialized(), new.materialized());
        breaks.push(format!("Materialization changed with enforced constraints: {before} -> {after}"));
    }
    breaks
}

fn report(node: &Node, model: &Model, breaks: &[String], events: &Events) -> Result<(), Diagnostic> {
    if breaks.is_empty() {
        return Ok(());
    }
    let reasons = breaks.iter().map(|reason| format!("\n  - {reason}")).join("");
    if model.version.is_none() {
        let message = format!("Breaking change to contracted, unversioned {}{reasons}", node.subject());
        return events.warn(Warning::UnversionedBreakingChange, message);
    }
    Err(Diagnostic::runtime(format!(
        "Found a breaking change to an enforced contract since the previous state.{reasons}"
    ))
    .about(node.subject())
    .hint("Make a change that only adds, or publish this one as a new version of the model."))
}
