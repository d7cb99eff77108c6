//! Renders and checks `dbt_project.yml` and `selectors.yml`.

use std::path::{Component, Path, PathBuf};

use serde::de::DeserializeOwned;

use super::{Paths, Project, ProjectFile, QueryComment};
use crate::diagnostic::nearest;
use crate::version::Bound;
use crate::yaml::Step::{Index, Key};
use crate::yaml::{Render, Step, YamlFile};
use crate::{DBT_VERSION, Diagnostic, Events, Json, JsonMap, Warning};

/// The sections that hold folder configs.
const SECTIONS: &str = "models seeds snapshots analyses sources tests data_tests unit_tests metrics semantic-models \
    saved-queries exposures functions";

/// The other keys that the file may have.
const KEYS: &str = "name version config-version profile project-root model-paths source-paths seed-paths data-paths \
    macro-paths test-paths analysis-paths snapshot-paths function-paths osi-paths docs-paths asset-paths target-path \
    log-path packages-install-path clean-targets quoting on-run-start on-run-end require-dbt-version dispatch vars \
    packages query-comment restrict-access dbt-cloud flags info_schema check-paths checks";

/// Names that templates already use, which a project's macros would hide.
const RESERVED_NAMES: &str = "_sql_results adapter api column config context database dbt env env_var exceptions \
    execute flags fromjson fromyaml graph invocation_id load_agate_table load_result log model modules post_hooks \
    pre_hooks ref render return run_started_at schema source sql sql_now store_result store_raw_result target this \
    tojson toyaml try_or_compiler_error var write";

/// How to load a project.
#[derive(Clone, Copy)]
pub struct LoadOptions<'a> {
    pub render: Render<'a>,
    /// Whether `require-dbt-version` is enforced.
    pub version_check: bool,
    pub events: &'a Events,
}

impl Project {
    /// Renders a project's file and reads its settings.
    pub fn load(file: &ProjectFile, options: LoadOptions) -> Result<Self, Diagnostic> {
        let yaml = &file.yaml;
        let mut rendered = Json::Object(yaml.entries.clone());
        yaml.render(&mut rendered, &[], &is_late, options.render)?;
        let settings = Settings { yaml, values: &rendered, events: options.events };
        let name = settings.name()?;
        if options.version_check {
            settings.check_version(&name)?;
        }
        settings.check_keys(file.location.as_os_str().is_empty())?;
        Ok(Self {
            name: name.into(),
            root: file.root.clone(),
            location: file.location.clone(),
            paths: settings.paths()?,
            target_path: settings.get("target-path")?.unwrap_or_else(|| "target".into()),
            packages_install_path: settings.get("packages-install-path")?.unwrap_or_else(|| "dbt_packages".into()),
            clean_targets: settings.list("clean-targets")?,
            vars: settings.vars(&file.file_vars)?,
            dispatch: settings.get("dispatch")?.unwrap_or_default(),
            quoting: settings.get("quoting")?.unwrap_or_default(),
            query_comment: settings.query_comment()?,
            on_run_start: settings.list("on-run-start")?.unwrap_or_default(),
            on_run_end: settings.list("on-run-end")?.unwrap_or_default(),
            restrict_access: settings.get("restrict-access")?.unwrap_or_default(),
            flags: settings.get("flags")?.unwrap_or_default(),
            selectors: if file.location.as_os_str().is_empty() {
                selectors(&file.root, options.render)?
            } else {
                JsonMap::new()
            },
            rendered: yaml.decode(&rendered, &[])?,
            file: yaml.clone(),
        })
    }
}

/// Hooks, vars and the query comment are rendered where they are used.
fn is_late(steps: &[Step]) -> bool {
    const HOOKS: [&str; 4] = ["pre-hook", "post-hook", "pre_hook", "post_hook"];
    let is_hook = |step: &Step| matches!(step, Key(key) if HOOKS.contains(&key.trim_start_matches(['+', ' '])));
    match steps {
        [Key("on-run-start" | "on-run-end" | "query-comment" | "vars"), ..] => true,
        [Key("models" | "seeds" | "snapshots" | "tests" | "data_tests"), below @ ..] => below.iter().any(is_hook),
        _ => false,
    }
}

struct Settings<'a> {
    yaml: &'a YamlFile,
    values: &'a Json,
    events: &'a Events,
}

impl Settings<'_> {
    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Diagnostic> {
        self.yaml.decode(&self.values[key], &[Key(key)])
    }

    /// A list, which one string may stand for.
    fn list<T: DeserializeOwned>(&self, key: &str) -> Result<Option<Vec<T>>, Diagnostic> {
        if self.values[key].is_string() { Ok(self.get(key)?.map(|one| vec![one])) } else { self.get(key) }
    }

    fn invalid(&self, key: &str, cause: impl std::fmt::Display) -> Diagnostic {
        self.yaml.locate(Diagnostic::runtime(cause), &[Key(key)])
    }

    fn name(&self) -> Result<String, Diagnostic> {
        let name: String = self.get("name")?.ok_or_else(|| {
            self.invalid("name", "Required \"name\" field not present in project").hint("Add `name: my_project`.")
        })?;
        let is_word = name.chars().all(|it| it == '_' || it.is_alphanumeric());
        if !is_word || name.chars().next().is_none_or(char::is_numeric) {
            return Err(self
                .invalid("name", format!("Invalid project name: '{name}'"))
                .hint("Use letters, digits and underscores, and do not start with a digit."));
        }
        if RESERVED_NAMES.split_whitespace().any(|word| word == name) {
            return Err(self.invalid("name", format!("Invalid project name: {name} is a reserved word")));
        }
        Ok(name)
    }

    fn check_version(&self, name: &str) -> Result<(), Diagnostic> {
        const KEY: &str = "require-dbt-version";
        let bounds: Vec<String> = self.list(KEY)?.unwrap_or_default();
        for bound in bounds.iter().flat_map(|bound| bound.split(',')) {
            let unreadable =
                || self.invalid(KEY, format!("'{bound}' is not a version bound")).hint("Write it like \">=1.8.0\".");
            if !Bound::parse(bound).ok_or_else(unreadable)?.admits_us() {
                let cause = format!(
                    "This version of dbt is not supported with the '{name}' package.\n\
                     It requires dbt {}, and we follow dbt {DBT_VERSION}.",
                    bounds.join(", ")
                );
                return Err(self.invalid(KEY, cause).hint("Use another version of it, or pass --no-version-check."));
            }
        }
        Ok(())
    }

    /// Unknown keys are legal, and hold anchors in real projects. One that is nearly a known key gets a notice.
    fn check_keys(&self, is_root: bool) -> Result<(), Diagnostic> {
        for section in SECTIONS.split_whitespace() {
            self.get::<JsonMap>(section)?;
        }
        if ["tests", "data_tests"].iter().all(|key| self.values[key].as_object().is_some_and(|it| !it.is_empty())) {
            return Err(
                self.invalid("tests", "Invalid project config: cannot have both 'tests' and 'data_tests' defined")
            );
        }
        let known = || KEYS.split_whitespace().chain(SECTIONS.split_whitespace());
        for key in self.yaml.entries.keys().filter(|key| is_root && !known().any(|known| known == *key)) {
            if let Some(meant) = nearest(key, known()) {
                let (file, line) = (self.yaml.path.display(), self.yaml.line_of(&[Key(key)]));
                self.events.notice(format!("{file}:{line}: '{key}' means nothing to dbt. Did you mean '{meant}'?"));
            }
        }
        Ok(())
    }

    fn paths(&self) -> Result<Paths, Diagnostic> {
        let folders = |key: &str, default: &[&str]| -> Result<Vec<PathBuf>, Diagnostic> {
            let written: Vec<PathBuf> = self.list(key)?.unwrap_or_else(|| default.iter().map(PathBuf::from).collect());
            Ok(itertools::Itertools::unique(written.iter().map(|path| tidy(path))).collect())
        };
        let mut paths = Paths {
            models: folders(
                self.renamed("source-paths", "model-paths", Warning::ConfigSourcePathDeprecation)?,
                &["models"],
            )?,
            seeds: folders(self.renamed("data-paths", "seed-paths", Warning::ConfigDataPathDeprecation)?, &["seeds"])?,
            snapshots: folders("snapshot-paths", &["snapshots"])?,
            analyses: folders("analysis-paths", &["analyses"])?,
            macros: folders("macro-paths", &["macros"])?,
            tests: folders("test-paths", &["tests"])?,
            functions: folders("function-paths", &["functions"])?,
            docs: folders("docs-paths", &[])?,
            assets: folders("asset-paths", &[])?,
        };
        if self.values["docs-paths"].is_null() {
            paths.docs = paths.resources().cloned().collect();
        }
        Ok(paths)
    }

    /// Which of a key's two spellings the file uses.
    fn renamed(&self, old: &'static str, new: &'static str, event: Warning) -> Result<&'static str, Diagnostic> {
        match (self.values.get(old), self.values.get(new)) {
            (None, _) => Ok(new),
            (Some(_), Some(_)) => {
                Err(self.invalid(old, format!("{old} and {new} cannot both be defined.")).hint(format!("Keep {new}.")))
            }
            (Some(_), None) => {
                self.events.warn(event, format!("The `{old}` config has been renamed to `{new}`."))?;
                Ok(old)
            }
        }
    }

    fn vars(&self, file_vars: &JsonMap) -> Result<JsonMap, Diagnostic> {
        let own: JsonMap = self.get("vars")?.unwrap_or_default();
        match (own.is_empty(), file_vars.is_empty()) {
            (false, false) => {
                Err(self.invalid("vars", "Variables cannot be defined in both vars.yml and dbt_project.yml."))
            }
            (false, true) => Ok(own),
            (true, _) => Ok(file_vars.clone()),
        }
    }

    fn query_comment(&self) -> Result<QueryComment, Diagnostic> {
        let text = |comment: &str| Ok(QueryComment { comment: Some(comment.to_owned()), ..QueryComment::default() });
        match self.values.get("query-comment") {
            Some(Json::Null) => text(""),
            Some(Json::String(comment)) => text(comment),
            _ => Ok(self.get("query-comment")?.unwrap_or_default()),
        }
    }
}

/// `./models/` as `models`.
fn tidy(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

fn selectors(root: &Path, render: Render) -> Result<JsonMap, Diagnostic> {
    let mut by_name = JsonMap::new();
    let Some(file) = YamlFile::read_optional(root, "selectors.yml")? else { return Ok(by_name) };
    let mut written = file.entries.get("selectors").cloned().unwrap_or_default();
    file.render(&mut written, &[Key("selectors")], &|_| false, render)?;
    let selectors: Option<Vec<JsonMap>> = file.decode(&written, &[Key("selectors")])?;
    for (index, selector) in selectors.into_iter().flatten().enumerate() {
        let invalid = |cause: String| file.locate(Diagnostic::runtime(cause), &[Key("selectors"), Index(index)]);
        let name = selector.get("name").and_then(Json::as_str).filter(|_| selector.contains_key("definition"));
        let name = name.ok_or_else(|| invalid("A selector needs a `name` and a `definition`.".into()))?.to_owned();
        if selector.get("default") == Some(&Json::Bool(true))
            && let Some((other, _)) = by_name.iter().find(|(_, other)| other["default"] == true)
        {
            return Err(invalid(format!("Found multiple selectors with `default: true`: {other} and {name}")));
        }
        by_name.insert(name, selector.into());
    }
    Ok(by_name)
}
