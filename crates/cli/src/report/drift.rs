//! What `dbt verify` found, in words and as `verify.json`.

use std::collections::BTreeSet;
use std::path::Path;

use chrono::{DateTime, Utc};
use console::truncate_str;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;
use siltstone_adapters::verify::{Example, Report};
use siltstone_core::artifact::{self};
use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, Invocation, Json, JsonMap, Node, NodeId, secret};

use super::Reporter;
use crate::run::Finished;

pub const FILE_NAME: &str = "verify.json";

/// Goes up only if a field is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

const WIDEST_ROW: usize = 160;

/// What the docs site reads back from `verify.json`.
#[derive(Deserialize)]
pub struct Saved {
    pub generated_at: DateTime<Utc>,
    pub models: Vec<SavedModel>,
}

#[derive(Deserialize)]
pub struct SavedModel {
    pub unique_id: NodeId,
    pub status: Status,
    pub summary: Option<String>,
}

/// A few words for the model's line.
pub fn summary(report: &Report) -> String {
    format!("{}{}", if report.repaired { "repaired " } else { "" }, report.counts)
}

/// Everything that was found, and what to do about it.
pub fn describe(node: &Node, report: &Report) -> String {
    let matched =
        report.key.as_ref().map_or_else(|| "compared as whole rows".to_owned(), |key| format!("matched by {key}"));
    let mut lines = vec![format!("{}, {matched}.", summary(report))];
    for (heading, columns) in
        [("Columns that differ", &report.differing_columns), ("Not compared", &report.ignored_columns)]
    {
        lines.extend((!columns.is_empty()).then(|| format!("{heading}: {}", columns.join(", "))));
    }
    lines.extend(report.examples.iter().map(example));
    lines.extend(report.causes.iter().map(|cause| format!("Likely cause: {cause}.")));
    if report.has_drift() && !report.repaired {
        lines.push(format!("hint: `dbt verify -s {} --repair` writes only the difference.", node.name));
    }
    lines.join("\n  ")
}

fn example(Example { kind, row, rebuilt }: &Example) -> String {
    let cells = |cells: &JsonMap| {
        let text = cells.iter().map(|(name, value)| format!("{name}={}", value.as_str().unwrap_or("NULL"))).join(", ");
        truncate_str(&text.replace(char::is_control, " "), WIDEST_ROW, "...").into_owned()
    };
    let instead = if rebuilt.is_empty() { String::new() } else { format!(" -> {}", cells(rebuilt)) };
    format!("  {kind}: {}{instead}", cells(row))
}

/// Says which nodes a repair has left behind.
pub fn tell_repairs(reporter: &Reporter, stale: &BTreeSet<&str>) {
    if !stale.is_empty() {
        reporter.blank_line();
        reporter.info(format!(
            "Now stale, since they were built from the rows before the repair: {}. Build tables again, and give \
             incremental models `dbt verify --repair`.",
            stale.iter().join(", ")
        ));
    }
}

/// Writes `verify.json` into `folder`.
pub fn write(folder: &Path, invocation: &Invocation, finished: &[Finished]) -> Result<(), Diagnostic> {
    let entry = |Finished { node, result, drift, summary, .. }: &Finished| {
        json!({
            "unique_id": node.unique_id,
            "relation_name": result.relation_name,
            "status": result.status,
            "summary": summary.as_ref().or(result.message.as_ref()),
            "report": drift,
        })
    };
    let models: Json = finished.iter().sorted_by_key(|it| &it.node.unique_id).map(entry).collect();
    let whole = json!({
        "format_version": FORMAT_VERSION,
        "generated_at": artifact::timestamp(Utc::now()),
        "invocation_id": invocation.id,
        "where": invocation.args.get("where"),
        "models": models,
    });
    artifact::write_json(&folder.join(FILE_NAME), &secret::scrub_json(&whole))
}
