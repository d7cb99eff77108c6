//! `_engine`: how the built-in macros reach the Rust that the built-in materializations are made of, so that each
//! piece of SQL is written once.

use std::sync::Arc;

use itertools::Itertools;
use siltstone_adapters::connection::Grant;
use siltstone_adapters::dialect::{Alter, Create, NewView};
use siltstone_adapters::materialize::{clone, test};
use siltstone_adapters::{Column, Dialect, Session, Strategy, names, steps};
use siltstone_core::{Json, RelationType};

use super::objects::{TableValue, columns_of, kind_of, name_of, relation_of};
use super::snapshot::SnapshotSteps;
use super::{RelationValue, Scope, columns_value};
use crate::compile::NodeRenderer;
use crate::jinja::{self, Arg, Object, ObjectRepr, Result, State, Value, bind, raise};

#[derive(Debug)]
pub(super) struct Engine(pub Arc<Scope>);

impl Object for Engine {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (key.as_str()? == "snapshot").then(|| Value::from_object(SnapshotSteps(self.0.clone())))
    }

    fn call_method(self: &Arc<Self>, _: &mut State, step: &str, args: &[Value]) -> Result<Value> {
        let scope = &self.0;
        match (step, scope.running()) {
            ("is_incremental", _) => scope.is_incremental().map(Value::from).map_err(raise),
            ("accepted_value", _) => {
                Ok(self.accepted_value(&jinja::to_str(bind(step, args, ["value"])?[0].value()?)?).into())
            }
            ("scratch", _) => self.scratch(args),
            ("table", _) => {
                let [names, rows] = bind(step, args, ["names", "rows"])?;
                TableValue::of(names.value()?, rows.value()?).map(Value::from_object)
            }
            ("default_strategy", _) => Ok(scope.dialect().capabilities().default_strategy.to_string().into()),
            ("can_clone", _) => Ok(scope
                .dialect()
                .clone_table(&scope.node.relation, &scope.node.relation, &scope.node.config)
                .is_some()
                .into()),
            (_, None) => Ok("".into()),
            (_, Some(running)) if step.ends_with("_sql") => self.sql(&running.session, step, args).map(Value::from),
            (_, Some(running)) => self.run(&running.session, step, args),
        }
    }
}

impl Engine {
    /// dbt pastes a value between quotes, so projects hold both `O'Brien`, which fails there, and `O''Brien`.
    fn accepted_value(&self, text: &str) -> String {
        let is_escaped = !text.replace("''", "").replace("\\'", "").contains('\'');
        if is_escaped { format!("'{text}'") } else { self.0.dialect().literal(text) }
    }

    /// A relation for work in progress, named after another.
    fn scratch(&self, args: &[Value]) -> Result<Value> {
        let [base, suffix, temporary] = bind("scratch", args, ["base_relation", "suffix", "temporary"])?;
        let (base, dialect) = (relation_of(&base)?, self.0.dialect());
        let name = names::scratch(dialect, &base.name, &suffix.value()?.to_string());
        let is_bare = temporary.flag(false) && dialect.capabilities().temporary_tables;
        let name = if is_bare { names::unqualified(&name) } else { name };
        Ok(RelationValue::new(&self.0.library.warehouse, name, base.kind).into())
    }

    /// The steps that give SQL.
    fn sql(&self, session: &Session, step: &str, args: &[Value]) -> Result<String> {
        let (node, dialect, templates) = (&self.0.node, session.dialect(), NodeRenderer::of(&self.0));
        let sql = match step {
            "create_table_sql" => {
                let [temporary, relation, sql] = bind(step, args, ["temporary", "relation", "sql"])?;
                steps::create_table_as(
                    session,
                    node,
                    &templates,
                    temporary.flag(false),
                    &name_of(&relation)?,
                    &text(&sql)?,
                )
            }
            "create_view_sql" => {
                let [relation, sql] = bind(step, args, ["relation", "sql"])?;
                steps::create_view_as(session, node, &name_of(&relation)?, &text(&sql)?)
            }
            "load_sql" => {
                let [strategy, target, source, key, columns, predicates] =
                    bind(step, args, ["strategy", "target", "source", "unique_key", "dest_columns", "predicates"])?;
                let strategy: Strategy = strategy.str()?.parse().map_err(raise)?;
                let key = key.optional().filter(|key| key.is_true()).map(jinja::to_json).transpose()?;
                let (target, columns, predicates) = (name_of(&target)?, columns_of(&columns)?, texts(&predicates)?);
                let source = text(&source)?;
                steps::strategy_sql(
                    session,
                    &node.config,
                    strategy,
                    &target,
                    &source,
                    key.as_ref(),
                    &columns,
                    &predicates,
                )
            }
            "test_sql" => {
                let [sql, fail_calc, warn_if, error_if, limit] =
                    bind(step, args, ["main_sql", "fail_calc", "warn_if", "error_if", "limit"])?;
                let limit = limit.optional().map(Value::to_string);
                Ok(test::test_sql(
                    &text(&sql)?,
                    &text(&fail_calc)?,
                    &text(&warn_if)?,
                    &text(&error_if)?,
                    limit.as_deref(),
                ))
            }
            "definition_sql" => {
                steps::table_definition(session, node, &templates).map(|table| format!("({})", table.items.join(",\n")))
            }
            "clone_sql" => {
                let [table, original] = bind(step, args, ["this_relation", "defer_relation"])?;
                clone::statement(dialect, &name_of(&table)?, &name_of(&original)?, &node.config)
            }
            "drop_sql" => {
                let [relation] = bind(step, args, ["relation"])?;
                Ok(dialect.drop_relation(&name_of(&relation)?, said_kind(&relation)))
            }
            "rename_sql" => {
                let [relation, name] = bind(step, args, ["relation", "new_name"])?;
                let from = name_of(&relation)?;
                Ok(dialect.rename(&from, &from.sibling(name.str()?), said_kind(&relation)))
            }
            "comment_sql" => {
                let [relation, comment, column] = bind(step, args, ["relation", "comment", "column"])?;
                Ok(dialect.comment(
                    &name_of(&relation)?,
                    kind_of(session, &relation)?,
                    column.optional_str()?,
                    &text(&comment)?,
                ))
            }
            "materialized_view_sql" => {
                let [relation, sql] = bind(step, args, ["relation", "sql"])?;
                let (relation, sql) = (&name_of(&relation)?, &text(&sql)?);
                dialect.create_materialized_view(&NewView { relation, create: Create::New, sql, config: &node.config })
            }
            "refresh_sql" => Ok(dialect.refresh_materialized_view(&name_of(&bind(step, args, ["relation"])?[0])?)),
            "grant_sql" | "revoke_sql" => {
                let [relation, privilege, grantees] = bind(step, args, ["relation", "privilege", "grantees"])?;
                let (name, kind, privilege) = (name_of(&relation)?, kind_of(session, &relation)?, text(&privilege)?);
                let grants =
                    texts(&grantees)?.into_iter().map(|grantee| Grant { privilege: privilege.clone(), grantee });
                let spell = if step == "grant_sql" { Dialect::grant } else { Dialect::revoke };
                Ok(grants.map(|grant| spell(dialect, &name, kind, &grant)).join(";\n"))
            }
            "index_sql" => {
                let [relation, index] = bind(step, args, ["relation", "index"])?;
                let mut config = siltstone_core::Config::default();
                config.set("indexes", vec![jinja::to_json(index.value()?)?]);
                dialect.after_create(&name_of(&relation)?, &config).map(|statements| statements.join(";\n"))
            }
            _ => return Err(jinja::unknown_method()),
        };
        sql.map_err(raise)
    }

    /// The steps that act on the warehouse.
    fn run(&self, session: &Session, step: &str, args: &[Value]) -> Result<Value> {
        let node = &self.0.node;
        let done = match step {
            "materialize" => return self.materialize(bind(step, args, ["name"])?[0].str()?),
            "materialize_node" => {
                let [id, name] = bind(step, args, ["unique_id", "name"])?;
                let (other, name) = (self.0.second().run.manifest.nodes.get(id.str()?), name.str()?);
                other
                    .map_or(Ok(()), |node| NodeRenderer::of(&self.0.fresh(node, None)).run_built_in(name, "").map(drop))
            }
            "process_schema_changes" => {
                let [policy, source, target] =
                    bind(step, args, ["on_schema_change", "source_relation", "target_relation"])?;
                let columns =
                    steps::process_schema_changes(session, policy.str()?, &name_of(&source)?, &name_of(&target)?);
                return columns.map(|columns| columns_value(session.warehouse(), &columns)).map_err(raise);
            }
            "assert_columns" => steps::assert_columns_equivalent(session, node, &text(&bind(step, args, ["sql"])?[0])?),
            "persist_docs" => {
                let [relation, whole, columns] = bind(step, args, ["relation", "for_relation", "for_columns"])?;
                let (name, kind) = (name_of(&relation)?, kind_of(session, &relation)?);
                steps::persist_docs(session, node, &name, kind, whole.flag(true), columns.flag(true))
            }
            "apply_grants" => {
                let [relation, grants, revoke] = bind(step, args, ["relation", "grant_config", "should_revoke"])?;
                let grants = grants.optional().map_or(Ok(Json::Null), jinja::to_json)?;
                steps::apply_grants(
                    session,
                    &name_of(&relation)?,
                    kind_of(session, &relation)?,
                    &grants,
                    revoke.flag(true),
                )
            }
            "alter" => {
                let [relation, added, dropped, retyped] = bind(step, args, ["relation", "add", "drop", "retype"])?;
                let changes = |columns: &Arg, change: fn(Column) -> Alter| {
                    Result::Ok(columns_of(columns)?.into_iter().map(change))
                };
                let changes = changes(&added, Alter::Add)?
                    .chain(changes(&dropped, Alter::Drop)?)
                    .chain(changes(&retyped, Alter::Retype)?);
                let table = name_of(&relation)?;
                let mut statements = changes.flat_map(|change| session.dialect().alter(&table, &change));
                statements.try_for_each(|sql| session.execute(&sql).map(drop))
            }
            _ => return Err(jinja::unknown_method()),
        };
        done.map(|()| "".into()).map_err(raise)
    }

    /// Runs a whole built-in materialization from inside a project's own.
    fn materialize(&self, name: &str) -> Result<Value> {
        let sql = self.0.assigned("sql").map(|sql| sql.to_string()).unwrap_or_default();
        self.0.store_outcome(NodeRenderer::of(&self.0).run_built_in(name, &sql).map_err(raise)?);
        Ok(jinja::dict([("relations", jinja::list(self.0.node.is_refable().then(|| self.0.this())))]))
    }
}

fn said_kind(relation: &Arg) -> RelationType {
    relation_of(relation).ok().and_then(|relation| relation.kind).unwrap_or(RelationType::Table)
}

pub(super) fn text(arg: &Arg) -> Result<String> {
    Ok(jinja::to_str(arg.value()?)?.into_owned())
}

/// One string or a list of them.
pub(super) fn texts(arg: &Arg) -> Result<Vec<String>> {
    Ok(match arg.optional() {
        None => Vec::new(),
        Some(one) if one.as_str().is_some() => vec![one.to_string()],
        Some(many) => jinja::iterate(many)?.map(|item| item.to_string()).collect_vec(),
    })
}
