//! `dbt verify`: what counts as drift, what it says of it, and what `--repair` writes.

use crate::support::Project;

const NEW_PLAYS: &str = "{% macro new_plays(past='>', columns='*') %}
select {{ columns }} from app.streams
{% if is_incremental() %} where played_at {{ past }} (select max(played_at) from {{ this }}) {% endif %}
{% endmacro %}";

/// Three plays in the source and in the table of a model with these settings and this query.
fn plays(settings: &str, query: &str) -> Project {
    let shop = Project::with(&[("macros/plays.sql", NEW_PLAYS)]);
    edit(&shop, settings, query);
    shop.sql(
        "create schema app; create table app.streams (id integer, played_at timestamp, ms integer);
         insert into app.streams values (1, '2026-03-01 08:00', 10), (2, '2026-03-01 09:00', 20), (3, '2026-03-02 21:00', 30)",
    );
    shop.dbt("run");
    shop
}

fn edit(shop: &Project, settings: &str, query: &str) {
    shop.write("models/plays.sql", format!("{{{{ config(materialized='incremental', {settings}) }}}} {query}"));
}

fn stored(shop: &Project) -> Vec<String> {
    shop.rows("select id, ms from analytics.plays order by all")
}

#[test]
fn a_late_row_an_edit_and_a_deletion_are_found_named_and_mended() {
    let shop = plays("unique_key='id'", "{{ new_plays() }}");
    shop.sql(
        "insert into app.streams values (61, '2026-03-01 20:00', 60), (7, '2026-03-03 07:00', 70);
         update app.streams set ms = 21 where id = 2; delete from app.streams where id = 1",
    );
    shop.exits(1, "verify")
        .has("1 missing, 1 changed, 1 extra (1 pending), matched by id")
        .has("Columns that differ: ms")
        .has("missing: id=61")
        .has("ms=20 -> ms=21")
        .has("behind the watermark")
        .has("were edited")
        .has("were deleted");
    assert_eq!(shop.statuses(), ["plays fail"]);
    assert_eq!(stored(&shop), ["1|10", "2|20", "3|30"]);
    let report = &shop.json("target/verify.json")["models"][0]["report"];
    assert_eq!((&report["missing"], &report["causes"][0]["cause"]), (&1.into(), &"behind_watermark".into()));

    shop.dbt("verify --repair").has("repaired 1 missing");
    assert_eq!(stored(&shop), ["2|21", "3|30", "61|60"], "the pending row is left to the next run");
    shop.dbt("verify").has("no drift (1 pending)");
}

#[test]
fn an_inclusive_watermark_is_named_before_and_after_it_duplicates_a_row() {
    let shop = plays("", "{{ new_plays('>=') }}");
    shop.dbt("verify").has("The next run of plays will duplicate rows");
    shop.dbt("run");
    shop.exits(1, "verify").has("1 duplicate, compared as whole rows").has("inclusive watermark");
    shop.dbt("verify --repair");
    assert_eq!(stored(&shop), ["1|10", "2|20", "3|30"]);
}

#[test]
fn a_partition_key_compares_whole_rows_and_the_last_partition_is_pending() {
    let query = "select *, played_at::date as day from app.streams
                 {% if is_incremental() %} where day >= (select max(day) from {{ this }}) {% endif %}";
    let shop = plays("unique_key='day'", query);
    shop.sql("update app.streams set ms = ms + 1 where id > 1");
    shop.exits(1, "verify")
        .has("1 missing, 1 extra (1 pending), compared as whole rows")
        .has("Columns that differ: ms");
    shop.dbt("verify --repair");
    assert_eq!(stored(&shop), ["1|10", "2|21", "3|30"]);
}

#[test]
fn nulls_nested_values_and_float_noise_are_not_drift() {
    let columns = "*, null::text as nothing, [id, null] as list, {'ms': ms} as record, map {'k': id} as map";
    for settings in ["unique_key='id'", ""] {
        let query =
            |noise| format!("{{{{ new_plays(columns=\"{columns}, {noise} as share, ({noise}) - 0.3 as zero\") }}}}");
        let shop = plays(settings, &query("0.3::double"));
        edit(&shop, settings, &query("0.1::double + 0.2::double"));
        shop.dbt("verify").has("no drift");
        shop.sql("update analytics.plays set share = 0.3000001 where id = 1; update analytics.plays set list = [] where id = 2");
        shop.exits(1, "verify");
        shop.dbt("verify --repair");
        shop.dbt("verify");
    }
}

#[test]
fn a_load_time_gets_a_hint_and_can_be_ignored() {
    for settings in ["unique_key='id',", ""] {
        let query = "{{ new_plays(columns=\"*, '\" ~ invocation_id ~ \"' as run\") }}";
        let shop = plays(settings, query);
        shop.exits(1, "verify").has("run differs in every row").has("verify_ignore");
        edit(&shop, &format!("{settings} meta={{'siltstone': {{'verify_ignore': 'RUN'}}}}"), query);
        shop.dbt("verify");
    }
}

#[test]
fn a_repair_keeps_the_columns_that_a_merge_never_updates() {
    let settings = "unique_key='id', incremental_strategy='merge', merge_exclude_columns=['first_ms']";
    let shop = plays(settings, "{{ new_plays(columns='*, ms as first_ms') }}");
    shop.sql("update app.streams set ms = 11 where id = 1");
    shop.dbt("verify --repair").has("repaired 1 changed");
    assert_eq!(shop.rows("select ms, first_ms from analytics.plays where id = 1"), ["11|10"]);
}

#[test]
fn a_column_that_was_left_out_is_named_and_filled() {
    let shop = plays("unique_key='id'", "{{ new_plays(columns='id, played_at') }}");
    edit(&shop, "unique_key='id'", "{{ new_plays() }}");
    shop.exits(1, "verify").has("the column ms was left out").has("changed logic");
    shop.dbt("verify --repair");
    assert_eq!(stored(&shop), ["1|10", "2|20", "3|30"]);
    shop.dbt("run").lacks("logic");
}

#[test]
fn a_repair_refuses_a_value_that_the_table_would_round() {
    let shop = plays("unique_key='id'", "{{ new_plays() }}");
    shop.sql("alter table app.streams alter ms type double; update app.streams set ms = 10.5 where id = 1");
    shop.exits(1, "verify").has("1 changed");
    shop.exits(1, "verify --repair").has("10.5");
    assert_eq!(stored(&shop), ["1|10", "2|20", "3|30"]);
}

#[test]
fn where_limits_both_sides_and_a_repair_follows_a_row_across_its_edge() {
    let shop = plays("unique_key='id'", "{{ new_plays() }}");
    shop.sql("update app.streams set ms = 99 where id in (1, 3)");
    shop.dbt("verify --where 'id = 2'");
    shop.exits(1, "verify --where 'ms < 15 or ms < 0'").has("1 extra");
    shop.dbt("verify --repair --where 'ms < 15 or ms < 0'").has("repaired 1 changed");
    assert_eq!(stored(&shop), ["1|99", "2|20", "3|30"]);
}

#[test]
fn history_is_not_drift_and_is_never_deleted() {
    for settings in ["unique_key='id', full_refresh=false", "full_refresh=false"] {
        let shop = plays(settings, "{{ new_plays() }}");
        shop.sql("delete from app.streams where id = 1");
        shop.dbt("verify").has("no drift (1 kept as history)");
        shop.sql("insert into app.streams values (6, '2026-03-01 20:00', 60)");
        shop.dbt("verify --repair");
        assert_eq!(stored(&shop), ["1|10", "2|20", "3|30", "6|60"]);
    }
}

#[test]
fn with_no_key_a_repair_does_not_count_an_edited_row_of_history_twice() {
    let shop = plays("full_refresh=false", "{{ new_plays() }}");
    shop.sql("update app.streams set ms = 11 where id = 1");
    shop.exits(1, "verify --repair").has("count them twice");
    assert_eq!(stored(&shop), ["1|10", "2|20", "3|30"]);
}

#[test]
fn a_repair_names_the_children_that_store_old_rows() {
    let shop = plays("unique_key='id'", "{{ new_plays() }}");
    shop.write("models/seen.sql", "select * from {{ ref('plays') }}");
    shop.write("models/total.sql", "{{ config(materialized='table') }} select sum(ms) as ms from {{ ref('seen') }}");
    shop.write(
        "models/copy.sql",
        "{{ config(materialized='incremental', unique_key='id') }} select * from {{ ref('seen') }}",
    );
    shop.dbt("verify -s copy").has("no table to verify");
    shop.dbt("run");
    shop.sql("delete from app.streams where id = 1");
    shop.dbt("verify --repair").has("before the repair: total.");
    assert_eq!(shop.rows("select count(*) from analytics.copy"), ["2"]);
}

#[test]
fn a_microbatch_model_is_rebuilt_batch_by_batch_and_its_lookback_is_pending() {
    let shop = Project::with(&[
        ("models/sources.yml", "sources: [{name: app, tables: [{name: streams, config: {event_time: played_at}}]}]"),
        (
            "models/plays.sql",
            "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='played_at',
                       batch_size='year', begin='2020-01-01') }}
             select *, count(*) over () as in_batch from {{ source('app', 'streams') }}",
        ),
    ]);
    shop.sql(
        "create schema app; create table app.streams as
         select 1 as id, timestamp '2020-06-01' as played_at, 10 as ms union all select 2, now()::timestamp - interval 2 day, 20",
    );
    shop.dbt("run");
    shop.dbt("verify");
    shop.sql("update app.streams set ms = ms + 1");
    shop.exits(1, "verify").has("1 missing, 1 extra (1 pending)");
    shop.dbt("verify --repair");
    assert_eq!(stored(&shop), ["1|11", "2|20"]);
}

#[test]
fn a_row_that_each_run_writes_wrongly_again_is_drift_and_not_pending() {
    let shop = plays("unique_key='id'", "{{ new_plays('>=', '*, row_number() over (order by id) as place') }}");
    shop.dbt("run");
    shop.exits(1, "verify").has("1 changed");

    let shop = plays("unique_key='day'", "{{ new_plays('>=', '*, 1 as day') }}");
    shop.dbt("run");
    shop.exits(1, "verify").has("2 missing");

    let shop = plays("unique_key='id'", "select id from app.streams");
    edit(&shop, "unique_key='id'", "select id, ms from app.streams");
    shop.exits(1, "verify").has("3 changed").has("ms was left out");
}

#[test]
fn a_table_that_every_run_rebuilds_has_only_pending_rows() {
    let shop = plays("full_refresh=true", "{{ new_plays() }}");
    shop.sql("update app.streams set ms = 11 where id = 1");
    shop.dbt("verify").has("no drift (1 pending)").lacks("will duplicate");
}

#[test]
fn a_repair_does_not_undo_what_post_hooks_do_to_the_rows() {
    let hooks =
        "post_hook=['/* opted out */ delete from {{ this }} where id = 2; delete from app.streams where id = 9',
                            'update {{ this }} set ms = 0 where {{ this }}.ms > 25']";
    let shop = plays(hooks, "{{ new_plays() }}");
    shop.dbt("verify");
    shop.sql("insert into app.streams values (9, '2026-03-01 20:00', 90)");
    shop.dbt("verify --repair").has("repaired 1 missing");
    assert_eq!(stored(&shop), ["1|10", "3|0", "9|0"]);
    assert_eq!(shop.rows("select count(*) from app.streams"), ["4"], "no other statement of a hook has run");
}

#[test]
fn a_change_of_type_is_never_rounded_away() {
    let shop = plays("unique_key='id'", "{{ new_plays(columns='id, played_at, [ms] as ms') }}");
    edit(&shop, "unique_key='id'", "{{ new_plays(columns='id, played_at, [ms + 0.25] as ms') }}");
    shop.exits(1, "verify").has("The table stores ms as INTEGER[]");

    let settings = "unique_key='id', on_schema_change='sync_all_columns'";
    let shop = plays(settings, "{{ new_plays() }}");
    edit(&shop, settings, "{{ new_plays(columns='id, played_at, ms + 0.5 as ms') }}");
    shop.dbt("verify --repair");
    assert_eq!(stored(&shop), ["1|10.5", "2|20.5", "3|30.5"]);
}

#[test]
fn columns_may_have_the_names_of_working_columns() {
    let shop = plays("unique_key='id'", "{{ new_plays(columns='*, id as dbt_rank, 7 as dbt_side, 5 as dbt_copy') }}");
    shop.dbt("verify").has("no drift");
}

#[test]
fn with_no_key_and_nothing_to_tell_rows_apart_a_repair_does_not_double_history() {
    let query = "select ms % 20 as ms, '{{ invocation_id }}' as run from app.streams where {{ not is_incremental() }}";
    let shop = plays("full_refresh=false", query);
    shop.exits(1, "verify --repair").has("count them twice");
    assert_eq!(shop.rows("select count(*) from analytics.plays"), ["3"]);
}

#[test]
fn an_error_names_what_a_run_would_not_have_met() {
    let shop = plays("pre_hook='create temp table cutoff as select 1'", "select * from app.streams, cutoff");
    shop.exits(1, "verify").has("runs no pre-hooks");
    edit(&shop, "", "{{ new_plays() }}");
    shop.exits(1, "verify --where 'day > 1'").has("answer --where: day > 1");
}
