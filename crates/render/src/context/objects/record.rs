//! A Python object that is only its attributes, such as a run's result or an adapter's response.

use std::fmt;
use std::sync::Arc;

use super::bound_method;
use crate::jinja::{self, Enumerator, Object, ObjectRepr, Result, State, Value};

#[derive(Debug)]
pub(in crate::context) struct Record {
    attributes: Value,
    /// What `to_dict()` gives.
    dict: Value,
    /// What it prints as, if not as that dict.
    text: Option<String>,
    /// What an attribute that it lacks gives, if not an undefined value.
    missing: Option<Value>,
}

impl Record {
    /// An object with the entries of a dict as its attributes.
    pub fn of(attributes: Value) -> Self {
        Self { dict: attributes.clone(), attributes, text: None, missing: None }
    }

    /// A node's settings, in which any that is not set is `none`.
    pub fn settings(attributes: Value) -> Self {
        Self { missing: Some(().into()), ..Self::of(attributes) }
    }

    pub fn with_dict(self, dict: Value) -> Self {
        Self { dict, ..self }
    }

    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..self }
    }
}

impl From<Record> for Value {
    fn from(record: Record) -> Self {
        Self::from_object(record)
    }
}

impl Object for Record {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let found = self.attributes.as_object()?.get_value(key);
        found.or_else(|| bound_method(self, "get to_dict", key.as_str()?)).or_else(|| self.missing.clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.attributes.try_iter().ok().filter(|_| self.missing.is_some()) {
            Some(names) => Enumerator::Values(names.collect()),
            None => Enumerator::NonEnumerable,
        }
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn call_method(self: &Arc<Self>, state: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        match method {
            "to_dict" => Ok(self.dict.clone()),
            "get" | "keys" | "items" => self.attributes.call_method(state, method, args),
            _ => Err(jinja::unknown_method()),
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.text {
            Some(text) => f.write_str(text),
            None => write!(f, "{}", self.dict),
        }
    }
}
