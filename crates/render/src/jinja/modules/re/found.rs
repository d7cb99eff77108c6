//! Python's match object.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use fancy_regex::Regex;

use crate::jinja::{Object, ObjectRepr, Result, State, Value, bind, budget, dict, fail, tuple, unknown_method};

/// One match of a pattern in a text.
#[derive(Debug)]
pub struct Found {
    regex: Arc<Regex>,
    text: Value,
    /// The bytes of the whole match and of each group that took part.
    spans: Vec<Option<Range<usize>>>,
}

impl Found {
    pub fn new(regex: &Arc<Regex>, text: &Value, spans: Vec<Option<Range<usize>>>) -> Self {
        Self { regex: regex.clone(), text: text.clone(), spans }
    }

    /// The bytes of the whole match.
    pub fn span(&self) -> Range<usize> {
        self.spans.first().cloned().flatten().unwrap_or_default()
    }

    /// The text of each group, with `default` for one that took no part.
    pub fn groups(&self, default: &Value) -> impl Iterator<Item = Value> {
        (1..self.spans.len()).map(|index| self.group(index).map_or_else(|| default.clone(), Value::from))
    }

    /// What `findall` lists: the match, or its one group, or a tuple of its groups.
    pub fn summary(&self) -> Value {
        match self.spans.len() {
            count @ (1 | 2) => self.group(count - 1).unwrap_or_default().into(),
            _ => tuple(self.groups(&"".into())),
        }
    }

    /// Appends `template` with `\1` and `\g<name>` filled in.
    pub fn expand(&self, template: &str, out: &mut String) -> Result<()> {
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('\\') {
            let digits = after.bytes().take(2).take_while(u8::is_ascii_digit).count();
            let reference = after.strip_prefix("g<").and_then(|it| it.split_once('>'));
            let replacement;
            (replacement, rest) = match reference.or((digits > 0).then(|| after.split_at(digits))) {
                Some((name, rest)) => {
                    let key = name.parse::<usize>().map_or_else(|_| name.into(), Value::from);
                    (self.group(self.index(&key)?).unwrap_or_default(), rest)
                }
                None => simple_escape(after)?,
            };
            out.extend([before, replacement]);
            budget::check_text(out.len())?;
        }
        out.push_str(rest);
        Ok(())
    }

    fn group(&self, index: usize) -> Option<&str> {
        self.text.as_str()?.get(self.spans.get(index)?.clone()?)
    }

    /// The group that ended last, and of several the outermost.
    fn last_group(&self) -> Option<usize> {
        let ends =
            self.spans.iter().enumerate().skip(1).rev().filter_map(|(index, span)| Some((index, span.as_ref()?.end)));
        ends.max_by_key(|(_, end)| *end).map(|(index, _)| index)
    }

    fn index(&self, key: &Value) -> Result<usize> {
        let index = match key.as_str() {
            Some(name) => self.regex.capture_names().position(|it| it == Some(name)),
            None => key.as_usize().filter(|index| *index < self.spans.len()),
        };
        index.ok_or_else(|| fail(format!("The regular expression has no group {key:?}")))
    }

    /// Where a group starts and ends, in characters.
    fn bounds(&self, index: usize) -> [i64; 2] {
        let characters =
            |bytes| self.text.as_str().and_then(|text| text.get(..bytes)).map_or(0, |it| it.chars().count());
        self.spans[index].as_ref().map_or([-1, -1], |span| [span.start, span.end].map(|it| characters(it) as i64))
    }
}

/// What the escape at the start of `text` gives in a replacement, and the text after it.
fn simple_escape(text: &str) -> Result<(&str, &str)> {
    let replacement = match text.chars().next() {
        Some('n') => "\n",
        Some('t') => "\t",
        Some('r') => "\r",
        Some('\\') => "\\",
        Some(letter) if letter.is_ascii_alphabetic() => {
            return Err(fail(format!("Bad escape \\{letter} in a replacement")));
        }
        _ => return Ok(("\\", text)),
    };
    Ok((replacement, &text[1..]))
}

impl Object for Found {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str() {
            Some("lastindex") => Some(self.last_group().into()),
            Some("lastgroup") => {
                Some(self.last_group().and_then(|index| self.regex.capture_names().nth(index)?).into())
            }
            Some("string") => Some(self.text.clone()),
            _ => self.index(key).ok().map(|index| self.group(index).into()),
        }
    }

    fn call_method(self: &Arc<Self>, _: &mut State, name: &str, args: &[Value]) -> Result<Value> {
        let only = |parameter| bind(name, args, [parameter]).map(|[arg]| arg);
        let bounds = || self.index(&only("group")?.or(0)).map(|index| self.bounds(index));
        let group = |key: &Value| self.index(key).map(|index| Value::from(self.group(index)));
        Ok(match name {
            "group" if args.len() > 1 => tuple(args.iter().map(group).collect::<Result<Vec<_>>>()?),
            "group" => group(&only("group")?.or(0))?,
            "groups" => tuple(self.groups(&only("default")?.or(()))),
            "groupdict" => {
                let default = only("default")?.or(());
                let groups = self.regex.capture_names().skip(1).zip(self.groups(&default));
                dict(groups.filter_map(|(name, text)| Some((name?, text))))
            }
            "start" => bounds()?[0].into(),
            "end" => bounds()?[1].into(),
            "span" => tuple(bounds()?),
            "expand" => {
                let mut out = String::new();
                self.expand(only("template")?.str()?, &mut out)?;
                out.into()
            }
            _ => return Err(unknown_method()),
        })
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [start, end] = self.bounds(0);
        write!(f, "<re.Match object; span=({start}, {end}), match={:?}>", Value::from(self.group(0)))
    }
}
