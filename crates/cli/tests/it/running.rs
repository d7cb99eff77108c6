//! The threaded run: what a failure holds back, and how a run is stopped.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::Project;

/// A query that runs for hours unless it is cancelled.
const ENDLESS: &str = "select sum(hash(a.range * b.range)) as n from range(10000000) a, range(10000000) b";

#[test]
fn a_failing_test_holds_back_children_in_build_and_other_branches_go_on() {
    let shop = Project::with(&[
        ("models/orders.sql", "select 1 as id union all select 1"),
        ("models/child.sql", "select * from {{ ref('orders') }}"),
        ("models/other.sql", "select 1 as id"),
        ("models/schema.yml", "models: [{name: orders, columns: [{name: id, data_tests: [unique]}]}]"),
    ]);
    shop.exits(1, "build")
        .has("FAIL 1 unique_orders_id")
        .has("SKIP relation analytics.child")
        .has("Got 1 result, configured to fail if != 0")
        .has("Done. PASS=2 WARN=0 ERROR=1 SKIP=1");
    assert_eq!(shop.statuses(), ["child skipped", "orders success", "other success", "unique_orders_id fail"]);
}

#[test]
fn fail_fast_cancels_running_sql_and_keeps_the_old_table() {
    let shop = Project::with(&[("models/slow.sql", "{{ config(materialized='table') }} select 1 as n")]);
    shop.dbt("run");
    shop.write("models/slow.sql", format!("{{{{ config(materialized='table') }}}} {ENDLESS}"));
    shop.write("models/after.sql", "select * from {{ ref('slow') }}");
    shop.write("models/broken.sql", "{{ config(pre_hook='select count(*) from range(300000000)') }} select nothing");
    shop.exits(1, "run --fail-fast");
    assert_eq!(shop.statuses(), ["after skipped", "broken error", "slow skipped"]);
    assert_eq!(shop.rows("from analytics.slow"), ["1"]);
}

#[test]
fn ctrl_c_rolls_back_a_load_and_retry_finishes_it() {
    let model = "{{ config(materialized='incremental', post_hook=var('hook', 'select 1')) }} select 1 as id";
    let shop = Project::with(&[("models/plays.sql", model)]);
    shop.dbt("run");

    let run = shop.command(&format!("run --vars '{{hook: \"{ENDLESS}\"}}'")).stdout(Stdio::piped()).spawn().unwrap();
    while !shop.read("logs/dbt.log").lines().any(|line| line.ends_with(ENDLESS)) {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap().success());
    let ended = run.wait_with_output().unwrap();

    assert_eq!(ended.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&ended.stdout).contains("Exited because of keyboard interrupt"));
    assert_eq!(shop.rows("from analytics.plays"), ["1"]);
    shop.dbt("retry --vars '{}'");
    assert_eq!(shop.rows("from analytics.plays"), ["1", "1"]);
}

#[test]
fn a_failing_start_hook_skips_the_nodes() {
    let shop = Project::with(&[
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\non-run-start: [select nothing, select 1]\non-run-end: [select 1]",
        ),
        ("models/one.sql", "select 1 as id"),
    ]);
    shop.exits(1, "run").has("ERROR hook: shop.on-run-start.0");
    assert_eq!(
        shop.statuses(),
        ["one skipped", "shop-on-run-end-0 success", "shop-on-run-start-0 error", "shop-on-run-start-1 skipped"]
    );
}

#[test]
fn an_ephemeral_models_error_shows_on_the_nodes_that_it_holds_back() {
    let shop = Project::with(&[
        ("models/inner.sql", "{{ config(materialized='ephemeral') }} select {{ 1 / 0 if execute }}"),
        ("models/outer.sql", "select * from {{ ref('inner') }}"),
    ]);
    shop.exits(1, "run").has("models/inner.sql:1");
    assert_eq!(shop.statuses(), ["outer skipped"]);
}

#[test]
fn broken_sql_is_named_with_its_file_and_line() {
    let shop = Project::with(&[
        ("models/column.sql", "{{ config(materialized='table') }}\n-- nmae\nselect 1 as id,\n  nmae\nfrom range(1)"),
        ("models/syntax.sql", "{% set unused = 1 %}\n\nselect 1 as id\nfrom from range(1)"),
        ("models/made_up.sql", "select\n{{ 'no' ~ 'such' }}(1)"),
    ]);
    shop.exits(1, "run")
        .has("Database Error in model column (models/column.sql)")
        .has("--> models/column.sql:4")
        .has("--> models/syntax.sql:4")
        .has("--> target/compiled/shop/models/made_up.sql:2");
}
