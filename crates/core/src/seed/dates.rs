//! Dates and times as ISO 8601 spells them, and as people and spreadsheets do.

use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime};
use itertools::Itertools;

/// `2026-03-14`. Like dbt, it also takes `2026-3-4`.
pub(super) fn iso_date(text: &str) -> Option<NaiveDate> {
    let [year, month, day] = numbers(text, b'-', 4)?;
    NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| year > 0)
}

/// `2026-03-14 10:30:00`, the one form with a space that dbt takes for a timestamp.
pub(super) fn sql_timestamp(text: &str) -> Option<NaiveDateTime> {
    date_and_time(text, b' ')
}

fn date_and_time(text: &str, separator: u8) -> Option<NaiveDateTime> {
    let (date, time) = text.split_at(text.bytes().position(|byte| byte == separator)?);
    let [hour, minute, second] = numbers(&time[1..], b':', 1)?;
    iso_date(date)?.and_hms_opt(hour, minute, second)
}

/// Three numbers between separators. The first has at least `first_digits` digits.
fn numbers(text: &str, separator: u8, first_digits: usize) -> Option<[u32; 3]> {
    let (mut values, mut lengths, mut part) = ([0; 3], [0; 3], 0);
    for byte in text.bytes() {
        if byte == separator && part < 2 {
            part += 1;
        } else if byte.is_ascii_digit() && lengths[part] < 4 {
            values[part] = values[part] * 10 + u32::from(byte - b'0');
            lengths[part] += 1;
        } else {
            return None;
        }
    }
    let [first, 1..=2, 1..=2] = lengths else { return None };
    (first_digits..=first_digits.max(2)).contains(&first).then_some(values)
}

/// `2026-03-14T10:30`, with or without seconds and a zone: the time in UTC, and whether that moved it.
pub(super) fn iso_timestamp(text: &str) -> Option<(NaiveDateTime, bool)> {
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    // The usual spelling, which a format would read more slowly.
    if let Some(time) = date_and_time(text.strip_suffix('Z').unwrap_or(text), b'T') {
        return Some((time, false));
    }
    ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y%m%dT%H%M%S%.f"]
        .into_iter()
        .find_map(|format| match NaiveDateTime::parse_and_remainder(text, format).ok()? {
            (time, "" | "Z") => Some((time, false)),
            (time, _) => {
                let in_utc = DateTime::parse_from_str(text, &format!("{format}%#z")).ok()?.naive_utc();
                Some((in_utc, in_utc != time))
            }
        })
        .filter(|(time, _)| (1..=9999).contains(&time.year()))
}

/// Which comes first in `03/04/2026`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    pub const BOTH: [Self; 2] = [Self::DayFirst, Self::MonthFirst];

    /// The ISO spelling of `14/03/2026`, `14.3.26`, `2026/03/14`, `14 Mar 2026` or `March 14, 2026 3:30 PM`.
    pub fn read(self, text: &str) -> Option<String> {
        let Some(colon) = text.find(':') else { return Some(self.date(text)?.to_string()) };
        let (date, time) = text.split_at(text[..colon].rfind([' ', 'T'])?);
        let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
        let time = formats.into_iter().find_map(|format| NaiveTime::parse_from_str(&time[1..], format).ok())?;
        Some(self.date(date)?.and_time(time).to_string())
    }

    fn date(self, text: &str) -> Option<NaiveDate> {
        let [first, second, third] =
            text.split(['/', '.', '-', ' ', ',']).filter(|it| !it.is_empty()).collect_array()?;
        let (year, month, day) = match (month_named(first), month_named(second)) {
            (Some(month), _) => (third, month, second),
            (None, named) if first.len() == 4 => (first, named.or(second.parse().ok())?, third),
            (None, Some(month)) => (third, month, first),
            // No country writes the month first with dots.
            (None, None) if self == Self::DayFirst || text.contains('.') => (third, second.parse().ok()?, first),
            (None, None) => (third, first.parse().ok()?, second),
        };
        let year = match (year.len(), year.parse::<u16>().ok()?) {
            (4, year @ 1..) => year,
            // POSIX's reading of a year of two digits.
            (2, year @ ..69) => 2000 + year,
            (2, year) => 1900 + year,
            _ => return None,
        };
        let day = ["st", "nd", "rd", "th"].iter().find_map(|suffix| day.strip_suffix(suffix)).unwrap_or(day);
        NaiveDate::from_ymd_opt(year.into(), month, day.parse().ok()?)
    }
}

fn month_named(name: &str) -> Option<u32> {
    let name = if name.eq_ignore_ascii_case("sept") { "sep" } else { name };
    name.parse().ok().map(|month: Month| month.number_from_month())
}
