//! What an incremental model is: when it loads a batch, when it is built again, and what each strategy writes.

use crate::support::Project;

const VISITS: &str = "
{{ config(materialized=var('kind', 'incremental')) }}
select id, seen_at from raw.visits
{% if is_incremental() %} where seen_at > (select max(seen_at) from {{ this }}) {% endif %}";

const IDS: &str = "select id from analytics.visits order by id";

/// A project whose source holds visits 1 and 2.
fn shop(files: &[(&str, &str)]) -> Project {
    let project = Project::with(files);
    project.sql(
        "create schema raw;
         create table raw.visits (id integer, page varchar, seen_at timestamp);
         insert into raw.visits values (1, 'home', '2026-04-01 09:00'), (2, 'cart', '2026-04-01 17:00')",
    );
    project
}

fn visit(project: &Project, id: u32, page: &str, seen_at: &str) {
    project.sql(&format!("insert into raw.visits values ({id}, '{page}', '{seen_at}')"));
}

/// A model of the visits since the last run, with these settings.
fn changed(settings: &str) -> String {
    VISITS
        .replace("var('kind', 'incremental')", &format!("'incremental', {settings}"))
        .replace("id, seen_at from", "* from")
}

#[test]
fn the_first_run_builds_and_later_runs_add_what_is_new() {
    let project = shop(&[("models/visits.sql", VISITS)]);
    project.dbt("run").has("sql incremental model analytics.visits").has("first build");
    assert!(!project.read("target/compiled/shop/models/visits.sql").contains("where"));

    visit(&project, 3, "home", "2026-04-02 08:00");
    visit(&project, 4, "late", "2026-04-01 10:00");
    project.dbt("run").has("1 row added");
    assert!(project.read("target/run/shop/models/visits.sql").contains("insert into"));
    project.dbt("run").has("no new rows");
    assert_eq!(project.rows(IDS), ["1", "2", "3"]);

    project.dbt("run --full-refresh").has("rebuilt: --full-refresh");
    assert_eq!(project.rows(IDS), ["1", "2", "3", "4"]);
    assert_eq!(project.rows("select table_name from duckdb_tables() where schema_name = 'analytics'"), ["visits"]);
}

#[test]
fn is_incremental_follows_the_warehouse() {
    let project = shop(&[("models/visits.sql", VISITS)]);
    let is_incremental = |flags: &str| {
        project.dbt(&format!("compile {flags}"));
        project.read("target/compiled/shop/models/visits.sql").contains("where")
    };
    project.dbt("run --vars '{kind: view}'");
    assert!(!is_incremental(""));
    project.dbt("run").has("rebuilt: it was not a table");
    assert!(is_incremental(""));
    assert!(!is_incremental("--full-refresh"));
    assert!(!is_incremental("--vars '{kind: table}'"));
    project.sql("drop table analytics.visits");
    assert!(!is_incremental(""));
}

#[test]
fn history_outlives_its_source_where_full_refresh_is_off() {
    let project = shop(&[("models/visits.sql", VISITS)]);
    project.dbt("run --vars '{kind: table}'");
    project.write("dbt_project.yml", "name: shop\nprofile: shop\nmodels: {shop: {+full_refresh: false}}");
    project.sql("delete from raw.visits");
    visit(&project, 3, "home", "2026-04-02 08:00");
    project.dbt("run --full-refresh");
    assert_eq!(project.rows(IDS), ["1", "2", "3"]);
}

#[test]
fn a_key_replaces_rows_unless_the_strategy_is_append() {
    let project = shop(&[
        ("models/by_default.sql", &changed("unique_key='id'")),
        ("models/by_merge.sql", &changed("unique_key=['id'], incremental_strategy='merge'")),
        ("models/by_append.sql", &changed("unique_key='id', incremental_strategy='append'")),
    ]);
    project.dbt("run");
    project.sql("update raw.visits set page = 'paid', seen_at = '2026-04-02' where id = 2");
    visit(&project, 3, "home", "2026-04-02 08:00");
    for model in ["by_default", "by_merge"] {
        project.dbt(&format!("run -s {model}")).has("1 row added, 1 replaced");
        assert_eq!(
            project.rows(&format!("select id, page from analytics.{model} order by id")),
            ["1|home", "2|paid", "3|home"]
        );
    }
    project.dbt("run -s by_append").has("2 rows added");
}

#[test]
fn predicates_can_name_the_table_in_every_way_that_dbt_allows() {
    for table in ["", "DBT_INTERNAL_DEST.", "DBT_INCREMENTAL_TARGET.", "visits.", "analytics.visits."] {
        let settings = format!("unique_key=['id', 'page'], incremental_predicates=['{table}id > 1 -- recent']");
        let project = shop(&[("models/visits.sql", &changed(&settings))]);
        project.dbt("run");
        project.sql("update raw.visits set seen_at = '2026-04-02'");
        project.dbt("run");
        assert_eq!(project.rows(IDS), ["1", "1", "2"], "with {table:?}");
    }
}

#[test]
fn each_policy_treats_changed_columns_in_its_own_way() {
    let model = "{{ config(materialized='incremental', on_schema_change=var('policy', 'ignore')) }}
                 select {{ var('columns', '1 as id, 10 as old') }}";
    let project = Project::with(&[("models/m.sql", model)]);
    let run = |code, policy: &str, columns: &str| {
        project.exits(code, &format!("run --warn-error --vars '{{policy: {policy}, columns: \"{columns}\"}}'"))
    };
    project.dbt("run");
    run(0, "ignore", "20 as old, 2 as id, 0 as fresh").has("fresh").has("on_schema_change");
    run(1, "ignore", "3 as id").has("no longer selects").has("old");
    run(1, "fail", "3 as id, 7 as fresh").has("out of sync").has("[fresh]").has("[old]");
    run(0, "append_new_columns", "3 as id, 7 as fresh");
    assert_eq!(project.rows("from analytics.m order by id"), ["1|10|NULL", "2|20|NULL", "3|NULL|7"]);
    run(0, "sync_all_columns", "4 as id, 0.5 as fresh");
    assert_eq!(project.rows("from analytics.m order by id"), ["1|NULL", "2|NULL", "3|7.0", "4|0.5"]);
}

#[test]
fn a_project_can_bring_its_own_strategy() {
    let strategy = "{% macro get_incremental_evens_sql(load) %}
        insert into {{ load.target_relation }} select {{ load.dest_columns | map(attribute='quoted') | join(', ') }}
        from {{ load.temp_relation }} where {{ load.unique_key }} % 2 = 0
    {% endmacro %}";
    let model = changed("unique_key='id', incremental_strategy='evens'");
    let project = shop(&[("models/visits.sql", &model)]);
    project.exits(1, "run").has("get_incremental_evens_sql");

    project.write("macros/evens.sql", strategy);
    project.dbt("run");
    visit(&project, 3, "home", "2026-04-02");
    visit(&project, 4, "home", "2026-04-02");
    project.dbt("run");
    assert_eq!(project.rows(IDS), ["1", "2", "4"]);
}

#[test]
fn a_project_can_override_a_step_and_call_the_original() {
    let overrides = "
        {% macro duckdb__get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates=none) %}
            {{ dbt.default__get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates) }};
            update {{ target }} set page = upper(page)
        {% endmacro %}
        {% macro create_table_as(temporary, relation, sql) %}
            {{ dbt.default__create_table_as(temporary, relation, 'select *, ' ~ temporary ~ ' as staged from (' ~ sql ~ ')') }}
        {% endmacro %}";
    let model = changed("unique_key='id', incremental_strategy='merge'");
    let project = shop(&[("models/visits.sql", &model), ("macros/steps.sql", overrides)]);
    project.dbt("run");
    project.dbt("run --full-refresh");
    project.sql("update raw.visits set seen_at = '2026-04-02' where id = 2");
    project.dbt("run");
    assert_eq!(project.rows("select page, staged from analytics.visits order by id"), ["HOME|false", "CART|true"]);
}
