//! The batches that failed while later ones loaded. The table's own rows cannot show such a gap, and the next run may
//! be on another machine, so they are listed in a small table beside it for as long as there are any.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use siltstone_core::invocation::{TimeWindow, parse_time};
use siltstone_core::{Config, Diagnostic, Relation, RelationType};

use crate::dialect::{Create, NewTable};
use crate::{Result, Session, Type, Value, names};

/// The list of one model's failed batches.
pub struct Owed<'a> {
    session: &'a Session,
    table: Relation,
    pub windows: Vec<TimeWindow>,
}

impl<'a> Owed<'a> {
    pub fn read(session: &'a Session, model: &Relation) -> Result<Self> {
        let table = names::scratch(session.dialect(), model, "__dbt_failed_batches");
        let mut owed = Self { session, table, windows: Vec::new() };
        if session.kind_of(&owed.table)?.is_some() {
            let listed = session.query(&format!("select batch_start, batch_end from {}", owed.name()))?;
            owed.windows = listed.rows.iter().map(|row| window(row)).collect::<Option<_>>().ok_or_else(|| {
                Diagnostic::runtime(format!("{} has a row that is not a window of time", owed.name()))
                    .hint("Delete that row.")
            })?;
        }
        Ok(owed)
    }

    pub fn add(&mut self, window: &TimeWindow) -> Result<()> {
        if self.windows.contains(window) {
            return Ok(());
        }
        let dialect = self.session.dialect();
        let row = format!("select {} as batch_start, {} as batch_end", self.text(window.start), self.text(window.end));
        if self.session.kind_of(&self.table)?.is_some() {
            self.session.execute(&format!("insert into {} (batch_start, batch_end) {row}", self.name()))?;
        } else {
            let (relation, config) = (&self.table, &Config::default());
            let table = NewTable { relation, create: Create::New, sql: Some(&row), definition: None, config };
            dialect.create_table(&table)?.iter().try_for_each(|sql| self.session.execute(sql).map(drop))?;
            self.session.record(relation, Some(RelationType::Table));
        }
        self.windows.push(window.clone());
        Ok(())
    }

    /// Strikes off the windows that are now loaded. The list goes with the last of them.
    pub fn settle(&mut self, is_loaded: impl Fn(&TimeWindow) -> bool) -> Result<()> {
        let (settled, open): (Vec<_>, Vec<_>) = std::mem::take(&mut self.windows).into_iter().partition(is_loaded);
        self.windows = open;
        if self.windows.is_empty() {
            return self.session.drop_if_listed(&self.table);
        }
        if !settled.is_empty() {
            let key = |window: &TimeWindow| format!("{} || {}", self.text(window.start), self.text(window.end));
            let keys = settled.iter().map(key).join(", ");
            self.session.execute(&format!("delete from {} where batch_start || batch_end in ({keys})", self.name()))?;
        }
        Ok(())
    }

    fn name(&self) -> String {
        self.session.dialect().render(&self.table)
    }

    /// Times are kept as text, which no warehouse moves to the session's zone.
    fn text(&self, at: DateTime<Utc>) -> String {
        format!("cast('{}' as {})", at.to_rfc3339(), self.session.dialect().type_name(Type::TEXT))
    }
}

fn window(row: &[Value]) -> Option<TimeWindow> {
    let [Value::Text(start), Value::Text(end)] = row else { return None };
    Some(parse_time(start)?..parse_time(end)?)
}
