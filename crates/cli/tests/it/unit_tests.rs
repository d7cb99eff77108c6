//! Unit tests: fixtures in every form, overrides, and what a failure shows.

use crate::support::Project;

const ORDERS: &str = "select 1 as id, 'x' as note, 1.5::decimal(8, 2) as amount, date '2026-01-01' as day";

/// A built `orders`, and a model `report` with these unit tests.
fn shop(report: &str, unit_tests: &str) -> Project {
    let project = Project::with(&[
        ("models/orders.sql", ORDERS),
        ("models/report.sql", report),
        ("models/unit.yml", &format!("unit_tests:{unit_tests}")),
    ]);
    project.dbt("run -s orders");
    project
}

#[test]
fn fixtures_take_their_columns_types_and_leave_the_rest_null() {
    let project = shop(
        "select id, note, amount * 2 as twice, day + 1 as next from {{ ref('orders') }}",
        r#"
  - name: doubles
    model: report
    given:
      - input: ref('orders')
        rows: [{ID: 2, note: "it's {{ '}}' }}", day: 2026-02-28}, {id: 1, amount: 0.25}]
    expect:
      rows:
        - {id: 1, twice: 0.5}
        - {next: 2026-03-01, note: "it's }}", id: 2}
  - name: nothing_in_nothing_out
    model: report
    given: [{input: "ref('orders')", rows: []}]
    expect: {rows: []}
"#,
    );
    project.dbt("test");
    assert_eq!(project.statuses(), ["report.doubles pass", "report.nothing_in_nothing_out pass"]);
    assert_eq!(project.rows("select table_name from information_schema.tables"), ["orders"]);
}

#[test]
fn csv_and_sql_fixtures_come_inline_or_from_files() {
    let small: String = (2..1500).map(|id| format!("{id},\r\n")).collect();
    let project = Project::with(&[
        ("models/orders.sql", ORDERS),
        ("models/report.sql", "select id, amount from {{ ref('orders') }} where amount > 1"),
        ("tests/fixtures/many.csv", &format!("\u{feff}id,amount\r\n1,9.50\r\n{small}")),
        ("tests/fixtures/large.sql", "select 1 as id, 9.5 as amount -- the only one"),
        (
            "models/unit.yml",
            r#"
unit_tests:
  - name: files
    model: report
    given: [{input: "ref('orders')", format: csv, fixture: many}]
    expect: {format: sql, fixture: large}
  - name: inline
    model: report
    given: [{input: "ref('orders')", format: sql, rows: "select 7 as id, 2 as amount;"}]
    expect: {format: csv, rows: "id, amount\n7,2\n"}
"#,
        ),
    ]);
    project.dbt("build");
    assert_eq!(project.statuses(), ["orders success", "report success", "report.files pass", "report.inline pass"]);
}

#[test]
fn a_failure_shows_the_cells_and_rows_that_differ() {
    let project = shop(
        "select id, note from {{ ref('orders') }}",
        r#"
  - name: differs
    model: report
    given:
      - input: ref('orders')
        rows: [{id: 1, note: same}, {id: 2, note: "NULL"}, {id: 3, note: twice}, {id: 3, note: twice}]
    expect:
      rows: [{id: 1, note: same}, {id: 2, note: null}, {id: 3, note: twice}, {id: 4, note: absent}]
"#,
    );
    project
        .exits(1, "test")
        .has("actual differs from expected")
        .has(r#"| →   | 2  | NULL→"NULL" |"#)
        .has("| --- | 4  | absent      |")
        .has("| +++ | 3  | twice       |")
        .has("2 matching, 2 missing (---), 2 unexpected (+++)");
    assert_eq!(project.statuses(), ["report.differs fail"]);
}

#[test]
fn a_failing_test_holds_back_its_model() {
    let project = shop(
        "select sum(amount) as total from {{ ref('orders') }}",
        "
  - name: adds_up
    model: report
    given: [{input: ref('orders'), rows: [{amount: 1}, {amount: 2}]}]
    expect: {rows: [{total: 4}]}
",
    );
    project.exits(1, "build").has("4→3");
    assert_eq!(project.statuses(), ["orders success", "report skipped", "report.adds_up fail"]);
}

#[test]
fn overrides_fix_macros_vars_and_the_environment() {
    let project = shop(
        "select {{ rate() }} as rate, {{ dbt.current_timestamp() }} as now, '{{ var('region', 'eu') }}' as region,
           '{{ env_var('SHOP_TIER', 'free') }}' as tier, '{{ invocation_id }}' as run
         {% if var('region', 'eu') == 'us' %} from {{ ref('orders') }} {% endif %}",
        r#"
  - name: fixed
    model: report
    overrides:
      macros: {rate: 3, dbt.current_timestamp: "'noon'", invocation_id: abc}
      vars: {region: us}
      env_vars: {SHOP_TIER: gold}
    given: [{input: "ref('orders')", rows: [{id: 1}]}]
    expect: {rows: [{rate: 3, now: noon, region: us, tier: gold, run: abc}]}
"#,
    );
    project.write("macros/rate.sql", "{% macro rate() %}1{% endmacro %}");
    project.dbt("build --vars '{region: asia}'");
    assert_eq!(project.rows("select rate, region, tier from analytics.report"), ["1|asia|free"]);
    assert!(project.statuses().contains(&"report.fixed pass".to_owned()));
}

#[test]
fn an_incremental_model_is_tested_against_stored_rows_even_before_its_first_build() {
    let project = shop(
        "{{ config(materialized='incremental') }} select id from {{ ref('orders') }}
         {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}",
        "
  - name: only_new
    model: report
    overrides: {macros: {is_incremental: true}}
    given:
      - {input: this, rows: [{id: 5}]}
      - {input: ref('orders'), rows: [{id: 5}, {id: 6}]}
    expect: {rows: [{id: 6}]}
",
    );
    for _ in 0..2 {
        project.dbt("build");
        assert_eq!(project.statuses(), ["orders success", "report success", "report.only_new pass"]);
        assert_eq!(project.rows("select id from analytics.report"), ["1"]);
    }
}

#[test]
fn sources_ephemeral_models_and_seeds_can_be_inputs() {
    let project = Project::with(&[
        ("seeds/ids.csv", "id\n300\n"),
        (
            "models/brief.sql",
            "{{ config(materialized='ephemeral') }} select n as id from {{ source('raw', 'counts') }}",
        ),
        (
            "models/report.sql",
            "select n + b.id + c.id as total from {{ source('raw', 'counts') }}, {{ ref('brief') }} b, {{ ref('ids') }} c",
        ),
        (
            "models/unit.yml",
            r#"
sources: [{name: raw, tables: [{name: counts}]}]
unit_tests:
  - name: all_kinds
    model: report
    given:
      - {input: "source('raw', 'counts')", rows: [{n: 1}]}
      - {input: "ref('brief')", rows: [{id: 20}]}
      - {input: "ref('ids')"}
    expect: {rows: [{total: 321}]}
"#,
        ),
    ]);
    project.sql("create schema raw; create table raw.counts (n int)");
    project.dbt("build");
    assert_eq!(project.statuses(), ["ids success", "report success", "report.all_kinds pass"]);
}

#[test]
fn each_version_of_a_model_is_tested() {
    let project = Project::with(&[
        ("models/price_v1.sql", "select 1 as cents"),
        ("models/price_v2.sql", "select 100 as cents"),
        (
            "models/price.yml",
            "
models: [{name: price, versions: [{v: 1}, {v: 2}]}]
unit_tests:
  - {name: every, model: price, given: [], expect: {rows: [{cents: 100}]}}
  - {name: newer, model: price, versions: {exclude: [1]}, given: [], expect: {rows: [{cents: 100}]}}
",
        ),
    ]);
    project.exits(1, "test");
    assert_eq!(project.statuses(), ["price.every_v1 fail", "price.every_v2 pass", "price.newer_v2 pass"]);
    assert_eq!(project.read("target/compiled/shop/models/price.yml/models/every_v1.sql"), "select 1 as cents");
}

#[test]
fn a_faulty_definition_is_named_with_its_place() {
    for (given, expected, message) in [
        ("[{input: ref('orders'), rows: [{amout: 1}]}]", "id", "Did you mean 'amount'?"),
        ("[{input: ref('orders'), rows: []}]", "nope", "'nope' in unit test fixture for expected output."),
        ("[]", "id", "reads 'orders', for which no input was given"),
        ("[{input: ref('order'), rows: []}]", "id", "input (ref('order')) which was not found"),
        ("[{input: orders, rows: []}]", "id", "must be either a 'ref', 'source' or 'this' call"),
        ("[{input: ref('orders'), rows: []}, {input: ref('orders'), rows: []}]", "id", "is given twice"),
    ] {
        let test = format!(
            "\n  - name: faulty\n    model: report\n    given: {given}\n    expect: {{rows: [{{{expected}: 1}}]}}"
        );
        let project = shop("select id from {{ ref('orders') }}", &test);
        project.exits(1, "test").has(message).has("models/unit.yml:2");
    }
}

#[test]
fn an_input_that_was_never_built_says_what_to_do() {
    let project = shop(
        "select id from {{ ref('orders') }}",
        "\n  - {name: early, model: report, given: [{input: ref('orders'), rows: []}], expect: {rows: []}}",
    );
    project.sql("drop view analytics.orders");
    project.exits(1, "test").has("because the relation doesn't exist").has("--empty");
}
