//! What became of one node, and the bookkeeping around the attempt to run it.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use chrono::Utc;
use siltstone_adapters::materialize::Action;
use siltstone_adapters::verify::Report;
use siltstone_adapters::{Response, Table};
use siltstone_core::run_results::{RunResult, Status, Timing};
use siltstone_core::{Diagnostic, Json, Node, secret};

/// A node's result, with what only the reports need.
#[derive(Debug, Clone)]
pub struct Finished {
    pub node: Arc<Node>,
    pub result: RunResult,
    pub error: Option<Diagnostic>,
    /// What an incremental model did.
    pub summary: Option<String>,
    pub compiled_path: Option<PathBuf>,
    pub run_path: Option<PathBuf>,
    /// The relation that holds a test's failing rows.
    pub stored_failures: Option<String>,
    /// The rows to print, for `show`.
    pub rows: Option<Table>,
    pub action: Option<Action>,
    /// The results of the tests that ran before the node was published.
    pub audits: Vec<Finished>,
    /// What `verify` found.
    pub drift: Option<Box<Report>>,
}

impl Finished {
    pub fn new(node: &Arc<Node>, status: Status) -> Self {
        let relation_name = node.relation_name.as_deref().map(|name| secret::scrub(name).into_owned());
        Self {
            node: node.clone(),
            result: RunResult { relation_name, ..RunResult::new(&node.unique_id, status) },
            error: None,
            summary: None,
            compiled_path: None,
            run_path: None,
            stored_failures: None,
            rows: None,
            action: None,
            audits: Vec::new(),
            drift: None,
        }
    }

    pub fn skipped(node: &Arc<Node>, reason: Option<String>) -> Self {
        let mut skipped = Self::new(node, Status::Skipped);
        skipped.result.message = reason;
        skipped
    }

    /// A success, until an [`attempt`](Self::attempt) says otherwise.
    pub fn started(node: &Arc<Node>) -> Self {
        Self::new(node, Status::Success)
    }

    /// Runs `work`, which fills in the result. An error or a panic makes it a failed one.
    pub fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Diagnostic>) {
        let started = Instant::now();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|_| {
            Err(Diagnostic::runtime("Siltstone hit a fault of its own.").hint("Please report it, with logs/dbt.log."))
        });
        if let Err(error) = outcome {
            self.fail(error);
        }
        let result = &mut self.result;
        for text in [&mut result.message, &mut result.compiled_code, &mut result.relation_name].into_iter().flatten() {
            if let std::borrow::Cow::Owned(masked) = secret::scrub(text) {
                *text = masked;
            }
        }
        result.execution_time += started.elapsed().as_secs_f64();
    }

    /// Whether the user has something to read about it: a failure, a warning, or an ephemeral parent's error.
    pub fn is_troubled(&self) -> bool {
        self.result.status.is_failure() || self.result.status == Status::Warn || self.error.is_some()
    }

    pub fn fail(&mut self, error: Diagnostic) {
        let error = error.about(self.node.subject());
        self.result.status = Status::Error;
        self.result.message = Some(error.to_string());
        self.error = Some(error);
    }

    /// Records where a test's failing rows are kept.
    pub fn stored_in(&mut self, relation: String) {
        self.result.relation_name = Some(relation.clone());
        self.stored_failures = Some(relation);
    }

    /// Runs one step, `compile` or `execute`, and records when.
    pub fn timed<T>(&mut self, name: &str, step: impl FnOnce() -> T) -> T {
        let started_at = Some(Utc::now());
        let value = step();
        let (timing, completed_at) = (&mut self.result.timing, Some(Utc::now()));
        let timed = |name: &str, started_at, completed_at| Timing { name: name.to_owned(), started_at, completed_at };
        // Packages and orchestrators count on both steps, so one that a node has no need of takes no time.
        match name {
            "compile" => {
                *timing = vec![timed(name, started_at, completed_at), timed("execute", completed_at, completed_at)]
            }
            _ => {
                timing.truncate(1);
                if timing.is_empty() {
                    timing.push(timed("compile", started_at, started_at));
                }
                timing.push(timed(name, started_at, completed_at));
            }
        }
        value
    }

    /// Records the warehouse's answer to the node's main statement.
    pub fn answered(&mut self, response: &Response) {
        if let Ok(Json::Object(fields)) = serde_json::to_value(response) {
            self.result.adapter_response = fields;
        }
    }
}
