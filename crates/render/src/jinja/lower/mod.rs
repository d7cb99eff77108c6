//! Rewriting Jinja2 into the subset of minijinja's syntax that behaves the same.
//!
//! `{{ a.b + [1] }}` becomes `{{ a|_attr("a","b")|_add([1]|_list) }}`. The rewrite only appends, in the order of the
//! source, and pads with line breaks, so that an error in lowered code has the line of the text that it came from.
//! Names that start with `__` and filters that start with `_` are the engine's own: see `intrinsics`.

mod callable;
mod expression;
mod postfix;
mod statement;
mod tokens;

use minijinja::machinery::Token;
use siltstone_core::limits;

pub(super) use callable::Signature;
pub(super) use tokens::{Lexed, Tokens};

use super::error::fail;
use super::{Error, Result};

/// What kind of text is being lowered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Text,
    /// A YAML value, whose pieces of output are also kept as values.
    Native,
    /// One `macro`, `test` or `materialization` block.
    Macro,
}

/// A body in minijinja's syntax.
#[derive(Default)]
pub(super) struct Lowered {
    pub code: String,
    pub signature: Signature,
    /// The call blocks inside it, which the code refers to by position.
    pub closures: Vec<Lowered>,
}

/// Lowers `text`, or gives its first syntax error and the line of that.
pub(super) fn lower(text: &str, mode: Mode) -> std::result::Result<Lowered, (Error, usize)> {
    let lexed = Lexed::new(text);
    let tokens = lexed.tokens()?;
    let has_jumps = tokens.has_tag(&["break", "continue"]);
    let mut lowering = Lowering { tokens, mode, has_jumps, unit: Unit::default(), nesting: 0, chain: 0 };
    lowering.unit.lowered.code.reserve(text.len() * 3 / 2);
    let outcome = if mode == Mode::Macro { lowering.whole_macro() } else { lowering.body(&[]).map(drop) };
    match outcome {
        Ok(()) => Ok(lowering.unit.finish()),
        Err(error) => Err((error, lowering.tokens.line())),
    }
}

/// A recursive descent over Jinja2's grammar that writes as it reads.
struct Lowering<'a> {
    tokens: Tokens<'a>,
    mode: Mode,
    /// Whether there is a `break` or a `continue` anywhere.
    has_jumps: bool,
    unit: Unit<'a>,
    nesting: usize,
    /// How tall the expression or the run of `elif`s so far will be as a tree, which minijinja walks by recursion.
    chain: usize,
}

/// The body being written, and what is known of its names.
#[derive(Default)]
struct Unit<'a> {
    lowered: Lowered,
    line_breaks: usize,
    read: Vec<&'a str>,
    assigned: Vec<&'a str>,
    /// For each open `for`, how many `with`, `set` and `filter` blocks a `break` would have to leave.
    loops: Vec<usize>,
    /// Whether output goes to the result, and not into a variable or to a caller.
    captured: bool,
    /// The name that holds the innermost `loop`, when that is not `loop` itself.
    loop_alias: Option<&'static str>,
    /// Where the last call ended in the code, for a call block to add its `caller`.
    call_end: usize,
}

impl Unit<'_> {
    fn finish(mut self) -> Lowered {
        let signature = &mut self.lowered.signature;
        let [caller, kwargs, varargs] =
            ["caller", "kwargs", "varargs"].map(|name| self.read.contains(&name) && signature.position(name).is_none());
        (signature.uses_caller, signature.uses_kwargs, signature.uses_varargs) = (caller, kwargs, varargs);
        self.lowered
    }
}

impl<'a> Lowering<'a> {
    fn put(&mut self, code: &str) {
        self.unit.lowered.code.push_str(code);
    }

    fn put_all<const N: usize>(&mut self, parts: [&str; N]) {
        self.unit.lowered.code.extend(parts);
    }

    fn put_string(&mut self, text: &str) {
        let code = &mut self.unit.lowered.code;
        code.push('"');
        for character in text.chars() {
            match character {
                '"' | '\\' => code.extend(['\\', character]),
                '\n' => code.push_str("\\n"),
                _ => code.push(character),
            }
        }
        code.push('"');
    }

    fn offset(&self) -> usize {
        self.unit.lowered.code.len()
    }

    /// Brings the code down to the line of the next token. Only for use inside a tag.
    fn catch_up(&mut self) {
        while self.unit.line_breaks + 1 < self.tokens.line() {
            self.unit.line_breaks += 1;
            self.put("\n");
        }
    }

    /// Starts a tag in the code, on the right line.
    fn open_tag(&mut self, keyword: &str) {
        self.put("{% ");
        self.catch_up();
        self.put(keyword);
    }

    /// Reads the end of a tag that has a body, where Jinja allows a colon.
    fn end_of_opening_tag(&mut self) -> Result<()> {
        self.tokens.eat(&Token::Colon);
        self.tokens.expect(&Token::BlockEnd)
    }

    /// Lowers something that stands inside a bracket or a tag.
    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting >= limits::TEMPLATE_NESTING {
            return Err(fail(format!("Tags and brackets are nested over {} deep", limits::TEMPLATE_NESTING)));
        }
        self.nesting += 1;
        let outer_chain = std::mem::take(&mut self.chain);
        let lowered = lower(self)?;
        self.chain = self.chain.max(outer_chain);
        self.nesting -= 1;
        Ok(lowered)
    }

    /// Writes one more operator or filter.
    fn link(&mut self, code: &str) -> Result<()> {
        self.chain += 1;
        if self.chain > limits::TEMPLATE_CHAIN {
            return Err(fail(format!(
                "Over {} operators, filters or elifs follow one another",
                limits::TEMPLATE_CHAIN
            )));
        }
        self.put(code);
        Ok(())
    }
}
