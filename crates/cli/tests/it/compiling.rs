//! The second pass: what `ref` and `is_incremental()` give just before a node runs, and ephemeral models.

use crate::support::Project;

const COUNTER: &str = "{{ config(materialized='incremental') }} select {{ is_incremental() }} as was_incremental";

#[test]
fn is_incremental_asks_the_warehouse_on_every_run_and_in_compile() {
    let project = Project::with(&[("models/m.sql", COUNTER)]);
    let compiled = |flags: &str| {
        project.dbt(&format!("compile {flags}"));
        project.read("target/compiled/shop/models/m.sql").contains("True")
    };
    assert!(!compiled(""), "there is no relation");
    project.sql("create schema analytics; create view analytics.m as select true as was_incremental");
    assert!(!compiled(""), "it is a view");
    project.dbt("run");
    assert!(compiled(""));
    assert!(!compiled("--full-refresh"));

    project.write("models/m.sql", format!("{{{{ config(full_refresh=false) }}}} {COUNTER}"));
    assert!(compiled("--full-refresh"), "the model's setting outranks the flag");
    project.write("models/m.sql", COUNTER.replace("'incremental'", "'table'"));
    assert!(!compiled(""), "the model is not incremental");
}

#[test]
fn is_incremental_without_parentheses_is_refused_wherever_it_stands() {
    let project = Project::with(&[("models/m.sql", "select 1\n{% if not is_incremental %} limit 0 {% endif %}")]);
    project.exits(2, "parse").has("is_incremental()").has("models/m.sql:2");

    project.write("models/m.sql", "select 1\n{% if is_incremental == true %} limit 0 {% endif %}");
    project.exits(2, "parse").has("is_incremental()").has("models/m.sql:2");

    project.write("macros/newer.sql", "\n{% macro newer() %}\n{{ 'limit 0' if is_incremental }}{% endmacro %}");
    project.write("models/m.sql", "select 1 {{ newer() }}");
    project.exits(2, "parse").has("is_incremental()").has("macros/newer.sql:3");

    project.write("models/m.sql", "{% set is_incremental = is_incremental() %} select 1 {{ 'x' if is_incremental }}");
    project.dbt("parse");
}

#[test]
fn a_ref_that_parsing_could_not_see_is_refused_with_the_line_to_add() {
    let hidden = "select * from {% if execute %}{{ ref('shop', 'a') }}{% endif %}";
    let project = Project::with(&[("models/a.sql", "select 1 as id"), ("models/b.sql", hidden)]);
    project.exits(1, "run").has("-- depends_on: {{ ref('shop', 'a') }}").has("models/b.sql:1");
    project.write("models/b.sql", format!("-- depends_on: {{{{ ref('shop', 'a') }}}}\n{hidden}"));
    project.dbt("run");
    assert_eq!(project.rows("from analytics.b"), ["1"]);
}

#[test]
fn each_ephemeral_parent_is_defined_once_and_before_it_is_read() {
    let project = Project::with(&[
        ("dbt_project.yml", "name: shop\nprofile: shop\nmodels: {shop: {steps: {+materialized: ephemeral}}}"),
        ("models/steps/base.sql", "select 1 as n -- the start"),
        ("models/steps/left-side.sql", "with x as (select n + 1 as n from {{ ref('base') }}) select * from x"),
        ("models/steps/right.sql", "select n + 2 as n from {{ ref('base') }}"),
        (
            "models/total.sql",
            "/* with care */ WITH RECURSIVE up as (select n from {{ ref('left-side') }} union all select n + 1 from up where n < 3)
             select sum(up.n + r.n) as n from up, {{ ref('right') }} r",
        ),
        ("tests/positive.sql", "select * from {{ ref('right') }} where n < 0"),
    ]);
    project.dbt("build");
    assert_eq!(project.rows("from analytics.total"), ["11"]);
    assert_eq!(project.read("target/compiled/shop/models/total.sql").matches("__dbt__cte__base as").count(), 1);
    assert_eq!(project.rows("select count(*) from information_schema.tables where table_schema = 'analytics'"), ["1"]);
}

#[test]
fn empty_and_sample_narrow_each_parent_unless_it_is_rendered() {
    let project = Project::with(&[
        (
            "models/events.sql",
            "{{ config(event_time='day') }} select date '2026-01-01' + n::int as day from range(5) t(n)",
        ),
        (
            "models/m.sql",
            "select count(*), (select count(*) from {{ ref('events').render() }}) from {{ ref('events') }} e",
        ),
    ]);
    project.dbt("run --empty");
    assert_eq!(project.rows("from analytics.m"), ["0|5"]);
    project.dbt(r#"run --sample '{"start": "2026-01-02", "end": "2026-01-04"}'"#);
    assert_eq!(project.rows("from analytics.m"), ["2|5"]);
}

#[test]
fn a_deferred_ref_reads_the_other_environment_where_this_one_has_nothing_or_state_is_favoured() {
    let targets = "shop:
      target: dev
      outputs:
        dev: {type: duckdb, path: wh.duckdb, schema: dev}
        prod: {type: duckdb, path: wh.duckdb, schema: prod}";
    let project = Project::with(&[
        ("profiles.yml", targets),
        ("models/a.sql", "select '{{ target.name }}' as built_in"),
        ("models/b.sql", "select * from {{ ref('a') }}"),
    ]);
    project.dbt("run --target prod --target-path state");
    let read = |arguments: &str| {
        project.dbt(&format!("run --defer --state state {arguments}"));
        project.rows("from dev.b")
    };
    assert_eq!(read("--select b"), ["prod"]);
    assert_eq!(read("--select a b --favor-state"), ["dev"]);
    assert_eq!(read("--select b"), ["dev"]);
    assert_eq!(read("--select b --favor-state"), ["prod"]);
}

#[test]
fn the_generic_tests_count_what_fails_them_within_their_where() {
    let project = Project::with(&[
        ("models/people.sql", "from (values (1, 'O''Brien'), (1, 'Ng'), (null, 'D''Arcy'), (9, null)) t(id, name)"),
        ("models/known.sql", "select 1 as id"),
        (
            "models/tests.yml",
            r#"models:
              - name: people
                columns:
                  - name: id
                    data_tests:
                      - unique: {name: a}
                      - not_null: {name: b}
                      - relationships: {name: c, to: ref('known'), field: id}
                      - accepted_values: {name: d, values: [1, 9], quote: false}
                      - unique: {name: e, config: {where: "name <> 'Ng'"}}
                  - name: name
                    data_tests:
                      - accepted_values: {name: f, values: ["O'Brien", "D''Arcy", "{{ var('third', 'Ng') }}"]}"#,
        ),
    ]);
    project.dbt("run");
    project.exits(1, "test --store-failures");
    assert_eq!(project.statuses(), ["a fail", "b fail", "c fail", "d pass", "e pass", "f pass"]);
    let stored = "select a.unique_field, a.n_records, b.name, c.from_field
                  from analytics_dbt_test__audit.a, analytics_dbt_test__audit.b, analytics_dbt_test__audit.c";
    assert_eq!(project.rows(stored), ["1|2|D'Arcy|9"]);
}

#[test]
fn no_introspect_refuses_a_templates_own_query() {
    let project = Project::with(&[("models/m.sql", "{% do run_query('select 42') %} select 1 as id")]);
    project.dbt("compile");
    project.exits(2, "compile --no-introspect").has("--no-introspect").has("models/m.sql:1");
}

#[test]
fn every_statement_carries_the_query_comment() {
    let project = Project::with(&[("models/m.sql", "{% do run_query('select 42') %} select 1 as id")]);
    project.dbt("run --debug").has(r#""target_name": "dev", "node_id": "model.shop.m"} */"#);

    let settings = "query-comment: {comment: \"for {{ node.name if node else connection_name }}\", append: true}";
    project.write("dbt_project.yml", format!("name: shop\nprofile: shop\n{settings}"));
    project.dbt("run --debug").has("select 42\n/* for m */");
}
