//! `dbt docs generate`: compiles the project, writes down what the warehouse holds of it, and writes the docs page.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use siltstone_core::{Diagnostic, ResourceType, artifact};
use siltstone_graph::Dag;
use walkdir::WalkDir;

use super::{Ending, compile, site};
use crate::Exit;
use crate::catalog::{self, Catalog};
use crate::context::Context;
use crate::run::{Manner, Run};
use crate::workspace::Workspace;

pub fn run(context: &Context) -> Ending {
    let (workspace, args) = (Workspace::load(context)?, &context.args);
    let run = match args.compile {
        true => compile::visit(&workspace, &|worker, finished| worker.compile(finished).map(drop))?,
        false => Run::new(&workspace, [].into_iter())?,
    };
    copy_assets(&workspace)?;

    let mut catalog = Catalog::new(&context.invocation);
    if !args.empty_catalog {
        context.reporter.info("Building catalog");
        let dag = Dag::new(&workspace.manifest)?;
        let kinds = [compile::KINDS, &[ResourceType::Source]].concat();
        run.session.connect()?;
        run.session.set_comment(run.renderer.query_comment("generate_catalog")?);
        catalog.describe(&run.session, workspace.select(&dag, &kinds)?.iter().map(|node| &**node));
    }
    let path = workspace.target_path.join(catalog::FILE_NAME);
    artifact::write_json(&path, &catalog)?;
    site::write(&workspace, &catalog, &run.finished)?;
    let exit = if args.compile { run.close(Manner::Silent)? } else { Exit::Success };

    catalog
        .errors
        .iter()
        .flatten()
        .for_each(|error| context.events.notice(format!("The catalog is incomplete. {error}")));
    context.reporter.info(format!("Catalog written to {}", path.display()));
    Ok(if exit == Exit::Success && catalog.errors.is_some() { Exit::Failure } else { exit })
}

/// Copies the `asset-paths` into the target folder, where descriptions' images point to them.
fn copy_assets(workspace: &Workspace) -> Result<(), Diagnostic> {
    let (project, target) = (workspace.project(), &workspace.target_path);
    // A folder outside the project has no place below the target, and its copy could land on the original.
    let is_inside = |folder: &&PathBuf| folder.is_relative() && !folder.iter().any(|part| part == "..");
    for folder in project.paths.assets.iter().filter(is_inside) {
        let from = project.root.join(folder);
        let entries = WalkDir::new(&from).into_iter().filter_entry(|entry| entry.path() != target);
        for file in entries.flatten().filter(|entry| entry.path().is_file() && *target != project.root) {
            let below = file.path().strip_prefix(&project.root).unwrap_or(Path::new(file.file_name()));
            artifact::write_with(&target.join(below), |copy| io::copy(&mut File::open(file.path())?, copy).map(drop))?;
        }
    }
    Ok(())
}
