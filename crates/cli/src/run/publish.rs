//! `--test-before-publish`: runs a model's tests on its table as it would be, and lets a failure undo the load.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use siltstone_adapters::Job;
use siltstone_adapters::materialize::audit::Evidence;
use siltstone_adapters::materialize::test;
use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, Node, NodeId, ResourceType};

use super::quick::{self, QuickTests};
use super::worker::Worker;
use super::{Finished, Run};
use crate::args::Command;

/// Builds nodes, and holds back those whose tests come first.
pub struct Publisher {
    /// The selected tests of each node.
    tests: HashMap<NodeId, Vec<Arc<Node>>>,
    quick_tests: Arc<QuickTests>,
    /// The selected nodes that a test would have to wait for.
    unbuilt: Mutex<HashSet<NodeId>>,
}

/// How one test ended before its model was published.
struct Tried {
    finished: Finished,
    /// Its failing rows, if they are to be stored although the load is undone.
    evidence: Option<Evidence>,
}

impl Publisher {
    pub fn new(run: &Run) -> Self {
        let tests = run.selected.iter().filter(|node| node.resource_type() == ResourceType::Test);
        let tests =
            tests.flat_map(|test| test.depends_on.nodes.iter().map(move |parent| (parent.clone(), test.clone())));
        let unbuilt = run.selected.iter().filter(|node| node.is_refable()).map(|node| node.unique_id.clone());
        Self {
            tests: tests.into_group_map(),
            quick_tests: run.quick_tests.clone(),
            unbuilt: Mutex::new(unbuilt.collect()),
        }
    }

    pub fn build(&self, worker: &Worker, finished: &mut Finished) -> Result<(), Diagnostic> {
        let tests = self.tests_to_pass(worker)?;
        if tests.is_empty() {
            worker.build(finished)?;
        } else {
            let tried = RefCell::new(Vec::new());
            let built = Worker {
                audit: Some(&|| audit(worker, &tests, &self.quick_tests, &mut tried.borrow_mut())),
                ..*worker
            }
            .build(finished);
            finished.audits = conclude(worker, tried.into_inner());
            built?;
        }
        if finished.result.status == Status::Success {
            self.unbuilt().remove(&worker.node.unique_id);
        }
        Ok(())
    }

    /// The tests that come before the node is published: those whose other parents are all built.
    fn tests_to_pass(&self, worker: &Worker) -> Result<Vec<&Arc<Node>>, Diagnostic> {
        let (node, context) = (worker.node, worker.workspace.context);
        let setting = node.config.own::<bool>("test_before_publish")?;
        let has_a_table = node.as_model().is_some() && matches!(node.materialized(), "table" | "incremental");
        if !has_a_table || !setting.unwrap_or(context.args.test_before_publish) {
            return Ok(Vec::new());
        }
        if context.command() != Command::Build {
            context
                .events
                .notice(format!("{} is published untested: test_before_publish needs `dbt build`.", node.name));
        }
        let unbuilt = self.unbuilt();
        let is_ready =
            |test: &&Arc<Node>| test.depends_on.nodes.iter().all(|id| *id == node.unique_id || !unbuilt.contains(id));
        Ok(self.tests.get(&node.unique_id).into_iter().flatten().filter(is_ready).collect())
    }

    fn unbuilt(&self) -> MutexGuard<'_, HashSet<NodeId>> {
        self.unbuilt.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs the tests in the model's session, and fails if one of them does.
fn audit(
    model: &Worker,
    tests: &[&Arc<Node>],
    quick_tests: &QuickTests,
    tried: &mut Vec<Tried>,
) -> Result<(), Diagnostic> {
    let (quick, plain): (Vec<_>, Vec<_>) =
        tests.iter().copied().partition(|test| !quick_tests.group_of(test).is_empty());
    let unstored_quick = quick.iter().copied().map(unstored).collect_vec();
    let as_written = |test| {
        Worker { node: &unstored(test), audit: None, ..*model }.attempt(&|worker, finished| worker.build(finished))
    };
    let results = quick::attempt(*model, &unstored_quick).chain(plain.iter().copied().map(as_written));
    for (test, finished) in quick.iter().chain(&plain).zip(results) {
        let has_erred = finished.result.status == Status::Error;
        tried.push(Tried { finished: Finished { node: Arc::clone(test), ..finished }, evidence: None });
        if has_erred {
            // The error has ended the transaction, so the other tests would see the old table.
            break;
        }
    }
    let failed =
        tried.iter().filter(|it| it.finished.result.status.is_failure()).map(|it| &it.finished.node.name).join(", ");
    if !failed.is_empty() && tried.iter().all(|it| it.finished.error.is_none()) {
        for it in tried.iter_mut().filter(|it| is_stored(model, &it.finished.node)) {
            it.evidence = Some(with_job(model, &it.finished, Evidence::take)?);
        }
    }
    model.resume()?;
    if failed.is_empty() {
        return Ok(());
    }
    Err(Diagnostic::runtime(format!("Nothing was published, because the new rows fail {failed}."))
        .hint("Mend the source or the model. The next run loads these rows again."))
}

/// The test, but storing nothing: whatever it stored now would be undone with the load.
fn unstored(test: &Arc<Node>) -> Arc<Node> {
    let mut unstored = Node::clone(test);
    unstored.config.set("store_failures_as", "ephemeral");
    unstored.config.set("store_failures", false);
    unstored.into()
}

/// The results that stand, now that the load is published or undone.
fn conclude(model: &Worker, tried: Vec<Tried>) -> Vec<Finished> {
    let was_published = tried.iter().all(|it| !it.finished.result.status.is_failure());
    let conclude = |Tried { mut finished, evidence }| match evidence {
        // It runs once more in its own turn, to store its rows.
        None if was_published && is_stored(model, &finished.node) => None,
        None => Some(finished),
        Some(evidence) => {
            match with_job(model, &finished, |job| evidence.store(job).inspect_err(|_| job.session.rollback())) {
                Ok(()) => finished.stored_in(model.session.dialect().render(&finished.node.relation)),
                Err(error) => finished.fail(error),
            }
            Some(finished)
        }
    };
    tried.into_iter().filter_map(conclude).collect()
}

fn is_stored(model: &Worker, node: &Node) -> bool {
    // A setting that is not valid fails the test when it runs in its own turn.
    test::storage(&node.config, model.workspace.context.invocation.store_failures) != Ok(None)
}

fn with_job<T>(
    model: &Worker,
    test: &Finished,
    work: impl FnOnce(&Job) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    let templates = model.renderer.node(&test.node, model.session)?;
    let sql = templates.compile()?;
    work(&Job::new(&test.node, &sql, model.session, &templates, &model.workspace.context.invocation))
}
