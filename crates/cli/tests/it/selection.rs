//! `--select`, `--exclude` and `selectors.yml`.

use itertools::Itertools;

use crate::support::Project;

const PROPERTIES: &str = "
groups: [{name: finance, owner: {name: Finance}}]
sources: [{name: app, tags: [raw], tables: [{name: raw_orders}]}]
exposures: [{name: board, type: dashboard, owner: {name: Finance}, depends_on: [ref('revenue')]}]
models:
  - name: orders
    config: {group: finance, access: public, tags: [nightly], meta: {pii: true}}
    columns:
      - name: id
        data_tests:
          - unique: {name: orders_unique, config: {severity: WARN}}
          - relationships: {name: orders_staged, to: ref('stg_orders'), field: id}
          - relationships: {name: orders_users, to: ref('users'), field: id}
  - {name: users, latest_version: 2, versions: [{v: 1}, {v: 2}, {v: 10}]}
unit_tests: [{name: revenue_adds, model: revenue, given: [], expect: {rows: []}}]
";

/// raw_orders → stg_orders → orders → revenue → board, with cities and users beside them.
fn shop() -> Project {
    Project::with(&[
        ("seeds/cities.csv", "id\n1\n"),
        ("models/staging/stg_orders.sql", "select * from {{ source('app', 'raw_orders') }}"),
        ("models/marts/orders.sql", "{{ config(materialized='table') }} select * from {{ ref('stg_orders') }}"),
        ("models/marts/finance/revenue.sql", "select * from {{ ref('orders') }}, {{ ref('cities') }}"),
        ("models/users_v1.sql", "select 1 as id"),
        ("models/users_v2.sql", "select 1 as id"),
        ("models/users_v10.sql", "select 1 as id"),
        ("tests/no_refunds.sql", "select * from {{ ref('revenue') }}"),
        ("models/shop.yml", PROPERTIES),
    ])
}

impl Project {
    /// The names that `dbt ls` prints for these arguments, sorted.
    #[track_caller]
    pub fn listed(&self, arguments: &str) -> String {
        self.dbt(&format!("ls --quiet --output name {arguments}")).text.lines().sorted().join(" ")
    }
}

#[test]
fn each_method_finds_its_nodes() {
    let project = shop();
    for (criterion, expected) in [
        ("orders", "orders"),
        ("marts", "orders revenue"),
        ("shop.marts.finance.*", "revenue"),
        ("'*_orders'", "stg_orders"),
        ("users.v1 users_v2", "users.v1 users.v2"),
        ("./models/marts/", "orders revenue"),
        ("'models/*/*.sql'", "orders stg_orders"),
        ("'path:models/**/rev*'", "revenue"),
        ("revenue.sql file:cities", "cities revenue"),
        ("tag:night* tag:raw", "app.raw_orders orders"),
        ("group:finance,resource_type:model", "orders"),
        ("access:public", "orders"),
        ("package:this,resource_type:seed", "cities"),
        ("config.materialized:table", "orders"),
        ("config.meta.pii:True", "orders"),
        ("config.severity:warn", "orders_unique"),
        ("source:app.raw_*", "app.raw_orders"),
        ("exposure:shop.board", "board"),
        ("test_name:relationships", "orders_staged orders_users"),
        ("test_type:singular", "no_refunds"),
        ("test_type:unit unit_test:revenue_adds", "revenue_adds"),
    ] {
        assert_eq!(project.listed(&format!("--indirect-selection empty -s {criterion}")), expected, "{criterion}");
    }
    for (age, version) in [("old", "v1"), ("latest", "v2"), ("prerelease", "v10")] {
        assert_eq!(project.dbt(&format!("ls -q -m version:{age}")).text.trim(), format!("shop.users.{version}"));
    }
}

#[test]
fn graph_and_set_operators_combine() {
    let project = shop();
    for (selection, expected) in [
        ("+orders", "app.raw_orders orders stg_orders"),
        ("1+revenue", "cities orders revenue"),
        ("stg_orders+2", "orders revenue stg_orders"),
        ("orders+", "board orders revenue"),
        ("@cities", "app.raw_orders board cities orders revenue stg_orders"),
        ("+revenue,stg_orders+ cities", "cities orders revenue stg_orders"),
        ("+exposure:board --exclude +orders", "board cities revenue"),
        ("''", ""),
    ] {
        let listed = project.listed(&format!("--exclude-resource-type test unit_test -s {selection}"));
        assert_eq!(listed, expected, "{selection}");
    }
}

#[test]
fn the_indirect_mode_decides_which_tests_come_along() {
    let project = shop();
    for (mode, selection, expected) in [
        ("eager", "orders", "orders_staged orders_unique orders_users"),
        ("eager", "orders --exclude users", "orders_staged orders_unique"),
        ("buildable", "orders", "orders_staged orders_unique"),
        ("cautious", "orders", "orders_unique"),
        ("cautious", "orders users", "orders_unique orders_users"),
        ("empty", "orders", ""),
    ] {
        let listed = project.listed(&format!("--resource-type test --indirect-selection {mode} -s {selection}"));
        assert_eq!(listed, expected, "{mode} {selection}");
    }
}

#[test]
fn a_criterion_that_matches_nothing_warns_and_a_malformed_one_fails() {
    let project = shop();
    let warning = "The selection criterion 'ordres+' does not match any enabled nodes";
    project.dbt("ls -s cities ordres+").has(warning).has("shop.cities");
    project.exits(2, "ls -s cities ordres+ --warn-error").has(warning);
    project.exits(2, "ls -s tags:nightly").has("'tags' is not a valid method name").has("Did you mean 'tag'?");
    project.exits(2, "ls -s @orders+").has("incompatible");
    project.exits(2, "ls -s test_type:units").has("Did you mean 'unit'?");
    project.exits(2, "ls -s source:a.b.c.d").has("Invalid source selector");
}

#[test]
fn named_selectors_nest_exclude_and_supply_a_default() {
    let project = shop();
    project.write(
        "selectors.yml",
        "selectors:
          - name: nightly
            default: true
            definition:
              union:
                - {method: tag, value: nightly, parents: true, parents_depth: 1, indirect_selection: cautious}
                - exclude: [{test_name: unique}]
          - name: tested
            definition: {intersection: [{method: selector, value: nightly}, resource_type:test]}
          - {name: chicken, definition: selector:egg}
          - {name: egg, definition: selector:chicken}",
    );
    assert_eq!(project.listed(""), "orders orders_staged stg_orders");
    assert_eq!(project.listed("-s cities"), "cities");
    assert_eq!(project.listed("--selector tested"), "orders_staged");
    project.exits(2, "ls --selector egg").has("egg --> chicken --> egg");
    project.exits(2, "ls --selector nighty").has("Did you mean 'nightly'?");

    project.write("selectors.yml", "selectors: [{name: bad, definition: {union: orders}}]");
    project.exits(2, "ls").has("selector bad").has("Expected a list");
}

#[test]
fn a_run_keeps_order_through_ephemeral_models_and_passes_over_blank_ones() {
    let project = Project::with(&[
        ("models/z.sql", "select 1 as id"),
        ("models/m.sql", "{{ config(materialized='ephemeral') }} select * from {{ ref('z') }}"),
        ("models/a.sql", "select * from {{ ref('m') }}"),
        ("models/blank.sql", "\n"),
    ]);
    project.dbt("run --threads 1 -s a z blank");
    assert_eq!(project.statuses(), ["a success", "z success"]);
}
