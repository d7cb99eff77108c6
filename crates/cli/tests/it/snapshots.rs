//! Snapshots: what they record, and what they refuse to.

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::support::Project;

const HISTORY: &str =
    "select id, status, dbt_valid_from::date, dbt_valid_to::date from analytics.history order by 1, 3";
const CURRENT: &str = "select id, status, dbt_valid_to is null from analytics.history order by id, dbt_valid_from";
const BY_TIME: &str = "unique_key='id', strategy='timestamp', updated_at='updated_at'";
const BY_STATUS: &str = "unique_key='id', strategy='check', check_cols=['status']";

fn snapshot(config: &str) -> String {
    format!(
        "{{% snapshot history %}}{{{{ config({config}) }}}} select * from {{{{ source('raw', 'orders') }}}}{{% endsnapshot %}}"
    )
}

fn orders(config: &str) -> Project {
    let project = Project::with(&[
        ("snapshots/history.sql", &snapshot(config)),
        ("models/sources.yml", "sources: [{name: raw, schema: main, tables: [{name: orders}]}]"),
    ]);
    project.sql(
        "create table orders (id int, status text, amount decimal(6,2), updated_at timestamp);
         insert into orders values (1, 'placed', 5, '2026-01-01'), (2, 'placed', 7, '2026-01-01')",
    );
    project
}

#[test]
fn the_timestamp_strategy_adds_a_version_for_each_later_update() {
    let project = orders(BY_TIME);
    project.dbt("snapshot").has("first build");
    project.sql(
        "update orders set status = 'paid', updated_at = '2026-01-05' where id = 1;
         update orders set status = 'unseen' where id = 2;
         insert into orders values (3, 'placed', 1, '2026-01-06')",
    );
    project.dbt("snapshot").has("2 rows added, 1 closed");
    project.dbt("build --full-refresh").has("no changes");
    assert_eq!(
        project.rows(HISTORY),
        [
            "1|placed|2026-01-01|2026-01-05",
            "1|paid|2026-01-05|NULL",
            "2|placed|2026-01-01|NULL",
            "3|placed|2026-01-06|NULL"
        ]
    );
    let ids = "select bool_and(dbt_scd_id = md5(id || '|' || updated_at)) from analytics.history";
    assert_eq!(project.rows(ids), ["true"]);
}

#[test]
fn the_check_strategy_sees_only_its_columns_and_sees_nulls() {
    let project = orders(BY_STATUS);
    project.dbt("snapshot");
    project.sql("update orders set status = null where id = 1; update orders set amount = 9 where id = 2");
    project.dbt("snapshot");
    project.dbt("snapshot");
    assert_eq!(project.rows(CURRENT), ["1|placed|false", "1|NULL|true", "2|placed|true"]);
}

#[test]
fn a_new_column_is_added_and_under_check_all_starts_a_version_of_every_row() {
    let project = orders("unique_key='id', strategy='check', check_cols='all'");
    project.dbt("snapshot");
    project.sql("alter table orders add column note text; alter table orders drop column amount");
    project.dbt("snapshot");
    project.dbt("snapshot");
    let rows = project.rows("select id, amount, note from analytics.history order by id, dbt_valid_from");
    assert_eq!(rows, ["1|5.00|NULL", "1|NULL|NULL", "2|7.00|NULL", "2|NULL|NULL"]);
}

#[test]
fn a_deleted_row_is_treated_as_hard_deletes_says() {
    for (setting, expected) in [
        ("hard_deletes='ignore'", &["1|placed|true"][..]),
        ("hard_deletes='invalidate'", &["1|placed|false"]),
        ("invalidate_hard_deletes=true", &["1|placed|false"]),
        ("hard_deletes='new_record'", &["1|placed|false", "1|placed|true"]),
    ] {
        let project = orders(&format!("{BY_STATUS}, {setting}"));
        project.dbt("snapshot");
        project.sql("delete from orders where id = 1");
        project.dbt("snapshot");
        project.dbt("snapshot");
        assert_eq!(project.rows(CURRENT), [expected, &["2|placed|true"]].concat(), "{setting}");
    }
}

#[test]
fn a_deleted_row_can_come_back_under_renamed_columns_and_an_end_date() {
    let names = "{'dbt_valid_to': 'valid_to', 'dbt_is_deleted': 'gone', 'dbt_scd_id': 'version'}";
    let settings = format!(
        "hard_deletes='new_record', dbt_valid_to_current=\"date '9999-12-31'\", snapshot_meta_column_names={names}"
    );
    let project = orders(&format!("{BY_STATUS}, {settings}"));
    project.dbt("snapshot");
    project.sql("delete from orders where id = 1");
    project.dbt("snapshot");
    project.sql("insert into orders values (1, 'placed', 5, '2026-01-01')");
    project.dbt("snapshot");
    let rows =
        project.rows("select gone, year(valid_to) = 9999 from analytics.history where id = 1 order by dbt_valid_from");
    assert_eq!(rows, ["False|false", "True|false", "False|true"]);
    assert_eq!(project.rows("select count(distinct version) from analytics.history"), ["4"]);
}

#[test]
fn an_end_date_can_be_adopted_but_not_changed_under_the_current_rows() {
    let project = orders(BY_TIME);
    project.dbt("snapshot");
    project.write("snapshots/history.sql", snapshot(&format!("{BY_TIME}, dbt_valid_to_current=\"date '9999-12-31'\"")));
    project.sql("update orders set updated_at = '2026-01-02'");
    project.dbt("snapshot").has("2 rows added, 2 closed");
    project.write("snapshots/history.sql", snapshot(BY_TIME));
    project.exits(1, "snapshot").has("9999-12-31").has("dbt_valid_to_current");
    project.sql("update analytics.history set dbt_valid_to = null where year(dbt_valid_to) = 9999");
    project.dbt("snapshot").has("no changes");
}

#[test]
fn a_file_can_hold_a_snapshot_of_its_own_name_beside_another() {
    let project = orders(BY_TIME);
    project.write("snapshots/history.sql", snapshot(BY_TIME) + &snapshot(BY_STATUS).replace("history", "other"));
    project.dbt("snapshot");
    for name in ["history", "other"] {
        assert!(project.read(&format!("target/compiled/shop/snapshots/history.sql/{name}.sql")).contains("orders"));
    }
}

#[test]
fn an_empty_run_deletes_nothing() {
    let project = orders(&format!("{BY_TIME}, hard_deletes='invalidate'"));
    project.dbt("snapshot");
    project.dbt("build --empty");
    assert_eq!(project.rows(CURRENT), ["1|placed|true", "2|placed|true"]);
}

#[test]
fn composite_keys_stay_apart_when_one_has_a_null_and_their_ids_collide() {
    let project = orders("unique_key=['id', 'status'], strategy='timestamp', updated_at='updated_at'");
    project.sql("update orders set id = 1, status = case id when 1 then '' end");
    project.dbt("snapshot");
    project.sql("update orders set updated_at = '2026-01-02' where status is null");
    project.dbt("snapshot");
    project.dbt("snapshot");
    let rows = project.rows(&HISTORY.replace("1, 3", "2, 3"));
    assert_eq!(rows, ["1||2026-01-01|NULL", "1|NULL|2026-01-01|2026-01-02", "1|NULL|2026-01-02|NULL"]);
}

#[test]
fn a_duplicate_or_null_key_is_refused_on_the_first_run_and_on_later_ones() {
    for (row, cause) in
        [("2, 'paid'", "2 rows whose unique_key (id) is (2)"), ("null, 'paid'", "unique_key (id) is NULL")]
    {
        let project = orders(BY_TIME);
        let spoil = format!("insert into orders values ({row}, 1, '2026-01-02')");
        project.sql(&spoil);
        project.exits(1, "snapshot").has(cause);
        assert_eq!(project.rows("select count(*) from duckdb_tables() where schema_name = 'analytics'"), ["0"]);
        project.sql("delete from orders where status = 'paid'");
        project.dbt("snapshot");
        project.sql(&spoil);
        project.exits(1, "snapshot").has(cause);
        assert_eq!(project.rows(CURRENT), ["1|placed|true", "2|placed|true"]);
    }
}

#[test]
fn a_value_that_would_be_rounded_is_refused_only_if_it_would_be_stored() {
    let project = orders(BY_TIME);
    project.dbt("snapshot");
    project.sql("alter table orders alter amount type decimal(9,4); update orders set amount = 1.2345 where id = 1");
    project.dbt("snapshot");
    project.sql("update orders set updated_at = '2026-01-02'");
    project.exits(1, "snapshot").has("'amount'").has("1.2345").has("Widen the column").lacks("--full-refresh");
    project.sql("alter table analytics.history alter amount type decimal(9,4)");
    project.dbt("snapshot");
    assert_eq!(
        project.rows("select amount from analytics.history where dbt_valid_to is null order by id"),
        ["1.2345", "7.0000"]
    );
}

#[test]
fn a_missing_time_neither_freezes_a_row_nor_leaves_two_current_versions() {
    let project = orders(BY_TIME);
    project.sql("update orders set updated_at = null where id = 1");
    project.dbt("snapshot");
    project.sql("update orders set status = 'paid', updated_at = '2026-01-03' where id = 1");
    project.dbt("snapshot");
    assert_eq!(project.rows(HISTORY)[..2], ["1|paid|2026-01-03|NULL", "1|placed|NULL|2026-01-03"]);

    project.write("snapshots/history.sql", snapshot(&format!("{BY_STATUS}, updated_at='updated_at'")));
    project.sql("update orders set status = 'lost', updated_at = null where id = 2");
    project.exits(1, "snapshot").has("updated_at is NULL in 1 of the changed rows");
}

#[test]
fn a_table_with_two_current_versions_of_a_key_is_left_with_one() {
    let project = orders(BY_TIME);
    project.dbt("snapshot");
    project.sql(
        "insert into analytics.history select * from analytics.history where id = 1;
         update orders set status = 'paid', updated_at = '2026-01-02' where id = 1",
    );
    project.dbt("snapshot");
    assert_eq!(project.rows(CURRENT), ["1|placed|false", "1|placed|false", "1|paid|true", "2|placed|true"]);
}

#[test]
fn whatever_versions_are_current_those_that_differ_close_and_none_is_added_twice() {
    let mut runner = TestRunner::deterministic();
    for most_currents in [1, 1, 3, 3] {
        // For each key, the statuses of its current versions, and its status in the source.
        let key = (proptest::collection::vec(0..3, 0..=most_currents), proptest::option::of(0..3));
        let keys = proptest::collection::vec(key, 60).new_tree(&mut runner).unwrap().current();
        let project = orders(&format!("{BY_STATUS}, hard_deletes='invalidate'"));
        project.dbt("snapshot");
        let (mut sql, mut expected) = ("delete from orders; delete from analytics.history;".to_owned(), Vec::new());
        for (id, (stored, now)) in keys.iter().enumerate() {
            for status in stored {
                sql += &format!(
                    "insert into analytics.history (id, status, dbt_scd_id) values ({id}, {status}, '{id} {status}');"
                );
                expected.push(format!("{id}|{status}|{}", Some(*status) == *now));
            }
            sql.extend(now.map(|status| format!("insert into orders (id, status) values ({id}, {status});")));
            expected.extend(now.filter(|status| !stored.contains(status)).map(|status| format!("{id}|{status}|true")));
        }
        project.sql(&sql);
        project.dbt("snapshot");
        let mut found = project.rows(CURRENT);
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
    }
}

#[test]
fn settings_that_cannot_work_fail_on_the_first_run() {
    for (code, config, cause) in [
        (2, "strategy='timestamp', updated_at='updated_at'", "unique_key"),
        (2, "unique_key='id', strategy='timestamp'", "updated_at"),
        (2, "unique_key='id', strategy='check'", "check_cols"),
        (1, "unique_key='di', strategy='check', check_cols='all'", "'di' is not a column"),
        (1, "unique_key='id', strategy='check', check_cols=['statis']", "'status'"),
        (1, "unique_key='id', strategy='chek', check_cols='all'", "Did you mean 'check'"),
        (2, &format!("{BY_TIME}, hard_deletes='invalid'"), "new_record"),
        (1, &format!("{BY_TIME}, snapshot_meta_column_names={{'dbt_scd_id': 'status'}}"), "has a column status"),
    ] {
        orders(config).exits(code, "snapshot").has(cause);
    }
}

#[test]
fn a_relation_that_is_no_snapshot_is_left_alone() {
    let project = orders(BY_TIME);
    project.sql("create schema analytics; create view analytics.history as from orders");
    project.exits(1, "snapshot").has("is a view");
    project.sql("drop view analytics.history; create table analytics.history as from orders");
    project.exits(1, "snapshot").has("Snapshot target is missing configured columns");
}

#[test]
fn a_project_brings_its_own_strategy_clock_and_hash() {
    let project = orders("unique_key='id', strategy='rising', check_cols='all', hard_deletes='invalidate'");
    project.write(
        "macros/own.sql",
        "{% macro snapshot_rising_strategy(node, old, new, config, exists) %}
           {% set strategy = snapshot_check_strategy(node, old, new, config, exists) %}
           {% do strategy.update(row_changed=new ~ '.amount > ' ~ old ~ '.amount') %}
           {% do return(strategy) %}
         {% endmacro %}
         {% macro duckdb__snapshot_get_time() %}{{ snapshot_string_as_time(var('day')) }}{% endmacro %}
         {% macro snapshot_hash_arguments(args) %}concat_ws('@', {{ args | join(', ') }}){% endmacro %}",
    );
    project.dbt("snapshot --vars '{day: 2026-03-01}'");
    project.sql("update orders set amount = 6");
    project.dbt("snapshot --vars '{day: 2026-03-02}'");
    project.sql("delete from orders where id = 2");
    project.dbt("snapshot --vars '{day: 2026-03-03}'");
    assert_eq!(
        project.rows("select dbt_scd_id, amount, dbt_valid_to::date from analytics.history order by 1"),
        [
            "1@2026-03-01 00:00:00|5.00|2026-03-02",
            "1@2026-03-02 00:00:00|6.00|NULL",
            "2@2026-03-01 00:00:00|7.00|2026-03-03"
        ]
    );
}

#[test]
fn overridden_steps_can_add_a_column_of_their_own() {
    let project = orders(BY_TIME);
    project.write(
        "macros/own.sql",
        "{% macro build_snapshot_table(strategy, sql) %}
           select *, true as is_current from ({{ dbt.default__build_snapshot_table(strategy, sql) }})
         {% endmacro %}
         {% macro snapshot_staging_table(strategy, sql, table) %}
           select *, true as is_current from ({{ dbt.default__snapshot_staging_table(strategy, sql, table) }})
         {% endmacro %}
         {% macro snapshot_merge_sql(target, source, columns) %}
           {{ dbt.default__snapshot_merge_sql(target, source, columns) }};
           update {{ target }} set is_current = false where dbt_valid_to is not null
         {% endmacro %}
         {% macro post_snapshot(staged) %}{% do dbt.default__post_snapshot(staged) %}{% endmacro %}",
    );
    project.dbt("snapshot");
    project.sql("update orders set updated_at = '2026-01-02' where id = 1");
    project.dbt("snapshot");
    let rows = project.rows("select id, is_current from analytics.history order by id, dbt_valid_from");
    assert_eq!(rows, ["1|false", "1|true", "2|true"]);
}

#[test]
fn a_projects_own_materialization_is_made_of_the_built_in_steps() {
    let project = orders("unique_key=['id'], strategy='check', check_cols='all', hard_deletes='new_record'");
    project.write(
        "macros/own.sql",
        "{% materialization snapshot, default %}
           {% set exists = load_relation(this) is not none %}
           {% set strategy = strategy_dispatch(config.get('strategy'))(model, 'snapshotted_data', 'source_data', {}, exists) %}
           {% if exists %}
             {% do adapter.assert_valid_snapshot_target_given_strategy(this, config.get('snapshot_table_column_names'), strategy) %}
             {% set staged = build_snapshot_staging_table(strategy, sql, this) %}
             {% set columns = adapter.get_columns_in_relation(this) | map(attribute='quoted') | list %}
             {% call statement('main') %}{{ snapshot_merge_sql(this, staged, columns) }}{% endcall %}
             {% do post_snapshot(staged) %}
           {% else %}
             {% do check_time_data_types(build_snapshot_table(strategy, sql)) %}
             {% call statement('main') %}{{ create_table_as(false, this, build_snapshot_table(strategy, sql)) }}{% endcall %}
           {% endif %}
           {% do adapter.commit() %}
           {% do return({'relations': [this]}) %}
         {% endmaterialization %}",
    );
    project.dbt("snapshot");
    project.sql("update orders set status = 'paid'; delete from orders where id = 2");
    project.dbt("snapshot");
    assert_eq!(project.rows(CURRENT), ["1|placed|false", "1|paid|true", "2|placed|false", "2|placed|true"]);
}

#[test]
fn a_thousand_checked_columns_are_compared() {
    let project = orders("unique_key='id', strategy='check', check_cols='all'");
    let columns = (0..1000).map(|index| format!("0 as c{index}")).collect::<Vec<_>>().join(", ");
    project.sql(&format!("create or replace table orders as select 1 as id, {columns}"));
    project.dbt("snapshot");
    project.sql("update orders set c999 = 1");
    project.dbt("snapshot").has("1 row added, 1 closed");
}
