//! Gathers the errors and warnings that parsing finds on many threads, to give them all at once and in a stable order.

use std::sync::{Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use siltstone_core::{Diagnostic, Diagnostics, Events, Warning};

/// More errors than this have one cause, and would bury it.
pub(super) const SHOWN: usize = 50;

#[derive(Default)]
pub(super) struct Findings {
    errors: Mutex<Vec<Diagnostic>>,
    warnings: Mutex<Vec<(Warning, String)>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Findings {
    pub fn error(&self, error: Diagnostic) {
        lock(&self.errors).push(error);
    }

    /// Keeps the error of `result`, or hands back its value.
    pub fn keep<T>(&self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.error(error)).ok()
    }

    /// One of dbt's warnings, under the name that `--warn-error-options` knows it by.
    pub fn warn(&self, name: Warning, message: impl Into<String>) {
        lock(&self.warnings).push((name, message.into()));
    }

    pub fn error_count(&self) -> usize {
        lock(&self.errors).len()
    }

    pub fn is_clean(&self) -> bool {
        self.error_count() == 0
    }

    /// Fails with the errors if there are any, since warnings may then be their echo. Otherwise gives the warnings.
    pub fn conclude(&self, events: &Events) -> Result<(), Diagnostics> {
        let mut errors = std::mem::take(&mut *lock(&self.errors));
        // A fault in a folder's settings or in a macro is found once for each node that it reaches.
        errors.sort_by(|a, b| (&a.file, a.line, &a.cause, &a.subject).cmp(&(&b.file, b.line, &b.cause, &b.subject)));
        errors.dedup_by(|a, b| (&a.file, a.line, &a.cause) == (&b.file, b.line, &b.cause));
        if errors.is_empty() {
            let warnings = std::mem::take(&mut *lock(&self.warnings)).into_iter().sorted().dedup();
            errors.extend(warnings.filter_map(|(name, message)| events.warn(name, message).err()));
        }
        if errors.len() > SHOWN {
            let more = errors.len() - SHOWN;
            errors.truncate(SHOWN);
            errors.push(Diagnostic::parsing(format!("There are {more} more errors.")));
        }
        Diagnostics(errors).into_result()
    }
}
