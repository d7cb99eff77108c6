//! Which macro a name means, across packages and through `adapter.dispatch`, and what `var` and `env_var` give.

use crate::support::Project;

const TOOLS: [(&str, &str); 2] = [
    ("dbt_packages/tools/dbt_project.yml", "name: tools\nvars: {size: 1, colour: red}\n"),
    (
        "dbt_packages/tools/macros/tools.sql",
        "{% macro greet() %}{{ return(adapter.dispatch('greet', 'tools')()) }}{% endmacro %}
         {% macro default__greet() %}tools default{% endmacro %}
         {% macro duckdb__greet() %}tools duckdb{% endmacro %}
         {% macro who() %}tools{% endmacro %}",
    ),
];

fn with_tools(files: &[(&str, &str)]) -> Project {
    Project::with(&[&TOOLS, files].concat())
}

#[test]
fn a_bare_name_means_the_macro_of_the_nodes_own_package_and_then_the_root_projects() {
    let project = with_tools(&[
        ("macros/own.sql", "{% macro who() %}root{% endmacro %}{% macro only_root() %}shared{% endmacro %}"),
        ("models/ours.sql", "select '{{ who() }} {{ tools.who() }} {{ context['tools']['who']() }}' as said"),
        ("dbt_packages/tools/models/theirs.sql", "select '{{ who() }} {{ shop.who() }} {{ only_root() }}' as said"),
    ]);
    project.dbt("run");
    assert_eq!(project.rows("from analytics.ours"), ["root tools tools"]);
    assert_eq!(project.rows("from analytics.theirs"), ["tools root shared"]);
}

#[test]
fn dispatch_prefers_the_root_project_then_the_warehouse_unless_a_search_order_is_set() {
    let project = with_tools(&[("models/m.sql", "select '{{ tools.greet() }}' as said")]);
    let said = || {
        project.dbt("run");
        project.rows("from analytics.m")
    };
    assert_eq!(said(), ["tools duckdb"]);

    project.write("macros/greet.sql", "{% macro default__greet() %}root default{% endmacro %}");
    assert_eq!(said(), ["root default"]);

    let order = "dispatch: [{macro_namespace: tools, search_order: [absent, tools, shop]}]";
    project.write("dbt_project.yml", format!("name: shop\nprofile: shop\n{order}"));
    assert_eq!(said(), ["tools duckdb"]);
}

#[test]
fn a_failed_dispatch_lists_where_it_looked() {
    let project = with_tools(&[("models/m.sql", "select 1\n{{ adapter.dispatch('wave', 'tools')() }}")]);
    project.exits(2, "parse").has("'shop.duckdb__wave'").has("'tools.default__wave'").has("models/m.sql:2");
}

#[test]
fn a_project_overrides_a_built_in_by_its_name_or_through_dispatch() {
    let project = Project::with(&[
        (
            "macros/overrides.sql",
            "{% macro type_int() %}smallint{% endmacro %}
             {% macro default__listagg(a, b, c, d) %}'{{ a }} {{ b | length }} {{ c }} {{ d }}'{% endmacro %}
             {% macro ref(name) %}{{ return(builtins.ref(name).include(database=false)) }}{% endmacro %}",
        ),
        ("models/a.sql", "select 1 as id"),
        (
            "models/b.sql",
            "select '{{ type_int() }} {{ dbt.type_int() }} {{ ref('a') }}', {{ dbt.listagg('x', limit_num=2) }}",
        ),
    ]);
    project.dbt("run");
    assert_eq!(project.rows("from analytics.b"), [r#"smallint integer "analytics"."a"|x 3 None 2"#]);
}

#[test]
fn an_override_that_the_built_in_materializations_do_not_call_is_named_and_never_fails_a_run() {
    let project = Project::with(&[
        ("macros/seeds.sql", "\n{% macro duckdb__load_csv_rows(model, rows) %}{% endmacro %}"),
        ("macros/elsewhere.sql", "{% macro vertica__create_csv_table(model, rows) %}{% endmacro %}"),
        ("dbt_packages/keys/dbt_project.yml", "name: keys"),
        (
            "dbt_packages/keys/macros/m.sql",
            "{% macro truncate_relation(it) %}{% endmacro %}{% macro copy_grants() %}{% endmacro %}",
        ),
    ]);
    let parsed = project.dbt("parse --warn-error");
    parsed.has("'duckdb__load_csv_rows' (macros/seeds.sql:2)").lacks("vertica");
    parsed.has("'truncate_relation' (dbt_packages/keys/macros/m.sql:1)").lacks("copy_grants");
}

#[test]
fn names_come_from_the_generate_macros_and_a_package_keeps_its_own() {
    let project = with_tools(&[
        (
            "macros/names.sql",
            "{% macro generate_schema_name(custom, node) %} {{ custom or target.schema }} {% endmacro %}
             {% macro default__generate_alias_name(custom, node) %}{{ node.config.meta.prefix }}{{ node.name }}{% endmacro %}",
        ),
        ("models/ours.sql", "{{ config(schema='marts', meta={'prefix': 'x_'}) }} select 1 as id"),
        ("dbt_packages/tools/macros/names.sql", "{% macro generate_schema_name(custom, node) %}{{ var('colour') }}{% endmacro %}"),
        ("dbt_packages/tools/models/theirs.sql", "select 2 as id"),
    ]);
    project.dbt("run");
    assert_eq!(project.rows("from marts.x_ours, red.theirs"), ["1|2"]);
}

#[test]
fn a_var_comes_from_the_command_line_then_the_root_project_then_the_package() {
    let select = "select '{{ var('size', 'none') }} {{ var('colour', 'none') }} {{ var('shape') }}' as said";
    let project = with_tools(&[
        ("dbt_project.yml", "name: shop\nprofile: shop\nvars: {shape: round, tools: {size: 2}}"),
        ("models/ours.sql", select),
        ("dbt_packages/tools/models/theirs.sql", select),
    ]);
    project.dbt("run");
    assert_eq!(project.rows("from analytics.ours, analytics.theirs"), ["none none round|2 red round"]);
    project.dbt("run --vars '{size: 3}'");
    assert_eq!(project.rows("from analytics.ours, analytics.theirs"), ["3 none round|3 red round"]);
}

#[test]
fn a_ref_inside_a_var_is_an_edge() {
    let project = Project::with(&[
        ("dbt_project.yml", "name: shop\nprofile: shop\nvars: {parent: \"{{ ref('z') }}\"}"),
        ("models/a.sql", "select id from {{ var('parent') }}"),
        ("models/z.sql", "select 7 as id"),
    ]);
    project.dbt("run --select +a");
    assert_eq!(project.rows("from analytics.a"), ["7"]);
}

#[test]
fn a_missing_var_fails_only_the_model_that_needs_it() {
    let project = Project::with(&[("models/a.sql", "select\n{{ var('day') }}"), ("models/b.sql", "select 1 as id")]);
    project.exits(1, "run").has("Required var 'day' not found").has("models/a.sql:2").has("--vars");
    assert_eq!(project.statuses(), ["a error", "b success"]);
}

#[test]
fn a_var_that_holds_itself_is_an_error() {
    let project = Project::with(&[
        ("dbt_project.yml", "name: shop\nprofile: shop\nvars: {again: \"{{ var('again') }}\"}"),
        ("models/a.sql", "select {{ var('again') }}"),
    ]);
    project.exits(2, "parse").has("models/a.sql");
}

#[test]
fn a_secret_can_be_read_only_by_the_profile_and_only_as_it_is() {
    let profile = |path: &str| format!("shop: {{target: dev, outputs: {{dev: {{type: duckdb, path: \"{path}\"}}}}}}");
    let project =
        Project::with(&[("models/a.sql", "select '{{ env_var('REGION') }} {{ env_var('ZONE', 'b') }}' as a")])
            .env("REGION", "north")
            .env("DBT_ENV_SECRET_FILE", "wh");
    project.write("profiles.yml", profile("{{ env_var('DBT_ENV_SECRET_FILE') }}.duckdb"));
    project.dbt("run");
    assert_eq!(project.rows("from main.a"), ["north b"]);

    project.write("models/b.sql", "select '{{ env_var('DBT_ENV_SECRET_FILE') }}'");
    project.exits(2, "parse").has("Secret env vars are allowed only in profiles.yml or packages.yml");
    project.write("models/b.sql", "select '{{ env_var('ZONE') }}'");
    project.exits(2, "parse").has("Env var required but not provided: 'ZONE'").has("models/b.sql:1");

    project.write("profiles.yml", profile("{{ env_var('DBT_ENV_SECRET_FILE') | upper }}.duckdb"));
    project.exits(2, "parse").has("cannot be changed by a filter").lacks("WH.duckdb");
}

#[test]
fn an_error_names_the_users_line_and_the_macros_that_led_there() {
    let project = Project::with(&[
        ("macros/look.sql", "{% macro look() %}\n{% do run_query('select * from nowhere') %}\n{% endmacro %}"),
        ("models/m.sql", "select 1\n\n{{ look() }}"),
    ]);
    project.exits(1, "run").has("Database Error").has("nowhere").has("macros/look.sql:2").has("models/m.sql:3");
}

#[test]
fn a_template_warns_logs_and_stops() {
    let project = Project::with(&[(
        "macros/say.sql",
        "{% macro say(stop=false) %}
           {{ log('quietly') }}{{ log('aloud', info=true) }}{{ exceptions.warn('careful') }}
           {% if stop %}{{ exceptions.raise_compiler_error('stopped ' ~ stop) }}{% endif %}
         {% endmacro %}",
    )]);
    project.dbt("run-operation say").has("aloud").has("careful").lacks("quietly");
    assert!(project.read("logs/dbt.log").contains("quietly"));
    project.exits(1, "run-operation shop.say --args '{stop: 2}'").has("stopped 2");
    project.exits(1, "run-operation say --warn-error").has("careful");
}
