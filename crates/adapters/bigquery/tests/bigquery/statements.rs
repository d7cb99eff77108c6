//! Statements that the emulator cannot run, or runs without acting on their clauses.

use serde_json::json;
use siltstone_adapters::connection::Grant;
use siltstone_adapters::dialect::{Create, Definition, NewTable, NewView};
use siltstone_adapters::strategy::{self, Key, Load};
use siltstone_adapters::{Column, Strategy, Warehouse};
use siltstone_core::RelationType::Table;
use siltstone_core::{Config, Relation};

#[test]
fn they_are_written_as_bigquery_documents_them() {
    let warehouse = Warehouse::configure(&[super::ADAPTER], "bigquery", super::target().as_object().unwrap()).unwrap();
    let dialect = warehouse.dialect();
    let [database, schema, identifier] = ["shop", "sales", "orders"].map(|name| Some(name.to_owned()));
    let relation = &Relation { database, schema, identifier, quoting: dialect.capabilities().quoting };
    let config: &Config = &serde_json::from_value(json!({
        "partition_by": {"field": "seen", "data_type": "TIMESTAMP", "granularity": "hour"}, "cluster_by": ["id"],
        "require_partition_filter": true, "partition_expiration_days": 7, "hours_to_expiration": 48,
        "kms_key_name": "keys/k", "enable_change_history": true, "labels": {"team": "it's"}, "labels_from_meta": true,
        "meta": {"tier": 1}, "resource_tags": {"1/env": "prod"}, "enable_refresh": false, "max_staleness": "interval 1 hour",
    }))
    .unwrap();
    let range = json!({"field": "id", "data_type": "int64", "range": {"start": 0, "end": 100, "interval": 10}});
    let by_range = &serde_json::from_value(json!({"partition_by": range})).unwrap();
    let contract = Definition { names: vec!["id".into()], items: vec!["id int64 not null".into()] };
    let table = NewTable { relation, create: Create::OrReplace, sql: Some("select 1 as id"), definition: None, config };
    let view = NewView { relation, create: Create::OrReplace, sql: "select 1 as id", config };
    let (columns, key) = (&[Column::new("id", "INT64")], &Key::parse(Some(&json!("id"))).unwrap());
    let merge = Load {
        strategy: Strategy::Merge,
        target: relation,
        source: "batch",
        columns,
        key,
        predicates: &[],
        config,
        displaced: None,
    };
    let grant = Grant { privilege: "roles/bigquery.dataViewer".into(), grantee: "group:bi@example.com".into() };
    let statements = [
        dialect.create_table(&table).unwrap().concat(),
        dialect.create_table(&NewTable { definition: Some(&contract), config: by_range, ..table }).unwrap().concat(),
        strategy::script(&dialect.load(&merge).unwrap()),
        format!("select orders from {}", dialect.all_rows(relation, config)),
        format!("select orders from {}", dialect.all_rows(relation, by_range)),
        dialect.create_view(&view).unwrap(),
        dialect.create_materialized_view(&view).unwrap(),
        dialect.refresh_materialized_view(relation),
        dialect.rename(&relation.sibling("new"), relation, Table),
        dialect.clone_table(&relation.sibling("copy"), relation, config).unwrap(),
        dialect.comment(relation, Table, None, "It's\ntwo lines"),
        dialect.grant(relation, Table, &grant),
        dialect.revoke(relation, Table, &grant),
        dialect.last_modified(relation).unwrap(),
        dialect.catalog(relation),
    ];
    insta::assert_snapshot!(statements.join(";\n\n"));
}

#[test]
fn a_column_changes_in_place_only_to_the_types_that_bigquery_lists() {
    let warehouse = Warehouse::configure(&[super::ADAPTER], "bigquery", super::target().as_object().unwrap()).unwrap();
    let dialect = warehouse.dialect();
    let can_retype = |(from, to)| dialect.can_retype(dialect.classify(from), dialect.classify(to));
    assert_eq!([("INT64", "NUMERIC"), ("NUMERIC", "BIGNUMERIC"), ("STRING(5)", "STRING")].map(can_retype), [true; 3]);
    assert_eq!([("NUMERIC(5, 0)", "INT64"), ("INT64", "STRING"), ("DATE", "DATETIME")].map(can_retype), [false; 3]);
}
