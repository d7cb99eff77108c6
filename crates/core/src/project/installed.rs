//! The root project together with the packages that `dbt deps` installed.

use std::fs;
use std::path::{Path, PathBuf};

use super::{FILE_NAME, LoadOptions, Project, ProjectFile};
use crate::yaml::YamlFile;
use crate::{Diagnostic, Diagnostics, Json, Node};

/// A project and its packages.
#[derive(Debug, Clone, Default)]
pub struct Projects {
    pub root: Project,
    /// In the order of their folders' names.
    pub packages: Vec<Project>,
}

impl Projects {
    /// Loads the packages that are installed for `root`.
    pub fn load(root: Project, options: LoadOptions) -> Result<Self, Diagnostics> {
        let folders = installed_folders(&root)?;
        check_all_installed(&root, folders.len())?;
        let mut projects = Self { root, packages: Vec::new() };
        let mut errors = Diagnostics::default();
        for folder in folders {
            let package = ProjectFile::read_at(&projects.root.root, &folder).and_then(|it| Project::load(&it, options));
            let Some(package) = errors.keep(package) else { continue };
            if let Some(other) = projects.get(&package.name) {
                let cause = format!("dbt found more than one package with the name \"{}\".", package.name);
                let error = Diagnostic::runtime(cause).note(format!("The other is {}.", other.file.path.display()));
                errors.push(error.in_file(&package.file.path).hint("Run `dbt clean` and `dbt deps`."));
            }
            projects.packages.push(package);
        }
        errors.into_result().map(|()| projects)
    }

    /// The root project, then its packages.
    pub fn iter(&self) -> impl Iterator<Item = &Project> {
        std::iter::once(&self.root).chain(&self.packages)
    }

    pub fn get(&self, name: &str) -> Option<&Project> {
        self.iter().find(|project| &*project.name == name)
    }

    /// A var as the code of `package` sees it, short of `--vars`. The root project outranks the package itself.
    pub fn var(&self, package: &str, name: &str) -> Option<&Json> {
        self.root.var_for(package, name).or_else(|| self.get(package)?.var_for(package, name))
    }

    /// The line of its file on which `node` starts. For a node of a YAML file, this reads the file again.
    pub fn line_of(&self, node: &Node) -> Option<usize> {
        let file = || YamlFile::read(&self.root.root, self.file_of(&node.package_name, &node.original_file_path)).ok();
        if node.entry.is_empty() { node.line } else { Some(file()?.line_of(&node.entry)) }
    }

    /// A file of `package`, as seen from the root project.
    pub fn file_of(&self, package: &str, path: &Path) -> PathBuf {
        self.get(package).map_or_else(|| path.to_owned(), |project| project.location.join(path))
    }
}

fn installed_folders(root: &Project) -> Result<Vec<PathBuf>, Diagnostic> {
    let install_path = root.root.join(&root.packages_install_path);
    if !install_path.is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(&install_path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut folders: Vec<PathBuf> = entries
        .map_err(|error| Diagnostic::io("read", &install_path, error))?
        .into_iter()
        .filter(|entry| {
            !entry.file_name().to_string_lossy().starts_with("__") && entry.path().join(FILE_NAME).is_file()
        })
        .map(|entry| root.packages_install_path.join(entry.file_name()))
        .collect();
    folders.sort();
    Ok(folders)
}

/// A package that is listed but absent would otherwise show up as a missing macro, far from the cause.
fn check_all_installed(root: &Project, installed: usize) -> Result<(), Diagnostic> {
    for name in ["packages.yml", "dependencies.yml"] {
        let listed = count_listed(&root.root, name)?;
        if listed == 0 {
            continue;
        }
        // The lock file also lists the packages that those need.
        let locked = count_listed(&root.root, "package-lock.yml")?;
        let wanted = if locked > 0 { locked } else { listed };
        if wanted > installed {
            let cause = format!(
                "dbt found {wanted} package(s) specified in {name}, but only {installed} package(s) installed in {}.",
                root.packages_install_path.display()
            );
            return Err(Diagnostic::compilation(cause).hint("Run \"dbt deps\" to install package dependencies."));
        }
    }
    Ok(())
}

fn count_listed(root: &Path, name: &str) -> Result<usize, Diagnostic> {
    let file = YamlFile::read_optional(root, name)?;
    Ok(file.and_then(|file| file.entries.get("packages")?.as_array().map(Vec::len)).unwrap_or(0))
}
