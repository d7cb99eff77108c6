//! Makes overlapping runs of a model take turns on a warehouse that has no locks.
//!
//! The lock is a view beside the model, which only one run can create. It says who holds it and until when. Its
//! holder renews it while working, so that what a killed run leaves soon runs out.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use chrono::Utc;
use parking_lot::Mutex;
use siltstone_core::{Config, Relation, RelationType};

use super::Session;
use crate::catalog::Doubt;
use crate::dialect::{Create, NewView};
use crate::{Connection, Result, Value, Warehouse, names};

const SUFFIX: &str = "__dbt_lock";
/// How long a lease lasts unless it is renewed. Machines' clocks must agree to well within this.
const TERM: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_secs(1);
/// Longer than it takes a run that has read a lapsed lease to write its own.
const SETTLING: Duration = Duration::from_secs(5);

/// This process's leases that have ended but could not be dropped.
static ABANDONED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// One run's turn at a relation.
pub(super) struct Lease {
    lock: Lock,
    stop: Sender<()>,
    keeper: JoinHandle<()>,
}

#[derive(Clone)]
struct Lock {
    warehouse: Warehouse,
    view: Relation,
    holder: String,
}

impl Lease {
    /// Waits until no other run holds the relation, and takes it.
    pub fn take(session: &Session, relation: &Relation) -> Result<Self> {
        let view = names::scratch(session.dialect(), relation, SUFFIX);
        let lock = Lock { warehouse: session.warehouse().clone(), view, holder: uuid::Uuid::new_v4().to_string() };
        if session.execute(&lock.statement(Create::New)?).is_err() {
            lock.contend(session, relation).inspect_err(|_| ABANDONED.lock().push(lock.holder.clone()))?;
            // The other run may have made or left any table.
            session.warehouse().catalog().doubt(&Doubt::Everything);
        }
        // Even a run that we never had to wait for may have built it since its schema was listed.
        session.warehouse().catalog().doubt(&Doubt::Name(relation.name().to_owned()));
        let (stop, stopped) = mpsc::channel();
        let kept = lock.clone();
        let keeper = thread::spawn(move || {
            let mut connection = None;
            // Two renewals in a row can fail before the lease lapses.
            while stopped.recv_timeout(TERM / 4) == Err(RecvTimeoutError::Timeout) {
                _ = kept.statement(Create::OrReplace).map(|sql| kept.send(&mut connection, &sql));
            }
        });
        Ok(Self { lock, stop, keeper })
    }

    /// Lets the next run in. It works after a cancel too, and on a new connection if `open` is none or broken.
    pub fn end(self, open: Option<&mut dyn Connection>) {
        let Self { lock, stop, keeper } = self;
        drop(stop);
        _ = keeper.join();
        let sql = lock.warehouse.dialect().drop_relation(&lock.view, RelationType::View);
        if open.is_none_or(|open| open.execute(&sql).is_err()) && !lock.send(&mut None, &sql) {
            ABANDONED.lock().push(lock.holder);
        }
    }
}

impl Lock {
    fn statement(&self, create: Create) -> Result<String> {
        let (dialect, until) = (self.warehouse.dialect(), (Utc::now() + TERM).timestamp());
        let sql = format!("select {} as dbt_holder, {until} as dbt_until", dialect.literal(&self.holder));
        dialect.create_view(&NewView { relation: &self.view, create, sql: &sql, config: &Config::default() })
    }

    /// Takes a lock that could not be created at the first try.
    fn contend(&self, session: &Session, relation: &Relation) -> Result<()> {
        let (name, mut has_told) = (session.dialect().render(&self.view), false);
        loop {
            let Ok(found) = session.query(&format!("select dbt_holder, dbt_until from {name}")) else {
                // Either it has just been given up, or the warehouse will say what is really wrong.
                match session.execute(&self.statement(Create::New)?) {
                    Err(_) if session.query(&format!("select 1 from {name}")).is_ok() => continue,
                    Err(error) => return Err(error.note(format!("The view {name} makes overlapping runs take turns."))),
                    Ok(_) => return Ok(()),
                }
            };
            let take_over = || session.execute(&self.statement(Create::OrReplace)?).map(drop);
            match found.first_row() {
                [Value::Text(holder), _] if *holder == self.holder => return Ok(()),
                [Value::Text(holder), _] if ABANDONED.lock().contains(holder) => take_over()?,
                [_, until] if until.as_i64() >= Some(Utc::now().timestamp()) => {
                    if !std::mem::replace(&mut has_told, true) {
                        let model = session.dialect().render(relation);
                        session.events().notice(format!("Another run is building {model}. Waiting for it to finish."));
                    }
                    thread::sleep(POLL);
                }
                // Several runs may find it lapsed. The one that wrote last is the one that then reads its own name.
                _ => take_over().map(|()| thread::sleep(SETTLING))?,
            }
        }
    }

    /// Runs a statement outside any session, and tells whether it worked.
    fn send(&self, connection: &mut Option<Box<dyn Connection>>, sql: &str) -> bool {
        let open = connection.take().or_else(|| self.warehouse.driver().connect().ok());
        *connection = open.and_then(|mut open| open.execute(sql).is_ok().then_some(open));
        connection.is_some()
    }
}
