//! Infers each model's primary key, which the manifest tells other tools.

use std::collections::{BTreeSet, HashMap};

use siltstone_core::node::{Constraint, ConstraintType, NodeKind};
use siltstone_core::{Json, Node, NodeId};

/// Gives each model the primary key that its constraints or, failing those, its tests imply.
pub(super) fn infer(nodes: &mut [Node], disabled: &[Node]) {
    #[derive(Default)]
    struct Tested {
        unique: BTreeSet<String>,
        unique_if_enabled: BTreeSet<String>,
        not_null: BTreeSet<String>,
    }
    let mut tested = HashMap::<NodeId, Tested>::new();
    for node in nodes.iter().chain(disabled) {
        let NodeKind::GenericTest(test) = &node.kind else { continue };
        let Some(model) = &test.attached_node else { continue };
        let of_model = tested.entry(model.clone()).or_default();
        let columns = match test.name.as_str() {
            "not_null" => &mut of_model.not_null,
            "unique" | "unique_combination_of_columns" if node.config.is_enabled() => &mut of_model.unique,
            "unique" | "unique_combination_of_columns" => &mut of_model.unique_if_enabled,
            _ => continue,
        };
        let several = test.kwargs.get("combination_of_columns").and_then(Json::as_array).into_iter().flatten();
        columns.extend(
            test.kwargs.get("column_name").into_iter().chain(several).filter_map(Json::as_str).map(str::to_owned),
        );
    }
    for node in nodes {
        let NodeKind::Model(model) = &mut node.kind else { continue };
        let Tested { unique, unique_if_enabled, not_null } = tested.remove(&node.unique_id).unwrap_or_default();
        let is_key = |it: &&Constraint| it.kind == ConstraintType::PrimaryKey;
        let on_model = model.constraints.iter().filter(is_key).flat_map(|it| it.columns.clone()).collect();
        let on_column = node
            .columns
            .values()
            .filter(|it| it.constraints.iter().any(|it| is_key(&it)))
            .map(|it| it.name.clone())
            .collect();
        let both = not_null.into_iter().filter(|it| unique.contains(it) || unique_if_enabled.contains(it)).collect();
        let best =
            [on_model, on_column, both, unique, unique_if_enabled].into_iter().find(|it: &BTreeSet<_>| !it.is_empty());
        model.primary_key = best.into_iter().flatten().collect();
    }
}
