//! `dbt clone`.

use crate::support::Project;

const RELATIONS: &str =
    "select table_name, table_type from information_schema.tables where table_schema = 'ci' order by 1";

/// A project that has been built into `analytics`, with that run's artifacts in `prod`.
fn built() -> Project {
    let target = |schema| format!("{{type: duckdb, path: wh.duckdb, schema: {schema}}}");
    let project = Project::with(&[
        (
            "profiles.yml",
            &format!("shop: {{target: prod, outputs: {{prod: {}, ci: {}}}}}", target("analytics"), target("ci")),
        ),
        ("seeds/raw.csv", "id\n1\n"),
        ("models/inline.sql", "{{ config(materialized='ephemeral') }} from {{ ref('raw') }}"),
        ("models/orders.sql", "{{ config(materialized='table') }} from {{ ref('inline') }}"),
    ]);
    project.dbt("build --target-path prod");
    project
}

#[test]
fn nodes_become_views_of_the_earlier_runs_unless_they_exist() {
    let project = built();
    project.write("models/new.sql", "select 1 as id");
    project.sql("create schema ci; create table ci.orders as select 2 as id");
    project
        .dbt("clone -t ci --state prod")
        .has("already exists")
        .has("No relation found in state manifest for model.shop.new");
    assert_eq!(project.rows(RELATIONS), ["orders|BASE TABLE", "raw|VIEW"]);

    project.dbt("clone -t ci --state prod --full-refresh --resource-type model --exclude new");
    assert_eq!(project.statuses(), ["orders success"]);
    assert_eq!(project.rows("from ci.orders"), ["1"]);
}

#[test]
fn a_table_is_never_replaced_by_a_view_of_itself() {
    let project = built();
    project.dbt("clone --state prod --full-refresh").has("skipping clone");
    assert_eq!(project.rows("from analytics.orders"), ["1"]);
    project.exits(2, "clone -t ci").has("--state or --defer-state are required");
}

#[test]
fn a_project_can_say_how_tables_are_copied() {
    let project = built();
    project.write(
        "macros/copy.sql",
        "{% macro duckdb__can_clone_table() %}{% do return(true) %}{% endmacro %}
         {% macro create_or_replace_clone(table, original) %}create or replace table {{ table }} as from {{ original }}{% endmacro %}",
    );
    project.dbt("clone -t ci --state prod");
    assert_eq!(project.rows(RELATIONS), ["orders|BASE TABLE", "raw|BASE TABLE"]);
}
