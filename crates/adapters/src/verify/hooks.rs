//! Gives the rebuild what the model's post-hooks do to its table's rows, so that a repair does not undo it.

use std::sync::LazyLock;

use regex::Regex;
use siltstone_core::Relation;

use crate::schema_change::Reconciliation;
use crate::{Job, Result, names, split};

const VERB: &str = r"(?i:delete\s+from|update)\s+";

/// Runs each post-hook's `delete from {{ this }}` and `update {{ this }}` on `rebuilt` instead, and nothing else.
pub(super) fn replay(job: &Job, rebuilt: &Relation) -> Result<()> {
    static EDITS_THIS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"{VERB}\{{\{{-?\s*this\s*-?\}}\}}")).expect("the pattern is valid"));
    static OPENING: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^{VERB}")).expect("the pattern is valid"));

    let [table, stand_in] = [job.target(), rebuilt].map(|relation| job.dialect().render(relation));
    // Other hooks are not even rendered, since their macros may run statements.
    for hook in job.config().post_hooks()?.iter().filter(|hook| EDITS_THIS.is_match(&hook.sql)) {
        let script = job.templates.render(&hook.sql)?;
        // A column that only the table has is not compared.
        let stored_only = Reconciliation::new(job.session, rebuilt, job.target())?.removed;
        for statement in split::statements(&script).into_iter().map(split::from_first_word) {
            let rest = OPENING.find(statement).and_then(|verb| statement[verb.end()..].strip_prefix(&table));
            let is_edit = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
            if is_edit && !stored_only.iter().any(|column| names::mentions(statement, &column.name)) {
                job.run(&job.with_header(statement.replace(&table, &stand_in)))?;
            }
        }
    }
    Ok(())
}
