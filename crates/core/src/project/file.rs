//! `dbt_project.yml` before it is rendered, which is all that is needed to choose a profile and set up logging.

use std::path::{Path, PathBuf};

use crate::yaml::Step::Key;
use crate::yaml::{Render, YamlFile};
use crate::{Diagnostic, Json, JsonMap};

pub const FILE_NAME: &str = "dbt_project.yml";

/// A project's file as written.
#[derive(Debug, Clone)]
pub struct ProjectFile {
    /// Absolute.
    pub root: PathBuf,
    /// The vars of `vars.yml`, which `dbt_project.yml` itself may read.
    pub file_vars: JsonMap,
    pub(super) location: PathBuf,
    pub(super) yaml: YamlFile,
}

impl ProjectFile {
    /// The project's root: `project_dir` if given, or else the nearest one at or above the current folder.
    pub fn find(project_dir: Option<&Path>) -> Result<PathBuf, Diagnostic> {
        let start = project_dir.unwrap_or(Path::new("."));
        let start = std::path::absolute(start).map_err(|error| Diagnostic::io("find", start, error))?;
        let mut folders = start.ancestors().take(if project_dir.is_some() { 1 } else { usize::MAX });
        let root = folders.find(|folder| folder.join(FILE_NAME).is_file()).ok_or_else(|| {
            Diagnostic::runtime(format!("No {FILE_NAME} found at expected path {}", start.join(FILE_NAME).display()))
                .hint("Run dbt inside a project, or name its folder with --project-dir.")
        })?;
        root.canonicalize().map_err(|error| Diagnostic::io("find", root, error))
    }

    /// Reads the project whose root is `root`.
    pub fn read(root: &Path) -> Result<Self, Diagnostic> {
        let mut file = Self::read_at(root, Path::new(""))?;
        if let Some(vars) = YamlFile::read_optional(root, "vars.yml")? {
            let written = vars.entries.get("vars").unwrap_or(&Json::Null);
            file.file_vars = vars.decode::<Option<JsonMap>>(written, &[Key("vars")])?.unwrap_or_default();
        }
        Ok(file)
    }

    /// Reads the package at `location` below `root`.
    pub(super) fn read_at(root: &Path, location: &Path) -> Result<Self, Diagnostic> {
        Ok(Self {
            root: root.join(location).components().collect(),
            file_vars: JsonMap::new(),
            location: location.to_owned(),
            yaml: YamlFile::read(root, location.join(FILE_NAME))?,
        })
    }

    /// What the project sets under `flags:`.
    pub fn flags(&self) -> JsonMap {
        self.yaml.entries.get("flags").and_then(Json::as_object).cloned().unwrap_or_default()
    }

    /// The folder for `dbt.log`, unless the command line names another.
    pub fn log_path(&self) -> PathBuf {
        self.root.join(self.yaml.entries.get("log-path").and_then(Json::as_str).unwrap_or("logs"))
    }

    pub(crate) fn profile_name(&self, render: Render) -> Result<String, Diagnostic> {
        let Some(mut name) = self.yaml.entries.get("profile").filter(|name| !name.is_null()).cloned() else {
            return Err(Diagnostic::runtime("No profile was specified for this project.")
                .in_file(&self.yaml.path)
                .hint("Add `profile: NAME`, with the name of a profile in profiles.yml, or pass --profile."));
        };
        self.yaml.render(&mut name, &[Key("profile")], &|_| false, render)?;
        self.yaml.decode(&name, &[Key("profile")])
    }
}
