//! Sources that are files or table functions rather than tables: `external_location`.

use regex::{Captures, Regex};
use siltstone_adapters::{Dialect, Result};
use siltstone_core::{Diagnostic, Json, Node};

use crate::dialect::TEXT;
use crate::profile::plain;

/// What to select from in place of the source's name.
pub fn location(source: &Node) -> Result<Option<String>> {
    let setting = |name: &str| -> Option<Json> {
        let in_meta = |meta: Option<&Json>| meta?.get(name).cloned();
        (source.config.get(name).cloned())
            .or_else(|| in_meta(source.config.get("meta")))
            .or_else(|| ["meta", "source_meta"].iter().find_map(|field| in_meta(source.extra.get(*field))))
    };
    if let Some(plugin) = setting("plugin") {
        return Err(Diagnostic::compilation(format!(
            "The source '{}' is read by the plugin {plugin}, which needs Python",
            source.name
        ))
        .hint("Read it with an external_location and one of DuckDB's own functions or extensions."));
    }
    let Some(template) = setting("external_location") else { return Ok(None) };
    let value = |name: &str| match name {
        "name" => Some(source.name.clone()),
        "identifier" => source.relation.identifier.clone(),
        "schema" => source.relation.schema.clone(),
        "database" => source.relation.database.clone(),
        _ => setting(name).as_ref().map(plain),
    };
    let formatter = setting("formatter").map_or_else(|| "newstyle".into(), |name| plain(&name));
    let location = fill(&plain(&template), &formatter, value)?;
    Ok(Some(if location.contains('(') || location.starts_with('\'') { location } else { TEXT.literal(&location) }))
}

/// Fills a template in one of Python's three styles. In each, a doubled marker stands for itself.
fn fill(template: &str, formatter: &str, value: impl Fn(&str) -> Option<String>) -> Result<String> {
    let pattern = match formatter {
        "newstyle" => r"\{\{|\}\}|\{([^{}]*)\}",
        "oldstyle" => r"%%|%\(([^)]*)\)[sd]",
        "template" => r"\$\$|\$\{([^}]*)\}|\$([A-Za-z0-9_]+)",
        _ => {
            return Err(Diagnostic::compilation(format!("The formatter '{formatter}' is not known"))
                .hint("Use newstyle, oldstyle or template."));
        }
    };
    let mut unknown = None;
    let filled = Regex::new(pattern).map_err(Diagnostic::runtime)?.replace_all(template, |found: &Captures| {
        let Some(name) = found.get(1).or_else(|| found.get(2)) else { return found[0][..1].to_owned() };
        value(name.as_str()).unwrap_or_else(|| unknown.insert(name.as_str().to_owned()).clone())
    });
    match unknown {
        None => Ok(filled.into_owned()),
        Some(name) => Err(Diagnostic::compilation(format!(
            "The external_location names '{name}', which the source does not have"
        ))
        .hint("Add it to the source's meta. To keep braces as they are, double them or set formatter: oldstyle.")),
    }
}
