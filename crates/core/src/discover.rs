//! Finds the files of a project.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use itertools::Itertools;
use walkdir::WalkDir;

use crate::project::Project;
use crate::{Diagnostic, files};

/// What a file holds, going by its folder and its extension.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FileKind {
    Model,
    PythonModel,
    Seed,
    Snapshot,
    Analysis,
    SingularTest,
    GenericTest,
    Fixture,
    Macro,
    Function,
    Docs,
    Properties,
}

/// A file that means something to dbt.
#[derive(Debug, Clone)]
pub struct SourceFile<'p> {
    pub project: &'p Project,
    pub kind: FileKind,
    /// Without its extension.
    pub name: String,
    /// Below its resource folder: `marts/orders.sql`.
    pub path: PathBuf,
    /// Below its package's root: `models/marts/orders.sql`.
    pub original_file_path: PathBuf,
}

impl SourceFile<'_> {
    /// As messages name it.
    pub fn shown_path(&self) -> PathBuf {
        self.project.location.join(&self.original_file_path)
    }

    pub fn absolute_path(&self) -> PathBuf {
        self.project.root.join(&self.original_file_path)
    }

    pub fn read(&self) -> Result<String, Diagnostic> {
        files::read_text(&self.absolute_path()).map_err(|error| error.in_file(self.shown_path()))
    }
}

/// The files of `project`, in a stable order. With `jinja_extensions`, `a.sql.j2` counts as `a.sql`.
pub fn discover(project: &Project, jinja_extensions: bool) -> Result<Vec<SourceFile<'_>>, Diagnostic> {
    let ignored = read_dbtignore(project)?;
    let mut found = Vec::new();
    for folder in project.paths.resources().chain(&project.paths.docs).unique() {
        for path in walk(project, folder)? {
            let original_file_path = folder.join(&path);
            let Some((name, extension)) = split_name(&path, jinja_extensions) else { continue };
            if is_ignored(&ignored, &original_file_path) {
                continue;
            }
            found.extend(kinds(project, folder, &path, &extension).map(|kind| SourceFile {
                project,
                kind,
                name: name.to_owned(),
                path: path.clone(),
                original_file_path: original_file_path.clone(),
            }));
        }
    }
    if folders_nest(project) {
        let mut seen = HashSet::new();
        found.retain(|file| seen.insert((file.kind, file.original_file_path.clone())));
    }
    Ok(found)
}

/// Whether one file can be reached from two folders, as with `seed-paths: [models/seeds]`.
fn folders_nest(project: &Project) -> bool {
    let folders: Vec<_> = project.paths.resources().chain(&project.paths.docs).unique().collect();
    folders.iter().tuple_combinations().any(|(a, b)| a.starts_with(b) || b.starts_with(a))
}

/// The files below `folder`. As in dbt, a link to a file counts and a link to a folder does not, so no loop can form.
fn walk(project: &Project, folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let top = project.root.join(folder);
    if !top.is_dir() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    for entry in WalkDir::new(&top) {
        let entry = entry.map_err(|error| Diagnostic::io("read", &project.location.join(folder), error))?;
        if entry.file_type().is_file() || (entry.path_is_symlink() && entry.path().is_file()) {
            paths.extend(entry.path().strip_prefix(&top).map(Path::to_owned));
        }
    }
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    match paths.iter().find(|path| path.to_str().is_none()) {
        None => Ok(paths),
        Some(path) => Err(Diagnostic::parsing("The name of this file is not UTF-8 text.")
            .in_file(project.location.join(folder).join(path))
            .hint("Rename it.")),
    }
}

/// A file's name and its extension in lower case. Editors' hidden and backup files have none.
fn split_name(path: &Path, jinja_extensions: bool) -> Option<(&str, String)> {
    let file_name = path.file_name()?.to_str().filter(|name| !name.starts_with(['.', '#', '~']))?;
    let (name, extension) = match file_name.rsplit_once('.')? {
        (rest, "j2" | "jinja" | "jinja2") if jinja_extensions => rest.rsplit_once('.')?,
        parts => parts,
    };
    Some((name, extension.to_ascii_lowercase()))
}

/// One folder may serve several kinds.
fn kinds(project: &Project, folder: &PathBuf, path: &Path, extension: &str) -> impl Iterator<Item = FileKind> {
    let paths = &project.paths;
    let is_sql = extension == "sql";
    let is_test = paths.tests.contains(folder);
    let (is_generic, is_fixture) = (is_test && path.starts_with("generic"), is_test && path.starts_with("fixtures"));
    [
        (FileKind::Model, is_sql && paths.models.contains(folder)),
        (FileKind::PythonModel, extension == "py" && paths.models.contains(folder)),
        (FileKind::Seed, extension == "csv" && paths.seeds.contains(folder)),
        (FileKind::Snapshot, is_sql && paths.snapshots.contains(folder)),
        (FileKind::Analysis, is_sql && paths.analyses.contains(folder)),
        (FileKind::SingularTest, is_sql && is_test && !is_generic && !is_fixture),
        (FileKind::GenericTest, is_sql && is_generic),
        (FileKind::Fixture, (is_sql || extension == "csv") && is_fixture),
        (FileKind::Macro, is_sql && paths.macros.contains(folder)),
        (FileKind::Function, matches!(extension, "sql" | "py" | "js") && paths.functions.contains(folder)),
        (FileKind::Docs, extension == "md" && paths.docs.contains(folder)),
        (FileKind::Properties, matches!(extension, "yml" | "yaml") && paths.resources().contains(folder)),
    ]
    .into_iter()
    .filter_map(|(kind, applies)| applies.then_some(kind))
}

/// Each pattern by itself, in the file's order.
fn read_dbtignore(project: &Project) -> Result<Vec<Gitignore>, Diagnostic> {
    const NAME: &str = ".dbtignore";
    let path = project.root.join(NAME);
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let shown = project.location.join(NAME);
    let text = files::read_text(&path).map_err(|error| error.in_file(&shown))?;
    let pattern = |(index, line): (usize, &str)| {
        let built = GitignoreBuilder::new("").add_line(None, line).and_then(|builder| builder.build());
        built.map_err(|error| Diagnostic::parsing(error).in_file(&shown).quoting(&text, index + 1))
    };
    text.lines().enumerate().map(pattern).collect()
}

/// As in dbt, and unlike in git, the last pattern to match the file or any folder above it decides.
fn is_ignored(patterns: &[Gitignore], path: &Path) -> bool {
    let mut matches = patterns.iter().rev().map(|pattern| pattern.matched_path_or_any_parents(path, false));
    path.is_relative() && matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
}
