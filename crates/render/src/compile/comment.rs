//! `query-comment`: the text that goes with every statement, to tell a warehouse's log where it came from.

use std::sync::Arc;

use siltstone_adapters::session::QueryComment;
use siltstone_core::node::NodeKind;
use siltstone_core::{DBT_VERSION, Diagnostic, Json, Node};

use crate::context::{Library, Pass, Scope, node_record};
use crate::jinja::{self, Macro, Source, Value};

pub(super) struct Comment {
    library: Arc<Library>,
    /// The project's own, which may `return` its text.
    template: Option<Macro>,
}

impl Comment {
    pub fn new(library: &Arc<Library>) -> Self {
        let template = library.projects.root.query_comment.comment.as_ref().map(|text| {
            Macro::new(Source::inline(format!(
                "{{% macro query_comment(connection_name, node) %}}{text}{{% endmacro %}}"
            )))
        });
        Self { library: library.clone(), template }
    }

    pub fn render(&self, connection: &str, node: Option<&Arc<Node>>) -> Result<Option<QueryComment>, Diagnostic> {
        let text = match &self.template {
            Some(template) => self.custom(template, connection, node)?,
            None => self.standard(connection, node.is_some()),
        };
        if text.contains("*/") && self.template.is_some() {
            return Err(Diagnostic::runtime(format!("query comment contains illegal value \"*/\": {text}")));
        }
        let settings = &self.library.projects.root.query_comment;
        let append = settings.append.unwrap_or(self.library.warehouse.dialect().capabilities().appends_comment);
        Ok(Some(QueryComment { text, append, is_label: settings.job_label })
            .filter(|comment| !comment.text.trim().is_empty()))
    }

    fn custom(&self, template: &Macro, connection: &str, node: Option<&Arc<Node>>) -> Result<String, Diagnostic> {
        let root = &self.library.projects.root.name;
        let subject = node.cloned().unwrap_or_else(|| Node::new(NodeKind::SqlOperation, root, connection).into());
        let scope = Scope::new(&self.library, subject, root.clone(), Pass::Naming);
        let text = template.call(&scope.globals(), &[connection.into(), Value::from(node.map(node_record))]);
        let text = text.and_then(|text| super::returned_text(&text));
        text.map_err(|error| jinja::diagnostic(&error).about("query-comment").in_file("dbt_project.yml"))
    }

    /// dbt's own comment, which tools that read a warehouse's history know how to parse.
    fn standard(&self, connection: &str, is_node: bool) -> String {
        let target =
            |field| self.library.base.target.as_ref().and_then(|target| target.get(field)).unwrap_or(&Json::Null);
        format!(
            r#"{{"app": "dbt", "dbt_version": "{DBT_VERSION}", "profile_name": {}, "target_name": {}, "{}": {}}}"#,
            target("profile_name"),
            target("target_name"),
            if is_node { "node_id" } else { "connection_name" },
            Json::from(connection),
        )
    }
}
