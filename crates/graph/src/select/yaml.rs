//! The named selectors of `selectors.yml`.

use std::collections::BTreeMap;

use itertools::Itertools;
use siltstone_core::{Diagnostic, Json, JsonMap};
use strum::VariantNames;

use super::IndirectSelection;
use super::spec::{self, ANY_DEPTH, Criterion, Relatives, SetOperation, Spec};

pub(super) const FILE: &str = "selectors.yml";

/// Every selector of a project, parsed.
pub(super) struct Selectors<'m> {
    specs: BTreeMap<&'m str, Spec>,
    default: Option<&'m str>,
}

impl<'m> Selectors<'m> {
    /// Reads the file's entries, by name. `indirect` applies to the criteria that do not set their own.
    pub fn parse(entries: &'m JsonMap, indirect: IndirectSelection) -> Result<Self, Diagnostic> {
        let mut selectors = Self { specs: BTreeMap::new(), default: None };
        for (name, entry) in entries {
            let spec = Reader { indirect }.root(&entry["definition"]);
            selectors.specs.insert(name, spec.map_err(|error| error.about(format!("selector {name}")).in_file(FILE))?);
            if is_set(entry.get("default")) {
                selectors.default = Some(name);
            }
        }
        Ok(selectors)
    }

    pub fn default(&self) -> Option<&'m str> {
        self.default
    }

    pub fn names(&self) -> impl Iterator<Item = &'m str> {
        self.specs.keys().copied()
    }

    pub fn get(&self, name: &str) -> Result<&Spec, Diagnostic> {
        self.specs.get(name).ok_or_else(|| {
            let known = self.names().map(|name| format!("'{name}'")).join(", ");
            Diagnostic::runtime(format!("Could not find selector named {name}, expected one of [{known}]"))
                .did_you_mean(name, self.names())
        })
    }
}

struct Reader {
    indirect: IndirectSelection,
}

impl Reader {
    fn root(&self, definition: &Json) -> Result<Spec, Diagnostic> {
        if let Some(map) = definition.as_object()
            && map.len() > 1
            && (map.contains_key("union") || map.contains_key("intersection"))
        {
            let keys = map.keys().join(",");
            return Err(Diagnostic::runtime(format!(
                "Only a single 'union' or 'intersection' key is allowed in a root level selector definition; found {keys}."
            ))
            .hint("An `exclude` goes inside the list, as one of its items."));
        }
        self.definition(definition)
    }

    fn definition(&self, definition: &Json) -> Result<Spec, Diagnostic> {
        match definition {
            Json::String(written) => Criterion::parse(written, self.indirect).map(Spec::Criterion),
            Json::Object(map) if map.contains_key("union") => self.group(SetOperation::Union, list(map, "union")?),
            Json::Object(map) if map.contains_key("intersection") => {
                self.group(SetOperation::Intersection, list(map, "intersection")?)
            }
            Json::Object(map) => self.without_exclusions(Spec::Criterion(self.criterion(map)?), map),
            other => Err(Diagnostic::runtime(format!(
                "A definition must be a union, an intersection, a string or a mapping, but found {other}"
            ))),
        }
    }

    /// As in dbt, an item with an `exclude` key is an exclusion from the whole group, whatever else it holds.
    fn group(&self, operation: SetOperation, items: &[Json]) -> Result<Spec, Diagnostic> {
        let (exclusions, parts): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.get("exclude").is_some());
        let group = Spec::group(operation, parts.into_iter().map(|part| self.definition(part)).try_collect()?);
        match exclusions[..] {
            [] => Ok(group),
            [Json::Object(exclusion)] => self.without_exclusions(group, exclusion),
            _ => Err(Diagnostic::runtime(
                "You cannot provide multiple exclude arguments to the same selector set operator",
            )
            .hint("List everything to leave out under one `exclude`.")),
        }
    }

    fn without_exclusions(&self, included: Spec, map: &JsonMap) -> Result<Spec, Diagnostic> {
        if !map.contains_key("exclude") {
            return Ok(included);
        }
        let excluded = list(map, "exclude")?.iter().map(|item| self.definition(item)).try_collect()?;
        Ok(Spec::group(SetOperation::Difference, vec![included, Spec::group(SetOperation::Union, excluded)]))
    }

    fn criterion(&self, map: &JsonMap) -> Result<Criterion, Diagnostic> {
        if let Ok((method, value)) = map.iter().exactly_one() {
            return Criterion::new(method, value.clone(), Relatives::default(), self.indirect);
        }
        let (Some(method), Some(value)) = (map.get("method").and_then(Json::as_str), map.get("value")) else {
            let keys = map.keys().join(", ");
            let cause = format!("Expected either 1 key or else \"method\" and \"value\" keys, but got [{keys}]");
            return Err(Diagnostic::runtime(cause));
        };
        let relatives = Relatives {
            childrens_parents: is_set(map.get("childrens_parents")),
            parents: reach(map, "parents", "parents_depth")?,
            children: reach(map, "children", "children_depth")?,
        };
        let indirect = match map.get("indirect_selection") {
            None => self.indirect,
            Some(mode) => mode.as_str().and_then(|mode| mode.parse().ok()).ok_or_else(|| {
                let modes = IndirectSelection::VARIANTS.join(", ");
                Diagnostic::runtime(format!("indirect_selection is {mode}, but must be one of {modes}"))
            })?,
        };
        Criterion::new(method, value.clone(), relatives, indirect)
    }
}

fn list<'j>(map: &'j JsonMap, key: &str) -> Result<&'j [Json], Diagnostic> {
    let items = map.get(key).and_then(Json::as_array).map(Vec::as_slice);
    items.ok_or_else(|| Diagnostic::runtime(format!("Invalid value for key \"{key}\". Expected a list.")))
}

/// A switch. Jinja without `as_bool` leaves it as text.
fn is_set(value: Option<&Json>) -> bool {
    match value {
        Some(Json::Bool(set)) => *set,
        Some(Json::String(text)) => !text.is_empty() && !text.eq_ignore_ascii_case("false"),
        Some(Json::Number(number)) => number.as_u64() != Some(0),
        _ => false,
    }
}

fn reach(map: &JsonMap, switch: &str, limit: &str) -> Result<usize, Diagnostic> {
    let depth = match map.get(limit) {
        None | Some(Json::Null) => Some(ANY_DEPTH),
        // dbt reads the number 0 as no limit.
        Some(Json::Number(number)) if number.as_u64() == Some(0) => Some(ANY_DEPTH),
        Some(Json::String(digits)) => spec::depth(digits),
        Some(other) => spec::depth(&other.to_string()),
    };
    let depth = depth.ok_or_else(|| Diagnostic::runtime(format!("{limit} must be a whole number")))?;
    Ok(if is_set(map.get(switch)) { depth } else { 0 })
}
