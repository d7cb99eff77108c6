//! `persist_docs`: descriptions stored in the warehouse as comments.

use siltstone_core::{Node, Relation, RelationType, Warning};

use crate::{Result, Session, names};

/// Stores the descriptions that the node's `persist_docs` asks for, of the relation and of its columns.
pub fn persist_docs(
    session: &Session,
    node: &Node,
    relation: &Relation,
    kind: RelationType,
    for_relation: bool,
    for_columns: bool,
) -> Result<()> {
    let is_wanted = |part| node.config.get("persist_docs").and_then(|parts| parts.get(part)?.as_bool()) == Some(true);
    if for_relation && is_wanted("relation") && !node.description.is_empty() {
        session.execute(&session.dialect().comment(relation, kind, None, &node.description))?;
    }
    if !for_columns || !is_wanted("columns") || node.columns.is_empty() {
        return Ok(());
    }

    let missing = match session.with_connection(|connection| connection.document_columns(relation, node))? {
        Some(missing) => missing,
        None => comment_on_columns(session, node, relation, kind)?,
    };
    if !missing.is_empty() {
        let message = format!(
            "In relation {}: The following columns are specified in the schema but are not present in the database: {}",
            session.dialect().render(relation),
            missing.join(", ")
        );
        session.events().warn(Warning::JinjaLogWarning, message)?;
    }
    Ok(())
}

/// Returns the names of the columns that the relation lacks.
fn comment_on_columns(session: &Session, node: &Node, relation: &Relation, kind: RelationType) -> Result<Vec<String>> {
    let stored = session.columns_of_existing(relation)?;
    let mut missing = Vec::new();
    for column in node.columns.values() {
        let found = match column.quote {
            Some(true) => stored.iter().find(|it| it.name == column.name),
            _ => names::find_written(session.capabilities().case, &stored, &column.name),
        };
        match found {
            Some(it) => {
                _ = session.execute(&session.dialect().comment(relation, kind, Some(&it.name), &column.description))?
            }
            None => missing.push(column.name.clone()),
        }
    }
    Ok(missing)
}
