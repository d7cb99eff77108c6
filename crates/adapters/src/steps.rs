//! The steps of the built-in materializations, one by one, for the macros that carry dbt's names for them.

use siltstone_core::{Config, Json, Node, Relation};

use crate::capabilities::Transactions;
pub use crate::contract::{assert_columns_equivalent, table_definition};
use crate::dialect::{Create, NewTable, NewView};
pub use crate::docs::persist_docs;
pub use crate::grants::apply_grants;
pub use crate::materialize::test::test_sql;
use crate::schema_change::{Policy, Reconciliation};
use crate::strategy::{self, Key, Load};
use crate::{Column, Result, Session, Strategy, Templates, names};

/// `create_table_as`: the script that makes a table of a query, with the node's header and contract.
pub fn create_table_as(
    session: &Session,
    node: &Node,
    templates: &dyn Templates,
    temporary: bool,
    relation: &Relation,
    sql: &str,
) -> Result<String> {
    let is_enforced = node.config.has_contract();
    if is_enforced {
        assert_columns_equivalent(session, node, sql)?;
    }
    let definition = (is_enforced && !temporary).then(|| table_definition(session, node, templates)).transpose()?;
    let (bare, no_settings) = (names::unqualified(relation), Config::default());
    let (relation, create, config) = match (temporary, session.capabilities().temporary_tables) {
        (true, true) => (&bare, Create::Temporary, &no_settings),
        (true, false) => (relation, create(session), &no_settings),
        (false, _) => (relation, create(session), &node.config),
    };
    let table = NewTable { relation, create, sql: Some(sql), definition: definition.as_ref(), config };
    Ok(with_header(node, &session.dialect().create_table(&table)?.join(";\n")))
}

/// `create_view_as`.
pub fn create_view_as(session: &Session, node: &Node, relation: &Relation, sql: &str) -> Result<String> {
    if node.config.has_contract() {
        assert_columns_equivalent(session, node, sql)?;
    }
    let view = NewView { relation, create: create(session), sql, config: &node.config };
    Ok(with_header(node, &session.dialect().create_view(&view)?))
}

/// `get_merge_sql` and its kin: the script that loads `source` into `target`.
#[expect(clippy::too_many_arguments, reason = "these are the macros' own arguments")]
pub fn strategy_sql(
    session: &Session,
    config: &Config,
    strategy: Strategy,
    target: &Relation,
    source: &str,
    unique_key: Option<&Json>,
    columns: &[Column],
    predicates: &[String],
) -> Result<String> {
    let load =
        Load { strategy, target, source, displaced: None, columns, key: &Key::parse(unique_key)?, predicates, config };
    Ok(strategy::script(&session.dialect().load(&load)?))
}

/// `process_schema_changes`: applies an `on_schema_change` policy, for the columns to write. Under `ignore` there
/// are none, and the caller takes the table's.
pub fn process_schema_changes(
    session: &Session,
    policy: &str,
    source: &Relation,
    target: &Relation,
) -> Result<Vec<Column>> {
    match Policy::parse(policy)? {
        Policy::Ignore => Ok(Vec::new()),
        policy => Reconciliation::new(session, source, target)?.follow(policy)?.apply(),
    }
}

/// `adapter.expand_target_column_types`: lengthens the text columns of `to` that are shorter than those of `from`.
pub fn expand_column_types(session: &Session, from: &Relation, to: &Relation) -> Result<()> {
    Reconciliation::new(session, from, to)?.expand().apply().map(drop)
}

/// Where DDL cannot be rolled back, materializations written for dbt count on these macros to replace a relation.
fn create(session: &Session) -> Create {
    let capabilities = session.capabilities();
    if capabilities.create_or_replace && capabilities.transactions != Transactions::Full {
        Create::OrReplace
    } else {
        Create::New
    }
}

fn with_header(node: &Node, sql: &str) -> String {
    format!("{}\n{sql};\n", node.config.str("sql_header").unwrap_or_default())
}
