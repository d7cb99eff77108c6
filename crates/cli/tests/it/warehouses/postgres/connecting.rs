//! Logging in, TLS, and connections that fail.

use serde_json::{Value, json};

use super::Shop;
use crate::warehouses::{relay, server, shown, signal, start, wait_until};

const IS_ENCRYPTED: &str = "select ssl from pg_stat_ssl where pid = pg_backend_pid()";
const NEW_ROWS: &str = "{{ config(materialized='incremental', unique_key='id') }} select * from app.feed";

fn certificate(name: &str) -> String {
    format!("{}/{name}", server("POSTGRES_CERTIFICATES"))
}

#[track_caller]
fn is_encrypted(shop: &Shop, changes: Value) -> bool {
    shop.aim(changes);
    shown(shop, IS_ENCRYPTED) == ["true"]
}

#[track_caller]
fn is_refused(shop: &Shop, changes: Value, reason: &str) {
    shop.aim(changes);
    shop.exits(2, "run").has(reason);
}

#[test]
fn each_sslmode_takes_the_transports_that_libpq_would() {
    let shop = Shop::with(&[("models/m.sql", "select 1 as id")]);
    ["either", "tls_only", "never_tls"].into_iter().for_each(|name| shop.role(name));
    let login = |user, mode| json!({"user": user, "password": "open sesame", "sslmode": mode});

    for (mode, is_tls) in [("disable", false), ("allow", false), ("prefer", true), ("", true), ("require", true)] {
        assert_eq!(is_encrypted(&shop, login("either", mode)), is_tls, "{mode}");
    }
    assert!(is_encrypted(&shop, login("tls_only", "allow")));
    assert!(!is_encrypted(&shop, login("never_tls", "prefer")));
    is_refused(&shop, login("tls_only", "disable"), "pg_hba.conf rejects");
    is_refused(&shop, login("never_tls", "require"), "pg_hba.conf rejects");
    is_refused(&shop, login("either", "verify_full"), "must be one of disable, allow, prefer, require, verify-ca");
}

#[test]
fn verify_ca_checks_the_signer_and_verify_full_the_name_too() {
    let shop = Shop::with(&[("models/m.sql", "select 1 as id")]);
    let login = |host, mode, root| json!({"host": host, "sslmode": mode, "sslrootcert": certificate(root)});

    assert!(is_encrypted(&shop, login("127.0.0.1", "verify-ca", "ca.crt")));
    assert!(is_encrypted(&shop, login("localhost", "verify-full", "ca.crt")));
    is_refused(&shop, login("127.0.0.1", "verify-full", "ca.crt"), "not valid for name");
    for mode in ["require", "verify-ca", "verify-full"] {
        is_refused(&shop, login("localhost", mode, "client.crt"), "UnknownIssuer");
    }
    is_refused(&shop, login("localhost", "verify-ca", "missing.crt"), "missing.crt");
    is_refused(&shop, json!({"sslmode": "verify-full"}), "needs sslrootcert");
}

#[test]
fn a_client_certificate_logs_in() {
    let shop = Shop::with(&[("models/m.sql", "select 1 as id")]);
    shop.role("by_certificate");
    let (sslcert, sslkey) = (certificate("client.crt"), certificate("client.key"));
    assert!(is_encrypted(&shop, json!({"user": "by_certificate", "sslcert": sslcert, "sslkey": sslkey})));
    is_refused(&shop, json!({"user": "by_certificate", "sslmode": "require"}), "requires a valid client certificate");
}

#[test]
fn a_wrong_password_is_named_but_never_shown() {
    let shop = Shop::with(&[("models/m.sql", "select '{{ target }}' as id")]);
    shop.role("either");
    shop.aim(json!({"user": "either", "pass": "open barley"}));
    shop.exits(2, "run --debug").has("password authentication failed for user \"either\"").lacks("barley");
    shop.exits(1, "debug").has("password authentication failed").lacks("barley");
    assert!(!shop.read("logs/dbt.log").contains("barley"));
}

#[test]
fn role_search_path_and_application_name_hold_in_every_statement() {
    let shop = Shop::with(&[("models/m.sql", "select id, current_setting('application_name') as app from feed")]);
    shop.role("either");
    shop.sql("grant select on app.feed to either");
    shop.aim(json!({"role": "either", "search_path": "public, app", "application_name": "nightly"}));
    shop.dbt("run");
    assert_eq!(
        shop.sql("select distinct app, viewowner from analytics.m, pg_views where viewname = 'm'"),
        ["psql|either"]
    );
    assert_eq!(shown(&shop, "select distinct app from {{ ref('m') }}"), ["nightly"]);
}

#[test]
fn a_missing_grant_is_named_and_the_table_stays() {
    let shop = Shop::with(&[("models/m.sql", NEW_ROWS)]);
    shop.role("either");
    shop.sql("grant select on app.feed to either");
    shop.aim(json!({"user": "either", "password": "open sesame"}));
    shop.dbt("run");

    shop.sql("revoke select on app.feed from either");
    shop.exits(1, "run --full-refresh").has("permission denied for table feed").lacks("sesame");
    shop.sql("grant select on app.feed to either; revoke insert on analytics.m from either");
    shop.exits(1, "run").has("permission denied for table m");
    assert_eq!(shop.sql("select * from analytics.m order by id"), ["1|east", "2|west"]);
}

#[test]
fn connecting_is_tried_again_as_often_as_the_profile_says() {
    let shop = Shop::with(&[("models/m.sql", "select 1 as id")]);
    let flaky = |retries| json!({"port": relay::cutting(&server("PGPORT"), "UTF8", 2), "sslmode": "disable", "retries": retries});
    is_refused(&shop, flaky(1), "Could not connect to Postgres");
    shop.aim(flaky(2));
    shop.dbt("run");
}

#[test]
fn a_connection_that_drops_in_a_load_loses_nothing_and_spares_other_models() {
    let shop = Shop::with(&[("models/m.sql", NEW_ROWS), ("models/z.sql", "select 1 as id")]);
    shop.dbt("run");
    shop.sql("update app.feed set region = 'north'");

    shop.aim(json!({"port": relay::cutting(&server("PGPORT"), "insert into", 1), "sslmode": "disable", "threads": 1}));
    shop.exits(1, "run").has("The connection was lost");
    assert_eq!(shop.statuses(), ["m error", "z success"]);
    assert_eq!(shop.sql("select * from analytics.m order by id"), ["1|east", "2|west"]);
    shop.dbt("run");
    assert_eq!(shop.sql("select * from analytics.m order by id"), ["1|north", "2|north"]);
}

#[test]
fn an_interrupted_or_killed_run_stops_its_statement_and_frees_the_model() {
    let shop = Shop::with(&[(
        "models/m.sql",
        &format!("{NEW_ROWS} {{{{ config(post_hook='select pg_sleep(' ~ var('pause', 0) ~ ')') }}}}"),
    )]);
    shop.dbt("run");
    shop.sql("update app.feed set region = 'north'");
    for name in ["INT", "KILL"] {
        let mut run = start(&shop, "run --vars 'pause: 600'");
        wait_until(|| shop.is_asleep());
        signal(&run, name);
        assert!(!run.wait().unwrap().success());
        wait_until(|| !shop.is_asleep());
        assert_eq!(shop.sql("select * from analytics.m order by id"), ["1|east", "2|west"]);
    }
    shop.dbt("run");
}

#[test]
fn a_role_that_may_not_make_the_ledger_is_told_why_and_still_builds() {
    let shop = Shop::with(&[("models/orders.sql", "{{ config(materialized='incremental') }} select 1 as id")]);
    shop.role("tenant");
    shop.sql(&format!("revoke create on database {} from tenant", shop.database));
    shop.sql("create schema analytics authorization tenant");
    shop.aim(json!({"user": "tenant", "password": "open sesame"}));
    shop.dbt("run --warn-error").has("The ledger could not be written").has("permission denied for database");
    assert_eq!(shop.sql("select id from analytics.orders"), ["1"]);
}
