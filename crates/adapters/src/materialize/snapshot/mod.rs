//! The `snapshot` materialization: a table that keeps every version that the rows of a query have had.

pub mod apply;
pub mod changes;
pub mod checks;
pub mod settings;
pub mod strategy;

use apply::Apply;
use changes::{CHANGE_TYPE, Changes, Currents, Deletion};
use settings::{HardDeletes, Meta};
use siltstone_core::{Diagnostic, Relation, RelationType};
use strategy::{SOURCE, STORED, SnapshotStrategy, Strategies};

use super::incremental::checks::resolve;
use super::{Action, Job, Outcome, table};
use crate::dialect::Alter;
use crate::refusal::Refusal;
use crate::schema_change::{Policy, Reconciliation};
use crate::strategy::Key;
use crate::templates::Argument;
use crate::{Column, Response, Result, Value, names};

/// The suffix of the table that holds a run's changes.
const CHANGES: &str = "__dbt_changes";

pub(super) fn materialize(job: &Job) -> Result<Outcome> {
    if let Some(kind) = job.session.kind_of(job.target())?.filter(|kind| *kind != RelationType::Table) {
        let name = job.dialect().render(job.target());
        return Err(Diagnostic::compilation(format!("A snapshot is a table, but {name} is a {kind}"))
            .hint(format!("Drop the {kind}, or give the snapshot another alias or schema.")));
    }
    job.session.drop_if_listed(&names::scratch(job.dialect(), job.target(), CHANGES))?;
    job.frame(RelationType::Table, || {
        let stored = job.session.relation(job.target())?.map(|_| job.session.columns_of_existing(job.target()));
        let stored = stored.transpose()?;
        let snapshot = Snapshot::new(job, stored.as_deref())?;
        if stored.is_some() { snapshot.update() } else { snapshot.create() }
    })
}

struct Snapshot<'a> {
    job: &'a Job<'a>,
    meta: Meta,
    strategy: SnapshotStrategy,
    key: Key,
    /// The node's query, as it is written after `from`.
    source: String,
}

impl<'a> Snapshot<'a> {
    fn new(job: &'a Job, stored: Option<&[Column]>) -> Result<Self> {
        let meta = Meta::read(job.config())?;
        let columns = job.session.describe(&job.with_header(job.sql.to_owned()))?;
        let strategy = strategy_of(job, &columns, stored)?;
        checks::names_are_free(job, &meta, strategy.hard_deletes, &columns)?;
        stored.map_or(Ok(()), |stored| checks::is_snapshot(job.session, &meta, strategy.hard_deletes, stored))?;
        let key = resolve(job, &Key::parse(Some(&strategy.unique_key))?, &columns)?;
        if key.is_empty() {
            return Err(Diagnostic::compilation("Snapshots must be configured with a 'strategy' and 'unique_key'"));
        }
        Ok(Self { job, meta, strategy, key, source: changes::subquery(job.sql) })
    }

    fn create(self) -> Result<Outcome> {
        let (job, can_roll_back) = (self.job, self.job.session.in_transaction());
        let own = job
            .step("build_snapshot_table", || vec![Argument::Json(self.strategy.to_json()), Argument::json(job.sql)])?;
        let sql = own.unwrap_or_else(|| changes::versions(&self.meta, &self.strategy, &self.source));
        if self.strategy.hard_deletes != HardDeletes::Ignore {
            checks::times_are_alike(&strategies(job), &self.strategy.updated_at, &self.source, |sql| {
                job.with_header(sql)
            })?;
        }
        // Checking the new table reads the source only once, but it takes a transaction to undo.
        if !can_roll_back {
            checks::keys_identify_rows(job, self.key.clone(), &self.source)?;
        }
        let response = table::build(job, &sql)?;
        if can_roll_back {
            checks::keys_identify_rows(job, self.key, &job.dialect().render(job.target()))?;
        }
        Ok(Outcome { response, action: Action::FirstBuild })
    }

    /// The source is staged first, so that the rows which pass the checks are the rows that are written.
    fn update(&self) -> Result<Outcome> {
        let (job, dated) = (self.job, changes::dated(&self.meta, &self.strategy, &self.source));
        table::with_staged(job, names::STAGING, &dated, |dated| {
            let key = checks::keys_identify_rows(job, self.key.clone(), &job.dialect().render(dated))?;
            match self.own_changes()? {
                Some(sql) => table::with_staged(job, CHANGES, &sql, |changes| self.write(changes, &Key::default())),
                None => self.compare_and_write(dated, &key),
            }
        })
    }

    /// Under `--empty` and `--sample` a row that the query lacks has not left the source.
    fn hard_deletes(&self) -> HardDeletes {
        let is_partial = self.job.invocation.empty || self.job.invocation.sample.is_some();
        if is_partial { HardDeletes::Ignore } else { self.strategy.hard_deletes }
    }

    fn own_changes(&self) -> Result<Option<String>> {
        self.job.step("snapshot_staging_table", || {
            let strategy = SnapshotStrategy { hard_deletes: self.hard_deletes(), ..self.strategy.clone() };
            vec![Argument::Json(strategy.to_json()), Argument::json(self.job.sql), Argument::table(self.job.target())]
        })
    }

    fn compare_and_write(&self, dated: &Relation, key: &Key) -> Result<Outcome> {
        let (job, dialect) = (self.job, self.job.dialect());
        let plan = Reconciliation::new(job.session, dated, job.target())?.expand();
        let id = names::find_written(dialect.capabilities().case, &plan.removed, &self.meta.scd_id);
        let columns: Vec<_> = plan.shared.iter().map(|it| &it.batch).chain(&plan.added).chain(id).cloned().collect();
        let changes = Changes {
            dialect,
            meta: &self.meta,
            strategy: &self.strategy,
            key,
            table: job.target(),
            stored: &plan.columns(),
            dated: &format!("select * from {}", dialect.render(dated)),
            columns: &columns,
            is_staged: true,
        };
        checks::values_fit(job, &changes::subquery(&changes.additions()), &plan.shared)?;
        let deletion = Deletion::new(&strategies(job), &self.meta, self.hard_deletes())?;
        let sql = |currents| changes.all(currents, deletion.as_ref());
        let written = table::with_staged(job, CHANGES, &sql(Currents::One), |staged| {
            let are_right = job.session.count(&changes.surplus(&dialect.render(staged)))? == 0;
            are_right.then(|| self.write(staged, key)).transpose()
        })?;
        match written {
            Some(outcome) => Ok(outcome),
            None => table::with_staged(job, CHANGES, &sql(Currents::Several), |staged| self.write(staged, key)),
        }
    }

    fn write(&self, changes: &Relation, key: &Key) -> Result<Outcome> {
        let (job, staged) = (self.job, self.job.dialect().render(changes));
        let mut plan = Reconciliation::new(job.session, changes, job.target())?;
        plan.added.retain(|column| !changes::is_working_column(&column.name));
        let plan = plan.follow(Policy::AppendNewColumns)?;
        let additions = changes::subquery(&format!("select * from {staged} where {CHANGE_TYPE} = 'insert'"));
        checks::values_fit(job, &additions, &plan.shared)?;
        let action = self.count(&staged)?;
        if matches!(action, Action::Snapshotted { added: 1.., closed: 0 }) {
            checks::current_versions_are_known(job, &self.meta)?;
        }
        self.alter(&plan)?;

        let columns = plan.columns();
        let quoted: Vec<_> = columns.iter().map(|column| job.dialect().quote(&column.name)).collect();
        let arguments = || vec![Argument::table(job.target()), Argument::table(changes), Argument::json(quoted)];
        let response = match job.step("snapshot_merge_sql", arguments)? {
            Some(sql) => job.run_user(&sql)?,
            None => Apply { meta: &self.meta, table: job.target(), changes: &staged, columns: &columns, key }
                .statements(job.dialect())
                .iter()
                .try_fold(Response::new("OK"), |_, statement| job.run(&statement.sql))?,
        };
        job.step("post_snapshot", || vec![Argument::table(changes)])?;
        Ok(Outcome { response, action })
    }

    /// Counts the changes, and refuses one that would leave a key with two current versions.
    fn count(&self, changes: &str) -> Result<Action> {
        let is_new = format!("{CHANGE_TYPE} = 'insert'");
        let counts =
            [is_new.clone(), format!("not {is_new}"), format!("not {is_new} and {} is null", self.meta.valid_to)];
        let counts = counts.map(|condition| format!("count(case when {condition} then 1 end)")).join(", ");
        let found = self.job.session.query(&format!("select {counts} from {changes}"))?;
        match [0, 1, 2].map(|index| found.first_row().get(index).map_or(0, Value::as_count)) {
            [added, closed, 0] => Ok(Action::Snapshotted { added, closed }),
            [.., count] => Err(Refusal::SnapshotTimeIsNull { time: self.strategy.updated_at.clone(), count }.into()),
        }
    }

    fn alter(&self, plan: &Reconciliation) -> Result<()> {
        if !self.job.templates.overrides("create_columns") {
            return plan.alter(&plan.changes);
        }
        let (mut added, mut others) = (Vec::new(), Vec::new());
        for change in &plan.changes {
            match change {
                Alter::Add(column) => added.push(column.clone()),
                other => others.push(other.clone()),
            }
        }
        self.job
            .templates
            .call("create_columns", vec![Argument::table(self.job.target()), Argument::Columns(added)])?;
        plan.alter(&others)
    }
}

fn strategies<'a>(job: &Job<'a>) -> Strategies<'a> {
    Strategies { session: job.session, templates: job.templates, config: job.config() }
}

fn strategy_of(job: &Job, columns: &[Column], stored: Option<&[Column]>) -> Result<SnapshotStrategy> {
    let (name, built_in) = (job.config().str("strategy").unwrap_or_default(), strategies(job));
    let own = match name.split_once('.') {
        Some((package, name)) => Some(format!("{package}.snapshot_{name}_strategy")),
        None => Some(format!("snapshot_{name}_strategy")).filter(|own| job.templates.overrides(own)),
    };
    match (own, name) {
        (Some(own), _) => own_strategy(job, &own, stored.is_some()),
        (None, "timestamp") => built_in.timestamp(STORED, SOURCE),
        (None, "check") => {
            let checked = built_in.checked(job.config().get("check_cols"), columns, stored.unwrap_or_default())?;
            built_in.check(STORED, SOURCE, &checked)
        }
        (None, _) => Err(Diagnostic::compilation(format!("The specified strategy macro '{name}' was not found"))
            .hint(format!("Write timestamp or check, or define the macro snapshot_{name}_strategy."))
            .did_you_mean(name, ["timestamp", "check"])),
    }
}

fn own_strategy(job: &Job, name: &str, exists: bool) -> Result<SnapshotStrategy> {
    let config = Argument::json(job.config().to_map());
    let arguments =
        vec![Argument::Model, Argument::json(STORED), Argument::json(SOURCE), config, Argument::json(exists)];
    let dict = job.templates.evaluate(name, arguments)?;
    if dict.get("hard_deletes").is_none() && HardDeletes::read(job.config())? != HardDeletes::Ignore {
        let notice = format!("{name} returns no hard_deletes, so {} leaves deleted rows current.", job.node.name);
        job.session.events().notice(notice);
    }
    SnapshotStrategy::from_json(&dict)
}
