//! Writes `manifest.json`, version 12 of dbt's schema.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use md5::{Digest, Md5};
use rayon::prelude::*;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Macro, Manifest};
use crate::artifact::{self, Metadata};
use crate::node::CREATED_AT;
use crate::{Diagnostic, Invocation, Json, Node, NodeId, ResourceType, secret};

pub const FILE_NAME: &str = "manifest.json";

/// How many entries one thread spells at a time, and how many such chunks are held before they are written.
const CHUNK: usize = 64;
const CHUNKS_HELD: usize = 16;

/// What running or compiling a node adds to it.
#[derive(Debug, Clone, Default)]
pub struct Compiled {
    pub code: String,
    /// Its file under `target/compiled`.
    pub path: Option<PathBuf>,
    /// Its file under `target/run`.
    pub build_path: Option<PathBuf>,
}

const SECTIONS: [&str; 8] =
    ["nodes", "sources", "exposures", "metrics", "semantic_models", "saved_queries", "unit_tests", "functions"];

fn section_of(node: &Node) -> &'static str {
    match node.resource_type() {
        ResourceType::Source => "sources",
        ResourceType::Exposure => "exposures",
        ResourceType::Metric => "metrics",
        ResourceType::SemanticModel => "semantic_models",
        ResourceType::SavedQuery => "saved_queries",
        ResourceType::UnitTest => "unit_tests",
        ResourceType::Function => "functions",
        _ => "nodes",
    }
}

impl Manifest {
    /// The nodes of one section of `manifest.json` and of `graph`, such as `sources`.
    pub fn section<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a std::sync::Arc<Node>> {
        self.nodes.values().chain(&self.orphans).filter(move |node| section_of(node) == name)
    }

    /// Streams the manifest into the file at `path`. `compiled` holds the nodes that this command compiled.
    pub fn write(
        &self,
        path: &Path,
        invocation: &Invocation,
        compiled: &HashMap<NodeId, Compiled>,
    ) -> Result<(), Diagnostic> {
        artifact::write_with(path, |out| {
            out.write_all(b"{\"metadata\":")?;
            serde_json::to_writer(&mut *out, &self.metadata(invocation))?;
            for name in SECTIONS {
                let entry = |node: &'_ std::sync::Arc<Node>| compiled.get(&node.unique_id);
                section(out, name, self.section(name).map(|node| (&*node.unique_id, WithCode(node, entry(node)))))?;
            }
            section(out, "macros", self.macros.iter().map(|(id, it)| (&**id, &**it)))?;
            section(
                out,
                "docs",
                self.docs.iter().map(|(id, doc)| (&**id, Named { unique_id: id, resource_type: "doc", rest: doc })),
            )?;
            for (name, entries) in [("groups", &self.groups), ("selectors", &self.selectors)] {
                section(out, name, entries.iter().map(|(key, value)| (key.as_str(), value)))?;
            }
            section(out, "disabled", grouped(self.disabled.iter().map(|node| (&*node.unique_id, &**node)), []))?;
            self.write_maps(out)?;
            out.write_all(b"}")
        })
    }

    fn metadata(&self, invocation: &Invocation) -> Json {
        let mut metadata = json!(Metadata::new("manifest", 12, invocation));
        metadata["project_name"] = json!(self.project_name);
        metadata["project_id"] = hex::encode(Md5::digest(&*self.project_name)).into();
        metadata["user_id"] = Json::Null;
        metadata["send_anonymous_usage_stats"] = false.into();
        metadata["adapter_type"] = json!(self.adapter_type);
        metadata["quoting"] = json!(self.quoting);
        metadata["run_started_at"] = artifact::timestamp(invocation.started_at).into();
        metadata
    }

    fn write_maps(&self, out: &mut impl Write) -> io::Result<()> {
        let nodes = || self.nodes.values().chain(&self.orphans);
        let parents = nodes().map(|node| (&*node.unique_id, node.depends_on.nodes.iter().sorted().collect_vec()));
        section(out, "parent_map", parents)?;

        let edges = nodes().flat_map(|node| node.depends_on.nodes.iter().map(|parent| (&**parent, &*node.unique_id)));
        let mut children = grouped(edges, nodes().map(|node| &*node.unique_id));
        children.values_mut().for_each(|ids| ids.sort_unstable());
        section(out, "child_map", children)?;

        let members = nodes().filter_map(|node| Some((node.group()?, &*node.unique_id)));
        section(out, "group_map", grouped(members, self.groups.values().filter_map(|group| group["name"].as_str())))
    }
}

/// The values of each key, with an empty list for each of `always` that has none.
fn grouped<'a, T>(
    pairs: impl Iterator<Item = (&'a str, T)>,
    always: impl IntoIterator<Item = &'a str>,
) -> IndexMap<&'a str, Vec<T>> {
    let mut groups: IndexMap<_, _> = always.into_iter().map(|key| (key, Vec::new())).collect();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// Writes `,"name":{...}`. The entries are spelt on all cores, a bounded number at a time.
fn section<'a, T: Serialize + Sync>(
    out: &mut impl Write,
    name: &str,
    entries: impl IntoIterator<Item = (&'a str, T)>,
) -> io::Result<()> {
    write!(out, ",\"{name}\":{{")?;
    let mut leading_comma = 1;
    for held in entries.into_iter().collect_vec().chunks(CHUNK * CHUNKS_HELD) {
        for text in held.par_chunks(CHUNK).map(spell).collect::<serde_json::Result<Vec<_>>>()? {
            out.write_all(&text[std::mem::take(&mut leading_comma)..])?;
        }
    }
    out.write_all(b"}")
}

fn spell<T: Serialize>(entries: &[(&str, T)]) -> serde_json::Result<Vec<u8>> {
    let mut text = Vec::new();
    for (key, value) in entries {
        text.push(b',');
        serde_json::to_writer(&mut text, key)?;
        text.push(b':');
        let start = text.len();
        serde_json::to_writer(&mut text, value)?;
        if secret::occurs_in(&text[start..]) {
            let mut entry: Json = serde_json::from_slice(&text.split_off(start))?;
            mask_rendered(&mut entry);
            serde_json::to_writer(&mut text, &entry)?;
        }
    }
    Ok(text)
}

/// Masks secrets in the fields that Jinja fills. Ids, paths and source text stay whole: a secret as short as `dbt`
/// is in them by chance, and a later run finds its nodes by them.
fn mask_rendered(entry: &mut Json) {
    const AS_WRITTEN: [&str; 17] = [
        "unique_id",
        "name",
        "package_name",
        "resource_type",
        "fqn",
        "path",
        "original_file_path",
        "patch_path",
        "checksum",
        "raw_code",
        "macro_sql",
        "depends_on",
        "refs",
        "sources",
        "attached_node",
        "unrendered_config",
        "language",
    ];
    const NAMES: [&str; 5] = ["database", "schema", "alias", "identifier", "relation_name"];
    let stays = |field: &str| AS_WRITTEN.contains(&field) || (NAMES.contains(&field) && !secret::covers_names());
    match entry {
        Json::Array(entries) => entries.iter_mut().for_each(mask_rendered),
        Json::Object(fields) => {
            for (_, value) in fields.iter_mut().filter(|(name, _)| !stays(name)) {
                *value = secret::scrub_json(value);
            }
        }
        _ => {}
    }
}

#[derive(Serialize)]
struct Named<'a, T> {
    unique_id: &'a str,
    resource_type: &'a str,
    #[serde(flatten)]
    rest: T,
}

struct WithCode<'a>(&'a Node, Option<&'a Compiled>);

impl Serialize for WithCode<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(node, Some(compiled)) = self else { return self.0.serialize(serializer) };
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in node.fields() {
            match name {
                "build_path" => map.serialize_entry(name, &compiled.build_path)?,
                "compiled_path" => {
                    map.serialize_entry(name, &compiled.path)?;
                    map.serialize_entry("compiled", &true)?;
                    map.serialize_entry("compiled_code", &secret::scrub(&compiled.code))?;
                    map.serialize_entry("extra_ctes_injected", &true)?;
                    map.serialize_entry("extra_ctes", &json!([]))?;
                }
                _ => map.serialize_entry(name, &value)?,
            }
        }
        map.end()
    }
}

/// dbt also repeats `meta` and `docs` under `config`, which its published schema does not allow.
impl Serialize for Macro {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        static CARRIED: std::sync::LazyLock<Json> = std::sync::LazyLock::new(|| {
            json!({
                "resource_type": "macro", "description": "", "meta": {}, "docs": {"show": true, "node_color": null},
                "patch_path": null, "arguments": [], "created_at": *CREATED_AT, "supported_languages": null,
            })
        });
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("package_name", &self.package_name)?;
        map.serialize_entry("path", &self.original_file_path)?;
        map.serialize_entry("original_file_path", &self.original_file_path)?;
        map.serialize_entry("unique_id", &self.unique_id)?;
        map.serialize_entry("macro_sql", &self.macro_sql)?;
        map.serialize_entry("depends_on", &json!({"macros": self.depends_on}))?;
        for (name, default) in CARRIED.as_object().into_iter().flatten() {
            map.serialize_entry(name, self.extra.get(name).unwrap_or(default))?;
        }
        map.end()
    }
}
