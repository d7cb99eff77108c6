//! Statements that the emulator cannot run, or runs without acting on their clauses.

use serde_json::json;
use siltstone_adapters::Warehouse;
use siltstone_adapters::connection::Grant;
use siltstone_adapters::dialect::{Create, Definition, NewTable, NewView};
use siltstone_core::RelationType::Table;
use siltstone_core::{Config, Relation};

#[test]
fn they_are_written_as_snowflake_documents_them() {
    let warehouse = Warehouse::configure(&[super::ADAPTER], "snowflake", super::target().as_object().unwrap()).unwrap();
    let dialect = warehouse.dialect();
    let [database, schema, identifier] = ["db", "sales", "orders"].map(|name| Some(name.to_owned()));
    let relation = &Relation { database, schema, identifier, quoting: dialect.capabilities().quoting };
    let config: &Config = &serde_json::from_value(json!({
        "cluster_by": ["day", "id"], "automatic_clustering": true, "copy_grants": true, "copy_tags": true,
        "change_tracking": true, "secure": true, "row_access_policy": "own_rows on (id)", "table_tag": "team = 'sales'",
    }))
    .unwrap();
    let permanent = &serde_json::from_value(json!({"transient": false, "copy_grants": true})).unwrap();
    let contract = Definition { names: vec!["id".into()], items: vec!["id integer not null".into()] };
    let table = NewTable { relation, create: Create::OrReplace, sql: Some("select 1 as id"), definition: None, config };
    let grant = Grant { privilege: "select".into(), grantee: "BI".into() };
    let as_text = ["GEOGRAPHY", "VECTOR(FLOAT, 3)", "MAP(VARCHAR, FLOAT)", "ARRAY"].map(|it| dialect.as_text("x", it));
    let statements = [
        vec![format!("select {}", as_text.join(", "))],
        dialect.create_table(&table).unwrap(),
        dialect.after_create(relation, config).unwrap(),
        dialect
            .create_table(&NewTable { create: Create::New, definition: Some(&contract), config: permanent, ..table })
            .unwrap(),
        vec![
            dialect
                .create_view(&NewView { relation, create: Create::OrReplace, sql: "select 1 as id", config })
                .unwrap(),
            dialect.clone_table(&relation.sibling("copy"), relation, config).unwrap(),
            dialect.clone_table(&relation.sibling("copy"), relation, permanent).unwrap(),
            dialect.comment(relation, Table, None, r"It's a \ b"),
            dialect.comment(relation, Table, Some("ID"), "The key"),
            dialect.grant(relation, Table, &grant),
            dialect.revoke(relation, Table, &grant),
            dialect.last_modified(relation).unwrap(),
        ],
    ];
    insta::assert_snapshot!(statements.concat().join(";\n\n"));
}
