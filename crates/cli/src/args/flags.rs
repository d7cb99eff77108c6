//! Every flag. The help of a switch that is on by default describes its `--no-` form.

use super::flag::Flag;
use super::flag::Kind::{Choice, Fixed, Mapping, Number, Positional, Switch, Text, Words};
use super::flag::Reach::{CommandLine, Environment, Project};

const OFF: Option<bool> = Some(false);
const ON: Option<bool> = Some(true);
const NO_PARSE_CACHE: &str = "Every run parses the whole project, in one way";
const LAZY_CATALOG: &str = "A schema is listed when a node first needs it";

/// Where the project is and what it runs against. Every command takes these.
pub const PROJECT: &[Flag] = &[
    Flag::new("project-dir", Text("DIR"), Environment, "The folder of dbt_project.yml [default: here or above]"),
    Flag::new("profiles-dir", Text("DIR"), Environment, "The folder of profiles.yml [default: here, then ~/.dbt]"),
    Flag::new("profile", Text("NAME"), Environment, "Use this profile instead of the project's"),
    Flag::new("target", Text("NAME"), Environment, "Use this target of the profile").short("t"),
    Flag::new("target-path", Text("DIR"), Environment, "Write artifacts here [default: target]"),
    Flag::new("vars", Mapping, CommandLine, "Set variables, such as '{run_date: 2026-05-01}'"),
    Flag::new("threads", Number(None), CommandLine, "Run this many nodes at once"),
    Flag::new("fail-fast", Switch(OFF), Project, "Stop at the first failure, and cancel what is running").short("x"),
    Flag::new("warn-error", Switch(OFF), Project, "Treat every warning as an error"),
    Flag::new("warn-error-options", Mapping, Project, "Name the warnings to fail on (error) or to hide (silence)"),
    Flag::new("write-json", Switch(ON), Project, "Do not write manifest.json and run_results.json"),
    Flag::new("version-check", Switch(ON), Project, "Do not check require-dbt-version"),
];

/// An earlier run to compare with or lean on. Every command takes these.
pub const STATE: &[Flag] = &[
    Flag::new("state", Text("DIR"), Environment, "The artifacts of an earlier run, for state: and --defer"),
    Flag::new("defer", Switch(OFF), Environment, "Read unselected parents from the earlier run if they are not here"),
    Flag::new("defer-state", Text("DIR"), Environment, "Defer to these artifacts instead of --state"),
    Flag::new("favor-state", Switch(OFF), Environment, "With --defer, prefer the earlier run's parents to those here"),
    Flag::new(
        "indirect-selection",
        Choice(&["eager", "cautious", "buildable", "empty"]),
        Project,
        "Which tests come along with selected nodes",
    ),
];

/// What is printed and logged. Every command takes these.
pub const OUTPUT: &[Flag] = &[
    Flag::new("quiet", Switch(OFF), Environment, "Print only errors and results").short("q"),
    Flag::new("debug", Switch(OFF), Project, "Print every statement and other detail").short("d"),
    Flag::new("log-level", Choice(&["info", "debug", "warn", "error", "none"]), Project, "What to print"),
    Flag::new("log-format", Choice(&["default", "text", "debug", "json"]), Project, "How to print it"),
    Flag::new("log-level-file", Choice(&["debug", "info", "warn", "error", "none"]), Project, "What dbt.log gets"),
    Flag::new("log-format-file", Choice(&["debug", "default", "text", "json"]), Project, "How dbt.log gets it"),
    Flag::new("log-path", Text("DIR"), Environment, "The folder of dbt.log [default: logs]"),
    Flag::new("log-file-max-bytes", Number(Some(10 << 20)), Environment, "Start a new dbt.log at this size"),
    Flag::new("use-colors", Switch(None), Project, "Print in colour [default: on a terminal, unless NO_COLOR is set]"),
    Flag::new("print", Switch(ON), Environment, "Do not show what templates print()"),
    Flag::new("printer-width", Number(Some(80)), Project, "The width of a node's line"),
    Flag::new("junit-xml", Text("FILE"), Environment, "Write the results as a JUnit report"),
];

/// dbt's switches for mechanisms that we do not have. Asking for one gets a notice.
pub const ABSENT: &[Flag] = &[
    Flag::new("partial-parse", Fixed(false), Project, NO_PARSE_CACHE),
    Flag::new("static-parser", Fixed(false), Project, NO_PARSE_CACHE),
    Flag::new("use-experimental-parser", Fixed(false), Project, NO_PARSE_CACHE),
    Flag::new("use-v2-parser", Fixed(false), Project, NO_PARSE_CACHE),
    Flag::new("populate-cache", Fixed(false), Project, LAZY_CATALOG),
    Flag::new("cache-selected-only", Fixed(true), Project, LAZY_CATALOG),
    Flag::new("log-cache-events", Fixed(false), Environment, "The catalog's queries are in dbt.log"),
    Flag::new("send-anonymous-usage-stats", Fixed(false), Project, "Siltstone sends no usage statistics"),
    Flag::new("use-colors-file", Fixed(false), Project, "dbt.log is always plain text"),
    Flag::new("show-all-deprecations", Fixed(false), CommandLine, "Old spellings are supported, not deprecated"),
    Flag::new("hints-enabled", Fixed(false), Project, "Siltstone shows no tips"),
    Flag::new("use-fast-test-edges", Fixed(true), Environment, "Tests always join the graph in linear time"),
];

pub const SELECT: Flag = Flag::new("select", Words("SELECTOR"), CommandLine, "The nodes to include, such as orders+");
/// `--select` as every command but `ls` takes it, where `--models` means the same.
pub const SELECT_OR_MODELS: Flag = SELECT.short("sm").aliases(&["models", "model"]);
pub const MODELS: Flag = Flag::new("models", Words("SELECTOR"), CommandLine, "Like --select, for models only")
    .short("m")
    .aliases(&["model"]);
pub const EXCLUDE: Flag = Flag::new("exclude", Words("SELECTOR"), CommandLine, "The nodes to leave out");
pub const SELECTOR: Flag = Flag::new("selector", Text("NAME"), CommandLine, "A selection from selectors.yml");
pub const RESOURCE_TYPES: Flag =
    Flag::new("resource-types", Words("TYPE"), Environment, "Only these kinds of node").aliases(&["resource-type"]);
pub const EXCLUDE_RESOURCE_TYPES: Flag =
    Flag::new("exclude-resource-types", Words("TYPE"), Environment, "Not these kinds of node")
        .aliases(&["exclude-resource-type"]);

pub const FULL_REFRESH: Flag =
    Flag::new("full-refresh", Switch(OFF), Environment, "Rebuild incremental models and seeds").short("f");
pub const EMPTY: Flag = Flag::new("empty", Switch(OFF), Environment, "Read no rows from refs and sources");
pub const SAMPLE: Flag =
    Flag::new("sample", Text("WINDOW"), Environment, "Read only a span of event time: '3 days' or '{start: , end: }'");
pub const EVENT_TIME_START: Flag =
    Flag::new("event-time-start", Text("TIME"), Environment, "Load microbatch models from this UTC time");
pub const EVENT_TIME_END: Flag =
    Flag::new("event-time-end", Text("TIME"), Environment, "Load microbatch models up to this UTC time");
pub const STORE_FAILURES: Flag =
    Flag::new("store-failures", Switch(OFF), Environment, "Keep each test's failing rows in a table");
pub const TEST_BEFORE_PUBLISH: Flag =
    Flag::new("test-before-publish", Switch(OFF), Environment, "Undo the load of a table that fails its tests");
pub const ACCEPT_LOGIC_CHANGE: Flag = Flag::new(
    "accept-logic-change",
    Switch(OFF),
    CommandLine,
    "Take the selected models' old rows as right under their new logic",
);
pub const LEDGER: Flag =
    Flag::new("ledger", Switch(ON), Environment, "Neither read nor write the ledger of models' logic");
pub const QUICK_TESTS: Flag =
    Flag::new("quick-tests", Switch(ON), Environment, "Run each built-in test's own query, even if a proof is quicker");
pub const REPAIR: Flag = Flag::new("repair", Switch(OFF), CommandLine, "Write the difference, all or nothing");
pub const WHERE: Flag = Flag::new("where", Text("SQL"), CommandLine, "Compare only the rows that meet this condition");
pub const SHOW: Flag = Flag::new("show", Switch(OFF), CommandLine, "Print some rows of each seed");

pub const INLINE: Flag = Flag::new("inline", Text("SQL"), CommandLine, "Use this query instead of a node");
pub const INLINE_DIRECT: Flag = Flag::new("inline-direct", Text("SQL"), CommandLine, "Run this SQL without Jinja");
pub const INTROSPECT: Flag = Flag::new("introspect", Switch(ON), Environment, "Fail a template that runs a query");
pub const LIMIT: Flag = Flag::new("limit", Number(Some(5)), CommandLine, "How many rows to show, or -1 for all");
pub const TEXT_OR_JSON: Flag = Flag::new("output", Choice(&["text", "json"]), CommandLine, "How to print the result");
pub const LIST_OUTPUT: Flag = Flag::new(
    "output",
    Choice(&["selector", "name", "path", "json", "mermaid"]),
    CommandLine,
    "How to print each node",
);
pub const OUTPUT_KEYS: Flag =
    Flag::new("output-keys", Words("KEY"), CommandLine, "With --output json, the fields to print: name config.tags");

pub const OUTPUT_FILE: Flag =
    Flag::new("output", Text("FILE"), CommandLine, "Write the results here [default: target/sources.json]").short("o");
pub const COMPILE: Flag = Flag::new("compile", Switch(ON), CommandLine, "Do not compile the project first");
pub const EMPTY_CATALOG: Flag =
    Flag::new("empty-catalog", Switch(OFF), CommandLine, "Do not read the warehouse's catalog");
pub const STATIC: Flag = Flag::new("static", Switch(OFF), CommandLine, "Also write the page as static_index.html");
pub const PORT: Flag = Flag::new("port", Number(Some(8080)), CommandLine, "The port to listen on, or 0 for any");
pub const HOST: Flag = Flag::new("host", Text("ADDRESS"), CommandLine, "Listen on this address instead of 127.0.0.1");
pub const BROWSER: Flag = Flag::new("browser", Switch(ON), CommandLine, "Do not open the page in a browser");

pub const MACRO: Flag = Flag::new("macro", Positional, CommandLine, "The macro to call, as name or package.name");
pub const MACRO_ARGS: Flag = Flag::new("args", Mapping, CommandLine, "The macro's arguments, such as '{days: 7}'");
pub const SQL: Flag = Flag::new("sql", Text("SQL"), CommandLine, "Run this SQL instead of a macro");

pub const UPGRADE: Flag =
    Flag::new("upgrade", Switch(OFF), CommandLine, "Take the newest versions, whatever is locked");
pub const LOCK: Flag = Flag::new("lock", Switch(OFF), CommandLine, "Write package-lock.yml, and install nothing");
pub const ADD_PACKAGE: Flag =
    Flag::new("add-package", Text("NAME@VERSION"), CommandLine, "Add a package to packages.yml");
pub const PACKAGE_SOURCE: Flag =
    Flag::new("source", Choice(&["hub", "git", "local"]), CommandLine, "Where the added package comes from");

pub const CONNECTION: Flag = Flag::new("connection", Switch(OFF), CommandLine, "Check only the connection");
pub const CONFIG_DIR: Flag = Flag::new("config-dir", Switch(OFF), CommandLine, "Print the folder of profiles.yml");
pub const CLEAN_PROJECT_FILES_ONLY: Flag =
    Flag::new("clean-project-files-only", Fixed(true), Environment, "Nothing outside the project is ever deleted");
pub const PROJECT_NAME: Flag = Flag::new("project-name", Positional, CommandLine, "The new project and its folder");
pub const SKIP_PROFILE_SETUP: Flag =
    Flag::new("skip-profile-setup", Switch(OFF), CommandLine, "Do not write profiles.yml").short("s");
pub const SHELL: Flag = Flag::new("shell", Positional, CommandLine, "bash, zsh, fish, elvish or powershell");
