//! The commands themselves: what each prints, writes and exits with.

use std::process::Command;

use crate::support::Project;

fn shop() -> Project {
    Project::with(&[
        ("seeds/raw.csv", "id,city\n1,Köln\n2,\n3,Lyon\n"),
        (
            "models/orders.sql",
            "{{ config(materialized='incremental', unique_key='id') }} select * from {{ ref('raw') }}",
        ),
        ("models/total.sql", "select count(*) as n from {{ ref('orders') }}"),
        ("models/schema.yml", "models: [{name: orders, columns: [{name: id, data_tests: [unique]}]}]"),
    ])
}

#[test]
fn build_prints_dbts_lines_and_writes_its_artifacts() {
    let shop = shop();
    shop.dbt("build")
        .has("1 of 4 OK loaded seed file analytics.raw")
        .has("2 of 4 START sql incremental model analytics.orders")
        .has("2 of 4 OK created sql incremental model analytics.orders")
        .has("first build")
        .has("3 of 4 PASS unique_orders_id")
        .has("Finished running 1 data test, 1 incremental model, 1 seed, 1 view model in 0 hours")
        .has("Done. PASS=4 WARN=0 ERROR=0 SKIP=0 NO-OP=0 REUSED=0 TOTAL=4")
        .lacks("\x1b");

    assert!(shop.read("target/compiled/shop/models/total.sql").contains(r#""wh"."analytics"."orders""#));
    assert!(shop.read("target/run/shop/models/total.sql").contains("view"));
    assert!(shop.read("logs/dbt.log").contains("On model.shop.total"));
    let (manifest, results) = (shop.json("target/manifest.json"), shop.json("target/run_results.json"));
    assert_eq!(manifest["metadata"]["dbt_schema_version"], "https://schemas.getdbt.com/dbt/manifest/v12.json");
    assert_eq!(results["metadata"]["dbt_schema_version"], "https://schemas.getdbt.com/dbt/run-results/v6.json");
    assert_eq!(manifest["nodes"]["model.shop.total"]["compiled"], true);
    assert_eq!(results["args"]["which"], "build");
}

#[test]
fn show_prints_a_table_or_json_and_builds_nothing() {
    let shop = shop();
    shop.dbt("show -s raw --limit 1").has("Previewing node 'raw'").has("Köln").lacks("Lyon");
    shop.dbt("seed");
    let table = shop.dbt("show -q -s orders --limit 2");
    assert_eq!(table.text, "| id | city |\n| -- | ---- |\n|  1 | Köln |\n|  2 |      |\n");
    let json = shop.dbt(r#"show -q --output json --inline "select max(id) as top from {{ ref('raw') }} -- the end""#);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&json.text).unwrap(),
        serde_json::json!({"show": [{"top": 3}]})
    );
    shop.dbt("show --inline-direct \"select '{{ as written }}' as text\"").has("{{ as written }}");
    assert_eq!(shop.rows("select table_name from information_schema.tables where table_schema = 'analytics'"), ["raw"]);
    shop.exits(2, "show").has("Either --select or --inline");
}

#[test]
fn compile_prints_the_named_node_and_can_be_kept_from_the_warehouse() {
    let shop = shop();
    shop.dbt("compile -s total").has("Compiled node 'total' is:\nselect count(*)");
    assert_eq!(shop.dbt("compile -q --inline '{{ 6 * 7 }}'").text, "42\n");
    shop.write("models/asks.sql", "select {{ run_query('select 5')[0][0] if execute else 0 }} as n");
    shop.dbt("compile -s asks").has("select 5 as n");
    shop.exits(2, "compile -s asks --no-introspect").has("--no-introspect");
}

#[test]
fn ls_prints_each_format() {
    let shop = shop();
    assert_eq!(shop.dbt("ls -q -s orders+").text, "shop.orders\nshop.total\nshop.unique_orders_id\n");
    assert_eq!(shop.dbt("ls -q --resource-type seed --output path").text, "seeds/raw.csv\n");
    assert_eq!(
        shop.dbt("ls -q -m orders --output json --output-keys name config.materialized").text,
        "{\"name\":\"orders\",\"config.materialized\":\"incremental\"}\n"
    );
    assert_eq!(
        shop.dbt("ls -q -s +orders --output mermaid").text,
        "flowchart LR\n  n0[[\"orders\"]]\n  n1[(\"raw\")]\n  n1 --> n0\n"
    );
    assert!(!shop.path("wh.duckdb").exists(), "listing does not connect");
}

#[test]
fn retry_repeats_the_last_command_for_what_failed() {
    let shop = shop();
    shop.exits(2, "retry").has("Could not find previous run");
    shop.write("models/orders.sql", "select {{ var('column') }} from {{ ref('raw') }}");
    shop.exits(1, "build --vars '{column: missing}'");
    shop.exits(1, "retry").has("missing");
    shop.dbt("retry --vars '{column: id}'");
    assert_eq!(shop.statuses(), ["orders success", "total success", "unique_orders_id pass"]);
    shop.dbt("retry").has("Nothing to do");
}

#[test]
fn retry_does_not_pass_on_a_masked_secret() {
    let shop = Project::with(&[("models/m.sql", "select broken")]).env("DBT_ENV_SECRET_KEY", "hunter2");
    shop.exits(1, "run --vars '{key: hunter2}'");
    shop.exits(2, "retry").has("Pass the same --vars again");
}

#[test]
fn run_operation_calls_a_macro_or_runs_sql() {
    let note = "{% macro note(text) %}{% do run_query('insert into notes values (' ~ text ~ ')') %}{% endmacro %}";
    let shop = Project::with(&[("macros/note.sql", note)]);
    shop.dbt("run-operation --sql 'create table notes (n integer)'");
    shop.dbt("run-operation note --args '{text: 7}'");
    assert_eq!(shop.json("target/run_results.json")["results"][0]["unique_id"], "macro.shop.note");
    assert_eq!(shop.rows("from notes"), ["7"]);
    shop.exits(1, "run-operation note --args '{text: nonsense}'").has("error while running operation");
    shop.exits(2, "run-operation nite").has("could not find a macro").has("Did you mean 'note'?");
}

#[test]
fn debug_names_the_check_that_fails() {
    let shop = shop();
    shop.dbt("debug").has("Connection test: [OK connection ok]").has("All checks passed!");
    shop.exits(1, "debug --target prod").has("1 check failed").has("does not have a target named 'prod'");
}

#[test]
fn clean_deletes_its_targets_and_nothing_else() {
    let outside = tempfile::tempdir().unwrap();
    std::fs::create_dir(outside.path().join("kept")).unwrap();
    let shop = shop();
    std::os::unix::fs::symlink(outside.path(), shop.path("link")).unwrap();
    shop.dbt("parse");
    let clean = |targets: &str, code| {
        shop.write("dbt_project.yml", format!("name: shop\nprofile: shop\nclean-targets: [target, {targets}]"));
        shop.exits(code, "clean --no-clean-project-files-only")
    };

    clean("models", 2).has("source paths");
    clean(".", 2).has("source paths");
    clean("..", 2).has("outside the project");
    clean("link/kept", 2).has("outside the project");
    assert!(shop.path("target").exists());
    clean("link/, absent", 0);
    assert!(!shop.path("target").exists() && !shop.path("link").exists() && outside.path().join("kept").exists());
}

#[test]
fn init_makes_a_project_that_builds_at_once() {
    let here = Project::with(&[]);
    here.dbt("init my_shop").has("cd my_shop");
    for said in ["first build", "no new rows"] {
        let built = here.command("build").current_dir(here.path("my_shop")).output().unwrap();
        assert!(built.status.success() && String::from_utf8_lossy(&built.stdout).contains(said), "{built:?}");
    }
    here.exits(2, "init my_shop").has("is there already");
    here.exits(2, "init ../elsewhere").has("cannot be a project's name");
}

#[test]
fn a_command_in_a_subfolder_uses_the_projects_database() {
    let shop = shop();
    assert!(shop.command("seed").current_dir(shop.path("models")).output().unwrap().status.success());
    assert_eq!(shop.rows("select count(*) from analytics.raw"), ["3"]);
}

#[test]
fn version_help_and_completions_need_no_project() {
    let nowhere = Project::with(&[]);
    std::fs::remove_file(nowhere.path("dbt_project.yml")).unwrap();
    nowhere.dbt("--version").has("Siltstone").has("dbt Core 1.12");
    nowhere.dbt("build --help").has("dbt build --select fct_orders+");
    nowhere.dbt("completions zsh").has("--full-refresh");
    nowhere.exits(2, "build").has("No dbt_project.yml found");
}

#[test]
fn the_demo_plays_its_nights() {
    let demo = Project::with(&[]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/play-demo");
    let played = Command::new(script).arg(env!("CARGO_BIN_EXE_dbt")).arg(demo.path("")).output().unwrap();
    let text = String::from_utf8_lossy(&played.stdout);
    assert!(played.status.success() && text.contains("3 rows added, 2 replaced"), "{text}");
    assert!(text.contains("missing: order_id=108") && text.contains("| 2026-05-03 |      4 |      12275 |"), "{text}");
}
