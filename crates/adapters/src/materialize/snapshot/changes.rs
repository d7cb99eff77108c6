//! The SQL of a snapshot: its first versions, what has changed since, and how that is written to the table.

use itertools::Itertools;
use siltstone_core::Relation;

use super::settings::{HardDeletes, Meta};
use super::strategy::{SOURCE, STORED, SnapshotStrategy, Strategies};
use crate::capabilities::Transactions;
use crate::strategy::{self, DEST, Effect, Key, Statement, all_of, column_list, merge};
use crate::{Column, Dialect, Result, names};

/// The column that says what a row of the changes is: `insert`, `update` or `delete`.
pub const CHANGE_TYPE: &str = "dbt_change_type";
/// The alias of all the rows that the query gives now.
const EVERY_ROW: &str = "dbt_every_row";

/// A query as it is written after `from`.
pub fn subquery(sql: &str) -> String {
    format!("(\n{sql}\n) as sbq")
}

/// Each row of `source` as a new version: its own columns, then the snapshot's.
pub fn versions(meta: &Meta, strategy: &SnapshotStrategy, source: &str) -> String {
    format!("select *,\n  {} as {},\n  {}\nfrom {source}", strategy.scd_id, meta.scd_id, dates(meta, strategy))
}

/// The same without their ids, which are costly, and needed only for the few rows that have changed.
pub fn dated(meta: &Meta, strategy: &SnapshotStrategy, source: &str) -> String {
    format!("select *,\n  {}\nfrom {source}", dates(meta, strategy))
}

fn dates(meta: &Meta, strategy: &SnapshotStrategy) -> String {
    let (Meta { updated_at, valid_from, valid_to, is_deleted, .. }, time) = (meta, &strategy.updated_at);
    let flag = match strategy.hard_deletes {
        HardDeletes::NewRecord => format!(",\n  'False' as {is_deleted}"),
        _ => String::new(),
    };
    format!("{time} as {updated_at},\n  {time} as {valid_from},\n  {} as {valid_to}{flag}", meta.open_end(time))
}

/// Compares the versions that a query gives now with the table's current ones.
pub struct Changes<'a> {
    pub dialect: &'a dyn Dialect,
    pub meta: &'a Meta,
    pub strategy: &'a SnapshotStrategy,
    pub key: &'a Key,
    pub table: &'a Relation,
    pub stored: &'a [Column],
    /// The query of [`dated`].
    pub dated: &'a str,
    /// Its columns, and that of the id.
    pub columns: &'a [Column],
    /// Whether that query only reads a staged table, which is cheaper to read again than to copy.
    pub is_staged: bool,
}

/// How a row that has left the source is recorded.
pub struct Deletion {
    pub time: String,
    /// The id of the version that marks it as deleted.
    pub scd_id: String,
}

impl Deletion {
    /// `None` where such rows are left alone.
    pub fn new(strategies: &Strategies, meta: &Meta, hard_deletes: HardDeletes) -> Result<Option<Self>> {
        if hard_deletes == HardDeletes::Ignore {
            return Ok(None);
        }
        let time = strategies.time()?;
        Ok(Some(Self { scd_id: strategies.hash(&[&meta.scd_id, &time])?, time }))
    }
}

impl Changes<'_> {
    /// The versions to add, in the types that the query gives them.
    pub fn additions(&self) -> String {
        let columns = self.columns.iter().map(|column| self.of(SOURCE, column)).join(", ");
        format!("{}\nselect {columns}\n{}", self.comparison(), self.new_or_changed())
    }

    /// A row for each version to add and for each to close, in the table's types and in the shape that dbt's macros
    /// expect. With no `deletion`, a row that is absent from the source is left alone.
    pub fn all(&self, deletion: Option<&Deletion>) -> String {
        let Meta { scd_id, updated_at, valid_from, valid_to, is_deleted, .. } = self.meta;
        let (keys, matches) = (self.keys().join(", "), self.same_key(SOURCE, "dbt_changed"));
        let closing = [(valid_to, format!("{SOURCE}.{updated_at}")), (scd_id, "dbt_changed.dbt_stored_id".into())];
        // A table that dbt built from a faulty source can hold a current version twice, hence each `distinct`.
        let changed = format!("(select distinct {keys}, dbt_stored_id from dbt_pairs where dbt_has_changed)");
        let mut parts = vec![
            format!("{}\n{}", self.select("insert", SOURCE, &[]), self.new_or_changed()),
            format!(
                "{}\nfrom {SOURCE}\njoin {changed} as dbt_changed on {matches}",
                self.select("update", SOURCE, &closing)
            ),
        ];
        if let Some(Deletion { time, scd_id: marker }) = deletion {
            let now = |column| (column, time.clone());
            let closing = [now(updated_at), now(valid_from), now(valid_to), (scd_id, format!("dbt_closed.{scd_id}"))];
            let closed = format!("(select distinct {keys}, {scd_id} from dbt_gone) as dbt_closed");
            parts.push(format!("{}\nfrom {closed}", self.select("delete", "dbt_closed", &closing)));
            if self.strategy.hard_deletes == HardDeletes::NewRecord {
                let marked =
                    [now(updated_at), now(valid_from), (scd_id, marker.clone()), (is_deleted, "'True'".into())];
                parts.push(format!("{}\nfrom dbt_gone as {STORED}", self.select("insert", STORED, &marked)));
            }
        }
        let gone = deletion.map(|_| self.gone()).unwrap_or_default();
        format!("{}{gone}\n{}", self.comparison(), parts.join("\nunion all\n"))
    }

    /// One narrow join of all the rows finds the keys that are new or changed. The rest of the work is on those alone.
    fn comparison(&self) -> String {
        let keys = self.key.parts.iter().zip(self.keys()).map(|(part, name)| format!("{} as {name}", part.of(None)));
        let keys = keys.collect_vec().join(", ");
        let source_keys = self.keys().map(|name| format!("{SOURCE}.{name}")).join(", ");
        let changed = format!("(coalesce({}\n, false) or {})", self.strategy.row_changed, self.was_deleted());
        let inline = if self.dialect.capabilities().materializes_ctes { "not materialized " } else { "" };
        let matches = self.same_key(SOURCE, STORED);
        format!(
            "with {EVERY_ROW} as {inline_source}(\n\
             select *, {keys}, true as dbt_is_present from (\n{dated}\n) as dbt_dated\n),\n\
             {STORED} as {inline}(\n\
             select *, {keys}, true as dbt_is_stored from {table} as dbt_stored where {is_current}\n),\n\
             dbt_moved as (\nselect distinct {source_keys} from {EVERY_ROW} as {SOURCE}\n\
             left join {STORED} on {matches}\nwhere {STORED}.dbt_is_stored is null or {changed}\n),\n\
             {SOURCE} as (\nselect *, {id} as {scd_id} from (\n\
             select {EVERY_ROW}.* from {EVERY_ROW} join dbt_moved on {is_moved}\n) as sbq\n),\n\
             dbt_pairs as (\nselect {source_keys}, {STORED}.{scd_id} as dbt_stored_id,\n  {changed} as dbt_has_changed\n\
             from {SOURCE}\njoin {STORED} on {matches}\n)",
            inline_source = if self.is_staged { inline } else { "" },
            dated = self.dated,
            table = self.dialect.render(self.table),
            is_current = self.meta.is_current("dbt_stored"),
            id = self.strategy.scd_id,
            scd_id = self.meta.scd_id,
            is_moved = self.same_key(EVERY_ROW, "dbt_moved"),
        )
    }

    /// The rows of the source that no current version already describes.
    fn new_or_changed(&self) -> String {
        format!(
            "from {SOURCE}\nleft join (select * from dbt_pairs where not dbt_has_changed) as dbt_kept on {}\n\
             where dbt_kept.dbt_has_changed is null",
            self.same_key(SOURCE, "dbt_kept")
        )
    }

    fn gone(&self) -> String {
        format!(
            ",\ndbt_gone as (\nselect {STORED}.* from {STORED}\nleft join {EVERY_ROW} on {}\n\
             where {EVERY_ROW}.dbt_is_present is null and not {}\n)",
            self.same_key(EVERY_ROW, STORED),
            self.was_deleted()
        )
    }

    fn was_deleted(&self) -> String {
        match self.strategy.hard_deletes {
            HardDeletes::NewRecord => format!("coalesce({STORED}.{} = 'True', false)", self.meta.is_deleted),
            _ => "false".to_owned(),
        }
    }

    /// One branch's columns: those in `set`, and the rest from the row `alias` where it has them.
    fn select(&self, change: &str, alias: &str, set: &[(&String, String)]) -> String {
        let case = self.dialect.capabilities().case;
        let set = set
            .iter()
            .filter_map(|(name, sql)| Some((names::find_written(case, self.columns, name)?, sql)))
            .collect_vec();
        let id = names::find_written(case, self.columns, &self.meta.scd_id);
        let value = |column: &Column| {
            let stored = names::find_column(case, self.stored, &column.name, true);
            let data_type = &stored.unwrap_or(column).data_type;
            let cast = |sql: &str| format!("cast({sql} as {})", self.dialect.cast_type(data_type));
            let sql = match set.iter().find(|(set, _)| set.name == column.name) {
                // An id keeps its own type, so that one which is longer than the stored ones lengthens their column.
                Some((_, sql)) if id == Some(column) => (*sql).clone(),
                Some((_, sql)) => cast(sql),
                None if alias == SOURCE && *data_type == column.data_type => self.of(alias, column),
                None if alias == SOURCE || (alias == STORED && stored.is_some()) => cast(&self.of(alias, column)),
                None => cast("null"),
            };
            format!("{sql} as {}", self.dialect.quote(&column.name))
        };
        let keys = self.keys().map(|name| format!("{alias}.{name}"));
        format!("select '{change}' as {CHANGE_TYPE},\n  {}", self.columns.iter().map(value).chain(keys).join(",\n  "))
    }

    fn of(&self, alias: &str, column: &Column) -> String {
        format!("{alias}.{}", self.dialect.quote(&column.name))
    }

    fn keys(&self) -> impl Iterator<Item = String> {
        (0..self.key.parts.len()).map(|index| key_name(self.key, index))
    }

    fn same_key(&self, one: &str, other: &str) -> String {
        let equal = |(part, name): (&strategy::KeyPart, String)| match part.matches_null {
            true => self.dialect.null_safe_equal(&format!("{one}.{name}"), &format!("{other}.{name}")),
            false => format!("{one}.{name} = {other}.{name}"),
        };
        all_of(self.key.parts.iter().zip(self.keys()).map(equal))
    }
}

/// Whether a column of the changes is there only to steer them, and is not to be stored.
pub fn is_working_column(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let key_number = name.strip_prefix("dbt_unique_key_").is_some_and(|number| number.parse::<usize>().is_ok());
    key_number || name == "dbt_unique_key" || name == CHANGE_TYPE
}

fn key_name(key: &Key, index: usize) -> String {
    if key.parts.len() == 1 { "dbt_unique_key".to_owned() } else { format!("dbt_unique_key_{}", index + 1) }
}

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
