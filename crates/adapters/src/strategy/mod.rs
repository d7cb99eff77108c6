//! The incremental strategies: the SQL that moves a staged batch into its table.

mod delete_insert;
pub mod insert_overwrite;
mod key;
pub mod merge;

use itertools::Itertools;
pub(crate) use key::split_columns;
pub use key::{Key, KeyPart};
use siltstone_core::{Config, Relation};

use crate::capabilities::Transactions;
use crate::dialect::unsupported;
use crate::{Column, Dialect, Result};

/// The table's alias. Users' predicates refer to it, so it is dbt's.
pub const DEST: &str = "DBT_INTERNAL_DEST";
/// The batch's alias.
pub const SOURCE: &str = "DBT_INTERNAL_SOURCE";

/// The built-in values of `incremental_strategy`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Strategy {
    Append,
    #[strum(serialize = "delete+insert")]
    DeleteInsert,
    Merge,
    InsertOverwrite,
    Microbatch,
}

impl Strategy {
    pub const ALL: &[Self] = &[Self::Append, Self::DeleteInsert, Self::Merge, Self::InsertOverwrite, Self::Microbatch];
}

/// One batch on its way into a table.
#[derive(Debug, Clone, Copy)]
pub struct Load<'a> {
    pub strategy: Strategy,
    pub target: &'a Relation,
    /// The staged batch, as it is written after `from`.
    pub source: &'a str,
    /// For `delete+insert`, the rows whose keys choose what is deleted, if they are not those of `source`.
    pub displaced: Option<&'a str>,
    /// The columns to write.
    pub columns: &'a [Column],
    pub key: &'a Key,
    /// Conditions that a stored row must meet to be replaced. Under `insert_overwrite` and `microbatch` they alone
    /// choose the rows.
    pub predicates: &'a [String],
    pub config: &'a Config,
}

/// One statement of a load.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    pub sql: String,
    pub effect: Effect,
}

/// What a statement's count of affected rows means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Inserts,
    Deletes,
    /// Rows inserted and rows updated.
    Merges,
    /// Every row of the batch, and the stored rows that make way for them.
    InsertsAndDeletes,
    Unknown,
}

/// The standard SQL for a load, and the default of [`Dialect::load`].
pub fn standard<D: Dialect + ?Sized>(dialect: &D, load: &Load) -> Result<Vec<Statement>> {
    Ok(match load.strategy {
        Strategy::Append => vec![insert(dialect, load)],
        Strategy::DeleteInsert | Strategy::Merge if load.key.is_empty() => vec![insert(dialect, load)],
        Strategy::Merge => vec![merge::Merge::new(dialect, load)?.statement()],
        Strategy::InsertOverwrite if !dialect.capabilities().strategies.contains(&load.strategy) => {
            return Err(unsupported(dialect, "The incremental strategy 'insert_overwrite'"));
        }
        Strategy::DeleteInsert | Strategy::InsertOverwrite | Strategy::Microbatch => {
            let by_predicates = Key::default();
            let load =
                Load { key: if load.strategy == Strategy::DeleteInsert { load.key } else { &by_predicates }, ..*load };
            if dialect.capabilities().transactions == Transactions::None {
                vec![delete_insert::as_one_merge(dialect, &load)]
            } else {
                vec![delete_insert::delete(dialect, &load), insert(dialect, &load)]
            }
        }
    })
}

/// Statements as one script, which is what dbt's macros return.
pub fn script(statements: &[Statement]) -> String {
    statements.iter().map(|statement| &statement.sql).join(";\n\n")
}

/// Inserts the whole batch.
pub fn insert<D: Dialect + ?Sized>(dialect: &D, load: &Load) -> Statement {
    let columns = column_list(dialect, load.columns);
    let sql =
        format!("insert into {} ({columns})\nselect {columns}\nfrom {}", dialect.render(load.target), load.source);
    Statement { sql, effect: Effect::Inserts }
}

/// Columns' quoted names, with commas between.
pub fn column_list<D: Dialect + ?Sized>(dialect: &D, columns: &[Column]) -> String {
    columns.iter().map(|column| dialect.quote(&column.name)).join(", ")
}

/// Conditions that must all hold. Each has its own parentheses, so that an `or` in one stays inside it.
pub fn all_of(conditions: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let joined = conditions.into_iter().map(|condition| parenthesised(condition.as_ref())).join("\n  and ");
    if joined.is_empty() { "true".into() } else { joined }
}

fn parenthesised(sql: &str) -> String {
    // A comment at the end would swallow the closing parenthesis.
    if sql.contains("--") { format!("({sql}\n)") } else { format!("({sql})") }
}
