//! One node on its way into the warehouse.

use std::cell::RefCell;

use siltstone_core::{Invocation, Node};

use crate::{Dialect, Session, Templates};

/// Everything that a materialization works with.
pub struct Job<'a> {
    pub node: &'a Node,
    /// The node's compiled SQL. A seed has none.
    pub sql: &'a str,
    pub session: &'a Session,
    pub templates: &'a dyn Templates,
    pub invocation: &'a Invocation,
    script: RefCell<Vec<String>>,
}

impl<'a> Job<'a> {
    pub fn new(
        node: &'a Node,
        sql: &'a str,
        session: &'a Session,
        templates: &'a dyn Templates,
        invocation: &'a Invocation,
    ) -> Self {
        Self { node, sql, session, templates, invocation, script: RefCell::default() }
    }

    pub fn dialect(&self) -> &'a dyn Dialect {
        self.session.dialect()
    }

    /// The main statements that were sent, for `target/run`. After a failure, the last is the one that failed.
    pub fn script(&self) -> String {
        self.script.borrow().join(";\n\n")
    }
}
