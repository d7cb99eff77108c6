//! Tests of the `dbt` binary. Each is a small story: files in, a command, rows out.

mod support;

mod catalog;
mod cloning;
mod commands;
mod compiling;
mod extending;
mod flags;
mod macros;
mod microbatch;
mod packages;
mod reports;
mod running;
mod seed_files;
mod selection;
mod snapshots;
mod sources;
mod state;
mod template_objects;
#[cfg(feature = "server-tests")]
mod warehouses;
