//! Python's list: mutable, and shared by every name that refers to it.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use minijinja::value::DynObject;

use super::access::clamp_index;
use super::compare::position;
use super::{collect, drop_flat, equal, items, print, sort_by_key};
use crate::jinja::budget::Held;
use crate::jinja::{Enumerator, Object, ObjectRepr, Result, State, Value, bind, budget, fail, unknown_method};

/// Moving this many items up or down a list takes about one step.
const SHIFTS_PER_STEP: usize = 64;

/// A new list.
pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Value::from_object(List { items: RwLock::new(items.into_iter().map(Into::into).collect()), held: Held::default() })
}

/// A new list that a template made, and may keep for long.
pub fn kept_list(items: Vec<Value>) -> Result<Value> {
    budget::spend_items(items.len())?;
    let held = Held::default();
    held.add(&items)?;
    Ok(Value::from_object(List { items: RwLock::new(items), held }))
}

/// The methods that a list has. Any other sequence has the last three.
pub(super) const METHODS: &[&str] =
    &["append", "extend", "insert", "pop", "remove", "clear", "reverse", "sort", "copy", "count", "index"];

/// The methods that only read, which serve tuples and every other sequence too.
pub(super) fn call_sequence_method(sequence: &Value, name: &str, args: &[Value]) -> Result<Value> {
    match name {
        "copy" => kept_list(items(sequence)?),
        "count" => {
            let [wanted] = bind(name, args, ["value"])?;
            let matches: Vec<bool> =
                items(sequence)?.iter().map(|it| equal(it, wanted.value()?)).collect::<Result<_>>()?;
            Ok(matches.into_iter().filter(|it| *it).count().into())
        }
        "index" => {
            let [wanted, start] = bind(name, args, ["value", "start"])?;
            let items = items(sequence)?;
            let start = clamp_index(start.int_or(0)?, items.len());
            Ok((start + index_of(&items[start..], wanted.value()?)?).into())
        }
        _ => Err(unknown_method()),
    }
}

fn index_of(items: &[Value], wanted: &Value) -> Result<usize> {
    match position(items.iter().cloned(), wanted)? {
        Some(index) => Ok(index),
        None => Err(fail(format!("{} is not in list", print::repr(wanted)?))),
    }
}

/// The object behind a list. The lock is never held while other values are looked at, since they may hold the list.
pub struct List {
    items: RwLock<Vec<Value>>,
    held: Held,
}

impl List {
    /// The items as they are now.
    pub fn to_vec(&self) -> Vec<Value> {
        self.read().clone()
    }

    /// Appends an item.
    pub fn push(&self, item: Value) -> Result<()> {
        self.held.add([&item])?;
        let mut items = self.write();
        items.push(item);
        budget::check_items(items.len())
    }

    fn pop(&self, index: i64) -> Result<Value> {
        let mut items = self.write();
        let length = items.len() as i64;
        if !(-length..length).contains(&index) {
            return Err(fail(if length == 0 { "pop from empty list" } else { "pop index out of range" }));
        }
        budget::spend(items.len() / SHIFTS_PER_STEP * usize::from(index != -1))?;
        let item = items.remove(index.rem_euclid(length) as usize);
        self.held.release([&item]);
        Ok(item)
    }

    fn insert(&self, index: i64, item: Value) -> Result<()> {
        self.push(item)?;
        let mut items = self.write();
        let index = clamp_index(index, items.len().saturating_sub(1));
        items[index..].rotate_right(1);
        budget::spend(items.len() / SHIFTS_PER_STEP)
    }

    fn sort(&self, state: &mut State, key: Option<&Value>, reverse: bool) -> Result<()> {
        let key = |item: &Value| key.map_or(Ok(item.clone()), |key| key.call(state, std::slice::from_ref(item)));
        let sorted = sort_by_key(self.to_vec(), key, reverse)?;
        *self.write() = sorted;
        Ok(())
    }

    fn read(&self) -> RwLockReadGuard<'_, Vec<Value>> {
        self.items.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Vec<Value>> {
        self.items.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.read().get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Iter(Box::new(Cursor { list: self.clone(), next: 0 }))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.read().len())
    }

    fn call_method(self: &Arc<Self>, state: &mut State, name: &str, args: &[Value]) -> Result<Value> {
        let only = |parameter| bind(name, args, [parameter]).and_then(|[arg]| arg.value().cloned());
        match name {
            "append" => self.push(only("object")?)?,
            "extend" => items(&only("iterable")?)?.into_iter().try_for_each(|item| self.push(item))?,
            "insert" => {
                let [index, item] = bind(name, args, ["index", "object"])?;
                self.insert(index.int()?, item.value()?.clone())?;
            }
            "pop" => return self.pop(bind(name, args, ["index"])?[0].int_or(-1)?),
            "remove" => drop(self.pop(index_of(&collect(self.to_vec().into_iter())?, &only("value")?)? as i64)?),
            "clear" => self.held.release(&std::mem::take(&mut *self.write())),
            "reverse" => {
                self.write().reverse();
                budget::spend_items(self.read().len())?;
            }
            "sort" => {
                let [key, reverse] = bind(name, args, ["key", "reverse"])?;
                self.sort(state, key.optional(), reverse.flag(false))?;
            }
            _ => return Err(unknown_method()),
        }
        Ok(().into())
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        super::compare::guarded_order(DynObject::new(self.clone()), other)
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::display(&Value::from_dyn_object(self.clone()), f)
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::display(&list(self.to_vec()), f)
    }
}

impl Drop for List {
    fn drop(&mut self) {
        drop_flat(self.write().drain(..));
    }
}

/// Walks the live list, so that a loop sees what its own body appends.
struct Cursor {
    list: Arc<List>,
    next: usize,
}

impl Iterator for Cursor {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let item = self.list.read().get(self.next).cloned()?;
        self.next += 1;
        Some(item)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.list.read().len().saturating_sub(self.next);
        (left, Some(left))
    }
}
