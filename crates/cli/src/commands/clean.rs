//! `dbt clean`: deletes the project's `clean-targets`, and never its sources or anything outside it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use siltstone_core::Diagnostic;
use siltstone_core::project::{FILE_NAME, Project};
use siltstone_render::parse;

use super::Ending;
use crate::Exit;
use crate::context::Context;

pub fn run(context: &Context) -> Ending {
    let project = parse::load_project_without_target(context.project_file()?, &context.invocation, &context.events)?;
    let targets = project.clean_targets.clone().unwrap_or_else(|| vec![project.target_folder()]);
    // Every target is checked before the first is deleted.
    let paths = targets.iter().map(|target| resolve(&project, target)).collect::<Result<Vec<_>, _>>()?;
    for path in paths.into_iter().flatten() {
        remove(&path).map_err(|error| Diagnostic::io("delete", &path, error))?;
        context.reporter.info(format!("Cleaned {}", path.display()));
    }
    context.reporter.info("Finished cleaning all paths.");
    Ok(Exit::Success)
}

/// Where a target really is, if it exists. A target that is a link stands for the link alone.
fn resolve(project: &Project, target: &Path) -> Result<Option<PathBuf>, Diagnostic> {
    let written: PathBuf = project.root.join(target).components().collect();
    let real = match (written.parent(), written.file_name()) {
        (Some(folder), Some(name)) if written.is_symlink() => folder.canonicalize().map(|folder| folder.join(name)),
        _ => written.canonicalize(),
    };
    let Ok(path) = real else { return Ok(None) };
    let refuse = |what: &str| {
        Diagnostic::runtime(format!("dbt will not clean the following {what}: {}", path.display()))
            .in_file(FILE_NAME)
            .hint("Take it out of clean-targets. Nothing was deleted.")
    };
    if !path.starts_with(&project.root) {
        return Err(refuse("directories outside the project"));
    }
    let sources = project.paths.resources().map(|folder| project.root.join(folder));
    let mut sources = sources.flat_map(|folder| [folder.canonicalize().ok(), Some(folder)]).flatten();
    if path == project.root || sources.any(|source| source.starts_with(&path)) {
        return Err(refuse("source paths"));
    }
    Ok(Some(path))
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        // It lay inside a target that went before it.
        Err(_) => Ok(()),
    }
}
