//! Semantic models, with entries of their own or, in the newer way, spread over a model's entry and its columns.

use serde_json::json;
use siltstone_core::node::{NodeKind, Ref, version_text};
use siltstone_core::{Json, JsonMap, Node};

use super::{Result, joined};
use crate::parse::{Entry, Parser};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Entity,
    Dimension,
    Measure,
}

impl Parser<'_> {
    /// The semantic model, then the metrics that its measures create.
    pub(super) fn semantic_model(&self, entry: &Entry) -> Result<Vec<Node>> {
        let mut node = self.semantic_node(entry, NodeKind::SemanticModel, &entry.name()?, &entry.map("config")?)?;
        let defaults = entry.has("defaults").then(|| entry.at("defaults").fields(json!({"agg_time_dimension": null})));
        let fields = json!({
            "model": entry.require::<&str>("model")?,
            "defaults": defaults,
            "entities": self.elements(entry, "entities", Role::Entity, &node)?,
            "dimensions": self.elements(entry, "dimensions", Role::Dimension, &node)?,
            "measures": self.elements(entry, "measures", Role::Measure, &node)?,
        });
        node.extra = joined(entry.fields(json!({"label": null, "primary_entity": null})), fields);
        self.see_call(&mut node, &entry.at("model"))?;
        let creating = entry.mappings("measures")?.into_iter().filter(|measure| measure.value["create_metric"] == true);
        let metrics = creating.map(|measure| self.metric_of_measure(&measure, &node)).collect::<Result<Vec<_>>>()?;
        Ok([node].into_iter().chain(metrics).collect())
    }

    /// The semantic model and the metrics that a model's own entry defines, if it has `semantic_model`.
    pub(super) fn semantics_of_model(&self, entry: &Entry) -> Result<Vec<Node>> {
        let settings = &entry.value["semantic_model"];
        if settings.is_null() || settings == false || settings["enabled"] == false {
            return Ok(Vec::new());
        }
        let (model, settings) = (entry.name()?, entry.at("semantic_model"));
        let name = settings.text("name")?.unwrap_or_else(|| model.clone());
        let mut config = settings.map("config")?;
        config.extend(settings.text("group")?.map(|group| ("group".to_owned(), group.into())));
        let mut node = self.semantic_node(entry, NodeKind::SemanticModel, &name, &config)?;
        node.refs.push(Ref { name: model.clone(), package: None, version: None });
        let gathered = |key, column_key, role| -> Result<Vec<Json>> {
            let columns = entry.mappings("columns")?.into_iter().filter(|column| column.has(column_key));
            let derived = self.elements(&entry.at("derived_semantics"), key, role, &node)?;
            columns
                .map(|column| self.column_element(&column, column_key, role, &node))
                .chain(derived.into_iter().map(Ok))
                .collect()
        };
        let fields = json!({
            "model": format!("ref('{model}')"),
            "defaults": entry.fields(json!({"agg_time_dimension": null})),
            "entities": gathered("entities", "entity", Role::Entity)?,
            "dimensions": gathered("dimensions", "dimension", Role::Dimension)?,
            "measures": [],
        });
        node.extra = joined(entry.fields(json!({"primary_entity": null})), fields);
        let metrics = entry.mappings("metrics")?.into_iter().map(|metric| self.metric(&metric, Some((entry, &name))));
        [Ok(node)].into_iter().chain(metrics).collect()
    }

    fn elements(&self, entry: &Entry, key: &'static str, role: Role, model: &Node) -> Result<Vec<Json>> {
        entry.mappings(key)?.iter().map(|element| self.element(element, role, model)).collect()
    }

    /// A column's `entity` or `dimension` is a type alone, or a mapping that falls back on the column's own keys.
    fn column_element(&self, column: &Entry, key: &'static str, role: Role, model: &Node) -> Result<Json> {
        let inherited = column.fields(json!({"name": null, "description": "", "config": {}, "granularity": null}));
        let own = &column.value[key];
        let mut written =
            joined(inherited, if own.is_object() { own.clone() } else { json!({"type": own, "granularity": null}) });
        if written["name"] != column.value["name"] {
            written.insert("expr".to_owned(), column.value["name"].clone());
        }
        self.element(&Entry { value: &written.into(), ..column.at(key) }, role, model)
    }

    fn element(&self, entry: &Entry, role: Role, model: &Node) -> Result<Json> {
        let mut meta: JsonMap = model.config.parse("meta")?.unwrap_or_default();
        meta.extend(entry.at("config").map("meta")?);
        let kind_key = if role == Role::Measure { "agg" } else { "type" };
        let shared = json!({
            "name": entry.name()?,
            kind_key: entry.require::<&str>(kind_key)?.to_lowercase(),
            "description": entry.has("description").then(|| self.description(entry)).transpose()?,
            "label": entry.text("label")?,
            "expr": entry.get::<Json>("expr")?.as_ref().map(version_text),
            "config": {"meta": meta},
        });
        let nested = |holder: &Entry, key, defaults| holder.has(key).then(|| holder.at(key).fields(defaults));
        let own = match role {
            Role::Entity => entry.fields(json!({"role": null})),
            Role::Dimension => {
                let (params, key) = if entry.has("type_params") {
                    (entry.at("type_params"), "time_granularity")
                } else {
                    (entry.clone(), "granularity")
                };
                let validity = nested(&params, "validity_params", json!({"is_start": false, "is_end": false}));
                let params = params
                    .text(key)?
                    .map(|it| json!({"time_granularity": it.to_lowercase(), "validity_params": validity}));
                joined(entry.fields(json!({"is_partition": false})), json!({"type_params": params, "metadata": null}))
            }
            Role::Measure => {
                let percentile =
                    json!({"percentile": null, "use_discrete_percentile": false, "use_approximate_percentile": false});
                let dimension = json!({"name": null, "window_choice": "min", "window_groupings": []});
                let more = json!({
                    "create_metric": false,
                    "agg_params": nested(entry, "agg_params", percentile),
                    "non_additive_dimension": nested(entry, "non_additive_dimension", dimension),
                });
                joined(entry.fields(json!({"agg_time_dimension": null})), more)
            }
        };
        Ok(joined(own, shared).into())
    }
}
