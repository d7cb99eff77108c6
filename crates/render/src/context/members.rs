//! dbt's own names in SQL templates, each made when it is asked for.

use std::sync::Arc;

use siltstone_core::{JsonMap, artifact};

use super::objects::{Adapter, ColumnClass, ConfigValue, RelationClass, json_dict};
use super::refs::{Resolver, Resolves};
use super::steps::Engine;
use super::vars::Var;
use super::{Scope, Subject, base, exceptions, nodes, results};
use crate::jinja::{self, Args, Enumerator, Object, Result, State, Value, bind, fail, function};

/// What a template finds when it lists `context` or `builtins`.
pub(super) const NAMES: &str = "adapter api builtins column compiled_code config context database dbt_metadata_envs \
    dbt_version defer_relation diff_of_two_dicts env env_var exceptions execute flags fromjson fromyaml function graph \
    invocation_args_dict invocation_id load_agate_table load_result local_md5 log metric model modules post_hooks \
    pre_hooks print project_name ref render return run_started_at schema selected_resources set set_strict source sql \
    sql_now store_raw_result store_result target this thread_id tojson toyaml try_or_compiler_error validation var \
    write zip zip_strict";

impl Scope {
    /// What `name` means when no macro hides it.
    pub(super) fn member(self: &Arc<Self>, name: &str) -> Option<Value> {
        let library = &self.library;
        Some(match name {
            "ref" => Resolver::value(self, Resolves::Ref),
            "source" => Resolver::value(self, Resolves::Source),
            "metric" => Resolver::value(self, Resolves::Metric),
            "function" => Resolver::value(self, Resolves::Function),
            "config" => Value::from_object(ConfigValue(self.clone())),
            "var" => Value::from_object(Var(self.clone())),
            "env_var" => self.function("env_var", env_var),
            "adapter" => Value::from_object(Adapter(self.clone())),
            "api" => {
                jinja::dict([("Relation", RelationClass::value(library)), ("Column", ColumnClass::value(library))])
            }
            "column" => ColumnClass::value(library),
            "exceptions" => Value::from_object(exceptions::Exceptions(self.events())),
            "execute" => self.running().is_some().into(),
            "context" => self.globals(),
            "builtins" => Value::from_object(Builtins(self.clone())),
            "_engine" => Value::from_object(Engine(self.clone())),

            "this" if self.is_macro() => return None,
            "this" => self.this(),
            "defer_relation" => self.defer_relation(),
            "model" => self.model.get_or_init(|| nodes::model(self)).clone(),
            "database" => self.node.relation.database.as_deref().unwrap_or(&library.warehouse.target().database).into(),
            "schema" => self.node.relation.schema.as_deref().unwrap_or(&library.warehouse.target().schema).into(),
            "pre_hooks" => self.hooks("pre-hook"),
            "post_hooks" => self.hooks("post-hook"),
            "sql" | "compiled_code" => ().into(),

            "target" | "env" => {
                self.target.get_or_init(|| json_dict(library.base.target.as_deref().unwrap_or(&JsonMap::new()))).clone()
            }
            "project_name" => library.root().into(),
            "graph" => match self.running() {
                Some(running) => running.run.graph(),
                None => library.empty_graph.get_or_init(|| json_dict(&JsonMap::new())).clone(),
            },
            "selected_resources" => self.running().map_or_else(|| jinja::list::<Value>([]), |it| it.run.selected()),
            "invocation_args_dict" => json_dict(&library.base.invocation.args),
            "dbt_metadata_envs" => json_dict(&artifact::custom_env()),
            "sql_now" => "current_timestamp".into(),

            "render" => self.function("render", render),
            "write" => self.function("write", write),
            "load_result" => self.function("load_result", results::load_result),
            "store_result" => self.function("store_result", results::store_result),
            "store_raw_result" => self.function("store_raw_result", results::store_raw_result),
            "load_agate_table" => self.function("load_agate_table", results::load_agate_table),
            "try_or_compiler_error" => function("try_or_compiler_error", try_or_compiler_error),
            "validation" => exceptions::validation(),
            "submit_python_job" => exceptions::unsupported("submit_python_job", "Python models are not supported"),
            _ => return library.base.lookup(name, || self.events()),
        })
    }

    fn function(self: &Arc<Self>, name: &'static str, call: fn(&Arc<Self>, &[Value]) -> Result<Value>) -> Value {
        let scope = self.clone();
        function(name, move |_, args| call(&scope, args))
    }

    fn is_macro(&self) -> bool {
        self.running().is_some_and(|running| running.subject == Subject::Macro)
    }

    fn hooks(&self, key: &str) -> Value {
        self.node.config.get(key).map_or_else(|| jinja::list::<Value>([]), jinja::from_json)
    }
}

/// `builtins`, through which an override of `ref` reaches the real one.
#[derive(Debug)]
struct Builtins(Arc<Scope>);

impl Object for Builtins {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.member(key.as_str()?)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(NAMES.split(' ').map(Value::from).collect())
    }
}

fn env_var(scope: &Arc<Scope>, args: &[Value]) -> Result<Value> {
    let name = args.first().and_then(Value::as_str).unwrap_or_default();
    match scope.overrides().and_then(|overrides| overrides.env_vars.get(name)) {
        Some(value) => Ok(jinja::from_json(value)),
        None => base::env_var(args, base::refuse_secret),
    }
}

fn render(scope: &Arc<Scope>, args: &[Value]) -> Result<Value> {
    let [text] = bind("render", args, ["string"])?;
    jinja::render(&jinja::to_str(text.value()?)?, &scope.globals()).map(Value::from)
}

fn write(scope: &Arc<Scope>, args: &[Value]) -> Result<Value> {
    let [payload] = bind("write", args, ["payload"])?;
    if let Some(running) = scope.running().filter(|_| !scope.is_macro()) {
        let text = jinja::to_str(payload.value()?)?;
        running.run.write("run", &scope.node, running.rendering.as_ref(), &text).map_err(jinja::raise)?;
    }
    Ok("".into())
}

fn try_or_compiler_error(state: &mut State, args: &[Value]) -> Result<Value> {
    let [message, function, ..] = Args::new(args).positional else {
        return Err(fail("try_or_compiler_error() takes a message, a function and that function's arguments"));
    };
    function.call(state, &args[2..]).map_err(|_| fail(message.to_string()))
}
