//! `verify`, its repair, tests before publishing, and the ledger.

use std::cell::RefCell;

use itertools::Itertools;
use serde_json::json;
use siltstone_adapters::ledger::{Entry, Fingerprint, Ledger};
use siltstone_adapters::materialize::Action;
use siltstone_adapters::verify::{self, Counts, Report, Request};
use siltstone_adapters::{Job, Outcome, Response, materialize};
use siltstone_core::Diagnostic;

use super::faults::{OLD, fail_everywhere_doing};
use crate::{Lab, Model};

const ORDER: &str = "id integer, status text";
const REPAIR: Request = Request { filter: None, repair: true, logic_has_changed: false };

/// Verifies a model whose rebuild gives the rows of `rebuild`, and whose next run those of `next`.
fn verified(lab: &Lab, model: &Model, rebuild: String, next: &str, request: Request) -> Report {
    let (model, report) = (Model { first_run: Some(rebuild), ..model.clone() }, RefCell::default());
    let run = lab.attempt_doing(&model, next, None, &|job| {
        verify::verify(job, request).map(|it| report.replace(it)).map(nothing)
    });
    run.result.unwrap_or_else(|error| panic!("{error}"));
    report.into_inner()
}

fn nothing(_: Report) -> Outcome {
    Outcome { response: Response::new("OK"), action: Action::Built }
}

pub fn verify_tells_drift_from_pending_rows_and_noise(lab: &Lab) {
    let columns = "id integer, status text, share double";
    let model = lab.incremental("merge", json!({"unique_key": "id"}));
    lab.load(&model, columns, "1|gone|1; 2|open|0.3; 3|NULL|0.3; 4|open|4");
    let rebuild = lab.select(columns, "2|paid|0.3; 3|NULL|0.30000000000000004; 4|paid|4; 5|late|5; 6|new|6");
    let next = lab.select(columns, "4|paid|4; 6|new|6");

    let report = verified(lab, &model, rebuild.clone(), &next, Request::default());
    assert_eq!(report.counts, Counts { missing: 1, changed: 1, extra: 1, pending: 2, ..Counts::default() });
    assert_eq!(report.differing_columns.join(", ").to_lowercase(), "status");
    assert_eq!(lab.rows(&model, "id, status"), "1|gone; 2|open; 3|NULL; 4|open");
    let limited = verified(lab, &model, rebuild.clone(), &next, Request { filter: Some("id = 1"), ..REPAIR });
    assert_eq!((limited.counts.drift(), lab.rows(&model, "id")), (1, "2; 3; 4".to_owned()));
    verified(lab, &model, rebuild, &next, REPAIR);
    assert_eq!(lab.rows(&model, "id, status"), "2|paid; 3|NULL; 4|open; 5|late");
    lab.assert_tidy();
}

/// Plants random drift in a copy of random rows, with a key and without one.
pub fn verify_reports_exactly_what_was_planted(lab: &Lab) {
    let (columns, mut random) = ("id integer, status text, share double", fastrand::Rng::with_seed(5));
    // A warehouse that cannot count for free is one that takes its time over each statement.
    let rounds = if lab.dialect().capabilities().free_row_counts { 40 } else { 2 };
    for round in 0..rounds {
        let has_key = round % 2 == 0;
        let settings = json!({"unique_key": has_key.then_some("id")});
        let model = lab.incremental(if has_key { "delete+insert" } else { "append" }, settings);
        let (mut stored, mut rebuild, mut next) = (vec!["0|a|0".to_owned()], vec!["0|a|0".to_owned()], Vec::new());
        let mut planted = Counts::default();
        for id in 1..random.u32(2..12) {
            let row =
                format!("{id}|{}|{}", ["a", "b", "NULL"][random.usize(..3)], ["0.1", "NULL", "7"][random.usize(..3)]);
            let edited = [format!("{id}|edited|7"), format!("{id}|a|0.25")][random.usize(..2)].clone();
            let (in_table, in_rebuild, in_next) = match random.u8(..7) {
                0 => (vec![], vec![&row], vec![]),
                1 => (vec![&row], vec![], vec![]),
                2 => (vec![&row], vec![&edited], vec![]),
                3 => (vec![&row; random.usize(2..4)], vec![&row], vec![]),
                4 => (vec![], vec![&row], vec![&row]),
                _ => (vec![&row], vec![&row], vec![]),
            };
            match (in_table.as_slice(), in_rebuild.as_slice()) {
                ([], _) if in_next.is_empty() => planted.missing += 1,
                ([], _) => planted.pending += 1,
                (_, []) => planted.extra += 1,
                ([old], [new]) if old != new && has_key => planted.changed += 1,
                ([old], [new]) if old != new => {
                    (planted.missing, planted.extra) = (planted.missing + 1, planted.extra + 1)
                }
                (copies, _) => planted.duplicate += copies.len() as u64 - 1,
            }
            stored.extend(in_table.into_iter().cloned());
            rebuild.extend(in_rebuild.into_iter().cloned());
            next.extend(in_next.into_iter().cloned());
        }
        lab.load(&model.full_refresh(), columns, &stored.join("; "));
        let (rebuild_sql, next_sql) = (lab.select(columns, &rebuild.join("; ")), lab.select(columns, &next.join("; ")));
        let story = format!("stored {stored:?}, rebuild {rebuild:?}, next {next:?}");

        assert_eq!(verified(lab, &model, rebuild_sql.clone(), &next_sql, REPAIR).counts, planted, "{story}");
        let after = verified(lab, &model, rebuild_sql, &next_sql, Request::default());
        assert_eq!(after.counts, Counts { pending: planted.pending, ..Counts::default() }, "{story}");
        assert_eq!(
            lab.rows(&model, "*"),
            rebuild.iter().filter(|row| !next.contains(row)).sorted().join("; "),
            "{story}"
        );
    }
}

pub fn a_repair_is_all_or_nothing(lab: &Lab) {
    let model = lab.incremental("merge", json!({"unique_key": "id"}));
    let reset = || _ = lab.load(&model.full_refresh(), ORDER, OLD);
    let model = Model { first_run: Some(lab.select(ORDER, "2|paid; 3|open")), ..model.clone() };
    let attempt = |fault| {
        lab.attempt_doing(&model, &lab.select(ORDER, ""), Some(fault), &|job| verify::verify(job, REPAIR).map(nothing))
    };
    fail_everywhere_doing(lab, &reset, &attempt, &|| lab.rows(&model, "id, status"), "2|paid; 3|open");
}

pub fn an_audit_sees_the_table_as_it_would_be_and_can_keep_it_from_readers(lab: &Lab) {
    let models = [
        (lab.model("whole", "table"), "2|paid; 3|open"),
        (lab.incremental("append", json!({})), "1|open; 2|open; 2|paid; 3|open"),
        (lab.incremental("delete+insert", json!({"unique_key": "id"})), "1|open; 2|paid; 3|open"),
        (
            lab.incremental("merge", json!({"unique_key": "id", "merge_update_columns": ["id"]})),
            "1|open; 2|open; 3|open",
        ),
    ];
    for (model, new) in models {
        lab.load(&model, ORDER, OLD);
        for passes in [false, true] {
            let work = |job: &Job| {
                let audit = || {
                    let table = job.session.stand_in_for(job.target()).unwrap_or_else(|| job.target().clone());
                    assert_eq!(lab.rows_in(job.session, &table, "id, status"), new);
                    // A reader of a table that is being replaced may have to wait for the transaction.
                    if model.node.materialized() == "incremental" {
                        assert_eq!(lab.rows(&model, "id, status"), OLD, "readers see the old rows");
                    }
                    if passes { Ok(()) } else { Err(Diagnostic::runtime("a test failed")) }
                };
                materialize(
                    &Job::new(job.node, job.sql, job.session, job.templates, job.invocation).audited(Some(&audit)),
                )
            };
            let run = lab.attempt_doing(&model, &lab.select(ORDER, "2|paid; 3|open"), None, &work);
            assert_eq!(
                run.result.err().map(|error| error.cause.clone()),
                (!passes).then(|| "a test failed".to_owned())
            );
            assert_eq!(lab.rows(&model, "id, status"), if passes { new } else { OLD });
            lab.assert_tidy();
        }
    }
}

pub fn the_ledger_keeps_the_latest_entry_of_each_table(lab: &Lab) {
    let read = || Ledger::read_at(&lab.session, lab.schema.sibling("ledger")).unwrap();
    let entry = |logic: &str| Entry {
        fingerprint: Fingerprint { code: "it's".into(), logic: logic.into() },
        is_protected: true,
    };
    let [orders, plays] = ["orders", "plays"].map(|name| lab.schema.sibling(name));

    read().record(&lab.session, &[(orders.clone(), entry("old")), (plays.clone(), entry("old"))]).unwrap();
    read().record(&lab.session, &[(orders.clone(), entry("new")), (plays.clone(), Entry::default())]).unwrap();
    let ledger = read();
    assert_eq!((ledger.get(&lab.session, &orders), ledger.get(&lab.session, &plays)), (Some(&entry("new")), None));
}
