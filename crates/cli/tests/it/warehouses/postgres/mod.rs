//! Postgres, on a real server.

mod connecting;
mod loading;
mod quick_tests;
mod views;

use std::process::Command;

use serde_json::{Value, json};

use super::{aim, fresh_name, server};
use crate::support::Project;

/// A project with a database of its own, in which `app.feed` has the rows `1|east` and `2|west`.
struct Shop {
    project: Project,
    database: String,
}

impl Shop {
    fn with(files: &[(&str, &str)]) -> Self {
        let shop = Self { project: Project::with(files), database: fresh_name() };
        psql("postgres", &format!("create database {}", shop.database));
        shop.sql("create schema app; create table app.feed as select * from (values (1, 'east'), (2, 'west')) as v (id, region)");
        shop.aim(json!({}));
        shop
    }

    fn target(&self) -> Value {
        json!({"type": "postgres", "host": server("PGHOST"), "port": server("PGPORT"), "user": server("PGUSER"),
               "password": "", "dbname": self.database, "schema": "analytics", "threads": 4})
    }

    fn aim(&self, changes: Value) {
        aim(&self.project, &self.target(), changes);
    }

    /// Runs SQL as the superuser, for its rows as `1|east|NULL`.
    #[track_caller]
    fn sql(&self, sql: &str) -> Vec<String> {
        psql(&self.database, sql)
    }

    /// Whether a statement in this database is in `pg_sleep`.
    fn is_asleep(&self) -> bool {
        !self
            .sql("select 1 from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'")
            .is_empty()
    }

    /// Makes sure of a role, whose password is `open sesame` and who may build in this database.
    fn role(&self, name: &str) {
        self.sql(&format!(
            "do $$ begin create role {name} login password 'open sesame'; \
             exception when duplicate_object or unique_violation then null; end $$; \
             grant create on database {} to {name}; grant usage on schema app to {name}",
            self.database
        ));
    }
}

impl std::ops::Deref for Shop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

#[track_caller]
fn psql(database: &str, sql: &str) -> Vec<String> {
    let mut psql = Command::new("psql");
    let done =
        psql.args(["-XAtq", "-P", "null=NULL", "-p", &server("PGPORT"), "-d", database, "-c", sql]).output().unwrap();
    assert!(done.status.success(), "{sql}\n{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap().lines().map(String::from).collect()
}

#[test]
fn the_demo_gives_the_same_rows_as_on_duckdb() {
    super::assert_demo_matches_duckdb(&Shop::with(&[]).target());
}

#[test]
fn the_cross_database_macros_agree() {
    super::assert_macros_agree(&Shop::with(&[]));
}
