//! What must hold before a batch is written. Each check reads the batch, and the table only if the batch gives cause.

use itertools::Itertools;
use siltstone_core::{Diagnostic, Relation};

use super::{Method, NullKeys, Settings};
use crate::materialize::Job;
use crate::refusal::Refusal;
use crate::schema_change::Shared;
use crate::strategy::{Key, KeyPart, merge};
use crate::{Column, Result, Strategy, Value, fit, names, proof};

/// Refuses a key, or merge columns, that the rows in `from` do not have.
pub(super) fn settings_fit(
    job: &Job,
    settings: &Settings,
    from: &str,
    columns: impl FnOnce() -> Result<Vec<Column>>,
) -> Result<()> {
    if settings.key.is_empty() {
        return Ok(());
    }
    let columns = columns()?;
    resolve(job, &settings.key, &columns)?;
    if settings.method == Method::BuiltIn(Strategy::Merge) {
        let [include, exclude] = ["merge_update_columns", "merge_exclude_columns"].map(|it| job.config().strings(it));
        merge::update_columns(job.dialect(), &columns, &include, &exclude)?;
    }
    for part in
        settings.key.parts.iter().filter(|part| !part.is_column() && !columns.iter().any(|it| it.name == part.sql))
    {
        let described =
            job.session.describe(&job.with_header(format!("select {} as dbt_key from {from}", part.of(None))));
        described.map_err(|error| error.note(format!("The unique_key '{}' is not valid for this model.", part.sql)))?;
    }
    Ok(())
}

/// The key with each column under its exact name, in quotes.
pub(crate) fn resolve(job: &Job, key: &Key, columns: &[Column]) -> Result<Key> {
    let resolve = |part: &KeyPart| match names::find_written(job.session.capabilities().case, columns, &part.sql) {
        Some(column) => Ok(KeyPart { sql: job.dialect().quote(&column.name), ..part.clone() }),
        None if !part.is_column() => Ok(part.clone()),
        None => Err(Diagnostic::compilation(format!("The unique_key '{}' is not a column of the model", part.sql))
            .hint(format!("Its columns are {}.", columns.iter().map(|column| &column.name).join(", ")))
            .did_you_mean(&part.sql, columns.iter().map(|column| column.name.as_str()))),
    };
    Ok(Key { parts: key.parts.iter().map(resolve).try_collect()?, ..*key })
}

/// What one pass over a batch finds.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub rows: u64,
    /// The table's rows before the load, where they cost nothing to count.
    pub stored_rows: Option<u64>,
    /// For each part of the key, whether it is ever NULL.
    has_null: Vec<bool>,
    has_null_key: bool,
}

impl Survey {
    /// For a batch that has no key, and whose values [`must_fit`](Self::must_fit).
    pub fn counted(rows: u64) -> Self {
        Self { rows, ..Self::default() }
    }

    /// Whether the types alone show that no value would be altered.
    pub fn must_fit(job: &Job, columns: &[Shared]) -> bool {
        columns.iter().all(|it| fit::misfit(job.dialect(), &it.batch, &it.stored.data_type).is_none())
    }

    /// Reads the batch in `source`, and refuses it if a stored column would alter one of its values. `table` is
    /// given if its rows are to be counted too.
    pub fn take(job: &Job, table: Option<&Relation>, source: &str, key: &Key, columns: &[Shared]) -> Result<Self> {
        let dialect = job.dialect();
        let risky = columns.iter().filter_map(|it| Some((it, fit::misfit(dialect, &it.batch, &it.stored.data_type)?)));
        let risky = risky.collect_vec();
        let count_of = |condition: &str| format!("count(case when {condition} then 1 end)");
        let stored_rows = match table.filter(|_| job.session.capabilities().free_row_counts) {
            Some(table) => format!("(select count(*) from {})", dialect.render(table)),
            None => "-1".into(),
        };
        let null_keys = if key.is_empty() { "0".into() } else { count_of(&key.is_null()) };
        let figures = ["count(*)".into(), stored_rows, null_keys]
            .into_iter()
            .chain(key.parts.iter().map(|part| count_of(&format!("{} is null", part.of(None)))))
            .chain(risky.iter().map(|(_, misfit)| count_of(misfit)));
        let found = job.session.query(&format!("select {} from {source}", figures.format(", ")));
        let found = found.map_err(|error| match risky.iter().map(|(column, _)| &column.stored.name).join(", ") {
            names if names.is_empty() => error,
            names => error.note(format!("This was a check that the new values fit the stored types of: {names}.")),
        })?;

        let mut figures = found.first_row().iter();
        let rows = figures.next().map_or(0, Value::as_count);
        let stored_rows = figures.next().and_then(Value::as_i64).and_then(|count| u64::try_from(count).ok());
        let mut is_found = figures.map(|count| count.as_count() > 0);
        let has_null_key = is_found.next().unwrap_or(false);
        let has_null = is_found.by_ref().take(key.parts.len()).collect();
        match risky.iter().zip(is_found).find(|(_, is_found)| *is_found) {
            Some(((column, misfit), _)) => Err(does_not_fit(job, source, column, misfit)?.into()),
            None => Ok(Self { rows, stored_rows, has_null, has_null_key }),
        }
    }

    /// Settles how the key treats NULL for this batch, or refuses to guess.
    pub fn settle_nulls(&self, job: &Job, table: &Relation, settings: &Settings, key: &mut Key) -> Result<()> {
        if self.has_null_key && settings.null_keys.is_none() {
            let sql = format!(
                "select 1 from {} where {} limit 1",
                job.dialect().all_rows(table, job.config()),
                key.is_null()
            );
            if !job.session.query(&sql)?.rows.is_empty() {
                return Err(Refusal::NullKey { key: settings.key.to_string() }.into());
            }
        }
        key.null_is_distinct = self.has_null_key && settings.null_keys != Some(NullKeys::Match);
        let can_match = key.parts.len() > 1 || !key.null_is_distinct;
        for (part, has_null) in key.parts.iter_mut().zip(&self.has_null) {
            part.matches_null = *has_null && can_match;
        }
        Ok(())
    }
}

/// Refuses a batch that holds a key twice.
pub(super) fn keys_are_unique(job: &Job, settings: &Settings, source: &str, key: &Key) -> Result<()> {
    if proof::identifies_rows(job.session, key, source)? {
        return Ok(());
    }
    let parts = key.parts.iter().map(|part| part.of_batch(None)).join(", ");
    let filter = if key.null_is_distinct { format!(" where not ({})", key.is_null()) } else { String::new() };
    let positions = (2..key.parts.len() + 2).join(", ");
    let sql =
        format!("select count(*), {parts} from {source}{filter} group by {positions} having count(*) > 1 limit 1");
    match job.session.query(&sql)?.first_row() {
        [] => Ok(()),
        [count, value @ ..] => {
            let (key, value) = (settings.key.to_string(), value.iter().join(", "));
            Err(Refusal::DuplicateKey { key, value, count: count.as_count() }.into())
        }
    }
}

fn does_not_fit(job: &Job, source: &str, Shared { batch, stored }: &Shared, misfit: &str) -> Result<Refusal> {
    const SHOWN: usize = 80;
    let example = job
        .session
        .query(&format!("select {} from {source} where {misfit} limit 1", job.dialect().quote(&batch.name)))?;
    Ok(Refusal::ValueDoesNotFit {
        column: stored.name.clone(),
        stored: stored.data_type.clone(),
        batch: batch.data_type.clone(),
        value: example.first_row().iter().join("").chars().take(SHOWN).collect(),
    })
}
