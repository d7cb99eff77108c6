//! Works a parsed selection out: methods, graph operators, the tests that come along, and set operations.

use std::collections::HashMap;

use itertools::Itertools;
use petgraph::Direction::{Incoming, Outgoing};
use siltstone_core::node::NodeKind;
use siltstone_core::{Diagnostic, Events, Node, ResourceType, Warning, limits};

use super::method::{self, FqnIndex, Method};
use super::pattern::Wildcard;
use super::spec::{ANY_DEPTH, Criterion, Group, Relatives, SetOperation, Spec};
use super::yaml::{self, Selectors};
use super::{IndirectSelection, Request};
use crate::dag::{Dag, NodeSet};

/// What a part of a selection yields.
struct Found {
    selected: NodeSet,
    /// `selected`, and the tests that may still join once other parts supply the rest of what they read.
    candidates: NodeSet,
}

impl From<NodeSet> for Found {
    fn from(selected: NodeSet) -> Self {
        Self { candidates: selected.clone(), selected }
    }
}

pub(super) struct Evaluator<'a> {
    dag: &'a Dag<'a>,
    request: &'a Request<'a>,
    selectors: &'a Selectors<'a>,
    events: &'a Events,
    /// The named selectors that are being worked out, outermost first.
    open: Vec<String>,
    known: HashMap<String, NodeSet>,
    fqns: Option<FqnIndex<'a>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(dag: &'a Dag, request: &'a Request, selectors: &'a Selectors, events: &'a Events) -> Self {
        Self { dag, request, selectors, events, open: Vec::new(), known: HashMap::new(), fqns: None }
    }

    /// What a spec selects of the nodes that the command acts on.
    pub fn selected(&mut self, spec: &Spec) -> Result<NodeSet, Diagnostic> {
        let Request { resource_types, include_empty, .. } = *self.request;
        let mut selected = self.spec(spec)?.selected;
        selected &= self
            .dag
            .filter(|node| resource_types.contains(&node.resource_type()) && (include_empty || !is_empty(node)));
        Ok(selected)
    }

    /// The same for a selector of `selectors.yml`.
    pub fn named(&mut self, name: &str) -> Result<NodeSet, Diagnostic> {
        if let Some(known) = self.known.get(name) {
            return Ok(known.clone());
        }
        let refuse = |cause: String| Err(Diagnostic::runtime(cause).in_file(yaml::FILE));
        if self.open.iter().any(|open| open == name) {
            return refuse(format!("Circular dependency detected in selector: {} --> {name}", self.open.join(" --> ")));
        }
        if self.open.len() == limits::SELECTOR_DEPTH {
            return refuse(format!("Selectors refer to each other more than {} deep", limits::SELECTOR_DEPTH));
        }
        self.open.push(name.to_owned());
        let selected = self.selected(self.selectors.get(name)?)?;
        self.open.pop();
        self.known.insert(name.to_owned(), selected.clone());
        Ok(selected)
    }

    fn spec(&mut self, spec: &Spec) -> Result<Found, Diagnostic> {
        match spec {
            Spec::Everything => Ok(self.dag.filter(|_| true).into()),
            Spec::Criterion(criterion) => self.criterion(criterion),
            Spec::Group(group) => self.group(group),
        }
    }

    fn group(&mut self, group: &Group) -> Result<Found, Diagnostic> {
        let Some((first, others)) = group.parts.split_first() else { return Ok(self.dag.empty_set().into()) };
        let combine = match group.operation {
            SetOperation::Union => NodeSet::union_with,
            SetOperation::Intersection => NodeSet::intersect_with,
            SetOperation::Difference => NodeSet::difference_with,
        };
        let mut found = self.spec(first)?;
        for part in others {
            let part = self.spec(part)?;
            combine(&mut found.selected, &part.selected);
            combine(&mut found.candidates, &part.candidates);
        }
        self.admit_covered_tests(&mut found, group.indirect);
        found.candidates |= &found.selected;

        if let Some(written) = group.written.as_ref().filter(|_| found.selected.is_clear()) {
            let message = format!("The selection criterion '{written}' does not match any enabled nodes");
            self.events.warn(Warning::NoNodesForSelectionCriteria, message)?;
        }
        Ok(found)
    }

    /// Selects the waiting tests whose inputs the parts of a group cover between them.
    fn admit_covered_tests(&self, found: &mut Found, mode: IndirectSelection) {
        let covered = match mode {
            IndirectSelection::Cautious => found.selected.clone(),
            IndirectSelection::Buildable => self.dag.reach(&found.selected, Incoming, ANY_DEPTH),
            IndirectSelection::Eager | IndirectSelection::Empty => return,
        };
        let is_admitted = |&test: &usize| {
            self.dag.node(test).resource_type() == ResourceType::Test && self.dag.parents(test).all(|it| covered[it])
        };
        found.selected.extend(found.candidates.ones().filter(is_admitted));
    }

    fn criterion(&mut self, criterion: &Criterion) -> Result<Found, Diagnostic> {
        let matched = self.matches(criterion)?;
        let selected = self.with_relatives(&matched, criterion.relatives);
        // A named selector has settled its own tests, and may have excluded some.
        let mode = if criterion.method == Method::Selector { IndirectSelection::Empty } else { criterion.indirect };
        Ok(self.with_tests(selected, mode))
    }

    fn with_relatives(&self, matched: &NodeSet, relatives: Relatives) -> NodeSet {
        let mut selected = self.dag.reach(matched, Incoming, relatives.parents);
        selected |= self.dag.reach(matched, Outgoing, relatives.children);
        if relatives.childrens_parents {
            selected |= self.dag.reach(&self.dag.reach(matched, Outgoing, ANY_DEPTH), Incoming, ANY_DEPTH);
        }
        selected
    }

    fn with_tests(&self, selected: NodeSet, mode: IndirectSelection) -> Found {
        let dag = self.dag;
        let covered = match mode {
            IndirectSelection::Empty => return selected.into(),
            IndirectSelection::Eager => None,
            IndirectSelection::Cautious => Some(selected.clone()),
            IndirectSelection::Buildable => Some(
                &dag.reach(&selected, Incoming, ANY_DEPTH)
                    | &dag.filter(|node| node.resource_type() == ResourceType::Source),
            ),
        };
        let is_test = |&it: &usize| matches!(dag.node(it).resource_type(), ResourceType::Test | ResourceType::UnitTest);
        let mut found = Found::from(selected.clone());
        for test in selected.ones().flat_map(|index| dag.children(index)).filter(is_test) {
            let is_new = !found.candidates.put(test);
            if is_new && covered.as_ref().is_none_or(|covered| dag.parents(test).all(|it| covered[it])) {
                found.selected.insert(test);
            }
        }
        found
    }

    fn matches(&mut self, criterion: &Criterion) -> Result<NodeSet, Diagnostic> {
        let (dag, state, value) = (self.dag, &self.request.state, &*criterion.text());
        Ok(match criterion.method {
            Method::Access => dag.filter(|node| method::access(node) == Some(value)),
            Method::Config => method::config(dag, &criterion.arguments, &criterion.value),
            Method::Exposure => method::named(dag, ResourceType::Exposure, value)?,
            Method::File => method::wildcard(dag, value, method::file_names),
            Method::Fqn => self.fqns.get_or_insert_with(|| FqnIndex::new(dag)).select(dag, value),
            Method::Group => method::wildcard(dag, value, method::group),
            Method::Metric => method::named(dag, ResourceType::Metric, value)?,
            Method::Package => {
                let package = if value == "this" { &dag.manifest.project_name } else { value };
                method::wildcard(dag, package, |node| [&node.package_name])
            }
            Method::Path => method::path(dag, value),
            Method::ResourceType => method::resource_type(dag, value)?,
            Method::Result => state.with_result(dag, value)?,
            Method::SavedQuery => method::named(dag, ResourceType::SavedQuery, value)?,
            Method::Selector => self.matching_selectors(value)?,
            Method::SemanticModel => method::named(dag, ResourceType::SemanticModel, value)?,
            Method::Source => method::source(dag, value)?,
            Method::SourceStatus => state.with_source_status(dag, value)?,
            Method::State => state.compare(dag, value, self.events)?,
            Method::Tag => method::wildcard(dag, value, |node| &node.tags),
            Method::TestName => method::wildcard(dag, value, method::test_name),
            Method::TestType => method::test_type(dag, value)?,
            Method::UnitTest => method::named(dag, ResourceType::UnitTest, value)?,
            Method::Version => method::version(dag, value)?,
        })
    }

    fn matching_selectors(&mut self, value: &str) -> Result<NodeSet, Diagnostic> {
        let pattern = Wildcard::new(value);
        let names = self.selectors.names().filter(|name| pattern.matches(name)).collect_vec();
        if names.is_empty() {
            let cause = format!("Selector '{value}' did not match any selector in {}", yaml::FILE);
            return Err(Diagnostic::runtime(cause).did_you_mean(value, self.selectors.names()));
        }
        names.into_iter().try_fold(self.dag.empty_set(), |all, name| Ok(&all | &self.named(name)?))
    }
}

/// Whether its file is blank.
fn is_empty(node: &Node) -> bool {
    use NodeKind::{Analysis, Model, Operation, SingularTest, Snapshot};
    matches!(node.kind, Model(_) | Snapshot | SingularTest | Analysis | Operation { .. })
        && node.raw_code.trim().is_empty()
}
