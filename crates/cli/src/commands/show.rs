//! `dbt show`: the first rows of a node or of a query.

use siltstone_adapters::templates::Argument;
use siltstone_adapters::{Table, Templates, Value};
use siltstone_core::node::NodeKind;
use siltstone_core::seed::{Seed, SeedColumn, SeedType};
use siltstone_core::{Diagnostic, ResourceType};

use super::Ending;
use super::compile::{self, Answer};
use crate::context::Context;
use crate::report::{Kind, table};
use crate::run::worker::Worker;
use crate::run::{Finished, Manner};
use crate::workspace::Workspace;

pub fn run(context: &Context) -> Ending {
    let args = &context.args;
    if args.select.is_empty() && args.selector.is_none() && args.inline_query().is_none() {
        return Err(Diagnostic::runtime("Either --select or --inline must be passed to show").into());
    }
    let workspace = Workspace::load(context)?;
    let run = compile::visit(&workspace, &preview)?;
    // A selection that names no node outright, such as a folder, shows all but its tests.
    let names_some = compile::named(&run).next().is_some();
    let is_shown = |it: &&Finished| match names_some {
        true => compile::is_named(context, &it.node),
        false => it.node.resource_type() != ResourceType::Test,
    };
    for finished in run.finished.iter().filter(is_shown) {
        let Some(rows) = &finished.rows else { continue };
        let heading = match finished.node.kind {
            NodeKind::SqlOperation => "Previewing inline node:".to_owned(),
            _ => format!("Previewing node '{}':", compile::versioned_name(&finished.node)),
        };
        let answer = Answer { kind: Kind("ShowNode", "Q041"), heading, key: "show" };
        answer.give(context, &finished.node, || table::text(rows), || table::json(rows));
    }
    Ok(run.close(Manner::Silent)?)
}

fn preview(worker: &Worker, finished: &mut Finished) -> Result<(), Diagnostic> {
    let Worker { node, session, workspace, .. } = worker;
    let context = workspace.context;
    // The tests that come along with a model would be run for nothing.
    if node.resource_type() == ResourceType::Test && !compile::is_named(context, node) {
        return Ok(());
    }
    let limit = usize::try_from(context.args.limit).ok();
    if node.resource_type() == ResourceType::Seed {
        finished.rows = Some(seed_rows(&Seed::read(node)?, limit));
        return Ok(());
    }
    let (templates, mut sql) = worker.compile(finished)?;
    if context.args.inline_direct.is_none() {
        let header = node.config.get("sql_header").cloned();
        let arguments = [sql.into(), header.into(), limit.into()].map(Argument::Json);
        sql = templates.call("get_show_sql", arguments.into())?;
        finished.result.compiled_code = Some(sql.clone());
    }
    let (response, rows) = finished.timed("execute", || session.fetch_user(&sql, limit))?;
    finished.answered(&response);
    finished.rows = Some(rows);
    Ok(())
}

/// A seed's rows as its file has them, loaded or not.
fn seed_rows(seed: &Seed, limit: Option<usize>) -> Table {
    let value = |column: &SeedColumn, row| match (column.cells.get(row), column.kind) {
        (None, _) => Value::Null,
        (Some(text), SeedType::Boolean) => Value::Bool(text == "true"),
        (Some(text), SeedType::Date | SeedType::Timestamp | SeedType::Text) => Value::Text(text.to_owned()),
        (Some(digits), _) => Value::Decimal(digits.to_owned()),
    };
    let rows = (0..seed.row_count()).take(limit.unwrap_or(usize::MAX));
    Table {
        columns: seed.columns.iter().map(|column| column.name.clone()).collect(),
        rows: rows.map(|row| seed.columns.iter().map(|column| value(column, row)).collect()).collect(),
    }
}
