//! Rewriting Python's regular expressions for `fancy-regex`, where the two differ.

use std::fmt::Write;

/// The flags of `re`, with Python's numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flags(pub i64);

impl Flags {
    const ALL: [(&str, &str, i64); 6] = [
        ("I", "IGNORECASE", 2),
        ("M", "MULTILINE", 8),
        ("S", "DOTALL", 16),
        ("U", "UNICODE", 32),
        ("X", "VERBOSE", 64),
        ("A", "ASCII", 256),
    ];

    /// The number of the flag with this short or long name.
    pub fn named(name: &str) -> Option<i64> {
        Self::ALL.iter().find(|(short, long, _)| name == *short || name == *long).map(|flag| flag.2)
    }

    fn has(self, letter: char) -> bool {
        Self::named(&letter.to_uppercase().to_string()).is_some_and(|flag| self.0 & flag != 0)
    }
}

/// How much of the text a match must cover.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Anchor {
    Anywhere,
    Start,
    Whole,
}

/// `pattern` in `fancy-regex`'s syntax. Python's `$` also matches before a last line break, which needs the slower
/// engine, so it is written that way only for a text that `ends_with_line_break`.
pub fn translate(pattern: &str, flags: Flags, anchor: Anchor, ends_with_line_break: bool) -> String {
    let (flags, pattern) = with_inline_flags(flags, pattern);
    let mut out = String::from(if anchor == Anchor::Anywhere { "(?" } else { r"\A(?" });
    out.extend("imsx".chars().filter(|letter| flags.has(*letter)).chain([':']));
    let (mut rest, mut in_class) = (pattern, false);
    while let Some(character) = take(&mut rest) {
        match character {
            '\\' => escape(&mut out, take(&mut rest), in_class, flags),
            '[' if !in_class => {
                in_class = true;
                out.push_str(if skip(&mut rest, '^') { "[^" } else { "[" });
                out.push_str(if skip(&mut rest, ']') { r"\]" } else { "" });
            }
            ']' if in_class => {
                in_class = false;
                out.push(']');
            }
            '[' | '&' | '~' | ' ' | '#' if in_class => literal(&mut out, character),
            '-' if in_class && out.ends_with('-') => literal(&mut out, character),
            '{' if !in_class && !starts_with_repetition(rest) => literal(&mut out, character),
            '{' if !in_class && rest.starts_with(',') => out.push_str("{0"),
            '$' if !in_class && ends_with_line_break && !flags.has('m') => out.push_str(r"(?=\n?\z)"),
            _ => out.push(character),
        }
    }
    // The line break ends a comment.
    out.extend([if flags.has('x') { "\n)" } else { ")" }, if anchor == Anchor::Whole { r"\z" } else { "" }]);
    out
}

/// Moves flags such as a leading `(?im)` out of the pattern.
fn with_inline_flags(flags: Flags, pattern: &str) -> (Flags, &str) {
    let inline = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')')).and_then(|(letters, rest)| {
        let add = |all, letter: char| Some(all | Flags::named(&letter.to_uppercase().to_string())?);
        Some((Flags(letters.chars().try_fold(flags.0, add)?), rest))
    });
    inline.unwrap_or((flags, pattern))
}

fn take(rest: &mut &str) -> Option<char> {
    let character = rest.chars().next()?;
    *rest = &rest[character.len_utf8()..];
    Some(character)
}

fn skip(rest: &mut &str, wanted: char) -> bool {
    rest.starts_with(wanted) && take(rest).is_some()
}

fn starts_with_repetition(rest: &str) -> bool {
    let after = rest.trim_start_matches(|it: char| it.is_ascii_digit() || it == ',');
    after.len() < rest.len() && after.starts_with('}')
}

fn literal(out: &mut String, character: char) {
    // Writing to a string cannot fail.
    let _ = write!(out, r"\x{{{:x}}}", u32::from(character));
}

fn escape(out: &mut String, escaped: Option<char>, in_class: bool, flags: Flags) {
    match escaped {
        Some('Z') => out.push_str(r"\z"),
        Some('0') => literal(out, '\0'),
        Some('b') if in_class => literal(out, '\x08'),
        Some(class @ ('d' | 'D' | 's' | 'S' | 'w' | 'W')) if flags.has('a') => {
            let members = match class.to_ascii_lowercase() {
                'd' => "0-9",
                's' => r"\t-\r\x20",
                _ => "0-9A-Za-z_",
            };
            out.extend([if class.is_uppercase() { "[^" } else { "[" }, members, "]"]);
        }
        Some(other) if !other.is_ascii_alphanumeric() => literal(out, other),
        other => out.extend(std::iter::once('\\').chain(other)),
    }
}
