//! The manifest's nodes and their dependencies, as a graph that is known to have no cycle.

use std::collections::HashMap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use petgraph::Direction;
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use siltstone_core::{Diagnostic, Manifest, Node};

/// A set of nodes, by their position in the manifest.
pub(crate) type NodeSet = FixedBitSet;

/// A project's graph. Edges lead from parent to child, and a node's index is its position in the manifest.
#[derive(Debug)]
pub struct Dag<'m> {
    pub(crate) manifest: &'m Manifest,
    pub(crate) graph: DiGraph<(), ()>,
    /// Parents before children.
    pub(crate) order: Vec<usize>,
}

impl<'m> Dag<'m> {
    /// Links the manifest's nodes, and refuses a cycle with its path.
    pub fn new(manifest: &'m Manifest) -> Result<Self, Diagnostic> {
        let mut graph = DiGraph::with_capacity(manifest.nodes.len(), manifest.nodes.len());
        for _ in &manifest.nodes {
            graph.add_node(());
        }
        for (child, node) in manifest.nodes.values().enumerate() {
            let parents = node.depends_on.nodes.iter().map(|id| {
                manifest.nodes.get_index_of(id).ok_or_else(|| {
                    Diagnostic::compilation(format!("'{}' depends on '{id}' which is not in the graph", node.unique_id))
                        .in_file(&node.original_file_path)
                })
            });
            for parent in parents.collect::<Result<Vec<_>, _>>()?.into_iter().sorted_unstable().dedup() {
                graph.add_edge(NodeIndex::new(parent), NodeIndex::new(child), ());
            }
        }
        let mut dag = Self { manifest, graph, order: Vec::new() };
        let order = toposort(&dag.graph, None).map_err(|_| dag.cycle_error())?;
        dag.order = order.into_iter().map(NodeIndex::index).collect();
        Ok(dag)
    }

    pub(crate) fn len(&self) -> usize {
        self.manifest.nodes.len()
    }

    pub(crate) fn node(&self, index: usize) -> &'m Arc<Node> {
        &self.manifest.nodes[index]
    }

    pub(crate) fn parents(&self, index: usize) -> impl Iterator<Item = usize> {
        self.neighbors(index, Direction::Incoming)
    }

    pub(crate) fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        self.neighbors(index, Direction::Outgoing)
    }

    fn neighbors(&self, index: usize, direction: Direction) -> impl Iterator<Item = usize> {
        self.graph.neighbors_directed(NodeIndex::new(index), direction).map(NodeIndex::index)
    }

    pub(crate) fn empty_set(&self) -> NodeSet {
        NodeSet::with_capacity(self.len())
    }

    /// The nodes that pass a test.
    pub(crate) fn filter(&self, mut keep: impl FnMut(&'m Node) -> bool) -> NodeSet {
        let mut set = self.empty_set();
        set.extend(self.manifest.nodes.values().positions(|node| keep(node)));
        set
    }

    /// `start` and all that lies at most `depth` steps from it.
    pub(crate) fn reach(&self, start: &NodeSet, direction: Direction, depth: usize) -> NodeSet {
        let mut reached = start.clone();
        let mut layer = start.ones().collect_vec();
        for _ in 0..depth {
            if layer.is_empty() {
                break;
            }
            let next = layer.into_iter().flat_map(|index| self.neighbors(index, direction));
            layer = next.filter(|&index| !reached.put(index)).collect();
        }
        reached
    }

    fn cycle_error(&self) -> Diagnostic {
        let cycle = kosaraju_scc(&self.graph).iter().find_map(|component| self.cycle_within(component));
        let nodes = cycle.unwrap_or_default().into_iter().map(|index| self.node(index)).collect_vec();
        let path = nodes.iter().chain(nodes.first()).map(|node| &node.unique_id).join(" --> ");
        let error = Diagnostic::compilation(format!("Found a cycle: {path}"));
        match nodes[..] {
            [] => error,
            [node] => error
                .in_file(&node.original_file_path)
                .hint("A model cannot ref() itself. To read the rows that it has already stored, write {{ this }}."),
            [node, ..] => error.in_file(&node.original_file_path).hint("Remove one ref() on this path."),
        }
    }

    /// Inside a strongly connected component every walk comes back to a node that it has passed.
    fn cycle_within(&self, component: &[NodeIndex]) -> Option<Vec<usize>> {
        let members = component.iter().map(|index| index.index()).sorted_unstable().collect_vec();
        let mut path = Vec::new();
        let mut positions = HashMap::new();
        let mut current = *members.first()?;
        loop {
            if let Some(start) = positions.insert(current, path.len()) {
                return Some(path.split_off(start));
            }
            path.push(current);
            current = self.children(current).filter(|child| members.binary_search(child).is_ok()).min()?;
        }
    }
}
