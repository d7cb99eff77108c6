//! Lowering operators and literals, with Jinja2's precedence.

use minijinja::machinery::Token;

use super::Lowering;
use crate::jinja::Result;
use crate::jinja::value::Comparison;

impl Lowering<'_> {
    /// One expression, or several with commas between them, which make a tuple.
    pub(super) fn tuple(&mut self, item: fn(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.offset();
        item(self)?;
        if !self.tokens.is_at(&Token::Comma) {
            return Ok(());
        }
        self.unit.lowered.code.insert(start, '(');
        while self.tokens.eat(&Token::Comma) {
            self.put(",");
            if matches!(self.tokens.peek(), Some(Token::VariableEnd | Token::BlockEnd | Token::ParenClose)) {
                break;
            }
            item(self)?;
        }
        self.link(")|_tuple")
    }

    /// A whole expression, which may be `a if b else c`.
    pub(super) fn expression(&mut self) -> Result<()> {
        self.nested(|this| {
            this.or()?;
            while this.tokens.eat_word("if") {
                this.link(" if ")?;
                this.or()?;
                if this.tokens.eat_word("else") {
                    this.put(" else ");
                    this.expression()?;
                }
            }
            Ok(())
        })
    }

    /// An expression in a place where `if` means something else.
    pub(super) fn condition(&mut self) -> Result<()> {
        self.nested(Self::or)
    }

    fn or(&mut self) -> Result<()> {
        self.and()?;
        while self.tokens.eat_word("or") {
            self.link(" or ")?;
            self.and()?;
        }
        Ok(())
    }

    fn and(&mut self) -> Result<()> {
        self.not()?;
        while self.tokens.eat_word("and") {
            self.link(" and ")?;
            self.not()?;
        }
        Ok(())
    }

    fn not(&mut self) -> Result<()> {
        while self.tokens.eat_word("not") {
            self.link("not ")?;
        }
        self.comparison()
    }

    fn comparison(&mut self) -> Result<()> {
        self.sum()?;
        let mut opened = false;
        while let Some(comparison) = self.comparison_operator() {
            self.link(if opened { "," } else { "|_compare(" })?;
            self.unit.lowered.code.extend([char::from(b'0' + comparison as u8), ',']);
            self.sum()?;
            opened = true;
        }
        self.put(if opened { ")" } else { "" });
        Ok(())
    }

    fn comparison_operator(&mut self) -> Option<Comparison> {
        let comparison = match (self.tokens.peek()?, self.tokens.peek_at(1)) {
            (Token::Eq, _) => Comparison::Equal,
            (Token::Ne, _) => Comparison::NotEqual,
            (Token::Lt, _) => Comparison::Less,
            (Token::Lte, _) => Comparison::LessOrEqual,
            (Token::Gt, _) => Comparison::Greater,
            (Token::Gte, _) => Comparison::GreaterOrEqual,
            (Token::Ident("in"), _) => Comparison::In,
            (Token::Ident("not"), Some(Token::Ident("in"))) => {
                self.tokens.advance();
                Comparison::NotIn
            }
            _ => return None,
        };
        self.tokens.advance();
        Some(comparison)
    }

    fn sum(&mut self) -> Result<()> {
        self.binary(Self::concatenation, &[(Token::Plus, "|_add("), (Token::Minus, "|_subtract(")])
    }

    fn concatenation(&mut self) -> Result<()> {
        self.product()?;
        let mut opened = false;
        while self.tokens.eat(&Token::Tilde) {
            self.link(if opened { "," } else { "|_concat(" })?;
            self.product()?;
            opened = true;
        }
        self.put(if opened { ")" } else { "" });
        Ok(())
    }

    fn product(&mut self) -> Result<()> {
        const OPERATORS: &[(Token, &str)] = &[
            (Token::Mul, "|_multiply("),
            (Token::Div, "|_divide("),
            (Token::FloorDiv, "|_floor_divide("),
            (Token::Mod, "|_remainder("),
        ];
        self.binary(Self::power, OPERATORS)
    }

    fn power(&mut self) -> Result<()> {
        self.binary(Self::unary, &[(Token::Pow, "|_power(")])
    }

    fn binary(&mut self, operand: fn(&mut Self) -> Result<()>, operators: &[(Token, &str)]) -> Result<()> {
        operand(self)?;
        while let Some((_, filter)) = operators.iter().find(|(token, _)| self.tokens.eat(token)) {
            self.link(filter)?;
            operand(self)?;
            self.put(")");
        }
        Ok(())
    }

    // A sign binds more tightly than a filter: `-x|abs` is never negative.
    fn unary(&mut self) -> Result<()> {
        let mut signs = Vec::new();
        while matches!(self.tokens.peek(), Some(Token::Minus | Token::Plus)) {
            signs.push(if self.tokens.advance() == "-" { "|_negate" } else { "|_plus" });
        }
        self.postfixed()?;
        signs.into_iter().rev().try_for_each(|sign| self.link(sign))?;
        self.filters_and_tests()
    }

    /// A name, a literal, or something in brackets.
    pub(super) fn primary(&mut self) -> Result<()> {
        self.catch_up();
        if let Some(text) = self.tokens.string() {
            self.put_string(&text);
            return Ok(());
        }
        match self.tokens.peek() {
            Some(Token::Ident(_)) => self.variable(),
            Some(Token::Int(_) | Token::Int128(_) | Token::Float(_)) => {
                let number = self.tokens.advance();
                self.put(number);
                Ok(())
            }
            Some(Token::ParenOpen) => self.parenthesised(),
            Some(Token::BracketOpen) => self.collection(&Token::BracketClose, "]|_list", Self::expression),
            Some(Token::BraceOpen) => self.collection(&Token::BraceClose, "]|_dict", Self::entry),
            _ => Err(self.tokens.unexpected("an expression")),
        }
    }

    fn variable(&mut self) -> Result<()> {
        let mut name = self.tokens.name()?;
        if name == "loop" {
            name = self.unit.loop_alias.unwrap_or(name);
        }
        if !matches!(name, "true" | "True" | "false" | "False" | "none" | "None") {
            self.unit.read.push(name);
        }
        self.put(name);
        Ok(())
    }

    fn parenthesised(&mut self) -> Result<()> {
        self.tokens.advance();
        self.put("(");
        if !self.tokens.is_at(&Token::ParenClose) {
            self.tuple(Self::expression)?;
        }
        self.put(")");
        self.tokens.expect(&Token::ParenClose)
    }

    fn collection(&mut self, close: &Token, end: &str, item: fn(&mut Self) -> Result<()>) -> Result<()> {
        self.tokens.advance();
        self.put("[");
        self.separated(close, "", item)?;
        self.link(end)
    }

    fn entry(&mut self) -> Result<()> {
        self.expression()?;
        self.tokens.expect(&Token::Colon)?;
        self.put(",");
        self.expression()
    }

    /// Items with commas between them, and perhaps after the last, up to `close`. `lead` goes before the first.
    pub(super) fn separated(&mut self, close: &Token, lead: &str, item: fn(&mut Self) -> Result<()>) -> Result<()> {
        let mut separator = lead;
        while !self.tokens.eat(close) {
            self.put(separator);
            item(self)?;
            if !self.tokens.is_at(close) && !self.tokens.eat(&Token::Comma) {
                return Err(self.tokens.unexpected(&format!("`,` or {close}")));
            }
            separator = ",";
        }
        Ok(())
    }
}
