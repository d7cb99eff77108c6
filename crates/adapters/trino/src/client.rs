//! Trino's client protocol: a statement is posted, and its reply is fetched page by page.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;
use siltstone_adapters::Error;
use siltstone_core::Json;
use ureq::http::{HeaderMap, Method, Request, Response, StatusCode};
use ureq::{Agent, Body};

use crate::profile::{Headers, Profile};

/// The server answers each request within seconds, however long its statement runs.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    agent: Agent,
    origin: String,
    headers: Headers,
    attempts: u32,
    pub cancelled: Arc<AtomicBool>,
}

/// One page of a reply or, with the rows of all, a whole one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Page {
    pub id: String,
    pub columns: Vec<Field>,
    pub data: Vec<Vec<Json>>,
    pub update_type: Option<String>,
    pub update_count: Option<u64>,
    next_uri: Option<String>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Failure {
    error_name: String,
    message: String,
}

impl Client {
    pub fn new(profile: &Profile) -> Result<Self, Error> {
        let tls = profile
            .tls()
            .map_err(|cause| Error::Connect { cause, hint: Some("Check the profile's certificate files.".into()) })?;
        let config = Agent::config_builder().tls_config(tls).timeout_global(Some(PATIENCE));
        let agent = config.http_status_as_error(false).max_redirects(0).build().into();
        let (origin, headers) = (profile.origin.clone(), profile.headers.clone());
        Ok(Self { agent, origin, headers, attempts: profile.attempts, cancelled: Arc::default() })
    }

    /// Runs one statement to its end, and keeps `limit` rows at most.
    pub fn run(&mut self, statement: &str, limit: usize) -> Result<Page, Error> {
        self.cancelled.store(false, Ordering::SeqCst);
        // A posted statement only starts when its first page is asked for, so posting twice never runs it twice.
        let posted = self.page(Method::POST, &format!("{}/v1/statement", self.origin), statement);
        let mut reply = posted.map_err(|cause| Error::Connect {
            cause: format!("Could not connect to Trino at {}: {cause}", self.origin),
            hint: Some("Check the profile's host, port, method, credentials and cert.".into()),
        })?;
        while let Some(uri) = reply.next_uri.take() {
            if self.origin.starts_with("https:") && !uri.starts_with("https:") {
                let cause = "Trino asked to go on without TLS".into();
                return Err(Error::Connect {
                    cause,
                    hint: Some("Behind a proxy, it needs http-server.process-forwarded=true.".into()),
                });
            }
            let next = match self.cancelled.load(Ordering::SeqCst) {
                true => Err(Error::Cancelled),
                false => self
                    .page(Method::GET, &uri, "")
                    .map_err(|cause| Error::Lost(format!("{cause} (query {})", reply.id))),
            };
            let mut page = next.inspect_err(|_| _ = self.send(&Method::DELETE, &uri, ""))?;
            reply.data.append(&mut page.data);
            reply.data.truncate(limit);
            reply = Page {
                data: reply.data,
                columns: if page.columns.is_empty() { reply.columns } else { page.columns },
                update_type: page.update_type.or(reply.update_type),
                update_count: page.update_count.or(reply.update_count),
                ..page
            };
        }
        match reply.error {
            Some(Failure { error_name, message }) => {
                Err(Error::Statement(format!("{message}\n{error_name} in query {}", reply.id)))
            }
            None => Ok(reply),
        }
    }

    /// The rows of a query whose every column is text.
    pub fn look_up<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>, Error> {
        let texts =
            |row: &Vec<Json>| row.iter().map(|cell| cell.as_str().unwrap_or_default().to_owned()).collect_array();
        Ok(self.run(sql, usize::MAX)?.data.iter().filter_map(texts).collect())
    }

    /// Asks until there is an answer. The server keeps a page until the next is asked for.
    fn page(&mut self, method: Method, uri: &str, body: &str) -> Result<Page, String> {
        let mut pauses = (1..self.attempts).map(|attempt| Duration::from_millis(100 << attempt.min(8)));
        loop {
            let cause = match self.send(&method, uri, body) {
                Ok(mut response) if response.status() == StatusCode::OK => {
                    self.follow(response.headers());
                    match response.body_mut().with_config().limit(u64::MAX).read_json() {
                        Ok(page) => return Ok(page),
                        Err(error) => error.to_string(),
                    }
                }
                Ok(response) if matches!(response.status().as_u16(), 429 | 502..=504) => response.status().to_string(),
                Ok(mut response) => {
                    let text = response.body_mut().read_to_string().unwrap_or_default();
                    return Err(format!("{}: {}", response.status(), text.lines().next().unwrap_or_default()));
                }
                Err(error) => error.to_string(),
            };
            std::thread::sleep(pauses.next().ok_or(cause)?);
        }
    }

    fn send(&self, method: &Method, uri: &str, body: &str) -> Result<Response<Body>, ureq::Error> {
        let mut request = Request::builder().method(method).uri(uri);
        for (name, value) in &self.headers.single {
            request = request.header(name, value);
        }
        for (name, pairs) in self.headers.pairs.iter().filter(|(_, pairs)| !pairs.is_empty()) {
            request = request.header(*name, pairs.iter().map(|(name, value)| format!("{name}={value}")).join(","));
        }
        if method == Method::POST { self.agent.run(request.body(body)?) } else { self.agent.run(request.body(())?) }
    }

    /// Carries out what `use`, `set session` and the like ask of a client.
    fn follow(&mut self, reply: &HeaderMap) {
        for (name, value) in reply
            .iter()
            .filter_map(|(name, value)| Some((name.as_str().strip_prefix("x-trino-")?, value.to_str().ok()?)))
        {
            let header = match name {
                "set-catalog" | "set-schema" | "set-path" => {
                    self.headers.single.insert(name.replace("set", "x-trino"), value.to_owned());
                    continue;
                }
                "set-session" | "clear-session" => "x-trino-session",
                "added-prepare" | "deallocated-prepare" => "x-trino-prepared-statement",
                "set-role" => "x-trino-role",
                _ => continue,
            };
            let pairs = self.headers.pairs.entry(header).or_default();
            match value.split_once('=') {
                Some((name, value)) => pairs.insert(name.to_owned(), value.to_owned()),
                None => pairs.remove(value),
            };
        }
    }
}
