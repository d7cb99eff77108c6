//! What a properties file declares about a user-defined function: its arguments and its result.

use serde_json::json;
use siltstone_core::node::NodeKind;
use siltstone_core::{Diagnostic, Json, Node};

use crate::parse::{Entry, Parser};

impl Parser<'_> {
    /// Gives `node` the signature in `entry`, if it is a function.
    pub(super) fn declare_signature(&self, node: &mut Node, entry: &Entry) -> Result<(), Diagnostic> {
        let NodeKind::Function(function) = &mut node.kind else { return Ok(()) };
        let argument = |entry: &Entry| {
            let mut argument = self.typed(entry)?;
            argument["name"] = entry.name()?.into();
            argument["default_value"] = entry.value["default_value"].clone();
            Ok(argument)
        };
        function.arguments = entry.mappings("arguments")?.iter().map(argument).collect::<Result<_, Diagnostic>>()?;
        function.overloads = entry.get("overloads")?.unwrap_or_default();
        if !entry.has("returns") {
            return Err(entry.lacks("returns"));
        }
        function.returns = Some(self.typed(&entry.at("returns"))?);
        Ok(())
    }

    fn typed(&self, entry: &Entry) -> Result<Json, Diagnostic> {
        let description = entry.has("description").then(|| self.description(entry)).transpose()?;
        Ok(json!({"data_type": entry.require::<&str>("data_type")?, "description": description}))
    }
}
