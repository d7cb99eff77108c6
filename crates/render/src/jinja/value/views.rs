//! The smaller containers: a dict's views, ranges, generators and Jinja's namespace.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use siltstone_core::limits;

use super::{Dict, drop_flat, print};
use crate::jinja::{Args, Enumerator, Object, ObjectRepr, Result, Value, bind, fail};

/// What `keys()`, `values()` and `items()` give.
#[derive(Debug)]
pub(super) struct View {
    name: &'static str,
    items: Vec<Value>,
}

pub(super) fn view(name: &'static str, items: Vec<Value>) -> Value {
    Value::from_object(View { name, items })
}

impl Object for View {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.items.get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items.len())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::display_items(f, &format!("{}([", self.name), &Value::from_dyn_object(self.clone()), "])")
    }
}

impl Drop for View {
    fn drop(&mut self) {
        drop_flat(self.items.drain(..));
    }
}

/// What `map`, `select` and their kin give. Like Python's generators, it is always true and can be read only once.
pub fn generator(items: Vec<Value>) -> Value {
    Value::from_object(Generator { items, next: AtomicUsize::new(0) })
}

#[derive(Debug)]
struct Generator {
    items: Vec<Value>,
    next: AtomicUsize,
}

impl Object for Generator {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let (this, first) = (self.clone(), self.next.load(Ordering::Relaxed));
        Enumerator::Iter(Box::new((first..self.items.len()).map(move |index| {
            this.next.store(index + 1, Ordering::Relaxed);
            this.items[index].clone()
        })))
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<generator object>")
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        drop_flat(self.items.drain(..));
    }
}

/// A tuple whose items also have names.
pub fn named_tuple<T: Into<Value>>(names: &'static [&'static str], items: impl IntoIterator<Item = T>) -> Value {
    Value::from_object(NamedTuple { names, items: super::tuple(items) })
}

#[derive(Debug)]
struct NamedTuple {
    names: &'static [&'static str],
    items: Value,
}

impl Object for NamedTuple {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let position = self.names.iter().position(|name| key.as_str() == Some(name)).map(Value::from);
        self.items.as_object()?.get_value(position.as_ref().unwrap_or(key))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.names.len())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::display(&self.items, f)
    }
}

/// Python's `range(...)`, up to the size that Jinja's sandbox allows.
pub fn range(args: &[Value]) -> Result<Value> {
    let [start, stop, step] = bind("range", args, ["start", "stop", "step"])?;
    let (start, stop) = if stop.given().is_some() { (start.int()?, stop.int()?) } else { (0, start.int()?) };
    let step = step.int_or(1)?;
    if step == 0 {
        return Err(fail("range() cannot have a step of zero"));
    }
    let span = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
    let length = span.max(0).unsigned_abs().div_ceil(step.unsigned_abs().into());
    if length > limits::RANGE_ITEMS as u128 {
        return Err(fail(format!("Range too big: range() gives at most {} items", limits::RANGE_ITEMS)));
    }
    Ok(Value::from_object(Range { start, stop, step, length: length as usize }))
}

#[derive(Debug)]
struct Range {
    start: i64,
    stop: i64,
    step: i64,
    length: usize,
}

impl Object for Range {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let index = key.as_usize().filter(|index| *index < self.length)?;
        Some(self.start.wrapping_add(self.step.wrapping_mul(index as i64)).into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.length)
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            1 => write!(f, "range({}, {})", self.start, self.stop),
            step => write!(f, "range({}, {}, {step})", self.start, self.stop),
        }
    }
}

/// Jinja's `namespace()`: the one thing whose attributes `set` can assign, from inside a loop too.
#[derive(Debug)]
pub struct Namespace(Value);

impl Namespace {
    pub fn create(args: &[Value]) -> Result<Value> {
        super::dict_from_arguments(args).map(|attributes| Value::from_object(Self(attributes)))
    }

    pub fn set(&self, name: &Value, value: &Value) -> Result<()> {
        self.0.downcast_object_ref::<Dict>().map_or(Ok(()), |dict| dict.insert(name.clone(), value.clone()))
    }
}

impl Object for Namespace {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.as_object()?.get_value(key)
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<Namespace {}>", self.0)
    }
}

/// Jinja's `cycler(a, b, ...)`, whose `next()` goes round its arguments.
#[derive(Debug)]
pub struct Cycler {
    items: Vec<Value>,
    position: AtomicUsize,
}

impl Cycler {
    pub fn create(args: &[Value]) -> Result<Value> {
        match Args::new(args).positional {
            [] => Err(fail("cycler() needs at least one item")),
            items => Ok(Value::from_object(Self { items: items.to_vec(), position: AtomicUsize::new(0) })),
        }
    }

    fn item(&self, position: usize) -> Value {
        self.items[position % self.items.len()].clone()
    }
}

impl Object for Cycler {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (key.as_str()? == "current").then(|| self.item(self.position.load(Ordering::Relaxed)))
    }

    fn call_method(self: &Arc<Self>, _: &mut crate::jinja::State, name: &str, _: &[Value]) -> Result<Value> {
        match name {
            "next" => Ok(self.item(self.position.fetch_add(1, Ordering::Relaxed))),
            "reset" => {
                self.position.store(0, Ordering::Relaxed);
                Ok(().into())
            }
            _ => Err(crate::jinja::unknown_method()),
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<Cycler>")
    }
}

impl Drop for Cycler {
    fn drop(&mut self) {
        drop_flat(self.items.drain(..));
    }
}
