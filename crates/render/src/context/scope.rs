//! One node's view of everything: the globals of its templates, and of every macro that they call.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use foldhash::HashMap;
use itertools::Itertools;
use regex::Regex;
use siltstone_adapters::templates::Rendering;
use siltstone_adapters::{Dialect, Session};
use siltstone_core::node::NodeKind;
use siltstone_core::{Diagnostic, Events, Json, Node};

use super::library::{Definition, Library};
use super::macros::{Bound, Namespace};
use super::results::Stored;
use super::vars::Vars;
use super::{Cte, Overrides, RunState, Seen, incremental, lock, members};
use crate::jinja::{self, Args, Enumerator, Object, Result, Source, State, Template, Value};

/// The name under which a generic test's code finds its rendered arguments.
const TEST_ARGUMENTS: &str = "_dbt_generic_test_kwargs";

/// The globals of one rendering. Nothing that it keeps refers back to it, unless a template stores a macro there.
pub(crate) struct Scope {
    pub library: Arc<Library>,
    pub node: Arc<Node>,
    /// Whose macros and vars come first.
    pub package: Arc<str>,
    pub pass: Pass,
    pub(super) model: OnceLock<Value>,
    pub(super) target: OnceLock<Value>,
    pub(super) results: Mutex<HashMap<String, Option<Stored>>>,
    /// Names that were set from outside or by `context.update`. They outrank all others.
    assigned: Mutex<HashMap<String, Value>>,
    depth: AtomicUsize,
    pub(super) was_incremental: OnceLock<bool>,
    pub(super) has_uncalled: AtomicBool,
}

/// When a template is rendered.
pub(crate) enum Pass {
    /// While parsing, to see what the node depends on and how it is configured.
    First(Mutex<Seen>),
    /// With the node's settings but no warehouse: for its name, and for its query comment.
    Naming,
    /// Just before the node runs.
    Second(Running),
}

/// What the second pass has that the first does not.
pub(crate) struct Running {
    pub run: Arc<RunState>,
    pub session: Session,
    pub subject: Subject,
    pub rendering: Option<Rendering>,
    pub overrides: Option<Arc<Overrides>>,
    /// What the rendered SQL reads that is in no warehouse.
    pub ctes: Mutex<Vec<Cte>>,
}

/// What is being run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    /// A node of the graph, which may `ref` only what the first pass saw.
    Node,
    /// A macro, for `run-operation`.
    Macro,
}

impl Scope {
    pub fn new(library: &Arc<Library>, node: Arc<Node>, package: Arc<str>, pass: Pass) -> Arc<Self> {
        Arc::new(Self {
            library: library.clone(),
            node,
            package,
            pass,
            model: OnceLock::new(),
            target: OnceLock::new(),
            results: Mutex::default(),
            assigned: Mutex::default(),
            depth: AtomicUsize::new(0),
            was_incremental: OnceLock::new(),
            has_uncalled: AtomicBool::new(false),
        })
    }

    pub fn running(&self) -> Option<&Running> {
        match &self.pass {
            Pass::Second(running) => Some(running),
            Pass::First(_) | Pass::Naming => None,
        }
    }

    /// What only the second pass has, for code that only the second pass reaches.
    pub fn second(&self) -> &Running {
        self.running().expect("only the second pass compiles and builds nodes")
    }

    /// A new scope of the same run and session, with nothing assigned or stored.
    pub fn fresh(&self, node: &Arc<Node>, rendering: Option<Rendering>) -> Arc<Self> {
        self.derive(node, rendering, self.second().overrides.clone())
    }

    pub fn overridden(&self, overrides: Overrides) -> Arc<Self> {
        self.derive(&self.node, None, Some(overrides.into()))
    }

    fn derive(&self, node: &Arc<Node>, rendering: Option<Rendering>, overrides: Option<Arc<Overrides>>) -> Arc<Self> {
        let (run, session) = (self.second().run.clone(), self.second().session.clone());
        let running = Running { run, session, subject: Subject::Node, rendering, overrides, ctes: Mutex::default() };
        Self::new(&self.library, node.clone(), node.package_name.clone(), Pass::Second(running))
    }

    pub fn overrides(&self) -> Option<&Overrides> {
        self.running()?.overrides.as_deref()
    }

    pub fn dialect(&self) -> &dyn Dialect {
        self.library.warehouse.dialect()
    }

    pub fn events(&self) -> Events {
        self.library.base.events.about(&self.node.unique_id)
    }

    pub fn assign(&self, name: &str, value: impl Into<Value>) {
        lock(&self.assigned).insert(name.to_owned(), value.into());
    }

    pub fn assigned(&self, name: &str) -> Option<Value> {
        lock(&self.assigned).get(name).cloned()
    }

    /// Tells the first pass something that a template did.
    pub(super) fn record(&self, record: impl FnOnce(&mut Seen)) {
        if let Pass::First(seen) = &self.pass {
            record(&mut lock(seen));
        }
    }

    pub fn globals(self: &Arc<Self>) -> Value {
        Value::from_dyn_object(self.clone())
    }

    /// Renders the node's own code.
    pub fn render_node(self: &Arc<Self>) -> std::result::Result<String, Diagnostic> {
        self.finish(self.node_template().and_then(|template| self.render(&template)))
    }

    /// Renders a hook or other text that many nodes may share.
    pub fn render_text(self: &Arc<Self>, text: &str) -> std::result::Result<String, Diagnostic> {
        self.finish(self.library.template(text).and_then(|template| self.render(&template)))
    }

    fn render(self: &Arc<Self>, template: &Template) -> Result<String> {
        match self.pass {
            Pass::First(_) => template.render_first_pass(&self.globals()),
            Pass::Naming | Pass::Second(_) => template.render(&self.globals()),
        }
    }

    fn node_template(self: &Arc<Self>) -> Result<Template> {
        let code = &self.node.raw_code;
        match &self.node.kind {
            NodeKind::GenericTest(test) => {
                let arguments = test.kwargs.iter().map(|(name, value)| match name.as_str() {
                    "column_name" => Ok((name.as_str(), jinja::from_json(value))),
                    _ => Ok((name.as_str(), self.test_argument(value)?)),
                });
                self.assign(TEST_ARGUMENTS, jinja::dict(arguments.collect::<Result<Vec<_>>>()?));
                self.library.template(code)
            }
            _ => Template::compile(match self.node.line {
                Some(line) => Source::new(self.file(), code.clone()).at_line(line),
                None => Source::inline(code.clone()),
            }),
        }
    }

    /// An argument of a generic test, in which `ref('x')` and its kin need no braces.
    fn test_argument(self: &Arc<Self>, value: &Json) -> Result<Value> {
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*$").expect("the pattern is valid")
        });
        let native = |text: &str| jinja::render_native(Source::inline(text), &self.globals());
        Ok(match value {
            Json::String(text) if !text.starts_with('{') && text.contains('(') && CALL.is_match(text) => {
                native(&format!("{{{{ {text} }}}}"))?
            }
            Json::String(text) if jinja::has_jinja(text) => native(text)?,
            Json::Array(items) => {
                jinja::list(items.iter().map(|it| self.test_argument(it)).collect::<Result<Vec<_>>>()?)
            }
            Json::Object(map) => {
                let pairs = map.iter().map(|(key, item)| Ok((key.as_str(), self.test_argument(item)?)));
                jinja::dict(pairs.collect::<Result<Vec<_>>>()?)
            }
            other => jinja::from_json(other),
        })
    }

    /// Calls a macro, unless this rendering has fixed its result.
    pub fn call(self: &Arc<Self>, definition: &Definition, args: &[Value]) -> Result<Value> {
        if let Some(result) = self.running().and_then(|running| running.result_of(definition)) {
            return Ok(result);
        }
        if self.depth.fetch_add(1, Relaxed) == 0 {
            self.record(|seen| seen.add_macro(&definition.id));
            if let Some(running) = self.running().filter(|_| self.assigned("sql").is_none()) {
                running.run.note_call(&self.node, &definition.id);
            }
        }
        let result = definition.code.call(&self.globals(), args);
        self.depth.fetch_sub(1, Relaxed);
        result
    }

    /// The result of a rendering or a call, as the user should hear of it.
    pub fn finish<T>(&self, result: Result<T>) -> std::result::Result<T, Diagnostic> {
        let result = match self.take_uncalled() {
            Some(error) => Err(error),
            None => result.map_err(|error| jinja::diagnostic(&error)),
        };
        result.map_err(|error| match self.node.original_file_path.as_os_str().is_empty() {
            true => error,
            false => error.about(self.node.subject()).in_file(self.file()),
        })
    }

    pub fn file(&self) -> std::path::PathBuf {
        self.library.projects.file_of(&self.node.package_name, &self.node.original_file_path)
    }
}

impl Running {
    fn result_of(&self, definition: &Definition) -> Option<Value> {
        if let Some(Overrides { macros, .. }) = self.overrides.as_deref() {
            let qualified = macros.get(&format!("{}.{}", definition.package, definition.name));
            if let Some(result) = qualified.or_else(|| macros.get(&definition.name)) {
                return Some(jinja::from_json(result));
            }
        }
        match self.rendering.as_ref().filter(|_| definition.name == incremental::NAME)? {
            Rendering::FirstRun => Some(false.into()),
            Rendering::Batch { is_incremental, .. } => Some((*is_incremental).into()),
        }
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    // As in dbt, a macro or a package hides one of dbt's own names, which is how a project overrides `ref`.
    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        if let Some(value) = self.assigned(name) {
            return Some(value);
        }
        let found = self.library.find(&self.package, name);
        if found.is_none_or(|found| found.written.is_none())
            && let Some(macros) = self.library.package(name)
        {
            return Some(Value::from_object(Namespace { scope: self.clone(), macros: macros.clone() }));
        }
        found.map(|found| Bound::value(self, found)).or_else(|| {
            // A unit test's `macros` may also fix one of dbt's own values, such as `invocation_id`.
            let fixed = self.overrides().and_then(|overrides| overrides.macros.get(name));
            self.member(name).map(|member| fixed.map_or(member, jinja::from_json))
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let names = members::NAMES.split(' ').chain(self.library.names(&self.package));
        Enumerator::Values(names.sorted().dedup().map(Value::from).collect())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        if method != "update" {
            return Err(jinja::unknown_method());
        }
        let args = Args::new(args);
        let given = args.positional.iter().map(jinja::pairs).collect::<Result<Vec<_>>>()?;
        for (name, value) in given.into_iter().flatten().chain(args.keywords()) {
            self.assign(&name.to_string(), value);
        }
        Ok(().into())
    }
}

impl Vars for Scope {
    fn find(&self, name: &str) -> Option<&Json> {
        let overridden = self.overrides().and_then(|overrides| overrides.vars.get(name));
        let given = overridden.or_else(|| self.library.base.invocation.vars.get(name));
        given.or_else(|| self.library.projects.var(&self.package, name))
    }

    fn expand(self: &Arc<Self>, text: &str) -> Result<String> {
        self.library.template(text)?.render(&self.globals())
    }

    // The node may turn out to be disabled or not selected.
    fn are_required(&self) -> bool {
        !matches!(self.pass, Pass::First(_))
    }
}

impl std::fmt::Debug for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "<context of {}>", self.node.unique_id)
    }
}
