//! `dbt_project.yml`: where a project's files are, and the settings that hold for all of them.

mod file;
mod installed;
mod load;

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

pub use file::{FILE_NAME, ProjectFile};
pub use installed::Projects;
pub use load::LoadOptions;

use crate::yaml::YamlFile;
use crate::{Json, JsonMap};

/// dbt's behaviour flags that are on unless a project turns them off. All others start off.
const FLAGS_ON: [&str; 11] = [
    "require_all_warnings_handled_by_warn_error",
    "require_batched_execution_for_custom_microbatch_strategy",
    "require_explicit_package_overrides_for_builtin_materializations",
    "require_generic_test_arguments_property",
    "require_nested_cumulative_type_params",
    "require_resource_names_without_spaces",
    "require_yaml_configuration_for_mf_time_spines",
    "skip_nodes_if_on_run_start_fails",
    "source_freshness_run_project_hooks",
    "state_modified_compare_more_unrendered_values",
    "validate_macro_args",
];

/// The root project or one installed package.
#[derive(Debug, Clone, Default)]
pub struct Project {
    pub name: Arc<str>,
    /// Absolute.
    pub root: PathBuf,
    /// Its root as seen from the root project's, which is how messages name its files. Empty for the root project.
    pub location: PathBuf,
    pub paths: Paths,
    /// Relative to `root`, like the other paths.
    pub target_path: PathBuf,
    pub packages_install_path: PathBuf,
    /// `clean-targets`. Without it, `dbt clean` removes the target path.
    pub clean_targets: Option<Vec<PathBuf>>,
    /// Not rendered: a var is rendered where it is read.
    pub vars: JsonMap,
    pub dispatch: Vec<Dispatch>,
    pub quoting: QuotingOverrides,
    pub query_comment: QueryComment,
    pub on_run_start: Vec<String>,
    pub on_run_end: Vec<String>,
    pub restrict_access: bool,
    pub flags: JsonMap,
    /// The whole file, rendered. It holds the folder configs.
    pub rendered: JsonMap,
    /// The file as written.
    pub file: YamlFile,
    /// The definitions of `selectors.yml`, by name.
    pub selectors: JsonMap,
}

/// The folders of each kind of file.
#[derive(Debug, Clone, Default)]
pub struct Paths {
    pub models: Vec<PathBuf>,
    pub seeds: Vec<PathBuf>,
    pub snapshots: Vec<PathBuf>,
    pub analyses: Vec<PathBuf>,
    pub macros: Vec<PathBuf>,
    pub tests: Vec<PathBuf>,
    pub functions: Vec<PathBuf>,
    pub docs: Vec<PathBuf>,
    pub assets: Vec<PathBuf>,
}

impl Paths {
    /// Every folder that holds resources. Properties files may be in any of them.
    pub fn resources(&self) -> impl Iterator<Item = &PathBuf> {
        let kinds = [&self.models, &self.seeds, &self.snapshots, &self.analyses, &self.macros, &self.tests];
        itertools::Itertools::unique(kinds.into_iter().chain([&self.functions]).flatten())
    }
}

/// Where `adapter.dispatch` looks for the macros of one namespace.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(expecting = "a mapping with macro_namespace and search_order")]
pub struct Dispatch {
    pub macro_namespace: String,
    pub search_order: Vec<String>,
}

/// Changes to which parts of a name are quoted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, Deserialize)]
#[serde(expecting = "a mapping")]
pub struct QuotingOverrides {
    #[serde(alias = "project")]
    pub database: Option<bool>,
    pub schema: Option<bool>,
    pub identifier: Option<bool>,
    pub column: Option<bool>,
}

impl QuotingOverrides {
    pub fn over(self, base: crate::relation::Quoting) -> crate::relation::Quoting {
        crate::relation::Quoting {
            database: self.database.unwrap_or(base.database),
            schema: self.schema.unwrap_or(base.schema),
            identifier: self.identifier.unwrap_or(base.identifier),
        }
    }
}

/// The comment that goes with every query.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, expecting = "text or a mapping")]
pub struct QueryComment {
    /// A template. `None` is dbt's own comment, and empty text is no comment.
    pub comment: Option<String>,
    /// Whether it follows the query rather than leads it.
    pub append: Option<bool>,
    /// Whether it also becomes the labels of BigQuery's jobs.
    #[serde(rename = "job-label", alias = "job_label")]
    pub job_label: bool,
}

impl Project {
    /// One of dbt's behaviour flags, under `flags:`.
    pub fn flag(&self, name: &str) -> bool {
        self.flags.get(name).and_then(Json::as_bool).unwrap_or_else(|| FLAGS_ON.contains(&name))
    }

    /// Where artifacts are written. Absolute.
    pub fn target_folder(&self) -> PathBuf {
        self.root.join(&self.target_path)
    }

    /// The packages that `dispatch:` lists for a namespace.
    pub fn search_order(&self, namespace: &str) -> Option<&[String]> {
        self.dispatch.iter().find(|entry| entry.macro_namespace == namespace).map(|entry| &*entry.search_order)
    }

    /// A var that this project gives to `package`: one scoped to it, or else a global one.
    fn var_for(&self, package: &str, name: &str) -> Option<&Json> {
        self.vars.get(package).and_then(|scoped| scoped.get(name)).or_else(|| self.vars.get(name))
    }
}
