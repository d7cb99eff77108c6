//! Matches the entries of properties files with the nodes that they describe, a model's versions included.

mod function;
mod model;

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;
use siltstone_core::config::deep_merge;
use siltstone_core::node::{Language, version_text};
use siltstone_core::{Diagnostic, Json, JsonMap, Node, ResourceType, Warning};

use super::code::Draft;
use super::configure::Layers;
use super::generic_test::Subject;
use super::{Entry, Parser};

const SECTIONS: [(&str, ResourceType); 6] = [
    ("models", ResourceType::Model),
    ("seeds", ResourceType::Seed),
    ("snapshots", ResourceType::Snapshot),
    ("analyses", ResourceType::Analysis),
    ("functions", ResourceType::Function),
    ("data_tests", ResourceType::Test),
];

/// Settings that older projects write beside `config` rather than in it.
const MOVED_TO_CONFIG: [&str; 5] = ["meta", "docs", "group", "contract", "access"];

/// What an entry says about one node. An entry with `versions` gives one patch for each.
struct Patch<'a> {
    section: &'static str,
    resource_type: ResourceType,
    entry: Entry<'a>,
    name: String,
    version: Option<Version<'a>>,
    columns: Vec<Entry<'a>>,
    config: JsonMap,
}

struct Version<'a> {
    entry: Entry<'a>,
    number: &'a Json,
    latest: &'a Json,
}

impl<'a> Patch<'a> {
    fn read(section: &'static str, resource_type: ResourceType, entry: Entry<'a>) -> Result<Vec<Self>, Diagnostic> {
        let (name, columns, mut config) = (entry.name()?, entry.mappings("columns")?, entry.map("config")?);
        for key in MOVED_TO_CONFIG.into_iter().filter(|key| entry.has(key)) {
            if config.insert(key.to_owned(), entry.value[key].clone()).is_some() {
                let error = entry.at(key).error(format!("'{key}' is set both under 'config' and beside it."));
                return Err(error.hint("Keep the one under 'config'."));
            }
        }
        let versions = if resource_type == ResourceType::Model { model::versions(&entry, &name)? } else { Vec::new() };
        if versions.is_empty() {
            return Ok(vec![Self { section, resource_type, entry, name, version: None, columns, config }]);
        }
        let patch = |version: Version<'a>| {
            let mut config = config.clone();
            deep_merge(&mut config, &version.entry.map("config")?);
            config.extend(version.entry.text("access")?.map(|access| ("access".to_owned(), access.into())));
            let columns = model::columns_of_version(&version.entry, &columns)?;
            Ok(Self {
                section,
                resource_type,
                entry: entry.clone(),
                name: name.clone(),
                version: Some(version),
                columns,
                config,
            })
        };
        versions.into_iter().map(patch).collect()
    }

    /// The entry of its version if that sets `key`, and otherwise its own.
    fn setting(&self, key: &str) -> &Entry<'a> {
        self.version.as_ref().map(|version| &version.entry).filter(|entry| entry.has(key)).unwrap_or(&self.entry)
    }

    /// The names of the files that may hold its node, in order.
    fn file_names(&self) -> Vec<String> {
        let Some(version) = &self.version else { return vec![self.name.clone()] };
        let number = version_text(version.number);
        let own = version.entry.value["defined_in"]
            .as_str()
            .map_or_else(|| format!("{}_v{number}", self.name), str::to_owned);
        [own].into_iter().chain((number == version_text(version.latest)).then(|| self.name.clone())).collect()
    }
}

impl<'a> Parser<'a> {
    /// Finishes every draft. Gives the nodes, and the generic tests on them.
    pub(super) fn patched(&self, drafts: Vec<Draft>) -> (Vec<Node>, Vec<Node>) {
        let entries =
            SECTIONS.iter().flat_map(|&(key, kind)| self.entries(key).into_iter().map(move |it| (key, kind, it)));
        let read = entries
            .collect_vec()
            .into_par_iter()
            .filter_map(|(key, kind, it)| self.findings.keep(Patch::read(key, kind, it)));
        let patches: Vec<Patch> = read.flatten_iter().collect();
        let (patch_of, draft_of) = self.match_up(&drafts, &patches);
        let nodes: Vec<Node> = drafts
            .into_par_iter()
            .zip(patch_of)
            .map(|(draft, patch)| self.finish(draft, patch.map(|it| &patches[it])))
            .collect();
        let tests = patches.par_iter().zip(draft_of).flat_map_iter(|(patch, draft)| {
            self.findings.keep(self.tests_of(patch, draft.map(|it| &nodes[it]))).unwrap_or_default()
        });
        let tests = tests.collect();
        (nodes, tests)
    }

    /// For each draft its patch, and for each patch its first draft.
    fn match_up(&self, drafts: &[Draft], patches: &[Patch]) -> (Vec<Option<usize>>, Vec<Option<usize>>) {
        let by_name =
            drafts.iter().enumerate().map(|(index, draft)| (draft.node.name.as_str(), index)).into_group_map();
        let mut patch_of = vec![None::<usize>; drafts.len()];
        let mut draft_of = Vec::with_capacity(patches.len());
        for (index, patch) in patches.iter().enumerate() {
            let names = patch.file_names();
            let mut found = names.iter().map(|name| self.described_by(patch, by_name.get(&**name), drafts, &patch_of));
            let found = found.find(|found| !found.is_empty()).unwrap_or_default();
            draft_of.push(found.first().copied());
            if found.is_empty() {
                self.warn_unmatched(patch, &names[0], &by_name, drafts);
            }
            for draft in found {
                if let Some(other) = patch_of[draft].replace(index) {
                    let cause = format!("dbt found two schema.yml entries for the same resource named {}.", patch.name);
                    let error =
                        patch.entry.error(cause).note(format!("The other is at {}.", patches[other].entry.place()));
                    self.findings.error(error.hint("Describe it and its columns in one place."));
                }
            }
        }
        (patch_of, draft_of)
    }

    /// Among namesakes: the package's own that is enabled, or else another package's, or else its own disabled ones.
    fn described_by(
        &self,
        patch: &Patch,
        namesakes: Option<&Vec<usize>>,
        drafts: &[Draft],
        patch_of: &[Option<usize>],
    ) -> Vec<usize> {
        let of_kind = namesakes
            .into_iter()
            .flatten()
            .copied()
            .filter(|it| drafts[*it].node.resource_type() == patch.resource_type);
        let (own, mut others): (Vec<_>, Vec<_>) =
            of_kind.partition(|it| drafts[*it].node.package_name == patch.entry.project().name);
        if own.len() == 1 && others.is_empty() {
            return own;
        }
        let is_enabled = |index: &usize| {
            let Draft { node, inline } = &drafts[*index];
            self.merged_config(node, &Layers { inline: Some(inline), ..Layers::default() }).is_enabled()
        };
        others.retain(|it| patch.version.is_none() && is_enabled(it) && (own.is_empty() || patch_of[*it].is_none()));
        [own.iter().copied().filter(is_enabled).collect(), others].into_iter().find(|it| !it.is_empty()).unwrap_or(own)
    }

    fn warn_unmatched(&self, patch: &Patch, name: &str, by_name: &HashMap<&str, Vec<usize>>, drafts: &[Draft]) {
        let (section, file) = (patch.section, patch.entry.file.yaml.path.display());
        match by_name.get(name).into_iter().flatten().map(|it| &drafts[*it].node).find(|node| node.is_refable()) {
            Some(other) if other.resource_type() != patch.resource_type => {
                let kind = other.resource_type();
                let message = format!(
                    "'{name}' is a {kind} node, but it is specified in the {section} section of {file}. \
                     Place it under `{kind}s`."
                );
                self.findings.warn(Warning::WrongResourceSchemaFile, message);
            }
            _ => {
                let message = format!(
                    "Did not find matching node for patch with name '{name}' in the '{section}' section \
                     of file '{file}'"
                );
                self.findings.warn(Warning::NoNodeForYamlKey, message);
            }
        }
    }

    fn finish(&self, Draft { mut node, inline }: Draft, patch: Option<&Patch>) -> Node {
        let mut layers = Layers {
            properties: patch.map(|patch| &patch.config),
            entry: patch.map(|patch| patch.version.as_ref().map_or(&patch.entry, |version| &version.entry)),
            inline: Some(&inline),
        };
        // Python can only make tables, whatever its folder says.
        let mut as_table = JsonMap::new();
        if node.as_model().is_some_and(|model| model.language == Language::Python) {
            as_table.insert("materialized".to_owned(), "table".into());
            as_table.extend(layers.properties.cloned().unwrap_or_default());
            layers.properties = Some(&as_table);
        }
        let mut steps = || {
            patch.map(|patch| model::apply(&mut node, patch)).transpose()?;
            self.configure(&mut node, &layers)?;
            self.place(&mut node)?;
            patch.map(|patch| self.apply(&mut node, patch)).transpose()?;
            self.see_hooks(&mut node, &layers)
        };
        if let Err(error) = steps() {
            self.findings.error(self.locate_in_code(&node, error.about(node.subject()), None));
        }
        node
    }

    fn apply(&self, node: &mut Node, patch: &Patch) -> Result<(), Diagnostic> {
        node.patch_path = Some(patch.entry.file_id());
        node.description = self.describe(patch.setting("description"), &mut node.extra)?;
        node.columns = self.columns(&patch.columns)?;
        self.declare_signature(node, &patch.entry)?;
        self.check_contract(node, patch)
    }

    fn tests_of(&self, patch: &Patch<'a>, node: Option<&Node>) -> Result<Vec<Node>, Diagnostic> {
        if matches!(patch.resource_type, ResourceType::Analysis | ResourceType::Function | ResourceType::Test) {
            return Ok(Vec::new());
        }
        let subject = Subject {
            name: &patch.name,
            source: None,
            version: patch.version.as_ref().map(|version| version.number),
            file_key_name: [patch.section, &patch.name].join("."),
            node,
            tags: &[],
            quote_columns: patch.entry.get("quote_columns")?.unwrap_or(false),
        };
        let with_tests =
            patch.setting(if patch.setting("tests").steps == patch.entry.steps { "data_tests" } else { "tests" });
        self.generic_tests(&subject, with_tests, &patch.columns)
    }
}
