//! Views, materialized views and foreign keys that are bound to a table which changes.

use super::Shop;
use crate::warehouses::{start, wait_until};

const TABLE: &str = "{{ config(materialized='table') }} select * from app.feed";
const ALL_OF_M: &str = "select * from {{ ref('m') }}";

#[test]
fn a_rebuild_keeps_views_with_their_grants_options_and_indexes() {
    let shop = Shop::with(&[("models/m.sql", TABLE), ("models/child.sql", ALL_OF_M)]);
    shop.role("either");
    shop.dbt("run");
    shop.sql(
        "create view app.report with (security_barrier) as select id from analytics.child;
         grant select (id) on app.report to either; comment on view app.report is 'Ours';
         create view app.total as select sum(id) as n from app.report;
         create materialized view app.both as select n, max(id) from app.total, analytics.m group by n;
         create index on app.both (n);
         alter default privileges grant select on tables to either",
    );
    let facts = "select reloptions, obj_description(oid), has_column_privilege('either', oid, 'id', 'select'),
        has_table_privilege('either', oid, 'select'), (select count(*) from pg_indexes where tablename = 'both')
        from pg_class where relname = 'report'";

    for (change, wanted) in
        [("insert into app.feed values (3)", "6|3"), ("alter table app.feed alter id type bigint using id * 2", "12|6")]
    {
        shop.sql(change);
        shop.dbt("run -s m");
        assert_eq!(shop.sql("select * from app.both"), [wanted]);
        assert_eq!(shop.sql(facts), ["{security_barrier=true}|Ours|t|f|1"]);
    }
}

#[test]
fn a_rebuild_that_would_break_a_view_is_refused() {
    let shop = Shop::with(&[("models/m.sql", TABLE), ("models/child.sql", ALL_OF_M)]);
    shop.dbt("run");
    shop.sql("create view app.report as select region from analytics.m; alter table app.feed drop region");
    shop.exits(1, "run").has("view app.report depends on").has("does not exist");
    shop.sql("drop view app.report");
    shop.exits(1, "run -s m").has("view analytics.child depends on").has("in the same command");
    assert_eq!(shop.sql("select * from analytics.child order by id"), ["1|east", "2|west"]);
    assert_eq!(shop.sql("select viewname from pg_views where schemaname = 'analytics'"), ["child"]);
}

#[test]
fn columns_can_change_under_the_views_that_the_run_rebuilds() {
    for kind in ["table", "view", "incremental"] {
        let model = |columns| {
            format!(
                "{{{{ config(materialized='{kind}', unique_key='id', on_schema_change='sync_all_columns') }}}} select {columns} from app.feed"
            )
        };
        let shop = Shop::with(&[
            ("models/m.sql", &model("id, region")),
            ("models/child.sql", ALL_OF_M),
            ("models/last.sql", "select * from {{ ref('child') }}"),
        ]);
        shop.dbt("run");
        shop.sql(
            "create view app.report as select count(id) from analytics.last; insert into app.feed values (3, 'north')",
        );

        shop.write("models/m.sql", model("id::bigint, upper(region) as area"));
        shop.dbt("run");
        assert_eq!(
            shop.sql("select id, area from analytics.last order by id"),
            ["1|EAST", "2|WEST", "3|NORTH"],
            "{kind}"
        );
        assert_eq!(shop.sql("select * from app.report"), ["3"]);
        assert_eq!(
            shop.sql("select count(*) from pg_tables where schemaname = 'analytics' and tablename <> 'm'"),
            ["0"]
        );
    }
}

#[test]
fn a_view_whose_own_rebuild_fails_still_answers() {
    let shop = Shop::with(&[("models/m.sql", TABLE), ("models/child.sql", ALL_OF_M)]);
    shop.dbt("run");
    shop.sql("create view app.report as select region from analytics.child; alter table app.feed drop region");
    shop.exits(1, "run").has("keeps its last rows").has("view app.report depends on");
    assert_eq!(shop.statuses(), ["child error", "m success"]);
    assert_eq!(shop.sql("select * from app.report order by 1"), ["east", "west"]);
}

#[test]
fn another_role_s_view_is_not_ours_to_drop() {
    let shop = Shop::with(&[("models/m.sql", TABLE)]);
    shop.role("either");
    shop.sql("grant select on app.feed to either; grant create on schema app to either");
    shop.aim(serde_json::json!({"role": "either"}));
    shop.dbt("run");
    shop.sql("create view app.report as select * from analytics.m");
    shop.exits(1, "run").has("must be owner of view report");
    assert_eq!(shop.sql("select count(*) from app.report"), ["2"]);
}

#[test]
fn parents_of_one_view_rebuild_side_by_side() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let shop = Shop::with(&[(
        "models/joined.sql",
        &names.map(|name| ALL_OF_M.replace("'m'", &format!("'{name}'"))).join(" union all "),
    )]);
    names.iter().for_each(|name| shop.write(&format!("models/{name}.sql"), TABLE));
    for _ in 0..4 {
        shop.dbt("run --threads 8");
    }
    assert_eq!(shop.sql("select count(*) from analytics.joined"), ["16"]);
}

#[test]
fn overlapping_runs_of_a_chain_of_views_never_deadlock() {
    let shop = Shop::with(&[("models/m0.sql", TABLE)]);
    for step in 1..12 {
        let parent = ALL_OF_M.replace("'m'", &format!("'m{}'", step - 1));
        let kind = if step % 3 == 0 { "table" } else { "view" };
        shop.write(&format!("models/m{step}.sql"), format!("{{{{ config(materialized='{kind}') }}}} {parent}"));
    }
    for _ in 0..3 {
        let runs = ["a", "b", "c"].map(|folder| start(&shop, &format!("run --target-path {folder}")));
        runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success(), "{}", shop.read("logs/dbt.log")));
    }
    assert_eq!(shop.sql("select * from analytics.m11 order by id"), ["1|east", "2|west"]);
}

#[test]
fn a_rebuild_waits_for_a_slow_reader_of_a_view() {
    let slow = "{{ config(materialized='table') }} select id from {{ ref('child') }}, pg_sleep({{ var('pause', 0) }})";
    let shop = Shop::with(&[
        ("models/m.sql", TABLE),
        ("models/child.sql", ALL_OF_M),
        ("models/slow.sql", slow),
        ("models/last.sql", "select * from {{ ref('slow') }}"),
    ]);
    shop.dbt("run");
    let mut reader = start(&shop, "run -s slow --vars 'pause: 3' --target-path other");
    wait_until(|| shop.is_asleep());
    shop.dbt("run -s m");
    assert!(reader.wait().unwrap().success());
}

#[test]
fn a_foreign_key_holds_on_to_the_new_table_or_refuses_it() {
    let shop = Shop::with(&[(
        "models/m.sql",
        &format!("{TABLE} {{{{ config(indexes=[{{'columns': ['id'], 'unique': true}}]) }}}}"),
    )]);
    shop.dbt("run");
    shop.sql("create table app.notes (id int references analytics.m (id)); insert into app.notes values (2)");
    shop.dbt("run");
    shop.sql("delete from app.feed where id = 2");
    shop.exits(1, "run").has("foreign key notes_id_fkey of app.notes");
    assert_eq!(shop.sql("select count(*) from analytics.m"), ["2"]);
}

#[test]
fn a_foreign_key_is_dropped_if_the_key_that_it_needs_comes_only_from_a_hook() {
    let hook = "{{ config(post_hook='alter table {{ this }} add unique (id)') }}";
    let shop = Shop::with(&[("models/m.sql", &format!("{TABLE} {hook}"))]);
    shop.dbt("run");
    shop.sql("create table app.notes (id int references analytics.m (id)); insert into app.notes values (2)");
    shop.dbt("run").has("foreign key notes_id_fkey of app.notes is dropped");
    assert_eq!(shop.sql("select id from app.notes"), ["2"]);
}

#[test]
fn a_project_s_own_materialization_keeps_the_views_too() {
    let own = "{% materialization swapped, default %}
        {% set old, target = load_cached_relation(this), this.incorporate(type='table') %}
        {% set new, backup = make_intermediate_relation(target), make_backup_relation(target, 'table') %}
        {% call statement('main') %}{{ create_table_as(false, new, sql) }}{% endcall %}
        {% if old %}{% do adapter.rename_relation(old, backup) %}{% endif %}
        {% do adapter.rename_relation(new, target) %}{% do adapter.commit() %}
        {% do adapter.drop_relation(backup) %}{{ return({'relations': [target]}) }}
        {% endmaterialization %}";
    let shop = Shop::with(&[
        ("macros/own.sql", own),
        ("models/m.sql", &TABLE.replace("table", "swapped")),
        ("models/child.sql", ALL_OF_M),
    ]);
    shop.dbt("run");
    shop.sql("insert into app.feed values (3)");
    shop.dbt("run -s m");
    assert_eq!(shop.sql("select count(*) from analytics.child"), ["3"]);
}

#[test]
fn a_materialized_view_follows_its_rows_its_indexes_and_its_query() {
    let model = |settings, columns| {
        format!("{{{{ config(materialized='materialized_view', {settings}) }}}} select {columns} from app.feed")
    };
    let shop =
        Shop::with(&[("models/m.sql", &model("indexes=[{'columns': ['id']}]", "*")), ("models/child.sql", ALL_OF_M)]);
    let indexes = || shop.sql("select split_part(indexdef, 'USING ', 2) from pg_indexes where tablename = 'm'");
    let identity = || shop.sql("select 'analytics.m'::regclass::oid");
    shop.dbt("run");
    let first = identity();

    shop.sql("insert into app.feed values (3)");
    shop.write("models/m.sql", model("indexes=[{'columns': ['id']}], on_configuration_change='fail'", "*"));
    shop.dbt("run -s m");
    assert_eq!(shop.sql("select count(*) from analytics.child"), ["3"]);

    shop.write("models/m.sql", model("indexes=[{'columns': ['region']}], on_configuration_change='fail'", "*"));
    shop.exits(1, "run").has("Configuration changes were identified");
    shop.write("models/m.sql", model("indexes=[{'columns': ['region']}], on_configuration_change='continue'", "*"));
    shop.dbt("run").has("Configuration changes were identified");
    assert_eq!(indexes(), ["btree (id)"]);
    shop.write("models/m.sql", model("indexes=[{'columns': ['region']}]", "*"));
    shop.dbt("run");
    assert_eq!((indexes(), identity()), (vec!["btree (region)".to_owned()], first));

    shop.write("models/m.sql", model("indexes=[]", "max(id) as id"));
    shop.dbt("run");
    assert_eq!(shop.sql("select * from analytics.child"), ["3"]);
}
