//! `dbt source freshness`: how long ago each source was loaded, and `sources.json`.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Instant;

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, TimeDelta, Utc};
use itertools::Itertools;
use serde_json::json;
use siltstone_core::artifact::{self, Metadata};
use siltstone_core::node::{NodeKind, Source};
use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, Json, Node, NodeId, ResourceType};
use siltstone_graph::{Dag, Order, Plan};
use siltstone_render::compile::Freshness;

use super::Ending;
use crate::context::Context;
use crate::report::summary::counted;
use crate::run::worker::Worker;
use crate::run::{Finished, Manner, Run};
use crate::selection::SOURCES;
use crate::workspace::Workspace;

/// The thresholds, the graver one first.
const THRESHOLDS: [(&str, Status); 2] = [("error_after", Status::Error), ("warn_after", Status::Warn)];

pub fn run(context: &Context) -> Ending {
    let (workspace, started) = (Workspace::load(context)?, Instant::now());
    let dag = Dag::new(&workspace.manifest)?;
    let mut selection = workspace.select(&dag, &[ResourceType::Source])?;
    selection
        .retain(|node| source(node).is_some_and(|it| THRESHOLDS.iter().any(|(name, _)| limit(it, name).is_some())));

    let measured: HashMap<_, _> = selection.iter().map(|node| (node.unique_id.clone(), OnceLock::new())).collect();
    let work = |worker: &Worker, finished: &mut Finished| {
        match measure(worker, finished) {
            Ok(freshness) => _ = measured.get(&worker.node.unique_id).map(|slot| slot.get_or_init(|| freshness)),
            Err(error) => {
                finished.fail(error);
                finished.result.status = Status::RuntimeError;
            }
        }
        Ok(())
    };
    let mut run = Run::new(&workspace, selection.iter())?;
    if run.announce()? {
        run.session.connect()?;
        let plan = Plan::new(&dag, &selection, Order::Independent);
        match workspace.project().flag("source_freshness_run_project_hooks") {
            true => run.execute_with_hooks(plan, &work)?,
            false => run.execute(plan, Manner::Reported, &work)?,
        }
    }
    if context.args.write_json {
        let path = context.args.output.as_ref().map_or_else(|| workspace.target_path.join(SOURCES), Into::into);
        let results = run.finished.iter().filter_map(|finished| entry(finished, &measured)).collect_vec();
        let (metadata, elapsed) = (Metadata::new("sources", 3, &context.invocation), started.elapsed().as_secs_f64());
        artifact::write_json(&path, &json!({"metadata": metadata, "results": results, "elapsed_time": elapsed}))?;
    }
    Ok(run.close(Manner::Reported)?)
}

fn measure(worker: &Worker, finished: &mut Finished) -> Result<Freshness, Diagnostic> {
    let source = source(worker.node).ok_or_else(|| Diagnostic::runtime("Only a source has a freshness."))?;
    let templates = worker.renderer.node(worker.node, worker.session)?;
    let freshness = finished.timed("execute", || templates.freshness(source))?;
    let age = freshness.measured_at - loaded_at(&freshness);
    let exceeded = THRESHOLDS.into_iter().find(|(name, _)| limit(source, name).is_some_and(|limit| age > limit));
    let finding = match freshness.loaded_at {
        Some(_) => format!("last loaded {} ago", in_words(age)),
        None => "has no rows".to_owned(),
    };
    finished.result.status = exceeded.map_or(Status::Pass, |(_, status)| status);
    finished.result.message = exceeded.map(|(name, _)| format!("Stale: {finding}, which is past its {name}"));
    finished.answered(&freshness.response);
    finished.summary = Some(finding);
    Ok(freshness)
}

/// A source's item in `sources.json`. One that was skipped has none.
fn entry(finished: &Finished, measured: &HashMap<NodeId, OnceLock<Freshness>>) -> Option<Json> {
    let (result, id) = (&finished.result, &finished.node.unique_id);
    if result.status == Status::RuntimeError {
        return Some(json!({"unique_id": id, "error": result.message, "status": result.status}));
    }
    let freshness = measured.get(id)?.get()?;
    let time = |at: DateTime<Utc>| at.to_rfc3339_opts(SecondsFormat::AutoSi, false);
    Some(json!({
        "unique_id": id,
        "max_loaded_at": time(loaded_at(freshness)),
        "snapshotted_at": time(freshness.measured_at),
        "max_loaded_at_time_ago_in_s": (freshness.measured_at - loaded_at(freshness)).as_seconds_f64(),
        "status": result.status,
        "criteria": source(&finished.node)?.freshness,
        "adapter_response": result.adapter_response,
        "timing": result.timing,
        "thread_id": result.thread_id,
        "execution_time": result.execution_time,
    }))
}

fn source(node: &Node) -> Option<&Source> {
    if let NodeKind::Source(source) = &node.kind { Some(source) } else { None }
}

/// The age past which a source is stale, if that threshold is set.
fn limit(source: &Source, threshold: &str) -> Option<TimeDelta> {
    let threshold = source.freshness.as_ref()?.get(threshold)?;
    let minutes = match threshold["period"].as_str()? {
        "minute" => 1,
        "hour" => 60,
        _ => 24 * 60,
    };
    Some(TimeDelta::try_minutes(threshold["count"].as_i64()?.saturating_mul(minutes)).unwrap_or(TimeDelta::MAX))
}

/// As in dbt, a source with no rows was last loaded in the year 1.
fn loaded_at(freshness: &Freshness) -> DateTime<Utc> {
    let long_ago = || NaiveDate::from_yo_opt(1, 1).unwrap_or_default().and_time(NaiveTime::MIN).and_utc();
    freshness.loaded_at.unwrap_or_else(long_ago)
}

fn in_words(age: TimeDelta) -> String {
    let units = [(age.num_days(), "day"), (age.num_hours(), "hour")];
    let (count, unit) = units.into_iter().find(|(count, _)| *count >= 2).unwrap_or((age.num_minutes(), "minute"));
    counted(count.try_into().unwrap_or(0), unit)
}
