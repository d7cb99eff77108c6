//! Tests of the `dbt` binary. Each is a small story: files in, a command, rows out.

mod support;

mod commands;
mod flags;
mod reports;
mod running;
#[cfg(feature = "server-tests")]
mod warehouses;
