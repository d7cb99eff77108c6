//! A Python object that is only its attributes, such as a run's result or an adapter's response.

use std::fmt;
use std::sync::Arc;

use super::bound_method;
use crate::jinja::{self, Object, ObjectRepr, Result, State, Value};

#[derive(Debug)]
pub(in crate::context) struct Record {
    attributes: Value,
    /// What `to_dict()` gives.
    dict: Value,
    /// What it prints as, if not as that dict.
    text: Option<String>,
}

impl Record {
    /// An object with the entries of a dict as its attributes.
    pub fn of(attributes: Value) -> Self {
        Self { dict: attributes.clone(), attributes, text: None }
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
        self.attributes.as_object()?.get_value(key).or_else(|| bound_method(self, "to_dict", key.as_str()?))
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn call_method(self: &Arc<Self>, state: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        match method {
            "to_dict" => Ok(self.dict.clone()),
            "get" => self.attributes.call_method(state, method, args),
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
