//! Python's equality, order and membership.

use std::cmp::Ordering;

use minijinja::value::{DynObject, Tuple};

use super::{Decimal, Dict, List, Number, is_undefined, items, iterate, pairs, set, type_name};
use crate::jinja::modules::Temporal;
use crate::jinja::{Result, Value, ValueKind, budget, fail};

/// The comparison operators. Lowered code names them by number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr, strum::Display, strum::EnumString)]
pub enum Comparison {
    #[strum(to_string = "==", serialize = "eq", serialize = "equalto")]
    Equal,
    #[strum(to_string = "!=", serialize = "ne")]
    NotEqual,
    #[strum(to_string = "<", serialize = "lt", serialize = "lessthan")]
    Less,
    #[strum(to_string = "<=", serialize = "le")]
    LessOrEqual,
    #[strum(to_string = ">", serialize = "gt", serialize = "greaterthan")]
    Greater,
    #[strum(to_string = ">=", serialize = "ge")]
    GreaterOrEqual,
    #[strum(to_string = "in")]
    In,
    #[strum(to_string = "not in")]
    NotIn,
}

impl Comparison {
    pub fn holds(self, left: &Value, right: &Value) -> Result<bool> {
        let ordered = |accept: fn(Ordering) -> bool| Ok(self.order(left, right)?.is_some_and(accept));
        match self {
            Self::Equal => equal(left, right),
            Self::NotEqual => Ok(!equal(left, right)?),
            Self::Less => ordered(Ordering::is_lt),
            Self::LessOrEqual => ordered(Ordering::is_le),
            Self::Greater => ordered(Ordering::is_gt),
            Self::GreaterOrEqual => ordered(Ordering::is_ge),
            Self::In => contains(right, left),
            Self::NotIn => Ok(!contains(right, left)?),
        }
    }

    /// `None` where the types can be compared but these two values have no order, as with NaN.
    fn order(self, left: &Value, right: &Value) -> Result<Option<Ordering>> {
        match (left.kind(), right.kind()) {
            (ValueKind::String, ValueKind::String) => Ok(Some(left.as_str().cmp(&right.as_str()))),
            (ValueKind::Seq, ValueKind::Seq) if left.is_tuple() == right.is_tuple() => budget::nested(|| {
                let (left, right) = (items(left)?, items(right)?);
                for (left, right) in left.iter().zip(&right) {
                    if !equal(left, right)? {
                        return self.order(left, right);
                    }
                }
                Ok(Some(left.len().cmp(&right.len())))
            }),
            _ => order_scalars(left, right).ok_or_else(|| {
                fail(format!(
                    "'{self}' not supported between instances of '{}' and '{}'",
                    type_name(left),
                    type_name(right)
                ))
            }),
        }
    }
}

/// The order of two numbers, dates or sets, or `None` for any other types.
fn order_scalars(left: &Value, right: &Value) -> Option<Option<Ordering>> {
    match (Number::of(left), Number::of(right)) {
        (Some(Number::Int(left)), Some(Number::Int(right))) => Some(Some(left.cmp(&right))),
        (Some(left), Some(right)) => Some(left.to_float().partial_cmp(&right.to_float())),
        _ => set::order(left, right)
            .or_else(|| Decimal::order(left, right).or_else(|| Temporal::order(left, right)).map(Some)),
    }
}

/// Python's `==`. It fails only for values that contain themselves.
pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (left.kind(), right.kind()) {
        (ValueKind::String, ValueKind::String) => Ok(left.as_str() == right.as_str()),
        _ if is_undefined(left) || is_undefined(right) => Ok(is_undefined(left) && is_undefined(right)),
        (ValueKind::Seq, ValueKind::Seq) | (ValueKind::Map, ValueKind::Map) if left.len() != right.len() => Ok(false),
        (ValueKind::Seq, ValueKind::Seq) => budget::nested(|| {
            all(items(left)?.iter().zip(&items(right)?), |(left, right)| equal(left, right))
                .map(|same| same && left.is_tuple() == right.is_tuple())
        }),
        (ValueKind::Map, ValueKind::Map) if is_dict(left) || is_dict(right) => budget::nested(|| {
            let other = |key: &Value| right.as_object().and_then(|it| it.get_value(key));
            all(pairs(left)?, |(key, value)| other(&key).map_or(Ok(false), |other| equal(&value, &other)))
        }),
        (ValueKind::Iterable, _) | (_, ValueKind::Iterable) => {
            Ok(set::order(left, right) == Some(Some(Ordering::Equal)))
        }
        // minijinja's `==` would hand a list or a dict straight back to this function.
        _ if [left, right].into_iter().any(|it| it.kind() == ValueKind::Seq || is_dict(it)) => Ok(false),
        _ => Ok(order_scalars(left, right).map_or_else(|| left == right, |order| order == Some(Ordering::Equal))),
    }
}

/// Keeps minijinja's own `==`, which has no limit on depth, away from two values that contain themselves.
pub(super) fn guarded_order(left: DynObject, right: &DynObject) -> Option<Ordering> {
    equal(&left.into(), &right.clone().into()).map_or(Some(Ordering::Less), |same| same.then_some(Ordering::Equal))
}

fn is_dict(value: &Value) -> bool {
    value.downcast_object_ref::<Dict>().is_some()
}

fn all<T>(items: impl Iterator<Item = T>, holds: impl Fn(T) -> Result<bool>) -> Result<bool> {
    items.map(holds).find(|outcome| !matches!(outcome, Ok(true))).unwrap_or(Ok(true))
}

/// Python's `<`.
pub fn less(left: &Value, right: &Value) -> Result<bool> {
    Comparison::Less.holds(left, right)
}

/// Where `wanted` first stands among `items`.
pub(super) fn position(items: impl Iterator<Item = Value>, wanted: &Value) -> Result<Option<usize>> {
    for (index, item) in items.enumerate() {
        if equal(&item, wanted)? {
            return Ok(Some(index));
        }
        // Looking through a list is so quick, and so common inside another loop, that only some looks are paid for.
        if index % 32 == 31 {
            budget::turn(index)?;
        }
    }
    Ok(None)
}

fn contains(container: &Value, wanted: &Value) -> Result<bool> {
    if let Some(text) = container.as_str() {
        let needs_string = || fail(format!("'in <string>' requires string as left operand, not {}", type_name(wanted)));
        budget::spend_text(text.len())?;
        return Ok(text.contains(wanted.as_str().ok_or_else(needs_string)?));
    }
    if let Some(mapping) = container.as_object().filter(|_| container.kind() == ValueKind::Map) {
        check_hashable(wanted)?;
        return Ok(mapping.get_value(wanted).is_some());
    }
    match container.downcast_object_ref::<set::Set>() {
        Some(set) => set.contains(wanted),
        None => Ok(position(iterate(container)?, wanted)?.is_some()),
    }
}

/// Refuses a key that could change while it is in a dict or a set.
pub fn check_hashable(key: &Value) -> Result<()> {
    let Some(object) = key.as_object() else { return Ok(()) };
    if let Some(tuple) = object.downcast_ref::<Tuple>() {
        return budget::nested(|| tuple.iter().try_for_each(check_hashable));
    }
    if is_dict(key) || object.downcast_ref::<List>().is_some() || key.kind() == ValueKind::Iterable {
        return Err(fail(format!("Unhashable type: '{}'", type_name(key))));
    }
    Ok(())
}

/// Refuses tuples nested directly in tuples past the limit, since minijinja drops those by recursion.
pub fn check_tuple(value: &Value) -> Result<()> {
    let tuple = value.downcast_object_ref::<Tuple>();
    tuple.map_or(Ok(()), |tuple| budget::nested(|| tuple.iter().try_for_each(check_tuple)))
}

/// A stable sort by Python's `<`.
pub fn sort_by_key(
    items: Vec<Value>,
    mut key: impl FnMut(&Value) -> Result<Value>,
    reverse: bool,
) -> Result<Vec<Value>> {
    let keyed = items.into_iter().map(|item| Ok((key(&item)?, item))).collect::<Result<_>>()?;
    Ok(merge_sort(keyed, reverse)?.into_iter().map(|(_, item)| item).collect())
}

// The standard library's sort can neither stop at an error nor bear NaN's lack of order.
fn merge_sort(mut items: Vec<(Value, Value)>, reverse: bool) -> Result<Vec<(Value, Value)>> {
    if items.len() < 2 {
        return Ok(items);
    }
    budget::spend_items(items.len())?;
    let mut merged = Vec::with_capacity(items.len());
    let mut second = merge_sort(items.split_off(items.len() / 2), reverse)?.into_iter().peekable();
    let mut first = merge_sort(items, reverse)?.into_iter().peekable();
    while let (Some((a, _)), Some((b, _))) = (first.peek(), second.peek()) {
        let second_goes_first = if reverse { less(a, b)? } else { less(b, a)? };
        merged.extend(if second_goes_first { second.next() } else { first.next() });
    }
    merged.extend(first.chain(second));
    Ok(merged)
}
