//! Writes free-form data as PyYAML's `safe_dump` does, except that long lines are not folded.

use std::fmt::Write;

use super::scalar;
use crate::Json;

/// The YAML text of `value`, in block style.
pub fn dump(value: &Json, sort_keys: bool) -> String {
    let mut out = String::new();
    block(&mut out, value, 0, sort_keys);
    if !is_block(value) && !out.starts_with(['\'', '"', '[', '{']) {
        out.push_str("...\n");
    }
    out
}

fn is_block(value: &Json) -> bool {
    match value {
        Json::Array(items) => !items.is_empty(),
        Json::Object(entries) => !entries.is_empty(),
        _ => false,
    }
}

/// Writes `value` and a line break. Its first line continues the current one, and the others start at `indent`.
fn block(out: &mut String, value: &Json, indent: usize, sort_keys: bool) {
    let margin = |out: &mut String, width: usize| out.extend(std::iter::repeat_n(' ', width));
    match value {
        Json::Array(items) if is_block(value) => {
            for (index, item) in items.iter().enumerate() {
                margin(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                block(out, item, indent + 2, sort_keys);
            }
        }
        Json::Object(entries) if is_block(value) => {
            let mut entries: Vec<_> = entries.iter().collect();
            if sort_keys {
                entries.sort_by_key(|(key, _)| *key);
            }
            for (index, (key, item)) in entries.into_iter().enumerate() {
                margin(out, if index == 0 { 0 } else { indent });
                out.push_str(&text(key));
                let inner = if item.is_object() { indent + 2 } else { indent };
                out.push_str(if is_block(item) { ":\n" } else { ": " });
                margin(out, if is_block(item) { inner } else { 0 });
                block(out, item, inner, sort_keys);
            }
        }
        Json::String(word) => out.extend([&text(word), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn text(word: &str) -> String {
    if !word.chars().all(|it| (' '..='~').contains(&it)) {
        return escaped(word);
    }
    let is_date = word.get(..10).is_some_and(|start| start.parse::<chrono::NaiveDate>().is_ok());
    let is_markup = word.starts_with(|first| "#,[]{}&*!|>'\"%@` ".contains(first))
        || ["- ", "? ", "---", "..."].iter().any(|start| word.starts_with(start))
        || matches!(word, "-" | "?" | "<<" | "=")
        || word.ends_with([':', ' '])
        || word.contains(": ")
        || word.contains(" #");
    if is_date || is_markup || scalar::resolve(word).is_some() {
        format!("'{}'", word.replace('\'', "''"))
    } else {
        word.to_owned()
    }
}

fn escaped(word: &str) -> String {
    let mut out = String::from('"');
    for character in word.chars() {
        // Writing to a `String` cannot fail.
        let _ = match (character, u32::from(character)) {
            ('"' | '\\', _) => write!(out, "\\{character}"),
            ('\n' | '\t' | '\r', _) => write!(out, "{}", character.escape_default()),
            (' '..='~', _) => write!(out, "{character}"),
            (_, code @ ..=0xff) => write!(out, "\\x{code:02X}"),
            (_, code @ ..=0xffff) => write!(out, "\\u{code:04X}"),
            (_, code) => write!(out, "\\U{code:08X}"),
        };
    }
    out + "\""
}
