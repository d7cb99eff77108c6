//! Trino, on a coordinator and a worker with Iceberg tables.

use serde_json::{Value, json};

use super::{aim, fresh_name, relay, server, shown, signal, start, wait_until};
use crate::support::Project;

/// Two rows, and on later nights those in the variable `rows`.
const NIGHTLY: &str = "{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='id',
    on_schema_change='sync_all_columns', properties={'partitioning': \"array['region']\"}, file_format='ORC') }}
    select * from (values {{ var('rows', \"(1, 'east'), (2, 'west')\") }}) as feed (id, region)";
const STORED: &str = "select * from {{ ref('m') }} order by id";

/// A project with a schema of its own, and its target.
fn shop(files: &[(&str, &str)]) -> (Project, Value) {
    let target = json!({"type": "trino", "host": "127.0.0.1", "port": server("TRINO_PORT"), "user": "dev",
                        "catalog": "lake", "schema": fresh_name(), "threads": 4});
    super::project_on(target, files)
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
fn a_password_or_a_token_logs_in_over_verified_tls() {
    let (project, mut target) = shop(&[("models/m.sql", "select 1 as id")]);
    let secure = [
        ("host", "localhost".into()),
        ("port", server("TRINO_TLS_PORT")),
        ("cert", server("TRINO_CA")),
        ("user", "analyst".into()),
    ];
    secure.into_iter().for_each(|(name, value)| target[name] = value.into());
    for (method, field, secret) in [("ldap", "password", "TRINO_PASSWORD"), ("jwt", "jwt_token", "TRINO_JWT")] {
        aim(&project, &target, json!({"method": method, field: server(secret)}));
        assert_eq!(shown(&project, "select current_user as name"), ["analyst"]);

        aim(&project, &target, json!({"method": method, field: "open barley"}));
        project.exits(2, "run --debug").has("401 Unauthorized").lacks("barley");
        aim(&project, &target, json!({"method": method, field: server(secret), "cert": null}));
        project.exits(2, "run --debug").has("UnknownIssuer").lacks(&server(secret));
    }
    aim(&project, &target, json!({"method": "kerberos"}));
    project.exits(2, "run").has("Kerberos and OAuth are not supported");
}

#[test]
fn a_missing_grant_is_named_and_the_table_stays() {
    let (project, target) = shop(&[("models/m.sql", NIGHTLY)]);
    project.dbt("run");
    aim(&project, &target, json!({"user": "reader"}));
    project.exits(1, "run --full-refresh").has("Access Denied");
    assert_eq!(shown(&project, STORED), ["1|east", "2|west"]);
}

#[test]
fn a_dropped_request_is_sent_again_and_a_dead_network_loses_nothing() {
    let (project, target) = shop(&[("models/m.sql", NIGHTLY)]);
    let night = r#"run --vars "rows: (2, 'north'), (3, 'south')""#;
    project.dbt("run");
    aim(&project, &target, json!({"port": relay::cutting(&server("TRINO_PORT"), "merge into", usize::MAX)}));
    project.exits(1, night).has("Could not connect to Trino");
    assert_eq!(shown(&project, STORED), ["1|east", "2|west"]);

    for cue in ["merge into", "GET /v1/statement/executing"] {
        aim(&project, &target, json!({"port": relay::cutting(&server("TRINO_PORT"), cue, 2)}));
        project.dbt(night);
        assert_eq!(shown(&project, STORED), ["1|east", "2|north", "3|south"]);
    }
}

#[test]
fn overlapping_runs_take_turns() {
    let model =
        "{{ config(materialized='incremental') }} select * from unnest(sequence(1, {{ var('last', 1) }})) as feed (id)
        {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}";
    let (project, _) = shop(&[("models/m.sql", model)]);
    for (last, wanted) in [(1, &["1"][..]), (3, &["1", "2", "3"])] {
        let runs =
            ["a", "b"].map(|folder| start(&project, &format!("run --target-path {folder} --vars 'last: {last}'")));
        runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success(), "{}", project.read("logs/dbt.log")));
        assert_eq!(shown(&project, STORED), wanted);
    }
}

#[test]
fn a_run_sees_a_table_that_appeared_after_it_listed_the_schema() {
    // The catalog cannot tell from its words what this hook makes, just as if another run had made it.
    let earlier = "{{ config(post_hook=\"execute immediate 'create table/**/m as select 7 as id'\") }} select 1 as id";
    let model = "{{ config(materialized='incremental') }} select * from {{ ref('earlier') }}";
    let (project, _) = shop(&[("models/earlier.sql", earlier), ("models/m.sql", model)]);
    project.dbt("run");
    assert_eq!(shown(&project, STORED), ["1", "7"]);
}

#[test]
fn a_reply_of_many_pages_arrives_whole() {
    let rows = "select a * 1000 + b, rpad('', 100, 'x') from unnest(sequence(0, 99)) as x (a), unnest(sequence(0, 999)) as y (b)";
    let query = format!("select {{{{ run_query(\"{rows}\").columns[0].values() | sum if execute }}}} as total");
    assert_eq!(shown(&shop(&[]).0, &query), ["4999950000"]);
}

#[test]
fn a_seed_longer_than_a_statement_keeps_every_character() {
    let rows: String =
        (1..=20_000).map(|id| format!("{id},\"it's \"\"{id:040}\"\" ü\\?\",2026-05-01T10:00:00.123456\n")).collect();
    let (project, _) = shop(&[("seeds/s.csv", &format!("id,note,at\n0,,\n{rows}"))]);
    project.dbt("seed");
    let summary = "select count(*) as n, count(note) as notes, max(note) as note, max(at) as at from {{ ref('s') }}";
    assert_eq!(
        shown(&project, summary),
        [format!("20001|20000|it's \"{:040}\" ü\\?|2026-05-01T10:00:00.123456", 20_000)]
    );
}

#[test]
fn an_interrupt_cancels_the_query_on_the_server() {
    let endless = "{{ config(materialized='table') }} select sum(sin(a + b + c)) as total
        from unnest(sequence(1, 9999)) as x (a), unnest(sequence(1, 9999)) as y (b), unnest(sequence(1, 9999)) as z (c)";
    let (project, target) = shop(&[("models/m.sql", endless)]);
    let query = format!(
        "select state from system.runtime.queries where query like '%cre' || 'ate table%{}%sin(%'",
        target["schema"].as_str().unwrap()
    );
    let mut run = start(&project, "run");
    wait_until(|| shown(&project, &query) == ["RUNNING"]);
    signal(&run, "INT");
    assert!(!run.wait().unwrap().success());
    wait_until(|| shown(&project, &query) == ["FAILED"]);
}

#[test]
fn properties_outlast_a_change_of_type_that_iceberg_cannot_make() {
    let (project, _) = shop(&[("models/m.sql", NIGHTLY)]);
    project.dbt("run");
    project.dbt(r#"run --vars "rows: (2.5, 'north')""#);
    assert_eq!(shown(&project, STORED), ["1.0|east", "2.0|west", "2.5|north"]);
    let definition = shown(
        &project,
        "{% set table = ref('m') %} select '{{ run_query('show create table ' ~ table)[0][0] | replace(\"'\", '') if execute }}' as ddl",
    )
    .concat();
    assert!(definition.contains("format = ORC") && definition.contains("partitioning = ARRAY[region]"), "{definition}");
}

#[test]
fn on_table_exists_chooses_how_a_table_is_replaced() {
    let model = "{{ config(materialized='table', on_table_exists=var('way', none)) }} select 10 / {{ var('divisor', 1) }} as id";
    let (project, _) = shop(&[("models/m.sql", model)]);
    for (way, divisor, code, stored) in
        [("skip", 1, 0, "10"), ("skip", 2, 0, "10"), ("rename", 2, 0, "5"), ("drop", 0, 1, "5"), ("replace", 5, 0, "2")]
    {
        project.exits(code, &format!("run --vars '{{way: {way}, divisor: {divisor}}}'"));
        assert_eq!(shown(&project, STORED), [stored], "{way}");
    }
}

#[test]
fn a_session_carries_its_properties_from_the_profile_and_the_header() {
    let model = "{{ config(materialized='table', sql_header=\"set time zone 'Asia/Tokyo';\") }} select current_timezone() as id";
    let (project, target) = shop(&[("models/m.sql", model)]);
    project.dbt("run");
    assert_eq!(shown(&project, STORED), ["Asia/Tokyo"]);
    aim(&project, &target, json!({"session_properties": {"query_max_run_time": "soon"}}));
    project.exits(2, "run").has("query_max_run_time");
}

#[test]
fn microbatch_windows_are_utc_in_any_session() {
    let events = "{{ config(materialized='table', event_time='at') }}
        select id, cast(at || ' UTC' as TYPE) as at
        from (values (1, '2026-05-01 00:30:00'), (2, '2026-05-01 23:30:00'), (3, '2026-05-02 00:30:00')) as feed (id, at)";
    let batched = "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='at', batch_size='day', begin='2026-05-01') }}
        select * from {{ ref('events') }}";
    for data_type in ["timestamp(6)", "timestamp(6) with time zone"] {
        let (project, target) =
            shop(&[("models/events.sql", &events.replace("TYPE", data_type)), ("models/m.sql", batched)]);
        aim(&project, &target, json!({"timezone": "Asia/Tokyo"}));
        for _ in 0..2 {
            project.dbt("run --event-time-start 2026-05-01 --event-time-end 2026-05-02");
            assert_eq!(shown(&project, "select id from {{ ref('m') }} order by id"), ["1", "2"], "{data_type}");
        }
    }
}

#[test]
fn a_snapshot_a_materialized_view_and_the_catalog_work() {
    let snapshot = "{% snapshot history %}{{ config(strategy='check', check_cols='all', unique_key='id', hard_deletes='invalidate') }}
        select * from {{ ref('m') }}{% endsnapshot %}";
    let summary = "{{ config(materialized='materialized_view', persist_docs={'columns': true}) }} select count(*) as n from {{ ref('m') }}";
    let (project, _) =
        shop(&[("models/m.sql", NIGHTLY), ("models/summary.sql", summary), ("snapshots/history.sql", snapshot)]);
    project.dbt("build");
    project.dbt(r#"build --vars "rows: (2, 'north'), (3, 'south')""#);
    let versions = "select id, region, dbt_valid_to is null as is_current from {{ ref('history') }} order by 1, 3";
    assert_eq!(shown(&project, versions), ["1|east|true", "2|west|false", "2|north|true", "3|south|true"]);
    assert_eq!(shown(&project, "select n from {{ ref('summary') }}"), ["3"]);
    project.dbt("docs generate");
    assert_eq!(project.json("target/catalog.json")["nodes"]["model.shop.m"]["columns"]["region"]["type"], "varchar");
}
