//! `dbt docs generate` and `catalog.json`.

use serde_json::json;

use crate::support::Project;

fn documented() -> Project {
    let project = Project::with(&[
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\nasset-paths: [assets, nowhere]\nmodels: {+persist_docs: {relation: true, columns: true}}",
        ),
        ("assets/logos/shop.svg", "<svg/>"),
        (
            "models/orders.sql",
            "{{ config(materialized='table') }} select id, 1.5 as amount from {{ source('raw', 'orders') }}",
        ),
        ("models/totals.sql", "select count(*) as n from {{ ref('orders') }}"),
        ("models/unbuilt.sql", "select 1 as id"),
        (
            "models/properties.yml",
            "sources: [{name: raw, schema: main, tables: [{name: orders}, {name: gone}]}]\n\
             models: [{name: orders, description: Each order, columns: [{name: id, description: Its key}]}]",
        ),
    ]);
    project.sql("create table \"ORDERS\" (id int)");
    project.dbt("run --exclude unbuilt");
    project
}

fn described(project: &Project) -> Vec<String> {
    let catalog = project.json("target/catalog.json");
    ["nodes", "sources"].iter().flat_map(|section| catalog[section].as_object().unwrap().keys().cloned()).collect()
}

#[test]
fn the_catalog_has_what_exists_from_one_query_a_schema() {
    let project = documented();
    let output = project.dbt("docs generate --debug");
    assert_eq!(output.text.matches("as column_comment").count(), 2);
    assert_eq!(described(&project), ["model.shop.orders", "model.shop.totals", "source.shop.raw.orders"]);
    let orders = &project.json("target/catalog.json")["nodes"]["model.shop.orders"];
    assert_eq!(
        orders["metadata"],
        json!({"type": "BASE TABLE", "schema": "analytics", "name": "orders", "database": "wh", "comment": "Each order", "owner": null})
    );
    assert_eq!(orders["columns"]["id"], json!({"type": "INTEGER", "index": 1, "name": "id", "comment": "Its key"}));
    assert_eq!(project.json("target/manifest.json")["nodes"]["model.shop.unbuilt"]["compiled_code"], "select 1 as id");
    assert_eq!(project.read("target/assets/logos/shop.svg"), "<svg/>");
}

#[test]
fn flags_narrow_the_catalog_or_skip_compiling() {
    let project = documented();
    project.dbt("docs generate -s +orders");
    assert_eq!(described(&project), ["model.shop.orders", "source.shop.raw.orders"]);
    project.dbt("docs generate --empty-catalog");
    assert!(described(&project).is_empty());

    project.write("models/unbuilt.sql", "{% if execute %}{{ exceptions.raise_compiler_error('broken') }}{% endif %}");
    project.exits(2, "docs generate").has("broken");
    project.dbt("docs generate --no-compile");
    assert_eq!(described(&project).len(), 3);
}
