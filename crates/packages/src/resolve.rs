//! From declarations to one pinned version of every package that they lead to.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use siltstone_core::project::{FILE_NAME, Project};
use siltstone_core::yaml::YamlFile;
use siltstone_core::{Diagnostic, Json, Warning};

use crate::declaration::{Declaration, PackagesFile, Source};
use crate::hub::{Listing, Wanted};
use crate::lock::{self, Lock};
use crate::staging::Staging;
use crate::{Options, download, git};

/// One package at one version.
pub(crate) struct Pinned {
    /// The folder that it is installed as.
    pub name: String,
    /// How the log names it, and its version.
    pub label: String,
    pub origin: String,
    pub newer: Option<String>,
    pub contents: Contents,
    pub lock_entry: lock::Entry,
    needs: Vec<Declaration>,
}

/// Where a package's files are.
pub(crate) enum Contents {
    /// At a URL, until the package is installed.
    Remote(String),
    /// In the staging folder.
    Fetched(PathBuf),
    /// In a folder of the user's, which is linked to.
    Local(PathBuf),
}

pub(crate) struct Resolver<'a> {
    project: &'a Project,
    staging: &'a Staging,
    lock: Option<&'a Lock>,
    options: Options<'a>,
    listings: HashMap<String, Listing>,
}

impl<'a> Resolver<'a> {
    pub fn new(project: &'a Project, staging: &'a Staging, lock: Option<&'a Lock>, options: Options<'a>) -> Self {
        Self { project, staging, lock, options, listings: HashMap::new() }
    }

    /// Goes breadth first, as dbt does. A later demand may narrow a choice, but no demand is taken back.
    pub fn resolve(mut self, declared: Vec<Declaration>) -> Result<Vec<Pinned>, Diagnostic> {
        let mut pending = VecDeque::from(declared);
        let mut demands = HashMap::<String, Vec<Declaration>>::new();
        let mut pinned = IndexMap::<String, Pinned>::new();
        let mut expanded = HashSet::new();
        while let Some(declaration) = pending.pop_front() {
            let identity = self.identity(&declaration.source);
            let all = demands.entry(identity.clone()).or_default();
            let is_news = match &declaration.source {
                Source::Hub { .. } => true,
                Source::Git { revision: Some(revision), .. } => !revisions(all).contains(&revision),
                _ => all.is_empty(),
            };
            all.push(declaration);
            if is_news {
                let package = self.pin(all)?;
                if expanded.insert((identity.clone(), package.origin.clone())) {
                    pending.extend(package.needs.iter().cloned());
                }
                pinned.insert(identity, package);
            }
        }
        let pinned = pinned.into_values().collect_vec();
        self.check_names(&pinned)?;
        Ok(pinned)
    }

    /// What two declarations of the same package share.
    fn identity(&self, source: &Source) -> String {
        match source {
            Source::Hub { package, .. } => format!("hub {package}"),
            Source::Git { url, subdirectory, .. } => format!("git {} {subdirectory:?}", url.trim_end_matches(".git")),
            Source::Tarball { url, .. } => format!("tarball {url}"),
            Source::Local { path } => {
                let folder = self.project.root.join(path);
                format!("local {}", folder.canonicalize().unwrap_or(folder).display())
            }
        }
    }

    /// `demands` are for one package, and there is at least one.
    fn pin(&mut self, demands: &[Declaration]) -> Result<Pinned, Diagnostic> {
        let first = &demands[0];
        match &first.source {
            Source::Hub { package, allows_prerelease, .. } => self.pin_hub(package, *allows_prerelease, demands),
            Source::Git { url, subdirectory, .. } => self.pin_git(url, subdirectory.as_deref(), demands),
            Source::Tarball { url, name } => {
                let folder = download::tarball(url, &self.staging.new_folder()?)?;
                let entry = lock::Entry { tarball: first.written("tarball"), ..lock::Entry::default() };
                let (_, needs) = self.read_project(&folder, name)?;
                let origin = format!("tarball (url: {url})");
                Ok(Pinned::new(name.clone(), name, origin, Contents::Fetched(folder), entry, needs))
            }
            Source::Local { path } => self.pin_local(path, first),
        }
    }

    fn pin_hub(&mut self, package: &str, prerelease: bool, demands: &[Declaration]) -> Result<Pinned, Diagnostic> {
        let listing = match self.listings.entry(package.to_owned()) {
            Occupied(known) => known.into_mut(),
            Vacant(unknown) => unknown.insert(Listing::fetch(package, self.options)?),
        };
        let mut entry = lock::Entry { package: Some(package.to_owned()), ..lock::Entry::default() };
        let locked = self.lock.and_then(|lock| lock.find(&entry)?.version.as_deref());
        let mut wanted = Wanted { package, range: Vec::new(), allows_prerelease: prerelease, locked };
        for demand in demands {
            if let Source::Hub { range, .. } = &demand.source {
                wanted.range.extend(range);
                wanted.allows_prerelease |= range.iter().any(|(_, bound)| !bound.version.pre.is_empty());
            }
        }
        let choice = listing.choose(&wanted, self.options.version_check)?;
        entry.version = Some(choice.version.to_owned());

        let needs = choice.release.packages.iter().flatten().map(Declaration::plain).try_collect();
        let needs = needs.map_err(|error: Diagnostic| error.about(format!("package {package} {}", choice.version)))?;
        let (origin, contents) =
            (format!("version {}", choice.version), Contents::Remote(choice.release.downloads.tarball.clone()));
        let pinned = Pinned::new(choice.release.name.clone(), package, origin, contents, entry, needs);
        Ok(Pinned { newer: choice.newer.map(str::to_owned), ..pinned })
    }

    fn pin_git(&self, url: &str, subdirectory: Option<&str>, demands: &[Declaration]) -> Result<Pinned, Diagnostic> {
        let mut entry = lock::Entry {
            git: demands[0].written("git"),
            subdirectory: subdirectory.map(str::to_owned),
            ..lock::Entry::default()
        };
        let locked = self.lock.and_then(|lock| lock.find(&entry)?.revision.as_deref());
        let revision = match locked.filter(|commit| commit.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            Some(commit) => commit,
            None => self.asked_revision(url, demands)?,
        };
        let checkout = self.staging.new_folder()?;
        let commit = git::check_out(url, revision, &self.project.root, &checkout)?;
        let folder = checkout.join(subdirectory.unwrap_or_default()).canonicalize().ok();
        let folder = folder.filter(|folder| folder.starts_with(&checkout)).ok_or_else(|| {
            Diagnostic::runtime(format!("{url} has no folder {} at {revision}.", subdirectory.unwrap_or_default()))
        })?;
        let (name, needs) = self.read_project(&folder, url)?;
        let origin = format!("revision {commit}");
        entry.revision = Some(commit);
        Ok(Pinned::new(name, url, origin, Contents::Fetched(folder), entry, needs))
    }

    fn asked_revision<'d>(&self, url: &str, demands: &'d [Declaration]) -> Result<&'d str, Diagnostic> {
        let revision = match revisions(demands)[..] {
            [] => "HEAD",
            [only] => only,
            ref several => {
                let cause = format!("git dependencies should contain exactly one version. {url} contains: {several:?}");
                return Err(Diagnostic::runtime(cause).hint("Ask for the revision that the other package asks for."));
            }
        };
        let warns = demands.iter().all(|it| matches!(it.source, Source::Git { warns_if_unpinned: true, .. }));
        if warns && ["HEAD", "main", "master"].contains(&revision) {
            let message = format!(
                "The git package \"{url}\" is not pinned: it follows {revision}, which can break your project without warning."
            );
            self.options.events.warn(Warning::DepsUnpinned, message)?;
        }
        Ok(revision)
    }

    fn pin_local(&self, path: &str, declaration: &Declaration) -> Result<Pinned, Diagnostic> {
        let folder = self.project.root.join(path);
        let (name, mut needs) = self.read_project(&folder, path)?;
        let folder = folder.canonicalize().map_err(|error| Diagnostic::io("find", &folder, error))?;
        // dbt looks for a package's own local packages from the root project. Beside the package is what is meant.
        for need in &mut needs {
            if let Source::Local { path: inner } = &mut need.source
                && !self.project.root.join(&inner).join(FILE_NAME).is_file()
            {
                *inner = Path::new(path).join(&inner).display().to_string();
                need.written["local"] = inner.as_str().into();
            }
        }
        let entry = lock::Entry { local: declaration.written("local"), ..lock::Entry::default() };
        Ok(Pinned::new(name, path, format!("<local @ {path}>"), Contents::Local(folder), entry, needs))
    }

    /// The name of the project in a folder, and what it depends on.
    fn read_project(&self, folder: &Path, label: &str) -> Result<(String, Vec<Declaration>), Diagnostic> {
        let read = || {
            let file = YamlFile::read_optional(folder, FILE_NAME)?.ok_or_else(|| {
                Diagnostic::runtime(format!("No {FILE_NAME} found in {label}."))
                    .hint("Check its path, or for a repository its `subdirectory`.")
            })?;
            let name = file.entries.get("name").and_then(Json::as_str);
            let name = name.ok_or_else(|| Diagnostic::runtime(format!("Its {FILE_NAME} has no name.")))?;
            Ok((name.to_owned(), PackagesFile::read(folder, Path::new(""))?.declarations(self.options.render)?))
        };
        read().map_err(|error: Diagnostic| error.about(format!("package {label}")))
    }

    fn check_names(&self, pinned: &[Pinned]) -> Result<(), Diagnostic> {
        let mut labels = HashMap::new();
        for Pinned { name, label, .. } in pinned {
            let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
            let cause = if name.is_empty() || name.starts_with('.') || !name.chars().all(is_plain) {
                format!("Invalid package name '{name}' for {label}: it cannot name a folder.")
            } else if **name == *self.project.name {
                format!("Found a dependency with the same name as the root project \"{name}\": {label}")
            } else if let Some(other) = labels.insert(name, label) {
                format!("Found duplicate project \"{name}\": both {other} and {label} have that name.")
            } else {
                continue;
            };
            return Err(
                Diagnostic::runtime(cause).hint("Package names must be unique, and each must come from one source.")
            );
        }
        Ok(())
    }
}

impl Pinned {
    fn new(
        name: String,
        label: &str,
        origin: String,
        contents: Contents,
        entry: lock::Entry,
        needs: Vec<Declaration>,
    ) -> Self {
        let lock_entry = lock::Entry { name: Some(name.clone()), ..entry };
        Self { name, label: label.to_owned(), origin, newer: None, contents, lock_entry, needs }
    }
}

fn revisions(demands: &[Declaration]) -> Vec<&String> {
    let named = demands.iter().filter_map(|demand| match &demand.source {
        Source::Git { revision, .. } => revision.as_ref(),
        _ => None,
    });
    named.unique().collect()
}
