//! `dbt compile`, and the part of it that `show` and `docs generate` share.

use serde_json::json;
use siltstone_core::node::{NodeKind, version_text};
use siltstone_core::{Diagnostic, Json, Node, ResourceType};
use siltstone_graph::{Dag, Order, Plan};

use super::Ending;
use crate::context::Context;
use crate::report::Kind;
use crate::run::{Finished, Manner, Run, Work};
use crate::workspace::Workspace;

/// The kinds of node that have SQL, and seeds.
pub const KINDS: &[ResourceType] = &[
    ResourceType::Model,
    ResourceType::Test,
    ResourceType::Snapshot,
    ResourceType::Analysis,
    ResourceType::Function,
    ResourceType::Operation,
    ResourceType::Seed,
];

pub fn run(context: &Context) -> Ending {
    let workspace = Workspace::load(context)?;
    let run = visit(&workspace, &|worker, finished| worker.compile(finished).map(drop))?;
    for finished in named(&run) {
        let Some(sql) = &finished.result.compiled_code else { continue };
        let heading = match finished.node.kind {
            NodeKind::SqlOperation => "Compiled inline node is:".to_owned(),
            _ => format!("Compiled node '{}' is:", versioned_name(&finished.node)),
        };
        let answer = Answer { kind: Kind("CompiledNode", "Q042"), heading, key: "compiled" };
        answer.give(context, &finished.node, || sql.clone(), || sql.as_str().into());
    }
    Ok(run.close(Manner::Silent)?)
}

/// Does `work` on the query of `--inline`, or else on each selected node.
pub fn visit<'a>(workspace: &'a Workspace, work: Work) -> Result<Run<'a>, Diagnostic> {
    let dag = Dag::new(&workspace.manifest)?;
    let selection = match workspace.context.args.inline_query() {
        Some(_) => dag.select_where(|node| matches!(node.kind, NodeKind::SqlOperation)),
        None => workspace.select(&dag, KINDS)?,
    };
    let mut run = Run::new(workspace, selection.iter())?;
    if run.announce()? {
        // Compiling builds nothing, so no node has to wait for another.
        run.execute(Plan::new(&dag, &selection, Order::Independent), Manner::Silent, work)?;
    }
    Ok(run)
}

/// The results to print: those of the inline query, or of the nodes that `--select` names outright.
pub fn named<'a>(run: &'a Run) -> impl Iterator<Item = &'a Finished> {
    let context = run.workspace.context;
    run.finished.iter().filter(|finished| is_named(context, &finished.node))
}

pub fn is_named(context: &Context, node: &Node) -> bool {
    let is_part_of_a_name = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '-';
    let mut names = context.args.select.iter().flat_map(|selector| selector.split(|letter| !is_part_of_a_name(letter)));
    matches!(node.kind, NodeKind::SqlOperation) || names.any(|name| name == node.name)
}

pub fn versioned_name(node: &Node) -> String {
    match node.as_model().and_then(|model| model.version.as_ref()) {
        Some(version) => format!("{}.v{}", node.name, version_text(version)),
        None => node.name.clone(),
    }
}

/// How `compile` and `show` print a node's result.
pub struct Answer {
    pub kind: Kind,
    pub heading: String,
    /// The result's key under `--output json`.
    pub key: &'static str,
}

impl Answer {
    pub fn give(&self, context: &Context, node: &Node, text: impl Fn() -> String, value: impl Fn() -> Json) {
        let (name, is_inline) = (versioned_name(node), matches!(node.kind, NodeKind::SqlOperation));
        let is_json = context.args.output.as_deref() == Some("json");
        let node_name = (!is_inline).then(|| ("node", Json::from(&*name)));
        let (heading, body) = match is_json {
            true => (None, format!("{:#}", node_name.into_iter().chain([(self.key, value())]).collect::<Json>())),
            false => (Some(self.heading.as_str()), text()),
        };
        context.reporter.answer(self.kind, heading, &body, || {
            let (key, payload) = match self.key {
                "show" if is_json => ("preview", value().to_string()),
                "show" => ("preview", text()),
                key => (key, text()),
            };
            json!({
                "node_name": name, "unique_id": node.unique_id, "is_inline": is_inline,
                "output_format": context.args.output, key: payload,
            })
        });
    }
}
