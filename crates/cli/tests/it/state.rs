//! Selection by comparison with an earlier run.

use std::fs;

use serde_json::json;

use crate::support::Project;

const PROPERTIES: &str = "
models:
  - name: a
    description: First
    config: {persist_docs: {relation: true}}
    columns: [{name: id, data_tests: [{unique: {name: a_unique, config: {severity: error}}}]}]
";

/// A project whose first state is saved in `prod`.
fn saved(files: &[(&str, &str)], command: &str, exit: i32) -> Project {
    let project = Project::with(files);
    project.exits(exit, command);
    fs::rename(project.path("target"), project.path("prod")).unwrap();
    project
}

#[test]
fn each_kind_of_change_selects_only_its_own_nodes() {
    let files = [
        ("models/a.sql", "select 1 as id\nfrom (values (1))"),
        ("models/b.sql", "select {{ outer() }} as id"),
        ("models/m.yml", PROPERTIES),
        ("macros/outer.sql", "{% macro outer() %}{{ inner() }}{% endmacro %}"),
        ("macros/inner.sql", "{% macro inner() %}1{% endmacro %}"),
        ("seeds/s.csv", "id\n1\n"),
    ];
    let settings = |setting| format!("name: shop\nprofile: shop\nmodels: {{shop: {{b: {{{setting}}}}}}}");
    for (path, text, kind, expected) in [
        ("models/a.sql", "select 1 as id\r\nfrom (values (1))\r\n", "modified.body", ""),
        ("models/a.sql", "select 2 as id", "modified.body", "a"),
        ("seeds/s.csv", "id\n2\n", "modified.body", "s"),
        ("models/c.sql", "select 1", "new", "c"),
        ("macros/inner.sql", "{% macro inner() %}2{% endmacro %}", "modified.macros", "b"),
        ("models/m.yml", &PROPERTIES.replace("First", "Best"), "modified.persisted_descriptions", "a"),
        ("models/m.yml", &PROPERTIES.replace("error", "warn"), "modified.configs", "a_unique"),
        ("dbt_project.yml", &settings("+materialized: table"), "modified.configs", "b"),
        ("dbt_project.yml", &settings("+alias: other"), "modified.relation", "b"),
        ("dbt_project.yml", &settings("+tags: [late]"), "modified.configs", ""),
    ] {
        let project = saved(&files, "parse", 0);
        project.write(path, text);
        for kind in [kind, "modified"] {
            let listed = project.listed(&format!("--state prod --indirect-selection empty -s state:{kind}"));
            assert_eq!(listed, expected, "state:{kind} after {path} became {text}");
        }
    }
}

#[test]
fn another_target_is_no_change() {
    let project = saved(
        &[
            ("dbt_project.yml", "name: shop\nprofile: shop\nmodels: {+schema: '{{ target.name }}'}"),
            ("profiles.yml", "shop: {target: dev, outputs: {dev: {type: duckdb}, ci: {type: duckdb, schema: ci}}}"),
            ("models/a.sql", "select * from {{ source('app', 'feed') }}"),
            ("models/s.yml", "sources: [{name: app, schema: '{{ target.schema }}', tables: [{name: feed}]}]"),
        ],
        "parse",
        0,
    );
    assert_eq!(project.listed("--state prod --target ci -s state:unmodified"), "a app.feed");
}

#[test]
fn a_broken_contract_warns_and_stops_a_versioned_model() {
    let contract = |columns: &str, versions: &str| {
        format!("models: [{{name: a, config: {{contract: {{enforced: true}}}}, columns: [{columns}], {versions}}}]")
    };
    let (id, wider) = ("{name: id, data_type: 'varchar(5)'}", "{name: id, data_type: 'varchar(9)'}");
    let select = "ls --state prod -s state:modified.contract";
    for (versions, exit) in [("", 0), ("versions: [{v: 1}]", 2)] {
        let project =
            saved(&[("models/a.sql", "select 'x' as id"), ("models/a.yml", &contract(id, versions))], "parse", 0);
        project.write("models/a.yml", contract(wider, versions));
        project.dbt(select).has("shop.a").lacks("reaking change");
        project.write("models/a.yml", contract("{name: id, data_type: int}", versions));
        project.exits(exit, select).has("reaking change").has("id (varchar(5) -> int)");
        fs::remove_dir_all(project.path("models")).unwrap();
        project.exits(exit, select).has("was deleted");
    }
}

#[test]
fn results_of_the_earlier_run_select_nodes() {
    let files = [
        ("models/a.sql", "select nope"),
        ("models/b.sql", "select * from {{ ref('a') }}"),
        ("models/c.sql", "select 1"),
    ];
    let project = saved(&files, "run", 1);
    assert_eq!(project.listed("--state prod -s result:error"), "a");
    assert_eq!(project.listed("--state prod -s result:skipped result:success"), "b c");
    project.exits(2, "ls --state prod -s result:eror").has("Did you mean 'error'?");
    project.exits(2, "ls -s result:error").has("--state");
    project.exits(2, "ls -s state:modified").has("no comparison manifest");
}

#[test]
fn a_source_is_fresher_when_its_newest_row_is_later_or_first_seen() {
    let project = Project::with(&[(
        "models/s.yml",
        "sources: [{name: app, tables: [{name: a}, {name: b}, {name: c}, {name: d}]}]",
    )]);
    let freshness = |times: &[(&str, Option<&str>)]| {
        let result = |&(name, at)| json!({"unique_id": format!("source.shop.app.{name}"), "max_loaded_at": at});
        json!({"results": times.iter().map(result).collect::<Vec<_>>()}).to_string()
    };
    let (noon, also_noon, later) = ("2026-03-14T12:00:00+00:00", "2026-03-14T14:00:00+02:00", "2026-03-14T12:00:01Z");
    project.write("prod/sources.json", freshness(&[("a", Some(noon)), ("b", Some(noon)), ("c", Some(noon))]));
    project.write(
        "target/sources.json",
        freshness(&[("a", Some(later)), ("b", Some(also_noon)), ("c", None), ("d", Some(noon))]),
    );
    assert_eq!(project.listed("--state prod -s source_status:fresher"), "app.a app.d");
}
