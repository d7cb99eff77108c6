//! The limits that turn an endless or enormous template into a quick error.
//!
//! A render and all the macros that it calls run on one thread, so the counters are the thread's own.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use siltstone_core::limits;

use super::error::fail;
use super::{Result, Value};

/// A macro call takes about as long as this many turns of a loop.
const STEPS_PER_CALL: usize = 5;

/// Text is cheap, because packages build a long statement by copying all of it for each row that they add.
const BYTES_PER_STEP: usize = 4_096;

/// Copying this many items takes about as long as one turn of a loop.
const ITEMS_PER_STEP: usize = 16;

/// Text that is parsed, or made anew for each of many items, costs more than a copy.
const CONVERTED_BYTES_PER_STEP: usize = 16;

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static CALLS: Cell<usize> = const { Cell::new(0) };
    static NESTING: Cell<usize> = const { Cell::new(0) };
    static STEP_LIMIT: Cell<usize> = const { Cell::new(limits::TEMPLATE_STEPS) };
    static HELD: Cell<usize> = const { Cell::new(0) };
    static WRITTEN: Cell<usize> = const { Cell::new(0) };
}

fn is_idle() -> bool {
    CALLS.get() == 0 && NESTING.get() == 0
}

/// Counts work against the outermost render.
pub(super) fn spend(steps: usize) -> Result<()> {
    let spent = if is_idle() { 0 } else { STEPS.get().saturating_add(steps) };
    STEPS.set(spent);
    let limit = STEP_LIMIT.get();
    if spent > limit {
        return Err(fail(format!("The template took more than {limit} steps. Look for a loop that never ends")));
    }
    Ok(())
}

/// Gives the current render the extra work that it takes to go through a project of this many nodes.
pub fn allow_work_for(nodes: usize) {
    STEP_LIMIT.set(limits::TEMPLATE_STEPS.saturating_add(nodes.saturating_mul(limits::TEMPLATE_STEPS_PER_NODE)));
}

/// Refuses a string that would be too long, before it is built.
pub(super) fn check_text(bytes: usize) -> Result<()> {
    if bytes > limits::TEMPLATE_TEXT_BYTES {
        return Err(fail(format!("The template built more than {} MB of text", limits::TEMPLATE_TEXT_BYTES >> 20)));
    }
    Ok(())
}

/// Pays for reading or building a string.
pub(super) fn spend_text(bytes: usize) -> Result<()> {
    check_text(bytes)?;
    spend(bytes / BYTES_PER_STEP)
}

/// Pays for parsing a string, or for one of many that a single operation makes.
pub(super) fn convert_text(bytes: usize) -> Result<()> {
    spend(bytes / CONVERTED_BYTES_PER_STEP)
}

/// Refuses a list or a dict that would be too long.
pub(super) fn check_items(items: usize) -> Result<()> {
    if items > limits::TEMPLATE_ITEMS {
        return Err(fail(format!("The template built a list or dict of more than {} items", limits::TEMPLATE_ITEMS)));
    }
    Ok(())
}

/// Pays for building a list or a dict.
pub(super) fn spend_items(items: usize) -> Result<()> {
    check_items(items)?;
    spend(items / ITEMS_PER_STEP)
}

/// Counts text that the current template or macro puts out.
pub(super) fn write(bytes: usize) -> Result<()> {
    WRITTEN.set(WRITTEN.get() + bytes);
    check_text(WRITTEN.get())?;
    spend(bytes / BYTES_PER_STEP)
}

/// Takes back text that went into a variable and not into the output.
pub(super) fn unwrite(bytes: usize) {
    WRITTEN.set(WRITTEN.get().saturating_sub(bytes));
}

/// The bytes that a template has put into one list or dict. They count against the render until it is dropped.
#[derive(Default)]
pub(super) struct Held(AtomicUsize);

impl Held {
    pub(super) fn add<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> Result<()> {
        let bytes = values.into_iter().map(weight).sum();
        self.0.fetch_add(bytes, Relaxed);
        HELD.set(HELD.get().saturating_add(bytes));
        if !is_idle() && HELD.get() > limits::TEMPLATE_HELD_BYTES {
            return Err(fail(format!(
                "The template's lists and dicts hold more than {} MB",
                limits::TEMPLATE_HELD_BYTES >> 20
            )));
        }
        Ok(())
    }

    pub(super) fn release<'a>(&self, values: impl IntoIterator<Item = &'a Value>) {
        let bytes = values.into_iter().map(weight).sum();
        let before = self.0.update(Relaxed, Relaxed, |held| held.saturating_sub(bytes));
        HELD.set(HELD.get().saturating_sub(before.min(bytes)));
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.set(HELD.get().saturating_sub(*self.0.get_mut()));
    }
}

/// The size of a value, less any lists and dicts in it, which count themselves.
fn weight(value: &Value) -> usize {
    let items = if value.is_tuple() { value.len().unwrap_or(0) } else { 0 };
    (1 + items) * size_of::<Value>() + value.as_str().map_or(0, str::len)
}

/// One template or macro in progress.
pub(super) struct Call {
    written_by_caller: usize,
}

impl Call {
    pub(super) fn enter() -> Result<Self> {
        if is_idle() {
            HELD.set(0);
            STEP_LIMIT.set(limits::TEMPLATE_STEPS);
        }
        spend(STEPS_PER_CALL)?;
        if CALLS.get() >= limits::MACRO_DEPTH {
            let limit = limits::MACRO_DEPTH;
            return Err(fail(format!(
                "Macro calls are nested over {limit} deep. Look for a recursion that never ends"
            )));
        }
        CALLS.set(CALLS.get() + 1);
        Ok(Self { written_by_caller: WRITTEN.replace(0) })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        CALLS.set(CALLS.get() - 1);
        WRITTEN.set(self.written_by_caller);
    }
}

/// Runs `visit` one level further inside a value, as printing, comparing and converting do.
pub(super) fn nested<T>(visit: impl FnOnce() -> Result<T>) -> Result<T> {
    spend(1)?;
    if NESTING.get() >= limits::VALUE_DEPTH {
        return Err(fail(format!("A list or dict contains itself, or is nested over {} deep", limits::VALUE_DEPTH)));
    }
    NESTING.set(NESTING.get() + 1);
    let result = visit();
    NESTING.set(NESTING.get() - 1);
    result
}

/// Pays for the `turn`th turn of one loop, counted from 0.
pub(super) fn turn(turn: usize) -> Result<()> {
    if turn >= limits::TEMPLATE_ITEMS {
        return Err(fail(format!("A loop ran over {} times. Look for one that never ends", limits::TEMPLATE_ITEMS)));
    }
    spend(1)
}
