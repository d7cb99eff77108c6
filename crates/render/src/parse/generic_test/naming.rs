//! The very names and hashes that dbt gives generic tests, since selectors and stored results use them.

use itertools::Itertools;
use md5::{Digest, Md5};
use siltstone_core::node::{GenericTest, version_text};
use siltstone_core::{Json, JsonMap};

use super::Subject;
use crate::parse::written::{python_repr, python_str};

/// A longer name is shortened with a hash where it names a file or a table.
const LONGEST_NAME: usize = 63;

/// The test's full name and, if that is too long, its short one.
pub(super) fn names(test: &GenericTest, subject: &Subject) -> (String, Option<String>) {
    let version = subject.version.map(|version| format!("v{}", version_text(version)));
    let parts = [
        test.namespace.as_deref(),
        subject.source.map(|_| "source"),
        Some(&test.name),
        subject.source,
        Some(subject.name),
        version.as_deref(),
    ];
    let stem = parts.into_iter().flatten().join("_");
    let arguments = test.kwargs.iter().filter(|(key, _)| *key != "model").sorted_by_key(|(key, _)| *key);
    let values = arguments.flat_map(|(_, value)| match value {
        Json::Object(entries) => entries.values().collect(),
        Json::Array(items) => items.iter().collect(),
        one => vec![one],
    });
    let full = [stem.as_str(), &values.map(|value| as_word(&python_str(value))).join("__")].join("_");
    let short = (full.chars().count() > LONGEST_NAME)
        .then(|| format!("{}_{}", stem.chars().take(30).collect::<String>(), hex::encode(Md5::digest(&full))));
    (full, short)
}

/// `text` with an underscore for each run of characters that a name cannot hold.
fn as_word(text: &str) -> String {
    let kept = text.chars().map(|it| (it.is_ascii_alphanumeric() || it == '_').then_some(it));
    kept.dedup_by(|a, b| a.is_none() && b.is_none()).map(|it| it.unwrap_or('_')).collect()
}

/// The end of a test's id: a hash of its name and of Python's spelling of its metadata, with every leaf as text.
pub(super) fn hash(name: &str, test: &GenericTest) -> String {
    fn spell(out: &mut String, value: &Json) {
        match value {
            Json::Object(entries) => spell_entries(out, entries),
            Json::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { ", " });
                    spell(out, item);
                }
                out.push(']');
            }
            Json::String(_) => out.push_str(&python_repr(value)),
            leaf => out.extend(["'", &python_str(leaf), "'"]),
        }
    }
    fn spell_entries(out: &mut String, entries: &JsonMap) {
        out.push('{');
        for (index, (key, value)) in entries.iter().sorted_by_key(|(key, _)| *key).enumerate() {
            out.extend([if index == 0 { "" } else { ", " }, &python_repr(&key.as_str().into()), ": "]);
            spell(out, value);
        }
        out.push('}');
    }
    let mut text = [name, "{'kwargs': "].concat();
    spell_entries(&mut text, &test.kwargs);
    text.extend([", 'name': '", &test.name, "', 'namespace': '", test.namespace.as_deref().unwrap_or("None"), "'}"]);
    hex::encode(&Md5::digest(text)[11..])
}
