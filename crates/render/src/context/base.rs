//! The names that every template sees, in SQL and in YAML alike.

use std::sync::Arc;

use md5::{Digest, Md5};
use siltstone_adapters::Warehouse;
use siltstone_core::profile::Profile;
use siltstone_core::{DBT_VERSION, Diagnostic, Event, Events, Invocation, Json, JsonMap, secret};

use super::objects::{Record, json_dict};
use crate::jinja::{self, Arg, Result, Value, bind, function, raise};

/// What is known of a run before any project file is read. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Base {
    pub(crate) invocation: Arc<Invocation>,
    pub(crate) events: Events,
    pub(crate) target: Option<Arc<JsonMap>>,
}

/// The fields of `target`, none of which is a secret.
pub fn target(profile: &Profile, warehouse: &Warehouse) -> JsonMap {
    let mut fields = warehouse.target().fields.clone();
    fields.insert("type".into(), warehouse.dialect().name().into());
    fields.insert("threads".into(), profile.threads.into());
    fields.insert("name".into(), profile.target_name.clone().into());
    fields.insert("target_name".into(), profile.target_name.clone().into());
    fields.insert("profile_name".into(), profile.name.clone().into());
    fields
}

impl Base {
    pub fn new(invocation: &Invocation, events: &Events) -> Self {
        Self { invocation: Arc::new(invocation.clone()), events: events.clone(), target: None }
    }

    /// The same, once the profile has been read. See [`target`].
    #[must_use]
    pub fn with_target(self, target: JsonMap) -> Self {
        Self { target: Some(Arc::new(target)), ..self }
    }

    /// The value of one of the shared names. `events` is asked for only by those that say something.
    pub(super) fn lookup(&self, name: &str, events: impl FnOnce() -> Events) -> Option<Value> {
        Some(match name {
            "dbt_version" => DBT_VERSION.into(),
            "invocation_id" => self.invocation.id.as_str().into(),
            "run_started_at" => jinja::datetime_utc(self.invocation.started_at),
            "thread_id" => std::thread::current().name().filter(|name| *name != "main").unwrap_or("MainThread").into(),
            "target" => json_dict(self.target.as_deref()?),
            "flags" => self.flags(),
            "env_var" => function("env_var", |_, args| env_var(args, refuse_secret)),
            "log" => log(events()),
            "print" => print(events(), self.invocation.args.get("print") != Some(&Json::Bool(false))),
            "local_md5" => function("local_md5", |_, args| {
                let [value] = bind("local_md5", args, ["value"])?;
                Ok(hex::encode(Md5::digest(value.str()?)).into())
            }),
            "diff_of_two_dicts" => function("diff_of_two_dicts", |_, args| diff_of_two_dicts(args)),
            _ => return jinja::builtin(name),
        })
    }

    fn flags(&self) -> Value {
        let invocation = self.invocation.clone();
        Record::of(jinja::Dict::lazy(move || {
            let given = invocation.args.iter().map(|(name, value)| (name.to_uppercase(), jinja::from_json(value)));
            let known = [
                ("WHICH", Value::from(invocation.which.as_str())),
                ("FULL_REFRESH", invocation.full_refresh.into()),
                ("STORE_FAILURES", invocation.store_failures.into()),
                ("EMPTY", invocation.empty.into()),
            ];
            let unless_given = [("INTROSPECT", Some(true)), ("USE_COLORS", Some(true))].into_iter();
            let unless_given = unless_given.chain(["NO_PRINT", "TARGET_PATH", "WARN_ERROR"].map(|name| (name, None)));
            unless_given
                .map(|(name, value)| (name.to_owned(), Value::from(value)))
                .chain(given)
                .chain(known.map(|(name, value)| (name.to_owned(), value)))
                .collect::<Vec<_>>()
        }))
        .into()
    }
}

/// `env_var(var, default)`. `secret` is given the name of a variable that holds one, and says what to do about it.
pub(super) fn env_var(args: &[Value], secret: fn(&str) -> Result<Option<Value>>) -> Result<Value> {
    let [name, default] = bind("env_var", args, ["var", "default"])?;
    let name = name.str()?;
    let found = if name.starts_with(secret::ENV_PREFIX) {
        secret(name)?
    } else {
        std::env::var_os(name).map(|value| value.to_string_lossy().as_ref().into())
    };
    found.or_else(|| default.given().filter(|value| !value.is_none()).cloned()).ok_or_else(|| {
        let hint = format!("Set it, or give a default: env_var('{name}', 'a default').");
        raise(Diagnostic::parsing(format!("Env var required but not provided: '{name}'")).hint(hint))
    })
}

pub(super) fn refuse_secret(name: &str) -> Result<Option<Value>> {
    let cause = format!("Secret env vars are allowed only in profiles.yml or packages.yml. Found '{name}' here.");
    Err(raise(Diagnostic::parsing(cause).hint("Anywhere else its value would end up in SQL and in artifacts.")))
}

fn log(events: Events) -> Value {
    function("log", move |_, args| {
        let [message, info] = bind("log", args, ["msg", "info"])?;
        let message = jinja::to_str(message.value()?)?.into_owned();
        events.emit(if info.flag(false) { Event::Info(message) } else { Event::Debug(message) });
        Ok("".into())
    })
}

fn print(events: Events, is_wanted: bool) -> Value {
    function("print", move |_, args| {
        let [message] = bind("print", args, ["msg"])?;
        if is_wanted {
            events.emit(Event::Print(jinja::to_str(message.value()?)?.into_owned()));
        }
        Ok("".into())
    })
}

/// What each list of the first dict has that the second's lacks, whatever the case.
fn diff_of_two_dicts(args: &[Value]) -> Result<Value> {
    let [wanted, present] = bind("diff_of_two_dicts", args, ["dict_a", "dict_b"])?;
    let lists = |dict: &Arg| -> Result<Vec<(Value, Vec<Value>)>> {
        jinja::pairs(dict.value()?)?.map(|(key, items)| Ok((key, jinja::items(&items)?))).collect()
    };
    let same = |a: &Value, b: &Value| a.to_string().to_lowercase() == b.to_string().to_lowercase();
    let present = lists(&present)?;
    Ok(jinja::dict(lists(&wanted)?.into_iter().filter_map(|(key, mut items)| {
        if let Some((_, had)) = present.iter().find(|(other, _)| same(&key, other)) {
            items.retain(|item| !had.iter().any(|other| same(item, other)));
            if items.is_empty() {
                return None;
            }
        }
        Some((key, jinja::list(items)))
    })))
}
