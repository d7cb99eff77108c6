//! Mends a table: the rows of each identity that has drifted are replaced, in one load that is all or nothing.

use itertools::Itertools;

use super::compare::{Comparison, Verdict};
use super::layout::{Field, Role};
use crate::materialize::incremental::batch::Batch;
use crate::materialize::incremental::{Method, NullKeys, Settings};
use crate::schema_change::Policy;
use crate::strategy::{Key, KeyPart, all_of};
use crate::{Result, Strategy};

/// `verdicts` is their table, as SQL, and `filter` the condition that the comparison was limited by. `policy` is the
/// model's.
pub(super) fn write(comparison: &Comparison, verdicts: &str, filter: Option<&str>, policy: Policy) -> Result<()> {
    let part = |sql| KeyPart { sql, matches_null: true, cast: None };
    let settings = Settings {
        method: Method::BuiltIn(Strategy::DeleteInsert),
        key: Key { parts: comparison.identity().into_iter().map(part).collect(), null_is_distinct: false },
        // Rows outside the filter were not compared, so none of them may be deleted.
        predicates: filter.map(str::to_owned).into_iter().collect(),
        // The rows have every stored column, so this can widen one and never drops one.
        policy: if policy == Policy::SyncAllColumns { policy } else { Policy::AppendNewColumns },
        null_keys: Some(NullKeys::Match),
    };
    let drifted = format!("(select * from {verdicts} where dbt__drifts = 1 and dbt__side = 'stored')");
    Batch::stage(comparison.job, &settings, &right_rows(comparison, verdicts))?.replacing(drifted).load().map(drop)
}

/// What the identities that have drifted should hold. Pending rows are left to the next run.
fn right_rows(comparison: &Comparison, verdicts: &str) -> String {
    use Verdict::{Changed, History, Missing, Outdated, Outgoing, Right};
    let dialect = comparison.job.dialect();
    let rows =
        |kinds: &[Verdict]| format!("(select * from {verdicts} where dbt__drifts = 1 and {})", Verdict::among(kinds));
    let column = |field: &Field| match (&field.quoted, field.role) {
        (name, Role::Kept) => {
            format!("case when dbt_old.dbt__side is null then dbt_new.{name} else dbt_old.{name} end as {name}")
        }
        (name, _) => format!("dbt_new.{name}"),
    };
    let same = |name: String| dialect.null_safe_equal(&format!("dbt_new.{name}"), &format!("dbt_old.{name}"));
    format!(
        "select {}\nfrom {} as dbt_new\nleft join {} as dbt_old on {}",
        comparison.layout.fields.iter().map(column).join(", "),
        rows(&[Right, Outgoing, History, Missing, Changed]),
        rows(&[Outdated]),
        all_of(comparison.identity_columns().into_iter().map(same)),
    )
}
