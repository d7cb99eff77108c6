//! `profiles.yml`: which warehouse a run talks to.

use std::path::{Path, PathBuf};

use crate::project::ProjectFile;
use crate::yaml::Step::Key;
use crate::yaml::{Render, Step, YamlFile};
use crate::{Diagnostic, Json, JsonMap, limits, secret};

pub const FILE_NAME: &str = "profiles.yml";

/// What the command line says about the profile.
#[derive(Debug, Clone, Default)]
pub struct ProfileRequest {
    pub profiles_dir: Option<PathBuf>,
    pub profile: Option<String>,
    pub target: Option<String>,
    pub threads: Option<usize>,
}

/// The chosen target of the chosen profile.
#[derive(Clone, Default)]
pub struct Profile {
    pub name: String,
    pub target_name: String,
    pub threads: usize,
    /// The target's `type`, such as `duckdb`.
    pub kind: String,
    /// The rest of the target, rendered. It holds secrets.
    pub settings: JsonMap,
    /// The file that it came from.
    pub path: PathBuf,
    /// Why the password did not render. As in dbt, that stops only a command that connects.
    pub password_error: Option<Diagnostic>,
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profile").field("name", &self.name).field("target", &self.target_name).finish_non_exhaustive()
    }
}

impl ProfileRequest {
    /// Where `profiles.yml` is looked for, in order. dbt knows the first two; the project's root is a last resort.
    fn folders(&self, project_root: &Path) -> Vec<PathBuf> {
        if let Some(folder) = &self.profiles_dir {
            return vec![folder.clone()];
        }
        let home = std::env::home_dir().map(|home| home.join(".dbt"));
        let usual = [std::env::current_dir().ok(), home, Some(project_root.to_owned())];
        itertools::Itertools::unique(usual.into_iter().flatten()).collect()
    }

    /// The flags under `config:` in `profiles.yml`, where older projects keep them. A bad file has none.
    pub fn flags(&self, project_root: &Path) -> JsonMap {
        let file = self.find(project_root).and_then(|path| YamlFile::read(Path::new(""), path)).unwrap_or_default();
        file.entries.get("config").and_then(Json::as_object).cloned().unwrap_or_default()
    }

    /// The `profiles.yml` to read.
    pub fn find(&self, project_root: &Path) -> Result<PathBuf, Diagnostic> {
        let folders = self.folders(project_root);
        folders.iter().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file()).ok_or_else(|| {
            let searched = itertools::join(folders.iter().map(|folder| folder.display()), ", ");
            Diagnostic::runtime(format!("Could not find {FILE_NAME} in {searched}"))
                .hint("Write one there, or name its folder with --profiles-dir or DBT_PROFILES_DIR.")
        })
    }
}

impl Profile {
    /// Reads the profile that `request` or else the project names, and renders only its chosen target.
    pub fn load(project: &ProjectFile, request: &ProfileRequest, render: Render) -> Result<Self, Diagnostic> {
        let name = match &request.profile {
            Some(name) => name.clone(),
            None => project.profile_name(render)?,
        };
        let path = request
            .find(&project.root)
            .map_err(|error| error.note(format!("Could not find profile named '{name}'.")))?;
        // Any line of this file may hold a password, and Jinja's own errors quote parts of what it was given.
        let render = |text: &str| match render(text) {
            Err(_) if !reads_a_variable(text) => Err(Diagnostic::compilation("This value is not valid Jinja.")
                .hint("If it is meant as written, put it in a variable and read it with env_var().")),
            result => result,
        };
        let load = || Self::choose(&YamlFile::read(Path::new(""), &path)?, name, request, &render);
        load().map_err(without_source)
    }

    fn choose(file: &YamlFile, name: String, request: &ProfileRequest, render: Render) -> Result<Self, Diagnostic> {
        let Some(profile) = file.entries.get(&name) else {
            return Err(Diagnostic::runtime(format!("Could not find profile named '{name}'"))
                .in_file(&file.path)
                .hint("Add it, or change `profile:` in dbt_project.yml.")
                .did_you_mean(&name, file.entries.keys().map(String::as_str)));
        };
        let Some(outputs) = profile.get("outputs").and_then(Json::as_object) else {
            let error = Diagnostic::runtime(format!("outputs not specified in profile '{name}'"));
            return Err(file.locate(error.hint("List its targets under `outputs:`."), &[Key(&name)]));
        };
        let target_name = match &request.target {
            Some(target) => target.clone(),
            None => default_target(file, &name, profile, render)?,
        };
        let Some(target) = outputs.get(&target_name) else {
            let valid = itertools::join(outputs.keys().map(|name| format!("\n - {name}")), "");
            let error = Diagnostic::runtime(format!(
                "The profile '{name}' does not have a target named '{target_name}'. \
                 The valid target names for this profile are:{valid}"
            ));
            let error = error.did_you_mean(&target_name, outputs.keys().map(String::as_str));
            return Err(file.locate(error, &[Key(&name), Key("outputs")]));
        };
        let at = [Key(&name), Key("outputs"), Key(&target_name)];
        let invalid = |cause: String, key| file.locate(Diagnostic::runtime(cause), &[&at[..], &[Key(key)]].concat());
        let is_secret = |key| target[key].as_str().is_some_and(|text| text.contains(secret::ENV_PREFIX));
        if ["database", "dbname", "project", "catalog", "path", "schema", "dataset"].into_iter().any(is_secret) {
            secret::extend_to_names();
        }
        let (target, password_error) = render_target(file, target.clone(), &at, render)?;
        let Json::Object(mut settings) = target else {
            return Err(invalid(format!("output '{target_name}' of profile '{name}' is misconfigured"), "")
                .hint("A target is a mapping that starts with `type:`."));
        };
        let Some(Json::String(kind)) = settings.shift_remove("type") else {
            let cause = format!("required field \"type\" not found in profile {name} and target {target_name}");
            return Err(invalid(cause, "type").hint("Name the warehouse, as in `type: duckdb`."));
        };
        let written = settings.shift_remove("threads");
        let threads = request.threads.or_else(|| written.map_or(Some(1), |it| whole_number(&it)));
        let Some(threads @ 1..=limits::THREADS) = threads else {
            return Err(invalid(format!("threads must be a whole number from 1 to {}.", limits::THREADS), "threads"));
        };
        Ok(Self { name, target_name, threads, kind, settings, path: file.path.clone(), password_error })
    }
}

fn default_target(file: &YamlFile, name: &str, profile: &Json, render: Render) -> Result<String, Diagnostic> {
    let mut target = profile.get("target").cloned().unwrap_or_else(|| "default".into());
    file.render(&mut target, &[Key(name), Key("target")], &|_| false, render)?;
    Ok(target.as_str().map_or_else(|| target.to_string(), str::to_owned))
}

/// A password that merely looks like Jinja is taken as written.
fn render_target(
    file: &YamlFile,
    mut target: Json,
    at: &[Step],
    render: Render,
) -> Result<(Json, Option<Diagnostic>), Diagnostic> {
    let is_password = |steps: &[Step]| steps == [Key("password")];
    file.render(&mut target, at, &is_password, render)?;
    let Some(password) = target.get_mut("password") else { return Ok((target, None)) };
    let is_template = password.as_str().is_some_and(reads_a_variable);
    let error = file.render(password, &[at, &[Key("password")]].concat(), &|_| false, render).err();
    Ok((target, error.filter(|_| is_template).map(without_source)))
}

fn reads_a_variable(text: &str) -> bool {
    text.contains("var(")
}

fn without_source(mut error: Diagnostic) -> Diagnostic {
    error.source_line = None;
    error.notes.clear();
    error
}

fn whole_number(value: &Json) -> Option<usize> {
    value.as_u64().map_or_else(|| value.as_str()?.trim().parse().ok(), |number| number.try_into().ok())
}
