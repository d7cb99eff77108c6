//! The functions that need no project: Jinja's own globals, and the ones of dbt's that only compute.

use std::sync::atomic::{AtomicBool, Ordering};

use siltstone_core::yaml;

use super::value::{self, Cycler, Dumps, Namespace};
use super::{Args, Result, Value, bind, budget, frame, function};

/// The names that every template has, unless its globals give them another meaning.
pub(super) fn jinja_global(name: &str) -> Option<Value> {
    Some(match name {
        "range" => pure("range", value::range),
        "dict" => pure("dict", value::dict_from_arguments),
        "namespace" => pure("namespace", Namespace::create),
        "cycler" => pure("cycler", Cycler::create),
        "joiner" => pure("joiner", joiner),
        "return" => return builtin(name),
        _ => return None,
    })
}

/// The member of dbt's context of this name, if it is one that knows nothing of the project.
pub fn builtin(name: &str) -> Option<Value> {
    Some(match name {
        "return" => pure("return", |args| Err(frame::returning(bind("return", args, ["data"])?[0].value()?.clone()))),
        "modules" => super::modules::modules(),
        "tojson" => pure("tojson", to_json),
        "fromjson" => pure("fromjson", from_json),
        "toyaml" => pure("toyaml", to_yaml),
        "fromyaml" => pure("fromyaml", from_yaml),
        "set" => pure("set", set),
        "set_strict" => pure("set_strict", |args| value::set(bind("set_strict", args, ["value"])?[0].value()?)),
        "zip" => pure("zip", |args| Ok(zip(args).unwrap_or_else(|_| Args::new(args).keyword("default").into()))),
        "zip_strict" => pure("zip_strict", zip),
        _ => return None,
    })
}

/// A function of its arguments alone.
pub(super) fn pure(name: &'static str, call: fn(&[Value]) -> Result<Value>) -> Value {
    function(name, move |_, args| call(args))
}

fn joiner(args: &[Value]) -> Result<Value> {
    let separator = bind("joiner", args, ["sep"])?[0].or(", ");
    let used = AtomicBool::new(false);
    Ok(function("joiner", move |_, _| {
        Ok(if used.swap(true, Ordering::Relaxed) { separator.clone() } else { "".into() })
    }))
}

fn to_json(args: &[Value]) -> Result<Value> {
    let [value, _, sort_keys] = bind("tojson", args, ["value", "default", "sort_keys"])?;
    Dumps { sort_keys: sort_keys.flag(false), indent: None }.text(value.value()?).map(Value::from)
}

fn from_json(args: &[Value]) -> Result<Value> {
    let [text, default] = bind("fromjson", args, ["string", "default"])?;
    budget::convert_text(text.str()?.len())?;
    Ok(value::loads(text.str()?).unwrap_or_else(|| default.or(())))
}

fn to_yaml(args: &[Value]) -> Result<Value> {
    let [value, _, sort_keys] = bind("toyaml", args, ["value", "default", "sort_keys"])?;
    Ok(yaml::dump(&value::to_json(value.value()?)?, sort_keys.flag(false)).into())
}

fn from_yaml(args: &[Value]) -> Result<Value> {
    let [text, default] = bind("fromyaml", args, ["value", "default"])?;
    let text = text.value()?.as_str();
    budget::convert_text(text.map_or(0, str::len))?;
    Ok(text.and_then(|text| yaml::parse(text).ok()).map_or_else(|| default.or(()), |data| value::from_json(&data)))
}

fn set(args: &[Value]) -> Result<Value> {
    let [iterable, default] = bind("set", args, ["value", "default"])?;
    Ok(value::set(iterable.value()?).unwrap_or_else(|_| default.or(())))
}

fn zip(args: &[Value]) -> Result<Value> {
    let mut columns = Args::new(args).positional.iter().map(value::iterate).collect::<Result<Vec<_>>>()?;
    let row = || columns.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>().filter(|row| !row.is_empty());
    Ok(value::generator(value::collect(std::iter::from_fn(row).map(value::tuple))?))
}
