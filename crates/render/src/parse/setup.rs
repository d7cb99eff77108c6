//! Loads the profile and the projects, with the Jinja in their files rendered.

use siltstone_adapters::Warehouse;
use siltstone_core::profile::ProfileRequest;
use siltstone_core::project::{LoadOptions, ProjectFile};
use siltstone_core::{Diagnostic, Diagnostics, Events, Invocation, JsonMap, Profile, Project, Projects};

use crate::context::{self, Base, YamlContext};

/// What loading and parsing depend on, besides the files.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub invocation: &'a Invocation,
    pub events: &'a Events,
    pub profile: &'a Profile,
    pub warehouse: &'a Warehouse,
}

impl Setting<'_> {
    pub(super) fn base(&self) -> Base {
        Base::new(self.invocation, self.events).with_target(self.target())
    }

    fn target(&self) -> JsonMap {
        context::target(self.profile, self.warehouse)
    }
}

/// The profile and the target that the command line and the project choose.
pub fn load_profile(
    file: &ProjectFile,
    request: &ProfileRequest,
    invocation: &Invocation,
) -> Result<Profile, Diagnostic> {
    let context = YamlContext::secret(&Base::new(invocation, &Events::default()));
    Profile::load(file, request, &|text| context.render(text))
}

/// The root project alone.
pub fn load_project(file: &ProjectFile, setting: &Setting) -> Result<Project, Diagnostic> {
    load_root(file, setting.invocation, setting.events, setting.target())
}

/// The root project for a command that needs no profile, such as `deps`. The usual fields of its `target` are empty.
pub fn load_project_without_target(
    file: &ProjectFile,
    invocation: &Invocation,
    events: &Events,
) -> Result<Project, Diagnostic> {
    let fields = ["name", "target_name", "profile_name", "type", "database", "schema", "user"];
    load_root(file, invocation, events, fields.into_iter().map(|field| (field.to_owned(), "".into())).collect())
}

/// The root project and its installed packages.
pub fn load_projects(file: &ProjectFile, setting: &Setting) -> Result<Projects, Diagnostics> {
    let root = load_project(file, setting)?;
    // As in dbt, `--vars` do not reach a package's own dbt_project.yml.
    let invocation = Invocation { vars: JsonMap::new(), ..setting.invocation.clone() };
    let context = YamlContext::project(&Setting { invocation: &invocation, ..*setting }.base());
    let render = |text: &str| context.render(text);
    let options = LoadOptions { render: &render, version_check: checks_version(&invocation), events: setting.events };
    Projects::load(root, options)
}

fn load_root(
    file: &ProjectFile,
    invocation: &Invocation,
    events: &Events,
    target: JsonMap,
) -> Result<Project, Diagnostic> {
    let vars = file.file_vars.clone().into_iter().chain(invocation.vars.clone()).collect();
    let base = Base::new(&Invocation { vars, ..invocation.clone() }, events).with_target(target);
    let context = YamlContext::project(&base);
    let render = |text: &str| context.render(text);
    let project =
        Project::load(file, LoadOptions { render: &render, version_check: checks_version(invocation), events })?;
    let flag = invocation.args.get("target_path").and_then(|path| path.as_str());
    Ok(Project { target_path: flag.map_or(project.target_path, Into::into), ..project })
}

fn checks_version(invocation: &Invocation) -> bool {
    invocation.args.get("version_check").is_none_or(|flag| flag != false)
}
