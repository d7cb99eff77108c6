//! Python's list: mutable, and shared by every name that refers to it.

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{drop_flat, print};
use crate::jinja::{Enumerator, Object, ObjectRepr, Result, Value, budget};

/// A new list.
pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Value::from_object(List(RwLock::new(items.into_iter().map(Into::into).collect())))
}

/// The object behind a list. The lock is never held while other values are looked at, since they may hold the list.
pub struct List(RwLock<Vec<Value>>);

impl List {
    /// The items as they are now.
    pub fn to_vec(&self) -> Vec<Value> {
        self.read().clone()
    }

    /// Appends an item.
    pub fn push(&self, item: Value) -> Result<()> {
        budget::keep_text(item.as_str().map_or(0, str::len))?;
        let mut items = self.write();
        items.push(item);
        budget::check_items(items.len())
    }

    fn read(&self) -> RwLockReadGuard<'_, Vec<Value>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Vec<Value>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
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
