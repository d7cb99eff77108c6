//! What the Jinja in a YAML file sees. It has no macros and no warehouse.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use siltstone_core::manifest::Doc;
use siltstone_core::project::Projects;
use siltstone_core::{Diagnostic, Json, NodeId, secret};

use super::base::{self, Base};
use super::vars::{Var, Vars};
use crate::jinja::{self, Args, Object, Result, Source, Value, fail, function, raise};

/// The context of one kind of YAML file. Clones are cheap.
#[derive(Debug, Clone)]
pub struct YamlContext(Arc<Names>);

#[derive(Debug, Clone)]
struct Names {
    base: Base,
    file: File,
    docs: Option<Arc<IndexMap<NodeId, Doc>>>,
}

#[derive(Debug, Clone)]
enum File {
    /// One that may read secrets.
    Secret,
    Project,
    Properties {
        projects: Arc<Projects>,
        package: Arc<str>,
    },
}

impl YamlContext {
    /// For `profiles.yml` and `packages.yml`, the only files that may read `DBT_ENV_SECRET_` variables.
    pub fn secret(base: &Base) -> Self {
        Self::new(base, File::Secret)
    }

    /// For `dbt_project.yml` and `selectors.yml`, whose only vars are those of `--vars`.
    pub fn project(base: &Base) -> Self {
        Self::new(base, File::Project)
    }

    /// For the properties files of `package`.
    pub fn properties(base: &Base, projects: &Arc<Projects>, package: &str) -> Self {
        Self::new(base, File::Properties { projects: projects.clone(), package: package.into() })
    }

    /// The same with `doc()`, for descriptions. `docs` has each block under its id, `doc.<package>.<name>`.
    #[must_use]
    pub fn with_docs(&self, docs: &Arc<IndexMap<NodeId, Doc>>) -> Self {
        Self(Arc::new(Names { docs: Some(docs.clone()), ..Names::clone(&self.0) }))
    }

    fn new(base: &Base, file: File) -> Self {
        Self(Arc::new(Names { base: base.clone(), file, docs: None }))
    }

    /// The value that a string stands for: a lone expression keeps its type.
    pub fn render(&self, text: &str) -> std::result::Result<Json, Diagnostic> {
        if !jinja::has_jinja(text) {
            return Ok(text.into());
        }
        let value = jinja::render_native(Source::inline(text), &self.globals());
        match value.and_then(|value| jinja::to_json(&value)).map_err(|error| jinja::diagnostic(&error))? {
            Json::String(text) if matches!(self.0.file, File::Secret) => reveal(text).map(Json::from),
            other => Ok(other),
        }
    }

    /// The text that a string stands for.
    pub fn render_text(&self, text: &str) -> std::result::Result<String, Diagnostic> {
        let text = jinja::render(text, &self.globals()).map_err(|error| jinja::diagnostic(&error))?;
        if matches!(self.0.file, File::Secret) { reveal(text) } else { Ok(text) }
    }

    fn globals(&self) -> Value {
        Value::from_dyn_object(self.0.clone())
    }
}

impl Object for Names {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        match (name, &self.file) {
            ("context" | "builtins", _) => Some(Value::from_dyn_object(self.clone())),
            ("var", _) => Some(Value::from_object(Var(self.clone()))),
            ("env_var", File::Secret) => Some(function("env_var", |_, args| base::env_var(args, conceal))),
            ("project_name", File::Properties { projects, .. }) => Some(projects.root.name.clone().into()),
            ("doc", File::Properties { projects, package }) => {
                let (docs, projects, package) = (self.docs.clone()?, projects.clone(), package.clone());
                Some(function("doc", move |_, args| doc(&docs, &projects, &package, args)))
            }
            _ => self.base.lookup(name, || self.base.events.clone()),
        }
    }
}

impl Vars for Names {
    fn find(&self, name: &str) -> Option<&Json> {
        self.base.invocation.vars.get(name).or_else(|| match &self.file {
            File::Properties { projects, package } => projects.var(package, name),
            File::Secret | File::Project => None,
        })
    }

    fn expand(self: &Arc<Self>, text: &str) -> Result<String> {
        match self.file {
            // Such a var may hold a `ref()`, which only SQL can resolve.
            File::Properties { .. } => Ok(text.to_owned()),
            File::Secret | File::Project => jinja::render(text, &Value::from_dyn_object(self.clone())),
        }
    }

    fn are_required(&self) -> bool {
        // These commands read only a few paths from the project, and must work before vars are known.
        !(matches!(self.file, File::Project) && matches!(&*self.base.invocation.which, "deps" | "clean"))
    }
}

/// The docs block that `doc()` means in `package`: the `named` package's, or else the root project's, its own, or any.
pub(crate) fn find_doc<'d>(
    docs: &'d IndexMap<NodeId, Doc>,
    projects: &Projects,
    package: &str,
    named: Option<&str>,
    name: &str,
) -> Option<(&'d NodeId, &'d Doc)> {
    let of = |package: &str| docs.get_key_value(&*["doc", package, name].join("."));
    let mut usual = [&projects.root.name, package].into_iter().chain(projects.packages.iter().map(|it| &*it.name));
    named.map_or_else(|| usual.find_map(of), of)
}

/// `doc(name)` or `doc(package, name)`.
fn doc(docs: &IndexMap<NodeId, Doc>, projects: &Projects, package: &str, args: &[Value]) -> Result<Value> {
    let words: Option<Vec<&str>> = Args::new(args).positional.iter().map(Value::as_str).collect();
    let (named, name) = match words.as_deref() {
        Some(&[name]) => (None, name),
        Some(&[package, name]) => (Some(package), name),
        _ => return Err(fail("doc() takes the name of a docs block, or a package and a name")),
    };
    let found = find_doc(docs, projects, package, named, name);
    found.map(|(_, doc)| doc.block_contents.as_str().into()).ok_or_else(|| {
        let cause = format!("Documentation depends on doc '{name}' which was not found");
        raise(Diagnostic::compilation(cause).did_you_mean(name, docs.values().map(|doc| &*doc.name)))
    })
}

/// Marks where a secret goes. Jinja sees only the mark, so no filter can turn a secret into text that we would not mask.
const MARK: &str = "$$secret$$";

fn conceal(name: &str) -> Result<Option<Value>> {
    Ok(std::env::var_os(name).map(|_| format!("{MARK}{name}{MARK}").into()))
}

fn reveal(text: String) -> std::result::Result<String, Diagnostic> {
    if !text.to_lowercase().contains(MARK) {
        return Ok(text);
    }
    let secrets: HashMap<_, _> = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
        .filter(|(name, _)| name.starts_with(secret::ENV_PREFIX))
        .collect();
    let pieces = text.split(MARK).enumerate().map(|(index, piece)| match index % 2 {
        0 => Some(piece).filter(|piece| !piece.to_lowercase().contains(MARK)),
        _ => secrets.get(piece).map(String::as_str),
    });
    pieces.collect::<Option<String>>().ok_or_else(|| {
        Diagnostic::parsing("A secret env var cannot be changed by a filter")
            .hint("Store it in the form in which it is needed.")
    })
}
