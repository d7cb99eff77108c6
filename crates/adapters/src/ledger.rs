//! The ledger: a table, in a schema of its own, that remembers the logic that each incremental table was built with.
//!
//! Rows are only ever added, so that runs on several machines cannot undo each other's. A relation's latest row holds.

use std::collections::HashMap;

use chrono::Utc;
use itertools::Itertools;
use siltstone_core::{Config, Diagnostic, Relation, RelationType, artifact};

use crate::capabilities::Transactions;
use crate::dialect::{Create, Definition, NewTable};
use crate::{Result, Session, Type, Value};

/// The version of the rows that this release writes and understands.
const FORMAT_VERSION: u64 = 1;

const COLUMNS: [&str; 6] =
    ["format_version", "recorded_at", "relation_name", "code_hash", "logic_hash", "is_protected"];

/// Keeps a statement well below any warehouse's limit on its length.
const ROWS_A_STATEMENT: usize = 1000;

/// What a model's code was.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fingerprint {
    /// Changes with any edit to the model, its macros or its vars.
    pub code: String,
    /// Changes only with what the model would select on a first run.
    pub logic: String,
}

impl Fingerprint {
    /// Whether an edit has changed what old rows would hold. The logic alone can differ with no edit at all, as when a
    /// new release spells a built-in macro differently.
    pub fn departs_from(&self, earlier: &Self) -> bool {
        self.code != earlier.code && self.logic != earlier.logic
    }
}

/// What is known of one table. The default stands for a relation that no incremental model builds any more.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entry {
    pub fingerprint: Fingerprint,
    /// Whether it was last loaded under `full_refresh: false`.
    pub is_protected: bool,
}

/// The ledger of one target, as it was when it was read.
#[derive(Debug)]
pub struct Ledger {
    table: Relation,
    entries: HashMap<String, Entry>,
}

impl Ledger {
    /// Reads the ledger beside the target's schema. One that does not exist yet is empty.
    pub fn read(session: &Session) -> Result<Self> {
        let target = session.warehouse().target();
        let table = Relation {
            database: Some(target.database.clone()),
            schema: Some(format!("{}_siltstone", target.schema)),
            identifier: Some("ledger".to_owned()),
            quoting: session.capabilities().quoting,
        };
        Self::read_at(session, table)
    }

    /// Reads the ledger that is kept in `table`.
    pub fn read_at(session: &Session, table: Relation) -> Result<Self> {
        let mut entries = HashMap::new();
        if session.relation(&table)?.is_some() {
            let name = session.dialect().render(&table);
            let rows = session.query(&format!("select {} from {name} order by recorded_at", COLUMNS.join(", ")))?.rows;
            for row in &rows {
                let [version, _, relation, code, logic, is_protected] = row.as_slice() else { continue };
                if version.as_count() > FORMAT_VERSION {
                    return Err(
                        Diagnostic::runtime(format!("{name} was written by a newer Siltstone.")).hint("Upgrade.")
                    );
                }
                let fingerprint = Fingerprint { code: code.to_string(), logic: logic.to_string() };
                entries.insert(
                    relation.to_string(),
                    Entry { fingerprint, is_protected: *is_protected == Value::Bool(true) },
                );
            }
        }
        entries.retain(|_, entry| *entry != Entry::default());
        Ok(Self { table, entries })
    }

    pub fn get(&self, session: &Session, relation: &Relation) -> Option<&Entry> {
        self.entries.get(&self.name_of(session, relation))
    }

    /// Adds those of the entries that say something new.
    pub fn record(&self, session: &Session, entries: &[(Relation, Entry)]) -> Result<()> {
        let is_new =
            |(relation, entry): &&(_, Entry)| self.get(session, relation).cloned().unwrap_or_default() != *entry;
        let (dialect, now) = (session.dialect(), artifact::timestamp(Utc::now()));
        let rows = entries.iter().filter(is_new).map(|(relation, Entry { fingerprint, is_protected })| {
            let texts = [&now, &self.name_of(session, relation), &fingerprint.code, &fingerprint.logic];
            format!("({FORMAT_VERSION}, {}, {is_protected})", texts.map(|text| dialect.literal(text)).join(", "))
        });
        let rows = rows.collect_vec();
        if rows.is_empty() {
            return Ok(());
        }
        let write = || {
            // Inside the transaction, a refusal would fail the next statement too, whose error hides the cause.
            if session.relation(&self.table)?.is_none() {
                session.ensure_schemas([&self.table])?;
            }
            if session.capabilities().transactions == Transactions::Full {
                session.begin()?;
            }
            self.create(session)?;
            for rows in rows.chunks(ROWS_A_STATEMENT) {
                let (table, columns) = (dialect.render(&self.table), COLUMNS.join(", "));
                session.execute(&format!("insert into {table} ({columns}) values\n{}", rows.join(",\n")))?;
            }
            session.commit()
        };
        write().inspect_err(|_| session.rollback())
    }

    fn create(&self, session: &Session) -> Result<()> {
        if session.relation(&self.table)?.is_some() {
            return Ok(());
        }
        let dialect = session.dialect();
        let types = [Type::INTEGER, Type::TEXT, Type::TEXT, Type::TEXT, Type::TEXT, Type::Boolean];
        let definition = Definition {
            names: COLUMNS.map(str::to_owned).into(),
            items: COLUMNS
                .iter()
                .zip(types)
                .map(|(name, kind)| format!("{name} {}", dialect.type_name(kind)))
                .collect(),
        };
        let (relation, config) = (&self.table, &Config::default());
        let table = NewTable { relation, create: Create::New, sql: None, definition: Some(&definition), config };
        dialect.create_table(&table)?.iter().try_for_each(|sql| session.execute(sql).map(drop))?;
        session.record(relation, Some(RelationType::Table));
        Ok(())
    }

    /// The ledger's own database is left out, so that its rows hold in a copy of it under another name.
    fn name_of(&self, session: &Session, relation: &Relation) -> String {
        let (case, quoting) = (session.capabilities().case, relation.quoting);
        let database = relation.database.as_ref().filter(|name| Some(*name) != self.table.database.as_ref());
        let parts = [
            (database, quoting.database),
            (relation.schema.as_ref(), quoting.schema),
            (relation.identifier.as_ref(), quoting.identifier),
        ];
        parts.into_iter().filter_map(|(part, quoted)| Some(case.fold(part?, quoted))).join(".")
    }
}
