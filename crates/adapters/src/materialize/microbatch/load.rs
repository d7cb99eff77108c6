//! One batch of a microbatch model, into a table that exists.

use std::cell::{Cell, OnceCell};

use siltstone_core::{Diagnostic, Relation};

use super::schedule::{Batch, Reason};
use crate::materialize::incremental::{Method, Settings, batch};
use crate::materialize::{Action, Job, Outcome, table};
use crate::strategy::Key;
use crate::{Column, Response, Result, Strategy, Type, Value, names};

/// How the batches of one model are written.
pub struct Loader<'a> {
    pub settings: Settings,
    event_time: &'a str,
    /// The same as SQL, once a batch has shown its columns.
    staged_time: OnceCell<String>,
    has_told_of_strays: Cell<bool>,
}

impl<'a> Loader<'a> {
    pub fn new(job: &Job, event_time: &'a str) -> Result<Self> {
        let mut settings = Settings::read(job)?;
        let key = Key::parse(job.config().get("unique_key"))?;
        if settings.method == Method::BuiltIn(Strategy::Microbatch) && !key.is_empty() {
            if job.session.capabilities().microbatch_by_key {
                settings = Settings { method: Method::BuiltIn(Strategy::Merge), key, ..settings };
            } else {
                let (name, warehouse) = (&job.node.name, job.dialect().name());
                let notice =
                    format!("On {warehouse} a batch replaces its window, so {name} does not use its unique_key.");
                job.session.events().notice(notice);
            }
        }
        Ok(Self { settings, event_time, staged_time: OnceCell::new(), has_told_of_strays: Cell::new(false) })
    }

    /// Whether a batch takes the place of the stored rows in its window.
    pub fn replaces_windows(&self) -> bool {
        self.settings.method == Method::BuiltIn(Strategy::Microbatch)
    }

    /// The event time of rows with these columns, as SQL.
    pub fn event_time(&self, job: &Job, columns: &[Column]) -> Result<String> {
        match names::find_written(job.session.capabilities().case, columns, self.event_time) {
            Some(column) => Ok(job.dialect().quote(&column.name)),
            None if names::identifier(self.event_time).is_none() => Ok(self.event_time.to_owned()),
            None => Err(Diagnostic::compilation(format!(
                "The event_time '{}' is not a column of the model",
                self.event_time
            ))
            .did_you_mean(self.event_time, columns.iter().map(|column| column.name.as_str()))),
        }
    }

    /// Loads the job's query, which was compiled for `batch`.
    pub fn load(&self, job: &Job, batch: &Batch) -> Result<Outcome> {
        job.check_contract(job.sql)?;
        table::with_staged(job, names::STAGING, job.sql, |staged| {
            if job.invocation.empty {
                // The table still gains the model's new columns, which is what such a run is for.
                job.session.truncate(staged)?;
                let method = Method::BuiltIn(Strategy::Append);
                return write(job, &Settings { method, key: Key::default(), ..self.settings.clone() }, staged, Some(0));
            }
            if self.replaces_windows() {
                self.replace_window(job, batch, staged)
            } else {
                write(job, &self.settings, staged, None)
            }
        })
    }

    fn replace_window(&self, job: &Job, batch: &Batch, staged: &Relation) -> Result<Outcome> {
        let (session, dialect, source) = (job.session, job.dialect(), job.dialect().render(staged));
        let event_time = match self.staged_time.get() {
            Some(known) => known,
            None => {
                let found = self.event_time(job, &session.columns_of_existing(staged)?)?;
                self.staged_time.get_or_init(|| found)
            }
        };
        let within = dialect.within(event_time, &batch.window);
        let stored = match batch.reason {
            Reason::Due => "0".to_owned(),
            _ => format!("(select count(*) from {} where {within})", dialect.all_rows(job.target(), job.config())),
        };
        let counts =
            session.query(&format!("select count(*), count(case when {within} then 1 end), {stored} from {source}"))?;
        let [all, inside, stored] = [0, 1, 2].map(|index| counts.first_row().get(index).map_or(0, Value::as_count));

        if inside < stored {
            // Nobody asked for this batch, and a source may no longer hold its old rows.
            session.events().notice(format!(
                "{} keeps the batch from {} as it is: the model now gives {inside} of its {stored} rows. To replace them, name \
                 that window with --event-time-start and --event-time-end.",
                job.node.name, batch.window.start
            ));
            return Ok(Outcome { response: Response::new("OK"), action: Action::Merged { rows: 0 } });
        }
        if inside < all {
            self.account_for_strays(job, batch, event_time, &source)?;
            session.execute(&format!("delete from {source} where not coalesce({within}, false)"))?;
        }
        let predicates = [within].into_iter().chain(self.settings.predicates.iter().cloned()).collect();
        write(job, &Settings { predicates, ..self.settings.clone() }, staged, Some(inside))
    }

    /// Rows outside a batch's window are left out, since no later run would replace them.
    fn account_for_strays(&self, job: &Job, batch: &Batch, event_time: &str, source: &str) -> Result<()> {
        if self.has_told_of_strays.get() {
            return Ok(());
        }
        let within = job.dialect().within(event_time, &batch.window);
        let example = format!("select {event_time} from {source} where not coalesce({within}, false) limit 1");
        let example = job.session.query(&example)?.first_row().first().cloned().unwrap_or(Value::Null);
        let finding = format!(
            "The batch of {} from {} has a row whose {} is {example}, outside its window",
            job.node.name, batch.window.start, self.event_time
        );
        let reads_window = job.sql.contains(&batch.window.start.format("%F %T").to_string());
        if reads_window && matches!(example, Value::Date(_) | Value::Timestamp(_)) && !session_is_in_utc(job)? {
            return Err(Diagnostic::compilation(finding)
                .note("Windows are in UTC and this connection is not, so no batch would load such rows.")
                .hint("Work out the event time in UTC, or set the connection's time zone to UTC."));
        }
        self.has_told_of_strays.set(true);
        job.session.events().notice(format!(
            "{finding}. Such rows are left out of the batch. Give the model's parents an event_time that matches its own."
        ));
        Ok(())
    }
}

fn write(job: &Job, settings: &Settings, staged: &Relation, rows: Option<u64>) -> Result<Outcome> {
    batch::Batch::check(job, settings, job.target(), staged.clone(), rows)?.alter_and_write()
}

/// Whether a zoned time keeps its hour when it loses its zone, in winter and in summer.
fn session_is_in_utc(job: &Job) -> Result<bool> {
    let [zoned, plain] = [true, false].map(|zoned| job.dialect().type_name(Type::Timestamp { digits: 6, zoned }));
    let keeps =
        |day| format!("cast(cast('{day} 00:00:00+00:00' as {zoned}) as {plain}) = cast('{day} 00:00:00' as {plain})");
    let answer = job.session.query(&format!("select {} and {}", keeps("2020-01-01"), keeps("2020-07-01")))?;
    Ok(answer.first_row().first().and_then(Value::as_bool) == Some(true))
}
