//! The docs site: the page that `dbt docs generate` writes, and `dbt docs serve`.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use siltstone_core::run_results::{self, RunResults, Status};
use siltstone_core::{Diagnostic, NodeId, artifact};
use siltstone_render::parse;
use siltstone_site::{FILE_NAME, Server, Site, Verification};

use crate::Exit;
use crate::catalog::Catalog;
use crate::context::Context;
use crate::report::drift;
use crate::run::Finished;
use crate::workspace::Workspace;

/// The name that dbt gives its own self-contained page.
const STATIC_FILE_NAME: &str = "static_index.html";

pub fn write(workspace: &Workspace, catalog: &Catalog, compiled: &[Finished]) -> Result<(), Diagnostic> {
    let (context, target) = (workspace.context, &workspace.target_path);
    let last_run: Option<RunResults> = read_if_there(context, &target.join(run_results::LAST_RUN_FILE_NAME));
    let site = Site {
        manifest: &workspace.manifest,
        adapter: &workspace.profile.kind,
        default_strategy: workspace.warehouse.dialect().capabilities().default_strategy.into(),
        catalog: &serde_json::to_value(catalog).map_err(Diagnostic::runtime)?,
        compiled: compiled
            .iter()
            .filter_map(|it| Some((&*it.node.unique_id, it.result.compiled_code.as_deref()?)))
            .collect(),
        last_run: last_run.as_ref(),
        verified: read_if_there(context, &target.join(drift::FILE_NAME)).map(verifications).unwrap_or_default(),
    };
    let html = site.html()?;
    for name in [Some(FILE_NAME), context.args.static_page.then_some(STATIC_FILE_NAME)].into_iter().flatten() {
        artifact::write_with(&target.join(name), |out| out.write_all(html.as_bytes()))?;
    }
    context.reporter.info(format!("Docs written to {}", target.join(FILE_NAME).display()));
    Ok(())
}

fn verifications(saved: drift::Saved) -> HashMap<NodeId, Verification> {
    let at = Some(saved.generated_at);
    let entry = |model: drift::SavedModel| {
        let (passed, summary) = (model.status == Status::Pass, model.summary.unwrap_or_default());
        (model.unique_id, Verification { passed, summary, at })
    };
    saved.models.into_iter().filter(|model| matches!(model.status, Status::Pass | Status::Fail)).map(entry).collect()
}

/// An earlier command's artifact. The page is still worth having without it.
fn read_if_there<T: DeserializeOwned>(context: &Context, path: &Path) -> Option<T> {
    let read = path.exists().then(|| artifact::read_json(path))?;
    read.map_err(|error| context.events.notice(format!("The docs leave out {}. {}", path.display(), error.cause))).ok()
}

pub fn serve(context: &Context) -> Result<Exit, Diagnostic> {
    let args = &context.args;
    let project = parse::load_project_without_target(context.project_file()?, &context.invocation, &context.events)?;
    let host = args.host.as_deref().unwrap_or("127.0.0.1");
    let server = Server::bind(host, args.port, &project.target_folder(), &project.paths.assets)?;
    let url = format!("http://{}", server.address());
    context.reporter.print(format!("Serving docs at {url}\nPress Ctrl+C to exit."));
    if args.browser
        && let Err(error) = open::that_detached(&url)
    {
        context.events.notice(format!("Could not open a browser: {error}"));
    }
    server.run();
    Ok(Exit::Success)
}
