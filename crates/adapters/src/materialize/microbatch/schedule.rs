//! Which batches a microbatch model loads in a run. Pure arithmetic on UTC times.

use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, Months, NaiveTime, TimeDelta, Timelike, Utc};
use serde::Deserialize;
use siltstone_core::invocation::{TimeWindow, parse_time};
use siltstone_core::{Diagnostic, Invocation, Node, limits};

use crate::Result;

type Time = DateTime<Utc>;

/// The span of event time that one batch covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BatchSize {
    Hour,
    Day,
    Month,
    Year,
}

impl BatchSize {
    /// The start of the batch that holds `at`.
    pub fn floor(self, at: Time) -> Time {
        let day = at.date_naive();
        let (day, hours) = match self {
            Self::Hour => (day, at.hour()),
            Self::Day => (day, 0),
            Self::Month => (day.with_day(1).unwrap_or(day), 0),
            Self::Year => (day.with_ordinal(1).unwrap_or(day), 0),
        };
        day.and_time(NaiveTime::MIN).and_utc() + TimeDelta::hours(hours.into())
    }

    /// The start of the batch after the one that holds `at`.
    pub fn next(self, at: Time) -> Time {
        self.offset(at, 1).unwrap_or(Time::MAX_UTC)
    }

    /// The start of the batch `count` before the one that holds `at`.
    fn back(self, at: Time, count: u32) -> Time {
        self.offset(at, -i64::from(count)).unwrap_or(Time::MIN_UTC)
    }

    fn offset(self, at: Time, count: i64) -> Option<Time> {
        let start = self.floor(at);
        let months = |months: i64| {
            let span = Months::new(u32::try_from(months.abs()).ok()?);
            if months < 0 { start.checked_sub_months(span) } else { start.checked_add_months(span) }
        };
        match self {
            Self::Hour => start.checked_add_signed(TimeDelta::try_hours(count)?),
            Self::Day => start.checked_add_signed(TimeDelta::try_days(count)?),
            Self::Month => months(count),
            Self::Year => months(count * 12),
        }
    }

    /// How a batch is named to people: `2026-01-31T18`, `2026-01-31`, `2026-01` or `2026`.
    pub fn label(self, start: Time) -> String {
        let format = match self {
            Self::Hour => "%FT%H",
            Self::Day => "%F",
            Self::Month => "%Y-%m",
            Self::Year => "%Y",
        };
        start.format(format).to_string()
    }

    /// The start of each batch that overlaps `span`.
    pub fn starts(self, span: &TimeWindow) -> impl Iterator<Item = Time> {
        let first = (!span.is_empty()).then(|| self.floor(span.start));
        std::iter::successors(first, move |start| Some(self.next(*start))).take_while(|start| *start < span.end)
    }
}

/// One window to load.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batch {
    pub window: TimeWindow,
    pub reason: Reason,
}

/// Why a batch is in the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// dbt would load it too.
    Due,
    /// It lies between the table's last batch and those that are due.
    Missed,
    /// It failed in an earlier run.
    Owed,
}

/// What a table that is being added to has loaded so far.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    /// Its latest event time that is not in the future.
    pub latest: Option<Time>,
    pub owed: Vec<TimeWindow>,
}

/// A microbatch model's settings.
#[derive(Debug, Clone)]
pub struct Schedule {
    pub event_time: String,
    pub size: BatchSize,
    pub begin: Time,
    pub lookback: u32,
}

impl Schedule {
    pub fn read(node: &Node) -> Result<Self> {
        let config = &node.config;
        let missing = |setting: &str, hint: &str| {
            Diagnostic::parsing(format!("Microbatch model '{}' must provide {setting} config", node.name)).hint(hint)
        };
        let event_time = config.parse::<String>("event_time")?;
        let begin = config.str("begin").and_then(parse_time);
        Ok(Self {
            event_time: event_time
                .ok_or_else(|| missing("an 'event_time'", "Name the column that says when a row happened."))?,
            begin: begin.ok_or_else(|| missing("a 'begin'", "Give the first date to load, such as '2026-01-31'."))?,
            size: config
                .parse("batch_size")?
                .ok_or_else(|| missing("a 'batch_size'", "Give one of hour, day, month and year."))?,
            lookback: config.parse("lookback")?.unwrap_or(1),
        })
    }

    /// Where the batch that is now under way ends.
    pub fn horizon(&self, now: Time) -> Time {
        if self.size.floor(now) == now { now } else { self.size.next(now) }
    }

    /// The run's batches in order. There is no `progress` when the table is built from nothing.
    pub fn batches(&self, invocation: &Invocation, progress: Option<&Progress>) -> Result<Vec<Batch>> {
        let end = self.horizon(invocation.started_at);
        let asked = invocation.sample.as_ref().or(invocation.event_time.as_ref());
        let spans = match (asked, progress) {
            (Some(asked), _) => vec![(asked.clone(), Reason::Due)],
            (None, None) => vec![(self.begin..end.max(self.size.next(self.begin)), Reason::Due)],
            (None, Some(progress)) => self.resumed(progress, end),
        };
        let mut reasons = BTreeMap::new();
        for (span, reason) in &spans {
            reasons.extend(self.size.starts(span).take(limits::BATCHES + 1).map(|start| (start, *reason)));
        }
        if reasons.len() > limits::BATCHES {
            return Err(Diagnostic::compilation(format!("The run would have more than {} batches", limits::BATCHES))
                .hint("Check begin, lookback and the --event-time flags, or choose a larger batch_size."));
        }
        let batch = |(start, reason)| {
            let whole = start..self.size.next(start);
            // A sample reads only part of its first and last batch, so it must replace only that part.
            let cut = |sample: &TimeWindow| whole.start.max(sample.start)..whole.end.min(sample.end);
            Batch { window: invocation.sample.as_ref().map_or(whole.clone(), cut), reason }
        };
        Ok(reasons.into_iter().map(batch).collect())
    }

    /// The spans of an ordinary run. Where they overlap, the later one's reason counts.
    fn resumed(&self, progress: &Progress, end: Time) -> Vec<(TimeWindow, Reason)> {
        // The last batch may have been loaded before it was over, and the run after it would have looked back.
        let resume = progress.latest.map_or(self.begin, |latest| self.size.back(latest, self.lookback.max(1) - 1));
        let due = self.size.back(end, self.lookback.saturating_add(1));
        let missed = (resume.max(self.begin)..due, Reason::Missed);
        let owed = progress.owed.iter().map(|span| (span.clone(), Reason::Owed));
        [missed].into_iter().chain(owed).chain([(due..end, Reason::Due)]).collect()
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn at(text: &str) -> Time {
        parse_time(text).unwrap()
    }

    fn plan(size: BatchSize, lookback: u32, now: &str, progress: Option<&Progress>) -> String {
        let schedule = Schedule { event_time: "at".into(), size, begin: at("2023-12-30 05:00:00"), lookback };
        let invocation = Invocation { started_at: at(now), ..Invocation::new("run") };
        let batches = schedule.batches(&invocation, progress).unwrap();
        batches.iter().map(|batch| format!("{} {:?}", size.label(batch.window.start), batch.reason)).join(", ")
    }

    #[test]
    fn a_first_run_goes_from_begin_to_the_batch_under_way() {
        assert_eq!(plan(BatchSize::Month, 1, "2024-02-29 01:00:00", None), "2023-12 Due, 2024-01 Due, 2024-02 Due");
        assert_eq!(plan(BatchSize::Year, 1, "2024-01-01", None), "2023 Due");
        assert_eq!(plan(BatchSize::Hour, 1, "2023-12-30 06:00:01", None), "2023-12-30T05 Due, 2023-12-30T06 Due");
        assert_eq!(plan(BatchSize::Day, 1, "2020-01-01", None), "2023-12-30 Due");
    }

    #[test]
    fn a_later_run_adds_what_is_owed_and_what_was_missed_to_its_lookback() {
        let mut progress = Progress { latest: Some(at("2024-03-01 09:00:00")), owed: Vec::new() };
        assert_eq!(plan(BatchSize::Day, 1, "2024-03-02 01:00:00", Some(&progress)), "2024-03-01 Due, 2024-03-02 Due");
        progress.owed.push(at("2024-01-05")..at("2024-01-06"));
        assert_eq!(
            plan(BatchSize::Day, 2, "2024-03-04 01:00:00", Some(&progress)),
            "2024-01-05 Owed, 2024-02-29 Missed, 2024-03-01 Missed, 2024-03-02 Due, 2024-03-03 Due, 2024-03-04 Due"
        );
    }

    #[test]
    fn batches_tile_any_span() {
        for (size, step) in
            [BatchSize::Hour, BatchSize::Day, BatchSize::Month, BatchSize::Year].into_iter().cartesian_product(1..40)
        {
            let start = at("2023-01-01") + TimeDelta::minutes(step * 21_317);
            let span = start..start + TimeDelta::minutes(step * step * 433);
            let starts = size.starts(&span).collect_vec();
            assert!(starts[0] <= span.start && span.start < size.next(starts[0]));
            assert!(starts.last().is_some_and(|last| *last < span.end && span.end <= size.next(*last)));
            assert!(starts.iter().tuple_windows().all(|(one, next)| size.back(*next, 1) == *one));
        }
    }
}
