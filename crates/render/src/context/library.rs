//! Every macro of a project, of its packages and of ours, and dbt's rules for which one a name means.

use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use foldhash::HashMap;
use siltstone_adapters::Warehouse;
use siltstone_core::manifest::Macro;
use siltstone_core::project::Projects;
use siltstone_core::relation::Quoting;
use siltstone_core::{Diagnostic, NodeId};

use super::{Base, built_in};
use crate::jinja::{self, Source, Template, Value};

/// The namespace of the built-in macros.
pub(super) const BUILT_IN: &str = "dbt";

/// One macro, compiled when it is first called.
#[derive(Debug)]
pub(crate) struct Definition {
    pub id: NodeId,
    pub name: String,
    pub package: Arc<str>,
    pub code: jinja::Macro,
    /// A project's macro has a file, and ours do not.
    pub written: Option<Arc<Macro>>,
}

pub(super) type Package = HashMap<String, Arc<Definition>>;

/// What the templates of a run share.
pub struct Library {
    pub(crate) base: Base,
    pub(crate) projects: Arc<Projects>,
    pub(crate) warehouse: Warehouse,
    pub(super) built_in: Arc<Package>,
    packages: HashMap<Arc<str>, Arc<Package>>,
    templates: RwLock<HashMap<Arc<str>, Template>>,
    /// The first pass has no graph yet, but packages keep their state in one.
    pub(super) empty_graph: OnceLock<Value>,
}

impl Library {
    pub fn new<'a>(
        base: &Base,
        projects: &Arc<Projects>,
        warehouse: &Warehouse,
        macros: impl IntoIterator<Item = &'a Arc<Macro>>,
    ) -> Arc<Self> {
        let mut packages = HashMap::<Arc<str>, Package>::default();
        for written in macros {
            let file = projects.file_of(&written.package_name, &written.original_file_path);
            let definition = Definition {
                id: written.unique_id.clone(),
                name: written.name.clone(),
                package: written.package_name.clone(),
                code: jinja::Macro::new(Source::new(file, written.macro_sql.clone()).at_line(written.line)),
                written: Some(written.clone()),
            };
            packages.entry(written.package_name.clone()).or_default().insert(written.name.clone(), definition.into());
        }
        Arc::new(Self {
            base: base.clone(),
            projects: projects.clone(),
            warehouse: warehouse.clone(),
            built_in: built_in::macros(warehouse).into(),
            packages: packages.into_iter().map(|(name, macros)| (name, macros.into())).collect(),
            templates: RwLock::default(),
            empty_graph: OnceLock::new(),
        })
    }

    /// The id of the macro that `name` or `namespace.name` means in the code of `package`.
    pub fn macro_id(&self, package: &str, namespace: Option<&str>, name: &str) -> Option<NodeId> {
        self.find_in(package, namespace, name).map(|found| found.id.clone())
    }

    /// The id of the macro that a call in the code of `package` reaches.
    pub(crate) fn callee(&self, package: &str, call: &jinja::Call) -> Option<NodeId> {
        match call {
            jinja::Call::Named { qualifier, name } => self.macro_id(package, qualifier.as_deref(), name),
            jinja::Call::Dispatch { namespace, name } => self.dispatch_id(package, name, namespace.as_deref()),
        }
    }

    /// The id of the macro that `adapter.dispatch(name, namespace)` gives in the code of `package`.
    pub fn dispatch_id(&self, package: &str, name: &str, namespace: Option<&str>) -> Option<NodeId> {
        self.dispatch(package, name, namespace).map(|found| found.id.clone())
    }

    /// The faults in the root project's macros, called or not. A package's macro is compiled only when it is called.
    pub fn syntax_errors(&self) -> Vec<Diagnostic> {
        use rayon::prelude::*;
        let own: Vec<_> = self.packages.get(self.root()).into_iter().flat_map(|package| package.values()).collect();
        own.par_iter().filter_map(|it| it.code.parameters().err()).map(|error| jinja::diagnostic(&error)).collect()
    }

    /// Whether `name` is one of our macros, and the project replaces neither it nor what it dispatches to.
    pub fn is_built_in(&self, package: &str, name: &str) -> bool {
        self.built_in.contains_key(name) && self.replacement(package, name).is_none()
    }

    /// The project's macro that takes the place of dbt's `name`, as itself or through `dispatch`.
    pub(crate) fn replacement(&self, package: &str, name: &str) -> Option<&Arc<Definition>> {
        let is_written = |found: &&Arc<Definition>| found.written.is_some();
        let direct = self.find(package, name).filter(is_written);
        direct.or_else(|| self.dispatch(package, name, Some(BUILT_IN)).filter(is_written))
    }

    /// What a bare name means: the macro of the package itself, else the root project's, else ours.
    pub(crate) fn find(&self, package: &str, name: &str) -> Option<&Arc<Definition>> {
        self.written(package, name).or_else(|| self.written(self.root(), name)).or_else(|| self.built_in.get(name))
    }

    pub(crate) fn find_in(&self, package: &str, namespace: Option<&str>, name: &str) -> Option<&Arc<Definition>> {
        match namespace {
            Some(namespace) => self.package(namespace)?.get(name),
            None => self.find(package, name),
        }
    }

    /// The macro that a command or a setting names: the root project's, else any package's, else ours.
    pub(crate) fn find_anywhere(&self, name: &str) -> Option<&Arc<Definition>> {
        self.projects.iter().find_map(|project| self.written(&project.name, name)).or_else(|| self.built_in.get(name))
    }

    pub(super) fn written(&self, package: &str, name: &str) -> Option<&Arc<Definition>> {
        self.packages.get(package)?.get(name)
    }

    pub(super) fn package(&self, name: &str) -> Option<&Arc<Package>> {
        if name == BUILT_IN { Some(&self.built_in) } else { self.packages.get(name) }
    }

    /// The macros and the packages that the code of `package` can name bare.
    pub(super) fn names(&self, package: &str) -> impl Iterator<Item = &str> {
        let macros = [package, self.root(), BUILT_IN].map(|name| self.package(name)).into_iter().flatten();
        let packages = self.packages.keys().map(|name| &**name).chain([BUILT_IN]);
        macros.flat_map(|macros| macros.keys()).map(String::as_str).chain(packages)
    }

    /// Every macro of the project and its packages.
    pub(crate) fn all_written(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.packages.values().flat_map(|package| package.values())
    }

    pub(super) fn dispatch(&self, package: &str, name: &str, namespace: Option<&str>) -> Option<&Arc<Definition>> {
        let variants = self.variants(name);
        self.search_order(namespace)
            .into_iter()
            .find_map(|namespace| variants.iter().find_map(|variant| self.find_in(package, namespace, variant)))
    }

    pub(super) fn variants(&self, name: &str) -> [String; 2] {
        [self.warehouse.dialect().name(), "default"].map(|prefix| [prefix, "__", name].concat())
    }

    /// The packages in which `dispatch` looks. `None` stands for the rule of a bare name.
    pub(super) fn search_order<'a>(&'a self, namespace: Option<&'a str>) -> Vec<Option<&'a str>> {
        let Some(namespace) = namespace else { return vec![None] };
        match self.projects.root.search_order(namespace) {
            Some(order @ [_, ..]) => order.iter().map(|package| Some(package.as_str())).collect(),
            _ if namespace == BUILT_IN || self.projects.get(namespace).is_some() => {
                vec![Some(self.root()), Some(namespace)]
            }
            _ => vec![None],
        }
    }

    /// The project's own materialization of this name. A package replaces one of ours only if the project allows it.
    pub(crate) fn materialization(&self, name: &str) -> Option<&Arc<Definition>> {
        let is_guarded = self.built_in.contains_key(&format!("materialization_{name}_default"))
            && self.projects.root.flag("require_explicit_package_overrides_for_builtin_materializations");
        [self.warehouse.dialect().name(), "default"].into_iter().find_map(|adapter| {
            let name = format!("materialization_{name}_{adapter}");
            let found = if is_guarded { self.written(self.root(), &name) } else { self.find_anywhere(&name) };
            found.filter(|found| found.written.is_some())
        })
    }

    /// Says which of the project's overrides our own materializations will not call.
    pub fn check_overrides(&self) -> Result<(), Diagnostic> {
        for name in built_in::not_called() {
            let in_a_package = || self.find_anywhere(name).filter(|_| built_in::SOUGHT_IN_PACKAGES.contains(&name));
            let found = self.replacement(self.root(), name).or_else(in_a_package);
            let Some(written) = found.and_then(|it| it.written.as_ref()) else {
                continue;
            };
            let file = self.projects.file_of(&written.package_name, &written.original_file_path);
            self.base.events.notice(format!(
                "The macro '{}' ({}:{}) overrides dbt's '{name}', which the built-in materializations do not call. \
                 It applies only where a template calls it.",
                written.name,
                file.display(),
                written.line,
            ));
        }
        Ok(())
    }

    /// Text that many nodes render, such as a var or a folder's hook, compiled once.
    pub(crate) fn template(&self, text: &str) -> jinja::Result<Template> {
        if let Some(template) = self.templates.read().unwrap_or_else(PoisonError::into_inner).get(text) {
            return Ok(template.clone());
        }
        let text: Arc<str> = text.into();
        let template = Template::compile(Source::inline(text.clone()))?;
        self.templates.write().unwrap_or_else(PoisonError::into_inner).insert(text, template.clone());
        Ok(template)
    }

    pub(crate) fn root(&self) -> &str {
        &self.projects.root.name
    }

    /// How the project quotes the names that templates make.
    pub(super) fn quoting(&self) -> Quoting {
        self.projects.root.quoting.over(self.warehouse.dialect().capabilities().quoting)
    }
}

impl std::fmt::Debug for Library {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Library").field(&self.root()).finish()
    }
}
