//! DuckDB as a warehouse.
