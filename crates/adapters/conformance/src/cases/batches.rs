//! Microbatch: windows, failed batches, and a failure at each statement of a run.

use serde_json::json;
use siltstone_adapters::materialize::Action;
use siltstone_core::invocation::parse_time;
use siltstone_core::run_results::Status;

use super::faults::{OLD, fail_everywhere};
use crate::model::WINDOW;
use crate::{Fault, Lab, Model};

const EVENT: &str = "id integer, status text, happened_at timestamp";

/// A daily model from 1 January, as it runs at noon on a later day of that month.
fn daily(lab: &Lab, today: u32) -> Model {
    let settings = json!({"event_time": "happened_at", "batch_size": "day", "begin": "2026-01-01"});
    let mut model = lab.incremental("microbatch", settings);
    model.invocation.started_at = parse_time(&format!("2026-01-{today:02} 12:00:00")).unwrap();
    model
}

/// A query for the window's share of one event on each of these days. An event's id is its day.
fn events(lab: &Lab, days: impl Iterator<Item = u32>, status: &str) -> String {
    let rows: Vec<_> = days.map(|day| format!("{day}|{status}|2026-01-{day:02} 00:00:00")).collect();
    format!("select * from ({}) as parent where {WINDOW}", lab.select(EVENT, &rows.join("; ")))
}

/// The daily model, with an error in the batch of the day `bad`.
fn failing(lab: &Lab, today: u32, bad: u32) -> Model {
    Model { bad_batch: Some(format!("202601{bad:02}")), ..daily(lab, today) }
}

fn status(action: Action) -> Status {
    let Action::Batched(batched) = action else { panic!("{action:?} is not a run of batches") };
    batched.status()
}

pub fn a_run_replaces_its_lookback_and_resumes_after_missed_ones(lab: &Lab) {
    lab.run(&daily(lab, 2), &events(lab, 1..=9, "old"));
    assert_eq!(lab.rows(&daily(lab, 2), "id"), "1; 2");
    lab.run(&daily(lab, 5), &events(lab, 1..=9, "new"));
    assert_eq!(lab.rows(&daily(lab, 5), "id, status"), "1|old; 2|new; 3|new; 4|new; 5|new");
    lab.run(&daily(lab, 5), &events(lab, 5..=5, "last"));
    assert_eq!(lab.rows(&daily(lab, 5), "id, status"), "1|old; 2|new; 3|new; 5|last");
    lab.assert_tidy();
}

pub fn a_failed_batch_is_loaded_by_a_later_run(lab: &Lab) {
    let sql = events(lab, 1..=9, "open");
    for today in [4, 5] {
        assert_eq!(status(lab.run(&failing(lab, today, 2), &sql)), Status::PartialSuccess);
    }
    assert_eq!(lab.rows(&daily(lab, 5), "id"), "1; 3; 4; 5");
    assert_eq!(status(lab.run(&daily(lab, 5), &sql)), Status::Success);
    assert_eq!(lab.rows(&daily(lab, 5), "id"), "1; 2; 3; 4; 5");
    lab.assert_tidy();
}

pub fn an_empty_run_deletes_no_batch(lab: &Lab) {
    let mut model = daily(lab, 2);
    lab.run(&model, &events(lab, 1..=2, "open"));
    model.invocation.empty = true;
    lab.load(&model, EVENT, "");
    assert_eq!(lab.rows(&model, "id, status"), OLD);
}

pub fn a_refresh_in_batches_is_all_or_nothing(lab: &Lab) {
    let model = daily(lab, 2).full_refresh();
    let reset = || _ = lab.run(&model, &events(lab, 1..=2, "open"));
    fail_everywhere(lab, &reset, &model, &events(lab, 1..=2, "paid"), "1|paid; 2|paid");
}

/// The second day's batch fails, and so does one statement: perhaps the one that would put that on record.
pub fn no_failure_leaves_a_gap_after_the_next_run(lab: &Lab) {
    let sql = events(lab, 1..=9, "open");
    for fault in [Fault::FailAt, Fault::DieAt] {
        for fault in (0..).map(fault) {
            lab.session.drop_relation(&daily(lab, 1).node.relation, siltstone_core::RelationType::Table).unwrap();
            let was_struck = lab.attempt(&failing(lab, 3, 2), &sql, Some(fault)).was_struck;
            assert_eq!(status(lab.run(&daily(lab, 4), &sql)), Status::Success);
            assert_eq!(lab.rows(&daily(lab, 4), "id"), "1; 2; 3; 4", "after {fault:?}");
            lab.assert_tidy();
            if !was_struck {
                break;
            }
        }
    }
}
