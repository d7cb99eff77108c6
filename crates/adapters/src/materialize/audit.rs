//! Tests before publishing: an audit sees the table as it would be, and can keep readers from ever seeing it.
//!
//! Where DDL can be rolled back, the audit runs in the load's own transaction. Elsewhere it is shown a stand-in, and
//! the table is written only once it has passed.

use std::cell::OnceCell;

use siltstone_core::{Config, Diagnostic, Relation, RelationType};

use super::incremental::{Method, Settings};
use super::{Job, microbatch, table};
use crate::capabilities::Transactions;
use crate::connection::Rows;
use crate::dialect::{Create, Definition, NewTable};
use crate::session::{Control, controls};
use crate::{Column, Response, Result, Value, names};

/// Tests the job's relation in the job's session. An error keeps the load from being published.
pub type Audit<'a> = &'a dyn Fn() -> Result<()>;

const STAND_IN: &str = "__dbt_audit";

/// Does a job's `work`, and leaves no commit held. A job with no audit may be one of another's tests.
pub(super) fn guarding<T>(job: &Job, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if job.audit.is_none() {
        return work();
    }
    let result = check(job).and_then(|()| work());
    job.session.hold_commits(false);
    result
}

/// Refuses a job whose load could become visible before its audit.
fn check(job: &Job) -> Result<()> {
    let hooks = [job.config().pre_hooks()?, job.config().post_hooks()?].concat();
    let commits = |sql: &str| controls(sql).any(|it| it == Control::End) || sql.contains("adapter.commit");
    if let Some(hook) = hooks.iter().find(|hook| hook.transaction && commits(&hook.sql)) {
        return Err(would_commit(&hook.sql));
    }
    let adapter = job.dialect().name();
    if is_in_place(job) {
        Ok(())
    } else if microbatch::is_batched(job.node, job.templates, job.invocation) {
        Err(untestable(&format!("On {adapter} each batch of a microbatch model is published by itself")))
    } else if job.node.materialized() == "incremental" && matches!(Settings::read(job)?.method, Method::Custom(_)) {
        Err(untestable(&format!("On {adapter} a custom strategy's statements cannot be tried out or undone")))
    } else {
        Ok(())
    }
}

pub(crate) fn would_commit(sql: &str) -> Diagnostic {
    untestable(&format!("`{}` would commit midway", sql.trim()))
}

/// The error for a model that cannot be audited.
pub fn untestable(reason: &str) -> Diagnostic {
    Diagnostic::compilation(format!("{reason}, so the model cannot be tested before it is published"))
        .hint("Change that, or set meta.siltstone.test_before_publish to false for this model.")
}

fn is_in_place(job: &Job) -> bool {
    job.session.capabilities().transactions == Transactions::Full
}

/// Keeps the transaction that has just begun open until [`release`].
pub(super) fn hold(job: &Job) {
    if job.audit.is_some() && is_in_place(job) {
        job.session.hold_commits(true);
    }
}

/// Audits what the held transaction has written.
pub(super) fn release(job: &Job) -> Result<()> {
    let Some(audit) = job.audit.filter(|_| is_in_place(job)) else { return Ok(()) };
    audit().map(|()| job.session.hold_commits(false))
}

/// Where there is no transaction to audit in, has `make` build a stand-in and audits that.
pub(super) fn rehearse(job: &Job, make: impl FnOnce(&Relation) -> Result<()>) -> Result<()> {
    let Some(audit) = job.audit.filter(|_| !is_in_place(job)) else { return Ok(()) };
    let stand_in = names::scratch(job.dialect(), job.target(), STAND_IN);
    job.session.drop_if_listed(&stand_in)?;
    job.session.set_stand_in(Some(stand_in.clone()));
    let verdict = make(&stand_in).and_then(|()| audit());
    job.session.set_stand_in(None);
    job.session.rollback();
    verdict.and(job.session.drop_if_listed(&stand_in))
}

/// Builds the job's table from a query. Without a transaction, the rows are audited in a stand-in and copied from it,
/// so that what is published is what was tested.
pub(super) fn build_table(job: &Job, sql: &str) -> Result<Response> {
    let Some(audit) = job.audit.filter(|_| !is_in_place(job)) else { return table::build(job, sql) };
    let response = OnceCell::new();
    let audit_and_publish = || {
        audit()?;
        let stand_in = job.dialect().render(&names::scratch(job.dialect(), job.target(), STAND_IN));
        table::build(job, &format!("select * from {stand_in}")).map(|built| _ = response.set(built))
    };
    let rehearsal =
        Job::new(job.node, sql, job.session, job.templates, job.invocation).audited(Some(&audit_and_publish));
    rehearse(&rehearsal, |stand_in| table::make_plain(job, stand_in, Create::New, sql))?;
    Ok(response.get().cloned().unwrap_or_default())
}

/// A test's failing rows, taken out of the warehouse so that they outlive a rollback.
#[derive(Debug)]
pub struct Evidence {
    columns: Vec<Column>,
    /// Each cell is text or NULL.
    rows: Vec<Vec<Value>>,
}

impl Evidence {
    /// Fetches the failing rows of the job's test.
    pub fn take(job: &Job) -> Result<Self> {
        let (dialect, sql) = (job.dialect(), super::test::failing_rows(job));
        let columns = job.session.describe(&sql)?;
        let text = |(n, column): (usize, &Column)| {
            format!("cast({} as {}) as dbt_cell_{n}", dialect.quote(&column.name), dialect.type_name(crate::Type::TEXT))
        };
        let cells = itertools::join(columns.iter().enumerate().map(text), ", ");
        let rows = job.session.query(&format!("select {cells} from (\n{sql}\n) as dbt_failures"))?.rows;
        Ok(Self { columns, rows })
    }

    /// Makes the test's relation a table of these rows.
    pub fn store(&self, job: &Job) -> Result<()> {
        let dialect = job.dialect();
        let names: Vec<_> = self.columns.iter().map(|column| dialect.quote(&column.name)).collect();
        let items = names.iter().zip(&self.columns).map(|(name, column)| format!("{name} {}", column.data_type));
        let definition = Definition { items: items.collect(), names };
        let cell = |row: usize, column: usize| match &self.rows[row][column] {
            Value::Text(text) => Some(text.as_str()),
            _ => None,
        };
        let (relation, config) = (job.target(), &Config::default());
        job.begin_ddl()?;
        job.session.drop_if_listed(relation)?;
        let table = NewTable { relation, create: Create::New, sql: None, definition: Some(&definition), config };
        job.run_all(&dialect.create_table(&table)?)?;
        job.session.record(relation, Some(RelationType::Table));
        job.session.load(relation, &Rows { columns: &self.columns, count: self.rows.len(), cell: &cell })?;
        job.session.commit()
    }
}
