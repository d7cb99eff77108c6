//! `ref`, `source`, `metric`, `function` and `this`: noted in the first pass, and turned into relations in the second.

use std::sync::Arc;

use itertools::Itertools;
use siltstone_adapters::templates::Rendering;
use siltstone_core::invocation::TimeWindow;
use siltstone_core::manifest::Target;
use siltstone_core::node::{NodeKind, Ref};
use siltstone_core::relation::Quoting;
use siltstone_core::{Diagnostic, Json, Node, Relation, RelationType};

use super::nodes::node_object;
use super::objects::runtime_config;
use super::{Cte, RelationValue, Running, Scope, Subject, lock};
use crate::jinja::{self, Args, Object, ObjectRepr, Result, State, Value, fail, raise};

#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Resolves {
    Ref,
    Source,
    Metric,
    Function,
}

/// One of the functions that name another node.
#[derive(Debug)]
pub(super) struct Resolver(Arc<Scope>, Resolves);

impl Resolver {
    pub fn value(scope: &Arc<Scope>, resolves: Resolves) -> Value {
        Value::from_object(Self(scope.clone(), resolves))
    }
}

impl Object for Resolver {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            "config" => Some(runtime_config(&self.0.library)),
            "model" => self.0.member("model"),
            _ => None,
        }
    }

    fn call(self: &Arc<Self>, _: &mut State, args: &[Value]) -> Result<Value> {
        let (Self(scope, function), args) = (&**self, Args::new(args));
        let names = args.positional.iter().map(|name| {
            let got = jinja::type_name(name);
            name.as_str().ok_or_else(|| fail(format!("The arguments of {function}() must be strings, but got {got}")))
        });
        match (function, &names.collect::<Result<Vec<_>>>()?[..]) {
            (Resolves::Ref, [package @ .., name]) if package.len() < 2 => {
                let version = ["version", "v"].into_iter().filter_map(|key| args.keyword(key)).find(Value::is_true);
                let version = version.as_ref().map(jinja::to_json).transpose()?;
                scope.reference(Ref { name: (*name).into(), package: package.first().map(|it| (*it).into()), version })
            }
            (Resolves::Source, [source, table]) => scope.source(source, table),
            (Resolves::Metric, [package @ .., name]) if package.len() < 2 => {
                scope.metric(package.first().copied(), name)
            }
            (Resolves::Function, [package @ .., name]) if package.len() < 2 => {
                scope.user_function(package.first().copied(), name)
            }
            (Resolves::Source, names) => {
                Err(fail(format!("source() takes exactly two arguments, a source and a table ({} given)", names.len())))
            }
            (_, names) => {
                Err(fail(format!("{function}() takes a name, or a package and a name ({} given)", names.len())))
            }
        }
    }
}

impl Scope {
    pub(super) fn this(&self) -> Value {
        let running = self.running();
        match (&self.node.kind, running.and_then(|running| running.rendering.as_ref())) {
            (NodeKind::Operation { .. }, _) => ().into(),
            (_, Some(Rendering::Batch { this, .. })) => self.relation(this).into(),
            (NodeKind::Source(_), _) => self.source_relation(&self.node).map_or_else(Value::from, Value::from),
            _ => match running.zip(self.overrides()) {
                Some((running, overrides)) if overrides.inputs.contains_key(&self.node.unique_id) => {
                    self.cte(running, &self.node).into()
                }
                _ => self.placeholder(),
            },
        }
    }

    pub(super) fn defer_relation(&self) -> Value {
        self.deferred().map(|name| self.relation(&name)).into()
    }

    /// Where the deferred manifest has this node.
    pub fn deferred(&self) -> Option<Relation> {
        deferred(self.running()?, &self.node)
    }

    /// The node's own relation, which is also what the first pass gives for any other node's.
    fn placeholder(&self) -> Value {
        self.relation(&self.node.relation).into()
    }

    fn relation(&self, name: &Relation) -> RelationValue {
        RelationValue::new(&self.library.warehouse, name.clone(), None)
    }

    fn source_relation(&self, source: &Node) -> Result<RelationValue> {
        let mut relation = self.relation(&source.relation);
        relation.location = self.dialect().source_location(source).map_err(raise)?;
        Ok(relation)
    }

    fn reference(&self, wanted: Ref) -> Result<Value> {
        let Some(running) = self.running() else {
            self.record(|seen| seen.refs.push(wanted));
            return Ok(self.placeholder());
        };
        let parent = self.resolve(running, Target::Ref(&wanted))?;
        match running.subject {
            // A unit test's overrides may lead to other parents than the first pass saw.
            Subject::Node if running.overrides.is_none() && !self.node.depends_on.nodes.contains(&parent.unique_id) => {
                return Err(raise(unseen(&self.node, &wanted)));
            }
            Subject::Macro if parent.is_ephemeral() => {
                return Err(fail(format!(
                    "Operations can not ref() ephemeral nodes, but {} is ephemeral",
                    parent.name
                )));
            }
            Subject::Node | Subject::Macro => {}
        }
        if running.overrides.is_some() {
            return Ok(self.cte(running, parent).into());
        }
        let relation = match parent.is_ephemeral() {
            true => self.cte(running, parent),
            false => self.relation(&self.place_of(running, parent).map_err(raise)?),
        };
        Ok(self.narrowed(relation, running, parent))
    }

    fn source(&self, source: &str, table: &str) -> Result<Value> {
        let Some(running) = self.running() else {
            self.record(|seen| seen.sources.push((source.to_owned(), table.to_owned())));
            return Ok(self.placeholder());
        };
        let parent = self.resolve(running, Target::Source(source, table))?;
        if running.overrides.is_some() {
            return Ok(self.cte(running, parent).into());
        }
        Ok(self.narrowed(self.source_relation(parent)?, running, parent))
    }

    fn metric(&self, package: Option<&str>, name: &str) -> Result<Value> {
        let Some(running) = self.running() else {
            self.record(|seen| seen.metrics.push(package.into_iter().chain([name]).map(str::to_owned).collect()));
            return Ok(name.into());
        };
        Ok(node_object(self.resolve(running, Target::Metric(package, name))?, Vec::new()).with_text(name).into())
    }

    fn user_function(&self, package: Option<&str>, name: &str) -> Result<Value> {
        let Some(running) = self.running() else {
            self.record(|seen| seen.functions.push(package.into_iter().chain([name]).map(str::to_owned).collect()));
            return Ok(self.placeholder());
        };
        let function = self.resolve(running, Target::Function(package, name))?;
        // No catalog lists functions, so under `--defer` one is read from here only if this run builds it.
        let other = deferred(running, function).filter(|_| !running.run.selected.contains(&function.unique_id));
        Ok(self.relation(other.as_ref().unwrap_or(&function.relation)).into())
    }

    fn resolve<'a>(&self, running: &'a Running, target: Target) -> Result<&'a Arc<Node>> {
        let manifest = &running.run.manifest;
        let found = manifest.resolve(&self.node.package_name, target);
        found.map_err(|why| raise(manifest.lookup().explain(&self.node, target, &why)))
    }

    /// Notes that the SQL reads `node` as a common table expression, and gives that expression's name.
    fn cte(&self, running: &Running, node: &Arc<Node>) -> RelationValue {
        let name = RelationValue::cte_name(&match &node.kind {
            NodeKind::Source(source) => format!("{}_{}", source.source_name, node.name),
            _ => node.relation.name().to_owned(),
        });
        let is_bare = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let quoting = Quoting { identifier: !is_bare, ..Quoting::NONE };
        let relation = Relation { database: None, schema: None, identifier: Some(name), quoting };
        lock(&running.ctes).push(Cte { name: self.dialect().render(&relation), node: node.clone() });
        RelationValue::new(&self.library.warehouse, relation, Some(RelationType::Cte))
    }

    /// Where to read a parent. Under `--defer` that is the other environment, if this one does not have it.
    pub(crate) fn place_of(&self, running: &Running, parent: &Node) -> std::result::Result<Relation, Diagnostic> {
        if let Some(stand_in) = running.session.stand_in_for(&parent.relation) {
            return Ok(stand_in);
        }
        let is_favoured =
            || self.library.base.invocation.favor_state && !running.run.selected.contains(&parent.unique_id);
        Ok(match deferred(running, parent) {
            Some(other) if is_favoured() || running.session.relation(&parent.relation)?.is_none() => other,
            _ => parent.relation.clone(),
        })
    }

    /// A parent, cut down to the rows that `--empty`, `--sample` and the current batch leave of it.
    fn narrowed(&self, mut relation: RelationValue, running: &Running, parent: &Node) -> Value {
        relation.is_emptied = self.library.base.invocation.empty;
        relation.filter = parent.config.str("event_time").zip(self.window(running)).map(|(name, window)| {
            let by_source = || parent.extra.get("quoting")?.get("column").and_then(Json::as_bool);
            let is_quoted = parent.columns.get(name).and_then(|column| column.quote).or_else(by_source) == Some(true);
            self.dialect().within(&if is_quoted { self.dialect().quote(name) } else { name.to_owned() }, &window)
        });
        relation.into()
    }

    fn window(&self, running: &Running) -> Option<TimeWindow> {
        let is_sampled = matches!(self.node.kind, NodeKind::Model(_) | NodeKind::Snapshot);
        let sample = self.library.base.invocation.sample.as_ref().filter(|_| is_sampled);
        let batch = if let Some(Rendering::Batch { window, .. }) = &running.rendering { Some(window) } else { None };
        sample.into_iter().chain(batch).cloned().reduce(|a, b| a.start.max(b.start)..a.end.min(b.end))
    }
}

fn deferred(running: &Running, node: &Node) -> Option<Relation> {
    let other = running.run.deferred.as_ref()?.nodes.get(&node.unique_id)?;
    (matches!(other.kind, NodeKind::Function(_)) || (other.is_refable() && !other.is_ephemeral()))
        .then(|| Relation { quoting: node.relation.quoting, ..other.relation.clone() })
}

/// The graph has no edge for this `ref()`, so its parent may not have been built yet.
fn unseen(node: &Node, wanted: &Ref) -> Diagnostic {
    let names = wanted.package.iter().chain([&wanted.name]).map(|name| format!("'{name}'"));
    let call = names.chain(wanted.version.iter().map(|version| format!("v={version}"))).join(", ");
    Diagnostic::compilation(format!(
        "dbt was unable to infer all dependencies for the {} \"{}\": this ref() is in a branch that does not run \
         while the project is parsed.",
        node.resource_type(),
        node.name,
    ))
    .hint(format!("Add this line at the top of its file:  -- depends_on: {{{{ ref({call}) }}}}"))
}
