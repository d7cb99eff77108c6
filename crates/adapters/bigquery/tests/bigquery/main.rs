//! Google's real client, against the emulator that `scripts/warehouses/with bigquery` starts.

mod statements;

use serde_json::{Value as Json, json};
use siltstone_bigquery::ADAPTER;

siltstone_conformance::suite!(
    ADAPTER,
    target(),
    beyond_the_emulator {
        // It cannot parse `create table (columns) as select`.
        a_contract_orders_the_columns_and_refuses_others: "syntax error at or near \"AS\"",
        // It does not list a table under its new name after `rename to`.
        a_relation_can_change_its_kind: "left: None",
    }
);

fn target() -> Json {
    let endpoint = std::env::var("BIGQUERY_ENDPOINT").expect("run this under `scripts/warehouses/with bigquery`");
    json!({"method": "oauth-secrets", "token": "any-token", "project": "shop", "dataset": "main", "api_endpoint": endpoint})
}
