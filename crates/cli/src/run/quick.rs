//! Runs a model's built-in tests together, so that one scan can prove that they pass.
//!
//! Only tests whose turn has come are put together, and each ends at once. So no proof is kept for later.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use siltstone_adapters::proof::{self, Candidate};
use siltstone_adapters::{Job, Response};
use siltstone_core::node::NodeKind;
use siltstone_core::{Diagnostic, Node, NodeId};
use siltstone_render::compile::NodeRenderer;

use super::worker::Worker;
use super::{Finished, Run};

/// Keeps a shared scan within any warehouse's limit on a query's columns.
const MOST_TOGETHER: usize = 256;

/// The selected tests that a proof may stand in for, by the nodes that they read.
#[derive(Default)]
pub struct QuickTests(HashMap<Vec<NodeId>, Vec<Arc<Node>>>);

impl QuickTests {
    pub fn new(run: &Run) -> Self {
        let is_on = run.workspace.context.args.quick_tests && run.session.capabilities().quick_tests;
        let is_quick = |node: &&Arc<Node>| match &node.kind {
            NodeKind::GenericTest(test) => is_on && run.renderer.is_built_in_test(node, test),
            _ => false,
        };
        let tests = run.selected.iter().filter(is_quick);
        Self(tests.map(|test| (test.depends_on.nodes.clone(), test.clone())).into_group_map())
    }

    /// The tests that can share a scan with `node`, itself included. None, if it must run as written.
    pub fn group_of(&self, node: &Node) -> &[Arc<Node>] {
        let group = self.0.get(&node.depends_on.nodes).map_or(&[][..], Vec::as_slice);
        if group.iter().any(|test| test.unique_id == node.unique_id) { group } else { &[] }
    }
}

/// A test that is compiled, or has failed to.
struct Pending<'a> {
    worker: Worker<'a>,
    finished: Finished,
    compiled: Option<(NodeRenderer, String)>,
}

/// Runs tests in the worker's session, each only when its result is asked for.
pub fn attempt<'a>(worker: Worker<'a>, tests: &'a [Arc<Node>]) -> impl Iterator<Item = Finished> + 'a {
    let together = if proof::can_share(worker.session) { MOST_TOGETHER } else { 1 };
    tests.chunks(together).flat_map(move |tests| {
        let mut pending =
            tests.iter().map(|node| Pending::compile(Worker { node, audit: None, ..worker })).collect_vec();
        let mut proofs = prove(&mut pending).into_iter();
        pending.into_iter().map(move |test| {
            let proof = if test.compiled.is_some() { proofs.next().flatten() } else { None };
            test.conclude(proof)
        })
    })
}

/// The proof of each test that is compiled. The first of them lends the scan its query comment and its time.
fn prove(pending: &mut [Pending]) -> Vec<Option<Response>> {
    let (tests, finished): (Vec<_>, Vec<_>) = pending
        .iter_mut()
        .filter_map(|Pending { worker, finished, compiled }| Some(((&*worker, compiled.as_ref()?), finished)))
        .unzip();
    let candidates = tests.iter().map(|(worker, (templates, sql))| candidate(worker, templates, sql)).collect_vec();
    let mut proofs = Vec::new();
    if let (Some((first, _)), Some(finished)) = (tests.first(), finished.into_iter().next()) {
        first.carry_on(finished, |_| {
            first.resume()?;
            proofs = proof::prove(first.session, &candidates)?;
            Ok(())
        });
    }
    proofs
}

fn candidate<'a>(worker: &Worker<'a>, templates: &'a NodeRenderer, sql: &'a str) -> Candidate<'a> {
    let (node, workspace) = (worker.node, worker.workspace);
    let parents = node.depends_on.nodes.iter().filter_map(|id| workspace.manifest.nodes.get(id));
    Candidate {
        job: Job::new(node, sql, worker.session, templates, &workspace.context.invocation),
        parents: parents.map(|parent| &parent.relation).collect(),
    }
}

impl<'a> Pending<'a> {
    fn compile(worker: Worker<'a>) -> Self {
        let (mut finished, mut compiled) = (Finished::started(worker.node), None);
        worker.carry_on(&mut finished, |finished| worker.compile(finished).map(|it| compiled = Some(it)));
        Self { worker, finished, compiled }
    }

    fn conclude(self, proof: Option<Response>) -> Finished {
        let Self { worker, mut finished, compiled } = self;
        if let Some((templates, sql)) = compiled.filter(|_| finished.error.is_none()) {
            worker.carry_on(&mut finished, |finished| -> Result<(), Diagnostic> {
                worker.resume()?;
                worker.execute(finished, || match proof {
                    Some(proof) => templates.conclude_proven(&sql, proof),
                    None => templates.materialize(&sql, None),
                })
            });
        }
        finished
    }
}
