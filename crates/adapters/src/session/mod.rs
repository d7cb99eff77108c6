//! A worker's handle on the warehouse: one lazily opened connection, its transaction, and the log of its SQL.

mod lease;
mod relations;
mod script;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
pub use script::{Control, controls};
use siltstone_core::{Event, Events, Node, Relation};

use self::lease::Lease;
use crate::capabilities::Transactions;
use crate::catalog::{Doubt, doubts_in};
use crate::connection::Canceller;
use crate::{Capabilities, Connection, Dialect, Error, Response, Result, Table, Warehouse, names};

/// How often a session asks again for something that another run holds.
const PATIENCE: Duration = Duration::from_millis(100);

/// Clones share one connection. No method calls back into templates, so they may use a clone at any time.
#[derive(Clone)]
pub struct Session {
    warehouse: Warehouse,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    open: Option<(Box<dyn Connection>, Canceller)>,
    transaction: Option<Transaction>,
    events: Events,
    comment: Option<QueryComment>,
    claim: Option<Claim>,
    lease: Option<Lease>,
    /// Whether commits wait for an audit.
    holds_commits: bool,
    node: Option<Arc<Node>>,
    /// Whether the open connection has the settings of `node`.
    has_entered: bool,
    /// Whether a user's SQL may have left settings or temporary objects on the connection.
    is_altered: bool,
}

#[derive(Default)]
struct Transaction {
    /// What the catalog was told, and a rollback would make untrue.
    recorded: Vec<Doubt>,
    /// What users' SQL touched. Other sessions see the truth about it only once the transaction ends.
    touched: Vec<Doubt>,
}

struct Claim {
    relation: Relation,
    was_read: bool,
    stand_in: Option<Relation>,
}

/// The rendered `query-comment`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QueryComment {
    pub text: String,
    /// Whether it follows the statement rather than leads it.
    pub append: bool,
    /// Whether it also labels the statement, where statements have labels.
    pub is_label: bool,
}

impl Session {
    pub(crate) fn new(warehouse: Warehouse) -> Self {
        Self { warehouse, state: Arc::default() }
    }

    pub fn warehouse(&self) -> &Warehouse {
        &self.warehouse
    }

    pub fn dialect(&self) -> &dyn Dialect {
        self.warehouse.dialect()
    }

    pub fn capabilities(&self) -> &Capabilities {
        self.dialect().capabilities()
    }

    pub fn events(&self) -> Events {
        self.state.lock().events.clone()
    }

    /// Where SQL and notices are reported from now on.
    pub fn set_events(&self, events: Events) {
        self.state.lock().events = events;
    }

    /// The comment that statements carry from now on.
    pub fn set_comment(&self, comment: Option<QueryComment>) {
        let mut state = self.state.lock();
        state.comment = comment.filter(|comment| !comment.text.trim().is_empty());
        state.has_entered &= !state.comment.as_ref().is_some_and(|comment| comment.is_label);
    }

    /// Says which node the statements belong to, until [`release`](Self::release). Call it before `claim`.
    pub fn enter(&self, node: &Arc<Node>) {
        let mut state = self.state.lock();
        (state.node, state.has_entered) = (Some(node.clone()), false);
    }

    /// Connects now, rather than at the first statement.
    pub fn connect(&self) -> Result<()> {
        self.with_connection(|_| Ok(()))
    }

    /// Runs one of our own statements. Whoever creates or drops a relation this way also calls [`Self::record`].
    pub fn execute(&self, sql: &str) -> Result<Response> {
        let sql = self.announce(sql);
        self.with_connection(|connection| connection.execute(&sql))
    }

    /// Runs one of our own queries.
    pub fn query(&self, sql: &str) -> Result<Table> {
        self.fetch(sql, None).map(|(_, table)| table)
    }

    /// Runs one of our own queries, for the count that it selects.
    pub fn count(&self, sql: &str) -> Result<u64> {
        Ok(self.query(sql)?.first_row().first().map_or(0, crate::Value::as_count))
    }

    /// Runs one of our own queries, for its response and at most `limit` rows.
    pub fn fetch(&self, sql: &str, limit: Option<usize>) -> Result<(Response, Table)> {
        let sql = self.announce(sql);
        self.with_connection(|connection| connection.query(&sql, limit))
    }

    /// Runs one of our own queries through [`Connection::sift`].
    pub(crate) fn sift(&self, sql: &str, keys: usize, most_rows: u64) -> Result<Option<Vec<bool>>> {
        let sql = self.announce(sql);
        self.with_connection(|connection| connection.sift(&sql, keys, most_rows))
    }

    /// Runs a user's SQL, which may do anything. The catalog and the transaction's state follow what it does.
    pub fn execute_user(&self, sql: &str) -> Result<Response> {
        match self.control(sql) {
            Some(result) => result.map(|()| Response::new("OK")),
            None => self.watching(sql, || self.execute(sql)),
        }
    }

    /// The same, with at most `limit` rows.
    pub fn fetch_user(&self, sql: &str, limit: Option<usize>) -> Result<(Response, Table)> {
        match self.control(sql) {
            Some(result) => result.map(|()| (Response::new("OK"), Table::default())),
            None => self.watching(sql, || self.fetch(sql, limit)),
        }
    }

    pub fn in_transaction(&self) -> bool {
        self.state.lock().transaction.is_some()
    }

    /// Opens a transaction, unless one is open or the warehouse has none.
    pub fn begin(&self) -> Result<()> {
        if self.capabilities().transactions != Transactions::None && !self.in_transaction() {
            self.send("begin")?;
            self.state.lock().transaction = Some(Transaction::default());
        }
        Ok(())
    }

    /// Opens a transaction if DDL can be part of one. Elsewhere, as in dbt, each statement commits by itself.
    pub fn begin_ddl(&self) -> Result<()> {
        if self.capabilities().transactions == Transactions::Full { self.begin() } else { Ok(()) }
    }

    /// Commits the open transaction, if any.
    pub fn commit(&self) -> Result<()> {
        if self.in_transaction() && !self.holds_commits() {
            self.send("commit").inspect_err(|_| self.rollback())?;
            let ended = self.state.lock().transaction.take().unwrap_or_default();
            ended.touched.iter().for_each(|doubt| self.warehouse.catalog().doubt(doubt));
        }
        Ok(())
    }

    /// While commits are held, ours are put off and a user's are refused.
    pub(crate) fn hold_commits(&self, holds: bool) {
        self.state.lock().holds_commits = holds;
    }

    pub(crate) fn holds_commits(&self) -> bool {
        self.state.lock().holds_commits
    }

    /// Undoes the open transaction, if any. A connection that cannot is closed, which has the same effect.
    pub fn rollback(&self) {
        let mut state = self.state.lock();
        let Some(ended) = state.transaction.take() else { return };
        state.events.emit(Event::Sql("rollback".into()));
        if state.open.as_mut().is_some_and(|(connection, _)| connection.execute("rollback").is_err()) {
            state.open = None;
        }
        ended.recorded.iter().chain(&ended.touched).for_each(|doubt| self.warehouse.catalog().doubt(doubt));
    }

    /// Call before rendering a node that builds `relation`. It waits for any other run that is building the same
    /// relation, so that the node is rendered against that run's result.
    pub fn claim(&self, relation: &Relation) -> Result<()> {
        names::check_length(self.dialect(), relation)?;
        self.warehouse.begin_rebuild(relation);
        self.state.lock().claim = Some(Claim { relation: relation.clone(), was_read: false, stand_in: None });
        if self.capabilities().locks {
            let listed = self.patiently(|| self.attempt(|connection| connection.lock(relation)))?;
            self.warehouse.catalog().set(relation, listed);
        }
        if self.capabilities().leases && self.needs_lease() {
            let lease = Lease::take(self, relation)?;
            self.state.lock().lease = Some(lease);
        }
        if self.capabilities().transactions != Transactions::Full {
            self.restore_backup(relation)?;
        }
        Ok(())
    }

    /// A lease costs two statements, and a view or a table is whole whichever run writes it last.
    fn needs_lease(&self) -> bool {
        let state = self.state.lock();
        let is_wanted = |node: &Arc<Node>| {
            !matches!(node.materialized(), "view" | "table") && self.dialect().can_lease(&node.config)
        };
        state.lease.is_none() && state.node.as_ref().is_none_or(is_wanted)
    }

    /// Whether a template has queried the claimed relation.
    pub fn has_read_claim(&self) -> bool {
        self.state.lock().claim.as_ref().is_some_and(|claim| claim.was_read)
    }

    /// What to read in place of `relation` while a load of it is audited, if not the relation itself.
    pub fn stand_in_for(&self, relation: &Relation) -> Option<Relation> {
        self.state.lock().claim.as_ref().filter(|claim| claim.relation == *relation)?.stand_in.clone()
    }

    pub(crate) fn set_stand_in(&self, stand_in: Option<Relation>) {
        self.state.lock().claim.iter_mut().for_each(|claim| claim.stand_in.clone_from(&stand_in));
    }

    /// Call after each node: rolls back what it left open, and gives up its claim.
    pub fn release(&self) {
        self.rollback();
        let mut state = self.state.lock();
        if state.claim.take().is_some() && state.open.as_mut().is_some_and(|(open, _)| open.unlock().is_err()) {
            state.open = None;
        }
        if let Some(lease) = state.lease.take() {
            lease.end(state.open.as_mut().map(|(open, _)| &mut **open as &mut dyn Connection));
        }
        state.has_entered &= state.node.take().is_none();
        // In dbt each node has a connection of its own, so what one sets up must not reach the next.
        if std::mem::take(&mut state.is_altered) {
            state.open = None;
        }
    }

    /// Closes the connection, and with it any temporary tables. The next statement opens another.
    pub fn close(&self) {
        self.rollback();
        self.state.lock().open = None;
    }

    /// Lends the connection, opening it if need be.
    pub(crate) fn with_connection<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T, Error>) -> Result<T> {
        Ok(self.attempt(work)?)
    }

    fn attempt<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T, Error>) -> Result<T, Error> {
        if self.warehouse.is_cancelled() {
            return Err(Error::Cancelled);
        }
        self.open()?;
        let mut state = self.state.lock();
        let State { open, node, comment, has_entered, .. } = &mut *state;
        let result = open.as_mut().map_or(Err(Error::Cancelled), |(connection, _)| {
            if !*has_entered {
                let label = comment.as_ref().filter(|comment| comment.is_label);
                connection.enter(node.as_deref(), label.map(|comment| comment.text.trim()))?;
                *has_entered = true;
            }
            work(&mut **connection)
        });
        match result {
            Err(Error::Lost(cause)) => {
                state.open = None;
                Err(Error::Lost(cause))
            }
            Err(_) if self.warehouse.is_cancelled() => Err(Error::Cancelled),
            result => result,
        }
    }

    fn open(&self) -> Result<(), Error> {
        if self.state.lock().open.is_some() {
            return Ok(());
        }
        if self.in_transaction() {
            // A new connection would carry on in autocommit, with half of the work gone.
            return Err(Error::Lost("its transaction was rolled back".into()));
        }
        let connection = self.patiently(|| self.warehouse.driver().connect())?;
        let canceller = connection.canceller();
        self.warehouse.register(&canceller);
        let mut state = self.state.lock();
        (state.open, state.has_entered) = (Some((connection, canceller)), false);
        Ok(())
    }

    fn patiently<T>(&self, attempt: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
        let mut has_told = false;
        loop {
            match attempt() {
                Err(Error::Busy(_)) if self.warehouse.is_cancelled() => return Err(Error::Cancelled),
                Err(Error::Busy(reason)) => {
                    if !std::mem::replace(&mut has_told, true) {
                        self.events().notice(format!("{reason}. Waiting for it to finish."));
                    }
                    std::thread::sleep(PATIENCE);
                }
                result => return result,
            }
        }
    }

    fn send(&self, sql: &str) -> Result<Response> {
        self.events().emit(Event::Sql(sql.into()));
        self.with_connection(|connection| connection.execute(sql))
    }

    /// Adds the query comment, and logs the statement.
    fn announce(&self, sql: &str) -> String {
        let state = self.state.lock();
        let sql = match &state.comment {
            None => sql.to_owned(),
            Some(QueryComment { text, append, .. }) => {
                let comment = format!("/* {} */", text.trim().replace("*/", "* /").replace("/*", "/ *"));
                match (append, sql.trim_end().strip_suffix(';')) {
                    (false, _) => format!("{comment}\n{sql}"),
                    (true, Some(statement)) => format!("{statement}\n{comment};"),
                    (true, None) => format!("{sql}\n{comment}"),
                }
            }
        };
        state.events.emit(Event::Sql(sql.clone()));
        sql
    }

    /// Carries out a user's bare `begin`, `commit` or `rollback`.
    fn control(&self, sql: &str) -> Option<Result<()>> {
        if self.holds_commits() && controls(sql).any(|control| control == Control::End) {
            return Some(Err(crate::materialize::audit::would_commit(sql)));
        }
        let statement = Some(sql.trim().trim_end_matches(';').trim_end()).filter(|it| it.len() < 32)?;
        match statement.to_ascii_lowercase().trim_end_matches(" transaction") {
            "begin" | "start" => Some(self.begin()),
            "commit" | "end" => Some(self.commit()),
            "rollback" => {
                self.rollback();
                Some(Ok(()))
            }
            _ => None,
        }
    }

    fn watching<T>(&self, sql: &str, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = run();
        let doubts = doubts_in(sql);
        doubts.iter().for_each(|doubt| self.warehouse.catalog().doubt(doubt));
        let mut state = self.state.lock();
        state.is_altered |= script::alters_connection(sql);
        if let Some(claim) = &mut state.claim {
            claim.was_read = claim.was_read || names::reads(sql, &claim.relation);
        }
        if let Some(transaction) = &mut state.transaction {
            transaction.touched.extend(doubts);
        }
        match controls(sql).last() {
            Some(Control::Begin) => _ = state.transaction.get_or_insert_default(),
            Some(Control::End) if result.is_ok() => {
                let ended = state.transaction.take().unwrap_or_default();
                ended.recorded.iter().chain(&ended.touched).for_each(|doubt| self.warehouse.catalog().doubt(doubt));
            }
            // The script may have failed inside a transaction of its own, which `release` must then end.
            Some(Control::End) => _ = state.transaction.get_or_insert_default(),
            None => {}
        }
        result
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Session").field(&self.warehouse).finish()
    }
}
