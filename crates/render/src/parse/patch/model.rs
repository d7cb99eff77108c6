//! The properties that only a model has: versions, a deprecation date, and the constraints of its contract.

use std::cmp::Ordering;

use itertools::Itertools;
use serde_json::json;
use siltstone_core::invocation::parse_time;
use siltstone_core::node::{Checksum, Constraint, ConstraintType, Language, NodeKind, version_text};
use siltstone_core::{Diagnostic, Json, Node, Warning};

use super::{Patch, Version};
use crate::parse::code::record_call;
use crate::parse::{Entry, Parser};

/// The versions that an entry lists.
pub(super) fn versions<'a>(entry: &Entry<'a>, name: &str) -> Result<Vec<Version<'a>>, Diagnostic> {
    let entries = entry.mappings("versions")?;
    if let Some(unnumbered) = entries.iter().find(|it| !it.value["v"].is_number() && !it.value["v"].is_string()) {
        return Err(unnumbered.lacks("v"));
    }
    let numbers = || entries.iter().map(|it| &it.value["v"]);
    if let Some(twice) = numbers().map(version_text).duplicates().next() {
        return Err(entry
            .at("versions")
            .error(format!("Found duplicate version: '{twice}' in versions list of model '{name}'")));
    }
    let latest = match &entry.value["latest_version"] {
        Json::Null => numbers().max_by(|a, b| order(&version_text(a), &version_text(b))).unwrap_or(&Json::Null),
        latest if numbers().any(|it| version_text(it) == version_text(latest)) => latest,
        latest => {
            let cause =
                format!("latest_version: {latest} is not one of model '{name}' versions: [{}]", numbers().join(", "));
            return Err(entry.at("latest_version").error(cause));
        }
    };
    Ok(entries.iter().map(|it| Version { entry: it.clone(), number: &it.value["v"], latest }).collect())
}

fn order(a: &str, b: &str) -> Ordering {
    match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => a.total_cmp(&b),
        _ => a.cmp(b),
    }
}

/// The model's columns that the version includes, then the version's own.
pub(super) fn columns_of_version<'a>(version: &Entry<'a>, shared: &[Entry<'a>]) -> Result<Vec<Entry<'a>>, Diagnostic> {
    let (own, filters): (Vec<_>, Vec<_>) = version.mappings("columns")?.into_iter().partition(|it| it.has("name"));
    let (include, exclude) = match &filters[..] {
        [] => (Vec::new(), Vec::new()),
        [filter] if filter.has("include") || filter.has("exclude") => {
            (filter.texts("include")?, filter.texts("exclude")?)
        }
        [nameless] => return Err(nameless.lacks("name")),
        [_, second, ..] => return Err(second.error("A version can have at most one include/exclude element.")),
    };
    let includes_all =
        filters.iter().all(|it| !it.value["include"].is_array() && include.iter().all(|it| it == "*" || it == "all"));
    let is_included = |column: &&Entry| {
        column.name().is_ok_and(|name| (includes_all || include.contains(&name)) && !exclude.contains(&name))
    };
    Ok(shared.iter().filter(is_included).cloned().chain(own).collect())
}

pub(super) fn apply(node: &mut Node, patch: &Patch) -> Result<(), Diagnostic> {
    let NodeKind::Model(model) = &mut node.kind else { return Ok(()) };
    let mut dated = &patch.entry;
    if let Some(version) = &patch.version {
        let suffix = format!("v{}", version_text(version.number));
        node.unique_id = format!("model.{}.{}.{suffix}", node.package_name, patch.name).into();
        node.name.clone_from(&patch.name);
        node.fqn.pop();
        node.fqn.extend([patch.name.clone(), suffix]);
        (model.version, model.latest_version) = (Some(version.number.clone()), Some(version.latest.clone()));
        dated = &version.entry;
    }
    model.constraints = patch.setting("constraints").get("constraints")?.unwrap_or_default();
    if let Some(text) = dated.text("deprecation_date")? {
        let unreadable =
            || dated.at("deprecation_date").error(format!("'{text}' is not a date.")).hint("Write it like 2030-01-31.");
        model.deprecation_date = Some(parse_time(&text).ok_or_else(unreadable)?.to_rfc3339());
    }
    if patch.entry.has("time_spine") {
        let spine = patch.entry.at("time_spine");
        let granularity = |it: &Entry| Ok(json!({"name": it.name()?, "column_name": it.text("column_name")?}));
        let custom: Vec<Json> =
            spine.mappings("custom_granularities")?.iter().map(granularity).collect::<Result<_, Diagnostic>>()?;
        let column: &str = spine.require("standard_granularity_column")?;
        node.extra.insert(
            "time_spine".to_owned(),
            json!({"standard_granularity_column": column, "custom_granularities": custom}),
        );
    }
    Ok(())
}

impl Parser<'_> {
    /// Checks a model's constraints, and notes the nodes that its foreign keys point to.
    pub(super) fn check_contract(&self, node: &mut Node, patch: &Patch) -> Result<(), Diagnostic> {
        let Some(model) = node.as_model() else { return Ok(()) };
        let on_columns = || node.columns.values().flat_map(|column| &column.constraints);
        let is_key = |constraint: &&Constraint| constraint.kind == ConstraintType::PrimaryKey;
        let keys = on_columns().filter(is_key).count();
        if keys > 1 || (keys == 1 && model.constraints.iter().any(|it| is_key(&it))) {
            let error = patch
                .entry
                .error("Primary key constraint error: a model has one primary key, but this one defines several.");
            return Err(error.hint("For a key of several columns, write one constraint on the model, with `columns`."));
        }
        let is_foreign = |constraint: &&Constraint| constraint.kind == ConstraintType::ForeignKey;
        let targets = model
            .constraints
            .iter()
            .chain(on_columns())
            .filter(is_foreign)
            .filter_map(|it| it.to.clone())
            .collect_vec();
        if node.config.has_contract() {
            if node.columns.is_empty() || model.language != Language::Sql {
                let error = patch
                    .entry
                    .error("Contract enforcement failed: a contract needs a SQL model with its columns listed.");
                return Err(error.hint("List each column with its data_type under `columns:`."));
            }
            let materialized = node.materialized();
            if !matches!(materialized, "table" | "incremental")
                && on_columns().any(|it| it.warn_unsupported != Some(false))
            {
                let message = format!(
                    "Constraint types are not supported for {materialized} materializations and will be ignored. \
                     Set 'warn_unsupported: false' on this constraint to ignore this warning."
                );
                self.findings.warn(Warning::UnsupportedConstraintMaterialization, message);
            }
            let columns = node
                .columns
                .values()
                .sorted_by_key(|it| &it.name)
                .map(|it| json!([it.name, it.data_type, it.constraints]));
            let terms = json!([columns.collect_vec(), materialized, model.constraints]);
            let mut contract = node.config.get("contract").cloned().unwrap_or_default();
            contract["checksum"] = Checksum::sha256(terms.to_string()).checksum.into();
            node.extra.insert("contract".to_owned(), contract);
        }
        targets.iter().try_for_each(|to| record_call(node, to).map_err(|error| patch.entry.locate(error)))
    }
}
