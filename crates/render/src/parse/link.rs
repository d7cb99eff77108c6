//! Turns the names that nodes refer to into the edges of the graph.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;
use siltstone_core::manifest::{Lookup, Target, Unresolved};
use siltstone_core::node::NodeKind;
use siltstone_core::{Diagnostic, Json, Node, NodeId, ResourceType, Warning};

use super::Parser;
use super::findings::SHOWN;
use super::written::{self, Call};

/// Everything that `node` asks for by name.
fn targets(node: &Node) -> impl Iterator<Item = Target<'_>> {
    let calls = |field| {
        node.extra.get(field).and_then(Json::as_array).into_iter().flatten().filter_map(|call| {
            let (name, package) = call.as_array()?.split_last()?;
            Some((package.first().and_then(Json::as_str), name.as_str()?))
        })
    };
    let metrics = calls("metrics").map(|(package, name)| Target::Metric(package, name));
    let functions = calls("functions").map(|(package, name)| Target::Function(package, name));
    let sources = node.sources.iter().map(|(source, table)| Target::Source(source, table));
    sources.chain(node.refs.iter().map(Target::Ref)).chain(metrics).chain(functions)
}

/// What linking gives one node.
struct Links {
    parents: Vec<NodeId>,
    is_orphan: bool,
}

impl Parser<'_> {
    /// Fills in `depends_on.nodes`, and disables the tests of what is missing or disabled.
    pub(super) fn link(&self, nodes: &mut [Node], lookup: &Lookup, is_whole: bool) {
        let models: HashMap<&str, &Node> =
            nodes.iter().filter(|node| node.is_refable()).map(|node| (&*node.unique_id, node)).collect();
        let links: Vec<Links> = nodes.par_iter().map(|node| self.links(node, lookup, &models, is_whole)).collect();
        for (node, links) in nodes.iter_mut().zip(links) {
            node.depends_on.nodes.extend(links.parents);
            if links.is_orphan {
                node.config.set("enabled", false);
            }
        }
    }

    fn links(&self, node: &Node, lookup: &Lookup, models: &HashMap<&str, &Node>, is_whole: bool) -> Links {
        let mut links = Links { parents: Vec::new(), is_orphan: false };
        for target in targets(node) {
            match lookup.resolve(&node.package_name, target) {
                Ok(id) => {
                    if let Some(parent) = models.get(&**id) {
                        self.check_access(node, parent, target);
                    }
                    links.parents.push(id.clone());
                }
                Err(why @ (Unresolved::Missing | Unresolved::Disabled))
                    if node.resource_type() == ResourceType::Test =>
                {
                    links.is_orphan = true;
                    // Disabling a model is the usual way to drop its tests, so dbt says nothing of that.
                    let event = match (&why, target) {
                        (Unresolved::Missing, _) => Warning::NodeNotFoundOrDisabled,
                        (_, Target::Ref(_)) => continue,
                        _ => Warning::InvalidDisabledTargetInTestNode,
                    };
                    self.findings.warn(event, Lookup::cause(node, target, &why));
                }
                // What a file that could not be read would have defined is not known to be missing.
                Err(Unresolved::Missing) if !is_whole && may_be_in_yaml(target, &node.package_name, lookup) => {}
                Err(why) => self.findings.error(self.unresolved(node, lookup, target, &why)),
            }
        }
        if refers_to_itself_when_incremental(node, lookup) {
            links.parents.push(node.unique_id.clone());
        }
        if links.parents.len() > 1 {
            links.parents = links.parents.into_iter().unique().collect();
        }
        links
    }

    fn unresolved(&self, node: &Node, lookup: &Lookup, target: Target, why: &Unresolved) -> Diagnostic {
        // Looking for a likely slip costs a pass over all names, so it is spent only on errors that can be shown.
        let error = if self.findings.error_count() < 4 * SHOWN {
            lookup.explain(node, target, why)
        } else {
            Diagnostic::compilation(Lookup::cause(node, target, why))
        };
        self.locate_in_code(node, error, offset_of(node, target))
    }

    fn check_access(&self, node: &Node, parent: &Node, target: Target) {
        let root = &self.projects.root;
        if node.package_name != root.name
            && parent.package_name == root.name
            && matches!(target, Target::Ref(wanted) if wanted.package.is_none())
            && !root.flag("require_ref_searches_node_package_before_root")
        {
            let message = format!(
                "The node '{}' in package '{}' depends on the root project node '{}'. \
                 This may lead to unexpected cycles downstream.",
                node.name, node.package_name, parent.unique_id
            );
            self.findings.warn(Warning::PackageNodeDependsOnRootProjectNode, message);
        }
        if parent.as_model().is_none() || matches!(node.kind, NodeKind::SqlOperation) {
            return;
        }
        let is_restricted = node.package_name != parent.package_name && self.project_of(parent).restrict_access;
        let scope = match parent.config.written("access").and_then(Json::as_str).unwrap_or("protected") {
            "private" if is_restricted || node.group().is_none() || node.group() != parent.group() => {
                format!("private to the '{}' group", parent.group().unwrap_or_default())
            }
            "protected" if is_restricted => format!("protected to the '{}' package", parent.package_name),
            _ => return,
        };
        let error = Diagnostic::parsing(format!(
            "Node {} attempted to reference node {}, which is not allowed because the referenced node is {scope}.",
            node.unique_id, parent.unique_id
        ));
        self.findings.error(self.locate_in_code(
            node,
            error.hint("Widen its `access`, or join its group."),
            offset_of(node, target),
        ));
    }
}

/// Sources, metrics and versions are defined in YAML.
fn may_be_in_yaml(target: Target, package: &str, lookup: &Lookup) -> bool {
    let Target::Ref(wanted) = target else { return true };
    let has_version = |number| {
        let file = siltstone_core::node::Ref { name: format!("{}_v{number}", wanted.name), ..wanted.clone() };
        lookup.resolve(package, Target::Ref(&file)).is_ok()
    };
    wanted.version.is_some() || (0..10).any(has_version)
}

/// Where the node's own code asks for `target`. A macro may have asked instead.
fn offset_of(node: &Node, target: Target) -> Option<usize> {
    let (function, name) = match target {
        Target::Ref(wanted) => ("ref", wanted.name.as_str()),
        Target::Source(_, table) => ("source", table),
        Target::Metric(_, name) => ("metric", name),
        Target::Function(_, name) => ("function", name),
    };
    let is_it =
        |site: &written::Site| Call::read(site.text).is_some_and(|call| call.args.last().is_some_and(|it| it == name));
    written::sites(&node.raw_code, function).find(is_it).map(|site| site.offset).or_else(|| node.raw_code.find(name))
}

/// The first pass does not enter the incremental block, so without this the cycle would show only on the second run.
fn refers_to_itself_when_incremental(node: &Node, lookup: &Lookup) -> bool {
    let code = &*node.raw_code;
    let is_itself = |site: written::Site| {
        let wanted = Call::read(site.text).and_then(|call| call.as_ref_call());
        wanted.is_some_and(|wanted| lookup.resolve(&node.package_name, Target::Ref(&wanted)) == Ok(&node.unique_id))
    };
    code.contains("is_incremental")
        && code.contains(&node.name)
        && node.materialized() == "incremental"
        && written::sites(code, "ref").filter(|site| site.is_incremental_only).any(is_itself)
}
