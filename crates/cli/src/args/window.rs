//! The flags that name a span of event time.

use chrono::{DateTime, Months, TimeDelta, Utc};
use siltstone_core::invocation::{TimeWindow, parse_time};
use siltstone_core::{Diagnostic, Json, yaml};

/// The span of `--event-time-start` and `--event-time-end`.
pub fn event_time(start: Option<&str>, end: Option<&str>) -> Result<Option<TimeWindow>, Diagnostic> {
    match (start, end) {
        (None, None) => Ok(None),
        (Some(start), Some(end)) => between("--event-time-start", start, "--event-time-end", end).map(Some),
        _ => Err(Diagnostic::runtime("--event-time-start and --event-time-end go together.").hint("Give both.")),
    }
}

/// The span of `--sample`: the last so many units up to `now`, or a mapping with `start` and `end`.
pub fn sample(text: &str, now: DateTime<Utc>) -> Result<TimeWindow, Diagnostic> {
    let unreadable = || {
        Diagnostic::runtime(format!("--sample cannot read '{text}'."))
            .hint("Write '3 days' (or hours, months, years), or '{start: 2026-01-01, end: 2026-01-08}'.")
    };
    if text.trim_start().starts_with('{') {
        let mapping = yaml::parse(text).map_err(|_| unreadable())?;
        let side = |name| mapping.get(name).and_then(Json::as_str).ok_or_else(unreadable);
        return between("the start of --sample", side("start")?, "the end of --sample", side("end")?);
    }
    Ok(look_back(text, now).ok_or_else(unreadable)?..now)
}

fn look_back(text: &str, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    let (count, unit) = text.trim().split_once(' ')?;
    let count: u32 = count.parse().ok()?;
    match unit.trim().to_lowercase().trim_end_matches('s') {
        "hour" => now.checked_sub_signed(TimeDelta::try_hours(count.into())?),
        "day" => now.checked_sub_signed(TimeDelta::try_days(count.into())?),
        "month" => now.checked_sub_months(Months::new(count)),
        "year" => now.checked_sub_months(Months::new(count.checked_mul(12)?)),
        _ => None,
    }
}

fn between(start_name: &str, start: &str, end_name: &str, end: &str) -> Result<TimeWindow, Diagnostic> {
    let window = moment(start_name, start)?..moment(end_name, end)?;
    if window.is_empty() {
        return Err(Diagnostic::runtime(format!("{start_name} ({start}) must come before {end_name} ({end}).")));
    }
    Ok(window)
}

fn moment(name: &str, text: &str) -> Result<DateTime<Utc>, Diagnostic> {
    parse_time(text).ok_or_else(|| {
        Diagnostic::runtime(format!("{name} cannot read '{text}' as a time."))
            .hint("Write 2026-01-31 or '2026-01-31 18:00:00', in UTC.")
    })
}
