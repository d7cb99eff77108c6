//! Reads YAML text into free-form data.

use std::cell::{Cell, RefCell};
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::scalar;
use crate::{Diagnostic, Json, JsonMap, limits};

/// What a value costs against the limit on expansion, besides its text.
const VALUE_BYTES: usize = 16;

/// Reads one document. The last of two equal keys wins, `<<` merges, and a date is text.
pub fn parse(text: &str) -> Result<Json, Diagnostic> {
    let text = text.trim_start_matches('\u{feff}');
    check_flow_depth(text)?;
    let first = Reading::new(text, Vec::new());
    let value = first.run()?;
    // The parser follows YAML 1.2, where `1e5` is a number. To PyYAML it is text, as in a git revision.
    let floats = first.floats.into_inner();
    let has_exponent = || text.as_bytes().windows(2).any(|pair| matches!(pair, [b'0'..=b'9', b'e' | b'E']));
    if floats.is_empty() || !has_exponent() { Ok(value) } else { Reading::new(text, floats).run() }
}

/// The scanner's time grows with the square of the depth of brackets, so a run of them is refused before it starts.
fn check_flow_depth(text: &str) -> Result<(), Diagnostic> {
    let mut depth = 0_usize;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        // Brackets inside text count too, hence the wide margin.
        if depth > 50 * limits::YAML_DEPTH {
            return Err(Diagnostic::parsing(too_deep()).at_line(crate::files::line_after(&text.as_bytes()[..offset])));
        }
    }
    Ok(())
}

fn too_deep() -> String {
    format!("lists and mappings nest deeper than the limit of {}", limits::YAML_DEPTH)
}

/// One pass over a text.
struct Reading<'t> {
    text: &'t str,
    budget: Cell<usize>,
    /// How many values have begun.
    count: Cell<usize>,
    /// Which values the parser took for floats.
    floats: RefCell<Vec<usize>>,
    /// Which values to take as written, and resolve ourselves.
    verbatim: Vec<usize>,
}

impl<'t> Reading<'t> {
    fn new(text: &'t str, verbatim: Vec<usize>) -> Self {
        let budget = Cell::new(text.len() * VALUE_BYTES + limits::YAML_EXPANSION_BYTES);
        Self { text, budget, count: Cell::new(0), floats: RefCell::default(), verbatim }
    }

    fn run(&self) -> Result<Json, Diagnostic> {
        let value = Value { reading: self, depth: 0 };
        value
            .deserialize(serde_yaml::Deserializer::from_str(self.text))
            .map_err(|error| syntax_error(self.text, &error))
    }

    fn spend<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        let left = self.budget.get().checked_sub(bytes).ok_or_else(|| {
            E::custom(format!("aliases expand past the limit of {} MB", limits::YAML_EXPANSION_BYTES >> 20))
        })?;
        self.budget.set(left);
        Ok(())
    }
}

fn syntax_error(text: &str, error: &serde_yaml::Error) -> Diagnostic {
    let message = error.to_string();
    // Our own refusals come after the path to the entry, which can be as long as the nesting is deep.
    let message = message.rsplit_once(": ").filter(|_| message.contains("the limit of")).map_or(&*message, |it| it.1);
    let mut diagnostic = Diagnostic::parsing(format!("This is not valid YAML: {message}"));
    if let Some(location) = error.location() {
        diagnostic = diagnostic.quoting(text, location.line().min(text.lines().count().max(1)));
    }
    let line = diagnostic.source_line.clone().unwrap_or_default();
    if message.starts_with("repetition limit") || message.starts_with("aliases expand") {
        diagnostic.hint("Its aliases multiply past the limit. Use fewer aliases inside the values that anchors name.")
    } else if let Some(hint) = pasting_hint(text, diagnostic.line.unwrap_or(1)) {
        diagnostic.hint(hint)
    } else if line.trim_start_matches(' ').starts_with('\t') {
        diagnostic.hint("Indent with spaces: YAML does not allow tabs there.")
    } else if [": {{", "- {{", ": {%", "- {%"].iter().any(|opening| line.contains(opening)) {
        diagnostic.hint("Put a value that starts with Jinja in quotes: \"{{ ... }}\".")
    } else if message.contains("mapping values are not allowed") {
        diagnostic.hint("Check the indentation, and put text that holds `: ` in quotes.")
    } else {
        diagnostic.hint("Check the indentation and the quotes on this line and the one above.")
    }
}

/// What copying from a web page or a chat may have left on a line or the one above it.
pub(super) fn pasting_hint(text: &str, line: usize) -> Option<String> {
    text.lines().zip(1..).take(line).skip(line.saturating_sub(2)).find_map(|(text, line)| {
        if text.starts_with("```") {
            return Some(format!("Line {line} is a Markdown code fence. Remove it, and the one that closes it."));
        }
        let is_misplaced = text.trim_start_matches([' ', '-']).starts_with('\u{a0}') || text.contains(":\u{a0}");
        is_misplaced.then(|| format!("Line {line} has a no-break space where YAML needs a plain one. Type it again."))
    })
}

/// Where `part` starts, if it is a slice of `text`.
pub(super) fn offset_in(text: &str, part: &str) -> Option<usize> {
    part.as_ptr().addr().checked_sub(text.as_ptr().addr()).filter(|offset| *offset <= text.len())
}

#[derive(Clone, Copy)]
struct Value<'r, 't> {
    reading: &'r Reading<'t>,
    depth: usize,
}

impl Value<'_, '_> {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        if self.depth >= limits::YAML_DEPTH {
            return Err(E::custom(too_deep()));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'t> DeserializeSeed<'t> for Value<'_, 't> {
    type Value = Json;

    fn deserialize<D: Deserializer<'t>>(self, deserializer: D) -> Result<Json, D::Error> {
        let reading = self.reading;
        reading.spend(VALUE_BYTES)?;
        reading.count.set(reading.count.get() + 1);
        if reading.verbatim.binary_search(&reading.count.get()).is_ok() {
            deserializer.deserialize_str(self)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'t> Visitor<'t> for Value<'_, 't> {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value without a `!` tag")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json, E> {
        Ok(value.into())
    }

    // Text keeps every digit of an integer that is too wide for JSON.
    fn visit_i128<E>(self, value: i128) -> Result<Json, E> {
        Ok(value.to_string().into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Json, E> {
        Ok(value.to_string().into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json, E> {
        self.reading.floats.borrow_mut().push(self.reading.count.get());
        Ok(if value.is_finite() { value.into() } else { value.to_string().to_lowercase().into() })
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Json, E> {
        self.reading.spend(value.len())?;
        Ok(value.into())
    }

    /// The parser lends a slice of the text where it can, and the character before it tells whether it was quoted.
    fn visit_borrowed_str<E: de::Error>(self, value: &'t str) -> Result<Json, E> {
        let text = self.reading.text;
        let is_plain = offset_in(text, value)
            .and_then(|offset| text.get(..offset))
            .is_some_and(|before| !value.is_empty() && !before.ends_with(['"', '\'']) && !before.ends_with("!!str "));
        is_plain.then(|| scalar::resolve(value)).flatten().map_or_else(|| self.visit_str(value), Ok)
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut access: A) -> Result<Json, A::Error> {
        let inner = self.inner()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'t>>(self, mut access: A) -> Result<Json, A::Error> {
        let inner = self.inner()?;
        let (mut merged, mut own) = (JsonMap::new(), JsonMap::new());
        while let Some(key) = access.next_key::<String>()? {
            self.reading.spend(key.len())?;
            let value = access.next_value_seed(inner)?;
            if key == "<<" {
                merge(&mut merged, value)?;
            } else {
                own.insert(key, value);
            }
        }
        if merged.is_empty() {
            return Ok(Json::Object(own));
        }
        merged.extend(own);
        Ok(Json::Object(merged))
    }
}

/// In a list of mappings to merge, the earlier one wins.
fn merge<E: de::Error>(into: &mut JsonMap, value: Json) -> Result<(), E> {
    match value {
        Json::Object(entries) => into.extend(entries),
        Json::Array(items) => items.into_iter().rev().try_for_each(|item| merge(into, item))?,
        _ => return Err(E::custom("`<<` takes a mapping or a list of mappings")),
    }
    Ok(())
}
