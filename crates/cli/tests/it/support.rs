//! A throwaway project on a DuckDB file, and what a command in it printed.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const PROFILES: &str = "
shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: wh.duckdb, schema: analytics, threads: 4}
";

/// A project named `shop` that builds into the schema `analytics`.
pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    /// A project with these files, which may replace `dbt_project.yml` and `profiles.yml`.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self { folder: TempDir::new().unwrap(), env: Vec::new() };
        project.write("dbt_project.yml", "name: shop\nprofile: shop\n");
        project.write("profiles.yml", PROFILES);
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    /// Sets a variable for every later command.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// The command for `args`, split as a shell would, with none of the caller's dbt or CI settings.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dbt"));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("DBT_") || name.starts_with("GITHUB_")) {
            command.env_remove(name);
        }
        command.args(shlex::split(args).unwrap()).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("HOME", self.folder.path()).envs(self.env.iter().cloned());
        command
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn dbt(&self, args: &str) -> Output {
        self.exits(0, args)
    }

    /// Runs a command that must exit with `code`.
    #[track_caller]
    pub fn exits(&self, code: i32, args: &str) -> Output {
        let done = self.command(args).output().unwrap();
        let text = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        assert_eq!(done.status.code(), Some(code), "dbt {args}\n{text}");
        Output { text }
    }

    pub fn connect(&self) -> duckdb::Connection {
        duckdb::Connection::open(self.path("wh.duckdb")).unwrap()
    }

    #[track_caller]
    pub fn sql(&self, statements: &str) {
        self.connect().execute_batch(statements).unwrap();
    }

    /// Each row of a query as text, such as `1|paid|NULL`.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<String> {
        let connection = self.connect();
        let as_text = format!("select coalesce(columns(*)::varchar, 'NULL') from ({query})");
        let mut statement = connection.prepare(&as_text).unwrap();
        let rows = statement.query_map([], |row| {
            (0..row.as_ref().column_count()).map(|index| row.get(index)).collect::<Result<Vec<String>, _>>()
        });
        rows.unwrap().map(|cells| cells.unwrap().join("|")).collect()
    }

    /// The last run's results as `name status`, in the order of their names.
    #[track_caller]
    pub fn statuses(&self) -> Vec<String> {
        let results = self.json("target/run_results.json");
        let by_name: BTreeMap<_, _> = results["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|result| (short_name(result["unique_id"].as_str().unwrap()), result["status"].as_str().unwrap()))
            .collect();
        by_name.iter().map(|(name, status)| format!("{name} {status}")).collect()
    }
}

/// A unique id without its kind, its package and a generic test's hash.
fn short_name(unique_id: &str) -> &str {
    let name = unique_id.splitn(3, '.').last().unwrap();
    if unique_id.starts_with("test.") { name.split('.').next().unwrap() } else { name }
}

/// What a command printed.
pub struct Output {
    pub text: String,
}

impl Output {
    #[track_caller]
    pub fn has(&self, wanted: &str) -> &Self {
        assert!(self.text.contains(wanted), "the output lacks {wanted:?}:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn lacks(&self, unwanted: &str) -> &Self {
        assert!(!self.text.contains(unwanted), "the output has {unwanted:?}:\n{}", self.text);
        self
    }
}
