//! The text of a template, and where it was written.

use std::path::PathBuf;
use std::sync::Arc;

use siltstone_core::Diagnostic;

/// A template's text, with the place that its errors should name.
#[derive(Debug, Clone)]
pub struct Source {
    pub(super) file: Option<PathBuf>,
    pub(super) text: Arc<str>,
    first_line: Option<usize>,
    pub(super) is_built_in: bool,
}

impl Source {
    /// The whole text of a file.
    pub fn new(file: impl Into<PathBuf>, text: impl Into<Arc<str>>) -> Self {
        Self { file: Some(file.into()), text: text.into(), first_line: Some(1), is_built_in: false }
    }

    /// A string with no place of its own, such as a hook or a YAML value. Errors quote it.
    pub fn inline(text: impl Into<Arc<str>>) -> Self {
        Self { file: None, text: text.into(), first_line: None, is_built_in: false }
    }

    /// Text of our own. Errors pass over it, and name the user's line that called it.
    pub fn built_in(text: impl Into<Arc<str>>) -> Self {
        Self { is_built_in: true, ..Self::inline(text) }
    }

    /// Says that the text starts on this line of its file, counted from 1.
    #[must_use]
    pub fn at_line(mut self, line: usize) -> Self {
        self.first_line = Some(line);
        self
    }

    /// `file:line` for a line of the text, if it has a file.
    pub(super) fn place(&self, line: usize) -> Option<String> {
        Some(format!("{}:{}", self.file.as_ref()?.display(), self.line_in_file(line)?))
    }

    /// Points `diagnostic` at a line of the text.
    pub(super) fn locate(&self, diagnostic: Diagnostic, line: usize) -> Diagnostic {
        let mut diagnostic = diagnostic.quoting(&self.text, line);
        diagnostic.line = self.line_in_file(line);
        match (&self.file, diagnostic.source_line.as_deref().map(str::trim)) {
            (Some(file), _) => diagnostic.in_file(file),
            (None, Some(text)) => {
                let note = format!("while rendering: {text}");
                diagnostic.note(note)
            }
            (None, None) => diagnostic,
        }
    }

    fn line_in_file(&self, line: usize) -> Option<usize> {
        self.first_line.map(|first| (first + line).saturating_sub(1))
    }
}

/// Whether `text` holds any of Jinja's delimiters. dbt leaves all other text exactly as it is.
pub fn has_jinja(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr2_iter(b'{', b'}', bytes).any(|at| match bytes[at] {
        b'{' => matches!(bytes.get(at + 1), Some(b'{' | b'%' | b'#')),
        _ => at > 0 && matches!(bytes[at - 1], b'}' | b'%' | b'#'),
    })
}
