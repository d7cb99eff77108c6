//! dbt's default settings for each kind of node.

use std::sync::LazyLock;

use serde_json::json;

use crate::{Json, JsonMap, ResourceType};

fn runnable() -> Json {
    json!({
        "enabled": true, "alias": null, "schema": null, "database": null, "tags": [], "meta": {}, "group": null,
        "static_analysis": null,
    })
}

fn buildable(more: Json) -> JsonMap {
    let shared = json!({
        "materialized": "view", "incremental_strategy": null, "batch_size": null, "lookback": 1, "begin": null,
        "persist_docs": {}, "post-hook": [], "pre-hook": [], "quoting": {}, "column_types": {}, "full_refresh": null,
        "unique_key": null, "on_schema_change": "ignore", "on_configuration_change": "apply", "grants": {},
        "packages": [], "docs": {"show": true, "node_color": null},
        "contract": {"enforced": false, "alias_types": true}, "event_time": null, "concurrent_batches": null,
    });
    join([runnable(), shared, more])
}

fn join(parts: impl IntoIterator<Item = Json>) -> JsonMap {
    parts.into_iter().filter_map(|part| if let Json::Object(map) = part { Some(map) } else { None }).flatten().collect()
}

pub(super) fn of(resource_type: ResourceType) -> &'static JsonMap {
    macro_rules! once {
        ($map:expr) => {{
            static MAP: LazyLock<JsonMap> = LazyLock::new(|| $map);
            &MAP
        }};
    }
    match resource_type {
        ResourceType::Model => once!(buildable(json!({
            "access": "protected", "freshness": null, "on_error": null,
            "latest_version_pointer": {"enabled": null, "alias": null},
        }))),
        ResourceType::Seed => {
            once!(buildable(json!({"materialized": "seed", "delimiter": ",", "quote_columns": null})))
        }
        ResourceType::Snapshot => once!(buildable(json!({
            "materialized": "snapshot", "strategy": null, "target_schema": null, "target_database": null,
            "updated_at": null, "check_cols": null, "dbt_valid_to_current": null,
            "snapshot_meta_column_names": {
                "dbt_valid_to": null, "dbt_valid_from": null, "dbt_scd_id": null, "dbt_updated_at": null,
                "dbt_is_deleted": null,
            },
        }))),
        ResourceType::Analysis | ResourceType::Operation | ResourceType::SqlOperation => once!(buildable(Json::Null)),
        ResourceType::Function => once!(buildable(json!({
            "materialized": "function", "type": "scalar", "volatility": null, "runtime_version": null,
            "entry_point": null, "snowflake": {"quote_args": true},
        }))),
        ResourceType::Test => once!(join([
            runnable(),
            json!({
                "schema": "dbt_test__audit", "materialized": "test", "severity": "ERROR", "store_failures": null,
                "store_failures_as": null, "sql_header": null, "where": null, "limit": null, "fail_calc": "count(*)",
                "warn_if": "!= 0", "error_if": "!= 0",
            })
        ])),
        ResourceType::UnitTest => {
            once!(join([json!({"tags": [], "meta": {}, "enabled": true, "static_analysis": null})]))
        }
        ResourceType::Source => once!(join([json!({
            "enabled": true, "event_time": null, "loaded_at_field": null, "loaded_at_query": null, "meta": {},
            "tags": [], "static_analysis": null,
            "freshness": {
                "warn_after": {"count": null, "period": null}, "error_after": {"count": null, "period": null},
                "filter": null,
            },
        })])),
        ResourceType::Exposure => once!(join([json!({"enabled": true, "tags": [], "meta": {}})])),
        ResourceType::Metric | ResourceType::SemanticModel => {
            once!(join([json!({"enabled": true, "group": null, "meta": {}})]))
        }
        ResourceType::SavedQuery => once!(join([json!({
            "enabled": true, "group": null, "meta": {}, "export_as": null, "schema": null, "cache": {"enabled": false},
        })])),
    }
}
