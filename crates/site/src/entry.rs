//! What the page knows about each node.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;
use serde::Serialize;
use siltstone_core::node::NodeKind;
use siltstone_core::run_results::{RunResult, Status};
use siltstone_core::{Json, Node, NodeId, ResourceType};

use crate::{Site, Verification, markdown};

/// A node with a page of its own. Only `description` fields are HTML; all else is text.
#[derive(Serialize)]
pub(crate) struct Entry<'a> {
    id: &'a str,
    name: String,
    kind: ResourceType,
    materialized: Option<&'a str>,
    /// Where it stands in the tree.
    folders: Vec<&'a str>,
    /// `docs: {show: false}` keeps it out of the tree and the search.
    hidden: bool,
    color: Option<&'a Json>,
    description: String,
    facts: Vec<(&'static str, String)>,
    tags: &'a [String],
    parents: &'a [NodeId],
    columns: Vec<Column<'a>>,
    tests: Vec<Test<'a>>,
    source: &'a str,
    compiled: Option<&'a str>,
    incremental: Option<Incremental<'a>>,
    status: Option<Status>,
}

#[derive(Serialize)]
struct Column<'a> {
    name: &'a str,
    data_type: Option<&'a str>,
    description: String,
}

#[derive(Serialize)]
struct Test<'a> {
    name: &'a str,
    /// `unique`, or for a test that is no generic one, its kind.
    check: &'a str,
    column: Option<&'a str>,
    status: Option<Status>,
    failures: Option<i64>,
}

#[derive(Serialize)]
struct Incremental<'a> {
    strategy: &'a str,
    key: Vec<&'a str>,
    on_schema_change: &'a str,
    verified: Option<&'a Verification>,
}

type Results<'a> = HashMap<&'a str, &'a RunResult>;

pub(crate) fn entries<'a>(site: &'a Site) -> Vec<Entry<'a>> {
    use ResourceType::{Operation, SqlOperation, UnitTest};
    let results: Results = site.last_run.iter().flat_map(|run| &run.results).map(|it| (&*it.unique_id, it)).collect();
    let (tests, others): (Vec<&Node>, Vec<&Node>) = site
        .manifest
        .nodes
        .values()
        .map(|node| &**node)
        .filter(|node| !matches!(node.resource_type(), Operation | SqlOperation))
        .partition(|node| matches!(node.resource_type(), ResourceType::Test | UnitTest));
    let mut tests = tests
        .into_iter()
        .flat_map(|test| tested(test).iter().map(|id| (id, Test::of(test, &results))))
        .into_group_map();
    others.into_iter().map(|node| Entry::of(node, site, &results, tests.remove(&node.unique_id))).collect()
}

/// A generic test belongs to the node that declares it, and any other to all that it reads.
fn tested(test: &Node) -> &[NodeId] {
    match &test.kind {
        NodeKind::GenericTest(generic) if generic.attached_node.is_some() => generic.attached_node.as_slice(),
        _ => &test.depends_on.nodes,
    }
}

impl<'a> Test<'a> {
    fn of(node: &'a Node, results: &Results) -> Self {
        let (check, column) = match &node.kind {
            NodeKind::GenericTest(test) => (test.name.as_str(), test.column_name.as_deref()),
            NodeKind::UnitTest(_) => ("unit", None),
            _ => ("singular", None),
        };
        let result = results.get(&*node.unique_id);
        Self {
            name: &node.name,
            check,
            column,
            status: result.map(|it| it.status),
            failures: result.and_then(|it| it.failures),
        }
    }
}

impl<'a> Entry<'a> {
    fn of(node: &'a Node, site: &'a Site, results: &Results, tests: Option<Vec<Test<'a>>>) -> Self {
        let id = &*node.unique_id;
        let section = if node.resource_type() == ResourceType::Source { "sources" } else { "nodes" };
        let stored = &site.catalog[section][id];
        let materialized = node.as_model().map(|_| node.materialized());
        let docs = node.config.get("docs");
        Self {
            id,
            name: display_name(node),
            kind: node.resource_type(),
            materialized,
            folders: folders(node, site),
            hidden: docs.is_some_and(|docs| docs["show"] == false),
            color: docs.and_then(|docs| docs.get("node_color")),
            description: markdown::to_html(&node.description),
            facts: facts(node, stored),
            tags: &node.tags,
            parents: &node.depends_on.nodes,
            columns: columns(node, stored),
            tests: tests.unwrap_or_default(),
            source: &node.raw_code,
            compiled: site.compiled.get(id).map(|sql| sql.trim()),
            incremental: (materialized == Some("incremental")).then(|| Incremental {
                strategy: node.config.str("incremental_strategy").unwrap_or(site.default_strategy),
                key: node.config.strings("unique_key"),
                on_schema_change: node.config.str("on_schema_change").unwrap_or("ignore"),
                verified: site.verified.get(id),
            }),
            status: results.get(id).map(|result| result.status),
        }
    }
}

pub(crate) fn display_name(node: &Node) -> String {
    match (&node.kind, node.fqn.last()) {
        (NodeKind::Source(source), _) => format!("{}.{}", source.source_name, node.name),
        (NodeKind::Model(model), Some(version)) if model.version.is_some() => format!("{}.{version}", node.name),
        _ => node.name.clone(),
    }
}

fn folders<'a>(node: &'a Node, site: &Site) -> Vec<&'a str> {
    let package = (node.package_name != site.manifest.project_name).then_some(["packages", &*node.package_name]);
    let own = match &node.kind {
        NodeKind::Source(source) => vec!["sources", &source.source_name],
        NodeKind::Exposure => vec!["exposures"],
        NodeKind::Metric | NodeKind::SemanticModel | NodeKind::SavedQuery => vec!["semantic layer"],
        _ => node.original_file_path.parent().into_iter().flat_map(Path::iter).filter_map(|it| it.to_str()).collect(),
    };
    package.into_iter().flatten().chain(own).collect()
}

fn facts(node: &Node, stored: &Json) -> Vec<(&'static str, String)> {
    let text = |value: &Json| value.as_str().map(str::to_owned);
    let extra = |key: &str| node.extra.get(key).unwrap_or(&Json::Null);
    let owner = [&extra("owner")["name"], &extra("owner")["email"], &stored["metadata"]["owner"]];
    let facts = [
        ("Relation", node.relation_name.clone()),
        ("File", Some(node.original_file_path.display().to_string())),
        ("Group", node.config.str("group").map(str::to_owned)),
        ("Access", node.config.written("access").and_then(text)),
        ("Contract", node.config.has_contract().then(|| "enforced".to_owned())),
        ("Deprecated on", node.as_model().and_then(|model| model.deprecation_date.clone())),
        ("Owner", owner.into_iter().find_map(text)),
        ("Type", text(extra("type"))),
        ("URL", text(extra("url"))),
    ];
    facts.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

/// The warehouse's columns in its order, and then those that only a properties file knows.
fn columns<'a>(node: &'a Node, stored: &'a Json) -> Vec<Column<'a>> {
    let mut described: HashMap<String, _> = node.columns.values().map(|it| (it.name.to_lowercase(), it)).collect();
    let stored = stored["columns"].as_object().into_iter().flatten().sorted_by_key(|(_, it)| it["index"].as_u64());
    let column = |name, data_type, description| Column { name, data_type, description: markdown::to_html(description) };
    let mut columns = stored
        .map(|(name, stored)| {
            let written = described.remove(&name.to_lowercase()).map(|it| it.description.as_str());
            let description = written.filter(|text| !text.is_empty()).or(stored["comment"].as_str());
            column(name.as_str(), stored["type"].as_str(), description.unwrap_or_default())
        })
        .collect_vec();
    let unbuilt = node.columns.values().filter(|it| described.contains_key(&it.name.to_lowercase()));
    columns.extend(unbuilt.map(|it| column(&it.name, it.data_type.as_deref(), &it.description)));
    columns
}
