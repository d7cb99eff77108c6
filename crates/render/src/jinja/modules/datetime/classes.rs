//! The classes of `datetime`: their constructors and class methods.

use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, Utc};

use super::zone::Zone;
use super::{DAY, SECOND, Temporal, date, datetime, delta, moved, out_of_range, rounded, text, time};
use crate::jinja::builtins::pure;
use crate::jinja::modules::class;
use crate::jinja::value::{Number, Operator, real};
use crate::jinja::{Arg, Result, Value, bind, fail, function};

pub(super) const FIELDS: [&str; 8] = ["year", "month", "day", "hour", "minute", "second", "microsecond", "tzinfo"];

pub fn member(name: &str) -> Option<Value> {
    Some(match name {
        "date" => class("datetime.date", new_date, date_member),
        "datetime" => class("datetime.datetime", new_datetime, datetime_member),
        "time" => class("datetime.time", new_time, time_member),
        "timedelta" => class("datetime.timedelta", new_delta, |_| None),
        "timezone" => {
            class("datetime.timezone", new_zone, |name| (name == "utc").then(|| Value::from_object(Zone::utc())))
        }
        _ => return None,
    })
}

fn date_member(name: &str) -> Option<Value> {
    let day_of = |moment: Value| moment.downcast_object_ref().and_then(Temporal::clock).map(|it| date(it.date()));
    match name {
        "min" | "max" => day_of(datetime_member(name)?),
        "today" | "fromisoformat" | "fromtimestamp" | "fromordinal" => {
            let of_datetime = datetime_member(name)?;
            Some(function("date", move |state, args| of_datetime.call(state, args).map(|it| day_of(it).into())))
        }
        _ => unbound_method(name),
    }
}

fn datetime_member(name: &str) -> Option<Value> {
    Some(match name {
        "min" => datetime(first_moment()),
        "max" => datetime(NaiveDate::from_ymd_opt(9999, 12, 31)?.and_hms_micro_opt(23, 59, 59, 999_999)?),
        "now" | "today" => pure("now", |args| in_zone(now(), &bind("now", args, ["tz"])?[0])),
        "utcnow" => pure("utcnow", |_| Ok(datetime(now()))),
        "fromtimestamp" => pure("fromtimestamp", |args| {
            let [seconds, zone] = bind("fromtimestamp", args, ["timestamp", "tz"])?;
            in_zone(after_epoch(&seconds)?, &zone)
        }),
        "utcfromtimestamp" => pure("utcfromtimestamp", |args| {
            after_epoch(&bind("utcfromtimestamp", args, ["timestamp"])?[0]).map(datetime)
        }),
        "fromordinal" => pure("fromordinal", |args| {
            let days = i128::from(bind("fromordinal", args, ["ordinal"])?[0].int()?);
            moved(first_moment(), (days - 1) * DAY).map(datetime)
        }),
        "fromisoformat" => {
            pure("fromisoformat", |args| text::from_iso(bind("fromisoformat", args, ["date_string"])?[0].str()?))
        }
        "strptime" => pure("strptime", |args| {
            let [text, format] = bind("strptime", args, ["date_string", "format"])?;
            text::strptime(text.str()?, format.str()?)
        }),
        "combine" => pure("combine", combine),
        _ => return unbound_method(name),
    })
}

fn time_member(name: &str) -> Option<Value> {
    match name {
        "fromisoformat" => Some(function("fromisoformat", |state, args| {
            let [time] = bind("fromisoformat", args, ["time_string"])?;
            text::from_iso(&format!("1900-01-01 {}", time.str()?))?.call_method(state, "time", &[])
        })),
        "min" => Some(time(NaiveTime::MIN)),
        "max" => NaiveTime::from_hms_micro_opt(23, 59, 59, 999_999).map(time),
        _ => unbound_method(name),
    }
}

/// A method called through its class, as in `datetime.strftime(moment, format)`.
fn unbound_method(name: &str) -> Option<Value> {
    let name = super::methods::METHODS.iter().find(|method| **method == name)?;
    Some(function(name, move |state, args| {
        let (receiver, args) = args.split_first().ok_or_else(|| fail(format!("{name}() needs a date or a time")))?;
        receiver.call_method(state, name, args)
    }))
}

fn first_moment() -> NaiveDateTime {
    NaiveDate::from_ymd_opt(1, 1, 1).unwrap_or_default().into()
}

fn after_epoch(seconds: &Arg) -> Result<NaiveDateTime> {
    moved(DateTime::UNIX_EPOCH.naive_utc(), scaled(seconds, SECOND)?)
}

/// A moment in UTC in the given zone, or else on this machine's clock and with no zone.
fn in_zone(utc: NaiveDateTime, zone: &Arg) -> Result<Value> {
    match Zone::of(zone)? {
        Some(zone) => zone.show(utc.trunc_subsecs(6)),
        None => Ok(datetime(utc.and_utc().with_timezone(&Local).naive_local())),
    }
}

fn combine(args: &[Value]) -> Result<Value> {
    let [day, time, zone] = bind("combine", args, ["date", "time", "tzinfo"])?;
    let clock = |arg: &Arg| {
        arg.value()?.downcast_object_ref().and_then(Temporal::clock).ok_or_else(|| arg.expected("a date or a time"))
    };
    Ok(Temporal::DateTime(clock(&day)?.date().and_time(clock(&time)?.time()), Zone::of(&zone)?).into())
}

pub(super) fn checked_date([year, month, day]: [i64; 3]) -> Result<NaiveDate> {
    let date = || NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    date()
        .filter(|_| (1..=9999).contains(&year))
        .ok_or_else(|| fail(format!("There is no date {year}-{month:02}-{day:02}")))
}

pub(super) fn checked_time(parts: [i64; 4]) -> Result<NaiveTime> {
    let [hour, minute, second, micro] = parts.map(|part| u32::try_from(part).unwrap_or(u32::MAX));
    let time = NaiveTime::from_hms_micro_opt(hour, minute, second, micro).filter(|_| i128::from(micro) < SECOND);
    time.ok_or_else(|| {
        fail(format!("There is no time {:02}:{:02}:{:02}.{:06}", parts[0], parts[1], parts[2], parts[3]))
    })
}

fn time_of([hour, minute, second, micro]: [Arg; 4]) -> Result<NaiveTime> {
    checked_time([hour.int_or(0)?, minute.int_or(0)?, second.int_or(0)?, micro.int_or(0)?])
}

fn new_date(args: &[Value]) -> Result<Value> {
    let [year, month, day] = bind("date", args, ["year", "month", "day"])?;
    checked_date([year.int()?, month.int()?, day.int()?]).map(date)
}

fn new_time(args: &[Value]) -> Result<Value> {
    time_of(bind("time", args, ["hour", "minute", "second", "microsecond"])?).map(time)
}

fn new_datetime(args: &[Value]) -> Result<Value> {
    let [year, month, day, time @ .., zone] = bind("datetime", args, FIELDS)?;
    let clock = checked_date([year.int()?, month.int()?, day.int()?])?.and_time(time_of(time)?);
    Ok(Temporal::DateTime(clock, Zone::of(&zone)?).into())
}

/// The argument times `unit`, to the nearest whole number.
fn scaled(amount: &Arg, unit: i128) -> Result<i128> {
    let number: Number = real(&amount.or(0)).ok_or_else(|| amount.expected("a number"))?;
    rounded(&Operator::Multiply.apply(&number.into(), &unit.into())?).ok_or_else(out_of_range)
}

fn new_delta(args: &[Value]) -> Result<Value> {
    let names = ["days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks"];
    let units = [DAY, SECOND, 1, 1_000, 60 * SECOND, 3_600 * SECOND, 7 * DAY];
    let add = |total: i128, (amount, unit)| scaled(amount, unit).map(|span| total.saturating_add(span));
    delta(bind("timedelta", args, names)?.iter().zip(units).try_fold(0, add)?)
}

fn new_zone(args: &[Value]) -> Result<Value> {
    let [offset] = bind("timezone", args, ["offset"])?;
    match offset.value()?.downcast_object_ref() {
        Some(Temporal::Delta(offset)) => Zone::fixed(*offset).map(Value::from_object),
        _ => Err(offset.expected("a timedelta")),
    }
}

thread_local! {
    static IS_CLOCK_STOPPED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Renders while `now()` and `today()` give the same moment as they did the last time that the clock was stopped.
pub fn with_clock_stopped<T>(render: impl FnOnce() -> T) -> T {
    IS_CLOCK_STOPPED.set(true);
    let rendered = render();
    IS_CLOCK_STOPPED.set(false);
    rendered
}

fn now() -> chrono::NaiveDateTime {
    if IS_CLOCK_STOPPED.get() { chrono::DateTime::UNIX_EPOCH } else { Utc::now() }.naive_utc()
}
