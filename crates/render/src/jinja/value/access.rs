//! Attributes, items, slices and method calls, in the order that Jinja2 tries them.

use minijinja::ErrorKind;

use super::{Chained, Dict, List, dict, items, kept_list, list, method, string, tuple, type_name};
use crate::jinja::{Error, Result, State, Value, ValueKind, budget, fail, unknown_method};

/// `value.name`: a method if the type has one of that name, or else the item.
pub fn attribute(value: &Value, name: &str) -> Option<Value> {
    let Some(object) = value.as_object() else { return builtin_method_named(value, name) };
    if object.downcast_ref::<Dict>().is_some() {
        return builtin_method_named(value, name).or_else(|| object.get_value_by_str(name));
    }
    object.get_value_by_str(name).or_else(|| builtin_method_named(value, name))
}

fn builtin_method_named(value: &Value, name: &str) -> Option<Value> {
    let methods = match value.kind() {
        ValueKind::String => string::METHODS,
        ValueKind::Map if value.downcast_object_ref::<Dict>().is_some() => dict::METHODS,
        ValueKind::Map => &dict::METHODS[..5],
        ValueKind::Seq if value.downcast_object_ref::<List>().is_some() => list::METHODS,
        ValueKind::Seq => &list::METHODS[8..],
        _ => &[],
    };
    methods.contains(&name).then(|| method(value.clone(), name))
}

/// `value[key]`: the item, or else the attribute.
pub fn item(value: &Value, key: &Value) -> Option<Value> {
    let found = match value.as_object().filter(|_| value.kind() == ValueKind::Iterable) {
        // minijinja would count its way along, and an iterator may have no end.
        Some(iterable) => iterable.get_value(key),
        None => value.get_item(key).ok().filter(|found| !found.is_undefined()),
    };
    found.or_else(|| attribute(value, key.as_str()?))
}

/// `receiver.name(args)`, or `None` if there is no such method.
pub fn call_method(state: &mut State, receiver: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
    let result = match receiver.as_str().filter(|_| receiver.kind() == ValueKind::String) {
        Some(text) => string::call_string_method(text, name, args),
        None if receiver.downcast_object_ref::<Chained>().is_some() => Ok(receiver.clone()),
        // minijinja's `loop.cycle` divides by the number of its arguments.
        None if name == "cycle" && args.is_empty() => Err(fail("cycle() needs at least one item")),
        None => receiver.call_method(state, name, args),
    };
    match result {
        Err(error) if error.kind() == ErrorKind::UnknownMethod => Ok(None),
        result => result.map(Some),
    }
}

/// The methods that come with a value's kind, which minijinja asks for when an object has none of its own.
pub fn builtin_method(_: &mut State, receiver: &Value, name: &str, args: &[Value]) -> Result<Value> {
    match (receiver.kind(), name) {
        (ValueKind::String, _) => string::call_string_method(receiver.as_str().unwrap_or_default(), name, args),
        (ValueKind::Map, _) => dict::call_mapping_method(receiver, name, args),
        (ValueKind::Seq, _) => list::call_sequence_method(receiver, name, args),
        (ValueKind::Number, "is_integer") => Ok((f64::try_from(receiver.clone())?.fract() == 0.0).into()),
        (ValueKind::Bytes, "decode") => Ok(receiver.to_string().into()),
        _ => Err(unknown_method()),
    }
}

/// The error for a method that does not exist. `label` is the receiver's source text.
pub fn no_attribute(receiver: &Value, label: &str, name: &str) -> Error {
    let kind = match type_name(receiver) {
        "NoneType" => "None".to_owned(),
        "object" => "object".to_owned(),
        kind => format!("{kind} object"),
    };
    let place = if label.is_empty() { String::new() } else { format!(", in {label}.{name}()") };
    let message = format!("'{kind}' has no attribute '{name}'{place}");
    // A package's macros are a mapping, so this is how a misspelt one shows.
    let may_be_macro = matches!(receiver.kind(), ValueKind::Map | ValueKind::Plain);
    if may_be_macro { Error::new(ErrorKind::UndefinedError, message) } else { fail(message) }
}

/// A position that may count from the end, brought within `0..=length`.
pub(super) fn clamp_index(index: i64, length: usize) -> usize {
    let length = length as i64;
    (if index < 0 { index.saturating_add(length) } else { index }).clamp(0, length) as usize
}

/// `value[start:stop:step]`.
pub fn slice(value: &Value, start: &Value, stop: &Value, step: &Value) -> Result<Value> {
    let bound = |bound: &Value| match bound.as_i64() {
        _ if bound.is_none() => Ok(None),
        Some(index) if bound.is_integer() || !bound.is_number() => Ok(Some(index)),
        _ => Err(fail(format!("Slice indices must be integers or None, not {}", type_name(bound)))),
    };
    let (start, stop, step) = (bound(start)?, bound(stop)?, bound(step)?.unwrap_or(1));
    if step == 0 {
        return Err(fail("Slice step cannot be zero"));
    }
    if let Some(text) = value.as_str() {
        budget::spend_text(text.len())?;
        return Ok(pick(text.chars(), text.chars().count(), start, stop, step).collect::<String>().into());
    }
    match value.kind() {
        _ if value.downcast_object_ref::<Chained>().is_some() => Ok(value.clone()),
        ValueKind::Seq | ValueKind::Iterable => {
            let all = items(value)?;
            let picked = pick(all.iter().cloned(), all.len(), start, stop, step);
            if value.is_tuple() { Ok(tuple(picked)) } else { kept_list(picked.collect()) }
        }
        _ => Err(fail(format!("'{}' object is not subscriptable", type_name(value)))),
    }
}

fn pick<'a, T>(
    all: impl DoubleEndedIterator<Item = T> + 'a,
    length: usize,
    start: Option<i64>,
    stop: Option<i64>,
    step: i64,
) -> impl Iterator<Item = T> + 'a {
    // Going backwards is going forwards through the reversed items, where index `i` is `-1 - i`.
    let place = |index: i64| clamp_index(if step < 0 { !index } else { index }, length);
    let all = if step < 0 { itertools::Either::Left(all.rev()) } else { itertools::Either::Right(all) };
    all.take(stop.map_or(length, place)).skip(start.map_or(0, place)).step_by(step.unsigned_abs() as usize)
}
