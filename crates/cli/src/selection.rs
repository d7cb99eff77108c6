//! The nodes that the flags select, and the earlier run that they may refer to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use siltstone_adapters::Capabilities;
use siltstone_core::run_results::{self, Status};
use siltstone_core::{Diagnostic, Json, Manifest, ResourceType, Warning, artifact};
use siltstone_graph::{Dag, Request, Selection, State};

use crate::args::{Args, Command};
use crate::workspace::{Workspace, until_exit};

const MANIFEST: &str = "manifest.json";
pub const SOURCES: &str = "sources.json";

impl Workspace<'_> {
    /// The selected nodes, of the kinds that the command acts on. Under `retry`, those that failed before.
    pub fn select<'m>(&self, dag: &Dag<'m>, kinds: &[ResourceType]) -> Result<Selection<'m>, Diagnostic> {
        let (context, args) = (self.context, &self.context.args);
        if let Some(earlier) = &context.retrying {
            let is_due = |status: Status| {
                status.is_failure() || status == Status::Skipped || (status == Status::Warn && args.warn_error)
            };
            let due: HashSet<_> =
                earlier.results.iter().filter(|it| is_due(it.status)).map(|it| &it.unique_id).collect();
            // A test that passed on a load which was then undone says nothing of the next load.
            let ran: HashSet<_> = earlier.results.iter().map(|it| &it.unique_id).collect();
            return Ok(dag.select_where(|node| {
                let has_run = node.resource_type() == ResourceType::Test && ran.contains(&node.unique_id);
                let is_void = has_run && node.depends_on.nodes.iter().any(|parent| due.contains(parent));
                (due.contains(&node.unique_id) || is_void) && kinds.contains(&node.resource_type())
            }));
        }

        let folder = args.state.as_deref().map(|folder| self.state_folder(folder)).transpose()?;
        let saved = |name| folder.as_ref().map(|folder| folder.join(name)).filter(|path| path.exists());
        let read = |path: Option<PathBuf>| path.map(|path| artifact::read_json::<Json>(&path)).transpose();
        let manifest = saved(MANIFEST).map(|path| self.saved_manifest(&path)).transpose()?;
        let (results, sources) = (read(saved(run_results::FILE_NAME))?, read(saved(SOURCES))?);
        let current_sources =
            read(Some(self.target_path.join(SOURCES)).filter(|path| sources.is_some() && path.exists()))?;
        let enforced = self.warehouse.dialect().capabilities().enforced_constraints;
        let kinds_of_constraint = Capabilities::STANDARD.enforced_constraints.iter().copied();
        let unenforced = kinds_of_constraint.filter(|kind| !enforced.contains(kind)).collect_vec();

        let request = Request {
            select: if args.models.is_empty() { &args.select } else { &args.models },
            exclude: &args.exclude,
            selector: args.selector.as_deref(),
            indirect: args.indirect_selection.parse().unwrap_or_default(),
            resource_types: &narrowed(args, context.command(), kinds)?,
            include_empty: context.command().includes_blank_files(),
            state: State {
                manifest: manifest.as_deref(),
                results: results.as_ref(),
                sources: sources.as_ref(),
                current_sources: current_sources.as_ref(),
                unenforced_constraints: &unenforced,
            },
        };
        dag.select(&request, &context.events)
    }

    /// The manifest of `--defer-state`, or else of `--state`.
    pub fn deferred_manifest(&self) -> Result<Arc<Manifest>, Diagnostic> {
        let args = &self.context.args;
        let folder = args.defer_state.as_ref().or(args.state.as_ref()).ok_or_else(|| {
            Diagnostic::runtime("--state or --defer-state are required for deferral, but neither was provided")
                .hint("Name the folder that holds an earlier run's manifest.json.")
        })?;
        self.saved_manifest(&self.state_folder(folder)?.join(MANIFEST))
    }

    /// Reads an earlier manifest. `--state` and `--defer` usually name the same one, which is read once.
    fn saved_manifest(&self, path: &Path) -> Result<Arc<Manifest>, Diagnostic> {
        if let Some((_, manifest)) = self.saved.get().filter(|(read, _)| read == path) {
            return Ok(manifest.clone());
        }
        let manifest = until_exit(Manifest::read(path)?);
        self.saved.get_or_init(|| (path.to_owned(), manifest.clone()));
        Ok(manifest)
    }

    fn state_folder(&self, folder: &Path) -> Result<PathBuf, Diagnostic> {
        let (written, folder) = (folder.display(), self.project().root.join(folder));
        if folder == self.target_path && self.saved.get().is_none() {
            let message = format!(
                "The state and target directories are the same: '{written}'. This run overwrites the state that it reads"
            );
            self.context.events.warn(Warning::WarnStateTargetEqual, message)?;
        }
        Ok(folder)
    }
}

/// Those of a command's kinds of node that `--resource-type` and `--exclude-resource-type` leave.
fn narrowed(args: &Args, command: Command, all: &[ResourceType]) -> Result<Vec<ResourceType>, Diagnostic> {
    if !args.models.is_empty() {
        if !args.select.is_empty() || !args.resource_types.is_empty() {
            return Err(Diagnostic::runtime("--models cannot be combined with --select or --resource-type."));
        }
        return Ok(vec![ResourceType::Model]);
    }
    let is_default = |kind: &ResourceType| command != Command::List || *kind != ResourceType::Analysis;
    let named = |word: &String| match word.to_lowercase().as_str() {
        "all" => Ok(all.to_vec()),
        "default" => Ok(all.iter().copied().filter(is_default).collect()),
        word => word.parse().map(|kind| vec![kind]).map_err(|_| {
            Diagnostic::runtime(format!("'{word}' is not a resource type."))
                .hint(format!("This command takes: {}.", all.iter().join(", ")))
        }),
    };
    let kinds = |words: &[String]| words.iter().map(named).flatten_ok().collect::<Result<Vec<_>, _>>();
    let (wanted, unwanted) = (kinds(&args.resource_types)?, kinds(&args.exclude_resource_types)?);
    let is_wanted =
        |kind: &ResourceType| if args.resource_types.is_empty() { is_default(kind) } else { wanted.contains(kind) };
    Ok(all.iter().copied().filter(|kind| is_wanted(kind) && !unwanted.contains(kind)).collect())
}
