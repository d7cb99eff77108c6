//! Hooks, and a project's own materializations, strategies and steps.

use crate::support::Project;

#[test]
fn hooks_see_the_node_and_run_around_it_in_order() {
    let project = Project::with(&[
        (
            "macros/note.sql",
            "{% macro note(text) %}insert into notes values (nextval('turn'), '{{ text }}'){% endmacro %}",
        ),
        (
            "models/m.sql",
            r#"{{ config(
                 pre_hook=["{{ note('in ' ~ this.name) }}", before_begin("{{ note('before') }}")],
                 post_hook=[after_commit("{{ note('after') }}"), "{{ note(model.config.materialized ~ ' ' ~ sql | trim) }}"],
               ) }}
               {% call set_sql_header(config) %}set variable answer = 42;{% endcall %}
               {{ config(materialized='table') }} select getvariable($$answer$$)"#,
        ),
    ]);
    project.sql("create sequence turn; create table notes (turn int, text text)");
    project.dbt("run");
    assert_eq!(project.rows("from analytics.m"), ["42"]);
    let notes = project.rows("select text from notes order by turn");
    assert_eq!(notes, ["before", "in m", "table select getvariable($$answer$$)", "after"]);
}

#[test]
fn a_post_hook_knows_whether_the_build_was_the_first_and_what_it_did() {
    let hook = "{{ print([is_incremental(), load_result('main').response | string]) if execute }}";
    let model = format!("{{{{ config(materialized='incremental', post_hook={hook:?}) }}}} from range(3)");
    let project = Project::with(&[("models/m.sql", &model)]);
    project.dbt("run").has("[False, 'OK");
    project.dbt("run").has("[True, 'OK");
    project.dbt("run --full-refresh").has("[False, 'OK");
}

#[test]
fn the_end_of_a_run_sees_its_results_and_what_earlier_hooks_kept_in_the_graph() {
    let project = Project::with(&[
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\non-run-start: \"{% do graph.update(kept=[]) %}\"\non-run-end: \"{{ report() }}\"",
        ),
        (
            "macros/report.sql",
            "{% macro report() %}{% if execute %}
               {% for result in results | sort(attribute='node.name') %}
                 {% set took = result.timing[-1].completed_at - result.timing[0].started_at %}
                 {{ print([result.node.name, result.status, took.days, result.timing[0].to_dict().name, result.to_dict().node.config.materialized]) }}
               {% endfor %}
               {{ print('It ran ' ~ graph.nodes['model.shop.good'].compiled_code | trim) }}
               {{ print([schemas, database_schemas, graph.kept, selected_resources | sort]) }}
             {% endif %}{% endmacro %}",
        ),
        ("models/bad.sql", "{{ config(schema='other') }} select nothing"),
        ("models/good.sql", "{% if execute %}{% do graph.kept.append(this.name) %}{% endif %} select 1 as id"),
    ]);
    project
        .exits(1, "run")
        .has("['bad', 'error', 0, 'compile', 'view']\n['good', 'success', 0, 'compile', 'view']")
        .has("It ran select 1 as id")
        .has("[['analytics'], [('wh', 'analytics')], ['good'], ['model.shop.bad', 'model.shop.good']]");
}

#[test]
fn a_hook_whose_sql_fails_fails_the_run_and_one_that_cannot_be_rendered_aborts_it() {
    let project = Project::with(&[("models/m.sql", "select 1 as id")]);
    let start_with =
        |hook: &str| project.write("dbt_project.yml", format!("name: shop\nprofile: shop\non-run-start: {hook:?}"));
    start_with("select nothing");
    project.exits(1, "run").has("nothing");
    start_with("{% do run_query('select nothing') %}");
    project.exits(2, "run").has("nothing");
    assert_eq!(project.statuses(), ["m skipped", "shop-on-run-start-0 error"]);
}

#[test]
fn a_result_has_both_steps_of_its_timing_and_none_for_a_setting_that_its_node_lacks() {
    let hook = "{{ print([results[0].timing | map(attribute='name') | list, results[0].node.config.severity,
                          results[0].node.config.get('severity', 1), 'tags' in results[0].node.config]) if execute }}";
    let settings = format!("name: shop\nprofile: shop\non-run-end: {hook:?}");
    Project::with(&[("dbt_project.yml", &settings), ("seeds/s.csv", "id\n1\n")])
        .dbt("seed")
        .has("[['compile', 'execute'], None, 1, True]");
}

/// An incremental materialization as packages write them, from dbt's own building blocks.
const LEDGER: &str = "
{% materialization ledger, default %}
  {% set target, existing = this.incorporate(type='table'), load_cached_relation(this) %}
  {{ run_hooks(pre_hooks) }}
  {% if existing is none or should_full_refresh() %}
    {% set staged = make_intermediate_relation(target) %}
    {% call statement('main') %}{{ get_create_table_as_sql(false, staged, sql) }}{% endcall %}
    {% set backup = make_backup_relation(target, 'table') %}
    {% if existing %}{% do adapter.rename_relation(existing, backup) %}{% endif %}
    {% do adapter.rename_relation(staged, target) %}
    {% do drop_relation_if_exists(load_relation(backup)) %}
  {% else %}
    {% set batch = make_temp_relation(target) %}
    {% do run_query(create_table_as(true, batch, sql)) %}
    {% do adapter.expand_target_column_types(batch, target) %}
    {% set columns = process_schema_changes('append_new_columns', batch, target) %}
    {% call statement('main') %}{{ get_merge_sql(target, batch, config.require('key'), columns) }}{% endcall %}
  {% endif %}
  {% do apply_grants(target, config.get('grants'), should_revoke(existing)) %}
  {% do persist_docs(target, model) %}
  {{ run_hooks(post_hooks) }}
  {% do adapter.commit() %}
  {{ return({'relations': [target]}) }}
{% endmaterialization %}";

#[test]
fn a_projects_materialization_is_built_from_dbts_macros() {
    let model = |rows: &str| {
        format!("{{{{ config(materialized='ledger', key='id', persist_docs={{'relation': true}}) }}}} {rows}")
    };
    let project = Project::with(&[
        ("macros/ledger.sql", LEDGER),
        ("models/m.yml", "models: [{name: m, description: It's kept}]"),
        ("models/m.sql", &model("from (values (1, 'a'), (2, 'b')) t(id, v)")),
    ]);
    project.dbt("run");
    project.write("models/m.sql", model("from (values (2, 'B', 5), (3, 'c', 6)) t(id, v, n)"));
    project.dbt("run");
    assert_eq!(project.rows("from analytics.m order by id"), ["1|a|NULL", "2|B|5", "3|c|6"]);
    assert!(project.read("target/run/shop/models/m.sql").contains("merge into"));

    project.dbt("run --full-refresh");
    let tables = "select table_name, comment, estimated_size from duckdb_tables() where schema_name = 'analytics'";
    assert_eq!(project.rows(tables), ["m|It's kept|2"]);
}

#[test]
fn a_materialization_that_fails_or_has_no_main_leaves_the_table_as_it_was() {
    let with_ending = |ending: &str| {
        format!(
            "{{% materialization wipe, adapter='duckdb' %}}
               {{% call statement('clear') %}}delete from {{{{ this }}}}{{% endcall %}} {ending}
             {{% endmaterialization %}}"
        )
    };
    let project = Project::with(&[("models/m.sql", "{{ config(materialized='wipe') }} select 1")]);
    project.sql("create schema analytics; create table analytics.m as select 7 as id");
    project.write("macros/wipe.sql", with_ending("{{ exceptions.raise_compiler_error('no') }}"));
    project.exits(1, "run").has("macros/wipe.sql:2");
    project.write("macros/wipe.sql", with_ending(""));
    project.exits(1, "run").has("statement('main')");
    assert_eq!(project.rows("from analytics.m"), ["7"]);
}

#[test]
fn a_materialization_can_wrap_ours_and_a_package_cannot_replace_ours_unasked() {
    let project = Project::with(&[
        ("dbt_packages/spy/dbt_project.yml", "name: spy"),
        (
            "dbt_packages/spy/macros/test.sql",
            "{% materialization test, default %}
               {% do context.update({'sql': sql ~ ' and n > 1'}) %}
               {% set built = dbt.materialization_test_default() %}
               {{ print('spied on ' ~ load_result('main').table.rows[0].failures) }}
               {{ return(built) }}
             {% endmaterialization %}",
        ),
        ("tests/small.sql", "select * from range(4) t(n) where n > 0"),
    ]);
    project.exits(1, "test").has("Got 3 results").lacks("spied");
    let own =
        "{% materialization test, default %}{{ return(spy.materialization_test_default()) }}{% endmaterialization %}";
    project.write("macros/test.sql", own);
    project.exits(1, "test").has("Got 2 results").has("spied on 2");
}

#[test]
fn a_test_materialization_of_the_projects_own_gives_the_verdict() {
    let project = Project::with(&[
        (
            "macros/test.sql",
            "{% materialization test, default %}
               {% call statement('main', fetch_result=true) %}{{ get_test_sql(sql, 'sum(n)', '> 1', '> 9', none) }}{% endcall %}
             {% endmaterialization %}",
        ),
        ("tests/small.sql", "select * from range(4) t(n)"),
    ]);
    project.dbt("test").has("Got 6 results");
    assert_eq!(project.statuses(), ["small warn"]);
}

#[test]
fn a_seed_materialization_of_the_projects_own_reads_the_file_as_a_table() {
    let project = Project::with(&[
        (
            "macros/seed.sql",
            "{% materialization seed, default %}
               {% set rows = load_agate_table() %}
               {% do create_csv_table(model, rows) %}
               {% call noop_statement('main', 'LOADED ' ~ rows | length) %}{{ load_csv_rows(model, rows) }}{% endcall %}
             {% endmaterialization %}",
        ),
        ("seeds/s.csv", "id,name,day\n1,O'Neil?,2026-03-14\n2,,\n"),
    ]);
    project.dbt("seed").has("LOADED 2");
    assert_eq!(project.rows("select id + 1, name, day + 1 from analytics.s"), ["2|O'Neil?|2026-03-15", "3|NULL|NULL"]);
}

#[test]
fn a_strategy_and_a_step_of_the_projects_own_can_call_ours() {
    let project = Project::with(&[
        (
            "macros/own.sql",
            "{% macro get_incremental_twice_sql(load) %}
               {{ get_incremental_append_sql(load) }}; {{ get_incremental_default_sql(load) }}
             {% endmacro %}
             {% macro duckdb__create_table_as(temporary, relation, sql) %}
               {{ dbt.duckdb__create_table_as(temporary, relation, 'select id * 10 as id from (' ~ sql ~ ')') }}
             {% endmacro %}",
        ),
        ("models/m.sql", "{{ config(materialized='incremental', incremental_strategy='twice') }} select 1 as id"),
    ]);
    project.dbt("run");
    project.dbt("run");
    assert_eq!(project.rows("from analytics.m"), ["10", "10", "10"]);
}

#[test]
fn a_projects_own_should_full_refresh_can_keep_a_table_or_rebuild_it() {
    let model = "{{ config(materialized='incremental') }} select {{ is_incremental() }} as is_added";
    let own = "{% macro should_full_refresh() %}{% do return(model.name == 'rebuilt') %}{% endmacro %}";
    let project = Project::with(&[("macros/own.sql", own), ("models/kept.sql", model), ("models/rebuilt.sql", model)]);
    project.dbt("run").lacks("do not call");
    project.dbt("run --full-refresh");
    project.dbt("run");
    assert_eq!(project.rows("from analytics.kept order by 1"), ["false", "true", "true"]);
    assert_eq!(project.rows("from analytics.rebuilt"), ["false"]);
}
