//! dbt in Rust.

fn main() {}
