//! What must hold before a snapshot writes. History cannot be rebuilt, so whatever would corrupt it is refused.

use chrono::Datelike;
use itertools::Itertools;
use siltstone_core::invocation::parse_time;
use siltstone_core::{Diagnostic, Warning};

use super::settings::{HardDeletes, Meta};
use super::strategy::Strategies;
use crate::materialize::Job;
use crate::materialize::incremental::checks::Survey;
use crate::refusal::Refusal;
use crate::schema_change::Shared;
use crate::strategy::Key;
use crate::{Column, Result, Session, Value, names, proof};

/// Refuses a query that already has one of the columns that the snapshot adds.
pub fn names_are_free(job: &Job, meta: &Meta, hard_deletes: HardDeletes, columns: &[Column]) -> Result<()> {
    let case = job.session.capabilities().case;
    match meta.names(hard_deletes).find(|name| names::find_written(case, columns, name).is_some()) {
        Some(name) => Err(Diagnostic::compilation(format!("The query has a column {name}, which the snapshot adds"))
            .hint("Rename it in the query, or rename the snapshot's own under snapshot_meta_column_names.")),
        None => Ok(()),
    }
}

/// Refuses a table that lacks one of the snapshot's own columns.
pub fn is_snapshot(session: &Session, meta: &Meta, hard_deletes: HardDeletes, stored: &[Column]) -> Result<()> {
    let case = session.capabilities().case;
    let needed = meta.names(hard_deletes).filter(|name| *name != meta.updated_at);
    let missing = needed.filter(|name| names::find_written(case, stored, name).is_none()).join("\", \"");
    if missing.is_empty() {
        return Ok(());
    }
    Err(Diagnostic::compilation(format!("Snapshot target is missing configured columns (missing \"{missing}\")"))
        .hint("Add or rename the columns in the table, or name the ones that it has under snapshot_meta_column_names."))
}

/// Refuses rows that a key does not tell apart. Gives the key back, set to match NULL if a part of it ever is.
pub fn keys_identify_rows(job: &Job, mut key: Key, source: &str) -> Result<Key> {
    if proof::identifies_rows(job.session, &key, source)? {
        key.parts.iter_mut().for_each(|part| part.matches_null = false);
        return Ok(key);
    }
    let names = (0..key.parts.len()).map(|index| format!("dbt_key_{index}")).collect_vec();
    let keys = key.parts.iter().zip(&names).map(|(part, name)| format!("{} as {name}", part.of(None))).join(", ");
    let null = |joint| names.iter().map(|name| format!("{name} is null")).join(joint);
    let sql = format!(
        "select count(*), {list} from (select {keys} from {source}) as dbt_keys\n\
         group by {list} having count(*) > 1 or {any_null}\n\
         order by case when {all_null} then 0 else 1 end, 1 desc limit 1",
        list = names.join(", "),
        any_null = null(" or "),
        all_null = null(" and "),
    );
    let worst = job.session.query(&job.with_header(sql))?;
    let written = job.config().strings("unique_key").join(", ");
    match worst.first_row() {
        [count, value @ ..] if value.iter().all(Value::is_null) => {
            return Err(Refusal::SnapshotKeyIsNull { key: written, count: count.as_count() }.into());
        }
        [count, value @ ..] if count.as_count() > 1 => {
            let (value, count) = (value.iter().join(", "), count.as_count());
            return Err(Refusal::SnapshotKeyRepeats { key: written, value, count }.into());
        }
        partly_null => key.parts.iter_mut().for_each(|part| part.matches_null = !partly_null.is_empty()),
    }
    Ok(key)
}

/// Refuses a table whose current versions end at another `dbt_valid_to_current` than the one that is set. They would
/// all pass for closed, and every row would be added beside its own current version.
pub fn current_versions_are_known(job: &Job, meta: &Meta) -> Result<()> {
    let (table, valid_to) = (job.dialect().render(job.target()), &meta.valid_to);
    let current = format!("select 1 from {table} as dbt_stored where {} limit 1", meta.is_current("dbt_stored"));
    if !job.session.query(&current)?.rows.is_empty() {
        return Ok(());
    }
    let end = job.session.query(&format!("select max({valid_to}) from {table}"))?.first_row().iter().join("");
    if parse_time(&end).is_some_and(|end| end.year() > job.invocation.started_at.year() + 1) {
        return Err(Refusal::SnapshotEndChanged { column: valid_to.clone(), end }.into());
    }
    Ok(())
}

/// Refuses a row of `source` with a value that its stored column would alter.
pub fn values_fit(job: &Job, source: &str, columns: &[Shared]) -> Result<()> {
    if Survey::must_fit(job, columns) {
        return Ok(());
    }
    // A snapshot has neither on_schema_change nor a full refresh, which are a model's ways out.
    Survey::take(job, None, source, &Key::default(), columns)
        .map(drop)
        .map_err(|error| error.hint("Widen the column with alter table, or cast the value in the snapshot's query."))
}

/// Warns if the clock that dates deletions is of another type than `time`, which decides the type of their column.
pub fn times_are_alike(
    strategies: &Strategies,
    time: &str,
    source: &str,
    with_header: impl Fn(String) -> String,
) -> Result<()> {
    let (session, clock) = (strategies.session, strategies.time()?);
    let sql = with_header(format!("select {time} as dbt_time, {clock} as dbt_clock from {source}"));
    match session.describe(&sql)?.as_slice() {
        [own, clock] if !own.has_type_of(session.dialect(), clock) => session.events().warn(
            Warning::SnapshotTimestampWarning,
            format!(
                "The snapshot's {time} is a {}, but deletions are dated with a {}. Cast it in the snapshot's query.",
                own.data_type, clock.data_type
            ),
        ),
        _ => Ok(()),
    }
}
