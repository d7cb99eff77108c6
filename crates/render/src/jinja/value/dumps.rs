//! Python's `json.dumps` and `json.loads`.

use std::fmt::Write;

use super::{Number, from_json, items, pairs, print, sort_by_key, type_name};
use crate::jinja::{Result, Value, ValueKind, budget, fail};

/// The value of a JSON text, or `None` if it is not one.
pub fn loads(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().map(|data| from_json(&data))
}

/// The options of `json.dumps`. What it writes is ASCII, with a space after each comma and colon.
#[derive(Debug, Default)]
pub struct Dumps {
    pub sort_keys: bool,
    pub indent: Option<String>,
}

impl Dumps {
    pub fn text(&self, value: &Value) -> Result<String> {
        let mut out = String::new();
        self.write(&mut out, value, 0)?;
        Ok(out)
    }

    fn write(&self, out: &mut String, value: &Value, depth: usize) -> Result<()> {
        match (value.kind(), Number::of(value)) {
            (ValueKind::None, _) => out.push_str("null"),
            (ValueKind::Bool, _) => write!(out, "{}", value.is_true())?,
            (_, Some(Number::Int(number))) => write!(out, "{number}")?,
            (_, Some(Number::Float(number))) => {
                out.push_str(&print::float(number).replace("inf", "Infinity").replace("nan", "NaN"))
            }
            (ValueKind::String, _) => write_string(out, value.as_str().unwrap_or_default())?,
            (ValueKind::Seq | ValueKind::Iterable, _) => {
                self.container(out, ['[', ']'], items(value)?, depth, |out, item| self.write(out, &item, depth + 1))?;
            }
            (ValueKind::Map, _) => {
                let mut entries = super::collect(pairs(value)?.map(Value::from))?;
                if self.sort_keys {
                    entries = sort_by_key(entries, |entry| entry.get_item_by_index(0), false)?;
                }
                self.container(out, ['{', '}'], entries, depth, |out, entry| self.entry(out, &entry, depth + 1))?;
            }
            _ => return Err(fail(format!("Object of type {} is not JSON serializable", type_name(value)))),
        }
        budget::check_text(out.len())
    }

    fn entry(&self, out: &mut String, entry: &Value, depth: usize) -> Result<()> {
        let key = entry.get_item_by_index(0)?;
        match key.as_str() {
            Some(key) => write_string(out, key)?,
            None => write_string(out, &self.text(&key)?)?,
        }
        out.push_str(": ");
        self.write(out, &entry.get_item_by_index(1)?, depth)
    }

    fn container(
        &self,
        out: &mut String,
        [open, close]: [char; 2],
        items: Vec<Value>,
        depth: usize,
        write_item: impl Fn(&mut String, Value) -> Result<()>,
    ) -> Result<()> {
        let indent = self.indent.as_ref().filter(|_| !items.is_empty());
        let line_break = |depth| indent.map(|indent| format!("\n{}", indent.repeat(depth)));
        budget::check_text(indent.map_or(0, String::len) * (depth + 1))?;
        let inside = line_break(depth + 1);
        out.push(open);
        for (index, item) in items.into_iter().enumerate() {
            let (comma, space) = if index == 0 { ("", "") } else { (",", " ") };
            out.extend([comma, inside.as_deref().unwrap_or(space)]);
            budget::nested(|| write_item(out, item))?;
        }
        out.extend(line_break(depth));
        out.push(close);
        Ok(())
    }
}

fn write_string(out: &mut String, text: &str) -> Result<()> {
    for character in serde_json::Value::from(text).to_string().chars() {
        if character < '\x7f' {
            out.push(character);
        } else {
            character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
        }
    }
    Ok(())
}
