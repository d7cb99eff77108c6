//! `merge`: a row of the batch updates the stored row with its key, or else is inserted.

use itertools::Itertools;
use siltstone_core::Diagnostic;

use super::{DEST, Effect, KeyPart, Load, SOURCE, Statement, all_of, column_list};
use crate::{Column, Dialect, Result, names};

/// A `merge` statement in pieces, so that a dialect with more kinds of clause can change them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Merge {
    /// Everything up to the first `when`.
    pub head: String,
    pub clauses: Vec<String>,
}

impl Merge {
    /// The standard statement.
    pub fn new<D: Dialect + ?Sized>(dialect: &D, load: &Load) -> Result<Self> {
        let (include, exclude) =
            (load.config.strings("merge_update_columns"), load.config.strings("merge_exclude_columns"));
        let updates = assignments(dialect, &update_columns(dialect, load.columns, &include, &exclude)?);
        let update =
            (!updates.is_empty()).then(|| format!("when matched then update set\n  {}", updates.join(",\n  ")));
        let insert = format!("when not matched then {}", insert_action(dialect, load.columns));
        Ok(Self { head: head(dialect, load), clauses: update.into_iter().chain([insert]).collect() })
    }

    pub fn statement(&self) -> Statement {
        Statement { sql: format!("{}\n{}", self.head, self.clauses.join("\n")), effect: Effect::Merges }
    }
}

/// `merge into ... using ... on ...`.
pub fn head<D: Dialect + ?Sized>(dialect: &D, load: &Load) -> String {
    let (table, source) = (dialect.render(load.target), load.source);
    let on = if load.key.is_empty() {
        vec!["false".to_owned()]
    } else {
        let qualified = |part: &KeyPart, alias| part.qualified(dialect, alias, load.columns);
        load.key.matches(dialect, |_, part| part.as_stored(qualified(part, SOURCE)), |part| qualified(part, DEST))
    };
    format!("merge into {table} as {DEST}\nusing {source} as {SOURCE}\non {}", all_of(on.iter().chain(load.predicates)))
}

/// `insert (...) values (...)`, for every column.
pub fn insert_action<D: Dialect + ?Sized>(dialect: &D, columns: &[Column]) -> String {
    let values = columns.iter().map(|column| format!("{SOURCE}.{}", dialect.quote(&column.name))).join(", ");
    format!("insert ({})\nvalues ({values})", column_list(dialect, columns))
}

/// `column = SOURCE.column`, for each one.
pub fn assignments<D: Dialect + ?Sized>(dialect: &D, columns: &[&Column]) -> Vec<String> {
    columns.iter().map(|column| dialect.quote(&column.name)).map(|name| format!("{name} = {SOURCE}.{name}")).collect()
}

/// The columns that a matched row has updated.
pub fn update_columns<'a, D: Dialect + ?Sized>(
    dialect: &D,
    columns: &'a [Column],
    include: &[&str],
    exclude: &[&str],
) -> Result<Vec<&'a Column>> {
    let find = |written: &str| names::find_written(dialect.capabilities().case, columns, written);
    match (include, exclude) {
        ([], _) => {
            let excluded = exclude.iter().filter_map(|name| find(name)).collect_vec();
            Ok(columns.iter().filter(|column| !excluded.contains(column)).collect())
        }
        (_, []) => include
            .iter()
            .map(|name| {
                find(name).ok_or_else(|| {
                    Diagnostic::compilation(format!("'{name}' in merge_update_columns is not a column of the model"))
                        .did_you_mean(name, columns.iter().map(|column| column.name.as_str()))
                })
            })
            .collect(),
        _ => Err(Diagnostic::compilation("Model cannot specify merge_update_columns and merge_exclude_columns")
            .hint("Keep only one of the two.")),
    }
}
