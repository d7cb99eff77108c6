//! The typed rows that a query returns.

use std::fmt;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

/// A query's result.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

impl Table {
    /// The first row, or no values if there is none.
    pub fn first_row(&self) -> &[Value] {
        self.rows.first().map_or(&[], Vec::as_slice)
    }
}

/// One cell. Lists, structs and maps arrive as JSON text, as they do in dbt.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// Its exact digits, such as `-12.50`.
    Decimal(String),
    Text(String),
    Bytes(Vec<u8>),
    Date(NaiveDate),
    Time(NaiveTime),
    Timestamp(NaiveDateTime),
    TimestampTz(DateTime<FixedOffset>),
    Interval(TimeDelta),
}

impl Value {
    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    /// The whole part of a number. Warehouses differ in the type that they give a count.
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Int(number) => i64::try_from(*number).ok(),
            Self::Float(number) => Some(*number as i64),
            Self::Decimal(digits) | Self::Text(digits) => digits.split('.').next()?.parse().ok(),
            _ => None,
        }
    }

    /// A count, where NULL is none.
    pub fn as_count(&self) -> u64 {
        self.as_i64().and_then(|count| u64::try_from(count).ok()).unwrap_or(0)
    }

    /// A condition's result, also from a macro that spells it as text or as a number.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(truth) => Some(*truth),
            Self::Text(text) => match text.to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "on" | "1" => Some(true),
                "false" | "f" | "no" | "n" | "off" | "0" => Some(false),
                _ => None,
            },
            number => number.as_i64().map(|number| number != 0),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Decimal(text) | Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => write!(f, "\\x{}", hex::encode(bytes)),
            Self::Date(date) => date.fmt(f),
            Self::Time(time) => time.fmt(f),
            Self::Timestamp(moment) => moment.fmt(f),
            Self::TimestampTz(moment) => moment.format("%F %T%.f%:z").fmt(f),
            Self::Interval(span) => span.fmt(f),
        }
    }
}
