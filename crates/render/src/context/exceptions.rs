//! `exceptions` and `validation`: how a template warns, and how it stops the run.

use std::sync::Arc;

use itertools::Itertools;
use siltstone_core::diagnostic::Stage;
use siltstone_core::{Diagnostic, Events, Warning};

use super::objects::bound_method;
use crate::jinja::{self, Args, Object, Result, State, Value, fail, function, raise};

const METHODS: &str = "warn raise_compiler_error raise_database_error raise_dependency_error raise_fail_fast_error \
    raise_not_implemented raise_cache_inconsistent relation_wrong_type missing_relation missing_config \
    missing_materialization column_type_missing raise_contract_error";

#[derive(Debug)]
pub(super) struct Exceptions(pub Events);

impl Object for Exceptions {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        bound_method(self, METHODS, key.as_str()?)
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        let args = Args::new(args);
        let given = args.positional.iter().cloned().chain(args.keywords().map(|(_, value)| value)).collect_vec();
        let first = args.keyword("msg").or_else(|| given.first().cloned()).unwrap_or_default();
        let (text, second) = (jinja::to_str(&first)?.into_owned(), given.get(1).cloned().unwrap_or_default());
        let (stage, cause) = match method {
            "warn" => return self.0.warn(Warning::JinjaLogWarning, text).map(|()| "".into()).map_err(raise),
            "raise_compiler_error" => (Stage::Compilation, text),
            "raise_database_error" => (Stage::Database, text),
            "raise_dependency_error"
            | "raise_fail_fast_error"
            | "raise_not_implemented"
            | "raise_cache_inconsistent" => (Stage::Runtime, text),
            "relation_wrong_type" => {
                let actual = first.get_attr("type").unwrap_or_default();
                let way_out = "Drop it, or run with --full-refresh.";
                (Stage::Compilation, format!("Trying to create {second} {text}, but it is a {actual}. {way_out}"))
            }
            "missing_relation" => (Stage::Compilation, format!("Relation {text} not found!")),
            "missing_config" => (Stage::Compilation, format!("The required setting '{second}' is missing")),
            "missing_materialization" => (Stage::Compilation, format!("No such materialization for adapter {second}")),
            "column_type_missing" => (Stage::Compilation, format!("These columns need a data_type: {text}")),
            "raise_contract_error" => (
                Stage::Compilation,
                format!("This model has an enforced contract that failed.\nContract: {text}\nModel: {second}"),
            ),
            _ => return Err(jinja::unknown_method()),
        };
        Err(raise(Diagnostic::new(stage, cause)))
    }
}

/// `validation.any[...]`, which makes a validator for `config.get`.
pub(super) fn validation() -> Value {
    jinja::dict([("any", Value::from_object(AnyOf))])
}

#[derive(Debug)]
struct AnyOf;

impl Object for AnyOf {
    // Projects write `validation.any[list, basestring]`. Those names are undefined, so dbt checks nothing either.
    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(().into())
    }

    fn call(self: &Arc<Self>, _: &mut State, allowed: &[Value]) -> Result<Value> {
        let allowed = allowed.to_vec();
        Ok(function("validator", move |_, args| match args.first() {
            Some(value) if !allowed.contains(value) => {
                Err(fail(format!("Expected value \"{value}\" to be one of {}", allowed.iter().join(","))))
            }
            _ => Ok(().into()),
        }))
    }
}

/// A function of dbt's that we do not have, and that says so when it is called.
pub(super) fn unsupported(name: &'static str, message: &'static str) -> Value {
    function(name, move |_, _| Err(fail(message)))
}
