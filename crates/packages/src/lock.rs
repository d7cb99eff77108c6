//! `package-lock.yml`, in dbt's format and with dbt's digest, so that both tools keep each other's file.

use std::io::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha1::{Digest, Sha1};
use siltstone_core::yaml::Step::Key;
use siltstone_core::yaml::{self, YamlFile};
use siltstone_core::{Diagnostic, Json, artifact, secret};

use crate::declaration::{Declaration, Source};
use crate::resolve::Pinned;

const FILE_NAME: &str = "package-lock.yml";

/// One pinned package. URLs and paths are as `packages.yml` writes them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub name: Option<String>,
    pub package: Option<String>,
    pub version: Option<String>,
    pub git: Option<String>,
    pub revision: Option<String>,
    pub subdirectory: Option<String>,
    pub tarball: Option<String>,
    pub local: Option<String>,
}

impl Entry {
    /// Whether both stand for the same declaration. Older lock files have no names, and secrets are masked.
    fn is_for(&self, other: &Self) -> bool {
        let source = |it: &Self| {
            [&it.package, &it.git, &it.tarball, &it.subdirectory]
                .map(|part| part.as_deref().map(|it| secret::scrub(it).into_owned()))
        };
        source(self) == source(other)
    }
}

pub(crate) struct Lock {
    entries: Vec<Entry>,
    /// Of the declarations that it was made from.
    pub digest: String,
}

impl Lock {
    pub fn read(root: &Path) -> Result<Option<Self>, Diagnostic> {
        let hint = |error: Diagnostic| error.hint("Run `dbt deps --upgrade` to write the lock file anew.");
        let Some(file) = YamlFile::read_optional(root, FILE_NAME).map_err(hint)? else { return Ok(None) };
        let entries = file.entries.get("packages").unwrap_or(&Json::Null);
        Ok(Some(Self {
            entries: file.decode::<Option<_>>(entries, &[Key("packages")]).map_err(hint)?.unwrap_or_default(),
            digest: file.entries.get("sha1_hash").and_then(Json::as_str).unwrap_or_default().to_owned(),
        }))
    }

    /// What it holds for the package that `wanted` names.
    pub fn find(&self, wanted: &Entry) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.is_for(wanted))
    }

    pub fn lists_exactly(&self, pinned: &[Pinned]) -> bool {
        self.entries.len() == pinned.len() && pinned.iter().all(|package| self.find(&package.lock_entry).is_some())
    }
}

pub(crate) fn write(root: &Path, pinned: &[Pinned], digest: &str) -> Result<PathBuf, Diagnostic> {
    let mut entries = json!(pinned.iter().map(|package| &package.lock_entry).collect_vec());
    for entry in entries.as_array_mut().into_iter().flatten().filter_map(Json::as_object_mut) {
        entry.retain(|_, value| !value.is_null());
    }
    let list = yaml::dump(&secret::scrub_json(&entries), true).lines().map(|line| format!("  {line}\n")).join("");
    let path = root.join(FILE_NAME);
    artifact::write_with(&path, |out| {
        write!(out, "packages:\n{list}{}", yaml::dump(&json!({"sha1_hash": digest}), true))
    })?;
    Ok(path)
}

/// dbt's `sha1_hash`: of each declaration with its defaults filled in, as Python writes JSON.
pub(crate) fn digest(declared: &[Declaration]) -> String {
    let texts = declared.iter().map(|declaration| {
        let mut fields = match declaration.source {
            Source::Hub { .. } => json!({"package": null, "version": null, "install_prerelease": false}),
            Source::Git { .. } => json!({"git": null, "revision": null, "warn-unpinned": null, "subdirectory": null}),
            Source::Tarball { .. } => json!({"tarball": null}),
            Source::Local { .. } => json!({"local": null}),
        };
        for (key, value) in declaration.rendered.as_object().into_iter().flatten() {
            if key == "name" || fields.get(key).is_some() {
                fields[key] = value.clone();
            }
        }
        fields["unrendered"] = declaration.written.clone();
        python_json(&fields)
    });
    hex::encode(Sha1::digest(texts.sorted().join("\n")))
}

/// As `json.dumps(value, sort_keys=True)`.
fn python_json(value: &Json) -> String {
    match value {
        Json::Array(items) => format!("[{}]", items.iter().map(python_json).join(", ")),
        Json::Object(fields) => {
            let fields = fields.iter().sorted_by_key(|(key, _)| *key);
            format!("{{{}}}", fields.map(|(key, value)| format!("{}: {}", json!(key), python_json(value))).join(", "))
        }
        scalar => {
            let spell = |unit: u16| match u8::try_from(unit) {
                Ok(ascii @ ..127) => char::from(ascii).to_string(),
                _ => format!("\\u{unit:04x}"),
            };
            scalar.to_string().encode_utf16().map(spell).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_the_one_that_dbt_computes() {
        let entries = [
            json!({"package": "acme/base", "version": [">=1.0.0", "<2.0.0"]}),
            json!({"git": "https://example.com/é.git", "revision": 1.5, "subdirectory": "dbt", "warn-unpinned": false}),
            json!({"git": "https://example.com/b.git"}),
            json!({"tarball": "https://example.com/a.tgz", "name": "a"}),
            json!({"local": "../x"}),
        ];
        let declared = entries.map(|entry| Declaration::plain(&entry).unwrap());
        assert_eq!(digest(&declared), "ec5a26b9970510cbb4e429e17ba4d58d018fec67");
    }
}
