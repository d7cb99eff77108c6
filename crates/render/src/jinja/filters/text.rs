//! The filters for text. Each takes any value, and works on the text that it prints as.

use std::fmt::Write;

use itertools::Itertools;

use crate::jinja::value::{self, Dumps, Operator, call_string_method, lines};
use crate::jinja::{Arg, Args, Result, State, Value, ValueKind, bind, budget, dict, items, pairs, repr, to_str, tuple};

/// A filter that is one of `str`'s methods.
pub fn by_method(method: &str, args: &[Value]) -> Result<Value> {
    call_string_method(&to_str(&args[0])?, method, &args[1..])
}

fn stringified(value: &Value) -> Result<Value> {
    if value.kind() == ValueKind::String { Ok(value.clone()) } else { Ok(to_str(value)?.as_ref().into()) }
}

pub fn string(_: &mut State, args: &[Value]) -> Result<Value> {
    stringified(&args[0])
}

pub fn safe(_: &mut State, args: &[Value]) -> Result<Value> {
    Ok(Value::from_safe_string(to_str(&args[0])?.into_owned()))
}

pub fn center(_: &mut State, args: &[Value]) -> Result<Value> {
    by_method("center", &[args[0].clone(), bind("center", &args[1..], ["width"])?[0].or(80)])
}

pub fn replace(_: &mut State, args: &[Value]) -> Result<Value> {
    let [old, new, count] = bind("replace", &args[1..], ["old", "new", "count"])?;
    by_method("replace", &[args[0].clone(), stringified(old.value()?)?, stringified(new.value()?)?, count.or(())])
}

pub fn format(_: &mut State, args: &[Value]) -> Result<Value> {
    let values = Args::new(&args[1..]);
    let by_name = values.keywords().next().is_some();
    value::percent(
        &to_str(&args[0])?,
        &if by_name { dict(values.keywords()) } else { tuple(values.positional.to_vec()) },
    )
}

pub fn title(_: &mut State, args: &[Value]) -> Result<Value> {
    let text = to_str(&args[0])?;
    let words = text.split_inclusive(|it: char| it.is_whitespace() || "-({[<".contains(it));
    Ok(words.map(value::capitalize).collect::<String>().into())
}

/// Text as it is, or that many spaces.
fn indentation(width: &Value) -> Result<String> {
    let text = if width.as_str().is_some() { width.clone() } else { Operator::Multiply.apply(&" ".into(), width)? };
    Ok(text.to_string())
}

pub fn indent(_: &mut State, args: &[Value]) -> Result<Value> {
    let [width, first, blank] = bind("indent", &args[1..], ["width", "first", "blank"])?;
    let (indentation, text) = (indentation(&width.or(4))?, to_str(&args[0])? + "\n");
    let mut out = String::new();
    for (index, line) in lines(&text, false).enumerate() {
        let indented = if index == 0 { first.flag(false) } else { blank.flag(false) || !line.is_empty() };
        out.extend([if index == 0 { "" } else { "\n" }, if indented { &indentation } else { "" }, line]);
        budget::check_text(out.len())?;
    }
    budget::spend_text(out.len()).map(|()| out.into())
}

fn count(arg: &Arg, default: i64) -> Result<usize> {
    arg.int_or(default)?.try_into().map_err(|_| arg.expected("a number that is not negative"))
}

pub fn truncate(_: &mut State, args: &[Value]) -> Result<Value> {
    let [length, mid_word, end, leeway] = bind("truncate", &args[1..], ["length", "killwords", "end", "leeway"])?;
    let (text, length, end) = (to_str(&args[0])?, count(&length, 255)?, end.optional_str()?.unwrap_or("..."));
    if text.chars().count() <= length + count(&leeway, 5)? {
        return Ok(text.as_ref().into());
    }
    let kept: String = text.chars().take(length.saturating_sub(end.chars().count())).collect();
    let kept = kept.rsplit_once(' ').filter(|_| !mid_word.flag(false)).map_or(kept.as_str(), |(words, _)| words);
    Ok(format!("{kept}{end}").into())
}

pub fn word_count(_: &mut State, args: &[Value]) -> Result<Value> {
    Ok(to_str(&args[0])?
        .split(|it: char| !it.is_alphanumeric() && it != '_')
        .filter(|it| !it.is_empty())
        .count()
        .into())
}

pub fn word_wrap(_: &mut State, args: &[Value]) -> Result<Value> {
    let [width, break_words, line_end, break_hyphens] =
        bind("wordwrap", &args[1..], ["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let (text, width) = (to_str(&args[0])?, count(&width, 79)?.max(1));
    let mut wrapped = Vec::new();
    for paragraph in lines(&text, false) {
        wrapped.extend(wrap(paragraph, width, break_words.flag(true), break_hyphens.flag(true))?);
        budget::check_items(wrapped.len())?;
    }
    value::join(&wrapped, line_end.optional_str()?.unwrap_or("\n"))
}

fn wrap(paragraph: &str, width: usize, break_words: bool, break_hyphens: bool) -> Result<Vec<Value>> {
    let (mut done, mut line, mut length) = (Vec::new(), String::new(), 0);
    for word in paragraph.split_inclusive(|it: char| it.is_whitespace() || break_hyphens && it == '-') {
        let size = word.trim_end().chars().count();
        let broken = break_words && size > width;
        for (index, character) in word.chars().enumerate() {
            let full =
                if broken { length >= width && index < size } else { index == 0 && size > 0 && length + size > width };
            if full && length > 0 {
                done.push(std::mem::take(&mut line).trim_end().into());
                budget::check_items(done.len())?;
                length = 0;
            }
            line.push(character);
            length += 1;
        }
    }
    done.push(line.trim_end().into());
    Ok(done)
}

/// Writes JSON that is safe inside a page, with its keys in order.
pub fn to_json(_: &mut State, args: &[Value]) -> Result<Value> {
    let indent = bind("tojson", &args[1..], ["indent"])?[0].optional().map(indentation).transpose()?;
    let json = Dumps { sort_keys: true, indent }.text(&args[0])?;
    escaped(json, &[('<', "\\u003c"), ('>', "\\u003e"), ('&', "\\u0026"), ('\'', "\\u0027")])
}

pub fn pretty(_: &mut State, args: &[Value]) -> Result<Value> {
    repr(&with_sorted_keys(&args[0])?).map(Value::from)
}

fn with_sorted_keys(value: &Value) -> Result<Value> {
    budget::nested(|| match value.kind() {
        ValueKind::Map => {
            let keys = value::sort_by_key(items(value)?, |key| Ok(key.clone()), false)?;
            let entry = |key: Value| Ok((key.clone(), with_sorted_keys(&value.get_item(&key)?)?));
            keys.into_iter().map(entry).collect::<Result<Vec<_>>>().map(dict)
        }
        ValueKind::Seq if !value.is_tuple() => {
            value::kept_list(items(value)?.iter().map(with_sorted_keys).try_collect()?)
        }
        _ => Ok(value.clone()),
    })
}

const ENTITIES: &[(char, &str)] = &[('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];

fn escaped(mut text: String, replacements: &[(char, &str)]) -> Result<Value> {
    for (character, replacement) in replacements {
        budget::spend_text(text.len() + text.matches(*character).count() * replacement.len())?;
        text = text.replace(*character, replacement);
    }
    Ok(Value::from_safe_string(text))
}

pub fn escape(state: &mut State, args: &[Value]) -> Result<Value> {
    if args[0].is_safe() { Ok(args[0].clone()) } else { force_escape(state, args) }
}

pub fn force_escape(_: &mut State, args: &[Value]) -> Result<Value> {
    escaped(to_str(&args[0])?.into_owned(), ENTITIES)
}

pub fn strip_tags(_: &mut State, args: &[Value]) -> Result<Value> {
    let without = |text: &str, open: &str, close: &str| {
        let (mut out, mut rest) = (String::new(), text);
        while let Some((before, (_, after))) = rest.split_once(open).and_then(|(a, b)| Some((a, b.split_once(close)?)))
        {
            out += before;
            rest = after;
        }
        out + rest
    };
    let text = without(&without(&to_str(&args[0])?, "<!--", "-->"), "<", ">").split_whitespace().join(" ");
    let entities = [('"', "&quot;"), ('\u{a0}', "&nbsp;")].iter().chain(ENTITIES.iter().rev());
    Ok(entities.fold(text, |text, (character, entity)| text.replace(entity, &character.to_string())).into())
}

pub fn xml_attributes(state: &mut State, args: &[Value]) -> Result<Value> {
    let leading_space = bind("xmlattr", &args[1..], ["autospace"])?[0].flag(true);
    let mut out = String::new();
    for (name, value) in pairs(&args[0])?.filter(|(_, value)| !value.is_none() && !value.is_undefined()) {
        write!(out, " {}=\"{}\"", escape(state, &[name])?, escape(state, &[value])?)?;
        budget::check_text(out.len())?;
    }
    Ok(if leading_space { &out } else { out.trim_start() }.into())
}

pub fn url_encode(_: &mut State, args: &[Value]) -> Result<Value> {
    let entries = match args[0].kind() {
        ValueKind::Map => pairs(&args[0])?.map(Value::from).collect(),
        ValueKind::Seq | ValueKind::Iterable => items(&args[0])?,
        _ => return Ok(percent_encoded(&args[0], "/")?.into()),
    };
    let part =
        |entry: &Value, side| percent_encoded(&entry.get_item_by_index(side)?, " ").map(|it| it.replace(' ', "+"));
    let parameter = |entry| Ok(format!("{}={}", part(entry, 0)?, part(entry, 1)?).into());
    value::join(&entries.iter().map(parameter).collect::<Result<Vec<_>>>()?, "&")
}

fn percent_encoded(value: &Value, kept: &str) -> Result<String> {
    let mut out = String::new();
    for byte in to_str(value)?.bytes() {
        let plain = byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) || kept.as_bytes().contains(&byte);
        if plain { out.push(byte.into()) } else { write!(out, "%{byte:02X}")? }
    }
    budget::convert_text(out.len()).map(|()| out)
}
