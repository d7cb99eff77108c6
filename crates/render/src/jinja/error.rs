//! Raising errors inside a template, and turning them into a [`Diagnostic`] with the macros that led there.

use std::borrow::Cow;
use std::error::Error as StdError;
use std::sync::Arc;

use minijinja::{Error, ErrorKind};
use siltstone_core::Diagnostic;

use super::source::Source;

/// How many calls are listed at each end of a long chain.
const CHAIN_ENDS: usize = 6;

/// An error with a message, which the user sees as a compilation error.
pub fn fail(message: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

/// Carries a typed error out through the templates, for [`find`]. A [`Diagnostic`] keeps its stage, notes and hint.
pub fn raise(error: impl StdError + Send + Sync + 'static) -> Error {
    fail(error.to_string()).with_source(error)
}

/// The typed error that was given to [`raise`], however many macros it has passed through.
pub fn find<T: StdError + 'static>(error: &Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// What `Object::call_method` answers for a name that is not its own, so that attributes are tried next.
pub fn unknown_method() -> Error {
    ErrorKind::UnknownMethod.into()
}

/// The error for using a name or an attribute that does not exist.
pub(super) fn undefined(label: &str) -> Error {
    let what = if label.is_empty() { "The value".to_owned() } else { format!("'{label}'") };
    Error::new(ErrorKind::UndefinedError, format!("{what} is undefined"))
}

/// An error on its way out of one template or macro.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
struct Passage {
    #[source]
    cause: Error,
    source: Arc<Source>,
    line: usize,
    in_macro: Option<String>,
}

/// Records that `cause` left `source`. The result has no line, so that the calling template adds its own.
pub(super) fn passing(cause: Error, source: &Arc<Source>, in_macro: Option<&str>) -> Error {
    let line = cause.line().unwrap_or(1);
    passing_at(cause, source, line, in_macro)
}

/// As [`passing`], for an error that does not know its own line.
pub(super) fn passing_at(cause: Error, source: &Arc<Source>, line: usize, in_macro: Option<&str>) -> Error {
    let passage = Passage { source: source.clone(), line, in_macro: in_macro.map(str::to_owned), cause };
    fail(message(&passage.cause)).with_source(passage)
}

/// The error as the user should see it: the cause, the innermost file and line, and the calls that led there.
pub fn diagnostic(error: &Error) -> Diagnostic {
    let mut passages: Vec<&Passage> = causes(error).filter_map(|cause| cause.downcast_ref()).collect();
    passages.reverse();
    let root = passages.first().map_or(error, |passage| &passage.cause);
    let mut diagnostic = find::<Diagnostic>(error).cloned().unwrap_or_else(|| explain(root));
    passages.retain(|passage| !passage.source.is_built_in);
    let mut chain = passages.as_slice();
    if diagnostic.file.is_none()
        && let Some((innermost, callers)) = passages.split_first()
    {
        diagnostic = innermost.source.locate(diagnostic, innermost.line);
        diagnostic.notes.extend(innermost.in_macro.iter().map(|name| format!("> in macro {name}")));
        chain = callers;
    }
    diagnostic.notes.extend(describe_calls(chain));
    diagnostic
}

fn describe_calls(chain: &[&Passage]) -> Vec<String> {
    let mut notes: Vec<String> = chain
        .iter()
        .filter_map(|passage| match (&passage.in_macro, passage.source.place(passage.line)) {
            (Some(name), Some(place)) => Some(format!("> called by macro {name} ({place})")),
            (Some(name), None) => Some(format!("> called by macro {name}")),
            (None, place) => Some(format!("> called by {}", place?)),
        })
        .collect();
    if notes.len() > 2 * CHAIN_ENDS + 1 {
        let hidden = CHAIN_ENDS..notes.len() - CHAIN_ENDS;
        let summary = format!("> ... {} more calls", hidden.len());
        notes.splice(hidden, [summary]);
    }
    notes
}

fn explain(error: &Error) -> Diagnostic {
    let diagnostic = Diagnostic::compilation(message(error));
    match error.kind() {
        ErrorKind::UndefinedError | ErrorKind::UnknownFunction => {
            diagnostic.hint("Check the spelling. If it is a macro from a package, install that with `dbt deps`.")
        }
        _ => diagnostic,
    }
}

fn message(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::UnknownFunction, Some(detail)) => {
            format!("'{}' is undefined", detail.trim_end_matches(" is unknown"))
        }
        (_, Some(detail)) => detail.to_owned(),
        (kind, None) => kind.to_string(),
    }
}

fn causes(error: &Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}
