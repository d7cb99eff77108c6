//! The one query that gives a verdict to every row of the table, the rebuild and the next batch that needs one.
//!
//! Rows with one *identity* belong together: they have the same key or, with no key, the same values in all but their
//! floats. Rows of one *class* have the same identity and equal values. Window functions count both, so NULLs match and
//! no join is needed. Working columns that a model might have too are named with two underscores.

use itertools::Itertools;

use super::layout::{Field, Layout, Role};
use crate::strategy::Key;
use crate::{Column, Job, names};

/// The alias of all the sides' rows together.
pub(super) const ROWS: &str = "dbt_rows";

/// How many rows share a checksum, on average.
const BUCKET_ROWS: u64 = 256;

/// What the table's next run will do.
pub(super) enum Next {
    /// It loads `rows`, which replace the stored rows that have the same `slot`. With no slot they are appended.
    Batch { rows: String, columns: Vec<Column>, slot: Vec<String> },
    /// It replaces the rows that meet a condition.
    Window(String),
}

/// The values of `dbt__verdict`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Verdict {
    /// A stored row that the rebuild has too.
    Right,
    /// A stored row that the next run replaces.
    Outgoing,
    /// A stored row whose key the rebuild has with other values.
    Outdated,
    Extra,
    /// An extra row that the table is meant to keep.
    History,
    Duplicate,
    /// A row of the rebuild that the next run loads.
    Pending,
    Missing,
    /// The rebuild's version of an outdated row.
    Changed,
    /// A row that the next run will append although the table has it.
    Repeated,
    /// A row of the rebuild or of the batch about which there is nothing to say.
    Unremarkable,
}

impl Verdict {
    pub const DRIFT: [Self; 4] = [Self::Missing, Self::Changed, Self::Extra, Self::Duplicate];

    /// True of a row that has one of these verdicts.
    pub fn among(verdicts: &[Self]) -> String {
        format!("dbt__verdict in ({})", verdicts.iter().map(|verdict| format!("'{verdict}'")).join(", "))
    }
}

pub(super) struct Comparison<'a> {
    pub job: &'a Job<'a>,
    pub layout: &'a Layout,
    /// Empty to compare as multisets.
    pub key: Key,
    pub keeps_history: bool,
    /// The two sides, as they are written after `from`.
    pub rebuilt: &'a str,
    pub stored: &'a str,
    /// How many rows the rebuild has.
    pub size: u64,
    pub next: &'a Next,
}

impl Comparison<'_> {
    /// The rows whose identity has drifted, with `dbt__drifts` 1, and the others that are worth counting.
    pub fn sql(&self) -> String {
        use Verdict::{History, Pending, Repeated};
        let by_identity = self.identity_columns().join(", ");
        let by_class = self.identity_columns().into_iter().chain(self.layout.compared().map(|(n, it)| value(n, it)));
        let by_class = by_class.format(", ").to_string();
        let count =
            |side, by: &str| format!("count(case when dbt__side = '{side}' then 1 end) over (partition by {by})");
        // A batch that only writes the stored rows again mends nothing, so what is wrong with them is drift.
        let is_rewritten = |by: &str| {
            let differs = "case when dbt_stored_alike = dbt_batch_alike then 0 else 1 end";
            format!("{} * max({differs}) over (partition by {by})", count("batch", by))
        };
        let is_due = match self.next {
            Next::Batch { slot, .. } if slot.is_empty() && self.key.is_empty() => "0".to_owned(),
            Next::Batch { slot, .. } if slot.is_empty() => is_rewritten(&by_identity),
            Next::Batch { slot, .. } => is_rewritten(&numbered("dbt_slot", slot.len()).join(", ")),
            Next::Window(_) => "dbt_in_window".to_owned(),
        };
        let counts = [
            format!("{} as dbt_stored_alike", count("stored", &by_class)),
            format!("{} as dbt_rebuilt_alike", count("rebuilt", &by_class)),
            format!("{} as dbt_batch_alike", count("batch", &by_class)),
            format!("{} as dbt_stored_kin", count("stored", &by_identity)),
            format!("{} as dbt_rebuilt_kin", count("rebuilt", &by_identity)),
            format!("row_number() over (partition by {by_class} order by dbt__side) as dbt__place"),
        ];
        // Within a class the batch's rows come first, then the rebuild's, then the table's.
        let copy = "dbt__place - case dbt__side when 'batch' then 0 when 'rebuilt' then dbt_batch_alike \
                    else dbt_batch_alike + dbt_rebuilt_alike end";
        let rank = format!(
            "row_number() over (partition by {by_identity}, dbt__side order by dbt_rebuilt_alike desc, {copy})"
        );
        let drifts = format!(
            "max(case when {} then 1 else 0 end) over (partition by {by_identity})",
            Verdict::among(&Verdict::DRIFT)
        );

        let [steps, clusters] = self.float_clusters(&by_identity);
        let layers = [
            steps,
            clusters,
            counts.into(),
            vec![format!("{copy} as dbt__copy"), format!("{rank} as dbt__rank"), format!("{is_due} as dbt__due")],
            vec![format!("{} as dbt__verdict", self.verdict())],
            vec![format!("{drifts} as dbt__drifts")],
        ];
        let judged = layers.iter().filter(|columns| !columns.is_empty()).fold(self.suspects(), |rows, columns| {
            format!("select {ROWS}.*, {}\nfrom ({rows}) as {ROWS}", columns.join(",\n  "))
        });
        let counted = Verdict::among(&[Pending, History, Repeated]);
        format!(
            "select * from ({judged}) as {ROWS}\nwhere dbt__drifts = 1 or dbt_rebuilt_kin > 1 and {} or {counted}",
            !self.key.is_empty()
        )
    }

    /// The expressions that tell rows apart.
    pub fn identity(&self) -> Vec<String> {
        if !self.key.is_empty() {
            return self.key.parts.iter().map(|part| part.of(None)).collect();
        }
        let exact = self.layout.compared().filter(|(_, field)| !matches!(field.role, Role::Float { .. }));
        let exact = exact.map(|(_, field)| field.comparable(self.job.dialect())).collect_vec();
        if exact.is_empty() { vec!["1".to_owned()] } else { exact }
    }

    /// The columns that hold [`identity`](Self::identity). A plain column is not repeated under another name.
    pub fn identity_columns(&self) -> Vec<String> {
        let column =
            |(n, sql): (usize, String)| if names::identifier(&sql).is_some() { sql } else { format!("dbt__id_{n}") };
        self.identity().into_iter().enumerate().map(column).collect()
    }

    fn verdict(&self) -> String {
        use Verdict::*;
        let appends = matches!(self.next, Next::Batch { slot, .. } if slot.is_empty());
        let unmatched = if self.keeps_history { History } else { Extra };
        let (stored, rebuilt): (&[_], &[_]) = match self.key.is_empty() {
            true => (
                &[
                    ("dbt__copy <= dbt_rebuilt_alike", Right),
                    ("dbt_rebuilt_alike > 0", Duplicate),
                    ("dbt__due > 0", Outgoing),
                    ("true", unmatched),
                ],
                &[
                    ("dbt__copy <= dbt_stored_alike", Unremarkable),
                    ("dbt__due > 0 or dbt__copy <= dbt_stored_alike + dbt_batch_alike", Pending),
                    ("true", Missing),
                ],
            ),
            false => (
                &[
                    ("dbt__rank > 1 and (dbt_rebuilt_kin > 0 or dbt__copy > 1)", Duplicate),
                    ("dbt_rebuilt_alike > 0", Right),
                    ("dbt__due > 0", Outgoing),
                    ("dbt_rebuilt_kin > 0", Outdated),
                    ("true", unmatched),
                ],
                &[
                    ("dbt_stored_alike > 0", Unremarkable),
                    ("dbt__due > 0", Pending),
                    ("dbt_stored_kin > 0", Changed),
                    ("true", Missing),
                ],
            ),
        };
        let repeats = "dbt_stored_alike > 0 and dbt_stored_alike + dbt__copy > dbt_rebuilt_alike";
        let batch = [(repeats, Repeated)].into_iter().filter(|_| appends).collect_vec();
        let arms =
            [("stored", stored), ("rebuilt", rebuilt), ("batch", &batch)].into_iter().flat_map(|(side, rules)| {
                rules
                    .iter()
                    .map(move |(test, verdict)| format!("when dbt__side = '{side}' and ({test}) then '{verdict}'"))
            });
        format!("case {} else '{Unremarkable}' end", arms.format("\n    "))
    }

    /// Two layers of columns that give floats which differ only by rounding the same number. Sorted, such floats are
    /// neighbours, so a new number starts at each real gap. Rounding them instead would part some equal pairs.
    fn float_clusters(&self, by_identity: &str) -> [Vec<String>; 2] {
        let floats = self.layout.compared().filter_map(|(n, field)| match field.role {
            Role::Float { bits } => Some((n, field, if bits == 64 { "1e-10" } else { "1e-6" })),
            _ => None,
        });
        let (steps, clusters) = floats
            .map(|(n, field, tolerance)| {
                let (own, window) =
                    (&field.quoted, format!("over (partition by {by_identity} order by {})", field.quoted));
                let last = format!("lag({own}) {window}");
                let is_near = format!("abs({own} - {last}) <= {tolerance} * least(abs({own}), abs({last})) + 1e-10");
                (
                    format!("case when {own} = {last} or {is_near} then 0 else 1 end as dbt__step_{n}"),
                    format!("case when {own} is not null then sum(dbt__step_{n}) {window} end as {}", value(n, field)),
                )
            })
            .unzip();
        [steps, clusters]
    }

    /// The rows that may differ. Where the warehouse can hash, that is the batch's identities and each bucket of
    /// identities whose checksums disagree, which takes scans rather than a sort of both whole sides.
    fn suspects(&self) -> String {
        let dialect = self.job.dialect();
        let values = self
            .layout
            .compared()
            .map(|(n, it)| if it.role == Role::AsText { value(n, it) } else { it.quoted.clone() });
        let (Some(identity), Some(row)) = (dialect.hash(&self.identity_columns()), dialect.hash(&values.collect_vec()))
        else {
            return self.rows(&["stored", "rebuilt", "batch"]);
        };
        let both = format!("({}) as {ROWS}", self.rows(&["stored", "rebuilt"]));
        let is_due = match self.next {
            Next::Batch { .. } => {
                format!("{identity} in (select {identity} from ({}) as {ROWS})", self.rows(&["batch"]))
            }
            Next::Window(_) => "dbt_in_window = 1".to_owned(),
        };
        let bucket = format!("{identity} % {}", self.size / BUCKET_ROWS + 1);
        let checksum = |side| format!("coalesce(sum(case when dbt__side = '{side}' then {row} end), 0)");
        let uneven = format!(
            "select {bucket} from {both} where not ({is_due}) group by 1 having {} != {}",
            checksum("stored"),
            checksum("rebuilt")
        );
        let suspects = format!("select * from {both}\nwhere {is_due} or {bucket} in ({uneven})");
        match self.next {
            Next::Batch { .. } => format!("{suspects}\nunion all {}", self.rows(&["batch"])),
            Next::Window(_) => suspects,
        }
    }

    /// The rows of these sides under the same column names, with what is computed from each row alone.
    fn rows(&self, sides: &[&str]) -> String {
        let dialect = self.job.dialect();
        let select = |side: &str, from: &str, given: &dyn Fn(&Field) -> Option<Column>| {
            let columns = self.layout.fields.iter().map(|field| field.selected(dialect, given(field).as_ref()));
            format!("select '{side}' as dbt__side, {} from {from}", columns.format(", "))
        };
        let union = sides.iter().filter_map(|side| match (*side, self.next) {
            ("stored", _) => Some(select(side, self.stored, &|field| field.is_stored.then(|| field.column.clone()))),
            ("rebuilt", _) => Some(select(side, self.rebuilt, &|field| field.rebuilt.clone())),
            (_, Next::Batch { rows, columns, .. }) => Some(select(side, rows, &|field| {
                let given = names::find_column(dialect.capabilities().case, columns, &field.column.name, true);
                given.filter(|_| field.is_stored || self.layout.gains_columns).cloned()
            })),
            (_, Next::Window(_)) => None,
        });

        let identity = self.identity().into_iter().zip(self.identity_columns()).filter(|(sql, name)| sql != name);
        let texts = self.layout.compared().filter(|(_, field)| field.role == Role::AsText);
        let texts = texts.map(|(n, field)| (field.comparable(dialect), value(n, field)));
        let next = match self.next {
            Next::Batch { slot, .. } => slot.iter().cloned().zip(numbered("dbt_slot", slot.len())).collect(),
            Next::Window(due) => vec![(format!("case when {due} then 1 else 0 end"), "dbt_in_window".to_owned())],
        };
        let computed = identity.chain(texts).chain(next).map(|(sql, name)| format!(", {sql} as {name}")).join("");
        format!("select {ROWS}.*{computed} from (\n{}\n) as {ROWS}", union.format("\nunion all "))
    }
}

/// The column that holds a field's value in the form in which it is compared.
pub(super) fn value(number: usize, field: &Field) -> String {
    if field.role == Role::Exact { field.quoted.clone() } else { format!("dbt__value_{number}") }
}

fn numbered(name: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{name}_{number}")).collect()
}
