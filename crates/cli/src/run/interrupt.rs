//! Ctrl-C and `SIGTERM`: the first cancels running SQL and lets each load roll back, and the second exits at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use siltstone_adapters::Warehouse;
use siltstone_core::Events;

use super::dispatcher::CANCEL_AGAIN;
use crate::Exit;

static WATCHED: Mutex<Option<(Warehouse, Events)>> = Mutex::new(None);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Listens until it is dropped. Before and after, a signal finds nothing running and just ends the process.
pub struct Watch;

impl Watch {
    pub fn start(warehouse: &Warehouse, events: &Events) -> Self {
        *watched() = Some((warehouse.clone(), events.clone()));
        // Without a handler a signal ends the process, and the warehouse rolls back all the same.
        ctrlc::set_handler(interrupt).ok();
        Self
    }
}

impl Drop for Watch {
    /// Lets go of the warehouse, so that it can close.
    fn drop(&mut self) {
        *watched() = None;
    }
}

fn watched() -> MutexGuard<'static, Option<(Warehouse, Events)>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn interrupt() {
    let is_first = !INTERRUPTED.swap(true, Ordering::SeqCst);
    let Some((warehouse, events)) = watched().clone().filter(|_| is_first) else {
        std::process::exit(Exit::Aborted as i32);
    };
    events.notice("Cancelling what is running. Press Ctrl-C again to exit at once.");
    // The main thread may be the one in a statement, and a statement that is just starting can miss one request.
    thread::spawn(move || {
        while watched().is_some() {
            warehouse.cancel();
            thread::sleep(CANCEL_AGAIN);
        }
    });
}

pub fn has_happened() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}
