//! The second pass: a node's SQL, rendered just before it runs and against the live warehouse.

mod comment;
mod ctes;
mod essence;
mod freshness;
mod logic;
mod node;
mod unit_test;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

pub use freshness::Freshness;
pub use node::NodeRenderer;
use siltstone_adapters::ledger::Fingerprint;
use siltstone_adapters::session::QueryComment;
use siltstone_adapters::{Session, Warehouse};
use siltstone_core::config::Hook;
use siltstone_core::node::{GenericTest, NodeKind};
use siltstone_core::profile::Profile;
use siltstone_core::project::Projects;
use siltstone_core::run_results::RunResult;
use siltstone_core::{Diagnostic, Events, Invocation, JsonMap, Manifest, Node, NodeId};

use crate::context::{self, Base, Definition, Library, Pass, RunState, Running, Scope, Subject};
use crate::jinja;

/// What a [`Renderer`] is made from.
pub struct Run<'a> {
    pub manifest: Arc<Manifest>,
    pub projects: Arc<Projects>,
    pub profile: &'a Profile,
    pub warehouse: Warehouse,
    pub invocation: &'a Invocation,
    pub events: Events,
    /// `selected_resources`.
    pub selected: Vec<NodeId>,
    /// The manifest that `--defer` falls back on.
    pub deferred: Option<Arc<Manifest>>,
}

/// Renders the nodes of one run, from any thread that has [`jinja::STACK_BYTES`] of stack.
pub struct Renderer {
    run: Arc<RunState>,
    comment: comment::Comment,
    fingerprints: OnceLock<logic::Fingerprints>,
}

impl Renderer {
    pub fn new(run: Run) -> Self {
        let base = Base::new(run.invocation, &run.events).with_target(context::target(run.profile, &run.warehouse));
        let library = Library::new(&base, &run.projects, &run.warehouse, run.manifest.macros.values());
        let comment = comment::Comment::new(&library);
        Self {
            run: RunState::new(library, run.manifest, run.selected, run.deferred).into(),
            comment,
            fingerprints: OnceLock::new(),
        }
    }

    /// The templates of one node. From now on, the session's statements carry that node's query comment.
    pub fn node(&self, node: &Arc<Node>, session: &Session) -> Result<NodeRenderer, Diagnostic> {
        session.set_comment(self.comment.render(&node.unique_id, Some(node))?);
        let scope = self.scope(node.clone(), session, Subject::Node);
        let decided = self.with_own_full_refresh(&scope)?;
        Ok(NodeRenderer::of(&decided.map_or(scope, |node| self.scope(node.into(), session, Subject::Node))))
    }

    /// The node as the project's own `should_full_refresh` would have it, if that overrules the setting and the flag.
    fn with_own_full_refresh(&self, scope: &Arc<Scope>) -> Result<Option<Node>, Diagnostic> {
        let (node, library) = (&scope.node, &self.run.library);
        if !matches!(node.materialized(), "incremental" | "materialized_view" | "seed") {
            return Ok(None);
        }
        let Some(own) = library.replacement(&node.package_name, "should_full_refresh") else { return Ok(None) };
        let answer = scope.finish(scope.call(own, &[]))?.is_true();
        Ok((answer != node.config.full_refresh(library.base.invocation.full_refresh)).then(|| {
            let mut node = Node::clone(node);
            node.config.set("full_refresh", answer);
            node
        }))
    }

    /// Whether a test is one of the four built-in ones, and the project replaces neither it nor its materialization.
    pub fn is_built_in_test(&self, node: &Node, test: &GenericTest) -> bool {
        let library = &self.run.library;
        test.namespace.as_deref().is_none_or(|namespace| namespace == "dbt")
            && library.is_built_in(&node.package_name, &format!("test_{}", test.name))
            && node.materialized() == "test"
            && library.materialization("test").is_none()
    }

    /// What a model's code is, for the ledger.
    pub fn fingerprint(&self, model: &Arc<Node>) -> Fingerprint {
        self.fingerprints.get_or_init(|| logic::Fingerprints::new(&self.run.library, &self.run.manifest)).of(model)
    }

    /// The comment for statements that belong to no node. `connection` names what they are for.
    pub fn query_comment(&self, connection: &str) -> Result<Option<QueryComment>, Diagnostic> {
        self.comment.render(connection, None)
    }

    /// Where a node's SQL is kept below `folder`, `compiled` or `run`, of the target path.
    pub fn path(&self, folder: &str, node: &Node) -> PathBuf {
        self.run.path(folder, node)
    }

    /// The SQL of an `on-run-start` hook or, given the `results`, of an `on-run-end` hook.
    pub fn compile_hook(
        &self,
        hook: &Arc<Node>,
        session: &Session,
        results: Option<&[RunResult]>,
    ) -> Result<String, Diagnostic> {
        session.set_comment(self.query_comment("master")?);
        let scope = self.scope(hook.clone(), session, Subject::Node);
        if let Some(results) = results {
            scope.finish(self.run.show_compiled(results))?;
            for (name, value) in context::run_end_names(&self.run, results) {
                scope.assign(name, value);
            }
        }
        let rendered = ctes::compile(&scope)?;
        // `after_commit()` and its kin give a hook as JSON.
        Ok(serde_json::from_str::<Hook>(&rendered).map_or(rendered, |hook| hook.sql))
    }

    /// The id of the macro that `run-operation` means by `name` or `package.name`.
    pub fn operation_id(&self, name: &str) -> Result<NodeId, Diagnostic> {
        self.operation(name).map(|definition| definition.id.clone())
    }

    /// Calls a macro with keyword arguments.
    pub fn run_operation(&self, name: &str, arguments: &JsonMap, session: &Session) -> Result<(), Diagnostic> {
        let definition = self.operation(name)?;
        session.set_comment(self.query_comment(&format!("macro_{}", definition.name))?);
        let package = definition.written.as_ref().map_or(&self.run.library.projects.root.name, |it| &it.package_name);
        let mut node = Node::new(NodeKind::Operation { index: 0 }, package, &definition.name);
        node.unique_id = definition.id.clone();
        node.original_file_path = PathBuf::new();
        let scope = self.scope(node.into(), session, Subject::Macro);
        let fields = [("name", &*definition.name), ("package_name", package), ("unique_id", &definition.id)];
        scope.assign("model", jinja::dict(fields.into_iter().chain([("resource_type", "macro")])));
        let keywords = arguments.iter().map(|(name, value)| (name.as_str(), jinja::from_json(value)));
        scope.finish(scope.call(definition, &jinja::with_keywords([], keywords))).map(drop)
    }

    fn operation(&self, name: &str) -> Result<&Arc<Definition>, Diagnostic> {
        let library = &self.run.library;
        let (found, name, place) = match name.split_once('.') {
            Some((package, name)) => {
                (library.find_in(package, Some(package), name), name, format!("the \"{package}\" package"))
            }
            None => (library.find_anywhere(name), name, "any package".to_owned()),
        };
        found.ok_or_else(|| {
            Diagnostic::runtime(format!("dbt could not find a macro with the name \"{name}\" in {place}"))
                .did_you_mean(name, library.all_written().map(|definition| definition.name.as_str()))
        })
    }

    fn scope(&self, node: Arc<Node>, session: &Session, subject: Subject) -> Arc<Scope> {
        let (run, session, package) = (self.run.clone(), session.clone(), node.package_name.clone());
        let running = Running { run, session, subject, rendering: None, overrides: None, ctes: Mutex::default() };
        Scope::new(&self.run.library, node, package, Pass::Second(running))
    }
}

/// What a macro gave, as text. One that returns `none` has nothing to say.
fn returned_text(value: &jinja::Value) -> jinja::Result<String> {
    Ok(if value.is_none() { String::new() } else { jinja::to_str(value)?.into_owned() })
}
