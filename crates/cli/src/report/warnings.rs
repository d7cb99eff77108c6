//! What `--warn-error` and `--warn-error-options` make of each warning.

use serde::Deserialize;
use siltstone_core::Diagnostic;

use crate::args::Args;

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

    pub fn treatment(&self, name: &str) -> Treatment {
        let named_in = |names: &[String]| names.iter().any(|other| other == name);
        match &self.error {
            _ if named_in(&self.silence) => Treatment::Silence,
            _ if named_in(&self.warn) => Treatment::Warn,
            Names::These(names) if !named_in(names) => Treatment::Warn,
            _ => Treatment::Fail,
        }
    }
}
