//! What a worker does with one node: compile it, and build, test or query it.

use std::path::PathBuf;
use std::sync::Arc;

use siltstone_adapters::materialize::audit::Audit;
use siltstone_adapters::materialize::{Action, TestResult, TestStatus, microbatch};
use siltstone_adapters::{Outcome, Session};
use siltstone_core::event::EventSink;
use siltstone_core::run_results::{RunResult, Status};
use siltstone_core::{Diagnostic, Node, ResourceType, Warning, artifact};
use siltstone_render::compile::{NodeRenderer, Renderer};

use super::locate::{self, Origin};
use super::{Finished, Work};
use crate::report::nodes::hook_name;
use crate::workspace::Workspace;

/// One node, and the session that it has to itself.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub workspace: &'a Workspace<'a>,
    pub renderer: &'a Renderer,
    pub session: &'a Session,
    pub node: &'a Arc<Node>,
    /// What the node's table must pass before it is published.
    pub audit: Option<Audit<'a>>,
}

impl Worker<'_> {
    /// Does `work` on the node, and records how that went.
    pub fn attempt(&self, work: Work) -> Finished {
        let mut finished = Finished::started(self.node);
        self.carry_on(&mut finished, |finished| work(self, finished));
        finished
    }

    /// Does one more step of the node's work.
    pub fn carry_on(&self, finished: &mut Finished, step: impl FnOnce(&mut Finished) -> Result<(), Diagnostic>) {
        self.take_the_session();
        finished.attempt(|finished| step(finished).map_err(|error| self.locate(error, finished)));
    }

    /// Makes the session's statements this node's again, after another node has used it.
    pub fn resume(&self) -> Result<(), Diagnostic> {
        self.take_the_session();
        self.renderer.node(self.node, self.session).map(drop)
    }

    fn take_the_session(&self) {
        self.session.set_events(self.workspace.context.events.about(&self.node.unique_id));
    }

    /// Builds a model, a seed or a snapshot, or runs a test.
    pub fn build(&self, finished: &mut Finished) -> Result<(), Diagnostic> {
        match self.node.resource_type() {
            _ if self.node.is_ephemeral() => return self.compile(finished).map(drop),
            ResourceType::Exposure | ResourceType::SavedQuery => {
                finished.result.status = Status::NoOp;
                finished.result.failures = Some(0);
                finished.result.message = Some("NO-OP".to_owned());
                return Ok(());
            }
            ResourceType::Model | ResourceType::Seed | ResourceType::Snapshot => {
                self.session.claim(&self.node.relation)?
            }
            _ => {}
        }
        if self.node.is_microbatch() {
            let templates = self.renderer.node(self.node, self.session)?;
            if microbatch::is_batched(self.node, &templates, &self.workspace.context.invocation) {
                return self.build_batches(&templates, finished);
            }
        }
        let (templates, sql) = self.compile(finished)?;
        self.execute(finished, || templates.materialize(&sql, self.audit))
    }

    /// Runs the compiled node's materialization, and records what it did.
    pub fn execute(
        &self,
        finished: &mut Finished,
        materialize: impl FnOnce() -> Result<Outcome, Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let outcome = finished.timed("execute", materialize)?;
        finished.run_path = Some(self.path_below("run"));
        self.record(&outcome, finished);
        Ok(())
    }

    /// A microbatch model is compiled once for each batch, and never without one.
    fn build_batches(&self, templates: &NodeRenderer, finished: &mut Finished) -> Result<(), Diagnostic> {
        if templates.has_own_materialization() {
            return Err(Diagnostic::compilation(
                "Microbatch is not supported with a project's own incremental materialization",
            )
            .hint("Give that materialization another name, or this model another strategy."));
        }
        let outcome = finished.timed("execute", || templates.materialize("", self.audit))?;
        self.record(&outcome, finished);
        let Action::Batched(batched) = outcome.action else { return Ok(()) };
        finished.run_path = Some(self.path_below("run"));
        batched.sql.as_ref().map_or(Ok(()), |sql| self.keep_compiled(sql, finished))?;
        finished.result.message = Some("SUCCESS".to_owned());
        if let Some(error) = batched.error.clone() {
            finished.fail(self.locate(error, finished));
        }
        let result = &mut finished.result;
        result.status = batched.status();
        if let (Status::PartialSuccess, Some(message)) = (result.status, &mut result.message) {
            let total = batched.loaded + batched.results.failed.len();
            message.insert_str(0, &format!("PARTIAL SUCCESS ({}/{total})\n  ", batched.loaded));
        }
        result.batch_results = Some(batched.results);
        Ok(())
    }

    /// Renders the node into `target/compiled`. A seed has no SQL.
    pub fn compile(&self, finished: &mut Finished) -> Result<(NodeRenderer, String), Diagnostic> {
        let templates = self.renderer.node(self.node, self.session)?;
        if self.node.resource_type() == ResourceType::Seed {
            return Ok((templates, String::new()));
        }
        finished.result.compiled = Some(false);
        let sql = finished.timed("compile", || templates.compile())?;
        self.keep_compiled(&sql, finished)?;
        Ok((templates, sql))
    }

    /// Renders and runs an `on-run-start` or `on-run-end` hook.
    pub fn run_hook(&self, results: Option<&[RunResult]>, finished: &mut Finished) -> Result<(), Diagnostic> {
        let sql = finished.timed("compile", || self.renderer.compile_hook(self.node, self.session, results))?;
        self.keep_compiled(&sql, finished)?;
        if !sql.trim().is_empty() {
            finished.timed("execute", || self.session.execute_user(&sql))?;
        }
        finished.result.message = Some(format!("{} passed", hook_name(self.node)));
        Ok(())
    }

    /// Points a warehouse's error at the line of the node's file, or else of its compiled SQL.
    pub fn locate(&self, error: Diagnostic, finished: &Finished) -> Diagnostic {
        let node = self.node;
        let file = self.workspace.projects.file_of(&node.package_name, &node.original_file_path);
        let written = Origin { file: &file, text: &node.raw_code, first_line: node.line.unwrap_or(1) };
        let compiled = finished.compiled_path.as_deref().zip(finished.result.compiled_code.as_deref());
        let compiled = compiled.map(|(file, text)| Origin { file, text, first_line: 1 });
        locate::in_source(error, &[written].into_iter().chain(compiled).collect::<Vec<_>>())
    }

    fn keep_compiled(&self, sql: &str, finished: &mut Finished) -> Result<(), Diagnostic> {
        artifact::write_text(&self.renderer.path("compiled", self.node), sql)?;
        finished.compiled_path = Some(self.path_below("compiled"));
        finished.result.compiled = Some(true);
        finished.result.compiled_code = Some(sql.to_owned());
        Ok(())
    }

    /// The node's file in a folder of the target path, as seen from the project's root.
    fn path_below(&self, folder: &str) -> PathBuf {
        let path = self.renderer.path(folder, self.node);
        path.strip_prefix(&self.workspace.project().root).map_or_else(|_| path.clone(), PathBuf::from)
    }

    pub fn record(&self, outcome: &Outcome, finished: &mut Finished) {
        finished.answered(&outcome.response);
        finished.summary = outcome.summary();
        finished.action = Some(outcome.action.clone());
        match &outcome.action {
            Action::Tested(test) => self.record_test(test, finished),
            _ => finished.result.message = Some(outcome.response.message.clone()),
        }
    }

    fn record_test(&self, test: &TestResult, finished: &mut Finished) {
        let result = &mut finished.result;
        result.failures = Some(test.failures);
        result.message.clone_from(&test.message);
        result.status = match test.status {
            TestStatus::Pass => Status::Pass,
            TestStatus::Warn if self.workspace.context.reporter.is_fatal(Warning::LogTestResult) => {
                result.message = result.message.take().map(|message| message.replace("to warn if", "to fail if"));
                Status::Fail
            }
            TestStatus::Warn => Status::Warn,
            TestStatus::Fail => Status::Fail,
        };
        if test.is_stored {
            finished.stored_in(self.session.dialect().render(&self.node.relation));
        }
    }
}
