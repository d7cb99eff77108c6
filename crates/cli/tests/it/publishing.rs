//! `--test-before-publish`: a load that fails its tests is never seen.

use crate::support::Project;

const PLAYS: &str =
    "select * from app.streams {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}";

/// A published model with one good row, and a bad one waiting in its source.
fn shop(settings: &str, tests: &str) -> Project {
    let shop = Project::with(&[
        ("models/plays.sql", &format!("{{{{ config({settings}) }}}} {PLAYS}")),
        ("models/total.sql", "{{ config(materialized='table') }} select count(*) as n from {{ ref('plays') }}"),
        ("models/schema.yml", &format!("models: [{{name: plays, columns: [{{name: ms, data_tests: [{tests}]}}]}}]")),
    ]);
    shop.sql("create schema app; create table app.streams as select 1 as id, 10 as ms, [1.5] as marks");
    shop.dbt("run");
    shop.sql("insert into app.streams values (2, null, [2.5, null])");
    shop
}

fn ids(shop: &Project) -> Vec<String> {
    shop.rows("select id from analytics.plays order by 1")
}

#[test]
fn a_failing_load_is_undone_and_loads_once_it_is_mended() {
    for kind in ["incremental", "table"] {
        let shop = shop(&format!("materialized='{kind}'"), "not_null, unique");
        for command in ["build --test-before-publish", "build --test-before-publish --full-refresh"] {
            shop.exits(1, command).has("Nothing was published");
            assert_eq!(
                shop.statuses(),
                ["not_null_plays_ms fail", "plays error", "total skipped", "unique_plays_ms pass"]
            );
            assert_eq!(ids(&shop), ["1"]);
        }
        shop.sql("update app.streams set ms = 20 where id = 2");
        shop.dbt("build --test-before-publish").has("PASS=4");
        assert_eq!(shop.rows("from analytics.total"), ["2"]);
    }
}

#[test]
fn the_setting_does_the_same_and_without_either_the_load_stays() {
    let guarded = shop("materialized='incremental', meta={'siltstone': {'test_before_publish': true}}", "not_null");
    guarded.exits(1, "build");
    assert_eq!(ids(&guarded), ["1"]);
    guarded.dbt("run").has("published untested");

    let plain = shop("materialized='incremental'", "not_null");
    plain.exits(1, "build");
    assert_eq!(ids(&plain), ["1", "2"]);
}

#[test]
fn a_warning_does_not_block_and_still_stores_its_rows() {
    let shop = shop("materialized='incremental'", "{not_null: {config: {severity: warn}}}");
    shop.dbt("build --test-before-publish --store-failures").has("WARN=1");
    assert_eq!(ids(&shop), ["1", "2"]);
    assert_eq!(shop.rows("select id from analytics_dbt_test__audit.not_null_plays_ms"), ["2"]);
}

#[test]
fn stored_failures_outlive_the_rollback() {
    for storage in ["store_failures: true", "store_failures_as: view"] {
        let shop = shop("materialized='incremental'", &format!("{{not_null: {{config: {{{storage}}}}}}}"));
        shop.exits(1, "build --test-before-publish").has("See test failures");
        assert_eq!(ids(&shop), ["1"]);
        assert_eq!(
            shop.rows("select id, ms, marks[1] from analytics_dbt_test__audit.not_null_plays_ms"),
            ["2|NULL|2.5"]
        );
    }
}

#[test]
fn a_test_that_needs_a_later_model_runs_afterwards() {
    let shop = shop("materialized='incremental'", "unique");
    shop.write("tests/counted.sql", "from {{ ref('total') }} where n != (select count(*) from {{ ref('plays') }})");
    shop.dbt("build --test-before-publish");
    assert_eq!(shop.statuses(), ["counted pass", "plays success", "total success", "unique_plays_ms pass"]);
}

#[test]
fn a_test_that_cannot_run_blocks_too() {
    let shop = shop("materialized='incremental'", "{not_null: {config: {where: nonsense}}}");
    shop.exits(1, "build --test-before-publish");
    assert_eq!(shop.statuses(), ["not_null_plays_ms error", "plays error", "total skipped"]);
    assert_eq!(ids(&shop), ["1"]);
}

#[test]
fn a_hook_that_would_commit_is_refused_even_inside_a_macro() {
    for hook in ["'select 1; commit'", "\"{{ 'com' ~ 'mit' }}\"", "\"{% do run_query('select 1; COM' ~ 'MIT') %}\""] {
        let shop = shop(&format!("materialized='incremental', post_hook={hook}"), "not_null");
        shop.exits(1, "build --test-before-publish").has("commit midway");
        assert_eq!(ids(&shop), ["1"]);
    }
}

#[test]
fn a_hook_outside_the_transaction_runs_only_after_publishing() {
    let hook = "post_hook={'sql': 'insert into app.streams values (0, 0, null)', 'transaction': false}";
    let shop = shop(&format!("materialized='incremental', {hook}"), "not_null");
    shop.exits(1, "build --test-before-publish");
    assert_eq!(shop.rows("select count(*) from app.streams where id = 0"), ["1"]);
}

#[test]
fn every_batch_of_a_microbatch_model_waits_for_the_tests() {
    let shop = Project::with(&[
        ("models/sources.yml", "sources: [{name: app, tables: [{name: streams, config: {event_time: day}}]}]"),
        ("models/schema.yml", "models: [{name: plays, columns: [{name: id, data_tests: [unique]}]}]"),
        (
            "models/plays.sql",
            "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day',
                       batch_size='day', begin='2026-01-01') }} select * from {{ source('app', 'streams') }}",
        ),
    ]);
    shop.sql(
        "create schema app; create table app.streams as
              from (values (1, date '2026-01-01'), (2, date '2026-01-02'), (2, date '2026-01-03')) t(id, day)",
    );
    let build =
        |end| format!("build --test-before-publish --event-time-start 2026-01-01 --event-time-end 2026-01-0{end}");
    shop.dbt(&build(2));
    shop.exits(1, &build(4));
    assert_eq!(shop.statuses(), ["plays error", "unique_plays_id fail"]);
    assert_eq!(ids(&shop), ["1"]);

    // The tests see a large batch that follows an empty one.
    shop.sql(
        "delete from app.streams; insert into app.streams select range // 2, date '2026-01-03' from range(130000)",
    );
    shop.exits(1, &build(4));
    assert_eq!(shop.statuses(), ["plays error", "unique_plays_id fail"]);
}

#[test]
fn a_retry_tests_the_new_load_with_the_tests_that_passed_too() {
    let shop = shop("materialized='incremental'", "not_null, unique");
    shop.exits(1, "build --test-before-publish");
    shop.sql("update app.streams set ms = 10 where id = 2");
    shop.exits(1, "retry").has("fail unique_plays_ms");
    assert_eq!(ids(&shop), ["1"]);
}

#[test]
fn a_commit_is_refused_however_it_is_spelt() {
    for hook in ["select 1; END;", "/* now */ commit /* please */"] {
        let shop = shop("materialized='incremental'", "not_null");
        shop.write(
            "models/plays.sql",
            format!("{{{{ config(materialized='incremental', post_hook='{hook}') }}}} {PLAYS}"),
        );
        shop.exits(1, "build --test-before-publish").has("would commit midway");
        assert_eq!(ids(&shop), ["1"]);
    }
}
