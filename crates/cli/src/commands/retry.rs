//! `dbt retry`: the last command again, for the nodes that it failed or skipped.

use siltstone_core::run_results::{self, RunResults};
use siltstone_core::{Diagnostic, Json, secret};

use super::Ending;
use crate::args::Command;
use crate::context::Context;
use crate::workspace;

pub fn run(context: &Context) -> Ending {
    let project = workspace::load_project(context)?;
    let folder = match &context.args.state {
        Some(state) => project.root.join(state),
        None => project.target_folder(),
    };
    if !folder.join(run_results::FILE_NAME).exists() {
        return Err(Diagnostic::runtime(format!(
            "Could not find previous run in '{}' target directory",
            folder.display()
        ))
        .hint("Retry follows a command such as build, which writes run_results.json.")
        .into());
    }
    let earlier = RunResults::read(&folder)?;
    let which = earlier.args.get("which").and_then(Json::as_str).unwrap_or_default();
    let command = Command::named(which).filter(|command| command.can_be_retried());
    let command =
        command.ok_or_else(|| Diagnostic::runtime(format!("The last command, '{which}', cannot be retried.")))?;

    let mut again = Context::new(context.request.repeating(command, &earlier.args))?;
    if Json::from(again.args.vars.clone()).to_string().contains(secret::MASK) {
        return Err(Diagnostic::runtime("The last run's --vars held a secret, which run_results.json does not keep.")
            .hint("Pass the same --vars again.")
            .into());
    }
    let batches = earlier.results.iter().filter_map(|it| Some((it.unique_id.clone(), it.batch_results.clone()?)));
    again.invocation.retried_batches = batches.collect();
    again.retrying = Some(earlier);
    super::dispatch(&again)
}
