//! Jinja2's tests: what follows `is`, and what `select` takes.

use crate::jinja::value::{self, Comparison, Dict, List, Namespace, Operator, call_string_method};
use crate::jinja::{Result, Value, ValueKind, bind, fail, is_undefined, to_str};

/// Whether `value is name(args)`.
pub fn test(name: &Value, value: &Value, args: &[Value]) -> Result<bool> {
    let name = name.as_str().unwrap_or_default();
    let other = || bind(name, args, ["other"]).and_then(|[other]| other.value().cloned());
    let remainder =
        |divisor: Value| Ok::<_, crate::jinja::Error>(Operator::Remainder.apply(value, &divisor)?.is_true());
    let kind = value.kind();
    Ok(match name {
        "defined" => !is_undefined(value),
        "undefined" => is_undefined(value),
        "none" => value.is_none(),
        "string" => kind == ValueKind::String,
        "mapping" => kind == ValueKind::Map,
        "sequence" => matches!(kind, ValueKind::String | ValueKind::Seq | ValueKind::Map) || is_undefined(value),
        "iterable" => value::iterate(value).is_ok(),
        "boolean" => kind == ValueKind::Bool,
        "true" => kind == ValueKind::Bool && value.is_true(),
        "false" => kind == ValueKind::Bool && !value.is_true(),
        "number" => value::real(value).is_some(),
        "integer" => value.is_integer(),
        "float" => value.is_number() && !value.is_integer(),
        "callable" => is_callable(value),
        "escaped" => value.is_safe(),
        "lower" => call_string_method(&to_str(value)?, "islower", &[])?.is_true(),
        "upper" => call_string_method(&to_str(value)?, "isupper", &[])?.is_true(),
        "odd" => remainder(2.into())?,
        "even" => !remainder(2.into())?,
        "divisibleby" => !remainder(other()?)?,
        "sameas" => is_same(value, &other()?),
        "filter" => value.as_str().and_then(super::find).is_some(),
        "test" => test(value, &1.into(), &[1.into()]).is_ok() || value.as_str() == Some("in"),
        _ => match name.parse::<Comparison>() {
            Ok(comparison) => comparison.holds(value, &other()?)?,
            Err(_) => return Err(fail(format!("No test named '{name}'"))),
        },
    })
}

// An object does not say whether it can be called, so every one that is not plain data counts.
fn is_callable(value: &Value) -> bool {
    let is_data = value::type_name(value) != "object" || value.downcast_object_ref::<Namespace>().is_some();
    is_undefined(value) || !is_data
}

fn is_same(left: &Value, right: &Value) -> bool {
    fn same_object<T: 'static>(left: &Value, right: &Value) -> Option<bool> {
        Some(std::ptr::eq(left.downcast_object_ref::<T>()?, right.downcast_object_ref::<T>()?))
    }
    let same_scalar =
        || value::type_name(left) == value::type_name(right) && value::equal(left, right).unwrap_or(false);
    same_object::<List>(left, right).or_else(|| same_object::<Dict>(left, right)).unwrap_or_else(same_scalar)
}
