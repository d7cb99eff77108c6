//! What runs when, and what a failure holds back.

use std::sync::Arc;

use siltstone_graph::{Dag, Order, Plan};

use crate::project::{manifest, play, queue, written};

fn run(nodes: &str, order: Order, failing: &str) -> String {
    play(queue(&written(nodes), order, |_| true), failing).join(" ")
}

#[test]
fn a_cycle_is_refused_with_only_its_own_path() {
    let error = Dag::new(&written("a b:a,d c:b d:c f:d")).unwrap_err();
    assert_eq!(error.cause, "Found a cycle: b --> c --> d --> b");
}

#[test]
fn a_ref_to_itself_points_to_this() {
    let error = Dag::new(&written("a b:a,b")).unwrap_err();
    assert_eq!(error.cause, "Found a cycle: b --> b");
    assert!(error.to_string().contains("{{ this }}"));
}

#[test]
fn the_longest_path_starts_first() {
    assert_eq!(run("a b c:b d:c", Order::Dependencies, ""), "b c a d");
}

#[test]
fn order_and_failures_pass_through_nodes_that_are_not_selected() {
    let queue = queue(&written("z m:z a:m"), Order::Dependencies, |name| name != "m");
    assert_eq!(play(queue, "z"), ["z", "a<z"]);
}

#[test]
fn independent_nodes_wait_for_nothing() {
    assert_eq!(run("z a:z", Order::Independent, "z"), "a z");
}

#[test]
fn only_a_build_lets_a_test_hold_back_children() {
    let nodes = "a t:a b:a e:a";
    assert_eq!(run(nodes, Order::Build, "t"), "a t b<t e");
    assert_eq!(run(nodes, Order::Dependencies, "t"), "a b e t");
}

#[test]
fn a_test_of_two_models_holds_back_only_what_descends_from_both() {
    assert_eq!(run("a b t:a,b c:a d:b,c f:d", Order::Build, "t"), "a b c t d<t f<t");
}

#[test]
fn unit_tests_run_between_the_parents_tests_and_their_model() {
    let nodes = "a t:a b:a u:b c:b";
    assert_eq!(run(nodes, Order::Build, "u"), "a t u b<u c<u");
    assert_eq!(run(nodes, Order::Build, "t"), "a t u<t b<t c<t");
}

#[test]
fn a_model_may_let_its_children_go_on_after_its_own_failure_only() {
    let mut manifest = written("a b:a c:b");
    Arc::make_mut(&mut manifest.nodes["b"]).config.set("on_error", "continue");
    assert_eq!(play(queue(&manifest, Order::Build, |_| true), "b"), ["a", "b", "c"]);
    assert_eq!(play(queue(&manifest, Order::Build, |_| true), "a"), ["a", "b<a", "c<a"]);
}

#[test]
fn a_very_deep_chain_with_tests_on_every_link_needs_no_recursion() {
    const MODELS: usize = 5_000;
    let link = |n: usize| {
        let (model, parent) = (format!("m{n}"), format!("m{}", n - 1));
        [
            (model.clone(), vec![parent]),
            (format!("t{n}"), vec![model.clone()]),
            (format!("t{n}_far"), vec![model, format!("m{}", n / 2)]),
        ]
    };
    let manifest = manifest([("m0".to_owned(), Vec::new())].into_iter().chain((1..MODELS).flat_map(link)));
    let played = play(queue(&manifest, Order::Build, |_| true), "t4000_far");
    assert_eq!(played.iter().filter(|it| it.ends_with("<t4000_far")).count(), 999 * 3);
}

#[test]
fn the_critical_path_is_the_slowest_chain_and_may_lead_through_a_test() {
    let manifest = written("a1 t5:a1 b2:a1 c1:b2 d7");
    let dag = Dag::new(&manifest).unwrap();
    let path = |order| {
        let plan = Plan::new(&dag, &dag.select_where(|_| true), order);
        plan.critical_path(|node| node.name[1..].parse().unwrap()).iter().map(|it| it.name.clone()).collect::<Vec<_>>()
    };
    assert_eq!(path(Order::Build), ["a1", "t5", "b2", "c1"]);
    assert_eq!(path(Order::Dependencies), ["d7"]);
}
