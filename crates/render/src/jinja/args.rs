//! Binding a call's positional and keyword arguments to parameters, by Python's rules.

use minijinja::value::Kwargs;

use super::error::fail;
use super::value::{is_undefined, type_name};
use super::{Error, Result, Value};

/// The arguments of a call, split into those given by position and by name.
#[derive(Debug, Clone, Copy)]
pub struct Args<'a> {
    pub positional: &'a [Value],
    keywords: Option<&'a Value>,
}

impl<'a> Args<'a> {
    /// Splits arguments as minijinja passes them, with the keywords in a last value of their own.
    pub fn new(args: &'a [Value]) -> Self {
        match args.split_last() {
            Some((last, positional)) if last.is_kwargs() => Self { positional, keywords: Some(last) },
            _ => Self { positional: args, keywords: None },
        }
    }

    /// The keyword arguments in the order written. Each name is a string.
    pub fn keywords(&self) -> impl Iterator<Item = (Value, Value)> + use<> {
        self.keywords.and_then(Value::as_object).and_then(|object| object.try_iter_pairs()).into_iter().flatten()
    }

    /// One keyword argument.
    pub fn keyword(&self, name: &str) -> Option<Value> {
        self.keywords?.as_object()?.get_value_by_str(name)
    }
}

/// Arguments for a call from Rust: `positional`, then `keywords`.
pub fn with_keywords<'a>(
    positional: impl IntoIterator<Item = Value>,
    keywords: impl IntoIterator<Item = (&'a str, Value)>,
) -> Vec<Value> {
    positional.into_iter().chain([Value::from(Kwargs::from_iter(keywords))]).collect()
}

/// Binds `args` to the parameters `names` of `function`, and refuses any that are left over or given twice.
pub fn bind<'a, const N: usize>(function: &'a str, args: &[Value], names: [&'a str; N]) -> Result<[Arg<'a>; N]> {
    let args = Args::new(args);
    if args.positional.len() > N {
        return Err(fail(format!("{function}() takes at most {N} arguments, but got {}", args.positional.len())));
    }
    let mut positional = args.positional.iter().cloned();
    let mut bound = names.map(|name| Arg { function, name, value: positional.next() });
    for (keyword, value) in args.keywords() {
        let arg = (bound.iter_mut().find(|arg| keyword.as_str() == Some(arg.name)))
            .ok_or_else(|| fail(format!("{function}() got an unexpected keyword argument '{keyword}'")))?;
        if arg.value.replace(value).is_some() {
            return Err(fail(format!("{function}() got multiple values for argument '{keyword}'")));
        }
    }
    Ok(bound)
}

/// One parameter after [`bind`], which the caller may have left out.
#[derive(Debug)]
pub struct Arg<'a> {
    function: &'a str,
    name: &'a str,
    value: Option<Value>,
}

impl Arg<'_> {
    /// The value if one was passed, even `none`.
    pub fn given(&self) -> Option<&Value> {
        self.value.as_ref()
    }

    /// The value, unless it was left out or is `none` or undefined.
    pub fn optional(&self) -> Option<&Value> {
        self.given().filter(|value| !value.is_none() && !is_undefined(value))
    }

    /// The value of a required parameter.
    pub fn value(&self) -> Result<&Value> {
        self.given().ok_or_else(|| fail(format!("{}() is missing its argument '{}'", self.function, self.name)))
    }

    /// The value, or `default` if it was left out.
    pub fn or(&self, default: impl Into<Value>) -> Value {
        self.value.clone().unwrap_or_else(|| default.into())
    }

    /// A required string.
    pub fn str(&self) -> Result<&str> {
        self.value()?.as_str().ok_or_else(|| self.expected("a string"))
    }

    /// A string that may be left out or `none`.
    pub fn optional_str(&self) -> Result<Option<&str>> {
        self.optional().map(|_| self.str()).transpose()
    }

    /// A required whole number.
    pub fn int(&self) -> Result<i64> {
        let value = self.value()?;
        let whole = value.is_integer() || value.kind() == super::ValueKind::Bool;
        value.as_i64().filter(|_| whole).ok_or_else(|| self.expected("an integer"))
    }

    /// A whole number, or `default` if it was left out or is `none`.
    pub fn int_or(&self, default: i64) -> Result<i64> {
        self.optional().map_or(Ok(default), |_| self.int())
    }

    /// Whether the value is true by Python's rules, or `default` if it was left out.
    pub fn flag(&self, default: bool) -> bool {
        self.given().map_or(default, Value::is_true)
    }

    /// The error for a value that is not `what`, such as `a string`.
    pub fn expected(&self, what: &str) -> Error {
        let got = self.given().map_or("nothing", type_name);
        fail(format!("{}() needs {what} for '{}', but got {got}", self.function, self.name))
    }
}
