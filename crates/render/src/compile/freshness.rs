//! When a source was last loaded.

use chrono::{DateTime, Utc};
use siltstone_adapters::templates::Argument;
use siltstone_adapters::{Response, Templates};
use siltstone_core::Diagnostic;
use siltstone_core::invocation::parse_time;
use siltstone_core::node::Source;

use super::NodeRenderer;
use crate::jinja::{self, Value};

/// One measurement of a source.
#[derive(Debug, Clone, PartialEq)]
pub struct Freshness {
    /// `None` for a source with no rows.
    pub loaded_at: Option<DateTime<Utc>>,
    pub measured_at: DateTime<Utc>,
    pub response: Response,
}

impl NodeRenderer {
    /// Asks the warehouse, by the source's `loaded_at_query`, its `loaded_at_field` or else the table's own record.
    pub fn freshness(&self, source: &Source) -> Result<Freshness, Diagnostic> {
        let given = |setting: &Option<String>| setting.clone().filter(|text| !text.trim().is_empty());
        let filter = source.freshness.as_ref().and_then(|criteria| criteria.get("filter")?.as_str());
        let result = match (given(&source.loaded_at_query), given(&source.loaded_at_field)) {
            (Some(query), _) => {
                let query = self.render(&query)?;
                self.call_macro(
                    "collect_freshness_custom_sql",
                    vec![Argument::This, Argument::json(query.trim().trim_end_matches(';'))],
                )?
            }
            (None, Some(field)) => self
                .call_macro("collect_freshness", vec![Argument::This, Argument::json(field), Argument::json(filter)])?,
            (None, None) => return self.last_modified(source, filter),
        };
        let (row, response) = self.scope.finish(row_and_response(&result))?;
        let [loaded_at, measured_at] = row.as_slice() else {
            return Err(Diagnostic::compilation("A freshness query must give one row with two columns")
                .hint("Select max_loaded_at and snapshotted_at."));
        };
        let time = |cell: &Value| (!cell.is_none()).then(|| time(&cell.to_string())).transpose();
        Ok(Freshness {
            loaded_at: time(loaded_at)?,
            measured_at: time(measured_at)?.unwrap_or_else(Utc::now),
            response,
        })
    }

    fn last_modified(&self, source: &Source, filter: Option<&str>) -> Result<Freshness, Diagnostic> {
        let (node, session) = (&self.scope.node, &self.scope.second().session);
        let Some(query) = session.dialect().last_modified(&node.relation) else {
            return Err(Diagnostic::runtime(format!(
                "Could not compute freshness for source {}.{}: no 'loaded_at_field' provided, and {} does not record \
                 when a table changes",
                source.source_name,
                node.name,
                session.dialect().name()
            ))
            .hint("Give it a loaded_at_field or a loaded_at_query, or set its freshness to null."));
        };
        if filter.is_some() {
            session
                .events()
                .notice(format!("{} has no loaded_at_field, so its freshness filter is not used.", node.name));
        }
        let (response, table) = session.fetch(&query, None)?;
        let loaded_at = table.first_row().first().filter(|cell| !cell.is_null());
        let loaded_at = loaded_at.map(|cell| time(&cell.to_string())).transpose()?;
        Ok(Freshness { loaded_at, measured_at: Utc::now(), response })
    }
}

/// Reads what `load_result` gave. An older override returns only its table.
fn row_and_response(result: &Value) -> jinja::Result<(Vec<Value>, Response)> {
    let part = |name| result.get_attr(name).ok().filter(|value| !jinja::is_undefined(value));
    let rows = part("table").unwrap_or_else(|| result.clone()).get_attr("rows")?;
    let cells = jinja::iterate(&rows)?.map(|row| Ok(jinja::iterate(&row)?.collect::<Vec<_>>()));
    let response = part("response").map(|it| it.to_string()).unwrap_or_default();
    Ok((cells.collect::<jinja::Result<Vec<_>>>()?.concat(), Response::new(response)))
}

fn time(text: &str) -> Result<DateTime<Utc>, Diagnostic> {
    parse_time(text).ok_or_else(|| {
        Diagnostic::database(format!("Expected a timestamp value for the source's last load, but got '{text}'"))
            .hint("Cast it to a timestamp in loaded_at_field or loaded_at_query.")
    })
}
