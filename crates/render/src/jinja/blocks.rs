//! Splitting a file into its top-level blocks, without parsing what is inside them.

use std::path::Path;

use memchr::memmem;
use siltstone_core::Diagnostic;

/// The tags that define something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum BlockKind {
    Macro,
    Test,
    DataTest,
    Materialization,
    Snapshot,
    Docs,
}

impl BlockKind {
    /// The blocks that a macro file may hold.
    pub const MACROS: &[Self] = &[Self::Macro, Self::Test, Self::DataTest, Self::Materialization];
}

/// One top-level block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block<'a> {
    pub kind: BlockKind,
    /// The name as written.
    pub name: &'a str,
    /// What follows the name in the opening tag, such as `(a, b=1)` or `, adapter='duckdb'`.
    pub arguments: &'a str,
    /// The block with both its tags, as [`super::Macro`] takes it.
    pub text: &'a str,
    /// The line on which `text` starts, counted from 1.
    pub line: usize,
    /// What is between the tags, less the space that `-%}` and `{%-` strip.
    pub body: &'a str,
    /// The line on which `body` starts.
    pub body_line: usize,
}

impl Block<'_> {
    /// The name by which templates call the block: `test_unique`, `materialization_view_default`.
    pub fn macro_name(&self) -> String {
        match self.kind {
            BlockKind::Test | BlockKind::DataTest => format!("test_{}", self.name),
            BlockKind::Materialization => format!("materialization_{}_{}", self.name, self.adapter()),
            BlockKind::Macro | BlockKind::Snapshot | BlockKind::Docs => self.name.to_owned(),
        }
    }

    /// The adapter that a materialization is for, or `default`.
    pub fn adapter(&self) -> &str {
        let value = self.arguments.split(',').find_map(|argument| {
            let (name, value) = argument.split_once('=')?;
            (name.trim() == "adapter").then_some(value)
        });
        value.map_or("default", |value| value.trim().trim_matches(['\'', '"']))
    }
}

/// The blocks of the given `kinds` in `text`. All else is skipped, as dbt skips it.
pub fn blocks<'a>(file: &Path, text: &'a str, kinds: &[BlockKind]) -> Result<Vec<Block<'a>>, Diagnostic> {
    split(text, kinds).map_err(|Fault { at, cause }| {
        Diagnostic::compilation(cause).in_file(file).quoting(text, Lines::new(text).at(at))
    })
}

struct Fault {
    at: usize,
    cause: String,
}

fn split<'a>(text: &'a str, kinds: &[BlockKind]) -> Result<Vec<Block<'a>>, Fault> {
    let mut scanner = Scanner { text, at: 0 };
    let mut lines = Lines::new(text);
    let mut blocks = Vec::new();
    let mut control = Vec::new();
    let mut open: Option<(BlockKind, Tag)> = None;
    while let Some(tag) = scanner.next_tag()? {
        follow_control_flow(&tag, &mut control)?;
        if let Some(kind) = tag.keyword.parse().ok().filter(|kind| kinds.contains(kind)) {
            if let Some((outer, _)) = open {
                let cause =
                    format!("Got nested tags: this {kind} starts before the {{% end{outer} %}} of the last one");
                return Err(tag.fault(cause));
            }
            if !control.is_empty() {
                let cause =
                    "Got a block definition inside control flow. All dbt block definitions must be at the top level";
                return Err(tag.fault(cause));
            }
            open = Some((kind, tag));
        } else if let Some((kind, first)) = open.take_if(|(_, first)| tag.closes(first.keyword)) {
            blocks.push(block(text, kind, &first, &tag, &mut lines)?);
        }
    }
    match open {
        Some((kind, tag)) => Err(tag.fault(format!("Reached EOF without finding a close tag for {kind}"))),
        None => Ok(blocks),
    }
}

fn follow_control_flow<'a>(tag: &Tag<'a>, control: &mut Vec<&'a str>) -> Result<(), Fault> {
    let unexpected =
        |but: String| Err(tag.fault(format!("Got an unexpected control flow end tag, got {} but {but}", tag.keyword)));
    match tag.keyword {
        "if" | "for" => control.push(tag.keyword),
        "endif" | "endfor" => match control.pop() {
            Some(opener) if tag.closes(opener) => {}
            Some(opener) => return unexpected(format!("expected end{opener} next")),
            None => return unexpected("nothing is open".to_owned()),
        },
        _ => {}
    }
    Ok(())
}

fn block<'a>(
    text: &'a str,
    kind: BlockKind,
    first: &Tag<'a>,
    last: &Tag,
    lines: &mut Lines,
) -> Result<Block<'a>, Fault> {
    let (name, arguments) = split_name(first.rest);
    if name.is_empty() {
        return Err(first.fault(format!("This {kind} block has no name")));
    }
    let inside = &text[first.end..last.start];
    let trimmed = if first.strips_after { inside.trim_start() } else { inside };
    Ok(Block {
        kind,
        name,
        arguments: arguments.trim(),
        text: &text[first.start..last.end],
        line: lines.at(first.start),
        body: if last.strips_before { trimmed.trim_end() } else { trimmed },
        body_line: lines.at(last.start - trimmed.len()),
    })
}

/// Splits the name at the start of `text`, after any space, from what follows.
fn split_name(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len()))
}

/// One `{% ... %}`.
struct Tag<'a> {
    keyword: &'a str,
    rest: &'a str,
    start: usize,
    end: usize,
    strips_before: bool,
    strips_after: bool,
}

impl Tag<'_> {
    fn closes(&self, opener: &str) -> bool {
        self.keyword.strip_prefix("end") == Some(opener)
    }

    fn fault(&self, cause: impl Into<String>) -> Fault {
        Fault { at: self.start, cause: cause.into() }
    }
}

/// Finds tags, and steps over comments, expressions, strings and raw blocks.
struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    fn next_tag(&mut self) -> Result<Option<Tag<'a>>, Fault> {
        let bytes = self.text.as_bytes();
        while let Some(offset) = memchr::memchr(b'{', &bytes[self.at..]) {
            let start = self.at + offset;
            self.at = match bytes.get(start + 1) {
                Some(b'#') => {
                    let end = memmem::find(&bytes[start + 2..], b"#}").ok_or_else(|| unclosed(start, "#}"))?;
                    start + end + 4
                }
                Some(b'{') => self.end_of_code(start, "}}")?,
                Some(b'%') if !keyword(&self.text[start + 2..]).0.is_empty() => {
                    let tag = self.tag(start)?;
                    self.at = if tag.keyword == "raw" { self.end_of_raw(&tag)? } else { tag.end };
                    return Ok(Some(tag));
                }
                _ => start + 1,
            };
        }
        Ok(None)
    }

    fn tag(&self, start: usize) -> Result<Tag<'a>, Fault> {
        let end = self.end_of_code(start, "%}")?;
        let inside = &self.text[start + 2..end - 2];
        let (keyword, rest) = keyword(inside);
        let rest = rest.trim_end_matches(['-', '+']);
        Ok(Tag {
            keyword,
            rest,
            start,
            end,
            strips_before: inside.starts_with('-'),
            strips_after: inside.ends_with('-'),
        })
    }

    /// The offset after the first `close` that is not inside a string.
    fn end_of_code(&self, start: usize, close: &str) -> Result<usize, Fault> {
        let bytes = self.text.as_bytes();
        let mut quote = None;
        let mut at = start + 2;
        while let Some(&byte) = bytes.get(at) {
            match (quote, byte) {
                (Some(_), b'\\') => at += 1,
                (Some(open), _) if open == byte => quote = None,
                (None, b'\'' | b'"') => quote = Some(byte),
                (None, b'}' | b'%') if bytes[at..].starts_with(close.as_bytes()) => return Ok(at + 2),
                _ => {}
            }
            at += 1;
        }
        Err(unclosed(start, close))
    }

    fn end_of_raw(&self, raw: &Tag) -> Result<usize, Fault> {
        let mut starts = memmem::find_iter(&self.text.as_bytes()[raw.end..], b"{%").map(|at| raw.end + at);
        let start = starts.find(|start| keyword(&self.text[start + 2..]).0 == "endraw");
        self.end_of_code(start.ok_or_else(|| unclosed(raw.start, "{% endraw %}"))?, "%}")
    }
}

fn keyword(inside_tag: &str) -> (&str, &str) {
    split_name(inside_tag.strip_prefix(['-', '+']).unwrap_or(inside_tag))
}

fn unclosed(at: usize, close: &str) -> Fault {
    Fault { at, cause: format!("Reached the end of the file, expected `{close}` to close what starts here") }
}

/// Line numbers for offsets that only grow, in one pass over the text.
struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: 1 }
    }

    fn at(&mut self, offset: usize) -> usize {
        self.line += memchr::memchr_iter(b'\n', &self.text[self.offset..offset]).count();
        self.offset = offset;
        self.line
    }
}
