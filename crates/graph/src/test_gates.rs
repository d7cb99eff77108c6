//! Which nodes wait for which data tests in `dbt build`.
//!
//! dbt's rule: a node waits for a test when everything that the test reads is among the node's ancestors. Written
//! out as edges, that is quadratic. Here the tests that read the same nodes share one [`Gate`], and a gate holds
//! back only the first nodes that the rule covers; their descendants wait through them.

use std::collections::BTreeMap;

use itertools::Itertools;
use siltstone_core::ResourceType;

use crate::dag::{Dag, NodeSet};

/// Tests that read the same nodes, and the first nodes that must wait for them.
pub(crate) struct Gate {
    pub tests: Vec<usize>,
    pub holds: Vec<usize>,
}

/// One bit for each of the gates that a sweep handles together.
type Mask = u128;

/// The gates of the selected tests. A test that is not selected adds no order that the graph lacks.
pub(crate) fn gates(dag: &Dag, selected: &NodeSet) -> Vec<Gate> {
    let mut tests_by_inputs = BTreeMap::<Vec<usize>, Vec<usize>>::new();
    for test in selected.ones().filter(|&index| dag.node(index).resource_type() == ResourceType::Test) {
        tests_by_inputs.entry(dag.parents(test).collect()).or_default().push(test);
    }
    let can_wait = dag.filter(|node| {
        use ResourceType::{Analysis, Function, Model, Operation, Seed, Snapshot};
        matches!(node.resource_type(), Function | Model | Seed | Snapshot | Analysis | Operation)
    });

    let mut gates = Vec::new();
    let mut joint = Vec::new();
    for (inputs, tests) in tests_by_inputs {
        match inputs[..] {
            [] => {}
            [input] => gates.push(Gate { tests, holds: dag.children(input).filter(|&it| can_wait[it]).collect() }),
            _ => joint.push((inputs, tests)),
        }
    }
    if !joint.is_empty() {
        let sweep = Sweep::new(dag, &can_wait);
        // A batch costs as many passes as its widest test has inputs, so like goes with like.
        joint.sort_by_cached_key(|(inputs, _)| (inputs.len(), sweep.first_position(inputs)));
        for batch in joint.chunks(Mask::BITS as usize) {
            let holds = sweep.first_common_descendants(&batch.iter().map(|(inputs, _)| &inputs[..]).collect_vec());
            gates.extend(batch.iter().zip(holds).map(|((_, tests), holds)| Gate { tests: tests.clone(), holds }));
        }
    }
    gates.retain(|gate| !gate.holds.is_empty());
    gates
}

/// The graph without its tests, laid out in topological order so that a pass reads memory front to back.
struct Sweep {
    /// The node at each position, or `None` for one that never waits, such as a source.
    waiting: Vec<Option<usize>>,
    position_of: Vec<usize>,
    /// Edges between positions, sorted by parent.
    edges: Vec<(usize, usize)>,
}

impl Sweep {
    fn new(dag: &Dag, can_wait: &NodeSet) -> Self {
        let is_kept = |&index: &usize| can_wait[index] || dag.children(index).next().is_some();
        let kept = dag.order.iter().copied().filter(is_kept).collect_vec();
        let mut position_of = vec![0; dag.len()];
        for (position, &index) in kept.iter().enumerate() {
            position_of[index] = position;
        }
        let edges = kept
            .iter()
            .flat_map(|&parent| dag.children(parent).filter(is_kept).map(move |child| (parent, child)))
            .map(|(parent, child)| (position_of[parent], position_of[child]))
            .collect();
        Self { waiting: kept.into_iter().map(|index| can_wait[index].then_some(index)).collect(), position_of, edges }
    }

    fn first_position(&self, nodes: &[usize]) -> usize {
        nodes.iter().map(|&index| self.position_of[index]).min().unwrap_or_default()
    }

    /// For each set of inputs, the nodes that descend from all of them and have no parent that does.
    fn first_common_descendants(&self, sets: &[&[usize]]) -> Vec<Vec<usize>> {
        let start = sets.iter().map(|inputs| self.first_position(inputs)).min().unwrap_or_default();
        let edges = &self.edges[self.edges.partition_point(|&(parent, _)| parent < start)..];

        let mut below_all = vec![Mask::MAX; self.waiting.len()];
        for nth in 0..sets.iter().map(|inputs| inputs.len()).max().unwrap_or_default() {
            let mut marked: Vec<Mask> = vec![0; self.waiting.len()];
            for (bit, inputs) in sets.iter().enumerate() {
                marked[self.position_of[inputs[nth % inputs.len()]]] |= 1 << bit;
            }
            let below = spread(edges, &marked);
            below_all.iter_mut().zip(below).for_each(|(all, one)| *all &= one);
        }

        let already_held = spread(edges, &below_all);
        let mut firsts = vec![Vec::new(); sets.len()];
        for (position, node) in self.waiting.iter().enumerate().skip(start) {
            let Some(node) = node else { continue };
            let mut bits = below_all[position] & !already_held[position];
            while bits != 0 {
                firsts[bits.trailing_zeros() as usize].push(*node);
                bits &= bits - 1;
            }
        }
        firsts
    }
}

/// For each position, the marks of its ancestors.
fn spread(edges: &[(usize, usize)], marks: &[Mask]) -> Vec<Mask> {
    let mut inherited = vec![0; marks.len()];
    for &(parent, child) in edges {
        inherited[child] |= inherited[parent] | marks[parent];
    }
    inherited
}
