//! Macros and packages as values, each bound to the scope in which it was looked up.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use minijinja::value::DynObject;

use super::library::{Definition, Package};
use super::{Scope, incremental};
use crate::jinja::{Enumerator, Object, ObjectRepr, Result, State, Value, bind, fail};

/// A macro that a template can call.
#[derive(Debug)]
pub(super) struct Bound {
    scope: Arc<Scope>,
    definition: Arc<Definition>,
}

impl Bound {
    pub(super) fn value(scope: &Arc<Scope>, definition: &Arc<Definition>) -> Value {
        if definition.name == incremental::NAME {
            scope.look_for_comparison();
        }
        Value::from_object(Self { scope: scope.clone(), definition: definition.clone() })
    }

    /// The macro itself is always true, so a model that tests `is_incremental` for truth never loads its old rows.
    fn taken_for_its_result(&self) {
        if self.definition.name == incremental::NAME {
            self.scope.note_uncalled();
        }
    }
}

impl Object for Bound {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.taken_for_its_result();
        true
    }

    fn call(self: &Arc<Self>, _: &mut State, args: &[Value]) -> Result<Value> {
        self.scope.call(&self.definition, args)
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, _: &[Value]) -> Result<Value> {
        if method == "get_name" {
            Ok(self.definition.name.as_str().into())
        } else {
            Err(crate::jinja::unknown_method())
        }
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.definition.id.cmp(&other.downcast_ref::<Self>()?.definition.id))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.taken_for_its_result();
        write!(f, "<macro {}>", self.definition.name)
    }
}

/// The macros of one package, as in `dbt_utils.star`.
#[derive(Debug)]
pub(super) struct Namespace {
    pub scope: Arc<Scope>,
    pub macros: Arc<Package>,
}

impl Object for Namespace {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        let is_ours = || Arc::ptr_eq(&self.macros, &self.scope.library.built_in);
        let found = self.macros.get(name).map(|definition| Bound::value(&self.scope, definition));
        found.or_else(|| self.scope.standard_variant(name).filter(|_| is_ours()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.macros.keys().sorted().map(|name| name.as_str().into()).collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.macros.len())
    }
}

impl Scope {
    /// A method of `adapter` that only this warehouse has. Its crate writes that as the macro `adapter__<name>`.
    pub(super) fn warehouse_method(self: &Arc<Self>, name: &str) -> Option<Value> {
        self.library.built_in.get(&format!("adapter__{name}")).map(|definition| Bound::value(self, definition))
    }

    /// Projects call dbt's `postgres__create_table_as` and its kin by name. Our `default__` ones ask the dialect.
    pub(super) fn standard_variant(self: &Arc<Self>, name: &str) -> Option<Value> {
        let name = name.strip_prefix(self.dialect().name())?.strip_prefix("__")?;
        self.library.built_in.get(&format!("default__{name}")).map(|definition| Bound::value(self, definition))
    }
}

/// `adapter.dispatch(macro_name, macro_namespace)`.
pub(super) fn dispatch(scope: &Arc<Scope>, args: &[Value]) -> Result<Value> {
    let [name, namespace, packages] = bind("adapter.dispatch", args, ["macro_name", "macro_namespace", "packages"])?;
    let name = name.str()?;
    if packages.optional().is_some() {
        return Err(fail(format!(
            "adapter.dispatch no longer takes 'packages'. Write adapter.dispatch('{name}', 'a_package'), and set \
             the search order under `dispatch:` in dbt_project.yml."
        )));
    }
    if let Some((package, name)) = name.split_once('.') {
        return Err(fail(format!(
            "In adapter.dispatch, a macro's name cannot have a '.'. Write adapter.dispatch('{name}', '{package}')."
        )));
    }
    let (library, namespace) = (&scope.library, namespace.optional_str()?);
    if let Some(found) = library.dispatch(&scope.package, name, namespace) {
        return Ok(Bound::value(scope, found));
    }
    let searched = (library.search_order(namespace).into_iter().cartesian_product(library.variants(name)))
        .map(|(package, variant)| format!("'{}'", package.into_iter().chain([&*variant]).join(".")))
        .join(", ");
    let namespace = namespace.unwrap_or("None");
    Err(fail(format!(
        "In dispatch: No macro named '{name}' found within namespace: '{namespace}'\nSearched for: {searched}"
    )))
}
