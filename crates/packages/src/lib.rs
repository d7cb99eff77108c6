//! `dbt deps`: resolves, locks and installs a project's packages.
//!
//! Everything is fetched into a staging folder first. The installed packages, the lock file and `packages.yml` change
//! only once all of it has arrived.

mod add;
mod credentials;
mod declaration;
mod download;
mod git;
mod hub;
mod lock;
mod resolve;
mod staging;

use itertools::Itertools;
use siltstone_core::project::Project;
use siltstone_core::yaml::Render;
use siltstone_core::{Diagnostic, Event, Events};

pub use crate::add::{Addition, SourceKind};
use crate::declaration::PackagesFile;
use crate::lock::Lock;
use crate::resolve::{Pinned, Resolver};
use crate::staging::Staging;

/// The hub that is asked unless `DBT_PACKAGE_HUB_URL` names another.
pub const DEFAULT_HUB_URL: &str = "https://hub.getdbt.com/";

/// What `dbt deps` was asked to do.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// `--upgrade`: take the newest versions that fit, whatever the lock file says.
    pub upgrade: bool,
    /// `--lock`: write the lock file, and install nothing.
    pub lock_only: bool,
    /// `--add-package`.
    pub add: Option<&'a Addition>,
    /// Whether to pass over hub versions whose `require-dbt-version` excludes us.
    pub version_check: bool,
    /// Where the hub's `api/v1` lies.
    pub hub_url: &'a str,
    /// Renders the Jinja in `packages.yml`, secrets included.
    pub render: Render<'a>,
    /// Receives progress and warnings.
    pub events: &'a Events,
}

impl Options<'_> {
    fn say(&self, line: impl Into<String>) {
        self.events.emit(Event::Info(line.into()));
    }
}

/// Brings a project's installed packages and its lock file in line with what it declares.
pub fn install(project: &Project, options: Options) -> Result<(), Diagnostic> {
    let mut file = PackagesFile::read(&project.root, "".as_ref())?;
    if let Some(addition) = options.add {
        addition.apply(&mut file, options)?;
    }
    let declared = file.declarations(options.render)?;
    let digest = lock::digest(&declared);
    let lock = if options.upgrade { None } else { Lock::read(&project.root)?.filter(|lock| lock.digest == digest) };

    let staging = Staging::new(project)?;
    let pinned = Resolver::new(project, &staging, lock.as_ref(), options).resolve(declared)?;
    if !options.lock_only {
        for package in &pinned {
            options.say(format!("Installing {}", package.label));
            staging.prepare(package)?;
            describe(package).into_iter().for_each(|line| options.say(line));
        }
        staging.swap_in()?;
    }

    if let Some(addition) = options.add {
        file.write(&project.root)?;
        options.say(format!("Added new package {addition} to {}", file.path().display()));
    }
    if pinned.is_empty() {
        options.say("Warning: No packages were found in packages.yml");
    } else if lock.is_none_or(|lock| !lock.lists_exactly(&pinned)) {
        let path = lock::write(&project.root, &pinned, &digest)?;
        options.say(format!("Updating lock file in file path: {}", path.display()));
    }
    let outdated = pinned.iter().filter(|it| it.newer.is_some()).map(|it| format!("'{}'", it.label)).join(", ");
    if !outdated.is_empty() {
        options.say(format!(
            "Updates available for packages: [{outdated}]\nUpdate your versions in packages.yml, then run dbt deps --upgrade"
        ));
    }
    Ok(())
}

fn describe(package: &Pinned) -> Vec<String> {
    let mut lines = vec![format!("Installed from {}", package.origin)];
    if package.lock_entry.package.is_some() {
        let newer = package.newer.as_ref();
        lines.push(newer.map_or("Up to date!".to_owned(), |version| format!("Updated version available: {version}")));
    }
    lines.extend(package.lock_entry.subdirectory.iter().map(|folder| format!("and subdirectory {folder}")));
    lines
}
