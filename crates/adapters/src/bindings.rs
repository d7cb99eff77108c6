//! Changes a relation under the views and foreign keys that are bound to it, and keeps them.
//!
//! Where [`binds_by_identity`](crate::Capabilities::binds_by_identity), they would follow a renamed table and forbid
//! dropping it. So, within one transaction, each lets go, the change is made, and each takes hold again:
//!
//! 1. in place if it can, which disturbs nothing that is built on it;
//! 2. else by being dropped and made again, with the same treatment for what is bound to it in turn;
//! 3. else, if this run is about to rebuild it, it waits for that as a table of its last rows;
//! 4. else the change is refused.
//!
//! A foreign key is dropped if the new table has no key for it to refer to. Projects add both in hooks, after the build.

use std::collections::HashSet;
use std::time::Duration;

use siltstone_core::{Config, Diagnostic, Relation, RelationType};

use crate::dialect::{Create, NewTable};
use crate::{Result, Session, names};

/// Well under the second after which Postgres looks for a deadlock, and might end the other run to break it.
const FIRST_PATIENCE: Duration = Duration::from_millis(200);
const LAST_PATIENCE: Duration = Duration::from_secs(30);

/// A view, a materialized view or a foreign key that is bound to a relation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binding {
    /// How a message names it. No two have the same.
    pub name: String,
    /// The view, or the table that has the foreign key.
    pub relation: Relation,
    pub kind: RelationType,
    /// A way that keeps its identity, and works as long as its columns stay the same.
    pub in_place: Option<Hold>,
    pub by_dropping: Hold,
    /// The statement that gives a view its rows again, or checks a foreign key's, once everything is back.
    pub refill: Option<String>,
}

/// The SQL that lets go of a relation, and the SQL that takes hold of whatever has its name by then.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hold {
    pub release: String,
    pub restore: String,
}

/// A binding, and the way in which it steps aside.
struct Step {
    binding: Binding,
    is_dropped: bool,
}

impl Step {
    fn hold(&self) -> &Hold {
        self.binding.in_place.as_ref().filter(|_| !self.is_dropped).unwrap_or(&self.binding.by_dropping)
    }
}

type Failures<'a> = Vec<(&'a Step, Diagnostic)>;

/// Makes `change` to `relation` inside the open transaction. It may be made and undone several times.
///
/// An overlapping run can be reading what we want to change while it waits for what we already hold. So we never wait
/// long: we let go of everything and start again, with more patience as it goes on.
pub(crate) fn around<T>(session: &Session, relation: &Relation, change: &dyn Fn() -> Result<T>) -> Result<T> {
    let mut patience = FIRST_PATIENCE;
    loop {
        session.execute("savepoint dbt_turn")?;
        session.with_connection(|connection| connection.limit_waits(Some(patience)))?;
        let mut bound = Vec::new();
        let error = match plan(session, relation, &HashSet::new()).and_then(|steps| {
            bound = names_of(&steps);
            rebind(session, relation, steps, change)
        }) {
            Ok(result) => {
                session.with_connection(|connection| connection.limit_waits(None))?;
                return session.execute("release savepoint dbt_turn").map(|_| result);
            }
            Err(error) => error,
        };
        let had_to_wait = timed_out(session).map_err(|_| error.clone())?;
        session.execute("rollback to savepoint dbt_turn; release savepoint dbt_turn").map_err(|_| error.clone())?;
        // A view that another run committed in the meantime is no reason to fail.
        if !had_to_wait && names_of(&plan(session, relation, &HashSet::new())?) == bound {
            return Err(error);
        }
        std::thread::sleep(FIRST_PATIENCE / 4);
        patience = patience.mul_f32(1.1).min(LAST_PATIENCE);
    }
}

fn rebind<T>(
    session: &Session,
    relation: &Relation,
    mut steps: Vec<Step>,
    change: &dyn Fn() -> Result<T>,
) -> Result<T> {
    let mut to_drop = HashSet::new();
    loop {
        if steps.is_empty() {
            return change();
        }
        session.execute("savepoint dbt_bindings")?;
        if let Some((step, error)) = settle(session, &steps, |step| Some(&step.hold().release))?.into_iter().next() {
            let name = &step.binding.name;
            return Err(refusal(session, relation, name, error)
                .hint(format!("Let this role own the {name} and create in its schema, or drop it.")));
        }
        let result = change()?;
        let mut failures = settle(session, &steps, |step| Some(&step.hold().restore))?;
        let keyless: Vec<_> = failures.extract_if(.., |(step, _)| step.binding.kind == RelationType::Table).collect();
        if failures.is_empty() {
            failures = settle(session, &steps, |step| step.binding.refill.as_ref())?;
            failures.retain(|(step, _)| keyless.iter().all(|(lost, _)| lost.binding != step.binding));
        }
        if failures.is_empty() {
            for (step, error) in keyless {
                session.events().notice(format!("The {} is dropped: {}.", step.binding.name, error.cause));
            }
            session.execute("release savepoint dbt_bindings")?;
            return Ok(result);
        }

        session.execute("rollback to savepoint dbt_bindings; release savepoint dbt_bindings")?;
        let (broken, misshapen): (Failures, Failures) = failures.into_iter().partition(|(step, _)| step.is_dropped);
        if broken.is_empty() {
            to_drop.extend(misshapen.into_iter().map(|(step, _)| step.binding.name.clone()));
        } else {
            give_way(session, relation, broken)?;
            to_drop.clear();
        }
        steps = plan(session, relation, &to_drop)?;
    }
}

fn timed_out(session: &Session) -> Result<bool> {
    session.with_connection(|connection| Ok(connection.has_timed_out()))
}

fn names_of(steps: &[Step]) -> Vec<String> {
    steps.iter().map(|step| step.binding.name.clone()).collect()
}

/// `adapter.drop_relation`, where dbt would cascade. A project's own materialization renames its table to a backup,
/// which takes the views along, and drops that last: they move to the table that has the name now.
pub fn drop_relation(session: &Session, relation: &Relation, kind: RelationType) -> Result<()> {
    if !session.capabilities().binds_by_identity || plan(session, relation, &HashSet::new())?.is_empty() {
        return session.drop_relation(relation, kind);
    }
    let was_open = session.in_transaction();
    session.begin()?;
    let successor = relation.name().strip_suffix(names::BACKUP).map(|name| relation.sibling(name));
    let successor_kind = successor.as_ref().map(|it| session.kind_of(it)).transpose()?.flatten();
    match successor.zip(successor_kind) {
        Some((target, new_kind)) => {
            let new = names::scratch(session.dialect(), &target, "__dbt_new");
            session.rename_relation(&target, &new, new_kind)?;
            session.rename_relation(relation, &target, kind)?;
            swap(session, (&target, kind), (&new, new_kind))?;
        }
        None => around(session, relation, &|| session.drop_relation(relation, kind))?,
    }
    if was_open { Ok(()) } else { session.commit() }
}

fn swap(session: &Session, old: (&Relation, RelationType), new: (&Relation, RelationType)) -> Result<()> {
    around(session, old.0, &|| {
        session.drop_relation(old.0, old.1)?;
        session.rename_relation(new.0, old.0, new.1)
    })
}

/// Everything that has to step aside, nearest first.
fn plan(session: &Session, relation: &Relation, to_drop: &HashSet<String>) -> Result<Vec<Step>> {
    let (mut steps, mut seen) = (Vec::new(), HashSet::new());
    let mut vanishing = std::collections::VecDeque::from([relation.clone()]);
    while let Some(relation) = vanishing.pop_front() {
        for binding in session.with_connection(|connection| connection.bindings(&relation))? {
            if seen.insert(binding.name.clone()) {
                let is_dropped = binding.in_place.is_none() || to_drop.contains(&binding.name);
                vanishing.extend((is_dropped && binding.kind != RelationType::Table).then(|| binding.relation.clone()));
                steps.push(Step { binding, is_dropped });
            }
        }
    }
    Ok(steps)
}

/// Runs a statement for each step, and asks again for those that fail while others still succeed. The warehouse thus
/// finds the order, which can depend on views that are no step at all.
fn settle<'a>(session: &Session, steps: &'a [Step], sql: fn(&Step) -> Option<&String>) -> Result<Failures<'a>> {
    let mut waiting: Vec<_> = steps.iter().filter_map(|step| Some((step, sql(step)?))).collect();
    loop {
        let mut failures = Vec::new();
        for (step, sql) in &waiting {
            if let Err(error) = session.execute(&format!("savepoint dbt_step;\n{sql};\nrelease savepoint dbt_step")) {
                if timed_out(session)? {
                    return Err(error);
                }
                // If even this fails, the connection is gone or the run is cancelled.
                session
                    .execute("rollback to savepoint dbt_step; release savepoint dbt_step")
                    .map_err(|_| error.clone())?;
                failures.push((*step, error));
            }
        }
        if failures.is_empty() || failures.len() == waiting.len() {
            return Ok(failures);
        }
        waiting = failures.iter().filter_map(|(step, _)| Some((*step, sql(step)?))).collect();
    }
}

/// Unbinds those of the broken that the run will rebuild. If there is none, the change is refused.
fn give_way(session: &Session, relation: &Relation, broken: Failures) -> Result<()> {
    let (planned, others): (Failures, Failures) =
        broken.into_iter().partition(|(step, _)| session.warehouse().will_rebuild(&step.binding.relation));
    if let (true, Some((step, error))) = (planned.is_empty(), others.into_iter().next()) {
        let name = &step.binding.name;
        let hint =
            format!("If the {name} is the project's, build it in the same command. If not, change or drop it first.");
        return Err(refusal(session, relation, name, error).hint(hint));
    }
    planned.iter().try_for_each(|(step, _)| unbind(session, &step.binding))
}

fn unbind(session: &Session, binding: &Binding) -> Result<()> {
    if binding.kind == RelationType::Table {
        session
            .events()
            .notice(format!("The {} no longer holds, and is gone until its table is rebuilt.", binding.name));
        return session.execute(&binding.by_dropping.release).map(drop);
    }
    let (dialect, view) = (session.dialect(), &binding.relation);
    let rows = format!("select * from {}", dialect.render(view));
    let copy = names::scratch(dialect, view, names::STAGING);
    let table = NewTable {
        relation: &copy,
        create: Create::New,
        sql: Some(&rows),
        definition: None,
        config: &Config::default(),
    };
    dialect.create_table(&table)?.iter().try_for_each(|sql| session.execute(sql).map(drop))?;
    swap(session, (view, binding.kind), (&copy, RelationType::Table))?;
    session.events().notice(format!(
        "The {} does not fit the new columns, and keeps its last rows until it is rebuilt.",
        binding.name
    ));
    Ok(())
}

fn refusal(session: &Session, relation: &Relation, dependent: &str, error: Diagnostic) -> Diagnostic {
    let name = session.dialect().render(relation);
    Diagnostic::database(format!("The {dependent} depends on {name} and could not be kept, so nothing was changed."))
        .note(&error.cause)
}
