//! What CI reads: JSON logs, JUnit, annotations, colours and the log file.

use serde_json::Value;

use crate::support::Project;

/// One model that builds and fails its test, one that errs, and one that is skipped.
fn troubled() -> Project {
    Project::with(&[
        ("models/orders.sql", "select null as id"),
        (
            "models/broken.sql",
            "select 1\n{% if execute %}{{ exceptions.raise_compiler_error('50% <bad>') }}{% endif %}",
        ),
        ("models/child.sql", "select * from {{ ref('broken') }}"),
        (
            "models/schema.yml",
            "models:\n  - name: orders\n    columns:\n      - name: id\n        data_tests:\n          - not_null\n",
        ),
    ])
}

#[test]
fn every_json_line_has_the_fields_that_orchestrators_read() {
    let output = troubled().exits(1, "build --log-format json --log-level debug");
    let events: Vec<Value> = output.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let find = |name: &str, node: &str| {
        let is_it = |event: &&Value| event["info"]["name"] == name && event["data"]["node_info"]["node_name"] == node;
        events.iter().find(is_it).unwrap_or_else(|| panic!("no {name} for {node}"))
    };

    let built = find("LogModelResult", "orders");
    assert_eq!([&built["info"]["code"], &built["info"]["level"]], ["Q012", "info"]);
    assert_eq!(built["data"]["node_info"]["node_status"], "success");
    assert_eq!(built["data"]["node_info"]["node_relation"]["relation_name"], r#""wh"."analytics"."orders""#);
    assert_eq!(find("LogTestResult", "not_null_orders_id")["data"]["num_failures"], 1);
    assert_eq!(find("NodeFinished", "broken")["data"]["run_result"]["status"], "error");
    assert_eq!(find("SkippingDetails", "child")["data"]["node_info"]["node_status"], "skipped");
    assert!(events.iter().all(|event| event["info"]["invocation_id"] == built["info"]["invocation_id"]));
}

#[test]
fn junit_tells_failures_from_errors_and_skips() {
    let shop = troubled();
    shop.exits(1, "build --junit-xml reports/dbt.xml");
    let report = shop.read("reports/dbt.xml");
    for part in
        [r#"tests="4""#, r#"failures="1" errors="1""#, "<skipped", "50% &lt;bad&gt;", r#"file="models/child.sql""#]
    {
        assert!(report.contains(part), "{part} is not in {report}");
    }
}

#[test]
fn github_gets_an_annotation_on_the_failing_line() {
    let shop = troubled();
    shop.exits(1, "build").lacks("::error");
    let repository = shop.path("").canonicalize().unwrap();
    let (above, folder) = (repository.parent().unwrap(), repository.file_name().unwrap().display());
    let shop = shop.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", above.to_str().unwrap());
    shop.exits(1, "build")
        .has(&format!("::error file={folder}/models/broken.sql,line=2,title=model broken::"))
        .has("%0A  50%25 <bad>")
        .has(&format!("::error file={folder}/models/schema.yml,line=6,title=test not_null_orders_id::Got 1 result"));
    shop.write("models/schema.yml", "models:\n  - name: [");
    shop.exits(2, "parse").has(&format!("::error file={folder}/models/schema.yml,line="));
}

#[test]
fn quiet_prints_only_what_went_wrong() {
    troubled().exits(1, "build --quiet").has("FAIL 1 not_null_orders_id").lacks("OK created").lacks("Done.");
}

#[test]
fn colours_follow_the_flag_then_no_color_and_stay_out_of_the_log() {
    let shop = troubled().env("GITHUB_ACTIONS", "true");
    shop.dbt("run -s orders").has("\x1b[32m");
    let shop = shop.env("NO_COLOR", "1");
    shop.dbt("run -s orders").lacks("\x1b");
    shop.dbt("run -s orders --use-colors").has("\x1b[32m");
    assert!(!shop.read("logs/dbt.log").contains('\x1b'));
}

#[test]
fn the_log_file_rolls_over_and_keeps_five_older_ones() {
    let shop = troubled();
    shop.exits(1, "build --log-file-max-bytes 100 --log-path history");
    assert!(shop.path("history/dbt.log.5").exists() && !shop.path("history/dbt.log.6").exists());
    assert!(shop.read("history/dbt.log").contains("Done."));
}

#[test]
fn a_secret_reaches_no_line_and_no_file() {
    let shop = Project::with(&[
        ("models/fails.sql", "select cast('{{ var('key') }}' as integer) as n {{ config(materialized='table') }}"),
        (
            "models/logs.sql",
            "{{ log(var('key'), info=true) }} {{ config(meta={'key': var('key')}) }} select '{{ var('key') }}' as k",
        ),
    ]);
    let shop = shop.env("DBT_ENV_SECRET_KEY", "hunter2").env("GITHUB_ACTIONS", "true");
    shop.exits(1, "build --debug --vars '{key: hunter2}' --junit-xml target/junit.xml").has("*****").lacks("hunter2");
    shop.exits(1, "build --log-format json --vars '{key: hunter2}'").lacks("hunter2");
    let leaks = std::process::Command::new("grep")
        .args(["-rl", "hunter2", "target", "logs"])
        .current_dir(shop.path(""))
        .output();
    assert_eq!(String::from_utf8_lossy(&leaks.unwrap().stdout), "");
}

#[test]
fn names_are_masked_in_the_manifest_only_if_they_come_from_a_secret() {
    let shop = Project::with(&[("models/one.sql", "select 1 as id")]).env("DBT_ENV_SECRET_KEY", "analytics");
    let schema = || {
        shop.dbt("parse");
        shop.json("target/manifest.json")["nodes"]["model.shop.one"]["schema"].clone()
    };
    assert_eq!(schema(), "analytics");
    shop.write(
        "profiles.yml",
        shop.read("profiles.yml").replace("analytics", "\"{{ env_var('DBT_ENV_SECRET_KEY') }}\""),
    );
    assert_eq!(schema(), "*****");
}
