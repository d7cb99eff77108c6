//! What a built-in test asserts, read from its compiled SQL.
//!
//! Only the exact text of the built-in macros is recognised, so an assertion means what the SQL that it replaces means.

use crate::names;

const UNIQUE: &str =
    "select {} as unique_field, count(*) as n_records\nfrom {}\nwhere {} is not null\ngroup by {}\nhaving count(*) > 1";
const NOT_NULL: &str = "select {}\nfrom {}\nwhere {} is null";
const ACCEPTED_VALUES: &str = "select value_field, n_records\nfrom (\n  select {} as value_field, count(*) as n_records\n  \
                               from {}\n  group by {}\n) as found\nwhere value_field not in ({})";
const RELATIONSHIPS: &str = "select child.from_field\nfrom (select {} as from_field from {}) as child\n\
                             left join (select {} as to_field from {}) as parent on parent.to_field = child.from_field\n\
                             where child.from_field is not null and parent.to_field is null";

/// A rule that one column, or an expression, obeys in every row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Assertion<'a> {
    /// The rows, as they are written after `from`.
    pub from: &'a str,
    pub column: &'a str,
    pub rule: Rule<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule<'a> {
    Unique,
    NotNull,
    /// The values, with commas between them.
    AcceptedValues(&'a str),
    Relationships {
        to: &'a str,
        field: &'a str,
    },
}

impl<'a> Assertion<'a> {
    pub fn read(sql: &'a str) -> Option<Self> {
        // An expression is taken only from a `where`, since whatever is legal there is legal inside an aggregate.
        let is_name = |written| names::identifier(written).is_some();
        let (from, column, rule) = if let Some([column, from, tested, grouped]) = holes(UNIQUE, sql) {
            (column == tested && column == grouped).then_some((from, column, Rule::Unique))?
        } else if let Some([column, from, grouped, values]) = holes(ACCEPTED_VALUES, sql) {
            (column == grouped && is_name(column)).then_some((from, column, Rule::AcceptedValues(values)))?
        } else if let Some([column, from, field, to]) = holes(RELATIONSHIPS, sql) {
            (is_name(column) && is_name(field)).then_some((from, column, Rule::Relationships { to, field }))?
        } else {
            let [selected, from, column] = holes(NOT_NULL, sql)?;
            (selected == column || selected == "*").then_some((from, column, Rule::NotNull))?
        };
        // A comment would swallow whatever a proof writes after it.
        (!sql.contains("--")).then_some(Self { from, column, rule })
    }

    /// The condition of a row that breaks the rule, if one row alone can tell.
    pub fn fault(&self) -> Option<String> {
        match self.rule {
            Rule::NotNull => Some(format!("{} is null", self.column)),
            Rule::AcceptedValues(values) => Some(format!("{} not in ({values})", self.column)),
            Rule::Unique | Rule::Relationships { .. } => None,
        }
    }

    /// The value that `unique` groups by. An expression has no parentheses in the test, so it is given none here.
    pub fn key(&self) -> String {
        match (self.column, names::identifier(self.column)) {
            (name, Some(_)) => name.to_owned(),
            (expression, None) => format!("case when {expression} is not null then {expression} end"),
        }
    }
}

/// What `text` has in the place of each `{}` of `shape`.
fn holes<'a, const N: usize>(shape: &str, text: &'a str) -> Option<[&'a str; N]> {
    let ((opening, shape), (_, closing)) = (shape.split_once("{}")?, shape.rsplit_once("{}")?);
    let mut rest = text.trim().strip_prefix(opening)?.strip_suffix(closing)?;
    let mut found = [""; N];
    for (hole, separator) in found.iter_mut().zip(shape.split("{}")).take(N - 1) {
        (*hole, rest) = rest.split_once(separator)?;
    }
    found[N - 1] = rest;
    Some(found)
}
