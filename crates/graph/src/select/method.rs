//! The selector methods that look only at the current manifest.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use itertools::Itertools;
use siltstone_core::node::NodeKind;
use siltstone_core::{Diagnostic, Json, Node, ResourceType};
use strum::VariantArray;

use super::pattern::{FqnPattern, PathPattern, Wildcard};
use crate::dag::{Dag, NodeSet};

/// What stands before the colon of a criterion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Method {
    Access,
    Config,
    Exposure,
    File,
    Fqn,
    Group,
    Metric,
    Package,
    Path,
    ResourceType,
    Result,
    SavedQuery,
    Selector,
    SemanticModel,
    Source,
    SourceStatus,
    State,
    Tag,
    TestName,
    TestType,
    UnitTest,
    Version,
}

/// The nodes by the parts of their `fqn`. Orchestrators name thousands of nodes in one command.
pub(super) struct FqnIndex<'m> {
    by_part: HashMap<&'m str, Vec<usize>>,
    /// These also answer to `name_v2`, which is none of their parts.
    versioned: Vec<usize>,
}

impl<'m> FqnIndex<'m> {
    pub fn new(dag: &Dag<'m>) -> Self {
        let parts = |index| dag.node(index).fqn.iter().flat_map(|it| it.split('.')).map(move |part| (part, index));
        Self {
            by_part: (0..dag.len()).flat_map(parts).into_group_map(),
            versioned: dag.filter(is_versioned).ones().collect(),
        }
    }

    pub fn select(&self, dag: &Dag, value: &str) -> NodeSet {
        let pattern = FqnPattern::new(value);
        let matches = |node: &Node| {
            node.resource_type() != ResourceType::Source && pattern.matches(&node.fqn, is_versioned(node))
        };
        let Some(part) = pattern.required_part() else { return dag.filter(matches) };
        let candidates = self.by_part.get(part).into_iter().flatten().chain(&self.versioned);
        let mut selected = dag.empty_set();
        selected.extend(candidates.copied().filter(|&index| matches(dag.node(index))));
        selected
    }
}

fn is_versioned(node: &Node) -> bool {
    node.as_model().is_some_and(|model| model.version.is_some())
}

/// The nodes for which one of `names` matches the value.
pub(super) fn wildcard<'m, Names>(dag: &Dag<'m>, value: &str, names: impl Fn(&'m Node) -> Names) -> NodeSet
where
    Names: IntoIterator<Item: AsRef<str>>,
{
    let pattern = Wildcard::new(value);
    dag.filter(|node| names(node).into_iter().any(|name| pattern.matches(name.as_ref())))
}

pub(super) fn file_names(node: &Node) -> impl Iterator<Item = &str> {
    let path = &node.original_file_path;
    [path.file_name(), path.file_stem()].into_iter().filter_map(|name| name?.to_str())
}

pub(super) fn group(node: &Node) -> Option<&str> {
    node.config.str("group").filter(|_| node.resource_type() == ResourceType::Metric || is_from_code(node))
}

pub(super) fn test_name(node: &Node) -> Option<&str> {
    match &node.kind {
        NodeKind::GenericTest(test) => Some(&test.name),
        NodeKind::UnitTest(_) => Some(&node.name),
        _ => None,
    }
}

/// Whether it is one of the manifest's `nodes` or `functions`, as opposed to what only YAML declares.
pub(crate) fn is_from_code(node: &Node) -> bool {
    use ResourceType::{Analysis, Function, Model, Operation, Seed, Snapshot, SqlOperation, Test};
    matches!(node.resource_type(), Function | Model | Seed | Snapshot | Test | Analysis | Operation | SqlOperation)
}

/// A model's `access`.
pub(crate) fn access(node: &Node) -> Option<&str> {
    (node.resource_type() == ResourceType::Model).then(|| node.config.str("access").unwrap_or("protected"))
}

pub(super) fn source(dag: &Dag, value: &str) -> Result<NodeSet, Diagnostic> {
    let [package, source, table] = match value.split('.').collect_vec()[..] {
        [source] => ["*", source, "*"],
        [source, table] => ["*", source, table],
        [package, source, table] => [package, source, table],
        _ => return Err(invalid("source", value, &["source", "source.table", "package.source.table"])),
    }
    .map(Wildcard::new);
    Ok(dag.filter(|node| {
        matches!(&node.kind, NodeKind::Source(it) if source.matches(&it.source_name))
            && package.matches(&node.package_name)
            && table.matches(&node.name)
    }))
}

/// `exposure:`, `metric:` and the others that take a name, with or without its package.
pub(super) fn named(dag: &Dag, kind: ResourceType, value: &str) -> Result<NodeSet, Diagnostic> {
    let [package, name] = match value.split('.').collect_vec()[..] {
        [name] => ["*", name],
        [package, name] => [package, name],
        _ => return Err(invalid(kind.into(), value, &["name", "package.name"])),
    }
    .map(Wildcard::new);
    Ok(dag
        .filter(|node| node.resource_type() == kind && package.matches(&node.package_name) && name.matches(&node.name)))
}

/// dbt finds the paths in the root project, and then takes the nodes of any package that lie at one of them.
pub(super) fn path(dag: &Dag, value: &str) -> NodeSet {
    fn paths(node: &Node) -> impl Iterator<Item = &Path> {
        let properties = node.patch_path.as_deref().and_then(|path| path.split_once("://"));
        node.original_file_path.ancestors().chain(properties.map(|(_, path)| Path::new(path)))
    }
    let pattern = PathPattern::new(value);
    let own_nodes = dag.manifest.nodes.values().filter(|node| node.package_name == dag.manifest.project_name);
    let found: HashSet<&Path> = own_nodes.flat_map(|node| paths(node)).filter(|path| pattern.matches(path)).collect();
    dag.filter(|node| paths(node).any(|path| found.contains(path)))
}

pub(super) fn config(dag: &Dag, keys: &[String], wanted: &Json) -> NodeSet {
    let ignores_case = keys == ["severity"];
    let is_wanted = |value: &Json| match (wanted.as_str(), value) {
        (Some(wanted), Json::Bool(value)) => wanted.eq_ignore_ascii_case(if *value { "true" } else { "false" }),
        (Some(wanted), Json::String(value)) if ignores_case => wanted.eq_ignore_ascii_case(value),
        _ => wanted == value,
    };
    dag.filter(|node| {
        let is_configurable = is_from_code(node) || node.resource_type() == ResourceType::Source;
        let value = keys
            .split_first()
            .and_then(|(key, inner)| inner.iter().try_fold(node.config.get(key)?, |value, key| value.get(key)));
        is_configurable
            && match value {
                Some(Json::Array(items)) => items.iter().any(is_wanted),
                other => other.is_some_and(is_wanted),
            }
    })
}

pub(super) fn resource_type(dag: &Dag, value: &str) -> Result<NodeSet, Diagnostic> {
    let kind: ResourceType = value
        .parse()
        .map_err(|_| invalid("resource_type", value, &ResourceType::VARIANTS.iter().map(Into::into).collect_vec()))?;
    Ok(dag.filter(|node| node.resource_type() == kind))
}

pub(super) fn test_type(dag: &Dag, value: &str) -> Result<NodeSet, Diagnostic> {
    Ok(match value {
        "generic" | "schema" => dag.filter(|node| matches!(node.kind, NodeKind::GenericTest(_))),
        "singular" => dag.filter(|node| matches!(node.kind, NodeKind::SingularTest)),
        "data" => dag.filter(|node| node.resource_type() == ResourceType::Test),
        "unit" => dag.filter(|node| node.resource_type() == ResourceType::UnitTest),
        _ => return Err(invalid("test type", value, &["generic", "singular", "unit", "data"])),
    })
}

pub(super) fn version(dag: &Dag, value: &str) -> Result<NodeSet, Diagnostic> {
    let wanted = match value {
        "latest" => Some(Ordering::Equal),
        "prerelease" => Some(Ordering::Greater),
        "old" => Some(Ordering::Less),
        "none" => None,
        _ => return Err(invalid("version type", value, &["latest", "prerelease", "old", "none"])),
    };
    Ok(dag.filter(|node| {
        let NodeKind::Model(model) = &node.kind else { return false };
        let versions = model.version.as_ref().zip(model.latest_version.as_ref());
        versions.map(|(version, latest)| compare_versions(version, latest)) == wanted
    }))
}

/// As numbers where both are, and otherwise as text.
fn compare_versions(left: &Json, right: &Json) -> Ordering {
    let [left, right] = [left, right].map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
    match (left.parse::<f64>(), right.parse::<f64>()) {
        (Ok(left), Ok(right)) => left.total_cmp(&right),
        _ => left.cmp(&right),
    }
}

/// A value that a method does not take.
pub(crate) fn invalid(method: &str, value: &str, expected: &[&str]) -> Diagnostic {
    Diagnostic::runtime(format!("Invalid {method} selector \"{value}\": expected one of {}", expected.join(", ")))
        .did_you_mean(value, expected.iter().copied())
}
