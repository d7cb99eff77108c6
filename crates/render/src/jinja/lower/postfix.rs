//! Lowering what follows a value: attributes, items, calls, filters and tests.

use minijinja::machinery::Token;

use super::statement::LOOP_LENGTH;
use super::{Lowering, Mode};
use crate::jinja::error::fail;
use crate::jinja::native::{Marker, PIECES};
use crate::jinja::{Result, filters};

/// The most source text that is kept to say which value was undefined.
const LABEL_BYTES: usize = 80;

impl Lowering<'_> {
    /// A primary expression with its attributes, items and calls.
    pub(super) fn postfixed(&mut self) -> Result<()> {
        let start = self.tokens.position();
        let name = self.tokens.peek_name();
        self.primary()?;
        if name.is_some() && self.tokens.is_at(&Token::ParenOpen) {
            self.call_by_name(name == Some("loop"))?;
        }
        loop {
            let label = Some(self.tokens.text_since(start)).filter(|it| it.len() <= LABEL_BYTES).unwrap_or_default();
            match self.tokens.peek() {
                Some(Token::Dot) => self.attribute(label)?,
                Some(Token::BracketOpen) => self.subscript(label)?,
                Some(Token::ParenOpen) => self.call(label)?,
                _ => return Ok(()),
            }
        }
    }

    fn call_by_name(&mut self, recursive_loop: bool) -> Result<()> {
        self.put("(");
        if !recursive_loop {
            return self.arguments("");
        }
        self.nested(Self::primary)?;
        self.put("|_iterate)");
        Ok(())
    }

    fn access(&mut self, filter: &str, label: &str) -> Result<()> {
        self.catch_up();
        self.link(filter)?;
        self.put_string(label);
        Ok(())
    }

    fn attribute(&mut self, label: &str) -> Result<()> {
        self.tokens.advance();
        if matches!(self.tokens.peek(), Some(Token::Int(_))) {
            self.access("|_item(", label)?;
            let index = self.tokens.advance();
            self.put_all([",", index, ")"]);
            return Ok(());
        }
        let name = self.tokens.name()?;
        if label == "loop" && matches!(name, "length" | "revindex" | "revindex0") {
            self.unit.read.push(LOOP_LENGTH);
        }
        let called = self.tokens.is_at(&Token::ParenOpen);
        if label == "loop" && name == "last" {
            return self.link("|_is_last");
        }
        self.access(if called { "|_method(" } else { "|_attr(" }, label)?;
        self.put_all([",\"", name, "\""]);
        self.arguments(",")
    }

    /// `[key]`, or `[start:stop:step]`, which gives the filter three values.
    fn subscript(&mut self, label: &str) -> Result<()> {
        self.tokens.advance();
        self.access("|_item(", label)?;
        self.put(",");
        let starts_open = self.tokens.is_at(&Token::Colon);
        if starts_open {
            self.put("none")
        } else {
            self.tuple(Self::expression)?
        }
        if self.tokens.is_at(&Token::Colon) {
            self.slice_bound()?;
            self.slice_bound()?;
        }
        self.put(")");
        self.tokens.expect(&Token::BracketClose)
    }

    fn slice_bound(&mut self) -> Result<()> {
        self.put(",");
        if self.tokens.eat(&Token::Colon) && !matches!(self.tokens.peek(), Some(Token::Colon | Token::BracketClose)) {
            return self.expression();
        }
        self.put("none");
        Ok(())
    }

    fn call(&mut self, label: &str) -> Result<()> {
        self.access("|_call(", label)?;
        self.arguments(",")
    }

    /// The arguments in brackets, if there are any, and the bracket that ends the call in the code.
    fn arguments(&mut self, lead: &str) -> Result<()> {
        let called = self.tokens.eat(&Token::ParenOpen);
        if called {
            self.separated(&Token::ParenClose, lead, Self::argument)?;
        }
        self.put(")");
        if called {
            self.unit.call_end = self.offset();
        }
        Ok(())
    }

    fn argument(&mut self) -> Result<()> {
        let (before, after) = match (self.tokens.peek(), self.tokens.peek_at(1)) {
            (Some(Token::Mul), _) => ("*(", ")|list"),
            (Some(Token::Pow), _) => ("**(", ")|_keywords"),
            (Some(Token::Ident(_)), Some(Token::Assign)) => return self.keyword_argument(),
            _ => return self.expression(),
        };
        self.tokens.advance();
        self.put(before);
        self.expression()?;
        self.link(after)
    }

    fn keyword_argument(&mut self) -> Result<()> {
        let name = self.tokens.advance();
        self.tokens.advance();
        // minijinja reads these names as syntax even before an equals sign.
        let reserved = matches!(name, "not" | "none" | "None" | "true" | "True" | "false" | "False");
        self.put_all(if reserved { ["**{\"", name, "\":"] } else { ["", name, "="] });
        self.expression()?;
        self.put(if reserved { "}" } else { "" });
        Ok(())
    }

    pub(super) fn filters_and_tests(&mut self) -> Result<()> {
        loop {
            if self.tokens.eat(&Token::Pipe) {
                self.filter()?;
            } else if self.tokens.eat_word("is") {
                self.test()?;
            } else if self.tokens.is_at(&Token::ParenOpen) {
                self.call("")?;
            } else {
                return Ok(());
            }
        }
    }

    // Jinja lets a branch that is never taken name a filter that does not exist, so that is found out only on use.
    pub(super) fn filter(&mut self) -> Result<()> {
        self.catch_up();
        let name = self.tokens.name()?;
        self.link("|")?;
        if self.mode == Mode::Native && name.parse::<Marker>().is_ok() {
            self.unit.read.push(PIECES);
            self.put_all(["_mark(", PIECES, ",\"", name, "\""]);
            self.arguments(",")
        } else if filters::find(name).is_some() {
            self.put_all([name, "("]);
            self.arguments("")
        } else {
            self.put_all(["_filter(\"", name, "\""]);
            self.arguments(",")
        }
    }

    fn test(&mut self) -> Result<()> {
        let negated = self.tokens.eat_word("not");
        let name = self.tokens.name()?;
        self.link(if negated { "|_is_not(" } else { "|_is(" })?;
        self.put_all(["\"", name, "\""]);
        match self.tokens.peek() {
            Some(Token::Ident("is")) => return Err(fail("You cannot chain multiple tests with is")),
            Some(Token::Ident("and" | "or" | "if" | "else")) => {}
            Some(
                Token::Ident(_)
                | Token::Str(_)
                | Token::String(_)
                | Token::Int(_)
                | Token::Float(_)
                | Token::BracketOpen
                | Token::BraceOpen,
            ) => {
                self.put(",");
                self.nested(Self::postfixed)?;
                self.put(")");
                return Ok(());
            }
            _ => {}
        }
        self.arguments(",")
    }
}
