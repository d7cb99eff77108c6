//! Finds what a Python model refers to and sets. It is in the graph, though we cannot run it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use siltstone_core::Diagnostic;

use super::written::{Call, call_at};
use crate::context::Seen;

/// A string, a comment, or the start of a call to dbt. Matching the first two keeps their contents out of the third.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let strings = r#""{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#;
    Regex::new(&format!(r"{strings}|(?<comment>#.*)|\bdbt\.(?<call>ref|source|config)\s*\("))
        .expect("a constant pattern")
});

/// An error comes with its offset in `code`.
pub(super) fn scan(code: &str) -> Result<Seen, (usize, Diagnostic)> {
    let code = TOKEN.replace_all(code, |token: &Captures| match token.name("comment") {
        Some(comment) => " ".repeat(comment.len()),
        None => token[0].to_owned(),
    });
    let mut seen = Seen::default();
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
            _ => seen.configs.push(call.args.first().and_then(|it| it.as_object().cloned()).unwrap_or(call.kwargs)),
        }
    }
    Ok(seen)
}
