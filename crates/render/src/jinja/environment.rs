//! The one minijinja environment that runs all lowered code.

use std::sync::LazyLock;

pub(super) fn environment() -> &'static minijinja::Environment<'static> {
    static ENVIRONMENT: LazyLock<minijinja::Environment> = LazyLock::new(minijinja::Environment::empty);
    &ENVIRONMENT
}

pub(super) fn global(_: &str) -> Option<super::Value> {
    None
}
