//! The nodes that are code: each is read and rendered once, to see what it refers to and what it sets.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;
use siltstone_core::config::merge_calls;
use siltstone_core::discover::{FileKind, SourceFile};
use siltstone_core::files::line_after;
use siltstone_core::node::{Checksum, Function, Language, Model, NodeKind};
use siltstone_core::{Diagnostic, Json, JsonMap, Node, Project, project};

use super::configure::Layers;
use super::written::{self, Call};
use super::{Entry, Parser, python};
use crate::context::Seen;
use crate::jinja::{self, BlockKind};

/// The name of the node that holds the query of `--inline`.
pub const INLINE_NAME: &str = "inline_query";

/// A node whose properties and final settings are still to come.
pub(super) struct Draft {
    pub node: Node,
    pub inline: Inline,
}

/// What a node's own `config()` calls set.
#[derive(Default)]
pub(super) struct Inline {
    pub rendered: JsonMap,
    /// Where that differs from `rendered`.
    pub written: Option<JsonMap>,
}

/// The package, the folders of `path`, then `names`.
pub(super) fn fqn<'n>(project: &'n Project, path: &'n Path, names: impl IntoIterator<Item = &'n str>) -> Vec<String> {
    let folders = path.parent().into_iter().flatten().filter_map(|folder| folder.to_str());
    [&*project.name].into_iter().chain(folders).chain(names).map(str::to_owned).collect()
}

/// dbt's checksum of a file, which a change of spacing leaves alone.
fn checksum(text: &str) -> Checksum {
    Checksum::sha256(text.split_whitespace().join(" "))
}

/// Notes what a template refers to.
pub(super) fn record(node: &mut Node, seen: Seen) {
    node.refs.extend(seen.refs);
    node.sources.extend(seen.sources);
    for id in seen.macros {
        if !node.depends_on.macros.contains(&id) {
            node.depends_on.macros.push(id);
        }
    }
    for (field, calls) in [("metrics", seen.metrics), ("functions", seen.functions)] {
        if !calls.is_empty()
            && let Json::Array(known) = node.extra.entry(field).or_insert(Json::Array(Vec::new()))
        {
            known.extend(calls.into_iter().map(Json::from));
        }
    }
}

/// Notes the `ref()` or `source()` call that an entry holds as text.
pub(super) fn record_call(node: &mut Node, call: &str) -> Result<(), Diagnostic> {
    let read = Call::read(call);
    match (read.as_ref().and_then(Call::as_ref_call), read.as_ref().and_then(Call::as_source_call)) {
        (Some(wanted), _) => node.refs.push(wanted),
        (_, Some(table)) => node.sources.push(table),
        (None, None) => {
            let error = Diagnostic::parsing(format!("Invalid 'ref' or 'source' syntax: {call}"));
            return Err(error.hint("Write ref('model') or source('source', 'table'), with no braces."));
        }
    }
    Ok(())
}

impl Parser<'_> {
    /// A node whose code fails is kept, so that what refers to it does not fail as well.
    pub(super) fn drafts(&self, inline: Option<&str>) -> Vec<Draft> {
        let mut drafts: Vec<Draft> =
            self.files.par_iter().flat_map_iter(|file| self.nodes_in(file)).map(|node| self.draft(node)).collect();
        drafts.extend(self.entries("snapshots").iter().filter(|it| it.has("relation")).filter_map(|entry| {
            Some(Draft { node: self.findings.keep(yaml_snapshot(entry))?, inline: Inline::default() })
        }));
        let query = inline.map(|sql| inline_query(&self.projects.root, sql));
        drafts.extend(self.projects.iter().flat_map(operations).chain(query).map(|node| self.draft(node)));
        drafts
    }

    fn nodes_in(&self, file: &SourceFile) -> Vec<Node> {
        let model = |language| NodeKind::Model(Box::new(Model { language, ..Model::default() }));
        let (kind, path) = match file.kind {
            FileKind::Model => (model(Language::Sql), file.path.clone()),
            FileKind::PythonModel => (model(Language::Python), file.path.clone()),
            FileKind::SingularTest => (NodeKind::SingularTest, file.path.with_file_name(format!("{}.sql", file.name))),
            FileKind::Analysis if self.projects.root.flag("require_corrected_analysis_fqns") => {
                (NodeKind::Analysis, file.path.clone())
            }
            FileKind::Analysis => (NodeKind::Analysis, Path::new("analysis").join(&file.path)),
            FileKind::Function => (function(file), file.path.clone()),
            FileKind::Seed => return vec![self.seed(file)],
            FileKind::Snapshot => return self.findings.keep(snapshots(file)).unwrap_or_default(),
            _ => return Vec::new(),
        };
        let text = self.findings.keep(file.read()).unwrap_or_default();
        let code = text.trim_start();
        vec![Node {
            raw_code: code.trim_end().into(),
            line: Some(line_after(&text[..text.len() - code.len()])),
            checksum: checksum(code),
            ..file_node(file, kind, &file.name, path)
        }]
    }

    /// Like dbt, we hash only a small seed. A large one is known by its path.
    fn seed(&self, file: &SourceFile) -> Node {
        let limit = self.projects.root.flags.get("maximum_seed_size_mib").and_then(Json::as_u64).unwrap_or(1) << 20;
        let path = file.absolute_path();
        let is_small = fs::metadata(&path).is_ok_and(|it| limit == 0 || it.len() <= limit);
        let checksum = match is_small.then(|| fs::read(&path).ok()).flatten().map(String::from_utf8) {
            Some(Ok(text)) => Checksum::sha256(text.trim().replace("\r\n", "\n").replace('\r', "\n")),
            Some(Err(other_encoding)) => Checksum::sha256(other_encoding.as_bytes()),
            None => Checksum { name: "path".to_owned(), checksum: file.original_file_path.display().to_string() },
        };
        Node {
            checksum,
            ..file_node(file, NodeKind::Seed { root_path: file.project.root.clone() }, &file.name, file.path.clone())
        }
    }

    fn draft(&self, mut node: Node) -> Draft {
        self.place_provisionally(&mut node);
        let inline = self.first_pass(&mut node).map_err(|error| error.about(node.subject()));
        Draft { inline: self.findings.keep(inline).unwrap_or_default(), node }
    }

    fn first_pass(&self, node: &mut Node) -> Result<Inline, Diagnostic> {
        let is_python = node.as_model().is_some_and(|model| model.language == Language::Python);
        let mut seen = if is_python {
            python::scan(&node.raw_code).map_err(|(offset, error)| self.locate_in_code(node, error, Some(offset)))?
        } else if jinja::has_jinja(&node.raw_code) {
            node.config = self.merged_config(node, &Layers::default());
            self.library.first_pass(node).map_err(|error| self.locate_in_entry(node, error))?
        } else {
            return Ok(Inline::default());
        };
        let calls = std::mem::take(&mut seen.configs);
        // dbt keeps only the first call as written, unless the template is so plain that it is read without Jinja.
        let written = match calls.len() {
            _ if is_python => None,
            0 => None,
            2.. if seen.macros.is_empty() && !node.raw_code.contains("{%") => {
                Some(calls.iter().flatten().map(|(key, value)| (key.clone(), value.clone())).collect())
            }
            _ => written::sites(&node.raw_code, "config")
                .next()
                .and_then(|site| Call::read(site.text))
                .map(|call| call.kwargs),
        };
        record(node, seen);
        let rendered = merged(calls).map_err(|error| self.locate_in_code(node, error, node.raw_code.find("config")))?;
        Ok(Inline { rendered, written: written.filter(|kwargs| !kwargs.is_empty()) })
    }
}

/// Several `config()` calls as one.
pub(super) fn merged(calls: Vec<JsonMap>) -> Result<JsonMap, Diagnostic> {
    let mut merged = JsonMap::new();
    for mut call in calls {
        for (old, new) in [("pre_hook", "pre-hook"), ("post_hook", "post-hook")] {
            if call.shift_remove(old).and_then(|hooks| call.insert(new.to_owned(), hooks)).is_some() {
                return Err(Diagnostic::compilation(format!(
                    "Invalid config, has conflicting keys \"{old}\" and \"{new}\""
                )));
            }
        }
        merge_calls(&mut merged, call);
    }
    Ok(merged)
}

fn function(file: &SourceFile) -> NodeKind {
    let language = match file.path.extension().and_then(|it| it.to_str()) {
        Some("py") => Language::Python,
        Some("js") => Language::Javascript,
        _ => Language::Sql,
    };
    NodeKind::Function(Box::new(Function { language, ..Function::default() }))
}

fn file_node(file: &SourceFile, kind: NodeKind, name: &str, path: PathBuf) -> Node {
    Node {
        fqn: fqn(file.project, &path, [name]),
        path,
        original_file_path: file.original_file_path.clone(),
        ..Node::new(kind, &file.project.name, name)
    }
}

fn snapshots(file: &SourceFile) -> Result<Vec<Node>, Diagnostic> {
    let text = file.read()?;
    let blocks = jinja::blocks(&file.shown_path(), &text, &[BlockKind::Snapshot])?;
    let nodes = blocks.into_iter().map(|block| Node {
        fqn: fqn(file.project, &file.path, [&file.name, block.name]),
        raw_code: block.body.into(),
        line: Some(block.body_line),
        checksum: checksum(&text),
        ..file_node(file, NodeKind::Snapshot, block.name, file.path.clone())
    });
    Ok(nodes.collect())
}

fn yaml_snapshot(entry: &Entry) -> Result<Node, Diagnostic> {
    let (name, relation): (_, &str) = (entry.name()?, entry.require("relation")?);
    let mut node = Node {
        path: format!("{name}.sql").into(),
        raw_code: format!("select * from {{{{ {relation} }}}}").into(),
        checksum: checksum(&entry.file.yaml.text),
        ..entry.node(NodeKind::Snapshot, &name)
    };
    record_call(&mut node, relation).map_err(|error| entry.at("relation").locate(error))?;
    Ok(node)
}

fn operations(project: &Project) -> impl Iterator<Item = Node> {
    use siltstone_core::yaml::Step::{Index, Key};
    let moments = [("on-run-start", &project.on_run_start), ("on-run-end", &project.on_run_end)];
    moments.into_iter().flat_map(move |(moment, hooks)| {
        hooks.iter().enumerate().map(move |(index, sql)| {
            let name = format!("{}-{moment}-{index}", project.name);
            let path = PathBuf::from(format!("hooks/{name}.sql"));
            Node {
                fqn: fqn(project, &path, [&*name]),
                path,
                original_file_path: Path::new(".").join(project::FILE_NAME),
                raw_code: sql.as_str().into(),
                checksum: checksum(&project.file.text),
                tags: vec![moment.to_owned()],
                entry: vec![Key(moment), Index(index)],
                ..Node::new(NodeKind::Operation { index }, &project.name, &name)
            }
        })
    })
}

fn inline_query(project: &Project, sql: &str) -> Node {
    Node {
        path: INLINE_NAME.into(),
        original_file_path: "--inline".into(),
        raw_code: sql.into(),
        line: Some(1),
        checksum: checksum(sql),
        ..Node::new(NodeKind::SqlOperation, &project.name, INLINE_NAME)
    }
}
