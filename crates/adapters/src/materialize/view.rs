//! The `view` materialization.

use siltstone_core::RelationType;

use super::replace::{Making, replace};
use super::{Action, Job, Outcome};
use crate::dialect::NewView;
use crate::templates::Argument;
use crate::{Response, Result};

/// The macros that make a view, outermost first.
pub(super) const STEPS: [&str; 2] = ["get_create_view_as_sql", "create_view_as"];

pub(super) fn materialize(job: &Job) -> Result<Outcome> {
    job.frame(RelationType::View, || {
        job.check_contract(job.sql)?;
        Ok(Outcome { response: build(job, job.sql)?, action: Action::Built })
    })
}

/// Replaces the job's relation with a view of the query.
pub fn build(job: &Job, sql: &str) -> Result<Response> {
    let kind = RelationType::View;
    match STEPS.into_iter().find(|step| job.templates.overrides(step)) {
        Some(step) => replace(job, kind, Making::Stepwise, &|relation, _| {
            let arguments = vec![Argument::Relation(relation.clone(), kind), Argument::json(sql)];
            job.run_user(&job.templates.call(step, arguments)?)
        }),
        None => replace(job, kind, Making::Atomic, &|relation, create| {
            let view = NewView { relation, create, sql, config: job.config() };
            job.run(&job.with_header(job.dialect().create_view(&view)?))
        }),
    }
}
