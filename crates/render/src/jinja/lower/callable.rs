//! Lowering macros and call blocks, each into a body of its own with a signature.

use std::collections::HashSet;

use itertools::Itertools;
use minijinja::machinery::Token;

use super::{Lowering, Unit};
use crate::jinja::error::fail;
use crate::jinja::frame::OMITTED;
use crate::jinja::{Result, Value};

/// How a body is called.
#[derive(Debug, Default)]
pub struct Signature {
    /// The macro's name. Templates and call blocks have none.
    pub name: Option<String>,
    pub parameters: Vec<Parameter>,
    /// The variables that a call block takes from the body around it.
    pub captures: Vec<String>,
    pub uses_caller: bool,
    pub uses_kwargs: bool,
    pub uses_varargs: bool,
}

/// One of a macro's parameters.
#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    /// A default that is a plain literal. The body's first lines work out any other.
    pub constant_default: Option<Value>,
}

impl Signature {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name)
    }
}

impl<'a> Lowering<'a> {
    /// A text that is one macro, whose body becomes the whole result.
    pub(super) fn whole_macro(&mut self) -> Result<()> {
        self.tokens.eat(&Token::TemplateData(""));
        self.tokens.expect(&Token::BlockStart)?;
        let keyword = self.tokens.name()?;
        self.definition(keyword)
    }

    /// A macro inside another template. dbt stores it under a prefixed name, so it does not shadow a project's macro.
    pub(super) fn inner_macro(&mut self, keyword: &str) -> Result<()> {
        let outer = self.swap_unit(self.inner_unit());
        self.definition(keyword)?;
        let name = self.unit.lowered.signature.name.clone().unwrap_or_default();
        self.close_closure(outer);
        let index = self.unit.lowered.closures.len() - 1;
        self.put(&format!("{{% set dbt_macro__{name} = {index}|_closure %}}"));
        Ok(())
    }

    fn definition(&mut self, keyword: &str) -> Result<()> {
        let prefix = match keyword {
            "test" | "data_test" => "test_",
            "materialization" => "materialization_",
            _ => "",
        };
        self.unit.lowered.signature.name = Some(format!("{prefix}{}", self.tokens.name()?));
        match keyword {
            "materialization" => self.materialization_options()?,
            "docs" => {}
            _ => self.parameters()?,
        }
        self.end_of_opening_tag()?;
        self.body_until(&format!("end{keyword}"))
    }

    fn materialization_options(&mut self) -> Result<()> {
        while self.tokens.eat(&Token::Comma) {
            match self.tokens.peek_name() {
                Some("default") => drop(self.tokens.advance()),
                Some("supported_languages") => self.parameter()?,
                Some("adapter") => {
                    self.tokens.advance();
                    self.tokens.expect(&Token::Assign)?;
                    self.tokens.string().ok_or_else(|| self.tokens.unexpected("the adapter's name in quotes"))?;
                }
                _ => return Err(self.tokens.unexpected("'default', 'adapter' or 'supported_languages'")),
            }
        }
        Ok(())
    }

    fn parameters(&mut self) -> Result<()> {
        self.tokens.expect(&Token::ParenOpen)?;
        while !self.tokens.eat(&Token::ParenClose) {
            self.parameter()?;
            if !self.tokens.is_at(&Token::ParenClose) {
                self.tokens.expect(&Token::Comma)?;
            }
        }
        Ok(())
    }

    fn parameter(&mut self) -> Result<()> {
        let name = self.tokens.name()?;
        if self.tokens.eat(&Token::Colon) {
            self.skip_annotation()?;
        }
        let mut constant_default = None;
        if self.tokens.eat(&Token::Assign) {
            constant_default = self.constant();
            if constant_default.is_none() {
                let position = self.unit.lowered.signature.parameters.len();
                self.open_tag(&format!("if {OMITTED}{position} %}}{{% set {name} = "));
                self.expression()?;
                self.put(" %}{% endif %}");
                self.unit.assigned.push(name);
            }
        }
        self.unit.lowered.signature.parameters.push(Parameter { name: name.to_owned(), constant_default });
        Ok(())
    }

    /// Reads a default that is one literal.
    fn constant(&mut self) -> Option<Value> {
        if !matches!(self.tokens.peek_at(1)?, Token::Comma | Token::ParenClose) {
            return None;
        }
        let value = match self.tokens.peek()? {
            Token::Ident("none" | "None") => ().into(),
            Token::Ident("true" | "True") => true.into(),
            Token::Ident("false" | "False") => false.into(),
            Token::Int(number) => (*number).into(),
            _ => return self.tokens.string().map(|text| text.as_ref().into()),
        };
        self.tokens.advance();
        Some(value)
    }

    /// Steps over a type such as `dict[str, int]`, which dbt accepts and does not check.
    fn skip_annotation(&mut self) -> Result<()> {
        self.tokens.name()?;
        if self.tokens.eat(&Token::BracketOpen) {
            while !self.tokens.eat(&Token::BracketClose) {
                self.nested(Self::skip_annotation)?;
                self.tokens.eat(&Token::Comma);
            }
        }
        Ok(())
    }

    /// `{% call f(x) %}` becomes `{{ f(x, caller=<the block>) }}`.
    pub(super) fn call_block(&mut self) -> Result<()> {
        let mut outer = self.swap_unit(self.inner_unit());
        if self.tokens.is_at(&Token::ParenOpen) {
            self.parameters()?;
        }
        let inner = self.swap_unit(outer);
        self.put("{{ ");
        self.expression()?;
        if self.unit.call_end != self.offset() {
            return Err(fail("A call block needs a call, such as {% call statement('main') %}"));
        }
        self.unit.lowered.code.pop();
        let comma = if self.unit.lowered.code.ends_with('(') { "" } else { "," };
        self.put(&format!("{comma}caller={}|_closure)|_called", self.unit.lowered.closures.len()));
        self.end_output();
        self.end_of_opening_tag()?;

        outer = self.swap_unit(inner);
        self.body_until("endcall")?;
        self.close_closure(outer);
        Ok(())
    }

    /// The `if` of a `for`. minijinja would test every item before the first turn. Jinja2 tests each as it comes to it,
    /// so that the body can change the outcome, and so the test becomes a closure that prints something if it holds.
    pub(super) fn loop_test(&mut self, targets: &str) -> Result<()> {
        let outer = self.swap_unit(self.inner_unit());
        self.unit.lowered.signature.parameters.push(Parameter { name: "__item".to_owned(), constant_default: None });
        self.open_tag("set ");
        self.put_all([targets, " = __item %}{% if ("]);
        self.expression()?;
        self.put(") %}1{% endif %}");
        self.close_closure(outer);
        self.put(&format!("|_where({}|_closure)", self.unit.lowered.closures.len() - 1));
        Ok(())
    }

    fn inner_unit(&self) -> Unit<'a> {
        Unit { captured: true, loop_alias: self.unit.loop_alias, ..Unit::default() }
    }

    fn swap_unit(&mut self, unit: Unit<'a>) -> Unit<'a> {
        std::mem::replace(&mut self.unit, unit)
    }

    /// Goes back to `outer`, and makes the body just lowered its newest closure.
    fn close_closure(&mut self, outer: Unit<'a>) {
        let mut inner = self.swap_unit(outer);
        let assigned: HashSet<_> = self.unit.assigned.iter().collect();
        let captures = inner.read.iter().filter(|name| assigned.contains(name)).unique();
        inner.lowered.signature.captures = captures.map(|name| (*name).to_owned()).collect();
        self.unit.read.extend(&inner.read);
        self.unit.lowered.closures.push(inner.finish());
    }
}
