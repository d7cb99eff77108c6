//! One node on its way into the warehouse, and the steps that every materialization shares.

use std::cell::RefCell;

use itertools::Itertools;
use siltstone_core::config::Hook;
use siltstone_core::{Config, Invocation, Node, Relation, RelationType};

use super::Outcome;
use super::audit::{self, Audit};
use crate::templates::Argument;
use crate::{Dialect, Response, Result, Session, Templates, contract, docs, grants, names};

/// Everything that a materialization works with.
pub struct Job<'a> {
    pub node: &'a Node,
    /// The node's compiled SQL. A seed has none.
    pub sql: &'a str,
    pub session: &'a Session,
    pub templates: &'a dyn Templates,
    pub invocation: &'a Invocation,
    pub(super) audit: Option<Audit<'a>>,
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
        Self { node, sql, session, templates, invocation, audit: None, script: RefCell::default() }
    }

    /// The same job, whose table is published only if `audit` passes.
    #[must_use]
    pub fn audited(self, audit: Option<Audit<'a>>) -> Self {
        Self { audit, ..self }
    }

    pub fn dialect(&self) -> &'a dyn Dialect {
        self.session.dialect()
    }

    pub fn config(&self) -> &'a Config {
        &self.node.config
    }

    /// The relation that the node builds.
    pub fn target(&self) -> &'a Relation {
        &self.node.relation
    }

    /// The main statements that were sent, for `target/run`. After a failure, the last is the one that failed.
    pub fn script(&self) -> String {
        self.script.borrow().iter().map(|sql| format!("{};\n", sql.trim().trim_end_matches(';'))).join("\n")
    }

    /// Whether a project flag that materializations obey is on.
    pub fn flag(&self, name: &str) -> bool {
        self.invocation.args.get(name).and_then(|value| value.as_bool()).unwrap_or(false)
    }

    /// Runs `build` between the node's hooks and, where DDL can be rolled back, in one transaction with them. The
    /// relation, which is a `kind` once built, is given its grants and descriptions before the commit.
    pub fn frame(&self, kind: RelationType, build: impl FnOnce() -> Result<Outcome>) -> Result<Outcome> {
        let existed = self.session.relation(self.target())?.is_some();
        self.open()?;
        let outcome = build()?;
        self.templates.built(&outcome);
        self.describe(kind, existed)?;
        self.close()?;
        Ok(outcome)
    }

    /// The first half of [`frame`](Self::frame): clears away an interrupted run's work, and runs the pre-hooks.
    pub fn open(&self) -> Result<()> {
        for notice in self.dialect().review(self.config())? {
            self.session.events().notice(format!("In {}, {notice}", self.node.name));
        }
        for suffix in [names::STAGING, names::BACKUP] {
            self.session.drop_if_listed(&names::scratch(self.dialect(), self.target(), suffix))?;
        }
        for setting in self.session.capabilities().inert_settings.iter().filter(|it| self.config().get(it).is_some()) {
            let (node, adapter) = (&self.node.name, self.dialect().name());
            self.session.events().notice(format!("{node} sets {setting}, which has no effect on {adapter}."));
        }
        let hooks = self.config().pre_hooks()?;
        self.run_hooks(&hooks, false)?;
        self.begin_ddl()?;
        audit::hold(self);
        self.run_hooks(&hooks, true)?;
        self.send_header()
    }

    /// Sends the `sql_header`, where what it sets up lasts.
    pub(crate) fn send_header(&self) -> Result<()> {
        if let Some(header) = self.header().filter(|_| self.session.capabilities().sessions) {
            self.remember(header);
            self.session.execute_user(header)?;
        }
        Ok(())
    }

    /// Applies `grants` and `persist_docs`. `existed` says whether the relation may have grants from before.
    pub fn describe(&self, kind: RelationType, existed: bool) -> Result<()> {
        let relation = || Argument::Relation(self.target().clone(), kind);
        let wanted = self.config().get("grants");
        let arguments = || vec![relation(), Argument::json(wanted.cloned()), Argument::json(existed)];
        if let (None, Some(wanted)) = (self.step("apply_grants", arguments)?, wanted) {
            grants::apply_grants(self.session, self.target(), kind, wanted, existed)?;
        }
        if self.step("persist_docs", || vec![relation(), Argument::Model])?.is_none() {
            docs::persist_docs(self.session, self.node, self.target(), kind, true, true)?;
        }
        Ok(())
    }

    /// The last part of [`frame`](Self::frame): the post-hooks, with the commit between their two kinds.
    pub fn close(&self) -> Result<()> {
        let hooks = self.config().post_hooks()?;
        self.run_hooks(&hooks, true)?;
        audit::release(self)?;
        self.session.commit()?;
        self.run_hooks(&hooks, false)?;
        self.session.commit()
    }

    /// Opens a transaction if DDL can be part of one.
    pub fn begin_ddl(&self) -> Result<()> {
        self.session.begin_ddl()
    }

    /// Runs one of the node's main statements.
    pub fn run(&self, sql: &str) -> Result<Response> {
        self.remember(sql);
        self.session.execute(sql)
    }

    /// Runs main statements in order, for the answer to the last.
    pub fn run_all(&self, statements: &[String]) -> Result<Response> {
        statements.iter().try_fold(Response::new("OK"), |_, sql| self.run(sql))
    }

    /// Runs a main statement that a user's macro wrote.
    pub fn run_user(&self, sql: &str) -> Result<Response> {
        if sql.trim().is_empty() {
            return Ok(Response::new("OK"));
        }
        self.remember(sql);
        self.session.execute_user(sql)
    }

    /// Adds a statement to the [`script`](Self::script).
    pub fn remember(&self, sql: &str) {
        self.script.borrow_mut().push(sql.to_owned());
    }

    /// The text of the project's own version of a step, if it has one.
    pub fn step(&self, name: &str, arguments: impl FnOnce() -> Vec<Argument>) -> Result<Option<String>> {
        self.templates.overrides(name).then(|| self.templates.call(name, arguments())).transpose()
    }

    /// A statement that holds the node's query, after the `sql_header` if that has to be sent with it.
    pub fn with_header(&self, sql: String) -> String {
        if self.session.capabilities().sessions {
            return sql;
        }
        let preamble = self.dialect().preamble(self.node, &sql);
        [preamble.as_deref(), self.header(), Some(&sql)].iter().flatten().join("\n")
    }

    /// Refuses a query whose columns break the node's contract, if it has one.
    pub fn check_contract(&self, sql: &str) -> Result<()> {
        if self.config().has_contract() {
            contract::assert_columns_equivalent(self.session, self.node, &self.with_header(sql.to_owned()))?;
        }
        Ok(())
    }

    /// The `sql_header`, unless the project's own way of creating the relation will send it.
    fn header(&self) -> Option<&'a str> {
        let header = self.config().str("sql_header").filter(|header| !header.trim().is_empty())?;
        let steps = if self.node.materialized() == "view" { super::view::STEPS } else { super::table::STEPS };
        (!steps.iter().any(|step| self.templates.overrides(step))).then_some(header)
    }

    fn run_hooks(&self, hooks: &[Hook], inside_transaction: bool) -> Result<()> {
        let arguments = || vec![Argument::json(serde_json::json!(hooks)), Argument::json(inside_transaction)];
        if self.step("run_hooks", arguments)?.is_some() {
            return Ok(());
        }
        for hook in hooks.iter().filter(|hook| hook.transaction == inside_transaction) {
            let sql = self.templates.render(&hook.sql)?;
            if !sql.trim().is_empty() {
                self.session.execute_user(sql.trim())?;
            }
            if inside_transaction {
                // The hook may have committed, and what follows it must still be all or nothing.
                self.begin_ddl()?;
            }
        }
        Ok(())
    }
}
