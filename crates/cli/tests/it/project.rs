//! `dbt_project.yml`, `profiles.yml`, and finding a project's files.

use serde_json::{Value, json};

use crate::support::Project;

fn project_file(rest: &str) -> String {
    format!("name: shop\nprofile: shop\n{rest}")
}

fn parsed(project: &Project, args: &str, id: &str) -> Value {
    project.dbt(&format!("parse {args}"));
    project.json("target/manifest.json")["nodes"][id].clone()
}

#[test]
fn the_narrowest_setting_wins_and_lists_add_up() {
    let folders = "
models:
  +tags: all
  +materialized: table
  +meta: {owner: a, tier: 1, siltstone: {null_keys: match}}
  shop:
    marts:
      schema: marts
      +alias: from_folder
      +pre_hook: select 1
      +grants: {select: [analyst], insert: [loader]}
";
    let project = Project::with(&[
        ("dbt_project.yml", &project_file(folders)),
        ("models/marts/m.yml", "models: [{name: m, meta: {tier: 2}, config: {alias: from_yaml, materialized: ephemeral}}]"),
        (
            "models/marts/m.sql",
            "{{ config(materialized='view', tags=['own'], pre_hook='select 2', meta={'siltstone': {'verify_ignore': 'x'}},
                       grants={'+select': 'intern', 'insert': []}) }} select 1",
        ),
    ]);
    let node = parsed(&project, "", "model.shop.m");
    let config = &node["config"];
    assert_eq!(node["relation_name"], r#""wh"."analytics_marts"."from_yaml""#);
    assert_eq!(config["materialized"], "view");
    assert_eq!(node["tags"], json!(["all", "own"]));
    assert_eq!(
        node["meta"],
        json!({"owner": "a", "tier": 2, "siltstone": {"null_keys": "match", "verify_ignore": "x"}})
    );
    assert_eq!(config["grants"], json!({"select": ["analyst", "intern"], "insert": []}));
    assert_eq!([&config["pre-hook"][0]["sql"], &config["pre-hook"][1]["sql"]], ["select 1", "select 2"]);
}

#[test]
fn the_root_project_has_the_last_word_on_a_packages_settings_and_vars() {
    let project = Project::with(&[
        (
            "dbt_project.yml",
            &project_file("models: {kit: {+materialized: table}}\nvars: {a: global, kit: {b: scoped}, b: no}"),
        ),
        ("dbt_packages/kit/dbt_project.yml", "name: kit\nvars: {a: own, b: own, c: own, d: own}"),
        (
            "dbt_packages/kit/models/m.sql",
            "{{ config(materialized='ephemeral') }} select '{{ var('a') }} {{ var('b') }} {{ var('c') }} {{ var('d') }}' as v",
        ),
    ]);
    project.dbt("run --vars '{d: flag}'");
    assert_eq!(project.rows("from analytics.m"), ["global scoped own flag"]);
}

#[test]
fn a_project_file_may_use_jinja_anchors_and_old_spellings() {
    let rest = "
source-paths: ['./sql/']
shared: &shared {+materialized: \"{{ 'table' if target.name == 'dev' else 'view' }}\"}
models:
  <<: *shared
  shop: {old: {+enabled: \"{{ env_var('WITH_OLD', 'False') | as_bool }}\"}}
tests: {+store_failures: yes}
";
    let project = Project::with(&[
        ("dbt_project.yml", &project_file(rest)),
        ("sql/m.sql", "select 1"),
        ("sql/old/gone.sql", "select 1"),
        ("tests/t.sql", "select 1"),
    ]);
    assert_eq!(parsed(&project, "", "model.shop.m")["config"]["materialized"], "table");
    let manifest = project.json("target/manifest.json");
    assert!(manifest["disabled"]["model.shop.gone"].is_array());
    assert_eq!(manifest["nodes"]["test.shop.t"]["config"]["store_failures_as"], "table");
}

#[test]
fn a_broken_project_file_is_refused_at_its_line() {
    for (rest, wanted) in [
        ("models:\n  +tags: [a\n", "not valid YAML"),
        ("\nmodel-paths: {a: b}", "'model-paths' is not valid: found a mapping, expected a list"),
        ("\nrequire-dbt-version: '>=9.0.0'", "--no-version-check"),
        ("dispatch:\n  - macro_namespace: a", "search_order"),
        ("models:\n  +enabled: 'false'", "as_bool"),
        ("models:\n  +schema: \"{{ env_var('NOT_SET') }}\"", "NOT_SET"),
    ] {
        let project = Project::with(&[("dbt_project.yml", &project_file(rest)), ("models/m.sql", "select 1")]);
        project.exits(2, "parse").has(wanted).has("dbt_project.yml:4");
    }
}

#[test]
fn a_version_bound_can_be_waived() {
    let project = Project::with(&[("dbt_project.yml", &project_file("require-dbt-version: ['>=1.0.0', '<1.5.0']"))]);
    project.exits(2, "parse").has("This version of dbt is not supported");
    project.dbt("parse --no-version-check");
}

#[test]
fn settings_for_a_folder_that_does_not_exist_get_dbts_warning() {
    let project = Project::with(&[
        ("dbt_project.yml", &project_file("models: {shop: {mart: {+materialized: table}}}")),
        ("models/marts/m.sql", "select 1"),
    ]);
    project.dbt("parse").has("- models.shop.mart");
    project.exits(2, "parse --warn-error-options '{error: [UnusedResourceConfigPath]}'");
}

#[test]
fn a_package_that_is_listed_but_not_installed_asks_for_deps() {
    Project::with(&[("packages.yml", "packages: [{local: kit}]")]).exits(2, "parse").has("dbt deps");
}

const TWO_TARGETS: &str = "
shop:
  target: \"{{ env_var('STAGE', 'dev') }}\"
  outputs:
    dev: {type: duckdb, path: wh.duckdb, schema: dev}
    ci: {type: duckdb, path: wh.duckdb, schema: ci, threads: \"{{ env_var('THREADS', '3') }}\"}
    prod: {type: duckdb, path: \"{{ env_var('NOT_SET') }}\"}
";

#[test]
fn only_the_chosen_target_is_rendered() {
    let model = "{{ config(meta={'threads': target.threads}) }} select 1";
    let project = Project::with(&[("profiles.yml", TWO_TARGETS), ("models/m.sql", model)]).env("STAGE", "ci");
    let node = parsed(&project, "", "model.shop.m");
    assert_eq!((&node["schema"], &node["meta"]["threads"]), (&json!("ci"), &json!(3)));
    assert_eq!(parsed(&project, "--target dev", "model.shop.m")["schema"], "dev");
    project.exits(2, "parse --target prod").has("NOT_SET").has("profiles.yml:7");
    project.exits(2, "parse --target pord").has("does not have a target named 'pord'").has("Did you mean 'prod'?");
    project.exits(2, "parse --profile shp").has("Could not find profile named 'shp'");
}

#[test]
fn profiles_are_found_by_flag_then_here_then_at_home() {
    let profile = |schema: &str| format!("shop: {{target: dev, outputs: {{dev: {{type: duckdb, schema: {schema}}}}}}}");
    let project = Project::with(&[
        ("profiles.yml", &profile("here")),
        (".dbt/profiles.yml", &profile("home")),
        ("other/profiles.yml", &profile("flag")),
        ("models/m.sql", "select 1"),
    ]);
    assert_eq!(parsed(&project, "--profiles-dir other", "model.shop.m")["schema"], "flag");
    assert_eq!(parsed(&project, "", "model.shop.m")["schema"], "here");
    std::fs::remove_file(project.path("profiles.yml")).unwrap();
    assert_eq!(parsed(&project, "", "model.shop.m")["schema"], "home");
    project.exits(2, "parse --profiles-dir models").has("Could not find profiles.yml");
}

#[test]
fn flags_may_still_stand_in_the_profiles_file() {
    let project = Project::with(&[("models/m.yml", "models: [{name: gone}]")]);
    project.write("profiles.yml", project.read("profiles.yml") + "config: {warn_error: true}");
    project.exits(2, "parse").has("NoNodeForYamlKey");
    project.write("dbt_project.yml", project_file("flags: {warn_error: false}"));
    project.dbt("parse");
}

#[test]
fn an_error_in_a_profile_never_shows_a_password() {
    for target in ["password: \"hunter2", "password: hunter2: x", "token: 'hunter2{{'", "threads: hunter2"] {
        let profiles = format!("shop:\n  target: dev\n  outputs:\n    dev:\n      type: duckdb\n      {target}\n");
        let project = Project::with(&[("profiles.yml", &profiles)]);
        project.exits(2, "parse").has("profiles.yml:6").lacks("hunter2");
    }
}

#[test]
fn ignored_hidden_and_foreign_files_are_no_nodes() {
    let project = Project::with(&[
        (".dbtignore", "# scratch work\r\nscratch/\r\n*_draft.sql\r\n!kept_draft.sql\r\n"),
        ("models/scratch/a.sql", "{{"),
        ("models/b_draft.sql", "{{"),
        ("models/.#c.sql", "{{"),
        ("models/notes.txt", "{{"),
        ("models/kept_draft.sql", "select 1"),
        ("models/наши данные/заказы.SQL", "\u{feff}select 1\r\n"),
        ("seeds/Cities.CSV", "id\n1\n"),
    ]);
    assert_eq!(project.dbt("ls --quiet").text, "shop.kept_draft\nshop.наши данные.заказы\nshop.Cities\n");
}

#[test]
fn the_last_ignore_pattern_to_match_a_file_or_its_folder_decides() {
    let project = Project::with(&[
        (".dbtignore", "*\n!models/\n!b.sql\nold/\n"),
        ("models/marts/a.sql", "select 1"),
        ("models/old/b.sql", "{{"),
        ("seeds/c.csv", "id\n1\n"),
    ]);
    assert_eq!(project.dbt("ls --quiet").text, "shop.marts.a\n");
}

#[cfg(unix)]
#[test]
fn a_link_to_a_file_counts_and_a_loop_of_links_does_no_harm() {
    let project = Project::with(&[("elsewhere/m.sql", "select 1"), ("models/a.sql", "select 1")]);
    for (target, link) in [("../elsewhere/m.sql", "models/m.sql"), (".", "models/loop"), ("x.sql", "models/x.sql")] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    assert_eq!(project.dbt("ls --quiet").text, "shop.a\nshop.m\n");
}

#[test]
fn a_file_that_is_huge_or_not_text_is_named() {
    let project = Project::with(&[("models/huge.sql", "")]);
    project.write("models/latin.sql", b"select 1,\n'K\xf6ln'");
    std::fs::File::create(project.path("models/huge.sql")).unwrap().set_len(1 << 30).unwrap();
    project.exits(2, "parse").has("models/latin.sql:2").has("UTF-8").has("models/huge.sql").has("limit of 64 MB");
}
