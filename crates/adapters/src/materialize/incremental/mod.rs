//! The `incremental` materialization: a table that is built once, and then takes a batch on each run.

pub mod batch;
pub(crate) mod checks;
mod preview;
mod settings;

use batch::Batch;
pub use settings::{Method, NullKeys, Settings};
use siltstone_core::RelationType;

use super::{Action, Job, Outcome, Rebuild, audit, microbatch};
use crate::templates::Rendering;
use crate::{Result, names};

pub(super) fn materialize(job: &Job) -> Result<Outcome> {
    if microbatch::is_batched(job.node, job.templates, job.invocation) {
        return microbatch::materialize(job);
    }
    let settings = Settings::read(job)?;
    let from_nothing = from_nothing(job)?;
    job.frame(RelationType::Table, || match from_nothing {
        Some(action) => build(job, &settings, job.sql, action),
        // A pre-hook has dropped the table that the model was compiled for.
        None if job.session.relation(job.target())?.is_none() => {
            build(job, &settings, &job.templates.compile(&Rendering::FirstRun)?, Action::FirstBuild)
        }
        None => load(job, &settings),
    })
}

/// Why the table is to be built from nothing. `None` is exactly when `is_incremental()` is true.
pub fn from_nothing(job: &Job) -> Result<Option<Action>> {
    Ok(match (job.session.kind_of(job.target())?, job.config().bool("full_refresh")) {
        (None, _) => Some(Action::FirstBuild),
        (Some(RelationType::Table), Some(true)) => Some(Action::Rebuilt(Rebuild::Setting)),
        (Some(RelationType::Table), None) if job.invocation.full_refresh => Some(Action::Rebuilt(Rebuild::Flag)),
        (Some(RelationType::Table), _) => None,
        (Some(_), _) => Some(Action::Rebuilt(Rebuild::NotATable)),
    })
}

/// Builds the table from nothing, and makes sure that its settings will work on the next run.
pub fn build(job: &Job, settings: &Settings, sql: &str, action: Action) -> Result<Outcome> {
    if job.session.in_transaction() {
        let response = audit::build_table(job, sql)?;
        checks::settings_fit(job, settings, &job.dialect().render(job.target()), || {
            job.session.columns_of_existing(job.target())
        })?;
        return Ok(Outcome { response, action });
    }
    // With no transaction to roll back, the query is described before anything is replaced.
    let from = format!("(\n{sql}\n) as model_subq");
    checks::settings_fit(job, settings, &from, || job.session.describe(&job.with_header(sql.to_owned())))?;
    Ok(Outcome { response: audit::build_table(job, sql)?, action })
}

fn load(job: &Job, settings: &Settings) -> Result<Outcome> {
    job.check_contract(job.sql)?;
    let batch = Batch::stage(job, settings, job.sql)?;
    if batch.rows() == 0 && reads_itself(job) && !job.invocation.empty && batch.table_is_empty()? {
        // A watermark over no rows is NULL, and no row would ever pass it.
        let first_run = job.templates.compile(&Rendering::FirstRun)?;
        if first_run != job.sql {
            batch.discard()?;
            let batch = Batch::stage(job, settings, &first_run)?;
            let action = (batch.rows() > 0).then_some(Action::Rebuilt(Rebuild::Empty));
            return batch.load().map(|outcome| Outcome { action: action.unwrap_or(outcome.action), ..outcome });
        }
    }
    batch.load()
}

pub(crate) fn reads_itself(job: &Job) -> bool {
    names::reads(job.sql, job.target()) || job.session.has_read_claim()
}
