//! One node's templates: its SQL, its hooks, and the project's own materialization or steps for it.

use std::sync::Arc;

use siltstone_adapters::materialize::audit::{Audit, untestable};
use siltstone_adapters::templates::{Argument, Rendering};
use siltstone_adapters::{Job, Outcome, Response, Templates, materialize};
use siltstone_core::node::{Language, NodeKind};
use siltstone_core::{Diagnostic, Json, ResourceType};

use super::unit_test::Trial;
use super::{ctes, returned_text};
use crate::context::{self, Definition, RelationValue, Scope, columns_value};
use crate::jinja::{self, Value};

/// Compiles and builds one node. It is how a built-in materialization reaches the project's Jinja.
#[derive(Debug)]
pub struct NodeRenderer {
    pub(super) scope: Arc<Scope>,
}

impl NodeRenderer {
    pub(crate) fn of(scope: &Arc<Scope>) -> Self {
        Self { scope: scope.clone() }
    }

    /// The node's SQL, with the ephemeral models that it reads.
    pub fn compile(&self) -> Result<String, Diagnostic> {
        self.trial().map_or_else(|| self.compile_as(None), |trial| trial.compile())
    }

    /// Renders other text in the node's context, such as a source's `loaded_at_query`.
    pub fn render_text(&self, text: &str) -> Result<String, Diagnostic> {
        self.scope.render_text(text)
    }

    /// Builds the node from its compiled SQL, or runs the test. What was sent is saved under `target/run`.
    pub fn materialize(&self, sql: &str, audit: Option<Audit>) -> Result<Outcome, Diagnostic> {
        if let Some(trial) = self.trial() {
            return trial.run(sql);
        }
        let name = self.scope.node.materialized();
        if self.scope.node.resource_type() != ResourceType::Seed {
            self.scope.assign("sql", sql);
            self.scope.assign("compiled_code", sql);
        }
        // Settled now, before there is a table.
        self.scope.is_incremental()?;
        match self.scope.library.materialization(name) {
            Some(_) if audit.is_some() => Err(untestable("The project's own materialization decides when to commit")),
            Some(own) => self.run_own(own).inspect_err(|_| self.scope.second().session.rollback()),
            None => self.run_job(sql, audit, materialize),
        }
    }

    /// Ends a test that is proved to find no row.
    pub fn conclude_proven(&self, sql: &str, proof: Response) -> Result<Outcome, Diagnostic> {
        self.run_job(sql, None, |job| materialize::test::conclude_proven(job, proof))
    }

    /// Whether the project has a materialization of its own for this node.
    pub fn has_own_materialization(&self) -> bool {
        self.scope.library.materialization(self.scope.node.materialized()).is_some()
    }

    pub(crate) fn run_built_in(&self, name: &str, sql: &str) -> Result<Outcome, Diagnostic> {
        self.run_job(sql, None, |job| match materialize::find(job.session.warehouse(), name) {
            Some(other) if name != job.node.materialized() => other(job),
            _ => materialize(job),
        })
    }

    /// Makes the node's relation a clone of the one in the deferred manifest.
    pub fn clone_deferred(&self) -> Result<Outcome, Diagnostic> {
        match self.scope.library.materialization("clone") {
            Some(own) => self.run_own(own),
            None => self.run_job("", None, |job| materialize::clone::materialize(job, self.scope.deferred().as_ref())),
        }
    }

    fn run_job(
        &self,
        sql: &str,
        audit: Option<Audit>,
        work: impl FnOnce(&Job) -> Result<Outcome, Diagnostic>,
    ) -> Result<Outcome, Diagnostic> {
        let (node, running) = (&self.scope.node, self.scope.second());
        let job = Job::new(node, sql, &running.session, self, &self.scope.library.base.invocation).audited(audit);
        let outcome = work(&job);
        let script = job.script();
        let saved = if script.is_empty() { Ok(()) } else { running.run.write("run", node, None, &script) };
        outcome.and_then(|outcome| saved.map(|()| outcome))
    }

    fn trial(&self) -> Option<Trial<'_>> {
        let NodeKind::UnitTest(test) = &self.scope.node.kind else { return None };
        Some(Trial { scope: &self.scope, test })
    }

    fn run_own(&self, materialization: &Definition) -> Result<Outcome, Diagnostic> {
        self.scope.finish(self.scope.call(materialization, &[]))?;
        let outcome = self.scope.outcome()?;
        // dbt would report success and roll back whatever a materialization forgot to commit.
        if self.scope.node.is_refable() {
            let (scope, session) = (&self.scope, &self.scope.second().session);
            session.commit()?;
            materialize::pointer::refresh(&Job::new(&scope.node, "", session, self, &scope.library.base.invocation))?;
        }
        Ok(outcome)
    }

    fn compile_as(&self, rendering: Option<&Rendering>) -> Result<String, Diagnostic> {
        let node = &self.scope.node;
        if node.as_model().is_some_and(|model| model.language == Language::Python) {
            return Err(Diagnostic::compilation("Python models are not supported")
                .about(node.subject())
                .hint(format!("Write it in SQL, or leave it out with --exclude {}.", node.name)));
        }
        ctes::compile(&self.scope.fresh(node, rendering.cloned()))
    }

    pub(super) fn call_macro(&self, name: &str, arguments: Vec<Argument>) -> Result<Value, Diagnostic> {
        let (library, package) = (&self.scope.library, &self.scope.package);
        let definition = match name.split_once('.') {
            Some((namespace, name)) => library.find_in(package, Some(namespace), name),
            None => library.find(package, name).or_else(|| library.replacement(package, name)),
        };
        let definition =
            definition.ok_or_else(|| Diagnostic::compilation(format!("The macro '{name}' was not found")))?;
        let arguments: Vec<_> = arguments.into_iter().map(|argument| self.argument(argument)).collect();
        self.scope.finish(self.scope.call(definition, &arguments))
    }

    fn argument(&self, argument: Argument) -> Value {
        let warehouse = &self.scope.library.warehouse;
        match argument {
            Argument::Json(json) => jinja::from_json(&json),
            Argument::Relation(name, kind) => RelationValue::new(warehouse, name, Some(kind)).into(),
            Argument::Columns(columns) => columns_value(warehouse, &columns),
            Argument::Dict(entries) => jinja::dict(entries.into_iter().map(|(key, entry)| (key, self.argument(entry)))),
            Argument::This => self.scope.globals().get_attr("this").unwrap_or_default(),
            Argument::Model => self.scope.globals().get_attr("model").unwrap_or_default(),
        }
    }
}

impl Templates for NodeRenderer {
    fn render(&self, text: &str) -> Result<String, Diagnostic> {
        self.render_text(text)
    }

    fn compile(&self, rendering: &Rendering) -> Result<String, Diagnostic> {
        let sql = self.compile_as(Some(rendering))?;
        if matches!(rendering, Rendering::Batch { .. }) {
            self.scope.assign("model", context::model_for(&self.scope, Some(rendering)));
            self.scope.second().run.write("compiled", &self.scope.node, Some(rendering), &sql)?;
        }
        Ok(sql)
    }

    fn built(&self, outcome: &Outcome) {
        self.scope.store_outcome(outcome.clone());
    }

    fn overrides(&self, name: &str) -> bool {
        self.scope.library.replacement(&self.scope.package, name).is_some()
    }

    fn call(&self, name: &str, arguments: Vec<Argument>) -> Result<String, Diagnostic> {
        self.scope.finish(returned_text(&self.call_macro(name, arguments)?))
    }

    fn evaluate(&self, name: &str, arguments: Vec<Argument>) -> Result<Json, Diagnostic> {
        self.scope.finish(jinja::to_json(&self.call_macro(name, arguments)?))
    }
}
