//! Docs blocks, and the descriptions that draw on them.

use std::sync::LazyLock;

use indexmap::IndexMap;
use rayon::prelude::*;
use regex::Regex;
use siltstone_core::discover::{FileKind, SourceFile};
use siltstone_core::manifest::Doc;
use siltstone_core::yaml::has_jinja;
use siltstone_core::{Diagnostic, Json, JsonMap, NodeId};

use super::findings::Findings;
use super::written::{self, Call};
use super::{Entry, Parser};
use crate::context::find_doc;
use crate::jinja::{self, BlockKind, Source, Template};

/// A description that is one docs block and nothing else, as most are. It needs no template.
static ONLY_DOC: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\{\{ *doc\((?:'[0-9A-Za-z_]+'|"[0-9A-Za-z_]+")\) *\}\}$"#).expect("a constant pattern")
});

/// The docs blocks of every Markdown file.
pub(super) fn read_docs(files: &[SourceFile], findings: &Findings) -> IndexMap<NodeId, Doc> {
    let files: Vec<_> = files.iter().filter(|file| file.kind == FileKind::Docs).collect();
    let read: Vec<_> = files.into_par_iter().filter_map(|file| Some((file, findings.keep(docs_in(file))?))).collect();
    let mut docs = IndexMap::<NodeId, Doc>::new();
    for (file, (line, doc)) in read.into_iter().flat_map(|(file, docs)| docs.into_iter().map(move |doc| (file, doc))) {
        if let Some(other) = docs.insert(format!("doc.{}.{}", doc.package_name, doc.name).into(), doc) {
            let error = Diagnostic::compilation(format!("dbt found two docs with the name \"{}\".", other.name))
                .note(format!("The other is in {}.", other.original_file_path.display()));
            findings.error(error.in_file(file.shown_path()).at_line(line).hint("Rename one of them."));
        }
    }
    docs
}

fn docs_in(file: &SourceFile) -> Result<Vec<(usize, Doc)>, Diagnostic> {
    let (text, path) = (file.read()?, file.shown_path());
    let doc = |block: jinja::Block| {
        let contents = if has_jinja(block.body) {
            Template::compile(Source::new(&path, block.body).at_line(block.body_line))
                .and_then(|template| template.render(&jinja::from_json(&Json::Object(JsonMap::new()))))
                .map_err(|error| jinja::diagnostic(&error))?
        } else {
            block.body.to_owned()
        };
        let doc = Doc {
            name: block.name.to_owned(),
            package_name: file.project.name.clone(),
            path: file.path.clone(),
            original_file_path: file.original_file_path.clone(),
            block_contents: contents.trim().to_owned(),
        };
        Ok((block.line, doc))
    };
    jinja::blocks(&path, &text, &[BlockKind::Docs])?.into_iter().map(doc).collect()
}

impl Parser<'_> {
    /// An entry's description, rendered.
    pub(super) fn description(&self, entry: &Entry) -> Result<String, Diagnostic> {
        self.describe(entry, &mut JsonMap::new())
    }

    /// An entry's description, rendered. The docs blocks that it uses go into `extra`.
    pub(super) fn describe(&self, entry: &Entry, extra: &mut JsonMap) -> Result<String, Diagnostic> {
        let text = entry.text("description")?.unwrap_or_default();
        if !has_jinja(&text) {
            return Ok(text);
        }
        let project = entry.project();
        let find =
            |package: Option<&str>, name: &str| find_doc(&self.docs, self.projects, &project.name, package, name);
        let only_name = || text.split(['\'', '"']).nth(1);
        if let Some((id, doc)) = ONLY_DOC.is_match(&text).then(|| find(None, only_name()?)).flatten() {
            extra.insert("doc_blocks".to_owned(), Json::from_iter([&**id]));
            return Ok(doc.block_contents.clone());
        }
        let used = written::sites(&text, "doc").filter_map(|site| {
            let call = Call::read(site.text)?;
            let (package, name) = call.names()?;
            find(package, name).map(|(id, _)| &**id)
        });
        extra.insert("doc_blocks".to_owned(), used.collect());
        self.context_of(project).render_text(&text).map_err(|error| entry.at("description").locate(error))
    }
}
