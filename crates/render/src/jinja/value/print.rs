//! Python's `str` and `repr`.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::{Decimal, Dict, List, is_undefined, iterate, pairs};
use crate::jinja::modules::Temporal;
use crate::jinja::{Result, Value, ValueKind, budget};

/// The text that `{{ value }}` gives. It fails only for a value that is too large or contains itself.
pub fn to_str(value: &Value) -> Result<Cow<'_, str>> {
    match value.kind() {
        ValueKind::String => Ok(value.as_str().unwrap_or_default().into()),
        ValueKind::Undefined => Ok("".into()),
        ValueKind::Plain => Ok(value.to_string().into()),
        _ => repr(value).map(Cow::Owned),
    }
}

/// The text that stands for `value` inside a printed list.
pub fn repr(value: &Value) -> Result<String> {
    let mut out = String::new();
    write_repr(&mut out, value)?;
    Ok(out)
}

/// The text of each of `parts`, with `separator` between them.
pub fn join(parts: &[Value], separator: &str) -> Result<Value> {
    let mut out = String::new();
    for (index, part) in parts.iter().enumerate() {
        let part = to_str(part)?;
        budget::check_text(out.len() + part.len())?;
        out.extend([if index == 0 { "" } else { separator }, &part]);
    }
    budget::spend_text(out.len())?;
    Ok(out.into())
}

/// Prints a container where no error can be given.
pub(super) fn display(value: &Value, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(repr(value).as_deref().unwrap_or("[...]"))
}

fn write_repr(out: &mut String, value: &Value) -> Result<()> {
    match value.kind() {
        _ if is_undefined(value) => out.push_str("Undefined"),
        ValueKind::String | ValueKind::Bytes => write!(out, "{value:?}")?,
        ValueKind::Number if !value.is_integer() => out.push_str(&float(f64::try_from(value.clone())?)),
        ValueKind::Seq if value.is_tuple() => {
            write_items(out, "(", value, if value.len() == Some(1) { ",)" } else { ")" })?;
        }
        ValueKind::Seq if value.downcast_object_ref::<List>().is_some() => write_items(out, "[", value, "]")?,
        ValueKind::Map if value.downcast_object_ref::<Dict>().is_some() => write_pairs(out, value)?,
        ValueKind::Plain => match (value.downcast_object_ref::<Decimal>(), value.downcast_object_ref::<Temporal>()) {
            (Some(_), _) => write!(out, "Decimal('{value}')")?,
            (_, Some(temporal)) => out.push_str(&temporal.repr_text()),
            _ => write!(out, "{value}")?,
        },
        _ => write!(out, "{value}")?,
    }
    budget::check_text(out.len())
}

/// Prints items between brackets where no error can be given.
pub(super) fn display_items(f: &mut fmt::Formatter, open: &str, items: &Value, close: &str) -> fmt::Result {
    let mut out = String::new();
    let written = write_items(&mut out, open, items, close);
    f.write_str(if written.is_ok() { &out } else { "[...]" })
}

fn write_items(out: &mut String, open: &str, items: &Value, close: &str) -> Result<()> {
    budget::nested(|| {
        out.push_str(open);
        for (index, item) in iterate(items)?.enumerate() {
            out.push_str(if index == 0 { "" } else { ", " });
            write_repr(out, &item)?;
        }
        out.push_str(close);
        Ok(())
    })
}

fn write_pairs(out: &mut String, mapping: &Value) -> Result<()> {
    budget::nested(|| {
        out.push('{');
        for (index, (key, value)) in pairs(mapping)?.enumerate() {
            out.push_str(if index == 0 { "" } else { ", " });
            write_repr(out, &key)?;
            out.push_str(": ");
            write_repr(out, &value)?;
        }
        out.push('}');
        Ok(())
    })
}

/// The shortest text that reads back as `number`. Rust and Python switch to an exponent at the same sizes.
pub(super) fn float(number: f64) -> String {
    if number.is_nan() { "nan".to_owned() } else { signed_exponent(format!("{number:?}")) }
}

/// Rewrites Rust's `1e5` as Python's `1e+05`.
pub(super) fn signed_exponent(number: String) -> String {
    match number.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => number,
    }
}
