//! Rendering a YAML string to a value rather than to text.

use super::{Result, Source, Template, Value};

/// Renders as dbt renders YAML: a lone expression keeps its type, and `as_bool` and its kin read text as a literal.
pub fn render_native(source: Source, globals: &Value) -> Result<Value> {
    Template::compile(source)?.render(globals).map(Value::from)
}
