//! The commands, with the flags, help and examples of each.

use itertools::Itertools;
use serde::Deserialize;
use siltstone_core::DBT_VERSION;
use strum::VariantArray;

use super::flag::Flag;
use super::flags::*;

/// A command, spelt as `flags.WHICH` and `run_results.json` spell it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Command {
    Build,
    Run,
    Test,
    Seed,
    Snapshot,
    Verify,
    Clone,
    Retry,
    Compile,
    Show,
    List,
    Parse,
    RunOperation,
    Deps,
    Freshness,
    Generate,
    Serve,
    Debug,
    Clean,
    Init,
    Completions,
}

struct Spec {
    about: &'static str,
    flags: &'static [&'static [Flag]],
    examples: &'static [&'static str],
}

const SELECTION: &[Flag] = &[SELECT_OR_MODELS, EXCLUDE, SELECTOR];
const KINDS: &[Flag] = &[RESOURCE_TYPES, EXCLUDE_RESOURCE_TYPES];
const LOADING: &[Flag] = &[FULL_REFRESH, EMPTY, SAMPLE, EVENT_TIME_START, EVENT_TIME_END, LEDGER, ACCEPT_LOGIC_CHANGE];

/// The flags that every command takes, before or after its name, under their headings in `--help`.
const GLOBAL: [(&str, &[Flag]); 4] = [("Project", PROJECT), ("State", STATE), ("Output", OUTPUT), ("Other", ABSENT)];

impl Command {
    fn spec(self) -> Spec {
        match self {
            Self::Build => Spec {
                about: "Run seeds, models, snapshots and tests in dependency order",
                flags: &[SELECTION, KINDS, LOADING, &[STORE_FAILURES, QUICK_TESTS, TEST_BEFORE_PUBLISH, SHOW]],
                examples: &["build --select fct_orders+", "build -s state:modified+ --defer --state prod"],
            },
            Self::Run => Spec {
                about: "Run models",
                flags: &[SELECTION, LOADING],
                examples: &["run -s tag:nightly --exclude staging", "run -s fct_orders --full-refresh"],
            },
            Self::Test => Spec {
                about: "Run data tests and unit tests",
                flags: &[SELECTION, KINDS, &[STORE_FAILURES, QUICK_TESTS]],
                examples: &["test -s fct_orders --store-failures", "test -s test_type:unit"],
            },
            Self::Seed => Spec {
                about: "Load the project's CSV files",
                flags: &[SELECTION, &[FULL_REFRESH, EMPTY, LEDGER, SHOW]],
                examples: &["seed -s country_codes --show"],
            },
            Self::Snapshot => Spec {
                about: "Record what changed in the snapshots' sources",
                flags: &[SELECTION, &[EMPTY]],
                examples: &["snapshot -s customers_history"],
            },
            Self::Clone => Spec {
                about: "Make the selected nodes copies or views of an earlier run's",
                flags: &[SELECTION, KINDS, &[FULL_REFRESH]],
                examples: &["clone -s config.materialized:incremental --state prod"],
            },
            Self::Freshness => Spec {
                about: "Check how long ago each source was loaded",
                flags: &[SELECTION, &[OUTPUT_FILE]],
                examples: &["source freshness -s source:shop"],
            },
            Self::Generate => Spec {
                about: "Write the docs page and catalog.json",
                flags: &[SELECTION, &[COMPILE, EMPTY_CATALOG, STATIC]],
                examples: &["docs generate", "docs generate --no-compile"],
            },
            Self::Serve => Spec {
                about: "Serve the docs page on this machine",
                flags: &[&[PORT, HOST, BROWSER]],
                examples: &["docs serve --port 8001 --no-browser"],
            },
            Self::Verify => Spec {
                about: "Compare incremental tables with what a rebuild would give",
                flags: &[SELECTION, &[WHERE, REPAIR, LEDGER]],
                examples: &["verify", r#"verify -s fct_orders --where "order_date >= '2026-05-01'" --repair"#],
            },
            Self::Retry => Spec {
                about: "Run again what failed or was skipped in the last run",
                flags: &[&[FULL_REFRESH]],
                examples: &["retry", "retry --threads 1"],
            },
            Self::Compile => Spec {
                about: "Render nodes to SQL in target/compiled",
                flags: &[SELECTION, &[FULL_REFRESH, EMPTY, INLINE, INTROSPECT, TEXT_OR_JSON]],
                examples: &["compile -s fct_orders", r#"compile --inline "select * from {{ ref('orders') }}""#],
            },
            Self::Show => Spec {
                about: "Print the first rows of a node or a query",
                flags: &[SELECTION, &[FULL_REFRESH, INLINE, INLINE_DIRECT, INTROSPECT, LIMIT, TEXT_OR_JSON]],
                examples: &["show -s orders --limit 20", r#"show --inline "select count(*) from {{ ref('orders') }}""#],
            },
            Self::List => Spec {
                about: "List the selected nodes",
                flags: &[&[const { SELECT.short("s") }, MODELS, EXCLUDE, SELECTOR], KINDS, &[LIST_OUTPUT, OUTPUT_KEYS]],
                examples: &["ls -s config.materialized:incremental", "ls -s +fct_orders --output mermaid --quiet"],
            },
            Self::Parse => {
                Spec { about: "Check the project and write target/manifest.json", flags: &[], examples: &["parse"] }
            }
            Self::RunOperation => Spec {
                about: "Call a macro",
                flags: &[&[MACRO, MACRO_ARGS, SQL]],
                examples: &["run-operation drop_old_schemas --args '{days: 7}'"],
            },
            Self::Deps => Spec {
                about: "Install the packages of packages.yml",
                flags: &[&[UPGRADE, LOCK, ADD_PACKAGE, PACKAGE_SOURCE]],
                examples: &["deps --upgrade", "deps --add-package dbt-labs/dbt_utils@1.3.0"],
            },
            Self::Debug => Spec {
                about: "Check the project, the profile and the connection",
                flags: &[&[CONNECTION, CONFIG_DIR]],
                examples: &["debug --target prod"],
            },
            Self::Clean => Spec {
                about: "Delete the project's clean-targets",
                flags: &[&[CLEAN_PROJECT_FILES_ONLY]],
                examples: &["clean"],
            },
            Self::Init => Spec {
                about: "Start a project that builds at once on DuckDB",
                flags: &[&[PROJECT_NAME, SKIP_PROFILE_SETUP]],
                examples: &["init my_shop"],
            },
            Self::Completions => Spec {
                about: "Print a shell's completion script",
                flags: &[&[SHELL]],
                examples: &["completions bash > ~/.local/share/bash-completion/completions/dbt"],
            },
        }
    }

    /// The command that this one is typed under, as in `dbt docs generate`, and what that one is for.
    fn parent(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Freshness => Some(("source", "Work with the project's sources")),
            Self::Generate | Self::Serve => Some(("docs", "Document the project")),
            _ => None,
        }
    }

    /// Whether it reads the project's flags and writes to its log.
    pub fn is_about_a_project(self) -> bool {
        !matches!(self, Self::Init | Self::Completions)
    }

    /// Whether it selects nodes whose file is blank.
    pub fn includes_blank_files(self) -> bool {
        matches!(self, Self::List | Self::Generate)
    }

    pub fn can_be_retried(self) -> bool {
        use Command::{Build, Clone, Compile, Generate, Run, RunOperation, Seed, Snapshot, Test};
        matches!(self, Self::Verify | Build | Run | Test | Seed | Snapshot | Clone | Compile | Generate | RunOperation)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|command| command.name() == name)
    }

    /// Its own flags and the global ones.
    pub fn flags(self) -> impl Iterator<Item = &'static Flag> {
        self.spec().flags.iter().copied().chain(GLOBAL.map(|(_, flags)| flags)).flatten()
    }

    fn definition(self) -> clap::Command {
        let spec = self.spec();
        clap::Command::new(self.name())
            .visible_aliases((self == Self::List).then_some("ls"))
            .aliases((self == Self::Freshness).then_some("snapshot-freshness"))
            .about(spec.about)
            .args(spec.flags.iter().copied().flatten().flat_map(Flag::arguments))
            .after_help(examples(spec.examples))
    }
}

/// The whole command line, for parsing it and for completions.
pub fn definition() -> clap::Command {
    let version = clap::Arg::new("version").long("version").short('V').short_alias('v').help("Print the version");
    let mut root = clap::Command::new("dbt")
        .display_name("Siltstone")
        .about("Siltstone: dbt in Rust. It runs your dbt project as it is.")
        .version(format!("{}, which follows dbt Core {DBT_VERSION}", env!("CARGO_PKG_VERSION")))
        .disable_version_flag(true)
        .arg(version.action(clap::ArgAction::Version))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args_override_self(true)
        .after_help(examples(&["init my_shop", "build --select fct_orders+", "help build"]));
    for (heading, flags) in GLOBAL {
        root = root.args(flags.iter().flat_map(Flag::arguments).map(|arg| arg.global(true).help_heading(heading)));
    }
    for (parent, commands) in &Command::VARIANTS.iter().chunk_by(|command| command.parent()) {
        let commands = commands.map(|command| command.definition());
        root = match parent {
            None => root.subcommands(commands),
            Some((name, about)) => {
                root.subcommand(clap::Command::new(name).about(about).subcommand_required(true).subcommands(commands))
            }
        };
    }
    root
}

fn examples(examples: &[&str]) -> String {
    format!("Examples:\n{}", examples.iter().map(|example| format!("  dbt {example}")).join("\n"))
}
