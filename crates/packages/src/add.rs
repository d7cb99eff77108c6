//! `--add-package`: puts an entry in the project's list, and keeps the rest of the file as it was written.

use std::fmt;

use itertools::Itertools;
use serde_json::json;
use siltstone_core::yaml::Step::{Index, Key};
use siltstone_core::yaml::{self, YamlFile};
use siltstone_core::{Diagnostic, Json};

use crate::declaration::PackagesFile;
use crate::{Options, credentials};

/// `--source`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceKind {
    /// `namespace/name@version`.
    Hub,
    /// `url@revision`.
    Git,
    /// A path.
    Local,
}

/// A package to add.
#[derive(Debug, Clone)]
pub struct Addition {
    kind: SourceKind,
    name: String,
    version: Option<String>,
}

impl Addition {
    /// Reads `name@version`.
    pub fn parse(written: &str, kind: SourceKind) -> Result<Self, Diagnostic> {
        credentials::mask(written);
        // The `@` of `git@host:repo` or `https://user@host/repo` comes before the path.
        let path = written.split_once("://").map_or(written, |(_, address)| address);
        let path = path.find('/').or_else(|| path.find(':')).map_or(path, |start| &path[start..]);
        let version = path.split_once('@').map(|(_, version)| version).filter(|_| kind != SourceKind::Local);
        if version.is_none() && kind != SourceKind::Local {
            return Err(Diagnostic::runtime("Version is required in --add-package when the source is not local.")
                .hint("Write it after an @, as in dbt-labs/dbt_utils@1.3.0."));
        }
        let name = &written[..written.len() - version.map_or(0, |version| version.len() + 1)];
        Ok(Self { kind, name: name.to_owned(), version: version.map(str::to_owned) })
    }

    fn entry(&self) -> Json {
        match (self.kind, self.version.as_deref().unwrap_or_default()) {
            (SourceKind::Hub, range) if range.contains(',') => {
                json!({"package": self.name, "version": range.split(',').map(str::trim).collect_vec()})
            }
            (SourceKind::Hub, version) => json!({"package": self.name, "version": version}),
            (SourceKind::Git, revision) => json!({"git": self.name, "revision": revision}),
            (SourceKind::Local, _) => json!({"local": self.name}),
        }
    }

    /// Whether an entry is the same package, from whatever source: `dbt-utils.git` is `dbt-labs/dbt_utils`.
    fn replaces(&self, entry: &Json) -> bool {
        let short = |name: &str| {
            name.trim_end_matches('/').trim_end_matches(".git").rsplit('/').next().map(|name| name.replace('-', "_"))
        };
        let name = ["package", "git", "local", "name"].iter().find_map(|key| entry[key].as_str());
        entry.get("subdirectory").is_none() && name.is_some_and(|name| short(name) == short(&self.name))
    }

    /// Changes the file in memory.
    pub(crate) fn apply(&self, file: &mut PackagesFile, options: Options) -> Result<(), Diagnostic> {
        let old = file.entries()?;
        let replaced = old.iter().positions(|entry| self.replaces(entry)).collect_vec();
        if !replaced.is_empty() {
            options.say(format!("Found duplicate package in {}, replacing it with {self}", file.path().display()));
        }
        let edited = edit(&file.yaml, old.len(), &replaced, &self.entry());
        let list = old.into_iter().filter(|entry| !self.replaces(entry)).chain([self.entry()]).collect();
        file.yaml.entries.insert("packages".to_owned(), list);

        // A layout that the edit does not foresee, such as a list in brackets, is written anew.
        let wanted = Json::Object(file.yaml.entries.clone());
        let is_right = yaml::parse(&edited).is_ok_and(|found| found == wanted);
        let mut changed = YamlFile::default();
        changed.text = if is_right { edited } else { yaml::dump(&wanted, false) };
        (changed.path, changed.entries) = (file.yaml.path.clone(), file.yaml.entries.clone());
        file.yaml = changed;
        Ok(())
    }
}

/// The file's text without the lines of the `replaced` entries, and with `entry` at its end. Comments stay.
fn edit(file: &YamlFile, count: usize, replaced: &[usize], entry: &Json) -> String {
    let starts = (0..count).map(|index| file.line_of(&[Key("packages"), Index(index)])).collect_vec();
    let is_replaced =
        |line: usize| starts.iter().rposition(|&start| start <= line).is_some_and(|index| replaced.contains(&index));
    let is_kept = |&(text, line): &(&str, usize)| !is_replaced(line) || text.trim_start().starts_with('#');
    let mut lines = file.text.lines().zip(1..).filter(is_kept).map(|(text, _)| text.to_owned()).collect_vec();
    if !file.entries.contains_key("packages") {
        lines.push("packages:".to_owned());
    }
    let first_entry = starts.first().and_then(|&line| file.text.lines().nth(line.saturating_sub(1)));
    let indent = first_entry.map_or("  ", |text| &text[..text.len() - text.trim_start().len()]);
    lines.extend(yaml::dump(&json!([entry]), false).lines().map(|text| format!("{indent}{text}")));
    let line_end = if file.text.contains("\r\n") { "\r\n" } else { "\n" };
    lines.join(line_end) + line_end
}

impl fmt::Display for Addition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", std::iter::once(&self.name).chain(&self.version).format("@"))
    }
}
