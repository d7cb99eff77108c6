//! Properties files: the YAML files among a project's resources.

mod column;
mod entry;

use rayon::prelude::*;
use siltstone_core::discover::{FileKind, SourceFile};
use siltstone_core::yaml::Step::{Index, Key};
use siltstone_core::yaml::{Step, YamlFile, has_jinja};
use siltstone_core::{Diagnostic, Json, Project};

pub(super) use entry::Entry;

use super::findings::Findings;
use crate::context::YamlContext;

const SECTIONS: [&str; 14] = [
    "models",
    "seeds",
    "snapshots",
    "analyses",
    "functions",
    "sources",
    "macros",
    "data_tests",
    "unit_tests",
    "exposures",
    "groups",
    "metrics",
    "semantic_models",
    "saved_queries",
];

/// The keys of an entry that `state:modified` compares as they are written.
const KEPT_AS_WRITTEN: [&str; 4] = ["config", "database", "schema", "versions"];

pub(super) struct PropertiesFile<'a> {
    pub source: &'a SourceFile<'a>,
    /// Its text and lines. The entries have moved to `rendered`.
    pub yaml: YamlFile,
    rendered: Json,
    /// The outline of `rendered` with only [`KEPT_AS_WRITTEN`], if rendering could change the file.
    written: Json,
}

/// Reads and renders every properties file.
pub(super) fn read<'a>(
    files: &'a [SourceFile<'a>],
    context_of: &(dyn Fn(&Project) -> YamlContext + Sync),
    findings: &Findings,
) -> Vec<PropertiesFile<'a>> {
    let files: Vec<_> = files.iter().filter(|file| file.kind == FileKind::Properties).collect();
    let read = |source: &'a SourceFile<'a>| {
        let mut yaml = YamlFile::read(&source.project.root, &source.original_file_path).map_err(|mut error| {
            error.file = Some(source.shown_path());
            error
        })?;
        yaml.path = source.shown_path();
        let rendered = Json::Object(std::mem::take(&mut yaml.entries));
        let mut file = PropertiesFile { source, yaml, rendered, written: Json::Null };
        // A block of text needs rendering too, to lose its last line break.
        if has_jinja(&file.yaml.text) || file.yaml.text.contains(['|', '>']) {
            file.render(&context_of(source.project), findings);
        }
        Ok(file)
    };
    files.into_par_iter().filter_map(|source| findings.keep(read(source))).collect()
}

impl<'a> PropertiesFile<'a> {
    fn render(&mut self, context: &YamlContext, findings: &Findings) {
        for section in SECTIONS {
            let Some(Json::Array(entries)) = self.rendered.get_mut(section) else { continue };
            let kept = |entry: &Json| -> Json {
                KEPT_AS_WRITTEN.iter().filter_map(|key| Some((*key, entry.get(key)?.clone()))).collect()
            };
            self.written[section] = entries.iter().map(kept).collect();
            entries.par_iter_mut().enumerate().for_each(|(index, entry)| {
                let is_late = |steps: &[Step]| is_late(section, steps);
                findings.keep(
                    self.yaml.render(entry, &[Key(section), Index(index)], &is_late, &|text| context.render(text)),
                );
            });
        }
    }

    /// The entries under a top-level key.
    pub fn section(&'a self, key: &'static str) -> Result<Vec<Entry<'a>>, Diagnostic> {
        Entry { file: self, steps: Vec::new(), value: &self.rendered }.mappings(key)
    }
}

/// Whether a string waits for a later step: descriptions for `doc`, tests and hooks for `ref`, filters for MetricFlow.
fn is_late(section: &str, steps: &[Step]) -> bool {
    let is_filter = matches!(steps, [.., Key("filter")] | [.., Key("filter"), Index(_)]);
    match (section, steps) {
        ("metrics", _) | (_, [Key("metrics"), ..]) if is_filter => true,
        ("saved_queries", [Key("query_params"), Key("where"), ..])
        | (_, [Key("tests" | "data_tests" | "description" | "loaded_at_query"), ..])
        | (_, [Key("config"), Key("pre_hook" | "post_hook" | "pre-hook" | "post-hook" | "loaded_at_query"), ..]) => {
            true
        }
        (_, [Key("derived_semantics" | "dimension" | "entity"), below @ ..]) => is_late(section, below),
        (
            _,
            [
                Key(
                    "tables" | "columns" | "versions" | "arguments" | "dimensions" | "measures" | "entities"
                    | "metrics",
                ),
                Index(_),
                below @ ..,
            ],
        ) => is_late(section, below),
        _ => false,
    }
}
