//! The macros of the `dbt` namespace: those in `macros/`, the warehouse's own, and the ones that follow from them.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use siltstone_adapters::{Warehouse, materialize, templates};

use super::library::{BUILT_IN, Definition, Package};
use crate::jinja::{self, Block, BlockKind, Source};

const FILES: [&str; 10] = [
    include_str!("../../macros/columns.sql"),
    include_str!("../../macros/cross_database.sql"),
    include_str!("../../macros/dates.sql"),
    include_str!("../../macros/functions.sql"),
    include_str!("../../macros/generic_tests.sql"),
    include_str!("../../macros/materializing.sql"),
    include_str!("../../macros/names.sql"),
    include_str!("../../macros/relations.sql"),
    include_str!("../../macros/snapshots.sql"),
    include_str!("../../macros/statements.sql"),
];

/// Those that a project's materialization can wrap, where the warehouse has them.
const MATERIALIZATIONS: &str = "view table incremental seed snapshot test materialized_view external table_function";

/// The macros that dbt's own materializations and commands go through, but for those that only tune its speed.
const CALLED_BY_DBT: &str = "\
    alter_column_comment alter_relation_comment build_snapshot_staging_table build_snapshot_table call_dcl_statements \
    can_clone_table check_for_schema_changes check_schema_exists \
    copy_grants create_columns create_csv_table create_or_replace_clone create_schema diff_column_data_types \
    diff_columns drop_relation drop_relation_if_exists drop_schema format_column get_assert_columns_equivalent \
    get_catalog get_catalog_relations get_columns_in_relation get_create_index_sql \
    get_create_sql get_csv_sql get_drop_sql get_empty_schema_sql get_empty_subquery_sql get_fixture_sql get_grant_sql \
    get_merge_unique_key_match get_merge_update_columns get_revoke_sql get_select_subquery \
    get_show_grant_sql get_table_columns_and_constraints get_unit_test_sql list_relations_without_caching \
    list_schemas load_csv_rows make_backup_relation make_intermediate_relation make_temp_relation post_snapshot \
    process_schema_changes rename_relation reset_csv_table should_revoke should_store_failures \
    snapshot_check_strategy snapshot_get_time snapshot_hash_arguments snapshot_merge_sql snapshot_staging_table \
    snapshot_timestamp_strategy statement sync_column_schemas truncate_relation";

/// Those of them that dbt's adapter looks for in every package, so that even a package's namesake replaces them.
pub(super) const SOUGHT_IN_PACKAGES: [&str; 5] =
    ["create_schema", "drop_relation", "drop_schema", "rename_relation", "truncate_relation"];

/// The macros whose override changes what dbt's materializations do, and not what ours do.
pub(super) fn not_called() -> impl Iterator<Item = &'static str> {
    CALLED_BY_DBT.split(' ').filter(|name| !templates::STEPS.contains(name))
}

/// Every built-in macro for a warehouse. This only splits text: each is compiled when it is first called.
pub(super) fn macros(warehouse: &Warehouse) -> Package {
    let adapter = warehouse.dialect().name();
    let (shared, own): (Arc<str>, Arc<str>) = (BUILT_IN.into(), format!("{BUILT_IN}_{adapter}").into());
    let mut macros = Package::default();
    let mut define = |package: &Arc<str>, name: &str, text: &str| {
        let id = format!("macro.{package}.{name}").into();
        let code = jinja::Macro::new(Source::built_in(text));
        let definition = Definition { id, name: name.to_owned(), package: package.clone(), code, written: None };
        macros.insert(name.to_owned(), definition.into());
    };

    let blocks = FILES.into_iter().flat_map(split).collect_vec();
    for block in &blocks {
        if let Some(name) = block.name.strip_prefix("default__") {
            define(&shared, name, &dispatcher(name, block.arguments));
        }
    }
    blocks.iter().for_each(|block| define(&shared, block.name, block.text));
    split(warehouse.dialect().macros()).iter().for_each(|block| define(&own, block.name, block.text));

    for kind in MATERIALIZATIONS.split(' ').filter(|kind| materialize::find(warehouse, kind).is_some()) {
        for name in ["default", adapter].map(|suffix| format!("materialization_{kind}_{suffix}")) {
            let text =
                format!("{{% macro {name}() %}}{{% do return(_engine.materialize('{kind}')) %}}{{% endmacro %}}");
            define(&shared, &name, &text);
        }
    }
    macros
}

fn split(text: &'static str) -> Vec<Block<'static>> {
    jinja::blocks(Path::new("built-in macros"), text, BlockKind::MACROS).expect("the built-in macros are well formed")
}

/// The macro `name` that goes with each `default__name`: it has the same parameters, and hands them all to `dispatch`.
fn dispatcher(name: &str, signature: &str) -> String {
    let mut parameters = (signature.trim().trim_matches(['(', ')']).split(','))
        .map(|parameter| parameter.split('=').next().unwrap_or_default().trim())
        .filter(|parameter| parameter.starts_with(char::is_alphabetic));
    let call = format!("adapter.dispatch('{name}', '{BUILT_IN}')({})", parameters.join(", "));
    format!("{{% macro {name}{signature} %}}{{% do return({call}) %}}{{% endmacro %}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_macro_compiles_and_its_dispatcher_hands_on_all_of_its_parameters() {
        for block in FILES.into_iter().flat_map(split) {
            let code = jinja::Macro::new(Source::inline(block.text));
            let parameters = code.parameters().unwrap_or_else(|error| panic!("{}: {error}", block.name));
            let text = dispatcher("name", block.arguments);
            assert!(text.contains(&format!("'dbt')({}))", parameters.join(", "))), "{text}");
        }
    }
}
