//! The syntax of a selection: criteria, their graph operators, and the set operations between them.

use itertools::Itertools;
use siltstone_core::{Diagnostic, Json};
use strum::VariantNames;

use super::method::Method;
use super::{IndirectSelection, Request};

/// The depth of a `+` that has no number.
pub(super) const ANY_DEPTH: usize = usize::MAX;

/// A parsed selection.
#[derive(Debug, Clone)]
pub(super) enum Spec {
    Everything,
    Criterion(Criterion),
    Group(Group),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SetOperation {
    Union,
    Intersection,
    /// The first part without the others.
    Difference,
}

#[derive(Debug, Clone)]
pub(super) struct Group {
    pub operation: SetOperation,
    pub parts: Vec<Spec>,
    /// Decides whether a test joins once the parts together cover what it reads.
    pub indirect: IndirectSelection,
    /// The text to name in a warning if the group selects nothing.
    pub written: Option<String>,
}

/// One `method:value`, with its graph operators.
#[derive(Debug, Clone)]
pub(super) struct Criterion {
    pub method: Method,
    /// What follows the method's name, as in `config.meta.owner`.
    pub arguments: Vec<String>,
    /// Text, except where `selectors.yml` gives a number or a boolean.
    pub value: Json,
    pub relatives: Relatives,
    pub indirect: IndirectSelection,
}

/// How far a criterion reaches beyond the nodes that it matches.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Relatives {
    /// `@`.
    pub childrens_parents: bool,
    /// `n+`.
    pub parents: usize,
    /// `+n`.
    pub children: usize,
}

impl Spec {
    /// A group as `selectors.yml` makes them, which never warns and adds no test of its own.
    pub fn group(operation: SetOperation, parts: Vec<Spec>) -> Self {
        Self::Group(Group { operation, parts, indirect: IndirectSelection::Eager, written: None })
    }

    /// `--select` without `--exclude`.
    pub fn from_arguments(request: &Request) -> Result<Self, Diagnostic> {
        let included = match request.select {
            [] => Self::Everything,
            values => Self::union_of_words(values, request.indirect)?,
        };
        let excluded = Self::union_of_words(request.exclude, request.indirect)?;
        Ok(Self::group(SetOperation::Difference, vec![included, excluded]))
    }

    /// Spaces unite and commas intersect.
    fn union_of_words(values: &[String], indirect: IndirectSelection) -> Result<Self, Diagnostic> {
        let intersection = |word: &str| {
            let parts = word.split(',').map(|part| Criterion::parse(part, indirect).map(Self::Criterion));
            let (operation, written) = (SetOperation::Intersection, Some(word.to_owned()));
            Ok(Self::Group(Group { operation, parts: parts.try_collect()?, indirect, written }))
        };
        let parts = values.iter().flat_map(|value| value.split_whitespace()).map(intersection);
        let parts = parts.collect::<Result<_, Diagnostic>>()?;
        Ok(Self::Group(Group { operation: SetOperation::Union, parts, indirect, written: None }))
    }
}

impl Criterion {
    /// Reads `[@][[n]+][method:]value[+[n]]`.
    pub fn parse(written: &str, indirect: IndirectSelection) -> Result<Self, Diagnostic> {
        let mut relatives = Relatives::default();
        let mut rest = written;
        if let Some(after) = rest.strip_prefix('@') {
            (relatives.childrens_parents, rest) = (true, after);
        }
        if let Some((depth, after)) = rest.split_once('+').and_then(|(n, after)| Some((depth(n)?, after))) {
            (relatives.parents, rest) = (depth, after);
        }
        if let Some((before, depth)) = rest.rsplit_once('+').and_then(|(before, n)| Some((before, depth(n)?))) {
            (rest, relatives.children) = (before, depth);
        }
        let is_method = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
        let (method, value) = match rest.split_once(':') {
            Some((method, value)) if is_method(method) => (method, value),
            _ => (implied_method(rest).into(), rest),
        };
        Self::new(method, value.into(), relatives, indirect)
            .map_err(|error| error.note(format!("In the selection '{written}'.")))
    }

    /// `method` may carry arguments after dots.
    pub fn new(
        method: &str,
        value: Json,
        relatives: Relatives,
        indirect: IndirectSelection,
    ) -> Result<Self, Diagnostic> {
        if relatives.childrens_parents && relatives.children > 0 {
            return Err(Diagnostic::runtime("Invalid node spec: the \"@\" prefix and \"+\" suffix are incompatible")
                .hint("Drop the \"+\": \"@\" already selects every descendant."));
        }
        let mut parts = method.split('.');
        let name = parts.next().unwrap_or_default();
        let method = name.parse().map_err(|_| {
            Diagnostic::runtime(format!("'{name}' is not a valid method name"))
                .hint(format!("The methods are {}.", Method::VARIANTS.join(", ")))
                .did_you_mean(name, Method::VARIANTS.iter().copied())
        })?;
        Ok(Self { method, arguments: parts.map(str::to_owned).collect(), value, relatives, indirect })
    }

    /// The value, for the methods that compare text.
    pub fn text(&self) -> String {
        self.value.as_str().map_or_else(|| self.value.to_string(), str::to_owned)
    }
}

/// The number beside a `+`, or `None` if the `+` is part of the value.
pub(super) fn depth(digits: &str) -> Option<usize> {
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().unwrap_or(ANY_DEPTH))
}

fn implied_method(value: &str) -> Method {
    let lowercase = value.to_lowercase();
    if value.contains(std::path::is_separator) {
        Method::Path
    } else if [".sql", ".py", ".csv"].iter().any(|extension| lowercase.ends_with(extension)) {
        Method::File
    } else {
        Method::Fqn
    }
}
