//! The cases, by topic. Each is a function of a [`Lab`](crate::Lab), and is listed in [`suite!`](crate::suite).

pub mod batches;
pub mod faults;
pub mod histories;
pub mod relations;
pub mod safety;
pub mod schema_changes;
pub mod seeds;
pub mod snapshots;
pub mod strategies;
pub mod trust;

/// The strategies that use a `unique_key`.
const KEYED: [&str; 2] = ["delete+insert", "merge"];
