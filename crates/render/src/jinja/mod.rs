//! Python's Jinja2, as dbt sets it up, on minijinja. It knows nothing of dbt's context.
//!
//! A template is first rewritten (`lower`) into a small subset of minijinja's syntax, in which every operator, literal
//! and attribute goes through a filter that behaves as Python does (`value`). minijinja then only runs loops, branches
//! and variables. Macros are called by this module (`frame`), so that they share one namespace and can `return`.
//!
//! The names that a template sees come from its *globals*: any [`Value`] that answers `get_value_by_str`, asked lazily.

mod args;
mod blocks;
mod budget;
mod builtins;
mod calls;
mod environment;
mod error;
mod filters;
mod frame;
mod intrinsics;
mod lower;
mod modules;
mod native;
mod source;
mod template;
#[cfg(test)]
mod tests;
mod value;

pub use minijinja::value::{Enumerator, Object, ObjectExt, ObjectRepr, ValueKind};
pub use minijinja::{Error, State, Value};

pub use args::{Arg, Args, bind, with_keywords};
pub use blocks::{Block, BlockKind, blocks};
pub use budget::allow_work_for;
pub use builtins::builtin;
pub use calls::{Call, called_macros};
pub use error::{diagnostic, fail, find, raise, unknown_method};
pub use frame::globals;
pub use modules::{date, datetime, datetime_utc, time, timedelta, with_clock_stopped};
pub use native::render_native;
pub use source::{Source, has_jinja};
pub use template::{Macro, Template, call, render};
pub use value::{
    Dict, List, decimal, dict, equal, from_json, function, is_undefined, items, iterate, list, method, pairs, repr,
    to_json, to_str, tuple, type_name,
};

/// The result of anything that runs inside a template. [`diagnostic`] turns the error into one for the user.
pub type Result<T> = std::result::Result<T, Error>;

/// The stack that a thread needs to render templates, so that the limit on nested calls is met before its end.
pub const STACK_BYTES: usize = 64 << 20;
