//! The warehouses in this build, one line each.

use siltstone_adapters::Adapter;

pub const ADAPTERS: &[Adapter] = &[
    siltstone_duckdb::ADAPTER,
    #[cfg(feature = "postgres")]
    siltstone_postgres::ADAPTER,
    #[cfg(feature = "trino")]
    siltstone_trino::ADAPTER,
    #[cfg(feature = "snowflake")]
    siltstone_snowflake::ADAPTER,
    #[cfg(feature = "bigquery")]
    siltstone_bigquery::ADAPTER,
];
