//! A run's results as a JUnit report, which most CI systems can show.

use std::io;
use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, artifact};

use crate::run::Finished;

/// Writes one suite for each kind of node.
pub fn write(path: &Path, command: &str, finished: &[Finished], elapsed: Duration) -> Result<(), Diagnostic> {
    let mut report = Report::new(format!("dbt {command}"));
    report.set_time(elapsed);
    let by_kind = finished.iter().into_group_map_by(|it| it.node.resource_type().to_string());
    for (kind, nodes) in by_kind.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        let mut suite = TestSuite::new(kind);
        suite.add_test_cases(nodes.into_iter().map(case));
        report.add_test_suite(suite);
    }
    artifact::write_with(path, |out| report.serialize(out).map_err(io::Error::other))
}

fn case(Finished { node, result, .. }: &Finished) -> TestCase {
    let message = result.message.as_deref().unwrap_or_default();
    let mut status = match result.status {
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Skipped => TestCaseStatus::skipped(),
        other if other.is_failure() => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::success(),
    };
    status.set_message(message.lines().next().unwrap_or_default()).set_description(message);
    let mut case = TestCase::new(node.name.as_str(), status);
    case.set_classname(&*node.package_name).set_time(Duration::from_secs_f64(result.execution_time));
    case.extra.insert("file".into(), node.original_file_path.to_string_lossy().as_ref().into());
    if result.status == Status::Warn {
        case.set_system_out(format!("Warning: {message}"));
    }
    case
}
