//! Finds the line of the user's file that a warehouse's error, or a refused setting, is about.

use std::path::Path;

use itertools::Itertools;
use siltstone_core::Diagnostic;
use siltstone_core::diagnostic::Stage;

/// The settings that can only be judged against the model's columns or rows, and so are refused as it runs.
const SETTINGS: [&str; 4] = ["unique_key", "merge_update_columns", "merge_exclude_columns", "incremental_predicates"];

/// A text that the failed statement was made from.
pub struct Origin<'a> {
    pub file: &'a Path,
    pub text: &'a str,
    /// The line of the file on which the text starts.
    pub first_line: usize,
}

/// Points `error` at the first line of `origins` that has what the warehouse quoted: an excerpt, or else a name.
///
/// The warehouse's own line number is no use: it counts in a statement that wraps the rendered SQL.
pub fn in_source(mut error: Diagnostic, origins: &[Origin]) -> Diagnostic {
    if error.file.is_some() {
        return error;
    }
    if error.stage != Stage::Database {
        let setting = SETTINGS.into_iter().find(|setting| error.cause.contains(setting));
        let place = setting.and_then(|setting| find(origins, |line| words(line).contains(&setting)));
        let Some((origin, index, line)) = place else { return error };
        return error.in_file(origin.file).quoting(line, 1).at_line(origin.first_line + index);
    }
    let (cause, excerpt) = error.cause.split_once("\nLINE ").unwrap_or((&error.cause, ""));
    let excerpt = excerpt.lines().next().and_then(|line| line.split_once(':'));
    let place = match excerpt.map(|(_, sql)| sql.trim().trim_matches('.').trim()) {
        Some(sql) => find(origins, |line| !sql.is_empty() && line.contains(sql)),
        None => {
            named(cause).and_then(|name| find(origins, |line| words(line).any(|word| word.eq_ignore_ascii_case(name))))
        }
    };
    let Some((origin, index, line)) = place else { return error };
    error.cause = cause.trim_end().to_owned();
    error.in_file(origin.file).quoting(line, 1).at_line(origin.first_line + index)
}

fn find<'a>(origins: &'a [Origin], is_it: impl Fn(&str) -> bool) -> Option<(&'a Origin<'a>, usize, &'a str)> {
    origins.iter().find_map(|origin| {
        let is_code = |line: &str| !line.trim_start().starts_with("--") && is_it(line);
        origin.text.lines().find_position(|line| is_code(line)).map(|(index, line)| (origin, index, line))
    })
}

/// The column, table or function that a message says is unknown.
fn named(message: &str) -> Option<&str> {
    let first_line = message.lines().next()?;
    let is_unknown = ["not found", "not exist", "not have a column", "cannot be resolved", "invalid identifier"];
    is_unknown.iter().find(|phrase| first_line.contains(*phrase))?;
    let after_name = first_line.split_once("with name ").and_then(|(_, rest)| words(rest).next());
    after_name.or_else(|| words(first_line.rsplit(['"', '\'']).nth(1)?).last())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}
