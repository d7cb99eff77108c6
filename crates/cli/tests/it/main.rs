//! Tests of the `dbt` binary. Each is a small story: files in, a command, rows out.

mod support;

mod catalog;
mod cloning;
mod commands;
mod compiling;
mod extending;
mod flags;
mod functions;
mod incremental;
mod jinja;
mod limits;
mod logic;
mod macros;
mod materializations;
mod microbatch;
mod on_duckdb;
mod packages;
mod parsing;
mod project;
mod publishing;
mod quick_tests;
mod reports;
mod running;
mod safety;
mod seed_files;
mod selection;
mod site;
mod snapshots;
mod sources;
mod state;
mod template_objects;
mod unit_tests;
mod verify;
mod version_pointers;
#[cfg(feature = "server-tests")]
mod warehouses;
