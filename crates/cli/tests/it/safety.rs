//! Where dbt's own statements would lose or corrupt data, and ours do not.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::support::{Output, Project};

const ROWS: &str = "from analytics.m order by all";

/// An incremental model with these settings. [`load`] gives it a query.
fn model(settings: &str) -> Project {
    let model = format!("{{{{ config(materialized='incremental', {settings}) }}}}\n");
    Project::with(&[("models/m.sql", &model)])
}

/// Runs the model with a query, for what the run printed.
#[track_caller]
fn load(project: &Project, code: i32, query: &str) -> Output {
    let model = project.read("models/m.sql");
    project.write("models/m.sql", format!("{}\n{query}", model.lines().next().unwrap()));
    project.exits(code, "run")
}

#[test]
fn a_null_key_is_refused_until_the_model_says_what_it_means() {
    let project = model("unique_key='region'");
    load(&project, 0, "select null::text as region, 1 as n");
    load(&project, 1, "select null::text as region, 2 as n").has("model m").has("(region)").has("null_keys");
    assert_eq!(project.rows(ROWS), ["NULL|1"]);

    project.write("dbt_project.yml", "name: shop\nprofile: shop\nflags: {enable_truthy_nulls_equals_macro: true}");
    project.dbt("run");
    assert_eq!(project.rows(ROWS), ["NULL|2"]);

    project.write("models/m.yml", "models: [{name: m, config: {meta: {siltstone: {null_keys: distinct}}}}]");
    project.dbt("run");
    assert_eq!(project.rows(ROWS), ["NULL|2", "NULL|2"]);
}

#[test]
fn a_merge_refuses_keys_that_become_one_when_stored() {
    let project = model("unique_key='id', incremental_strategy='merge'");
    load(&project, 0, "select 1 as id");
    load(&project, 1, "select unnest(['42', '042']) as id").has("2 rows").has("(42)");
    load(&project, 0, "select unnest(['1', '42']) as id");
    assert_eq!(project.rows(ROWS), ["1", "42"]);
}

#[test]
fn an_emptied_table_fills_again_however_it_reads_its_watermark() {
    let by_query = "{% if is_incremental() %}
        where id > {{ run_query('select max(id) from ' ~ this)[0][0] or 'null' }} {% endif %}";
    for filter in ["{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}", by_query] {
        let project = model("");
        load(&project, 0, &format!("select id from range(1, 3) as feed(id) {filter}"));
        project.sql("delete from analytics.m");
        project.dbt("run").has("the table was empty");
        assert_eq!(project.rows(ROWS), ["1", "2"]);
    }
}

#[test]
fn only_a_value_that_the_column_would_alter_is_refused() {
    for (stored, fits, does_not) in [
        ("1::integer", "7::bigint", "3000000000"),
        ("1::utinyint", "7", "-7"),
        ("1::decimal(6, 2)", "0.1::double", "0.125::double"),
        ("1::float", "19.99", "123456789.25"),
        ("1::double", "12345678.12::decimal(38, 10)", "9007199254740993"),
        ("1::integer", "'12'", "'1.5'"),
        ("true", "0", "2"),
        ("date '2026-01-01'", "'2026-01-02'", "'2026-01-02 10:00:00'"),
        ("'2026-01-01'::timestamp_s", "timestamp '2026-01-02 10:00:01'", "timestamp '2026-01-02 10:00:01.5'"),
        ("[1]", "[2.0]", "[2.5]"),
        ("{'a': 1}", "{'a': 2::bigint}", "{'a': 2, 'b': 3}"),
    ] {
        let project = model("");
        load(&project, 0, &format!("select {stored} as amount"));
        load(&project, 0, &format!("select {fits} as amount"));
        load(&project, 1, &format!("select {does_not} as amount")).has("'amount' is stored as");
        assert_eq!(project.rows(ROWS).len(), 2);
    }
}

#[test]
fn a_type_changes_only_if_the_history_survives() {
    for (old, new, rows) in [
        ("10.25", "5", ["5.00", "10.25"]),
        ("1::bigint", "2.5::double", ["1.0", "2.5"]),
        ("9007199254740993", "2::double", ["2", "9007199254740993"]),
        ("'007'", "8", ["007", "8"]),
        ("7", "'x'", ["7", "x"]),
        ("date '2026-01-01'", "null", ["2026-01-01", "NULL"]),
        ("null", "date '2026-01-01'", ["2026-01-01", "NULL"]),
    ] {
        let project = model("on_schema_change='sync_all_columns'");
        load(&project, 0, &format!("select {old} as amount"));
        load(&project, 0, &format!("select {new} as amount"));
        assert_eq!(project.rows(ROWS), rows, "from {old} to {new}");
    }
}

#[test]
fn a_mistake_in_a_model_fails_its_first_run() {
    load(&model("unique_keys='id'"), 2, "select 1 as id").has("unique_keys");
    load(&model("on_schema_change='sync_all_column'"), 2, "select 1 as id").has("sync_all_columns");
    load(&model(""), 2, "select 1 {% if is_incremental %} where false {% endif %}").has("is_incremental()");
    load(&model(""), 2, "select 1 {% if is_incremental() %} from {{ ref('m') }} {% endif %}").has("{{ this }}");
    load(&model("incremental_strategy='merg'"), 1, "select 1 as id").has("'merge'");
    let project = model("unique_key='idd'");
    load(&project, 1, "select 1 as id").has("'idd' is not a column").has("'id'");
    assert_eq!(project.rows("select count(*) from duckdb_tables()"), ["0"]);
}

/// A model whose run has deleted and inserted its rows, and is held up just before the commit.
fn caught_before_the_commit() -> (Project, Child) {
    let hooks = r#"["copy (select 1) to 'loaded.csv'", "{{ var('then', 'select 1') }}"]"#;
    let project = model(&format!("unique_key='id', post_hook={hooks}"));
    load(&project, 0, "select range as id, '{{ var('age', 'old') }}' as age from range(200000)");
    std::fs::remove_file(project.path("loaded.csv")).unwrap();

    let endless = "select max(hash(range)) from range(1000000000000)";
    let mut command = project.command(&format!("run --vars '{{age: new, then: \"{endless}\"}}'"));
    let mut run = command.stdout(Stdio::null()).spawn().unwrap();
    while !project.path("loaded.csv").exists() {
        assert!(run.try_wait().unwrap().is_none(), "the run ended early");
        std::thread::sleep(Duration::from_millis(10));
    }
    (project, run)
}

#[track_caller]
fn assert_old_then_new(project: &Project) {
    let ages = "select age, count(*) from analytics.m group by age";
    assert_eq!(project.rows(ages), ["old|200000"]);
    project.dbt("run --vars '{age: new}'");
    assert_eq!(project.rows(ages), ["new|200000"]);
    assert_eq!(project.rows("select table_name from duckdb_tables() where schema_name = 'analytics'"), ["m"]);
}

#[test]
fn a_killed_run_leaves_the_old_table() {
    let (project, mut run) = caught_before_the_commit();
    run.kill().unwrap();
    run.wait().unwrap();
    assert_old_then_new(&project);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_the_running_statement_and_rolls_back() {
    let (project, mut run) = caught_before_the_commit();
    std::process::Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap();
    assert!(!run.wait().unwrap().success());
    assert_old_then_new(&project);
}

#[test]
fn a_second_run_waits_for_the_first() {
    let (project, mut first) = caught_before_the_commit();
    let mut second = project.command("run --vars '{age: second}'").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(second.stdout.take().unwrap()).lines();
    let has_waited = lines.any(|line| line.unwrap().contains("Waiting for it to finish"));
    first.kill().unwrap();
    first.wait().unwrap();
    lines.for_each(drop);
    assert!(second.wait().unwrap().success() && has_waited);
    assert_eq!(project.rows("select distinct age from analytics.m"), ["second"]);
}

#[test]
fn a_key_that_is_no_column_is_shown_at_its_line() {
    let model = "{{ config(\n  materialized='incremental',\n  unique_key='idd'\n) }}\nselect 1 as id";
    Project::with(&[("models/orders.sql", model)]).exits(1, "run").has("--> models/orders.sql:3");
}

#[test]
fn text_with_more_digits_than_a_double_shows_is_not_rounded_into_a_decimal() {
    let shop = Project::with(&[(
        "models/m.sql",
        "{{ config(materialized='incremental') }} select {{ var('value') }} as amount",
    )]);
    let run = |code, value: &str| shop.exits(code, &format!("run --vars '{{value: \"{value}\"}}'"));
    run(0, "1::decimal(20,2)");
    run(0, "$$12345678901234567.25$$");
    run(1, "$$12345678901234567.251$$").has("12345678901234567.251");
    assert_eq!(shop.rows("select amount from analytics.m order by 1"), ["1.00", "12345678901234567.25"]);
}

#[test]
fn a_merge_finds_a_repeat_of_a_composite_key_of_any_type_in_a_large_batch() {
    for (data_type, repeat) in [("varchar", "'k1'"), ("varchar collate nocase", "'K1'")] {
        let project = model("incremental_strategy='merge', unique_key=['n', 'key']");
        project.sql(&format!(
            "create table raw (n int, key {data_type}); insert into raw select range // 2, 'k' || range from range(70000)"
        ));
        load(&project, 0, "from raw");
        project.dbt("run");
        project.sql("insert into raw values (0, null), (null, 'k0')");
        project.dbt("run");
        project.dbt("run");
        project.sql(&format!("delete from raw where n is null or key is null; insert into raw values (0, {repeat})"));
        project.exits(1, "run").has("(0, ");
        assert_eq!(project.rows("select count(*) from analytics.m"), ["70002"]);
    }
}

#[test]
fn rows_that_a_hook_adds_to_an_empty_table_are_read_whole_or_refused() {
    let filled = |transaction| {
        let hook = format!("{{'sql': 'insert into {{{{ this }}}} from raw', 'transaction': {transaction}}}");
        format!("{{{{ config(materialized='table', post_hook={hook}) }}}} from raw limit 0")
    };
    let project = Project::with(&[
        ("models/filled.sql", &filled(true)),
        ("models/m.sql", "{{ config(materialized='table') }} select max(n) from {{ ref('filled') }}"),
    ]);
    project.sql("create table raw as select range as n from range(130000)");
    if !project.command("run").output().unwrap().status.success() {
        assert!(project.read("logs/dbt.log").contains("both added many rows to filled and inserted none"));
        project.write("models/filled.sql", filled(false));
        project.dbt("run");
    }
    assert_eq!(project.rows(ROWS), ["129999"]);
}

#[test]
fn a_row_that_follows_a_bulk_and_an_empty_insert_is_read_or_refused() {
    let project = Project::with(&[
        (
            "models/filled.sql",
            "{{ config(materialized='table', post_hook='insert into {{ this }} from raw where n % 1000000 = 999999') }}
             from raw group by n",
        ),
        ("models/late.sql", "{{ config(post_hook=\"insert into {{ ref('filled') }} values (-1)\") }} select 1"),
        (
            "models/m.sql",
            "{{ config(materialized='table') }} select count_if(n % 7 < 0) from {{ ref('filled') }} -- {{ ref('late') }}",
        ),
    ]);
    project.sql("create table raw as select range as n from range(300000)");
    match project.command("run").output().unwrap().status.success() {
        true => assert_eq!(project.rows(ROWS), ["1"]),
        false => assert!(project.read("logs/dbt.log").contains("both added many rows to filled and inserted none")),
    }
}
