//! Everything that parsing found in a project and its packages.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::{JsonMap, Node, NodeId};

/// The parsed project.
#[derive(Debug, Clone, Default)]
pub struct Manifest {
    pub project_name: Arc<str>,
    /// Every enabled node of every kind. `manifest.json` sorts them into sections.
    pub nodes: IndexMap<NodeId, Arc<Node>>,
    pub disabled: Vec<Arc<Node>>,
    pub macros: IndexMap<NodeId, Arc<Macro>>,
    pub docs: IndexMap<NodeId, Doc>,
    pub groups: JsonMap,
    /// The definitions of `selectors.yml`, by name.
    pub selectors: JsonMap,
}

/// A `macro`, `test` or `materialization` block.
#[derive(Debug, Clone, Default)]
pub struct Macro {
    pub unique_id: NodeId,
    pub name: String,
    pub package_name: Arc<str>,
    pub original_file_path: PathBuf,
    /// The line of the file on which the block opens.
    pub line: usize,
    /// The whole block, tags included.
    pub macro_sql: Arc<str>,
    /// The macros that it calls.
    pub depends_on: Vec<NodeId>,
    pub extra: JsonMap,
}

/// A `docs` block.
#[derive(Debug, Clone, Default)]
pub struct Doc {
    pub name: String,
    pub package_name: Arc<str>,
    pub path: PathBuf,
    pub original_file_path: PathBuf,
    pub block_contents: String,
}
