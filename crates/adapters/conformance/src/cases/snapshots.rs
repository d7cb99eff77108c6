//! Snapshots: their versions, their refusals, and a failure at each of their statements.

use serde_json::{Value as Json, json};
use siltstone_core::node::NodeKind;

use super::faults::{OLD, fail_everywhere_reading};
use crate::{Lab, Model};

const ORDER: &str = "id integer, status text, changed_at timestamp";
const VERSIONS: &str = "id, status, case when dbt_valid_to is null then 'current' else 'closed' end";

fn snapshot(lab: &Lab, settings: Json) -> Model {
    let by_time = json!({"unique_key": "id", "strategy": "timestamp", "updated_at": "changed_at"});
    lab.node(NodeKind::Snapshot, "history").with(by_time).with(settings)
}

pub fn a_later_time_closes_a_version_and_adds_one(lab: &Lab) {
    let model = snapshot(lab, json!({}));
    lab.load(&model, ORDER, "1|open|2026-01-01 00:00:00; 2|open|2026-01-01 00:00:00");
    for _ in 0..2 {
        lab.load(&model, ORDER, "1|paid|2026-01-02 00:00:00; 2|unseen|2026-01-01 00:00:00; 3|open|2026-01-01 00:00:00");
        assert_eq!(lab.rows(&model, VERSIONS), "1|open|closed; 1|paid|current; 2|open|current; 3|open|current");
    }
    assert_eq!(
        lab.rows(&model, "count(distinct dbt_scd_id), count(case when dbt_valid_to > changed_at then 1 end)"),
        "4|1"
    );
    lab.assert_tidy();
}

pub fn a_key_with_two_current_versions_is_left_with_one(lab: &Lab) {
    let model = snapshot(lab, json!({}));
    lab.load(&model, ORDER, "1|open|2026-01-01 00:00:00");
    let table = lab.dialect().render(&model.node.relation);
    lab.session.execute(&format!("insert into {table} select * from {table}")).unwrap();
    lab.load(&model, ORDER, "1|paid|2026-01-02 00:00:00; 2|open|2026-01-01 00:00:00");
    assert_eq!(lab.rows(&model, VERSIONS), "1|open|closed; 1|open|closed; 1|paid|current; 2|open|current");
    lab.assert_tidy();
}

pub fn checked_columns_see_nulls_and_new_columns(lab: &Lab) {
    let model = snapshot(lab, json!({"strategy": "check", "check_cols": "all", "updated_at": null}));
    lab.load(&model, "id integer, status text", "1|open; 2|NULL");
    lab.load(&model, "id integer, status text", "1|NULL; 2|NULL");
    assert_eq!(lab.rows(&model, VERSIONS), "1|NULL|current; 1|open|closed; 2|NULL|current");
    lab.load(&model, "id integer, status text, note text", "2|NULL|late");
    assert_eq!(lab.rows(&model, "id, note"), "1|NULL; 1|NULL; 2|NULL; 2|late");
}

pub fn a_deleted_row_is_marked_once_and_can_come_back(lab: &Lab) {
    let end =
        format!("cast('9999-12-31 00:00:00' as {})", lab.dialect().type_name(siltstone_adapters::Type::TIMESTAMP));
    let model = snapshot(lab, json!({"hard_deletes": "new_record", "dbt_valid_to_current": end}));
    let marks = format!("status, dbt_is_deleted, case when dbt_valid_to = {end} then 'current' else 'closed' end");
    lab.load(&model, ORDER, "1|open|2026-01-01 00:00:00");
    for _ in 0..2 {
        lab.load(&model, ORDER, "");
        assert_eq!(lab.rows(&model, &marks), "open|False|closed; open|True|current");
    }
    lab.load(&model, ORDER, "1|back|2026-01-01 00:00:00");
    assert_eq!(lab.rows(&model, &marks), "back|False|current; open|False|closed; open|True|closed");
}

pub fn a_snapshots_composite_key_can_hold_a_null(lab: &Lab) {
    let model = snapshot(lab, json!({"unique_key": ["id", "status"], "hard_deletes": "invalidate"}));
    lab.load(&model, ORDER, "1|NULL|2026-01-01 00:00:00; 1||2026-01-01 00:00:00");
    for _ in 0..2 {
        lab.load(&model, ORDER, "1|NULL|2026-01-01 00:00:00");
        assert_eq!(lab.rows(&model, VERSIONS), "1|NULL|current; 1||closed");
    }
}

pub fn a_snapshot_refuses_what_would_corrupt_it(lab: &Lab) {
    let (model, columns) = (snapshot(lab, json!({})), "id integer, amount integer, changed_at timestamp");
    let twice = lab.select(columns, "1|1|2026-01-02 00:00:00; 1|2|2026-01-03 00:00:00");
    lab.refuses(&model, &twice, &["duplicate", "(1)"]);
    lab.load(&model, columns, "1|1|2026-01-01 00:00:00");
    lab.refuses(&model, &twice, &["duplicate", "(1)"]);
    lab.refuses(&model, &lab.select(columns, "NULL|1|2026-01-02 00:00:00"), &["null"]);
    let finer = lab.select(&columns.replace("amount integer", "amount decimal(8,4)"), "1|1.125|2026-01-02 00:00:00");
    lab.refuses(&model, &finer, &["amount", "1.125"]);
    lab.assert_tidy();
}

pub fn a_snapshot_is_all_or_nothing(lab: &Lab) {
    let model = snapshot(lab, json!({"hard_deletes": "invalidate"}));
    let reset = || {
        lab.session.drop_relation(&model.node.relation, siltstone_core::RelationType::Table).unwrap();
        lab.load(&model, ORDER, "1|open|2026-01-01 00:00:00; 2|open|2026-01-01 00:00:00");
        assert_eq!(lab.rows(&model, "id, status"), OLD);
    };
    let batch = lab.select(&format!("{ORDER}, note text"), "2|paid|2026-01-02 00:00:00|late");
    let status = "id, case when dbt_valid_to is null then status else 'closed' end";
    fail_everywhere_reading(lab, &reset, &model, &batch, status, "1|closed; 2|closed; 2|paid");
}
