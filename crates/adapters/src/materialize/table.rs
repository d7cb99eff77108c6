//! The `table` materialization, which is also how an incremental model is first built.

use siltstone_core::node::ConstraintType;
use siltstone_core::{Config, JsonMap, Relation, RelationType};

use super::replace::{Make, Making, replace};
use super::{Action, Job, Outcome};
use crate::capabilities::Transactions;
use crate::dialect::{Create, Definition, NewTable};
use crate::templates::Argument;
use crate::{Response, Result, contract, names};

/// The macros that make a table, outermost first.
pub(super) const STEPS: [&str; 2] = ["get_create_table_as_sql", "create_table_as"];

pub(super) fn materialize(job: &Job) -> Result<Outcome> {
    job.frame(RelationType::Table, || {
        Ok(Outcome { response: super::audit::build_table(job, job.sql)?, action: Action::Built })
    })
}

/// Replaces the job's relation with a table of the query's rows, under the node's contract and with its indexes.
pub fn build(job: &Job, sql: &str) -> Result<Response> {
    job.check_contract(sql)?;
    let is_enforced = job.config().has_contract();
    let definition =
        is_enforced.then(|| contract::table_definition(job.session, job.node, job.templates)).transpose()?;
    let recipe = Recipe { job, sql, definition: definition.as_ref(), config: job.config() };

    let is_bound = job.session.capabilities().binds_by_identity;
    let points_at_itself = definition.iter().flat_map(|it| &it.items).any(|item| names::reads(item, job.target()));
    // Freeing the name means dropping the old table first, which only a transaction makes safe.
    let making = if is_enforced
        && job.session.capabilities().transactions == Transactions::Full
        && contract::declares(job.node, ConstraintType::ForeignKey)
        && !names::reads(sql, job.target())
        && (points_at_itself || !is_bound)
    {
        Making::UnderItsOwnName
    } else if overridden(job).is_none() && recipe.statements(job.target(), Create::New)?.len() == 1 {
        Making::Atomic
    } else {
        Making::Stepwise
    };
    replace_indexed(job, RelationType::Table, making, &|relation, create| recipe.make(relation, create))
}

/// [`replace`], and then [`after_create`]. Indexes that follow their table through a rename are made before the swap,
/// so that readers do not wait for them and foreign keys find them.
pub fn replace_indexed(job: &Job, kind: RelationType, making: Making, make: Make) -> Result<Response> {
    if !job.session.capabilities().binds_by_identity || job.templates.overrides("create_indexes") {
        let response = replace(job, kind, making, make)?;
        return after_create(job).map(|()| response);
    }
    replace(job, kind, making, &|relation, create| {
        let response = make(relation, create)?;
        index(job, relation).map(|()| response)
    })
}

fn index(job: &Job, table: &Relation) -> Result<()> {
    job.dialect().after_create(table, job.config())?.iter().try_for_each(|sql| job.session.execute(sql).map(drop))
}

/// Gives a new table its indexes, or whatever else the warehouse adds afterwards.
pub fn after_create(job: &Job) -> Result<()> {
    if job.step("create_indexes", || vec![Argument::table(job.target())])?.is_none() {
        index(job, job.target())?;
    }
    Ok(())
}

/// A query's rows in a scratch table, which the caller drops.
pub fn stage(job: &Job, sql: &str) -> Result<Relation> {
    stage_as(job, names::STAGING, sql)
}

/// Does `work` with a query's rows in the scratch table that has this suffix.
pub fn with_staged<T>(job: &Job, suffix: &str, sql: &str, work: impl FnOnce(&Relation) -> Result<T>) -> Result<T> {
    let staged = stage_as(job, suffix, sql)?;
    let result = work(&staged).inspect_err(|_| tidy(job, &staged))?;
    job.session.drop_relation(&staged, RelationType::Table)?;
    Ok(result)
}

fn stage_as(job: &Job, suffix: &str, sql: &str) -> Result<Relation> {
    let beside = names::scratch(job.dialect(), job.target(), suffix);
    let (relation, create) = match job.session.capabilities().temporary_tables {
        true => (names::unqualified(&beside), Create::Temporary),
        false => (beside, Create::New),
    };
    make_plain(job, &relation, create, sql).map(|()| relation)
}

/// Makes a table of a query's rows, with no contract and only the settings that scratch tables share.
pub(super) fn make_plain(job: &Job, relation: &Relation, create: Create, sql: &str) -> Result<()> {
    Recipe { job, sql, definition: None, config: &staging_config(job) }.make(relation, create)?;
    job.session.record(relation, Some(RelationType::Table));
    Ok(())
}

fn staging_config(job: &Job) -> Config {
    let kept = job.session.capabilities().staging_settings.iter();
    kept.filter_map(|name| Some(((*name).to_owned(), job.config().get(name)?.clone()))).collect::<JsonMap>().into()
}

/// After a failure, drops a staging table that no rollback will. If that fails too, the next run drops it.
pub(super) fn tidy(job: &Job, staged: &Relation) {
    if job.session.capabilities().transactions != Transactions::Full {
        job.session.rollback();
        if job.session.drop_relation(staged, RelationType::Table).is_err() {
            job.session.close();
        }
    }
}

fn overridden(job: &Job) -> Option<&'static str> {
    STEPS.into_iter().find(|step| job.templates.overrides(step))
}

/// All that goes into a table but its name.
struct Recipe<'a> {
    job: &'a Job<'a>,
    sql: &'a str,
    definition: Option<&'a Definition>,
    config: &'a Config,
}

impl Recipe<'_> {
    fn statements(&self, relation: &Relation, create: Create) -> Result<Vec<String>> {
        let table =
            NewTable { relation, create, sql: Some(self.sql), definition: self.definition, config: self.config };
        let statements = self.job.dialect().create_table(&table)?;
        Ok(statements.into_iter().map(|sql| self.job.with_header(sql)).collect())
    }

    fn make(&self, relation: &Relation, create: Create) -> Result<Response> {
        let Some(step) = overridden(self.job) else {
            return self.job.run_all(&self.statements(relation, create)?);
        };
        let arguments =
            vec![Argument::json(create == Create::Temporary), Argument::table(relation), Argument::json(self.sql)];
        self.job.run_user(&self.job.templates.call(step, arguments)?)
    }
}
