//! `latest_version_pointer`: names the view through which a model's latest version is read.

use std::collections::HashMap;

use siltstone_core::node::NodeKind;
use siltstone_core::{Diagnostic, Node, Relation};

use super::Parser;
use crate::context::Component;

impl Parser<'_> {
    /// Names each pointer. One is refused if its name is taken, since making it would drop what is there.
    pub(super) fn name_pointers(&self, nodes: &mut [Node]) {
        let by_default = self.projects.root.flag("latest_version_pointer_enabled_by_default");
        let wanted: Vec<usize> = (0..nodes.len()).filter(|&it| has_pointer(&nodes[it], by_default)).collect();
        if wanted.is_empty() {
            return;
        }
        let stored = nodes.iter().filter(|node| node.relation_name.is_some());
        let mut taken: HashMap<_, _> = stored.map(|node| (self.folded(&node.relation), node.subject())).collect();
        for index in wanted {
            let node = &mut nodes[index];
            let named = self.pointer_name(node, &mut taken);
            let named = named.map_err(|error| self.locate_in_code(node, error.about(node.subject()), None));
            if let (Some(name), NodeKind::Model(model)) = (self.findings.keep(named), &mut node.kind) {
                model.pointer = Some(name);
            }
        }
    }

    fn pointer_name(&self, node: &Node, taken: &mut HashMap<Place, String>) -> Result<String, Diagnostic> {
        let custom = node.config.get("latest_version_pointer").and_then(|it| it["alias"].as_str());
        let name = self.library.generate_name(Component::Pointer, custom, node)?.unwrap_or_else(|| node.name.clone());
        let own = format!("the pointer to {}", node.subject());
        match taken.insert(self.folded(&node.relation.sibling(&name)), own) {
            None => Ok(name),
            Some(other) => Err(Diagnostic::parsing(format!(
                "Cannot create latest version pointer: '{name}' is already the name of {other}."
            ))
            .hint("Give `latest_version_pointer` another `alias`, or set its `enabled` to false.")),
        }
    }

    fn folded(&self, relation: &Relation) -> Place {
        let (case, quoting) = (self.warehouse.dialect().capabilities().case, relation.quoting);
        let parts = [
            (&relation.database, quoting.database),
            (&relation.schema, quoting.schema),
            (&relation.identifier, quoting.identifier),
        ];
        parts.map(|(name, is_quoted)| case.fold(name.as_deref().unwrap_or_default(), is_quoted).to_string())
    }
}

/// A relation's three parts, as the warehouse compares them.
type Place = [String; 3];

fn has_pointer(node: &Node, by_default: bool) -> bool {
    let setting = || node.config.get("latest_version_pointer").and_then(|it| it["enabled"].as_bool());
    node.as_model().is_some_and(|model| model.version.is_some() && model.version == model.latest_version)
        && !node.is_ephemeral()
        && setting().unwrap_or(by_default)
}
