//! A node to build, and what stands in for its templates.

use serde_json::Value as Json;
use siltstone_adapters::templates::{Argument, Rendering};
use siltstone_adapters::{Dialect, Result, Templates};
use siltstone_core::{Diagnostic, Invocation, Node};

/// Where a query has the filter that a batch puts on its parents.
pub(crate) const WINDOW: &str = "<window>";

/// A node, with the command that builds it.
#[derive(Clone)]
pub struct Model {
    pub node: Node,
    pub invocation: Invocation,
    /// What it compiles to when `is_incremental()` is false, if that is not the SQL that it is run with.
    pub first_run: Option<String>,
    /// The id of a batch whose SQL the warehouse will refuse.
    pub bad_batch: Option<String>,
}

impl Model {
    /// The same node with more settings.
    #[must_use]
    pub fn with(&self, settings: Json) -> Self {
        let mut model = self.clone();
        settings.as_object().into_iter().flatten().for_each(|(name, value)| model.node.config.set(name, value.clone()));
        model
    }

    /// The same node under `--full-refresh`.
    #[must_use]
    pub fn full_refresh(&self) -> Self {
        Self { invocation: Invocation { full_refresh: true, ..self.invocation.clone() }, ..self.clone() }
    }
}

/// Templates with no Jinja in them, and no macros.
pub(crate) struct Plain<'a> {
    pub model: &'a Model,
    pub sql: &'a str,
    pub dialect: &'a dyn Dialect,
}

impl Templates for Plain<'_> {
    fn render(&self, text: &str) -> Result<String> {
        Ok(text.to_owned())
    }

    fn compile(&self, rendering: &Rendering) -> Result<String> {
        Ok(match rendering {
            Rendering::FirstRun => self.model.first_run.as_deref().unwrap_or(self.sql).to_owned(),
            Rendering::Batch { id, .. } if self.model.bad_batch.as_ref() == Some(id) => "select no_such_column".into(),
            Rendering::Batch { window, .. } => self.sql.replace(WINDOW, &self.dialect.within("happened_at", window)),
        })
    }

    fn overrides(&self, _: &str) -> bool {
        false
    }

    fn call(&self, name: &str, _: Vec<Argument>) -> Result<String> {
        Err(Diagnostic::compilation(format!("There is no macro '{name}'")))
    }
}
