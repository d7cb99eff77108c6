//! Splits a CSV file into records and fields.
//!
//! The `csv` crate cannot say whether a field was quoted, which tells the text `"null"` from NULL, and it takes a
//! quote that is never closed to run to the end of the file.

use std::borrow::Cow;

use crate::Diagnostic;
use crate::files::line_after;

/// The file's text, with `\n` for every line end.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Diagnostic> {
    let (mut text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    for line_end in ["\r\n", "\r"] {
        if text.contains('\r') {
            text = text.replace(line_end, "\n").into();
        }
    }
    let fault = if is_malformed {
        text.find(char::REPLACEMENT_CHARACTER).map(|at| (at, "This file is not UTF-8 text."))
    } else {
        text.find('\0').map(|at| (at, "This file holds a NUL byte, so it is not plain UTF-8 text."))
    };
    match fault {
        None => Ok(text),
        Some((at, cause)) => {
            Err(Diagnostic::compilation(cause).at_line(line_after(&text[..at])).hint("Save it again as \"CSV UTF-8\"."))
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Field<'t> {
    pub text: Cow<'t, str>,
    pub is_quoted: bool,
}

impl Field<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.chars().all(char::is_whitespace)
    }
}

/// A cursor over the records of a text.
#[derive(Debug, Clone)]
pub(super) struct Records<'t> {
    rest: &'t str,
    delimiter: char,
    /// Whether spaces after a delimiter belong to it.
    pub skips_spaces: bool,
    /// The line on which `rest` starts.
    line: usize,
    pub blank_lines: usize,
}

impl<'t> Records<'t> {
    /// Starts at a line, counted from 1.
    pub fn new(text: &'t str, delimiter: char, line: usize) -> Self {
        let rest = text.splitn(line, '\n').nth(line - 1).unwrap_or_default();
        Self { rest, delimiter, skips_spaces: false, line, blank_lines: 0 }
    }

    /// The text that is yet to be read.
    pub fn rest(&self) -> &'t str {
        self.rest
    }

    /// Fills `fields` with the next record that is not a blank line, and returns the line on which it starts.
    pub fn read(&mut self, fields: &mut Vec<Field<'t>>) -> Result<Option<usize>, Diagnostic> {
        while !self.rest.is_empty() {
            let line = self.line;
            fields.clear();
            loop {
                fields.push(self.field()?);
                let Some(rest) = self.after_delimiter() else { break };
                self.rest = if self.skips_spaces { self.without_spaces(rest) } else { rest };
            }
            self.rest = self.rest.strip_prefix('\n').unwrap_or(self.rest);
            self.line += 1;
            match &fields[..] {
                [only] if !only.is_quoted && only.is_blank() => self.blank_lines += 1,
                _ => return Ok(Some(line)),
            }
        }
        Ok(None)
    }

    /// `strip_prefix` would call `memcmp` for every cell, which takes a fifth of the whole read.
    fn after_delimiter(&self) -> Option<&'t str> {
        let mut chars = self.rest.chars();
        (chars.next() == Some(self.delimiter)).then_some(chars.as_str())
    }

    fn field(&mut self) -> Result<Field<'t>, Diagnostic> {
        if let Some(inside) = self.rest.strip_prefix('"') {
            return self.quoted_field(inside);
        }
        let end = match u8::try_from(self.delimiter) {
            Ok(delimiter @ 0..=127) => self.rest.bytes().position(|byte| byte == delimiter || byte == b'\n'),
            _ => self.rest.find([self.delimiter, '\n']),
        };
        let (text, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        Ok(Field { text: text.into(), is_quoted: false })
    }

    fn quoted_field(&mut self, inside: &'t str) -> Result<Field<'t>, Diagnostic> {
        let refuse = |cause: &str| {
            Diagnostic::compilation(cause).at_line(self.line).hint(
                "Put the whole cell in double quotes, and write a quote inside it twice: \"a \"\"quoted\"\" word\".",
            )
        };
        let (mut end, mut has_quotes) = (0, false);
        loop {
            end += inside[end..].find('"').ok_or_else(|| refuse("A quote that opens on this line is never closed."))?;
            if !inside[end + 1..].starts_with('"') {
                break;
            }
            (end, has_quotes) = (end + 2, true);
        }
        let (text, rest) = (&inside[..end], self.without_spaces(&inside[end + 1..]));
        if !rest.is_empty() && !rest.starts_with([self.delimiter, '\n']) {
            return Err(refuse("A quote that opens on this line is not closed at the end of its cell."));
        }
        self.rest = rest;
        self.line += line_after(text) - 1;
        Ok(Field { text: if has_quotes { text.replace("\"\"", "\"").into() } else { text.into() }, is_quoted: true })
    }

    fn without_spaces(&self, text: &'t str) -> &'t str {
        if self.delimiter == ' ' { text } else { text.trim_start_matches(' ') }
    }
}
