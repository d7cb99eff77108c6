//! How a selector's value matches a name, a fully qualified name or a path.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

/// A shell-style pattern for a name, in which `*` also matches dots and slashes.
pub(super) enum Wildcard {
    Literal(String),
    Glob(glob::Pattern),
}

impl Wildcard {
    /// A pattern that is not well formed, such as an unclosed `[`, stands for itself.
    pub fn new(text: &str) -> Self {
        let glob = has_wildcard(text).then(|| {
            let single_stars: String = text.chars().dedup_by(|a, b| (*a, *b) == ('*', '*')).collect();
            glob::Pattern::new(&single_stars).ok()
        });
        glob.flatten().map_or_else(|| Self::Literal(text.to_owned()), Self::Glob)
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Literal(text) => text == name,
            Self::Glob(pattern) => pattern.matches(name),
        }
    }
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '[', ']'])
}

/// The value of `fqn:`: a node's name, or the start of its dotted path, with or without the package.
pub(super) struct FqnPattern<'a> {
    text: &'a str,
    /// The parts before the first one with a wildcard.
    literal_parts: Vec<&'a str>,
    /// The remaining parts as one pattern, and how many they are.
    tail: Option<(Wildcard, usize)>,
    /// The last two parts as `name_v2`.
    versioned_name: String,
}

impl<'a> FqnPattern<'a> {
    pub fn new(text: &'a str) -> Self {
        let parts = text.split('.').collect_vec();
        let (literal, rest) = parts.split_at(parts.iter().position(|part| has_wildcard(part)).unwrap_or(parts.len()));
        Self {
            text,
            literal_parts: literal.to_vec(),
            tail: (!rest.is_empty()).then(|| (Wildcard::new(&rest.join(".")), rest.len())),
            versioned_name: parts[parts.len().saturating_sub(2)..].join("_"),
        }
    }

    /// A part that the `fqn` of every unversioned match has, unless the pattern starts with a wildcard.
    pub fn required_part(&self) -> Option<&'a str> {
        self.literal_parts.last().copied()
    }

    /// A versioned model's `fqn` ends in its name and then its version.
    pub fn matches(&self, fqn: &[String], is_versioned: bool) -> bool {
        let name = match fqn {
            [.., name, version] if is_versioned => {
                if format!("{name}_{version}") == self.versioned_name {
                    return true;
                }
                name
            }
            [.., name] => name,
            [] => return false,
        };
        let is_named = match &self.tail {
            Some((wildcard, 1)) if self.literal_parts.is_empty() => wildcard.matches(name),
            _ => false,
        };
        is_named || name == self.text || self.starts(fqn) || self.starts(&fqn[1..])
    }

    fn starts(&self, fqn: &[String]) -> bool {
        let mut parts = fqn.iter().flat_map(|segment| segment.split('.'));
        self.literal_parts.iter().all(|&literal| parts.next() == Some(literal))
            && self.tail.as_ref().is_none_or(|(wildcard, length)| {
                let rest = parts.collect_vec();
                rest.len() >= *length && wildcard.matches(&rest.join("."))
            })
    }
}

/// The value of `path:`, in which `*` stays inside one folder and `**` does not.
pub(super) struct PathPattern {
    path: PathBuf,
    glob: Option<glob::Pattern>,
}

impl PathPattern {
    pub fn new(text: &str) -> Self {
        let path: PathBuf = Path::new(text).components().filter(|part| *part != Component::CurDir).collect();
        let glob = has_wildcard(text).then(|| glob::Pattern::new(&path.to_string_lossy()).ok()).flatten();
        Self { path, glob }
    }

    pub fn matches(&self, path: &Path) -> bool {
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        path == self.path || self.glob.as_ref().is_some_and(|glob| glob.matches_path_with(path, options))
    }
}
