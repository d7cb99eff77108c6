//! The order in which a selection must run.

use std::collections::HashMap;
use std::sync::Arc;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Topo, Walker};
use siltstone_core::{Node, ResourceType};

use crate::dag::{Dag, NodeSet};
use crate::{Selection, test_gates};

/// What a node waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Its ancestors.
    Dependencies,
    /// Its ancestors, their data tests and its own unit tests, as in `dbt build`.
    Build,
    /// Nothing, as in `dbt clone`.
    Independent,
}

/// A vertex of a plan: a node to run, or a junction that only passes order and failures on.
///
/// Nodes that are not selected stay as junctions. Removing them would multiply the edges.
pub(crate) type Step = Option<Arc<Node>>;

/// The selected nodes and all that orders them.
#[derive(Debug)]
pub struct Plan {
    pub(crate) steps: DiGraph<Step, ()>,
}

impl Plan {
    /// Orders a selection. Order holds through the nodes that it leaves out.
    pub fn new(dag: &Dag, selection: &Selection, order: Order) -> Self {
        let selected = &selection.set;
        let mut plan = Self { steps: DiGraph::with_capacity(dag.len(), dag.graph.edge_count()) };
        for index in 0..dag.len() {
            plan.steps.add_node(selected[index].then(|| dag.node(index).clone()));
        }
        match order {
            Order::Dependencies => {
                for edge in dag.graph.raw_edges() {
                    plan.steps.add_edge(edge.source(), edge.target(), ());
                }
            }
            Order::Build => plan.link_build(dag, selected),
            Order::Independent => {}
        }
        plan
    }

    /// The chain of nodes, each waiting for the one before, whose durations add up to the most.
    pub fn critical_path(&self, duration: impl Fn(&Node) -> f64) -> Vec<&Arc<Node>> {
        let mut ends = vec![0.0; self.steps.node_count()];
        let latest = |steps: &mut dyn Iterator<Item = NodeIndex>, ends: &[f64]| {
            steps.max_by(|a, b| ends[a.index()].total_cmp(&ends[b.index()]))
        };
        let parents = |step| self.steps.neighbors_directed(step, Direction::Incoming);
        for step in Topo::new(&self.steps).iter(&self.steps) {
            let start = latest(&mut parents(step), &ends).map_or(0.0, |parent| ends[parent.index()]);
            ends[step.index()] = start + self.steps[step].as_deref().map_or(0.0, &duration);
        }
        let last = latest(&mut self.steps.node_indices(), &ends);
        let backwards = std::iter::successors(last, |&step| latest(&mut parents(step), &ends));
        let mut path: Vec<_> = backwards.filter_map(|step| self.steps[step].as_ref()).collect();
        path.reverse();
        path
    }

    fn link_build(&mut self, dag: &Dag, selected: &NodeSet) {
        // All that a model with unit tests waits for arrives at an entrance, which its unit tests wait for too.
        let mut entrances = HashMap::new();
        let mut moved = dag.empty_set();
        for test in selected.ones().filter(|&index| dag.node(index).resource_type() == ResourceType::UnitTest) {
            let tested = dag.node(test).depends_on.nodes.first().and_then(|id| dag.manifest.nodes.get_index_of(id));
            if let Some(model) = tested.filter(|&model| selected[model]) {
                let entrance = *entrances.entry(model).or_insert_with(|| self.junction());
                self.link(entrance, test);
                self.link(test, model);
                moved.insert(test);
            }
        }
        let entrance_of = |index: usize| entrances.get(&index).copied().unwrap_or(index);

        for child in moved.zeroes() {
            dag.parents(child).for_each(|parent| self.link(parent, entrance_of(child)));
        }
        for gate in test_gates::gates(dag, selected) {
            let junction = self.junction();
            gate.tests.into_iter().for_each(|test| self.link(test, junction));
            gate.holds.into_iter().for_each(|held| self.link(junction, entrance_of(held)));
        }
    }

    fn junction(&mut self) -> usize {
        self.steps.add_node(None).index()
    }

    fn link(&mut self, first: usize, then: usize) {
        self.steps.add_edge(NodeIndex::new(first), NodeIndex::new(then), ());
    }
}
