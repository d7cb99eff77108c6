//! YAML as dbt reads and writes it, which is PyYAML's YAML 1.1.

mod dump;
mod places;
mod read;
mod scalar;
mod template;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use dump::dump;
pub use read::parse;
pub use template::{Render, has_jinja};

use crate::{Diagnostic, Json, JsonMap, files};
use places::Places;

/// One step on the way from the top of a document to an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// A YAML file whose top level is a mapping, which can say on what line each of its entries stands.
#[derive(Debug, Clone, Default)]
pub struct YamlFile {
    /// As messages name it.
    pub path: PathBuf,
    pub text: String,
    /// Empty for a file that holds only comments.
    pub entries: JsonMap,
    /// Only a message needs lines, so they are found on first use.
    places: OnceLock<Places>,
}

impl YamlFile {
    /// Reads the file at `path` below `root`. Messages name it `path`.
    pub fn read(root: &Path, path: impl Into<PathBuf>) -> Result<Self, Diagnostic> {
        let path = path.into();
        let text = files::read_text(&root.join(&path)).map_err(|error| error.in_file(&path))?;
        // dbt trims the file, so a block of text that ends it has no final line break.
        let entries = match parse(text.trim_end()).map_err(|error| error.in_file(&path))? {
            Json::Object(entries) => entries,
            Json::Null => JsonMap::new(),
            other => {
                let cause = format!("This file must hold `key: value` entries, but it holds {}.", describe(&other));
                return Err(Diagnostic::parsing(cause).in_file(path).at_line(1));
            }
        };
        // Indented with no-break spaces, an entry would pass for an unknown key at the top, and be ignored.
        if let Some((_, line)) = text.lines().zip(1..).find(|(line, _)| line.starts_with('\u{a0}'))
            && entries.keys().any(|key| key.starts_with('\u{a0}'))
        {
            let error =
                Diagnostic::parsing("This line is not indented as it seems.").in_file(path).quoting(&text, line);
            return Err(error.hint(read::pasting_hint(&text, line).unwrap_or_default()));
        }
        Ok(Self { path, text, entries, places: OnceLock::new() })
    }

    /// Reads a file that a project may lack.
    pub fn read_optional(root: &Path, path: impl Into<PathBuf>) -> Result<Option<Self>, Diagnostic> {
        let path = path.into();
        root.join(&path).is_file().then(|| Self::read(root, path)).transpose()
    }

    /// The line of the entry at `steps`, or of the nearest one above it that exists.
    pub fn line_of(&self, steps: &[Step]) -> usize {
        self.places().line_of(steps)
    }

    fn places(&self) -> &Places {
        self.places.get_or_init(|| Places::of(&self.text))
    }

    /// Points `error` at the entry at `steps`, unless it already points into a file.
    pub fn locate(&self, error: Diagnostic, steps: &[Step]) -> Diagnostic {
        if error.file.as_ref().is_some_and(|file| !file.as_os_str().is_empty() && *file != self.path) {
            return error;
        }
        let line = self.line_of(steps);
        let mut error = error.quoting(&self.text[self.places().start_of(line)..], 1).at_line(line);
        error.file = Some(self.path.clone());
        error.hint = error.hint.take().or_else(|| read::pasting_hint(&self.text, self.line_of(steps) + 1));
        error
    }

    /// Reads `value`, which stands at `steps`, into a type. An error points at the very entry that does not fit.
    pub fn decode<'a, T: serde::Deserialize<'a>>(&self, value: &'a Json, steps: &[Step]) -> Result<T, Diagnostic> {
        use serde_path_to_error::Segment;
        T::deserialize(value).or_else(|_| serde_path_to_error::deserialize(value)).map_err(|error| {
            let inner = error.path().iter().filter_map(|segment| match segment {
                Segment::Seq { index } => Some(Step::Index(*index)),
                Segment::Map { key } => Some(Step::Key(key)),
                Segment::Enum { .. } | Segment::Unknown => None,
            });
            let steps: Vec<Step> = steps.iter().copied().chain(inner).collect();
            self.locate(misfit(&steps, &error.inner().to_string()), &steps)
        })
    }
}

/// Turns serde's account of a value that does not fit into the words that users know YAML by.
fn misfit(steps: &[Step], reason: &str) -> Diagnostic {
    let key = steps.iter().rev().find_map(|step| match step {
        Step::Key(key) => Some(*key),
        Step::Index(_) => None,
    });
    let plain = [
        ("invalid type: map", "found a mapping"),
        ("invalid type: sequence", "found a list"),
        ("invalid type: null", "found nothing"),
        ("invalid type: ", "found the "),
        ("expected a sequence", "expected a list"),
        ("expected a map", "expected a mapping"),
        ("unknown variant", "unknown value"),
        ("missing field", "an entry has no"),
    ];
    let reason = plain.iter().fold(reason.to_owned(), |reason, (from, to)| reason.replacen(from, to, 1));
    let error = Diagnostic::parsing(format!("'{}' is not valid: {reason}.", key.unwrap_or("The file")));
    if reason.contains("boolean") && reason.ends_with("a string") {
        error.hint("YAML reads yes, no, on and off as true or false. Put the word in quotes.")
    } else {
        error
    }
}

/// What a value is, for a message.
pub fn describe(value: &Json) -> String {
    match value {
        Json::Null => "nothing".to_owned(),
        Json::Array(_) => "a list".to_owned(),
        Json::Object(_) => "a mapping".to_owned(),
        scalar => format!("the value {}", scalar.to_string().chars().take(80).collect::<String>()),
    }
}

#[cfg(test)]
mod tests;
