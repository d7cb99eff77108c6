//! A cell of a reply, as a typed value.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, FixedOffset, NaiveDateTime};
use siltstone_adapters::{Type, Value};
use siltstone_core::Json;

/// The value of a cell of this type. What has no better form stays text.
pub fn decode(data_type: &str, cell: Json) -> Value {
    let text = match cell {
        Json::Null => return Value::Null,
        Json::Bool(truth) => return Value::Bool(truth),
        Json::String(text) => text,
        other => other.to_string(),
    };
    let typed = match Type::parse(data_type) {
        Type::Integer { .. } => text.parse().ok().map(Value::Int),
        Type::Float { .. } => text.parse().ok().map(Value::Float),
        Type::Decimal { .. } => return Value::Decimal(text),
        Type::Date => text.parse().ok().map(Value::Date),
        Type::Time { .. } => text.parse().ok().map(Value::Time),
        Type::Timestamp { zoned: false, .. } => local(&text).map(Value::Timestamp),
        Type::Timestamp { zoned: true, .. } => zoned(&text).map(Value::TimestampTz),
        _ if data_type == "varbinary" => BASE64_STANDARD.decode(&text).ok().map(Value::Bytes),
        _ => None,
    };
    typed.unwrap_or(Value::Text(text))
}

fn local(text: &str) -> Option<NaiveDateTime> {
    NaiveDateTime::parse_from_str(text, "%F %T%.f").ok()
}

/// The zone is an offset or a name.
fn zoned(text: &str) -> Option<DateTime<FixedOffset>> {
    let (moment, zone) = text.rsplit_once(' ')?;
    match zone.parse::<FixedOffset>() {
        Ok(offset) => local(moment)?.and_local_timezone(offset).single(),
        Err(_) => {
            Some(local(moment)?.and_local_timezone(zone.parse::<chrono_tz::Tz>().ok()?).earliest()?.fixed_offset())
        }
    }
}
