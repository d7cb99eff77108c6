//! `latest_version_pointer`.

use crate::support::Project;

fn versions(latest: u8, pointer: &str) -> String {
    format!(
        "models:
  - name: orders
    latest_version: {latest}
    config: {{latest_version_pointer: {pointer}, post_hook: 'insert into {{{{ this }}}} values (0)'}}
    versions: [{{v: 1}}, {{v: 2}}]"
    )
}

fn shop(pointer: &str) -> Project {
    Project::with(&[
        ("models/orders_v1.sql", "{{ config(materialized='table') }} select 1 as id"),
        ("models/orders_v2.sql", "{{ config(materialized='incremental') }} select 2 as id"),
        ("models/orders.yml", &versions(1, pointer)),
    ])
}

#[test]
fn the_pointer_follows_the_latest_version_and_runs_no_hook() {
    let project = shop("true");
    project.dbt("run");
    assert_eq!(project.rows("from analytics.orders order by id"), ["0", "1"]);

    project.write("models/orders.yml", versions(2, "true"));
    project.dbt("run --full-refresh");
    assert_eq!(project.rows("from analytics.orders order by id"), ["0", "2"]);
}

#[test]
fn a_pointer_never_takes_the_place_of_another_node() {
    let project = shop("{enabled: true, alias: current_orders}");
    project.dbt("run");
    assert_eq!(project.rows("select max(id) from analytics.current_orders"), ["1"]);

    project.write("seeds/current_orders.csv", "id\n7\n");
    project.exits(2, "run").has("'current_orders' is already the name of seed current_orders");
}
