//! Data tests: a query for the failing rows, and the thresholds that turn their number into a verdict.

use siltstone_core::{Config, Diagnostic, Json};

use super::{Action, Job, Outcome, TestResult, TestStatus, table, view};
use crate::templates::Argument;
use crate::{Response, Result, Table};

const PASS: TestResult = TestResult { status: TestStatus::Pass, failures: 0, message: None, is_stored: false };

/// How the failing rows are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Table,
    View,
}

/// How a test keeps its failing rows, if it does. `flag` is `--store-failures`.
pub fn storage(config: &Config, flag: bool) -> Result<Option<Storage>> {
    match config.str("store_failures_as") {
        Some("table") => Ok(Some(Storage::Table)),
        Some("view") => Ok(Some(Storage::View)),
        Some("ephemeral") => Ok(None),
        None => Ok(config.bool("store_failures").unwrap_or(flag).then_some(Storage::Table)),
        Some(other) => Err(Diagnostic::compilation(format!(
            "'{other}' is not a valid value for `store_failures_as`. Accepted values are: ['ephemeral', 'table', 'view']"
        ))),
    }
}

/// The query for a test's three figures: `failures`, `should_warn` and `should_error`.
pub fn test_sql(main_sql: &str, fail_calc: &str, warn_if: &str, error_if: &str, limit: Option<&str>) -> String {
    format!(
        "select\n  {fail_calc} as failures,\n  {fail_calc} {warn_if} as should_warn,\n  \
         {fail_calc} {error_if} as should_error\nfrom (\n{}\n) dbt_internal_test",
        limited(main_sql, limit)
    )
}

/// The query for the rows that the job's test counts and stores.
pub(super) fn failing_rows(job: &Job) -> String {
    let limit = job.config().get("limit").map(|limit| limit.as_str().map_or_else(|| limit.to_string(), str::to_owned));
    limited(job.sql, limit.as_deref())
}

pub(super) fn materialize(job: &Job) -> Result<Outcome> {
    count(job, failing_rows(job))
}

/// Ends a test whose query is proved to find no row. `proof` is the warehouse's answer to the query that proved it.
pub fn conclude_proven(job: &Job, proof: Response) -> Result<Outcome> {
    let (config, rows) = (job.config(), failing_rows(job));
    let rules = Rules::of(config);
    if rules != Rules::DEFAULT
        || config.get("limit").is_some()
        || storage(config, job.invocation.store_failures)?.is_some()
    {
        // What its own rules make of no rows, and the columns of its empty table, are left for the warehouse to say.
        let no_rows = format!("select * from (\n{rows}\n) as dbt_proven\nlimit 0");
        return count(job, no_rows).inspect_err(|_| job.session.rollback());
    }
    job.remember(&test_sql(&rows, rules.fail_calc, rules.warn_if, rules.error_if, None));
    Ok(Outcome { response: proof, action: Action::Tested(PASS) })
}

/// Stores the rows of a query if the test asks for that, and holds them to its thresholds.
fn count(job: &Job, mut rows: String) -> Result<Outcome> {
    let config = job.config();
    if let Some(header) = config.str("sql_header").filter(|_| job.flag("require_sql_header_in_test_configs")) {
        job.run_user(header)?;
    }

    let storage = storage(config, job.invocation.store_failures)?;
    if let Some(storage) = storage {
        job.begin_ddl()?;
        match storage {
            Storage::Table => table::build(job, &rows)?,
            Storage::View => view::build(job, &rows)?,
        };
        job.session.commit()?;
        rows = format!("select * from {}", job.dialect().render(job.target()));
    }

    let rules = Rules::of(config);
    let texts = [rows.as_str(), rules.fail_calc, rules.warn_if, rules.error_if];
    let arguments = || texts.into_iter().map(Argument::json).chain([Argument::Json(Json::Null)]).collect();
    let sql = match job.step("get_test_sql", arguments)? {
        Some(sql) => sql,
        None => test_sql(&rows, rules.fail_calc, rules.warn_if, rules.error_if, None),
    };
    job.remember(&sql);
    let (response, figures) = job.session.fetch(&sql, None)?;
    let result = TestResult { is_stored: storage.is_some(), ..verdict(config, &figures)? };
    Ok(Outcome { response, action: Action::Tested(result) })
}

/// Reads the one row of [`test_sql`], or of a project's own test materialization.
pub fn verdict(config: &Config, figures: &Table) -> Result<TestResult> {
    let malformed = || {
        let (rows, columns) = (figures.rows.len(), figures.columns.len());
        Diagnostic::runtime(format!("The test's query returned {rows} rows of {columns} columns")).hint(
            "It must return one row of failures, should_warn and should_error, so fail_calc must be an aggregate.",
        )
    };
    let [row] = figures.rows.as_slice() else { return Err(malformed()) };
    let figure = |name: &str| {
        let index = figures.columns.iter().position(|column| column.eq_ignore_ascii_case(name));
        index.and_then(|index| row.get(index)).ok_or_else(malformed)
    };
    let rules = Rules::of(config);
    let (failures, should_warn, should_error) = (figure("failures")?, figure("should_warn")?, figure("should_error")?);
    let (Some(failures), Some(should_warn), Some(should_error)) =
        (failures.as_i64(), should_warn.as_bool(), should_error.as_bool())
    else {
        return Err(Diagnostic::runtime(format!("The test's fail_calc gave {failures}, which is not a number"))
            .hint(format!("An aggregate of no rows is NULL. Write coalesce({}, 0).", rules.fail_calc)));
    };

    let is_error = config.str("severity").is_none_or(|severity| severity.eq_ignore_ascii_case("error"));
    let (status, rule) = match (is_error && should_error, should_warn) {
        (true, _) => (TestStatus::Fail, format!("fail if {}", rules.error_if)),
        (false, true) => (TestStatus::Warn, format!("warn if {}", rules.warn_if)),
        (false, false) => return Ok(PASS),
    };
    let plural = if failures == 1 { "" } else { "s" };
    let message = Some(format!("Got {failures} result{plural}, configured to {rule}"));
    Ok(TestResult { status, failures, message, is_stored: false })
}

/// A test's thresholds, with dbt's defaults.
#[derive(PartialEq, Eq)]
struct Rules<'a> {
    fail_calc: &'a str,
    warn_if: &'a str,
    error_if: &'a str,
}

impl<'a> Rules<'a> {
    const DEFAULT: Self = Self { fail_calc: "count(*)", warn_if: "!= 0", error_if: "!= 0" };

    fn of(config: &'a Config) -> Self {
        Self {
            fail_calc: config.str("fail_calc").unwrap_or(Self::DEFAULT.fail_calc),
            warn_if: config.str("warn_if").unwrap_or(Self::DEFAULT.warn_if),
            error_if: config.str("error_if").unwrap_or(Self::DEFAULT.error_if),
        }
    }
}

fn limited(sql: &str, limit: Option<&str>) -> String {
    limit.map_or_else(|| sql.to_owned(), |limit| format!("{sql}\nlimit {limit}"))
}
