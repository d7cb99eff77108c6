//! `var()`: the project's variables, as one package sees them.

use std::sync::Arc;

use siltstone_core::{Diagnostic, Json};

use crate::jinja::{self, Object, ObjectRepr, Result, State, Value, bind, raise};

/// A context that has variables.
pub(super) trait Vars: std::fmt::Debug + Send + Sync + 'static {
    fn find(&self, name: &str) -> Option<&Json>;

    /// What a variable that holds Jinja stands for.
    fn expand(self: &Arc<Self>, text: &str) -> Result<String>;

    /// Whether a variable with no value and no default is an error, rather than `none`.
    fn are_required(&self) -> bool;
}

/// The `var` of a context.
#[derive(Debug)]
pub(super) struct Var<V>(pub Arc<V>);

impl<V: Vars> Object for Var<V> {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, _: &mut State, args: &[Value]) -> Result<Value> {
        let [name, default] = bind("var", args, ["var_name", "default"])?;
        let name = name.value()?.as_str().unwrap_or_default();
        match (self.0.find(name), default.given()) {
            (Some(Json::String(text)), _) if jinja::has_jinja(text) => self.0.expand(text).map(Value::from),
            (Some(value), _) => Ok(jinja::from_json(value)),
            (None, Some(default)) => Ok(default.clone()),
            (None, None) if self.0.are_required() => Err(raise(missing(name))),
            (None, None) => Ok(().into()),
        }
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        if method != "has_var" {
            return Err(jinja::unknown_method());
        }
        let [name] = bind(method, args, ["var_name"])?;
        Ok(self.0.find(name.str()?).is_some().into())
    }
}

fn missing(name: &str) -> Diagnostic {
    Diagnostic::compilation(format!("Required var '{name}' not found in config")).hint(format!(
        "Set it under `vars:` in dbt_project.yml, pass --vars '{{{name}: ...}}', or give var() a default."
    ))
}
