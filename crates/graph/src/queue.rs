//! Hands out a plan's nodes as they become ready, and tracks what a failure holds back.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Reversed, Topo, Walker};
use siltstone_core::{Node, NodeId};

use crate::plan::{Plan, Step};

/// A node whose turn has come.
#[derive(Debug, Clone)]
pub struct Ready {
    /// The node. Report it to [`Queue::finish`], also when it is skipped.
    pub node: Arc<Node>,
    /// The failed node upstream, if there is one. Then this node must be skipped.
    pub blocked_by: Option<Arc<Node>>,
}

/// How a node ended, as far as its descendants care.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// They may run. A test that only warns ends so.
    Succeeded,
    /// They are skipped, unless the node is a model with `on_error: continue`.
    Failed,
}

/// The progress of a run. Of the ready nodes, the one with the longest path ahead comes first.
#[derive(Debug)]
pub struct Queue {
    steps: DiGraph<Step, ()>,
    progress: Vec<Progress>,
    ready: BinaryHeap<(usize, Reverse<NodeId>)>,
    /// The ready nodes. One that [`Queue::take`] has handed out stays in `ready` until it comes to the top.
    waiting: HashMap<NodeId, NodeIndex>,
    running: HashMap<NodeId, NodeIndex>,
    unfinished: usize,
}

#[derive(Debug, Clone, Default)]
struct Progress {
    /// The most nodes on any path that starts here.
    path_ahead: usize,
    unfinished_parents: usize,
    blocked_by: Option<NodeIndex>,
}

impl Queue {
    /// A run of `plan` in which nothing has started.
    pub fn new(plan: Plan) -> Self {
        let steps = plan.steps;
        let mut progress = vec![Progress::default(); steps.node_count()];
        for step in Topo::new(Reversed(&steps)).iter(Reversed(&steps)) {
            let longest = steps.neighbors(step).map(|child| progress[child.index()].path_ahead).max();
            progress[step.index()].path_ahead = longest.unwrap_or(0) + usize::from(steps[step].is_some());
        }
        for edge in steps.raw_edges() {
            progress[edge.target().index()].unfinished_parents += 1;
        }
        let roots = steps.externals(Direction::Incoming).collect();
        let unfinished = steps.node_weights().flatten().count();
        let (ready, waiting, running) = Default::default();
        let mut queue = Self { steps, progress, ready, waiting, running, unfinished };
        queue.release(roots);
        queue
    }

    /// The next ready node. `None` means that the rest wait for nodes that are still running, if any remain.
    pub fn pop(&mut self) -> Option<Ready> {
        let (id, step) = loop {
            let (_, Reverse(id)) = self.ready.pop()?;
            if let Some(found) = self.waiting.remove_entry(&id) {
                break found;
            }
        };
        self.running.insert(id, step);
        let blocked_by = self.progress[step.index()].blocked_by.and_then(|failed| self.steps[failed].clone());
        Some(Ready { node: self.steps[step].clone()?, blocked_by })
    }

    /// Hands out this node ahead of its turn, if it is ready and nothing blocks it.
    pub fn take(&mut self, node: &Node) -> bool {
        let is_free =
            self.waiting.get(&node.unique_id).is_some_and(|it| self.progress[it.index()].blocked_by.is_none());
        if is_free {
            self.running.extend(self.waiting.remove_entry(&node.unique_id));
        }
        is_free
    }

    /// Records the end of a node that was handed out. A blocked node blocks others whatever its outcome.
    pub fn finish(&mut self, node: &Node, outcome: Outcome) {
        let Some(step) = self.running.remove(&node.unique_id) else { return };
        self.unfinished -= 1;
        if outcome == Outcome::Failed && node.config.str("on_error") != Some("continue") {
            self.progress[step.index()].blocked_by.get_or_insert(step);
        }
        let mut freed = Vec::new();
        self.pass_on(step, &mut freed);
        self.release(freed);
    }

    /// Whether every node has been handed out and finished.
    pub fn is_done(&self) -> bool {
        self.unfinished == 0
    }

    /// Queues the steps that wait for nothing more, and walks on through those that are junctions.
    fn release(&mut self, mut freed: Vec<NodeIndex>) {
        while let Some(step) = freed.pop() {
            match &self.steps[step] {
                Some(node) => {
                    self.ready.push((self.progress[step.index()].path_ahead, Reverse(node.unique_id.clone())));
                    self.waiting.insert(node.unique_id.clone(), step);
                }
                None => self.pass_on(step, &mut freed),
            }
        }
    }

    fn pass_on(&mut self, step: NodeIndex, freed: &mut Vec<NodeIndex>) {
        let blocked_by = self.progress[step.index()].blocked_by;
        for child in self.steps.neighbors(step) {
            let progress = &mut self.progress[child.index()];
            progress.blocked_by = progress.blocked_by.or(blocked_by);
            progress.unfinished_parents -= 1;
            if progress.unfinished_parents == 0 {
                freed.push(child);
            }
        }
    }
}
