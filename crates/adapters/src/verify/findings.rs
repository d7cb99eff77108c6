//! Reads the verdicts: how many rows differ, in which columns, some examples, and what probably happened.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value as Json;
use siltstone_core::Diagnostic;

use super::compare::{Comparison, Next, Verdict, value};
use super::layout::{Field, Role};
use super::report::{Cause, Counts, Example, Report};
use crate::strategy::all_of;
use crate::{Result, Session, Type, Value};

const EXAMPLES_OF_A_KIND: usize = 3;

/// How many columns one query examines, since a warehouse limits how many a query may select.
const COLUMNS_A_QUERY: usize = 200;

pub(super) struct Findings<'a> {
    comparison: &'a Comparison<'a>,
    /// The table of verdicts, as SQL.
    verdicts: &'a str,
    counts: Counts,
    /// Whether the rebuild has an identity more than once.
    pub key_repeats: bool,
    /// Whether the table has rows of one identity that are not copies of each other.
    pub has_variants: bool,
}

/// How one column's values compare between the rows that the table lacks and those that the rebuild lacks.
struct Overlap<'a> {
    field: &'a Field,
    shared_values: u64,
    /// The distinct values of the side that has fewer.
    fewest_values: u64,
}

impl<'a> Findings<'a> {
    pub fn read(comparison: &'a Comparison, verdicts: &'a str) -> Result<Self> {
        let tally = comparison.job.session.query(&format!(
            "select dbt__verdict, count(*), max(dbt_rebuilt_kin), \
             count(case when dbt__side = 'stored' and dbt__rank > 1 and dbt__copy = 1 then 1 end) \
             from {verdicts} group by dbt__verdict"
        ))?;
        let any_above = |column: usize, floor| tally.rows.iter().any(|row| row[column].as_count() > floor);
        let by_verdict: HashMap<Verdict, _> =
            tally.rows.iter().filter_map(|row| Some((row[0].to_string().parse().ok()?, row[1].as_count()))).collect();
        let count = |verdict| by_verdict.get(&verdict).copied().unwrap_or(0);
        let counts = Counts {
            missing: count(Verdict::Missing),
            changed: count(Verdict::Changed),
            extra: count(Verdict::Extra),
            duplicate: count(Verdict::Duplicate),
            pending: count(Verdict::Pending),
            history: count(Verdict::History),
            repeated: count(Verdict::Repeated),
        };
        Ok(Self { comparison, verdicts, counts, key_repeats: any_above(2, 1), has_variants: any_above(3, 0) })
    }

    /// `has_watermark` says whether the model reads its own table to choose new rows.
    pub fn report(&self, logic_has_changed: bool, has_watermark: bool) -> Result<Report> {
        let (Comparison { layout, key, size, .. }, counts) = (self.comparison, self.counts);
        let differing = if key.is_empty() { self.differing_as_multisets()? } else { self.differing_by_key()? };
        let left_out = layout.names(|field| !field.is_stored);
        let volatile =
            differing.iter().filter(|(field, is_everywhere)| *is_everywhere && field.is_stored).collect_vec();

        let mut causes = Vec::from_iter(logic_has_changed.then_some(Cause::ChangedLogic));
        causes.extend(left_out.iter().map(|column| Cause::LeftOutColumn { column: column.clone() }));
        causes.extend(volatile.iter().map(|(field, _)| Cause::VolatileColumn { column: field.column.name.clone() }));
        // With no key, an edited row shows as one that is missing and one that is extra.
        let edits = if key.is_empty() && !differing.is_empty() { counts.missing.min(self.unmatched()) } else { 0 };
        let is_unexplained = causes.is_empty();
        let evidence = [
            (is_unexplained && has_watermark && counts.missing > edits, Cause::BehindWatermark),
            (is_unexplained && counts.changed + edits > 0, Cause::EditedSource),
            (is_unexplained && counts.extra > edits, Cause::DeletedSource),
            (counts.repeated > 0, Cause::InclusiveWatermark),
        ];
        causes.retain(|_| counts.drift() > 0);
        causes.extend(evidence.into_iter().filter(|(holds, _)| *holds).map(|(_, cause)| cause));

        Ok(Report {
            key: (!key.is_empty()).then(|| key.to_string().replace(['"', '`'], "")),
            rebuilt_rows: *size,
            counts,
            differing_columns: differing.iter().map(|(field, _)| field.column.name.clone()).collect(),
            left_out_columns: left_out,
            ignored_columns: layout.names(|field| field.role == Role::Kept),
            causes,
            examples: self.examples()?,
            repaired: false,
        })
    }

    /// With no key, an edited row cannot be told from one that the source lost plus one that is new. Keeping the old
    /// row and adding the new one would count it twice, so a repair is refused if the two look related.
    pub fn check_that_history_is_apart(&self) -> Result<()> {
        let Comparison { job, key, next, rebuilt, size, .. } = self.comparison;
        if !key.is_empty() || self.counts.history == 0 {
            return Ok(());
        }
        let is_telling = |field: &Field| -> Result<bool> {
            let distinct = || format!("select count(distinct {}) from {rebuilt}", field.comparable(job.dialect()));
            Ok(matches!(next, Next::Batch { slot, .. } if slot.contains(&field.quoted))
                || matches!(job.dialect().classify(&field.column.data_type), Type::Date | Type::Timestamp { .. })
                || (field.rebuilt.as_ref() == Some(&field.column) && job.session.count(&distinct())? == *size))
        };
        let refusal = |field: &Field| {
            Diagnostic::runtime(format!(
                "Missing rows share their {} with rows that are kept as history, so they may be new versions of \
                 those, and a repair would count them twice",
                field.column.name
            ))
            .hint(
                "Give the model a unique_key that tells rows apart, list a load time in meta.siltstone.verify_ignore, \
                 or mend these by hand. Nothing was changed.",
            )
        };
        let (overlaps, mut are_apart) = (self.overlaps()?, false);
        for Overlap { field, shared_values, .. } in &overlaps {
            match is_telling(field)? {
                true if *shared_values > 0 => return Err(refusal(field)),
                // If no row at all matches, the column that differs may be a load time.
                true => are_apart = self.settled() > 0,
                false => {}
            }
        }
        let shared = overlaps.iter().find(|overlap| overlap.shared_values > 0 && !are_apart);
        shared.map_or(Ok(()), |overlap| Err(refusal(overlap.field)))
    }

    fn session(&self) -> &Session {
        self.comparison.job.session
    }

    /// The stored rows that the rebuild has no counterpart for.
    fn unmatched(&self) -> u64 {
        self.counts.extra + self.counts.history
    }

    /// The rows that both sides have, and that the next run leaves alone.
    fn settled(&self) -> u64 {
        self.comparison.size.saturating_sub(self.counts.missing + self.counts.pending)
    }

    /// Each changed row as `new`, beside its stored version as `old`.
    fn pairs(&self) -> String {
        let (verdicts, dialect) = (self.verdicts, self.comparison.job.dialect());
        let side = |verdict| format!("(select * from {verdicts} where {})", Verdict::among(&[verdict]));
        let same = |column: String| dialect.null_safe_equal(&format!("dbt_new.{column}"), &format!("dbt_old.{column}"));
        let on = all_of(self.comparison.identity_columns().into_iter().map(same));
        format!("{} as dbt_new join {} as dbt_old on {on}", side(Verdict::Changed), side(Verdict::Outdated))
    }

    /// The columns that differ, each with whether it does so in every row.
    fn differing_by_key(&self) -> Result<Vec<(&'a Field, bool)>> {
        if self.counts.changed == 0 {
            return Ok(Vec::new());
        }
        let differs = |n, field: &Field| vec![format!("sum({})", differs(n, field))];
        let counts =
            self.for_each_column(&self.pairs(), differs)?.into_iter().map(|(field, counts)| (field, counts[0]));
        Ok(counts
            .filter(|(_, rows)| *rows > 0)
            .map(|(field, rows)| (field, rows > 1 && rows == self.settled()))
            .collect())
    }

    /// The same with no key, where it can only be guessed: if missing and extra rows agree in some columns, they
    /// differ in the others.
    fn differing_as_multisets(&self) -> Result<Vec<(&'a Field, bool)>> {
        let overlaps = self.overlaps()?;
        let agrees = |it: &Overlap| it.fewest_values > 0 && it.shared_values == it.fewest_values;
        if overlaps.iter().filter(|it| agrees(it)).count() * 2 < overlaps.len() {
            return Ok(Vec::new());
        }
        let is_everywhere = |it: &Overlap| it.shared_values == 0 && self.settled() == 0 && self.counts.missing > 1;
        let differs = |it: &&Overlap| !agrees(it) && (it.fewest_values > 0 || !it.field.is_stored);
        Ok(overlaps.iter().filter(differs).map(|it| (it.field, is_everywhere(it))).collect())
    }

    fn overlaps(&self) -> Result<Vec<Overlap<'a>>> {
        if self.counts.missing == 0 || self.unmatched() == 0 {
            return Ok(Vec::new());
        }
        let [lacking, surplus] = [&[Verdict::Missing][..], &[Verdict::Extra, Verdict::History]].map(Verdict::among);
        let distinct = |_, field: &Field| {
            let value = field.comparable(self.comparison.job.dialect());
            [&lacking, &surplus, "true"].map(|rows| format!("count(distinct case when {rows} then {value} end)")).into()
        };
        let counted = self.for_each_column(&format!("{} where {lacking} or {surplus}", self.verdicts), distinct)?;
        let overlap = |(field, counts): (_, Vec<u64>)| Overlap {
            field,
            shared_values: (counts[0] + counts[1]).saturating_sub(counts[2]),
            fewest_values: counts[0].min(counts[1]),
        };
        Ok(counted.into_iter().map(overlap).collect())
    }

    /// The same aggregates over `from`, for each compared column.
    fn for_each_column(
        &self,
        from: &str,
        aggregates: impl Fn(usize, &Field) -> Vec<String>,
    ) -> Result<Vec<(&'a Field, Vec<u64>)>> {
        let mut found = Vec::new();
        for fields in self.comparison.layout.compared().collect_vec().chunks(COLUMNS_A_QUERY) {
            let selected = fields.iter().flat_map(|(n, field)| aggregates(*n, field)).collect_vec();
            let figures = self.session().query(&format!("select {} from {from}", selected.join(", ")))?;
            let counts = figures.first_row().chunks(selected.len() / fields.len());
            found.extend(
                fields.iter().zip(counts).map(|((_, field), it)| (*field, it.iter().map(Value::as_count).collect())),
            );
        }
        Ok(found)
    }

    fn examples(&self) -> Result<Vec<Example>> {
        let Counts { missing, changed, extra, duplicate, .. } = self.counts;
        let kinds =
            Verdict::DRIFT.into_iter().zip([missing, changed, extra, duplicate]).filter(|(_, count)| *count > 0);
        kinds.map(|(verdict, _)| self.examples_of(verdict)).flatten_ok().collect()
    }

    fn examples_of(&self, verdict: Verdict) -> Result<Vec<Example>> {
        let fields = self.comparison.layout.compared().take(COLUMNS_A_QUERY).collect_vec();
        let columns = |alias| fields.iter().map(move |(_, field)| format!("{alias}.{}", field.quoted));
        let (selected, from) = if verdict == Verdict::Changed {
            let flags = fields.iter().map(|(n, field)| differs(*n, field));
            (columns("dbt_old").chain(columns("dbt_new")).chain(flags).collect_vec(), self.pairs())
        } else {
            (columns("dbt_old").collect(), format!("{} as dbt_old where {}", self.verdicts, Verdict::among(&[verdict])))
        };
        let selected = selected.iter().enumerate().map(|(n, sql)| format!("{sql} as dbt_shown_{n}")).join(", ");
        let order = self.comparison.identity_columns().iter().map(|column| format!("dbt_old.{column}")).join(", ");
        let found = self
            .session()
            .query(&format!("select {selected} from {from} order by {order} limit {EXAMPLES_OF_A_KIND}"))?;

        let named = |((_, field), cell): (&(usize, &Field), &Value)| {
            (field.column.name.clone(), if cell.is_null() { Json::Null } else { cell.to_string().into() })
        };
        let example = |row: &Vec<Value>| {
            let mut parts = row.chunks(fields.len());
            let [old, new, flags] = std::array::from_fn(|_| parts.next().unwrap_or_default());
            let rebuilt = fields.iter().zip(new).zip(flags).filter(|(_, flag)| flag.as_count() > 0);
            Example {
                kind: verdict.to_string(),
                row: fields.iter().zip(old).map(named).collect(),
                rebuilt: rebuilt.map(|(cell, _)| named(cell)).collect(),
            }
        };
        Ok(found.rows.iter().map(example).collect())
    }
}

/// 1 if a pair of rows differs in a field, and else 0.
fn differs(number: usize, field: &Field) -> String {
    let [new, old] = ["dbt_new", "dbt_old"].map(|alias| format!("{alias}.{}", value(number, field)));
    format!("case when {new} = {old} or {new} is null and {old} is null then 0 else 1 end")
}
