//! Finds the line of the user's file that a warehouse's error is about.

use std::path::Path;

use itertools::Itertools;
use siltstone_core::Diagnostic;

/// A text that the failed statement was made from.
pub struct Origin<'a> {
    pub file: &'a Path,
    pub text: &'a str,
    /// The line of the file on which the text starts.
    pub first_line: usize,
}

/// Points `error` at the first of `origins` that has, on exactly one line, the SQL that the warehouse quoted.
///
/// The warehouse's own line number is no use: it counts in a statement that wraps the rendered SQL.
pub fn in_source<'a>(error: Diagnostic, mut origins: impl Iterator<Item = Origin<'a>>) -> Diagnostic {
    let Some(quoted) = quoted_sql(&error.cause).filter(|_| error.file.is_none()) else { return error };
    let place = origins.find_map(|origin| {
        let (index, line) =
            origin.text.lines().enumerate().filter(|(_, line)| line.contains(quoted)).exactly_one().ok()?;
        Some((origin, index, line))
    });
    match place {
        Some((origin, index, line)) => error.in_file(origin.file).quoting(line, 1).at_line(origin.first_line + index),
        None => error,
    }
}

/// The excerpt after `LINE 3:`, without the dots that mark it as cut.
fn quoted_sql(message: &str) -> Option<&str> {
    let (_, excerpt) = message.lines().find_map(|line| line.strip_prefix("LINE "))?.split_once(':')?;
    Some(excerpt.trim().trim_start_matches("...").trim_end_matches("...").trim()).filter(|excerpt| !excerpt.is_empty())
}
