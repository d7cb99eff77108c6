//! The named results of statements: `store_result`, `load_result`, and a seed's rows.

use std::sync::Arc;

use siltstone_adapters::materialize::{Action, TestStatus, test};
use siltstone_adapters::{Outcome, Response, Table, Value as Cell};
use siltstone_core::node::NodeKind;
use siltstone_core::seed::{Seed, SeedType};
use siltstone_core::{Diagnostic, ResourceType};

use super::objects::{Record, TableValue};
use super::{Scope, lock};
use crate::jinja::{self, Arg, Dict, Result, Value, bind, fail, raise};

/// The statement whose result is the node's.
const MAIN: &str = "main";

/// What a statement gave.
#[derive(Debug, Clone)]
pub(super) struct Stored {
    response: Value,
    table: Arc<TableValue>,
    /// All that a built-in materialization had to say, if this is its result.
    outcome: Option<Outcome>,
}

pub(super) fn response_value(response: &Response) -> Value {
    let dict = jinja::from_json(&serde_json::json!(response));
    let unset = [("code", Value::from(())), ("rows_affected", ().into()), ("query_id", ().into())];
    let attributes = unset.map(|(name, none)| (Value::from(name), none)).into_iter();
    Record::of(jinja::dict(attributes.chain(jinja::pairs(&dict).into_iter().flatten())))
        .with_dict(dict)
        .with_text(&response.message)
        .into()
}

pub(super) fn store_result(scope: &Arc<Scope>, args: &[Value]) -> Result<Value> {
    let [name, response, table] = bind("store_result", args, ["name", "response", "agate_table"])?;
    store(scope, &name, response.value()?.clone(), &table)
}

pub(super) fn store_raw_result(scope: &Arc<Scope>, args: &[Value]) -> Result<Value> {
    let [name, message, code, rows, table] =
        bind("store_raw_result", args, ["name", "message", "code", "rows_affected", "agate_table"])?;
    let text = |arg: &Arg| arg.optional().map(Value::to_string);
    let rows_affected = text(&rows).and_then(|rows| rows.parse().ok());
    let response = Response { code: text(&code), rows_affected, ..Response::new(text(&message).unwrap_or_default()) };
    store(scope, &name, response_value(&response), &table)
}

fn store(scope: &Scope, name: &Arg, response: Value, table: &Arg) -> Result<Value> {
    let given = table.optional().map(|it| it.downcast_object().ok_or_else(|| table.expected("a query's result")));
    let stored = Stored { response, table: given.transpose()?.unwrap_or_default(), outcome: None };
    lock(&scope.results).insert(name.value()?.to_string(), Some(stored));
    Ok("".into())
}

pub(super) fn load_result(scope: &Arc<Scope>, args: &[Value]) -> Result<Value> {
    let name = bind("load_result", args, ["name"])?[0].value()?.to_string();
    let mut results = lock(&scope.results);
    let Some(slot) = results.get_mut(&name) else { return Ok(().into()) };
    let stored = if name == MAIN { slot.clone() } else { slot.take() };
    let Stored { response, table, .. } = stored.ok_or_else(|| {
        fail(format!("The 'statement' result named '{name}' has already been loaded into a variable"))
    })?;
    Ok(Dict::lazy(move || [("response", response), ("data", table.matrix()), ("table", Value::from_dyn_object(table))]))
}

impl Scope {
    /// Makes what a built-in materialization did the result of `main`, for a post-hook or a wrapper to read.
    pub(crate) fn store_outcome(&self, outcome: Outcome) {
        let mut table = Table::default();
        if let Action::Tested(result) = &outcome.action {
            table.columns = ["failures", "should_warn", "should_error"].map(String::from).into();
            let verdicts = [result.status != TestStatus::Pass, result.status == TestStatus::Fail].map(Cell::Bool);
            table.rows = vec![[Cell::Int(result.failures.into())].into_iter().chain(verdicts).collect()];
        }
        let response = response_value(&outcome.response);
        let stored = Stored { response, table: Arc::new(table.into()), outcome: Some(outcome) };
        lock(&self.results).insert(MAIN.into(), Some(stored));
    }

    /// What a project's materialization did, as its `main` statement tells.
    pub(crate) fn outcome(&self) -> std::result::Result<Outcome, Diagnostic> {
        let main = lock(&self.results).remove(MAIN).flatten().ok_or_else(|| {
            Diagnostic::runtime("main is not being called during running model")
                .hint("A materialization must run its SQL inside {% call statement('main') %}.")
        })?;
        if let Some(outcome) = main.outcome {
            return Ok(outcome);
        }
        let attribute = |name| main.response.get_attr(name).ok().filter(|it| !it.is_none() && !it.is_undefined());
        let response = Response {
            code: attribute("code").map(|code| code.to_string()),
            rows_affected: attribute("rows_affected").and_then(|rows| rows.try_into().ok()),
            ..Response::new(main.response.to_string())
        };
        let action = match self.node.resource_type() {
            ResourceType::Test => Action::Tested(test::verdict(&self.node.config, &main.table.as_text())?),
            _ => Action::Built,
        };
        Ok(Outcome { response, action })
    }
}

pub(super) fn load_agate_table(scope: &Arc<Scope>, _: &[Value]) -> Result<Value> {
    let NodeKind::Seed { root_path } = &scope.node.kind else {
        return Err(fail(format!("can only load_agate_table for seeds (got a {})", scope.node.resource_type())));
    };
    let mut seed = Seed::read(&scope.node).map_err(raise)?;
    if scope.library.base.invocation.empty {
        seed.clear_rows();
    }
    let row =
        |row| seed.columns.iter().map(|it| it.cells.get(row).map_or(Cell::Null, |text| cell(it.kind, text))).collect();
    let columns = seed.columns.iter().map(|column| column.name.clone()).collect();
    let mut table = TableValue::from(Table { columns, rows: (0..seed.row_count()).map(row).collect() });
    table.path = Some(root_path.join(&scope.node.original_file_path));
    Ok(Value::from_object(table))
}

fn cell(kind: SeedType, text: &str) -> Cell {
    let typed = match kind {
        SeedType::Boolean => text.parse().ok().map(Cell::Bool),
        SeedType::Integer | SeedType::BigInteger => text.parse().ok().map(Cell::Int),
        SeedType::Float | SeedType::Decimal { .. } => Some(Cell::Decimal(text.into())),
        SeedType::Date => text.parse().ok().map(Cell::Date),
        SeedType::Timestamp => text.replace(' ', "T").parse().ok().map(Cell::Timestamp),
        _ => None,
    };
    typed.unwrap_or_else(|| Cell::Text(text.into()))
}
