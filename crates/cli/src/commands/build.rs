//! `dbt build`, and `run`, `test`, `seed` and `snapshot`, which do the same for one kind of node.

use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, ResourceType};
use siltstone_graph::{Dag, Order, Plan};

use super::Ending;
use crate::args::Command;
use crate::context::Context;
use crate::report::table;
use crate::run::logic::LogicWatch;
use crate::run::publish::Publisher;
use crate::run::quick::QuickTests;
use crate::run::{Manner, Run};
use crate::workspace::Workspace;

const SEED_ROWS_SHOWN: usize = 10;

pub fn run(context: &Context, kinds: &[ResourceType]) -> Ending {
    let workspace = Workspace::load(context)?;
    let dag = Dag::new(&workspace.manifest)?;
    let selection = workspace.select(&dag, kinds)?;
    let order = match context.command() {
        Command::Build => Order::Build,
        _ => Order::Dependencies,
    };

    let mut run = Run::new(&workspace, selection.iter())?;
    if run.announce()? {
        run.create_schemas()?;
        run.quick_tests = QuickTests::new(&run).into();
        let (logic, publisher) = (LogicWatch::new(&run), Publisher::new(&run));
        let ran = run.execute_with_hooks(Plan::new(&dag, &selection, order), &|worker, finished| {
            logic.around(worker, finished, &|worker, finished| publisher.build(worker, finished))
        });
        logic.save();
        ran?;
    }
    if context.args.show {
        show_seeds(&run)?;
    }
    Ok(run.close(Manner::Reported)?)
}

fn show_seeds(run: &Run) -> Result<(), Diagnostic> {
    let loaded = run.finished.iter().filter(|it| it.result.status == Status::Success);
    for seed in loaded.filter(|it| it.node.resource_type() == ResourceType::Seed) {
        let name = run.session.dialect().render(&seed.node.relation);
        let rows = run.session.query(&format!("select * from {name} limit {SEED_ROWS_SHOWN}"))?;
        run.workspace.context.reporter.print(format!("\nSample of table: {name}\n{}", table::text(&rows)));
    }
    Ok(())
}
