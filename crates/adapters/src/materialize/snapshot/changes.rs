//! The SQL of a snapshot: its first versions, and what has changed since.

use itertools::Itertools;
use siltstone_core::Relation;

use super::settings::{HardDeletes, Meta};
use super::strategy::{SOURCE, STORED, SnapshotStrategy, Strategies};
use crate::strategy::{Key, KeyPart, all_of};
use crate::{Column, Dialect, Result, names};

/// The column that says what a row of the changes is: `insert`, `update` or `delete`.
pub const CHANGE_TYPE: &str = "dbt_change_type";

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

/// How many current versions the table is taken to have of a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Currents {
    /// One at most, so one join finds every change. [`Changes::surplus`] then tells whether that was so.
    One,
    /// Any number, as a table that dbt built from a faulty source can.
    Several,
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
        format!("{}\nselect {columns}\nfrom {}", self.comparison(Currents::One), self.added())
    }

    /// A row for each version to add and for each to close, in the table's types and in the shape that dbt's macros
    /// expect. With no `deletion`, a row that is absent from the source is left alone.
    pub fn all(&self, currents: Currents, deletion: Option<&Deletion>) -> String {
        let Meta { scd_id, updated_at, valid_from, valid_to, is_deleted, .. } = self.meta;
        let closing = [(valid_to, format!("{SOURCE}.{updated_at}")), (scd_id, format!("{SOURCE}.dbt_stored_id"))];
        let mut parts = vec![
            format!("{}\nfrom {}", self.select("insert", SOURCE, &[]), self.added()),
            format!("{}\nfrom dbt_ended as {SOURCE}", self.select("update", SOURCE, &closing)),
        ];
        if let Some(Deletion { time, scd_id: marker }) = deletion {
            let now = |column| (column, time.clone());
            let closing = [now(updated_at), now(valid_from), now(valid_to), (scd_id, format!("dbt_closed.{scd_id}"))];
            let closed = format!("(select distinct {}, {scd_id} from dbt_gone) as dbt_closed", self.keys().join(", "));
            parts.push(format!("{}\nfrom {closed}", self.select("delete", "dbt_closed", &closing)));
            if self.strategy.hard_deletes == HardDeletes::NewRecord {
                let marked =
                    [now(updated_at), now(valid_from), (scd_id, marker.clone()), (is_deleted, "'True'".into())];
                parts.push(format!("{}\nfrom dbt_gone as {STORED}", self.select("insert", STORED, &marked)));
            }
        }
        let gone = deletion.map(|_| self.gone()).unwrap_or_default();
        format!("{}{gone}\n{}", self.comparison(currents), parts.join("\nunion all\n"))
    }

    /// A query for a count that is zero only if each key that the staged `changes` update has one current version.
    pub fn surplus(&self, changes: &str) -> String {
        let is_update = format!("{CHANGE_TYPE} = 'update'");
        format!(
            "select count(*) - (select count(*) from {changes} where {is_update})\n\
             from {changes} as {SOURCE}\njoin ({}) as {STORED} on {}\nwhere {SOURCE}.{is_update}",
            self.current_versions(),
            self.same_key(SOURCE, STORED)
        )
    }

    /// Defines `dbt_added`, the rows of the source that no current version describes, and `dbt_ended`, a row of the
    /// source for each version that it ends, with that version's `dbt_stored_id`.
    fn comparison(&self, currents: Currents) -> String {
        let changed = format!("(coalesce({}\n, false) or {})", self.strategy.row_changed, self.was_deleted());
        let (id, matches) = (format!("{STORED}.{} as dbt_stored_id", self.meta.scd_id), self.same_key(SOURCE, STORED));
        let steps = match currents {
            Currents::One => format!(
                "dbt_added as (\nselect {SOURCE}.*, {id}, {STORED}.dbt_is_stored\n\
                 from {SOURCE}\nleft join {STORED} on {matches}\nwhere {STORED}.dbt_is_stored is null or {changed}\n),\n\
                 dbt_ended as (\nselect * from dbt_added where dbt_is_stored\n)"
            ),
            Currents::Several => format!(
                "dbt_pairs as (\nselect {source_keys}, {id},\n  {changed} as dbt_has_changed\n\
                 from {SOURCE}\njoin {STORED} on {matches}\n),\n\
                 dbt_added as (\nselect {SOURCE}.* from {SOURCE}\n\
                 left join (select * from dbt_pairs where not dbt_has_changed) as dbt_pair on {is_paired}\n\
                 where dbt_pair.dbt_has_changed is null\n),\n\
                 dbt_ended as (\nselect {SOURCE}.*, dbt_pair.dbt_stored_id from {SOURCE}\n\
                 join (select distinct * from dbt_pairs where dbt_has_changed) as dbt_pair on {is_paired}\n)",
                source_keys = self.keys().map(|name| format!("{SOURCE}.{name}")).join(", "),
                is_paired = self.same_key(SOURCE, "dbt_pair"),
            ),
        };
        let inline = if self.dialect.capabilities().materializes_ctes { "not materialized " } else { "" };
        format!(
            "with {SOURCE} as {}(\nselect *, {}, true as dbt_is_present from (\n{}\n) as dbt_dated\n),\n\
             {STORED} as {inline}(\n{}\n),\n{steps}",
            if self.is_staged { inline } else { "" },
            self.key_columns(),
            self.dated,
            self.current_versions(),
        )
    }

    fn current_versions(&self) -> String {
        let (table, is_current) = (self.dialect.render(self.table), self.meta.is_current("dbt_stored"));
        format!("select *, {}, true as dbt_is_stored from {table} as dbt_stored where {is_current}", self.key_columns())
    }

    /// `dbt_added` with each row's id, as it is written after `from`.
    fn added(&self) -> String {
        format!("(select *, {} as {} from dbt_added as sbq) as {SOURCE}", self.strategy.scd_id, self.meta.scd_id)
    }

    fn gone(&self) -> String {
        format!(
            ",\ndbt_gone as (\nselect {STORED}.* from {STORED}\nleft join {SOURCE} on {}\n\
             where {SOURCE}.dbt_is_present is null and not {}\n)",
            self.same_key(SOURCE, STORED),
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

    fn key_columns(&self) -> String {
        self.key.parts.iter().zip(self.keys()).map(|(part, name)| format!("{} as {name}", part.of(None))).join(", ")
    }

    fn same_key(&self, one: &str, other: &str) -> String {
        let equal = |(part, name): (&KeyPart, String)| match part.matches_null {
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

pub(super) fn key_name(key: &Key, index: usize) -> String {
    if key.parts.len() == 1 { "dbt_unique_key".to_owned() } else { format!("dbt_unique_key_{}", index + 1) }
}
