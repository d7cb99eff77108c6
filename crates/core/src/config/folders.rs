//! The settings that `dbt_project.yml` gives to folders.

use std::collections::HashSet;

use crate::project::Project;
use crate::yaml::Step;
use crate::{Json, JsonMap, ResourceType};

/// Whether settings are read with their Jinja rendered, or as written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Rendered,
    Written,
}

/// One section of a project's file, such as `models:`.
#[derive(Debug, Clone, Copy)]
pub struct FolderConfigs<'p> {
    section: &'static str,
    tree: Option<&'p JsonMap>,
}

/// The settings at one depth of a section. A mapping under a key with no `+` is a folder, and not a setting.
#[derive(Debug, Clone, Copy)]
pub struct Level<'p>(&'p JsonMap);

impl<'p> Level<'p> {
    pub fn settings(self) -> impl Iterator<Item = (&'p str, &'p Json)> {
        self.0.iter().filter_map(|(key, value)| Some((setting_name(key, value)?, value)))
    }
}

fn setting_name<'k>(key: &'k str, value: &Json) -> Option<&'k str> {
    key.strip_prefix('+').map(str::trim).or_else(|| (!value.is_object()).then_some(key))
}

impl<'p> FolderConfigs<'p> {
    /// The section of `project` that configures nodes of this type.
    pub fn of(project: &'p Project, resource_type: ResourceType, spelling: Spelling) -> Self {
        let section = match resource_type {
            ResourceType::Analysis if project.flag("require_corrected_analysis_fqns") => "analyses",
            ResourceType::Model | ResourceType::Analysis | ResourceType::Operation | ResourceType::SqlOperation => {
                "models"
            }
            ResourceType::Seed => "seeds",
            ResourceType::Snapshot => "snapshots",
            ResourceType::Test if project.rendered.contains_key("data_tests") => "data_tests",
            ResourceType::Test => "tests",
            ResourceType::UnitTest => "unit_tests",
            ResourceType::Source => "sources",
            ResourceType::Function => "functions",
            ResourceType::Exposure => "exposures",
            ResourceType::Metric => "metrics",
            ResourceType::SemanticModel => "semantic-models",
            ResourceType::SavedQuery => "saved-queries",
        };
        let file = if spelling == Spelling::Rendered { &project.rendered } else { &project.file.entries };
        Self { section, tree: file.get(section).and_then(Json::as_object) }
    }

    /// The levels that apply to `fqn`, widest first.
    pub fn levels(self, fqn: &[String]) -> impl Iterator<Item = Level<'p>> {
        let mut parts = fqn.iter();
        std::iter::successors(self.tree, move |level| level.get(parts.next()?)?.as_object()).map(Level)
    }

    /// Where the narrowest level that applies to `fqn` sets `key`.
    pub fn steps_to<'a>(self, fqn: &'a [String], key: &str) -> Option<Vec<Step<'a>>>
    where
        'p: 'a,
    {
        let is_key = |name: &str| name.replace('-', "_") == key.replace('-', "_");
        let found = self.levels(fqn).enumerate().filter_map(|(depth, Level(level))| {
            let (written, _) = level.iter().find(|(name, value)| setting_name(name, value).is_some_and(is_key))?;
            Some((depth, written.as_str()))
        });
        let (depth, written) = found.last()?;
        let folders = fqn[..depth].iter().map(String::as_str);
        Some([self.section].into_iter().chain(folders).chain([written]).map(Step::Key).collect())
    }

    /// The paths, such as `models.shop.marts`, whose settings reach none of `fqns`.
    pub fn unused<'a>(self, fqns: impl Iterator<Item = &'a [String]>) -> Vec<String> {
        let Some(tree) = self.tree else { return Vec::new() };
        let used: HashSet<*const JsonMap> =
            fqns.flat_map(|fqn| self.levels(fqn)).map(|Level(level)| std::ptr::from_ref(level)).collect();
        let mut unused = Vec::new();
        let mut pending = vec![(self.section.to_owned(), tree)];
        while let Some((path, level)) = pending.pop() {
            let folders = level.iter().rev().filter(|(key, _)| !key.starts_with('+'));
            pending.extend(folders.filter_map(|(key, value)| Some((format!("{path}.{key}"), value.as_object()?))));
            if !used.contains(&std::ptr::from_ref(level)) && Level(level).settings().next().is_some() {
                unused.push(path);
            }
        }
        unused
    }
}
