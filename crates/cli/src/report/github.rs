//! Annotations on the failing file and line, under GitHub Actions.

use std::env;
use std::path::{Path, PathBuf};

use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, Projects, secret};

use super::{Format, Reporter};
use crate::run::Finished;

pub fn is_running() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

pub fn annotate_error(reporter: &Reporter, error: &Diagnostic) {
    annotate(reporter, "error", error.file.as_deref(), error.line, &error.stage.to_string(), &error.to_string());
}

/// Annotates each node that failed or warned.
pub fn annotate_nodes(reporter: &Reporter, projects: &Projects, finished: &[Finished]) {
    for Finished { node, result, error, .. } in finished.iter().filter(|it| it.is_troubled() && is_running()) {
        let severity = if result.status == Status::Warn { "warning" } else { "error" };
        // Compiled SQL is not in the repository, so an annotation cannot stand on it.
        let place = error.as_ref().and_then(|error| Some((error.file.clone()?, error.line)));
        let (file, line) = place
            .filter(|(file, _)| !projects.root.root.join(file).starts_with(projects.root.target_folder()))
            .unwrap_or_else(|| {
                (projects.file_of(&node.package_name, &node.original_file_path), projects.line_of(node))
            });
        let title = format!("{} {}", node.resource_type(), node.name);
        annotate(reporter, severity, Some(&file), line, &title, result.message.as_deref().unwrap_or_default());
    }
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
