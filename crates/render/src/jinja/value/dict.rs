//! Python's dict: ordered, mutable, and shared by every name that refers to it.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use indexmap::IndexMap;
use minijinja::value::DynObject;

use super::views::view;
use super::{check_hashable, collect, drop_flat, items, print, type_name};
use crate::jinja::budget::Held;
use crate::jinja::{Args, Enumerator, Object, Result, State, Value, ValueKind, bind, budget, fail, unknown_method};

type Entries = IndexMap<Value, Value, foldhash::fast::RandomState>;
type Fill = Box<dyn FnOnce() -> Entries + Send>;

/// A new dict.
pub fn dict<K: Into<Value>, V: Into<Value>>(pairs: impl IntoIterator<Item = (K, V)>) -> Value {
    Value::from_object(Dict {
        entries: RwLock::new(entries(pairs)).into(),
        fill: Mutex::default(),
        held: Held::default(),
    })
}

/// The keys and values of any mapping.
pub fn pairs(mapping: &Value) -> Result<impl Iterator<Item = (Value, Value)> + use<>> {
    let pairs = mapping.as_object().filter(|_| mapping.kind() == ValueKind::Map).and_then(|it| it.try_iter_pairs());
    pairs.ok_or_else(|| fail(format!("'{}' object is not a mapping", type_name(mapping))))
}

/// A new dict that a template made, whose keys may not all be fit for one.
pub fn checked_dict(pairs: impl IntoIterator<Item = (Value, Value)>) -> Result<Value> {
    let dict = Dict { entries: RwLock::default().into(), fill: Mutex::default(), held: Held::default() };
    pairs.into_iter().try_for_each(|(key, value)| dict.insert(key, value))?;
    Ok(Value::from_object(dict))
}

/// Python's `dict(...)`: a mapping or a list of pairs, and then keywords.
pub fn dict_from_arguments(args: &[Value]) -> Result<Value> {
    checked_dict(pairs_in_arguments(args)?)
}

fn pairs_in_arguments(args: &[Value]) -> Result<Vec<(Value, Value)>> {
    let pair = |item: &Value| match <[Value; 2]>::try_from(items(item)?) {
        Ok([key, value]) => Ok((key, value)),
        Err(other) => Err(fail(format!("A dict is built from pairs, but got an item of length {}", other.len()))),
    };
    let args = Args::new(args);
    let mut all = match args.positional {
        [] => Vec::new(),
        [mapping] if mapping.kind() == ValueKind::Map => collect(pairs(mapping)?)?,
        [sequence] => match keys_of(sequence)? {
            Some(keys) => items(&keys)?.into_iter().zip(items(sequence)?).collect(),
            None => items(sequence)?.iter().map(pair).collect::<Result<_>>()?,
        },
        more => return Err(fail(format!("A dict is built from at most 1 argument, but got {}", more.len()))),
    };
    all.extend(args.keywords());
    Ok(all)
}

/// The names of a sequence's items, if it has them, as a query's row does.
fn keys_of(sequence: &Value) -> Result<Option<Value>> {
    let keys = sequence.as_object().and_then(|object| object.get_value_by_str("keys"));
    Ok(keys.map(|keys| crate::jinja::call(&keys, &[])).transpose()?.filter(|keys| !keys.is_none()))
}

/// The methods that a dict has. Any other mapping has the first five.
pub(super) const METHODS: &[&str] =
    &["get", "items", "keys", "values", "copy", "update", "pop", "popitem", "setdefault", "clear"];

/// The methods that only read, which serve every mapping.
pub(super) fn call_mapping_method(mapping: &Value, name: &str, args: &[Value]) -> Result<Value> {
    match name {
        "get" => {
            let [key, default] = bind(name, args, ["key", "default"])?;
            let key = key.value()?;
            check_hashable(key)?;
            Ok(mapping.as_object().and_then(|it| it.get_value(key)).unwrap_or_else(|| default.or(())))
        }
        "items" => Ok(view("dict_items", collect(pairs(mapping)?.map(Value::from))?)),
        "keys" => Ok(view("dict_keys", items(mapping)?)),
        "values" => Ok(view("dict_values", collect(pairs(mapping)?.map(|(_, value)| value))?)),
        "copy" => Ok(dict(collect(pairs(mapping)?)?)),
        _ => Err(unknown_method()),
    }
}

fn entries<K: Into<Value>, V: Into<Value>>(pairs: impl IntoIterator<Item = (K, V)>) -> Entries {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// The object behind a dict.
pub struct Dict {
    entries: OnceLock<RwLock<Entries>>,
    fill: Mutex<Option<Fill>>,
    held: Held,
}

impl Dict {
    /// A dict that is filled when a template first looks inside it. After that it is like any other.
    pub fn lazy<K: Into<Value>, V: Into<Value>, I: IntoIterator<Item = (K, V)>>(
        fill: impl FnOnce() -> I + Send + 'static,
    ) -> Value {
        let fill: Fill = Box::new(|| entries(fill()));
        Value::from_object(Self { entries: OnceLock::new(), fill: Mutex::new(Some(fill)), held: Held::default() })
    }

    /// Sets one key.
    pub fn insert(&self, key: Value, value: Value) -> Result<()> {
        check_hashable(&key)?;
        self.held.add([&key, &value])?;
        let mut entries = self.write();
        if let Some(replaced) = entries.insert(key.clone(), value) {
            self.held.release([&key, &replaced]);
        }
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
        check_hashable(key).ok()?;
        self.read().get(key).cloned()
    }

    fn call_method(self: &Arc<Self>, _: &mut State, name: &str, args: &[Value]) -> Result<Value> {
        match name {
            "update" => pairs_in_arguments(args)?.into_iter().try_for_each(|(key, value)| self.insert(key, value))?,
            "pop" => {
                let [key, default] = bind(name, args, ["key", "default"])?;
                let key = key.value()?;
                check_hashable(key)?;
                let removed = self.write().shift_remove(key).inspect(|value| self.held.release([key, value]));
                let found = removed.or_else(|| default.given().cloned());
                return found.ok_or_else(|| fail(format!("The dict has no key {key:?}")));
            }
            "popitem" => {
                return self.write().pop().map(Value::from).ok_or_else(|| fail("popitem(): dictionary is empty"));
            }
            "setdefault" => {
                let [key, default] = bind(name, args, ["key", "default"])?;
                if let Some(value) = self.get_value(key.value()?) {
                    return Ok(value);
                }
                self.insert(key.value()?.clone(), default.or(()))?;
                return Ok(default.or(()));
            }
            "clear" => self.held.release(std::mem::take(&mut *self.write()).iter().flat_map(<[&Value; 2]>::from)),
            "get" => return call_mapping_method(&Value::from_dyn_object(self.clone()), name, args),
            _ => return Err(unknown_method()),
        }
        Ok(().into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::KeyValueIter(Box::new(self.to_vec().into_iter()))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.read().len())
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        super::compare::guarded_order(DynObject::new(self.clone()), other)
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
