//! The Python modules that dbt offers as `modules.re`, `modules.datetime`, `modules.pytz` and `modules.itertools`.

mod datetime;
mod itertools;
mod re;

use std::fmt;
use std::sync::Arc;

pub(super) use self::datetime::Temporal;
pub use self::datetime::{date, datetime, datetime_utc, time, timedelta, with_clock_stopped};
use super::{Object, ObjectRepr, Result, State, Value, fail};

/// The value of `modules`.
pub(super) fn modules() -> Value {
    module("modules", |name| match name {
        "datetime" => Some(module("datetime", self::datetime::member)),
        "itertools" => Some(module("itertools", self::itertools::member)),
        "pytz" => Some(module("pytz", self::datetime::pytz_member)),
        "re" => Some(module("re", re::member)),
        _ => None,
    })
}

type Members = fn(&str) -> Option<Value>;
type Constructor = fn(&[Value]) -> Result<Value>;

fn module(name: &'static str, members: Members) -> Value {
    Value::from_object(Scope { name, members, constructor: None })
}

fn class(name: &'static str, constructor: Constructor, members: Members) -> Value {
    Value::from_object(Scope { name, members, constructor: Some(constructor) })
}

/// A module or a class, whose members are made when they are asked for.
#[derive(Debug)]
struct Scope {
    name: &'static str,
    members: Members,
    constructor: Option<Constructor>,
}

impl Object for Scope {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (self.members)(key.as_str()?)
    }

    fn call(self: &Arc<Self>, _: &mut State, args: &[Value]) -> Result<Value> {
        self.constructor.ok_or_else(|| fail(format!("The module '{}' is not callable", self.name)))?(args)
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} '{}'>", if self.constructor.is_some() { "class" } else { "module" }, self.name)
    }
}
