//! `dbt run-operation`: calls one macro, or runs one piece of SQL.

use std::sync::Arc;

use serde_json::json;
use siltstone_core::node::NodeKind;
use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, Node};

use super::Ending;
use crate::context::Context;
use crate::report::{Kind, Level};
use crate::run::worker::Worker;
use crate::run::{Finished, Manner, Run};
use crate::workspace::Workspace;

pub fn run(context: &Context) -> Ending {
    let args = &context.args;
    if args.macro_name.is_some() == args.sql.is_some() || (args.sql.is_some() && !args.macro_args.is_empty()) {
        return Err(Diagnostic::runtime(
            "Either a macro name, with its --args, or --sql must be passed to run-operation",
        )
        .into());
    }
    if context.retrying.as_ref().is_some_and(|earlier| earlier.results.iter().all(|it| it.status == Status::Success)) {
        context.reporter.info("Nothing to do: the last operation succeeded.");
        return Ok(crate::Exit::Success);
    }
    let workspace = Workspace::load(context)?;
    let mut run = Run::new(&workspace, std::iter::empty())?;
    let mut finished = match &args.macro_name {
        Some(name) => run.attempt(&stand_in(&run, name)?, &run.session, &|worker, finished| {
            finished.timed("execute", || worker.renderer.run_operation(name, &args.macro_args, worker.session))
        }),
        None => {
            let inline = workspace.manifest.nodes.values().find(|node| matches!(node.kind, NodeKind::SqlOperation));
            run.attempt(inline.ok_or_else(|| Diagnostic::runtime("--sql holds no query."))?, &run.session, &run_sql)
        }
    };
    run.session.release();
    finished.result.failures = Some(finished.error.is_some().into());
    if let Some(error) = &finished.error {
        let message = format!("Encountered an error while running operation: {error}");
        let data = || json!({"exc": error.to_string()});
        context.reporter.say(Kind("RunningOperationCaughtError", "Q001"), Level::Error, message, data);
    }
    run.finished.push(finished);
    Ok(run.close(Manner::Silent)?)
}

fn run_sql(worker: &Worker, finished: &mut Finished) -> Result<(), Diagnostic> {
    let (_, sql) = worker.compile(finished)?;
    let response = finished.timed("execute", || worker.session.execute_user(&sql))?;
    worker.workspace.context.reporter.info(format!("OK executed inline_query [{}]", response.message));
    finished.answered(&response);
    Ok(())
}

/// A node under the macro's id, for `run_results.json` to list.
fn stand_in(run: &Run, name: &str) -> Result<Arc<Node>, Diagnostic> {
    let id = run.renderer.operation_id(name)?;
    let mut node = Node::new(NodeKind::Operation { index: 0 }, &run.workspace.manifest.project_name, name);
    node.original_file_path =
        run.workspace.manifest.macros.get(&id).map(|it| it.original_file_path.clone()).unwrap_or_default();
    node.unique_id = id;
    Ok(Arc::new(node))
}
