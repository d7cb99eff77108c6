//! A cell in Postgres's text format, as a typed value.

use std::iter::Peekable;
use std::str::Chars;

use chrono::{DateTime, NaiveDateTime, TimeDelta};
use itertools::Itertools;
use serde_json::Value as Json;
use siltstone_adapters::Value;

/// The value of the type with this oid. What has no better form, such as the date `infinity`, stays text.
pub fn decode(oid: u32, text: String) -> Value {
    let typed = match oid {
        16 => Some(Value::Bool(text == "t")),
        17 => text.strip_prefix(r"\x").and_then(|digits| hex::decode(digits).ok()).map(Value::Bytes),
        20 | 21 | 23 | 26 => text.parse().ok().map(Value::Int),
        1700 if text.ends_with(|last: char| last.is_ascii_digit()) => return Value::Decimal(text),
        700 | 701 | 1700 => text.parse().ok().map(Value::Float),
        1082 => text.parse().ok().map(Value::Date),
        1083 => text.parse().ok().map(Value::Time),
        1114 => NaiveDateTime::parse_from_str(&text, "%F %T%.f").ok().map(Value::Timestamp),
        1184 => DateTime::parse_from_str(&text, "%F %T%.f%#z").ok().map(Value::TimestampTz),
        1186 => interval(&text).map(Value::Interval),
        1000 => array(&text, |item| (item == "t").into()),
        1005 | 1007 | 1016 | 1021 | 1022 | 1231 => array(&text, |item| item.parse().unwrap_or_else(|_| item.into())),
        1003 | 1009 | 1014 | 1015 | 1115 | 1182 | 1185 | 2951 => array(&text, Json::from),
        _ => None,
    };
    typed.unwrap_or(Value::Text(text))
}

/// Reads `1 year 2 mons -3 days 04:05:06.7`. As in dbt, a year is 365 days and a month 30.
fn interval(text: &str) -> Option<TimeDelta> {
    let mut words = text.split(' ');
    let mut seconds = 0.0;
    while let Some(amount) = words.next() {
        seconds += match words.next().map(|unit| unit.trim_end_matches('s')) {
            Some("year") => amount.parse::<f64>().ok()? * 365.0 * 86400.0,
            Some("mon") => amount.parse::<f64>().ok()? * 30.0 * 86400.0,
            Some("day") => amount.parse::<f64>().ok()? * 86400.0,
            Some(_) => return None,
            None => {
                let (hours, minutes, rest) =
                    amount.split(':').filter_map(|it| it.parse::<f64>().ok()).collect_tuple()?;
                (hours.abs() * 3600.0 + minutes * 60.0 + rest).copysign(hours)
            }
        };
    }
    Some(TimeDelta::microseconds((seconds * 1e6).round() as i64))
}

/// `{1,"a b",NULL}` as JSON text.
fn array(text: &str, item: fn(String) -> Json) -> Option<Value> {
    text.starts_with('{')
        .then(|| element(&mut text.chars().peekable(), item))?
        .map(|json| Value::Text(json.to_string()))
}

fn element(text: &mut Peekable<Chars>, item: fn(String) -> Json) -> Option<Json> {
    if text.next_if_eq(&'{').is_some() {
        let mut items = Vec::new();
        while text.next_if_eq(&'}').is_none() {
            text.peek()?;
            items.push(element(text, item)?);
            text.next_if_eq(&',');
        }
        Some(items.into())
    } else if text.next_if_eq(&'"').is_some() {
        let unescaped = std::iter::from_fn(|| match text.next()? {
            '"' => None,
            '\\' => text.next(),
            other => Some(other),
        });
        Some(item(unescaped.collect()))
    } else {
        let bare: String = text.peeking_take_while(|next| !matches!(next, ',' | '}')).collect();
        Some(if bare == "NULL" { Json::Null } else { item(bare) })
    }
}
