//! `on_schema_change`: what becomes of a table's columns when its model's are no longer the same.

use std::collections::HashMap;

use itertools::Itertools;
use siltstone_core::{Config, Diagnostic, Relation};
use strum::VariantNames;

use crate::dialect::{Alter, Create, NewTable};
use crate::materialize::replace::without;
use crate::refusal::Refusal;
use crate::{Column, Result, Session, Type, bindings, fit};

/// The values of `on_schema_change`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Policy {
    Ignore,
    Fail,
    AppendNewColumns,
    SyncAllColumns,
}

impl Policy {
    pub fn parse(written: &str) -> Result<Self> {
        written.parse().map_err(|_| {
            Diagnostic::compilation(format!("'{written}' is not a valid value for on_schema_change"))
                .note(format!("The values are {}.", Self::VARIANTS.join(", ")))
                .did_you_mean(written, Self::VARIANTS.iter().copied())
        })
    }
}

/// A column that both the batch and the table have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shared {
    pub batch: Column,
    /// With the type that it will have once the changes are applied.
    pub stored: Column,
}

/// A batch's columns beside its table's, and the changes that will bring them together.
pub struct Reconciliation<'a> {
    session: &'a Session,
    table: &'a Relation,
    /// In the table's order.
    pub shared: Vec<Shared>,
    /// Only in the batch.
    pub added: Vec<Column>,
    /// Only in the table.
    pub removed: Vec<Column>,
    pub changes: Vec<Alter>,
    /// Whether the table's types are a contract's, which stay whatever the batch has.
    has_fixed_types: bool,
    /// The table's columns as they are.
    before: Vec<Column>,
    config: Option<&'a Config>,
}

impl<'a> Reconciliation<'a> {
    /// Matches the columns by name, in the way that the warehouse treats case.
    pub fn new(session: &'a Session, batch: &Relation, table: &'a Relation) -> Result<Self> {
        let key = |column: &Column| session.capabilities().case.fold_column(&column.name, true);
        let new = session.columns_of_existing(batch)?;
        let mut unmatched: HashMap<_, _> = new.iter().map(|column| (key(column), column)).collect();
        let (mut shared, mut removed) = (Vec::new(), Vec::new());
        let before = session.columns_of_existing(table)?;
        for stored in before.iter().cloned() {
            match unmatched.remove(&key(&stored)) {
                Some(batch) => shared.push(Shared { batch: batch.clone(), stored }),
                None => removed.push(stored),
            }
        }
        let added = new.iter().filter(|column| unmatched.contains_key(&key(column))).cloned().collect();
        Ok(Self {
            session,
            table,
            shared,
            added,
            removed,
            changes: Vec::new(),
            has_fixed_types: false,
            before,
            config: None,
        })
    }

    /// Takes the table's settings. A contract's types are left alone, and out of the comparison.
    #[must_use]
    pub fn with_config(self, config: &'a Config) -> Self {
        Self { has_fixed_types: config.has_contract(), config: Some(config), ..self }
    }

    /// Plans what happens under every policy: text grows longer, and a column of bare NULLs gains a type.
    #[must_use]
    pub fn expand(mut self) -> Self {
        let dialect = self.session.dialect();
        for index in 0..self.shared.len() {
            let Shared { batch, stored } = &self.shared[index];
            let (new, old) = (dialect.classify(&batch.data_type), dialect.classify(&stored.data_type));
            let grows = matches!((old, new), (Type::Text { .. }, Type::Text { .. }) | (Type::Null, _));
            if grows && !old.holds(new) && !self.has_fixed_types {
                self.retype(index, batch.data_type.clone());
            }
        }
        self
    }

    /// Plans the changes that a policy calls for, or refuses.
    pub fn follow(self, policy: Policy) -> Result<Self> {
        let mut plan = self.expand();
        match policy {
            Policy::Ignore if plan.removed.is_empty() => {}
            Policy::Ignore => return Err(Refusal::ColumnsRemoved { columns: names(&plan.removed) }.into()),
            Policy::Fail => plan.refuse_any_change()?,
            Policy::AppendNewColumns => plan.add_columns(),
            Policy::SyncAllColumns => {
                plan.widen()?;
                plan.add_columns();
                plan.changes.extend(plan.removed.drain(..).map(Alter::Drop));
            }
        }
        Ok(plan)
    }

    /// The columns to write, as the table has or will have them.
    pub fn columns(&self) -> Vec<Column> {
        self.shared.iter().map(|column| column.stored.clone()).collect()
    }

    /// Makes the planned changes, for the columns to write.
    pub fn apply(self) -> Result<Vec<Column>> {
        self.alter(&self.changes)?;
        Ok(self.columns())
    }

    /// Makes some of the planned changes.
    pub fn alter(&self, changes: &[Alter]) -> Result<()> {
        let (session, table) = (self.session, self.table);
        let (rewritten, changes): (Vec<_>, Vec<_>) = changes.iter().partition(|change| self.needs_rewrite(change));
        self.rewrite(&rewritten)?;
        let run = || {
            let mut statements = changes.iter().flat_map(|change| session.dialect().alter(table, change));
            statements.try_for_each(|sql| session.execute(&sql).map(drop))
        };
        if changes.iter().all(|change| matches!(change, Alter::Add(_))) {
            run()
        } else if session.capabilities().binds_by_identity {
            bindings::around(session, table, &run)
        } else {
            without(session, &session.with_connection(|connection| connection.column_dependents(table))?, run)
        }
    }

    /// Without the table's settings it could not be made again, so the warehouse is left to refuse the change.
    fn needs_rewrite(&self, change: &Alter) -> bool {
        let (Alter::Retype(new), Some(_)) = (change, self.config) else { return false };
        let classify = |column: &Column| self.session.dialect().classify(&column.data_type);
        let old = self.before.iter().find(|old| old.name == new.name);
        old.is_some_and(|old| !self.session.dialect().can_retype(classify(old), classify(new)))
    }

    /// Changes types by one statement that replaces the table, so that no failure leaves a column half moved.
    fn rewrite(&self, changes: &[&Alter]) -> Result<()> {
        let (Some(config), false) = (self.config, changes.is_empty()) else { return Ok(()) };
        let dialect = self.session.dialect();
        let select = |old: &Column| {
            let name = dialect.quote(&old.name);
            let cast = changes.iter().find_map(|change| match change {
                Alter::Retype(new) if new.name == old.name => {
                    Some(format!("cast({name} as {}) as {name}", dialect.cast_type(&new.data_type)))
                }
                _ => None,
            });
            cast.unwrap_or(name)
        };
        let sql = format!(
            "select {} from {}",
            self.before.iter().map(select).join(", "),
            dialect.all_rows(self.table, config)
        );
        // To its readers it is still the same table.
        let config = &mut config.clone();
        config.set("copy_grants", true);
        let table =
            NewTable { relation: self.table, create: Create::OrReplace, sql: Some(&sql), definition: None, config };
        dialect.create_table(&table)?.iter().try_for_each(|sql| self.session.execute(sql).map(drop))
    }

    fn add_columns(&mut self) {
        for column in self.added.drain(..) {
            self.changes.push(Alter::Add(column.clone()));
            self.shared.push(Shared { batch: column.clone(), stored: column });
        }
    }

    fn refuse_any_change(&self) -> Result<(), Refusal> {
        let retyped = self.shared.iter().filter(|column| self.is_retyped(column));
        let retyped =
            retyped.map(|it| format!("{} ({}, was {})", it.batch.name, it.batch.data_type, it.stored.data_type));
        let (added, removed, retyped) = (names(&self.added), names(&self.removed), retyped.collect_vec());
        if added.is_empty() && removed.is_empty() && retyped.is_empty() {
            return Ok(());
        }
        Err(Refusal::SchemaChanged { added, removed, retyped })
    }

    /// Shorter text and bare NULLs are no change of type.
    fn is_retyped(&self, Shared { batch, stored }: &Shared) -> bool {
        let dialect = self.session.dialect();
        let types = (dialect.classify(&batch.data_type), dialect.classify(&stored.data_type));
        let is_no_change = matches!(types, (Type::Null, _) | (Type::Text { .. }, Type::Text { .. }));
        !(self.has_fixed_types || is_no_change || batch.has_type_of(dialect, stored))
    }

    /// Plans a type for each changed column in which no stored value is lost. Where there is none, it keeps its own.
    fn widen(&mut self) -> Result<()> {
        let dialect = self.session.dialect();
        for index in 0..self.shared.len() {
            let column @ Shared { batch, stored } = &self.shared[index];
            let (new, old) = (dialect.classify(&batch.data_type), dialect.classify(&stored.data_type));
            let would_narrow = old.holds(new) || (matches!(old, Type::Float { .. }) && new.digits().is_some());
            if !self.is_retyped(column) || would_narrow {
                continue;
            }
            if new.holds(old) {
                self.retype(index, batch.data_type.clone());
            } else if let Some(common) = fit::common_decimal(old, new) {
                self.retype(index, dialect.type_name(common));
            } else if self.history_fits(stored, &batch.data_type, fit::are_akin(old, new))? {
                self.retype(index, batch.data_type.clone());
            }
        }
        Ok(())
    }

    /// The one check that reads the whole table. It runs only while a column's type differs from its model's.
    fn history_fits(&self, stored: &Column, data_type: &str, is_akin: bool) -> Result<bool> {
        let dialect = self.session.dialect();
        let misfit = fit::misfit(dialect, stored, data_type).filter(|_| is_akin);
        let misfit = misfit.unwrap_or_else(|| format!("{} is not null", dialect.quote(&stored.name)));
        let rows = dialect.all_rows(self.table, self.config.unwrap_or(&Config::default()));
        let sql = format!("select 1 from {rows} where {misfit} limit 1");
        Ok(self.session.query(&sql)?.rows.is_empty())
    }

    fn retype(&mut self, index: usize, data_type: String) {
        let stored = &mut self.shared[index].stored;
        stored.data_type = data_type;
        self.changes.push(Alter::Retype(stored.clone()));
    }
}

fn names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}
