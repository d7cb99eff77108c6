//! minijinja's tokens, read as Jinja2 reads them: its line endings, its spaces and its escapes.

use std::borrow::Cow;
use std::mem::discriminant;

use minijinja::machinery::{Span, Token, tokenize};

use crate::jinja::error::fail;
use crate::jinja::{Error, Result};

/// A template's text, made ready for the tokenizer.
pub struct Lexed<'a> {
    text: Cow<'a, str>,
    /// The same offsets, with plain spaces for the no-break spaces that Jinja2 allows in a tag and minijinja does not.
    plain_spaces: Option<String>,
}

impl<'a> Lexed<'a> {
    pub fn new(text: &'a str) -> Self {
        let text: Cow<str> =
            if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() };
        let is_odd_space = |it: char| it.is_whitespace() && !it.is_ascii();
        let plain_spaces = (!text.is_ascii() && text.contains(is_odd_space)).then(|| {
            let plain = |it: char| if is_odd_space(it) { (' ', it.len_utf8()) } else { (it, 1) };
            text.chars().map(plain).flat_map(|(it, count)| std::iter::repeat_n(it, count)).collect()
        });
        Self { text, plain_spaces }
    }

    /// All the tokens, or the error and its line.
    pub fn tokens(&self) -> std::result::Result<Tokens<'_>, (Error, usize)> {
        let mut tokens: Vec<(Token, Span)> = Vec::with_capacity(32);
        for token in tokenize(self.plain_spaces.as_deref().unwrap_or(&self.text), false, Default::default()) {
            // The tokenizer reports what is left open at the end of the file. Where it starts is of more use.
            tokens.push(token.map_err(|error| (error, tokens.last().map_or(1, |(_, span)| span.end_line.into())))?);
        }
        Ok(Tokens { text: &self.text, tokens, next: 0 })
    }
}

/// A cursor over a template's tokens.
pub struct Tokens<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Span)>,
    next: usize,
}

impl<'a> Tokens<'a> {
    pub fn peek(&self) -> Option<&Token<'a>> {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> Option<&Token<'a>> {
        self.tokens.get(self.next + ahead).map(|(token, _)| token)
    }

    pub fn peek_name(&self) -> Option<&'a str> {
        match self.peek() {
            Some(Token::Ident(name)) => Some(name),
            _ => None,
        }
    }

    pub fn is_at(&self, kind: &Token) -> bool {
        self.peek().is_some_and(|token| discriminant(token) == discriminant(kind))
    }

    /// Steps over the next token, and gives it as it was written.
    pub fn advance(&mut self) -> &'a str {
        self.next += 1;
        self.text_since(self.next - 1)
    }

    pub fn eat(&mut self, kind: &Token) -> bool {
        let found = self.is_at(kind);
        self.next += usize::from(found);
        found
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.peek_name() == Some(word);
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, kind: &Token) -> Result<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.unexpected(&describe(kind))) }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let name = self.peek_name().ok_or_else(|| self.unexpected("a name"))?;
        self.next += 1;
        Ok(name)
    }

    /// The value of the string literal that comes next, with any that directly follow it.
    pub fn string(&mut self) -> Option<Cow<'a, str>> {
        let mut whole: Option<Cow<str>> = None;
        while matches!(self.peek(), Some(Token::Str(_) | Token::String(_))) {
            let quoted = self.advance();
            let part = unescape(&quoted[1..quoted.len() - 1]);
            match &mut whole {
                Some(start) => start.to_mut().push_str(&part),
                None => whole = Some(part),
            }
        }
        whole
    }

    pub fn position(&self) -> usize {
        self.next
    }

    /// Goes back to an earlier [`Self::position`], so that an error names its line.
    pub fn rewind(&mut self, position: usize) {
        self.next = position;
    }

    /// The text of the tokens read since `position`.
    pub fn text_since(&self, position: usize) -> &'a str {
        let spans = self.tokens.get(position..self.next).and_then(|read| Some((read.first()?.1, read.last()?.1)));
        spans
            .and_then(|(first, last)| self.text.get(first.start_offset as usize..last.end_offset as usize))
            .unwrap_or("")
    }

    /// The line of the next token, or of the last one at the end.
    pub fn line(&self) -> usize {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |(_, span)| span.start_line.into())
    }

    /// Whether any tag starts with one of `keywords`.
    pub fn has_tag(&self, keywords: &[&str]) -> bool {
        self.tokens
            .windows(2)
            .any(|pair| matches!(pair, [(Token::BlockStart, _), (Token::Ident(word), _)] if keywords.contains(word)))
    }

    pub fn unexpected(&self, expected: &str) -> Error {
        let found = self.peek().map_or("the end of the template".to_owned(), describe);
        fail(format!("Expected {expected}, but got {found}"))
    }
}

fn describe(token: &Token) -> String {
    match token {
        Token::Ident(name) => format!("'{name}'"),
        Token::BlockEnd => "`%}`".to_owned(),
        Token::VariableEnd => "`}}`".to_owned(),
        Token::Str(_) | Token::String(_) => "a string".to_owned(),
        Token::Int(_) | Token::Int128(_) | Token::Float(_) => "a number".to_owned(),
        other => other.to_string(),
    }
}

/// Resolves Python's escapes. A backslash before anything else stays, which regular expressions rely on.
fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let (character, length) = escape(after).unwrap_or((Some('\\'), 0));
        out.extend(character);
        rest = &after[length..];
    }
    (out + rest).into()
}

/// What the escape at the start of `text` stands for, and its length.
fn escape(text: &str) -> Option<(Option<char>, usize)> {
    let code = |start: usize, end: usize, radix: u32| {
        let character = char::from_u32(u32::from_str_radix(text.get(start..end)?, radix).ok()?)?;
        Some((Some(character), end))
    };
    let simple = match text.bytes().next()? {
        b'\n' => return Some((None, 1)),
        b'x' => return code(1, 3, 16),
        b'u' => return code(1, 5, 16),
        b'U' => return code(1, 9, 16),
        b'0'..=b'7' => return code(0, text.bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count(), 8),
        same @ (b'\\' | b'\'' | b'"') => same,
        b'a' => 0x07,
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        _ => return None,
    };
    Some((Some(simple.into()), 1))
}
