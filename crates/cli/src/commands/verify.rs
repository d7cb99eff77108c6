//! `dbt verify`: compares each incremental table with what a rebuild would give, and with `--repair` mends it.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use siltstone_adapters::Job;
use siltstone_adapters::materialize::microbatch;
use siltstone_adapters::verify::{self, Request};
use siltstone_core::diagnostic::Stage;
use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, Manifest, Node, NodeId, ResourceType};
use siltstone_graph::{Dag, Order, Plan};

use super::Ending;
use crate::context::Context;
use crate::report::drift;
use crate::run::logic::LogicWatch;
use crate::run::worker::Worker;
use crate::run::{Finished, Manner, Run};
use crate::workspace::Workspace;

pub fn run(context: &Context) -> Ending {
    let workspace = Workspace::load(context)?;
    let dag = Dag::new(&workspace.manifest)?;
    let mut selection = workspace.select(&dag, &[ResourceType::Model])?;
    selection.retain(|node| node.materialized() == "incremental");

    let mut run = Run::new(&workspace, selection.iter())?;
    if run.announce()? {
        run.session.connect()?;
        // A child is compared with its parents as they are stored, so they are mended first.
        let order = if context.args.repair { Order::Dependencies } else { Order::Independent };
        let logic = LogicWatch::new(&run);
        run.execute(Plan::new(&dag, &selection, order), Manner::Reported, &|worker, finished| {
            check(worker, &logic, finished)
        })?;
        logic.save();
    }
    drift::tell_repairs(&context.reporter, &stale(&workspace.manifest, &run.finished));
    if context.args.write_json {
        drift::write(&workspace.target_path, &context.invocation, &run.finished)?;
    }
    Ok(run.close(Manner::Reported)?)
}

fn check(worker: &Worker, logic: &LogicWatch, finished: &mut Finished) -> Result<(), Diagnostic> {
    let Worker { node, session, workspace, renderer, .. } = *worker;
    let (args, invocation) = (&workspace.context.args, &workspace.context.invocation);
    let templates = renderer.node(node, session)?;
    if !verify::has_table(session, node)? {
        finished.result.status = Status::Warn;
        finished.result.message = Some("There is no table to verify yet. `dbt build` makes it.".to_owned());
        return Ok(());
    }
    session.claim(&node.relation)?;
    let sql =
        if microbatch::is_batched(node, &templates, invocation) { String::new() } else { worker.compile(finished)?.1 };
    let logic_has_changed = logic.outdated(worker, &renderer.fingerprint(node))?.is_some();
    let request = Request { filter: args.filter.as_deref(), repair: args.repair, logic_has_changed };
    let report = finished
        .timed("execute", || verify::verify(&Job::new(node, &sql, session, &templates, invocation), request))
        .map_err(|error| explain(error, node, request))?;

    if args.repair && args.filter.is_none() {
        logic.note_current(worker)?;
    }
    if report.counts.repeated > 0 && !report.has_drift() {
        session.events().notice(format!(
            "The next run of {} will duplicate rows: {}.",
            node.name,
            report.causes.iter().join(". ")
        ));
    }
    let has_failed = report.has_drift() && !report.repaired;
    finished.result.status = if has_failed { Status::Fail } else { Status::Pass };
    finished.result.failures = i64::try_from(report.counts.drift()).ok();
    finished.result.message = Some(drift::describe(node, &report));
    finished.summary = Some(drift::summary(&report));
    finished.drift = Some(Box::new(report));
    Ok(())
}

/// Adds to a warehouse's error the ways in which a verification differs from a run that works.
fn explain(error: Diagnostic, node: &Node, request: Request) -> Diagnostic {
    let has_pre_hooks = node.config.pre_hooks().is_ok_and(|hooks| !hooks.is_empty());
    let notes = [
        request.filter.map(|filter| format!("Both the model and its table must be able to answer --where: {filter}")),
        has_pre_hooks.then(|| "Verify runs no pre-hooks. Move what the query needs into sql_header.".to_owned()),
    ];
    if error.stage == Stage::Database { notes.into_iter().flatten().fold(error, Diagnostic::note) } else { error }
}

/// The names of the nodes that store rows which came from a repaired table, and were not verified after it.
fn stale<'m>(manifest: &'m Manifest, finished: &[Finished]) -> BTreeSet<&'m str> {
    let verified: HashSet<_> =
        finished.iter().filter(|it| it.result.status == Status::Pass).map(|it| &it.node.unique_id).collect();
    let edges = manifest.nodes.values().filter(|node| node.is_refable());
    let children =
        edges.flat_map(|node| node.depends_on.nodes.iter().map(move |parent| (parent, node))).into_group_map();

    // With each node goes whether its own rows are stale, which makes a verified child's stale too.
    let repaired = finished.iter().filter(|it| it.drift.as_ref().is_some_and(|report| report.repaired));
    let mut waiting: Vec<(&NodeId, bool)> = repaired.map(|it| (&it.node.unique_id, false)).collect();
    let (mut seen, mut stale) = (HashSet::new(), BTreeSet::new());
    while let Some((parent, is_stale)) = waiting.pop() {
        for child in
            children.get(parent).into_iter().flatten().filter(|child| seen.insert((&child.unique_id, is_stale)))
        {
            if matches!(child.materialized(), "view" | "ephemeral") {
                waiting.push((&child.unique_id, is_stale));
            } else if is_stale || !verified.contains(&child.unique_id) {
                stale.insert(child.name.as_str());
                waiting.push((&child.unique_id, true));
            }
        }
    }
    stale
}
