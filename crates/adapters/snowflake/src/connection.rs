//! One session with Snowflake. The driver repeats a failed request under its first id, which Snowflake runs only
//! once, so no statement is ever retried here.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use adbc_core::options::{OptionDatabase, OptionValue};
use adbc_core::{CancelHandle, Connection as _, Database, Driver, Optionable, Statement};
use adbc_driver_manager::{ManagedConnection, ManagedStatement};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use itertools::Itertools;
use parking_lot::Mutex;
use regex::Regex;
use siltstone_adapters::connection::{Canceller, Grant, Rows};
use siltstone_adapters::{Column, Connection, Dialect, Error, Listed, Response, Table, Value, names, split};
use siltstone_core::{Node, Relation, RelationType};

use crate::dialect::SnowflakeSql;
use crate::profile::Profile;
use crate::{library, values};

/// The most rows that a `show` returns.
const PAGE: usize = 10_000;
/// Snowflake advises at most 1 MB of text in a statement, bound values included.
const BOUND_BYTES: usize = 900_000;

pub struct Login {
    profile: Arc<Profile>,
    connection: ManagedConnection,
    running: Arc<Mutex<Option<Box<dyn CancelHandle>>>>,
    /// The node's `query_tag`. It goes with each statement, so there is nothing to set back.
    query_tag: Option<String>,
    /// The warehouse to go back to after a node that chose its own.
    usual_warehouse: Option<String>,
    /// The node's schema.
    schema: Option<Relation>,
    is_used: bool,
}

impl Login {
    pub fn open(profile: Arc<Profile>) -> Result<Self, Error> {
        let connection = log_in(&profile)?;
        let running = Arc::default();
        Ok(Self { profile, connection, running, query_tag: None, usual_warehouse: None, schema: None, is_used: false })
    }

    fn statement(&mut self, sql: &str) -> Result<ManagedStatement, Error> {
        let mut statement = self.connection.new_statement().map_err(failure)?;
        statement.set_sql_query(sql).map_err(failure)?;
        if let Some(tag) = self.query_tag.as_deref() {
            statement.set_option("adbc.snowflake.statement.query_tag".into(), tag.into()).map_err(failure)?;
        }
        *self.running.lock() = Some(statement.get_cancel_handle());
        self.is_used = true;
        Ok(statement)
    }

    fn run(&mut self, sql: &str, limit: usize) -> Result<(Response, Table), Error> {
        let mut statement = self.statement(sql)?;
        let mut reader = statement.execute().map_err(failure)?;
        let schema = reader.schema();
        let mut table = Table { columns: schema.fields().iter().map(|it| it.name().clone()).collect(), rows: vec![] };
        while table.rows.len() < limit
            && let Some(batch) = reader.next()
        {
            let batch = batch.map_err(|error| Error::Lost(without_urls(&error.to_string())))?;
            for row in 0..batch.num_rows().min(limit - table.rows.len()) {
                let cells = batch.columns().iter().zip(&table.columns).map(|(array, name)| {
                    let unreadable = || Error::Statement(format!("Cannot read the column {name}. Cast it to text."));
                    values::cell(array, row).ok_or_else(unreadable)
                });
                table.rows.push(cells.try_collect()?);
            }
        }
        let mut response = response(&table);
        response.extra.extend(schema.metadata().get("SNOWFLAKE_QUERY_ID").map(|id| ("query_id".into(), (**id).into())));
        Ok((response, table))
    }

    /// Some columns of what `show` or `describe` says: nothing, if its object does not exist.
    fn show<const N: usize>(&mut self, sql: &str, names: [&str; N]) -> Result<Vec<[String; N]>, Error> {
        let table = match self.run(sql, usize::MAX) {
            Err(Error::Statement(message)) if ["002003", "002043"].iter().any(|code| message.starts_with(code)) => {
                return Ok(Vec::new());
            }
            result => result?.1,
        };
        let places = names.map(|name| table.columns.iter().position(|column| column.eq_ignore_ascii_case(name)));
        let pick = |row: &Vec<Value>| places.map(|place| place.map(|at| row[at].to_string()).unwrap_or_default());
        Ok(table.rows.iter().map(pick).collect())
    }

    /// The name and kind of everything that a `show` lists, page by page.
    fn list(&mut self, show: &str) -> Result<Vec<[String; 2]>, Error> {
        let mut all: Vec<[String; 2]> = Vec::new();
        loop {
            let from = all.last().map(|[name, _]| format!(" from {}", SnowflakeSql.literal(name))).unwrap_or_default();
            let page = self.show(&format!("{show} limit {PAGE}{from}"), ["name", "kind"])?;
            let is_last = page.len() != PAGE;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
    }
}

impl Connection for Login {
    fn enter(&mut self, node: Option<&Node>, _: Option<&str>) -> Result<(), Error> {
        let setting = |name| node.and_then(|node| node.config.str(name));
        self.schema = node.map(|node| node.relation.without_identifier());
        if self.is_used && !self.profile.reuses_connections {
            (self.connection, self.usual_warehouse) = (log_in(&self.profile)?, None);
        }
        self.query_tag = setting("query_tag").map(str::to_owned);
        let usual = self.usual_warehouse.clone();
        let Some(chosen) = setting("snowflake_warehouse").or(usual.as_deref()) else { return Ok(()) };
        if usual.is_none() {
            self.usual_warehouse = match self.profile.warehouse.clone() {
                None => match self.run("select current_warehouse()", 1)?.1.first_row() {
                    [Value::Text(name)] => Some(SnowflakeSql.quote(name)),
                    _ => None,
                },
                named => named,
            };
        }
        self.run(&format!("use warehouse {chosen}"), 1)?;
        self.usual_warehouse.take_if(|usual| usual == chosen);
        Ok(())
    }

    fn execute(&mut self, sql: &str) -> Result<Response, Error> {
        let mut result = self.query(sql, Some(1));
        // A temporary table needs a current schema, and there is none if the profile's did not exist at login.
        if matches!(&result, Err(Error::Statement(message)) if message.starts_with("090106"))
            && matches!(statements(sql)[..], [only] if only.contains("create temporary table"))
            && let Some(schema) = self.schema.take()
        {
            self.run(&format!("use schema {}", SnowflakeSql.render(&schema)), 1)?;
            result = self.query(sql, Some(1));
        }
        result.map(|(response, _)| response)
    }

    fn query(&mut self, sql: &str, limit: Option<usize>) -> Result<(Response, Table), Error> {
        let nothing = (Response::new("OK"), Table::default());
        statements(sql).into_iter().try_fold(nothing, |_, one| self.run(one, limit.unwrap_or(usize::MAX)))
    }

    fn schemas(&mut self, database: Option<&str>) -> Result<Vec<String>, Error> {
        let database = database.unwrap_or(&self.profile.target.database);
        let database = names::identifier(database).map_or_else(|| SnowflakeSql.quote(database), |_| database.into());
        let listed = self.list(&format!("show terse schemas in database {database}"))?;
        Ok(listed.into_iter().map(|[name, _]| name).collect())
    }

    fn relations(&mut self, schema: &Relation) -> Result<Vec<Listed>, Error> {
        let listed = |[name, kind]: [String; 2]| {
            let kind = kind.to_lowercase().replace(' ', "_").parse().unwrap_or(RelationType::External);
            Listed { name, kind, may_have_dependents: false }
        };
        Ok(self
            .list(&format!("show objects in schema {}", SnowflakeSql.render(schema)))?
            .into_iter()
            .map(listed)
            .collect())
    }

    fn columns(&mut self, relation: &Relation) -> Result<Vec<Column>, Error> {
        let rows = self.show(&format!("describe table {}", SnowflakeSql.render(relation)), ["name", "type"])?;
        Ok(rows.into_iter().map(|[name, data_type]| Column::new(name, data_type)).collect())
    }

    fn columns_of_existing(&mut self, relation: &Relation) -> Result<Vec<Column>, Error> {
        let columns = self.columns(relation)?;
        if !columns.is_empty() {
            return Ok(columns);
        }
        // A query gives the columns, or Snowflake's own reason why they cannot be read.
        self.describe(&format!("select * from {}", SnowflakeSql.render(relation)))
    }

    fn describe(&mut self, sql: &str) -> Result<Vec<Column>, Error> {
        let mut all = statements(sql);
        let query = all.pop().unwrap_or_default();
        all.into_iter().try_for_each(|header| self.run(header, 1).map(drop))?;
        let schema = self.statement(query)?.execute_schema().map_err(failure)?;
        Ok(schema.fields().iter().map(|field| values::column(field)).collect())
    }

    /// The driver would send bound rows one request at a time, so many rows are bound as one JSON text.
    fn load(&mut self, table: &Relation, rows: &Rows) -> Result<(), Error> {
        let sql = SnowflakeSql.insert_bound(table, rows.columns);
        rows.json_chunks(BOUND_BYTES).try_for_each(|chunk| {
            let text: ArrayRef = Arc::new(StringArray::from(vec![chunk]));
            let bound = RecordBatch::try_from_iter([("rows", text)]).map_err(|error| failure(error.into()))?;
            let mut statement = self.statement(&sql)?;
            statement.bind(bound).and_then(|()| statement.execute_update()).map(drop).map_err(failure)
        })
    }

    fn canceller(&self) -> Canceller {
        let running = self.running.clone();
        Arc::new(move || _ = running.lock().as_ref().map(|handle| handle.try_cancel()))
    }

    fn grants(&mut self, relation: &Relation) -> Result<Vec<Grant>, Error> {
        let sql = format!("show grants on {}", SnowflakeSql.render(relation));
        let rows = self.show(&sql, ["privilege", "granted_to", "grantee_name"])?.into_iter();
        let to_roles = rows.filter(|[privilege, kind, _]| privilege != "OWNERSHIP" && kind == "ROLE");
        Ok(to_roles.map(|[privilege, _, grantee]| Grant { privilege, grantee }).collect())
    }
}

/// Snowflake takes one statement at a time. Its literals have backslash escapes, or stand between `$$`.
fn statements(script: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?s)(--[^\n]*|//[^\n]*|/\*.*?\*/)|'(?:[^'\\]|\\.)*'|"[^"]*"|\$\$.*?\$\$|[\w$]+|:/+|\S"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    split::statements_by(&TOKEN, script)
}

fn log_in(profile: &Profile) -> Result<ManagedConnection, Error> {
    let mut driver = library::driver()?;
    let mut attempts = 0;
    loop {
        let options = profile.options()?.into_iter();
        let options = options.map(|(name, value)| (OptionDatabase::from(name.as_str()), OptionValue::from(value)));
        let error = match driver.new_database_with_opts(options).and_then(|database| database.new_connection()) {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        attempts += 1;
        // Repeating a wrong password would lock the user out sooner.
        let is_network = error.status == adbc_core::error::Status::IO && error.sqlstate[0] == 0;
        if attempts > profile.retries || !(is_network || profile.retries_refusals) {
            let cause = format!("Could not log in to Snowflake: {}", without_urls(&error.message));
            return Err(Error::Connect { cause, hint: Some("Check the target's fields in profiles.yml.".into()) });
        }
        std::thread::sleep(profile.pause.unwrap_or(Duration::from_secs(attempts * attempts)));
    }
}

/// A statement that writes answers with one row of counts, in columns such as `number of rows inserted`.
fn response(table: &Table) -> Response {
    let counts = || table.columns.iter().zip(table.first_row()).filter(|(name, _)| name.starts_with("number of rows "));
    let rows_affected = counts().map(|(_, count)| count.as_count()).sum1::<u64>();
    let rows_inserted = counts().find(|(name, _)| name.ends_with("inserted")).map(|(_, count)| count.as_count());
    let message = rows_affected.map_or("SUCCESS".into(), |count| format!("SUCCESS {count}"));
    Response { code: Some("SUCCESS".into()), rows_affected, rows_inserted, ..Response::new(message) }
}

fn failure(error: adbc_core::error::Error) -> Error {
    let message = error.message.trim_start_matches("[Snowflake] ");
    // Snowflake numbers its own errors. 3901xx say that the session has ended.
    match message.get(..6).and_then(|code| code.parse::<u32>().ok()) {
        None | Some(390_100..=390_199) => Error::Lost(without_urls(message)),
        // An error in a merge quotes a whole row, which may be private.
        Some(_) => Error::Statement(message.split("Row Values:").next().unwrap_or_default().trim_end().to_owned()),
    }
}

/// A message less the query strings of its URLs: that of a page of results is a credential.
fn without_urls(message: &str) -> String {
    static QUERY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\?[^ "]+"#).expect("the pattern is valid"));
    QUERY.replace_all(message.trim_start_matches("[Snowflake] "), "").into_owned()
}
