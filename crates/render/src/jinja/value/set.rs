//! Python's set. It keeps the order of insertion, so that the SQL it yields is the same on every run.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;

use super::views::View;
use super::{Operator, check_hashable, items, print};
use crate::jinja::{Enumerator, Object, ObjectRepr, Result, State, Value, bind, budget, fail, unknown_method};

type Members = IndexSet<Value, foldhash::fast::RandomState>;

/// A set of all that iterating over `iterable` gives.
pub fn set(iterable: &Value) -> Result<Value> {
    members(iterable).map(from_members)
}

fn from_members(members: Members) -> Value {
    Value::from_object(Set(Mutex::new(members)))
}

fn members(iterable: &Value) -> Result<Members> {
    items(iterable)?.into_iter().map(|item| check_hashable(&item).map(|()| item)).collect()
}

/// The members of a set, or of a dict's keys, which count as one.
fn set_like(value: &Value) -> Option<Members> {
    let is_set = value.downcast_object_ref::<Set>().is_some() || value.downcast_object_ref::<View>().is_some();
    is_set.then(|| members(value).ok())?
}

/// `left - right`, if `left` is a set.
pub(super) fn operate(operator: Operator, left: &Value, right: &Value) -> Option<Result<Value>> {
    let left = set_like(left).filter(|_| operator == Operator::Subtract)?;
    Some(members(right).map(|right| from_members(&left - &right)))
}

/// The order of two sets by inclusion.
pub(super) fn order(left: &Value, right: &Value) -> Option<Option<Ordering>> {
    let (left, right) = (set_like(left)?, set_like(right)?);
    Some((left.is_subset(&right) || right.is_subset(&left)).then(|| left.len().cmp(&right.len())))
}

#[derive(Debug)]
pub(super) struct Set(Mutex<Members>);

impl Set {
    fn members(&self) -> MutexGuard<'_, Members> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn contains(&self, value: &Value) -> Result<bool> {
        check_hashable(value).map(|()| self.members().contains(value))
    }

    fn combined(&self, others: &[Value], combine: fn(&Members, &Members) -> Members) -> Result<Members> {
        let own = self.members().clone();
        let all = others.iter().try_fold(own, |all, other| members(other).map(|other| combine(&all, &other)))?;
        budget::spend_items(all.len()).map(|()| all)
    }

    fn change(&self, name: &str, member: &Value) -> Result<()> {
        check_hashable(member)?;
        let mut members = self.members();
        if name == "add" {
            members.insert(member.clone());
        } else if !members.shift_remove(member) && name == "remove" {
            return Err(fail(format!("The set has no member {member:?}")));
        }
        budget::check_items(members.len())
    }
}

impl Object for Set {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let mut members: Vec<Value> = self.members().iter().cloned().collect();
        // Small whole numbers come out of Python's sets in order, and projects come to rely on it.
        if members.iter().all(Value::is_integer) {
            members.sort();
        }
        Enumerator::Values(members)
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.members().len())
    }

    fn call_method(self: &Arc<Self>, _: &mut State, name: &str, args: &[Value]) -> Result<Value> {
        let only = || bind(name, args, ["other"]).and_then(|[other]| other.value().cloned());
        let test = |test: fn(&Members, &Members) -> bool| members(&only()?).map(|it| test(&self.members(), &it).into());
        let combine: fn(&Members, &Members) -> Members = match name.trim_end_matches("_update") {
            "union" | "update" | "copy" => |a, b| a | b,
            "intersection" => |a, b| a & b,
            "difference" => |a, b| a - b,
            "symmetric_difference" => |a, b| a ^ b,
            "issubset" => return test(Members::is_subset),
            "issuperset" => return test(Members::is_superset),
            "isdisjoint" => return test(Members::is_disjoint),
            "add" | "remove" | "discard" => return self.change(name, &only()?).map(Value::from),
            "pop" => return self.members().shift_remove_index(0).ok_or_else(|| fail("pop from an empty set")),
            "clear" => {
                self.members().clear();
                return Ok(().into());
            }
            _ => return Err(unknown_method()),
        };
        let combined = self.combined(args, combine)?;
        if !name.ends_with("update") {
            return Ok(from_members(combined));
        }
        *self.members() = combined;
        Ok(().into())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, close) = if self.members().is_empty() { ("set(", ")") } else { ("{", "}") };
        print::display_items(f, open, &Value::from_dyn_object(self.clone()), close)
    }
}
