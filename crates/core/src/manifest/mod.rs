//! Everything that parsing found in a project and its packages.

mod lookup;
mod read;
mod write;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

pub use lookup::{Lookup, Target, Unresolved};
pub use write::{Compiled, FILE_NAME};

use crate::node::Ref;
use crate::{JsonMap, Node, NodeId};

/// The parsed project.
#[derive(Debug, Clone, Default)]
pub struct Manifest {
    pub project_name: Arc<str>,
    /// Every enabled node of every kind. `manifest.json` sorts them into sections.
    pub nodes: IndexMap<NodeId, Arc<Node>>,
    pub disabled: Vec<Arc<Node>>,
    /// Tests of something that is missing or disabled. They never run, yet dbt lists them among the nodes.
    pub orphans: Vec<Arc<Node>>,
    /// The macros of the project and its packages. The built-in ones are not here.
    pub macros: IndexMap<NodeId, Arc<Macro>>,
    pub docs: IndexMap<NodeId, Doc>,
    pub groups: JsonMap,
    /// The definitions of `selectors.yml`, by name.
    pub selectors: JsonMap,
    /// The target's `type`.
    pub adapter_type: String,
    pub quoting: crate::project::QuotingOverrides,
    /// Finds nodes by name. Unless the parser has set it, it is built on first use.
    pub lookup: OnceLock<Lookup>,
}

impl Manifest {
    /// The node that a `ref()` in the code of `package` means.
    pub fn resolve_ref(&self, package: &str, wanted: &Ref) -> Result<&Arc<Node>, Unresolved> {
        self.resolve(package, Target::Ref(wanted))
    }

    /// The table that a `source()` in the code of `package` means.
    pub fn resolve_source(&self, package: &str, source: &str, table: &str) -> Result<&Arc<Node>, Unresolved> {
        self.resolve(package, Target::Source(source, table))
    }

    pub fn resolve(&self, package: &str, target: Target) -> Result<&Arc<Node>, Unresolved> {
        self.nodes.get(self.lookup().resolve(package, target)?).ok_or(Unresolved::Missing)
    }

    pub fn lookup(&self) -> &Lookup {
        self.lookup.get_or_init(|| {
            Lookup::new(&self.project_name, self.nodes.values().chain(&self.disabled).map(|node| &**node))
        })
    }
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
    /// Fields of `manifest.json` that we only carry: `description`, `arguments`, `meta`.
    pub extra: JsonMap,
}

/// A `docs` block.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Doc {
    pub name: String,
    pub package_name: Arc<str>,
    pub path: PathBuf,
    pub original_file_path: PathBuf,
    pub block_contents: String,
}
