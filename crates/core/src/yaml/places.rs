//! Finds the line on which each entry of a YAML text stands.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::Step;
use super::read::offset_in;

/// Where the entries and the lines of a text are.
#[derive(Debug, Clone, Default)]
pub(super) struct Places {
    top: Place,
    /// The offset of each line break.
    breaks: Vec<usize>,
}

/// The outline of a value: its line, where that is known, and its entries.
#[derive(Debug, Clone, Default)]
struct Place {
    line: Option<usize>,
    /// Set for a scalar that is text, so that it can serve as a key.
    word: Option<String>,
    entries: Vec<(Option<String>, Place)>,
}

impl Places {
    /// `text` is known to be valid.
    pub(super) fn of(text: &str) -> Self {
        let breaks: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let top = Outline { text, breaks: &breaks }.deserialize(serde_yaml::Deserializer::from_str(text.trim_end()));
        Self { top: top.unwrap_or_default(), breaks }
    }

    /// The offset at which a line, counted from 1, starts.
    pub(super) fn start_of(&self, line: usize) -> usize {
        line.checked_sub(2).and_then(|index| self.breaks.get(index)).map_or(0, |offset| offset + 1)
    }

    pub(super) fn line_of(&self, steps: &[Step]) -> usize {
        let descent = steps.iter().scan(&self.top, |place, step| {
            let (_, entry) = match step {
                Step::Key(key) => place.entries.iter().rfind(|(name, _)| name.as_deref() == Some(key))?,
                Step::Index(index) => place.entries.get(*index)?,
            };
            *place = entry;
            Some(entry.line)
        });
        descent.flatten().last().or(self.top.line).unwrap_or(1)
    }
}

impl Place {
    fn holding(entries: Vec<(Option<String>, Place)>) -> Self {
        Self { line: entries.iter().find_map(|(_, entry)| entry.line), word: None, entries }
    }
}

#[derive(Clone, Copy)]
struct Outline<'t> {
    text: &'t str,
    breaks: &'t [usize],
}

impl<'de> DeserializeSeed<'de> for Outline<'_> {
    type Value = Place;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Place, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Visitor methods for the scalars that come with no position.
macro_rules! placeless {
    ($($method:ident($($value:ty)?))*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Place, E> {
            Ok(Place::default())
        })*
    };
}

impl<'de> Visitor<'de> for Outline<'_> {
    type Value = Place;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    placeless!(visit_unit() visit_none() visit_bool(bool) visit_f64(f64));
    placeless!(visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128));

    fn visit_str<E>(self, word: &str) -> Result<Place, E> {
        let line = offset_in(self.text, word).map(|offset| 1 + self.breaks.partition_point(|at| *at < offset));
        Ok(Place { line, word: Some(word.to_owned()), entries: Vec::new() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Place, A::Error> {
        let mut entries = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            entries.push((None, item));
        }
        Ok(Place::holding(entries))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Place, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = access.next_entry_seed(self, self)? {
            entries.push((key.word, Place { line: key.line, ..value }));
        }
        Ok(Place::holding(entries))
    }
}
