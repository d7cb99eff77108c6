//! What each incremental strategy does with a batch.

use serde_json::json;
use siltstone_adapters::capabilities::Transactions;
use siltstone_adapters::materialize::{Action, Rebuild};

use super::KEYED;
use crate::Lab;

const ORDER: &str = "id integer, status text";

pub fn append_adds_every_row(lab: &Lab) {
    let model = lab.incremental("append", json!({"unique_key": "id"}));
    assert_eq!(lab.load(&model, ORDER, "1|open"), Action::FirstBuild);
    assert_eq!(lab.load(&model, ORDER, "1|paid; 2|open"), Action::Loaded { added: 2, replaced: 0, removed: 0 });
    lab.load(&model, ORDER, "");
    assert_eq!(lab.rows(&model, "*"), "1|open; 1|paid; 2|open");
    lab.assert_tidy();
}

pub fn a_key_replaces_rows(lab: &Lab) {
    for strategy in KEYED {
        let model = lab.incremental(strategy, json!({"unique_key": "id"}));
        lab.load(&model, ORDER, "1|open; 2|open");
        let action = lab.load(&model, ORDER, "2|paid; 3|open; 4|open");
        let is_true =
            matches!(action, Action::Loaded { added: 2, replaced: 1, removed: 0 } | Action::Merged { rows: 3 });
        assert!(is_true, "{strategy} reports {action:?}");
        assert_eq!(lab.rows(&model, "*"), "1|open; 2|paid; 3|open; 4|open");
    }
    lab.assert_tidy();
}

pub fn delete_insert_replaces_a_partition(lab: &Lab) {
    let model = lab.incremental("delete+insert", json!({"unique_key": "placed"}));
    let columns = "placed date, id integer";
    lab.load(&model, columns, "2026-05-01|1; 2026-05-01|2; 2026-05-01|3; 2026-05-02|4");
    for _ in 0..2 {
        lab.load(&model, columns, "2026-05-01|5; 2026-05-01|5");
        assert_eq!(lab.rows(&model, "id"), "4; 5; 5");
    }
}

pub fn a_key_can_be_an_expression(lab: &Lab) {
    for strategy in KEYED {
        let model =
            lab.incremental(strategy, json!({"unique_key": "lower(name) || '-name-' || coalesce(shop, 'none')"}));
        let columns = "name text, shop text, n integer";
        lab.load(&model, columns, "ann|NULL|1; bob|x|1");
        lab.load(&model, columns, "ANN|NULL|2; bob|y|2");
        assert_eq!(lab.rows(&model, "*"), "ANN|NULL|2; bob|x|1; bob|y|2");
    }
}

pub fn a_predicate_can_compare_the_table_with_the_batch(lab: &Lab) {
    // Without transactions, `delete+insert` matches the batch's keys alone.
    let has_transactions = lab.dialect().capabilities().transactions != Transactions::None;
    for strategy in KEYED.into_iter().filter(|strategy| has_transactions || *strategy == "merge") {
        let predicate = "DBT_INTERNAL_DEST.n < DBT_INTERNAL_SOURCE.n";
        let model =
            lab.incremental(strategy, json!({"unique_key": "lower(name)", "incremental_predicates": [predicate]}));
        lab.load(&model, "name text, n integer", "ann|1; bob|1");
        lab.load(&model, "name text, n integer", "ANN|2");
        assert_eq!(lab.rows(&model, "*"), "ANN|2; bob|1");
    }
}

pub fn merge_updates_only_the_chosen_columns(lab: &Lab) {
    let model = lab.incremental("merge", json!({"unique_key": "id"}));
    let columns = "id integer, a text, b text";
    lab.load(&model, columns, "1|a1|b1");
    lab.load(&model.with(json!({"merge_update_columns": ["a"]})), columns, "1|a2|b2; 2|a2|b2");
    assert_eq!(lab.rows(&model, "*"), "1|a2|b1; 2|a2|b2");
    lab.load(&model.with(json!({"merge_exclude_columns": ["A"]})), columns, "1|a3|b3");
    assert_eq!(lab.rows(&model, "*"), "1|a2|b3; 2|a2|b2");
    lab.load(&model.with(json!({"merge_exclude_columns": ["id", "a", "b"]})), columns, "1|a4|b4; 3|a4|b4");
    assert_eq!(lab.rows(&model, "*"), "1|a2|b3; 2|a2|b2; 3|a4|b4");
}

pub fn an_or_stays_inside_its_predicate(lab: &Lab) {
    let predicate = "DBT_INTERNAL_DEST.status = 'open' or DBT_INTERNAL_DEST.status = 'held'";
    for strategy in KEYED {
        let model = lab.incremental(strategy, json!({"unique_key": "id", "incremental_predicates": [predicate]}));
        lab.load(&model, ORDER, "1|open; 2|held; 3|paid");
        lab.load(&model, ORDER, "1|sent; 3|sent");
        assert_eq!(lab.rows(&model, "*"), "1|sent; 2|held; 3|paid; 3|sent");
    }
}

pub fn a_full_refresh_rebuilds_unless_the_model_forbids_it(lab: &Lab) {
    let model = lab.incremental("append", json!({}));
    lab.load(&model, "id integer", "1");
    assert_eq!(lab.load(&model.full_refresh(), ORDER, "2|open"), Action::Rebuilt(Rebuild::Flag));
    lab.load(&model.with(json!({"full_refresh": false})).full_refresh(), ORDER, "3|open");
    assert_eq!(lab.rows(&model, "*"), "2|open; 3|open");
    assert_eq!(
        lab.load(&model.with(json!({"full_refresh": true})), ORDER, "4|open"),
        Action::Rebuilt(Rebuild::Setting)
    );
    assert_eq!(lab.rows(&model, "*"), "4|open");
}
