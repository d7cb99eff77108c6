//! The `microbatch` strategy: a model is compiled and loaded once for each window of event time, oldest first.

mod load;
mod owed;
mod rebuild;
mod runner;
pub mod schedule;

use chrono::{DateTime, NaiveTime, Utc};
use load::Loader;
use owed::Owed;
pub use runner::Batched;
use runner::{Destination, Runner};
use schedule::{Batch, Progress, Reason, Schedule};
use siltstone_core::invocation::parse_time;
use siltstone_core::run_results::BatchResults;
use siltstone_core::{Invocation, Node, RelationType};

use super::{Action, Job, Outcome, incremental};
use crate::{Result, Templates, Value, names};

/// The suffix of the table that a full refresh fills.
const REFRESH: &str = "__dbt_refresh";

/// Whether a node is loaded in batches, each of which compiles it. An old project may ask for its own `microbatch`
/// macro to be called just once, like any other strategy's.
pub fn is_batched(node: &Node, templates: &dyn Templates, invocation: &Invocation) -> bool {
    let flag = invocation.args.get("require_batched_execution_for_custom_microbatch_strategy");
    node.is_microbatch()
        && !(flag.is_some_and(|flag| flag == false) && templates.overrides("get_incremental_microbatch_sql"))
}

pub(super) fn materialize(job: &Job) -> Result<Outcome> {
    let (session, schedule) = (job.session, Schedule::read(job.node)?);
    let loader = Loader::new(job, &schedule.event_time)?;
    if job.config().bool("concurrent_batches") == Some(true) {
        session.events().notice(format!("{} sets concurrent_batches, but batches run one at a time.", job.node.name));
    }
    let refresh = names::scratch(job.dialect(), job.target(), REFRESH);
    session.drop_if_listed(&refresh)?;
    session.drop_if_listed(&names::scratch(job.dialect(), &refresh, names::STAGING))?;
    let mut owed = Owed::read(session, job.target())?;

    let retried = retried(job)?;
    let (destination, mut batches) = match (retried, incremental::from_nothing(job)?) {
        (Some(earlier), _) => {
            let again = |&(start, end)| Batch { window: start..end, reason: Reason::Due };
            (Destination::Existing, earlier.failed.iter().map(again).collect())
        }
        (None, None) => {
            let progress = Progress { latest: latest_event(job, &schedule, &loader)?, owed: owed.windows.clone() };
            (Destination::Existing, plan(job, &schedule, Some(progress))?)
        }
        (None, Some(Action::FirstBuild)) => {
            owed.settle(|_| true)?;
            (Destination::New, plan(job, &schedule, None)?)
        }
        (None, Some(_)) => (Destination::Beside(refresh), plan(job, &schedule, None)?),
    };
    if job.invocation.empty {
        // With no rows to read, one batch shows as much as all of them.
        batches.drain(..batches.len().saturating_sub(1));
    }
    let (response, mut batched) = Runner::new(job, &schedule, &loader, destination, owed).run(&batches)?;
    batched.results.successful.extend(retried.iter().flat_map(|earlier| &earlier.successful));
    Ok(Outcome { response, action: Action::Batched(Box::new(batched)) })
}

/// The batches of the run that `dbt retry` repeats, if some of them are in the table and the rest are not.
fn retried<'a>(job: &Job<'a>) -> Result<Option<&'a BatchResults>> {
    let earlier = job.invocation.retried_batches.get(&job.node.unique_id);
    let has_table = job.session.kind_of(job.target())? == Some(RelationType::Table);
    Ok(earlier.filter(|it| has_table && !it.successful.is_empty() && !it.failed.is_empty()))
}

/// The run's batches. It says so if they go further back than dbt's would, or if they leave some out.
fn plan(job: &Job, schedule: &Schedule, progress: Option<Progress>) -> Result<Vec<Batch>> {
    let batches = schedule.batches(job.invocation, progress.as_ref())?;
    let Some(first) = batches.first().filter(|_| !job.invocation.empty) else { return Ok(batches) };
    let (name, size, events) = (&job.node.name, schedule.size, job.session.events());

    if let Some(missed) = batches.iter().find(|batch| batch.reason == Reason::Missed) {
        events.notice(format!("{name} is behind, so this run goes back to {}.", size.label(missed.window.start)));
    }
    let latest = progress.and_then(|progress| progress.latest);
    let unloaded = latest.map_or(size.floor(schedule.begin), |latest| size.next(latest));
    let is_asked = job.invocation.event_time.is_some() || job.invocation.sample.is_some();
    if is_asked && unloaded < size.floor(first.window.start) {
        events.notice(format!(
            "{name} will have no rows from {} up to {}, where this run starts, and later runs will not go back for them.",
            size.label(unloaded),
            size.label(first.window.start)
        ));
    }
    Ok(batches)
}

fn latest_event(job: &Job, schedule: &Schedule, loader: &Loader) -> Result<Option<DateTime<Utc>>> {
    let (dialect, now) = (job.dialect(), job.invocation.started_at);
    let event_time = match loader.event_time(job, &job.session.columns_of_existing(job.target())?) {
        Ok(event_time) => event_time,
        Err(error) if loader.replaces_windows() => return Err(error),
        Err(_) => {
            let (name, column) = (&job.node.name, &schedule.event_time);
            job.session
                .events()
                .notice(format!("{name} has no column {column}, so it cannot tell if runs were missed."));
            return Ok(Some(now));
        }
    };
    let so_far = dialect.within(&event_time, &(schedule.size.floor(schedule.begin)..schedule.horizon(now)));
    let latest = job.session.query(&format!(
        "select max({event_time}) from {} where {so_far}",
        dialect.all_rows(job.target(), job.config())
    ))?;
    Ok(match latest.first_row() {
        [Value::Date(day)] => Some(day.and_time(NaiveTime::MIN).and_utc()),
        [Value::Timestamp(at)] => Some(at.and_utc()),
        [Value::TimestampTz(at)] => Some(at.to_utc()),
        [Value::Text(text)] => parse_time(text),
        _ => None,
    })
}
