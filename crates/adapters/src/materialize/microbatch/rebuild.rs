//! What `verify` compares a microbatch model's table with.

use itertools::Itertools;

use super::load::Loader;
use super::owed::Owed;
use super::schedule::{Batch, Progress, Schedule};
use crate::templates::Rendering;
use crate::{Job, Result};

impl Schedule {
    /// The queries whose rows, together, are a rebuild, and the condition of the rows that the next run will replace.
    pub(crate) fn rebuild_and_due(&self, job: &Job) -> Result<(Vec<String>, String)> {
        let (dialect, loader) = (job.dialect(), Loader::new(job, &self.event_time)?);
        let event_time = loader.event_time(job, &job.session.columns_of_existing(job.target())?)?;
        let query = |Batch { window, .. }| {
            let within = dialect.within(&event_time, &window);
            let (id, this) = (self.size.label(window.start).replace('-', ""), job.target().clone());
            let sql = job.templates.compile(&Rendering::Batch { id, window, is_incremental: false, this })?;
            Ok(match loader.replaces_windows() {
                true => format!("select * from (\n{sql}\n) as dbt_batch where {within}"),
                false => sql,
            })
        };
        let rebuild = self.batches(job.invocation, None)?.into_iter().map(query).collect::<Result<_>>()?;

        let (latest, owed) = (super::latest_event(job, self, &loader)?, Owed::read(job.session, job.target())?.windows);
        let next = self.batches(job.invocation, Some(&Progress { latest, owed }))?.into_iter().map(|it| it.window);
        let spans = next.coalesce(|a, b| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) });
        let due = spans.map(|span| format!("({})", dialect.within(&event_time, &span))).chain(["false".to_owned()]);
        Ok((rebuild, due.format(" or ").to_string()))
    }
}
