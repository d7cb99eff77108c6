//! Listens to a run, and makes it fail at a chosen statement.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use siltstone_adapters::Warehouse;
use siltstone_core::event::EventSink;
use siltstone_core::{Event, NodeId};

/// A failure to inject. Statements are counted from 0, and those that only read are not counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// This statement fails, and the run may tidy up.
    FailAt(usize),
    /// Nothing from this statement on reaches the warehouse, as when the process is killed.
    DieAt(usize),
}

pub(crate) struct Listener {
    warehouse: Warehouse,
    fault: Option<Fault>,
    writes: AtomicUsize,
    pub notices: Mutex<Vec<String>>,
}

impl Listener {
    pub fn new(warehouse: Warehouse, fault: Option<Fault>) -> Self {
        Self { warehouse, fault, writes: AtomicUsize::new(0), notices: Mutex::default() }
    }

    /// Whether the run got as far as its fault.
    pub fn has_struck(&self) -> bool {
        self.fault.is_some_and(|(Fault::FailAt(at) | Fault::DieAt(at))| self.writes.load(Ordering::SeqCst) > at)
    }

    /// A statement is announced just before it is sent, so cancelling the run now is what stops it.
    fn before_write(&self) {
        let index = self.writes.fetch_add(1, Ordering::SeqCst);
        match self.fault {
            Some(Fault::FailAt(at) | Fault::DieAt(at)) if index == at => self.warehouse.cancel(),
            Some(Fault::FailAt(_)) => self.warehouse.resume(),
            _ => {}
        }
    }
}

impl EventSink for Listener {
    fn emit(&self, _: Option<&NodeId>, event: Event) {
        match event {
            Event::Sql(sql) if !sql.starts_with("select") && !sql.starts_with("--") => self.before_write(),
            Event::Debug(message) if message.starts_with("Loading") => self.before_write(),
            Event::Notice(message) | Event::Warning { message, .. } => self.notices.lock().unwrap().push(message),
            _ => {}
        }
    }
}
