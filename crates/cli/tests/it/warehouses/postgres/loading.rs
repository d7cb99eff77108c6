//! What is particular to Postgres in the way that rows arrive.

use super::Shop;
use crate::warehouses::{shown, start};

#[test]
fn overlapping_runs_take_turns_and_the_second_renders_afresh() {
    let model = "{{ config(materialized='incremental', pre_hook='select pg_sleep(1)') }}
        select * from app.feed
        {% if is_incremental() %} where id > {{ run_query('select max(id) from ' ~ this)[0][0] }} {% endif %}";
    let shop = Shop::with(&[("models/m.sql", model)]);
    for wanted in [&["1", "2"][..], &["1", "2", "3"]] {
        let runs = ["a", "b"].map(|folder| start(&shop, &format!("run --target-path {folder}")));
        runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success(), "{}", shop.read("logs/dbt.log")));
        assert_eq!(shop.sql("select id from analytics.m order by id"), wanted);
        shop.sql("insert into app.feed values (3, 'north')");
    }
}

#[test]
fn a_key_with_nulls_is_matched_by_hashing_in_five_million_rows() {
    let model = "{{ config(materialized='incremental', incremental_strategy=var('strategy', 'merge'), unique_key=['id', 'region']) }}
        {% if is_incremental() %} select * from app.feed
        {% else %} select id, nullif(id % 10, 0)::text as region from generate_series(1, 5000000) as id {% endif %}";
    let shop = Shop::with(&[("models/m.sql", model)]);
    shop.dbt("run");
    shop.sql(
        "truncate app.feed; insert into app.feed select * from analytics.m where id <= 20000; \
              insert into app.feed values (null, '1'); analyze",
    );
    for strategy in ["merge", "delete+insert"] {
        shop.dbt(&format!("run --vars 'strategy: {strategy}'"));
        let script = shop.read("target/run/shop/models/m.sql");
        let statements: Vec<_> = script.split(';').collect();
        let plan = shop.sql(&format!("{}; {}; explain {}", statements[0], statements[1], statements[2])).join("\n");
        assert!(plan.contains("Hash Cond") && !plan.contains("Nested Loop"), "{plan}");
        assert_eq!(shop.sql("select count(*) from analytics.m"), ["5000001"]);
    }
}

#[test]
fn a_seed_keeps_every_character() {
    let shop = Shop::with(&[("seeds/s.csv", "id,note\n1,\"tab\there\"\n2,\\N\n3,\"a\n\\.\nb\"\n4,\n5,it's ünï\\\n")]);
    shop.dbt("seed");
    let notes = shop.sql("select to_json(note) from analytics.s order by id");
    assert_eq!(notes, [r#""tab\there""#, r#""\\N""#, r#""a\n\\.\nb""#, "NULL", r#""it's ünï\\""#]);

    shop.write("dbt_project.yml", "name: shop\nprofile: shop\nseeds: {+column_types: {note: uuid}}");
    shop.exits(1, "seed").has("invalid input syntax for type uuid").has("column note");
    assert_eq!(shop.sql("select count(*) from analytics.s"), ["5"]);
}

#[test]
fn indexes_unlogged_grants_and_descriptions_outlast_a_rebuild() {
    let model = "{{ config(materialized='table', unlogged=true, grants={'select': ['either']}, persist_docs={'relation': true},
        indexes=[{'columns': ['id'], 'unique': true}, {'columns': ['region'], 'type': 'hash'}]) }} select * from app.feed";
    let shop = Shop::with(&[("models/m.sql", model), ("models/m.yml", r"models: [{name: m, description: It's a\b}]")]);
    shop.role("either");
    for _ in 0..2 {
        shop.dbt("run");
        let facts = "select relpersistence, has_table_privilege('either', oid, 'select'), obj_description(oid) from pg_class where relname = 'm'";
        assert_eq!(shop.sql(facts), [r"u|t|It's a\b"]);
        let indexes = "select indexdef like '%UNIQUE%', split_part(indexdef, 'USING ', 2) from pg_indexes where tablename = 'm' order by 2";
        assert_eq!(shop.sql(indexes), ["t|btree (id)", "f|hash (region)"]);
    }
}

#[test]
fn names_are_never_cut_into_each_other() {
    let (stem, model) =
        ("m".repeat(62), "{{ config(materialized='table', indexes=[{'columns': ['id']}]) }} select * from app.feed");
    let shop = Shop::with(&[(&format!("models/{stem}a.sql"), model), (&format!("models/{stem}b.sql"), model)]);
    shop.dbt("run");
    shop.dbt("run");
    shop.write(&format!("models/{stem}ab.sql"), "select 0 as id");
    shop.exits(1, "run").has("is longer than 63 characters");
    assert_eq!(shop.sql(&format!("select count(*) from analytics.{stem}a")), ["2"]);
}

#[test]
fn results_reach_templates_with_their_types() {
    let shop = Shop::with(&[]);
    let query = r#"select 1 as a, 1.50 as b, true as c, date '2026-05-01' as d, timestamptz '2026-05-01 10:00+00' as e,
        interval '1 mon -02:00:00' as f, array['x y', null, '"'] as g, array[[1], [2]] as h"#;
    let template = format!(
        "{{% set query %}}{query}{{% endset %}}{{% if execute %}}{{% set row = run_query(query)[0] %}}
        select $${{{{ [row.a + 1, row.b, not row.c, row.d.month, row.e.hour, row.f, row.g, row.h] | join(' ') }}}}$$ as v{{% endif %}}"
    );
    assert_eq!(shown(&shop, &template), [r#"2 1.50 False 5 10 29 days, 22:00:00 ["x y",null,"\""] [[1],[2]]"#]);
}

#[test]
fn a_number_out_of_range_is_refused_by_its_value_and_a_column_of_nulls_takes_a_type() {
    let model =
        "{{ config(materialized='incremental', on_schema_change=var('policy', 'ignore')) }} select {{ var('row') }}";
    let shop = Shop::with(&[("models/m.sql", model)]);
    let run = |policy, row| format!("run --vars '{{policy: {policy}, row: \"{row}\"}}'");
    shop.dbt(&run("ignore", "1 as id, 1.5::numeric(3, 1) as amount, null as later"));
    shop.exits(1, &run("ignore", "3000000000 as id, 1.5 as amount, null as later")).has("3000000000");
    shop.exits(1, &run("ignore", "2 as id, 123.5 as amount, null as later")).has("123.5");
    shop.dbt(&run("ignore", "(-2147483648)::bigint as id, -99.9 as amount, null as later"));
    shop.dbt(&run("sync_all_columns", "3 as id, 1.5::numeric(3, 1) as amount, 7 as later"));
    assert_eq!(shop.sql("select id, amount from analytics.m order by id"), ["-2147483648|-99.9", "1|1.5", "3|1.5"]);
    assert_eq!(shop.sql("select max(later) from analytics.m"), ["7"]);
}

#[test]
fn an_error_quotes_its_line() {
    let shop = Shop::with(&[("models/m.sql", "select 'é',\n  regoin\nfrom app.feed")]);
    shop.exits(1, "run").has("column \"regoin\" does not exist").has("models/m.sql:2").has("HINT: Perhaps you meant");
}

#[test]
fn a_function_takes_defaults_and_a_volatility() {
    let signature = "functions: [{name: twice, config: {volatility: deterministic}, returns: {data_type: int},
        arguments: [{name: n, data_type: int, default_value: 4}]}]";
    let shop = Shop::with(&[
        ("functions/twice.sql", "select n * 2"),
        ("functions/twice.yml", signature),
        ("models/m.sql", "select {{ function('twice') }}() as n"),
    ]);
    shop.dbt("build");
    shop.dbt("build");
    assert_eq!(shop.sql("select n, provolatile from analytics.m, pg_proc where proname = 'twice'"), ["8|i"]);
}

#[test]
fn a_snapshots_id_that_has_grown_is_stored_whole() {
    let config = "{unique_key: id, strategy: check, check_cols: all, hard_deletes: new_record}";
    let shop = Shop::with(&[
        ("models/sources.yml", "sources: [{name: app, tables: [{name: feed}]}]"),
        (
            "snapshots/s.yml",
            &format!("snapshots: [{{name: s, relation: \"source('app', 'feed')\", config: {config}}}]"),
        ),
    ]);
    shop.dbt("snapshot");
    shop.sql(
        "alter table analytics.s alter dbt_scd_id type varchar(32);
         update app.feed set region = 'north' where id = 1; delete from app.feed where id = 2",
    );
    shop.write(
        "macros/id.sql",
        "{% macro snapshot_hash_arguments(args) %}repeat(md5({{ args[0] }}::text), 2){% endmacro %}",
    );
    shop.dbt("snapshot");
    let lengths = "select id, length(dbt_scd_id) from analytics.s where dbt_valid_to is null order by id";
    assert_eq!(shop.sql(lengths), ["1|64", "2|64"]);
}
