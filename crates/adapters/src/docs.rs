//! `persist_docs`: descriptions stored in the warehouse as comments.

use siltstone_core::{Node, Relation, RelationType};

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
    let comment = |column, text| session.execute(&session.dialect().comment(relation, kind, column, text)).map(drop);
    if for_relation && is_wanted("relation") && !node.description.is_empty() {
        comment(None, &node.description)?;
    }
    if !for_columns || !is_wanted("columns") || node.columns.is_empty() {
        return Ok(());
    }

    let stored = session.columns_of_existing(relation)?;
    let mut missing = Vec::new();
    for column in node.columns.values() {
        let exact = stored.iter().find(|it| it.name == column.name);
        let found = match column.quote {
            Some(true) => exact,
            _ => names::find_written(session.capabilities().case, &stored, &column.name),
        };
        match found {
            Some(found) => comment(Some(&found.name), &column.description)?,
            None => missing.push(column.name.as_str()),
        }
    }
    if !missing.is_empty() {
        let message = format!(
            "In relation {}: The following columns are specified in the schema but are not present in the database: {}",
            session.dialect().render(relation),
            missing.join(", ")
        );
        session.events().warn("JinjaLogWarning", message)?;
    }
    Ok(())
}
