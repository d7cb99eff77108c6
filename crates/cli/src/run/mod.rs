//! One run over selected nodes: what comes before them, their threads, and the artifacts and summary after them.

mod dispatcher;
mod finished;
mod hooks;
mod interrupt;
mod locate;
pub mod logic;
pub mod publish;
pub mod quick;
pub mod worker;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use siltstone_adapters::Session;
use siltstone_core::run_results::{self, Status};
use siltstone_core::{Diagnostic, Node, ResourceType, Warning};
use siltstone_graph::{Plan, Queue};
use siltstone_render::compile::{self, Renderer};

use self::dispatcher::Dispatcher;
pub use self::finished::Finished;
use self::hooks::Moment;
use self::interrupt::Watch;
use self::quick::QuickTests;
use self::worker::Worker;
use crate::Exit;
use crate::args::Command;
use crate::report::nodes::NodeLines;
use crate::report::{github, junit, summary};
use crate::workspace::Workspace;

/// What a command does with one node. It records how that went in the [`Finished`].
pub type Work<'a> = &'a (dyn Fn(&Worker, &mut Finished) -> Result<(), Diagnostic> + Sync);

/// How a command goes through its nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// A line for each node and a summary. A failure holds back only the node's descendants.
    Reported,
    /// No lines, and the first failure stops the command.
    Silent,
}

pub struct Run<'a> {
    pub workspace: &'a Workspace<'a>,
    pub renderer: Renderer,
    /// For the work that belongs to no node.
    pub session: Session,
    pub finished: Vec<Finished>,
    /// Set by a command that runs tests.
    pub quick_tests: Arc<QuickTests>,
    selected: Vec<Arc<Node>>,
    started: Instant,
    _watch: Watch,
}

impl<'a> Run<'a> {
    pub fn new<'n>(
        workspace: &'a Workspace,
        selected: impl Iterator<Item = &'n Arc<Node>>,
    ) -> Result<Self, Diagnostic> {
        let (context, selected) = (workspace.context, selected.cloned().collect_vec());
        if let Some(error) = &workspace.profile.password_error {
            return Err(error.clone());
        }
        let renderer = Renderer::new(compile::Run {
            manifest: workspace.manifest.clone(),
            projects: workspace.projects.clone(),
            profile: &workspace.profile,
            warehouse: workspace.warehouse.clone(),
            invocation: &context.invocation,
            events: context.events.clone(),
            selected: selected.iter().map(|node| node.unique_id.clone()).collect(),
            deferred: (context.args.defer || context.command() == Command::Clone)
                .then(|| workspace.deferred_manifest())
                .transpose()?,
        });
        let session = workspace.warehouse.session();
        session.set_events(context.events.clone());
        let watch = Watch::start(&workspace.warehouse, &context.events);
        Ok(Self {
            workspace,
            renderer,
            session,
            finished: Vec::new(),
            quick_tests: Arc::default(),
            selected,
            started: Instant::now(),
            _watch: watch,
        })
    }

    /// Says how the nodes will run, or warns that there are none. Tells whether there are any.
    pub fn announce(&self) -> Result<bool, Diagnostic> {
        let (context, profile) = (self.workspace.context, &self.workspace.profile);
        if self.selected.is_empty() {
            let message = "Nothing to do. Try checking your model configs and model specification args";
            return context.events.warn(Warning::NothingToDo, message).map(|()| false);
        }
        summary::concurrency(&context.reporter, profile.threads, &profile.target_name, self.listed().count());
        Ok(true)
    }

    /// Connects, and creates the schemas that the nodes will write to.
    pub fn create_schemas(&self) -> Result<(), Diagnostic> {
        let invocation = &self.workspace.context.invocation;
        let writes = |node: &&Arc<Node>| match node.resource_type() {
            ResourceType::Model | ResourceType::Seed | ResourceType::Snapshot | ResourceType::Function => true,
            ResourceType::Test => node.config.bool("store_failures").unwrap_or(invocation.store_failures),
            _ => false,
        };
        self.workspace.warehouse.expect_builds(self.listed().map(|node| &**node), invocation.full_refresh);
        self.session.connect()?;
        self.session.set_comment(self.renderer.query_comment("master")?);
        self.session.ensure_schemas(self.listed().filter(writes).map(|node| &node.relation))
    }

    /// Runs the plan between the project's `on-run-start` and `on-run-end` hooks.
    pub fn execute_with_hooks(&mut self, plan: Plan, work: Work) -> Result<(), Diagnostic> {
        let may_go_on =
            self.hooks(Moment::Start)? || !self.workspace.project().flag("skip_nodes_if_on_run_start_fails");
        if may_go_on && !self.has_broken_hook() {
            self.execute(plan, Manner::Reported, work)?;
        } else {
            let mut lines = self.lines(self.listed().count());
            let skipped = self.listed().map(|node| Finished::skipped(node, None)).collect_vec();
            skipped.iter().for_each(|skipped| lines.finished(skipped));
            self.finished.extend(skipped);
        }
        if !interrupt::has_happened() && !self.has_broken_hook() {
            self.hooks(Moment::End)?;
        }
        Ok(())
    }

    /// Does `work` on each node of the plan, on the profile's threads.
    pub fn execute(&mut self, plan: Plan, manner: Manner, work: Work) -> Result<(), Diagnostic> {
        let workspace = self.workspace;
        let dispatcher = Dispatcher {
            warehouse: &workspace.warehouse,
            threads: workspace.profile.threads,
            quick_tests: &self.quick_tests,
            fail_fast: workspace.context.args.fail_fast || manner == Manner::Silent,
            lines: (manner == Manner::Reported).then(|| self.lines(self.listed().count()).with_progress()),
        };
        let task = |nodes: &[Arc<Node>], session: &Session| match nodes {
            [node] if self.quick_tests.group_of(node).is_empty() => vec![self.attempt(node, session, work)],
            tests => quick::attempt(self.worker(&tests[0], session), tests).collect(),
        };
        let mut finished = dispatcher.run(Queue::new(plan), &task)?;

        if manner == Manner::Silent {
            finished.iter().find_map(|it| it.error.clone()).map_or(Ok(()), Err)?;
        } else {
            let reason =
                if interrupt::has_happened() { "Skipping due to an interrupt" } else { "Skipping due to fail_fast" };
            let ended: HashSet<_> = finished.iter().map(|it| it.node.unique_id.clone()).collect();
            let never_started = self.selected.iter().filter(|node| !ended.contains(&node.unique_id));
            finished.extend(never_started.map(|node| Finished::skipped(node, Some(reason.to_owned()))));
        }
        if !interrupt::has_happened() {
            workspace.warehouse.resume();
        }
        self.finished.append(&mut finished);
        Ok(())
    }

    /// Does `work` on one node, in this thread.
    pub fn attempt(&self, node: &Arc<Node>, session: &Session, work: Work) -> Finished {
        self.worker(node, session).attempt(work)
    }

    fn worker<'w>(&'w self, node: &'w Arc<Node>, session: &'w Session) -> Worker<'w> {
        Worker { workspace: self.workspace, renderer: &self.renderer, session, node, audit: None }
    }

    /// Writes the artifacts, closes with a summary if the nodes were reported, and gives the exit code.
    pub fn close(mut self, manner: Manner) -> Result<Exit, Diagnostic> {
        let (workspace, elapsed) = (self.workspace, self.started.elapsed());
        let context = workspace.context;
        let manifest = workspace.write_manifest(&self.finished);
        let shows_ephemerals = manner == Manner::Silent && !context.args.select.is_empty();
        self.finished.retain(|it| shows_ephemerals || !it.node.is_ephemeral());
        if manner == Manner::Reported && !self.finished.is_empty() {
            summary::close(&context.reporter, &self.finished, elapsed, interrupt::has_happened());
        }
        github::annotate_nodes(&context.reporter, &workspace.projects, &self.finished);
        manifest?;
        // Freshness has an artifact of its own, and leaves the last build's for `retry`.
        if context.args.write_json && context.command() != Command::Freshness {
            let results = self.finished.iter().map(|it| &it.result).collect_vec();
            run_results::write(&workspace.target_path, &context.invocation, &results, elapsed.as_secs_f64())?;
            let builds = matches!(context.command(), Command::Build | Command::Run | Command::Seed | Command::Snapshot);
            if builds && !results.is_empty() {
                run_results::keep_as_last_run(&workspace.target_path)?;
            }
        }
        if let Some(path) = &context.args.junit_xml {
            junit::write(path, context.command().name(), &self.finished, elapsed)?;
        }
        let has_failed = |it: &Finished| match it.result.status {
            Status::Skipped => it.node.resource_type() != ResourceType::Exposure,
            status => status.is_failure(),
        };
        Ok(match self.finished.iter().any(has_failed) {
            _ if interrupt::has_happened() || self.has_broken_hook() => Exit::Aborted,
            true => Exit::Failure,
            false => Exit::Success,
        })
    }

    /// The selected nodes that get a line and a result.
    fn listed(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.selected.iter().filter(|node| !node.is_ephemeral())
    }

    fn lines(&self, total: usize) -> NodeLines<'a> {
        let Workspace { context, warehouse, .. } = self.workspace;
        NodeLines::new(context, Some(&warehouse.target().database), total)
    }
}
