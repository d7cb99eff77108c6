//! Owns the queue and the results. Hands each ready node to a worker thread, and hears back when it ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::Duration;

use siltstone_adapters::{Session, Warehouse};
use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, Node};
use siltstone_graph::{Outcome, Queue, Ready};
use siltstone_render::jinja::STACK_BYTES;

use super::Finished;
use super::quick::QuickTests;
use crate::report::nodes::NodeLines;

/// How often a cancellation is repeated, since a statement that is just starting can miss it.
pub const CANCEL_AGAIN: Duration = Duration::from_millis(50);

/// What a worker does with a node, or with tests that share a scan.
pub type Task<'a> = &'a (dyn Fn(&[Arc<Node>], &Session) -> Vec<Finished> + Sync);

pub struct Dispatcher<'a> {
    pub warehouse: &'a Warehouse,
    pub threads: usize,
    pub quick_tests: &'a QuickTests,
    /// Whether the first failure ends the run.
    pub fail_fast: bool,
    /// Absent for a command that prints no line for each node.
    pub lines: Option<NodeLines<'a>>,
}

/// The worker threads. One is started only when a node is ready and none is idle, since each costs a connection.
struct Pool<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    task: Task<'env>,
    inboxes: Vec<Sender<Vec<Arc<Node>>>>,
    idle: Vec<usize>,
    outbox: Sender<(usize, Vec<Finished>)>,
    results: Receiver<(usize, Vec<Finished>)>,
}

impl<'a> Dispatcher<'a> {
    /// Runs the queue until it is done or cancelled. The nodes that never started have no result.
    pub fn run(mut self, mut queue: Queue, task: Task) -> Result<Vec<Finished>, Diagnostic> {
        thread::scope(|scope| {
            let (outbox, results) = mpsc::channel();
            let mut pool = Pool { scope, task, inboxes: Vec::new(), idle: Vec::new(), outbox, results };
            // A test that ran before its model was published keeps its result until its own turn comes.
            let (mut done, mut audits) = (Vec::new(), HashMap::new());
            loop {
                while pool.busy() < self.threads && !self.warehouse.is_cancelled() {
                    match queue.pop() {
                        None => break,
                        Some(Ready { node, .. }) if let Some(audit) = audits.remove(&node.unique_id) => {
                            self.record(audit, &mut queue, &mut done);
                        }
                        Some(Ready { node, blocked_by: Some(cause) }) => {
                            self.record(held_back(&node, &cause, &done), &mut queue, &mut done);
                        }
                        Some(Ready { node, blocked_by: None }) => {
                            let can_join =
                                |test: &&Arc<Node>| !audits.contains_key(&test.unique_id) && queue.take(test);
                            let others = self.quick_tests.group_of(&node).iter().filter(can_join).cloned();
                            let nodes: Vec<_> = [node].into_iter().chain(others).collect();
                            for node in &nodes {
                                self.lines_for(node).into_iter().for_each(|lines| lines.started(node));
                            }
                            pool.assign(nodes, self.warehouse)?;
                        }
                    }
                }
                if pool.busy() == 0 {
                    // Those whose turn never came, because the run was stopped.
                    audits.into_values().for_each(|audit| self.record(audit, &mut queue, &mut done));
                    return Ok(done);
                }
                match pool.wait() {
                    Some(ended) => {
                        for mut finished in ended {
                            audits.extend(finished.audits.drain(..).map(|it| (it.node.unique_id.clone(), it)));
                            self.record(finished, &mut queue, &mut done);
                        }
                    }
                    None if self.warehouse.is_cancelled() => self.warehouse.cancel(),
                    None => {}
                }
            }
        })
    }

    fn record(&mut self, mut finished: Finished, queue: &mut Queue, done: &mut Vec<Finished>) {
        let was_cancelled = finished.error == Some(cancelled().about(finished.node.subject()));
        if was_cancelled {
            finished = Finished::skipped(&finished.node, Some("Cancelled, and rolled back".to_owned()));
        }
        let has_failed = finished.result.status.is_failure();
        if has_failed && self.fail_fast {
            self.warehouse.cancel();
        }
        let holds_back = has_failed || finished.result.status == Status::Skipped;
        queue.finish(&finished.node, if holds_back { Outcome::Failed } else { Outcome::Succeeded });
        self.lines_for(&finished.node).into_iter().for_each(|lines| lines.finished(&finished));
        done.push(finished);
    }

    fn lines_for(&mut self, node: &Node) -> Option<&mut NodeLines<'a>> {
        self.lines.as_mut().filter(|_| !node.is_ephemeral())
    }
}

fn cancelled() -> Diagnostic {
    siltstone_adapters::Error::Cancelled.into()
}

/// An ephemeral model has no result of its own to show, so the nodes that it holds back carry its error.
fn held_back(node: &Arc<Node>, cause: &Node, done: &[Finished]) -> Finished {
    let failed = cause.is_ephemeral().then(|| done.iter().rfind(|it| it.node.unique_id == cause.unique_id)).flatten();
    let reason = failed.and_then(|failed| failed.result.message.as_deref());
    let reason =
        reason.map(|error| format!("Compilation Error in referenced ephemeral model {}\n  {error}", cause.unique_id));
    Finished { error: failed.and_then(|failed| failed.error.clone()), ..Finished::skipped(node, reason) }
}

impl Pool<'_, '_> {
    fn busy(&self) -> usize {
        self.inboxes.len() - self.idle.len()
    }

    fn assign(&mut self, nodes: Vec<Arc<Node>>, warehouse: &Warehouse) -> Result<(), Diagnostic> {
        let worker = self.idle.pop().map_or_else(|| self.spawn(warehouse.session()), Ok)?;
        self.inboxes[worker].send(nodes).map_err(|_| Diagnostic::runtime("A worker thread has stopped."))
    }

    fn spawn(&mut self, session: Session) -> Result<usize, Diagnostic> {
        let (inbox, assignments) = mpsc::channel::<Vec<Arc<Node>>>();
        let (worker, task, outbox) = (self.inboxes.len(), self.task, self.outbox.clone());
        let work = move || {
            for nodes in assignments {
                session.enter(&nodes[0]);
                let finished = task(&nodes, &session);
                session.release();
                outbox.send((worker, finished)).ok();
            }
        };
        let builder = thread::Builder::new().name(format!("Thread-{} (worker)", worker + 1)).stack_size(STACK_BYTES);
        builder.spawn_scoped(self.scope, work).map_err(|error| {
            Diagnostic::runtime(format!("Could not start a thread: {error}")).hint("Lower --threads.")
        })?;
        self.inboxes.push(inbox);
        Ok(worker)
    }

    /// The next nodes to end, if any do soon.
    fn wait(&mut self) -> Option<Vec<Finished>> {
        let (worker, finished) = self.results.recv_timeout(CANCEL_AGAIN).ok()?;
        self.idle.push(worker);
        Some(finished)
    }
}
