//! The methods of Python's `str`. Positions count characters, not bytes.

use itertools::Itertools;

use super::access::clamp_index;
use super::format::{Align, braces, pad};
use super::{collect, dict, items, join, kept_list, tuple, type_name};
use crate::jinja::{Arg, Result, Value, bind, budget, fail, unknown_method};

#[rustfmt::skip]
pub(super) const METHODS: &[&str] = &[
    "capitalize", "casefold", "center", "count", "encode", "endswith", "expandtabs", "find", "format", "format_map",
    "index", "isalnum", "isalpha", "isascii", "isdecimal", "isdigit", "isidentifier", "islower", "isnumeric",
    "isprintable", "isspace", "istitle", "isupper", "join", "ljust", "lower", "lstrip", "maketrans", "partition",
    "removeprefix", "removesuffix", "replace", "rfind", "rindex", "rjust", "rpartition", "rsplit", "rstrip", "split",
    "splitlines", "startswith", "strip", "swapcase", "title", "translate", "upper", "zfill",
];

/// `text.name(args)`.
pub fn call_string_method(text: &str, name: &str, args: &[Value]) -> Result<Value> {
    budget::spend_text(text.len())?;
    let only = |parameter| bind(name, args, [parameter]).map(|[arg]| arg);
    Ok(match name {
        "lower" => text.to_lowercase().into(),
        "casefold" => text.to_uppercase().to_lowercase().into(),
        "upper" => text.to_uppercase().into(),
        "capitalize" => capitalize(text).into(),
        "title" => title(text).into(),
        "swapcase" => text.chars().map(|it| with_case(it, it.is_lowercase())).collect::<String>().into(),
        "strip" | "lstrip" | "rstrip" => strip(text, name, only("chars")?.optional_str()?).into(),
        "startswith" | "endswith" => has_affix(text, name, args)?.into(),
        "removeprefix" => text.strip_prefix(only("prefix")?.str()?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(only("suffix")?.str()?).unwrap_or(text).into(),
        "find" | "rfind" | "index" | "rindex" | "count" => search(text, name, args)?,
        "split" | "rsplit" => split(text, name, args)?,
        "splitlines" => kept_list(collect(lines(text, only("keepends")?.flag(false)).map(Value::from))?)?,
        "partition" | "rpartition" => partition(text, name, only("sep")?.str()?),
        "replace" => replace(text, args)?,
        "join" => join_strings(text, only("iterable")?.value()?)?,
        "format" => braces(text, args, None)?,
        "format_map" => braces(text, &[], Some(only("mapping")?.value()?))?,
        "ljust" | "rjust" | "center" => justify(text, name, args)?,
        "zfill" => pad(text, width(&only("width")?)?, '0', Align::AfterSign)?.into(),
        "expandtabs" => expand_tabs(text, only("tabsize")?.int_or(8)?)?,
        "maketrans" => translation_table(args)?,
        "translate" => translate(text, only("table")?.value()?)?,
        "encode" => Value::from_bytes(text.into()),
        _ => classify(text, name).ok_or_else(unknown_method)?.into(),
    })
}

fn classify(text: &str, name: &str) -> Option<bool> {
    let all = |class: fn(char) -> bool| !text.is_empty() && text.chars().all(class);
    let (lower, upper) = (text.contains(char::is_lowercase), text.contains(char::is_uppercase));
    Some(match name {
        "isalnum" => all(char::is_alphanumeric),
        "isalpha" => all(char::is_alphabetic),
        "isdecimal" | "isdigit" | "isnumeric" => all(char::is_numeric),
        "isspace" => all(char::is_whitespace),
        "isascii" => text.is_ascii(),
        "isprintable" => !text.contains(char::is_control),
        "isidentifier" => all(|it| it.is_alphanumeric() || it == '_') && !text.starts_with(char::is_numeric),
        "islower" => lower && !upper,
        "isupper" => upper && !lower,
        "istitle" => upper && title(text) == text,
        _ => return None,
    })
}

fn with_case(character: char, upper: bool) -> String {
    if upper { character.to_uppercase().collect() } else { character.to_lowercase().collect() }
}

/// The first character in upper case and the rest in lower.
pub fn capitalize(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().map(|first| with_case(first, true) + &characters.as_str().to_lowercase()).unwrap_or_default()
}

fn title(text: &str) -> String {
    let previous = std::iter::once(' ').chain(text.chars());
    previous
        .zip(text.chars())
        .map(|(before, it)| with_case(it, !before.is_lowercase() && !before.is_uppercase()))
        .collect()
}

fn strip<'a>(text: &'a str, name: &str, characters: Option<&str>) -> &'a str {
    let unwanted = |it: char| characters.map_or(it.is_whitespace(), |characters| characters.contains(it));
    match name {
        "lstrip" => text.trim_start_matches(unwanted),
        "rstrip" => text.trim_end_matches(unwanted),
        _ => text.trim_matches(unwanted),
    }
}

/// The part of `text` between two optional positions, and how many characters come before it.
fn window<'a>(text: &'a str, start: &Arg, end: &Arg) -> Result<(&'a str, usize)> {
    if start.optional().is_none() && end.optional().is_none() {
        return Ok((text, 0));
    }
    let length = text.chars().count();
    let (start, end) = (clamp_index(start.int_or(0)?, length), clamp_index(end.int_or(i64::MAX)?, length));
    let offset = |position| text.char_indices().nth(position).map_or(text.len(), |(offset, _)| offset);
    Ok((&text[offset(start)..offset(end.max(start))], start))
}

fn has_affix(text: &str, name: &str, args: &[Value]) -> Result<bool> {
    let [affix, start, end] = bind(name, args, ["affix", "start", "end"])?;
    let (text, _) = window(text, &start, &end)?;
    let has = |affix: &str| if name == "startswith" { text.starts_with(affix) } else { text.ends_with(affix) };
    if affix.value()?.is_tuple() {
        return Ok(items(affix.value()?)?.iter().filter_map(Value::as_str).any(has));
    }
    affix.str().map(has)
}

fn search(text: &str, name: &str, args: &[Value]) -> Result<Value> {
    let [part, start, end] = bind(name, args, ["sub", "start", "end"])?;
    let (part, (text, skipped)) = (part.str()?, window(text, &start, &end)?);
    if name == "count" {
        return Ok(text.matches(part).count().into());
    }
    match if name.starts_with('r') { text.rfind(part) } else { text.find(part) } {
        Some(offset) => Ok((skipped + text[..offset].chars().count()).into()),
        None if name.ends_with("find") => Ok((-1).into()),
        None => Err(fail("substring not found")),
    }
}

fn split(text: &str, name: &str, args: &[Value]) -> Result<Value> {
    let [separator, most] = bind(name, args, ["sep", "maxsplit"])?;
    let count = usize::try_from(most.int_or(-1)?).map_or(usize::MAX, |splits| splits + 1);
    let from_end = name == "rsplit";
    let mut parts = match separator.optional_str()? {
        Some("") => return Err(fail("empty separator")),
        Some(separator) if from_end => collect(text.rsplitn(count, separator))?,
        Some(separator) => collect(text.splitn(count, separator))?,
        None => collect(words(text, count, from_end))?,
    };
    if from_end {
        parts.reverse();
    }
    kept_list(parts.into_iter().map(Value::from).collect())
}

/// Up to `count` runs between spaces, of which the last takes all that is left.
fn words(mut rest: &str, count: usize, from_end: bool) -> impl Iterator<Item = &str> {
    (1..=count).map_while(move |number| {
        let text = if from_end { rest.trim_end() } else { rest.trim_start() };
        let cut = match from_end {
            _ if number == count => None,
            true => text.rsplit_once(char::is_whitespace).map(|(rest, word)| (word, rest)),
            false => text.split_once(char::is_whitespace),
        };
        let word;
        (word, rest) = cut.unwrap_or((text, ""));
        Some(word).filter(|word| !word.is_empty())
    })
}

/// Python's `splitlines`.
pub fn lines(mut rest: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let is_break = |it| matches!(it, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let (at, mark) = rest.match_indices(is_break).next().or((!rest.is_empty()).then_some((rest.len(), "")))?;
        let end = at + if rest[at..].starts_with("\r\n") { 2 } else { mark.len() };
        let line = &rest[..if keep_ends { end } else { at }];
        rest = &rest[end..];
        Some(line)
    })
}

fn partition(text: &str, name: &str, separator: &str) -> Value {
    let from_end = name == "rpartition";
    tuple(match if from_end { text.rsplit_once(separator) } else { text.split_once(separator) } {
        Some((before, after)) => [before, separator, after],
        None if from_end => ["", "", text],
        None => [text, "", ""],
    })
}

fn replace(text: &str, args: &[Value]) -> Result<Value> {
    let [old, new, count] = bind("replace", args, ["old", "new", "count"])?;
    let (old, new, count) = (old.str()?, new.str()?, usize::try_from(count.int_or(-1)?).unwrap_or(usize::MAX));
    if new.len() > old.len() {
        budget::spend_text(text.len() + text.matches(old).take(count).count() * (new.len() - old.len()))?;
    }
    Ok(text.replacen(old, new, count).into())
}

fn join_strings(separator: &str, iterable: &Value) -> Result<Value> {
    let parts = items(iterable)?;
    match parts.iter().find_position(|part| part.as_str().is_none()) {
        Some((index, part)) => Err(fail(format!("join() needs strings, but item {index} is {}", type_name(part)))),
        None => join(&parts, separator),
    }
}

fn width(width: &Arg) -> Result<usize> {
    Ok(width.int()?.try_into().unwrap_or(0))
}

fn justify(text: &str, name: &str, args: &[Value]) -> Result<Value> {
    let [size, fill] = bind(name, args, ["width", "fillchar"])?;
    let width = width(&size)?;
    let fill = fill.optional_str()?.unwrap_or(" ").chars().exactly_one().map_err(|_| fill.expected("one character"))?;
    let align = match name {
        "ljust" => Align::Left,
        "rjust" => Align::Right,
        _ if width % 2 == 1 => Align::CenterRight,
        _ => Align::Center,
    };
    pad(text, width, fill, align).map(Value::from)
}

fn expand_tabs(text: &str, size: i64) -> Result<Value> {
    let size = usize::try_from(size).unwrap_or(0);
    budget::spend_text(text.matches('\t').count().saturating_mul(size))?;
    let (mut out, mut column) = (String::new(), 0_usize);
    for character in text.chars() {
        let (shown, count) =
            if character == '\t' { (' ', column.checked_rem(size).map_or(0, |at| size - at)) } else { (character, 1) };
        out.extend(std::iter::repeat_n(shown, count));
        column = if matches!(character, '\n' | '\r') { 0 } else { column + count };
    }
    Ok(out.into())
}

fn translation_table(args: &[Value]) -> Result<Value> {
    let [from, to, removed] = bind("maketrans", args, ["x", "y", "z"])?;
    let code = |character: char| Value::from(u32::from(character));
    let Some(to) = to.optional_str()? else {
        let key = |key: Value| key.as_str().and_then(|it| it.chars().next()).map_or_else(|| key.clone(), code);
        return Ok(dict(super::pairs(from.value()?)?.map(|(from, to)| (key(from), to))));
    };
    let removed = removed.optional_str()?.unwrap_or_default().chars().map(|it| (code(it), ().into()));
    Ok(dict(collect(from.str()?.chars().map(code).zip(to.chars().map(code)).chain(removed))?))
}

fn translate(text: &str, table: &Value) -> Result<Value> {
    let mut out = String::new();
    for character in text.chars() {
        let replacement = table.get_item(&u32::from(character).into())?;
        match replacement.as_str() {
            Some(text) => out.push_str(text),
            None if replacement.is_undefined() => out.push(character),
            None => out.extend(u32::try_from(replacement).ok().and_then(char::from_u32)),
        }
        budget::check_text(out.len())?;
    }
    Ok(out.into())
}
