//! What is dbt-duckdb's own: its profile's fields, files as sources and as models, and its settings.

use crate::support::Project;

/// A project whose target has these further fields.
fn with_target(fields: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::with(files);
    let target = format!("{{type: duckdb, path: wh.duckdb, schema: analytics, threads: 2, {fields}}}");
    project.write("profiles.yml", format!("shop: {{target: dev, outputs: {{dev: {target}}}}}"));
    project
}

#[test]
fn the_profile_sets_up_the_database() {
    let fields = "attach: [{path: other.duckdb, alias: archive}], config_options: {default_order: desc}, \
                  settings: {memory_limit: 1GiB, integer_division: true}";
    let project = with_target(
        fields,
        &[
            ("models/kept.sql", "{{ config(materialized='incremental', database='archive') }} select 7 / 2 as n"),
            (
                "models/m.sql",
                "{{ config(materialized='table') }} select n, current_setting('default_order') as o from {{ ref('kept') }}",
            ),
        ],
    );
    project.dbt("run");
    project.dbt("run");
    assert_eq!(project.rows("select n, lower(o) like 'desc%' from analytics.m"), ["3|true", "3|true"]);
}

#[test]
fn a_secret_is_created_and_never_shown() {
    let model =
        "{{ config(materialized='table') }} select name, '{{ target.keys() | join }}' as fields from duckdb_secrets()";
    let secrets = "secrets: [{type: http, name: api, bearer_token: hunter2hunter2}]";
    let project = with_target(secrets, &[("models/m.sql", model)]);
    project.dbt("run --debug").lacks("hunter2");
    assert_eq!(project.rows("select name, fields like '%secret%' from analytics.m"), ["api|false"]);

    let project = with_target(&secrets.replace("name: api", "name: 'not a name'"), &[("models/m.sql", model)]);
    project.exits(2, "run --debug").has("'secrets'").lacks("hunter2");
    assert!(!project.read("logs/dbt.log").contains("hunter2"));
}

#[test]
fn what_needs_python_is_refused_by_name() {
    with_target("plugins: [{module: excel}]", &[]).exits(2, "run").has("'plugins' needs Python");
}

#[test]
fn a_locked_database_names_its_holder() {
    let project = Project::with(&[("models/m.sql", "select 1 as id")]);
    let _shell = project.connect();
    project.exits(2, "run").has("is locked by").has(&format!("PID {}", std::process::id()));
}

#[test]
fn a_source_can_be_a_file() {
    let sources = r#"
sources:
  - name: landing
    meta: {external_location: "{folder}/{name}.csv", folder: it's here}
    tables:
      - name: shops
      - name: cities
        config: {external_location: "read_csv('cities.txt', header = false, columns = {'$name': 'text'})", formatter: template}"#;
    let project = Project::with(&[
        ("models/sources.yml", sources),
        (
            "models/m.sql",
            "{{ config(materialized='table') }} from {{ source('landing', 'shops') }}, {{ source('landing', 'cities') }}",
        ),
        ("it's here/shops.csv", "id\n4\n"),
        ("cities.txt", "Lyon\n"),
    ]);
    project.dbt("run");
    assert_eq!(project.rows("select id, cities from analytics.m"), ["4|Lyon"]);
}

#[test]
fn an_external_model_reads_back_what_it_wrote() {
    for (settings, file) in [
        ("", "files.parquet"),
        ("location='out.csv.gz'", "out.csv.gz"),
        ("format='json'", "files.json"),
        ("format='csv', delimiter='|', options={'header': false, 'NULL': 'NA'}", "files.csv"),
        ("options={'partition_by': 'id', 'overwrite': true}", "files/id=2"),
    ] {
        let rows = "select * from (values ('a,b', 1), (null, 2)) as t(name, id) where {{ var('keep', true) }}";
        let project = Project::with(&[
            ("models/files.sql", &format!("{{{{ config(materialized='external', {settings}) }}}} {rows}")),
            ("models/m.sql", "{{ config(materialized='table') }} select name, id from {{ ref('files') }}"),
        ]);
        project.dbt("run");
        assert!(project.path(file).exists(), "{settings}");
        assert_eq!(project.rows("from analytics.m order by id"), ["a,b|1", "NULL|2"], "{settings}");
        project.dbt("run --vars '{keep: false}'");
        assert_eq!(project.rows("select count(*) from analytics.m"), ["0"], "{settings}");
    }
}

#[test]
fn external_parents_can_be_found_again_by_a_database_in_memory() {
    let project = Project::with(&[
        ("profiles.yml", "shop: {target: dev, outputs: {dev: {type: duckdb}}}"),
        ("dbt_project.yml", "name: shop\nprofile: shop\non-run-start: '{{ register_upstream_external_models() }}'"),
        ("models/parent.sql", "{{ config(materialized='external', schema='files') }} select 20 as n"),
        (
            "models/child.sql",
            "{{ config(materialized='external', format='csv') }} select n + 1 as n from {{ ref('parent') }}",
        ),
    ]);
    project.dbt("run -s parent");
    project.dbt("run -s child");
    assert_eq!(project.read("child.csv"), "n\n21\n");
}

#[test]
fn a_table_function_takes_parameters() {
    let project = Project::with(&[
        ("models/up_to.sql", "{{ config(materialized='table_function', parameters='n') }} from range(n)"),
        ("models/m.sql", "{{ config(materialized='table') }} from {{ ref('up_to') }}(2)"),
    ]);
    project.dbt("run");
    assert_eq!(project.rows("from analytics.m"), ["0", "1"]);
}

#[test]
fn a_merge_can_have_conditions_expressions_and_clauses() {
    let sum = "merge_update_set_expressions={'n': 'DBT_INTERNAL_DEST.n + DBT_INTERNAL_SOURCE.n'}";
    let conditions =
        "merge_update_condition='DBT_INTERNAL_SOURCE.n < 0', merge_insert_condition='DBT_INTERNAL_SOURCE.n > 0'";
    let clauses = "merge_clauses={'when_not_matched': [{'action': 'delete', 'by': 'source'}]}";
    for (settings, rows) in [
        (format!("unique_key='id', {sum}"), vec!["1|1", "2|7", "3|5"]),
        (format!("merge_on_using_columns=['id'], {conditions}"), vec!["1|1", "2|2", "3|5"]),
        (format!("unique_key='id', {clauses}"), vec!["2|5"]),
    ] {
        let query = "from (values {{ '(2, 5), (3, 5)' if is_incremental() else '(1, 1), (2, 2)' }}) as t(id, n)";
        let config = format!("{{{{ config(materialized='incremental', incremental_strategy='merge', {settings}) }}}}");
        let project = Project::with(&[("models/m.sql", &format!("{config} {query}"))]);
        project.dbt("run");
        project.dbt("run");
        assert_eq!(project.rows("from analytics.m order by id"), rows, "{settings}");
    }
}

#[test]
fn indexes_survive_rebuilds_and_changes_of_columns() {
    let model = "{{ config(materialized='incremental', on_schema_change='sync_all_columns', unique_key='id',
                           indexes=[{'columns': ['id'], 'unique': true}]) }}
                 select 1 as id, 2 as {{ var('column', 'old') }}";
    let project = Project::with(&[("models/m.sql", model)]);
    for command in ["run", "run --full-refresh", "run --vars '{column: fresh}'"] {
        project.dbt(command);
        assert_eq!(project.rows("select table_name, is_unique from duckdb_indexes()"), ["m|true"]);
    }
    assert_eq!(project.rows("select id, fresh from analytics.m"), ["1|2"]);
}

#[test]
fn a_flag_makes_a_seeds_float_a_double() {
    let project = Project::with(&[("seeds/s.csv", "price\n19.99\n")]);
    for (flag, expected) in [(false, "FLOAT"), (true, "DOUBLE")] {
        let settings = format!("flags: {{duckdb_float_as_double: {flag}}}\nseeds: {{+column_types: {{price: float}}}}");
        project.write("dbt_project.yml", format!("name: shop\nprofile: shop\n{settings}"));
        project.dbt("seed");
        assert_eq!(project.rows("select typeof(price) from analytics.s"), [expected]);
    }
}

#[test]
fn a_header_can_set_the_time_zone_as_postgres_spells_it() {
    let model = "{{ config(materialized='table', sql_header=\"SET SESSION TIME ZONE 'Asia/Tokyo';\") }}
                 select current_setting('timezone') as zone, '; set session time zone' as text";
    let project = Project::with(&[("models/m.sql", model)]);
    project.dbt("run");
    assert_eq!(project.rows("from analytics.m"), ["Asia/Tokyo|; set session time zone"]);
}

#[test]
fn asking_for_the_columns_of_nothing_leaves_the_transaction_whole() {
    let hook = "{% for schema, name in [('analytics', 'absent'), ('information_schema', 'schemata')] %}
        {% set columns = adapter.get_columns_in_relation(api.Relation.create(schema=schema, identifier=name)) %}
        insert into {{ this }} values ({{ columns | length > 0 }});
    {% endfor %}";
    let model = format!("{{{{ config(materialized='table', post_hook={hook:?}) }}}} select true as found where false");
    let project = Project::with(&[("models/m.sql", &model)]);
    project.dbt("run");
    assert_eq!(project.rows("from analytics.m"), ["false", "true"]);
}

#[test]
fn every_type_of_result_reaches_a_template() {
    let query = "select 1::hugeint, 1.50, 0.5::float, 'a'::enum('a'), date '2026-01-02', time '03:04', interval 1 day, \
                 [1, null], {'k': ['v']}, map {1: 2}, uuid '00000000-0000-0000-0000-000000000001', 'infinity'::timestamp";
    let show = format!("{{% macro show() %}}{{{{ print(run_query({query:?})[0] | join(' / ')) }}}}{{% endmacro %}}");
    Project::with(&[("macros/show.sql", &show)]).dbt("run-operation show").has(
        "1 / 1.50 / 0.5 / a / 2026-01-02 / 03:04:00 / 1 day, 0:00:00 / [1, null] / {\"k\": [\"v\"]} / {\"1\": 2} / \
         00000000-0000-0000-0000-000000000001 / infinity",
    );
}

#[test]
fn an_external_model_can_ask_whether_its_file_exists_and_add_to_it() {
    let model = "{{ config(materialized='external') }}
        {% set file = external_location(this, config) %}
        {% if adapter.location_exists(file) %} from '{{ file }}' union all {% endif %}
        select '{{ adapter.external_root() }}' as root, {{ adapter.is_motherduck() }} as is_remote";
    let project = Project::with(&[("models/visits.sql", model)]);
    project.dbt("run");
    project.dbt("run");
    assert_eq!(project.rows(&format!("from '{}'", project.path("visits.parquet").display())), [".|false", ".|false"]);
}

#[test]
fn merge_settings_that_contradict_each_other_fail_on_the_first_run() {
    let model = "{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id',
        merge_update_condition='true', merge_clauses={'when_matched': [{'action': 'delete'}]}) }} select 1 as id";
    Project::with(&[("models/a.sql", model)]).exits(1, "run").has("merge_clauses cannot be used together");
}
