//! Rendering a YAML string to a value rather than to text.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::machinery::{Token, tokenize};

use super::error::{fail, passing};
use super::lower::Mode;
use super::source::{Source, has_jinja};
use super::template::{Macro, compile};
use super::{Object, Result, Value, ValueKind, dict, frame, to_str};

/// The variable in which lowered code finds its [`Pieces`].
pub(super) const PIECES: &str = "__pieces";

/// Renders as dbt renders YAML: a lone expression keeps its type, and `as_bool` and its kin read text as a literal.
pub fn render_native(source: Source, globals: &Value) -> Result<Value> {
    if !has_jinja(&source.text) && !source.text.contains('\r') {
        return Ok(source.text.strip_suffix('\n').unwrap_or(&source.text).into());
    }
    let source = Arc::new(source);
    let pieces = Arc::new(Pieces::default());
    let special = (PIECES, Value::from_dyn_object(pieces.clone()));
    let text = frame::render_with(&compile(&source, Mode::Native)?, globals, special)?;
    let Seen { count, last, marked } = std::mem::take(&mut *pieces.seen());
    match marked {
        _ if count != 1 => Ok(text.into()),
        Some((marker, marked)) if last.as_str() == Some(&marked) => {
            marker.convert(&marked).map_err(|error| passing(error, &source, None))
        }
        _ => Ok(last),
    }
}

/// The filters that say how a YAML value's text is to be read. Anywhere else they do nothing.
#[derive(Debug, Clone, Copy, strum::EnumString)]
pub(super) enum Marker {
    #[strum(serialize = "as_text")]
    Text,
    #[strum(serialize = "as_bool")]
    Bool,
    #[strum(serialize = "as_number")]
    Number,
    #[strum(serialize = "as_native")]
    Native,
}

impl Marker {
    fn convert(self, text: &str) -> Result<Value> {
        let literal_of = |kind, name| {
            let value = literal(text).filter(|value| value.kind() == kind);
            value.ok_or_else(|| fail(format!("Could not convert value '{text}' into type '{name}'")))
        };
        match self {
            Self::Text => Ok(text.into()),
            Self::Bool => literal_of(ValueKind::Bool, "bool"),
            Self::Number => literal_of(ValueKind::Number, "number"),
            Self::Native => Ok(literal(text).unwrap_or_else(|| text.into())),
        }
    }
}

/// What one native render has put out.
#[derive(Debug, Default)]
struct Pieces(Mutex<Seen>);

#[derive(Debug, Default)]
struct Seen {
    count: usize,
    last: Value,
    /// The text that a marker filter gave last. It stays a plain string, so that other filters can take it.
    marked: Option<(Marker, String)>,
}

impl Object for Pieces {}

impl Pieces {
    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn keep_piece(piece: &Value, pieces: &Value) -> Value {
    if let Some(mut seen) = pieces.downcast_object_ref().map(Pieces::seen) {
        seen.count += 1;
        seen.last = piece.clone();
    }
    piece.clone()
}

pub(super) fn mark(value: &Value, pieces: &Value, marker: &str) -> Result<Value> {
    let text = to_str(value)?;
    if let Some(mut seen) = pieces.downcast_object_ref().map(Pieces::seen) {
        seen.marked = marker.parse().ok().map(|marker| (marker, text.to_string()));
    }
    Ok(text.as_ref().into())
}

/// The value of a Python literal, such as `True`, `-1.5` or `['a', {'b': None}]`.
fn literal(text: &str) -> Option<Value> {
    match text {
        "True" => return Some(true.into()),
        "False" => return Some(false.into()),
        _ => {}
    }
    // Once the text is known to hold nothing but literals, the engine can read it.
    let mut after_value = false;
    for token in tokenize(text, true, Default::default()) {
        let (token, span) = token.ok()?;
        let leading_zero = text.get(span.start_offset as usize..span.end_offset as usize).is_some_and(|digits| {
            digits.starts_with('0') && digits.bytes().all(|it| it.is_ascii_digit()) && !matches!(token, Token::Int(0))
        });
        after_value = match token {
            Token::Ident("True" | "False" | "None") | Token::Str(_) | Token::String(_) | Token::Float(_) => true,
            Token::Int(_) | Token::Int128(_) if !leading_zero => true,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => true,
            Token::Comma | Token::Colon => false,
            Token::Minus | Token::Plus | Token::ParenOpen | Token::BracketOpen | Token::BraceOpen if !after_value => {
                false
            }
            _ => return None,
        };
    }
    let source = format!("{{% macro literal() %}}{{% set value = {text} %}}{{{{ return(value) }}}}{{% endmacro %}}");
    Macro::new(Source::inline(source)).call(&dict::<&str, Value>([]), &[]).ok()
}
