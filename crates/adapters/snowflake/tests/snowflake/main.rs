//! Snowflake's real driver, against the emulator that `scripts/warehouses/with snowflake` starts.

mod statements;

use serde_json::{Value as Json, json};
use siltstone_snowflake::ADAPTER;

siltstone_conformance::suite!(
    ADAPTER,
    target(),
    beyond_the_emulator {
        // It stores a NULL timestamp, but sends it back as the start of 1970.
        cells_load_as_written: "NULL|NULL|NULL|1970-01-01 00:00:00|NULL",
    }
);

fn target() -> Json {
    let port = std::env::var("FAKESNOW_PORT").expect("run this under `scripts/warehouses/with snowflake`");
    json!({
        "account": "acme", "user": "me", "password": "hunter2", "database": "db", "schema": "main_schema",
        "host": "127.0.0.1", "port": port, "protocol": "http",
    })
}
