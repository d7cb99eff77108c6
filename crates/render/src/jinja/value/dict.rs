//! Python's dict: ordered, mutable, and shared by every name that refers to it.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use indexmap::IndexMap;

use super::{drop_flat, print, type_name};
use crate::jinja::error::fail;
use crate::jinja::{Enumerator, Object, Result, Value, ValueKind, budget};

type Entries = IndexMap<Value, Value, foldhash::fast::RandomState>;
type Fill = Box<dyn FnOnce() -> Entries + Send>;

/// A new dict.
pub fn dict<K: Into<Value>, V: Into<Value>>(pairs: impl IntoIterator<Item = (K, V)>) -> Value {
    Value::from_object(Dict { entries: RwLock::new(entries(pairs)).into(), fill: Mutex::default() })
}

/// The keys and values of any mapping.
pub fn pairs(mapping: &Value) -> Result<impl Iterator<Item = (Value, Value)> + use<>> {
    let pairs = mapping.as_object().filter(|_| mapping.kind() == ValueKind::Map).and_then(|it| it.try_iter_pairs());
    pairs.ok_or_else(|| fail(format!("'{}' object is not a mapping", type_name(mapping))))
}

fn entries<K: Into<Value>, V: Into<Value>>(pairs: impl IntoIterator<Item = (K, V)>) -> Entries {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// The object behind a dict.
pub struct Dict {
    entries: OnceLock<RwLock<Entries>>,
    fill: Mutex<Option<Fill>>,
}

impl Dict {
    /// A dict that is filled when a template first looks inside it. After that it is like any other.
    pub fn lazy<K: Into<Value>, V: Into<Value>, I: IntoIterator<Item = (K, V)>>(
        fill: impl FnOnce() -> I + Send + 'static,
    ) -> Value {
        let fill: Fill = Box::new(|| entries(fill()));
        Value::from_object(Self { entries: OnceLock::new(), fill: Mutex::new(Some(fill)) })
    }

    /// Sets one key.
    pub fn insert(&self, key: Value, value: Value) -> Result<()> {
        budget::keep_text(key.as_str().map_or(0, str::len) + value.as_str().map_or(0, str::len))?;
        let mut entries = self.write();
        entries.insert(key, value);
        budget::check_items(entries.len())
    }

    fn entries(&self) -> &RwLock<Entries> {
        self.entries.get_or_init(|| {
            let fill = self.fill.lock().unwrap_or_else(PoisonError::into_inner).take();
            RwLock::new(fill.map(|fill| fill()).unwrap_or_default())
        })
    }

    fn read(&self) -> RwLockReadGuard<'_, Entries> {
        self.entries().read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Entries> {
        self.entries().write().unwrap_or_else(PoisonError::into_inner)
    }

    fn to_vec(&self) -> Vec<(Value, Value)> {
        self.read().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.read().get(key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::KeyValueIter(Box::new(self.to_vec().into_iter()))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.read().len())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::display(&Value::from_dyn_object(self.clone()), f)
    }
}

impl fmt::Debug for Dict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::display(&dict(self.to_vec()), f)
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        if let Some(entries) = self.entries.take() {
            drop_flat(entries.into_inner().unwrap_or_else(PoisonError::into_inner).into_values());
        }
    }
}
