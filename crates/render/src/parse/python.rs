//! Finds what a Python model refers to and sets. It is in the graph, though we cannot run it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use siltstone_core::{Diagnostic, Json};

use super::written::{Call, call_at};
use crate::context::Seen;

/// A string, a comment, or the start of a call to dbt. Matching the first two keeps their contents out of the third.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let strings = r#""{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#;
    Regex::new(&format!(r"{strings}|(?<comment>#.*)|\bdbt\.(?<call>ref|source|config(?:\.get|\.meta_get)?)\s*\("))
        .expect("a constant pattern")
});

/// An error comes with its offset in `code`.
pub(super) fn scan(code: &str) -> Result<Seen, (usize, Diagnostic)> {
    let code = TOKEN.replace_all(code, |token: &Captures| match token.name("comment") {
        Some(comment) => " ".repeat(comment.len()),
        None => token[0].to_owned(),
    });
    let mut seen = Seen::default();
    let (mut settings_read, mut meta_read) = (Vec::new(), Vec::new());
    for name in TOKEN.captures_iter(&code).filter_map(|token| token.name("call")) {
        let unreadable = || {
            let error = Diagnostic::parsing(format!("The arguments of dbt.{}() cannot be read.", name.as_str()));
            (name.start(), error.hint("In a Python model they must be literals, such as strings and lists."))
        };
        let call = call_at(&code[name.start()..]).and_then(Call::read).filter(|call| call.is_literal);
        let call = call.ok_or_else(unreadable)?;
        match name.as_str() {
            "ref" => seen.refs.push(call.as_ref_call().ok_or_else(unreadable)?),
            "source" => seen.sources.push(call.as_source_call().ok_or_else(unreadable)?),
            "config.get" => settings_read.push(call.args),
            "config.meta_get" => meta_read.push(call.args),
            _ => seen.configs.push(call.args.first().and_then(|it| it.as_object().cloned()).unwrap_or(call.kwargs)),
        }
    }
    if !settings_read.is_empty() || !meta_read.is_empty() {
        seen.configs.push(reads("config", &settings_read).chain(reads("meta", &meta_read)).collect());
    }
    Ok(seen)
}

/// dbt records the keys that the model reads, and their defaults, as settings. `state:modified` compares them.
fn reads(what: &str, calls: &[Vec<Json>]) -> impl Iterator<Item = (String, Json)> {
    let arguments = |at: usize| calls.iter().map(|args| args.get(at).cloned().unwrap_or_default()).collect();
    [(format!("{what}_keys_used"), arguments(0)), (format!("{what}_keys_defaults"), arguments(1))].into_iter()
}
