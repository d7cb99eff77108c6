//! What is said before the first node and after the last, in dbt's words.

use std::collections::BTreeMap;
use std::time::Duration;

use console::style;
use itertools::Itertools;
use serde_json::json;
use siltstone_core::run_results::Status;
use siltstone_core::{Manifest, ResourceType};

use super::nodes::node_info;
use super::{Kind, Level, Reporter};
use crate::run::Finished;

/// `1 model`, `2 models`, `3 analyses`.
pub fn counted(count: usize, noun: &str) -> String {
    match noun {
        _ if count == 1 => format!("1 {noun}"),
        "analysis" => format!("{count} analyses"),
        "saved query" => format!("{count} saved queries"),
        "partial success" => format!("{count} partial successes"),
        _ => format!("{count} {noun}s"),
    }
}

fn noun(kind: ResourceType) -> String {
    match kind {
        ResourceType::Test => "data test".to_owned(),
        other => other.to_string().replace('_', " "),
    }
}

pub fn found(reporter: &Reporter, manifest: &Manifest) {
    let counts = manifest.nodes.values().counts_by(|node| node.resource_type());
    let kinds = <ResourceType as strum::VariantArray>::VARIANTS.iter();
    let nodes = kinds.filter_map(|kind| Some(counted(*counts.get(kind)?, &noun(*kind))));
    let line = nodes.chain([counted(manifest.macros.len(), "macro")]).join(", ");
    reporter.say(Kind("FoundStats", "W006"), Level::Info, format!("Found {line}"), || json!({"stat_line": line}));
}

pub fn concurrency(reporter: &Reporter, threads: usize, target: &str, nodes: usize) {
    reporter.blank_line();
    let line = format!("Concurrency: {threads} threads (target='{target}')");
    let data = || json!({"num_threads": threads, "target_name": target, "node_count": nodes});
    reporter.say(Kind("ConcurrencyLine", "Q027"), Level::Info, line, data);
    reporter.blank_line();
}

/// The close of a run: how long it took, each failure and warning in full, and the counts.
pub fn close(reporter: &Reporter, finished: &[Finished], elapsed: Duration, interrupted: bool) {
    let count = |statuses: &[Status]| finished.iter().filter(|it| statuses.contains(&it.result.status)).count();
    let failed = count(&[Status::Error, Status::Fail, Status::RuntimeError]);
    let (partial, warnings) = (count(&[Status::PartialSuccess]), count(&[Status::Warn]));

    let errors = finished.iter().filter(|it| it.is_troubled()).count() - partial - warnings;

    reporter.blank_line();
    what_ran(reporter, finished, elapsed);
    reporter.blank_line();
    let (partial_text, warnings_text) = (counted(partial, "partial success"), counted(warnings, "warning"));
    let verdict = match (errors, partial, warnings) {
        _ if interrupted => style("Exited because of keyboard interrupt".to_owned()).yellow(),
        (0, 0, 0) => style("Completed successfully".to_owned()).green(),
        (0, 0, _) => style(format!("Completed with {warnings_text}:")).yellow(),
        (0, _, _) => style(format!("Completed with {partial_text} and {warnings_text}")).yellow(),
        _ => style(format!("Completed with {}, {partial_text}, and {warnings_text}:", counted(errors, "error"))).red(),
    };
    reporter.say(Kind("EndOfRunSummary", "Z030"), Level::Info, verdict.to_string(), || {
        json!({
            "num_errors": errors, "num_warnings": warnings, "num_partial_success": partial,
            "keyboard_interrupt": interrupted,
        })
    });

    let troubled = finished.iter().filter(|it| it.is_troubled());
    troubled.sorted_by_key(|it| it.result.status == Status::Warn).for_each(|it| explain(reporter, it));

    let (pass, skip, noop) =
        (count(&[Status::Success, Status::Pass]), count(&[Status::Skipped]), count(&[Status::NoOp]));
    let (error, total) = (failed + partial, finished.len());
    reporter.blank_line();
    let line =
        format!("Done. PASS={pass} WARN={warnings} ERROR={error} SKIP={skip} NO-OP={noop} REUSED=0 TOTAL={total}");
    reporter.say(Kind("StatsLine", "Z023"), Level::Info, line, || {
        json!({"stats": {
            "pass": pass, "warn": warnings, "error": error, "skip": skip, "noop": noop, "reused": 0, "total": total,
        }})
    });
}

fn what_ran(reporter: &Reporter, finished: &[Finished], elapsed: Duration) {
    let mut counts = BTreeMap::<String, usize>::new();
    for Finished { node, .. } in finished {
        let noun = match node.resource_type() {
            ResourceType::Model => format!("{} model", node.materialized().replace('_', " ")),
            ResourceType::Operation => "project hook".to_owned(),
            other => noun(other),
        };
        *counts.entry(noun).or_default() += 1;
    }
    let what = counts.iter().map(|(noun, count)| counted(*count, noun)).join(", ");
    let (minutes, seconds) = (elapsed.as_secs() / 60, elapsed.as_secs_f64());
    let (hours, minutes, rest) = (minutes / 60, minutes % 60, seconds % 60.0);
    let line =
        format!("Finished running {what} in {hours} hours {minutes} minutes and {rest:.2} seconds ({seconds:.2}s).");
    let data = || json!({"stat_line": what, "execution_time": seconds});
    reporter.say(Kind("FinishedRunningStats", "Q026"), Level::Info, line, data);
}

fn explain(reporter: &Reporter, finished: &Finished) {
    let Finished { node, result, .. } = finished;
    let (level, tag, heading, body) = match result.status {
        Status::Warn => {
            let tag = style("[WARNING]").yellow();
            (Level::Warn, tag, Kind("RunResultWarning", "Z021"), Kind("RunResultWarningMessage", "Z046"))
        }
        _ => (Level::Error, style("[ERROR]").red(), Kind("RunResultFailure", "Z022"), Kind("RunResultError", "Z024")),
    };
    let info = || node_info(node, Some(result));
    reporter.blank_line();
    reporter.say(heading, level, format!("{tag}: in {}", node.subject()), || {
        json!({
            "resource_type": node.resource_type(), "node_name": node.name, "path": node.original_file_path,
            "node_info": info(),
        })
    });
    if let Some(message) = &result.message {
        reporter.say(body, level, format!("  {message}"), || json!({"msg": message, "node_info": info()}));
    }
    if let Some(path) = &finished.compiled_path {
        let line = format!("  compiled code at {}", path.display());
        reporter.say(Kind("SQLCompiledPath", "Z026"), Level::Info, line, || json!({"path": path, "node_info": info()}));
    }
    if let Some(relation) = &finished.stored_failures {
        let line = format!("  See test failures: select * from {relation}");
        let data = || json!({"relation_name": relation, "node_info": info()});
        reporter.say(Kind("CheckNodeTestFailure", "Z027"), Level::Info, line, data);
    }
}
