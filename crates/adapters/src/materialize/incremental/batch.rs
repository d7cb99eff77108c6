//! One batch: staged, checked, and then written in a way that is all or nothing.

use itertools::Itertools;
use siltstone_core::{Config, Relation, RelationType};

use super::checks::{self, Survey};
use super::{Method, Settings, preview};
use crate::capabilities::Transactions;
use crate::dialect::{Alter, Create, NewView};
use crate::materialize::table::{self, tidy};
use crate::materialize::{Action, Job, Outcome, audit};
use crate::schema_change::{Policy, Reconciliation, Shared};
use crate::strategy::{Effect, Key, Load, insert_overwrite};
use crate::templates::Argument;
use crate::{Column, Response, Result, Strategy, Value};

/// A batch that has passed its checks. Nothing in the table has changed yet.
pub struct Batch<'a> {
    job: &'a Job<'a>,
    settings: &'a Settings,
    table: &'a Relation,
    staged: Relation,
    columns: Reconciliation<'a>,
    key: Key,
    survey: Survey,
    /// The rows whose keys choose the stored rows to delete, if they are not the batch's own.
    displaced: Option<String>,
}

impl<'a> Batch<'a> {
    /// Stages a query's rows for the job's table, and refuses them if loading would lose or corrupt data.
    pub fn stage(job: &'a Job, settings: &'a Settings, sql: &str) -> Result<Self> {
        let staged = table::stage(job, sql)?;
        Self::check(job, settings, job.target(), staged.clone(), None).inspect_err(|_| tidy(job, &staged))
    }

    /// The same, for rows that the caller has staged and will drop, and has perhaps counted.
    pub(crate) fn check(
        job: &'a Job,
        settings: &'a Settings,
        table: &'a Relation,
        staged: Relation,
        rows: Option<u64>,
    ) -> Result<Self> {
        let (dialect, source) = (job.dialect(), job.dialect().render(&staged));
        let columns = Reconciliation::new(job.session, &staged, table)?.with_config(job.config());
        let columns = match (&settings.method, settings.policy) {
            // A project's own strategy may mean the batch to have other columns than the table.
            (Method::Custom(_), Policy::Ignore) => columns.expand(),
            (_, policy) => columns.follow(policy)?,
        };

        let mut key = checks::resolve(job, &settings.key, &columns.columns())?;
        for part in &mut key.parts {
            let column = columns.shared.iter().find(|column| dialect.quote(&column.stored.name) == part.sql);
            let retyped = column.filter(|column| !column.batch.has_type_of(dialect, &column.stored));
            part.cast = retyped.map(|column| dialect.cast_type(&column.stored.data_type));
        }
        let is_merge = settings.method == Method::BuiltIn(Strategy::Merge);
        let survey = match rows.filter(|_| key.is_empty() && !is_merge && Survey::must_fit(job, &columns.shared)) {
            Some(rows) => Survey::counted(rows),
            None => Survey::take(job, is_merge.then_some(table), &source, &key, &columns.shared)?,
        };
        survey.settle_nulls(job, table, settings, &mut key)?;
        if is_merge && !key.is_empty() && survey.rows > 1 {
            checks::keys_are_unique(job, settings, &source, &key)?;
        }
        Ok(Self { job, settings, table, staged, columns, key, survey, displaced: None })
    }

    /// The same batch, which deletes by the keys of other rows. `rows` is written after `from`.
    #[must_use]
    pub(crate) fn replacing(mut self, rows: String) -> Self {
        self.key.parts.iter_mut().for_each(|part| part.matches_null = true);
        Self { displaced: Some(rows), ..self }
    }

    pub fn rows(&self) -> u64 {
        self.survey.rows
    }

    pub fn table_is_empty(&self) -> Result<bool> {
        if let Some(rows) = self.survey.stored_rows {
            return Ok(rows == 0);
        }
        let sql = format!("select 1 from {} limit 1", self.job.dialect().all_rows(self.table, self.job.config()));
        Ok(self.job.session.query(&sql)?.rows.is_empty())
    }

    /// Drops the staged rows without loading them.
    pub fn discard(self) -> Result<()> {
        self.job.session.drop_relation(&self.staged, RelationType::Table)
    }

    /// Brings the table's columns in line and writes the batch.
    pub fn load(self) -> Result<Outcome> {
        let audited = audit::rehearse(self.job, |stand_in| self.preview(stand_in));
        let outcome = audited.and_then(|()| self.alter_and_write()).inspect_err(|_| tidy(self.job, &self.staged))?;
        self.discard()?;
        Ok(outcome)
    }

    /// Makes `stand_in` the table as it would be: a clone that takes the batch, or else a view. Only a load that a
    /// view cannot mimic copies the table.
    fn preview(&self, stand_in: &Relation) -> Result<()> {
        let (job, dialect) = (self.job, self.job.dialect());
        let stored = dialect.all_rows(self.table, job.config());
        if let Some(clone) = dialect.clone_table(stand_in, self.table, &Config::default()) {
            job.session.execute(&clone)?;
            job.session.record(stand_in, Some(RelationType::Table));
        } else if let Some(sql) = preview::query(job, self.settings, &self.columns, &self.key, &stored, &self.source())
        {
            let view = NewView { relation: stand_in, create: Create::New, sql: &sql, config: &Config::default() };
            job.session.execute(&dialect.create_view(&view)?)?;
            job.session.record(stand_in, Some(RelationType::View));
            return Ok(());
        } else {
            table::make_plain(job, stand_in, Create::New, &format!("select * from {stored}"))?;
        }
        Batch::check(job, self.settings, stand_in, self.staged.clone(), Some(self.rows()))?.alter_and_write().map(drop)
    }

    pub(crate) fn alter_and_write(&self) -> Result<Outcome> {
        let session = self.job.session;
        self.name_what_is_left_out();
        if session.capabilities().transactions == Transactions::Full {
            self.alter(&self.columns.changes)?;
            return self.write();
        }
        // DDL cannot be undone here, so a column is dropped only once the rows are safely in.
        let (drops, others): (Vec<_>, Vec<_>) =
            self.columns.changes.iter().cloned().partition(|it| matches!(it, Alter::Drop(_)));
        self.alter(&others)?;
        // A template's statement may have begun a transaction, which the DDL since then has ended.
        session.commit()?;
        let outcome = self.write()?;
        session.commit()?;
        self.alter(&drops)?;
        Ok(outcome)
    }

    fn name_what_is_left_out(&self) {
        if !self.columns.added.is_empty() && !matches!(self.settings.method, Method::Custom(_)) {
            self.job.session.events().notice(format!(
                "The table of {} lacks these new columns, which were left out: {}. Set on_schema_change to \
                 append_new_columns, or rebuild with --full-refresh.",
                self.job.node.name,
                self.columns.added.iter().map(|column| &column.name).join(", ")
            ));
        }
    }

    /// Alters the table, through the project's own macros where it has them.
    fn alter(&self, changes: &[Alter]) -> Result<()> {
        let (job, table) = (self.job, || Argument::table(self.table));
        let own_add_and_drop = !changes.is_empty() && job.templates.overrides("alter_relation_add_remove_columns");
        let (mut added, mut dropped, mut ours) = (Vec::new(), Vec::new(), Vec::new());
        for change in changes {
            match change {
                Alter::Add(column) if own_add_and_drop => added.push(column.clone()),
                Alter::Drop(column) if own_add_and_drop => dropped.push(column.clone()),
                Alter::Retype(Column { name, data_type }) if job.templates.overrides("alter_column_type") => {
                    job.templates.call(
                        "alter_column_type",
                        vec![table(), Argument::json(&**name), Argument::json(&**data_type)],
                    )?;
                }
                change => ours.push(change.clone()),
            }
        }
        if !added.is_empty() || !dropped.is_empty() {
            job.templates.call(
                "alter_relation_add_remove_columns",
                vec![table(), Argument::Columns(added), Argument::Columns(dropped)],
            )?;
        }
        self.columns.alter(&ours)
    }

    fn write(&self) -> Result<Outcome> {
        // With no rows to put in their place, `--empty` would only clear the listed partitions, or the whole table.
        if self.job.invocation.empty && self.settings.method == Method::BuiltIn(Strategy::InsertOverwrite) {
            return Ok(Outcome { response: Response::new("OK"), action: Action::Merged { rows: 0 } });
        }
        let (name, arguments) = match &self.settings.method {
            Method::BuiltIn(strategy) => return self.write_with(*strategy),
            Method::Custom(name) => {
                (name.as_str(), vec![Argument::Dict(self.arguments(self.settings.predicates.clone()))])
            }
            Method::Overridden(strategy, step) => {
                let takes = |name: &str| match strategy {
                    Strategy::Append => name != "unique_key" && name != "incremental_predicates",
                    Strategy::InsertOverwrite => name != "unique_key",
                    _ => true,
                };
                (
                    *step,
                    self.arguments(self.predicates(*strategy)?)
                        .into_iter()
                        .filter(|(name, _)| takes(name))
                        .map(|(_, value)| value)
                        .collect(),
                )
            }
        };
        let script = self.job.templates.call(name, arguments)?;
        self.job.session.begin()?;
        let response = self.job.run_user(&script)?;
        Ok(Outcome { response, action: Action::Merged { rows: self.rows() } })
    }

    /// What dbt hands to a strategy's macro, in the order of `get_merge_sql`'s arguments.
    fn arguments(&self, predicates: Vec<String>) -> Vec<(&'static str, Argument)> {
        let mut columns = self.columns.columns();
        if self.settings.policy == Policy::Ignore {
            columns.extend(self.columns.removed.iter().cloned());
        }
        let predicates = Some(predicates).filter(|predicates| !predicates.is_empty());
        vec![
            ("target_relation", Argument::table(self.table)),
            ("temp_relation", Argument::table(&self.staged)),
            ("unique_key", Argument::json(self.job.config().get("unique_key").cloned())),
            ("dest_columns", Argument::Columns(columns)),
            ("incremental_predicates", Argument::json(predicates)),
        ]
    }

    /// The staged rows as they are written after `from`, in the table's types if the warehouse would not convert them.
    fn source(&self) -> String {
        let (dialect, staged) = (self.job.dialect(), self.job.dialect().render(&self.staged));
        let is_cast =
            |it: &Shared| !dialect.capabilities().assignment_casts && !it.batch.has_type_of(dialect, &it.stored);
        if !self.columns.shared.iter().any(is_cast) {
            return staged;
        }
        let select = |column: &Shared| match (dialect.quote(&column.stored.name), is_cast(column)) {
            (name, true) => format!("cast({name} as {}) as {name}", dialect.cast_type(&column.stored.data_type)),
            (name, false) => name,
        };
        format!("(select {} from {staged})", self.columns.shared.iter().map(select).join(", "))
    }

    fn predicates(&self, strategy: Strategy) -> Result<Vec<String>> {
        if strategy != Strategy::InsertOverwrite {
            return Ok(self.settings.predicates.clone());
        }
        let job = self.job;
        if !self.settings.predicates.is_empty() {
            let name = &job.node.name;
            job.session.events().notice(format!("As in dbt, insert_overwrite does not use the predicates of {name}."));
        }
        insert_overwrite::predicates(job.session, job.config(), &self.source())
    }

    fn write_with(&self, strategy: Strategy) -> Result<Outcome> {
        let job = self.job;
        let source = self.source();
        let load = Load {
            strategy,
            target: self.table,
            source: &source,
            displaced: self.displaced.as_deref(),
            columns: &self.columns.columns(),
            key: &self.key,
            predicates: &self.predicates(strategy)?,
            config: job.config(),
        };
        let (mut response, mut deleted) = (Response::new("OK"), Some(0));
        let mut written = self.rows();
        let mut statements = job.dialect().load(&load)?;
        // An audited model's batches share a transaction, in which DuckDB 2.0.0 cannot follow no rows with many.
        if written == 0 && job.session.holds_commits() {
            statements.retain(|statement| statement.effect != Effect::Inserts);
        }
        // One statement is all or nothing by itself.
        if statements.len() > 1 {
            job.session.begin()?;
        }
        for statement in statements {
            response = job.run(&statement.sql)?;
            let displaced = match (statement.effect, response.rows_affected) {
                (Effect::Inserts, _) => Some(0),
                (Effect::Deletes, affected) => affected,
                (Effect::InsertsAndDeletes, Some(affected)) => affected.checked_sub(written),
                (Effect::Merges, Some(affected)) => {
                    written = affected;
                    self.inserted_by(&response)?.and_then(|inserted| affected.checked_sub(inserted))
                }
                (Effect::Unknown, _) | (_, None) => None,
            };
            deleted = deleted.zip(displaced).map(|(so_far, more)| so_far + more);
        }
        let action = deleted.map_or(Action::Merged { rows: written }, |deleted| {
            let replaced = deleted.min(written);
            Action::Loaded { added: written - replaced, replaced, removed: deleted - replaced }
        });
        Ok(Outcome { response, action })
    }

    /// How many of a merge's rows were new, if that can be had without reading the table again.
    fn inserted_by(&self, merge: &Response) -> Result<Option<u64>> {
        let (None, Some(before)) = (merge.rows_inserted, self.survey.stored_rows) else {
            return Ok(merge.rows_inserted);
        };
        let after =
            self.job.session.query(&format!("select count(*) from {}", self.job.dialect().render(self.table)))?;
        Ok(after.first_row().first().map_or(0, Value::as_count).checked_sub(before))
    }
}
