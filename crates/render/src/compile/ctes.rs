//! Ephemeral models: each is put in front of the SQL that reads it, as a common table expression.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use siltstone_core::Diagnostic;

use crate::context::{Cte, Fragment, Scope, lock};

/// Renders a scope's node, with every expression that it reads, directly or not, defined before its first use.
pub(super) fn compile(scope: &Arc<Scope>) -> Result<String, Diagnostic> {
    let own = Arc::new(render(scope)?);
    let (mut definitions, mut visited) = (Vec::new(), HashSet::default());
    // A chain of ephemeral models can be thousands long, so this walk keeps its own stack.
    let mut stack = vec![(None, own.clone(), 0)];
    while let Some((name, fragment, next)) = stack.pop() {
        match fragment.reads.get(next).cloned() {
            None => definitions.extend(name.map(|name| format!(" {name} as (\n{}\n)", fragment.sql))),
            Some(cte) => {
                stack.push((name, fragment, next + 1));
                if visited.insert(cte.node.unique_id.clone()) {
                    stack.push((Some(cte.name.clone()), fragment_of(scope, &cte)?, 0));
                }
            }
        }
    }
    Ok(inject(&own.sql, &definitions))
}

fn render(scope: &Arc<Scope>) -> Result<Fragment, Diagnostic> {
    let sql = scope.render_node()?;
    let reads = scope.running().map(|running| std::mem::take(&mut *lock(&running.ctes))).unwrap_or_default();
    Ok(Fragment { sql, reads })
}

fn fragment_of(reader: &Scope, cte: &Cte) -> Result<Arc<Fragment>, Diagnostic> {
    let id = &cte.node.unique_id;
    if let Some(overrides) = reader.overrides() {
        let sql = overrides.inputs.get(id).cloned().ok_or_else(|| {
            Diagnostic::compilation(format!("The model reads '{}', for which no input was given", cte.node.name))
                .hint("List it under `given:`. With `rows: []` it is empty.")
        })??;
        return Ok(Arc::new(Fragment { sql, reads: Vec::new() }));
    }
    let rendered = &reader.second().run.ephemerals;
    if let Some(fragment) = lock(rendered).get(id) {
        return Ok(fragment.clone());
    }
    let fragment = Arc::new(render(&reader.fresh(&cte.node, None))?);
    lock(rendered).insert(id.clone(), fragment.clone());
    Ok(fragment)
}

/// Adds definitions to the query's own `with`, or gives it one.
fn inject(sql: &str, definitions: &[String]) -> String {
    if definitions.is_empty() {
        return sql.to_owned();
    }
    let definitions = definitions.iter().join(", ");
    match after_keyword(sql, "with") {
        Some(rest) => {
            let rest = after_keyword(rest, "recursive").unwrap_or(rest);
            format!("{}{definitions}, {rest}", &sql[..sql.len() - rest.len()])
        }
        None => {
            let query = sql.trim_start();
            format!("{}with{definitions} {query}", &sql[..sql.len() - query.len()])
        }
    }
}

/// What follows `keyword`, if that is the first thing in `sql` apart from comments.
fn after_keyword<'a>(sql: &'a str, keyword: &str) -> Option<&'a str> {
    let mut rest = sql.trim_start();
    while let Some((open, close)) =
        [("--", "\n"), ("//", "\n"), ("#", "\n"), ("/*", "*/")].into_iter().find(|it| rest.starts_with(it.0))
    {
        rest = rest[open.len()..].split_once(close)?.1.trim_start();
    }
    let (word, rest) = rest.split_at_checked(keyword.len())?;
    (word.eq_ignore_ascii_case(keyword) && !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_')).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::inject;

    #[test]
    fn definitions_join_the_querys_own_with_and_never_one_in_a_comment() {
        for (sql, wanted) in [
            ("\nselect 1", "\nwith e as (x) select 1"),
            ("WITH a as (y) select 1", "WITH e as (x),  a as (y) select 1"),
            ("-- with care\n/* with */ with\nrecursive a", "-- with care\n/* with */ with\nrecursive e as (x),  a"),
            ("with recursive_a as (y)", "with e as (x),  recursive_a as (y)"),
            ("-- with\nselect 'with'", "with e as (x) -- with\nselect 'with'"),
            ("(with a as (y) select 1)", "with e as (x) (with a as (y) select 1)"),
        ] {
            assert_eq!(inject(sql, &[" e as (x)".to_owned()]), wanted);
        }
    }
}
