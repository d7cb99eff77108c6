//! Random histories of loads, column changes and failures, played against the warehouse and against a list of rows.

use fastrand::Rng;
use itertools::Itertools;
use serde_json::json;

use crate::{Fault, Lab, Model};

const STRATEGIES: [&str; 3] = ["append", "delete+insert", "merge"];
const POLICIES: [&str; 4] = ["ignore", "fail", "append_new_columns", "sync_all_columns"];
const RUNS: u32 = 7;

/// One history under each strategy. A warehouse that is quick enough can [`play`] many more.
pub fn random_histories_agree_with_a_model(lab: &Lab) {
    (0..3).for_each(|seed| play(lab, seed));
}

/// Plays the history that a seed stands for.
pub fn play(lab: &Lab, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let rules = Rules {
        strategy: STRATEGIES[seed as usize % STRATEGIES.len()],
        policy: POLICIES[random.usize(..POLICIES.len())],
        key_parts: random.usize(1..=2),
        null_keys: [None, Some("match"), Some("distinct")][random.usize(..3)],
    };
    let model = lab.model(&format!("history_{seed}"), "incremental").with(json!({
        "incremental_strategy": rules.strategy,
        "on_schema_change": rules.policy,
        "unique_key": &["a", "b"][..rules.key_parts],
    }));
    let model = model.with(rules.null_keys.map_or(json!({}), |it| json!({"meta": {"siltstone": {"null_keys": it}}})));

    let mut table = Rows::random(&mut random, 0, false);
    lab.run(&model, &table.sql(lab));
    for run in 1..RUNS {
        let has_extra = table.has_extra ^ (random.u8(..4) == 0);
        let batch = Rows::random(&mut random, run, has_extra);
        let story = format!("seed {seed}, run {run}: {rules:?}\ntable {table:?}\nbatch {batch:?}");
        let (model, expected) = match random.u8(..10) {
            0 => (model.full_refresh(), Some(batch.clone())),
            _ => (model.clone(), rules.load(&table, &batch)),
        };
        let fault = [Fault::FailAt, Fault::DieAt][random.usize(..2)](random.usize(..8));
        let fault = Some(fault).filter(|_| expected.is_some() && random.u8(..3) == 0);

        let attempt = lab.attempt(&model, &batch.sql(lab), fault);
        match &expected {
            Some(expected) if attempt.was_struck => recover(lab, &model, &table, &batch, expected, &story),
            _ => assert_eq!(attempt.result.is_ok(), expected.is_some(), "{story}\n{:?}", attempt.result),
        }
        table = expected.unwrap_or(table);
        assert_eq!(lab.rows(&model, "*"), table.text(table.has_extra), "{story}");
    }
    lab.assert_tidy();
}

/// After a fault the batch is wholly in or wholly out. The next run loads it, or finds nothing new.
fn recover(lab: &Lab, model: &Model, table: &Rows, batch: &Rows, expected: &Rows, story: &str) {
    let found = lab.rows(model, "a, b, run");
    assert!(found == table.text(false) || found == expected.text(false), "{story}\na fault left {found}");
    let is_needed = found == table.text(false) || model.invocation.full_refresh;
    let rows = if is_needed { batch.rows.clone() } else { Vec::new() };
    lab.run(model, &Rows { rows, ..*batch }.sql(lab));
}

#[derive(Debug, Clone, Copy)]
struct Row {
    /// The columns `a` and `b`.
    key: [Option<u32>; 2],
    run: u32,
    extra: Option<u32>,
}

/// A table or a batch.
#[derive(Debug, Clone)]
struct Rows {
    rows: Vec<Row>,
    has_extra: bool,
}

impl Rows {
    fn random(random: &mut Rng, run: u32, has_extra: bool) -> Self {
        let count = random.usize(..4);
        let mut part = |range| Some(random.u32(range)).filter(|value| *value > 0);
        let rows = (0..count).map(|_| Row { key: [part(0..5), part(0..3)], run, extra: has_extra.then_some(run) });
        Self { rows: rows.collect(), has_extra }
    }

    fn text(&self, with_extra: bool) -> String {
        let row = |row: &Row| {
            let cells = row.key.into_iter().chain([Some(row.run)]).chain(with_extra.then_some(row.extra));
            cells.map(|cell| cell.map_or("NULL".into(), |number| number.to_string())).join("|")
        };
        self.rows.iter().map(row).sorted().join("; ")
    }

    fn sql(&self, lab: &Lab) -> String {
        let extra = if self.has_extra { ", extra integer" } else { "" };
        lab.select(&format!("a integer, b integer, run integer{extra}"), &self.text(self.has_extra))
    }
}

/// A model's settings, and what the documentation says that they do.
#[derive(Debug)]
struct Rules {
    strategy: &'static str,
    policy: &'static str,
    key_parts: usize,
    null_keys: Option<&'static str>,
}

impl Rules {
    /// The table after a batch, or `None` if the batch is refused.
    fn load(&self, table: &Rows, batch: &Rows) -> Option<Rows> {
        let has_extra = match (self.policy, table.has_extra, batch.has_extra) {
            ("fail", false, true) | ("fail" | "ignore", true, false) => return None,
            ("ignore", stored, _) => stored,
            ("append_new_columns", stored, new) => stored || new,
            (_, _, new) => new,
        };
        let is_null = |row: &Row| row.key[..self.key_parts].iter().all(Option::is_none);
        let is_same = |one: &Row, other: &Row| {
            one.key[..self.key_parts] == other.key[..self.key_parts]
                && (!is_null(one) || self.null_keys == Some("match"))
        };
        let is_undecided = self.null_keys.is_none() && [table, batch].iter().all(|side| side.rows.iter().any(is_null));
        let has_twins = batch.rows.iter().tuple_combinations().any(|(one, other)| is_same(one, other));

        let mut rows = table.rows.clone();
        match self.strategy {
            "append" => rows.extend(&batch.rows),
            _ if is_undecided => return None,
            "merge" if has_twins => return None,
            "merge" => {
                for row in &mut rows {
                    if let Some(new) = batch.rows.iter().find(|new| is_same(new, row)) {
                        *row = Row { extra: if batch.has_extra { new.extra } else { row.extra }, ..*new };
                    }
                }
                rows.extend(batch.rows.iter().filter(|new| !table.rows.iter().any(|row| is_same(new, row))));
            }
            _ => {
                rows.retain(|row| !batch.rows.iter().any(|new| is_same(new, row)));
                rows.extend(&batch.rows);
            }
        }
        rows.iter_mut().for_each(|row| row.extra = row.extra.filter(|_| has_extra));
        Some(Rows { rows, has_extra })
    }
}
