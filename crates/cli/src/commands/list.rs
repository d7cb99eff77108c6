//! `dbt ls`: the selected nodes as selectors, names, paths, JSON or a Mermaid diagram.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use siltstone_core::node::NodeKind;
use siltstone_core::{Json, Node, ResourceType, Warning};
use siltstone_graph::Dag;

use super::Ending;
use super::compile::versioned_name;
use crate::Exit;
use crate::context::Context;
use crate::workspace::Workspace;

const KINDS: &[ResourceType] = {
    use ResourceType::*;
    &[Model, Snapshot, Seed, Test, UnitTest, Source, Exposure, Metric, SavedQuery, SemanticModel, Function, Analysis]
};

const DEFAULT_KEYS: [&str; 10] = [
    "name",
    "resource_type",
    "package_name",
    "original_file_path",
    "unique_id",
    "source_name",
    "alias",
    "config",
    "tags",
    "depends_on",
];

pub fn run(context: &Context) -> Ending {
    let workspace = Workspace::load(context)?;
    let dag = Dag::new(&workspace.manifest)?;
    let nodes = workspace.select(&dag, KINDS)?.iter().sorted_by_key(|node| &node.unique_id).collect_vec();
    if nodes.is_empty() {
        context.events.warn(Warning::NoNodesSelected, "No nodes selected!")?;
    }
    let (args, reporter) = (&context.args, &context.reporter);
    let print = |spell: &dyn Fn(&Node) -> String| nodes.iter().for_each(|node| reporter.print(spell(node)));
    match args.output.as_deref() {
        Some("name") => print(&search_name),
        Some("path") => print(&|node| node.original_file_path.display().to_string()),
        Some("json") => print(&|node| fields(node, &args.output_keys).to_string()),
        Some("mermaid") => reporter.print(mermaid(&nodes)),
        _ => print(&selector),
    }
    if !args.output_keys.is_empty() && args.output.as_deref() != Some("json") {
        context.events.notice("--output-keys has no effect without --output json.");
    }
    workspace.write_manifest(&[])?;
    Ok(Exit::Success)
}

fn search_name(node: &Node) -> String {
    match &node.kind {
        NodeKind::Source(source) => format!("{}.{}", source.source_name, node.name),
        _ => versioned_name(node),
    }
}

/// The `--select` value for exactly this node.
fn selector(node: &Node) -> String {
    use ResourceType::{Analysis, Function, Model, Seed, Snapshot, Test};
    match node.resource_type() {
        Model | Snapshot | Seed | Test | Function | Analysis => node.fqn.join("."),
        kind => format!("{kind}:{}.{}", node.package_name, search_name(node)),
    }
}

/// The node's fields of these names, where `config.tags` reaches into `config`.
fn fields(node: &Node, keys: &[String]) -> Json {
    let field = |key: &str| {
        let mut steps = key.split('.');
        let first = node.field(steps.next()?)?;
        Some((key.to_owned(), steps.try_fold(&first, |value, step| value.get(step))?.clone()))
    };
    match keys {
        [] => DEFAULT_KEYS.into_iter().filter_map(field).collect(),
        _ => keys.iter().flat_map(|keys| keys.split_whitespace()).filter_map(field).collect(),
    }
}

/// A flowchart of the nodes. Tests would crowd it, so they appear only if nothing else is selected.
fn mermaid(nodes: &[&Arc<Node>]) -> String {
    let is_test = |node: &Node| matches!(node.resource_type(), ResourceType::Test | ResourceType::UnitTest);
    let only_tests = nodes.iter().all(|node| is_test(node));
    let nodes = nodes.iter().filter(|node| only_tests || !is_test(node)).collect_vec();
    let numbers: HashMap<_, _> = nodes.iter().enumerate().map(|(number, node)| (&node.unique_id, number)).collect();

    let boxes = nodes.iter().enumerate().map(|(number, node)| {
        let (open, close) = match node.resource_type() {
            ResourceType::Source | ResourceType::Seed => ("[(", ")]"),
            ResourceType::Model if node.materialized() == "incremental" => ("[[", "]]"),
            ResourceType::Model | ResourceType::Snapshot => ("[", "]"),
            _ => ("([", "])"),
        };
        format!("  n{number}{open}\"{}\"{close}", mermaid_text(&search_name(node)))
    });
    let arrows = nodes.iter().enumerate().flat_map(|(child, node)| {
        let parents = node.depends_on.nodes.iter().filter_map(|parent| numbers.get(parent));
        parents.map(move |parent| format!("  n{parent} --> n{child}"))
    });
    ["flowchart LR".to_owned()].into_iter().chain(boxes).chain(arrows).join("\n")
}

/// Text in which Mermaid can find no markup.
fn mermaid_text(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_.- ".contains(letter);
    text.chars().map(|letter| if is_plain(letter) { letter.into() } else { format!("#{};", letter as u32) }).collect()
}
