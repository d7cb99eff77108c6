//! dbt-bigquery's fields of `profiles.yml`.

use std::time::Duration;

use google_cloud_bigquery_v2::model::{JobConfiguration, JobConfigurationQuery};
use siltstone_adapters::fields::{Fields, invalid};
use siltstone_adapters::{Result, Target};
use siltstone_core::JsonMap;

use crate::credentials::Method;

#[rustfmt::skip]
const SHOWN: &[&str] = &[
    "method", "database|project", "project|database", "schema|dataset", "dataset|schema", "location", "priority",
    "execution_project|project|database", "maximum_bytes_billed", "reservation", "impersonate_service_account",
    "job_retries|retries", "retries|job_retries", "job_retry_deadline_seconds", "job_creation_timeout_seconds", TIMEOUT,
    "timeout_seconds|job_execution_timeout_seconds", "client_id", "token_uri", "compute_region|dataproc_region",
    "dataproc_cluster_name", "gcs_bucket",
];
const TIMEOUT: &str = "job_execution_timeout_seconds|timeout_seconds";

/// A target, checked. Credentials are read only when it connects.
pub struct Profile {
    pub target: Target,
    written: JsonMap,
    pub method: Method,
    /// The project that runs the jobs and pays for them.
    pub execution_project: String,
    /// What every job starts from.
    pub job: JobConfiguration,
    pub job_retries: u32,
    pub retry_deadline: Option<Duration>,
    pub request_timeout: Duration,
}

impl Profile {
    pub fn read(written: &JsonMap) -> Result<Self> {
        let fields = Fields(written);
        if fields.optional("job_link_info_level_log")? == Some(true) {
            let hint = "Remove it. Each job's id is in run_results.json, and in the error of one that fails.";
            return Err(invalid("job_link_info_level_log", "is not supported").hint(hint));
        }
        let priority = fields.text("priority").map_or("INTERACTIVE".into(), |it| it.to_uppercase());
        if !["INTERACTIVE", "BATCH"].contains(&priority.as_str()) {
            return Err(invalid("priority", "must be 'interactive' or 'batch'"));
        }
        let positive = |name| fields.optional::<i64>(name).map(|number| number.filter(|number| *number > 0));
        let query = JobConfigurationQuery::new()
            .set_use_legacy_sql(false)
            .set_priority(priority)
            .set_or_clear_maximum_bytes_billed(positive("maximum_bytes_billed")?);
        let job = JobConfiguration::new()
            .set_query(query)
            .set_or_clear_reservation(fields.text("reservation"))
            .set_or_clear_job_timeout_ms(positive(TIMEOUT)?.map(|it| it.saturating_mul(1000)));

        let (database, schema) = (fields.required("project|database")?, fields.required("dataset|schema")?);
        Ok(Self {
            target: Target { database, schema, fields: fields.public(SHOWN) },
            method: Method::read(fields)?,
            job_retries: fields.optional("job_retries|retries")?.unwrap_or(1),
            retry_deadline: fields.optional("job_retry_deadline_seconds")?.map(Duration::from_secs),
            request_timeout: Duration::from_secs(fields.optional("job_creation_timeout_seconds")?.unwrap_or(120)),
            execution_project: fields.required("execution_project|project|database")?,
            written: written.clone(),
            job,
        })
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.written)
    }
}
