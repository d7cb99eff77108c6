//! A node of the project: anything that can be selected.

mod column;
mod fields;
mod read;

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use column::{Column, Constraint, ConstraintType};
pub(crate) use fields::CREATED_AT;

use crate::relation::Quoting;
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
    /// A user-defined function.
    Function,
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
    /// What SQL calls it. Only a node that the warehouse holds has one.
    pub relation_name: Option<String>,
    /// Without the space around it.
    pub raw_code: Arc<str>,
    /// The line of its file on which `raw_code` starts. A node that a YAML file defines has none.
    pub line: Option<usize>,
    /// The way to its entry, if a YAML file defines it.
    pub entry: Vec<crate::yaml::Step<'static>>,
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
    Function(Box<Function>),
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    Sql,
    Python,
    Javascript,
}

#[derive(Debug, Clone, Default)]
pub struct Model {
    pub language: Language,
    pub version: Option<Json>,
    pub latest_version: Option<Json>,
    pub constraints: Vec<Constraint>,
    pub deprecation_date: Option<String>,
    /// Inferred from its constraints or its tests.
    pub primary_key: Vec<String>,
    /// The name of the view that points to it, if it is the latest version and `latest_version_pointer` is on.
    pub pointer: Option<String>,
}

/// A function's signature, as its entry in a properties file declares it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Function {
    pub language: Language,
    pub arguments: Vec<Json>,
    pub returns: Option<Json>,
    pub overloads: Vec<Json>,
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
    /// The entry of the properties file that holds it, such as `models.orders`.
    pub file_key_name: Option<String>,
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

impl Checksum {
    pub fn sha256(bytes: impl AsRef<[u8]>) -> Self {
        use sha2::Digest;
        Self { name: "sha256".to_owned(), checksum: hex::encode(sha2::Sha256::digest(bytes)) }
    }
}

impl NodeKind {
    pub fn resource_type(&self) -> ResourceType {
        match self {
            NodeKind::Model(_) => ResourceType::Model,
            NodeKind::Seed { .. } => ResourceType::Seed,
            NodeKind::Snapshot => ResourceType::Snapshot,
            NodeKind::SingularTest | NodeKind::GenericTest(_) => ResourceType::Test,
            NodeKind::UnitTest(_) => ResourceType::UnitTest,
            NodeKind::Analysis => ResourceType::Analysis,
            NodeKind::Function(_) => ResourceType::Function,
            NodeKind::Operation { .. } => ResourceType::Operation,
            NodeKind::SqlOperation => ResourceType::SqlOperation,
            NodeKind::Source(_) => ResourceType::Source,
            NodeKind::Exposure => ResourceType::Exposure,
            NodeKind::Metric => ResourceType::Metric,
            NodeKind::SemanticModel => ResourceType::SemanticModel,
            NodeKind::SavedQuery => ResourceType::SavedQuery,
        }
    }
}

impl Node {
    /// A node with no file, no code and dbt's default settings.
    pub fn new(kind: NodeKind, package_name: &Arc<str>, name: &str) -> Self {
        let resource_type = kind.resource_type();
        Self {
            unique_id: [resource_type.into(), &**package_name, name].join(".").into(),
            name: name.to_owned(),
            package_name: package_name.clone(),
            fqn: vec![package_name.to_string(), name.to_owned()],
            path: PathBuf::new(),
            original_file_path: PathBuf::new(),
            patch_path: None,
            relation: Relation {
                database: None,
                schema: None,
                identifier: Some(name.to_owned()),
                quoting: Quoting::ALL,
            },
            relation_name: None,
            raw_code: Arc::default(),
            line: None,
            entry: Vec::new(),
            checksum: Checksum::default(),
            config: Config::defaults_for(resource_type),
            unrendered_config: JsonMap::new(),
            tags: Vec::new(),
            description: String::new(),
            columns: IndexMap::new(),
            refs: Vec::new(),
            sources: Vec::new(),
            depends_on: DependsOn::default(),
            kind,
            extra: JsonMap::new(),
        }
    }

    pub fn resource_type(&self) -> ResourceType {
        self.kind.resource_type()
    }

    /// Whether `ref()` can name it.
    pub fn is_refable(&self) -> bool {
        matches!(self.kind, NodeKind::Model(_) | NodeKind::Seed { .. } | NodeKind::Snapshot)
    }

    pub fn as_model(&self) -> Option<&Model> {
        if let NodeKind::Model(model) = &self.kind { Some(model) } else { None }
    }

    /// Its group. A test is in the group of the node that it tests.
    pub fn group(&self) -> Option<&str> {
        self.extra.get("group").and_then(Json::as_str).or_else(|| self.config.written("group")?.as_str())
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

    pub fn is_microbatch(&self) -> bool {
        self.materialized() == "incremental" && self.config.str("incremental_strategy") == Some("microbatch")
    }

    pub fn is_ephemeral(&self) -> bool {
        matches!(self.kind, NodeKind::Model(_)) && self.materialized() == "ephemeral"
    }

    /// How an error names it: `model orders (models/orders.sql)`.
    pub fn subject(&self) -> String {
        format!("{} {} ({})", self.resource_type(), self.name, self.original_file_path.display())
    }
}

/// A model's version as names spell it: `2` and `"2"` are the same version.
pub fn version_text(version: &Json) -> String {
    version.as_str().map_or_else(|| version.to_string(), str::to_owned)
}
