//! Unit test definitions, with the rows of their fixtures read in.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;
use siltstone_core::discover::{FileKind, SourceFile};
use siltstone_core::node::{Checksum, NodeKind, UnitTest, version_text};
use siltstone_core::{Diagnostic, Json, JsonMap, Node, files};

use super::code::fqn;
use super::configure::Layers;
use super::written::Call;
use super::{Entry, Parser};

type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Dict,
    Csv,
    Sql,
}

/// What unit tests name.
struct Named<'n> {
    nodes: HashMap<&'n str, Vec<&'n Node>>,
    fixtures: HashMap<&'n str, Vec<&'n SourceFile<'n>>>,
}

impl Parser<'_> {
    /// One node for each unit test and each version of its model.
    pub(super) fn unit_tests(&self, nodes: &[Node]) -> Vec<Node> {
        let entries = self.entries("unit_tests");
        if entries.is_empty() {
            return Vec::new();
        }
        let named = Named {
            nodes: nodes.iter().filter(|node| node.is_refable()).into_group_map_by(|node| node.name.as_str()),
            fixtures: self
                .files
                .iter()
                .filter(|it| it.kind == FileKind::Fixture)
                .into_group_map_by(|it| it.name.as_str()),
        };
        entries
            .par_iter()
            .filter_map(|entry| self.findings.keep(self.unit_test(entry, &named)))
            .flatten_iter()
            .collect()
    }

    fn unit_test(&self, entry: &Entry, named: &Named) -> Result<Vec<Node>> {
        let (name, model): (_, String) = (entry.name()?, entry.require("model")?);
        if entry.value.get("given").is_none() || !entry.has("expect") {
            return Err(entry.lacks(if entry.has("expect") { "given" } else { "expect" }));
        }
        let overrides = entry.get::<JsonMap>("overrides")?.map(|_| entry.at("overrides"));
        let test = UnitTest {
            model: model.clone(),
            tested_node: None,
            given: entry.mappings("given")?.iter().map(|given| named.input(given)).try_collect()?,
            expect: named.fixture(&entry.at("expect"))?.into(),
            overrides: overrides.map(|it| it.fields(json!({"macros": {}, "vars": {}, "env_vars": {}})).into()),
        };
        let project = entry.project();
        let mut below_top = entry.original_file_path().components();
        below_top.next();
        let versions =
            entry.has("versions").then(|| entry.at("versions").fields(json!({"include": null, "exclude": null})));
        let mut node = Node {
            unique_id: ["unit_test", &project.name, &model, &name].join(".").into(),
            fqn: fqn(project, below_top.as_path(), [&*model, &*name]),
            description: self.description(entry)?,
            checksum: Checksum::sha256(json!([model, versions, test.given, test.expect, test.overrides]).to_string()),
            extra: JsonMap::from_iter([("versions".to_owned(), json!(versions))]),
            ..entry.node(NodeKind::UnitTest(Box::new(test)), &name)
        };
        self.configure(&mut node, &Layers::of_entry(entry, &entry.map("config")?))?;
        if !node.config.is_enabled() {
            return Ok(vec![node]);
        }
        let models = named.tested_models(entry, &model)?;
        if models.is_empty() {
            node.config.set("enabled", false);
            return Ok(vec![node]);
        }
        models.into_iter().map(|model| attached(node.clone(), model).map_err(|error| entry.locate(error))).collect()
    }
}

fn attached(mut node: Node, model: &Node) -> Result<Node> {
    let NodeKind::UnitTest(test) = &mut node.kind else { return Ok(node) };
    if model.depends_on.macros.iter().any(|id| &**id == "macro.dbt.is_incremental") {
        let (name, model) = (&node.name, &model.name);
        match test.overrides.as_ref().and_then(|it| it["macros"]["is_incremental"].as_bool()) {
            None => {
                let cause = format!(
                    "Boolean override for 'is_incremental' must be provided for unit test '{name}' in model '{model}'"
                );
                return Err(
                    Diagnostic::parsing(cause).hint("Add `overrides: {macros: {is_incremental: false}}`, or true.")
                );
            }
            Some(true) if test.given.iter().all(|given| given["input"] != "this") => {
                let cause = format!("Unit test '{name}' for incremental model '{model}' must have a 'this' input");
                return Err(Diagnostic::parsing(cause).hint("Give the stored rows under `- input: this`."));
            }
            Some(_) => {}
        }
    }
    test.tested_node = Some(model.unique_id.clone());
    node.depends_on.nodes = vec![model.unique_id.clone()];
    node.relation = model.relation.sibling(&node.name);
    if let Some(version) = model.as_model().and_then(|model| model.version.as_ref()) {
        node.unique_id = format!("{}_v{}", node.unique_id, version_text(version)).into();
        node.extra.insert("version".to_owned(), version.clone());
    }
    Ok(node)
}

impl<'n> Named<'n> {
    fn of_package<'s>(&'s self, package: &'s str, name: &str) -> impl Iterator<Item = &'n Node> + use<'s, 'n> {
        self.nodes.get(name).into_iter().flatten().copied().filter(move |node| &*node.package_name == package)
    }

    /// The enabled versions of the model that the test covers.
    fn tested_models(&self, entry: &Entry, model: &str) -> Result<Vec<&'n Node>> {
        let package = &entry.project().name;
        let name = model.split_whitespace().next().unwrap_or(model);
        let mut models = self.of_package(package, name).filter(|node| node.as_model().is_some()).collect_vec();
        if models.is_empty() {
            let error = entry
                .at("model")
                .error(format!("Unable to find model '{package}.{model}' for unit test '{}'", entry.name()?));
            return Err(error.did_you_mean(name, self.nodes.keys().copied().filter(|it| *it != name)));
        }
        let versions = entry.at("versions");
        let listed = |key| {
            Result::Ok(
                versions
                    .get::<Vec<Json>>(key)?
                    .map(|it| it.iter().map(version_text).collect_vec())
                    .filter(|it| !it.is_empty()),
            )
        };
        let (include, exclude) = (listed("include")?, listed("exclude")?);
        if include.is_some() && exclude.is_some() {
            return Err(versions.error("Unit tests can not both include and exclude versions."));
        }
        models.retain(|node| match node.as_model().and_then(|it| it.version.as_ref()).map(version_text) {
            Some(version) => {
                include.iter().all(|it| it.contains(&version)) && exclude.iter().all(|it| !it.contains(&version))
            }
            None => include.is_none() && exclude.is_none(),
        });
        if models.is_empty() {
            return Err(versions.error(format!(
                "Unit test '{}' referenced a version of '{name}' which was not found.",
                entry.name()?
            )));
        }
        Ok(models.into_iter().filter(|node| node.config.is_enabled()).collect())
    }

    fn input(&self, entry: &Entry) -> Result<Json> {
        let input = ("input".to_owned(), entry.require::<&str>("input")?.into());
        Ok([input].into_iter().chain(self.fixture(entry)?).collect())
    }

    /// A fixture with its `rows` filled in: a list of mappings, or else a query.
    fn fixture(&self, entry: &Entry) -> Result<JsonMap> {
        let format: Format = entry.get("format")?.unwrap_or_default();
        let file = entry.text("fixture")?;
        let text = || match &file {
            Some(name) => self.fixture_text(entry, name, format),
            None => entry.require::<String>("rows"),
        };
        let rows = match format {
            Format::Sql => text()?.into(),
            Format::Csv => typed_first(csv_rows(&text()?, b',').map_err(|error| entry.locate(error))?),
            Format::Dict if file.is_some() => {
                return Err(entry.at("fixture").error("A fixture file needs `format: csv` or `format: sql`."));
            }
            Format::Dict if entry.has("input") && !entry.has("rows") => typed_first(self.seed_rows(entry)?),
            Format::Dict => typed_first(entry.require("rows")?),
        };
        Ok([("rows", rows), ("format", json!(format)), ("fixture", file.into())]
            .map(|(key, value)| (key.to_owned(), value))
            .into_iter()
            .collect())
    }

    fn fixture_text(&self, entry: &Entry, name: &str, format: Format) -> Result<String> {
        let own =
            self.fixtures.get(name).into_iter().flatten().filter(|file| file.project.name == entry.project().name);
        let is_sql = |file: &&&SourceFile| file.path.extension().is_none_or(|it| !it.eq_ignore_ascii_case("csv"));
        let file = own.max_by_key(|file| is_sql(file) == (format == Format::Sql)).ok_or_else(|| {
            let error = entry.at("fixture").error(format!("File not found for fixture '{name}' in unit tests"));
            error
                .hint("Put it in tests/fixtures, and name it without its extension.")
                .did_you_mean(name, self.fixtures.keys().copied())
        })?;
        Ok(file.read()?.trim().to_owned())
    }

    /// An input with no rows of its own is a seed, and has the seed's.
    fn seed_rows(&self, entry: &Entry) -> Result<Vec<JsonMap>> {
        let wanted = Call::read(entry.require("input")?).and_then(|call| call.as_ref_call());
        let seed = wanted.and_then(|wanted| {
            let mut namesakes =
                self.of_package(wanted.package.as_deref().unwrap_or(&entry.project().name), &wanted.name);
            namesakes.find_map(|node| {
                if let NodeKind::Seed { root_path } = &node.kind { Some((node, root_path)) } else { None }
            })
        });
        let (seed, root) =
            seed.ok_or_else(|| entry.lacks("rows").hint("Only a seed brings its own. For no rows, write `rows: []`."))?;
        let delimiter = seed.config.str("delimiter").and_then(|it| it.bytes().next()).unwrap_or(b',');
        let rows = files::read_text(&root.join(&seed.original_file_path)).and_then(|text| csv_rows(&text, delimiter));
        rows.map_err(|error| error.in_file(&seed.original_file_path))
    }
}

/// An empty cell is NULL, and so is one that a short row lacks.
fn csv_rows(text: &str, delimiter: u8) -> Result<Vec<JsonMap>> {
    let invalid = |error| Diagnostic::parsing(format!("The rows are not valid CSV: {error}"));
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text.as_bytes());
    let names = reader.headers().map_err(invalid)?.clone();
    let row = |(index, record): (usize, csv::Result<csv::StringRecord>)| {
        let record = record.map_err(invalid)?;
        if record.iter().skip(names.len()).any(|cell| !cell.is_empty()) {
            return Err(Diagnostic::parsing(format!("Row {} has more cells than the header has names.", index + 1)));
        }
        let cell = |at| record.get(at).filter(|cell| !cell.is_empty()).into();
        Ok(names.iter().enumerate().map(|(at, name)| (name.to_owned(), cell(at))).collect())
    };
    reader.records().enumerate().map(row).collect()
}

/// Some warehouses take a union's types from its first row, so dbt puts one with no NULL there.
fn typed_first(mut rows: Vec<JsonMap>) -> Json {
    if let Some(full) = rows.iter().position(|row| !row.values().any(Json::is_null)) {
        rows.swap(0, full);
    }
    rows.into()
}
