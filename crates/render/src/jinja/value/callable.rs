//! Functions and bound methods as values.

use std::fmt;
use std::sync::Arc;

use crate::jinja::{Object, ObjectRepr, Result, State, Value};

/// A function that templates can call. Use [`crate::jinja::bind`] on its arguments.
pub fn function(
    name: &'static str,
    call: impl Fn(&mut State, &[Value]) -> Result<Value> + Send + Sync + 'static,
) -> Value {
    Value::from_object(Function { name, call: Box::new(call) })
}

/// The method `name` of `receiver` as a value, for a template that passes it on or tests it without calling it.
pub fn method(receiver: Value, name: &str) -> Value {
    let name = name.to_owned();
    function("method", move |state, args| receiver.call_method(state, &name, args))
}

type Call = dyn Fn(&mut State, &[Value]) -> Result<Value> + Send + Sync;

struct Function {
    name: &'static str,
    call: Box<Call>,
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<function {}>", self.name)
    }
}

impl Object for Function {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, state: &mut State, args: &[Value]) -> Result<Value> {
        (self.call)(state, args)
    }
}
