//! What the user asked for on the command line, as far as templates and materializations need to know.

use std::ops::Range;

use chrono::{DateTime, Utc};

use crate::JsonMap;

/// A half-open span of event time, in UTC.
pub type TimeWindow = Range<DateTime<Utc>>;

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
            args: JsonMap::new(),
        }
    }
}
