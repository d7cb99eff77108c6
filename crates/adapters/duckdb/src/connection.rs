//! Opening a DuckDB database, and talking to it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use siltstone_adapters::connection::{Canceller, Dependent, Rows};
use siltstone_adapters::{Column, Connection, Dialect, Error, Listed, Response, Table, Value, names, split};
use siltstone_core::relation::Quoting;
use siltstone_core::{Relation, RelationType, secret};

use crate::dialect::TEXT;
use crate::hidden_rows::HiddenRows;
use crate::profile::Profile;
use crate::{load, sift, values};

/// Opens the profile's database, with its extensions, secrets and attachments.
pub fn open(profile: &Profile) -> Result<duckdb::Connection, Error> {
    let connect = || {
        let with = |config: duckdb::Config, (name, value): &(String, String)| config.with(name, value);
        duckdb::Connection::open_with_flags(
            &profile.path,
            profile.options.iter().try_fold(duckdb::Config::default(), with)?,
        )
    };
    let database =
        retrying(profile.retries.connect_attempts, connect).map_err(|error| unopened(&profile.path, &error))?;
    set_up(&database, &profile.database_setup)?;
    Ok(database)
}

fn set_up(connection: &duckdb::Connection, statements: &[(&str, String)]) -> Result<(), Error> {
    statements.iter().try_for_each(|(field, sql)| {
        connection.execute_batch(sql).map_err(|error| unopened(&format!("the profile's '{field}'"), &error))
    })
}

fn unopened(what: &str, error: &duckdb::Error) -> Error {
    let message = error.to_string();
    // What follows `LINE` is the statement, which can hold a secret.
    let message = message.split("\nLINE ").next().unwrap_or_default().trim();
    let (what, message) = (secret::scrub(what), secret::scrub(message));
    if !message.contains("Could not set lock") {
        return Error::Connect { cause: format!("Could not open {what}: {message}"), hint: None };
    }
    let holder = message.split_once("is held in ").and_then(|(_, rest)| Some(&rest[..=rest.find(')')?]));
    match holder {
        // A run ends by itself, which cannot be said of a shell or a notebook.
        Some(holder) if holder.contains("/dbt (PID") => {
            Error::Busy(format!("Another dbt run has {what} open: {holder}"))
        }
        _ => Error::Connect {
            cause: format!("The database file of {what} is locked by {}", holder.unwrap_or("another process")),
            hint: Some(
                "DuckDB lets one process at a time open a file for writing. Close that one, and run again.".into(),
            ),
        },
    }
}

/// Tries again after an I/O error, with a pause that doubles.
fn retrying<T>(attempts: u32, attempt: impl Fn() -> duckdb::Result<T>) -> duckdb::Result<T> {
    let is_a =
        |result: &duckdb::Result<T>, kind| result.as_ref().is_err_and(|error| error.to_string().starts_with(kind));
    let mut result = attempt();
    for failures in 1..attempts {
        if !is_a(&result, "IO Error") {
            break;
        }
        std::thread::sleep(Duration::from_millis(500 << failures.min(6)));
        match attempt() {
            // The first error ended the transaction, and is the one to report.
            again if is_a(&again, "TransactionContext Error") => break,
            again => result = again,
        }
    }
    result
}

/// One connection to the open database.
pub struct DuckConnection {
    inner: duckdb::Connection,
    query_attempts: u32,
    room_for_keys: Option<u64>,
    hidden_rows: HiddenRows,
}

impl DuckConnection {
    pub fn new(database: &duckdb::Connection, profile: &Profile) -> Result<Self, Error> {
        let inner = database.try_clone().map_err(|error| unopened(&profile.path, &error))?;
        // DuckDB fills this before it streams a row, and a sift may want only the first few. It can be locked.
        inner.execute_batch("set streaming_buffer_size = '500KB'").ok();
        set_up(&inner, &profile.connection_setup)?;
        Ok(Self::of(inner, profile.retries.query_attempts.unwrap_or(1)))
    }

    fn of(inner: duckdb::Connection, query_attempts: u32) -> Self {
        Self { inner, query_attempts, room_for_keys: None, hidden_rows: HiddenRows::default() }
    }

    /// A script is never tried again, as its first statements may have taken effect.
    fn attempts(&self, sql: &str) -> u32 {
        if self.query_attempts > 1 && split::statements(sql).len() == 1 { self.query_attempts } else { 1 }
    }

    /// The rows of one of our own queries, as text.
    fn texts<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>, Error> {
        let cell = |row: &[Value], index: usize| row.get(index).map(Value::to_string).unwrap_or_default();
        Ok(self.query(sql, None)?.1.rows.iter().map(|row| std::array::from_fn(|index| cell(row, index))).collect())
    }

    fn described(&mut self, subject: &str) -> Result<Vec<Column>, Error> {
        Ok(self
            .texts(&format!("describe {subject}"))?
            .into_iter()
            .map(|[name, kind]| Column::new(name, kind))
            .collect())
    }

    /// The tables whose foreign keys lead to `table`, the furthest first.
    fn referrers(&mut self, table: &Relation) -> Result<Vec<String>, Error> {
        let keys: Vec<[String; 2]> = self.texts(&format!(
            "select distinct table_name, referenced_table from duckdb_constraints() \
             where constraint_type = 'FOREIGN KEY' and table_name != referenced_table and {}",
            in_schema(table)
        ))?;
        let (mut found, mut level) = (Vec::new(), vec![table.name().to_owned()]);
        for _ in 0..keys.len() {
            let leads_here = |[_, parent]: &&[String; 2]| level.iter().any(|name| name.eq_ignore_ascii_case(parent));
            level = keys.iter().filter(leads_here).map(|[child, _]| child.clone()).unique().collect();
            found.extend(level.iter().cloned());
        }
        Ok(found.into_iter().rev().unique().collect())
    }
}

impl Connection for DuckConnection {
    fn execute(&mut self, sql: &str) -> Result<Response, Error> {
        let sql = &*readable(sql);
        // Only a prepared statement tells how many rows it changed, but it costs a second round of planning.
        let run = || match changes_rows(sql) {
            true => self.inner.execute(sql, []).map(|rows| Some(rows as u64)),
            false => self.inner.execute_batch(sql).map(|()| None),
        };
        let rows_affected = retrying(self.attempts(sql), run).map_err(refused)?;
        self.hidden_rows.check(&self.inner, sql, rows_affected)?;
        Ok(Response { rows_affected, ..Response::new("OK") })
    }

    fn query(&mut self, sql: &str, limit: Option<usize>) -> Result<(Response, Table), Error> {
        let sql = &*readable(sql);
        let run = || match self.inner.prepare(sql) {
            // That is how the driver reports text with no statement in it, such as a comment.
            Err(duckdb::Error::DuckDBFailure(_, None)) => Ok(Table::default()),
            statement => values::read(&mut statement?, limit.unwrap_or(usize::MAX)),
        };
        let table = retrying(self.attempts(sql), run).map_err(refused)?;
        self.hidden_rows.check(&self.inner, sql, None)?;
        Ok((Response::new("OK"), table))
    }

    fn schemas(&mut self, database: Option<&str>) -> Result<Vec<String>, Error> {
        let filter = database.map_or_else(|| "true".into(), |name| is_named("database_name", name));
        Ok(self.texts::<1>(&format!("select schema_name from duckdb_schemas() where {filter}"))?.into_flattened())
    }

    fn relations(&mut self, schema: &Relation) -> Result<Vec<Listed>, Error> {
        let filter = in_schema(schema);
        let rows = self.texts(&format!(
            "select table_name, 'table', index_count > 0 or has_primary_key from duckdb_tables() where {filter} \
             union all select view_name, 'view', false from duckdb_views() where not internal and {filter}"
        ))?;
        let listed = |[name, kind, has_key]: [String; 3]| {
            let kind = if kind == "view" { RelationType::View } else { RelationType::Table };
            Listed { name, kind, may_have_dependents: has_key == "true" }
        };
        Ok(rows.into_iter().map(listed).collect())
    }

    fn columns(&mut self, relation: &Relation) -> Result<Vec<Column>, Error> {
        // Describing what does not exist would abort the transaction.
        let is_it = |listed: &Listed| listed.name.eq_ignore_ascii_case(relation.name());
        if self.relations(relation)?.iter().any(is_it) {
            return self.columns_of_existing(relation);
        }
        // It can still be a system view or a file, which another connection can try with no harm done.
        let mut other = Self::of(self.inner.try_clone().map_err(refused)?, 1);
        match other.described(&format!("(from {})", TEXT.render(relation))) {
            Ok(columns) if other.relations(relation)?.iter().all(|it| !is_it(it)) => Ok(columns),
            // What only the other connection lists is a relation that this transaction has dropped.
            _ => Ok(Vec::new()),
        }
    }

    fn columns_of_existing(&mut self, relation: &Relation) -> Result<Vec<Column>, Error> {
        self.described(&TEXT.render(relation))
    }

    fn describe(&mut self, sql: &str) -> Result<Vec<Column>, Error> {
        self.described(&format!("(\n{sql}\n)"))
    }

    /// A key takes 8 bytes, and one test may use an eighth of the memory that DuckDB is allowed.
    fn room_for_keys(&mut self) -> Result<u64, Error> {
        if self.room_for_keys.is_none() {
            let limit = self.query("select try(parse_formatted_bytes(current_setting('memory_limit')))", None)?.1;
            self.room_for_keys = limit.first_row().first().map(|bytes| bytes.as_count() / 64);
        }
        Ok(self.room_for_keys.unwrap_or_default())
    }

    fn sift(&mut self, sql: &str, keys: usize, most_rows: u64) -> Result<Option<Vec<bool>>, Error> {
        sift::sift(&self.inner, sql, keys, most_rows).map_err(refused)
    }

    fn load(&mut self, table: &Relation, rows: &Rows) -> Result<(), Error> {
        let stored = self.columns_of_existing(table)?;
        load::load(&self.inner, table, &stored, rows)
    }

    fn canceller(&self) -> Canceller {
        let handle = self.inner.interrupt_handle();
        Arc::new(move || handle.interrupt())
    }

    /// A foreign key cannot be dropped by itself, so its whole table waits in a copy and is then made again.
    fn dependents(&mut self, relation: &Relation) -> Result<Vec<Dependent>, Error> {
        let mut dependents = Vec::new();
        for name in self.referrers(relation)? {
            let child = Relation { quoting: Quoting::ALL, ..relation.sibling(&name) };
            let filter = format!("{} and {}", in_schema(&child), is_named("table_name", &name));
            let definition =
                self.texts::<1>(&format!("select sql from duckdb_tables() where {filter}"))?.into_flattened();
            let indexes = self.column_dependents(&child)?.into_iter().flat_map(|index| index.restore);
            let copy = TEXT.render(&names::unqualified(&names::scratch(&TEXT, &child, names::BACKUP)));
            let table = TEXT.render(&child);
            let rows_only = vec![format!("create table {table} as select * from {copy}"), format!("drop table {copy}")];
            dependents.push(Dependent {
                drop: vec![
                    format!("create temporary table {copy} as select * from {table}"),
                    format!("drop table {table}"),
                ],
                restore: (definition.iter().map(|sql| in_database_of(relation, sql)))
                    .chain([format!("insert into {table} select * from {copy}"), format!("drop table {copy}")])
                    .chain(indexes)
                    .collect(),
                until_rebuilt: Some((child, rows_only)),
                name: table,
            });
        }
        Ok(dependents)
    }

    fn column_dependents(&mut self, table: &Relation) -> Result<Vec<Dependent>, Error> {
        let filter = format!("{} and {}", in_schema(table), is_named("table_name", table.name()));
        let indexes = self.texts(&format!("select index_name, sql from duckdb_indexes() where {filter}"))?;
        let dependent = |[name, sql]: [String; 2]| Dependent {
            drop: vec![format!("drop index {}", TEXT.render(&names::listed(table, &name)))],
            restore: vec![in_database_of(table, &sql)],
            until_rebuilt: None,
            name: format!("the index {name}"),
        };
        Ok(indexes.into_iter().map(dependent).collect())
    }
}

/// The catalog's own DDL names no database, so it is run with that of `relation` as the default.
fn in_database_of(relation: &Relation, sql: &str) -> String {
    format!(
        "set variable dbt_search_path = current_setting('search_path'); use {}; {sql}; \
         set search_path = getvariable('dbt_search_path')",
        TEXT.render(&relation.without_identifier())
    )
}

/// A condition on one of DuckDB's catalog functions. A name with no schema is temporary, or on the search path.
pub fn in_schema(relation: &Relation) -> String {
    let database = relation.database.as_deref().map(|name| is_named("database_name", name));
    let schema = relation.schema.as_deref().map(|name| is_named("schema_name", name));
    format!(
        "{} and {}",
        database.as_deref().unwrap_or("database_name in ('temp', current_database())"),
        schema.as_deref().unwrap_or("schema_name in ('main', current_schema())")
    )
}

pub fn is_named(column: &str, name: &str) -> String {
    format!("lower({column}) = lower({})", TEXT.literal(name))
}

/// Respells `set session time zone`, which DuckDB 2.0.0, the newest prebuilt library, cannot parse.
fn readable(sql: &str) -> Cow<'_, str> {
    const SPELLING: &str = "set session time zone";
    let lower = sql.to_ascii_lowercase();
    let opens_statement = |at: &usize| {
        let before = sql[..*at].trim_end();
        sql[..*at].matches('\'').count().is_multiple_of(2) && (before.is_empty() || before.ends_with([';', '/']))
    };
    match lower.match_indices(SPELLING).map(|(at, _)| at).find(opens_statement) {
        Some(at) => format!("{}set session timezone ={}", &sql[..at], &sql[at + SPELLING.len()..]).into(),
        None => sql.into(),
    }
}

/// Whether SQL opens, after any query comment, with a statement that changes rows.
fn changes_rows(sql: &str) -> bool {
    let code = sql.trim_start().strip_prefix("/*").and_then(|rest| rest.split_once("*/")).map_or(sql, |(_, code)| code);
    let verb = code.split_whitespace().next().unwrap_or_default();
    ["insert", "delete", "update", "merge"].iter().any(|known| verb.eq_ignore_ascii_case(known))
}

pub fn refused(error: duckdb::Error) -> Error {
    Error::Statement(error.to_string())
}
