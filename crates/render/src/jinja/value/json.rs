//! Converting between template values and free-form data.

use siltstone_core::Json;

use super::{Decimal, dict, is_undefined, items, list, pairs, to_str};
use crate::jinja::{Result, Value, ValueKind, budget};

/// An item of free-form data takes this many times the memory that a step of a template may.
const STEPS_PER_ITEM: usize = 8;

/// A fresh copy of `data` that templates may change.
pub fn from_json(data: &Json) -> Value {
    match data {
        Json::Null => ().into(),
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => (number.as_i64().map(Value::from))
            .or_else(|| number.as_u64().map(Value::from))
            .unwrap_or_else(|| number.as_f64().into()),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => list(items.iter().map(from_json)),
        Json::Object(entries) => dict(entries.iter().map(|(key, value)| (key.as_str(), from_json(value)))),
    }
}

/// `value` as free-form data. What is undefined becomes null, and an object that is no container becomes its text.
pub fn to_json(value: &Value) -> Result<Json> {
    budget::spend(STEPS_PER_ITEM)?;
    Ok(match value.kind() {
        _ if value.is_none() || is_undefined(value) => Json::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => match (value.is_integer(), i64::try_from(value.clone()), u64::try_from(value.clone())) {
            (true, Ok(number), _) => number.into(),
            (true, _, Ok(number)) => number.into(),
            _ => f64::try_from(value.clone())?.into(),
        },
        ValueKind::Seq | ValueKind::Iterable => budget::nested(|| items(value)?.iter().map(to_json).collect())?,
        ValueKind::Map => {
            let entry = |(key, value)| Ok((to_str(&key)?.into_owned(), to_json(&value)?));
            budget::nested(|| pairs(value)?.map(entry).collect())?
        }
        _ if value.downcast_object_ref::<Decimal>().is_some() => value.to_string().parse().unwrap_or_default(),
        _ => {
            let text = to_str(value)?;
            budget::convert_text(text.len())?;
            text.into()
        }
    })
}
