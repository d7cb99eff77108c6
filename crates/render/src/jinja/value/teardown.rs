//! Dropping nested containers in a loop, since a template can nest them deeper than any stack.

use std::cell::RefCell;

use crate::jinja::Value;

thread_local! {
    /// The values that wait to be dropped, while a drop is in progress on this thread.
    static WAITING: RefCell<Option<Vec<Value>>> = const { RefCell::new(None) };
}

/// Drops the contents of a container without recursing into the containers among them.
pub fn drop_flat(values: impl Iterator<Item = Value>) {
    let mut objects: Vec<Value> = values.filter(|value| value.as_object().is_some()).collect();
    if objects.is_empty() {
        return;
    }
    let outermost = WAITING.try_with(|waiting| {
        let mut waiting = waiting.borrow_mut();
        let outermost = waiting.is_none();
        waiting.get_or_insert_default().append(&mut objects);
        outermost
    });
    if outermost == Ok(true) {
        while let Some(value) = WAITING.with_borrow_mut(|waiting| waiting.as_mut()?.pop()) {
            drop(value);
        }
        WAITING.set(None);
    }
}
