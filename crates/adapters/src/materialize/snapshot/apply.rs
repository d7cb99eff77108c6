//! The statements that write a snapshot's changes to its table.

use siltstone_core::Relation;

use super::changes::{CHANGE_TYPE, key_name};
use super::settings::Meta;
use crate::capabilities::Transactions;
use crate::strategy::{self, DEST, Effect, Key, Statement, all_of, column_list, merge};
use crate::{Column, Dialect};

/// Staged changes on their way into the table.
pub struct Apply<'a> {
    pub meta: &'a Meta,
    pub table: &'a Relation,
    /// The changes, as they are written after `from`.
    pub changes: &'a str,
    pub columns: &'a [Column],
    /// Two composite keys can have one id, as `('a', NULL)` and `('a', '')` do, so their columns are compared too.
    pub key: &'a Key,
}

impl Apply<'_> {
    /// Closes the old versions and adds the new ones, all or nothing.
    pub fn statements(&self, dialect: &dyn Dialect) -> Vec<Statement> {
        let (from, Meta { scd_id, valid_to, .. }) = (strategy::SOURCE, self.meta);
        let (table, changes) = (dialect.render(self.table), self.changes);
        let is_new = format!("{from}.{CHANGE_TYPE} = 'insert'");
        let parts = self.key.parts.iter().enumerate().filter(|(_, part)| self.key.parts.len() > 1 && part.is_column());
        let same_key = parts.map(|(index, part)| {
            dialect.null_safe_equal(&format!("{from}.{}", key_name(self.key, index)), &part.of(Some(DEST)))
        });
        let closes =
            [format!("{from}.{scd_id} = {DEST}.{scd_id}"), format!("not {is_new}"), self.meta.is_current(DEST)];
        let closes = all_of(closes.into_iter().chain(same_key));
        let close = format!("set {valid_to} = {from}.{valid_to}");

        if dialect.capabilities().transactions != Transactions::Full {
            let insert = merge::insert_action(dialect, self.columns);
            let sql = format!(
                "merge into {table} as {DEST}\nusing (select * from {changes}) as {from}\non {closes}\n\
                 when matched then update {close}\nwhen not matched and {is_new} then {insert}"
            );
            return vec![Statement { sql, effect: Effect::Merges }];
        }
        let columns = column_list(dialect, self.columns);
        let update = format!("update {table} as {DEST}\n{close}\nfrom {changes} as {from}\nwhere {closes}");
        let insert =
            format!("insert into {table} ({columns})\nselect {columns}\nfrom {changes} as {from}\nwhere {is_new}");
        vec![Statement { sql: update, effect: Effect::Unknown }, Statement { sql: insert, effect: Effect::Inserts }]
    }
}
