//! Templates and macros: compiled once, shared between threads, and rendered against globals.

use std::sync::{Arc, OnceLock};

use super::environment::environment;
use super::error::{passing, passing_at};
use super::frame::{self, Body, Unknown};
use super::lower::{self, Mode};
use super::source::{Source, has_jinja};
use super::{Result, Value};

/// A model, a hook or any other text with Jinja in it.
#[derive(Debug, Clone)]
pub struct Template(Compiled);

#[derive(Debug, Clone)]
enum Compiled {
    Text(Arc<str>),
    Jinja(Arc<Body>),
}

impl Template {
    /// Checks the syntax and prepares the template. Text with no Jinja costs one scan.
    pub fn compile(source: Source) -> Result<Self> {
        if !has_jinja(&source.text) {
            return Ok(Self(Compiled::Text(source.text)));
        }
        Ok(Self(Compiled::Jinja(compile(&Arc::new(source), Mode::Text)?)))
    }

    /// The text that the template gives.
    pub fn render(&self, globals: &Value) -> Result<String> {
        self.render_with(globals, Unknown::Undefined)
    }

    /// Renders as dbt does while parsing: here, though not in the macros called, unknown names can be called and indexed.
    pub fn render_first_pass(&self, globals: &Value) -> Result<String> {
        self.render_with(globals, Unknown::Chains)
    }

    fn render_with(&self, globals: &Value, unknown: Unknown) -> Result<String> {
        match &self.0 {
            Compiled::Text(text) => Ok(text.to_string()),
            Compiled::Jinja(body) => frame::render(body, globals, unknown),
        }
    }
}

/// Renders a string that is used once and has no file of its own.
pub fn render(text: &str, globals: &Value) -> Result<String> {
    if has_jinja(text) { Template::compile(Source::inline(text))?.render(globals) } else { Ok(text.to_owned()) }
}

/// Calls a function, a macro or any other callable value from outside a template.
pub fn call(callable: &Value, args: &[Value]) -> Result<Value> {
    callable.call(&mut environment().empty_state(), args)
}

/// A `macro`, `test` or `materialization` block, compiled when it is first called.
#[derive(Debug)]
pub struct Macro {
    source: Arc<Source>,
    body: OnceLock<Arc<Body>>,
}

impl Macro {
    /// `source` holds one block, with both its tags.
    pub fn new(source: Source) -> Self {
        Self { source: Arc::new(source), body: OnceLock::new() }
    }

    /// What the macro gives to `return`, or else its text. Keywords come last in `args`: see [`super::with_keywords`].
    pub fn call(&self, globals: &Value, args: &[Value]) -> Result<Value> {
        frame::call_macro(self.body()?, globals, args)
    }

    /// The names of the parameters. Asking also checks the macro's syntax.
    pub fn parameters(&self) -> Result<Vec<&str>> {
        Ok(self.body()?.signature.parameters.iter().map(|parameter| parameter.name.as_str()).collect())
    }

    // Two threads may both compile a macro, which is cheaper than having one wait.
    fn body(&self) -> Result<&Arc<Body>> {
        if let Some(body) = self.body.get() {
            return Ok(body);
        }
        let body = compile(&self.source, Mode::Macro)?;
        Ok(self.body.get_or_init(|| body))
    }
}

pub(super) fn compile(source: &Arc<Source>, mode: Mode) -> Result<Arc<Body>> {
    let lowered = lower::lower(&source.text, mode).map_err(|(error, line)| passing_at(error, source, line, None))?;
    Body::compile(lowered, source).map_err(|error| passing(error, source, None))
}
