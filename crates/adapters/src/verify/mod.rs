//! Compares an incremental table with what a rebuild would give, inside the warehouse, and can mend the difference.
//!
//! The rebuild's rows and the next run's batch are staged. [`compare`] gives each row of theirs and of the table a
//! verdict, [`findings`] reads those verdicts, and [`repair`] writes the rows that they call for.

mod compare;
mod findings;
mod hooks;
mod layout;
mod repair;
mod report;

use itertools::Itertools;
use siltstone_core::{Node, Relation, RelationType};

use self::compare::{Comparison, Next};
use self::findings::Findings;
use self::layout::Layout;
pub use self::report::{Cause, Counts, Example, Report};
use crate::materialize::incremental::{self, Method, Settings, checks};
use crate::materialize::{microbatch, table};
use crate::strategy::{Key, KeyPart, all_of, column_list};
use crate::templates::Rendering;
use crate::{Job, Result, Session, Strategy, contract, names};

const REBUILT: &str = "__dbt_rebuilt";
const NEXT: &str = "__dbt_next";
const VERDICTS: &str = "__dbt_verdicts";

/// How many of the rebuild's rows are looked at to guess whether the key is unique. The comparison checks the guess.
const KEY_SAMPLE: usize = 200_000;

/// What is asked of a verification.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    /// A condition that limits both sides.
    pub filter: Option<&'a str>,
    pub repair: bool,
    /// Whether the model is known to have been edited since its table was built.
    pub logic_has_changed: bool,
}

/// Verifies the job's table, which exists. The job's SQL is what the next run would load.
pub fn verify(job: &Job, request: Request) -> Result<Report> {
    let session = job.session;
    for suffix in [REBUILT, NEXT, VERDICTS, names::STAGING] {
        session.drop_if_listed(&names::scratch(job.dialect(), job.target(), suffix))?;
    }
    job.begin_ddl()?;
    let report = job.send_header().and_then(|()| Verifier::new(job, request)?.run());
    let report = report.inspect_err(|_| session.rollback())?;
    session.commit().map(|()| report)
}

struct Verifier<'a> {
    job: &'a Job<'a>,
    request: Request<'a>,
    settings: Settings,
    /// The model's `unique_key`, whether or not its strategy uses it.
    key: Key,
    /// Whether `full_refresh: false` makes the table the only keeper of rows that the source has lost.
    keeps_history: bool,
    /// The queries whose rows, together, are a rebuild.
    rebuild: Vec<String>,
    /// For a microbatch model, or one that every run rebuilds, the condition of the rows that its next run replaces.
    due: Option<String>,
}

impl<'a> Verifier<'a> {
    fn new(job: &'a Job, request: Request<'a>) -> Result<Self> {
        let (rebuild, due) = match microbatch::is_batched(job.node, job.templates, job.invocation) {
            true => microbatch::schedule::Schedule::read(job.node)?
                .rebuild_and_due(job)
                .map(|(rebuild, due)| (rebuild, Some(due)))?,
            false => (vec![job.templates.compile(&Rendering::FirstRun)?], None),
        };
        let rebuild = match job.config().has_contract() {
            true => rebuild.iter().map(|sql| contract::as_declared(job.dialect(), job.node, sql)).try_collect()?,
            false => rebuild,
        };
        let full_refresh = job.config().bool("full_refresh");
        Ok(Self {
            job,
            request,
            settings: Settings::read(job)?,
            key: Key::parse(job.config().get("unique_key"))?,
            keeps_history: full_refresh == Some(false),
            rebuild,
            due: if full_refresh == Some(true) { Some("true".to_owned()) } else { due },
        })
    }

    fn run(&self) -> Result<Report> {
        let filter = self.request.filter.map(|filter| all_of([filter]));
        let stored = self.job.dialect().all_rows(self.job.target(), self.job.config());
        let report = self.rebuilding(filter.as_deref(), |rebuilt| {
            // A key that an edit has moved across the filter's edge would look lost on one side, and be deleted.
            let needs_whole_keys = self.request.repair && filter.is_some() && self.key_seems_unique(rebuilt)?;
            if needs_whole_keys { Ok(None) } else { self.against(rebuilt, &only(&stored, filter.as_deref())).map(Some) }
        })?;
        report.map_or_else(|| self.by_whole_keys(&stored, filter.as_deref().unwrap_or("true")), Ok)
    }

    /// Compares every row whose key passes the filter on either side.
    fn by_whole_keys(&self, stored: &str, filter: &str) -> Result<Report> {
        let dialect = self.job.dialect();
        self.rebuilding(None, |rebuilt| {
            let key = checks::resolve(self.job, &self.key, &self.job.session.columns_of_existing(rebuilt)?)?;
            let parts = key.parts.iter().enumerate().map(|(n, part)| format!("{} as dbt_key_{n}", part.of(None)));
            let parts = parts.format(", ").to_string();
            let chosen =
                [stored, &dialect.render(rebuilt)].map(|side| format!("select {parts} from {side} where {filter}"));
            let is_same = |(n, part): (usize, &KeyPart)| {
                dialect.null_safe_equal(&format!("dbt_chosen.dbt_key_{n}"), &part.of(None))
            };
            let is_chosen = format!(
                "exists (select 1 from ({}) as dbt_chosen where {})",
                chosen.join(" union all "),
                all_of(key.parts.iter().enumerate().map(is_same))
            );
            self.compare(
                rebuilt,
                &only(&dialect.render(rebuilt), Some(&is_chosen)),
                &only(stored, Some(&is_chosen)),
                None,
            )
        })
    }

    fn against(&self, rebuilt: &Relation, stored: &str) -> Result<Report> {
        self.compare(rebuilt, &self.job.dialect().render(rebuilt), stored, self.request.filter)
    }

    /// `rebuilt_rows` and `stored_rows` follow `from`. `filter` is the condition that both were limited by.
    fn compare(
        &self,
        rebuilt: &Relation,
        rebuilt_rows: &str,
        stored_rows: &str,
        filter: Option<&str>,
    ) -> Result<Report> {
        let job = self.job;
        let layout = Layout::read(job, &self.settings, rebuilt)?;
        let key = checks::resolve(job, &self.key, &layout.columns())?;
        let size = job.session.count(&format!("select count(*) from {rebuilt_rows}"))?;
        layout.check_casts(job, rebuilt_rows).map_err(|error| layout.explain(job.dialect(), error))?;
        // The batch is staged after the rebuild, so that a row that arrives between the two is pending.
        self.with_next(&key, rebuilt, |next| {
            let mut comparison = Comparison {
                job,
                layout: &layout,
                key: if self.key_seems_unique(rebuilt)? { key.clone() } else { Key::default() },
                keeps_history: self.keeps_history,
                rebuilt: rebuilt_rows,
                stored: stored_rows,
                size,
                next,
            };
            loop {
                match table::with_staged(job, VERDICTS, &comparison.sql(), |verdicts| {
                    self.conclude(&comparison, &job.dialect().render(verdicts), filter)
                })? {
                    Some(report) => return Ok(report),
                    None => comparison.key = Key::default(),
                }
            }
        })
        .map_err(|error| layout.explain(job.dialect(), error))
    }

    /// `None` if the verdicts show that the key does not tell rows apart after all.
    fn conclude(&self, comparison: &Comparison, verdicts: &str, filter: Option<&str>) -> Result<Option<Report>> {
        let findings = Findings::read(comparison, verdicts)?;
        // Only a merge rules out that stored rows with one key are several versions, or a partition.
        let may_be_history = self.keeps_history && self.settings.method != Method::BuiltIn(Strategy::Merge);
        if !comparison.key.is_empty() && (findings.key_repeats || (findings.has_variants && may_be_history)) {
            return Ok(None);
        }
        let mut report = findings.report(self.request.logic_has_changed, incremental::reads_itself(self.job))?;
        if self.request.repair && report.has_drift() {
            findings.check_that_history_is_apart()?;
            repair::write(comparison, verdicts, filter, self.settings.policy)?;
            report.repaired = true;
        }
        Ok(Some(report))
    }

    /// Does `work` with what the next run will do.
    fn with_next<T>(&self, key: &Key, rebuilt: &Relation, work: impl FnOnce(&Next) -> Result<T>) -> Result<T> {
        let job = self.job;
        if let Some(due) = &self.due {
            return work(&Next::Window(due.clone()));
        }
        let slot = match self.settings.method {
            Method::BuiltIn(Strategy::Append) | Method::Overridden(Strategy::Append, _) => Vec::new(),
            Method::BuiltIn(Strategy::InsertOverwrite) | Method::Overridden(Strategy::InsertOverwrite, _) => {
                let partition = job.dialect().partitioning(job.config(), compare::ROWS)?;
                vec![partition.map_or_else(|| "1".to_owned(), |partition| partition.start)]
            }
            _ => key.parts.iter().map(|part| part.of(None)).collect(),
        };
        let batch = |staged: &Relation| {
            let columns = job.session.columns_of_existing(staged)?;
            work(&Next::Batch { rows: job.dialect().render(staged), columns, slot })
        };
        let any_row = format!("select 1 from {} limit 1", job.dialect().all_rows(job.target(), job.config()));
        if incremental::reads_itself(job) && job.session.query(&any_row)?.rows.is_empty() {
            // An empty table is given the first-run rendering.
            return batch(rebuilt);
        }
        self.staging(NEXT, &[job.sql.to_owned()], None, batch)
    }

    /// Does `work` with the rows that a rebuild would leave in the table and that pass `filter`.
    fn rebuilding<T>(&self, filter: Option<&str>, work: impl FnOnce(&Relation) -> Result<T>) -> Result<T> {
        self.staging(REBUILT, &self.rebuild, filter, |rebuilt| {
            hooks::replay(self.job, rebuilt)?;
            work(rebuilt)
        })
    }

    /// Does `work` with the rows of `queries` that pass `filter`, in a scratch table.
    fn staging<T>(
        &self,
        suffix: &str,
        queries: &[String],
        filter: Option<&str>,
        work: impl FnOnce(&Relation) -> Result<T>,
    ) -> Result<T> {
        let job = self.job;
        let limited = |sql: &String| match filter {
            Some(filter) => format!("select * from (\n{sql}\n) as dbt_model where {filter}"),
            None => sql.clone(),
        };
        let mut queries = queries.iter().map(limited);
        table::with_staged(job, suffix, &queries.next().unwrap_or_default(), |staged| {
            for sql in queries {
                let columns = column_list(job.dialect(), &job.session.columns_of_existing(staged)?);
                let table = job.dialect().render(staged);
                job.run(&job.with_header(format!(
                    "insert into {table} ({columns}) select {columns} from (\n{sql}\n) as dbt_batch"
                )))?;
            }
            work(staged)
        })
    }

    fn key_seems_unique(&self, rebuilt: &Relation) -> Result<bool> {
        let (job, key) = (self.job, &self.key);
        if key.is_empty() {
            return Ok(false);
        }
        let key = checks::resolve(job, key, &job.session.columns_of_existing(rebuilt)?)?;
        let parts = key.parts.iter().map(|part| part.of(None)).join(", ");
        let sample = format!("(select * from {} limit {KEY_SAMPLE}) as dbt_sample", job.dialect().render(rebuilt));
        let repeated = format!("select count(*) from {sample} group by {parts} having count(*) > 1 limit 1");
        Ok(job.session.query(&repeated)?.rows.is_empty())
    }
}

/// What follows `from` to read those of `rows` that pass `filter`.
fn only(rows: &str, filter: Option<&str>) -> String {
    filter.map_or_else(|| rows.to_owned(), |filter| format!("(select * from {rows} where {filter}) as dbt_limited"))
}

/// Whether a model has a table to verify.
pub fn has_table(session: &Session, node: &Node) -> Result<bool> {
    Ok(session.kind_of(&node.relation)? == Some(RelationType::Table))
}
