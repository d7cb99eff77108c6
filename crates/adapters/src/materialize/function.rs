//! The `function` materialization: a user-defined scalar function in SQL.

use siltstone_core::node::{Language, NodeKind};
use siltstone_core::{Diagnostic, Json};

use super::{Action, Job, Outcome};
use crate::Result;
use crate::dialect::unsupported;
use crate::templates::Argument;

pub(super) fn materialize(job: &Job) -> Result<Outcome> {
    check(job)?;
    job.open()?;
    let response = job.run_user(&job.templates.call("scalar_function_sql", vec![Argument::This])?)?;
    let outcome = Outcome { response, action: Action::Built };
    job.templates.built(&outcome);
    job.close().map(|()| outcome)
}

fn check(job: &Job) -> Result<()> {
    let NodeKind::Function(function) = &job.node.kind else {
        return Err(Diagnostic::compilation("Only a file in `functions` can be materialized as a function"));
    };
    let has_grants = job.config().get("grants").and_then(Json::as_object).is_some_and(|it| !it.is_empty());
    let lacking = [
        (function.language != Language::Sql, "A function that is not written in SQL"),
        (job.config().str("type") != Some("scalar"), "A function that is not scalar"),
        (!function.overloads.is_empty(), "A function with overloads"),
        (has_grants, "The setting 'grants' of a function"),
    ];
    if let Some((_, what)) = lacking.iter().find(|(applies, _)| *applies) {
        return Err(unsupported(job.dialect(), what));
    }
    if function.returns.is_none() {
        return Err(Diagnostic::compilation(format!("The function '{}' has no declared signature", job.node.name))
            .hint("Give its `arguments` and `returns` under `functions:` in a YAML file."));
    }
    Ok(())
}
