//! A place in a properties file, with typed ways to read what is there.

use std::fmt::Display;
use std::path::Path;

use serde::Deserialize;
use siltstone_core::node::{NodeKind, version_text};
use siltstone_core::yaml::{Step, describe};
use siltstone_core::{Diagnostic, Json, JsonMap, Node, Project};

use super::PropertiesFile;
use crate::parse::code::fqn;

type Result<T> = std::result::Result<T, Diagnostic>;

/// A value in a properties file. A key that is absent reads as `null`.
#[derive(Clone)]
pub(in crate::parse) struct Entry<'a> {
    pub file: &'a PropertiesFile<'a>,
    pub steps: Vec<Step<'static>>,
    pub value: &'a Json,
}

impl<'a> Entry<'a> {
    pub fn project(&self) -> &'a Project {
        self.file.source.project
    }

    pub fn original_file_path(&self) -> &'a Path {
        &self.file.source.original_file_path
    }

    /// The file, as `patch_path` spells it.
    pub fn file_id(&self) -> String {
        format!("{}://{}", self.project().name, self.original_file_path().display())
    }

    /// `file:line`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file.yaml.path.display(), self.file.yaml.line_of(&self.steps))
    }

    pub fn locate(&self, error: Diagnostic) -> Diagnostic {
        self.file.yaml.locate(error, &self.steps)
    }

    pub fn error(&self, cause: impl Display) -> Diagnostic {
        self.locate(Diagnostic::parsing(cause))
    }

    fn below(&self, step: Step<'static>, value: &'a Json) -> Self {
        Self { file: self.file, steps: [&self.steps[..], &[step]].concat(), value }
    }

    pub fn at(&self, key: &'static str) -> Self {
        self.below(Step::Key(key), &self.value[key])
    }

    pub fn has(&self, key: &str) -> bool {
        !self.value[key].is_null()
    }

    /// A key's value before its Jinja was rendered.
    pub fn written(&self, key: &str) -> &'a Json {
        let kept = self.steps.iter().try_fold(&self.file.written, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        });
        &kept.unwrap_or(self.value)[key]
    }

    pub fn decode<T: Deserialize<'a>>(&self) -> Result<T> {
        self.file.yaml.decode(self.value, &self.steps)
    }

    pub fn get<T: Deserialize<'a>>(&self, key: &'static str) -> Result<Option<T>> {
        if self.has(key) { self.at(key).decode() } else { Ok(None) }
    }

    pub fn require<T: Deserialize<'a>>(&self, key: &'static str) -> Result<T> {
        self.get(key)?.ok_or_else(|| self.lacks(key))
    }

    pub fn lacks(&self, key: &str) -> Diagnostic {
        let keys = self.value.as_object().into_iter().flat_map(JsonMap::keys).map(String::as_str);
        let error = self.error(format!("This entry needs a `{key}`."));
        match siltstone_core::diagnostic::nearest(key, keys).filter(|near| *near != key) {
            Some(near) => error.hint(format!("Is `{near}` meant to be `{key}`?")),
            None => error,
        }
    }

    /// Text, which a number may stand for, as in `name: 2024`.
    pub fn text(&self, key: &'static str) -> Result<Option<String>> {
        match &self.value[key] {
            number @ Json::Number(_) => Ok(Some(version_text(number))),
            _ => self.get(key),
        }
    }

    pub fn name(&self) -> Result<String> {
        self.text("name")?.ok_or_else(|| self.lacks("name"))
    }

    pub fn map(&self, key: &'static str) -> Result<JsonMap> {
        Ok(self.get(key)?.unwrap_or_default())
    }

    /// A list of strings, which one string may stand for.
    pub fn texts(&self, key: &'static str) -> Result<Vec<String>> {
        match &self.value[key] {
            Json::String(one) => Ok(vec![one.clone()]),
            _ => Ok(self.get(key)?.unwrap_or_default()),
        }
    }

    pub fn list(&self, key: &'static str) -> Result<Vec<Self>> {
        match &self.value[key] {
            Json::Null => Ok(Vec::new()),
            Json::Array(items) => {
                let list = self.at(key);
                Ok(items.iter().enumerate().map(|(index, item)| list.below(Step::Index(index), item)).collect())
            }
            other => Err(self
                .at(key)
                .error(format!("The value of '{key}' is not a list: it holds {}.", describe(other)))
                .hint("Start each of its entries with `- `.")),
        }
    }

    /// A list of mappings.
    pub fn mappings(&self, key: &'static str) -> Result<Vec<Self>> {
        let items = self.list(key)?;
        match items.iter().find(|item| !item.value.is_object()) {
            Some(item) => Err(item
                .error(format!("An entry of '{key}' must be a mapping, but this one holds {}.", describe(item.value)))
                .hint("Write it as `- name: ...`.")),
            None => Ok(items),
        }
    }

    /// Its data tests, under either spelling.
    pub fn tests(&self) -> Result<Vec<Self>> {
        let (old, new) = (self.list("tests")?, self.list("data_tests")?);
        if !old.is_empty() && !new.is_empty() {
            return Err(self
                .at("tests")
                .error("Invalid test config: cannot have both 'tests' and 'data_tests' defined"));
        }
        Ok(if old.is_empty() { new } else { old })
    }

    /// A copy of the fields that `defaults` names, with its values for those that are absent.
    pub fn fields(&self, defaults: Json) -> JsonMap {
        let Json::Object(mut fields) = defaults else { return JsonMap::new() };
        fields.iter_mut().filter(|(key, _)| self.has(key)).for_each(|(key, value)| value.clone_from(&self.value[key]));
        fields
    }

    /// A node that this entry defines.
    pub fn node(&self, kind: NodeKind, name: &str) -> Node {
        let source = self.file.source;
        Node {
            fqn: fqn(source.project, &source.path, [name]),
            path: source.path.clone(),
            original_file_path: source.original_file_path.clone(),
            entry: self.steps.clone(),
            ..Node::new(kind, &source.project.name, name)
        }
    }
}
