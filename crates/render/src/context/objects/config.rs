//! `config`, which sets a node's settings in the first pass and reads them in the second.

use std::sync::Arc;

use siltstone_core::project::Project;
use siltstone_core::{Json, JsonMap};

use super::{Record, bound_method, json_dict};
use crate::context::{Library, Pass, Scope};
use crate::jinja::{self, Args, Object, ObjectRepr, Result, State, Value, bind, fail};

const METHODS: &str = "get require meta_get meta_require set persist_relation_docs persist_column_docs";

#[derive(Debug)]
pub(in crate::context) struct ConfigValue(pub Arc<Scope>);

impl ConfigValue {
    fn set(&self, settings: impl Iterator<Item = (Value, Value)>) -> Result<Value> {
        if matches!(self.0.pass, Pass::First(_)) {
            let mut call = JsonMap::new();
            for (key, value) in settings {
                let key = match &*jinja::to_str(&key)? {
                    "pre_hook" => "pre-hook".to_owned(),
                    "post_hook" => "post-hook".to_owned(),
                    key => key.to_owned(),
                };
                if call.insert(key.clone(), jinja::to_json(&value)?).is_some() {
                    return Err(fail(format!(
                        "Invalid config, has conflicting keys '{}' and '{key}'",
                        key.replace('-', "_")
                    )));
                }
            }
            self.0.record(|seen| seen.configs.push(call));
        }
        Ok("".into())
    }

    fn read(&self, state: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        let is_required = method.ends_with("require");
        let [name, default, validator] = match is_required {
            true => {
                bind(method, args, ["name", "validator", "default"]).map(|[name, check, none]| [name, none, check])?
            }
            false => bind(method, args, ["name", "default", "validator"])?,
        };
        if matches!(self.0.pass, Pass::First(_)) {
            return Ok("".into());
        }
        let (config, name) = (&self.0.node.config, name.str()?);
        let found = match (method.starts_with("meta"), name) {
            (true, _) => config.get("meta").and_then(|meta| meta.get(name)),
            (false, "snapshot_table_column_names") => return crate::context::snapshot::column_names(&self.0),
            (false, "pre_hook") => config.get("pre-hook"),
            (false, "post_hook") => config.get("post-hook"),
            (false, _) => config.entry(name),
        };
        let value = match found {
            Some(value) => jinja::from_json(value),
            None if is_required => {
                let id = &self.0.node.unique_id;
                return Err(fail(format!("Model '{id}' does not define a required config parameter '{name}'.")));
            }
            None => default.or(()),
        };
        if let Some(validator) = validator.optional().filter(|_| is_required || default.optional().is_some()) {
            validator.call(state, std::slice::from_ref(&value))?;
        }
        Ok(value)
    }

    fn persists(&self, part: &str) -> Value {
        let setting = self.0.node.config.get("persist_docs").and_then(|docs| docs.get(part));
        (self.0.running().is_some() && setting == Some(&Json::Bool(true))).into()
    }
}

impl Object for ConfigValue {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            "model" => self.0.member("model"),
            name => bound_method(self, METHODS, name),
        }
    }

    fn call(self: &Arc<Self>, _: &mut State, args: &[Value]) -> Result<Value> {
        let args = Args::new(args);
        match (args.positional, args.keywords().next()) {
            ([], Some(_)) => self.set(args.keywords()),
            ([settings], None) => self.set(jinja::pairs(settings)?),
            _ => Err(fail("Invalid inline model config: config() takes either keyword arguments or one dict")),
        }
    }

    fn call_method(self: &Arc<Self>, state: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        match method {
            "get" | "require" | "meta_get" | "meta_require" => self.read(state, method, args),
            "set" => {
                let [name, value] = bind("config.set", args, ["name", "value"])?;
                self.set([(name.value()?.clone(), value.value()?.clone())].into_iter())
            }
            "persist_relation_docs" => Ok(self.persists("relation")),
            "persist_column_docs" => Ok(self.persists("columns")),
            _ => Err(jinja::unknown_method()),
        }
    }
}

/// `adapter.config` and `builtins.ref.config`, where packages read about the project and about themselves.
pub(in crate::context) fn runtime_config(library: &Arc<Library>) -> Value {
    let library = library.clone();
    Record::of(jinja::Dict::lazy(move || {
        let (base, quoting) = (&library.base, library.quoting());
        let target = base.target.as_deref().cloned().unwrap_or_default();
        let packages = library.projects.iter().map(|it| (&*it.name, Record::of(jinja::dict(project_fields(it)))));
        let quoting = [("database", quoting.database), ("schema", quoting.schema), ("identifier", quoting.identifier)];
        let mut fields = project_fields(&library.projects.root);
        fields.extend(["profile_name", "target_name", "threads"].map(|name| (name, field(&target, name))));
        fields.extend([
            ("dependencies", jinja::dict(packages)),
            ("cli_vars", json_dict(&base.invocation.vars)),
            ("args", Record::of(json_dict(&base.invocation.args)).into()),
            ("credentials", Record::of(json_dict(&target)).into()),
            ("quoting", jinja::dict(quoting)),
        ]);
        fields
    }))
    .into()
}

fn project_fields(project: &Project) -> Vec<(&'static str, Value)> {
    let path = |path: &std::path::Path| Value::from(path.to_string_lossy().as_ref());
    let vars = json_dict(&project.vars);
    let mut fields = vec![
        ("project_name", project.name.clone().into()),
        ("project_root", path(&project.root)),
        ("target_path", path(&project.target_path)),
        ("packages_install_path", path(&project.packages_install_path)),
        ("model_paths", jinja::list(project.paths.models.iter().map(|it| path(it)))),
        ("vars", Record::of(jinja::dict([("vars", vars.clone())])).with_dict(vars).into()),
        ("flags", json_dict(&project.flags)),
    ];
    fields.extend(["version", "models", "seeds", "snapshots", "sources"].map(|it| (it, field(&project.rendered, it))));
    fields
}

fn field(map: &JsonMap, name: &str) -> Value {
    jinja::from_json(map.get(name).unwrap_or(&Json::Null))
}
