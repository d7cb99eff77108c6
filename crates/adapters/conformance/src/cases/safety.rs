//! The loads that would lose or corrupt data if they were written as dbt writes them.

use serde_json::json;
use siltstone_adapters::materialize::{Action, Rebuild};

use super::KEYED;
use crate::{Lab, Model};

const SALE: &str = "id integer, region text, n integer";

pub fn null_matches_null_in_a_composite_key(lab: &Lab) {
    for strategy in KEYED {
        let model = lab.incremental(strategy, json!({"unique_key": ["id", "region"]}));
        lab.load(&model, SALE, "1|NULL|1; 1|east|1; 2|NULL|1");
        lab.load(&model, SALE, "1|NULL|2; NULL|east|2");
        assert_eq!(lab.rows(&model, "*"), "1|NULL|2; 1|east|1; 2|NULL|1; NULL|east|2");
    }
}

pub fn a_wholly_null_key_needs_a_decision(lab: &Lab) {
    for (strategy, key) in [("delete+insert", json!("id")), ("merge", json!(["id", "region"]))] {
        let model = lab.incremental(strategy, json!({"unique_key": key}));
        let deciding = |meaning: &str| model.with(json!({"meta": {"siltstone": {"null_keys": meaning}}}));
        lab.load(&model, SALE, "1|east|1");
        lab.load(&model, SALE, "NULL|NULL|2");
        lab.refuses(&model, &lab.select(SALE, "NULL|NULL|3"), &["id", "null_keys"]);
        lab.load(&deciding("match"), SALE, "NULL|NULL|3");
        assert_eq!(lab.rows(&model, "n"), "1; 3");
        lab.load(&deciding("distinct"), SALE, "NULL|NULL|4; NULL|NULL|5");
        assert_eq!(lab.rows(&model, "n"), "1; 3; 4; 5");
    }
}

pub fn merge_refuses_a_key_that_comes_twice(lab: &Lab) {
    let model = lab.incremental("merge", json!({"unique_key": ["id", "region"]}));
    lab.load(&model, SALE, "1|east|1");
    lab.refuses(&model, &lab.select(SALE, "2|east|2; 7742|NULL|2; 7742|NULL|3"), &["id, region", "7742, null"]);
    lab.assert_tidy();
}

pub fn an_empty_table_takes_the_first_run_rendering(lab: &Lab) {
    let everything = lab.select("id integer", "1; 2");
    let model = Model { first_run: Some(everything.clone()), ..lab.incremental("append", json!({})) };
    lab.load(&model, "id integer", "");

    lab.load(&model, "id integer", "");
    assert_eq!(lab.rows(&model, "id"), "", "a model that does not read its table has simply no rows");

    let newer = format!("select id from ({everything}) as feed where id > (select max(id) from {})", lab.name(&model));
    assert_eq!(lab.run(&model, &newer), Action::Rebuilt(Rebuild::Empty));
    lab.run(&model, &newer);
    assert_eq!(lab.rows(&model, "id"), "1; 2");
}

pub fn a_value_that_would_be_altered_is_refused(lab: &Lab) {
    let model = lab.incremental("append", json!({}));
    let retyped = "amount decimal(10,2), placed timestamp";
    lab.load(&model, "amount integer, placed date", "1|2026-05-01");
    lab.load(&model, retyped, "5.00|2026-05-02 00:00:00; NULL|NULL");
    lab.refuses(&model, &lab.select(retyped, "2.60|2026-05-03 00:00:00"), &["amount", "2.6"]);
    lab.refuses(&model, &lab.select(retyped, "3.00|2026-05-03 08:30:00"), &["placed", "08:30"]);
    assert_eq!(lab.rows(&model, "*"), "1|2026-05-01; 5|2026-05-02; NULL|NULL");
}

pub fn a_key_that_is_no_column_fails_the_first_run(lab: &Lab) {
    let rows = lab.select(SALE, "1|east|1");
    lab.refuses(&lab.incremental("merge", json!({"unique_key": ["id", "regoin"]})), &rows, &["regoin", "'region'"]);
    lab.refuses(&lab.incremental("delete+insert", json!({"unique_key": "lower(regoin)"})), &rows, &[]);
}
