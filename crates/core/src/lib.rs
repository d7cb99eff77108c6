//! What a dbt project is: its files, settings, nodes and artifacts. No Jinja and no SQL.

pub mod artifact;
pub mod config;
pub mod diagnostic;
pub mod discover;
pub mod event;
pub mod files;
pub mod invocation;
pub mod limits;
pub mod manifest;
pub mod node;
pub mod profile;
pub mod project;
pub mod relation;
pub mod run_results;
pub mod secret;
pub mod seed;
pub mod version;
pub mod yaml;

pub use config::Config;
pub use diagnostic::{Diagnostic, Diagnostics};
pub use event::{Event, Events, Warning};
pub use invocation::Invocation;
pub use manifest::Manifest;
pub use node::{Node, NodeId, ResourceType};
pub use profile::Profile;
pub use project::{Project, Projects};
pub use relation::{Relation, RelationType};

/// Free-form data: what YAML files, configs and vars hold.
pub type Json = serde_json::Value;

/// A mapping of free-form data that keeps its order.
pub type JsonMap = serde_json::Map<String, Json>;

/// The dbt Core release whose behaviour we follow, as templates and artifacts see it.
pub const DBT_VERSION: &str = "1.12.8";
