//! The conformance suite, on the cluster that `scripts/warehouses/with trino` starts.

siltstone_conformance::suite!(
    siltstone_trino::ADAPTER,
    serde_json::json!({
        "host": "127.0.0.1", "port": std::env::var("TRINO_PORT").expect("run `make test-trino`"), "user": "dev",
        "catalog": "lake", "schema": "tests",
    })
);
