//! Renders the Jinja inside YAML values, through a function that the caller brings.

use super::{Step, YamlFile};
use crate::{Diagnostic, Json};

/// Renders one string to a value of any type. It is called only for a string that holds Jinja.
pub type Render<'a> = &'a (dyn Fn(&str) -> Result<Json, Diagnostic> + Sync);

/// Whether rendering could change `text`.
pub fn has_jinja(text: &str) -> bool {
    text.match_indices('{').any(|(at, _)| matches!(text.as_bytes().get(at + 1), Some(b'{' | b'%' | b'#')))
}

impl YamlFile {
    /// Renders the strings in `value`, which stands at `at`, except those whose path below it `is_late` picks.
    pub fn render(
        &self,
        value: &mut Json,
        at: &[Step],
        is_late: &dyn Fn(&[Step]) -> bool,
        render: Render,
    ) -> Result<(), Diagnostic> {
        walk(value, &mut Vec::new(), &mut |text, below| {
            if is_late(below) {
                return Ok(None);
            }
            if !has_jinja(text) {
                // dbt sends plain text through Jinja too, which drops the line break that ends a `|` block.
                return Ok(text.strip_suffix('\n').map(Json::from));
            }
            render(text).map(Some).map_err(|error| self.locate(error, &[at, below].concat()))
        })
    }
}

type Visit<'v> = dyn FnMut(&str, &[Step]) -> Result<Option<Json>, Diagnostic> + 'v;

fn walk<'a>(value: &'a mut Json, steps: &mut Vec<Step<'a>>, visit: &mut Visit) -> Result<(), Diagnostic> {
    if let Some(text) = value.as_str() {
        if (has_jinja(text) || text.ends_with('\n'))
            && let Some(rendered) = visit(text, steps)?
        {
            *value = rendered;
        }
        return Ok(());
    }
    let mut descend = |step, inner| {
        steps.push(step);
        walk(inner, steps, visit)?;
        steps.pop();
        Ok(())
    };
    match value {
        Json::Array(items) => items.iter_mut().enumerate().try_for_each(|(at, item)| descend(Step::Index(at), item)),
        Json::Object(entries) => entries.iter_mut().try_for_each(|(key, item)| descend(Step::Key(key), item)),
        _ => Ok(()),
    }
}
