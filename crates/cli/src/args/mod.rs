//! The user's request: flags from the command line, `DBT_*` variables and the project, merged in that order of rank.

mod command;
mod flag;
mod flags;
mod window;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ArgMatches;
use serde::Deserialize;
use siltstone_core::{Diagnostic, Invocation, Json, JsonMap};

pub use self::command::{Command, definition};
use crate::report::{Format, Level};

/// Every flag's value. A flag that the command does not take has its type's default.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Args {
    pub project_dir: Option<PathBuf>,
    pub profiles_dir: Option<PathBuf>,
    pub profile: Option<String>,
    pub target: Option<String>,
    pub target_path: Option<PathBuf>,
    pub vars: JsonMap,
    pub threads: Option<NonZeroUsize>,
    pub fail_fast: bool,
    pub warn_error: bool,
    pub warn_error_options: JsonMap,
    pub write_json: bool,
    pub version_check: bool,

    pub state: Option<PathBuf>,
    pub defer: bool,
    pub defer_state: Option<PathBuf>,
    pub favor_state: bool,
    pub indirect_selection: String,

    pub quiet: bool,
    pub debug: bool,
    pub log_level: Level,
    pub log_format: Format,
    pub log_level_file: Level,
    pub log_format_file: Format,
    pub log_path: Option<PathBuf>,
    pub log_file_max_bytes: u64,
    pub use_colors: Option<bool>,
    pub print: bool,
    pub printer_width: usize,
    pub junit_xml: Option<PathBuf>,

    pub select: Vec<String>,
    pub models: Vec<String>,
    pub exclude: Vec<String>,
    pub selector: Option<String>,
    pub resource_types: Vec<String>,
    pub exclude_resource_types: Vec<String>,

    pub full_refresh: bool,
    pub empty: bool,
    pub sample: Option<String>,
    pub event_time_start: Option<String>,
    pub event_time_end: Option<String>,
    pub store_failures: bool,
    pub show: bool,

    pub test_before_publish: bool,
    pub accept_logic_change: bool,
    pub ledger: bool,
    pub quick_tests: bool,
    pub repair: bool,
    #[serde(rename = "where")]
    pub filter: Option<String>,

    pub inline: Option<String>,
    pub inline_direct: Option<String>,
    pub limit: i64,
    pub output: Option<String>,
    pub output_keys: Vec<String>,
    pub compile: bool,
    pub empty_catalog: bool,
    #[serde(rename = "static")]
    pub static_page: bool,
    pub port: u16,
    pub host: Option<String>,
    pub browser: bool,

    #[serde(rename = "macro")]
    pub macro_name: Option<String>,
    #[serde(rename = "args")]
    pub macro_args: JsonMap,
    pub sql: Option<String>,

    pub upgrade: bool,
    pub lock: bool,
    pub add_package: Option<String>,
    pub source: String,

    pub connection: bool,
    pub config_dir: bool,
    pub project_name: Option<String>,
    pub skip_profile_setup: bool,
    pub shell: Option<String>,
}

impl Args {
    /// The template of `--inline`, `--inline-direct` or `--sql`.
    pub fn inline_query(&self) -> Option<String> {
        let verbatim = |sql: &String| format!("{{{{ {} }}}}", Json::from(sql.as_str()));
        self.inline.clone().or_else(|| self.sql.clone()).or_else(|| self.inline_direct.as_ref().map(verbatim))
    }
}

/// A command and the flags that were set for it, each under its key.
#[derive(Debug, Clone)]
pub struct Request {
    pub command: Command,
    set: JsonMap,
}

impl Request {
    /// Reads the command line and the environment.
    pub fn read(mut matches: &ArgMatches) -> Result<Self, Diagnostic> {
        let mut command = None;
        while let Some((name, inner)) = matches.subcommand() {
            (command, matches) = (Command::named(name), inner);
        }
        let command = command.ok_or_else(|| Diagnostic::runtime("No command was given.").hint("See dbt --help."))?;
        let mut set = JsonMap::new();
        for flag in command.flags() {
            let value = match flag.on_command_line(matches)? {
                None => flag.in_environment()?,
                given => given,
            };
            set.extend(value.map(|value| (flag.key(), value)));
        }
        Ok(Self { command, set })
    }

    /// Fills what is not set yet from the project's `flags:`.
    pub fn add_project_flags(&mut self, project_flags: &JsonMap) -> Result<(), Diagnostic> {
        for flag in self.command.flags() {
            if let Some(value) = flag.in_project(project_flags)? {
                self.set.entry(flag.key()).or_insert(value);
            }
        }
        Ok(())
    }

    /// This request turned into an earlier run's, with that run's flags wherever this one sets none.
    ///
    /// Flags about this machine and this terminal are not carried over.
    pub fn repeating(&self, command: Command, earlier: &JsonMap) -> Self {
        const LOCAL: [&str; 5] = ["project-dir", "profiles-dir", "target-path", "warn-error", "state"];
        let is_local = |long| LOCAL.contains(&long) || flags::OUTPUT.iter().any(|flag| flag.long == long);
        let mut set = self.set.clone();
        for flag in command.flags().filter(|flag| !is_local(flag.long) && !matches!(flag.kind, flag::Kind::Fixed(_))) {
            if let Some(value) = earlier.get(&flag.key()).filter(|value| !value.is_null()) {
                set.entry(flag.key()).or_insert_with(|| value.clone());
            }
        }
        // Here `--state` said where the results are. What the earlier run deferred to is its own `--state`.
        set.remove("state");
        set.extend(earlier.get("state").map(|state| ("state".to_owned(), state.clone())));
        Self { command, set }
    }

    /// What to say about flags that ask for something that we do not have.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        self.command.flags().filter_map(|flag| flag.notice(self.set.get(&flag.key())?))
    }

    pub fn args(&self) -> Result<Args, Diagnostic> {
        if self.set.get("threads").and_then(Json::as_i64).is_some_and(|threads| threads < 1) {
            return Err(Diagnostic::runtime("--threads must be 1 or more."));
        }
        Args::deserialize(self.values()).map_err(|error| Diagnostic::runtime(format!("A flag is not valid: {error}")))
    }

    /// What templates and materializations get to know of this request.
    pub fn invocation(&self, args: &Args, project_flags: JsonMap) -> Result<Invocation, Diagnostic> {
        let new = Invocation::new(self.command.name());
        let typed: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
        let mut values = project_flags;
        values.extend(self.values());
        values.insert("which".into(), self.command.name().into());
        values.insert("invocation_command".into(), format!("dbt {}", typed.join(" ")).into());
        Ok(Invocation {
            vars: args.vars.clone(),
            full_refresh: args.full_refresh,
            empty: args.empty,
            store_failures: args.store_failures,
            favor_state: args.favor_state,
            sample: args.sample.as_deref().map(|text| window::sample(text, new.started_at)).transpose()?,
            event_time: window::event_time(args.event_time_start.as_deref(), args.event_time_end.as_deref())?,
            args: values,
            ..new
        })
    }

    fn values(&self) -> JsonMap {
        let value = |flag: &flag::Flag| self.set.get(&flag.key()).cloned().or_else(|| flag.default());
        self.command.flags().filter_map(|flag| Some((flag.key(), value(flag)?))).collect()
    }
}
