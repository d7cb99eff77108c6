//! Python's dates, times and spans of time: the values, their order and their arithmetic.

mod classes;
mod methods;
mod text;
mod zone;

pub use classes::with_clock_stopped;
use std::cmp::Ordering;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, Utc};

pub use self::classes::member;
use self::zone::Zone;
pub use self::zone::pytz_member;
use crate::jinja::value::{Number, Operator, division_by_zero};
use crate::jinja::{Error, Result, Value, fail};

const SECOND: i128 = 1_000_000;
const DAY: i128 = 86_400 * SECOND;

/// A `datetime.date`.
pub fn date(date: NaiveDate) -> Value {
    Temporal::Date(date).into()
}

/// A `datetime.time`.
pub fn time(time: NaiveTime) -> Value {
    Temporal::Time(time.trunc_subsecs(6)).into()
}

/// A `datetime.datetime` with no time zone.
pub fn datetime(moment: NaiveDateTime) -> Value {
    Temporal::DateTime(moment.trunc_subsecs(6), None).into()
}

/// A `datetime.datetime` in UTC.
pub fn datetime_utc(moment: DateTime<Utc>) -> Value {
    Temporal::DateTime(moment.naive_utc().trunc_subsecs(6), Some(Zone::utc())).into()
}

/// A `datetime.timedelta`.
pub fn timedelta(span: TimeDelta) -> Value {
    Temporal::Delta(microseconds(span)).into()
}

/// The object behind each of the four types.
#[derive(Debug, Clone)]
pub enum Temporal {
    Date(NaiveDate),
    Time(NaiveTime),
    /// The time on the clock, and that clock's zone if it is known.
    DateTime(NaiveDateTime, Option<Zone>),
    /// In microseconds.
    Delta(i128),
}

impl From<Temporal> for Value {
    fn from(temporal: Temporal) -> Self {
        Self::from_object(temporal)
    }
}

impl Temporal {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Date(_) => "date",
            Self::Time(_) => "time",
            Self::DateTime(..) => "datetime",
            Self::Delta(_) => "timedelta",
        }
    }

    /// The order of two values of one type. A datetime with a zone has none against one without.
    pub fn order(left: &Value, right: &Value) -> Option<Ordering> {
        left.downcast_object_ref::<Self>()?.since(right.downcast_object_ref()?).map(|span| span.cmp(&0))
    }

    /// The result, if the operator is defined for these two values.
    pub fn operate(operator: Operator, left: &Value, right: &Value) -> Option<Result<Value>> {
        use Operator::{Add, Divide, FloorDivide, Multiply, Remainder, Subtract};
        Some(match (operator, left.downcast_object_ref::<Self>(), right.downcast_object_ref::<Self>()) {
            (Add, Some(other), Some(Self::Delta(span))) | (Add, Some(Self::Delta(span)), Some(other)) => {
                other.shifted(*span, 1)?
            }
            (Subtract, Some(other), Some(Self::Delta(span))) => other.shifted(*span, -1)?,
            (Subtract, Some(later @ (Self::Date(_) | Self::DateTime(..))), Some(earlier)) => {
                delta(later.since(earlier)?)
            }
            (Divide | FloorDivide, Some(Self::Delta(a)), Some(Self::Delta(b))) => {
                operator.apply(&(*a).into(), &(*b).into())
            }
            (Remainder, Some(Self::Delta(a)), Some(Self::Delta(b))) => {
                operator.on_ints(*a, *b).ok_or_else(division_by_zero).and_then(delta)
            }
            (Multiply | Divide | FloorDivide, Some(Self::Delta(span)), None) => scaled(operator, *span, right)?,
            (Multiply, None, Some(Self::Delta(span))) => scaled(operator, *span, left)?,
            _ => return None,
        })
    }

    /// The microseconds from `earlier` to this.
    fn since(&self, earlier: &Self) -> Option<i128> {
        Some(match (self, earlier) {
            (Self::Date(a), Self::Date(b)) => microseconds(*a - *b),
            (Self::Time(a), Self::Time(b)) => microseconds(*a - *b),
            (Self::DateTime(a, None), Self::DateTime(b, None)) => microseconds(*a - *b),
            (Self::DateTime(a, Some(here)), Self::DateTime(b, Some(there))) => {
                microseconds(*a - *b) - here.offset() + there.offset()
            }
            (Self::Delta(a), Self::Delta(b)) => a - b,
            _ => return None,
        })
    }

    // A date moves by the span's whole days. A datetime keeps its offset, as with pytz, until it is normalized.
    fn shifted(&self, span: i128, direction: i128) -> Option<Result<Value>> {
        Some(match self {
            Self::Date(day) => moved((*day).into(), span.div_euclid(DAY) * DAY * direction).map(|it| date(it.date())),
            Self::DateTime(clock, zone) => {
                moved(*clock, span * direction).map(|it| Self::DateTime(it, zone.clone()).into())
            }
            Self::Delta(own) => delta(own + span * direction),
            Self::Time(_) => return None,
        })
    }
}

fn scaled(operator: Operator, span: i128, factor: &Value) -> Option<Result<Value>> {
    Number::of(factor)?;
    Some(operator.apply(&span.into(), factor).and_then(|result| delta(rounded(&result).unwrap_or(i128::MAX))))
}

/// The nearest whole number, if `number` is one at all.
fn rounded(number: &Value) -> Option<i128> {
    match Number::of(number)? {
        Number::Int(whole) => Some(whole),
        Number::Float(float) => float.is_finite().then(|| float.round_ties_even() as i128),
    }
}

fn microseconds(span: TimeDelta) -> i128 {
    i128::from(span.num_seconds()) * SECOND + i128::from(span.subsec_micros())
}

fn delta(span: i128) -> Result<Value> {
    if span.unsigned_abs() < 1_000_000_000 * DAY.unsigned_abs() {
        Ok(Temporal::Delta(span).into())
    } else {
        Err(out_of_range())
    }
}

/// `clock` plus `span` microseconds, within Python's years.
fn moved(clock: NaiveDateTime, span: i128) -> Result<NaiveDateTime> {
    let moved = i64::try_from(span).ok().and_then(|span| clock.checked_add_signed(TimeDelta::microseconds(span)));
    moved.filter(|it| (1..=9999).contains(&it.year())).ok_or_else(out_of_range)
}

fn out_of_range() -> Error {
    fail("The date or time is out of range")
}
