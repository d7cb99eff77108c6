//! Macros, generic tests and materializations: their blocks, what they call, and their properties.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;
use siltstone_core::discover::{FileKind, SourceFile};
use siltstone_core::manifest::Macro;
use siltstone_core::{Diagnostic, Json, NodeId, Warning};

use super::findings::Findings;
use super::{Entry, Parser};
use crate::jinja::{self, BlockKind};

pub(super) type Macros = IndexMap<NodeId, Arc<Macro>>;

/// The blocks of every macro file. They are only split here, and compiled when they are first called.
pub(super) fn read(files: &[SourceFile], findings: &Findings) -> Macros {
    let files: Vec<_> =
        files.iter().filter(|file| matches!(file.kind, FileKind::Macro | FileKind::GenericTest)).collect();
    let read: Vec<_> = files.into_par_iter().filter_map(|file| Some((file, findings.keep(macros_in(file))?))).collect();
    let mut macros = Macros::new();
    for (file, found) in read {
        for new in found {
            let line = new.line;
            if let Some(other) = macros.insert(new.unique_id.clone(), Arc::new(new)) {
                let cause =
                    format!("dbt found two macros named \"{}\" in the project \"{}\".", other.name, other.package_name);
                let note = format!("The other is at {}:{}.", other.original_file_path.display(), other.line);
                let error = Diagnostic::compilation(cause).in_file(file.shown_path()).at_line(line);
                findings.error(error.note(note).hint("Rename or remove one of them."));
            }
        }
    }
    macros
}

fn macros_in(file: &SourceFile) -> Result<Vec<Macro>, Diagnostic> {
    let text = file.read()?;
    let kinds = if file.kind == FileKind::Macro { BlockKind::MACROS } else { &[BlockKind::Test, BlockKind::DataTest] };
    let package = &file.project.name;
    let blocks = jinja::blocks(&file.shown_path(), &text, kinds)?;
    let macros = blocks.into_iter().map(|block| {
        let name = block.macro_name();
        let arguments = if block.kind == BlockKind::Materialization || file.kind == FileKind::GenericTest {
            ""
        } else {
            block.arguments
        };
        let arguments = parameters(arguments).map(|name| json!({"name": name, "type": null, "description": ""}));
        let languages = (block.kind == BlockKind::Materialization).then(|| {
            let has_python = block.arguments.contains("python");
            ("supported_languages".to_owned(), if has_python { json!(["sql", "python"]) } else { json!(["sql"]) })
        });
        Macro {
            unique_id: format!("macro.{package}.{name}").into(),
            name,
            package_name: package.clone(),
            original_file_path: file.original_file_path.clone(),
            line: block.line,
            macro_sql: block.text.into(),
            depends_on: Vec::new(),
            extra: [("arguments".to_owned(), arguments.collect())].into_iter().chain(languages).collect(),
        }
    });
    Ok(macros.collect())
}

/// The names in a signature such as `(a, b=[1, 2])`.
fn parameters(signature: &str) -> impl Iterator<Item = &str> {
    use minijinja::machinery::{Token, tokenize};
    let (mut depth, mut expects_name) = (0, false);
    tokenize(signature, true, Default::default()).map_while(Result::ok).filter_map(move |(token, _)| {
        let was_expected = std::mem::take(&mut expects_name);
        match token {
            Token::Ident(name) if was_expected => return Some(name),
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= 1,
            _ => {}
        }
        expects_name = depth == 1 && matches!(token, Token::ParenOpen | Token::Comma);
        None
    })
}

impl Parser<'_> {
    /// Checks the macros, and adds what needs the whole library: what each one calls, and its properties.
    pub(super) fn complete_macros(&self, macros: &mut Macros) {
        self.library.syntax_errors().into_iter().for_each(|error| self.findings.error(error));
        macros.values_mut().collect_vec().into_par_iter().for_each(|it| {
            Arc::make_mut(it).depends_on = self.called_by(it);
        });
        for entry in self.entries("macros") {
            self.findings.keep(self.describe_macro(&entry, macros));
        }
    }

    fn called_by(&self, caller: &Macro) -> Vec<NodeId> {
        let package = &caller.package_name;
        let ids =
            jinja::called_macros(&caller.macro_sql).into_iter().filter_map(|call| self.library.callee(package, &call));
        ids.filter(|id| *id != caller.unique_id).unique().collect()
    }

    fn describe_macro(&self, entry: &Entry, macros: &mut Macros) -> Result<(), Diagnostic> {
        let name = entry.name()?;
        let Some(described) = macros.get_mut(&*format!("macro.{}.{name}", entry.project().name)) else {
            self.findings
                .warn(Warning::MacroNotFoundForPatch, format!("Found patch for macro \"{name}\" which was not found"));
            return Ok(());
        };
        let extra = &mut Arc::make_mut(described).extra;
        if let Some(other) = extra.insert("patch_path".to_owned(), entry.file_id().into()) {
            let error = entry.error(format!("dbt found two schema.yml entries for the same macro named {name}."));
            return Err(error.note(format!("The other is in {other}.")).hint("Keep one of them."));
        }
        let config = entry.at("config");
        let docs = if config.has("docs") { config.at("docs") } else { entry.at("docs") };
        extra.extend([
            ("meta".to_owned(), entry.meta()?.into()),
            ("docs".to_owned(), docs.fields(json!({"show": true, "node_color": null})).into()),
            ("description".to_owned(), self.description(entry)?.into()),
        ]);

        let argument = |it: &Entry| {
            Ok(json!({"name": it.name()?, "type": it.text("type")?, "description": self.description(it)?}))
        };
        let arguments: Vec<Json> =
            entry.mappings("arguments")?.iter().map(argument).collect::<Result<_, Diagnostic>>()?;
        if !arguments.is_empty() {
            let declared = extra["arguments"].as_array().into_iter().flatten().map(|it| &it["name"]);
            if self.projects.root.flag("validate_macro_args") && !declared.eq(arguments.iter().map(|it| &it["name"])) {
                let message = format!("The arguments in the yaml for macro {name} do not match the jinja definition.");
                self.findings.warn(Warning::InvalidMacroAnnotation, message);
            }
            extra["arguments"] = arguments.into();
        }
        Ok(())
    }
}
