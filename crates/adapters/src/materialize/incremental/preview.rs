//! The rows that a table would have after a load, as one query.

use itertools::Itertools;

use super::{Method, Settings};
use crate::schema_change::Reconciliation;
use crate::strategy::{DEST, Key, KeyPart, SOURCE, all_of, column_list};
use crate::{Job, Strategy};

/// `None` unless the load is a plain one. `stored` and `batch` are written after `from`.
pub(super) fn query(
    job: &Job,
    settings: &Settings,
    columns: &Reconciliation,
    key: &Key,
    stored: &str,
    batch: &str,
) -> Option<String> {
    let dialect = job.dialect();
    let strategy = [Strategy::Append, Strategy::DeleteInsert, Strategy::Merge]
        .into_iter()
        .find(|it| settings.method == Method::BuiltIn(*it))?;
    let is_plain = !dialect.capabilities().temporary_tables
        && columns.changes.is_empty()
        && columns.removed.is_empty()
        && settings.predicates.is_empty()
        && key.parts.iter().all(KeyPart::is_column)
        && !job.config().iter().any(|(name, value)| name.starts_with("merge_") && !value.is_null());
    let columns = is_plain.then(|| columns.columns())?;
    let list = column_list(dialect, &columns);
    if key.is_empty() {
        return Some(format!("select {list} from {stored} union all select {list} from {batch}"));
    }
    let on = all_of(key.matches(dialect, |_, part| part.of_batch(Some(SOURCE)), |part| part.of(Some(DEST))));
    let stored = format!("(select * from {stored}) as {DEST}");
    let new = columns.iter().map(|column| format!("{SOURCE}.{}", dialect.quote(&column.name))).join(", ");
    // A merge updates each stored copy of a key, where a delete leaves none.
    let copies = if strategy == Strategy::Merge { format!(" left join {stored} on {on}") } else { String::new() };
    Some(format!(
        "select {list} from {stored} where not exists (select 1 from {batch} as {SOURCE} where {on})\n\
         union all select {new} from {batch} as {SOURCE}{copies}"
    ))
}
