//! The warehouses in this build, one line each.

use siltstone_adapters::Adapter;

pub const ADAPTERS: &[Adapter] = &[siltstone_duckdb::ADAPTER];
