//! Rewriting Jinja2 into the subset of minijinja's syntax that behaves the same.

use super::{Error, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Text,
    Macro,
}
#[derive(Default)]
pub struct Lowered {
    pub code: String,
    pub signature: Signature,
    pub closures: Vec<Lowered>,
}
#[derive(Default)]
pub struct Signature {
    pub name: Option<String>,
    pub parameters: Vec<Parameter>,
    pub captures: Vec<String>,
    pub uses_caller: bool,
    pub uses_kwargs: bool,
    pub uses_varargs: bool,
}
pub struct Parameter {
    pub name: String,
    pub constant_default: Option<Value>,
}
impl Signature {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|it| it.name == name)
    }
}
pub fn lower(text: &str, _: Mode) -> Result<Lowered, (Error, usize)> {
    Ok(Lowered { code: text.to_owned(), ..Lowered::default() })
}
