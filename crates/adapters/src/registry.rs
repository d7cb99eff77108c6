//! From a profile's target to a warehouse, without connecting.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use parking_lot::Mutex;
use siltstone_core::{Diagnostic, JsonMap, Node, Relation};

use crate::catalog::Catalog;
use crate::connection::Canceller;
use crate::materialize::Materialization;
use crate::{Connection, Dialect, Error, Result, Session};

/// A warehouse crate's line in the registry.
#[derive(Debug, Clone, Copy)]
pub struct Adapter {
    /// The `type` of a profile's target.
    pub name: &'static str,
    /// Reads the target's other fields.
    pub configure: fn(&JsonMap) -> Result<Box<dyn Driver>>,
}

/// One configured target: it knows how to speak to its warehouse, and how to reach it.
pub trait Driver: Send + Sync {
    fn dialect(&self) -> &dyn Dialect;

    fn target(&self) -> &Target;

    fn connect(&self) -> Result<Box<dyn Connection>, Error>;

    /// A materialization that only this warehouse has.
    fn materialization(&self, _name: &str) -> Option<Materialization> {
        None
    }
}

/// What templates may know of a target. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Target {
    pub database: String,
    pub schema: String,
    /// The warehouse's fields of `target`, with `database` and `schema`.
    pub fields: JsonMap,
}

/// A run's warehouse: its driver, and what its sessions share. Clones are cheap.
#[derive(Clone)]
pub struct Warehouse(Arc<Shared>);

struct Shared {
    driver: Arc<dyn Driver>,
    catalog: Catalog,
    /// The relations that the run has yet to make anew.
    to_rebuild: Mutex<HashSet<[String; 2]>>,
    cancelled: AtomicBool,
    cancellers: Mutex<Vec<std::sync::Weak<dyn Fn() + Send + Sync>>>,
}

impl Warehouse {
    /// Finds the adapter for a target's `type`, and hands it the target's fields.
    pub fn configure(adapters: &[Adapter], kind: &str, settings: &JsonMap) -> Result<Self> {
        let Some(adapter) = adapters.iter().find(|adapter| adapter.name == kind) else {
            let names = || adapters.iter().map(|adapter| adapter.name);
            return Err(Diagnostic::runtime(format!("Could not find adapter type {kind}!"))
                .note(format!("This build has: {}.", names().join(", ")))
                .did_you_mean(kind, names()));
        };
        (adapter.configure)(settings).map(Self::new)
    }

    pub fn new(driver: Box<dyn Driver>) -> Self {
        Self::sharing(driver.into())
    }

    /// The same warehouse as another run would find it, with nothing cached and nothing cancelled.
    #[must_use]
    pub fn afresh(&self) -> Self {
        Self::sharing(self.0.driver.clone())
    }

    fn sharing(driver: Arc<dyn Driver>) -> Self {
        let catalog = Catalog::new(driver.dialect().capabilities().case);
        Self(Arc::new(Shared {
            driver,
            catalog,
            to_rebuild: Mutex::default(),
            cancelled: AtomicBool::new(false),
            cancellers: Mutex::default(),
        }))
    }

    pub fn driver(&self) -> &dyn Driver {
        &*self.0.driver
    }

    pub fn dialect(&self) -> &dyn Dialect {
        self.0.driver.dialect()
    }

    pub fn target(&self) -> &Target {
        self.0.driver.target()
    }

    /// A new session, which connects when it is first used.
    pub fn session(&self) -> Session {
        Session::new(self.clone())
    }

    /// Interrupts every running statement, and refuses new ones until [`resume`](Self::resume). A statement that is
    /// just starting can miss the interrupt, so call this again while waiting for workers to stop.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::SeqCst);
        let cancellers = self.0.cancellers.lock().iter().filter_map(std::sync::Weak::upgrade).collect_vec();
        cancellers.iter().for_each(|cancel| cancel());
    }

    /// Lets statements run again, as the hooks at the end of a run must.
    pub fn resume(&self) {
        self.0.cancelled.store(false, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::SeqCst)
    }

    /// Says which nodes the run will build. A change may break a view that is about to be made anew, and no other.
    pub fn expect_builds<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>, full_refresh: bool) {
        let is_made_anew = |node: &&Node| match node.materialized() {
            "view" | "table" | "materialized_view" => true,
            "incremental" => node.config.full_refresh(full_refresh),
            _ => false,
        };
        *self.0.to_rebuild.lock() = nodes.into_iter().filter(is_made_anew).map(|it| self.key(&it.relation)).collect();
    }

    pub(crate) fn will_rebuild(&self, relation: &Relation) -> bool {
        self.0.to_rebuild.lock().contains(&self.key(relation))
    }

    pub(crate) fn begin_rebuild(&self, relation: &Relation) {
        self.0.to_rebuild.lock().remove(&self.key(relation));
    }

    fn key(&self, relation: &Relation) -> [String; 2] {
        let (case, quoting) = (self.dialect().capabilities().case, relation.quoting);
        [
            case.fold(relation.schema.as_deref().unwrap_or_default(), quoting.schema),
            case.fold(relation.name(), quoting.identifier),
        ]
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    pub(crate) fn register(&self, canceller: &Canceller) {
        self.0.cancellers.lock().push(Arc::downgrade(canceller));
    }
}

impl std::fmt::Debug for Warehouse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Warehouse").field(&self.dialect().name()).finish()
    }
}
