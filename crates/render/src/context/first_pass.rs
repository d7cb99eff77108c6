//! Rendering while a project is parsed: what a node depends on, how it is configured, and where it is built.

use std::sync::{Arc, Mutex};

use siltstone_core::node::{Ref, version_text};
use siltstone_core::{Diagnostic, JsonMap, Node, NodeId};

use super::{Library, Pass, Scope, lock, node_record};
use crate::jinja::{self, Value};

/// What a template did when it was rendered with `execute` false.
#[derive(Debug, Default)]
pub struct Seen {
    pub refs: Vec<Ref>,
    pub sources: Vec<(String, String)>,
    /// The arguments of each `metric()`.
    pub metrics: Vec<Vec<String>>,
    /// The arguments of each `function()`.
    pub functions: Vec<Vec<String>>,
    /// Each `config()` call, in order.
    pub configs: Vec<JsonMap>,
    /// The macros that the template itself called.
    pub macros: Vec<NodeId>,
}

impl Seen {
    pub(super) fn add_macro(&mut self, id: &NodeId) {
        if !self.macros.contains(id) {
            self.macros.push(id.clone());
        }
    }
}

/// A part of a relation's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Component {
    Database,
    Schema,
    Alias,
    /// The alias of the view that points to a model's latest version.
    Pointer,
}

impl Component {
    fn macro_name(self) -> &'static str {
        match self {
            Self::Database => "generate_database_name",
            Self::Schema => "generate_schema_name",
            Self::Alias => "generate_alias_name",
            Self::Pointer => "generate_latest_version_pointer_alias",
        }
    }
}

impl Library {
    /// Renders a node's code, and a generic test's arguments.
    pub fn first_pass(self: &Arc<Self>, node: &Node) -> Result<Seen, Diagnostic> {
        if !jinja::has_jinja(&node.raw_code) {
            return Ok(Seen::default());
        }
        self.watch(node, Scope::render_node)
    }

    /// Renders other text that belongs to a node, such as a hook.
    pub fn first_pass_text(self: &Arc<Self>, node: &Node, text: &str) -> Result<Seen, Diagnostic> {
        if !jinja::has_jinja(text) {
            return Ok(Seen::default());
        }
        self.watch(node, |scope| scope.render_text(text))
    }

    fn watch(
        self: &Arc<Self>,
        node: &Node,
        render: impl FnOnce(&Arc<Scope>) -> Result<String, Diagnostic>,
    ) -> Result<Seen, Diagnostic> {
        let scope = Scope::new(self, node.clone().into(), node.package_name.clone(), Pass::First(Mutex::default()));
        render(&scope)?;
        Ok(if let Pass::First(seen) = &scope.pass { std::mem::take(&mut *lock(seen)) } else { Seen::default() })
    }

    /// One part of a node's name, from `generate_<part>_name`. `custom` is the node's setting of that part.
    pub fn generate_name(
        self: &Arc<Self>,
        component: Component,
        custom: Option<&str>,
        node: &Node,
    ) -> Result<Option<String>, Diagnostic> {
        let name = component.macro_name();
        let is_replaced = || self.replacement(&node.package_name, name).is_some();
        let Some(definition) = self.find(&node.package_name, name).filter(|_| is_replaced()) else {
            return Ok(Some(self.default_name(component, custom, node)));
        };
        let package = definition.written.as_ref().map_or(&self.projects.root.name, |it| &it.package_name);
        let node = Arc::new(node.clone());
        let scope = Scope::new(self, node.clone(), package.clone(), Pass::Naming);
        let result = scope.call(definition, &[Value::from(custom), node_record(&node)]);
        scope.finish(result.and_then(|name| match name.is_none() {
            true => Ok(None),
            false => Ok(Some(jinja::to_str(&name)?.trim().to_owned())),
        }))
    }

    /// What the built-in macros would give. Most projects use them, and this is many times quicker.
    fn default_name(&self, component: Component, custom: Option<&str>, node: &Node) -> String {
        let target = self.warehouse.target();
        let version = node.as_model().and_then(|model| model.version.as_ref());
        match (component, custom.map(str::trim), version) {
            (Component::Database, custom, _) => custom.unwrap_or(&target.database).to_owned(),
            (Component::Schema, None, _) => target.schema.clone(),
            (Component::Schema, Some(custom), _) => format!("{}_{custom}", target.schema),
            (Component::Alias | Component::Pointer, Some(custom), _) if !custom.is_empty() => custom.to_owned(),
            (Component::Alias, _, None) | (Component::Pointer, ..) => node.name.clone(),
            (Component::Alias, _, Some(version)) => {
                format!("{}_v{}", node.name, version_text(version).replace('.', "_"))
            }
        }
    }
}
