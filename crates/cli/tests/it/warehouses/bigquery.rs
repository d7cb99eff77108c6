//! BigQuery, through Google's client and against an emulator.

use std::collections::HashSet;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::front::{Call, Front, Reply};
use super::{aim, fresh_name, relay, server, shown, signal, start, wait_until};
use crate::support::Project;

/// Adds the row in the variable `id`, so a load that ran twice would show.
const APPENDS: &str = "{{ config(materialized='incremental') }} select {{ var('id', 1) }} as id";
const STORED: &str = "select * from {{ ref('m') }} order by 1";

/// A project with a dataset of its own, and its target.
fn shop(files: &[(&str, &str)]) -> (Project, Value) {
    let target = json!({"type": "bigquery", "method": "oauth-secrets", "token": "open-sesame", "project": "my-shop",
                        "dataset": fresh_name(), "api_endpoint": server("BIGQUERY_ENDPOINT")});
    super::project_on(target, files)
}

/// Puts a front before the emulator, and aims the project at it with `changes`.
fn front(
    (project, target): &(Project, Value),
    mut changes: Value,
    answer: impl Fn(&Call, &dyn Fn() -> Reply) -> Reply + Send + Sync + 'static,
) -> Front {
    let front = Front::of(server("BIGQUERY_ENDPOINT"), answer);
    changes["api_endpoint"] = format!("http://127.0.0.1:{}", front.port).into();
    aim(project, target, changes);
    front
}

fn error(code: u16, message: &str) -> Reply {
    (code, json!({"error": {"code": code, "message": message}}))
}

/// The job that `call` asked for, as one that has failed.
fn failed(call: &Call, reason: &str, message: &str, statistics: Value) -> Reply {
    let status = json!({"state": "DONE", "errorResult": {"reason": reason, "message": message}});
    (200, json!({"jobReference": call.body["jobReference"], "status": status, "statistics": statistics}))
}

fn done(call: &Call) -> Reply {
    (200, json!({"jobReference": call.body["jobReference"], "status": {"state": "DONE"}}))
}

#[test]
fn the_demo_gives_the_same_rows_as_on_duckdb() {
    super::assert_demo_matches_duckdb(&shop(&[]).1);
}

#[test]
fn the_cross_database_macros_agree() {
    super::assert_macros_agree(&shop(&[]).0);
}

#[test]
fn a_failing_test_keeps_a_load_unpublished() {
    // The emulator does not recognise a `clone` after a comment.
    let (project, _) = shop(&[("dbt_project.yml", "name: shop\nprofile: shop\nquery-comment: null")]);
    super::assert_tested_before_publishing(&project);
}

#[test]
fn insert_overwrite_replaces_the_partitions_that_have_new_rows_or_are_listed() {
    let model =
        "{{ config(materialized='incremental', incremental_strategy='insert_overwrite', partitions=var('listed', none),
        partition_by={'field': 'seen', 'data_type': 'timestamp'}, cluster_by='id', require_partition_filter=true) }}
        select * from {{ ref('feed') }}";
    let (project, _) = shop(&[
        ("models/m.sql", model),
        ("seeds/s.yml", "seeds: [{name: feed, config: {column_types: {seen: timestamp}}}]"),
    ]);
    let night = |rows: &str, args: &str| {
        project.write("seeds/feed.csv", format!("id,seen\n{rows}"));
        project.dbt(&format!("build {args}"));
        shown(&project, "select id from {{ ref('m') }} order by 1").join(" ")
    };
    night("1,2026-01-01 10:00:00\n2,2026-01-02 10:00:00\n3,2026-01-02 23:59:59\n4,\n", "");
    assert_eq!(night("5,2026-01-02 12:00:00\n6,\n", ""), "1 5 6");
    assert_eq!(night("", ""), "1 5 6");
    assert_eq!(night("", r#"--vars 'listed: [timestamp("2026-01-01")]'"#), "5 6");
}

#[test]
fn a_value_below_a_range_leaves_its_first_partition_alone() {
    let model = "{{ config(materialized='incremental', incremental_strategy='insert_overwrite',
        partition_by={'field': 'id', 'data_type': 'int64', 'range': {'start': 0, 'end': 100, 'interval': 10}}) }}
        select id from unnest({{ var('ids') }}) as id";
    let (project, _) = shop(&[("models/m.sql", model)]);
    project.dbt("run --vars 'ids: [3, 14, 15]'");
    project.dbt("run --vars 'ids: [-1, 19]'");
    project.write("dbt_project.yml", "name: shop\nprofile: shop\nvars: {ids: []}");
    assert_eq!(shown(&project, STORED), ["-1", "3", "19"]);
}

#[test]
fn a_model_can_read_dbt_max_partition_and_its_own_header() {
    let model = "{{ config(materialized='incremental', partition_by={'field': 'day'}, unique_key='day',
        sql_header='declare step int64 default 2;') }}
        select {{ 'date_add(_dbt_max_partition, interval step day)' if is_incremental() else 'date(2026, 1, step)' }} as day";
    let (project, _) = shop(&[("models/m.sql", model)]);
    project.dbt("run");
    project.dbt("run");
    assert_eq!(shown(&project, STORED), ["2026-01-02", "2026-01-04"]);
}

#[test]
fn nested_columns_are_merged_and_never_reordered_in_silence() {
    let model = "{{ config(materialized='incremental', unique_key='id') }}
        select 1 as id, struct({{ var('fields', '1 as low, 2 as high') }}) as span, ['a', 'b'] as tags";
    let (project, _) = shop(&[("models/m.sql", model)]);
    project.dbt("run");
    project.dbt("run --vars 'fields: 3 as low, 4 as high'");
    project.dbt("verify --vars 'fields: 3 as low, 4 as high'").lacks("pending");
    project.dbt("verify").has("1 pending");
    project.exits(1, "run --vars 'fields: 6 as high, 5 as low'").has("span");
    assert_eq!(shown(&project, STORED), [r#"1|{"low":3,"high":4}|["a","b"]"#]);
}

#[test]
fn a_contract_and_descriptions_reach_the_fields_of_a_struct() {
    let properties = "models:
      - name: m
        config: {materialized: table, contract: {enforced: true}, persist_docs: {columns: true}}
        columns:
          - {name: id, data_type: int64, constraints: [{type: primary_key, warn_unenforced: false}]}
          - {name: buyer.email, data_type: string, description: Private, policy_tags: [pii], constraints: [{type: not_null}]}
          - {name: buyer.paid, data_type: 'numeric(10, 2)'}";
    let model =
        "{{ config(materialized='table') }} select 1 as id, struct('a' as email, numeric '1.5' as paid) as buyer";
    let shop = shop(&[("models/m.sql", model)]);
    shop.0.dbt("run");
    shop.0.write("models/m.yml", properties);
    let front = front(&shop, json!({}), |call, pass| if call.has("create or replace") { done(call) } else { pass() });
    shop.0.dbt("run");
    let columns = "id int64 primary key not enforced,\\n  buyer struct<email string not null, paid numeric(10, 2)>";
    assert_eq!(front.calls(columns).len(), 1);
    let email = &front.calls("policyTags")[0].body["schema"]["fields"][1]["fields"][0];
    assert_eq!((&email["description"], &email["policyTags"]["names"]), (&json!("Private"), &json!(["pii"])));

    shop.0.write("models/m.sql", "select 1 as id, struct('a' as email) as buyer");
    shop.0.exits(1, "run").has("buyer: data type mismatch");
}

#[test]
fn each_kind_of_credentials_signs_the_requests() {
    let shop = shop(&[]);
    let pem = Command::new("openssl").args(["genpkey", "-algorithm", "RSA"]).output().unwrap().stdout;
    let key = json!({"type": "service_account", "client_email": "dbt@shop.test", "private_key_id": "1",
                     "private_key": String::from_utf8(pem).unwrap(), "project_id": "my-shop"});
    shop.0.write("key.json", key.to_string());
    let shop = (shop.0.env("GOOGLE_APPLICATION_CREDENTIALS", "key.json"), shop.1);
    let tokens = Front::of(String::new(), |_, _| {
        (200, json!({"access_token": "renewed", "token_type": "Bearer", "expires_in": 3600}))
    });
    let token_uri = format!("http://127.0.0.1:{}/token", tokens.port);
    for (fields, token) in [
        (json!({}), "open-sesame"),
        (json!({"refresh_token": "old", "client_id": "id", "client_secret": "s", "token_uri": token_uri}), "renewed"),
        (json!({"method": "service-account", "keyfile": "key.json"}), "eyJ"),
        (json!({"method": "service-account-json", "keyfile_json": key}), "eyJ"),
        (json!({"method": "oauth"}), "eyJ"),
    ] {
        let front = front(&shop, fields, |_, pass| pass());
        assert_eq!(shown(&shop.0, "select 1 as one"), ["1"]);
        assert!(front.calls("/jobs")[0].headers.contains(&format!("Bearer {token}")));
    }
}

#[test]
fn bad_credentials_are_named_and_never_shown() {
    let shop = shop(&[("models/m.sql", APPENDS)]);
    front(&shop, json!({}), |_, _| error(401, "Request had invalid authentication credentials."));
    shop.0.exits(2, "run --debug").has("invalid authentication credentials").lacks("sesame");
    let key = json!({"client_email": "a@shop.test", "private_key_id": "1", "project_id": "p", "private_key": "-----BEGIN sesame"});
    for key in [key, json!("sesame"), json!({"private_key": "x", "client_email": ["sesame"]})] {
        aim(&shop.0, &shop.1, json!({"method": "service-account-json", "keyfile_json": key}));
        shop.0.exits(2, "run --debug").has("Could not authenticate").lacks("sesame");
    }
}

#[test]
fn every_job_carries_the_limits_and_labels() {
    let shop =
        shop(&[("models/m.sql", "{{ config(job_execution_timeout_seconds=7, reservation='big') }} select 1 as id")]);
    shop.0.write("dbt_project.yml", "name: shop\nprofile: shop\nquery-comment: {job-label: true}");
    let fields = json!({"maximum_bytes_billed": 1000, "priority": "batch", "location": "EU", "timeout_seconds": 60,
                        "execution_project": "payer", "quota_project": "counted"});
    let front = front(&shop, fields, |_, pass| pass());
    shop.0.dbt("run");
    let [schema, view] = ["create schema", "create view"].map(|sql| front.calls(sql).remove(0));
    for call in [&schema, &view] {
        let (job, query) = (&call.body["jobReference"], &call.body["configuration"]["query"]);
        assert_eq!(
            [&job["projectId"], &job["location"], &query["maximumBytesBilled"], &query["priority"]],
            ["payer", "EU", "1000", "BATCH"]
        );
        assert!(call.headers.contains("counted"));
    }
    let [schema, view] = [&schema.body["configuration"], &view.body["configuration"]];
    assert_eq!([&schema["jobTimeoutMs"], &view["jobTimeoutMs"], &view["reservation"]], ["60000", "7000", "big"]);
    assert_eq!(view["labels"]["node_id"], "model_shop_m");
}

#[test]
fn a_missing_grant_is_named_and_the_table_stays() {
    let shop = shop(&[("models/m.sql", APPENDS)]);
    shop.0.dbt("run");
    let denied = "Access Denied: Permission bigquery.tables.updateData denied";
    let front =
        front(&shop, json!({}), move |call, pass| if call.has("insert into") { error(403, denied) } else { pass() });
    shop.0.exits(1, "run --vars 'id: 2'").has(denied);
    assert_eq!((front.calls("insert into").len(), shown(&shop.0, STORED)), (1, vec!["1".into()]));
}

#[test]
fn a_lost_request_or_reply_loads_once() {
    let shop = shop(&[("models/m.sql", APPENDS)]);
    shop.0.dbt("run");
    let cutting = |times| {
        let port = relay::cutting(server("BIGQUERY_ENDPOINT").rsplit(':').next().unwrap(), "insert into", times);
        aim(
            &shop.0,
            &shop.1,
            json!({"api_endpoint": format!("http://127.0.0.1:{port}"), "job_retry_deadline_seconds": 5}),
        );
    };
    cutting(usize::MAX);
    shop.0.exits(1, "run --vars 'id: 9'").has("The connection was lost").has("was not started twice");
    cutting(1);
    shop.0.dbt("run --vars 'id: 2'");

    // BigQuery refuses a job id that it has seen.
    let seen = Mutex::new(HashSet::new());
    let front = front(&shop, json!({}), move |call, pass| match call.has("insert into") {
        true if seen.lock().unwrap().insert(call.body["jobReference"].to_string()) => (503, pass().1),
        true => error(409, "Already Exists: Job"),
        false => pass(),
    });
    shop.0.dbt("run --vars 'id: 3'");
    assert_eq!(front.calls("insert into").len(), 2);
    assert_eq!(shown(&shop.0, STORED), ["1", "2", "3"]);
}

#[test]
fn a_failed_statement_is_tried_again_but_never_a_script() {
    let shop = shop(&[("models/m.sql", APPENDS)]);
    shop.0.dbt("run");
    for (kind, code, jobs) in [("INSERT", 0, 2), ("SCRIPT", 1, 1)] {
        let has_failed = AtomicBool::new(false);
        let front = front(&shop, json!({}), move |call, pass| {
            match call.has("insert into") && !has_failed.swap(true, Ordering::SeqCst) {
                true => failed(call, "backendError", "Try again.", json!({"query": {"statementType": kind}})),
                false => pass(),
            }
        });
        shop.0.exits(code, "run --vars 'id: 2'");
        assert_eq!(front.calls("insert into").len(), jobs);
    }
    assert_eq!(shown(&shop.0, STORED), ["1", "2"]);
}

#[test]
fn every_page_is_read_even_after_an_empty_one() {
    let shop = shop(&[("models/m.sql", APPENDS)]);
    shop.0.dbt("run");
    let page = |id: &str, token: &str| {
        let rows: Vec<_> = id.split_terminator(',').map(|id| json!({"f": [{"v": id}]})).collect();
        (200, json!({"schema": {"fields": [{"name": "id", "type": "INTEGER"}]}, "rows": rows, "pageToken": token}))
    };
    front(&shop, json!({}), move |call, pass| {
        match (call.has("/queries/"), call.parameter("pageToken").unwrap_or_default()) {
            (true, "") => page("1,2", "second"),
            (true, "second") => page("", "third"),
            (true, _) => page("3", ""),
            (false, _) => pass(),
        }
    });
    assert_eq!(shown(&shop.0, "select 1 as id"), ["1", "2", "3"]);

    front(&shop, json!({}), |call, pass| match call.has("/tables?") && call.parameter("pageToken") != Some("0") {
        true => (200, json!({"nextPageToken": "0"})),
        false => pass(),
    });
    shop.0.dbt("run --vars 'id: 2'");
    assert_eq!(shown(&shop.0, STORED), ["1", "2"]);
}

#[test]
fn an_interrupt_cancels_the_running_job() {
    let shop = shop(&[("models/m.sql", "select 'slow' as speed")]);
    let is_cancelled = AtomicBool::new(false);
    let front = front(&shop, json!({}), move |call, pass| {
        let is_cancelled = is_cancelled.fetch_or(call.has("/cancel"), Ordering::SeqCst);
        match call.has("'slow'") || call.has("/jobs/") {
            true if is_cancelled => failed(call, "stopped", "Job execution was cancelled", Value::Null),
            true => (
                200,
                json!({"jobReference": {"projectId": "my-shop", "jobId": "slow"}, "status": {"state": "RUNNING"}}),
            ),
            false => pass(),
        }
    });
    let mut run = start(&shop.0, "run");
    wait_until(|| !front.calls("/jobs/").is_empty());
    signal(&run, "INT");
    assert_eq!(run.wait().unwrap().code(), Some(2));
    assert!(!front.calls("/cancel").is_empty());
}

#[test]
fn a_table_with_new_partitions_is_built_before_the_old_one_goes() {
    let shop = shop(&[("models/m.sql", "{{ config(materialized='table') }} select {{ var('id', 1) }} as id")]);
    shop.0.dbt("run");
    let refusal = "Cannot replace a table with a different partitioning spec. Instead, DROP the table";
    front(&shop, json!({}), move |call, pass| match call.has("create or replace table") {
        true => failed(call, "invalid", refusal, Value::Null),
        false => pass(),
    });
    shop.0.exits(1, "run --vars 'id: nonsense'");
    assert_eq!(shown(&shop.0, STORED), ["1"]);
    shop.0.dbt("run --vars 'id: 2'");
    assert_eq!(shown(&shop.0, STORED), ["2"]);
}

#[test]
fn templates_and_settings_speak_of_projects_and_datasets() {
    let (project, target) =
        shop(&[("models/m.sql", "{{ config(dataset='raw') }} select 'a' as name, struct(1 as low) as span")]);
    project.dbt("run");
    let dataset = format!("{}_raw", target["dataset"].as_str().unwrap());
    let query = "{% set m = ref('m') %} select '{{ m.project }} {{ m.dataset }} {{ m.information_schema('TABLES') | replace('.', '/') }}
        {%- for column in adapter.get_columns_in_relation(m) %} {{ column.flatten()[0].name }}:{{ column.data_type }}{% endfor %}' as x";
    let views = format!("`my-shop`/`{dataset}`/INFORMATION_SCHEMA/TABLES");
    assert_eq!(shown(&project, query), [format!("my-shop {dataset} {views} name:STRING span.low:STRUCT<`low` INT64>")]);
}

#[test]
fn a_materialized_view_is_refreshed_until_its_definition_changes() {
    let shop =
        shop(&[("models/m.sql", "{{ config(materialized='materialized_view') }} select {{ var('id', 1) }} as id")]);
    // The emulator does not list materialized views, so the front keeps this one.
    let label = Mutex::new(None);
    let front = front(&shop, json!({}), move |call, pass| {
        match (label.lock().unwrap(), call.text.split_once("dbt_definition', '")) {
            (mut label, Some((_, rest))) => {
                *label = Some(rest[..12].to_owned());
                done(call)
            }
            (label, _) if label.is_some() && call.has("/tables") => {
                let listed = json!([{"type": "MATERIALIZED_VIEW", "tableReference": {"tableId": "m"}}]);
                (200, json!({"tables": listed, "labels": {"dbt_definition": *label}}))
            }
            _ if call.has("call bq.refresh_materialized_view") => done(call),
            _ => pass(),
        }
    });
    let counts = || ["create materialized", "call bq.", "replace materialized"].map(|sql| front.calls(sql).len());
    shop.0.dbt("run");
    shop.0.dbt("run");
    assert_eq!(counts(), [1, 1, 0]);
    shop.0.dbt("run --vars 'id: 2'");
    assert_eq!(counts(), [1, 2, 1]);
}

#[test]
fn a_seed_keeps_every_character() {
    let (project, _) = shop(&[("seeds/s.csv", "id,note\n1,\"it's \\ \"\"Köln\"\"\n`@dbt_rows`\"\n2,\n")]);
    project.dbt("seed");
    assert_eq!(
        shown(&project, "select * from {{ ref('s') }} order by 1"),
        ["1|it's \\ \"Köln\"\n`@dbt_rows`", "2|null"]
    );
}

#[test]
fn what_is_not_supported_is_named() {
    let (project, target) = shop(&[]);
    for (settings, message) in [
        ("grant_access_to=[{'dataset': 'd'}]", "'grant_access_to' is not supported"),
        (
            "partition_by={'field': 'd', 'time_ingestion_partitioning': true}",
            "time_ingestion_partitioning is not supported",
        ),
        (
            "materialized='incremental', incremental_strategy='insert_overwrite'",
            "without partition_by is not supported",
        ),
    ] {
        project.write("models/m.sql", format!("{{{{ config({settings}) }}}} select 1 as id"));
        project.exits(1, "run").has(message);
    }
    aim(&project, &target, json!({"method": "external-oauth-wif"}));
    project.exits(2, "parse").has("'external-oauth-wif', which is not supported");
}
