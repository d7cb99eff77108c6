//! Both Jinja passes, the dbt context and the built-in macros.

pub mod compile;
pub mod context;
pub mod jinja;
pub mod parse;
