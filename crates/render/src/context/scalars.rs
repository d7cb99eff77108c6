//! Dates and decimals as plain values.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};

use crate::jinja::Value;

pub fn date(date: NaiveDate) -> Value {
    date.to_string().into()
}

pub fn time(time: NaiveTime) -> Value {
    time.to_string().into()
}

pub fn datetime(moment: NaiveDateTime) -> Value {
    moment.to_string().into()
}

pub fn datetime_utc(moment: DateTime<Utc>) -> Value {
    moment.format("%F %T%.f%:z").to_string().into()
}

pub fn timedelta(span: TimeDelta) -> Value {
    span.to_string().into()
}

pub fn decimal(digits: &str) -> Option<Value> {
    digits.parse::<f64>().ok().map(Value::from)
}
