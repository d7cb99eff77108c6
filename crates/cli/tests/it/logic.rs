//! The ledger: which edits count as a change of logic, and what then happens.

use crate::support::Project;

const WARNING: &str = "The logic of plays has changed";
const WATERMARK: &str = "{% if is_incremental() %} and id > (select max(id) from {{ this }}) {% endif %}";

fn model(settings: &str, rule: &str) -> String {
    format!(
        "{{{{ config(materialized='incremental', {settings}) }}}}\nselect id from app.streams where {rule} {WATERMARK}"
    )
}

/// A built model over the ids 1 to 3.
fn built(files: &[(&str, &str)]) -> Project {
    let shop = Project::with(files);
    shop.sql("create schema app; create table app.streams as select * from range(1, 4) ids(id)");
    shop.dbt("run").lacks(WARNING);
    shop
}

fn ids(shop: &Project) -> Vec<String> {
    shop.rows("select id from analytics.plays order by 1")
}

#[test]
fn a_changed_rule_is_named_on_every_run_until_it_is_rebuilt_repaired_or_accepted() {
    let shop = built(&[("models/plays.sql", &model("", "true"))]);
    for (rule, way_out) in
        [("id > 1", "run --full-refresh"), ("id > 2", "verify --repair"), ("id > 0", "run --accept-logic-change")]
    {
        shop.write("models/plays.sql", model("", rule));
        shop.dbt("run").has(WARNING);
        shop.dbt("run --warn-error").has(WARNING);
        shop.dbt(way_out);
        shop.dbt("run").lacks(WARNING);
    }
    assert_eq!(ids(&shop), ["3"]);
}

#[test]
fn undoing_an_edit_is_enough_only_if_no_row_was_loaded_under_it() {
    let shop = built(&[("models/plays.sql", &model("", "true"))]);
    let there_and_back = || {
        shop.write("models/plays.sql", model("", "id != 4"));
        shop.dbt("run").has(WARNING);
        shop.write("models/plays.sql", model("", "true"));
        shop.dbt("run")
    };
    there_and_back().lacks(WARNING);
    shop.sql("insert into app.streams values (4), (5)");
    there_and_back().has(WARNING);
}

#[test]
fn comments_layout_the_incremental_block_the_clock_and_vars_do_not_count() {
    let moving = "'{{ invocation_id }} {{ run_started_at }} {{ modules.datetime.datetime.now() }} {{ var('day', 1) }} \
                  {{ env_var('SHIFT', 'early') }} {{ flags.WHICH }}' != ''";
    let asking = "{{ run_query('select count(*) from app.streams')[0][0] if execute }} > 0";
    for rule in [moving, asking] {
        let shop = built(&[("models/plays.sql", &model("", rule)), ("models/cutoff.sql", "select 0 as id")])
            .env("SHIFT", "late");
        shop.sql("insert into app.streams values (4)");
        let edited = model("tags=['new']", rule)
            .replace("select id", "-- depends_on: {{ ref('cutoff') }}\nSELECT\n  id /* key */");
        shop.write("models/plays.sql", edited.replace("id >", "{# later #} id - 0 >"));
        shop.write("macros/unused.sql", "{% macro unused() %}{% endmacro %}");
        shop.dbt("build --vars '{day: 2}'").lacks(WARNING);
    }
}

#[test]
fn a_macro_a_project_var_and_an_ephemeral_parent_count() {
    let edits = [
        ("macros/rule.sql", "{% macro rule() %}id > 0{% endmacro %}", "{{ rule() }}"),
        ("macros/rule.sql", "{% macro rule() %}{% if execute %}id > 0{% endif %}{% endmacro %}", "{{ rule() }}"),
        ("dbt_project.yml", "name: shop\nprofile: shop\nvars: {floor: 0}", "id > {{ var('floor') }}"),
        ("models/floor.sql", "{{ config(materialized='ephemeral') }} select 0", "id > (from {{ ref('floor') }})"),
    ];
    for (file, text, rule) in edits {
        let shop = built(&[(file, text), ("models/plays.sql", &model("", rule))]);
        shop.write(file, text.replace('0', "1"));
        shop.dbt("run").has(WARNING);
    }
}

#[test]
fn taking_a_fingerprint_runs_none_of_the_models_statements() {
    let first_run_only = "true {% if execute and not is_incremental() %}{% do run_query('insert into app.streams values (9)') %}{% endif %}";
    let shop = built(&[("models/plays.sql", &model("", first_run_only))]);
    shop.dbt("run");
    assert_eq!(ids(&shop), ["1", "2", "3", "9"]);
}

#[test]
fn the_policy_can_fail_or_rebuild_but_never_a_protected_table_or_from_a_sample() {
    let policy = |name: &str| format!("meta={{'siltstone': {{'on_logic_change': '{name}'}}}}");
    let shop = built(&[("models/plays.sql", &model("", "true"))]);
    shop.write("models/plays.sql", model(&policy("fail"), "id > 1"));
    shop.exits(1, "run").has(WARNING);
    shop.write("models/plays.sql", model(&format!("full_refresh=false, {}", policy("rebuild")), "id > 1"));
    shop.dbt("run").has(WARNING);
    shop.write("models/plays.sql", model(&policy("rebuild"), "id > 1"));
    shop.dbt("run --empty").has(WARNING);
    assert_eq!(ids(&shop), ["1", "2", "3"]);
    shop.dbt("run").has("rebuilt: its logic changed");
    assert_eq!(ids(&shop), ["2", "3"]);
    shop.dbt("run").has("no new rows");
}

#[test]
fn a_protected_table_is_not_replaced_until_the_user_asks_for_that() {
    let shop = built(&[("models/plays.sql", &model("full_refresh=false", "true"))]);
    for kind in ["view", "table"] {
        shop.write("models/plays.sql", format!("{{{{ config(materialized='{kind}') }}}} select 7 as id"));
        shop.exits(1, "run").has("full_refresh: false");
    }
    assert_eq!(ids(&shop), ["1", "2", "3"]);
    shop.dbt("run --full-refresh");
    shop.dbt("run");
    assert_eq!(ids(&shop), ["7"]);
}

#[test]
fn a_table_that_the_ledger_does_not_know_is_adopted_in_silence() {
    let shop = built(&[("models/plays.sql", &model("meta={'siltstone': {'ledger': false}}", "true"))]);
    shop.dbt("run --no-ledger");
    assert_eq!(shop.rows("select count(*) from duckdb_schemas() where schema_name like '%siltstone'"), ["0"]);
    shop.write("models/plays.sql", model("", "id > 1"));
    shop.dbt("run").lacks("note:");
    shop.dbt("run");
    assert_eq!(
        shop.rows("select format_version, relation_name from analytics_siltstone.ledger"),
        ["1|analytics.plays"]
    );
}

#[test]
fn a_ledger_that_cannot_be_written_or_read_fails_no_run() {
    let shop = built(&[("models/plays.sql", &model("", "true"))]);
    shop.sql("alter table analytics_siltstone.ledger rename to kept; create view analytics_siltstone.ledger as from analytics_siltstone.kept");
    shop.write("models/plays.sql", model("", "id > 1"));
    shop.dbt("run --full-refresh --warn-error").has("The ledger could not be written");
    shop.sql("update analytics_siltstone.kept set format_version = 2");
    shop.dbt("run --warn-error").has("newer Siltstone");
}

#[test]
fn a_branch_that_a_variable_opens_and_a_setting_that_the_model_reads_count() {
    for rule in [
        "true {% if var('strict', false) %} and id > 0 {% endif %}",
        "true {% if env_var('STAGE', 'dev') == 'prod' %} and id > 0 {% endif %}",
        "id > {{ config.get('floor') }} {{ config(floor=0) }}",
    ] {
        let shop = built(&[("models/plays.sql", &model("", rule))]);
        shop.write("models/plays.sql", model("", &rule.replace('0', "1")));
        shop.dbt("run").has(WARNING);
    }
    let properties =
        |owner, floor| format!("models: [{{name: plays, config: {{meta: {{owner: {owner}, floor: {floor}}}}}}}]");
    let rule = "id > {{ config.meta_get('floor') }}";
    let shop = built(&[("models/plays.sql", &model("", rule)), ("models/plays.yml", &properties("sales", 0))]);
    shop.write("models/plays.yml", properties("finance", 0));
    shop.dbt("run").lacks(WARNING);
    shop.write("models/plays.yml", properties("finance", 1));
    shop.dbt("run").has(WARNING);
}

#[test]
fn naming_the_package_of_a_ref_does_not_count() {
    let reading = |parent| model("", &format!("id > (from {{{{ ref({parent}) }}}})"));
    let shop = built(&[("models/plays.sql", &reading("'cutoff'")), ("models/cutoff.sql", "select 0 as id")]);
    shop.write("models/plays.sql", reading("'shop', 'cutoff'"));
    shop.dbt("run").lacks(WARNING);
}
