//! Views, tables, contracts and data tests.

use serde_json::json;
use siltstone_adapters::Type;
use siltstone_adapters::materialize::{Action, TestStatus};
use siltstone_core::RelationType::{Table, View};
use siltstone_core::node::{Column, NodeKind};

use super::KEYED;
use crate::Lab;

pub fn a_relation_can_change_its_kind(lab: &Lab) {
    let changes =
        [("view", View), ("view", View), ("table", Table), ("table", Table), ("view", View), ("incremental", Table)];
    for (turn, (materialized, kind)) in changes.into_iter().enumerate() {
        let model = lab.model("changeling", materialized);
        lab.load(&model, &format!("turn_{turn} integer"), &turn.to_string());
        assert_eq!(lab.kind(&model), Some(kind));
        assert_eq!(lab.rows(&model, &format!("turn_{turn}")), turn.to_string());
    }
    lab.assert_tidy();
}

pub fn a_rebuild_can_read_the_table_that_it_replaces(lab: &Lab) {
    let model = lab.model("counter", "table");
    lab.load(&model, "n integer", "1");
    lab.run(&model, &format!("select n + 1 as n from {}", lab.name(&model)));
    assert_eq!(lab.rows(&model, "n"), "2");
}

pub fn a_failed_rebuild_leaves_the_old_table(lab: &Lab) {
    lab.load(&lab.model("kept", "table"), "id integer", "1");
    for materialized in ["table", "view", "incremental"] {
        lab.refuses(&lab.model("kept", materialized).full_refresh(), "select no_such_column", &[]);
    }
}

pub fn awkward_names_are_quoted(lab: &Lab) {
    let [order, group] = ["order", "Group Of"].map(|name| lab.dialect().quote(name));
    let columns = format!("{order} integer, {group} text");
    for strategy in KEYED {
        let mut model =
            lab.incremental(strategy, json!({"unique_key": order, "on_schema_change": "append_new_columns"}));
        model.node.relation = lab.schema.sibling(if strategy == "merge" { "select" } else { "from" });
        model.node.relation.quoting.identifier = true;
        lab.load(&model, &format!("{order} integer"), "1; 2");
        lab.load(&model, &columns, r"2|it's; 3|a\b");
        assert_eq!(lab.rows(&model, &format!("{order}, {group}")), r"1|NULL; 2|it's; 3|a\b");
    }
}

pub fn long_names_do_not_collide(lab: &Lab) {
    // Some warehouses also put a table's name in a file's, where there is less room.
    let stem = "n".repeat(lab.dialect().capabilities().max_name_bytes.min(128) - 1);
    for ending in ["a", "b"] {
        let model = lab.model(&format!("{stem}{ending}"), "incremental");
        lab.load(&model, "name text", "old");
        lab.load(&model.full_refresh(), "name text", ending);
        lab.load(&model, "name text", ending);
        assert_eq!(lab.rows(&model, "name"), format!("{ending}; {ending}"));
    }
    lab.assert_tidy();
}

pub fn a_contract_orders_the_columns_and_refuses_others(lab: &Lab) {
    let mut model = lab.model("promised", "table").with(json!({"contract": {"enforced": true}}));
    for (name, data_type) in [("id", Type::INTEGER), ("name", Type::TEXT)] {
        let column =
            Column { name: name.into(), data_type: Some(lab.dialect().type_name(data_type)), ..Column::default() };
        model.node.columns.insert(name.into(), column);
    }
    for rows in ["a|1", "b|2"] {
        lab.load(&model, "name text, id integer", rows);
    }
    assert_eq!(lab.rows(&model, "*"), "2|b");
    lab.refuses(&model, &lab.select("id text, name text", "3|c"), &["contract"]);
    lab.refuses(&model, &lab.select("id integer", "3"), &["contract"]);
    lab.assert_tidy();
}

pub fn a_test_counts_and_stores_its_failures(lab: &Lab) {
    let test = lab.node(NodeKind::SingularTest, "audit");
    let verdict = |settings, rows| match lab.load(&test.with(settings), "id integer", rows) {
        Action::Tested(result) => (result.status, result.failures),
        other => panic!("{other:?} is not a test's outcome"),
    };
    assert_eq!(verdict(json!({}), ""), (TestStatus::Pass, 0));
    assert_eq!(verdict(json!({"error_if": "> 2"}), "4; 5"), (TestStatus::Warn, 2));
    assert_eq!(verdict(json!({"severity": "warn", "limit": 1}), "4; 5"), (TestStatus::Warn, 1));
    assert_eq!(verdict(json!({"fail_calc": "sum(id)", "store_failures": true}), "4; 5"), (TestStatus::Fail, 9));
    assert_eq!((lab.kind(&test), lab.rows(&test, "id")), (Some(Table), "4; 5".into()));
    assert_eq!(verdict(json!({"store_failures_as": "view"}), "6"), (TestStatus::Fail, 1));
    assert_eq!((lab.kind(&test), lab.rows(&test, "id")), (Some(View), "6".into()));
}
