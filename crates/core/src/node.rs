//! A node of the project: anything that can be selected.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Config, Json, JsonMap, Relation};

/// dbt's `unique_id`, such as `model.shop.orders`.
pub type NodeId = Arc<str>;

/// dbt's kinds of node.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ResourceType {
    Model,
    Seed,
    Snapshot,
    Test,
    UnitTest,
    Analysis,
    /// An `on-run-start` or `on-run-end` hook.
    Operation,
    /// The query of `--inline`.
    SqlOperation,
    Source,
    Exposure,
    Metric,
    SemanticModel,
    SavedQuery,
}

/// What every node has. [`NodeKind`] holds the rest.
#[derive(Debug, Clone)]
pub struct Node {
    pub unique_id: NodeId,
    pub name: String,
    pub package_name: Arc<str>,
    pub fqn: Vec<String>,
    /// Below its resource folder: `marts/orders.sql`.
    pub path: PathBuf,
    /// Below its package's root: `models/marts/orders.sql`.
    pub original_file_path: PathBuf,
    /// The properties file that describes it, as `package://path`.
    pub patch_path: Option<String>,
    /// Where it is built, or where a source is read. The identifier is dbt's `alias`.
    pub relation: Relation,
    pub raw_code: Arc<str>,
    pub checksum: Checksum,
    pub config: Config,
    /// The settings as written, before Jinja, which is what `state:modified` compares.
    pub unrendered_config: JsonMap,
    pub tags: Vec<String>,
    pub description: String,
    pub columns: IndexMap<String, Column>,
    pub refs: Vec<Ref>,
    pub sources: Vec<(String, String)>,
    pub depends_on: DependsOn,
    pub kind: NodeKind,
    /// Fields of `manifest.json` that we carry for templates and tools, and never act on.
    pub extra: JsonMap,
}

/// What only one kind of node has.
#[derive(Debug, Clone)]
pub enum NodeKind {
    Model(Box<Model>),
    /// `root_path` is the root of the seed's package.
    Seed {
        root_path: PathBuf,
    },
    Snapshot,
    SingularTest,
    GenericTest(Box<GenericTest>),
    UnitTest(Box<UnitTest>),
    Analysis,
    Operation {
        index: usize,
    },
    SqlOperation,
    Source(Box<Source>),
    Exposure,
    Metric,
    SemanticModel,
    SavedQuery,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    pub name: String,
    pub checksum: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DependsOn {
    pub macros: Vec<NodeId>,
    pub nodes: Vec<NodeId>,
}

/// The arguments of one `ref()`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ref {
    pub name: String,
    pub package: Option<String>,
    pub version: Option<Json>,
}

/// A column as a properties file describes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    pub name: String,
    pub description: String,
    pub data_type: Option<String>,
    pub quote: Option<bool>,
    pub constraints: Vec<Constraint>,
    pub tags: Vec<String>,
    #[serde(flatten)]
    pub extra: JsonMap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ConstraintType {
    Check,
    NotNull,
    Unique,
    PrimaryKey,
    ForeignKey,
    Custom,
}

/// A constraint on a column or, with `columns`, on a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Constraint {
    #[serde(rename = "type")]
    pub kind: ConstraintType,
    pub name: Option<String>,
    pub expression: Option<String>,
    /// A `ref()` or `source()` call, for a foreign key.
    pub to: Option<String>,
    #[serde(default)]
    pub to_columns: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    pub warn_unenforced: Option<bool>,
    pub warn_unsupported: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    Sql,
    Python,
}

#[derive(Debug, Clone, Default)]
pub struct Model {
    pub language: Language,
    pub version: Option<Json>,
    pub latest_version: Option<Json>,
    pub constraints: Vec<Constraint>,
    pub deprecation_date: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct GenericTest {
    /// The test's own name, such as `unique`.
    pub name: String,
    pub namespace: Option<String>,
    /// Its arguments, with their Jinja not yet rendered.
    pub kwargs: JsonMap,
    pub column_name: Option<String>,
    pub attached_node: Option<NodeId>,
}

#[derive(Debug, Clone, Default)]
pub struct UnitTest {
    pub model: String,
    pub tested_node: Option<NodeId>,
    pub given: Vec<Json>,
    pub expect: Json,
    pub overrides: Option<Json>,
}

#[derive(Debug, Clone, Default)]
pub struct Source {
    pub source_name: String,
    pub loaded_at_field: Option<String>,
    pub loaded_at_query: Option<String>,
    pub freshness: Option<Json>,
}

impl Node {
    pub fn resource_type(&self) -> ResourceType {
        match self.kind {
            NodeKind::Model(_) => ResourceType::Model,
            NodeKind::Seed { .. } => ResourceType::Seed,
            NodeKind::Snapshot => ResourceType::Snapshot,
            NodeKind::SingularTest | NodeKind::GenericTest(_) => ResourceType::Test,
            NodeKind::UnitTest(_) => ResourceType::UnitTest,
            NodeKind::Analysis => ResourceType::Analysis,
            NodeKind::Operation { .. } => ResourceType::Operation,
            NodeKind::SqlOperation => ResourceType::SqlOperation,
            NodeKind::Source(_) => ResourceType::Source,
            NodeKind::Exposure => ResourceType::Exposure,
            NodeKind::Metric => ResourceType::Metric,
            NodeKind::SemanticModel => ResourceType::SemanticModel,
            NodeKind::SavedQuery => ResourceType::SavedQuery,
        }
    }

    /// The name of its materialization. Projects may define their own, so it is not an enum.
    pub fn materialized(&self) -> &str {
        self.config.str("materialized").unwrap_or(match self.resource_type() {
            ResourceType::Seed => "seed",
            ResourceType::Snapshot => "snapshot",
            ResourceType::Test => "test",
            ResourceType::UnitTest => "unit",
            _ => "view",
        })
    }

    pub fn is_ephemeral(&self) -> bool {
        matches!(self.kind, NodeKind::Model(_)) && self.materialized() == "ephemeral"
    }

    /// How an error names it: `model orders (models/orders.sql)`.
    pub fn subject(&self) -> String {
        format!("{} {} ({})", self.resource_type(), self.name, self.original_file_path.display())
    }
}
