//! From files to nodes: names, edges, and the errors that stop a project before anything runs.

use serde_json::{Value, json};

use crate::support::Project;

fn manifest(project: &Project) -> Value {
    project.dbt("parse");
    project.json("target/manifest.json")
}

fn ids(section: &Value) -> Vec<&str> {
    section.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn every_error_is_reported_at_once_with_its_line() {
    let project = Project::with(&[
        ("models/orders.sql", "select 1"),
        ("models/a.sql", "\n\nselect *\nfrom {{ ref('ordrs') }}"),
        ("models/b.sql", "select 1\n{% if x %}"),
        ("models/after_b.sql", "select * from {{ ref('b') }}"),
        ("models/c.yml", "models:\n  - name: orders\n   columns: []"),
        ("macros/unused.sql", "{% macro unused() %}\n{{ 1 + }}\n{% endmacro %}"),
    ]);
    project
        .exits(2, "parse")
        .has("depends on a node named 'ordrs' which was not found")
        .has("models/a.sql:4")
        .has("Did you mean 'orders'?")
        .has("models/b.sql:2")
        .has("models/c.yml:3")
        .has("macros/unused.sql:2")
        .lacks("after_b");
}

#[test]
fn a_properties_file_that_does_not_fit_is_refused_at_the_entry() {
    for (last_line, wanted) in [
        ("    columns: {name: id}", "'columns' is not a list"),
        ("    columns: [id]", "- name: ..."),
        ("    columns: [{nmae: id}]", "Is `nmae` meant to be `name`?"),
        ("    columns: [{name: no}]", "Put the word in quotes"),
        ("    columns: [{name: id, constraints: [{type: primary}]}]", "primary_key"),
        ("    tests: [{accepted_values: null, values: [1]}]", "Indent the test's arguments"),
        ("    tests: [{unique: {config: {severity: loud}}}]", "Severity must be"),
        ("    description: \"{{ doc('absent') }}\"", "absent"),
        ("    config: {access: secret}", "private, protected, public"),
        ("    deprecation_date: soon", "'soon' is not a date"),
        ("  - name: m", "two schema.yml entries"),
    ] {
        let properties = format!("models:\n  - name: m\n{last_line}\n");
        let project = Project::with(&[("models/m.sql", "select 1"), ("models/m.yml", &properties)]);
        project.exits(2, "parse").has(wanted).has("models/m.yml:3");
    }
}

#[test]
fn generic_tests_have_dbts_ids_in_either_spelling() {
    let properties = "
models:
  - name: orders
    columns:
      - name: order_id
        tests: [unique]
      - name: status
        data_tests:
          - accepted_values: {values: [placed, shipped, completed, return_pending, returned]}
      - name: customer_id
        data_tests:
          - relationships: {arguments: {to: ref('customers'), field: customer_id}, config: {severity: warn}}
";
    let manifest = manifest(&Project::with(&[
        ("models/orders.sql", "select 1"),
        ("models/customers.sql", "select 1"),
        ("models/schema.yml", properties),
    ]));
    let accepted =
        "test.shop.accepted_values_orders_status__placed__shipped__completed__return_pending__returned.be6b5b5ec3";
    let related = "test.shop.relationships_orders_customer_id__customer_id__ref_customers_.c6ec7f58f2";
    assert_eq!(ids(&manifest["nodes"])[2..], ["test.shop.unique_orders_order_id.fed79b3a6e", accepted, related]);
    assert_eq!(manifest["nodes"][accepted]["alias"], "accepted_values_orders_1ce6ab157c285f7cd2ac656013faf758");
    assert_eq!(manifest["parent_map"][related], json!(["model.shop.customers", "model.shop.orders"]));
    assert_eq!(manifest["nodes"]["model.shop.orders"]["primary_key"], json!(["order_id"]));
}

#[test]
fn of_two_twins_the_enabled_one_is_the_model() {
    let project = Project::with(&[
        ("models/old/m.sql", "{{ config(enabled=var('old', false)) }} select 'old' as v"),
        ("models/new/m.sql", "select 'new' as v"),
        ("models/child.sql", "from {{ ref('m') }}"),
        ("models/m.yml", "models: [{name: m, columns: [{name: v, tests: [unique]}]}]"),
    ]);
    project.dbt("build").has("PASS=3");
    assert_eq!(project.rows("from analytics.child"), ["new"]);
    project
        .exits(2, "parse --vars '{old: true}'")
        .has("two models with the name \"m\"")
        .has("old/m.sql")
        .has("new/m.sql");
}

#[test]
fn a_disabled_model_drops_its_tests_and_stops_its_children() {
    let project = Project::with(&[
        ("models/m.sql", "select 1 as id"),
        ("models/m.yml", "models: [{name: m, config: {enabled: no}, columns: [{name: id, tests: [unique]}]}]"),
        ("models/other.sql", "select 1"),
    ]);
    project.dbt("build --warn-error");
    assert_eq!(project.statuses(), ["other success"]);
    project.write("models/child.sql", "from {{ ref('m') }}");
    project.exits(2, "parse").has("depends on a node named 'm' which is disabled");
}

#[test]
fn properties_of_nothing_are_a_warning() {
    let project = Project::with(&[("models/m.yml", "models: [{name: gone, columns: [{name: id, tests: [unique]}]}]")]);
    project.dbt("parse").has("Did not find matching node for patch with name 'gone'");
    project.exits(2, "parse --warn-error-options '{error: [NoNodeForYamlKey]}'");
}

#[test]
fn two_nodes_may_not_share_a_table_even_by_letter_case() {
    let project =
        Project::with(&[("models/a.sql", "{{ config(alias='Orders') }} select 1"), ("seeds/orders.csv", "id\n1\n")]);
    project.exits(2, "parse").has("database representation").has("model.shop.a").has("seeds/orders.csv");
}

#[test]
fn a_name_in_two_packages_needs_the_package() {
    let project = Project::with(&[
        ("dbt_packages/a/dbt_project.yml", "name: a\nmodels: {+schema: a}"),
        ("dbt_packages/b/dbt_project.yml", "name: b\nmodels: {+schema: b}"),
        ("dbt_packages/a/models/m.sql", "select 1"),
        ("dbt_packages/b/models/m.sql", "select 1"),
        ("models/child.sql", "from {{ ref('b', 'm') }}"),
    ]);
    assert_eq!(manifest(&project)["parent_map"]["model.shop.child"], json!(["model.b.m"]));
    project.write("models/child.sql", "from {{ ref('m') }}");
    project.exits(2, "parse").has("multiple packages");
}

#[test]
fn a_slip_in_a_setting_that_decides_how_rows_load_is_refused() {
    for (settings, wanted) in [
        ("unique_keys='id'", "Did you mean 'unique_key'?"),
        ("uniqueKey='id'", "Did you mean 'unique_key'?"),
        ("full_refesh=false", "Did you mean 'full_refresh'?"),
        ("on_schema_change='append_new_column'", "Did you mean 'append_new_columns'?"),
        ("meta={'siltstone': {'null_key': 'match'}}", "Did you mean 'null_keys'?"),
        ("meta={'siltstone': {'null_keys': 'equal'}}", "match, distinct"),
        ("incremental_strategy='microbatch', event_time='at'", "'begin'"),
    ] {
        let model = format!("{{{{ config(\n  materialized='incremental',\n  {settings}) }}}} select 1 as id");
        Project::with(&[("models/m.sql", &model)]).exits(2, "parse").has(wanted).has("models/m.sql:3");
    }
    let view = [("models/m.sql", "{{ config(materialised='incremental') }} select 1")];
    Project::with(&view).exits(2, "parse").has("Did you mean 'materialized'?");
    let outside = [
        ("models/m.sql", "{{ config(materialized='incremental') }} select 1"),
        ("models/m.yml", "models: [{name: m, unique_key: id}]"),
    ];
    Project::with(&outside).exits(2, "parse").has("under `config:`");
}

#[test]
fn invented_settings_stay_legal() {
    Project::with(&[
        (
            "models/a.sql",
            "{{ config(materialized='incremental', unique_key='id', unique_keys=['a'], look_back=3) }} select 1",
        ),
        ("models/b.sql", "{{ config(materalized='table', unique_keys='id', on_schema_change='whatever') }} select 1"),
    ])
    .dbt("parse --warn-error");
}

#[test]
fn only_a_ref_to_itself_is_seen_inside_the_incremental_block() {
    let model = |name: &str| {
        format!(
            "{{{{ config(materialized='incremental') }}}} select 1 {{% if is_incremental() %}} from {{{{ ref('{name}') }}}} {{% endif %}}"
        )
    };
    let project = Project::with(&[("models/m.sql", &model("other")), ("models/other.sql", "select 1")]);
    assert_eq!(manifest(&project)["parent_map"]["model.shop.m"], json!([]));
    project.write("models/m.sql", model("m"));
    project.exits(2, "run").has("cycle").has("{{ this }}");
}

#[test]
fn a_hook_adds_edges_but_not_to_a_seed() {
    let project = Project::with(&[
        ("models/audit.sql", "select 1"),
        ("models/m.sql", "{{ config(post_hook=\"from {{ ref('audit') }}\") }} select 1"),
        ("seeds/s.csv", "id\n1\n"),
    ]);
    assert_eq!(manifest(&project)["parent_map"]["model.shop.m"], json!(["model.shop.audit"]));
    project.write("seeds/s.yml", "seeds: [{name: s, config: {post_hook: \"from {{ ref('audit') }}\"}}]");
    project.exits(2, "parse").has("Seeds cannot depend on other nodes");
}

#[test]
fn a_table_inherits_from_its_source() {
    let sources = "
sources:
  - name: app
    schema: \"{{ target.schema }}_raw\"
    tags: [raw]
    loaded_at_field: loaded_at
    freshness: {warn_after: {count: 1, period: day}, error_after: {count: 2, period: day}}
    tables:
      - {name: orders, identifier: ORDERS_V2, config: {tags: sales, freshness: {error_after: null}}}
      - {name: files, freshness: null, meta: {external_location: 'data/{name}.csv'}}
";
    let manifest = manifest(&Project::with(&[("models/sources.yml", sources)]));
    let (orders, files) =
        (&manifest["sources"]["source.shop.app.orders"], &manifest["sources"]["source.shop.app.files"]);
    assert_eq!(orders["relation_name"], r#""wh"."analytics_raw"."ORDERS_V2""#);
    assert_eq!((&orders["tags"], &orders["loaded_at_field"]), (&json!(["raw", "sales"]), &json!("loaded_at")));
    assert_eq!(
        orders["freshness"],
        json!({"warn_after": {"count": 1, "period": "day"}, "error_after": null, "filter": null})
    );
    assert_eq!((&files["freshness"], &files["relation_name"]), (&Value::Null, &json!("'data/files.csv'")));
}

#[test]
fn the_root_project_can_move_a_packages_source() {
    let manifest = manifest(&Project::with(&[
        ("dbt_packages/kit/dbt_project.yml", "name: kit"),
        ("dbt_packages/kit/models/s.yml", "sources: [{name: app, schema: theirs, tables: [{name: t}]}]"),
        ("models/s.yml", "sources: [{name: app, overrides: kit, schema: ours, tables: [{name: t, identifier: u}]}]"),
    ]));
    assert_eq!(manifest["sources"]["source.kit.app.t"]["relation_name"], r#""wh"."ours"."u""#);
}

#[test]
fn each_version_is_a_node_and_a_bare_ref_means_the_latest() {
    let properties = "
models:
  - name: m
    latest_version: 2
    columns: [{name: id, tests: [unique]}, {name: added, tests: [not_null]}]
    versions:
      - {v: 1, deprecation_date: 2001-01-01, columns: [{include: all, exclude: [added]}]}
      - {v: 2}
      - {v: 3, defined_in: next}
";
    let project = Project::with(&[
        ("models/m.yml", properties),
        ("models/m_v1.sql", "select 1 as id"),
        ("models/m.sql", "select 2 as id, 0 as added"),
        ("models/next.sql", "select 3 as id, 0 as added"),
        ("models/child.sql", "select a.id, b.id as pinned from {{ ref('m') }} a, {{ ref('m', v=1) }} b"),
    ]);
    project.dbt("build").has("PASS=9").has("m.v1 has passed its deprecation date");
    assert_eq!(project.rows("from analytics.child, analytics.m_v3"), ["2|1|3|0"]);
    project.exits(2, "parse --warn-error-options '{error: [DeprecatedReference]}'");
}

#[test]
fn a_private_model_is_only_for_its_group() {
    let project = Project::with(&[
        ("models/groups.yml", "groups: [{name: finance, owner: {name: Finance}}]"),
        (
            "models/m.yml",
            "models: [{name: m, access: private, group: finance, columns: [{name: id, tests: [unique]}]}]",
        ),
        ("models/m.sql", "select 1 as id"),
        ("models/child.sql", "{{ config(group='finance') }} from {{ ref('m') }}"),
    ]);
    assert_eq!(manifest(&project)["group_map"]["finance"].as_array().unwrap().len(), 3);
    project.write("models/child.sql", "from {{ ref('m') }}");
    project.exits(2, "parse").has("private to the 'finance' group").has("models/child.sql:1");
    project.write("models/child.sql", "{{ config(group='finanse') }} select 1");
    project.exits(2, "parse").has("Did you mean 'finance'?");
}

#[test]
fn a_python_model_is_in_the_graph() {
    let code = "def model(dbt, session):\n    # dbt.ref('not_this')\n    dbt.config(\n        tags=['py'],  # it's new\n    )\n    return dbt.ref(\"m\").limit(dbt.config.get('rows', 5))\n";
    let manifest = manifest(&Project::with(&[("models/p.py", code), ("models/m.sql", "select 1")]));
    let node = &manifest["nodes"]["model.shop.p"];
    assert_eq!(node["unrendered_config"]["config_keys_defaults"], json!([5]));
    assert_eq!((&node["language"], &node["config"]["materialized"]), (&json!("python"), &json!("table")));
    assert_eq!((&node["tags"], &node["depends_on"]["nodes"]), (&json!(["py"]), &json!(["model.shop.m"])));
}

#[test]
fn descriptions_draw_on_docs_blocks() {
    let manifest = manifest(&Project::with(&[
        ("models/m.sql", "select 1"),
        ("models/docs.md", "# Notes\n{% docs id %}\nThe key.\n{% enddocs %}"),
        (
            "models/m.yml",
            "models: [{name: m, description: \"See: {{ doc('id') }}\", columns: [{name: id, description: \"{{ doc('id') }}\"}]}]",
        ),
    ]));
    let node = &manifest["nodes"]["model.shop.m"];
    assert_eq!([&node["description"], &node["columns"]["id"]["description"]], ["See: The key.", "The key."]);
    assert_eq!(node["doc_blocks"], json!(["doc.shop.id"]));
}

const SEMANTIC_LAYER: &str = "
semantic_models:
  - {name: sales, model: ref('m'), measures: [{name: amount, agg: sum, create_metric: true}]}
metrics:
  - {name: growth, label: Growth, type: derived, type_params: {expr: amount, metrics: [{name: amount, offset_window: 7 days}]}}
saved_queries:
  - {name: weekly, query_params: {metrics: [growth], where: [\"{{ Dimension('a__b') }} > 1\"]}}
exposures:
  - {name: board, type: dashboard, owner: {name: Sales}, depends_on: [metric('growth')]}
";

#[test]
fn the_semantic_layer_and_exposures_hang_below_their_models() {
    let project = Project::with(&[("models/m.sql", "select 1"), ("models/layer.yml", SEMANTIC_LAYER)]);
    let below = "exposure:shop.board\nmetric:shop.amount\nmetric:shop.growth\nsaved_query:shop.weekly\nsemantic_model:shop.sales\n";
    let mut listed: Vec<_> =
        project.dbt("ls --quiet --select m+ --exclude m").text.lines().map(str::to_owned).collect();
    listed.sort();
    assert_eq!(listed.join("\n") + "\n", below);
}

#[test]
fn a_manifest_read_back_shows_no_change_even_on_another_target() {
    let project = Project::with(&[
        ("profiles.yml", "shop: {target: a, outputs: {a: {type: duckdb, schema: a}, b: {type: duckdb, schema: b}}}"),
        ("models/m.sql", "{{ config(schema='x' if target.name == 'a' else 'y') }} select 1 as id"),
        ("models/layer.yml", SEMANTIC_LAYER),
        (
            "models/m.yml",
            "
sources: [{name: app, schema: '{{ target.schema }}', tables: [{name: t}]}]
models: [{name: m, config: {contract: {enforced: true}, alias: '{{ target.name }}'}, columns: [{name: id, data_type: int, tests: [unique]}]}]
snapshots: [{name: history, relation: ref('m'), config: {strategy: check, unique_key: id, check_cols: all}}]
unit_tests: [{name: u, model: m, given: [], expect: {format: csv, rows: \"id\\n1\"}}]
",
        ),
        ("seeds/s.csv", "id\n1\n"),
    ]);
    project.dbt("parse --target-path earlier");
    assert_eq!(project.dbt("ls --quiet --target b --select state:modified --state earlier").text, "");
    project.write("seeds/s.csv", "id\n2\n");
    assert_eq!(project.dbt("ls --quiet --target b --select state:modified --state earlier").text, "shop.s\n");
}

#[test]
fn a_contracts_constraints_are_checked_and_reach_templates_as_dbt_spells_them() {
    let properties = |constraints: &str| {
        format!("models: [{{name: m, config: {{materialized: table, contract: {{enforced: true}}}}, {constraints}}}]")
    };
    let foreign = "columns: [{name: id, data_type: int, constraints: [{type: foreign_key, to: ref('parent')}]}]";
    let project = Project::with(&[
        ("models/parent.sql", "select 1 as id"),
        ("models/m.sql", "select 1 as id"),
        ("models/m.yml", &properties(foreign)),
        (
            "macros/show.sql",
            "{% macro show() %}{{ print(tojson(graph.nodes['model.shop.m'].columns.id.constraints)) }}{% endmacro %}",
        ),
    ]);
    assert_eq!(manifest(&project)["parent_map"]["model.shop.m"], json!(["model.shop.parent"]));
    project
        .dbt("run-operation show")
        .has(r#""expression": null, "warn_unenforced": true, "warn_unsupported": true, "to":"#);
    let two_keys =
        "columns: [{name: a, constraints: [{type: primary_key}]}, {name: b, constraints: [{type: primary_key}]}]";
    for (broken, wanted) in [(two_keys, "one primary key"), ("columns: []", "its columns listed")] {
        project.write("models/m.yml", properties(broken));
        project.exits(2, "parse").has(wanted);
    }
}

#[test]
fn a_unit_test_or_a_snapshot_that_cannot_run_is_refused() {
    for (entry, wanted) in [
        ("unit_tests: [{name: u, model: orders_, given: [], expect: {rows: []}}]", "Did you mean 'orders'?"),
        ("unit_tests: [{name: u, model: orders, given: [], expect: {format: csv, fixture: absent}}]", "tests/fixtures"),
        (
            "unit_tests: [{name: u, model: orders, given: [], expect: {rows: []}}]",
            "Boolean override for 'is_incremental'",
        ),
        ("snapshots: [{name: s, relation: ref('orders'), config: {strategy: check}}]", "'strategy' and 'unique_key'"),
        ("snapshots: [{name: s, relation: orders}]", "Invalid 'ref' or 'source' syntax"),
    ] {
        let project = Project::with(&[("models/orders.sql", "select {{ is_incremental() }}"), ("models/p.yml", entry)]);
        project.exits(2, "parse").has(wanted).has("models/p.yml:1");
    }
}

#[test]
fn a_fault_that_reaches_many_nodes_is_told_once_and_a_flood_is_cut_short() {
    let project = Project::with(&[("dbt_project.yml", "name: shop\nprofile: shop\nmodels: {+full_refresh: never}")]);
    for number in 0..60 {
        project.write(&format!("models/m{number}.sql"), "select 1");
    }
    assert_eq!(project.exits(2, "parse").text.matches("must be true or false").count(), 1);
    for number in 0..60 {
        project.write(&format!("models/m{number}.sql"), "{{ ref('absent') }}");
    }
    project.exits(2, "parse").has("There are 11 more errors.");
}

#[test]
fn a_block_of_text_in_a_setting_loses_its_last_line_break_but_a_description_keeps_it() {
    let properties =
        "models:\n- name: a\n  description: |\n    One\n  config:\n    meta:\n      note: |\n        Two\n";
    let project = Project::with(&[("models/a.sql", "select 1"), ("models/a.yml", properties)]);
    project.dbt("parse");
    let node = &project.json("target/manifest.json")["nodes"]["model.shop.a"];
    assert_eq!([&node["description"], &node["config"]["meta"]["note"]], ["One\n", "Two"]);
}
