//! Microbatch models: which batches run, and what a failed one leaves behind.

use crate::support::Project;

const IDS: &str = "select id from analytics.daily order by id";
const TABLES: &str = "select table_name from duckdb_tables() where schema_name = 'analytics' order by 1";
/// Fails the batch that holds a row marked as bad.
const SELECT: &str = "select id, happened_at, case when is_bad then error('a bad row') end as checked from {{ source('raw', 'events') }}";

/// The UTC day `ago` days before today.
fn day(ago: u32) -> String {
    (chrono::Utc::now() - chrono::Days::new(ago.into())).format("%F").to_string()
}

fn model(config: &str, sql: &str) -> String {
    let shared =
        "materialized='incremental', incremental_strategy='microbatch', event_time='happened_at', batch_size='day'";
    format!("{{{{ config({shared}, begin='{}', {config}) }}}} {sql}", day(6))
}

/// One event at noon on each of the six days before today. An event's id is how many days ago it was.
fn events(config: &str, sql: &str) -> Project {
    let project = Project::with(&[
        ("models/daily.sql", &model(config, sql)),
        (
            "models/sources.yml",
            "sources: [{name: raw, schema: main, tables: [{name: events, config: {event_time: happened_at}}]}]",
        ),
    ]);
    project.sql(&format!(
        "create table events as
         select id::int as id, timestamp '{} 12:00' - to_days(id::int) as happened_at, false as is_bad from range(1, 7) as days(id)",
        day(0)
    ));
    project
}

fn between(from_ago: u32, to_ago: u32) -> String {
    format!("run --event-time-start {} --event-time-end {}", day(from_ago), day(to_ago))
}

fn batches(project: &Project, outcome: &str) -> Vec<String> {
    let results = project.json("target/run_results.json");
    let windows = results["results"][0]["batch_results"][outcome].as_array().unwrap();
    windows.iter().map(|window| window[0].as_str().unwrap()[..10].to_owned()).collect()
}

#[test]
fn the_first_run_loads_from_begin_and_later_ones_replace_the_lookback() {
    let project = events("lookback=2", SELECT);
    project.dbt("run").has(&format!("Batch 1 of 7 OK created batch {} of analytics.daily", day(6)));
    assert!(project.read(&format!("target/compiled/shop/models/daily/daily_{}.sql", day(6))).contains(&day(5)));
    project.sql("update events set id = id * 10");
    project.dbt("run");
    assert_eq!(batches(&project, "successful"), [day(2), day(1), day(0)]);
    assert_eq!(project.rows(IDS), ["3", "4", "5", "6", "10", "20"]);
}

#[test]
fn a_run_after_missed_ones_resumes_from_the_tables_last_batch() {
    let project = events("", SELECT);
    project.dbt(&between(6, 4));
    project.sql("insert into events select 50, happened_at + interval 6 hours, false from events where id = 5");
    project.dbt("run").has(&format!("goes back to {}", day(5)));
    assert_eq!(project.rows(IDS), ["1", "2", "3", "4", "5", "6", "50"]);
}

#[test]
fn resuming_keeps_stored_rows_that_the_source_has_since_dropped() {
    let project = events("", SELECT);
    project.dbt(&between(6, 4));
    project.sql("delete from events where id >= 5");
    project.dbt("run").has("now gives 0 of its 1 rows");
    assert_eq!(project.rows(IDS), ["1", "2", "3", "4", "5", "6"]);
    project.dbt(&between(5, 4));
    assert_eq!(project.rows(IDS), ["1", "2", "3", "4", "6"]);
}

#[test]
fn a_window_that_jumps_ahead_says_what_it_leaves_out() {
    let project = events("", SELECT);
    project.dbt(&between(5, 4)).has(&format!("no rows from {} up to {}", day(6), day(5)));
    project.dbt(&between(2, 1)).has(&format!("no rows from {} up to {}", day(4), day(2)));
}

#[test]
fn retry_loads_only_the_batches_that_failed() {
    let project = events("", SELECT);
    project.write("models/child.sql", "select * from {{ ref('daily') }}");
    project.sql("update events set is_bad = id = 4");
    project.exits(1, "run --full-refresh").has("a bad row").has("PARTIAL SUCCESS (6/7)");
    assert_eq!(project.statuses(), ["child skipped", "daily partial success"]);
    assert_eq!(batches(&project, "failed"), [day(4)]);

    project.exits(1, "retry");
    project.sql("update events set is_bad = false, id = id * 10");
    project.dbt("retry");
    assert_eq!(project.statuses(), ["child success", "daily success"]);
    assert_eq!(batches(&project, "successful").len(), 7);
    assert_eq!(project.rows(IDS), ["1", "2", "3", "5", "6", "40"]);
    assert_eq!(project.rows(TABLES), ["daily"]);
}

#[test]
fn ordinary_runs_go_on_trying_a_failed_batch_until_it_loads() {
    let project = events("", SELECT);
    project.sql("update events set is_bad = id in (3, 4)");
    project.exits(1, "run");
    std::fs::remove_dir_all(project.path("target")).unwrap();

    project.sql("update events set is_bad = id = 4; update events set id = 10 where id = 1");
    project.exits(1, "run");
    assert_eq!(project.rows(IDS), ["2", "3", "5", "6", "10"]);
    project.dbt(&between(2, 1)).has(&format!("the first being {}", day(4)));
    project.sql("update events set is_bad = false");
    project.dbt("run");
    assert_eq!(batches(&project, "successful"), [day(4), day(1), day(0)]);
    assert_eq!(project.rows(IDS), ["2", "3", "4", "5", "6", "10"]);
    assert_eq!(project.rows(TABLES), ["daily"]);
}

#[test]
fn when_the_first_batch_fails_the_rest_are_skipped() {
    let project = events("", SELECT);
    project.sql("update events set is_bad = id = 6");
    project.exits(1, "run").has("Batch 2 of 7 SKIP");
    assert_eq!(project.statuses(), ["daily error"]);
    assert!(project.rows(TABLES).is_empty());
}

#[test]
fn a_full_refresh_replaces_the_table_only_when_every_batch_has_loaded() {
    let project = events("indexes=[{'columns': ['id']}]", SELECT);
    project.dbt("run");
    project.sql("update events set is_bad = id = 2, id = id * 10");
    project.exits(1, "run --full-refresh").has("only when every batch has loaded");
    assert_eq!(project.statuses(), ["daily error"]);
    assert_eq!(project.rows(IDS), ["1", "2", "3", "4", "5", "6"]);
    assert_eq!(project.rows(TABLES), ["daily"]);

    project.sql("update events set is_bad = false");
    project.dbt("retry");
    assert_eq!(project.rows(IDS), ["10", "20", "30", "40", "50", "60"]);
    assert_eq!(project.rows("select table_name from duckdb_indexes()"), ["daily"]);
}

#[test]
fn a_contract_holds_through_a_full_refresh() {
    let project = events("on_schema_change='fail'", "select id, happened_at from {{ source('raw', 'events') }}");
    let columns =
        "[{name: id, data_type: int, constraints: [{type: not_null}]}, {name: happened_at, data_type: timestamp}]";
    project.write(
        "models/daily.yml",
        format!("models: [{{name: daily, config: {{contract: {{enforced: true}}}}, columns: {columns}}}]"),
    );
    project.dbt("run");
    project.dbt("run --full-refresh");
    project.sql("update events set id = null where id = 3");
    project.exits(1, "run --full-refresh").has("NOT NULL");
    assert_eq!(project.rows(IDS).len(), 6);
}

#[test]
fn in_a_full_refresh_a_model_reads_the_batches_that_it_has_just_loaded() {
    let earlier = "{% if is_incremental() %}(select count(*) from {{ this }}){% else %}0::bigint{% endif %}";
    let project = events("", &format!("select {earlier} as id, happened_at from {{{{ source('raw', 'events') }}}}"));
    project.dbt("run");
    project.dbt("run --full-refresh");
    assert_eq!(project.rows(IDS), ["0", "1", "2", "3", "4", "5"]);
}

#[test]
fn pre_hooks_go_with_the_first_batch_and_post_hooks_with_the_last() {
    let hook = |name| format!("{name}_hook=\"insert into hooks values ('{name} {{{{ model.batch.id }}}}')\"");
    let project = events(&format!("{}, {}", hook("pre"), hook("post")), SELECT);
    project.sql("create table hooks (line text)");
    project.dbt(&between(6, 3));
    assert_eq!(
        project.rows("from hooks"),
        [format!("pre {}", day(6)), format!("post {}", day(4))].map(|it| it.replace('-', ""))
    );
}

#[test]
fn empty_and_sampled_runs_delete_nothing_that_they_did_not_read() {
    let project = events("on_schema_change='append_new_columns'", SELECT);
    project.dbt("run --empty");
    project.dbt("run");
    project.write(
        "models/daily.sql",
        model("on_schema_change='append_new_columns'", &SELECT.replace("id,", "id, 1 as new,")),
    );
    project.dbt("run --empty");
    project.dbt(&format!("run --sample \"{{start: '{} 18:00:00', end: '{}'}}\"", day(3), day(1)));
    let rows = project.rows("select id, new from analytics.daily order by id");
    assert_eq!(rows, ["1|NULL", "2|1", "3|NULL", "4|NULL", "5|NULL", "6|NULL"]);
}

#[test]
fn windows_are_utc_on_a_connection_that_is_not() {
    let profile = "shop: {target: dev, outputs: {dev: {type: duckdb, path: wh.duckdb, schema: analytics, settings: {TimeZone: Pacific/Auckland}}}}";
    for data_type in ["timestamp", "timestamptz"] {
        let project = events("", SELECT);
        project.write("profiles.yml", profile);
        project.sql(&format!(
            "create or replace table events as select id, at_text::{data_type} as happened_at, false as is_bad
             from (values (1, '{0} 00:00:00+00'), (2, '{0} 23:59:59+00'), (3, '{1} 00:00:00+00')) as given(id, at_text)",
            day(6),
            day(5)
        ));
        project.dbt(&between(6, 5));
        assert_eq!(project.rows(IDS), ["1", "2"], "{data_type}");
        project.dbt(&between(6, 4));
        assert_eq!(project.rows(IDS), ["1", "2", "3"], "{data_type}");
        if data_type == "timestamptz" {
            let local =
                "select id, happened_at::date as happened_at, null::int as checked from {{ source('raw', 'events') }}";
            project.write("models/daily.sql", model("", local));
            project.exits(1, &between(6, 5)).has("Windows are in UTC and this connection is not");
        }
    }
}

#[test]
fn a_parent_that_is_read_whole_gives_each_row_once() {
    let project = events("", "select id, happened_at from {{ source('raw', 'events').render() }}");
    project.dbt("run").has("outside its window");
    project.dbt("run");
    assert_eq!(project.rows(IDS), ["1", "2", "3", "4", "5", "6"]);
}

#[test]
fn a_run_compiles_the_model_only_for_batches_and_compile_only_without_one() {
    let guard = "{% if execute and (flags.WHICH == 'run') == (not model.batch) %}{{ exceptions.raise_compiler_error('no') }}{% endif %}";
    let project = events("", &format!("{guard} {SELECT}"));
    project.dbt("compile -s daily").lacks("happened_at >=");
    project.dbt("run");
}

#[test]
fn a_projects_own_macro_writes_each_batch() {
    let project = events("", SELECT);
    project.write(
        "macros/own.sql",
        "{% macro get_incremental_microbatch_sql(load) %}
           insert into {{ load.target_relation }} select {{ model.batch.id }}, happened_at, checked from {{ load.temp_relation }}
         {% endmacro %}",
    );
    project.dbt(&between(6, 4));
    assert_eq!(project.rows(IDS), ["6".to_owned(), day(5).replace('-', "")]);
}

#[test]
fn settings_that_cannot_work_fail_before_anything_loads() {
    for (code, right, wrong, cause) in [
        (2, "event_time='happened_at',", "", "must provide an 'event_time'"),
        (2, "batch_size='day'", "batch_size='week'", "hour"),
        (2, "begin='", "begin='soon", "must provide a 'begin'"),
        (2, "lookback=1", "lookback=-1", "lookback"),
        (1, "event_time='happened_at'", "event_time='hapened_at'", "'happened_at'"),
        (1, "batch_size='day', begin='2", "batch_size='hour', begin='1", "more than 200000 batches"),
    ] {
        let project = events("", SELECT);
        project.write("models/daily.sql", model("lookback=1", SELECT).replace(right, wrong));
        project.exits(code, "run").has(cause);
        assert!(project.rows(TABLES).is_empty());
    }
}
