//! A node as `manifest.json` spells it, which is also what templates see as `model` and in `graph`.

use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Checksum, Column, Constraint, DependsOn, Language, Node, NodeId, NodeKind, Ref};
use crate::{Config, Json, JsonMap};

const IDENTITY: &[&str] = &[
    "name",
    "resource_type",
    "package_name",
    "path",
    "original_file_path",
    "unique_id",
    "fqn",
    "config",
    "description",
    "created_at",
];
const FILE: &[&str] = &[
    "database",
    "schema",
    "alias",
    "checksum",
    "tags",
    "columns",
    "meta",
    "group",
    "docs",
    "patch_path",
    "build_path",
    "unrendered_config",
    "relation_name",
    "raw_code",
    "doc_blocks",
    "depends_on",
];
const CODE: &[&str] = &["language", "refs", "sources", "metrics", "functions", "compiled_path", "contract"];
const MODEL: &[&str] =
    &["access", "constraints", "version", "latest_version", "deprecation_date", "primary_key", "time_spine"];
const GENERIC_TEST: &[&str] = &["column_name", "file_key_name", "attached_node", "test_metadata"];
const UNIT_TEST: &[&str] =
    &["model", "given", "expect", "overrides", "depends_on", "checksum", "schema", "versions", "version"];
const SOURCE: &[&str] = &[
    "database",
    "schema",
    "source_name",
    "source_description",
    "loader",
    "identifier",
    "quoting",
    "loaded_at_field",
    "loaded_at_query",
    "freshness",
    "external",
    "columns",
    "meta",
    "source_meta",
    "tags",
    "patch_path",
    "unrendered_config",
    "relation_name",
    "unrendered_database",
    "unrendered_schema",
    "doc_blocks",
];
const ENTRY: &[&str] = &["label", "unrendered_config", "depends_on", "refs"];
const EXPOSURE: &[&str] = &["type", "owner", "maturity", "meta", "tags", "url", "sources", "metrics"];
const METRIC: &[&str] =
    &["type", "type_params", "filter", "metadata", "time_granularity", "sources", "metrics", "group", "meta", "tags"];
const SEMANTIC_MODEL: &[&str] = &[
    "model",
    "node_relation",
    "defaults",
    "entities",
    "measures",
    "dimensions",
    "metadata",
    "primary_entity",
    "group",
];
const SAVED_QUERY: &[&str] = &["query_params", "exports", "metadata", "group", "tags"];

/// Seconds since 1970. dbt stamps each node; all of ours are made in the same moment.
pub(crate) static CREATED_AT: LazyLock<Json> =
    LazyLock::new(|| json!(chrono::Utc::now().timestamp_micros() as f64 / 1e6));

/// The value of one field, borrowed from the node.
#[derive(Serialize)]
#[serde(untagged)]
enum Field<'a> {
    Text(Option<&'a str>),
    Path(&'a Path),
    Texts(&'a [String]),
    Json(Option<&'a Json>),
    Map(&'a JsonMap),
    Config(&'a Config),
    Checksum(&'a Checksum),
    NoChecksum { name: &'a str, checksum: &'a str },
    Columns(&'a IndexMap<String, Column>),
    Constraints(&'a [Constraint]),
    DependsOn(&'a DependsOn),
    OnlyMacros { macros: &'a [NodeId] },
    Refs(&'a [Ref]),
    Sources(&'a [(String, String)]),
    Items(&'a [Json]),
    Language(Language),
    Index(usize),
    Docs { show: bool, node_color: Option<&'a Json> },
    Contract { enforced: bool, alias_types: bool, checksum: Option<&'a Json> },
    TestMetadata { name: &'a str, kwargs: &'a JsonMap, namespace: Option<&'a str> },
    NoType { data_type: &'a str },
    NoEntries {},
}

impl Node {
    /// The names of the fields that this kind of node has.
    pub fn field_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let groups: &[&[&str]] = match self.kind {
            NodeKind::Model(_) => &[IDENTITY, FILE, CODE, MODEL],
            NodeKind::Seed { .. } => &[IDENTITY, FILE, &["root_path"]],
            NodeKind::GenericTest(_) => &[IDENTITY, FILE, CODE, GENERIC_TEST],
            NodeKind::Function(_) => &[IDENTITY, FILE, CODE, &["arguments", "returns", "overloads"]],
            NodeKind::Operation { .. } => &[IDENTITY, FILE, CODE, &["index"]],
            NodeKind::Snapshot | NodeKind::SingularTest | NodeKind::Analysis | NodeKind::SqlOperation => {
                &[IDENTITY, FILE, CODE]
            }
            NodeKind::UnitTest(_) => &[IDENTITY, UNIT_TEST],
            NodeKind::Source(_) => &[IDENTITY, SOURCE],
            NodeKind::Exposure => &[IDENTITY, ENTRY, EXPOSURE],
            NodeKind::Metric => &[IDENTITY, ENTRY, METRIC],
            NodeKind::SemanticModel => &[IDENTITY, ENTRY, SEMANTIC_MODEL],
            NodeKind::SavedQuery => &[IDENTITY, ENTRY, SAVED_QUERY],
        };
        groups.iter().flat_map(|group| group.iter().copied())
    }

    /// One field, if this kind of node has it.
    pub fn field(&self, name: &str) -> Option<Json> {
        self.field_names().find(|it| *it == name).and_then(|name| serde_json::to_value(self.borrow_field(name)).ok())
    }

    /// Every field.
    pub fn to_json(&self) -> Json {
        serde_json::to_value(self).unwrap_or_default()
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = (&'static str, impl Serialize)> {
        self.field_names().map(|name| (name, self.borrow_field(name)))
    }

    fn borrow_field(&self, name: &str) -> Field<'_> {
        self.own_field(name).or_else(|| self.shared_field(name)).unwrap_or_else(|| self.carried_field(name))
    }

    /// A field that only this kind of node has, or that it spells in its own way.
    fn own_field(&self, name: &str) -> Option<Field<'_>> {
        Some(match (&self.kind, name) {
            (NodeKind::Model(model), "language") => Field::Language(model.language),
            (NodeKind::Model(model), "constraints") => Field::Constraints(&model.constraints),
            (NodeKind::Model(model), "version") => Field::Json(model.version.as_ref()),
            (NodeKind::Model(model), "latest_version") => Field::Json(model.latest_version.as_ref()),
            (NodeKind::Model(model), "deprecation_date") => Field::Text(model.deprecation_date.as_deref()),
            (NodeKind::Model(model), "primary_key") => Field::Texts(&model.primary_key),
            (NodeKind::Seed { root_path }, "root_path") => Field::Path(root_path),
            (NodeKind::Seed { .. }, "depends_on") => Field::OnlyMacros { macros: &self.depends_on.macros },
            (NodeKind::Function(function), "language") => Field::Language(function.language),
            (NodeKind::Function(function), "arguments") => Field::Items(&function.arguments),
            (NodeKind::Function(function), "overloads") => Field::Items(&function.overloads),
            (NodeKind::Function(function), "returns") => {
                function.returns.as_ref().map_or(Field::NoType { data_type: "" }, |it| Field::Json(Some(it)))
            }
            (NodeKind::Operation { index }, "index") => Field::Index(*index),
            (NodeKind::GenericTest(test), "column_name") => Field::Text(test.column_name.as_deref()),
            (NodeKind::GenericTest(test), "file_key_name") => Field::Text(test.file_key_name.as_deref()),
            (NodeKind::GenericTest(test), "attached_node") => Field::Text(test.attached_node.as_deref()),
            (NodeKind::GenericTest(test), "test_metadata") => {
                Field::TestMetadata { name: &test.name, kwargs: &test.kwargs, namespace: test.namespace.as_deref() }
            }
            (NodeKind::UnitTest(test), "model") => Field::Text(Some(&test.model)),
            (NodeKind::UnitTest(test), "given") => Field::Items(&test.given),
            (NodeKind::UnitTest(test), "expect") => Field::Json(Some(&test.expect)),
            (NodeKind::UnitTest(test), "overrides") => Field::Json(test.overrides.as_ref()),
            (NodeKind::UnitTest(_), "checksum") => Field::Text(Some(&self.checksum.checksum)),
            (NodeKind::Source(source), "source_name") => Field::Text(Some(&source.source_name)),
            (NodeKind::Source(source), "loaded_at_field") => Field::Text(source.loaded_at_field.as_deref()),
            (NodeKind::Source(source), "loaded_at_query") => Field::Text(source.loaded_at_query.as_deref()),
            (NodeKind::Source(source), "freshness") => Field::Json(source.freshness.as_ref()),
            (NodeKind::SemanticModel | NodeKind::SavedQuery, "description") if self.description.is_empty() => {
                Field::Text(None)
            }
            _ => return None,
        })
    }

    fn shared_field(&self, name: &str) -> Option<Field<'_>> {
        Some(match name {
            "name" => Field::Text(Some(&self.name)),
            "resource_type" => Field::Text(Some(self.resource_type().into())),
            "package_name" => Field::Text(Some(&self.package_name)),
            "path" => Field::Path(&self.path),
            "original_file_path" => Field::Path(&self.original_file_path),
            "unique_id" => Field::Text(Some(&self.unique_id)),
            "fqn" => Field::Texts(&self.fqn),
            "config" => Field::Config(&self.config),
            "description" => Field::Text(Some(&self.description)),
            "database" => Field::Text(self.relation.database.as_deref()),
            "schema" => Field::Text(self.relation.schema.as_deref()),
            "alias" | "identifier" => Field::Text(Some(self.relation.name())),
            "checksum" if self.checksum.name.is_empty() => Field::NoChecksum { name: "none", checksum: "" },
            "checksum" => Field::Checksum(&self.checksum),
            "tags" => Field::Texts(&self.tags),
            "columns" => Field::Columns(&self.columns),
            "group" => Field::Text(self.group()),
            "patch_path" => Field::Text(self.patch_path.as_deref()),
            "unrendered_config" => Field::Map(&self.unrendered_config),
            "relation_name" => Field::Text(self.relation_name.as_deref()),
            "raw_code" => Field::Text(Some(&self.raw_code)),
            "depends_on" => Field::DependsOn(&self.depends_on),
            "refs" => Field::Refs(&self.refs),
            "sources" => Field::Sources(&self.sources),
            _ => return None,
        })
    }

    /// A field of `extra`, or else what the settings imply, or else dbt's default.
    fn carried_field(&self, name: &str) -> Field<'_> {
        if let Some(value) = self.extra.get(name) {
            return Field::Json(Some(value));
        }
        let setting = |key: &str| self.config.written(name)?.get(key);
        let flag = |key: &str, default: bool| setting(key).and_then(Json::as_bool).unwrap_or(default);
        match name {
            "created_at" => Field::Json(Some(&CREATED_AT)),
            "meta" => self.config.written("meta").map_or(Field::NoEntries {}, |meta| Field::Json(Some(meta))),
            "access" => Field::Json(self.config.get("access")),
            "docs" => Field::Docs { show: flag("show", true), node_color: setting("node_color") },
            "contract" => Field::Contract {
                enforced: flag("enforced", false),
                alias_types: flag("alias_types", true),
                checksum: None,
            },
            "language" => Field::Language(Language::Sql),
            "doc_blocks" | "metrics" | "functions" => Field::Items(&[]),
            "source_meta" => Field::NoEntries {},
            "source_description" | "loader" => Field::Text(Some("")),
            _ => Field::Json(None),
        }
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.fields())
    }
}
