//! The four values of `on_schema_change`.

use serde_json::json;
use siltstone_adapters::capabilities::Case;

use super::KEYED;
use crate::{Lab, Model};

/// A table of one row, with the columns `id` and `old`.
fn table(lab: &Lab, strategy: &str, policy: &str) -> Model {
    let model = lab.incremental(strategy, json!({"unique_key": "id", "on_schema_change": policy}));
    lab.load(&model, "id integer, old text", "1|a");
    model
}

pub fn columns_match_by_name(lab: &Lab) {
    for strategy in ["append", "delete+insert", "merge"] {
        let model = lab.incremental(strategy, json!({"unique_key": "low"}));
        lab.load(&model, "low integer, high integer", "1|9");
        lab.load(&model, "high integer, low integer", "8|2");
        assert_eq!(lab.rows(&model, "low, high"), "1|9; 2|8");
    }
}

pub fn ignore_names_a_new_column_and_refuses_a_lost_one(lab: &Lab) {
    for strategy in KEYED {
        let model = table(lab, strategy, "ignore");
        let run = lab.attempt(&model, &lab.select("id integer, old text, fresh text", "2|b|c"), None);
        assert!(run.notices.concat().to_lowercase().contains("fresh"), "{:?}", run.notices);
        assert_eq!(lab.rows(&model, "*"), "1|a; 2|b");
        lab.refuses(&model, &lab.select("id integer", "1"), &["old", "on_schema_change"]);
    }
    lab.assert_tidy();
}

pub fn fail_refuses_any_change(lab: &Lab) {
    let model = table(lab, "append", "fail");
    lab.refuses(&model, &lab.select("id integer, fresh text", "2|b"), &["[old]", "[fresh]"]);
    lab.refuses(&model, &lab.select("id text, old text", "2|b"), &["[id ("]);
    lab.load(&model, "old text, id integer", "b|2");
    assert_eq!(lab.rows(&model, "*"), "1|a; 2|b");
}

pub fn append_new_columns_adds_and_never_drops(lab: &Lab) {
    let model = table(lab, "merge", "append_new_columns");
    lab.load(&model, "id integer, fresh integer", "1|6; 2|7");
    assert_eq!(lab.rows(&model, "id, old, fresh"), "1|a|6; 2|NULL|7");
}

pub fn sync_all_columns_adds_and_drops(lab: &Lab) {
    let model = table(lab, "delete+insert", "sync_all_columns");
    lab.load(&model, "fresh integer, id integer", "7|2");
    assert_eq!((lab.columns(&model), lab.rows(&model, "*")), ("id, fresh".into(), "1|NULL; 2|7".into()));
}

pub fn sync_all_columns_widens_and_never_narrows(lab: &Lab) {
    let model = lab.incremental("append", json!({"on_schema_change": "sync_all_columns"}));
    lab.load(&model, "id integer, amount decimal(10,2)", "1|10.25");
    lab.load(&model, "id bigint, amount decimal(4,0)", "3000000000|5");
    lab.load(&model, "id integer, amount decimal(14,2)", "4|123456789012.75");
    assert_eq!(lab.rows(&model, "id, amount"), "1|10.25; 3000000000|5; 4|123456789012.75");
}

pub fn a_change_of_case_is_no_change(lab: &Lab) {
    let model = table(lab, "merge", "sync_all_columns");
    let has_exact_quotes = matches!(lab.dialect().capabilities().case, Case::Lower | Case::Upper);
    let name = if has_exact_quotes { "Old".into() } else { lab.dialect().quote("Old") };
    lab.load(&model, &format!("ID integer, {name} text"), "2|b");
    assert_eq!(lab.rows(&model, "*"), "1|a; 2|b");
}
