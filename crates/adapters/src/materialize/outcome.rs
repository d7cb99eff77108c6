//! What a materialization did.

use std::fmt;

use super::microbatch::Batched;
use crate::Response;

/// The result of a materialization that ran to its end.
#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    /// The warehouse's answer to the main statement.
    pub response: Response,
    pub action: Action,
}

/// What became of the node's relation. It displays as a few words for the run's log.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// A relation that is made anew on every run, such as a view.
    Built,
    FirstBuild,
    Rebuilt(Rebuild),
    /// A batch was loaded. `removed` counts the stored rows that were deleted beyond those replaced.
    Loaded {
        added: u64,
        replaced: u64,
        removed: u64,
    },
    /// A batch of this many rows was loaded, and the warehouse does not say what they replaced.
    Merged {
        rows: u64,
    },
    /// A snapshot gained `added` versions, and `closed` of those that it had stopped being current.
    Snapshotted {
        added: u64,
        closed: u64,
    },
    /// A microbatch model went through its batches, which need not all have loaded.
    Batched(Box<Batched>),
    Tested(TestResult),
}

/// Why an incremental table was built from nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Rebuild {
    #[strum(to_string = "--full-refresh")]
    Flag,
    #[strum(to_string = "full_refresh is set")]
    Setting,
    #[strum(to_string = "it was not a table")]
    NotATable,
    #[strum(to_string = "the table was empty")]
    Empty,
}

/// The verdict of a data test, before `--warn-error`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestResult {
    pub status: TestStatus,
    /// The value of `fail_calc`, or 0 for a pass.
    pub failures: i64,
    /// dbt's `Got 2 results, configured to fail if != 0`.
    pub message: Option<String>,
    /// Whether the failing rows are kept in the test's relation.
    pub is_stored: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestStatus {
    Pass,
    Warn,
    Fail,
}

impl Outcome {
    /// What an incremental model did. Other nodes have nothing to add to their response.
    pub fn summary(&self) -> Option<String> {
        Some(self.action.to_string()).filter(|summary| !summary.is_empty())
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = |count: u64| if count == 1 { "1 row".to_owned() } else { format!("{count} rows") };
        match *self {
            Self::Built | Self::Tested(_) => Ok(()),
            Self::FirstBuild => f.write_str("first build"),
            Self::Rebuilt(reason) => write!(f, "rebuilt: {reason}"),
            Self::Loaded { added: 0, replaced: 0, removed: 0 } | Self::Merged { rows: 0 } => f.write_str("no new rows"),
            Self::Loaded { added, replaced, removed } => {
                write!(f, "{} added", rows(added))?;
                [(replaced, "replaced"), (removed, "removed")]
                    .into_iter()
                    .filter(|(count, _)| *count > 0)
                    .try_for_each(|(count, verb)| write!(f, ", {count} {verb}"))
            }
            Self::Snapshotted { added: 0, closed: 0 } => f.write_str("no changes"),
            Self::Snapshotted { added, closed } => write!(f, "{} added, {closed} closed", rows(added)),
            Self::Batched(ref batched) => batched.fmt(f),
            Self::Merged { rows: count } => write!(f, "{} merged", rows(count)),
        }
    }
}
