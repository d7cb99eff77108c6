//! The one minijinja environment that runs all lowered code.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Output};

use super::{Result, State, Value, budget, filters, intrinsics, value};

/// A filter. The value that it is applied to is the first argument.
pub(super) type Filter = fn(&mut State, &[Value]) -> Result<Value>;

/// Never changed once built, so threads share it without a lock.
pub(super) fn environment() -> &'static Environment<'static> {
    static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
        let mut environment = Environment::empty();
        // The last line break was already dropped when the source was read.
        environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
        environment.set_formatter(print);
        environment.set_unknown_method_callback(value::builtin_method);
        intrinsics::register(&mut environment);
        for (name, filter) in filters::ALL {
            add_filter(&mut environment, name, *filter);
        }
        environment
    });
    &ENVIRONMENT
}

/// Adds a filter that takes any arguments, keywords included.
pub(super) fn add_filter(environment: &mut Environment<'static>, name: &'static str, filter: Filter) {
    environment
        .add_filter(name, move |state: &mut State, args: Rest<ValueOrKwargs>| filter(state, &args.into_values()));
}

fn print(out: &mut Output, _: &mut State, value: &Value) -> Result<()> {
    let text = value::to_str(value)?;
    budget::write(text.len())?;
    Ok(out.write_str(&text)?)
}
