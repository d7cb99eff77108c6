//! Tests against servers, which `make test-warehouses` starts. Each warehouse's are in the module of its name.

#[cfg(feature = "bigquery")]
mod bigquery;
#[cfg(any(feature = "bigquery", feature = "snowflake"))]
mod front;
#[cfg(feature = "postgres")]
mod postgres;
mod relay;
#[cfg(feature = "snowflake")]
mod snowflake;
#[cfg(feature = "trino")]
mod trino;

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::Project;

/// A variable that `scripts/warehouses/with` exports. Without it the test fails: a missing server is no pass.
fn server(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this test through `make test-warehouses`"))
}

/// A name for a database or a schema that no other test has.
fn fresh_name() -> String {
    format!("test_{}", uuid::Uuid::new_v4().simple())
}

/// Points the project at `target`, with `changes` to its fields.
fn aim(project: &Project, target: &Value, changes: Value) {
    let mut target = target.clone();
    target.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap_or_default());
    project.write("profiles.yml", json!({"shop": {"target": "dev", "outputs": {"dev": target}}}).to_string());
}

/// A project of `files` that points at `target`, and that target.
fn project_on(target: Value, files: &[(&str, &str)]) -> (Project, Value) {
    let project = Project::with(files);
    aim(&project, &target, json!({}));
    (project, target)
}

/// Each row of a query, which may have Jinja, as `dbt show` gives it: `1|paid|null`.
#[track_caller]
fn shown(project: &Project, query: &str) -> Vec<String> {
    let output =
        project.dbt(&format!("show --quiet --output json --limit -1 --inline {}", shlex::try_quote(query).unwrap()));
    let shown: Value = serde_json::from_str(&output.text).unwrap_or_else(|error| panic!("{error}: {}", output.text));
    let text = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string(), String::from);
    let line = |row: &Value| row.as_object().unwrap().values().map(text).collect::<Vec<_>>().join("|");
    shown["show"].as_array().unwrap().iter().map(line).collect()
}

/// Starts a command and leaves it running.
fn start(project: &Project, args: &str) -> Child {
    project.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn signal(child: &Child, name: &str) {
    assert!(Command::new("kill").args(["-s", name, &child.id().to_string()]).status().unwrap().success());
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Plays the demo's two nights on `target` and on DuckDB, and compares every model's rows.
fn assert_demo_matches_duckdb(target: &Value) {
    let play = |target: &Value| {
        let (project, profiles) = (Project::with(&[]), Project::with(&[]));
        aim(&profiles, target, json!({}));
        let project = project.env("DBT_PROFILES_DIR", profiles.path("").to_str().unwrap());
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/play-demo"));
        script.arg(env!("CARGO_BIN_EXE_dbt")).arg(project.path("")).env("DBT_PROFILES_DIR", profiles.path(""));
        let played = script.output().unwrap();
        assert!(played.status.success(), "{}", String::from_utf8_lossy(&[played.stdout, played.stderr].concat()));
        ["stg_orders", "fct_orders", "fct_visits", "daily_revenue", "dim_customers"]
            .map(|model| shown(&project, &format!("select * from {{{{ ref('{model}') }}}} order by 1")))
            // Snowflake's emulator sums whole numbers as floats.
            .map(|rows| rows.iter().map(|row| row.trim_end_matches(".0").to_owned()).collect::<Vec<_>>())
    };
    let on_duckdb = play(&json!({"type": "duckdb", "path": "shop.duckdb"}));
    assert_eq!(on_duckdb.each_ref().map(Vec::len), [8, 8, 5, 3, 3]);
    assert_eq!(play(target), on_duckdb);
}

/// Checks that a batch which fails a test never reaches the table, on a project that is aimed at a warehouse.
fn assert_tested_before_publishing(project: &Project) {
    let model =
        "{{ config(materialized='incremental', incremental_strategy='append') }} select {{ var('id', 1) }} as id";
    project.write("models/m.sql", model);
    project.write("models/m.yml", "models: [{name: m, columns: [{name: id, data_tests: [unique]}]}]");
    project.dbt("build --test-before-publish");
    project.exits(1, "build --test-before-publish --store-failures");
    project.dbt("build --test-before-publish --vars 'id: 2'");
    assert_eq!(shown(project, "select * from {{ ref('m') }} order by 1"), ["1", "2"]);
}

/// Checks the cross-database macros whose spelling differs most, on a project that is aimed at a warehouse.
fn assert_macros_agree(project: &Project) {
    assert_macros_agree_but(project, &[]);
}

fn assert_macros_agree_but(project: &Project, left_out: &[&str]) {
    let [eve, new_year] =
        ["2025-12-31 23:59:59", "2026-01-01 00:00:01"].map(|at| format!("\"cast('{at}' as timestamp)\""));
    let datediff = |part| (format!("datediff({eve}, {new_year}, '{part}')"), if part == "second" { "2" } else { "1" });
    let others = [
        (format!("datediff({eve}, {new_year}, 'week')"), "0"),
        (format!("datediff({new_year}, dateadd('day', -14, {new_year}), 'week')"), "-2"),
        (format!("cast(dateadd('month', 2, {eve}), 'date')"), "2026-02-28"),
        (format!("last_day({new_year}, 'quarter')"), "2026-03-31"),
        ("date(2026, 5, 1)".into(), "2026-05-01"),
        (r#"hash("'a'")"#.into(), "0cc175b9c0f1b6a831c399e269772661"),
        (r#"right("'abc'", 2)"#.into(), "bc"),
        (r#"right("'abc'", 5)"#.into(), "abc"),
        (r#"split_part("'a-b-c'", "'-'", -1)"#.into(), "c"),
        (r#"listagg("lower('A')", "'-'", "order by 1", 1)"#.into(), "a"),
    ];
    let cases: Vec<_> = ["year", "quarter", "month", "day", "hour", "minute", "second"]
        .map(datediff)
        .into_iter()
        .chain(others)
        .filter(|(call, _)| !left_out.iter().any(|name| call.starts_with(name)))
        .collect();
    let columns: Vec<_> =
        cases.iter().zip(1..).map(|((call, _), number)| format!("{{{{ {call} }}}} as c{number}")).collect();
    let row = shown(project, &format!("select {}", columns.join(", "))).concat();
    for ((call, wanted), got) in cases.iter().zip(row.split('|')) {
        assert_eq!(got.trim_end_matches(".0"), *wanted, "{call}");
    }
}
