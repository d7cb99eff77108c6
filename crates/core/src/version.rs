//! Versions and their bounds, as `require-dbt-version` and `packages.yml` spell them.

use std::cmp::Ordering;

pub use semver::Version;

/// Reads a semantic version. Also `v1.2`, and `1.2.0rc1` with no hyphen.
pub fn parse(text: &str) -> Option<Version> {
    let text = text.trim().trim_start_matches('v');
    let (release, rest) = text.split_at(text.find(|it: char| it != '.' && !it.is_ascii_digit()).unwrap_or(text.len()));
    let missing_parts = ".0".repeat(2_usize.checked_sub(release.matches('.').count())?);
    let hyphen = if rest.is_empty() || rest.starts_with(['-', '+']) { "" } else { "-" };
    format!("{release}{missing_parts}{hyphen}{rest}").parse().ok()
}

/// One end of a range, such as `>=1.8.0`. A bare version admits only itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bound {
    /// The version that it names.
    pub version: Version,
    admitted: &'static [Ordering],
}

impl Bound {
    /// Reads an operator and a version.
    pub fn parse(text: &str) -> Option<Self> {
        use Ordering::{Equal, Greater, Less};
        let version = text.trim_start_matches(['<', '>', '=', ' ']);
        let admitted: &[Ordering] = match text[..text.len() - version.len()].trim() {
            "" | "=" | "==" => &[Equal],
            ">" => &[Greater],
            ">=" => &[Greater, Equal],
            "<" => &[Less],
            "<=" => &[Less, Equal],
            _ => return None,
        };
        Some(Self { version: parse(version)?, admitted })
    }

    /// Whether `version` lies within it.
    pub fn admits(&self, version: &Version) -> bool {
        self.admitted.contains(&version.cmp_precedence(&self.version))
    }

    /// Whether the dbt release that we follow lies within it.
    pub fn admits_us(&self) -> bool {
        parse(crate::DBT_VERSION).is_some_and(|version| self.admits(&version))
    }
}
