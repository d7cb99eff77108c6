//! Lowering text, output and control tags.

use minijinja::machinery::Token;

use super::{Lowering, Mode};
use crate::jinja::Result;
use crate::jinja::error::fail;
use crate::jinja::native::PIECES;

/// Stands among the names read when a loop needs to know its length.
pub(super) const LOOP_LENGTH: &str = "loop.length";

impl<'a> Lowering<'a> {
    /// Lowers up to a tag that starts with one of `ends`, and gives that word. With no `ends`, lowers all that is left.
    pub(super) fn body(&mut self, ends: &[&str]) -> Result<&'a str> {
        let start = self.tokens.position();
        while self.tokens.peek().is_some() {
            let outer_chain = std::mem::take(&mut self.chain);
            if self.tokens.eat(&Token::VariableStart) {
                self.output(&Token::VariableEnd)?;
            } else if !self.tokens.eat(&Token::BlockStart) {
                self.text();
            } else if self.tokens.peek_name().is_some_and(|word| ends.contains(&word)) {
                self.chain = outer_chain;
                return self.tokens.name();
            } else {
                self.nested(|this| this.statement(ends))?;
            }
            self.chain = self.chain.max(outer_chain);
        }
        let Some(end) = ends.last() else { return Ok("") };
        self.tokens.rewind(start.saturating_sub(1));
        Err(fail(format!("Unexpected end of template: this block has no {{% {end} %}}")))
    }

    /// Lowers up to the tag `end`, and reads that.
    pub(super) fn body_until(&mut self, end: &str) -> Result<()> {
        self.body(&[end])?;
        self.tokens.expect(&Token::BlockEnd)
    }

    fn text(&mut self) {
        let text = self.tokens.advance();
        // As a string, text cannot be taken for a tag, and counts towards the limit on output each time round a loop.
        if self.keeps_pieces() || !self.unit.loops.is_empty() || text.contains('{') {
            self.put("{{ ");
            self.put_string(text);
            self.end_output();
        } else {
            self.unit.line_breaks += memchr::memchr_iter(b'\n', text.as_bytes()).count();
            self.put(text);
        }
    }

    fn output(&mut self, end: &Token) -> Result<()> {
        let names_read = self.unit.read.len();
        self.put(if self.keeps_pieces() { "{{ (" } else { "{{ " });
        self.tuple(Self::expression)?;
        if self.keeps_pieces() {
            // Jinja turns a constant into text as it compiles, even where it would keep any other value.
            self.put(if self.unit.read.len() == names_read { ")|string" } else { ")" });
        }
        self.end_output();
        self.tokens.expect(end)
    }

    pub(super) fn end_output(&mut self) {
        if self.keeps_pieces() {
            self.put_all(["|_piece(", PIECES, ")"]);
        }
        self.put(" }}");
    }

    fn keeps_pieces(&self) -> bool {
        self.mode == Mode::Native && !self.unit.captured
    }

    fn statement(&mut self, ends: &[&str]) -> Result<()> {
        match self.tokens.name()? {
            "if" => self.branches(),
            "for" => self.for_loop(),
            "set" => self.set(),
            "with" => self.with(),
            "filter" => self.filter_block(),
            "call" => self.call_block(),
            "print" => self.output(&Token::BlockEnd),
            "do" => {
                self.open_tag("set __ = ");
                self.tuple(Self::expression)?;
                self.put(" %}");
                self.tokens.expect(&Token::BlockEnd)
            }
            jump @ ("break" | "continue") => self.jump(jump),
            keyword @ ("macro" | "test" | "materialization" | "docs") => self.inner_macro(keyword),
            keyword @ ("include" | "import" | "from" | "extends" | "block" | "autoescape") => {
                Err(fail(format!("The tag '{keyword}' is not supported. To share SQL between files, write a macro")))
            }
            keyword => {
                let open = ends.last().map(|end| format!(" The innermost open block ends with '{end}'."));
                Err(fail(format!("Encountered unknown tag '{keyword}'.{}", open.unwrap_or_default())))
            }
        }
    }

    fn branches(&mut self) -> Result<()> {
        let mut keyword = "if";
        while keyword == "if" || keyword == "elif" {
            self.open_tag(keyword);
            self.link(" ")?;
            self.tuple(Self::condition)?;
            self.end_of_opening_tag()?;
            self.put(" %}");
            keyword = self.body(&["elif", "else", "endif"])?;
        }
        self.otherwise(keyword, "endif")
    }

    /// Lowers the `else` part if `keyword` starts one, and the closing tag.
    fn otherwise(&mut self, keyword: &str, end: &str) -> Result<()> {
        if keyword == "else" {
            self.end_of_opening_tag()?;
            self.put("{% else %}");
            self.body(&[end])?;
        }
        self.put_all(["{% ", end, " %}"]);
        self.tokens.expect(&Token::BlockEnd)
    }

    fn for_loop(&mut self) -> Result<()> {
        self.open_tag("for ");
        let targets = self.targets()?;
        if !self.tokens.eat_word("in") {
            return Err(self.tokens.unexpected("'in'"));
        }
        self.put_all([&targets, " in ("]);
        self.tuple(Self::condition)?;
        self.put(")|_iterate");
        let tested = self.tokens.eat_word("if");
        if tested {
            self.loop_test(&targets)?;
        }
        let (after_test, names_read) = (self.offset(), self.unit.read.len());
        let recursive = self.tokens.eat_word("recursive");
        if recursive && tested {
            return Err(fail("A recursive loop with a test is not supported. Put an {% if %} inside the loop"));
        }
        self.put(if recursive { " recursive %}" } else { " %}" });
        self.end_of_opening_tag()?;

        self.unit.assigned.push("loop");
        self.unit.loops.push(0);
        let outer_alias = self.unit.loop_alias.take();
        let keyword = self.body(&["else", "endfor"])?;
        self.unit.loop_alias = outer_alias;
        self.unit.loops.pop();
        if tested && self.unit.read[names_read..].contains(&LOOP_LENGTH) {
            self.unit.lowered.code.insert_str(after_test, "|list");
        }
        self.otherwise(keyword, "endfor")
    }

    /// The names that a tag assigns to, such as `a, (b, c)`.
    fn targets(&mut self) -> Result<String> {
        let mut targets = String::new();
        loop {
            if self.tokens.eat(&Token::ParenOpen) {
                targets += &format!("({})", self.nested(Self::targets)?);
                self.tokens.expect(&Token::ParenClose)?;
            } else {
                let name = self.tokens.name()?;
                self.unit.assigned.push(name);
                targets += name;
            }
            if !self.tokens.eat(&Token::Comma) {
                return Ok(targets);
            }
            targets += ",";
            if matches!(self.tokens.peek(), Some(Token::ParenClose | Token::Ident("in"))) {
                return Ok(targets);
            }
        }
    }

    fn set(&mut self) -> Result<()> {
        let (before, after) = if matches!(self.tokens.peek_at(1), Some(Token::Dot)) {
            let namespace = self.tokens.name()?;
            self.tokens.advance();
            self.unit.read.push(namespace);
            (format!("set __ = {namespace}|_assign(\"{}\",", self.tokens.name()?), ") %}")
        } else {
            (format!("set {} = ", self.targets()?), " %}")
        };
        if self.tokens.eat(&Token::Assign) {
            self.open_tag(&before);
            self.tuple(Self::expression)?;
            self.tokens.expect(&Token::BlockEnd)?;
        } else {
            self.open_tag("set __text|_captured");
            self.capture("endset")?;
            self.put_all(["{% ", &before, "__text"]);
        }
        self.put(after);
        Ok(())
    }

    fn filter_block(&mut self) -> Result<()> {
        self.open_tag("set __text|_captured");
        self.filter()?;
        self.capture("endfilter")?;
        self.put("{{ __text");
        self.end_output();
        Ok(())
    }

    /// The rest of a block whose text goes through filters and into `__text`.
    fn capture(&mut self, end: &str) -> Result<()> {
        while self.tokens.eat(&Token::Pipe) {
            self.filter()?;
        }
        self.put(" %}{% with %}");
        let was_captured = std::mem::replace(&mut self.unit.captured, true);
        self.scope(end, "{% endwith %}{% endset %}")?;
        self.unit.captured = was_captured;
        Ok(())
    }

    fn with(&mut self) -> Result<()> {
        // All the values are worked out before any of the names is set.
        let mut names = Vec::new();
        self.open_tag("with __ = [");
        while !matches!(self.tokens.peek(), Some(Token::BlockEnd | Token::Colon)) {
            if !names.is_empty() {
                self.tokens.expect(&Token::Comma)?;
            }
            names.push(format!("({}),", self.targets()?));
            self.tokens.expect(&Token::Assign)?;
            self.expression()?;
            self.put(",");
        }
        self.put("] %}");
        if !names.is_empty() {
            self.put_all(["{% set (", &names.concat(), ") = __ %}"]);
        }
        self.scope("endwith", "{% endwith %}")
    }

    /// The body of a block with names of its own, and then `closing`.
    ///
    /// minijinja cannot jump out of such a block. So its body becomes a loop of one turn, which a `break` or `continue`
    /// leaves after noting which it was, and the real jump follows the block.
    fn scope(&mut self, end: &str, closing: &str) -> Result<()> {
        self.end_of_opening_tag()?;
        let Some(open_scopes) = self.unit.loops.last_mut().filter(|_| self.has_jumps) else {
            self.body_until(end)?;
            self.put(closing);
            return Ok(());
        };
        *open_scopes += 1;
        let outermost = *open_scopes == 1;
        if outermost {
            self.unit.assigned.push("__loop");
            self.put("{% set __loop = loop %}");
        }
        self.put("{% for __ in [0] %}");
        let outer_alias = self.unit.loop_alias.replace("__loop");
        self.body_until(end)?;
        self.unit.loop_alias = outer_alias;
        self.unit.loops.last_mut().into_iter().for_each(|open_scopes| *open_scopes -= 1);
        self.put_all(["{% endfor %}", closing]);
        self.put(if outermost {
            r#"{% set __ = true|_jumped %}{% if __ == "break" %}{% break %}{% elif __ %}{% continue %}{% endif %}"#
        } else {
            "{% if false|_jumped %}{% break %}{% endif %}"
        });
        Ok(())
    }

    fn jump(&mut self, keyword: &str) -> Result<()> {
        match self.unit.loops.last().copied() {
            None => return Err(fail(format!("'{keyword}' stands outside a loop"))),
            Some(0) => self.put_all(["{% ", keyword, " %}"]),
            Some(_) => self.put_all(["{% set __ = \"", keyword, "\"|_jump %}{% break %}"]),
        }
        self.tokens.expect(&Token::BlockEnd)
    }
}
