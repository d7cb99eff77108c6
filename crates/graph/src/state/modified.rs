//! What `state:modified` and its kinds count as a change. The earlier manifest may be ours or dbt's.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use siltstone_core::node::{ConstraintType, NodeKind, UnitTest};
use siltstone_core::{Diagnostic, Events, Json, Manifest, Node, ResourceType};
use strum::VariantNames;

use super::{contract, instant};
use crate::dag::{Dag, NodeSet};
use crate::select::method::{access, invalid, is_from_code};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Kind {
    New,
    Old,
    Modified,
    Unmodified,
    #[strum(serialize = "modified.body")]
    Body,
    #[strum(serialize = "modified.configs")]
    Configs,
    #[strum(serialize = "modified.persisted_descriptions")]
    PersistedDescriptions,
    #[strum(serialize = "modified.relation")]
    Relation,
    #[strum(serialize = "modified.macros")]
    Macros,
    #[strum(serialize = "modified.contract")]
    Contract,
}

/// The settings that say where a node is built.
const LOCATION: [&str; 3] = ["database", "schema", "alias"];

/// The only settings that count for a data test.
const TEST_SETTINGS: [&str; 9] = [
    "severity",
    "where",
    "limit",
    "fail_calc",
    "warn_if",
    "error_if",
    "store_failures",
    "store_failures_as",
    "sql_header",
];

/// The current project beside an earlier manifest.
pub(super) struct Comparison<'a> {
    pub dag: &'a Dag<'a>,
    pub previous: &'a Manifest,
    pub unenforced: &'a [ConstraintType],
    pub events: &'a Events,
}

impl Comparison<'_> {
    pub fn select(&self, value: &str) -> Result<NodeSet, Diagnostic> {
        let kind = value.parse().map_err(|_| invalid("state", value, Kind::VARIANTS))?;
        let changed_macros = self.changed_macros();
        let mut selected = self.dag.empty_set();
        for (index, new) in self.dag.manifest.nodes.values().enumerate() {
            let old = self.previous.nodes.get(&new.unique_id).map(|old| &**old);
            let differs = |same: fn(&Node, &Node) -> bool| old.is_none_or(|old| !same(old, new));
            let macros_changed = || new.depends_on.macros.iter().any(|id| changed_macros.contains(&**id));
            let resource_type = new.resource_type();
            let is_selected = match kind {
                Kind::New => old.is_none(),
                Kind::Old => old.is_some(),
                Kind::Modified => self.contents_changed(old, new)? || macros_changed(),
                Kind::Unmodified => !(self.contents_changed(old, new)? || macros_changed()),
                Kind::Body => is_from_code(new) && differs(same_body),
                Kind::Configs => resource_type != ResourceType::UnitTest && differs(same_config),
                Kind::PersistedDescriptions => is_from_code(new) && differs(same_persisted_descriptions),
                Kind::Relation => {
                    (is_from_code(new) || resource_type == ResourceType::Source) && differs(same_location)
                }
                Kind::Macros => macros_changed(),
                Kind::Contract => is_from_code(new) && old.map_or(Ok(true), |old| self.contract_changed(old, new))?,
            };
            selected.set(index, is_selected);
        }
        if matches!(kind, Kind::Modified | Kind::Unmodified | Kind::Contract) {
            for old in self.previous.nodes.values().filter(|old| !self.dag.manifest.nodes.contains_key(&old.unique_id))
            {
                contract::check_removal(old, self.events)?;
            }
        }
        Ok(selected)
    }

    /// The macros that are new or edited, and all that call them. Built-in macros belong to the engine that wrote
    /// the manifest, not to the project, so they never count.
    fn changed_macros(&self) -> HashSet<&str> {
        let mut callers = HashMap::<&str, Vec<&str>>::new();
        let mut pending = Vec::new();
        for (id, new) in &self.dag.manifest.macros {
            new.depends_on.iter().for_each(|called| callers.entry(called).or_default().push(id));
            let is_same = self.previous.macros.get(id).is_some_and(|old| same_text(&old.macro_sql, &new.macro_sql));
            if !is_same && &*new.package_name != "dbt" {
                pending.push(&**id);
            }
        }
        let mut changed = HashSet::new();
        while let Some(id) = pending.pop() {
            if changed.insert(id) {
                pending.extend(callers.remove(id).unwrap_or_default());
            }
        }
        changed
    }

    fn contract_changed(&self, old: &Node, new: &Node) -> Result<bool, Diagnostic> {
        contract::changed(old, new, self.unenforced, self.events)
    }

    fn contents_changed(&self, old: Option<&Node>, new: &Node) -> Result<bool, Diagnostic> {
        // As in dbt, a new source, exposure or metric is `state:new` but not `state:modified`.
        let Some(old) = old else { return Ok(is_from_code(new) || new.resource_type() == ResourceType::UnitTest) };
        Ok(self.contract_changed(old, new)? || !same_contents(old, new))
    }
}

fn same_contents(old: &Node, new: &Node) -> bool {
    let same_fields = |keys: &[&str]| keys.iter().all(|&key| same_data(old.extra.get(key), new.extra.get(key)));
    let same_entry = |keys: &[&str]| old.description == new.description && same_config(old, new) && same_fields(keys);
    let same_place_and_config = || old.fqn == new.fqn && same_config(old, new);
    let same_code = || {
        same_body(old, new)
            && same_place_and_config()
            && same_persisted_descriptions(old, new)
            && same_location(old, new)
    };
    match (&old.kind, &new.kind) {
        (NodeKind::Model(before), NodeKind::Model(after)) => {
            let [was_deprecated, is_deprecated] = [before, after].map(|it| it.deprecation_date.as_deref().map(instant));
            same_code()
                && before.latest_version == after.latest_version
                && was_deprecated == is_deprecated
                && access(old) == access(new)
        }
        (NodeKind::Source(before), NodeKind::Source(after)) => {
            same_place_and_config()
                && same_location(old, new)
                && before.loaded_at_field == after.loaded_at_field
                && same_data(before.freshness.as_ref(), after.freshness.as_ref())
                && same_fields(&["quoting", "external"])
        }
        (NodeKind::Function(before), NodeKind::Function(after)) => same_code() && before == after,
        (NodeKind::UnitTest(before), NodeKind::UnitTest(after)) => same_unit_test(before, after),
        (_, NodeKind::GenericTest(_)) => same_place_and_config(),
        (_, NodeKind::Exposure) => {
            let [before, after] = [old, new].map(|node| node.depends_on.nodes.iter().collect::<BTreeSet<_>>());
            old.fqn == new.fqn && before == after && same_entry(&["type", "owner", "maturity", "url", "label"])
        }
        (_, NodeKind::Metric) => same_entry(&["type", "label"]),
        (_, NodeKind::SemanticModel) => {
            same_entry(&["model", "defaults", "entities", "dimensions", "measures", "primary_entity", "group"])
        }
        (_, NodeKind::SavedQuery) => old.tags == new.tags && same_entry(&["query_params", "exports", "label", "group"]),
        _ => same_code(),
    }
}

/// A checkout on Windows changes the line ends and nothing else.
fn same_text(old: &str, new: &str) -> bool {
    old == new || old.trim().lines().eq(new.trim().lines())
}

fn same_body(old: &Node, new: &Node) -> bool {
    match new.kind {
        NodeKind::Seed { .. } => old.checksum == new.checksum,
        _ => same_text(&old.raw_code, &new.raw_code),
    }
}

fn same_settings<'k>(old: &Node, new: &Node, keys: impl IntoIterator<Item = &'k str>) -> bool {
    keys.into_iter().all(|key| old.unrendered_config.get(key) == new.unrendered_config.get(key))
}

fn same_config(old: &Node, new: &Node) -> bool {
    if new.resource_type() == ResourceType::Test {
        return same_settings(old, new, TEST_SETTINGS);
    }
    let counts = |key: &&str| match *key {
        "group" => false,
        key => !is_from_code(new) || (key != "tags" && !LOCATION.contains(&key)),
    };
    let keys = old.unrendered_config.keys().chain(new.unrendered_config.keys());
    same_settings(old, new, keys.map(String::as_str).filter(counts))
}

fn same_location(old: &Node, new: &Node) -> bool {
    if new.resource_type() != ResourceType::Source {
        return same_settings(old, new, LOCATION);
    }
    // As written where both manifests say, so that `{{ target.schema }}` is no change between targets.
    let same_part = |key: &str, before: &Option<String>, after: &Option<String>| {
        old.extra.get(key).zip(new.extra.get(key)).map_or(before == after, |(before, after)| before == after)
    };
    old.relation.identifier == new.relation.identifier
        && same_part("unrendered_database", &old.relation.database, &new.relation.database)
        && same_part("unrendered_schema", &old.relation.schema, &new.relation.schema)
}

fn same_persisted_descriptions(old: &Node, new: &Node) -> bool {
    let persists = |what: &str| new.config.get("persist_docs").is_some_and(|settings| settings[what] == true);
    let same_columns = || {
        let descriptions = [old, new].map(|node| node.columns.iter().map(|(name, it)| (name, &it.description)));
        descriptions.into_iter().map(BTreeMap::from_iter).all_equal()
    };
    (!persists("relation") || old.description == new.description) && (!persists("columns") || same_columns())
}

/// dbt's checksum of a unit test hashes Python's own spelling of it, so we compare the parts.
fn same_unit_test(old: &UnitTest, new: &UnitTest) -> bool {
    let same_fixture = |old: &Json, new: &Json| old["input"] == new["input"] && old["rows"] == new["rows"];
    old.model == new.model
        && old.given.len() == new.given.len()
        && old.given.iter().zip(&new.given).all(|(old, new)| same_fixture(old, new))
        && same_fixture(&old.expect, &new.expect)
        && same_data(old.overrides.as_ref(), new.overrides.as_ref())
}

/// Equality in which a missing field is the same as an empty one, since dbt writes every default out.
fn same_data(old: Option<&Json>, new: Option<&Json>) -> bool {
    match (old, new) {
        (Some(Json::Object(old)), Some(Json::Object(new))) => {
            old.keys().chain(new.keys()).unique().all(|key| same_data(old.get(key), new.get(key)))
        }
        (Some(Json::Array(old)), Some(Json::Array(new))) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| same_data(Some(old), Some(new)))
        }
        _ => old == new || (old.is_none_or(is_blank) && new.is_none_or(is_blank)),
    }
}

fn is_blank(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.values().all(is_blank),
        Json::Bool(_) | Json::Number(_) => false,
    }
}
