//! Reads the usual spellings of dates and numbers in a column whose type is declared, and refuses to guess.

use std::fmt::Write;

use super::cells::Cells;
use super::dates::{self, DateOrder};
use super::infer::DECIMAL_DIGITS;
use super::numbers::{self, DecimalMark, Plain};

/// A cell that its column's type cannot take.
pub(super) struct Misfit {
    pub row: usize,
    pub reason: String,
    pub hint: &'static str,
}

/// The cells in their SQL spelling, and what there is to say about them.
type Read = Result<(Cells, Option<String>), Misfit>;

/// The kinds of SQL type whose cells we respell. Those of any other type go to the warehouse as written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Family {
    Integer,
    Fractional,
    Temporal,
    Boolean,
}

impl Family {
    fn of(sql_type: &str) -> Option<Self> {
        let sql_type = sql_type.trim().to_lowercase();
        if sql_type.contains(['[', '<']) || sql_type.ends_with("array") {
            return None;
        }
        let word = sql_type.split(|c: char| !c.is_ascii_alphabetic()).next()?;
        Some(match word {
            "int" | "integer" | "bigint" | "smallint" | "tinyint" | "byteint" | "hugeint" => Self::Integer,
            "uinteger" | "ubigint" | "usmallint" | "utinyint" | "uhugeint" => Self::Integer,
            "decimal" | "numeric" | "number" | "bignumeric" | "bigdecimal" => Self::Fractional,
            "float" | "double" | "real" => Self::Fractional,
            "date" | "datetime" | "timestamp" | "timestamptz" => Self::Temporal,
            "bool" | "boolean" => Self::Boolean,
            _ => return None,
        })
    }
}

pub(super) fn column(cells: Cells, sql_type: &str, delimiter: char) -> Read {
    match Family::of(sql_type) {
        None => Ok((cells, None)),
        Some(Family::Boolean) => booleans(&cells),
        Some(Family::Temporal) => temporal(&cells),
        Some(family) => numeric(&cells, family, delimiter),
    }
}

fn booleans(cells: &Cells) -> Read {
    let read = cells.respell(|value, out| match value.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => out.write_str("true").ok(),
        "false" | "f" | "no" | "n" | "off" | "0" => out.write_str("false").ok(),
        _ => None,
    });
    let misfit =
        |row| Misfit { row, reason: is_not(cells, row, "true or false"), hint: "Leave a cell empty for NULL." };
    Ok((read.map_err(misfit)?, None))
}

fn numeric(cells: &Cells, family: Family, delimiter: char) -> Read {
    let is_whole = |number: &Plain| number.places().1 == 0;
    // Warehouses differ on whether an integer can be cast from 12.0, or a decimal from 1e3.
    let write = |number: Plain, out: &mut String| {
        let (whole, fraction) = number.places();
        let is_respelled = family == Family::Integer || number.text.contains(['e', 'E']);
        if is_respelled && whole + fraction <= DECIMAL_DIGITS {
            number.write_out(out);
        } else {
            out.push_str(number.text);
        }
        Some(())
    };
    let as_sql = cells.respell(|value, out| match Plain::parse(value) {
        Some(number) => write(number, out),
        None => out.write_str(numbers::non_finite(value)?).ok(),
    });
    // Semicolons between cells mark a country where 1.250 may be over a thousand.
    let has_fractions = || cells.values().any(|(_, value)| Plain::parse(value).is_some_and(|it| !is_whole(&it)));
    let is_doubtful = delimiter == ';' || (family == Family::Integer && has_fractions());
    if let (Ok(as_sql), false) = (as_sql, is_doubtful) {
        return Ok((as_sql, None));
    }

    let readings = DecimalMark::BOTH.map(|mark| {
        cells.respell(|value, out| {
            let Some(plain) = mark.read(value) else { return out.write_str(numbers::non_finite(value)?).ok() };
            let number = Plain::parse(&plain).filter(|number| family != Family::Integer || is_whole(number))?;
            write(number, out)
        })
    });
    let choice = Choice {
        what: if family == Family::Integer { "a whole number" } else { "a number" },
        names: ["with a decimal point", "with a decimal comma"],
        hint: "Write numbers with a decimal point and no thousands separator, as in 1250.5, and leave a cell empty for NULL.",
    };
    choice.settle(cells, readings)
}

fn temporal(cells: &Cells) -> Read {
    // What follows an ISO date, such as a named zone, is the warehouse's to read.
    let is_sql = |value: &str| {
        value.split([' ', 'T']).next().and_then(dates::iso_date).is_some()
            || ["infinity", "-infinity", "epoch"].iter().any(|word| value.eq_ignore_ascii_case(word))
    };
    if let Ok(as_sql) = cells.respell(|value, out| is_sql(value).then(|| out.push_str(value))) {
        return Ok((as_sql, None));
    }
    let readings = DateOrder::BOTH.map(|order| {
        cells.respell(|value, out| {
            if is_sql(value) {
                return out.write_str(value).ok();
            }
            let compact = || chrono::NaiveDate::parse_from_str(value, "%Y%m%d").ok().filter(|_| value.len() == 8);
            out.write_str(&order.read(value).or_else(|| Some(compact()?.to_string()))?).ok()
        })
    });
    let choice = Choice {
        what: "a date",
        names: ["with the day first", "with the month first"],
        hint: "Write dates as 2026-03-14, and leave a cell empty for NULL.",
    };
    choice.settle(cells, readings)
}

/// Two conventions, of which a whole column must follow one.
struct Choice {
    what: &'static str,
    names: [&'static str; 2],
    hint: &'static str,
}

impl Choice {
    fn settle(&self, cells: &Cells, readings: [Result<Cells, usize>; 2]) -> Read {
        let misfit = |row, reason| Misfit { row, reason, hint: self.hint };
        let (read, how) = match readings {
            [Ok(one), Ok(other)] => {
                if let Some(row) = (0..cells.len()).find(|&row| one.get(row) != other.get(row)) {
                    let [written, one, other] = [cells, &one, &other].map(|cells| cells.get(row).unwrap_or_default());
                    let [first, second] = self.names;
                    let reason = format!(
                        "it is ambiguous: '{written}' is {one} {first} and {other} {second}, and no other cell settles which."
                    );
                    return Err(misfit(row, reason));
                }
                return Ok((one, None));
            }
            [Ok(read), Err(_)] => (read, self.names[0]),
            [Err(_), Ok(read)] => (read, self.names[1]),
            [Err(one), Err(other)] if one == other => return Err(misfit(one, is_not(cells, one, self.what))),
            [Err(one), Err(other)] => {
                let how = self.names[usize::from(one < other)];
                let row = one.max(other);
                return Err(misfit(
                    row,
                    is_not(cells, row, &format!("{} {how}, as the cells above it are", self.what)),
                ));
            }
        };
        Ok((read, Some(format!("is read {how}"))))
    }
}

fn is_not(cells: &Cells, row: usize, what: &str) -> String {
    format!("'{:.60}' is not {what}.", cells.get(row).unwrap_or_default())
}
