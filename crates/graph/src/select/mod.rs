//! From `--select`, `--exclude` and `selectors.yml` to a set of nodes.

mod evaluate;
pub(crate) mod method;
mod pattern;
mod spec;
mod yaml;

use std::sync::Arc;

use siltstone_core::{Diagnostic, Event, Events, Manifest, Node, ResourceType};

use self::evaluate::Evaluator;
use self::spec::Spec;
use self::yaml::Selectors;
use crate::State;
use crate::dag::{Dag, NodeSet};

/// When a test is selected because nodes that it reads are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum IndirectSelection {
    /// When any of them is selected.
    #[default]
    Eager,
    /// When all of them are selected.
    Cautious,
    /// When each is selected, a source, or an ancestor of a selected node.
    Buildable,
    /// Never.
    Empty,
}

/// What a command asks for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    /// The values of `--select`. With none, and no default selector, everything is selected.
    pub select: &'a [String],
    /// The values of `--exclude`.
    pub exclude: &'a [String],
    /// `--selector`, which outranks both.
    pub selector: Option<&'a str>,
    /// `--indirect-selection`.
    pub indirect: IndirectSelection,
    /// The kinds of node that the command acts on.
    pub resource_types: &'a [ResourceType],
    /// Whether a node whose file is blank counts, as it does in `ls` and `docs generate`.
    pub include_empty: bool,
    /// The artifacts of an earlier run.
    pub state: State<'a>,
}

/// Some of a manifest's nodes.
#[derive(Debug, Clone)]
pub struct Selection<'m> {
    manifest: &'m Manifest,
    pub(crate) set: NodeSet,
}

impl<'m> Dag<'m> {
    /// The nodes that a request selects.
    pub fn select(&self, request: &Request, events: &Events) -> Result<Selection<'m>, Diagnostic> {
        let selectors = Selectors::parse(&self.manifest.selectors, request.indirect)?;
        let mut evaluator = Evaluator::new(self, request, &selectors, events);
        let has_criteria = !request.select.is_empty() || !request.exclude.is_empty();
        let set = match (request.selector, selectors.default()) {
            (Some(name), _) => {
                if has_criteria {
                    events.notice(format!("--selector {name} decides alone: --select and --exclude have no effect"));
                }
                evaluator.named(name)?
            }
            (None, Some(name)) if !has_criteria => {
                events.emit(Event::Info(format!("Using default selector {name}")));
                evaluator.named(name)?
            }
            (None, _) => evaluator.selected(&Spec::from_arguments(request)?)?,
        };
        Ok(Selection { manifest: self.manifest, set })
    }

    /// Exactly the nodes that pass a test, as `dbt retry` needs.
    pub fn select_where(&self, keep: impl FnMut(&'m Node) -> bool) -> Selection<'m> {
        Selection { manifest: self.manifest, set: self.filter(keep) }
    }
}

impl<'m> Selection<'m> {
    /// The nodes, in the manifest's order.
    pub fn iter(&self) -> impl Iterator<Item = &'m Arc<Node>> {
        self.set.ones().map(|index| &self.manifest.nodes[index])
    }

    /// Whether the node of this `unique_id` is selected.
    pub fn contains(&self, unique_id: &str) -> bool {
        self.manifest.nodes.get_index_of(unique_id).is_some_and(|index| self.set[index])
    }

    /// How many nodes are selected.
    pub fn len(&self) -> usize {
        self.set.count_ones(..)
    }

    /// Whether nothing is selected.
    pub fn is_empty(&self) -> bool {
        self.set.is_clear()
    }

    /// Drops the nodes that fail a test, such as ephemeral models for a command that builds.
    pub fn retain(&mut self, mut keep: impl FnMut(&Node) -> bool) {
        for (index, node) in self.manifest.nodes.values().enumerate() {
            if self.set[index] && !keep(node) {
                self.set.remove(index);
            }
        }
    }
}
