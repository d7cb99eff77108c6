//! Where flags come from, and what a wrong one gets.

use crate::support::Project;

fn project() -> Project {
    Project::with(&[("models/one.sql", "select 1 as id")])
}

#[test]
fn the_command_line_outranks_a_variable_which_outranks_the_project() {
    let shop = project();
    shop.write("dbt_project.yml", "name: shop\nprofile: shop\nflags: {log_format: json}");
    shop.dbt("parse").has(r#""name":"FoundStats""#);
    let shop = shop.env("DBT_LOG_FORMAT", "debug");
    shop.dbt("parse").has("[info ]").lacks("FoundStats");
    shop.dbt("parse --log-format text").lacks("[info ]");
    shop.env("DBT_ENGINE_LOG_FORMAT", "JSON").dbt("parse").has("FoundStats");
}

#[test]
fn a_global_flag_goes_before_or_after_the_command_and_can_be_negated() {
    let shop = project().env("DBT_QUIET", "true");
    assert_eq!(shop.dbt("run").text, "");
    shop.dbt("--no-quiet run").has("Done.");
    shop.dbt("run --no-quiet --no-write-json --target-path elsewhere").has("Done.");
    assert!(shop.path("elsewhere/compiled").exists() && !shop.path("elsewhere/manifest.json").exists());
}

#[test]
fn a_wrong_value_is_named_with_its_source() {
    project().env("DBT_FULL_REFRESH", "maybe").exits(2, "run").has("DBT_FULL_REFRESH must be true or false");
    let shop = project();
    shop.exits(2, "run --vars 'just text'").has("--vars must be a YAML mapping");
    shop.exits(2, "run --vars '{a: [}'").has("--vars");
    shop.exits(2, "run --threads 0").has("--threads must be 1 or more");
    shop.exits(2, "run --event-time-start 2026-01-01").has("go together");
    shop.exits(2, "run --event-time-start 2026-02-01 --event-time-end 2026-01-01").has("must come before");
    shop.exits(2, "run --sample fortnight").has("'3 days'");
    shop.exits(2, "ls --resource-type modle").has("not a resource type");
    shop.exits(2, "run --no-such-flag").has("unexpected argument");
}

#[test]
fn asking_for_a_mechanism_that_we_lack_gets_a_notice() {
    let shop = project();
    shop.dbt("run --no-partial-parse --no-send-anonymous-usage-stats").lacks("no effect");
    shop.dbt("run --partial-parse --warn-error").has("Setting partial_parse to true has no effect");
}

#[test]
fn warnings_can_be_made_errors_or_silenced_by_name() {
    let shop = project();
    shop.dbt("run -s absent").has("does not match any enabled nodes").has("Nothing to do");
    shop.exits(2, "run -s absent --warn-error");
    shop.exits(2, "run -s absent --warn-error-options '{error: [NothingToDo]}'").has("NothingToDo");
    shop.dbt("run -s absent --warn-error-options '{error: all, warn: [NothingToDo], silence: [NoNodesForSelectionCriteria]}'")
        .has("Nothing to do")
        .lacks("does not match");
    shop.dbt("run --warn-error-options '{error: [NothingTodo]}'").has("never gives. Did you mean NothingToDo?");
    shop.exits(2, "run --warn-error-options '{eror: all}'").has("warn_error_options is not valid");
}
