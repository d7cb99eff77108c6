//! When each node of the last run ran, and the chain of them that set its length.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;
use siltstone_core::run_results::{RunResult, RunResults, Status};
use siltstone_core::{Diagnostic, Manifest};
use siltstone_graph::{Dag, Order, Plan};

use crate::entry::display_name;

#[derive(Serialize)]
pub(crate) struct Timeline<'a> {
    command: &'a str,
    started_at: Option<DateTime<Utc>>,
    /// In the order in which they started. A skipped node has none.
    bars: Vec<Bar<'a>>,
    counts: Vec<(Status, usize)>,
}

#[derive(Serialize)]
struct Bar<'a> {
    id: &'a str,
    name: String,
    thread: &'a str,
    status: Status,
    /// Seconds since the first node started.
    start: f64,
    seconds: f64,
    critical: bool,
}

impl<'a> Timeline<'a> {
    pub fn of(run: &'a RunResults, manifest: &Manifest) -> Result<Self, Diagnostic> {
        let command = run.args.get("which").and_then(|which| which.as_str()).unwrap_or("run");
        let spans = run.results.iter().filter_map(|result| Some((span(result)?, result)));
        let spans = spans.sorted_by_key(|(span, _)| *span).collect_vec();
        let started_at = spans.first().map(|((start, _), _)| *start);
        let seconds: HashMap<&str, f64> =
            spans.iter().map(|((start, end), result)| (&*result.unique_id, (*end - *start).as_seconds_f64())).collect();

        let dag = Dag::new(manifest)?;
        let ran = dag.select_where(|node| seconds.contains_key(&*node.unique_id));
        let plan = Plan::new(&dag, &ran, if command == "build" { Order::Build } else { Order::Dependencies });
        let path = plan.critical_path(|node| seconds[&*node.unique_id]);
        let critical: HashSet<_> = path.iter().map(|node| &node.unique_id).collect();

        let bars = spans.iter().map(|&((start, _), result)| {
            let id = &*result.unique_id;
            Bar {
                id,
                name: manifest.nodes.get(id).map_or_else(|| id.to_owned(), |node| display_name(node)),
                thread: &result.thread_id,
                status: result.status,
                start: (start - started_at.unwrap_or(start)).as_seconds_f64(),
                seconds: seconds[id],
                critical: critical.contains(&result.unique_id),
            }
        });
        let counts = run.results.iter().counts_by(|result| result.status);
        let counts = counts.into_iter().sorted_by_key(|(status, _)| status.to_string()).collect();
        Ok(Self { command, started_at, bars: bars.collect(), counts })
    }
}

fn span(result: &RunResult) -> Option<(DateTime<Utc>, DateTime<Utc>)> {
    let start = result.timing.iter().filter_map(|step| step.started_at).min()?;
    Some((start, result.timing.iter().filter_map(|step| step.completed_at).max()?))
}
