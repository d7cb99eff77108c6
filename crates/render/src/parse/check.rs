//! Checks of the project as a whole, once every node is known.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use itertools::Itertools;
use siltstone_adapters::materialize::microbatch::schedule::Schedule;
use siltstone_adapters::materialize::snapshot::settings::HardDeletes;
use siltstone_core::config::{Fault, FolderConfigs, Spelling};
use siltstone_core::node::{NodeKind, version_text};
use siltstone_core::{Diagnostic, Json, Manifest, Node, NodeId, ResourceType, Warning};

use super::Parser;

/// Checks that a snapshot or an incremental model has the settings that its way of loading needs.
pub(super) fn load_settings(node: &Node) -> Result<(), Fault> {
    let config = &node.config;
    let fault = |key, cause: &str| Err(Fault::new(key, Diagnostic::parsing(cause)));
    if node.is_microbatch() {
        return Schedule::read(node).map(drop).map_err(|error| Fault::new("incremental_strategy", error));
    }
    if !matches!(node.kind, NodeKind::Snapshot) {
        return Ok(());
    }
    HardDeletes::read(config).map_err(|error| Fault::new("hard_deletes", error))?;
    match (config.str("strategy"), config.get("check_cols")) {
        (strategy, _) if strategy.is_none() || config.strings("unique_key").is_empty() => {
            fault("strategy", "Snapshots must be configured with a 'strategy' and 'unique_key'.")
        }
        (Some("check"), _) if config.strings("check_cols").is_empty() => {
            fault("strategy", "A snapshot configured with the check strategy must specify a check_cols configuration.")
        }
        (Some("check"), Some(Json::String(columns))) if columns != "all" => fault(
            "check_cols",
            &format!("Invalid value for 'check_cols': {columns}. Expected 'all' or a list of strings."),
        ),
        (Some("timestamp"), _) if config.get("updated_at").is_none() => fault(
            "strategy",
            "A snapshot configured with the timestamp strategy must specify an updated_at configuration.",
        ),
        (Some("timestamp"), _) if !config.strings("check_cols").is_empty() => {
            fault("check_cols", "A 'timestamp' snapshot should not have 'check_cols'")
        }
        _ => Ok(()),
    }
}

impl Parser<'_> {
    /// The nodes by id. Two with one id are an error.
    pub(super) fn by_id(&self, nodes: Vec<Arc<Node>>) -> IndexMap<NodeId, Arc<Node>> {
        let mut by_id = IndexMap::with_capacity(nodes.len());
        for node in nodes {
            if let Some(other) = by_id.insert(node.unique_id.clone(), node.clone()) {
                let kind =
                    if node.resource_type() == ResourceType::Test { "data_test" } else { node.resource_type().into() };
                let cause = format!("dbt found two {kind}s with the name \"{}\".", node.name);
                let hint = if matches!(node.kind, NodeKind::GenericTest(_)) {
                    "Remove one, or give it a `name`."
                } else {
                    "Rename or disable one of them."
                };
                self.clash(&node, &other, Diagnostic::compilation(cause).hint(hint));
            }
        }
        by_id
    }

    fn clash(&self, node: &Node, other: &Node, error: Diagnostic) {
        let place = self.locate_in_code(other, Diagnostic::parsing(""), None);
        let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
        let file = place.file.clone().unwrap_or_default();
        let error = error.note(format!("The other is {} ({}{line}).", other.unique_id, file.display()));
        self.findings.error(self.locate_in_code(node, error, None));
    }

    pub(super) fn check(&self, manifest: &Manifest) {
        self.check_relations(manifest);
        self.check_names(manifest);
        let groups = manifest.groups.values().filter_map(|group| group["name"].as_str()).collect_vec();
        for node in manifest.nodes.values() {
            let checked = self.check_node(node, &groups);
            self.findings.keep(checked.map_err(|error| self.locate_in_code(node, error.about(node.subject()), None)));
            self.warn_of_deprecation(node, manifest);
            if node.is_microbatch() {
                self.warn_of_microbatch(node, manifest);
            }
        }
        self.warn_of_unused_folders(manifest);
    }

    /// Two nodes in one table would overwrite each other, also where only the warehouse's folding of case joins them.
    fn check_relations(&self, manifest: &Manifest) {
        let case = self.warehouse.dialect().capabilities().case;
        let mut seen = HashMap::new();
        for node in manifest
            .nodes
            .values()
            .filter(|node| node.relation_name.is_some() && node.resource_type() != ResourceType::Source)
        {
            let relation = &node.relation;
            let quoting = relation.quoting;
            let parts = [
                (&relation.database, quoting.database),
                (&relation.schema, quoting.schema),
                (&relation.identifier, quoting.identifier),
            ];
            let key = parts.map(|(part, quoted)| case.fold(part.as_deref().unwrap_or_default(), quoted));
            let name = node.relation_name.as_deref().unwrap_or_default();
            if key[1..].iter().any(String::is_empty) && self.findings.is_clean() {
                let error = Diagnostic::compilation(format!("The relation {name} lacks a schema or a name."));
                let error = error
                    .about(node.subject())
                    .hint("Make generate_schema_name and generate_alias_name give one for every node.");
                self.findings.error(self.locate_in_code(node, error, None));
            } else if let Some(other) = seen.insert(key, node) {
                let cause = format!("dbt found two resources with the database representation {name}.");
                self.clash(
                    node,
                    other,
                    Diagnostic::compilation(cause).hint("Give one of them another schema or alias."),
                );
            }
        }
    }

    fn check_names(&self, manifest: &Manifest) {
        let is_versioned = |node: &Node| node.as_model().is_some_and(|model| model.version.is_some());
        let mut seen = HashMap::new();
        for node in manifest.nodes.values().filter(|node| node.is_refable()) {
            let other = match seen.entry((&node.package_name, &node.name)) {
                Entry::Occupied(other) => *other.get(),
                Entry::Vacant(free) => {
                    free.insert(&**node);
                    continue;
                }
            };
            let cause =
                format!("dbt found two resources with the name \"{}\", so ref() cannot tell them apart.", node.name);
            match (is_versioned(node), is_versioned(other)) {
                (true, true) => {}
                (false, false) if !self.projects.root.flag("require_unique_project_resource_names") => {
                    let message = format!("{cause} They are {} and {}.", other.unique_id, node.unique_id);
                    self.findings.warn(Warning::DuplicateNameDistinctNodeTypesDeprecation, message);
                }
                _ => self.clash(node, other, Diagnostic::compilation(cause).hint("Rename one of them.")),
            }
        }
    }

    fn check_node(&self, node: &Node, groups: &[&str]) -> Result<(), Diagnostic> {
        let has_file = node.is_refable() || matches!(node.kind, NodeKind::Analysis | NodeKind::SingularTest);
        if has_file && node.name.contains(' ') {
            let cause = format!("Resource names cannot contain spaces: '{}'", node.unique_id);
            if self.projects.root.flag("require_resource_names_without_spaces") {
                return Err(Diagnostic::parsing(cause).hint("Rename the file."));
            }
            self.findings.warn(Warning::ResourceNamesWithSpacesDeprecation, cause);
        }
        if let Some(group) =
            node.config.written("group").and_then(Json::as_str).filter(|it| !it.is_empty() && !groups.contains(it))
            && !matches!(node.kind, NodeKind::Source(_) | NodeKind::Exposure | NodeKind::UnitTest(_))
        {
            let error =
                Diagnostic::parsing(format!("Invalid group '{group}', expected one of [{}]", groups.join(", ")));
            return Err(error
                .hint("Declare it under `groups:` in a YAML file.")
                .did_you_mean(group, groups.iter().copied()));
        }
        if node.is_ephemeral() && node.config.str("access") == Some("public") {
            return Err(Diagnostic::parsing("An ephemeral model cannot have public access."));
        }
        Ok(())
    }

    fn warn_of_microbatch(&self, node: &Node, manifest: &Manifest) {
        let name = &node.name;
        let mut parents = node.depends_on.nodes.iter().filter_map(|id| manifest.nodes.get(id));
        if !parents.any(|parent| parent.config.get("event_time").is_some()) {
            let message = format!(
                "The microbatch model '{name}' has no 'ref' or 'source' input with an 'event_time' configuration. \
                 This means no filtering can be applied and can result in unexpected duplicate records."
            );
            self.findings.warn(Warning::MicrobatchModelNoEventTimeInputs, message);
        }
        if node.config.bool("concurrent_batches") == Some(true) {
            let message = format!("The model '{name}' sets 'concurrent_batches', but batches are run sequentially.");
            self.findings.warn(Warning::InvalidConcurrentBatchesConfig, message);
        }
    }

    fn warn_of_deprecation(&self, node: &Node, manifest: &Manifest) {
        fn deprecation(node: &Node) -> Option<(String, &str, bool)> {
            let model = node.as_model()?;
            let date = model.deprecation_date.as_deref()?;
            let version = model.version.as_ref().map(|it| format!(".v{}", version_text(it))).unwrap_or_default();
            Some((format!("{}{version}", node.name), date, DateTime::parse_from_rfc3339(date).ok()? < Utc::now()))
        }
        if node.as_model().is_none() {
            return;
        }
        if let Some((name, date, true)) = deprecation(node) {
            self.findings.warn(
                Warning::DeprecatedModel,
                format!(
                    "Model {name} has passed its deprecation date of {date}. This model should be disabled or removed."
                ),
            );
        }
        for (name, date, has_passed) in
            node.depends_on.nodes.iter().filter_map(|id| deprecation(manifest.nodes.get(id)?))
        {
            let (event, when) = if has_passed {
                (Warning::DeprecatedReference, "was deprecated")
            } else {
                (Warning::UpcomingReferenceDeprecation, "is slated for deprecation")
            };
            self.findings.warn(
                event,
                format!("While compiling '{}': Found a reference to {name}, which {when} on '{date}'.", node.name),
            );
        }
    }

    fn warn_of_unused_folders(&self, manifest: &Manifest) {
        use ResourceType::{
            Exposure, Metric, Model, SavedQuery, Seed, SemanticModel, Snapshot, Source, Test, UnitTest,
        };
        let unused =
            [Model, Seed, Snapshot, Source, Test, UnitTest, Exposure, Metric, SemanticModel, SavedQuery].map(|kind| {
                let of_kind =
                    manifest.nodes.values().chain(&manifest.orphans).filter(|node| node.resource_type() == kind);
                let fqns = of_kind.chain(&manifest.disabled).map(|node| &*node.fqn);
                FolderConfigs::of(&self.projects.root, kind, Spelling::Rendered).unused(fqns)
            });
        let unused = unused.concat();
        if !unused.is_empty() {
            let message = format!(
                "Configuration paths exist in your dbt_project.yml file which do not apply to any resources.\n\
                 There are {} unused configuration paths:\n- {}",
                unused.len(),
                unused.join("\n- ")
            );
            self.findings.warn(Warning::UnusedResourceConfigPath, message);
        }
    }
}
