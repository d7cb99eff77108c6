//! A project's documentation as one self-contained page, and a server for it.
//!
//! Rust gathers what the page shows into one JSON value. The scripts in `page/` draw it.

mod entry;
mod markdown;
mod page;
mod serve;
mod timeline;

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use siltstone_core::run_results::RunResults;
use siltstone_core::{Json, Manifest, NodeId};

pub use crate::serve::Server;

/// The page's name in the target folder.
pub const FILE_NAME: &str = "index.html";

/// All that the page shows.
pub struct Site<'a> {
    /// The project.
    pub manifest: &'a Manifest,
    /// The kind of warehouse, such as `duckdb`.
    pub adapter: &'a str,
    /// What an incremental model uses when it names no strategy.
    pub default_strategy: &'a str,
    /// `catalog.json`.
    pub catalog: &'a Json,
    /// The SQL of the nodes that were compiled.
    pub compiled: HashMap<&'a str, &'a str>,
    /// The last run that built anything.
    pub last_run: Option<&'a RunResults>,
    /// What `dbt verify` last found, by model.
    pub verified: HashMap<NodeId, Verification>,
}

/// How an incremental table compared with a rebuild.
#[derive(Debug, Clone, Serialize)]
pub struct Verification {
    /// Whether it was the same.
    pub passed: bool,
    /// What was found, in a line.
    pub summary: String,
    /// When it was compared.
    pub at: Option<DateTime<Utc>>,
}
