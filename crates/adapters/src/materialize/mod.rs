//! The built-in materializations. Each is a sequence of steps that holds on every warehouse.

pub mod audit;
pub mod clone;
mod function;
pub mod incremental;
mod job;
mod materialized_view;
pub mod microbatch;
mod outcome;
pub mod pointer;
pub mod replace;
pub mod seed;
pub mod snapshot;
pub mod table;
pub mod test;
pub mod view;

pub use job::Job;
pub use outcome::{Action, Outcome, Rebuild, TestResult, TestStatus};
use siltstone_core::Diagnostic;

use crate::{Result, Warehouse};

/// Builds a node, or runs a test.
pub type Materialization = fn(&Job) -> Result<Outcome>;

/// The materialization of this name, if it is built in or the warehouse has it.
pub fn find(warehouse: &Warehouse, name: &str) -> Option<Materialization> {
    warehouse.driver().materialization(name).or(match name {
        "function" => Some(function::materialize),
        "incremental" => Some(incremental::materialize),
        "materialized_view" => Some(materialized_view::materialize),
        "seed" => Some(seed::materialize),
        "snapshot" => Some(snapshot::materialize),
        "table" => Some(table::materialize),
        "test" => Some(test::materialize),
        "view" => Some(view::materialize),
        _ => None,
    })
}

/// Runs the node's materialization. If it fails, what it did is rolled back.
pub fn materialize(job: &Job) -> Result<Outcome> {
    let name = job.node.materialized();
    let Some(materialization) = find(job.session.warehouse(), name) else {
        let adapter = job.dialect().name();
        return Err(Diagnostic::compilation(format!("No materialization '{name}' was found for adapter {adapter}!"))
            .did_you_mean(name, ["view", "table", "incremental", "ephemeral"]));
    };
    let outcome = audit::guarding(job, || materialization(job).inspect_err(|_| job.session.rollback()))?;
    pointer::refresh(job).map(|()| outcome)
}
