//! Google's client, called from blocking threads, and the running of a job exactly once.
//!
//! A job gets its id before it is sent. A request whose reply is lost is sent again under that id, which BigQuery
//! either starts or says that it has already. A new id is used only once the job is known to have done nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use google_cloud_bigquery_v2::builder::job_service::GetQueryResults;
use google_cloud_bigquery_v2::client::{DatasetService, JobService, TableService};
use google_cloud_bigquery_v2::model::{DataFormatOptions, Job, JobConfiguration, JobReference};
use google_cloud_gax::error::Error as Failure;
use google_cloud_gax::exponential_backoff::ExponentialBackoffBuilder;
use google_cloud_gax::options::RequestOptionsBuilder;
use google_cloud_gax::retry_policy::{RetryPolicy, RetryPolicyExt};
use google_cloud_gax::retry_result::RetryResult;
use google_cloud_gax::retry_state::RetryState;
use siltstone_adapters::Error;

use crate::profile::Profile;

/// How long BigQuery may hold a request for an unfinished job's results, and so how late a cancel can be.
const POLL: Duration = Duration::from_secs(2);
/// Why a job can fail through no fault of its own.
const TRANSIENT: [&str; 6] = [
    "backendError",
    "jobBackendError",
    "internalError",
    "jobInternalError",
    "rateLimitExceeded",
    "jobRateLimitExceeded",
];

pub struct Client {
    pub profile: Arc<Profile>,
    pub datasets: DatasetService,
    pub tables: TableService,
    jobs: JobService,
    runtime: tokio::runtime::Runtime,
}

impl Client {
    pub fn new(profile: Arc<Profile>) -> Result<Self, Error> {
        #[expect(deprecated, reason = "the other provider adds minutes of C to every build")]
        let provider = rustls::crypto::ring::default_provider();
        // It fails only if the program has already chosen one.
        _ = provider.install_default();
        Self::build(profile).map_err(|error| refused(&*error))
    }

    fn build(profile: Arc<Profile>) -> Result<Self, Box<dyn std::error::Error>> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let credentials = runtime.block_on(async { profile.method.credentials(profile.fields()) })?;
        let endpoint = profile.fields().text("api_endpoint").unwrap_or("https://bigquery.googleapis.com".into());
        let retries: Arc<dyn RetryPolicy> = match profile.retry_deadline {
            Some(deadline) => Arc::new(Transient.with_time_limit(deadline)),
            None => Arc::new(Transient.with_attempt_limit(9)),
        };
        let backoff = ExponentialBackoffBuilder::new().with_initial_delay(Duration::from_millis(250));
        macro_rules! service {
            ($service:ty) => {{
                let builder = <$service>::builder().with_endpoint(&endpoint).with_credentials(credentials.clone());
                let builder = builder.with_retry_policy(retries.clone()).with_backoff_policy(backoff.clone().build()?);
                runtime.block_on(builder.with_attempt_timeout(profile.request_timeout + POLL).build())?
            }};
        }
        let (datasets, tables, jobs) = (service!(DatasetService), service!(TableService), service!(JobService));
        Ok(Self { profile, datasets, tables, jobs, runtime })
    }

    /// A request, counted against the profile's `quota_project`.
    pub fn billed<R: RequestOptionsBuilder>(&self, request: R) -> R {
        self.profile.fields().text("quota_project").into_iter().fold(request, R::with_quota_project)
    }

    /// Waits for a reply.
    pub fn wait<T>(&self, reply: impl Future<Output = Result<T, Failure>>) -> Result<T, Error> {
        self.runtime.block_on(reply).map_err(explain)
    }

    /// The same, where what is not found is empty.
    pub fn find<T: Default>(&self, reply: impl Future<Output = Result<T, Failure>>) -> Result<T, Error> {
        match self.runtime.block_on(reply) {
            Err(failure) if failure.http_status_code() == Some(404) => Ok(T::default()),
            reply => reply.map_err(explain),
        }
    }

    /// A request for a page of a job's results.
    pub fn results(&self, job: &Job) -> GetQueryResults {
        let JobReference { project_id, job_id, location, .. } = job.job_reference.clone().unwrap_or_default();
        let request = self.jobs.get_query_results().set_project_id(project_id).set_job_id(job_id);
        let format = DataFormatOptions::new().set_use_int64_timestamp(true);
        self.billed(request.set_location(location.unwrap_or_default()).set_format_options(format))
    }

    /// Runs a job to its end. Setting `stop` cancels it.
    pub fn run(&self, configuration: &JobConfiguration, stop: &AtomicBool) -> Result<Job, Error> {
        let mut retries = 0;
        loop {
            let job = self.run_once(configuration, stop)?;
            let Some(error) = job.status.as_ref().and_then(|status| status.error_result.as_ref()) else {
                return Ok(job);
            };
            // One statement that failed has changed nothing, but a script may have got halfway.
            let is_script = job.statistics.as_ref().is_some_and(|statistics| {
                statistics.num_child_jobs > 0
                    || statistics.query.as_ref().is_some_and(|it| it.statement_type == "SCRIPT")
            });
            if is_script || retries == self.profile.job_retries || !TRANSIENT.contains(&error.reason.as_str()) {
                let id = job.job_reference.as_ref().map_or("", |it| &it.job_id);
                return Err(Error::Statement(format!("{}\nBigQuery job: {id}", error.message)));
            }
            retries += 1;
            // The limit on changes to one table counts ten seconds.
            let seconds = if error.reason.ends_with("LimitExceeded") { 10 } else { retries.into() };
            std::thread::sleep(Duration::from_secs(seconds));
        }
    }

    fn run_once(&self, configuration: &JobConfiguration, stop: &AtomicBool) -> Result<Job, Error> {
        let (project, id) = (&self.profile.execution_project, uuid::Uuid::new_v4().to_string());
        let reference = JobReference::new().set_project_id(project).set_job_id(&id);
        let reference = reference.set_or_clear_location(self.profile.fields().text("location"));
        let mut job = Job::new().set_job_reference(reference).set_configuration(configuration.clone());
        let insert = self.billed(self.jobs.insert_job().set_project_id(project).set_job(job.clone()));
        match self.runtime.block_on(insert.send()) {
            // A dry run is never stored, so there is nothing to wait for.
            Ok(checked) if configuration.dry_run == Some(true) => return Ok(checked),
            Ok(started) => job = started,
            Err(failure) if failure.http_status_code() == Some(409) => {}
            Err(failure) => return Err(unknown_outcome(explain(failure), &id)),
        }
        while job.status.as_ref().is_none_or(|status| status.state != "DONE") {
            let location = job.job_reference.as_ref().and_then(|it| it.location.clone()).unwrap_or_default();
            if stop.swap(false, Ordering::SeqCst) {
                let cancel = self.jobs.cancel_job().set_project_id(project).set_job_id(&id).set_location(&location);
                _ = self.wait(self.billed(cancel).send());
            }
            // This returns as soon as the job ends. Only the job itself says how.
            let poll = self.results(&job).set_max_results(0_u32).set_timeout_ms(POLL.as_millis() as u32);
            let has_waited = self.wait(poll.send()).is_ok();
            let get = self.jobs.get_job().set_project_id(project).set_job_id(&id).set_location(location);
            job = self
                .wait(self.billed(get).send())
                .map_err(|error| unknown_outcome(Error::Lost(error.to_string()), &id))?;
            if !has_waited {
                std::thread::sleep(POLL / 10);
            }
        }
        Ok(job)
    }
}

/// Repeats a request after the failures that Google's documentation calls passing. All of ours are safe to repeat.
#[derive(Debug)]
struct Transient;

impl RetryPolicy for Transient {
    fn on_error(&self, _: &RetryState, failure: Failure) -> RetryResult {
        let passes = match failure.http_status_code() {
            Some(403) => failure.status().is_some_and(|status| status.message.starts_with("Exceeded rate limits")),
            Some(code) => matches!(code, 408 | 429 | 500 | 502..=504),
            None => failure.is_io() || failure.is_timeout() || failure.is_connect(),
        };
        if passes { RetryResult::Continue(failure) } else { RetryResult::Permanent(failure) }
    }
}

fn explain(failure: Failure) -> Error {
    match (failure.http_status_code(), failure.status()) {
        _ if failure.is_authentication() => refused(&failure),
        (Some(401), Some(status)) => refused(&*Box::<dyn std::error::Error>::from(&*status.message)),
        (Some(400..=499), Some(status)) => Error::Statement(status.message.clone()),
        _ => Error::Lost(root_cause(&failure)),
    }
}

fn refused(error: &dyn std::error::Error) -> Error {
    let cause = format!("Could not authenticate with BigQuery: {}", root_cause(error));
    let hint = "Check the target's credentials. For `method: oauth`, run `gcloud auth application-default login`.";
    Error::Connect { cause, hint: Some(hint.into()) }
}

fn unknown_outcome(error: Error, id: &str) -> Error {
    let Error::Lost(cause) = error else { return error };
    Error::Lost(format!("{cause}\nBigQuery job {id} may still run. It was not started twice."))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
