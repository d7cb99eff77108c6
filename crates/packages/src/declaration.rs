//! The packages that `packages.yml` or `dependencies.yml` asks for.

use std::path::{Component, Path};

use serde::Deserialize;
use siltstone_core::version::Bound;
use siltstone_core::yaml::Step::{Index, Key};
use siltstone_core::yaml::{Render, YamlFile};
use siltstone_core::{Diagnostic, Json, artifact};

use crate::credentials;

/// One entry of the list.
#[derive(Debug, Clone)]
pub(crate) struct Declaration {
    pub source: Source,
    /// The entry before its Jinja is rendered. The lock file takes URLs from here, and so holds no secret.
    pub written: Json,
    pub rendered: Json,
}

/// Where a package comes from.
#[derive(Debug, Clone)]
pub(crate) enum Source {
    Hub { package: String, range: Vec<(String, Bound)>, allows_prerelease: bool },
    Git { url: String, revision: Option<String>, subdirectory: Option<String>, warns_if_unpinned: bool },
    Tarball { url: String, name: String },
    Local { path: String },
}

/// The keys of an entry, of whatever kind.
#[derive(Deserialize)]
#[serde(expecting = "a mapping with one of package, git, tarball or local")]
struct Entry {
    package: Option<String>,
    git: Option<String>,
    tarball: Option<String>,
    local: Option<String>,
    private: Option<String>,
    name: Option<String>,
    version: Option<Json>,
    revision: Option<Json>,
    subdirectory: Option<String>,
    #[serde(alias = "install-prerelease")]
    install_prerelease: Option<bool>,
    #[serde(rename = "warn-unpinned", alias = "warn_unpinned")]
    warn_unpinned: Option<bool>,
}

impl Declaration {
    /// An entry that holds no Jinja, as the hub lists them.
    pub fn plain(entry: &Json) -> Result<Self, Diagnostic> {
        let keys = Entry::deserialize(entry).map_err(Diagnostic::runtime)?;
        Ok(Self { source: keys.into_source()?, written: entry.clone(), rendered: entry.clone() })
    }

    /// The value of a key as the file has it.
    pub fn written(&self, key: &str) -> Option<String> {
        self.written[key].as_str().map(str::to_owned)
    }
}

impl Entry {
    fn into_source(self) -> Result<Source, Diagnostic> {
        if self.private.is_some() {
            return Err(Diagnostic::runtime("`private:` packages are not supported.").hint(
                "Name the repository with `git:`, by its SSH address or with a token from a DBT_ENV_SECRET_ variable.",
            ));
        }
        let given = |value: Option<String>| value.filter(|value| !value.trim().is_empty());
        match (given(self.package), given(self.git), given(self.tarball), given(self.local)) {
            (Some(package), None, None, None) => hub(package, self.version, self.install_prerelease),
            (None, Some(url), None, None) => {
                let revision = self.revision.as_ref().map(text);
                if revision.as_ref().is_some_and(|it| it.starts_with(['-', '+']) || it.contains(':') || it.is_empty()) {
                    return Err(Diagnostic::runtime("A `revision` must be a branch, a tag or a commit."));
                }
                let subdirectory = given(self.subdirectory);
                let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
                if subdirectory.as_ref().is_some_and(|folder| !Path::new(folder).components().all(stays_inside)) {
                    return Err(Diagnostic::runtime("A `subdirectory` must be a relative path inside the repository."));
                }
                Ok(Source::Git { url, revision, subdirectory, warns_if_unpinned: self.warn_unpinned != Some(false) })
            }
            (None, None, Some(url), None) => match given(self.name) {
                Some(name) => Ok(Source::Tarball { url, name }),
                None => {
                    Err(Diagnostic::runtime("A `tarball` package needs a `name`, for the folder that it goes into."))
                }
            },
            (None, None, None, Some(path)) => Ok(Source::Local { path }),
            _ => Err(Diagnostic::runtime(
                "A package needs a value for exactly one of `package`, `git`, `tarball` and `local`.",
            )),
        }
    }
}

fn hub(package: String, version: Option<Json>, install_prerelease: Option<bool>) -> Result<Source, Diagnostic> {
    let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if !package.split_once('/').is_some_and(|(namespace, name)| is_name(namespace) && is_name(name)) {
        return Err(Diagnostic::runtime(format!("{package} was not found in the package index."))
            .hint("Packages on the index require a namespace, as in dbt-labs/dbt_utils."));
    }
    let version = version.ok_or_else(|| {
        Diagnostic::runtime(format!("{package} is missing the version."))
            .hint("Add `version: 1.3.0`, or a range such as `version: [\">=1.0.0\", \"<2.0.0\"]`.")
    })?;
    let range = range(&version).map_err(|bound| {
        Diagnostic::runtime(format!("\"{bound}\" is not a valid semantic version."))
            .hint("Write a version such as 1.3.0, after one of =, >, >=, < and <= for a range.")
    })?;
    let names_prerelease = range.iter().any(|(_, bound)| !bound.version.pre.is_empty());
    Ok(Source::Hub { package, range, allows_prerelease: install_prerelease == Some(true) || names_prerelease })
}

/// Each bound with its text, from one value or a list. The error is the text that is no bound.
pub(crate) fn range(value: &Json) -> Result<Vec<(String, Bound)>, String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let bounds = items.iter().flat_map(|item| text(item).split(',').map(|it| it.trim().to_owned()).collect::<Vec<_>>());
    bounds.map(|text| Bound::parse(&text).map(|bound| (text.clone(), bound)).ok_or(text)).collect()
}

/// YAML reads `1.5` as a number.
fn text(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The file that lists a project's packages. It may not exist yet.
pub(crate) struct PackagesFile {
    pub yaml: YamlFile,
}

impl PackagesFile {
    /// Reads that of the project in `folder` below `root`.
    pub fn read(root: &Path, folder: &Path) -> Result<Self, Diagnostic> {
        let default_path = folder.join("packages.yml");
        let packages = YamlFile::read_optional(root, &default_path)?;
        let dependencies = YamlFile::read_optional(root, folder.join("dependencies.yml"))?;
        for file in packages.iter().chain(&dependencies) {
            if file.entries.get("projects").and_then(Json::as_array).is_some_and(|projects| !projects.is_empty()) {
                let error =
                    Diagnostic::runtime("`projects:` is not supported: it needs a service that knows their models.")
                        .hint("List the other project under `packages:` instead.");
                return Err(file.locate(error, &[Key("projects")]));
            }
        }
        let has_list = |file: &YamlFile| file.entries.contains_key("packages");
        let yaml = match (packages, dependencies.filter(has_list)) {
            (Some(one), Some(other)) if has_list(&one) => {
                let cause = "The 'packages' key cannot be specified in both packages.yml and dependencies.yml";
                return Err(other.locate(Diagnostic::runtime(cause).hint("Keep one list."), &[Key("packages")]));
            }
            (Some(file), None) if !has_list(&file) && !file.entries.is_empty() => {
                return Err(file.locate(Diagnostic::runtime("This file has no `packages:` list."), &[]));
            }
            (_, Some(file)) | (Some(file), None) => file,
            (None, None) => {
                let mut file = YamlFile::default();
                file.path = default_path;
                file
            }
        };
        Ok(Self { yaml })
    }

    pub fn path(&self) -> &Path {
        &self.yaml.path
    }

    /// The entries as written.
    pub fn entries(&self) -> Result<Vec<Json>, Diagnostic> {
        let list = self.yaml.entries.get("packages").unwrap_or(&Json::Null);
        Ok(self.yaml.decode::<Option<Vec<Json>>>(list, &[Key("packages")])?.unwrap_or_default())
    }

    pub fn declarations(&self, render: Render) -> Result<Vec<Declaration>, Diagnostic> {
        let mask =
            |entry: &Json| ["git", "tarball"].iter().filter_map(|key| entry[key].as_str()).for_each(credentials::mask);
        let entries = self.entries()?;
        entries.iter().for_each(mask);
        let declare = |(index, written): (usize, Json)| {
            let at = [Key("packages"), Index(index)];
            let mut rendered = written.clone();
            self.yaml.render(&mut rendered, &at, &|_| false, render)?;
            mask(&rendered);
            let source = self.yaml.decode::<Entry>(&rendered, &at)?.into_source();
            Ok(Declaration { source: source.map_err(|error| self.yaml.locate(error, &at))?, written, rendered })
        };
        entries.into_iter().enumerate().map(declare).collect()
    }

    pub fn write(&self, root: &Path) -> Result<(), Diagnostic> {
        use std::io::Write;
        artifact::write_with(&root.join(self.path()), |out| out.write_all(self.yaml.text.as_bytes()))
    }
}
