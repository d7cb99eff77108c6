//! A failure at each statement of a load. The table is always the old one or the new one, and the next run tidies up.

use serde_json::json;

use crate::{Fault, Lab, Model, Run};

const ORDER: &str = "id integer, status text";
pub(super) const OLD: &str = "1|open; 2|open";

pub fn delete_insert_is_all_or_nothing(lab: &Lab) {
    let model = lab.incremental("delete+insert", json!({"unique_key": "id"}));
    let reset = || _ = lab.load(&model.full_refresh(), ORDER, OLD);
    fail_everywhere(lab, &reset, &model, &lab.select(ORDER, "2|paid; 3|open"), "1|open; 2|paid; 3|open");
}

pub fn merge_with_new_columns_is_all_or_nothing(lab: &Lab) {
    let model = lab.incremental("merge", json!({"unique_key": "id", "on_schema_change": "sync_all_columns"}));
    let reset = || _ = lab.load(&model.full_refresh(), "id integer, status text, old text", "1|open|a; 2|open|b");
    let batch = lab.select("id integer, status text, fresh text", "2|paid|c");
    fail_everywhere(lab, &reset, &model, &batch, "1|open; 2|paid");
    assert_eq!(lab.columns(&model), "id, status, fresh");
}

pub fn a_rebuild_is_all_or_nothing(lab: &Lab) {
    let model = lab.incremental("append", json!({})).full_refresh();
    fail_everywhere(lab, &|| _ = lab.load(&model, ORDER, OLD), &model, &lab.select(ORDER, "3|paid"), "3|paid");
}

pub fn a_seed_is_all_or_nothing(lab: &Lab) {
    let reset = || _ = lab.run(&lab.seed("orders", "id,status\n1,open\n2,open\n"), "");
    for csv in ["id,status\n3,paid\n", "status,id\npaid,3\n"] {
        let mut seed = lab.seed("orders_later", csv);
        seed.node.relation = lab.schema.sibling("orders");
        fail_everywhere(lab, &reset, &seed, "", "3|paid");
    }
}

/// Runs a model that turns [`OLD`] into `new`, with each kind of fault at its first statement, then its second, and on.
pub(super) fn fail_everywhere(lab: &Lab, reset: &dyn Fn(), model: &Model, sql: &str, new: &str) {
    fail_everywhere_reading(lab, reset, model, sql, "id, status", new);
}

/// The same, for a table whose rows are told by other `columns`.
pub(super) fn fail_everywhere_reading(lab: &Lab, reset: &dyn Fn(), model: &Model, sql: &str, columns: &str, new: &str) {
    fail_everywhere_doing(lab, reset, &|fault| lab.attempt(model, sql, Some(fault)), &|| lab.rows(model, columns), new);
}

/// The same, for any kind of run.
pub(super) fn fail_everywhere_doing(
    lab: &Lab,
    reset: &dyn Fn(),
    attempt: &dyn Fn(Fault) -> Run,
    rows: &dyn Fn() -> String,
    new: &str,
) {
    for fault in [Fault::FailAt, Fault::DieAt] {
        reset();
        for fault in (0..).map(fault) {
            let (run, rows) = (attempt(fault), rows());
            if !run.was_struck {
                assert!(!matches!(fault, Fault::FailAt(0) | Fault::DieAt(0)), "no fault was injected");
                assert_eq!((run.result.err(), rows.as_str()), (None, new), "with no fault");
                break;
            }
            assert!(rows == new || (rows == OLD && run.has_failed()), "{fault:?} left {rows}");
            if rows == new {
                reset();
            }
        }
        lab.assert_tidy();
    }
}
