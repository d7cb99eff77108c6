//! What the nodes of one run share in the second pass.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use indexmap::IndexSet;
use siltstone_adapters::templates::Rendering;
use siltstone_core::node::version_text;
use siltstone_core::{Diagnostic, JsonMap, Manifest, Node, NodeId, ResourceType, artifact};

use super::{Library, lock, nodes};
use crate::jinja::{self, Value};

/// What one rendering sees in place of the real thing. A unit test is made of these.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The query that stands in for each node that is read. The rendered node's own is its `this`.
    /// As in dbt, a fault in one is reported only if the model reads it.
    pub inputs: HashMap<NodeId, Result<String, Diagnostic>>,
    /// The result of a macro, by its name or by `package.name`.
    pub macros: JsonMap,
    pub vars: JsonMap,
    pub env_vars: JsonMap,
}

/// Something that SQL reads by the name of a common table expression.
#[derive(Debug, Clone)]
pub(crate) struct Cte {
    pub name: String,
    pub node: Arc<Node>,
}

/// A node's own SQL, before the expressions that it reads are put in front of it.
#[derive(Debug)]
pub(crate) struct Fragment {
    pub sql: String,
    pub reads: Vec<Cte>,
}

pub(crate) struct RunState {
    pub library: Arc<Library>,
    pub manifest: Arc<Manifest>,
    pub selected: IndexSet<NodeId>,
    /// The project as it is in the environment that `--defer` falls back on.
    pub deferred: Option<Arc<Manifest>>,
    /// Each ephemeral model is rendered once, however many nodes read it.
    pub ephemerals: Mutex<HashMap<NodeId, Arc<Fragment>>>,
    graph: OnceLock<Value>,
    /// Each model and macro that only the second pass showed it to call, until `graph` is next asked for.
    late_calls: Mutex<Vec<(NodeId, NodeId)>>,
    selected_value: OnceLock<Value>,
}

impl RunState {
    pub fn new(
        library: Arc<Library>,
        manifest: Arc<Manifest>,
        selected: Vec<NodeId>,
        deferred: Option<Arc<Manifest>>,
    ) -> Self {
        let (ephemerals, graph, late_calls, selected_value) = Default::default();
        Self {
            library,
            manifest,
            selected: selected.into_iter().collect(),
            deferred,
            ephemerals,
            graph,
            late_calls,
            selected_value,
        }
    }

    /// One value for the whole run, because packages keep their state in it.
    pub(super) fn graph(&self) -> Value {
        jinja::allow_work_for(self.manifest.nodes.len());
        let graph = self.graph.get_or_init(|| nodes::graph(&self.manifest));
        for (model, called) in lock(&self.late_calls).drain(..) {
            nodes::add_macro(graph, &model, &called);
        }
        graph.clone()
    }

    /// As in dbt, `graph` learns of a macro that a model calls only when `execute` is true.
    pub(super) fn note_call(&self, node: &Node, called: &NodeId) {
        if node.as_model().is_some() && !node.depends_on.macros.contains(called) {
            let (call, mut calls) = ((node.unique_id.clone(), called.clone()), lock(&self.late_calls));
            if calls.last() != Some(&call) {
                calls.push(call);
            }
        }
    }

    pub(super) fn selected(&self) -> Value {
        self.selected_value.get_or_init(|| jinja::list(self.selected.iter().cloned())).clone()
    }

    /// Where a node's SQL is kept below `folder` of the target path. Nodes that share a file get a folder of its name.
    pub fn path(&self, folder: &str, node: &Node) -> PathBuf {
        let project = &self.library.projects.root;
        let mut path = project.root.join(&project.target_path).join(folder).join(&*node.package_name);
        path.extend(inside(&node.original_file_path));
        if node.resource_type() == ResourceType::UnitTest {
            path.extend(inside(&node.original_file_path.with_file_name(unit_test_file(node))));
        } else if node.resource_type() == ResourceType::Snapshot {
            // Any snapshot's file may hold others, and dbt needs a folder at this place too.
            path.extend(inside(Path::new(&format!("{}.sql", node.name))));
        } else if node.path.file_name() != node.original_file_path.file_name() {
            path.extend(inside(&node.path));
        }
        path
    }

    /// Saves a node's SQL for people to read. Each batch has a file of its own.
    pub fn write(&self, folder: &str, node: &Node, rendering: Option<&Rendering>, sql: &str) -> Result<(), Diagnostic> {
        let mut path = self.path(folder, node);
        if let Some(Rendering::Batch { window, .. }) = rendering {
            let start = window.start.format(match node.config.str("batch_size") {
                Some("year") => "%Y",
                Some("month") => "%Y-%m",
                Some("hour") => "%FT%H",
                _ => "%F",
            });
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            path = path.with_extension("").join(format!("{stem}_{start}.sql"));
        }
        artifact::write_text(&path, sql)
    }
}

/// Each version of a unit test's model has a file of its own.
fn unit_test_file(test: &Node) -> String {
    let version = test.extra.get("version").filter(|it| !it.is_null()).map(|it| format!("_v{}", version_text(it)));
    format!("{}{}.sql", test.name, version.unwrap_or_default())
}

/// A path without any `..` or root. A project's folders may lie outside it, and our copy must never land on the original.
fn inside(path: &Path) -> impl Iterator<Item = std::path::Component<'_>> {
    path.components().filter(|part| matches!(part, std::path::Component::Normal(_)))
}
