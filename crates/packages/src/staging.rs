//! Gathers the new packages beside the old ones, and then swaps them in, all or nothing.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;
use siltstone_core::Diagnostic;
use siltstone_core::project::{FILE_NAME, Project};
use tempfile::TempDir;

use crate::download;
use crate::resolve::{Contents, Pinned};

/// Loading skips folders that start with two underscores.
const PREFIX: &str = "__staging";

/// A scratch folder. It lies inside the install path, so that a swap only renames, even where that path is a mount.
pub(crate) struct Staging {
    install_path: PathBuf,
    scratch: TempDir,
}

impl Staging {
    pub fn new(project: &Project) -> Result<Self, Diagnostic> {
        let install_path = install_path(project)?;
        let create = || {
            fs::create_dir_all(&install_path)?;
            let scratch = TempDir::with_prefix_in(PREFIX, &install_path)?;
            ["new", "old"].iter().try_for_each(|folder| fs::create_dir(scratch.path().join(folder)))?;
            io::Result::Ok(scratch)
        };
        let scratch = create().map_err(|error| Diagnostic::io("write to", &install_path, error))?;
        Ok(Self { install_path, scratch })
    }

    /// An empty folder to fetch into.
    pub fn new_folder(&self) -> Result<PathBuf, Diagnostic> {
        let scratch = self.scratch.path();
        let folder =
            TempDir::new_in(scratch).map_err(|error| Diagnostic::io("write to", scratch, error))?.keep().join("files");
        // The temporary folder is private to this user, which an installed package must not be.
        fs::create_dir(&folder).map_err(|error| Diagnostic::io("create", &folder, error))?;
        Ok(folder)
    }

    /// Puts a package among the new ones.
    pub fn prepare(&self, package: &Pinned) -> Result<(), Diagnostic> {
        let place = self.scratch.path().join("new").join(&package.name);
        match &package.contents {
            Contents::Remote(url) => fs::rename(download::tarball(url, &self.new_folder()?)?, &place),
            Contents::Fetched(folder) => fs::rename(folder, &place),
            Contents::Local(folder) if folder.starts_with(&self.install_path) => {
                let cause = format!("The local package {} lies in the folder that `dbt deps` replaces.", package.label);
                return Err(Diagnostic::runtime(cause).hint("Move it out of packages-install-path."));
            }
            Contents::Local(folder) => link(folder, &place),
        }
        .map_err(|error| Diagnostic::io("create", &place, error))
    }

    /// Replaces the installed packages with the new ones. If a step fails, those before it are undone.
    pub fn swap_in(&self) -> Result<(), Diagnostic> {
        let moves = self.moves().map_err(|error| Diagnostic::io("read", &self.install_path, error))?;
        for (done, (from, to)) in moves.iter().enumerate() {
            if let Err(error) = fs::rename(from, to) {
                for (from, to) in moves[..done].iter().rev() {
                    fs::rename(to, from).ok();
                }
                return Err(Diagnostic::io("move", from, error));
            }
        }
        Ok(())
    }

    /// Out go the packages and what a killed run left. Anything else in the folder is the user's, and stays.
    fn moves(&self) -> io::Result<Vec<(PathBuf, PathBuf)>> {
        let names =
            |folder: &Path| fs::read_dir(folder)?.map_ok(|entry| entry.file_name()).collect::<io::Result<Vec<_>>>();
        let (new, old) = (self.scratch.path().join("new"), self.scratch.path().join("old"));
        let incoming = names(&new)?;
        let mut moves = Vec::new();
        for name in names(&self.install_path)? {
            let path = self.install_path.join(&name);
            let is_ours =
                path.is_symlink() || path.join(FILE_NAME).is_file() || name.to_string_lossy().starts_with(PREFIX);
            if (is_ours || incoming.contains(&name)) && path != self.scratch.path() {
                moves.push((path, old.join(name)));
            }
        }
        moves.extend(incoming.iter().map(|name| (new.join(name), self.install_path.join(name))));
        Ok(moves)
    }
}

/// Where `packages-install-path` really leads, once it is known to be safe to write there.
fn install_path(project: &Project) -> Result<PathBuf, Diagnostic> {
    let mut path = project.root.clone();
    for part in project.packages_install_path.components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
            path = path.canonicalize().unwrap_or(path);
        }
    }
    let mut sources = project.paths.resources().map(|folder| project.root.join(folder));
    let fault = if !path.starts_with(&project.root) {
        "is outside the project"
    } else if path == project.root || sources.any(|source| source.starts_with(&path)) {
        "holds the project's own files"
    } else {
        return Ok(path);
    };
    Err(Diagnostic::runtime(format!("dbt will not install packages in {}, which {fault}.", path.display()))
        .in_file(FILE_NAME)
        .hint("Set packages-install-path to a folder of its own inside the project."))
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as link;
