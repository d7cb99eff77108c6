//! The Python objects that dbt hands to templates: relations, columns, query results, `adapter` and `config`.

mod adapter;
mod column;
mod config;
mod record;
mod relation;
mod sequence;
mod table;
mod table_text;

pub(crate) use table_text::align;

use std::sync::Arc;

pub(super) use adapter::{Adapter, kind_of};
pub(crate) use column::columns_value;
pub(super) use column::{ColumnClass, columns_of};
pub(super) use config::{ConfigValue, runtime_config};
pub(super) use record::Record;
pub(crate) use relation::RelationValue;
pub(super) use relation::{RelationClass, name_of, relation_of};
use siltstone_core::JsonMap;
pub(super) use table::TableValue;

use crate::jinja::{self, Object, Value};

/// A method as a value, if it is one of `methods`, so that `adapter.x is defined` tells a template what it can call.
pub(super) fn bound_method<T: Object + 'static>(object: &Arc<T>, methods: &str, name: &str) -> Option<Value> {
    methods.split(' ').any(|method| method == name).then(|| jinja::method(Value::from_dyn_object(object.clone()), name))
}

/// A fresh dict that templates may change.
pub(super) fn json_dict(map: &JsonMap) -> Value {
    jinja::dict(map.iter().map(|(key, value)| (key.as_str(), jinja::from_json(value))))
}
