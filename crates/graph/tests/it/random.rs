//! Checks the build's gates against dbt's rule, written out naively, on random graphs.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use siltstone_graph::{Order, Outcome};

use crate::project::{manifest, queue};

type Names = BTreeSet<String>;

/// Parents come before their children.
type Nodes = Vec<(String, Vec<String>)>;

/// Enough tests with several inputs to fill more than one batch of the sweep.
fn nodes() -> impl Strategy<Value = Nodes> {
    let inputs = |count| prop::collection::vec(any::<Index>(), count);
    (prop::collection::vec(inputs(0..4), 1..30), prop::collection::vec(inputs(0..4), 0..400)).prop_map(
        |(models, leaves)| {
            let mut nodes: Nodes = vec![("s0".into(), Vec::new()), ("s1".into(), Vec::new())];
            let pick = |from: &[(String, _)], picks: &[Index]| picks.iter().map(|it| it.get(from).0.clone()).collect();
            for (n, picks) in models.iter().enumerate() {
                nodes.push((format!("m{n}"), pick(&nodes, picks)));
            }
            let readable = nodes.len();
            for (n, picks) in leaves.iter().enumerate() {
                nodes.push((format!("{}{n}", if n % 10 == 0 { "e" } else { "t" }), pick(&nodes[..readable], picks)));
            }
            nodes
        },
    )
}

/// All that each node waits for: a model also waits for every test whose inputs are all among its ancestors.
fn naive_waits(nodes: &Nodes) -> BTreeMap<String, Names> {
    let mut waits = BTreeMap::<String, Names>::new();
    for (name, parents) in nodes {
        let mut all: Names = parents.iter().flat_map(|parent| waits[parent].iter().chain([parent])).cloned().collect();
        for (test, inputs) in nodes.iter().filter(|(test, _)| test.starts_with('t') && name.starts_with('m')) {
            if !inputs.is_empty() && inputs.iter().all(|input| all.contains(input)) {
                all.insert(test.clone());
            }
        }
        waits.insert(name.clone(), all);
    }
    waits
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

    #[test]
    fn a_build_waits_and_skips_exactly_as_dbts_rule_says(nodes in nodes(), luck in prop::collection::vec(0..100, 440)) {
        let with_luck = |range: std::ops::Range<i32>| -> Names {
            nodes.iter().zip(&luck).filter(|(_, luck)| range.contains(luck)).map(|((name, _), _)| name.clone()).collect()
        };
        let (mut unfinished, failing) = (with_luck(0..80), with_luck(0..3));
        let waits = naive_waits(&nodes);
        let mut queue = queue(&manifest(nodes.clone()), Order::Build, |name| unfinished.contains(name));

        let mut running = Vec::new();
        for turn in &luck {
            running.extend(std::iter::from_fn(|| queue.pop()));
            let handed_out: Names = running.iter().map(|ready| ready.node.name.clone()).collect();
            let free: Names = unfinished.iter().filter(|name| waits[*name].is_disjoint(&unfinished)).cloned().collect();
            prop_assert_eq!(handed_out, free);
            if running.is_empty() {
                break;
            }
            let ready = running.swap_remove(*turn as usize * running.len() / 100);
            let name = &ready.node.name;
            prop_assert_eq!(ready.blocked_by.is_some(), !waits[name].is_disjoint(&failing));
            queue.finish(&ready.node, if failing.contains(name) { Outcome::Failed } else { Outcome::Succeeded });
            unfinished.remove(name);
        }
        prop_assert!(queue.is_done() && unfinished.is_empty());
    }
}
