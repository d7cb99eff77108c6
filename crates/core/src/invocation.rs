//! What the user asked for on the command line, as far as templates and materializations need to know.

use std::collections::HashMap;
use std::ops::Range;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use crate::run_results::BatchResults;
use crate::{JsonMap, NodeId};

/// A half-open span of event time, in UTC.
pub type TimeWindow = Range<DateTime<Utc>>;

/// Reads an ISO date or time. One with no zone is UTC.
pub fn parse_time(text: &str) -> Option<DateTime<Utc>> {
    let iso = text.trim().replacen(' ', "T", 1);
    let zoned = iso.parse().ok().or_else(|| Some(DateTime::parse_from_str(&iso, "%FT%T%.f%#z").ok()?.to_utc()));
    let naive = || ["", ":00", ":00:00"].iter().find_map(|rest| format!("{iso}{rest}").parse::<NaiveDateTime>().ok());
    let day = || Some(iso.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN));
    zoned.or_else(|| Some(naive().or_else(day)?.and_utc()))
}

/// One run of the binary.
#[derive(Debug, Clone)]
pub struct Invocation {
    pub id: String,
    pub started_at: DateTime<Utc>,
    /// The command as `flags.WHICH` spells it: `build`, `run-operation`, `generate`.
    pub which: String,
    /// `--vars`.
    pub vars: JsonMap,
    pub full_refresh: bool,
    pub empty: bool,
    pub store_failures: bool,
    pub favor_state: bool,
    pub sample: Option<TimeWindow>,
    /// `--event-time-start` and `--event-time-end`.
    pub event_time: Option<TimeWindow>,
    /// Under `dbt retry`, what became of each microbatch model's batches in the run that it repeats.
    pub retried_batches: HashMap<NodeId, BatchResults>,
    /// Every flag under its snake_case name: `invocation_args_dict`, `flags` and the `args` of `run_results.json`.
    pub args: JsonMap,
}

impl Invocation {
    /// A run of `which` that starts now, with no flag set.
    pub fn new(which: &str) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            started_at: Utc::now(),
            which: which.to_owned(),
            vars: JsonMap::new(),
            full_refresh: false,
            empty: false,
            store_failures: false,
            favor_state: false,
            sample: None,
            event_time: None,
            retried_batches: HashMap::new(),
            args: JsonMap::new(),
        }
    }
}
