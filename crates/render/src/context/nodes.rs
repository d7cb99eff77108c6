//! Nodes as templates see them: `model`, `graph`, and the `results` of a run. None is copied until it is looked into.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use itertools::Itertools;
use siltstone_adapters::templates::Rendering;
use siltstone_core::node::NodeKind;
use siltstone_core::run_results::{RunResult, Status, Timing};
use siltstone_core::{Json, JsonMap, Manifest, Node, NodeId, artifact};

use super::objects::{Record, json_dict};
use super::{RunState, Scope};
use crate::jinja::{self, Dict, Value};

const SECTIONS: [&str; 8] =
    ["exposures", "functions", "metrics", "nodes", "sources", "semantic_models", "saved_queries", "unit_tests"];

pub(super) fn graph(manifest: &Arc<Manifest>) -> Value {
    let sections = SECTIONS.map(|name| (name, section(manifest, name, HashMap::default())));
    jinja::dict(sections.into_iter().chain([("groups", json_dict(&manifest.groups))]))
}

/// Adds to a node's `depends_on.macros` in `graph`, unless a template has changed what is there.
pub(super) fn add_macro(graph: &Value, node: &str, called: &NodeId) -> Option<()> {
    let path = ["nodes", node, "depends_on", "macros"];
    let macros = path.into_iter().try_fold(graph.clone(), |value, key| value.get_attr(key).ok())?;
    let (macros, called) = (macros.downcast_object_ref::<jinja::List>()?, Value::from(called.clone()));
    if macros.to_vec().contains(&called) { None } else { macros.push(called).ok() }
}

/// One kind of node by id. `compiled` holds the SQL of those that have run.
fn section(manifest: &Arc<Manifest>, name: &'static str, compiled: HashMap<NodeId, Value>) -> Value {
    let manifest = manifest.clone();
    Dict::lazy(move || {
        let added = |node: &Node| compiled.get(&node.unique_id).cloned().map(compiled_fields).unwrap_or_default();
        manifest.section(name).map(|node| (node.unique_id.clone(), node_dict(node, added(node), |_| {}))).collect_vec()
    })
}

/// `model`, which unlike a node of `graph` has no entry for what is not set.
pub(super) fn model(scope: &Scope) -> Value {
    model_for(scope, scope.running().and_then(|running| running.rendering.as_ref()))
}

pub(crate) fn model_for(scope: &Scope, rendering: Option<&Rendering>) -> Value {
    let compiled = scope.running().zip(scope.assigned("compiled_code"));
    let mut added = compiled.map(|(running, sql)| running.run.ran_fields(&scope.node, sql)).unwrap_or_default();
    if let Some(Rendering::Batch { id, window, .. }) = rendering {
        let batch = [
            ("id", id.as_str().into()),
            ("event_time_start", jinja::datetime_utc(window.start)),
            ("event_time_end", jinja::datetime_utc(window.end)),
        ];
        added.push(("batch", jinja::dict(batch)));
    }
    node_dict(&scope.node, added, drop_unset)
}

/// The `node` that `generate_*_name` and a query comment are given.
pub(crate) fn node_record(node: &Arc<Node>) -> Value {
    node_object(node, Vec::new()).into()
}

/// A node as a Python object, which has properties that its dict lacks.
pub(super) fn node_object(node: &Arc<Node>, added: Vec<(&'static str, Value)>) -> Record {
    let owner = node.clone();
    let settings = Dict::lazy(move || {
        owner.config.iter().map(|(key, value)| (key.clone(), jinja::from_json(value))).collect_vec()
    });
    let properties = [
        ("config", Record::settings(settings).into()),
        ("identifier", node.relation.name().into()),
        ("is_relational", node.is_refable().into()),
        ("is_ephemeral", node.is_ephemeral().into()),
        ("depends_on_nodes", jinja::list(node.depends_on.nodes.iter().cloned())),
    ];
    let attributes = node_dict(node, added.iter().cloned().chain(properties).collect(), |_| {});
    Record::of(attributes).with_dict(node_dict(node, added, |_| {}))
}

fn compiled_fields(sql: Value) -> Vec<(&'static str, Value)> {
    vec![("compiled", true.into()), ("compiled_code", sql.clone()), ("compiled_sql", sql)]
}

fn node_dict(node: &Arc<Node>, added: Vec<(&'static str, Value)>, adjust: fn(&mut JsonMap)) -> Value {
    let node = node.clone();
    Dict::lazy(move || {
        let Json::Object(mut fields) = node.to_json() else { return Vec::new() };
        adjust(&mut fields);
        let own = fields.iter().map(|(name, value)| (Value::from(name.as_str()), jinja::from_json(value)));
        own.chain(added.into_iter().map(|(name, value)| (name.into(), value))).collect()
    })
}

fn drop_unset(fields: &mut JsonMap) {
    fields.retain(|_, value| !value.is_null());
    // These hold the user's own data, in which `none` is a value like any other.
    let is_ours = |name: &str| !matches!(name, "meta" | "kwargs" | "unrendered_config");
    for (_, value) in fields.iter_mut().filter(|(name, _)| is_ours(name)) {
        match value {
            Json::Object(inner) => drop_unset(inner),
            Json::Array(items) => items.iter_mut().filter_map(Json::as_object_mut).for_each(drop_unset),
            _ => {}
        }
    }
}

impl RunState {
    /// What a node gains when it is compiled and run.
    fn ran_fields(&self, node: &Node, sql: Value) -> Vec<(&'static str, Value)> {
        let paths = [("compiled_path", "compiled"), ("build_path", "run")].map(|(field, folder)| {
            let path = self.path(folder, node);
            (
                field,
                path.strip_prefix(&self.library.projects.root.root).unwrap_or(&path).to_string_lossy().as_ref().into(),
            )
        });
        compiled_fields(sql).into_iter().chain(paths).collect()
    }

    /// Gives the nodes of `graph` the SQL that they ran.
    pub(crate) fn show_compiled(&self, results: &[RunResult]) -> jinja::Result<()> {
        let compiled =
            results.iter().filter_map(|it| Some((it.unique_id.clone(), it.compiled_code.as_deref()?.into())));
        let nodes = section(&self.manifest, "nodes", compiled.collect());
        self.graph().downcast_object_ref::<Dict>().map_or(Ok(()), |graph| graph.insert("nodes".into(), nodes))
    }
}

/// `results`, `schemas` and `database_schemas`, which only `on-run-end` hooks have.
pub(crate) fn run_end_names(run: &RunState, results: &[RunResult]) -> [(&'static str, Value); 3] {
    let is_listed = |(result, node): &(&RunResult, &Arc<Node>)| {
        !matches!(node.kind, NodeKind::Operation { .. }) || result.status == Status::Error
    };

    let results = results.iter().filter_map(|result| Some((result, run.manifest.nodes.get(&result.unique_id)?)));
    let results = results.filter(is_listed).collect_vec();
    let built = results.iter().filter(|(result, node)| {
        let is_stored = node.is_refable() || (result.relation_name.is_some() && result.failures.is_some());
        is_stored && !matches!(result.status, Status::Error | Status::Fail | Status::Skipped)
    });
    let places = built.map(|(_, node)| [&node.relation.database, &node.relation.schema].map(Option::as_deref));
    let places = places.unique().collect_vec();
    [
        ("results", jinja::list(results.iter().map(|(result, node)| result_value(run, result, node)))),
        ("schemas", jinja::list(places.iter().map(|[_, schema]| *schema).unique())),
        ("database_schemas", jinja::list(places.into_iter().map(jinja::tuple))),
    ]
}

/// A result is an object whose times are datetimes. Its `to_dict()` has them as text.
fn result_value(run: &RunState, result: &RunResult, node: &Arc<Node>) -> Value {
    let compiled = result.compiled_code.as_deref().map(|sql| run.ran_fields(node, sql.into())).unwrap_or_default();
    let (object, dict) = (node_object(node, compiled.clone()), node_dict(node, compiled, |_| {}));
    let fields = |node: Value, step: fn(&Timing) -> Value| {
        jinja::dict([
            ("status", result.status.to_string().into()),
            ("timing", jinja::list(result.timing.iter().map(step))),
            ("thread_id", result.thread_id.as_str().into()),
            ("execution_time", result.execution_time.into()),
            ("adapter_response", json_dict(&result.adapter_response)),
            ("message", result.message.as_deref().into()),
            ("failures", result.failures.into()),
            ("batch_results", jinja::from_json(&serde_json::json!(result.batch_results))),
            ("node", node),
        ])
    };
    Record::of(fields(object.into(), timing_record)).with_dict(fields(dict, timing_dict)).into()
}

fn timing_record(step: &Timing) -> Value {
    Record::of(timing_fields(step, |at| jinja::datetime(at.naive_utc()))).with_dict(timing_dict(step)).into()
}

fn timing_dict(step: &Timing) -> Value {
    timing_fields(step, |at| artifact::timestamp(at).into())
}

fn timing_fields(step: &Timing, moment: fn(DateTime<Utc>) -> Value) -> Value {
    let [start, end] = [step.started_at, step.completed_at].map(|at| Value::from(at.map(moment)));
    jinja::dict([("name", step.name.as_str().into()), ("started_at", start), ("completed_at", end)])
}
