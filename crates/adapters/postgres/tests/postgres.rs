//! The conformance suite, on the server that `scripts/warehouses/with postgres` starts.

fn server(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run `make test-postgres`"))
}

siltstone_conformance::suite!(
    siltstone_postgres::ADAPTER,
    serde_json::json!({
        "host": server("PGHOST"), "port": server("PGPORT"), "user": server("PGUSER"), "sslmode": "disable",
        "dbname": "postgres", "schema": "tests",
    })
);
