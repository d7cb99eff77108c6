//! The package hub's API, and the choice of a version.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;
use siltstone_core::version::{self, Bound, Version};
use siltstone_core::{DBT_VERSION, Diagnostic, Json, Warning};

use crate::{Options, declaration, download};

/// `api/v1/<namespace>/<name>.json`.
#[derive(Deserialize)]
pub(crate) struct Listing {
    redirectnamespace: Option<String>,
    redirectname: Option<String>,
    versions: HashMap<String, Release>,
}

/// One version of a package.
#[derive(Deserialize)]
pub(crate) struct Release {
    /// The name in its `dbt_project.yml`.
    pub name: String,
    /// What it depends on.
    pub packages: Option<Vec<Json>>,
    require_dbt_version: Option<Json>,
    pub downloads: Downloads,
}

#[derive(Deserialize)]
pub(crate) struct Downloads {
    pub tarball: String,
}

/// What the project and its packages ask of one hub package.
pub(crate) struct Wanted<'a> {
    pub package: &'a str,
    pub range: Vec<&'a (String, Bound)>,
    pub allows_prerelease: bool,
    /// The lock file's version, which outranks the range.
    pub locked: Option<&'a str>,
}

pub(crate) struct Choice<'l> {
    pub version: &'l str,
    pub release: &'l Release,
    /// The newest version that could be installed, if it is a later one.
    pub newer: Option<&'l str>,
}

impl Release {
    fn admits_us(&self) -> bool {
        let range = self.require_dbt_version.as_ref().and_then(|range| declaration::range(range).ok());
        range.into_iter().flatten().all(|(_, bound)| bound.admits_us())
    }
}

impl Listing {
    pub fn fetch(package: &str, options: Options) -> Result<Self, Diagnostic> {
        let url = format!("{}/api/v1/{package}.json", options.hub_url.trim_end_matches('/'));
        let body = download::get(&url)?.ok_or_else(|| {
            Diagnostic::runtime(format!("Package {package} was not found in the package index"))
                .hint("Check its spelling on the hub: most names have underscores where their repository has hyphens.")
        })?;
        let listing: Self = serde_json::from_slice(&body)
            .map_err(|error| Diagnostic::runtime(format!("{url} did not answer as a package hub does: {error}")))?;

        // The hub still serves the old versions under the old name.
        let (namespace, name) = package.split_once('/').unwrap_or_default();
        let namespace = listing.redirectnamespace.as_deref().unwrap_or(namespace);
        let moved_to = format!("{namespace}/{}", listing.redirectname.as_deref().unwrap_or(name));
        if moved_to != package {
            let message = format!(
                "The `{package}` package is deprecated in favor of `{moved_to}`. Update packages.yml to use it."
            );
            options.events.warn(Warning::PackageRedirectDeprecation, message)?;
        }
        Ok(listing)
    }

    /// The locked version, or else the newest that fits.
    pub fn choose(&self, wanted: &Wanted, version_check: bool) -> Result<Choice<'_>, Diagnostic> {
        let all = self.versions.iter().filter_map(|(text, release)| Some((version::parse(text)?, &**text, release)));
        let all = all.sorted_by(|a, b| b.0.cmp(&a.0)).collect_vec();
        let is_offered = |version: &Version| wanted.allows_prerelease || version.pre.is_empty();
        let installable =
            all.iter().filter(|it| is_offered(&it.0) && (!version_check || it.2.admits_us())).collect_vec();
        let fits = |version: &Version| wanted.range.iter().all(|(_, bound)| bound.admits(version));

        let chosen = match wanted.locked {
            Some(locked) => all.iter().find(|it| it.1 == locked).ok_or_else(|| {
                Diagnostic::runtime(format!("The hub has no version {locked} of {}, which is locked.", wanted.package))
                    .hint("Run `dbt deps --upgrade` to lock another.")
            })?,
            None => installable.iter().find(|it| fits(&it.0)).ok_or_else(|| {
                let range = wanted.range.iter().map(|(text, _)| text).unique().join(", ");
                let error = Diagnostic::runtime(format!(
                    "Could not find a matching compatible version for package {}",
                    wanted.package
                ))
                .note(format!("Requested range, by the project and its packages together: {range}"))
                .note(format!("Compatible versions: {}", installable.iter().map(|it| it.1).join(", ")));
                match all.iter().find(|it| is_offered(&it.0) && fits(&it.0)) {
                    Some((_, text, _)) => error.hint(format!(
                        "{text} fits, but does not support dbt {DBT_VERSION}. Pass --no-version-check to take it anyway."
                    )),
                    None => error.hint("Change the version in packages.yml."),
                }
            })?,
        };
        let newer = installable.first().filter(|newest| newest.0 > chosen.0).map(|newest| newest.1);
        Ok(Choice { version: chosen.1, release: chosen.2, newer })
    }
}
