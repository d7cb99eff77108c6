//! The `clone` materialization: a node's relation becomes a copy, or else a view, of the one that an earlier run built.

use siltstone_core::{Config, Diagnostic, Relation, RelationType};

use super::replace::{Making, replace};
use super::{Action, Job, Outcome, view};
use crate::dialect::unsupported;
use crate::templates::Argument;
use crate::{Dialect, Response, Result};

/// Clones `original`, which is where the earlier run has the node. A relation that exists is kept, short of a full refresh.
pub fn materialize(job: &Job, original: Option<&Relation>) -> Result<Outcome> {
    let (session, name) = (job.session, job.dialect().render(job.target()));
    let no_op = |reason: String| {
        session.events().notice(reason);
        Ok(Outcome { response: Response::new("No-op"), action: Action::Built })
    };
    let existed = session.relation(job.target())?.is_some();
    match original {
        None => no_op(format!("No relation found in state manifest for {}", job.node.unique_id)),
        Some(_) if existed && !job.invocation.full_refresh => no_op(format!("Relation {name} already exists")),
        // A view of itself would take the place of the only copy of the rows.
        Some(original) if existed && is_same(job, original) => {
            no_op(format!("It is its own original, so skipping clone for relation: {name}"))
        }
        Some(original) if is_same(job, original) => {
            Err(Diagnostic::runtime(format!("{name} does not exist, and cannot be a clone of itself"))
                .hint("Give --state the artifacts of a run in another schema or database."))
        }
        Some(original) => clone(job, original, existed).inspect_err(|_| session.rollback()),
    }
}

fn clone(job: &Job, original: &Relation, existed: bool) -> Result<Outcome> {
    let done = |response| Outcome { response, action: Action::Built };
    let can_copy = match job.templates.overrides("can_clone_table") {
        true => job.templates.evaluate("can_clone_table", Vec::new())? == true,
        false => job.dialect().clone_table(job.target(), original, job.config()).is_some(),
    };
    if !can_copy || job.session.kind_of(original)? != Some(RelationType::Table) {
        let sql = format!("select * from {}", job.dialect().render(original));
        return job.frame(RelationType::View, || view::build(job, &sql).map(done));
    }
    job.begin_ddl()?;
    let response = replace(job, RelationType::Table, Making::Atomic, &|table, _| match job
        .step("create_or_replace_clone", || vec![Argument::table(table), Argument::table(original)])?
    {
        Some(sql) => job.run_user(&sql),
        None => job.run(&statement(job.dialect(), table, original, job.config())?),
    })?;
    job.describe(RelationType::Table, existed)?;
    job.session.commit()?;
    Ok(done(response))
}

/// `create_or_replace_clone`.
pub fn statement(dialect: &dyn Dialect, table: &Relation, original: &Relation, config: &Config) -> Result<String> {
    dialect.clone_table(table, original, config).ok_or_else(|| unsupported(dialect, "Cloning a table"))
}

fn is_same(job: &Job, original: &Relation) -> bool {
    let case = job.session.capabilities().case;
    let parts = |Relation { database, schema, identifier, quoting }: &Relation| {
        [(database, quoting.database), (schema, quoting.schema), (identifier, quoting.identifier)]
            .map(|(part, quoted)| part.as_deref().map(|part| case.fold(part, quoted)))
    };
    parts(job.target()) == parts(original)
}
