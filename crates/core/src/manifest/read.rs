//! Reads a `manifest.json` that we or dbt wrote, for `--state`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Doc, Macro, Manifest};
use crate::node::DependsOn;
use crate::project::QuotingOverrides;
use crate::relation::Quoting;
use crate::{Diagnostic, Json, JsonMap, Node, NodeId, artifact};

type Section = IndexMap<NodeId, Node>;

#[derive(Deserialize)]
struct File {
    metadata: Metadata,
    nodes: Section,
    sources: Section,
    macros: IndexMap<NodeId, StoredMacro>,
    #[serde(default)]
    exposures: Section,
    #[serde(default)]
    metrics: Section,
    #[serde(default)]
    semantic_models: Section,
    #[serde(default)]
    saved_queries: Section,
    #[serde(default)]
    unit_tests: Section,
    #[serde(default)]
    functions: Section,
    #[serde(default)]
    docs: IndexMap<NodeId, Doc>,
    #[serde(default)]
    groups: JsonMap,
    #[serde(default)]
    selectors: JsonMap,
    /// Free-form, since it may hold kinds of node that we do not have.
    disabled: Option<IndexMap<NodeId, Vec<Json>>>,
}

#[derive(Deserialize)]
struct Metadata {
    project_name: Option<Arc<str>>,
    adapter_type: Option<String>,
    quoting: Option<QuotingOverrides>,
}

#[derive(Deserialize)]
struct StoredMacro {
    name: String,
    package_name: Arc<str>,
    original_file_path: PathBuf,
    macro_sql: Arc<str>,
    depends_on: DependsOn,
}

impl Manifest {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let file: File = artifact::read_json(path)?;
        let quoting = file.metadata.quoting.unwrap_or_default();
        let settle = |mut node: Node| {
            let own = node.extra.get("quoting").and_then(|own| QuotingOverrides::deserialize(own).ok());
            node.relation.quoting = own.unwrap_or_default().over(quoting.over(Quoting::ALL));
            Arc::new(node)
        };
        let sections = [
            file.nodes,
            file.sources,
            file.exposures,
            file.metrics,
            file.semantic_models,
            file.saved_queries,
            file.unit_tests,
            file.functions,
        ];
        let disabled = file.disabled.into_iter().flat_map(IndexMap::into_values).flatten();
        let (nodes, orphans): (Vec<_>, _) =
            sections.into_iter().flat_map(IndexMap::into_values).map(settle).partition(|node| node.config.is_enabled());
        Ok(Self {
            project_name: file.metadata.project_name.unwrap_or_default(),
            nodes: nodes.into_iter().map(|node| (node.unique_id.clone(), node)).collect(),
            orphans,
            disabled: disabled.filter_map(|node| Node::deserialize(node).ok()).map(settle).collect(),
            macros: file.macros.into_iter().map(|(id, stored)| (id.clone(), Arc::new(stored.named(id)))).collect(),
            docs: file.docs,
            groups: file.groups,
            selectors: file.selectors,
            adapter_type: file.metadata.adapter_type.unwrap_or_default(),
            quoting,
            ..Self::default()
        })
    }
}

impl StoredMacro {
    fn named(self, unique_id: NodeId) -> Macro {
        let Self { name, package_name, original_file_path, macro_sql, depends_on } = self;
        Macro {
            unique_id,
            name,
            package_name,
            original_file_path,
            macro_sql,
            depends_on: depends_on.macros,
            ..Macro::default()
        }
    }
}
