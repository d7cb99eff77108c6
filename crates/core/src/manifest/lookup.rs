//! Finds the node that a `ref()`, a `source()`, a `metric()` or a `function()` names.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::node::{NodeKind, Ref, version_text};
use crate::{Diagnostic, Node, NodeId};

/// What a template asks for.
#[derive(Debug, Clone, Copy)]
pub enum Target<'a> {
    Ref(&'a Ref),
    /// A source's name and its table's.
    Source(&'a str, &'a str),
    /// A metric's package, if given, and its name.
    Metric(Option<&'a str>, &'a str),
    /// A function's package, if given, and its name.
    Function(Option<&'a str>, &'a str),
}

/// Why a name gives no node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unresolved {
    Missing,
    Disabled,
    /// Several packages have it.
    Ambiguous(Vec<NodeId>),
}

/// The nodes of a project by the names that templates know them by.
#[derive(Debug, Clone, Default)]
pub struct Lookup {
    root: Arc<str>,
    own_package_first: bool,
    refable: Names,
    sources: Names,
    metrics: Names,
    functions: Names,
}

type Names = HashMap<String, Vec<Entry>>;

#[derive(Debug, Clone)]
struct Entry {
    id: NodeId,
    package: Arc<str>,
    is_enabled: bool,
}

impl Target<'_> {
    fn key(&self) -> Cow<'_, str> {
        match self {
            Self::Ref(Ref { name, version: Some(version), .. }) => format!("{name}.v{}", version_text(version)).into(),
            Self::Ref(wanted) => wanted.name.as_str().into(),
            Self::Source(source, table) => format!("{source}.{table}").into(),
            Self::Metric(_, name) | Self::Function(_, name) => (*name).into(),
        }
    }

    fn package(&self) -> Option<&str> {
        match self {
            Self::Ref(wanted) => wanted.package.as_deref(),
            Self::Source(..) => None,
            Self::Metric(package, _) | Self::Function(package, _) => *package,
        }
    }
}

impl Lookup {
    /// Indexes `nodes`, disabled ones included. `root` is the name of the root project.
    pub fn new<'a>(root: &Arc<str>, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut lookup = Self { root: root.clone(), ..Self::default() };
        for node in nodes {
            let add = |names: &mut Names, key: String| {
                let (id, package) = (node.unique_id.clone(), node.package_name.clone());
                names.entry(key).or_default().push(Entry { id, package, is_enabled: node.config.is_enabled() });
            };
            match &node.kind {
                NodeKind::Model(model) if let Some(version) = model.version.as_ref().map(version_text) => {
                    add(&mut lookup.refable, format!("{}.v{version}", node.name));
                    if model.latest_version.as_ref().map(version_text) == Some(version) {
                        add(&mut lookup.refable, node.name.clone());
                    }
                }
                NodeKind::Source(source) => add(&mut lookup.sources, format!("{}.{}", source.source_name, node.name)),
                NodeKind::Metric => add(&mut lookup.metrics, node.name.clone()),
                NodeKind::Function(_) => add(&mut lookup.functions, node.name.clone()),
                _ if node.is_refable() => add(&mut lookup.refable, node.name.clone()),
                _ => {}
            }
        }
        lookup
    }

    /// Whether a package's own node outranks the root project's of the same name.
    #[must_use]
    pub fn own_package_first(self, own_package_first: bool) -> Self {
        Self { own_package_first, ..self }
    }

    fn names(&self, target: Target) -> &Names {
        match target {
            Target::Ref(_) => &self.refable,
            Target::Source(..) => &self.sources,
            Target::Metric(..) => &self.metrics,
            Target::Function(..) => &self.functions,
        }
    }

    /// The node that `target` means in the code of `package`: the root project's, the package's own, or any other's.
    pub fn resolve(&self, package: &str, target: Target) -> Result<&NodeId, Unresolved> {
        let entries = self.names(target).get(&*target.key()).ok_or(Unresolved::Missing)?;
        let eligible = || entries.iter().filter(|entry| target.package().is_none_or(|it| it == &*entry.package));
        let enabled = || eligible().filter(|entry| entry.is_enabled);
        let order = if self.own_package_first { [package, &self.root] } else { [&self.root, package] };
        if let Some(entry) = order.iter().find_map(|package| enabled().rfind(|entry| &*entry.package == *package)) {
            return Ok(&entry.id);
        }
        match enabled().at_most_one() {
            Ok(Some(entry)) => Ok(&entry.id),
            Ok(None) if eligible().next().is_some() => Err(Unresolved::Disabled),
            Ok(None) => Err(Unresolved::Missing),
            Err(several) => Err(Unresolved::Ambiguous(several.map(|entry| entry.id.clone()).collect())),
        }
    }

    /// Why `node` cannot have `target`, in dbt's words.
    pub fn cause(node: &Node, target: Target, why: &Unresolved) -> String {
        let (kind, name, version) = match target {
            Target::Ref(wanted) => ("node", wanted.name.as_str().into(), wanted.version.as_ref()),
            Target::Source(..) => ("source", target.key(), None),
            Target::Metric(..) => ("metric", target.key(), None),
            Target::Function(..) => ("function", target.key(), None),
        };
        if let Unresolved::Ambiguous(ids) = why {
            return format!(
                "When referencing '{name}', dbt found nodes in multiple packages: {}",
                ids.iter().join(", ")
            );
        }
        let resource_type: &str = node.resource_type().into();
        format!(
            "{}{} '{}' ({}) depends on a {kind} named '{name}' {}{}which {}",
            resource_type[..1].to_uppercase(),
            &resource_type[1..],
            node.unique_id,
            node.original_file_path.display(),
            version.map(|it| format!("with version '{}' ", version_text(it))).unwrap_or_default(),
            target.package().map(|it| format!("in package or project '{it}' ")).unwrap_or_default(),
            if *why == Unresolved::Disabled { "is disabled" } else { "was not found" },
        )
    }

    /// The [`cause`](Self::cause), and what to do about it.
    pub fn explain(&self, node: &Node, target: Target, why: &Unresolved) -> Diagnostic {
        let key = target.key();
        let error = Diagnostic::compilation(Self::cause(node, target, why)).hint(match (why, target) {
            (Unresolved::Disabled, _) => "Enable it, or disable what depends on it.",
            (Unresolved::Ambiguous(_), _) => "Name the package too, as in ref('package', 'model').",
            (_, Target::Ref(_)) => {
                "ref() takes the name of a model, a seed or a snapshot, without its folder or extension."
            }
            (_, Target::Source(..)) => "Declare it under `sources:` in a YAML file.",
            (_, Target::Metric(..)) => "Declare it under `metrics:` in a YAML file.",
            (_, Target::Function(..)) => "function() takes the name of a file in `functions`, without its extension.",
        });
        if *why != Unresolved::Missing {
            return error;
        }
        error.did_you_mean(&key, self.names(target).keys().map(String::as_str).filter(|name| *name != key))
    }
}
