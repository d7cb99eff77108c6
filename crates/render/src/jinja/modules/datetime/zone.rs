//! Time zones, and the `pytz` module.

use std::fmt;
use std::sync::Arc;

use chrono::{Local, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::{OffsetComponents, TZ_VARIANTS, Tz, TzOffset};

use super::{DAY, SECOND, Temporal, delta, moved};
use crate::jinja::builtins::pure;
use crate::jinja::{Arg, Object, ObjectRepr, Result, State, Value, bind, fail, list, unknown_method};

/// As in pytz, a zone is one offset from UTC, with the rules that give its others.
#[derive(Debug, Clone)]
pub enum Zone {
    Named(TzOffset),
    /// Seconds ahead of UTC.
    Fixed(i32),
}

pub fn pytz_member(name: &str) -> Option<Value> {
    Some(match name {
        "utc" | "UTC" => Value::from_object(Zone::utc()),
        "timezone" => pure("timezone", |args| named(bind("timezone", args, ["zone"])?[0].str()?)),
        "FixedOffset" => pure("FixedOffset", |args| {
            Zone::fixed(i128::from(bind("FixedOffset", args, ["offset"])?[0].int()?) * 60 * SECOND)
                .map(Value::from_object)
        }),
        "all_timezones" | "all_timezones_set" => list(TZ_VARIANTS.iter().map(|rules| rules.name())),
        _ => return None,
    })
}

// Until it is given a date, a pytz zone has the first offset in its history.
fn named(name: &str) -> Result<Value> {
    let rules = TZ_VARIANTS.iter().find(|rules| rules.name().eq_ignore_ascii_case(name));
    let rules = rules.ok_or_else(|| fail(format!("Unknown time zone '{name}'")))?;
    Ok(Value::from_object(Zone::Named(
        rules.offset_from_utc_date(&NaiveDate::from_ymd_opt(1, 1, 1).unwrap_or_default()),
    )))
}

impl Zone {
    pub fn utc() -> Self {
        Self::Fixed(0)
    }

    /// A zone that is always `offset` microseconds ahead of UTC.
    pub fn fixed(offset: i128) -> Result<Self> {
        if offset.abs() < DAY {
            Ok(Self::Fixed((offset / SECOND) as i32))
        } else {
            Err(fail("An offset must be under 24 hours"))
        }
    }

    /// This machine's zone at a moment in UTC.
    pub fn local(utc: NaiveDateTime) -> Self {
        Self::Fixed(Local.offset_from_utc_datetime(&utc).local_minus_utc())
    }

    /// The zone that an argument holds, or `None` if it was left out.
    pub fn of(arg: &Arg) -> Result<Option<Self>> {
        let zone = |value: &Value| value.downcast_object_ref().cloned().ok_or_else(|| arg.expected("a time zone"));
        arg.optional().map(zone).transpose()
    }

    /// Microseconds ahead of UTC. pytz rounds the odd offsets of long ago to minutes.
    pub fn offset(&self) -> i128 {
        match self {
            Self::Named(offset) => i128::from((offset.fix().local_minus_utc() + 30).div_euclid(60)) * 60 * SECOND,
            Self::Fixed(seconds) => i128::from(*seconds) * SECOND,
        }
    }

    pub fn daylight_saving(&self) -> TimeDelta {
        match self {
            Self::Named(offset) => offset.dst_offset(),
            Self::Fixed(_) => TimeDelta::zero(),
        }
    }

    /// Such as `+01:00`.
    pub fn offset_text(&self, separator: &str) -> String {
        let minutes = self.offset() / (60 * SECOND);
        format!("{}{:02}{separator}{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60)
    }

    /// Such as `CET`.
    pub fn abbreviation(&self) -> String {
        match self {
            Self::Named(offset) => offset.to_string(),
            Self::Fixed(0) => "UTC".to_owned(),
            Self::Fixed(_) => format!("UTC{}", self.offset_text(":")),
        }
    }

    /// Such as `Europe/Paris`.
    pub fn name(&self) -> String {
        self.rules().map_or_else(|| self.abbreviation(), |rules| rules.name().to_owned())
    }

    fn rules(&self) -> Option<Tz> {
        match self {
            Self::Named(offset) => Some(Tz::from_offset(offset)),
            Self::Fixed(_) => None,
        }
    }

    /// A moment in UTC as this zone's clocks show it.
    pub fn show(&self, utc: NaiveDateTime) -> Result<Value> {
        let zone = self.rules().map_or_else(|| self.clone(), |rules| Self::Named(rules.offset_from_utc_datetime(&utc)));
        Ok(Temporal::DateTime(moved(utc, zone.offset())?, Some(zone)).into())
    }

    /// The offset in force when the clocks show `clock`. Around a change, `in_summer` picks one of the two.
    fn when_showing(&self, clock: NaiveDateTime, in_summer: bool) -> Self {
        let Some(rules) = self.rules() else { return self.clone() };
        let near =
            |days| rules.offset_from_utc_datetime(&clock.checked_add_signed(TimeDelta::days(days)).unwrap_or(clock));
        let around_change = || if near(-1).dst_offset().is_zero() == in_summer { near(1) } else { near(-1) };
        Self::Named(rules.offset_from_local_datetime(&clock).single().unwrap_or_else(around_change))
    }
}

/// The moment in UTC of a clock in `zone`, or of this machine's clock.
pub fn to_utc(clock: NaiveDateTime, zone: Option<&Zone>) -> Result<NaiveDateTime> {
    let local = || {
        Local
            .offset_from_local_datetime(&clock)
            .earliest()
            .map_or(Zone::local(clock), |it| Zone::Fixed(it.local_minus_utc()))
    };
    moved(clock, -zone.cloned().unwrap_or_else(local).offset())
}

impl Object for Zone {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (key.as_str()? == "zone").then(|| self.name().into())
    }

    fn call_method(self: &Arc<Self>, _: &mut State, name: &str, args: &[Value]) -> Result<Value> {
        if !matches!(name, "localize" | "normalize" | "utcoffset" | "dst" | "tzname") {
            return Err(unknown_method());
        }
        let [moment, in_summer] = bind(name, args, ["dt", "is_dst"])?;
        let Some(Temporal::DateTime(clock, zone)) = moment.value()?.downcast_object_ref() else {
            return Err(moment.expected("a datetime"));
        };
        let in_force = self.when_showing(*clock, in_summer.flag(false));
        match (name, zone) {
            ("localize", None) => Ok(Temporal::DateTime(*clock, Some(in_force)).into()),
            ("localize", Some(_)) => Err(fail("localize() needs a datetime that has no time zone yet")),
            ("normalize", None) => Err(fail("normalize() needs a datetime that has a time zone")),
            ("normalize", zone) => self.show(to_utc(*clock, zone.as_ref())?),
            ("utcoffset", _) => delta(in_force.offset()),
            ("dst", _) => Ok(super::timedelta(in_force.daylight_saving())),
            _ => Ok(in_force.abbreviation().into()),
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}
