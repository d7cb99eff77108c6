//! Snowflake, through its real driver and against an emulator.

use std::collections::HashMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::front::{Call, Front, Reply};
use super::{aim, fresh_name, relay, server, shown, signal, start, wait_until};
use crate::support::Project;

/// Adds the row in the variable `id`, so a load that ran twice would show.
const APPENDS: &str =
    "{{ config(materialized='incremental', incremental_strategy='append') }} select {{ var('id', 1) }} as id";
const STORED: &str = "select * from {{ ref('m') }} order by 1";

/// A project with a database of its own, and its target.
fn shop(files: &[(&str, &str)]) -> (Project, Value) {
    let target = json!({"type": "snowflake", "account": "my_org.eu-west-1", "user": "me", "password": "open sesame",
                        "host": "127.0.0.1", "port": server("FAKESNOW_PORT"), "protocol": "http",
                        "database": fresh_name(), "schema": "analytics"});
    super::project_on(target, files)
}

fn front(answer: impl Fn(&Call, &dyn Fn() -> Reply) -> Reply + Send + Sync + 'static) -> Front {
    Front::of(format!("http://127.0.0.1:{}", server("FAKESNOW_PORT")), answer)
}

fn sql(call: &Call) -> &str {
    call.body["sqlText"].as_str().unwrap_or_default()
}

fn refusal(code: &str, message: &str) -> Reply {
    (200, json!({"success": false, "code": code, "message": message, "data": {"sqlState": "42501"}}))
}

/// The answer to a `show`.
fn listing(columns: &[&str], rows: Value) -> Reply {
    let types: Vec<_> = columns.iter().map(|name| json!({"name": name, "type": "text"})).collect();
    let total = rows.as_array().unwrap().len();
    (
        200,
        json!({"success": true, "data": {"rowtype": types, "rowset": rows, "total": total, "queryResultFormat": "json"}}),
    )
}

#[test]
fn the_demo_gives_the_same_rows_as_on_duckdb() {
    super::assert_demo_matches_duckdb(&shop(&[]).1);
}

#[test]
fn the_cross_database_macros_agree() {
    let (project, _) = shop(&[]);
    // The emulator cannot slice the array that a limited `listagg` needs.
    super::assert_macros_agree_but(&project, &["listagg"]);
    let others = r#"select {{ listagg("'a'", "'-'") }} as a, {{ bool_or('1 = 1') }} as b, {{ safe_cast("'x'", type_int()) }} as c"#;
    assert_eq!(shown(&project, others), ["a|true|null"]);
}

#[test]
fn a_lookback_with_dateadd_merges_as_written() {
    let model = "{{ config(materialized='incremental', unique_key='id') }}
        select * from {{ ref('events') }}
        {% if is_incremental() %} where event_timestamp >= (select dateadd(day, -3, max(event_timestamp)) from {{ this }}) {% endif %}";
    let events =
        |status| format!("id,status,event_timestamp\n1,{status},2026-01-01 10:00:00\n2,{status},2026-01-09 10:00:00\n");
    let (project, _) = shop(&[("models/m.sql", model), ("seeds/events.csv", &events("open"))]);
    project.dbt("build");
    project.write("seeds/events.csv", events("paid") + "3,late,2026-01-07 10:00:00\n");
    project.dbt("build");
    assert_eq!(shown(&project, "select ID, Status from {{ ref('m') }} order by 1"), ["1|open", "2|paid", "3|late"]);
}

#[test]
fn insert_overwrite_replaces_the_whole_table() {
    let (project, _) = shop(&[("models/m.sql", &APPENDS.replace("append", "insert_overwrite"))]);
    project.dbt("run");
    project.dbt("run --vars 'id: 2'");
    project.dbt("run --empty --vars 'id: 3'");
    assert_eq!(shown(&project, STORED), ["2"]);
}

#[test]
fn a_failing_test_keeps_a_load_unpublished() {
    super::assert_tested_before_publishing(&shop(&[]).0);
}

#[test]
fn each_way_of_logging_in_reaches_snowflake_as_it_should() {
    let (project, target) = shop(&[]);
    let front = front(|call, pass| match call.has("/oauth/token-request") {
        true => (200, json!({"access_token": "renewed"})),
        false => pass(),
    });
    let openssl = |args: &str| {
        let mut command = Command::new("openssl");
        assert!(command.args(args.split(' ')).current_dir(project.path("")).output().unwrap().status.success());
    };
    openssl("genpkey -algorithm RSA -out plain.p8");
    openssl("pkcs8 -topk8 -v2 aes256 -in plain.p8 -out locked.p8 -passout pass:phrase");
    let bare: String = project.read("locked.p8").lines().filter(|line| !line.starts_with('-')).collect();
    let oauth = json!({"authenticator": "oauth", "token": "old", "oauth_client_id": "id", "oauth_client_secret": "s"});
    for (mut fields, authenticator, (secret, start)) in [
        (json!({"password": 12345}), Value::Null, ("PASSWORD", "12345")),
        (json!({"private_key_path": "plain.p8"}), json!("SNOWFLAKE_JWT"), ("TOKEN", "eyJ")),
        (json!({"private_key": bare, "private_key_passphrase": "phrase"}), json!("SNOWFLAKE_JWT"), ("TOKEN", "eyJ")),
        (json!({"authenticator": "oauth", "token": "given"}), json!("OAUTH"), ("TOKEN", "given")),
        (oauth, json!("OAUTH"), ("TOKEN", "renewed")),
        (
            json!({"authenticator": "programmatic_access_token", "token": "pat"}),
            json!("PROGRAMMATIC_ACCESS_TOKEN"),
            ("TOKEN", "pat"),
        ),
    ] {
        (fields["port"], fields["role"], fields["warehouse"]) = (front.port.into(), "loader".into(), "small".into());
        aim(&project, &target, fields);
        assert_eq!(shown(&project, "select 1 as one"), ["1"]);
        let login = front.calls("login-request").pop().unwrap();
        let sent = &login.body["data"];
        assert_eq!((&sent["AUTHENTICATOR"], &sent["ACCOUNT_NAME"]), (&authenticator, &json!("my-org")));
        assert!(sent[secret].as_str().unwrap().starts_with(start), "{sent}");
        assert_eq!([login.parameter("roleName"), login.parameter("warehouse")], [Some("loader"), Some("small")]);
        assert_ne!(sent["SESSION_PARAMETERS"]["CLIENT_VALIDATE_DEFAULT_PARAMETERS"], true);
    }
    assert!(front.calls("token-request")[0].headers.contains("Basic aWQ6cw=="));
    assert!(front.calls("telemetry/send").is_empty());

    aim(&project, &target, json!({"private_key_path": "locked.p8", "private_key_passphrase": "barley"}));
    project.exits(2, "show --debug --inline 'select 1'").has("private key").lacks("barley");
    aim(&project, &target, json!({"proxy_host": "127.0.0.1", "proxy_port": front.port, "host": "snowflake.test"}));
    assert_eq!(shown(&project, "select 1 as one"), ["1"]);
}

#[test]
fn a_wrong_password_is_tried_once_and_never_shown() {
    let (project, target) = shop(&[("models/m.sql", APPENDS)]);
    let front = front(|_, _| refusal("390100", "Incorrect username or password was specified."));
    aim(&project, &target, json!({"port": front.port, "connect_retries": 3}));
    project.exits(2, "run --debug").has("Incorrect username or password").lacks("sesame");
    assert_eq!(front.calls("login-request").len(), 1);
    assert!(!project.read("logs/dbt.log").contains("sesame"));
}

#[test]
fn a_login_outlasts_a_short_outage() {
    let (project, target) = shop(&[]);
    let port = relay::cutting(&server("FAKESNOW_PORT"), "login-request", 3);
    aim(&project, &target, json!({"port": port, "connect_retries": 3, "connect_timeout": 0}));
    assert_eq!(shown(&project, "select 1 as one"), ["1"]);
}

#[test]
fn a_missing_driver_says_how_to_get_it() {
    let project = shop(&[("models/m.sql", APPENDS)]).0.env("SILTSTONE_SNOWFLAKE_DRIVER", "nowhere.so");
    project.dbt("parse");
    project.exits(2, "run").has("pip install adbc-driver-snowflake");

    let driver = server("SILTSTONE_SNOWFLAKE_DRIVER");
    let environment = std::path::Path::new(&driver).ancestors().nth(5).unwrap();
    let mut run = project.command("run");
    assert!(
        run.env_remove("SILTSTONE_SNOWFLAKE_DRIVER").env("VIRTUAL_ENV", environment).output().unwrap().status.success()
    );
}

#[test]
fn a_missing_grant_or_an_ended_session_is_named_and_loses_nothing() {
    let (project, target) = shop(&[("models/m.sql", &APPENDS.replace("'append'", "'delete+insert', unique_key='id'"))]);
    project.dbt("run");
    for (code, message) in
        [("003001", "Insufficient privileges to operate on table 'M'"), ("390111", "Session no longer exists.")]
    {
        let front =
            front(move |call, pass| if sql(call).starts_with("insert") { refusal(code, message) } else { pass() });
        aim(&project, &target, json!({"port": front.port}));
        project.exits(1, "run").has(message);
        assert_eq!(front.calls("delete from").len(), 1);
        assert_eq!(shown(&project, STORED), ["1"]);
    }
}

#[test]
fn a_lost_request_or_reply_loads_once() {
    let (project, target) = shop(&[("models/m.sql", APPENDS)]);
    project.dbt("run");
    aim(&project, &target, json!({"port": relay::cutting(&server("FAKESNOW_PORT"), "insert into", 1)}));
    project.dbt("run --vars 'id: 2'");

    // Snowflake answers a request id that it has seen with the first answer.
    let answered = Mutex::new(HashMap::new());
    let front = front(move |call, pass| match sql(call).starts_with("insert") {
        false => pass(),
        true => {
            let (mut answered, id) = (answered.lock().unwrap(), call.parameter("requestId").unwrap());
            answered.get(id).cloned().unwrap_or_else(|| {
                answered.insert(id.to_owned(), pass());
                (503, Value::Null)
            })
        }
    });
    aim(&project, &target, json!({"port": front.port}));
    project.dbt("run --vars 'id: 3'");
    assert_eq!(front.calls("insert into").len(), 2);
    assert_eq!(shown(&project, STORED), ["1", "2", "3"]);
}

#[test]
fn a_table_past_the_first_page_of_a_schema_is_found() {
    let (project, target) = shop(&[("models/m.sql", APPENDS)]);
    project.dbt("run");
    let front =
        front(|call, pass| match sql(call).starts_with("show objects") && !sql(call).contains("from 'A9999'") {
            true => listing(
                &["name", "kind"],
                (0..10_000).map(|number| json!([format!("A{number:04}"), "TABLE"])).collect(),
            ),
            false => pass(),
        });
    aim(&project, &target, json!({"port": front.port}));
    project.dbt("run --vars 'id: 2'");
    assert_eq!(shown(&project, STORED), ["1", "2"]);
}

#[test]
fn a_seed_longer_than_a_statement_keeps_every_character() {
    let rows: String =
        (0..3000).map(|id| format!("{id},\"it's \\ \"\"Köln\"\"; $$ {}\",\n", "x".repeat(400))).collect();
    let (project, _) = shop(&[("seeds/s.csv", &format!("id,note,seen\n{rows}3000,,2026-03-14 10:30:00\n"))]);
    project.dbt("seed");
    let query = "select count(distinct id) as ids, count(note) as notes, count(seen) as times, max(left(note, 17)) as n from {{ ref('s') }}";
    assert_eq!(shown(&project, query), [r#"3001|3000|1|it's \ "Köln"; $$"#]);
}

#[test]
fn a_models_tag_and_warehouse_end_with_it() {
    let (project, target) = shop(&[
        ("models/a.sql", "{{ config(query_tag='heavy', snowflake_warehouse='large') }} select 'first' as x"),
        ("models/b.sql", "select 'second' as y from {{ ref('a') }}"),
    ]);
    let front = front(|_, pass| pass());
    aim(&project, &target, json!({"port": front.port, "warehouse": "small", "query_tag": "nightly"}));
    project.dbt("run");
    assert_eq!(front.calls("login-request")[0].body["data"]["SESSION_PARAMETERS"]["QUERY_TAG"], "nightly");
    let calls = front.calls("sqlText");
    let steps = calls.iter().filter(|call| call.has("use warehouse") || call.has("create view"));
    let step = |call: &Call| {
        format!(
            "{} {}",
            sql(call).split(" TEST_").next().unwrap().split(" test_").next().unwrap(),
            call.body["parameters"]["QUERY_TAG"]
        )
    };
    assert_eq!(
        steps.map(step).collect::<Vec<_>>(),
        [r#"use warehouse large "heavy""#, r#"create view "heavy""#, "use warehouse small null", "create view null"]
    );
}

#[test]
fn a_script_is_cut_at_its_own_semicolons_and_each_statement_commits() {
    let script = r"{% macro go() %}{% call statement() %}
        create table t (x text); // it's a comment;
        insert into t values ('a\';b'), ($$c;'d$$); -- the end
        {% endcall %}{% endmacro %}";
    let (project, _) = shop(&[("macros/go.sql", script)]);
    project.dbt("run-operation go");
    assert_eq!(shown(&project, "select * from t order by 1"), ["a';b", "c;'d"]);
}

#[test]
fn a_temporary_table_gets_a_schema_when_the_session_has_none() {
    let (project, target) = shop(&[("models/m.sql", APPENDS)]);
    project.dbt("run");
    let has_schema = AtomicBool::new(false);
    let front = front(move |call, pass| {
        let has_schema = has_schema.fetch_or(call.has("use schema"), Ordering::SeqCst);
        if call.has("create temporary") && !has_schema { refusal("090106", "No current schema.") } else { pass() }
    });
    aim(&project, &target, json!({"port": front.port}));
    project.dbt("run --vars 'id: 2'");
    assert_eq!(shown(&project, STORED), ["1", "2"]);
}

#[test]
fn grants_are_brought_in_line() {
    let (project, target) =
        shop(&[("models/m.sql", "{{ config(grants={'select': ['bi', 'audit']}) }} select 1 as id")]);
    let front = front(|call, pass| match sql(call).split(' ').take(2).collect::<Vec<_>>()[..] {
        ["show", "grants"] => {
            let rows = json!([
                ["OWNERSHIP", "ROLE", "ME"],
                ["SELECT", "ROLE", "BI"],
                ["SELECT", "ROLE", "OLD"],
                ["SELECT", "SHARE", "S"]
            ]);
            listing(&["privilege", "granted_to", "grantee_name"], rows)
        }
        ["grant" | "revoke", _] => listing(&["status"], json!([["Done."]])),
        _ => pass(),
    });
    aim(&project, &target, json!({"port": front.port}));
    project.dbt("run");
    project.dbt("run");
    let grantees = |verb| {
        front
            .calls(verb)
            .iter()
            .map(|it| sql(it).lines().next().unwrap().rsplit(' ').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(grantees("grant select"), ["bi", "audit", "audit"]);
    assert_eq!(grantees("revoke "), ["\"OLD\""]);
}

#[test]
fn a_second_run_waits_its_turn_and_an_interrupt_gives_the_turn_up() {
    let model = "{{ config(materialized='incremental', incremental_strategy='append') }}
        select {% if is_incremental() %} max(id) + 1 as id from {{ this }} {% else %} 1 as id {% endif %}";
    let (project, target) = shop(&[("models/m.sql", model)]);
    project.dbt("run");
    let is_held = Arc::new(AtomicBool::new(true));
    let holds = is_held.clone();
    let front = front(move |call, pass| {
        wait_until(|| !(call.has("insert into") && holds.load(Ordering::SeqCst)));
        pass()
    });
    aim(&project, &target, json!({"port": front.port}));
    let mut first = start(&project, "run");
    wait_until(|| front.calls("insert into").len() == 1);
    let mut second = start(&project, "run");
    wait_until(|| front.calls("select dbt_holder").len() > 1);
    is_held.store(false, Ordering::SeqCst);
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    assert_eq!(shown(&project, STORED), ["1", "2", "3"]);

    is_held.store(true, Ordering::SeqCst);
    let mut interrupted = start(&project, "run");
    wait_until(|| front.calls("insert into").len() == 3);
    signal(&interrupted, "INT");
    assert_eq!(interrupted.wait().unwrap().code(), Some(2));
    assert_eq!((front.calls("abort-request").len(), front.calls("drop view").len()), (1, 3));
}

#[test]
fn the_lease_of_a_killed_run_is_taken_over_once_it_lapses() {
    let lapsed = "{% macro go() %}{% do run_query(\"create view m__dbt_lock as select 'dead' as dbt_holder, 1 as dbt_until\") %}{% endmacro %}";
    let (project, _) = shop(&[("models/m.sql", APPENDS), ("macros/go.sql", lapsed)]);
    project.dbt("run-operation go");
    project.dbt("run").lacks("Waiting");
    project.dbt("run-operation go");
    assert_eq!(shown(&project, STORED), ["1"]);
}

#[test]
fn what_is_not_supported_is_named() {
    let (project, target) =
        shop(&[("models/m.sql", "{{ config(materialized='table', table_format='iceberg') }} select 1 as id")]);
    project.exits(1, "run").has("'table_format' is not supported on snowflake");
    aim(&project, &target, json!({"authenticator": "kerberos"}));
    project.exits(2, "parse").has("'authenticator' cannot be 'kerberos'");
}

#[test]
fn the_catalog_lists_columns() {
    let (project, _) = shop(&[("models/m.sql", APPENDS)]);
    project.dbt("run");
    project.dbt("docs generate");
    assert_eq!(project.json("target/catalog.json")["nodes"]["model.shop.m"]["columns"]["ID"]["index"], 1);
}
