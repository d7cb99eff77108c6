//! The semantic layer. Its nodes are in the graph and the manifest, for selection and for tools, and never run.

mod metric;
mod model;

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::json;
use siltstone_core::manifest::{Lookup, Target};
use siltstone_core::node::NodeKind;
use siltstone_core::{Diagnostic, Json, JsonMap, Node, NodeId};

use super::configure::Layers;
use super::{Entry, Parser};

type Result<T> = std::result::Result<T, Diagnostic>;

/// The entries of both mappings, where the later one wins.
fn joined(mut fields: JsonMap, more: Json) -> JsonMap {
    if let Json::Object(more) = more {
        fields.extend(more);
    }
    fields
}

/// One filter or several, as the manifest spells them.
fn filters(entry: &Entry, key: &'static str) -> Result<Json> {
    let templates = entry.texts(key)?.into_iter().map(|it| json!({"where_sql_template": it})).collect_vec();
    Ok(if entry.has(key) { json!({"where_filters": templates}) } else { Json::Null })
}

fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Parser<'_> {
    /// Semantic models, metrics and saved queries: those with entries of their own, and those inside a model's.
    pub(super) fn semantic_layer(&self) -> Vec<Node> {
        let each = |key, read: &dyn Fn(&Entry) -> Result<Vec<Node>>| {
            self.entries(key).iter().filter_map(|entry| self.findings.keep(read(entry))).flatten().collect_vec()
        };
        let sections = [
            each("semantic_models", &|entry| self.semantic_model(entry)),
            each("models", &|entry| self.semantics_of_model(entry)),
            each("metrics", &|entry| Ok(vec![self.metric(entry, None)?])),
            each("saved_queries", &|entry| Ok(vec![self.saved_query(entry)?])),
        ];
        sections.into_iter().flatten().collect()
    }

    fn semantic_node(&self, entry: &Entry, kind: NodeKind, name: &str, config: &JsonMap) -> Result<Node> {
        let mut node = entry.node(kind, name);
        node.description = self.description(entry)?;
        self.configure(&mut node, &Layers::of_entry(entry, config))?;
        node.tags = entry.texts("tags")?.into_iter().chain(node.tags).sorted().dedup().collect();
        Ok(node)
    }

    fn saved_query(&self, entry: &Entry) -> Result<Node> {
        let mut node = self.semantic_node(entry, NodeKind::SavedQuery, &entry.name()?, &entry.map("config")?)?;
        let params = entry.at("query_params");
        let metrics: Vec<String> = params.require("metrics")?;
        let query = params.fields(json!({"metrics": [], "group_by": [], "order_by": [], "limit": null}));
        let target = self.warehouse.target();
        let export = |export: &Entry| {
            let (name, config) = (export.name()?, export.at("config"));
            let setting = |key| Result::Ok(config.text(key)?.or_else(|| node.config.str(key).map(str::to_owned)));
            let export_as = setting("export_as")?.ok_or_else(|| config.lacks("export_as"))?;
            let schema = config.text("schema_name")?.or(setting("schema")?).unwrap_or_else(|| target.schema.clone());
            let database = config.text("database")?.unwrap_or_else(|| target.database.clone());
            let alias = config.text("alias")?.unwrap_or_else(|| name.clone());
            let place = json!({"export_as": export_as, "schema_name": schema, "alias": alias, "database": database});
            Ok(json!({"name": name, "config": place, "unrendered_config": export.map("config")?}))
        };
        let exports = entry.mappings("exports")?.iter().map(export).collect::<Result<Vec<_>>>()?;
        node.extra = joined(
            entry.fields(json!({"label": null})),
            json!({
                "query_params": joined(query, json!({"where": filters(&params, "where")?})),
                "exports": exports,
                "metrics": metrics.iter().map(|name| [name]).collect_vec(),
            }),
        );
        Ok(node)
    }

    /// Links each metric to the metrics and the semantic models that it is made of, and those to their tables.
    pub(super) fn link_semantic_layer(&self, nodes: &mut [Node], lookup: &Lookup) {
        if !nodes.iter().any(|node| matches!(node.kind, NodeKind::Metric | NodeKind::SemanticModel)) {
            return;
        }
        let index: HashMap<NodeId, usize> =
            nodes.iter().enumerate().map(|(at, node)| (node.unique_id.clone(), at)).collect();
        let mut owners = HashMap::new();
        for at in (0..nodes.len()).filter(|at| matches!(nodes[*at].kind, NodeKind::SemanticModel)).collect_vec() {
            let node = &nodes[at];
            owners.extend(
                items(&node.extra["measures"]).iter().map(|it| (it["name"].to_string(), node.unique_id.clone())),
            );
            let Some(model) = node.depends_on.nodes.first().and_then(|id| index.get(id)).map(|it| &nodes[*it]) else {
                continue;
            };
            let relation = &model.relation;
            let relation = json!({
                "alias": relation.identifier, "schema_name": relation.schema, "database": relation.database,
                "relation_name": model.relation_name,
            });
            nodes[at].extra.insert("node_relation".to_owned(), relation);
        }
        let metrics = (0..nodes.len()).filter(|at| matches!(nodes[*at].kind, NodeKind::Metric)).collect_vec();
        for &at in &metrics {
            let parents =
                parents_of_metric(&nodes[at], lookup, &owners).map_err(|error| self.locate_in_entry(&nodes[at], error));
            nodes[at].depends_on.nodes = self.findings.keep(parents).unwrap_or_default();
        }
        for at in metrics {
            let mut reached = indexmap::IndexSet::new();
            let mut pending = vec![at];
            while let Some(metric) = pending.pop() {
                if matches!(nodes[metric].kind, NodeKind::Metric) && reached.insert(metric) {
                    pending.extend(nodes[metric].depends_on.nodes.iter().rev().filter_map(|id| index.get(id)));
                }
            }
            let measures = reached.into_iter().flat_map(|it| metric::own_measures(&nodes[it]));
            nodes[at].extra["type_params"]["input_measures"] =
                measures.unique_by(|it| it.to_string()).cloned().collect();
        }
    }
}

fn parents_of_metric(node: &Node, lookup: &Lookup, owners: &HashMap<String, NodeId>) -> Result<Vec<NodeId>> {
    let of_measure = |measure: &Json| {
        let name = measure["name"].to_string();
        let missing = || {
            Diagnostic::parsing(format!("A semantic model having a measure {name} does not exist but was referenced."))
        };
        owners.get(&name).cloned().ok_or_else(missing)
    };
    let of_metric = |name| {
        let target = Target::Metric(None, name);
        lookup.resolve(&node.package_name, target).cloned().map_err(|why| lookup.explain(node, target, &why))
    };
    let own_model = node.extra["type_params"]["metric_aggregation_params"]["semantic_model"].as_str();
    let own_model = own_model.map(|name| Ok(format!("semantic_model.{}.{name}", node.package_name).into()));
    let parents =
        metric::own_measures(node).map(of_measure).chain(metric::input_metrics(node).map(of_metric)).chain(own_model);
    parents.process_results(|parents| parents.unique().collect())
}
