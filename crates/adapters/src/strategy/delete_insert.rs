//! `delete+insert`: the batch replaces every stored row that has one of its keys, or that the predicates choose.

use itertools::Itertools;

use super::{DEST, Effect, KeyPart, Load, SOURCE, Statement, all_of, column_list};
use crate::{Dialect, names};

/// The table's alias in dbt-duckdb's version of this strategy.
const OTHER_DEST: &str = "DBT_INCREMENTAL_TARGET";

/// Deletes the rows that the batch replaces.
pub(super) fn delete<D: Dialect + ?Sized>(dialect: &D, load: &Load) -> Statement {
    let table = dialect.render(load.target);
    let (alias, displaced) = (alias(load), load.displaced.unwrap_or(load.source));
    // Predicates on the table alone stay outside the subquery, where a bare column can only be the table's.
    let (joined, filters): (Vec<_>, Vec<_>) =
        load.predicates.iter().cloned().partition(|predicate| names::mentions(predicate, SOURCE));
    let stored = |part: &KeyPart| match joined.is_empty() {
        true => part.of(Some(alias.unwrap_or(&table))),
        false => part.qualified(dialect, alias.unwrap_or(&table), load.columns),
    };
    let has_key = match load.key.parts.as_slice() {
        [] => None,
        [part] if !part.matches_null && joined.is_empty() => {
            Some(format!("{} in (select {} from {displaced})", stored(part), part.of_batch(None)))
        }
        parts => {
            // Unless a predicate needs more, the batch shows only its keys, so an expression's columns are the table's.
            let keys = key_columns(parts);
            let rest = if joined.is_empty() { "" } else { ", dbt_batch.*" };
            let batch = format!("(select {keys}{rest} from {displaced} as dbt_batch) as {SOURCE}");
            let matches = load.key.matches(dialect, |index, _| format!("{SOURCE}.dbt_key_{index}"), stored);
            Some(format!("exists (select 1 from {batch} where {})", all_of(matches.iter().chain(&joined))))
        }
    };
    let alias = alias.map(|alias| format!(" as {alias}")).unwrap_or_default();
    let sql = format!("delete from {table}{alias}\nwhere {}", all_of(has_key.iter().chain(&filters)));
    Statement { sql, effect: Effect::Deletes }
}

/// The delete and the insert as one statement, which is all or nothing without a transaction. Its source has a row
/// for each key, which deletes what it matches, and the rows of the batch, which match nothing and are inserted.
pub(super) fn as_one_merge<D: Dialect + ?Sized>(dialect: &D, load: &Load) -> Statement {
    let (parts, source) = (&load.key.parts, load.source);
    let alias = alias(load).unwrap_or(DEST);
    let keys = (0..parts.len()).map(|index| format!("dbt_key_{index}"));
    let values = (0..load.columns.len()).map(|index| format!("dbt_value_{index}")).collect_vec();
    let nulls = |count| std::iter::repeat_n("null".to_owned(), count);

    let deleting = ["true as dbt_deletes".to_owned()].into_iter().chain(keys);
    let deleting = deleting.chain(values.iter().map(|value| format!("null as {value}"))).join(", ");
    let distinct = if parts.is_empty() {
        "select 1 as dbt_row".into()
    } else {
        format!("select distinct {} from {} as dbt_batch", key_columns(parts), load.displaced.unwrap_or(source))
    };
    let inserting = ["false".to_owned()].into_iter().chain(nulls(parts.len()));
    let inserting = inserting.chain(load.columns.iter().map(|column| dialect.quote(&column.name))).join(", ");
    let matches =
        load.key.matches(dialect, |index, _| format!("{SOURCE}.dbt_key_{index}"), |part| part.of(Some(alias)));
    let on = all_of([format!("{SOURCE}.dbt_deletes")].iter().chain(&matches).chain(load.predicates));

    let sql = format!(
        "merge into {table} as {alias}\n\
         using (\n  select {deleting} from ({distinct}) as dbt_keys\n  union all\n  select {inserting} from {source}\n\
         ) as {SOURCE}\n\
         on {on}\n\
         when matched then delete\n\
         when not matched and not {SOURCE}.dbt_deletes then insert ({columns})\n\
         values ({values})",
        table = dialect.render(load.target),
        columns = column_list(dialect, load.columns),
        values = values.iter().map(|value| format!("{SOURCE}.{value}")).join(", "),
    );
    Statement { sql, effect: Effect::InsertsAndDeletes }
}

fn key_columns(parts: &[KeyPart]) -> String {
    parts.iter().enumerate().map(|(index, part)| format!("{} as dbt_key_{index}", part.of_batch(None))).join(", ")
}

/// What the predicates call the table. dbt's adapters differ, and one leaves it under its own name.
fn alias(load: &Load) -> Option<&'static str> {
    let is_used = |name: &str| load.predicates.iter().any(|predicate| names::mentions(predicate, name));
    [DEST, OTHER_DEST].into_iter().find(|alias| is_used(alias)).or((!is_used(load.target.name())).then_some(DEST))
}
