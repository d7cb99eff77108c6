//! Built-in tests are proved cheaply, and end exactly as their own queries would.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::Project;

const ORDERS: &str = "{{ config(materialized='table') }} select range as id, 'paid' as status from range(5)";

fn orders(tests: &str) -> Project {
    let schema = format!("models: [{{name: orders, columns: [{{name: id, data_tests: [{tests}]}}]}}]");
    Project::with(&[("models/orders.sql", ORDERS), ("models/schema.yml", &schema)])
}

/// How many of the run's tests sent their own query.
fn queries_as_written(project: &Project) -> usize {
    let count = project.read("logs/dbt.log").matches("dbt_internal_test").count();
    project.write("logs/dbt.log", "");
    count
}

/// Each test's status, failures and message, and the rows that it stored.
fn verdicts(project: &Project, args: &str) -> Vec<String> {
    project.command(args).output().unwrap();
    let results = project.json("target/run_results.json");
    let verdict =
        |it: &serde_json::Value| format!("{} {} {} {}", it["unique_id"], it["status"], it["failures"], it["message"]);
    let mut verdicts: Vec<_> = results["results"].as_array().unwrap().iter().map(verdict).collect();
    verdicts.sort();
    let connection = project.connect();
    let listing = "select table_name, sql from duckdb_tables() where schema_name like '%audit' order by 1";
    let mut listing = connection.prepare(listing).unwrap();
    for table in listing.query_map([], |row| <(String, String)>::try_from(row)).unwrap() {
        let (name, definition) = table.unwrap();
        let count = format!("select count(*) from analytics_dbt_test__audit.{name}");
        verdicts
            .push(format!("{definition} {}", connection.query_row(&count, [], |row| row.get::<_, u64>(0)).unwrap()));
    }
    verdicts
}

#[test]
fn passing_tests_share_a_scan_and_only_a_failing_one_runs_as_written() {
    let project = orders("unique, not_null, {accepted_values: {arguments: {values: [0, 1, 2, 3, 4], quote: false}}}");
    project.dbt("build").has("PASS=4");
    assert_eq!(queries_as_written(&project), 0);
    project
        .dbt("build --test-before-publish -s orders,resource_type:model unique_orders_id --indirect-selection empty");
    assert_eq!(queries_as_written(&project), 0);
    project.dbt("test --no-quick-tests");
    assert_eq!(queries_as_written(&project), 3);

    project.sql("insert into analytics.orders values (1, 'paid'), (1, 'paid'), (2, 'paid')");
    project.exits(1, "test").has("FAIL 2 unique_orders_id").has("PASS=2");
    assert_eq!(queries_as_written(&project), 1);
}

#[test]
fn rules_that_do_not_pass_on_no_rows_still_apply() {
    let project = orders(
        "{unique: {config: {error_if: '= 0'}}}, {not_null: {config: {fail_calc: 'count(*) + 7', severity: warn}}}",
    );
    project.exits(1, "build").has("Got 0 results, configured to fail if = 0").has("WARN 7");
}

#[test]
fn a_test_that_cannot_run_errs_alone() {
    let project = orders("");
    project.write(
        "models/schema.yml",
        "models: [{name: orders, columns: [{name: id, data_tests: [unique]}, {name: nope, data_tests: [unique]}]}]",
    );
    project.exits(1, "build").has("nope");
    assert_eq!(project.statuses(), ["orders success", "unique_orders_id pass", "unique_orders_nope error"]);
    project
        .exits(1, "build --test-before-publish")
        .has("Nothing was published, because the new rows fail unique_orders_nope");
}

#[test]
fn a_projects_own_test_or_materialization_runs_as_written() {
    for own in [
        "{% test unique(model, column_name) %}select 1{% endtest %}",
        "{% macro duckdb__test_unique(model, column_name) %}select 1{% endmacro %}",
        "{% macro get_test_sql() %}select 1 as failures, true as should_warn, true as should_error{% endmacro %}",
        "{% materialization test, default %}{% call statement('main', fetch_result=true) %}
         select 1 as failures, true as should_warn, true as should_error{% endcall %}{% endmaterialization %}",
    ] {
        let project = orders("unique");
        project.write("macros/own.sql", own.replace("get_test_sql()", "get_test_sql(a, b, c, d, e)"));
        project.exits(1, "build").has("FAIL 1 unique_orders_id");
    }
}

#[test]
fn a_later_test_sees_what_was_written_since_an_earlier_scan() {
    let project = orders("unique, {relationships: {arguments: {to: ref('late'), field: id}}}");
    project.write(
        "models/late.sql",
        "{{ config(materialized='table', post_hook=\"insert into {{ ref('orders') }} values (9, 'paid')\") }}
         select id from {{ ref('orders') }}",
    );
    project.exits(1, "build").has("PASS unique_orders_id").has("FAIL 1 relationships");
}

/// A key for the row `n`, and another spelling of it that is the same key.
const KEYS: [(&str, &str, &str); 12] = [
    ("bigint", "n - 30000", "n - 30000"),
    ("bigint", "n * 1000003", "n * 1000003"),
    ("ubigint", "18446744073709551615 - n", "18446744073709551615 - n"),
    ("integer", "2147483647 - n", "2147483647 - n"),
    ("varchar", "'key ' || n", "'key ' || n"),
    ("varchar collate nocase", "'key ' || n", "'KEY ' || n"),
    ("varchar collate noaccent", "'cle ' || n", "'cl\u{e9} ' || n"),
    ("varchar collate nfc", "'cle\u{301} ' || n", "'cl\u{e9} ' || n"),
    ("double", "if(n = 1, 'nan'::double, n)", "if(n = 1, -'nan'::double, if(n = 0, -0.0::double, n))"),
    ("uuid", "md5(n::varchar)", "upper(md5(n::varchar))"),
    ("decimal(20, 2)", "n / 4", "n / 4"),
    ("interval", "to_days(n::int)", "to_hours(24 * n)"),
];

/// The SQL that makes the table `name`, with some faults planted in it, and the tests of it.
fn random_table(name: String, key: usize) -> impl Strategy<Value = (String, String)> {
    let planted = || prop_oneof![3 => Just(0), 1 => 1..3_usize];
    let rows = prop_oneof![1 => 0..4_usize, 2 => Just(51_000)];
    let config = prop::sample::select(vec![
        "",
        "",
        "",
        "where: 'n > 0'",
        "store_failures: true",
        "warn_if: '< 1', error_if: '> 1'",
        "limit: 1",
    ]);
    (rows, [planted(), planted(), planted(), planted()], config, any::<bool>()).prop_map(
        move |(rows, [repeats, nulls, strays, orphans], config, is_view)| {
            let (data_type, key, same_key) = KEYS[key];
            let table = if is_view { format!("{name}_rows") } else { name.clone() };
            let view = if is_view { format!("create view raw.{name} as from raw.{table};") } else { String::new() };
            let sql = format!(
                "create table raw.{table} (n bigint, key {data_type}, kind varchar, parent integer);
                 insert into raw.{table} select n, {key}, if(n < {strays}, 'odd', if(n = 3, null, 'even')),
                   if(n < {orphans}, -1, nullif(n % 100, 7)) from range({rows}) as t(n);
                 insert into raw.{table} select n, {same_key}, 'even', 1 from range({repeats}) as t(n);
                 insert into raw.{table} select -n, null, 'even', 1 from range({nulls}) as t(n); {view}"
            );
            let tests = [
                ("unique", "column_name: key"),
                ("unique", "column_name: \"key || '-' || kind\""),
                ("not_null", "column_name: key"),
                ("accepted_values", "column_name: kind, values: [even]"),
                ("relationships", "column_name: parent, to: \"source('raw', 'parents')\", field: id"),
            ];
            let test = |(index, (test, arguments))| {
                format!("{{{test}: {{name: {name}_{index}, arguments: {{{arguments}}}, config: {{{config}}}}}}}")
            };
            let tests: Vec<_> = tests.into_iter().enumerate().map(test).collect();
            (sql, format!("{{name: {name}, data_tests: [{}]}}", tests.join(", ")))
        },
    )
}

#[test]
fn quick_tests_agree_with_plain_ones_on_random_tables() {
    let mut runner = TestRunner::deterministic();
    let table = |index| random_table(format!("t{index}"), index % KEYS.len()).new_tree(&mut runner).unwrap().current();
    let (sql, tables): (String, Vec<_>) = (0..5 * KEYS.len()).map(table).unzip();
    let sources = format!("sources: [{{name: raw, tables: [{{name: parents}}, {}]}}]", tables.join(", "));
    let project = Project::with(&[("models/sources.yml", &sources)]);
    project.sql(&format!(
        "create schema raw; create table raw.parents as select range % 100 as id from range(150); {sql}"
    ));

    let quick = verdicts(&project, "test");
    let log = project.read("logs/dbt.log");
    for method in
        ["bitstring_agg", "select if(coalesce", "select (key) as dbt_value_0, (key ||", "join (select distinct"]
    {
        assert!(log.contains(method), "no table was proved by {method}");
    }
    for status in ["\"pass\"", "\"warn\"", "\"fail\""] {
        assert!(quick.iter().any(|verdict| verdict.contains(status)), "no test ended as {status}");
    }
    assert_eq!(quick.iter().find(|verdict| verdict.contains("\"error\"")), None);
    assert_eq!(quick, verdicts(&project, "test --no-quick-tests"));
}

#[test]
fn keys_that_only_a_collation_makes_equal_are_found_in_a_large_table() {
    let table = |index: usize| format!("{{name: t{index}, columns: [{{name: key, data_tests: [unique]}}]}}");
    let tables: Vec<_> = (0..KEYS.len()).map(table).collect();
    let sources = format!("sources: [{{name: raw, tables: [{}]}}]", tables.join(", "));
    let project = Project::with(&[("models/sources.yml", &sources)]);
    let make = |(index, (data_type, key, same_key))| {
        format!(
            "create table raw.t{index} (key {data_type}); insert into raw.t{index} select {key} from range(51000) as t(n);
             insert into raw.t{index} select {same_key} from range(2) as t(n);"
        )
    };
    project.sql(&format!("create schema raw; {}", KEYS.into_iter().enumerate().map(make).collect::<String>()));
    project.exits(1, "test").has("PASS=0").has(&format!("ERROR={}", KEYS.len())).lacks("FAIL 1 ");
}
