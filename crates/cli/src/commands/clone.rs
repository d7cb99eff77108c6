//! `dbt clone`: the selected nodes become copies, or views, of those that an earlier run built.

use siltstone_core::ResourceType::{Model, Seed, Snapshot};
use siltstone_graph::{Dag, Order, Plan};

use super::Ending;
use crate::context::Context;
use crate::run::{Manner, Run};
use crate::workspace::Workspace;

pub fn run(context: &Context) -> Ending {
    let workspace = Workspace::load(context)?;
    let dag = Dag::new(&workspace.manifest)?;
    let mut selection = workspace.select(&dag, &[Model, Seed, Snapshot])?;
    selection.retain(|node| !node.is_ephemeral());

    let mut run = Run::new(&workspace, selection.iter())?;
    if run.announce()? {
        run.create_schemas()?;
        run.execute(Plan::new(&dag, &selection, Order::Independent), Manner::Reported, &|worker, finished| {
            worker.session.claim(&worker.node.relation)?;
            let templates = worker.renderer.node(worker.node, worker.session)?;
            let outcome = finished.timed("execute", || templates.clone_deferred())?;
            worker.record(&outcome, finished);
            Ok(())
        })?;
    }
    Ok(run.close(Manner::Reported)?)
}
