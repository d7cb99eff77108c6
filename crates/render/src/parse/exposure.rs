//! Exposures and groups: who uses the project's nodes, and who owns them.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use siltstone_core::node::NodeKind;
use siltstone_core::{Diagnostic, Json, JsonMap, Node};

use super::code::record;
use super::configure::Layers;
use super::{Entry, Parser};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ExposureType {
    Dashboard,
    Notebook,
    Analysis,
    Ml,
    Application,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Maturity {
    Low,
    Medium,
    High,
}

impl Parser<'_> {
    pub(super) fn exposures(&self) -> Vec<Node> {
        self.entries("exposures").iter().filter_map(|entry| self.findings.keep(self.exposure(entry))).collect()
    }

    fn exposure(&self, entry: &Entry) -> Result<Node, Diagnostic> {
        let mut node = entry.node(NodeKind::Exposure, &entry.name()?);
        node.description = self.description(entry)?;
        node.extra = entry.fields(json!({"label": null, "url": null}));
        node.extra.extend([
            ("type".to_owned(), json!(entry.require::<ExposureType>("type")?)),
            ("maturity".to_owned(), json!(entry.get::<Maturity>("maturity")?)),
            ("owner".to_owned(), owner(entry)?),
        ]);
        self.configure(&mut node, &Layers::of_entry(entry, &entry.map("config")?))?;
        node.tags = entry.texts("tags")?.into_iter().chain(node.tags).sorted().dedup().collect();
        let mut meta = entry.map("meta")?;
        meta.extend(node.config.parse::<JsonMap>("meta")?.unwrap_or_default());
        node.config.set("meta", meta);
        node.config.set("tags", node.tags.clone());
        for call in entry.list("depends_on")? {
            self.see_call(&mut node, &call)?;
        }
        Ok(node)
    }

    /// Notes what an expression such as `ref('orders')` refers to.
    pub(super) fn see_call(&self, node: &mut Node, call: &Entry) -> Result<(), Diagnostic> {
        let template = format!("{{{{ {} }}}}", call.decode::<&str>()?);
        let seen = self.library.first_pass_text(node, &template).map_err(|error| call.locate(error))?;
        record(node, seen);
        Ok(())
    }

    /// The groups by id, as `manifest.json` spells them.
    pub(super) fn groups(&self) -> JsonMap {
        let mut groups = JsonMap::new();
        for entry in self.entries("groups") {
            let Some((id, group)) = self.findings.keep(self.group(&entry)) else { continue };
            if let Some(other) = groups.insert(id, group) {
                self.findings.error(entry.error(format!("dbt found two groups with the name {}.", other["name"])));
            }
        }
        groups
    }

    fn group(&self, entry: &Entry) -> Result<(String, Json), Diagnostic> {
        let (name, source) = (entry.name()?, entry.file.source);
        let id = format!("group.{}.{name}", source.project.name);
        let description = entry.has("description").then(|| self.description(entry)).transpose()?;
        let group = json!({
            "name": name, "resource_type": "group", "package_name": source.project.name, "path": source.path,
            "original_file_path": source.original_file_path, "unique_id": id, "owner": owner(entry)?,
            "description": description, "config": {"meta": entry.meta()?},
        });
        Ok((id, group))
    }
}

fn owner(entry: &Entry) -> Result<Json, Diagnostic> {
    let mut owner = entry.at("owner").fields(json!({"email": null, "name": null}));
    if owner.values().all(Json::is_null) {
        return Err(entry.at("owner").error("The owner must have at least one of 'name' or 'email'."));
    }
    owner.extend(entry.map("owner")?);
    Ok(owner.into())
}
