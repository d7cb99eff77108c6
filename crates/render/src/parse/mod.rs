//! Pass 1: from a project's files to its [`Manifest`]. Nothing here connects to a warehouse.
//!
//! Macros, docs blocks and YAML files are read first. Then each file of code is rendered once, on all cores, and its
//! settings are merged with its folder's and its properties'. Last, names are resolved and the whole is checked.

mod check;
mod code;
mod configure;
mod describe;
mod exposure;
mod findings;
mod generic_test;
mod link;
mod macros;
mod patch;
mod pointer;
mod primary_key;
mod properties;
mod python;
mod semantic;
mod setup;
mod source;
mod unit_test;
mod written;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use rayon::prelude::*;
use siltstone_adapters::Warehouse;
use siltstone_core::discover::{SourceFile, discover};
use siltstone_core::manifest::{Doc, Lookup};
use siltstone_core::project::QuotingOverrides;
use siltstone_core::relation::Quoting;
use siltstone_core::{Diagnostics, Manifest, Node, NodeId, Project, Projects};

pub use code::INLINE_NAME;
pub use setup::{Setting, load_profile, load_project, load_project_without_target, load_projects};

use crate::context::{Library, YamlContext};
use findings::Findings;
use properties::{Entry, PropertiesFile};

/// What every step of parsing reads.
struct Parser<'a> {
    projects: &'a Projects,
    warehouse: &'a Warehouse,
    quoting: Quoting,
    library: Arc<Library>,
    files: &'a [SourceFile<'a>],
    properties: &'a [PropertiesFile<'a>],
    docs: Arc<IndexMap<NodeId, Doc>>,
    /// The names that each package's YAML files may use, `doc` among them.
    contexts: HashMap<&'a str, YamlContext>,
    findings: &'a Findings,
}

/// Parses a project and its packages. `inline` is the query of `--inline`, which becomes one more node.
pub fn parse(projects: &Arc<Projects>, setting: &Setting, inline: Option<&str>) -> Result<Manifest, Diagnostics> {
    let findings = &Findings::default();
    let base = setting.base();
    let context_of = |project: &Project| YamlContext::properties(&base, projects, &project.name);
    let files = find_files(projects, setting, findings);
    let (mut macros, (docs, properties)) = rayon::join(
        || macros::read(&files, findings),
        || (Arc::new(describe::read_docs(&files, findings)), properties::read(&files, &context_of, findings)),
    );
    let is_whole = findings.is_clean();
    let parser = Parser {
        projects,
        warehouse: setting.warehouse,
        quoting: projects.root.quoting.over(setting.warehouse.dialect().capabilities().quoting),
        library: Library::new(&base, projects, setting.warehouse, macros.values()),
        files: &files,
        properties: &properties,
        contexts: projects.iter().map(|project| (&*project.name, context_of(project).with_docs(&docs))).collect(),
        docs,
        findings,
    };
    findings.keep(parser.library.check_overrides());
    parser.complete_macros(&mut macros);
    let mut manifest = parser.manifest(inline, is_whole);
    drop(parser);
    properties.into_par_iter().for_each(drop);
    manifest.macros = macros;
    manifest.adapter_type.clone_from(&setting.profile.kind);
    findings.conclude(setting.events).map(|()| manifest)
}

fn find_files<'p>(projects: &'p Projects, setting: &Setting, findings: &Findings) -> Vec<SourceFile<'p>> {
    let jinja_extensions = projects.root.flag("allow_jinja_file_extensions");
    let all: Vec<&Project> = projects.iter().collect();
    let files: Vec<_> = all
        .into_par_iter()
        .filter_map(|project| findings.keep(discover(project, jinja_extensions)))
        .flatten_iter()
        .collect();
    for name in ["catalogs.yml", "osi", "OSI"].into_iter().filter(|name| projects.root.root.join(name).exists()) {
        setting.events.notice(format!("{name} is not supported, and is not read."));
    }
    files
}

impl<'a> Parser<'a> {
    /// `is_whole` says that every file so far could be read, so that a name with no node is really missing.
    fn manifest(&self, inline: Option<&str>, is_whole: bool) -> Manifest {
        let (mut nodes, tests) = self.patched(self.drafts(inline));
        let errors_before = self.findings.error_count();
        let sources = self.sources();
        let entries = [self.unit_tests(&nodes), self.exposures(), self.semantic_layer()];
        let is_whole = is_whole && self.findings.error_count() == errors_before;
        nodes.extend([tests, sources].into_iter().chain(entries).flatten());

        let root = &self.projects.root;
        let lookup = Lookup::new(&root.name, &nodes)
            .own_package_first(root.flag("require_ref_searches_node_package_before_root"));
        let (mut nodes, disabled): (Vec<_>, Vec<_>) = nodes.into_iter().partition(|node| node.config.is_enabled());
        self.link(&mut nodes, &lookup, is_whole);
        self.link_semantic_layer(&mut nodes, &lookup);
        self.name_pointers(&mut nodes);
        primary_key::infer(&mut nodes, &disabled);
        let (orphans, nodes): (Vec<_>, _) = nodes.into_iter().map(Arc::new).partition(|node| !node.config.is_enabled());

        let Quoting { database, schema, identifier } = self.quoting;
        let manifest = Manifest {
            project_name: root.name.clone(),
            nodes: self.by_id(nodes),
            disabled: disabled.into_iter().map(Arc::new).collect(),
            orphans,
            docs: (*self.docs).clone(),
            groups: self.groups(),
            selectors: root.selectors.clone(),
            quoting: QuotingOverrides {
                database: Some(database),
                schema: Some(schema),
                identifier: Some(identifier),
                column: None,
            },
            lookup: OnceLock::from(lookup),
            ..Manifest::default()
        };
        self.check(&manifest);
        manifest
    }

    /// The entries under one top-level key, across all properties files.
    fn entries(&self, key: &'static str) -> Vec<Entry<'a>> {
        self.properties.iter().filter_map(|file| self.findings.keep(file.section(key))).flatten().collect()
    }

    fn project_of(&self, node: &Node) -> &'a Project {
        self.projects.get(&node.package_name).unwrap_or(&self.projects.root)
    }

    fn context_of(&self, project: &Project) -> &YamlContext {
        &self.contexts[&*project.name]
    }
}
