//! What `--warn-error` and `--warn-error-options` make of each warning.

use serde::Deserialize;
use siltstone_core::diagnostic::nearest;
use siltstone_core::{Diagnostic, Warning};
use strum::VariantNames;

use crate::args::Args;

/// Stands for every warning about an old spelling.
const DEPRECATIONS: &str = "Deprecations";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Silence,
    Warn,
    Fail,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WarningPolicy {
    #[serde(alias = "include")]
    error: Names,
    #[serde(alias = "exclude")]
    warn: Vec<String>,
    silence: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected 'all' or a list of warnings")]
enum Names {
    Every(All),
    These(Vec<String>),
}

#[derive(Debug, Deserialize)]
enum All {
    #[serde(rename = "all", alias = "*")]
    All,
}

impl Default for Names {
    fn default() -> Self {
        Self::These(Vec::new())
    }
}

impl WarningPolicy {
    pub fn new(args: &Args) -> Result<Self, Diagnostic> {
        let policy = Self::deserialize(&args.warn_error_options).map_err(|error| {
            Diagnostic::runtime(format!("warn_error_options is not valid: {error}"))
                .hint("Write it as '{error: all, warn: [NoNodesForSelectionCriteria], silence: []}'.")
        })?;
        Ok(if args.warn_error { Self { error: Names::Every(All::All), warn: Vec::new(), ..policy } } else { policy })
    }

    /// A warning that never comes cannot fail a run, and its name may be a slip.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let fatal = if let Names::These(names) = &self.error { names.as_slice() } else { &[] };
        fatal.iter().filter(|name| *name != DEPRECATIONS && !Warning::VARIANTS.contains(&name.as_str())).map(|name| {
            let meant = nearest(name, Warning::VARIANTS.iter().copied()).map(|meant| format!(" Did you mean {meant}?"));
            format!("warn_error_options names {name}, which Siltstone never gives.{}", meant.unwrap_or_default())
        })
    }

    pub fn treatment(&self, warning: Warning) -> Treatment {
        let name: &str = warning.into();
        let is_meant = |other: &String| other == name || (other == DEPRECATIONS && name.ends_with("Deprecation"));
        let named_in = |names: &[String]| names.iter().any(is_meant);
        match &self.error {
            _ if named_in(&self.silence) => Treatment::Silence,
            _ if named_in(&self.warn) => Treatment::Warn,
            Names::These(names) if !named_in(names) => Treatment::Warn,
            _ => Treatment::Fail,
        }
    }
}
