//! Puts a new relation in the place of the old one, so that a reader always finds one of the two, whole.

use siltstone_core::{Config, Relation, RelationType};

use super::Job;
use crate::capabilities::Transactions;
use crate::connection::Dependent;
use crate::dialect::{Create, NewTable};
use crate::{Listed, Response, Result, Session, bindings, names};

/// What is known about the way in which a new relation is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Making {
    /// One statement, which can be `create or replace`.
    Atomic,
    /// An empty table, which can be `create or replace`, and then rows from elsewhere.
    Filled,
    /// Statements that may read the old relation, or that cannot replace it.
    Stepwise,
    /// As `Stepwise`, for a table with a foreign key. The table that it points to would not follow a rename.
    UnderItsOwnName,
}

/// Makes a relation under the name and in the manner that it is given.
pub type Make<'a> = &'a dyn Fn(&Relation, Create) -> Result<Response>;

/// Makes the job's relation as a `kind`, whatever is there now.
pub fn replace(job: &Job, kind: RelationType, making: Making, make: Make) -> Result<Response> {
    let (session, target) = (job.session, job.target());
    let capabilities = session.capabilities();
    let can_roll_back = capabilities.transactions == Transactions::Full;
    let make = |relation: &Relation, create| make(relation, create).inspect(|_| session.record(relation, Some(kind)));
    let in_one_step = making == Making::Atomic || (making == Making::Filled && can_roll_back);

    let beside = |old: Option<&Listed>, making| {
        let new = names::scratch(job.dialect(), target, names::STAGING);
        let response = make(&new, Create::New)?;
        swap(job, &new, kind, old, making).map(|()| response)
    };

    match session.relation(target)? {
        // `target/run` shows a new view under its scratch name, as dbt's does. The rename is part of the same commit.
        None if can_roll_back && kind == RelationType::View => beside(None, making),
        None if can_roll_back || in_one_step || kind != RelationType::Table => make(target, Create::New),
        Some(old) if old.kind == kind && in_one_step && can_replace(job, kind)? => {
            match around_dependents(job, &old, || make(target, Create::OrReplace)) {
                Err(error) if job.dialect().is_irreplaceable(&error.cause) => beside(Some(&old), Making::Stepwise),
                made => made,
            }
        }
        Some(old) if can_roll_back && making == Making::UnderItsOwnName => around_dependents(job, &old, || {
            session.drop_relation(target, old.kind)?;
            make(target, Create::New)
        }),
        Some(old) if !can_roll_back && kind != RelationType::Table => {
            with_old_set_aside(job, old.kind, || make(target, Create::New))
        }
        old => beside(old.as_ref(), making),
    }
}

/// Gives the job's name to a relation that was built beside it.
pub fn swap(job: &Job, new: &Relation, kind: RelationType, old: Option<&Listed>, making: Making) -> Result<()> {
    let (session, target) = (job.session, job.target());
    let capabilities = session.capabilities();
    let rename = || session.rename_relation(new, target, kind);
    let can_copy = || can_replace(job, kind).map(|can| can && capabilities.transactions != Transactions::Full);
    match old {
        Some(old) if capabilities.transactions == Transactions::Full => around_dependents(job, old, || {
            session.drop_relation(target, old.kind)?;
            rename()
        }),
        // A copy is one step where two renames are not, but it would lose a contract's constraints.
        _ if making == Making::Filled && old.is_none_or(|old| old.kind == kind) && can_copy()? => {
            match copy_over(job.session, new, target, job.config()) {
                Err(error) if job.dialect().is_irreplaceable(&error.cause) => with_old_set_aside(job, kind, rename),
                copied => copied.and_then(|()| {
                    session.record(target, Some(kind));
                    session.drop_relation(new, kind)
                }),
            }
        }
        None => rename(),
        Some(old) => with_old_set_aside(job, old.kind, rename),
    }
}

fn can_replace(job: &Job, kind: RelationType) -> Result<bool> {
    match kind {
        RelationType::Table => job.dialect().can_replace_table(job.config()),
        _ => Ok(job.session.capabilities().create_or_replace),
    }
}

fn copy_over(session: &Session, from: &Relation, to: &Relation, config: &Config) -> Result<()> {
    let sql = format!("select * from {}", session.dialect().all_rows(from, config));
    let table = NewTable { relation: to, create: Create::OrReplace, sql: Some(&sql), definition: None, config };
    session.dialect().create_table(&table)?.iter().try_for_each(|sql| session.execute(sql).map(drop))
}

/// Without transactions the old table is kept under another name until the new relation stands. If the run dies in
/// between, [`Session::claim`] puts it back on the next.
fn with_old_set_aside<T>(job: &Job, old: RelationType, install: impl FnOnce() -> Result<T>) -> Result<T> {
    let (session, target) = (job.session, job.target());
    if old != RelationType::Table {
        session.drop_relation(target, old)?;
        return install();
    }
    let backup = names::scratch(job.dialect(), target, names::BACKUP);
    session.rename_relation(target, &backup, old)?;
    let installed = install().map_err(|error| match session.restore_backup(target) {
        Ok(()) => error,
        Err(_) => {
            error.note(format!("The old table is {}, and the next run restores it.", job.dialect().render(&backup)))
        }
    })?;
    session.drop_relation(&backup, old)?;
    Ok(installed)
}

fn around_dependents<T>(job: &Job, old: &Listed, work: impl Fn() -> Result<T>) -> Result<T> {
    if !old.may_have_dependents {
        return work();
    }
    if job.session.capabilities().binds_by_identity {
        return bindings::around(job.session, job.target(), &work);
    }
    let dependents = job.session.with_connection(|connection| connection.dependents(job.target()))?;
    without(job.session, &dependents, work)
}

/// Does `work` while the dependents are out of the way. One that cannot be put back fails the whole transaction.
pub(crate) fn without<T>(session: &Session, dependents: &[Dependent], work: impl FnOnce() -> Result<T>) -> Result<T> {
    let run = |statements: &[String]| statements.iter().try_for_each(|sql| session.execute(sql).map(drop));
    dependents.iter().try_for_each(|dependent| run(&dependent.drop))?;
    let result = work()?;
    for dependent in dependents.iter().rev() {
        let interim = dependent.until_rebuilt.as_ref().filter(|(table, _)| session.warehouse().will_rebuild(table));
        run(interim.map_or(&dependent.restore, |(_, statements)| statements)).map_err(|error| {
            error
                .note(format!("{} depends on this relation and would break, so nothing was changed.", dependent.name))
                .hint(format!("Change or drop {} first.", dependent.name))
        })?;
    }
    Ok(result)
}
