//! Builds small manifests, and plays runs of them.

use std::sync::Arc;

use siltstone_core::node::NodeKind;
use siltstone_core::{Manifest, Node};
use siltstone_graph::{Dag, Order, Outcome, Plan, Queue};

/// A manifest in which a node's first letter gives its kind: `t`est, `u`nit test, `s`ource, `e`xposure, or a model.
pub fn manifest<Name: AsRef<str>>(nodes: impl IntoIterator<Item = (Name, Vec<Name>)>) -> Manifest {
    let mut manifest = Manifest::default();
    for (name, parents) in nodes {
        let name = name.as_ref();
        let kind = match &name[..1] {
            "t" => NodeKind::SingularTest,
            "u" => NodeKind::UnitTest(Box::default()),
            "s" => NodeKind::Source(Box::default()),
            "e" => NodeKind::Exposure,
            _ => NodeKind::Model(Box::default()),
        };
        let mut node = Node::new(kind, &"shop".into(), name);
        node.unique_id = name.into();
        node.depends_on.nodes = parents.iter().map(|parent| parent.as_ref().into()).collect();
        manifest.nodes.insert(node.unique_id.clone(), Arc::new(node));
    }
    manifest
}

/// A manifest from `child:parent,parent` words.
pub fn written(words: &str) -> Manifest {
    manifest(words.split_whitespace().map(|word| {
        word.split_once(':').map_or((word, Vec::new()), |(name, parents)| (name, parents.split(',').collect()))
    }))
}

pub fn queue(manifest: &Manifest, order: Order, is_selected: impl Fn(&str) -> bool) -> Queue {
    let dag = Dag::new(manifest).unwrap();
    Queue::new(Plan::new(&dag, &dag.select_where(|node| is_selected(&node.name)), order))
}

/// Runs one node at a time. A skipped node shows as `name<cause`.
pub fn play(mut queue: Queue, failing: &str) -> Vec<String> {
    let mut played = Vec::new();
    while let Some(ready) = queue.pop() {
        let name = &ready.node.name;
        played.push(ready.blocked_by.map_or_else(|| name.clone(), |cause| format!("{name}<{}", cause.name)));
        queue.finish(&ready.node, if name == failing { Outcome::Failed } else { Outcome::Succeeded });
    }
    assert!(queue.is_done());
    played
}
