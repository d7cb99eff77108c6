//! A project ready for a command: its profile, its warehouse (not yet connected) and its parsed manifest.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use siltstone_adapters::Warehouse;
use siltstone_core::manifest::{self, Compiled};
use siltstone_core::profile::Profile;
use siltstone_core::project::{Project, Projects};
use siltstone_core::{Diagnostic, Diagnostics, Manifest};
use siltstone_render::parse;

use crate::context::Context;
use crate::report::summary;
use crate::run::Finished;
use crate::warehouses::ADAPTERS;

pub struct Workspace<'a> {
    pub context: &'a Context,
    pub profile: Profile,
    pub warehouse: Warehouse,
    pub projects: Arc<Projects>,
    pub manifest: Arc<Manifest>,
    /// Absolute.
    pub target_path: PathBuf,
    /// The manifest of an earlier run, and its path, once it has been read.
    pub saved: OnceLock<(PathBuf, Arc<Manifest>)>,
}

impl<'a> Workspace<'a> {
    pub fn load(context: &'a Context) -> Result<Self, Diagnostics> {
        let (profile, warehouse) = load_target(context)?;
        let adapter = format!("Registered adapter: {}={}", profile.kind, env!("CARGO_PKG_VERSION"));
        context.reporter.info(adapter);
        let file = context.project_file()?;
        let setting = setting(context, &profile, &warehouse);
        let projects = Arc::new(parse::load_projects(file, &setting)?);
        let manifest = parse::parse(&projects, &setting, context.args.inline_query().as_deref())?;
        summary::found(&context.reporter, &manifest);
        let target_path = projects.root.target_folder();
        Ok(Self {
            context,
            profile,
            warehouse,
            projects,
            manifest: until_exit(manifest),
            target_path,
            saved: OnceLock::new(),
        })
    }

    pub fn project(&self) -> &Project {
        &self.projects.root
    }

    /// Writes `manifest.json`, with the SQL of the nodes that were compiled.
    pub fn write_manifest(&self, finished: &[Finished]) -> Result<(), Diagnostic> {
        if !self.context.args.write_json {
            return Ok(());
        }
        let compiled = finished.iter().filter_map(|it| {
            let (code, path) = (it.result.compiled_code.clone()?, it.compiled_path.clone());
            Some((it.node.unique_id.clone(), Compiled { code, path, build_path: it.run_path.clone() }))
        });
        self.manifest.write(&self.target_path.join(manifest::FILE_NAME), &self.context.invocation, &compiled.collect())
    }
}

/// Keeps a manifest until the process ends. Freeing a large one would take a tenth as long as parsing it.
pub fn until_exit(manifest: Manifest) -> Arc<Manifest> {
    let manifest = Arc::new(manifest);
    std::mem::forget(manifest.clone());
    manifest
}

/// The root project alone, for a command that must work while its packages or its models are broken.
pub fn load_project(context: &Context) -> Result<Project, Diagnostic> {
    let (profile, warehouse) = load_target(context)?;
    parse::load_project(context.project_file()?, &setting(context, &profile, &warehouse))
}

fn setting<'a>(context: &'a Context, profile: &'a Profile, warehouse: &'a Warehouse) -> parse::Setting<'a> {
    parse::Setting { profile, warehouse, invocation: &context.invocation, events: &context.events }
}

/// The chosen profile and its warehouse.
pub fn load_target(context: &Context) -> Result<(Profile, Warehouse), Diagnostic> {
    let file = context.project_file()?;
    let profile = parse::load_profile(file, &context.profile_request(), &context.invocation)?;
    settle_in_project(context, &file.root, &profile)?;
    let warehouse = Warehouse::configure(ADAPTERS, &profile.kind, &profile.settings).map_err(|error| {
        error.about(format!("profile {}, target {}", profile.name, profile.target_name)).in_file(&profile.path)
    })?;
    Ok((profile, warehouse))
}

/// Relative paths in a profile or a model are relative to the current folder, as in dbt. But a project that we found by
/// ourselves, above the current folder or through its own `profiles.yml`, must not get a new database somewhere else.
fn settle_in_project(context: &Context, root: &Path, profile: &Profile) -> Result<(), Diagnostic> {
    let args = &context.args;
    let was_found = args.project_dir.is_none() || (args.profiles_dir.is_none() && profile.path.parent() == Some(root));
    if was_found {
        std::env::set_current_dir(root).map_err(|error| Diagnostic::io("enter", root, error))
    } else {
        Ok(())
    }
}
