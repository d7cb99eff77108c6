//! The `materialized_view` materialization: made once, and from then on refreshed.

use serde::Deserialize;
use siltstone_core::{Diagnostic, RelationType, Warning};

use super::replace::Making;
use super::{Action, Job, Outcome, table};
use crate::dialect::{Create, NewView, unsupported};
use crate::{Response, Result};

const KIND: RelationType = RelationType::MaterializedView;

/// The values of `on_configuration_change`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OnChange {
    Apply,
    Continue,
    Fail,
}

pub(super) fn materialize(job: &Job) -> Result<Outcome> {
    if !job.session.capabilities().materialized_views {
        return Err(unsupported(job.dialect(), "The materialization 'materialized_view'"));
    }
    let on_change = job.config().parse("on_configuration_change")?.unwrap_or(OnChange::Apply);
    job.frame(KIND, || {
        let is_kept =
            job.session.kind_of(job.target())? == Some(KIND) && !job.config().full_refresh(job.invocation.full_refresh);
        Ok(Outcome { response: if is_kept { update(job, on_change)? } else { build(job)? }, action: Action::Built })
    })
}

fn build(job: &Job) -> Result<Response> {
    table::replace_indexed(job, KIND, Making::Atomic, &|relation, create| {
        let view = NewView { relation, create, sql: job.sql, config: job.config() };
        job.run(&job.with_header(job.dialect().create_materialized_view(&view)?))
    })
}

fn update(job: &Job, on_change: OnChange) -> Result<Response> {
    let name = job.dialect().render(job.target());
    let view = NewView { relation: job.target(), create: Create::OrReplace, sql: job.sql, config: job.config() };
    let drift = job.session.with_connection(|connection| connection.drift(&view))?;
    let changed = |policy| {
        format!(
            "Configuration changes were identified and `on_configuration_change` was set to `{policy}` for `{name}`"
        )
    };
    match on_change {
        // In dbt a new query takes effect when a parent's rebuild drops the view, which here it never does.
        _ if drift.has_other_query && (on_change == OnChange::Apply || drift.alterations.is_empty()) => {
            return build(job);
        }
        _ if drift.alterations.is_empty() => {}
        OnChange::Apply => _ = job.run_all(&drift.alterations)?,
        OnChange::Continue => job.session.events().warn(Warning::JinjaLogWarning, changed("continue"))?,
        OnChange::Fail => return Err(Diagnostic::runtime(changed("fail")).hint("Rebuild it with --full-refresh.")),
    }
    job.run(&job.dialect().refresh_materialized_view(job.target()))
}
