//! The queries that prove assertions about one set of rows.
//!
//! Sizes, types and ranges only choose a method. Each proof is one statement, which holds whatever they were.

use itertools::Itertools;

use super::assertion::{Assertion, Rule};
use crate::{Response, Result, Session, Type, Value, names};

/// Below this many rows, choosing a better method costs more than it saves.
const SMALL: u64 = 50_000;
/// A bitmap may have this many bits for each row, and this many in all.
const BITS_A_ROW: u64 = 64;
const MOST_BITS: u64 = 1 << 30;
/// The most hashes that a connection is asked to hold, at eight bytes each.
const MOST_HASHES: u64 = 1 << 27;
/// The most keys that a parent may have for a join to them to be a look-up in an array.
const MOST_PARENTS: u64 = 1_000_000;

pub(super) struct Scan<'a> {
    pub session: &'a Session,
    pub from: &'a str,
    /// Whether the rows are a table's, so that a second look at them is cheap.
    pub is_stored: bool,
}

enum Method {
    /// An aggregate over the rows that is zero if the assertion holds.
    Figure(String),
    /// A query for a hash of each key, which the connection compares.
    Hashes(String),
    /// Nothing is quicker than the test's own query.
    AsWritten,
}

impl Scan<'_> {
    /// For each assertion that holds, the warehouse's answer.
    pub fn prove(&self, assertions: &[Assertion]) -> Result<Vec<Option<Response>>> {
        let needs_size = assertions.iter().any(|it| matches!(it.rule, Rule::Unique | Rule::Relationships { .. }));
        let rows = if needs_size { self.size(self.from)? } else { None };
        let methods: Vec<_> = assertions.iter().map(|it| self.method(it, rows, assertions.len() > 1)).try_collect()?;
        let figures = methods.iter().filter_map(|it| if let Method::Figure(sql) = it { Some(sql) } else { None });
        let (response, found) = match figures.format(",\n  ").to_string() {
            figures if figures.is_empty() => Default::default(),
            figures => self.session.fetch(&format!("select\n  {figures}\nfrom {}", self.from), None)?,
        };
        let mut figures = found.first_row().iter();
        let conclude = |method: &Method| match method {
            Method::Figure(_) => Ok((figures.next().and_then(Value::as_i64) == Some(0)).then(|| response.clone())),
            Method::Hashes(sql) => Ok(self.session.are_distinct(sql)?.then(|| Response::new("OK"))),
            Method::AsWritten => Ok(None),
        };
        methods.iter().map(conclude).collect()
    }

    fn method(&self, assertion: &Assertion, rows: Option<u64>, is_shared: bool) -> Result<Method> {
        let column = assertion.column;
        match assertion.rule {
            Rule::Unique => self.unique(column, rows),
            Rule::Relationships { to, field } if rows >= Some(SMALL) => self.relationships(column, to, field),
            Rule::NotNull if is_shared => Ok(Method::Figure(count_of(&format!("{column} is null")))),
            Rule::AcceptedValues(values) if is_shared => {
                Ok(Method::Figure(count_of(&format!("{column} not in ({values})"))))
            }
            _ => Ok(Method::AsWritten),
        }
    }

    /// There are as many distinct keys as keys: counted in a bitmap, by their hashes, or as they are.
    fn unique(&self, column: &str, rows: Option<u64>) -> Result<Method> {
        let (dialect, from) = (self.session.dialect(), self.from);
        // Without parentheses, as in the test: `a or b` is grouped as a whole, but `is not null` binds to `b`.
        let is_tested = format!("{column} is not null");
        let (key, keys) = match names::identifier(column) {
            Some(_) => (column.to_owned(), format!("count({column})")),
            None => (format!("case when {is_tested} then {column} end"), count_of(&is_tested)),
        };
        let repeats = |distinct: String| Method::Figure(format!("{keys} - {distinct}"));
        let exactly = repeats(format!("count(distinct {key})"));
        if rows.is_some_and(|rows| rows < SMALL) {
            return Ok(exactly);
        }
        let data_type = self.type_of(column, from)?;
        let is_integer = matches!(dialect.classify(&data_type), Type::Integer { .. });
        if let Some(rows) = rows.filter(|_| is_integer)
            && let Some((low, high)) = self.range(&key, from, MOST_BITS.min(rows.saturating_mul(BITS_A_ROW)))?
            && let Some(distinct) = dialect.count_in_bitmap(&key, low, high)
        {
            return Ok(repeats(distinct));
        }
        Ok(match dialect.key_hash(&format!("({column})"), &data_type) {
            Some(hash) if self.session.capabilities().compares_hashes && rows.is_some_and(|it| it <= MOST_HASHES) => {
                Method::Hashes(format!("select {hash} from {from} where {is_tested}"))
            }
            Some(hash) if !is_integer => repeats(format!("count(distinct case when {is_tested} then {hash} end)")),
            _ => exactly,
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
    fn size(&self, from: &str) -> Result<Option<u64>> {
        let is_cheap = self.is_stored && self.session.capabilities().free_row_counts;
        is_cheap.then(|| self.session.count(&format!("select count(*) from {from}"))).transpose()
    }

    fn type_of(&self, column: &str, from: &str) -> Result<String> {
        let columns = self.session.describe(&format!("select {column} as dbt_key from {from}"))?;
        Ok(columns.into_iter().exactly_one().map(|column| column.data_type).unwrap_or_default())
    }

    /// The least and the greatest value of an integer, if they are less than `widest` apart.
    fn range(&self, key: &str, from: &str, widest: u64) -> Result<Option<(i64, i64)>> {
        let found = self.session.query(&format!("select min({key}), max({key}) from {from}"))?;
        let range = found.first_row().iter().filter_map(Value::as_i64).collect_tuple::<(i64, i64)>();
        Ok(range.filter(|(low, high)| high.abs_diff(*low) < widest))
    }
}

fn count_of(condition: &str) -> String {
    format!("count(case when {condition} then 1 end)")
}
