//! Goes through a run's batches. Each is all or nothing, and one that fails does not hold back those after it.

use std::collections::HashSet;
use std::fmt;
use std::time::Instant;

use siltstone_core::event::BatchEnded;
use siltstone_core::run_results::{BatchResults, Status};
use siltstone_core::{Diagnostic, Event, Json, Node, Relation, RelationType};

use super::load::Loader;
use super::owed::Owed;
use super::schedule::{Batch, Reason, Schedule};
use crate::materialize::replace::{Making, swap};
use crate::materialize::{Action, Job, Outcome, incremental, table};
use crate::templates::Rendering;
use crate::{Response, Result, names};

/// Where a run's batches go.
pub enum Destination {
    Existing,
    /// The model's table, which the first batch makes.
    New,
    /// A table that takes the place of the model's once every batch is in it.
    Beside(Relation),
}

/// What became of a microbatch model's batches.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batched {
    pub results: BatchResults,
    /// Why the first batch that failed did.
    pub error: Option<Diagnostic>,
    /// The SQL of the batch that failed first, or else of the last.
    pub sql: Option<String>,
    /// How many batches this run loaded. After a retry, `results` has the earlier run's too.
    pub loaded: usize,
}

impl Batched {
    pub fn status(&self) -> Status {
        match (&self.error, self.loaded) {
            (None, _) => Status::Success,
            (Some(_), 0) => Status::Error,
            (Some(_), _) => Status::PartialSuccess,
        }
    }
}

impl fmt::Display for Batched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.loaded, self.results.failed.len()) {
            (1, 0) => f.write_str("1 batch"),
            (loaded, 0) => write!(f, "{loaded} batches"),
            (loaded, failed) => write!(f, "{loaded} of {} batches", loaded + failed),
        }
    }
}

pub struct Runner<'a> {
    job: &'a Job<'a>,
    schedule: &'a Schedule,
    loader: &'a Loader<'a>,
    destination: Destination,
    /// The model, as it is to be built at the destination.
    node: Node,
    owed: Owed<'a>,
    batched: Batched,
    /// The statements of the batch that failed first, or else of the latest.
    script: String,
}

impl<'a> Runner<'a> {
    pub fn new(
        job: &'a Job,
        schedule: &'a Schedule,
        loader: &'a Loader,
        destination: Destination,
        owed: Owed<'a>,
    ) -> Self {
        let mut node = job.node.clone();
        if let Destination::Beside(relation) = &destination {
            node.relation = relation.clone();
            // Indexes and constraints have names, which the old table still holds.
            node.config.set("indexes", Json::Array(Vec::new()));
            node.config.set("contract", serde_json::json!({"enforced": false}));
        }
        Self { job, schedule, loader, destination, node, owed, batched: Batched::default(), script: String::new() }
    }

    pub fn run(mut self, batches: &[Batch]) -> Result<(Response, Batched)> {
        // Without temporary tables, a full refresh that was killed leaves the batch that it was loading.
        let refresh = names::scratch(self.job.dialect(), self.job.target(), super::REFRESH);
        self.job.session.drop_if_listed(&names::scratch(self.job.dialect(), &refresh, names::STAGING))?;
        let (mut response, mut goes_on) = (Response::new("OK"), true);
        for (index, batch) in batches.iter().enumerate() {
            let (started, span) = (Instant::now(), (batch.window.start, batch.window.end));
            let (status, detail) = match goes_on.then(|| self.attempt(batch, index + 1 == batches.len())) {
                Some(Ok(outcome)) => {
                    self.batched.loaded += 1;
                    self.batched.results.successful.push(span);
                    let detail = outcome.summary();
                    response = outcome.response;
                    (Status::Success, detail)
                }
                Some(Err(error)) if self.job.session.warehouse().is_cancelled() && self.has_nothing_to_show() => {
                    return Err(error);
                }
                // Under an audit the batches share one transaction, so the earlier ones are undone too.
                Some(Err(error)) if self.job.session.holds_commits() => {
                    return Err(error);
                }
                Some(Err(error)) => {
                    self.batched.results.failed.push(span);
                    let detail = error.to_string();
                    goes_on = self.recover(batch, error);
                    (Status::Error, Some(detail))
                }
                None => {
                    self.batched.results.failed.push(span);
                    (Status::Skipped, None)
                }
            };
            self.job.session.events().emit(Event::Batch(BatchEnded {
                number: index + 1,
                total: batches.len(),
                description: format!("batch {} of {}", self.label(batch), self.model_name()),
                seconds: started.elapsed().as_secs_f64(),
                status,
                detail,
            }));
        }
        self.job.remember(&self.script);
        self.conclude()?;
        Ok((response, self.batched))
    }

    /// As in dbt, the pre-hooks go with the first batch and the post-hooks with the last.
    fn attempt(&mut self, batch: &Batch, is_last: bool) -> Result<Outcome> {
        let (job, label, is_first) = (self.job, self.label(batch), self.batched.loaded == 0);
        let is_incremental = !is_first || matches!(self.destination, Destination::Existing);
        let (id, window, this) = (label.replace('-', ""), batch.window.clone(), self.node.relation.clone());
        let sql = job.templates.compile(&Rendering::Batch { id, window, is_incremental, this })?;
        if is_first {
            job.open()?
        } else {
            job.begin_ddl()?
        }

        let part = Job::new(&self.node, &sql, job.session, job.templates, job.invocation);
        let outcome = if is_incremental { self.loader.load(&part, batch) } else { self.create(&part) };
        if self.batched.error.is_none() {
            (self.script, self.batched.sql) = (part.script(), Some(sql.clone()));
        }
        let outcome = outcome?;
        match &self.destination {
            Destination::Beside(filled) if is_last => self.install(filled)?,
            Destination::Beside(_) => {}
            Destination::Existing if is_first || is_last => job.describe(RelationType::Table, true)?,
            Destination::New if is_first || is_last => job.describe(RelationType::Table, !is_first)?,
            Destination::Existing | Destination::New => {}
        }
        if is_last {
            job.close()?
        } else {
            job.session.commit()?
        }
        Ok(outcome)
    }

    fn create(&self, part: &Job) -> Result<Outcome> {
        self.job.check_contract(part.sql)?;
        if self.loader.replaces_windows() {
            self.loader.event_time(part, &part.session.describe(&part.with_header(part.sql.to_owned()))?)?;
        }
        incremental::build(part, &self.loader.settings, part.sql, Action::FirstBuild)
    }

    /// Puts the table that a full refresh has filled in the place of the old one.
    fn install(&self, filled: &Relation) -> Result<()> {
        let job = self.job;
        if job.config().has_contract() {
            table::build(job, &format!("select * from {}", job.dialect().render(filled)))?;
            job.session.drop_relation(filled, RelationType::Table)?;
        } else {
            swap(job, filled, RelationType::Table, job.session.relation(job.target())?.as_ref(), Making::Filled)?;
            table::after_create(job)?;
        }
        job.describe(RelationType::Table, true)
    }

    /// Takes note of a failed batch, and tells whether to go on with the next.
    fn recover(&mut self, batch: &Batch, error: Diagnostic) -> bool {
        self.job.session.rollback();
        let label = self.label(batch);
        self.batched.error.get_or_insert_with(|| error.note(format!("This was batch {label}.")));
        match self.destination {
            _ if self.job.session.warehouse().is_cancelled() => false,
            Destination::Beside(_) => false,
            // One that has failed before must not keep new rows out for as long as it goes on failing.
            _ if batch.reason == Reason::Owed => true,
            _ if self.batched.loaded == 0 => false,
            // A later batch would hide this one from the next run, so none loads unless this one is on record.
            _ => self.owed.add(&batch.window).is_ok(),
        }
    }

    fn conclude(&mut self) -> Result<()> {
        let (job, batched) = (self.job, &mut self.batched);
        let is_whole = !job.invocation.empty && job.invocation.sample.is_none();
        match (&self.destination, batched.error.take()) {
            (Destination::Beside(_), None) => self.owed.settle(|_| true),
            (Destination::Beside(filled), Some(error)) => {
                // If the drop fails too, the next run drops it.
                let was_installed = job.session.kind_of(filled).is_ok_and(|kind| kind.is_none()) && batched.loaded > 0;
                job.session.drop_if_listed(filled).ok();
                let note = "A full refresh replaces the table only when every batch has loaded.";
                batched.error = Some(if was_installed { error } else { error.note(note) });
                batched.results.failed.splice(..0, batched.results.successful.drain(..));
                batched.loaded = 0;
                Ok(())
            }
            (_, error) => {
                let hint = "`dbt retry` loads only the batches that did not load.";
                batched.error = error.map(|error| if batched.loaded > 0 { error.note(hint) } else { error });
                let loaded: HashSet<_> = batched.results.successful.iter().map(|(start, _)| *start).collect();
                let size = self.schedule.size;
                // A window that stays on the list is only loaded once more, so this must not hide a batch's error.
                let settled = self.owed.settle(|window| is_whole && size.starts(window).all(|it| loaded.contains(&it)));
                if batched.error.is_none() {
                    settled?;
                    self.tell_what_is_owed();
                }
                Ok(())
            }
        }
    }

    fn tell_what_is_owed(&self) {
        if let Some(first) = self.owed.windows.iter().map(|window| window.start).min() {
            self.job.session.events().notice(format!(
                "{} still lacks batches that failed earlier, the first being {}. A run with no --event-time flags \
                 loads them.",
                self.job.node.name,
                self.schedule.size.label(first)
            ));
        }
    }

    fn has_nothing_to_show(&self) -> bool {
        self.batched.loaded == 0 || matches!(self.destination, Destination::Beside(_))
    }

    fn label(&self, batch: &Batch) -> String {
        self.schedule.size.label(batch.window.start)
    }

    fn model_name(&self) -> String {
        format!("{}.{}", self.job.target().schema.as_deref().unwrap_or_default(), self.job.target().name())
    }
}
