//! The attributes and methods of dates, times and spans.

use std::fmt;
use std::sync::Arc;

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};

use super::classes::{FIELDS, checked_date, checked_time};
use super::zone::{Zone, to_utc};
use super::{DAY, SECOND, Temporal, date, delta, time, timedelta};
use crate::jinja::value::named_tuple;
use crate::jinja::{Object, ObjectRepr, Result, State, Value, bind, method, unknown_method};

#[rustfmt::skip]
pub(super) const METHODS: &[&str] = &[
    "strftime", "isoformat", "replace", "weekday", "isoweekday", "isocalendar", "toordinal", "ctime", "timetuple",
    "date", "time", "timestamp", "astimezone", "utcoffset", "dst", "tzname",
];

impl Temporal {
    /// The date and time on the clock. A time alone falls on the day that Python gives it.
    pub(super) fn clock(&self) -> Option<NaiveDateTime> {
        match self {
            Self::Date(day) => Some((*day).into()),
            Self::Time(time) => Some(NaiveDate::from_ymd_opt(1900, 1, 1)?.and_time(*time)),
            Self::DateTime(clock, _) => Some(*clock),
            Self::Delta(_) => None,
        }
    }

    pub(super) fn zone(&self) -> Option<&Zone> {
        match self {
            Self::DateTime(_, zone) => zone.as_ref(),
            _ => None,
        }
    }

    /// The numbers that the type has, by name, from the largest unit to the smallest.
    pub(super) fn fields(&self) -> Vec<(&'static str, i64)> {
        let all = FIELDS.into_iter().zip(numbers(self.clock().unwrap_or_default()));
        match self {
            Self::Date(_) => all.take(3).collect(),
            Self::Time(_) => all.skip(3).collect(),
            Self::DateTime(..) => all.collect(),
            Self::Delta(span) => {
                let parts = [span.div_euclid(DAY), span.rem_euclid(DAY) / SECOND, span.rem_euclid(SECOND)];
                ["days", "seconds", "microseconds"].into_iter().zip(parts.map(|part| part as i64)).collect()
            }
        }
    }

    fn methods(&self) -> &[&str] {
        match self {
            Self::Time(_) => &METHODS[..3],
            Self::Date(_) => &METHODS[..9],
            Self::DateTime(..) => METHODS,
            Self::Delta(_) => &["total_seconds"],
        }
    }

    fn replace(&self, clock: NaiveDateTime, args: &[Value]) -> Result<Value> {
        let [given @ .., zone] = bind("replace", args, FIELDS)?;
        let mut numbers = numbers(clock);
        for (number, given) in numbers.iter_mut().zip(given) {
            *number = given.int_or(*number)?;
        }
        let [year, month, day, time_of_day @ ..] = numbers;
        let (day, time_of_day) = (checked_date([year, month, day])?, checked_time(time_of_day)?);
        let zone = if zone.given().is_some() { Zone::of(&zone)? } else { self.zone().cloned() };
        Ok(match self {
            Self::Date(_) => date(day),
            Self::Time(_) => time(time_of_day),
            _ => Self::DateTime(day.and_time(time_of_day), zone).into(),
        })
    }
}

fn numbers(clock: NaiveDateTime) -> [i64; 7] {
    let [month, day, hour, minute, second, micro] =
        [clock.month(), clock.day(), clock.hour(), clock.minute(), clock.second(), clock.nanosecond() / 1_000]
            .map(i64::from);
    [clock.year().into(), month, day, hour, minute, second, micro]
}

fn time_tuple(clock: NaiveDateTime) -> Value {
    const NAMES: &[&str] = &["tm_year", "tm_mon", "tm_mday", "tm_hour", "tm_min", "tm_sec", "tm_wday", "tm_yday"];
    let days = [clock.weekday().num_days_from_monday(), clock.ordinal()].map(i64::from);
    named_tuple(NAMES, numbers(clock).into_iter().take(6).chain(days))
}

impl Object for Temporal {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !matches!(**self, Self::Delta(0))
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match (key.as_str()?, &**self) {
            ("tzinfo", Self::DateTime(..) | Self::Time(_)) => Some(self.zone().cloned().map(Value::from_object).into()),
            (name, _) if self.methods().contains(&name) => Some(method(Value::from_dyn_object(self.clone()), name)),
            (name, _) => self.fields().into_iter().find(|(field, _)| *field == name).map(|(_, number)| number.into()),
        }
    }

    fn call_method(self: &Arc<Self>, _: &mut State, name: &str, args: &[Value]) -> Result<Value> {
        let (clock, zone) = (self.clock().unwrap_or_default(), self.zone());
        Ok(match (name, &**self) {
            _ if !self.methods().contains(&name) => return Err(unknown_method()),
            (_, Self::Delta(span)) => (*span as f64 / SECOND as f64).into(),
            ("strftime", _) => self.strftime(bind(name, args, ["format"])?[0].str()?)?.into(),
            ("ctime", _) => self.strftime("%c")?.into(),
            ("isoformat", _) => {
                let [separator, unit] = bind(name, args, ["sep", "timespec"])?;
                self.iso(separator.optional_str()?.unwrap_or("T"), unit.optional_str()?.unwrap_or("auto"))?.into()
            }
            ("replace", _) => self.replace(clock, args)?,
            ("weekday", _) => clock.weekday().num_days_from_monday().into(),
            ("isoweekday", _) => clock.weekday().number_from_monday().into(),
            ("isocalendar", _) => {
                let week = clock.iso_week();
                let parts = [i64::from(week.year()), week.week().into(), clock.weekday().number_from_monday().into()];
                named_tuple(&["year", "week", "weekday"], parts)
            }
            ("timetuple", _) => time_tuple(clock),
            ("toordinal", _) => clock.num_days_from_ce().into(),
            ("date", _) => date(clock.date()),
            ("time", _) => time(clock.time()),
            ("timestamp", _) => (to_utc(clock, zone)?.and_utc().timestamp_micros() as f64 / SECOND as f64).into(),
            ("astimezone", _) => {
                let utc = to_utc(clock, zone)?;
                Zone::of(&bind(name, args, ["tz"])?[0])?.unwrap_or_else(|| Zone::local(utc)).show(utc)?
            }
            ("utcoffset", _) => zone.map(|zone| delta(zone.offset())).transpose()?.into(),
            ("dst", _) => zone.map(|zone| timedelta(zone.daylight_saving())).into(),
            _ => zone.map(Zone::abbreviation).into(),
        })
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iso(" ", "auto").unwrap_or_default())
    }
}
