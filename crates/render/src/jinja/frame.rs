//! Running one template, macro or call block: its arguments, the names it sees, and `return`.

use std::fmt;
use std::sync::Arc;

use super::args::Args;
use super::environment::environment;
use super::error::{fail, passing};
use super::lower::{Lowered, Signature};
use super::source::Source;
use super::value::{Chained, dict, tuple};
use super::{Error, Object, Result, State, Value, budget};

/// The name under which a frame shows itself to filters. No template can spell it.
const FRAME: &str = "<frame>";

/// Lowered code asks for this prefix and a parameter's position, to learn whether to compute its default.
pub(super) const OMITTED: &str = "__omitted_";

/// What an unknown name or attribute gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Unknown {
    /// Jinja's undefined value, which fails when it is called or indexed.
    Undefined,
    /// A value that gives itself when it is called or indexed.
    Chains,
}

type Instructions<'a> = minijinja::Template<'a, 'a>;

self_cell::self_cell!(
    struct Code {
        owner: String,
        #[covariant]
        dependent: Instructions,
    }
);

/// The compiled body of a template, a macro or a call block.
pub(super) struct Body {
    code: Code,
    source: Arc<Source>,
    pub(super) signature: Signature,
    closures: Vec<Arc<Body>>,
}

impl Body {
    pub(super) fn compile(lowered: Lowered, source: &Arc<Source>) -> Result<Arc<Self>> {
        let closures = lowered.closures.into_iter().map(|it| Self::compile(it, source)).collect::<Result<_>>()?;
        let code = Code::try_new(lowered.code, |code| environment().template_from_named_str("", code))?;
        Ok(Arc::new(Self { code, source: source.clone(), signature: lowered.signature, closures }))
    }

    fn run(&self, frame: Frame) -> Result<String> {
        let _call = budget::Call::enter()?;
        self.code.borrow_dependent().render(Value::from_object(frame))
    }

    fn passing(&self, error: Error) -> Error {
        passing(error, &self.source, self.signature.name.as_deref())
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<macro {}>", self.signature.name.as_deref().unwrap_or("caller"))
    }
}

/// The names that a body sees, apart from those that it sets itself.
#[derive(Debug)]
struct Frame {
    body: Arc<Body>,
    /// One for each parameter, or `None` where the caller left it out.
    arguments: Vec<Option<Value>>,
    /// `varargs`, `kwargs` and `caller`, where the body uses them.
    specials: Vec<(&'static str, Value)>,
    /// The globals, or for a call block the closure that leads to them.
    outer: Value,
    unknown: Unknown,
}

impl Frame {
    fn new(body: &Arc<Body>, outer: Value, unknown: Unknown) -> Self {
        Self { body: body.clone(), arguments: Vec::new(), specials: Vec::new(), outer, unknown }
    }

    /// Binds `args` as Jinja does: a parameter that is left out is undefined, and extras need `varargs` or `kwargs`.
    fn bind(mut self, args: &[Value]) -> Result<Self> {
        let signature = &self.body.signature;
        let (name, count) = (signature.name.as_deref().unwrap_or("caller"), signature.parameters.len());
        let args = Args::new(args);
        let (named, extra) = args.positional.split_at(count.min(args.positional.len()));
        self.arguments = (0..count).map(|position| named.get(position).cloned()).collect();

        let mut keywords = Vec::new();
        for (keyword, value) in args.keywords() {
            let text = keyword.as_str().unwrap_or_default();
            match signature.position(text) {
                Some(position) if self.arguments[position].is_none() => self.arguments[position] = Some(value),
                None if text == "caller" && signature.uses_caller => self.specials.push(("caller", value)),
                _ if signature.uses_kwargs => keywords.push((keyword, value)),
                Some(_) => return Err(fail(format!("macro '{name}' got multiple values for argument '{text}'"))),
                None => return Err(fail(format!("macro '{name}' takes no keyword argument '{text}'"))),
            }
        }
        if signature.uses_kwargs {
            self.specials.push(("kwargs", dict(keywords)));
        }
        if signature.uses_varargs {
            self.specials.push(("varargs", tuple(extra.iter().cloned())));
        } else if !extra.is_empty() {
            return Err(fail(format!("macro '{name}' takes not more than {count} argument(s)")));
        }
        Ok(self)
    }

    fn lookup(&self, name: &str) -> Option<Value> {
        let signature = &self.body.signature;
        if let Some(position) = signature.position(name) {
            let default = &signature.parameters[position].constant_default;
            return Some(self.arguments[position].as_ref().or(default.as_ref()).cloned().unwrap_or_default());
        }
        if let Some((_, value)) = self.specials.iter().find(|(special, _)| *special == name) {
            return Some(value.clone());
        }
        self.outer.as_object()?.get_value_by_str(name)
    }
}

impl Object for Frame {
    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        if name == FRAME {
            return Some(Value::from_dyn_object(self.clone()));
        }
        if let Some(position) = name.strip_prefix(OMITTED) {
            return Some(self.arguments.get(position.parse::<usize>().ok()?)?.is_none().into());
        }
        let chained = || (self.unknown == Unknown::Chains).then(|| Value::from_object(Chained));
        self.lookup(name).or_else(|| super::builtins::jinja_global(name)).or_else(chained)
    }
}

fn current(state: &State) -> Option<Arc<Frame>> {
    state.lookup(FRAME)?.downcast_object()
}

/// The globals of the template that `state` is running, for a function that renders or calls macros in turn.
pub fn globals(state: &State) -> Value {
    let mut outer = current(state).map(|frame| frame.outer.clone()).unwrap_or_default();
    while let Some(closure) = outer.downcast_object::<Closure>() {
        outer = closure.frame.outer.clone();
    }
    outer
}

/// What a missing attribute or item gives in the template that `state` is running.
pub(super) fn missing(state: &State) -> Value {
    match current(state).map(|frame| frame.unknown) {
        Some(Unknown::Chains) => Value::from_object(Chained),
        Some(Unknown::Undefined) | None => Value::UNDEFINED,
    }
}

pub(super) fn render(body: &Arc<Body>, globals: &Value, unknown: Unknown) -> Result<String> {
    body.run(Frame::new(body, globals.clone(), unknown)).map_err(|error| body.passing(error))
}

/// Renders with one more variable in sight.
pub(super) fn render_with(body: &Arc<Body>, globals: &Value, special: (&'static str, Value)) -> Result<String> {
    let frame = Frame { specials: vec![special], ..Frame::new(body, globals.clone(), Unknown::Undefined) };
    body.run(frame).map_err(|error| body.passing(error))
}

pub(super) fn call_macro(body: &Arc<Body>, globals: &Value, args: &[Value]) -> Result<Value> {
    let frame = Frame::new(body, globals.clone(), Unknown::Undefined).bind(args)?;
    body.run(frame).map(Value::from).or_else(|error| returned(&error).cloned().ok_or_else(|| body.passing(error)))
}

/// How `return` unwinds to the macro that is being called.
#[derive(Debug, thiserror::Error)]
#[error("return")]
struct Return(Value);

/// The error that makes the current macro give `value`.
pub(super) fn returning(value: Value) -> Error {
    fail("return() was called outside a macro").with_source(Return(value))
}

fn returned(error: &Error) -> Option<&Value> {
    std::error::Error::source(error)?.downcast_ref::<Return>().map(|it| &it.0)
}

/// A call block, or a macro inside another template, with the variables that were in sight where it stands.
#[derive(Debug)]
struct Closure {
    body: Arc<Body>,
    frame: Arc<Frame>,
    /// One for each name that the signature captures.
    captured: Vec<Option<Value>>,
}

/// The `index`th closure of the running body.
pub(super) fn closure(state: &State, index: usize) -> Option<Value> {
    let frame = current(state)?;
    let body = frame.body.closures.get(index)?.clone();
    let captured = body.signature.captures.iter().map(|name| state.lookup(name)).collect();
    Some(Value::from_object(Closure { body, frame, captured }))
}

impl Object for Closure {
    fn repr(self: &Arc<Self>) -> super::ObjectRepr {
        super::ObjectRepr::Plain
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        match self.body.signature.captures.iter().position(|captured| captured == name) {
            Some(position) => self.captured[position].clone(),
            None => self.frame.lookup(name),
        }
    }

    // As in dbt, a `return` in here ends the macro that called the block.
    fn call(self: &Arc<Self>, _: &mut State, args: &[Value]) -> Result<Value> {
        let frame = Frame::new(&self.body, Value::from_dyn_object(self.clone()), self.frame.unknown).bind(args)?;
        let passing = |error| if returned(&error).is_some() { error } else { self.body.passing(error) };
        self.body.run(frame).map(Value::from).map_err(passing)
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.body)
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        super::value::drop_flat(std::mem::take(&mut self.captured).into_iter().flatten());
    }
}
