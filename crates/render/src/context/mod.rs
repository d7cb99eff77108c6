//! Every name and object that a template sees, in both passes.
//!
//! YAML files see a small [`YamlContext`]. SQL sees a `Scope`: one node's view of the macro [`Library`] and of dbt's
//! functions. A scope holds a few handles and makes each value when a template asks for it, so it costs almost nothing.

mod base;
mod built_in;
mod exceptions;
mod first_pass;
mod incremental;
mod library;
mod macros;
mod members;
mod nodes;
mod objects;
mod refs;
mod results;
mod run;
mod scope;
mod snapshot;
mod steps;
mod vars;
mod yaml;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use base::{Base, target};
pub use first_pass::{Component, Seen};
pub(crate) use library::Definition;
pub use library::Library;
pub(crate) use nodes::{model_for, node_record, run_end_names};
pub(crate) use objects::{RelationValue, align, columns_value};
pub use run::Overrides;
pub(crate) use run::{Cte, Fragment, RunState};
pub(crate) use scope::{Pass, Running, Scope, Subject};
pub use yaml::YamlContext;
pub(crate) use yaml::find_doc;

/// A panic elsewhere leaves these values whole, so a poisoned lock is as good as any.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
