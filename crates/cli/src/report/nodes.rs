//! The line for each node as it starts and ends, in dbt's words, and the live progress on a terminal.

use std::collections::HashMap;
use std::time::Duration;

use console::{StyledObject, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use itertools::Itertools;
use serde_json::json;
use siltstone_core::event::BatchEnded;
use siltstone_core::node::{Language, NodeKind};
use siltstone_core::run_results::{RunResult, Status};
use siltstone_core::{Json, Node, NodeId, ResourceType, artifact};

use super::{Kind, Level, Reporter};
use crate::args::Command;
use crate::context::Context;
use crate::run::Finished;

/// Numbers the nodes of one stretch of work and reports on each.
pub struct NodeLines<'a> {
    reporter: &'a Reporter,
    command: Command,
    width: usize,
    /// Left out of names, as dbt does.
    default_database: Option<&'a str>,
    total: usize,
    numbers: HashMap<NodeId, usize>,
    running: Vec<String>,
    progress: ProgressBar,
}

impl<'a> NodeLines<'a> {
    pub fn new(context: &'a Context, default_database: Option<&'a str>, total: usize) -> Self {
        let (reporter, command, width) = (&*context.reporter, context.command(), context.args.printer_width);
        let (numbers, running, progress) = (HashMap::new(), Vec::new(), ProgressBar::hidden());
        Self { reporter, command, width, default_database, total, numbers, running, progress }
    }

    /// Adds a bar below the lines, if a person is watching.
    #[must_use]
    pub fn with_progress(mut self) -> Self {
        if self.reporter.is_live() {
            self.progress = ProgressBar::with_draw_target(Some(self.total as u64), ProgressDrawTarget::stdout());
            if let Ok(look) = ProgressStyle::with_template("{elapsed:>8}  {bar:24.green} {pos}/{len}  {wide_msg}") {
                self.progress.set_style(look);
            }
            self.progress.enable_steady_tick(Duration::from_millis(200));
            self.reporter.progress.get_or_init(|| self.progress.clone());
        }
        self
    }

    pub fn started(&mut self, node: &Node) {
        self.running.push(node.name.clone());
        self.show_running();
        let (number, description) = (self.number(node), self.describe(node));
        let kind = match node.resource_type() {
            ResourceType::Operation => Kind("LogHookStartLine", "Q032"),
            _ => Kind("LogStartLine", "Q011"),
        };
        let info = || node_info(node, None);
        let began = format!("Began running node {}", node.unique_id);
        self.reporter.say(Kind("NodeStart", "Q024"), Level::Debug, began, || json!({"node_info": info()}));
        let line = self.line(number, &format!("START {description}"), "RUN");
        let data = || json!({"description": description, "index": number, "total": self.total, "node_info": info()});
        self.reporter.say(kind, Level::Info, line, data);
    }

    pub fn finished(&mut self, finished: &Finished) {
        let (node, result) = (&*finished.node, &finished.result);
        if let Some(position) = self.running.iter().position(|name| *name == node.name) {
            self.running.remove(position);
        }
        self.progress.inc(1);
        self.show_running();

        let (number, description) = (self.number(node), self.describe(node));
        let (kind, text, label) = ending(self.command, node, result, &description);
        let label = paint(result.status, label);
        let line = match (result.status, &finished.summary) {
            (Status::Skipped, _) => self.line(number, &text, &label.to_string()),
            (_, None) => self.line(number, &text, &format!("{label} in {:.2}s", result.execution_time)),
            (_, Some(summary)) => {
                format!("{} {summary}", self.line(number, &text, &format!("{label} in {:.2}s", result.execution_time)))
            }
        };
        let level = match result.status {
            Status::Warn => Level::Warn,
            status if status.is_failure() => Level::Error,
            _ => Level::Info,
        };
        let info = || node_info(node, Some(result));
        self.reporter.say(kind, level, line, || {
            json!({
                "description": description, "name": node.name, "status": result.status, "index": number,
                "total": self.total, "execution_time": result.execution_time, "num_failures": result.failures,
                "attached_node": attached_node(node), "node_info": info(),
            })
        });
        let ended = format!("Finished running node {}", node.unique_id);
        let data = || json!({"node_info": info(), "run_result": result_data(result)});
        self.reporter.say(Kind("NodeFinished", "Q025"), Level::Debug, ended, data);
    }

    fn show_running(&self) {
        if !self.progress.is_hidden() {
            self.progress.set_message(self.running.iter().join(", "));
        }
    }

    fn number(&mut self, node: &Node) -> usize {
        let next = self.numbers.len() + 1;
        *self.numbers.entry(node.unique_id.clone()).or_insert(next)
    }

    fn line(&self, number: usize, text: &str, status: &str) -> String {
        format!("{:.<width$} [{status}]", format!("{number} of {} {text} ", self.total), width = self.width)
    }

    fn describe(&self, node: &Node) -> String {
        let relation = || {
            let database = node.relation.database.as_deref().filter(|name| Some(*name) != self.default_database);
            [database, node.relation.schema.as_deref(), Some(node.relation.name())].iter().flatten().join(".")
        };
        match &node.kind {
            NodeKind::Model(model) => {
                let kind = if node.is_microbatch() { "microbatch" } else { node.materialized() };
                let language = if model.language == Language::Python { "python" } else { "sql" };
                format!("{language} {kind} model {}", relation())
            }
            NodeKind::Seed { .. } => format!("seed file {}", relation()),
            NodeKind::Snapshot => format!("snapshot {}", relation()),
            NodeKind::Source(source) => format!("freshness of {}.{}", source.source_name, node.name),
            NodeKind::Operation { .. } => format!("hook: {}", hook_name(node)),
            _ => format!("{} {}", node.resource_type(), display_name(node)),
        }
    }
}

impl Drop for NodeLines<'_> {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
    }
}

/// The line for one batch of a microbatch model.
pub(super) fn batch_line(batch: &BatchEnded) -> (Kind, Level, String) {
    let BatchEnded { number, total, description, status, seconds, detail } = batch;
    let (level, verb, label) = match status {
        Status::Success => (Level::Info, "OK created", "OK"),
        Status::Skipped => (Level::Info, "SKIP", "SKIPPED"),
        _ => (Level::Error, "ERROR creating", "ERROR"),
    };
    let label = paint(*status, label.to_owned());
    let line = format!("Batch {number} of {total} {verb} {description} [{label} in {seconds:.2}s]");
    (Kind("LogBatchResult", "Q046"), level, [Some(&line), detail.as_ref()].into_iter().flatten().join(" "))
}

/// `shop.on-run-start.0`, for the node `shop-on-run-start-0`.
pub fn hook_name(node: &Node) -> String {
    node.name.replacen("-on-run-start-", ".on-run-start.", 1).replacen("-on-run-end-", ".on-run-end.", 1)
}

fn display_name(node: &Node) -> String {
    match &node.kind {
        NodeKind::UnitTest(test) => format!("{}::{}", test.model, node.name),
        _ => node.name.clone(),
    }
}

/// The kind of a node's last line, its text, and the label in its brackets.
fn ending(command: Command, node: &Node, result: &RunResult, description: &str) -> (Kind, String, String) {
    use ResourceType::{Model, Operation, Seed, Snapshot, Source, Test, UnitTest};
    let count = result.failures.unwrap_or_default();
    let label = match (result.status, node.resource_type()) {
        (Status::Skipped, _) => "SKIP".to_owned(),
        (Status::Success, Operation) => "OK".to_owned(),
        (Status::Success, _) => result.message.clone().unwrap_or_else(|| "OK".to_owned()),
        (Status::Error, Source) => "ERROR STALE".to_owned(),
        (Status::RuntimeError, _) => "ERROR".to_owned(),
        (Status::Warn | Status::Fail, Test | UnitTest) | (Status::Fail, Model) => {
            format!("{} {count}", result.status).to_uppercase()
        }
        (status, _) => status.to_string().to_uppercase(),
    };
    let built = |kind, done: &str, doing: &str| match result.status {
        Status::Success => (kind, format!("OK {done} {description}")),
        Status::PartialSuccess => (kind, format!("PARTIALLY {done} {description}")),
        Status::Error => (kind, format!("ERROR {doing} {description}")),
        _ => (kind, format!("{label} {description}")),
    };
    let (kind, text) = match (result.status, node.resource_type()) {
        (_, Operation) => (Kind("LogHookEndLine", "Q033"), format!("{label} {description}")),
        (Status::Skipped, Model | Seed | Snapshot) => {
            let schema = node.relation.schema.as_deref().unwrap_or_default();
            (Kind("SkippingDetails", "Q034"), format!("SKIP relation {schema}.{}", node.name))
        }
        (Status::Skipped, _) => (Kind("SkippingDetails", "Q034"), format!("SKIP {description}")),
        (_, Model) if command == Command::Verify => (Kind("LogVerifyResult", ""), format!("{label} {description}")),
        (_, Model) => built(Kind("LogModelResult", "Q012"), "created", "creating"),
        (_, Seed) => built(Kind("LogSeedResult", "Q016"), "loaded", "loading"),
        (_, Snapshot) => {
            let (kind, text) = built(Kind("LogSnapshotResult", "Q015"), "snapshotted", "snapshotting");
            (kind, text.replacen(" snapshot ", " ", 1))
        }
        (_, Test | UnitTest) => (Kind("LogTestResult", "Q007"), format!("{label} {}", display_name(node))),
        (_, Source) => (Kind("LogFreshnessResult", "Q018"), format!("{label} {description}")),
        _ => (Kind("LogNodeNoOpResult", "Q019"), format!("{label} {description}")),
    };
    (kind, text, label)
}

fn paint(status: Status, label: String) -> StyledObject<String> {
    match status {
        Status::Success | Status::Pass => style(label).green(),
        Status::Skipped | Status::Warn | Status::NoOp | Status::PartialSuccess => style(label).yellow(),
        Status::Error | Status::Fail | Status::RuntimeError => style(label).red(),
    }
}

fn attached_node(node: &Node) -> Option<&NodeId> {
    match &node.kind {
        NodeKind::GenericTest(test) => test.attached_node.as_ref(),
        _ => None,
    }
}

/// The `node_info` of JSON logs. With no result, the node has just started.
pub fn node_info(node: &Node, result: Option<&RunResult>) -> Json {
    let timing = result.map(|result| result.timing.as_slice()).unwrap_or_default();
    let started = timing.first().and_then(|step| step.started_at).unwrap_or_else(chrono::Utc::now);
    let finished = timing.last().and_then(|step| step.completed_at).or(result.map(|_| started));
    // These two have no zone in dbt's logs, and readers parse them as such.
    let naive = |at| artifact::timestamp(at).replace('Z', "");
    json!({
        "node_path": node.path,
        "node_name": node.name,
        "unique_id": node.unique_id,
        "resource_type": node.resource_type(),
        "materialized": node.materialized(),
        "node_status": result.map_or_else(|| "started".to_owned(), |result| result.status.to_string()),
        "node_started_at": naive(started),
        "node_finished_at": finished.map(naive).unwrap_or_default(),
        "meta": node.config.get("meta").unwrap_or(&json!({})),
        "node_relation": {
            "database": node.relation.database,
            "schema": node.relation.schema,
            "alias": node.relation.identifier,
            "relation_name": node.relation_name,
        },
        "node_checksum": node.checksum.checksum,
    })
}

fn result_data(result: &RunResult) -> Json {
    json!({
        "status": result.status,
        "message": result.message.as_deref().unwrap_or_default(),
        "timing_info": result.timing,
        "thread": result.thread_id,
        "execution_time": result.execution_time,
        "adapter_response": result.adapter_response,
        "num_failures": result.failures.unwrap_or_default(),
    })
}
