//! Holds each model to what the ledger knows of its table: `on_logic_change`, and the protection of `full_refresh: false`.
//!
//! The ledger is advisory. If it cannot be read or written, the run says so and goes on.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::Deserialize;
use siltstone_adapters::Session;
use siltstone_adapters::ledger::{Entry, Fingerprint, Ledger};
use siltstone_adapters::materialize::{self, Action, Rebuild};
use siltstone_core::run_results::Status;
use siltstone_core::{Diagnostic, Node, Relation, RelationType};

use super::worker::Worker;
use super::{Finished, Run, Work};
use crate::workspace::Workspace;

const TURN_OFF: &str = "To do without it, pass --no-ledger or set meta.siltstone.ledger to false.";

/// `on_logic_change`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Policy {
    #[default]
    Warn,
    Fail,
    Rebuild,
}

/// One run's use of the ledger: read when a node first needs it, and written once at the end.
pub struct LogicWatch<'a> {
    workspace: &'a Workspace<'a>,
    /// No node's, so that a refusal to read the ledger ends no node's transaction.
    session: Session,
    ledger: OnceLock<Option<Ledger>>,
    entries: Mutex<Vec<(Relation, Entry)>>,
}

impl<'a> LogicWatch<'a> {
    pub fn new(run: &Run<'a>) -> Self {
        Self {
            workspace: run.workspace,
            session: run.session.clone(),
            ledger: OnceLock::new(),
            entries: Mutex::default(),
        }
    }

    /// Does `build`, unless the ledger forbids it, and notes what the node's table then holds.
    pub fn around(&self, worker: &Worker, finished: &mut Finished, build: Work) -> Result<(), Diagnostic> {
        let node = worker.node;
        match node.materialized() {
            _ if !node.is_refable() || node.is_ephemeral() => build(worker, finished),
            "incremental" => self.around_incremental(worker, finished, build),
            other if other != "snapshot" && materialize::find(&self.workspace.warehouse, other).is_some() => {
                self.around_replacement(worker, finished, build)
            }
            _ => build(worker, finished),
        }
    }

    fn around_incremental(&self, worker: &Worker, finished: &mut Finished, build: Work) -> Result<(), Diagnostic> {
        let (node, context) = (worker.node, self.workspace.context);
        let policy = node.config.own::<Policy>("on_logic_change")?;
        if self.ledger(node)?.is_none() {
            if policy.is_some() {
                context.events.notice(format!("on_logic_change has no effect on {} without the ledger.", node.name));
            }
            return build(worker, finished);
        }
        let current = entry_of(worker);
        let is_loaded = has_table(worker)? && !node.config.full_refresh(context.invocation.full_refresh);
        let outdated =
            self.outdated(worker, &current.fingerprint)?.filter(|_| is_loaded && !context.args.accept_logic_change);
        let Some(recorded) = outdated else {
            return build(worker, finished).inspect(|()| self.note_if_built(finished, current));
        };

        let invocation = &context.invocation;
        let reads_all_rows = !invocation.empty && invocation.sample.is_none() && invocation.event_time.is_none();
        match policy.unwrap_or_default() {
            Policy::Fail => {
                let cause = format!("{} Its on_logic_change is fail, so nothing was loaded.", what_changed(node));
                Err(Diagnostic::runtime(cause).hint(ways_out(node)))
            }
            Policy::Rebuild if reads_all_rows && !current.is_protected => {
                let mut rebuilt = Node::clone(node);
                rebuilt.config.set("full_refresh", true);
                build(&Worker { node: &Arc::new(rebuilt), ..*worker }, finished)?;
                finished.summary = Some("rebuilt: its logic changed".to_owned());
                self.note_if_built(finished, current);
                Ok(())
            }
            Policy::Warn | Policy::Rebuild => {
                let said =
                    format!("{} {} on_logic_change can fail or rebuild instead.", what_changed(node), ways_out(node));
                context.events.about(&node.unique_id).notice(said);
                build(worker, finished)?;
                let fingerprint = match &finished.action {
                    Some(Action::Rebuilt(Rebuild::Empty)) => current.fingerprint,
                    Some(Action::Loaded { added: 0, replaced: 0, .. } | Action::Merged { rows: 0 }) => recorded.clone(),
                    // The table now holds rows of both versions, so undoing the edit would not make it right.
                    _ => Fingerprint { code: "mixed".to_owned(), logic: "mixed".to_owned() },
                };
                self.note(node, Entry { fingerprint, ..current });
                Ok(())
            }
        }
    }

    /// A view, a table or a seed takes the place of whatever has its name.
    fn around_replacement(&self, worker: &Worker, finished: &mut Finished, build: Work) -> Result<(), Diagnostic> {
        let node = worker.node;
        let Some(entry) = self.entry(worker)? else { return build(worker, finished) };
        if entry.is_protected && !node.config.full_refresh(self.workspace.context.invocation.full_refresh) {
            let (table, kind) = (worker.session.dialect().render(&node.relation), node.materialized());
            return Err(Diagnostic::runtime(format!(
                "{table} was built as an incremental model with full_refresh: false, so it may hold rows that exist \
                 nowhere else. Building it as a {kind} would drop them."
            ))
            .hint("Make the model incremental again. To drop the rows, remove full_refresh and pass --full-refresh."));
        }
        build(worker, finished).inspect(|()| self.note_if_built(finished, Entry::default()))
    }

    /// The fingerprint that the worker's table was built with, if the model has been changed since.
    pub fn outdated(&self, worker: &Worker, current: &Fingerprint) -> Result<Option<&Fingerprint>, Diagnostic> {
        Ok(self.entry(worker)?.map(|entry| &entry.fingerprint).filter(|recorded| current.departs_from(recorded)))
    }

    /// Notes that the worker's table holds what its model now gives.
    pub fn note_current(&self, worker: &Worker) -> Result<(), Diagnostic> {
        self.ledger(worker.node).map(|ledger| ledger.into_iter().for_each(|_| self.note(worker.node, entry_of(worker))))
    }

    /// Writes what was noted.
    pub fn save(self) {
        let entries = self.entries.into_inner().unwrap_or_else(PoisonError::into_inner);
        let Some(ledger) = self.ledger.into_inner().flatten() else { return };
        if let Err(error) = ledger.record(&self.session, &entries)
            && !self.workspace.warehouse.is_cancelled()
        {
            self.workspace.context.events.notice(format!(
                "The ledger could not be written, so changes to models' logic may go unnoticed: {}. {TURN_OFF}",
                gist(&error)
            ));
        }
    }

    /// What the ledger knows of the worker's table, if there is such a table.
    fn entry(&self, worker: &Worker) -> Result<Option<&Entry>, Diagnostic> {
        let ledger = if has_table(worker)? { self.ledger(worker.node)? } else { None };
        Ok(ledger.and_then(|ledger| ledger.get(&self.session, &worker.node.relation)))
    }

    fn ledger(&self, node: &Node) -> Result<Option<&Ledger>, Diagnostic> {
        let context = self.workspace.context;
        if !context.args.ledger || node.config.own("ledger")? == Some(false) {
            return Ok(None);
        }
        let unread = |error: Diagnostic| {
            context.events.notice(format!(
                "The ledger could not be read, so this run does without it: {}. {TURN_OFF}",
                gist(&error)
            ));
        };
        Ok(self.ledger.get_or_init(|| Ledger::read(&self.session).map_err(unread).ok()).as_ref())
    }

    fn note_if_built(&self, finished: &Finished, entry: Entry) {
        if finished.result.status == Status::Success {
            self.note(&finished.node, entry);
        }
    }

    fn note(&self, node: &Node, entry: Entry) {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner).push((node.relation.clone(), entry));
    }
}

/// The first line of a warehouse's error, to stand in a sentence.
fn gist(error: &Diagnostic) -> &str {
    error.cause.lines().next().unwrap_or_default().trim_end_matches(['.', '!'])
}

fn has_table(worker: &Worker) -> Result<bool, Diagnostic> {
    Ok(worker.session.kind_of(&worker.node.relation)? == Some(RelationType::Table))
}

fn entry_of(worker: &Worker) -> Entry {
    let is_protected = worker.node.config.bool("full_refresh") == Some(false);
    Entry { fingerprint: worker.renderer.fingerprint(worker.node), is_protected }
}

fn what_changed(node: &Node) -> String {
    format!("The logic of {} has changed since its table was built, and old rows keep the old rule.", node.name)
}

fn ways_out(node: &Node) -> String {
    let rebuild = match node.config.bool("full_refresh") {
        Some(false) => "full_refresh: false rules out --full-refresh, so mend".to_owned(),
        _ => format!("Rebuild it with `dbt run -s {} --full-refresh`, mend", node.name),
    };
    format!("{rebuild} it with `dbt verify --repair`, or keep the rows as they are with --accept-logic-change.")
}
