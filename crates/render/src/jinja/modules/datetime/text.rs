//! Dates and times as text, in both directions.

use std::fmt::Write;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{NaiveDate, Timelike};
use itertools::Itertools;

use super::classes::{checked_date, checked_time};
use super::zone::Zone;
use super::{DAY, SECOND, Temporal};
use crate::jinja::{Result, Value, budget, fail};

impl Temporal {
    /// `isoformat`, down to `unit`. A span has no ISO form, and is written as Python prints it.
    pub(super) fn iso(&self, separator: &str, unit: &str) -> Result<String> {
        let time = match unit {
            "hours" => "%H",
            "minutes" => "%H:%M",
            "milliseconds" => "%H:%M:%S%.3f",
            "auto" if self.clock().is_some_and(|clock| clock.nanosecond() == 0) => "%H:%M:%S",
            "seconds" => "%H:%M:%S",
            "auto" | "microseconds" => "%H:%M:%S%.6f",
            _ => return Err(fail(format!("Unknown timespec '{unit}'"))),
        };
        Ok(match self {
            Self::Date(day) => day.to_string(),
            Self::Time(clock) => clock.format(time).to_string(),
            Self::DateTime(clock, zone) => {
                let offset = zone.as_ref().map(|zone| zone.offset_text(":")).unwrap_or_default();
                format!("{}{separator}{}{offset}", clock.date(), clock.format(time))
            }
            Self::Delta(span) => span_text(*span),
        })
    }

    /// Python's `repr`.
    pub fn repr_text(&self) -> String {
        let mut fields = self.fields();
        let arguments = if let Self::Delta(span) = self {
            let mut named = fields.iter().filter(|field| field.1 != 0).map(|(name, number)| format!("{name}={number}"));
            if *span == 0 { "0".to_owned() } else { named.join(", ") }
        } else {
            while fields.pop_if(|(name, number)| name.ends_with("second") && *number == 0).is_some() {}
            let zone = self.zone().map(|zone| format!("tzinfo=<{}>", zone.name()));
            fields.iter().map(|(_, number)| number.to_string()).chain(zone).join(", ")
        };
        format!("datetime.{}({arguments})", self.type_name())
    }

    /// Formats with C's directives. As on Linux, one that is unknown stays as it was written.
    pub fn strftime(&self, format: &str) -> Result<String> {
        let clock = self.clock().ok_or_else(|| fail("A timedelta cannot be formatted as a date"))?;
        let (mut out, mut rest) = (String::new(), format);
        while let Some(at) = rest.find('%') {
            out += &rest[..at];
            let letter = rest[at + 1..].char_indices().find(|(_, it)| !"-_0".contains(*it));
            let directive;
            (directive, rest) = rest[at..].split_at(letter.map_or(1, |(at, letter)| 1 + at + letter.len_utf8()));
            match directive {
                "%f" => write!(out, "{:06}", clock.nanosecond() / 1_000)?,
                "%z" => out.extend(self.zone().map(|zone| zone.offset_text(""))),
                "%Z" => out.extend(self.zone().map(Zone::abbreviation)),
                _ if write!(out, "{}", clock.format(directive)).is_ok() => {}
                _ => out += directive,
            }
            budget::check_text(out.len())?;
        }
        budget::spend(out.len() / 8).map(|()| out + rest)
    }
}

fn span_text(span: i128) -> String {
    let (days, seconds, micro) = (span.div_euclid(DAY), span.rem_euclid(DAY) / SECOND, span.rem_euclid(SECOND));
    let days = match days {
        0 => String::new(),
        1 | -1 => format!("{days} day, "),
        _ => format!("{days} days, "),
    };
    let fraction = if micro == 0 { String::new() } else { format!(".{micro:06}") };
    format!("{days}{}:{:02}:{:02}{fraction}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
}

fn parsed(text: &str, format: &str) -> Option<Parsed> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok().map(|()| parsed)
}

/// The datetime of the fields that were read, with Python's defaults for the rest.
fn assembled(parsed: &Parsed) -> Result<Value> {
    let short_year = parsed.year_mod_100().map(|year| year + if year < 69 { 2000 } else { 1900 });
    let year = parsed.year().or(short_year).unwrap_or(1900);
    let by_ordinal = parsed.ordinal().and_then(|ordinal| NaiveDate::from_yo_opt(year, ordinal));
    let by_month = || checked_date([year.into(), parsed.month().unwrap_or(1).into(), parsed.day().unwrap_or(1).into()]);
    let day = by_ordinal.or(parsed.to_naive_date().ok()).map_or_else(by_month, Ok)?;

    let hour = parsed.hour_div_12().unwrap_or(0) * 12 + parsed.hour_mod_12().unwrap_or(0);
    let parts = [Some(hour), parsed.minute(), parsed.second(), parsed.nanosecond().map(|it| it / 1_000)];
    let time = checked_time(parts.map(|part| part.unwrap_or(0).into()))?;
    let zone = parsed.offset().map(|seconds| Zone::fixed(i128::from(seconds) * SECOND)).transpose()?;
    Ok(Temporal::DateTime(super::moved(day.and_time(time), 0)?, zone).into())
}

pub(super) fn strptime(text: &str, format: &str) -> Result<Value> {
    let ours = format.replace(".%f", "%.f").replace("%f", "%6f").replace("%z", "%#z");
    assembled(&parsed(text, &ours).ok_or_else(|| fail(format!("Time data '{text}' does not match format '{format}'")))?)
}

pub(super) fn from_iso(text: &str) -> Result<Value> {
    const TIMES: [&str; 6] = ["", " %H:%M:%S%.f", " %H:%M", " %H", " %H%M%S%.f", " %H%M"];
    let day = if text.as_bytes().get(4) == Some(&b'-') { "%Y-%m-%d" } else { "%Y%m%d" };
    let spaced = text.replacen(['T', 't'], " ", 1);
    let mut formats = TIMES.iter().cartesian_product(["", "%#z"]).map(|(time, zone)| format!("{day}{time}{zone}"));
    let found = formats.find_map(|format| parsed(&spaced, &format));
    assembled(&found.ok_or_else(|| fail(format!("Invalid isoformat string: '{text}'")))?)
}
