//! The one way in which a materialization reaches Jinja.

use siltstone_core::invocation::TimeWindow;
use siltstone_core::{Json, Relation, RelationType};

use crate::{Column, Result};

/// The templates of the node that is being materialized.
pub trait Templates {
    /// Renders text in the node's context: a hook, or the `ref()` that a foreign key points to.
    fn render(&self, text: &str) -> Result<String>;

    /// Compiles the node again.
    fn compile(&self, rendering: &Rendering) -> Result<String>;

    /// Tells what the main statement did, which post-hooks can then read.
    fn built(&self, _outcome: &crate::Outcome) {}

    /// Whether the project or a package supplies the macro `name`, as itself or through `dispatch`.
    fn overrides(&self, name: &str) -> bool;

    /// Calls the macro `name` with positional arguments, for the text that it gives.
    fn call(&self, name: &str, arguments: Vec<Argument>) -> Result<String>;

    /// The same, for the data that it returns. `name` may be `package.name`.
    fn evaluate(&self, name: &str, _arguments: Vec<Argument>) -> Result<Json> {
        Err(siltstone_core::Diagnostic::compilation(format!("The macro '{name}' was not found")))
    }
}

/// Another way to compile a node than the one that the warehouse's state calls for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rendering {
    /// With `is_incremental()` false.
    FirstRun,
    /// For one batch of a microbatch model: its parents are filtered to the window. `this` is the table that the batch
    /// goes into, which during a full refresh is not the model's own.
    Batch { id: String, window: TimeWindow, is_incremental: bool, this: Relation },
}

/// What a step hands to a macro.
#[derive(Debug, Clone, PartialEq)]
pub enum Argument {
    Json(Json),
    Relation(Relation, RelationType),
    Columns(Vec<Column>),
    Dict(Vec<(&'static str, Argument)>),
    /// The context's `model`.
    Model,
    /// The context's `this`.
    This,
}

impl Argument {
    pub fn json(value: impl Into<Json>) -> Self {
        Self::Json(value.into())
    }

    pub fn table(relation: &Relation) -> Self {
        Self::Relation(relation.clone(), RelationType::Table)
    }
}

/// The steps of the built-in materializations that a project can override, besides `get_incremental_<name>_sql`.
pub const STEPS: &[&str] = &[
    "alter_column_type",
    "alter_relation_add_remove_columns",
    "apply_grants",
    "build_snapshot_table",
    "can_clone_table",
    "create_columns",
    "create_indexes",
    "create_or_replace_clone",
    "create_table_as",
    "create_view_as",
    "get_create_table_as_sql",
    "get_create_view_as_sql",
    "get_delete_insert_merge_sql",
    "get_insert_into_sql",
    "get_insert_overwrite_merge_sql",
    "get_merge_sql",
    "get_test_sql",
    "persist_docs",
    "post_snapshot",
    "run_hooks",
    "snapshot_check_strategy",
    "snapshot_get_time",
    "snapshot_hash_arguments",
    "snapshot_merge_sql",
    "snapshot_staging_table",
    "snapshot_timestamp_strategy",
];
