//! The selector methods that compare with an earlier run: `state:`, `result:` and `source_status:`.

mod contract;
mod modified;

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, FixedOffset};
use siltstone_core::node::ConstraintType;
use siltstone_core::{Diagnostic, Events, Json, Manifest};

use crate::dag::{Dag, NodeSet};
use crate::select::method::invalid;

/// The artifacts that `--state` points to. Each is needed only by the method that reads it.
#[derive(Debug, Clone, Copy, Default)]
pub struct State<'a> {
    /// Its `manifest.json`.
    pub manifest: Option<&'a Manifest>,
    /// Its `run_results.json`.
    pub results: Option<&'a Json>,
    /// Its `sources.json`.
    pub sources: Option<&'a Json>,
    /// The `sources.json` in this run's own target folder.
    pub current_sources: Option<&'a Json>,
    /// The constraints that the warehouse does not enforce. Dropping one breaks no contract.
    pub unenforced_constraints: &'a [ConstraintType],
}

const STATUSES: [&str; 10] =
    ["success", "error", "fail", "warn", "skipped", "pass", "partial success", "runtime error", "no-op", "reused"];

impl State<'_> {
    /// `state:`.
    pub(crate) fn compare(&self, dag: &Dag, value: &str, events: &Events) -> Result<NodeSet, Diagnostic> {
        let previous = self
            .manifest
            .ok_or_else(|| missing("Got a state selector method, but no comparison manifest", "manifest.json"))?;
        modified::Comparison { dag, previous, unenforced: self.unenforced_constraints, events }.select(value)
    }

    /// `result:`.
    pub(crate) fn with_result(&self, dag: &Dag, status: &str) -> Result<NodeSet, Diagnostic> {
        let artifact = self.results.ok_or_else(|| missing("No comparison run_results", "run_results.json"))?;
        if !STATUSES.contains(&status) {
            return Err(invalid("result", status, &STATUSES));
        }
        let ids: HashSet<&str> = results(artifact).filter(|(_, it)| it["status"] == status).map(|(id, _)| id).collect();
        Ok(dag.filter(|node| ids.contains(&*node.unique_id)))
    }

    /// `source_status:`.
    pub(crate) fn with_source_status(&self, dag: &Dag, value: &str) -> Result<NodeSet, Diagnostic> {
        if value != "fresher" {
            return Err(invalid("source_status", value, &["fresher"]));
        }
        let before = self
            .sources
            .ok_or_else(|| missing("No previous state comparison freshness results in sources.json", "sources.json"))?;
        let now = self.current_sources.ok_or_else(|| {
            Diagnostic::runtime("No current state comparison freshness results in sources.json")
                .hint("Run `dbt source freshness` first.")
        })?;
        let (before, now) = (load_times(before), load_times(now));
        // `None` sorts first: a source that was not measured before is fresher, and one that is not measured now is not.
        Ok(dag.filter(|node| now.get(&*node.unique_id) > before.get(&*node.unique_id)))
    }
}

fn missing(cause: &str, file: &str) -> Diagnostic {
    Diagnostic::runtime(cause).hint(format!("Pass --state with the folder that holds an earlier run's {file}."))
}

fn results(artifact: &Json) -> impl Iterator<Item = (&str, &Json)> {
    let results = artifact["results"].as_array().into_iter().flatten();
    results.filter_map(|result| Some((result["unique_id"].as_str()?, result)))
}

fn load_times(artifact: &Json) -> HashMap<&str, DateTime<FixedOffset>> {
    results(artifact).filter_map(|(id, result)| Some((id, instant(result["max_loaded_at"].as_str()?)?))).collect()
}

/// A time as artifacts write it. With no zone it is taken as UTC.
fn instant(text: &str) -> Option<DateTime<FixedOffset>> {
    ["", "Z", "T00:00:00Z"].iter().find_map(|rest| format!("{text}{rest}").parse().ok())
}
