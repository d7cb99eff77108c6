//! `dbt source freshness`.

use crate::support::Project;

const SOURCES: &str = "
sources:
  - name: raw
    schema: main
    config:
      loaded_at_field: loaded_at
      freshness: {warn_after: {count: 2, period: hour}, error_after: {count: 1, period: day}}
    tables:
      - {name: fresh, identifier: loads}
      - {name: late, identifier: loads, config: {freshness: {filter: age > 1}}}
      - {name: stale, identifier: loads, config: {loaded_at_query: 'select min(loaded_at)::date from {{ this }};'}}
      - {name: empty, identifier: loads, config: {freshness: {filter: 'false'}}}
      - {name: missing}
      - {name: unwatched, config: {freshness: null}}
";

fn loads() -> Project {
    let project = Project::with(&[("models/sources.yml", SOURCES)]);
    project.sql("create table loads as select age, (now() at time zone 'UTC') - to_hours(age) as loaded_at from (values (1), (5), (90)) as t(age)");
    project
}

fn statuses(project: &Project, path: &str) -> Vec<String> {
    let artifact = project.json(path);
    let line = |result: &serde_json::Value| format!("{} {}", result["unique_id"], result["status"]);
    let lines = artifact["results"].as_array().unwrap().iter().map(line);
    let mut lines: Vec<_> = lines.map(|line| line.replace("source.shop.raw.", "").replace('"', "")).collect();
    lines.sort();
    lines
}

#[test]
fn each_source_is_measured_against_its_thresholds() {
    let project = loads();
    project.exits(1, "source freshness").has("ERROR STALE freshness of raw.stale").has("last loaded 5 hours ago");
    let expected = ["empty error", "fresh pass", "late warn", "missing runtime error", "stale error"];
    assert_eq!(statuses(&project, "target/sources.json"), expected);
    assert!(!project.path("target/run_results.json").exists());

    project.dbt("source snapshot-freshness -s source:raw.late -o late.json");
    let result = &project.json("late.json")["results"][0];
    assert_eq!((result["max_loaded_at_time_ago_in_s"].as_f64().unwrap() / 3600.0).round(), 5.0);
    assert_eq!(result["criteria"]["filter"], "age > 1");
}

#[test]
fn a_time_with_no_zone_is_utc_whatever_the_connections() {
    let project = loads();
    let target = "{type: duckdb, path: wh.duckdb, settings: {TimeZone: Pacific/Auckland}}";
    project.write("profiles.yml", format!("shop: {{target: dev, outputs: {{dev: {target}}}}}"));
    project.dbt("source freshness -s source:raw.fresh source:raw.late");
    assert_eq!(statuses(&project, "target/sources.json"), ["fresh pass", "late warn"]);
}

#[test]
fn a_source_that_cannot_be_measured_says_why() {
    let project = loads();
    project.write("models/sources.yml", SOURCES.replace("loaded_at_field: loaded_at", "loaded_at_field: age"));
    project.exits(1, "source freshness -s source:raw.fresh").has("Expected a timestamp").has("'90'");
    project.write("models/sources.yml", SOURCES.replace("loaded_at_field: loaded_at", ""));
    project.exits(1, "source freshness -s source:raw.fresh").has("no 'loaded_at_field' provided");
}

#[test]
fn the_projects_hooks_and_its_own_query_are_used() {
    let project = loads();
    project.write(
        "dbt_project.yml",
        "name: shop\nprofile: shop\non-run-end: \"{{ log('saw ' ~ results[0].status, true) }}\"",
    );
    project.write(
        "macros/own.sql",
        "{% macro collect_freshness(source, field, filter) %}
           {% call statement('own', fetch_result=true) %}select now() - interval 3 hours, now(){% endcall %}
           {% do return(load_result('own')) %}
         {% endmacro %}",
    );
    project.dbt("source freshness -s source:raw.fresh").has("saw warn").lacks("collect_freshness");
}

#[test]
fn a_later_build_can_select_what_has_new_data() {
    let project = loads();
    project.write("models/from_fresh.sql", "from {{ source('raw', 'fresh') }}");
    project.write("models/from_stale.sql", "from {{ source('raw', 'stale') }}");
    project.exits(1, "source freshness --target-path before");
    project.sql("insert into loads values (0, now() at time zone 'UTC')");
    project.exits(1, "source freshness");
    project.dbt("build -s source_status:fresher+ --state before");
    assert_eq!(project.statuses(), ["from_fresh success"]);
}
