//! Quick tests: proofs that built-in tests pass, at a fraction of the cost of their own queries.
//!
//! A proof reads every row and trusts nothing from before. It can only show that a test finds no row. When it does not,
//! the test runs as written, so a failure is always counted and stored by the test's own query.

mod assertion;
mod scan;

use itertools::Itertools;
use siltstone_core::{Relation, RelationType};

use self::assertion::{Assertion, Rule};
use self::scan::Scan;
use crate::materialize::test::{self, Storage};
use crate::strategy::Key;
use crate::{Job, Response, Result, Session};

/// A compiled test.
pub struct Candidate<'a> {
    pub job: Job<'a>,
    /// The relations that it reads.
    pub parents: Vec<&'a Relation>,
}

/// Whether tests can be proved together. They cannot where one's error would end the transaction of the others.
pub fn can_share(session: &Session) -> bool {
    !session.in_transaction() || has_savepoints(session)
}

/// For each test that is sure to find no row, the answer to the query that proved it. Tests of the same rows share
/// a scan. An error is returned only if it has ended the session's transaction.
pub fn prove(session: &Session, tests: &[Candidate]) -> Result<Vec<Option<Response>>> {
    let assertions = tests.iter().enumerate().filter_map(|(index, test)| Some((index, test.assertion()?)));
    let assertions = assertions.collect_vec();
    let mut proofs = vec![None; tests.len()];
    for from in assertions.iter().map(|(_, assertion)| assertion.from).unique() {
        let (indices, assertions): (Vec<_>, Vec<_>) =
            assertions.iter().filter(|(_, it)| it.from == from).copied().unzip();
        let found = recovering(session, || {
            let parents = indices.iter().flat_map(|&index| &tests[index].parents).dedup();
            Scan { session, from, is_stored: are_tables(session, parents)? }.prove(&assertions)
        })?;
        indices.into_iter().zip(found).for_each(|(index, proof)| proofs[index] = proof);
    }
    Ok(proofs)
}

/// Whether a key is proved to be neither repeated nor, in any part, NULL in the rows that follow `from`.
pub(crate) fn identifies_rows(session: &Session, key: &Key, from: &str) -> Result<bool> {
    if !session.capabilities().quick_tests {
        return Ok(false);
    }
    let scan = Scan { session, from, is_stored: !from.starts_with('(') };
    let parts = key.parts.iter().map(|part| part.of_batch(None)).collect_vec();
    let Some(column) = &scan.as_one_key(&parts)? else { return Ok(false) };
    let assertions = [Rule::Unique, Rule::NotNull].map(|rule| Assertion { from, column, rule });
    Ok(match scan.prove(&assertions)?.as_slice() {
        [Some(_), Some(_)] => true,
        [Some(_), None] => session.count(&format!("select count(*) from {from} where {column} is null"))? == 0,
        _ => false,
    })
}

impl Candidate<'_> {
    /// What the test asserts, unless something other than its rows depends on its query being run.
    fn assertion(&self) -> Option<Assertion<'_>> {
        let Job { sql, templates, invocation, .. } = self.job;
        let config = self.job.config();
        let is_plain = test::storage(config, invocation.store_failures).is_ok_and(|it| it != Some(Storage::View))
            && config.get("sql_header").is_none()
            && !templates.overrides("get_test_sql");
        Assertion::read(sql).filter(|_| is_plain)
    }
}

fn are_tables<'a>(session: &Session, relations: impl Iterator<Item = &'a &'a Relation>) -> Result<bool> {
    let mut kinds = relations.map(|relation| session.kind_of(relation));
    kinds.fold_ok(true, |so_far, kind| so_far && kind == Some(RelationType::Table))
}

/// A query that fails proves nothing. The test at fault then meets the same error, and reports it as its own.
fn recovering<T: Default>(session: &Session, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if !session.in_transaction() {
        return Ok(work().unwrap_or_default());
    }
    if !has_savepoints(session) {
        return work();
    }
    session.execute("savepoint dbt_proof")?;
    let found = work().or_else(|_| session.execute("rollback to savepoint dbt_proof").map(|_| T::default()))?;
    session.execute("release savepoint dbt_proof").map(|_| found)
}

fn has_savepoints(session: &Session) -> bool {
    session.capabilities().binds_by_identity
}
