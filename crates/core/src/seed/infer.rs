//! The type of a column that declares none. Ordinary cells give dbt's types; none is altered to fit one.

use std::fmt::{Display, Write};

use super::SeedType;
use super::cells::Cells;
use super::dates::{self, DateOrder};
use super::numbers::{self, DecimalMark, Plain};

/// The most digits that every warehouse's decimal type holds.
pub(super) const DECIMAL_DIGITS: usize = 38;

/// How many values are enough to tell that a text column is meant as something else.
const SAMPLE_VALUES: usize = 100;

pub(super) struct Inferred {
    pub kind: SeedType,
    pub cells: Cells,
    pub note: Option<String>,
}

impl Inferred {
    fn new(kind: SeedType, cells: Cells) -> Self {
        Self { kind, cells, note: None }
    }
}

/// Tries dbt's types in dbt's order.
pub(super) fn column(cells: Cells, lines: &[usize]) -> Inferred {
    let has_only_quoted_nulls =
        cells.values().next().is_none() && cells.iter().flatten().any(|it| !it.trim().is_empty());
    let readers = [number, date, sql_timestamp, iso_timestamp, boolean];
    let typed = readers.iter().filter(|_| !has_only_quoted_nulls).find_map(|read| read(&cells));
    typed.unwrap_or_else(|| Inferred { kind: SeedType::Text, note: why_text(&cells, lines), cells })
}

/// What a column's numbers need.
#[derive(Default)]
struct Extent {
    whole_digits: usize,
    fraction_digits: usize,
    has_finite: bool,
    has_non_finite: bool,
    exceeds_double: bool,
}

impl Extent {
    fn of(cells: &Cells) -> Option<Self> {
        let mut extent = Self::default();
        for (_, value) in cells.values() {
            let Some(number) = Plain::parse(value).filter(|number| !number.is_code()) else {
                extent.has_non_finite = numbers::non_finite(value).map(|_| true)?;
                continue;
            };
            let (whole, fraction) = number.places();
            extent.whole_digits = extent.whole_digits.max(whole);
            extent.fraction_digits = extent.fraction_digits.max(fraction);
            extent.has_finite = true;
            extent.exceeds_double = extent.exceeds_double || !number.fits_double();
        }
        // A column of nothing but "Nan" and "Inf" holds names.
        (extent.has_finite || !extent.has_non_finite).then_some(extent)
    }
}

fn number(cells: &Cells) -> Option<Inferred> {
    let extent = Extent::of(cells)?;
    let precision = extent.whole_digits + extent.fraction_digits;
    let is_exact = !extent.has_non_finite && precision <= DECIMAL_DIGITS;
    if is_exact && (extent.fraction_digits == 0 || extent.exceeds_double) {
        let cells = cells.respell(|value, out| Plain::parse(value).map(|number| number.write_out(out))).ok()?;
        let all_fit = |fits: fn(&str) -> bool| extent.fraction_digits == 0 && cells.iter().flatten().all(fits);
        let is_small = extent.fraction_digits == 0 && extent.whole_digits <= i32::MAX.ilog10() as usize;
        let kind = if is_small || all_fit(|value| value.parse::<i32>().is_ok()) {
            SeedType::Integer
        } else if all_fit(|value| value.parse::<i64>().is_ok()) {
            SeedType::BigInteger
        } else {
            SeedType::Decimal { precision: DECIMAL_DIGITS, scale: extent.fraction_digits }
        };
        return Some(Inferred::new(kind, cells));
    }
    if extent.exceeds_double {
        return None;
    }
    let cells = cells.respell(|value, out| out.write_str(numbers::non_finite(value).unwrap_or(value)).ok());
    Some(Inferred::new(SeedType::Float, cells.ok()?))
}

/// Copies a value that already has the full length of its SQL spelling, which is far quicker than formatting it.
fn write_fixed(value: &str, length: usize, parsed: impl Display, out: &mut String) -> Option<()> {
    if value.len() == length { out.write_str(value) } else { write!(out, "{parsed}") }.ok()
}

fn date(cells: &Cells) -> Option<Inferred> {
    let cells = cells.respell(|value, out| write_fixed(value, "2026-03-14".len(), dates::iso_date(value)?, out));
    Some(Inferred::new(SeedType::Date, cells.ok()?))
}

fn sql_timestamp(cells: &Cells) -> Option<Inferred> {
    let length = "2026-03-14 10:30:00".len();
    let cells = cells.respell(|value, out| write_fixed(value, length, dates::sql_timestamp(value)?, out));
    Some(Inferred::new(SeedType::Timestamp, cells.ok()?))
}

fn iso_timestamp(cells: &Cells) -> Option<Inferred> {
    let mut any_moved = false;
    let cells = cells.respell(|value, out| {
        let (time, moved) = dates::iso_timestamp(value)?;
        any_moved |= moved;
        write!(out, "{time}").ok()
    });
    let note = any_moved.then(|| "has times with a zone, which are stored in UTC".to_owned());
    Some(Inferred { kind: SeedType::Timestamp, cells: cells.ok()?, note })
}

fn boolean(cells: &Cells) -> Option<Inferred> {
    let cells = cells.respell(|value, out| {
        out.write_str(["true", "false"].into_iter().find(|word| value.eq_ignore_ascii_case(word))?).ok()
    });
    Some(Inferred::new(SeedType::Boolean, cells.ok()?))
}

/// Names the value that keeps a column of numbers or dates as text.
fn why_text(cells: &Cells, lines: &[usize]) -> Option<String> {
    let mostly = |is_one: fn(&str) -> bool| {
        let (ones, all) = cells
            .values()
            .take(SAMPLE_VALUES)
            .fold((0, 0), |(ones, all), (_, value)| (ones + usize::from(is_one(value)), all + 1));
        ones * 2 >= all
    };
    let (what, (row, value)) = if mostly(|it| DecimalMark::BOTH.iter().any(|mark| mark.read(it).is_some())) {
        let odd = cells.values().find(|(_, value)| Plain::parse(value).is_none_or(|number| number.is_code()));
        ("numbers", odd?)
    } else if mostly(|it| DateOrder::BOTH.iter().any(|order| order.read(it).is_some())) {
        let is_iso = |value: &str| dates::iso_date(value).is_some() || dates::sql_timestamp(value).is_some();
        ("dates", cells.values().find(|(_, value)| !is_iso(value)).or_else(|| cells.values().next())?)
    } else {
        return single_quoted(cells, lines);
    };
    let line = lines[row];
    Some(format!(
        "stays text as written, because of '{value:.60}' on line {line}. If it holds {what}, give it a type in column_types"
    ))
}

/// dbt-duckdb may guess that such quotes belong to the file and not to the values, which no other adapter does.
fn single_quoted(cells: &Cells, lines: &[usize]) -> Option<String> {
    let is_quoted = |value: &str| value.strip_prefix('\'').is_some_and(|rest| rest.ends_with('\''));
    let (row, value) = cells.values().next().filter(|_| cells.values().all(|(_, value)| is_quoted(value)))?;
    let line = lines[row];
    Some(format!(
        "keeps its single quotes, as in {value:.60} on line {line}. A CSV file quotes cells with double quotes"
    ))
}
