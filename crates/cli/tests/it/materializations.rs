//! What surrounds a table's build: hooks, headers, contracts and descriptions.

use crate::support::Project;

#[test]
fn a_failure_undoes_the_hooks_inside_the_transaction_and_no_others() {
    let model = "{{ config(
        materialized='table',
        pre_hook=[before_begin(\"insert into log values ('before')\"), \"insert into log values ('pre')\"],
        post_hook=[after_commit(\"insert into log values ('after')\"), \"insert into log select n from {{ this }}\",
                   \"select {{ var('last', 1) }}\", '-- nothing to do'],
    ) }} select '{{ var('n') }}' as n";
    let project = Project::with(&[("models/m.sql", model)]);
    project.sql("create table log (entry text)");
    project.dbt("run --vars '{n: one}'");
    project.exits(1, "run --vars '{n: two, last: nonsense}'").has("nonsense");
    assert_eq!(project.rows("from log"), ["before", "pre", "one", "after", "before"]);
    assert_eq!(project.rows("from analytics.m"), ["one"]);
}

#[test]
fn a_pre_hook_can_drop_an_incremental_table() {
    let model = "{{ config(materialized='incremental', pre_hook='drop table if exists {{ this }}') }}
                 select 1 as id {% if is_incremental() %} from {{ this }} where false {% endif %}";
    let project = Project::with(&[("models/m.sql", model)]);
    project.dbt("run");
    project.dbt("run");
    assert_eq!(project.rows("from analytics.m"), ["1"]);
}

#[test]
fn a_header_reaches_its_own_model_and_no_other() {
    let header = "{{ config(materialized='incremental', sql_header='set variable rate = 3;') }}";
    let project = Project::with(&[
        ("models/first.sql", &format!("{header} select getvariable('rate') as rate")),
        (
            "models/second.sql",
            "{{ config(materialized='table') }} select rate, getvariable('rate')::int as own from {{ ref('first') }}",
        ),
    ]);
    project.dbt("run --threads 1");
    project.dbt("run --threads 1");
    assert_eq!(project.rows("from analytics.second"), ["3|NULL", "3|NULL"]);
}

const CONTRACTS: &str = "
models:
  - name: customers
    config: {materialized: table, contract: {enforced: true}}
    columns: [{name: id, data_type: int, constraints: [{type: primary_key}]}]
  - name: orders
    config: {materialized: table, contract: {enforced: true}}
    constraints: [{type: foreign_key, columns: [customer], to: ref('customers'), to_columns: [id]}]
    columns:
      - {name: customer, data_type: int}
      - {name: note, data_type: string, constraints: [{type: not_null}, {type: check, expression: note != ''}]}
";

fn contracted() -> Project {
    let project = Project::with(&[
        ("models/contracts.yml", CONTRACTS),
        ("models/customers.sql", "select {{ var('id', 1) }} as id"),
        ("models/orders.sql", "select {{ var('note', \"'hi'\") }} as note, id as customer from {{ ref('customers') }}"),
    ]);
    project.dbt("run");
    project
}

#[test]
fn a_contract_holds_a_model_to_its_types_and_constraints() {
    let project = contracted();
    project.exits(1, "run -s orders --vars '{note: 5}'").has("note: data type mismatch");
    project.exits(1, "run -s orders --vars '{note: null::text}'").has("NOT NULL constraint failed");
    assert_eq!(project.rows("from analytics.orders"), ["1|hi"]);
}

#[test]
fn a_foreign_key_survives_the_rebuild_of_its_parent() {
    let project = contracted();
    let keys = "select table_name from duckdb_constraints() where constraint_type = 'FOREIGN KEY'";
    project.dbt("run -s customers");
    assert_eq!(
        (project.rows(keys), project.rows("from analytics.orders")),
        (vec!["orders".into()], vec!["1|hi".into()])
    );

    project.exits(1, "run -s customers --vars '{id: 2}'").has("orders");
    assert_eq!(project.rows("from analytics.customers"), ["1"]);

    project.dbt("run --vars '{id: 2}'");
    assert_eq!(
        (project.rows(keys), project.rows("from analytics.orders")),
        (vec!["orders".into()], vec!["2|hi".into()])
    );
}

#[test]
fn descriptions_are_stored_as_written() {
    let properties = "
models:
  - name: m
    description: It's $$ a 'model'; -- really
    config: {materialized: \"{{ var('kind') }}\", persist_docs: {relation: true, columns: true}}
    columns: [{name: ID, description: Größe}, {name: gone, description: No more}]";
    let project = Project::with(&[("models/m.sql", "select 1 as id"), ("models/m.yml", properties)]);
    for kind in ["view", "incremental", "incremental"] {
        project.dbt(&format!("run --vars '{{kind: {kind}}}'")).has("not present in the database: gone");
        let relations =
            "from duckdb_tables() select table_name, comment union all from duckdb_views() select view_name, comment";
        assert_eq!(
            project.rows(&format!("select comment from ({relations}) where table_name = 'm'")),
            ["It's $$ a 'model'; -- really"]
        );
        assert_eq!(project.rows("select comment from duckdb_columns() where table_name = 'm'"), ["Größe"]);
    }
}

#[test]
fn a_long_seed_loads_whole_into_any_declared_type() {
    let waits: String = (1..=5000).map(|hours| format!("{hours},{hours} hours\n")).collect();
    let project = Project::with(&[
        ("seeds/s.csv", &format!("id,wait\n{waits}")),
        ("seeds/s.yml", "seeds: [{name: s, config: {column_types: {wait: interval}}}]"),
    ]);
    project.dbt("seed");
    assert_eq!(project.rows("select count(distinct id) from analytics.s where wait = to_hours(id)"), ["5000"]);
    project.write("seeds/s.csv", format!("id,wait\n{waits}0,soon\n"));
    project.exits(1, "seed").has("Row 5001").has("soon");
}

#[test]
fn a_long_seed_keeps_its_order_and_its_odd_values() {
    let row = |n| match n {
        250_000 => "250000,,170141183460469231731687303715884105,NaN,infinity,\n".to_owned(),
        _ => format!("{n},{},{n},{n}.1,2026-01-{:02},{}\n", -n, n % 28 + 1, n % 2 == 0),
    };
    let project = Project::with(&[
        ("seeds/s.csv", &format!("n,less,huge,share,day,even\n{}", (0..250_001).map(row).collect::<String>())),
        ("seeds/s.yml", "seeds: [{name: s, config: {column_types: {huge: hugeint, day: date}}}]"),
    ]);
    project.dbt("seed");
    assert_eq!(project.rows("select count(*) from analytics.s where n >= 0"), ["250001"]);
    let is_right = "n = rowid and less = -n and huge = n and share = (n || '.1')::double
                    and day = date '2026-01-01' + n % 28 and even = (n % 2 = 0)";
    assert_eq!(
        project.rows(&format!("from analytics.s where ({is_right}) is not true")),
        ["250000|NULL|170141183460469231731687303715884105|nan|infinity|NULL"]
    );
}

#[test]
fn a_seeds_zoned_column_is_read_in_the_sessions_zone() {
    let config = "{column_types: {t: timestamptz}, pre_hook: \"set timezone = 'America/New_York'\"}";
    let project = Project::with(&[
        (
            "seeds/s.csv",
            "id,t\n1,2026-01-02 03:00:00\n2,\n3,2026-01-02 03:00:00+01\n4,2026-01-02 12:00:00 Asia/Tokyo\n",
        ),
        ("seeds/s.yml", &format!("seeds: [{{name: s, config: {config}}}]")),
    ]);
    project.dbt("seed");
    let hours = "select id, hour(timezone('UTC', t)) from analytics.s where t is not null order by id";
    assert_eq!(project.rows(hours), ["1|8", "3|2", "4|3"]);
    project.sql("create type moment as timestamptz");
    project.write("seeds/s.yml", project.read("seeds/s.yml").replace("timestamptz", "moment"));
    project.dbt("seed --full-refresh");
    assert_eq!(project.rows(hours), ["1|8", "3|2", "4|3"]);
    project.write("seeds/s.csv", "id,t\n1,2026-01-02 03:00:00\n2,2026-01-02 03:00:00 Nowhere/Land\n");
    project.exits(1, "seed").has("Nowhere/Land");
}

#[test]
fn a_seed_that_cannot_load_keeps_its_old_rows() {
    let project = Project::with(&[
        ("seeds/s.csv", "id,tags\n1,[1]\n"),
        ("seeds/s.yml", "seeds: [{name: s, config: {column_types: {tags: 'int[]'}}}]"),
    ]);
    project.dbt("seed").has("INSERT 1");
    project.write("seeds/s.csv", "id,tags\n2,[2]\n3,oops\n");
    project.exits(1, "seed").has("Row 2: the column 'tags' is int[], which cannot hold 'oops'");
    project.exits(1, "seed --full-refresh");
    assert_eq!(project.rows("from analytics.s"), ["1|[1]"]);

    project.dbt("seed --empty").has("INSERT 0");
    assert_eq!(project.rows("select count(*), count(tags) from analytics.s"), ["0|0"]);
}
