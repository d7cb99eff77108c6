//! `adapter`: what a template can ask of the warehouse. In the first pass, each question has an empty answer.

use std::sync::Arc;

use itertools::Itertools;
use siltstone_adapters::{Listed, Response, Session, Table, bindings, names, steps};
use siltstone_core::{Diagnostic, Json, Relation, RelationType};

use super::{
    ColumnClass, RelationClass, RelationValue, TableValue, bound_method, columns_value, name_of, relation_of,
    runtime_config,
};
use crate::context::results::response_value;
use crate::context::snapshot;
use crate::context::{Scope, macros};
use crate::jinja::{self, Arg, Object, ObjectRepr, Result, State, Value, ValueKind, bind, fail, raise};

/// Those that need no connection.
const PURE: &str = "dispatch type quote quote_as_configured quote_seed_column escape_sql_string convert_type \
    date_function warn_once valid_incremental_strategies get_incremental_strategy_macro standardize_grants_dict \
    get_hard_deletes_behavior verify_database cache_added cache_dropped cache_renamed";
const LISTS: &str = "get_columns_in_relation get_columns_in_table get_missing_columns get_column_schema_from_query \
    list_schemas list_relations list_relations_without_caching";
const OTHERS: &str = "execute add_query commit get_relation already_exists check_schema_exists create_schema \
    drop_schema drop_relation truncate_relation rename_relation expand_target_column_types valid_snapshot_target \
    assert_valid_snapshot_target_given_strategy";

#[derive(Debug)]
pub(in crate::context) struct Adapter(pub Arc<Scope>);

impl Object for Adapter {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let library = &self.0.library;
        match key.as_str()? {
            "Relation" => Some(RelationClass::value(library)),
            "Column" => Some(ColumnClass::value(library)),
            "config" => Some(runtime_config(library)),
            "behavior" => Some(Value::from_object(Behavior(self.0.clone()))),
            name => (([PURE, LISTS, OTHERS].into_iter()).find_map(|methods| bound_method(self, methods, name)))
                .or_else(|| self.0.warehouse_method(name)),
        }
    }

    fn call_method(self: &Arc<Self>, state: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        let is_in = |methods: &str| methods.split(' ').contains(&method);
        let may_query = self.0.library.base.invocation.args.get("introspect") != Some(&Json::Bool(false));
        match self.0.running() {
            _ if is_in(PURE) => self.answer(method, args),
            _ if let Some(own) = self.0.warehouse_method(method) => own.call(state, args),
            Some(_) if !may_query && (is_in(LISTS) || matches!(method, "execute" | "add_query")) => {
                Err(fail("This template queries the warehouse, which --no-introspect forbids"))
            }
            Some(running) if is_in(LISTS) => self.list(&running.session, method, args),
            Some(running) => self.act(&running.session, method, args),
            None if is_in(LISTS) => Ok(jinja::list::<Value>([])),
            None => match method {
                "execute" | "add_query" => Ok(answer_pair(&Response::default(), Table::default())),
                "already_exists" | "check_schema_exists" => Ok(false.into()),
                _ if is_in(OTHERS) => Ok(().into()),
                _ => Err(jinja::unknown_method()),
            },
        }
    }
}

impl Adapter {
    fn answer(&self, method: &str, args: &[Value]) -> Result<Value> {
        let dialect = self.0.dialect();
        let quote_if = |is_quoted, name: &Arg| {
            let name = jinja::to_str(name.value()?)?;
            Ok(if is_quoted { dialect.quote(&name).into() } else { Value::from(&*name) })
        };
        Ok(match method {
            "dispatch" => macros::dispatch(&self.0, args)?,
            "type" => dialect.name().into(),
            "quote" => return quote_if(true, &bind(method, args, ["identifier"])?[0]),
            "quote_seed_column" => {
                let [column, setting] = bind(method, args, ["column", "quote_config"])?;
                return quote_if(setting.optional().is_none_or(Value::is_true), &column);
            }
            "quote_as_configured" => {
                let ([name, part], quoting) =
                    (bind(method, args, ["identifier", "quote_key"])?, self.0.library.quoting());
                let parts =
                    [("database", quoting.database), ("schema", quoting.schema), ("identifier", quoting.identifier)];
                return quote_if(parts.contains(&(part.str()?, true)), &name);
            }
            "escape_sql_string" => bind(method, args, ["value"])?[0].value()?.to_string().replace('\'', "''").into(),
            "convert_type" => {
                let [table, index] = bind(method, args, ["agate_table", "col_idx"])?;
                let rows =
                    table.value()?.downcast_object_ref::<TableValue>().ok_or_else(|| table.expected("a table"))?;
                dialect.type_name(rows.type_of(index.int()?.try_into().unwrap_or(usize::MAX))).into()
            }
            "get_hard_deletes_behavior" => snapshot::hard_deletes(&self.0)?,
            "date_function" => "current_timestamp".into(),
            "warn_once" => {
                self.0.events().notice(bind(method, args, ["msg"])?[0].value()?.to_string());
                ().into()
            }
            "valid_incremental_strategies" => {
                jinja::list(dialect.capabilities().strategies.iter().map(|it| it.to_string()))
            }
            "get_incremental_strategy_macro" => {
                let [_, strategy] = bind(method, args, ["model_context", "strategy"])?;
                let name = format!("get_incremental_{}_sql", strategy.str()?.replace('+', "_"));
                let missing =
                    || fail(format!("dbt could not find an incremental strategy macro with the name \"{name}\""));
                self.0.get_value_by_str(&name).ok_or_else(missing)?
            }
            "standardize_grants_dict" => {
                let rows = jinja::iterate(bind(method, args, ["grants_table"])?[0].value()?)?;
                let grants = rows.map(|row| Ok((row.get_attr("privilege_type")?, row.get_attr("grantee")?)));
                let grants = grants.collect::<Result<Vec<_>>>()?.into_iter().into_group_map();
                jinja::dict(grants.into_iter().sorted().map(|(privilege, grantees)| (privilege, jinja::list(grantees))))
            }
            // The session sees every statement, and keeps the catalog true by itself.
            _ => "".into(),
        })
    }

    fn list(&self, session: &Session, method: &str, args: &[Value]) -> Result<Value> {
        let columns = |relation: &Arg| {
            let relation = relation_of(relation)?;
            match &relation.location {
                Some(location) => session.describe(&format!("select * from {location}")),
                None => session.columns(&relation.visible()),
            }
            .map_err(raise)
        };
        let relations = |schema: &Relation, listed: std::result::Result<Vec<Listed>, Diagnostic>| {
            Ok(jinja::list(listed.map_err(raise)?.iter().map(|listed| existing(session, schema, listed))))
        };
        let found = match method {
            "get_columns_in_relation" => columns(&bind(method, args, ["relation"])?[0])?,
            "get_columns_in_table" => {
                let [schema, identifier] = bind(method, args, ["schema", "identifier"])?;
                session.columns(&self.named(None, &schema, Some(&identifier))).map_err(raise)?
            }
            "get_missing_columns" => {
                let [from, to] = bind(method, args, ["from_relation", "to_relation"])?;
                let (case, present) = (session.capabilities().case, columns(&to)?);
                columns(&from)?
                    .into_iter()
                    .filter(|it| names::find_column(case, &present, &it.name, true).is_none())
                    .collect()
            }
            "get_column_schema_from_query" => {
                session.describe(bind(method, args, ["sql"])?[0].str()?).map_err(raise)?
            }
            "list_schemas" => {
                let [database] = bind(method, args, ["database"])?;
                let database = database.optional_str()?.map(|name| name.trim_matches(['"', '`']));
                return Ok(jinja::list(session.schemas(database).map_err(raise)?));
            }
            "list_relations" => {
                let [database, schema] = bind(method, args, ["database", "schema"])?;
                let schema = self.named(Some(&database), &schema, None);
                return relations(&schema, session.relations(&schema));
            }
            _ => {
                let schema = relation_of(&bind(method, args, ["schema_relation"])?[0])?.name.without_identifier();
                return relations(&schema, session.relations_uncached(&schema));
            }
        };
        Ok(columns_value(session.warehouse(), &found))
    }

    fn act(&self, session: &Session, method: &str, args: &[Value]) -> Result<Value> {
        let only = || name_of(&bind(method, args, ["relation"])?[0]);
        let done = match method {
            "valid_snapshot_target" | "assert_valid_snapshot_target_given_strategy" => {
                return snapshot::assert_valid_target(&self.0, session, args).map(|()| "".into());
            }
            "execute" => {
                let [sql, begin, fetch, limit] = bind(method, args, ["sql", "auto_begin", "fetch", "limit"])?;
                let limit = limit.optional().and_then(Value::as_usize);
                return execute(
                    session,
                    &jinja::to_str(sql.value()?)?,
                    begin.flag(false),
                    fetch.flag(false).then_some(limit),
                );
            }
            "add_query" => {
                let [sql, begin, values, _] = bind(method, args, ["sql", "auto_begin", "bindings", "abridge_sql_log"])?;
                return execute(session, &with_bindings(session, sql.str()?, &values)?, begin.flag(true), None);
            }
            "get_relation" => {
                let [database, schema, identifier] = bind(method, args, ["database", "schema", "identifier"])?;
                return self.get_relation(session, &self.named(Some(&database), &schema, Some(&identifier)));
            }
            "already_exists" => {
                let [schema, name] = bind(method, args, ["schema", "name"])?;
                return Ok(self.get_relation(session, &self.named(None, &schema, Some(&name)))?.is_true().into());
            }
            "check_schema_exists" => {
                let [database, schema] = bind(method, args, ["database", "schema"])?;
                let (case, wanted) = (session.capabilities().case, self.named(Some(&database), &schema, None));
                let name = case.fold(wanted.schema.as_deref().unwrap_or_default(), wanted.quoting.schema);
                let schemas = session.schemas(wanted.database.as_deref()).map_err(raise)?;
                return Ok(schemas.iter().any(|schema| case.fold(schema, true) == name).into());
            }
            "commit" => session.commit(),
            "create_schema" => session.create_schema(&only()?).and_then(|()| session.commit()),
            "drop_schema" => session.drop_schema(&only()?).and_then(|()| session.commit()),
            "truncate_relation" => {
                let table = only()?;
                session.begin_ddl().and_then(|()| session.truncate(&table))
            }
            "drop_relation" => {
                let [relation] = bind(method, args, ["relation"])?;
                bindings::drop_relation(session, &name_of(&relation)?, kind_of(session, &relation)?)
            }
            "rename_relation" => {
                let [from, to] = bind(method, args, ["from_relation", "to_relation"])?;
                let (kind, from, to) = (kind_of(session, &from)?, name_of(&from)?, name_of(&to)?);
                session.begin_ddl().and_then(|()| session.rename_relation(&from, &to, kind))
            }
            "expand_target_column_types" => {
                let [from, to] = bind(method, args, ["from_relation", "to_relation"])?;
                steps::expand_column_types(session, &name_of(&from)?, &name_of(&to)?)
            }
            _ => return Err(jinja::unknown_method()),
        };
        done.map(|()| ().into()).map_err(raise)
    }

    /// A name given part by part. With no database, it is in the target's.
    fn named(&self, database: Option<&Arg>, schema: &Arg, identifier: Option<&Arg>) -> Relation {
        let text = |arg: Option<&Arg>| arg.and_then(Arg::optional).map(Value::to_string);
        let library = &self.0.library;
        let database = text(database).or_else(|| Some(library.warehouse.target().database.clone()));
        Relation { database, schema: text(Some(schema)), identifier: text(identifier), quoting: library.quoting() }
    }

    fn get_relation(&self, session: &Session, name: &Relation) -> Result<Value> {
        if name.schema.is_none() || name.identifier.is_none() {
            return Ok(().into());
        }
        Ok(session.relation(name).map_err(raise)?.map(|listed| existing(session, name, &listed)).into())
    }
}

fn existing(session: &Session, schema: &Relation, listed: &Listed) -> RelationValue {
    RelationValue::new(session.warehouse(), names::listed(schema, &listed.name), Some(listed.kind))
}

/// What a relation really is, or else what the template takes it for.
pub(in crate::context) fn kind_of(session: &Session, relation: &Arg) -> Result<RelationType> {
    let (name, said) = (name_of(relation)?, relation_of(relation).ok().and_then(|relation| relation.kind));
    let listed = if name.schema.is_some() { session.kind_of(&name).map_err(raise)? } else { None };
    Ok(listed.or(said).unwrap_or(RelationType::Table))
}

/// `fetch` is `None` for no rows, and else the limit on them.
fn execute(session: &Session, sql: &str, begins: bool, fetch: Option<Option<usize>>) -> Result<Value> {
    let run = || {
        if begins {
            session.begin_ddl()?;
        }
        match fetch {
            Some(limit) => session.fetch_user(sql, limit),
            None => Ok((session.execute_user(sql)?, Table::default())),
        }
    };
    run().map(|(response, table)| answer_pair(&response, table)).map_err(raise)
}

fn answer_pair(response: &Response, table: Table) -> Value {
    jinja::tuple([response_value(response), Value::from_object(TableValue::from(table))])
}

/// Puts a literal in the place of each `%s` or `?` that is not itself inside quotes.
fn with_bindings(session: &Session, sql: &str, bindings: &Arg) -> Result<String> {
    let Some(bindings) = bindings.optional() else { return Ok(sql.to_owned()) };
    let mut literals = jinja::iterate(bindings)?.map(|value| match value.kind() {
        ValueKind::None | ValueKind::Undefined => "null".to_owned(),
        ValueKind::Bool | ValueKind::Number => value.to_string(),
        _ => session.dialect().literal(&value.to_string()),
    });
    let (mut filled, mut quote, mut rest) = (String::new(), None, sql);
    while let Some(c) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("%s").or_else(|| rest.strip_prefix('?')).filter(|_| quote.is_none()) {
            filled += &literals.next().ok_or_else(|| fail("add_query() has more placeholders than bindings"))?;
            rest = after;
            continue;
        }
        if matches!(c, '\'' | '"') && quote.is_none_or(|open| open == c) {
            quote = quote.xor(Some(c));
        }
        filled.push(c);
        rest = &rest[c.len_utf8()..];
    }
    Ok(filled)
}

/// `adapter.behavior`, whose attributes are the project's flags.
#[derive(Debug)]
struct Behavior(Arc<Scope>);

impl Object for Behavior {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(Value::from_object(Flag(self.0.library.projects.root.flag(key.as_str()?))))
    }
}

#[derive(Debug)]
struct Flag(bool);

impl Object for Flag {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        matches!(key.as_str()?, "no_warn" | "setting").then_some(self.0.into())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.0
    }
}
