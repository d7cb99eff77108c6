//! `_engine.snapshot`: how the snapshot macros reach the Rust that the built-in snapshot is made of.

use std::sync::Arc;

use siltstone_adapters::materialize::snapshot::apply::Apply;
use siltstone_adapters::materialize::snapshot::changes::{self, Changes, Currents, Deletion};
use siltstone_adapters::materialize::snapshot::checks;
use siltstone_adapters::materialize::snapshot::settings::{HardDeletes, Meta};
use siltstone_adapters::materialize::snapshot::strategy::{Checked, SnapshotStrategy, Strategies, hash_arguments};
use siltstone_adapters::strategy::{self, Key};
use siltstone_adapters::{Column, Session, names};
use siltstone_core::{Diagnostic, Json};

use super::Scope;
use super::objects::name_of;
use super::steps::{text, texts};
use crate::compile::NodeRenderer;
use crate::jinja::{self, Arg, Object, ObjectRepr, Result, State, Value, bind, raise};

#[derive(Debug)]
pub(super) struct SnapshotSteps(pub Arc<Scope>);

impl Object for SnapshotSteps {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call_method(self: &Arc<Self>, _: &mut State, step: &str, args: &[Value]) -> Result<Value> {
        let dialect = self.0.dialect();
        match (step, self.0.running()) {
            ("time", _) => Ok(dialect.snapshot_time(Some(bind(step, args, ["now"])?[0].str()?)).into()),
            ("hash", _) => {
                let arguments = texts(&bind(step, args, ["args"])?[0])?;
                Ok(hash_arguments(dialect, &arguments.iter().map(String::as_str).collect::<Vec<_>>()).into())
            }
            (_, None) => Ok("".into()),
            (_, Some(running)) => {
                let (session, templates) = (&running.session, &NodeRenderer::of(&self.0));
                let strategies = Strategies { session, templates, config: &self.0.node.config };
                self.step(&strategies, &Meta::read(strategies.config).map_err(raise)?, step, args)
            }
        }
    }
}

impl SnapshotSteps {
    fn step(&self, strategies: &Strategies, meta: &Meta, step: &str, args: &[Value]) -> Result<Value> {
        let dialect = self.0.dialect();
        let value = match step {
            "timestamp" | "check" => {
                let [stored, source] = bind(step, args, ["snapshotted_rel", "current_rel"])?;
                let strategy = match step {
                    "timestamp" => strategies.timestamp(stored.str()?, source.str()?),
                    _ => {
                        let checked = self.checked(strategies, strategies.config.get("check_cols")).map_err(raise)?;
                        strategies.check(stored.str()?, source.str()?, &checked)
                    }
                };
                strategy.map(|strategy| jinja::from_json(&strategy.to_json()))
            }
            "checked" => {
                let check_cols = jinja::to_json(bind(step, args, ["check_cols"])?[0].value()?)?;
                let checked = self.checked(strategies, Some(&check_cols));
                checked.map(|it| jinja::list([it.is_any_new.into(), jinja::list(it.stored)]))
            }
            "open_end" => Ok(meta.open_end(&strategy_of(&bind(step, args, ["strategy"])?[0])?.updated_at).into()),
            "versions" => {
                let [strategy, sql] = bind(step, args, ["strategy", "sql"])?;
                Ok(changes::versions(meta, &strategy_of(&strategy)?, &changes::subquery(&text(&sql)?)).into())
            }
            "changes" => return self.changes(strategies, meta, args),
            "apply" => {
                let [table, changes, columns] = bind(step, args, ["target", "source", "insert_cols"])?;
                let column = |name: String| Column::new(names::identifier(&name).map_or(name, |(bare, _)| bare), "");
                let columns: Vec<_> = texts(&columns)?.into_iter().map(column).collect();
                let (table, changes) = (&name_of(&table)?, &text(&changes)?);
                let apply = Apply { meta, table, changes, columns: &columns, key: &Key::default() };
                Ok(strategy::script(&apply.statements(dialect)).into())
            }
            "compare_times" => {
                let source = changes::subquery(&text(&bind(step, args, ["sql"])?[0])?);
                checks::times_are_alike(strategies, &meta.updated_at, &source, |sql| sql).map(|()| "".into())
            }
            _ => return Err(jinja::unknown_method()),
        };
        value.map_err(raise)
    }

    fn checked(&self, strategies: &Strategies, check_cols: Option<&Json>) -> siltstone_adapters::Result<Checked> {
        let sql = self.0.assigned("sql").map(|sql| sql.to_string()).unwrap_or_default();
        let session = strategies.session;
        strategies.checked(check_cols, &session.describe(&sql)?, &session.columns(&self.0.node.relation)?)
    }

    fn changes(&self, strategies: &Strategies, meta: &Meta, args: &[Value]) -> Result<Value> {
        let [strategy, sql, table] = bind("changes", args, ["strategy", "source_sql", "target_relation"])?;
        let (session, strategy, table) = (strategies.session, &strategy_of(&strategy)?, &name_of(&table)?);
        let source = &changes::subquery(&text(&sql)?);
        let (versions, dated) = (&changes::versions(meta, strategy, source), &changes::dated(meta, strategy, source));
        let sql = || {
            let (key, columns) = (&Key::parse(Some(&strategy.unique_key))?, &session.describe(versions)?);
            let stored = session.columns_of_existing(table)?;
            // These rows are not checked against the table's types here, so they must keep their own.
            let uncut = |stored: Column| {
                names::find_column(session.capabilities().case, columns, &stored.name, true).cloned().unwrap_or(stored)
            };
            let stored = &stored.into_iter().map(uncut).collect::<Vec<_>>();
            let changes = Changes {
                is_staged: false,
                dialect: session.dialect(),
                meta,
                strategy,
                key,
                table,
                stored,
                dated,
                columns,
            };
            Ok::<_, Diagnostic>(
                changes.all(Currents::Several, Deletion::new(strategies, meta, strategy.hard_deletes)?.as_ref()),
            )
        };
        sql().map(Value::from).map_err(raise)
    }
}

/// `adapter.valid_snapshot_target` and `adapter.assert_valid_snapshot_target_given_strategy`.
pub(super) fn assert_valid_target(scope: &Scope, session: &Session, args: &[Value]) -> Result<()> {
    let [table, _, strategy] = bind("valid_snapshot_target", args, ["relation", "column_names", "strategy"])?;
    let hard_deletes =
        if strategy.optional().is_some() { strategy_of(&strategy)?.hard_deletes } else { HardDeletes::Ignore };
    let stored = session.columns(&name_of(&table)?).map_err(raise)?;
    Meta::read(&scope.node.config)
        .and_then(|meta| checks::is_snapshot(session, &meta, hard_deletes, &stored))
        .map_err(raise)
}

/// `adapter.get_hard_deletes_behavior`.
pub(super) fn hard_deletes(scope: &Scope) -> Result<Value> {
    HardDeletes::read(&scope.node.config).map(|mode| jinja::from_json(&serde_json::json!(mode))).map_err(raise)
}

/// `config.get('snapshot_table_column_names')`.
pub(super) fn column_names(scope: &Scope) -> Result<Value> {
    let Meta { scd_id, updated_at, valid_from, valid_to, is_deleted, .. } =
        Meta::read(&scope.node.config).map_err(raise)?;
    Ok(jinja::dict([
        ("dbt_valid_from", valid_from),
        ("dbt_valid_to", valid_to),
        ("dbt_scd_id", scd_id),
        ("dbt_updated_at", updated_at),
        ("dbt_is_deleted", is_deleted),
    ]))
}

/// `api.Relation.scd_args`.
pub(super) fn scd_args(args: &[Value]) -> Result<Value> {
    let [key, updated_at] = bind("scd_args", args, ["primary_key", "updated_at"])?;
    Ok(jinja::list(texts(&key)?.into_iter().chain([text(&updated_at)?])))
}

fn strategy_of(dict: &Arg) -> Result<SnapshotStrategy> {
    SnapshotStrategy::from_json(&jinja::to_json(dict.value()?)?).map_err(raise)
}
