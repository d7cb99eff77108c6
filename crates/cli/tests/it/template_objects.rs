//! Relations, columns, query results, the graph and the cross-database macros, each as a template sees it.

use crate::support::Project;

/// Evaluates each expression in one operation, after `setup`, and checks how it prints.
#[track_caller]
fn check(project: &Project, setup: &str, cases: &[(&str, &str)]) {
    let prints: String = cases.iter().map(|(case, _)| format!("{{{{ print('= ' ~ ({case})) }}}}\n")).collect();
    project.write("macros/cases.sql", format!("{{% macro cases() %}}{setup}\n{prints}{{% endmacro %}}"));
    let output = project.dbt("run-operation cases --quiet");
    let printed: Vec<_> = output.text.lines().filter_map(|line| line.strip_prefix("= ")).collect();
    assert_eq!(printed.len(), cases.len(), "{}", output.text);
    let wrong: Vec<_> = cases.iter().zip(printed).filter(|((_, wanted), got)| wanted != got).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_relation_is_renamed_requoted_and_compared() {
    check(
        &Project::with(&[]),
        "{% set r = api.Relation.create('d', 's', identifier='T', type='table') %}",
        &[
            ("r", r#""d"."s"."T""#),
            ("r.include(database=false).quote(schema=false)", r#"s."T""#),
            ("r.incorporate(path={'identifier': 'a\"b'}, type='view').render()", r#""d"."s"."a""b""#),
            ("r.replace_path(schema='x').without_identifier()", r#""d"."x""#),
            ("r.information_schema('tables')", r#""d".INFORMATION_SCHEMA.tables"#),
            ("[r.name, r.table, r.is_table, r.is_view, r.type == api.Relation.Table]", "['T', 'T', True, False, True]"),
            ("[r == r.include(), r == r.incorporate(type='view'), r in [r.quote()]]", "[True, False, True]"),
            ("r is mapping and r.get('metadata', {}).get('type').endswith('Relation')", "True"),
            ("r | string | lower | replace('\"', '')", "d.s.t"),
        ],
    );
}

#[test]
fn the_adapter_reads_and_changes_the_catalog() {
    let project = Project::with(&[]);
    project.sql(
        "create schema raw;
         create table raw.Orders (id int, price decimal(10,2), name text, place struct(x int, \"y z\" struct(w text)));
         create view raw.ids as select id from raw.Orders",
    );
    check(
        &project,
        "{% set orders, ids = adapter.get_relation('wh', 'raw', 'orders'), adapter.get_relation('wh', 'raw', 'ids') %}
         {% set columns = adapter.get_columns_in_relation(orders) %}",
        &[
            ("[orders.identifier, orders.type, ids.type]", "['Orders', 'table', 'view']"),
            ("columns[:3] | map(attribute='dtype') | join(' ')", "INTEGER DECIMAL(10,2) VARCHAR"),
            ("[columns[0].is_number(), columns[2].is_string(), columns[2].quoted]", r#"[True, True, '"name"']"#),
            ("columns[3].flatten() | map(attribute='name') | list", "['place.x', 'place.y z.w']"),
            ("adapter.get_missing_columns(orders, ids) | map(attribute='name') | list", "['price', 'name', 'place']"),
            ("get_columns_in_query('select 1 as a, 2 as b')", "['a', 'b']"),
            ("api.Column('c', 'numeric', none, 12, 4).data_type", "numeric(12,4)"),
            ("api.Column.from_description('c', 'varchar(20)').string_size()", "20"),
            ("[adapter.check_schema_exists('wh', 'raw'), adapter.check_schema_exists('wh', 'no')]", "[True, False]"),
            ("list_relations_without_caching(orders).columns.name.values() | sort", "['ids', 'Orders']"),
            ("adapter.drop_relation(ids) or load_relation(ids)", "None"),
            ("run_query('create table raw.ids (id int)') and '' or load_relation(ids).type", "table"),
            (
                "run_query(get_replace_sql(load_relation(ids), ids, 'select 5 as id')) or load_relation(ids).type",
                "view",
            ),
            (
                "get_dcl_statement_list(ids, {'select': ['bi']}, get_grant_sql)",
                r#"['grant select on "wh"."raw"."ids" to bi']"#,
            ),
            ("[adapter.quote is defined, adapter.no_such_method is defined]", "[True, False]"),
        ],
    );
}

#[test]
fn a_querys_result_is_a_table_of_python_values() {
    let project = Project::with(&[]);
    check(
        &project,
        "{% set t = run_query(\"from (values (2, 'b', 1.50, date '2026-03-14'), (1, null, 2.25, null)) t(id, name, price, day)\") %}
         {% call statement('both', fetch_result=true) %}select 1 as a, true as a{% endcall %}
         {% set both = load_result('both') %}",
        &[
            ("[t | length, t.column_names, t[0][1], t.rows[-1]['id'], t[0].name]", "[2, ('id', 'name', 'price', 'day'), 'b', 1, 'b']"),
            ("[t.columns[0].values(), t.columns['name'].values(), t.columns[1].name]", "[(2, 1), ('b', None), 'name']"),
            ("t[0].price is number and t[0].price.normalize is defined and t[0].id.normalize is undefined", "True"),
            ("t[0].price.normalize().as_tuple() | list", "[0, (1, 5), -1]"),
            ("dict(t.select('id')[0])", "{'id': 2}"),
            ("t.columns.price | sum", "3.75"),
            ("t[0].day.strftime('%d %b')", "14 Mar"),
            ("t.select(['id', 'name']).order_by('id').rename({'id': 'n'})[0].dict()", "{'n': 1, 'name': None}"),
            ("t.exclude(['price', 'day']).rows | map('list') | list", "[[2, 'b'], [1, None]]"),
            ("'rows' if run_query('select 1 where false') else 'none'", "none"),
            ("[both.data, both.table.column_names, both.response | string]", "[[(1, True)], ('a', 'a_2'), 'OK']"),
            ("t.to_csv('out.csv')", "None"),
        ],
    );
    assert_eq!(project.read("out.csv"), "id,name,price,day\n2,b,1.50,2026-03-14\n1,,2.25,\n");

    project.write(
        "macros/show.sql",
        "{% macro show() %}{% do run_query(\"select 10 as n, 'a' as word\").print_table() %}{% endmacro %}",
    );
    project.dbt("run-operation show").has("|  n | word |\n| -- | ---- |\n| 10 | a    |");
}

#[test]
fn the_graph_the_project_and_the_flags_can_be_read_and_kept_in() {
    let project = Project::with(&[
        ("dbt_project.yml", "name: shop\nversion: '2.1.0'\nprofile: shop\nvars: {size: 3}"),
        ("models/a.sql", "{{ config(tags='daily', invented=[1]) }} select * from {{ source('app', 'users') }}"),
        ("models/a.yml", "models:\n  - name: a\n    description: >\n      It ends the file.\n"),
        ("models/sources.yml", "sources: [{name: app, tables: [{name: users, identifier: people}]}]"),
        (
            "macros/keep.sql",
            "{% macro keep() %}{% do target.update(kept=1) %}{% do graph.setdefault('x', []).append(2) %}{% endmacro %}",
        ),
    ]);
    check(
        &project,
        "{% set a = graph.nodes['model.shop.a'] %}{% do keep() %}",
        &[
            ("[a.tags, a.config.invented, a.depends_on.nodes]", "[['daily'], [1], ['source.shop.app.users']]"),
            ("[a.description]", "['It ends the file.']"),
            ("graph.sources.values() | map(attribute='identifier') | list", "['people']"),
            ("[target.kept, graph.x, target.type, target.threads]", "[1, [2], 'duckdb', 4]"),
            (
                "[flags.WHICH, invocation_args_dict.which, project_name, execute]",
                "['run-operation', 'run-operation', 'shop', True]",
            ),
            (
                "[builtins.ref.config.dependencies.shop.version, builtins.ref.config.vars.to_dict()]",
                "['2.1.0', {'size': 3}]",
            ),
            ("render('{{ source(\"app\", \"users\") }}')", r#""wh"."app"."people""#),
            ("diff_of_two_dicts({'a': ['x', 'y'], 'b': ['z']}, {'A': ['X'], 'B': ['Z']})", "{'a': ['y']}"),
            (
                "context.keys() | select('in', ['ref', 'keep', 'dbt', 'dateadd']) | sort",
                "['dateadd', 'dbt', 'keep', 'ref']",
            ),
            ("builtins.items() | rejectattr('1', 'defined') | map('first') | list", "['this']"),
            ("local_md5('')", "d41d8cd98f00b204e9800998ecf8427e"),
            ("partition_range('20260228,20260301')", "['20260228', '20260301']"),
        ],
    );
}

#[test]
fn the_cross_database_macros_give_sql_that_means_what_dbts_does() {
    let cases = [
        ("dbt.dateadd('quarter', -1, \"date '2026-05-31'\")", "2026-02-28 00:00:00"),
        ("dbt.dateadd('week', '1 + 1', \"date '2026-01-01'\")", "2026-01-15 00:00:00"),
        ("dbt.datediff(\"'2026-01-03'\", \"'2026-01-04'\", 'week')", "1"),
        ("dbt.datediff(\"'2026-01-10'\", \"'2026-01-04'\", 'week')", "0"),
        ("dbt.datediff(\"'2025-12-31 23:59:00'\", \"'2026-01-01'\", 'year')", "1"),
        ("dbt.last_day(\"date '2024-02-03'\", 'month')", "2024-02-29"),
        ("dbt.date(2026, 3, 14)", "2026-03-14"),
        ("dbt.split_part(\"'a|b|c'\", \"'|'\", -1)", "c"),
        ("dbt.concat([dbt.right(\"'abc'\", 2), dbt.position(\"'b'\", \"'abc'\"), dbt.length(\"'four'\")])", "bc24"),
        ("dbt.string_literal(dbt.escape_single_quotes(\"it's\"))", "it's"),
        ("dbt.safe_cast(\"'x'\", dbt.type_int())", "None"),
        ("dbt.cast(1, dbt.type_numeric())", "1.000000"),
        ("dbt.hash(\"''\")", "d41d8cd98f00b204e9800998ecf8427e"),
        ("dbt.array_concat(dbt.array_construct(), dbt.array_append(dbt.array_construct([1]), 2))", "[1, 2]"),
        ("dbt.listagg('n', order_by_clause='order by n desc', limit_num=2) ~ ' from range(4) t(n)'", "3,2"),
        ("'count(*) from (' ~ dbt.date_spine('day', \"date '2026-01-01'\", \"date '2026-01-08'\") ~ ')'", "7"),
        ("'sum(generated_number) from (' ~ dbt.default__generate_series(5) ~ ')'", "15"),
    ];
    let queries = cases.map(|(sql, _)| format!("run_query('select ' ~ {sql})[0][0]"));
    let cases: Vec<_> = queries.iter().zip(cases).map(|(query, (_, wanted))| (query.as_str(), wanted)).collect();
    check(&Project::with(&[]), "", &cases);
}

#[test]
fn graph_learns_of_a_macro_that_a_model_calls_only_when_it_runs() {
    let project = Project::with(&[
        ("macros/m.sql", "{% macro early() %}{% endmacro %}{% macro late() %}{% endmacro %}"),
        (
            "models/a.sql",
            "{{ early() }} {% if execute and graph.nodes[model.unique_id].name %}{{ late() }}{% endif %} select 1",
        ),
        (
            "models/b.sql",
            "select '{{ graph.nodes['model.shop.a'].depends_on.macros | join(' ') if execute }}' from {{ ref('a') }}",
        ),
    ]);
    project.dbt("run");
    assert_eq!(project.rows("from analytics.b"), ["macro.shop.early macro.shop.late"]);
}

#[test]
fn values_of_different_kinds_are_unequal() {
    let model = "{% set all = [[], {}, (), '', 0, none, this, adapter, config, ref, run_started_at, set([])] %}
        select {% for a in all %}{% for b in all if a == b %} 1 + {% endfor %}{% endfor %} 0 as same";
    let project = Project::with(&[("models/a.sql", model)]);
    project.dbt("run");
    assert_eq!(project.rows("from analytics.a"), ["12"]);
}
