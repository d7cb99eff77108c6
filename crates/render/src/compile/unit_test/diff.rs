//! Comparing actual with expected rows in any order, and showing how they differ.

use std::collections::BTreeMap;
use std::iter;

use itertools::Itertools;
use siltstone_adapters::{Table, Value};

use crate::context::align;

/// The most differing rows that a message shows.
const SHOWN_ROWS: usize = 50;

/// Each cell as it is shown. Equal values have equal text, and no two others do.
type Row = Vec<String>;

/// How the rows differ, if they do. A row's first cell is true if the row is actual, and false if it is expected.
pub fn describe(both: &Table) -> Option<String> {
    let mut surplus: BTreeMap<Row, isize> = BTreeMap::new();
    for (is_actual, cells) in both.rows.iter().filter_map(|row| row.split_first()) {
        let change = if is_actual.as_bool() == Some(true) { 1 } else { -1 };
        *surplus.entry(cells.iter().map(text).collect()).or_default() += change;
    }
    let rows = |sign: isize| {
        surplus.iter().flat_map(|(row, count)| iter::repeat_n(row, (count * sign).max(0).unsigned_abs())).collect_vec()
    };
    let (unexpected, missing) = (rows(1), rows(-1));
    if unexpected.is_empty() && missing.is_empty() {
        return None;
    }
    let matching = (both.rows.len() - unexpected.len() - missing.len()) / 2;
    let summary =
        format!("{matching} matching, {} missing (---), {} unexpected (+++)", missing.len(), unexpected.len());
    let header = marked("@@", both.columns.iter().skip(1).cloned());
    Some(format!(
        "actual differs from expected:\n\n{}\nRows: {summary}. A changed cell reads expected→actual.",
        align(header, lines(missing, unexpected), |_| false)
    ))
}

fn text(value: &Value) -> String {
    match value {
        Value::Decimal(digits) if digits.contains('.') => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        Value::Float(number) if *number == 0.0 => Value::Float(0.0).to_string(),
        Value::TimestampTz(moment) => Value::TimestampTz(moment.to_utc().into()).to_string(),
        // Quotes show what the eye would miss, and keep the text apart from a real NULL.
        Value::Text(text) if needs_quotes(text) => format!("{text:?}"),
        other => other.to_string(),
    }
}

fn needs_quotes(text: &str) -> bool {
    matches!(text, "" | "NULL") || text.trim() != text || text.starts_with('"') || text.contains(char::is_control)
}

fn marked(mark: &str, cells: impl IntoIterator<Item = String>) -> Row {
    iter::once(mark.to_owned()).chain(cells).collect()
}

/// A line for each difference. A missing row and an unexpected one that are much alike are shown as one that changed.
fn lines(missing: Vec<&Row>, mut unexpected: Vec<&Row>) -> Vec<Row> {
    let is_only_pair = missing.len() == 1 && unexpected.len() == 1;
    let mut lines = Vec::new();
    for expected in missing.iter().take(SHOWN_ROWS) {
        let likeness = |actual: &Row| iter::zip(*expected, actual).filter(|(a, b)| a == b).count();
        let nearest = unexpected.iter().position_min_by_key(|actual| std::cmp::Reverse(likeness(actual)));
        lines.push(match nearest.filter(|at| is_only_pair || likeness(unexpected[*at]) * 2 >= expected.len()) {
            Some(at) => {
                let change = |(a, b): (&String, &String)| if a == b { a.clone() } else { format!("{a}→{b}") };
                marked("→", iter::zip(*expected, unexpected.remove(at)).map(change))
            }
            None => marked("---", expected.iter().cloned()),
        });
    }
    let room = SHOWN_ROWS - lines.len();
    lines.extend(unexpected.iter().take(room).map(|actual| marked("+++", actual.iter().cloned())));
    if missing.len() > SHOWN_ROWS || unexpected.len() > room {
        lines.push(vec!["...".to_owned(); lines[0].len()]);
    }
    lines
}
