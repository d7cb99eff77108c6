//! Generic tests: one node for each test that a properties file puts on a node or a column.

mod naming;

use std::path::Path;

use itertools::Itertools;
use siltstone_core::node::{GenericTest, NodeKind, Ref, version_text};
use siltstone_core::yaml::{describe, has_jinja};
use siltstone_core::{Diagnostic, Json, JsonMap, Node};

use super::code::{self, Inline, fqn};
use super::configure::Layers;
use super::written::{python_repr, python_str};
use super::{Entry, Parser};
use naming::{hash, names};

/// Settings that may stand among a test's arguments.
const SETTINGS: [&str; 15] = [
    "severity",
    "tags",
    "enabled",
    "where",
    "limit",
    "warn_if",
    "error_if",
    "fail_calc",
    "store_failures",
    "store_failures_as",
    "sql_header",
    "meta",
    "database",
    "schema",
    "alias",
];

/// What is tested.
pub(super) struct Subject<'s> {
    /// A node's name, or a source table's.
    pub name: &'s str,
    pub source: Option<&'s str>,
    pub version: Option<&'s Json>,
    pub file_key_name: String,
    pub node: Option<&'s Node>,
    pub tags: &'s [String],
    pub quote_columns: bool,
}

impl Subject<'_> {
    /// The `model` argument of its tests.
    fn template(&self) -> String {
        let call = match (self.source, self.version) {
            (Some(source), _) => format!("source('{source}', '{}')", self.name),
            (None, Some(version)) => format!("ref('{}', version='{}')", self.name, version_text(version)),
            (None, None) => format!("ref('{}')", self.name),
        };
        ["{{ get_where_subquery(", &call, ") }}"].concat()
    }
}

/// One test as its entry writes it.
struct Definition {
    test: GenericTest,
    config: JsonMap,
    custom_name: Option<String>,
}

impl Parser<'_> {
    /// The tests on each of `columns`, then those on `owner` itself.
    pub(super) fn generic_tests(
        &self,
        subject: &Subject,
        owner: &Entry,
        columns: &[Entry],
    ) -> Result<Vec<Node>, Diagnostic> {
        let mut nodes = Vec::new();
        for column in columns.iter().map(Some).chain([None]) {
            let tests = column.unwrap_or(owner).tests()?;
            nodes.extend(tests.iter().filter_map(|test| self.findings.keep(self.generic_test(subject, column, test))));
        }
        Ok(nodes)
    }

    fn generic_test(&self, subject: &Subject, column: Option<&Entry>, entry: &Entry) -> Result<Node, Diagnostic> {
        let column_name = column.map(|column| self.tested_column(subject, column)).transpose()?;
        let Definition { mut test, mut config, custom_name } = self.definition(entry, column_name)?;
        test.kwargs.insert("model".to_owned(), subject.template().into());
        test.attached_node = subject.node.map(|node| node.unique_id.clone());
        test.file_key_name = Some(subject.file_key_name.clone());
        let (name, short_name) = custom_name.map_or_else(|| names(&test, subject), |name| (name, None));
        let path = format!("{}.sql", short_name.as_deref().unwrap_or(&name)).replace(['/', '\\'], "_");
        if let Some(short_name) = short_name {
            config.entry("alias").or_insert(short_name.into());
        }

        let project = entry.project();
        let original_file_path = entry.original_file_path();
        let mut below_top = original_file_path.components();
        below_top.next();
        let mut node = Node {
            unique_id: ["test", &project.name, &name, &hash(&name, &test)].join(".").into(),
            fqn: fqn(project, below_top.as_path(), [&*name]),
            path: Path::new(&path).to_owned(),
            original_file_path: original_file_path.to_owned(),
            entry: entry.steps.clone(),
            tags: subject
                .tags
                .iter()
                .cloned()
                .chain(column.map(Entry::tags).transpose()?.into_iter().flatten())
                .collect(),
            ..Node::new(NodeKind::GenericTest(Box::new(test)), &project.name, &name)
        };
        node.tags.extend(siltstone_core::Config::from(config.clone()).strings("tags").into_iter().map(str::to_owned));
        node.tags.sort();
        node.tags.dedup();
        node.extra.extend(subject.node.and_then(Node::group).map(|group| ("group".to_owned(), group.into())));
        self.complete_test(&mut node, subject, entry, config)
            .map_err(|error| self.locate_in_entry(&node, error.about(node.subject())))?;
        Ok(node)
    }

    fn complete_test(
        &self,
        node: &mut Node,
        subject: &Subject,
        entry: &Entry,
        config: JsonMap,
    ) -> Result<(), Diagnostic> {
        let body = match entry.value.as_object() {
            Some(named) if !named.contains_key("test_name") => named.values().next().unwrap_or(entry.value),
            _ => entry.value,
        };
        node.description = self.describe(&Entry { value: body, ..entry.clone() }, &mut node.extra)?;
        self.place_provisionally(node);
        let mut calls = self.see_test(node, subject)?;
        let written = (!calls.is_empty() && !config.is_empty()).then(|| config.clone());
        if !config.is_empty() {
            let setting = |(key, value): (&String, &Json)| match value {
                Json::String(text) => format!("{key}=\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
                other => format!("{key}={}", python_repr(other)),
            };
            node.raw_code =
                format!("{}{{{{ config({}) }}}}", node.raw_code, config.iter().map(setting).join(",")).into();
        }
        calls.push(config);
        let inline = Inline { rendered: code::merged(calls)?, written };
        self.configure(node, &Layers { inline: Some(&inline), ..Layers::default() })?;
        self.place(node)
    }

    /// Notes what the test refers to, and gives the `config()` calls of its macro.
    fn see_test(&self, node: &mut Node, subject: &Subject) -> Result<Vec<JsonMap>, Diagnostic> {
        let NodeKind::GenericTest(test) = &node.kind else { return Ok(Vec::new()) };
        let name = ["test_", &test.name].concat();
        let namespace = test.namespace.as_deref();
        node.raw_code =
            ["{{ ", namespace.unwrap_or(""), namespace.map_or("", |_| "."), &name, "(**_dbt_generic_test_kwargs) }}"]
                .concat()
                .into();
        node.depends_on.macros.extend(self.library.macro_id(&node.package_name, namespace, &name));
        let is_plain =
            |(key, value): (&String, &Json)| matches!(key.as_str(), "model" | "column_name") || !may_call(value);
        // Our own tests refer to nothing but their arguments, so most need no rendering.
        if namespace.is_none()
            && test.kwargs.iter().all(is_plain)
            && self.library.is_built_in(&node.package_name, &name)
        {
            // dbt skips the rendering of only these two, and so lists one more macro for the others.
            if !matches!(name.as_str(), "test_unique" | "test_not_null") {
                node.depends_on.macros.extend(self.library.macro_id(&node.package_name, None, "get_where_subquery"));
            }
            match subject.source {
                Some(source) => node.sources.push((source.to_owned(), subject.name.to_owned())),
                None => node.refs.push(Ref {
                    name: subject.name.to_owned(),
                    package: None,
                    version: subject.version.cloned(),
                }),
            }
            return Ok(Vec::new());
        }
        let mut seen = self.library.first_pass(node)?;
        let calls = std::mem::take(&mut seen.configs);
        code::record(node, seen);
        Ok(calls)
    }

    fn tested_column(&self, subject: &Subject, column: &Entry) -> Result<String, Diagnostic> {
        let name = column.name()?;
        Ok(if column.get("quote")?.unwrap_or(subject.quote_columns) {
            self.warehouse.dialect().quote(&name)
        } else {
            name
        })
    }

    fn definition(&self, entry: &Entry, column_name: Option<String>) -> Result<Definition, Diagnostic> {
        let (test_name, mut kwargs) = name_and_arguments(entry)?;
        if let Some(column_name) = &column_name {
            kwargs.insert("column_name".to_owned(), column_name.as_str().into());
        }
        if self.projects.root.flag("require_generic_test_arguments_property")
            && let Some(Json::Object(arguments)) = kwargs.shift_remove("arguments")
        {
            kwargs.extend(arguments);
        }
        if kwargs.contains_key("model") {
            return Err(entry
                .error("Test arguments include \"model\", which is a reserved key!")
                .hint("Give the argument another name."));
        }
        let config = self.take_settings(entry, &mut kwargs)?;
        kwargs.shift_remove("description");
        let custom_name = kwargs.shift_remove("name").as_ref().map(python_str);
        let (namespace, name) =
            split_name(&test_name).ok_or_else(|| entry.error(format!("'{test_name}' is not the name of a test.")))?;
        let test = GenericTest {
            name: name.to_owned(),
            namespace: namespace.map(str::to_owned),
            kwargs,
            column_name,
            ..GenericTest::default()
        };
        Ok(Definition { test, config, custom_name })
    }

    fn take_settings(&self, entry: &Entry, kwargs: &mut JsonMap) -> Result<JsonMap, Diagnostic> {
        let mut config = JsonMap::new();
        if kwargs.keys().all(|key| key == "column_name") {
            return Ok(config);
        }
        let mut nested = match kwargs.shift_remove("config") {
            Some(Json::Object(nested)) => nested,
            None | Some(Json::Null) => JsonMap::new(),
            Some(other) => {
                return Err(
                    entry.error(format!("A test's config must be a mapping, but it holds {}.", describe(&other)))
                );
            }
        };
        for key in SETTINGS {
            match (kwargs.shift_remove(key).filter(|it| !it.is_null()), nested.shift_remove(key)) {
                (Some(_), Some(_)) => {
                    return Err(
                        entry.error(format!("Test cannot have the same key at the top-level and in config: {key}"))
                    );
                }
                (beside, inside) => config.extend(beside.or(inside).map(|value| (key.to_owned(), value))),
            }
        }
        config.extend(nested);
        for value in config.values_mut() {
            if let Some(text) = value.as_str().filter(|text| has_jinja(text)) {
                *value = self.context_of(entry.project()).render(text).map_err(|error| entry.locate(error))?;
            }
        }
        config.retain(|_, value| !value.is_null());
        Ok(config)
    }
}

fn name_and_arguments(entry: &Entry) -> Result<(String, JsonMap), Diagnostic> {
    match entry.value {
        Json::String(name) => Ok((name.clone(), JsonMap::new())),
        Json::Object(fields) if fields.contains_key("test_name") => {
            let mut arguments = fields.clone();
            arguments.shift_remove("test_name");
            Ok((entry.require("test_name")?, arguments))
        }
        Json::Object(fields) => {
            match fields.iter().exactly_one() {
                Ok((name, Json::Object(arguments))) => Ok((name.clone(), arguments.clone())),
                Ok((name, Json::Null)) => Ok((name.clone(), JsonMap::new())),
                Ok((name, other)) => Err(entry
                    .error(format!("The arguments of '{name}' must be a mapping, but they are {}.", describe(other)))),
                Err(_) => Err(entry
                    .error(format!(
                        "A test definition must have exactly one key, but this one has: {}",
                        fields.keys().join(", ")
                    ))
                    .hint("Indent the test's arguments further than its name.")),
            }
        }
        other => {
            Err(entry.error(format!("A test must be a name or a mapping, but this one holds {}.", describe(other))))
        }
    }
}

/// `dbt_utils.equality` as its package and its name. As in dbt, whatever follows the name is dropped.
fn split_name(text: &str) -> Option<(Option<&str>, &str)> {
    fn word(text: &str) -> Option<&str> {
        let end = text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(text.len());
        Some(&text[..end]).filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
    }
    let first = word(text)?;
    Some(text[first.len()..].strip_prefix('.').and_then(word).map_or((None, first), |second| (Some(first), second)))
}

/// Whether rendering an argument could call a function.
fn may_call(value: &Json) -> bool {
    match value {
        Json::String(text) => text.contains(['{', '(']),
        Json::Array(items) => items.iter().any(may_call),
        Json::Object(entries) => entries.values().any(may_call),
        _ => false,
    }
}
