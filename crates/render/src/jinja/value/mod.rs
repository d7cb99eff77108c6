//! Python's values and what templates do with them: printing, operators, attributes and methods.

mod access;
mod arithmetic;
mod callable;
mod compare;
mod decimal;
mod dict;
mod dumps;
mod format;
mod json;
mod list;
mod print;
mod set;
mod string;
mod teardown;
mod views;

use std::sync::Arc;

use minijinja::value::Tuple;

pub use callable::{function, method};
pub use compare::equal;
pub(super) use decimal::Decimal;
pub use decimal::decimal;
pub use dict::{Dict, dict, pairs};
pub use json::{from_json, to_json};
pub use list::{List, list};
pub use print::{repr, to_str};

pub(super) use access::{attribute, builtin_method, call_method, item, no_attribute, slice};
pub(super) use arithmetic::{Number, Operator, division_by_zero, negate};
pub(super) use compare::{Comparison, check_hashable, check_tuple, less, sort_by_key};
pub(super) use dict::{checked_dict, dict_from_arguments};
pub(super) use dumps::{Dumps, loads};
pub(super) use format::percent;
pub(super) use list::kept_list;
pub(super) use print::join;
pub(super) use set::set;
pub(super) use string::{call_string_method, capitalize, lines};
pub(super) use teardown::drop_flat;
pub(super) use views::{Cycler, Namespace, generator, named_tuple, range};

use super::error::fail;
use super::modules::Temporal;
use super::{Enumerator, Object, ObjectRepr, Result, State, Value, ValueKind, budget};

/// A Python tuple.
pub fn tuple<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Tuple::new(items.into_iter().map(Into::into).collect()).into()
}

/// Whether `value` is undefined, counting the kind that chains in the first pass, which `Value::is_undefined` does not.
pub fn is_undefined(value: &Value) -> bool {
    value.is_undefined() || value.downcast_object_ref::<Chained>().is_some()
}

/// Iterates as Python does: `none` and numbers are refused, and an undefined value is empty.
pub fn iterate(value: &Value) -> Result<impl Iterator<Item = Value> + Send + Sync + use<>> {
    let iterator = value.try_iter().ok().filter(|_| !value.is_none());
    iterator.ok_or_else(|| fail(format!("'{}' object is not iterable", type_name(value))))
}

/// Everything that iterating over `value` gives, within the limit on the size of a list.
pub fn items(value: &Value) -> Result<Vec<Value>> {
    collect(iterate(value)?)
}

/// Gathers values, and stops an endless supply at the limit on the size of a list.
pub(super) fn collect<T>(values: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let values: Vec<T> = values.take(siltstone_core::limits::TEMPLATE_ITEMS + 1).collect();
    budget::spend_items(values.len())?;
    Ok(values)
}

/// The name of the value's type, as Python's messages give it.
pub fn type_name(value: &Value) -> &'static str {
    match value.kind() {
        _ if is_undefined(value) => "Undefined",
        ValueKind::None => "NoneType",
        ValueKind::Bool => "bool",
        ValueKind::Number if value.is_integer() => "int",
        ValueKind::Number => "float",
        ValueKind::String => "str",
        ValueKind::Bytes => "bytes",
        ValueKind::Seq if value.is_tuple() => "tuple",
        ValueKind::Seq => "list",
        ValueKind::Map => "dict",
        ValueKind::Iterable => "iterable",
        _ if value.downcast_object_ref::<Decimal>().is_some() => "Decimal",
        _ => value.downcast_object_ref().map_or("object", Temporal::type_name),
    }
}

/// The first pass's undefined value: its attributes, items and calls give itself, so that parsing can go on.
#[derive(Debug)]
pub(super) struct Chained;

impl Object for Chained {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(Value::from_dyn_object(self.clone()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Empty
    }

    fn call(self: &Arc<Self>, _: &mut State, _: &[Value]) -> Result<Value> {
        Ok(Value::from_dyn_object(self.clone()))
    }

    fn render(self: &Arc<Self>, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Ok(())
    }
}

/// `value` as an int or a float, if it is any kind of number.
pub(super) fn real(value: &Value) -> Option<Number> {
    Number::of(value).or_else(|| value.downcast_object_ref().map(Decimal::to_float).map(Number::Float))
}
