//! Sources: the tables that a project reads but does not build.

use std::borrow::Cow;
use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;
use siltstone_core::node::{NodeKind, Source};
use siltstone_core::project::QuotingOverrides;
use siltstone_core::{Diagnostic, Json, JsonMap, Node, Relation, Warning};

use super::code::fqn;
use super::configure::Layers;
use super::generic_test::Subject;
use super::{Entry, Parser};

type Result<T> = std::result::Result<T, Diagnostic>;

/// A source's entry or a table's, with the entry of another project that `overrides` it, key by key.
struct Overridable<'a> {
    own: Entry<'a>,
    by: Option<Entry<'a>>,
}

impl<'a> Overridable<'a> {
    /// The entry that decides `key`.
    fn with(&self, key: &str) -> &Entry<'a> {
        self.by.as_ref().filter(|by| by.value.get(key).is_some()).unwrap_or(&self.own)
    }

    fn text(&self, key: &'static str) -> Result<Option<String>> {
        Ok(self.with(key).text(key)?.filter(|text| !text.is_empty()))
    }

    /// The places where a setting is made, even as `null`: beside `config`, as older projects do, then in it.
    fn setting(&self, key: &'static str) -> impl Iterator<Item = Entry<'a>> {
        let holders = [Cow::Borrowed(self.with(key)), Cow::Owned(self.with("config").at("config"))];
        holders.into_iter().filter(move |holder| holder.value.get(key).is_some()).map(move |holder| holder.at(key))
    }

    /// The column and the query that say when rows were loaded, if either is set here.
    fn loaded_at(&self) -> Result<Option<[Option<String>; 2]>> {
        let keys = ["loaded_at_field", "loaded_at_query"];
        if keys.iter().all(|key| self.setting(key).next().is_none()) {
            return Ok(None);
        }
        let read =
            |key| self.setting(key).filter_map(|it| it.decode::<Option<String>>().transpose()).next().transpose();
        match [read(keys[0])?, read(keys[1])?] {
            [Some(_), Some(_)] => Err(self.own.error("Cannot specify both loaded_at_field and loaded_at_query.")),
            [Some(field), _] if field.is_empty() => Err(self.own.error("loaded_at_field cannot be an empty string.")),
            either => Ok(Some(either)),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, expecting = "a mapping with warn_after or error_after")]
struct Freshness {
    warn_after: Option<Age>,
    error_after: Option<Age>,
    filter: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(expecting = "a mapping with count and period")]
struct Age {
    count: Option<i64>,
    period: Option<Period>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Period {
    Minute,
    Hour,
    Day,
}

impl Age {
    fn is_set(&self) -> bool {
        self.count.is_some() && self.period.is_some()
    }
}

impl Default for Freshness {
    fn default() -> Self {
        Self { warn_after: Some(Age::default()), error_after: Some(Age::default()), filter: None }
    }
}

impl Freshness {
    fn is_set(&self) -> bool {
        self.warn_after.iter().chain(&self.error_after).any(Age::is_set)
    }

    /// A narrower level over a wider one. `null` switches off, and what is not mentioned stays.
    fn merge(wider: Option<Self>, narrower: Option<Self>) -> Option<Self> {
        let (Some(wider), Some(narrower)) = (wider, narrower.clone()) else { return narrower.filter(Self::is_set) };
        let age = |wider, narrower: Option<Age>| narrower.and_then(|age| if age.is_set() { Some(age) } else { wider });
        Some(Self {
            warn_after: age(wider.warn_after, narrower.warn_after),
            error_after: age(wider.error_after, narrower.error_after),
            filter: narrower.filter.or(wider.filter),
        })
    }
}

/// The settings that a source and its table make between them.
fn own_config(levels: [&Overridable; 2]) -> Result<JsonMap> {
    let (mut config, mut meta, mut tags) = (JsonMap::new(), JsonMap::new(), Vec::new());
    let (mut freshness, mut loaded_at) = (Some(Freshness::default()), [None, None]);
    for level in levels {
        config.extend(level.with("config").map("config")?);
        meta.extend(level.with("meta").meta()?);
        tags.extend(level.with("tags").tags()?);
        loaded_at = level.loaded_at()?.unwrap_or(loaded_at);
        for entry in level.setting("freshness") {
            freshness = Freshness::merge(freshness, entry.decode()?);
        }
    }
    config.shift_remove("freshness");
    if freshness.as_ref().is_none_or(Freshness::is_set) {
        config.insert("freshness".to_owned(), json!(freshness));
    }
    let [field, query] = loaded_at;
    let tags = tags.into_iter().sorted().dedup().collect();
    let merged =
        [("loaded_at_field", field.into()), ("loaded_at_query", query.into()), ("meta", meta.into()), ("tags", tags)];
    config.extend(merged.map(|(key, value)| (key.to_owned(), value)));
    Ok(config)
}

impl<'a> Parser<'a> {
    /// Every source table, each followed by its tests.
    pub(super) fn sources(&self) -> Vec<Node> {
        let (overriding, own): (Vec<_>, Vec<_>) =
            self.entries("sources").into_iter().partition(|it| it.has("overrides"));
        let key = |entry: &Entry| Ok((entry.require::<String>("overrides")?, entry.name()?));
        let mut overrides = HashMap::new();
        for entry in overriding {
            if let Some(other) = self.findings.keep(key(&entry)).and_then(|key| overrides.insert(key, entry.clone())) {
                self.findings.error(entry.error(format!("This source is also overridden at {}.", other.place())));
            }
        }
        let named = own
            .into_iter()
            .filter_map(|own| Some(((own.project().name.to_string(), self.findings.keep(own.name())?), own)));
        let sources =
            named.map(|(key, own)| (Overridable { own, by: overrides.get(&key).cloned() }, key)).collect_vec();
        for (key, entry) in overrides.iter().filter(|(key, _)| sources.iter().all(|(_, used)| used != *key)) {
            let message =
                format!("The source {}.{} is overridden at {}, but it does not exist.", key.0, key.1, entry.place());
            self.findings.warn(Warning::UnusedTables, message);
        }
        let tables = sources.iter().filter_map(|(source, _)| Some((source, self.findings.keep(tables(source))?)));
        let tables =
            tables.flat_map(|(source, tables)| tables.into_iter().map(move |table| (source, table))).collect_vec();
        tables
            .par_iter()
            .filter_map(|(source, table)| self.findings.keep(self.table(source, table)))
            .flatten_iter()
            .collect()
    }

    fn table(&self, source: &Overridable, table: &Overridable) -> Result<Vec<Node>> {
        let (source_name, name) = (source.own.name()?, table.own.name()?);
        let (project, columns) = (source.own.project(), table.with("columns").mappings("columns")?);
        let mut node = Node {
            unique_id: ["source", &project.name, &source_name, &name].join(".").into(),
            fqn: fqn(project, &source.own.file.source.path, [&*source_name, &*name]),
            path: source.own.original_file_path().to_owned(),
            columns: self.columns(&columns)?,
            ..table.own.node(NodeKind::Source(Box::default()), &name)
        };
        node.description = self.describe(table.with("description"), &mut node.extra)?;
        self.configure_table(&mut node, source, table)?;
        node.kind = NodeKind::Source(Box::new(Source {
            source_name: source_name.clone(),
            loaded_at_field: node.config.str("loaded_at_field").map(str::to_owned),
            loaded_at_query: node.config.str("loaded_at_query").map(str::to_owned),
            freshness: node.config.get("freshness").cloned(),
        }));
        let unset = ["location", "file_format", "row_format", "tbl_properties", "partitions"]
            .map(|key| (key.to_owned(), Json::Null));
        let external = table
            .with("external")
            .get::<JsonMap>("external")?
            .map(|own| unset.into_iter().chain(own).collect::<Json>());
        let carried = [
            ("source_description", self.description(source.with("description"))?.into()),
            ("source_meta", source.with("meta").meta()?.into()),
            ("loader", source.text("loader")?.unwrap_or_default().into()),
            ("external", external.into()),
            ("unrendered_database", source.own.written("database").as_str().into()),
            ("unrendered_schema", source.own.written("schema").as_str().into()),
        ];
        node.extra.extend(carried.map(|(key, value)| (key.to_owned(), value)));
        let quote_columns = self.place_table(&mut node, source, table)?;

        let tags = [source.with("tags").texts("tags")?, table.with("tags").texts("tags")?].concat();
        let file_key_name = format!("sources.{source_name}");
        let subject = Subject {
            name: &name,
            source: Some(&source_name),
            version: None,
            file_key_name,
            node: None,
            tags: &tags,
            quote_columns,
        };
        let with_tests = table.with(if table.with("tests").has("tests") { "tests" } else { "data_tests" });
        let tests = self.generic_tests(&subject, with_tests, &columns)?;
        Ok([node].into_iter().chain(tests).collect())
    }

    fn configure_table(&self, node: &mut Node, source: &Overridable, table: &Overridable) -> Result<()> {
        let mut config = own_config([source, table])?;
        let unset =
            config.keys().filter(|key| key.starts_with("loaded_at_") && config[*key].is_null()).cloned().collect_vec();
        // A source that says nothing of when it was loaded leaves that to its folder.
        if source.loaded_at()?.or(table.loaded_at()?).is_none() {
            config.retain(|key, _| !unset.contains(key));
        }
        self.configure(node, &Layers::of_entry(&table.own, &config))?;
        for key in unset {
            node.unrendered_config.entry(key).or_insert(Json::Null);
        }
        if let Some(freshness) = node.config.parse::<Freshness>("freshness").map_err(|error| table.own.locate(error))? {
            node.config.set("freshness", json!(freshness));
        }
        Ok(())
    }

    /// Names the table, and says whether its columns' names are quoted.
    fn place_table(&self, node: &mut Node, source: &Overridable, table: &Overridable) -> Result<bool> {
        let read = |level: &Overridable| {
            level.with("quoting").get::<QuotingOverrides>("quoting").map(Option::unwrap_or_default)
        };
        let (wide, narrow) = (read(source)?, read(table)?);
        let quoting = QuotingOverrides {
            database: narrow.database.or(wide.database),
            schema: narrow.schema.or(wide.schema),
            identifier: narrow.identifier.or(wide.identifier),
            column: narrow.column.or(wide.column),
        };
        node.extra.insert("quoting".to_owned(), json!(quoting));
        let dialect = self.warehouse.dialect();
        let part = |name: &'static str| {
            let alias =
                dialect.setting_aliases().iter().find(|(alias, it)| *it == name && source.with(alias).has(alias));
            source.text(alias.map_or(name, |(alias, _)| alias))
        };
        let (database, schema) = (part("database")?, part("schema")?);
        node.relation = Relation {
            database: database.or_else(|| Some(self.warehouse.target().database.clone())),
            schema: schema.or(source.text("name")?),
            identifier: table.text("identifier")?.or_else(|| Some(node.name.clone())),
            // As in dbt, the project's own `quoting` is for what it builds.
            quoting: quoting.over(dialect.capabilities().quoting),
        };
        let location = dialect.source_location(node).map_err(|error| table.own.locate(error.about(node.subject())))?;
        node.relation_name = Some(location.unwrap_or_else(|| dialect.render(&node.relation)));
        Ok(quoting.column.unwrap_or(false))
    }
}

fn tables<'a>(source: &Overridable<'a>) -> Result<Vec<Overridable<'a>>> {
    let overrides = source.by.as_ref().map(|by| by.mappings("tables")).transpose()?.unwrap_or_default();
    let table = |own: Entry<'a>| Overridable {
        by: overrides.iter().find(|by| by.value["name"] == own.value["name"]).cloned(),
        own,
    };
    Ok(source.own.mappings("tables")?.into_iter().map(table).collect())
}
