//! What became of each node in a run, as `run_results.json` records it.

use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::artifact::{self, Metadata};
use crate::{Diagnostic, Invocation, Json, JsonMap, NodeId, secret};

pub const FILE_NAME: &str = "run_results.json";

/// A copy of the results of the last command that built anything. Unlike the original, it outlasts `dbt compile`.
pub const LAST_RUN_FILE_NAME: &str = "last_run.json";

/// How a node ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Success,
    Error,
    Skipped,
    /// Some batches of a microbatch model failed.
    #[serde(rename = "partial success")]
    #[strum(to_string = "partial success")]
    PartialSuccess,
    /// There is nothing to build for this kind of node.
    #[serde(rename = "no-op")]
    #[strum(to_string = "no-op")]
    NoOp,
    Pass,
    Warn,
    Fail,
    /// The freshness of a source could not be read.
    #[serde(rename = "runtime error")]
    #[strum(to_string = "runtime error")]
    RuntimeError,
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Error | Self::Fail | Self::PartialSuccess | Self::RuntimeError)
    }
}

/// When one step of a node, `compile` or `execute`, began and ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Timing {
    pub name: String,
    pub started_at: Option<DateTime<Utc>>,
    pub completed_at: Option<DateTime<Utc>>,
}

/// The windows of a microbatch model, by how they ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchResults {
    pub successful: Vec<(DateTime<Utc>, DateTime<Utc>)>,
    pub failed: Vec<(DateTime<Utc>, DateTime<Utc>)>,
}

/// One entry of `results`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunResult {
    pub status: Status,
    pub timing: Vec<Timing>,
    pub thread_id: String,
    pub execution_time: f64,
    pub adapter_response: JsonMap,
    pub message: Option<String>,
    pub failures: Option<i64>,
    pub unique_id: NodeId,
    pub compiled: Option<bool>,
    pub compiled_code: Option<String>,
    pub relation_name: Option<String>,
    pub batch_results: Option<BatchResults>,
}

impl RunResult {
    /// A result of the current thread, with nothing recorded but its status.
    pub fn new(unique_id: &NodeId, status: Status) -> Self {
        Self {
            status,
            timing: Vec::new(),
            thread_id: std::thread::current().name().unwrap_or("main").to_owned(),
            execution_time: 0.0,
            adapter_response: JsonMap::new(),
            message: None,
            failures: None,
            unique_id: unique_id.clone(),
            compiled: None,
            compiled_code: None,
            relation_name: None,
            batch_results: None,
        }
    }
}

/// An earlier run, read back for `retry` and `result:`.
#[derive(Debug, Clone, Deserialize)]
pub struct RunResults {
    pub metadata: JsonMap,
    pub results: Vec<RunResult>,
    #[serde(default)]
    pub args: JsonMap,
}

impl RunResults {
    /// Reads the `run_results.json` in `folder`.
    pub fn read(folder: &Path) -> Result<Self, Diagnostic> {
        artifact::read_json(&folder.join(FILE_NAME))
    }
}

/// Writes `run_results.json` into `folder`.
pub fn write(folder: &Path, invocation: &Invocation, results: &[&RunResult], elapsed: f64) -> Result<(), Diagnostic> {
    #[derive(Serialize)]
    struct Artifact<'a> {
        metadata: Metadata,
        results: &'a [&'a RunResult],
        elapsed_time: f64,
        args: Json,
    }
    let metadata = Metadata::new("run-results", 6, invocation);
    let args = secret::scrub_json(&invocation.args.clone().into());
    artifact::write_json(&folder.join(FILE_NAME), &Artifact { metadata, results, elapsed_time: elapsed, args })
}

/// Copies the `run_results.json` in `folder` to [`LAST_RUN_FILE_NAME`].
pub fn keep_as_last_run(folder: &Path) -> Result<(), Diagnostic> {
    let copy = folder.join(LAST_RUN_FILE_NAME);
    std::fs::copy(folder.join(FILE_NAME), &copy).map(drop).map_err(|error| Diagnostic::io("write", &copy, error))
}
