//! Annotations on the failing file and line, under GitHub Actions.

use std::env;
use std::path::{Path, PathBuf};

use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, secret};

use super::{Format, Reporter};
use crate::run::Finished;

pub fn is_running() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

pub fn annotate_error(reporter: &Reporter, error: &Diagnostic) {
    annotate(reporter, "error", error.file.as_deref(), error.line, &error.stage.to_string(), &error.to_string());
}

pub fn annotate_node(reporter: &Reporter, finished: &Finished) {
    let Finished { node, result, error, .. } = finished;
    let severity = if result.status == Status::Warn { "warning" } else { "error" };
    let (file, line) = match error.as_ref().and_then(|error| Some((error.file.as_deref()?, error.line))) {
        Some(place) => place,
        None => (node.original_file_path.as_path(), node.line),
    };
    let title = format!("{} {}", node.resource_type(), node.name);
    annotate(reporter, severity, Some(file), line, &title, result.message.as_deref().unwrap_or_default());
}

fn annotate(reporter: &Reporter, severity: &str, file: Option<&Path>, line: Option<usize>, title: &str, text: &str) {
    // A JSON log is read by a program, which expects nothing else among its lines.
    if !is_running() || reporter.console.format == Format::Json {
        return;
    }
    let place = file.map(|file| {
        format!(
            "file={},line={},",
            escape_property(&in_repository(&reporter.project_root, file).to_string_lossy()),
            line.unwrap_or(1)
        )
    });
    let (place, title) = (place.unwrap_or_default(), escape_property(title));
    let text = escape(&secret::scrub(&console::strip_ansi_codes(text)));
    reporter.to_console(&format!("::{severity} {place}title={title}::{text}\n"));
}

/// GitHub resolves paths from the repository's root, and the project may lie below it.
fn in_repository(project_root: &Path, file: &Path) -> PathBuf {
    let below_root = || {
        let root = Path::new(&env::var_os("GITHUB_WORKSPACE")?).canonicalize().ok()?;
        Some(project_root.join(file).strip_prefix(root).ok()?.to_owned())
    };
    below_root().unwrap_or_else(|| file.to_owned())
}

fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape(text).replace(':', "%3A").replace(',', "%2C")
}
