//! The queries that prove assertions about one set of rows.
//!
//! Sizes, types and ranges only choose a method. Each proof is one statement, which holds whatever they were.

use std::fmt::Display;

use itertools::Itertools;

use super::assertion::{Assertion, Rule};
use crate::{Response, Result, Session, Type, Value, names};

/// Up to this many rows, choosing a better method costs more than it saves.
const SMALL: u64 = 50_000;
/// A bitmap may have this many bits for each row, and this many in all.
const BITS_A_ROW: u64 = 64;
const MOST_BITS: u64 = 1 << 30;
/// The widest range of a parent's keys for which a join to them is a look-up in an array.
const MOST_PARENTS: u64 = 1_000_000;

/// For each assertion that holds, the warehouse's answer to the query that proved it.
type Proofs = Vec<Option<Response>>;

pub(super) struct Scan<'a> {
    pub session: &'a Session,
    pub from: &'a str,
    /// Whether the rows are a table's, so that a second look at them is cheap.
    pub is_stored: bool,
}

enum Method {
    /// An aggregate over the rows that is zero if the assertion holds.
    Figure(String),
    /// A query for each key's hash, which the connection sifts.
    Sifted(String),
    /// Nothing is quicker than the test's own query.
    AsWritten,
}

impl Scan<'_> {
    pub fn prove(&self, assertions: &[Assertion]) -> Result<Proofs> {
        let can_sift =
            |it: &&Assertion| it.rule == Rule::Unique && self.session.dialect().is_collated(it.column).is_some();
        let keys = assertions.iter().filter(can_sift).count() as u64;
        if keys > 0
            && let most_rows @ 1.. = if self.is_stored { SMALL } else { self.room_for_keys()? / keys }
            && let Some(proofs) = self.sift(assertions, most_rows)?
        {
            return Ok(proofs);
        }
        self.aggregate(assertions)
    }

    /// A value that is distinct only if the parts together are, and NULL if one of them is.
    pub fn as_one_key(&self, parts: &[String]) -> Result<Option<String>> {
        if let [only] = parts {
            return Ok(Some(only.clone()));
        }
        if self.room_for_keys()? == 0 {
            return Ok(None);
        }
        let dialect = self.session.dialect();
        let types = self.types_of(parts, self.from)?;
        let hashes: Option<Vec<_>> = parts.iter().zip(&types).map(|(part, it)| dialect.key_hash(part, it)).collect();
        let are_known = parts.iter().map(|part| format!("{part} is not null")).join(" and ");
        Ok(hashes.and_then(|it| dialect.hash(&it)).map(|hash| format!("case when {are_known} then {hash} end")))
    }

    /// Has the connection look at each row, which needs neither their number nor their types. `None` past `most_rows`.
    fn sift(&self, assertions: &[Assertion], most_rows: u64) -> Result<Option<Proofs>> {
        let fault = |it: &Assertion| match it.rule {
            Rule::Unique => self.session.dialect().is_collated(it.column),
            _ => it.fault(),
        };
        let keys =
            assertions.iter().filter(|it| it.rule == Rule::Unique).map(|it| format!("({})", it.column)).collect_vec();
        let faults = assertions.iter().map(|it| fault(it).unwrap_or_else(|| "true".to_owned()));
        let mut sql = format!("select {}\nfrom {}", named(keys.iter().cloned().chain(faults)), self.from);
        // A `where` refuses what a select list would take, such as an aggregate, and then so does the test.
        let expressions = assertions.iter().map(|it| it.column).filter(|it| names::identifier(it).is_none());
        let conditions = expressions.map(|expression| format!(" or {expression} is null")).join("");
        if !conditions.is_empty() {
            sql += &format!("\nwhere true{conditions}");
        }
        let Some(is_clean) = self.session.sift(&sql, keys.len(), most_rows)? else { return Ok(None) };
        let mut is_distinct = is_clean.iter();
        let conclude = |(assertion, is_faultless): (&Assertion, &bool)| {
            let holds = (assertion.rule != Rule::Unique || is_distinct.next() == Some(&true)) && *is_faultless;
            holds.then(|| Response::new("OK"))
        };
        Ok(Some(assertions.iter().zip(is_clean.iter().skip(keys.len())).map(conclude).collect()))
    }

    /// Has the warehouse reduce the rows to one figure for each assertion.
    fn aggregate(&self, assertions: &[Assertion]) -> Result<Proofs> {
        let needs_size = assertions.iter().any(|it| it.fault().is_none());
        let rows = if needs_size { self.size()? } else { None };
        let method = |it: &Assertion| match (it.rule, it.fault()) {
            (Rule::Unique, _) => self.unique(it, rows),
            (Rule::Relationships { to, field }, _) if rows > Some(SMALL) => self.relationships(it.column, to, field),
            // Where rows are counted from metadata, a test's own `where` is answered from it too.
            (_, Some(fault)) if assertions.len() > 1 && rows.is_none() => Ok(Method::Figure(count_of(&fault))),
            _ => Ok(Method::AsWritten),
        };
        let methods: Vec<_> = assertions.iter().map(method).try_collect()?;
        let figures = methods.iter().filter_map(|it| if let Method::Figure(sql) = it { Some(sql) } else { None });
        let (response, found) = match figures.format(",\n  ").to_string() {
            figures if figures.is_empty() => Default::default(),
            figures => self.session.fetch(&format!("select\n  {figures}\nfrom {}", self.from), None)?,
        };
        let mut figures = found.first_row().iter();
        let conclude = |method: &Method| match method {
            Method::Figure(_) => Ok((figures.next().and_then(Value::as_i64) == Some(0)).then(|| response.clone())),
            Method::Sifted(sql) => {
                let is_clean = self.session.sift(sql, 1, rows.unwrap_or_default())?;
                Ok((is_clean == Some(vec![true])).then(|| Response::new("OK")))
            }
            Method::AsWritten => Ok(None),
        };
        methods.iter().map(conclude).collect()
    }

    /// There are as many distinct keys as keys: counted in a bitmap, by their hashes, or as they are.
    fn unique(&self, assertion: &Assertion, rows: Option<u64>) -> Result<Method> {
        let (dialect, from, column, key) = (self.session.dialect(), self.from, assertion.column, assertion.key());
        let is_tested = format!("{column} is not null");
        let is_name = names::identifier(column).is_some();
        let keys = if is_name { format!("count({column})") } else { count_of(&is_tested) };
        let repeats = |distinct: String| Method::Figure(format!("{keys} - {distinct}"));

        let data_type = self.type_of(column, from)?;
        let is_integer = matches!(dialect.classify(&data_type), Type::Integer { .. });
        if let Some(rows) = rows.filter(|_| is_integer)
            && let Some((low, high)) = self.range(&key, from, MOST_BITS.min(rows.saturating_mul(BITS_A_ROW)))?
            && let Some(distinct) = dialect.count_in_bitmap(&key, low, high)
        {
            return Ok(repeats(distinct));
        }
        let room = self.room_for_keys()?;
        Ok(match dialect.key_hash(&format!("({column})"), &data_type) {
            Some(hash) if rows.is_some_and(|rows| rows <= room) => {
                // A filter would compute an expression twice. Without it, two NULLs only make the proof fail.
                let filter = if is_name { format!(" where {is_tested}") } else { String::new() };
                Method::Sifted(format!("select {hash} from {from}{filter}"))
            }
            Some(hash) if !is_integer => repeats(format!("count(distinct case when {is_tested} then {hash} end)")),
            _ => repeats(format!("count(distinct {key})")),
        })
    }

    /// Every key finds its parent in an inner join. An integer equals one parent at most, so none is counted twice.
    fn relationships(&self, column: &str, to: &str, field: &str) -> Result<Method> {
        let (dialect, from) = (self.session.dialect(), self.from);
        let is_integer = |data_type: String| matches!(dialect.classify(&data_type), Type::Integer { bits: ..=64, .. });
        if !is_integer(self.type_of(column, from)?)
            || !is_integer(self.type_of(field, to)?)
            || self.range(field, to, MOST_PARENTS)?.is_none()
        {
            return Ok(Method::AsWritten);
        }
        Ok(Method::Figure(format!(
            "count({column}) - (\n    \
               select count(*) from (select {column} as from_field from {from}) as child\n    \
               join (select distinct {field} as to_field from {to}) as parent on parent.to_field = child.from_field\n  \
             )"
        )))
    }

    /// The number of rows, if it is cheap to come by.
    fn size(&self) -> Result<Option<u64>> {
        let is_cheap = self.is_stored && self.session.capabilities().free_row_counts;
        is_cheap.then(|| self.session.count(&format!("select count(*) from {}", self.from))).transpose()
    }

    fn room_for_keys(&self) -> Result<u64> {
        self.session.with_connection(|connection| connection.room_for_keys())
    }

    fn type_of(&self, column: &str, from: &str) -> Result<String> {
        Ok(self.types_of(&[column], from)?.into_iter().exactly_one().unwrap_or_default())
    }

    fn types_of(&self, values: &[impl Display], from: &str) -> Result<Vec<String>> {
        let columns = self.session.describe(&format!("select {} from {from}", named(values)))?;
        Ok(columns.into_iter().map(|column| column.data_type).collect())
    }

    /// The least and the greatest value of an integer, if they are less than `widest` apart.
    fn range(&self, key: &str, from: &str, widest: u64) -> Result<Option<(i64, i64)>> {
        let found = self.session.query(&format!("select min({key}), max({key}) from {from}"))?;
        let range = found.first_row().iter().filter_map(Value::as_i64).collect_tuple::<(i64, i64)>();
        Ok(range.filter(|(low, high)| high.abs_diff(*low) < widest))
    }
}

/// A select list with a name for each value, which spares the warehouse making one up.
fn named(values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().enumerate().map(|(index, value)| format!("{value} as dbt_value_{index}")).join(", ")
}

fn count_of(condition: &str) -> String {
    format!("count(case when {condition} then 1 end)")
}
