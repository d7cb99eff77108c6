"""Generated projects of several shapes, each with the plain SQL that builds the same tables."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Project:
    files: dict[str, str] = field(default_factory=dict)
    sql: list[str] = field(default_factory=list)
    """What a person would type for the first build."""


Parents = Callable[[int, random.Random], tuple[int, int]]

MACROS = """
{% macro scaled(column, factor) %}{{ return(adapter.dispatch('scaled')(column, factor)) }}{% endmacro %}
{% macro default__scaled(column, factor) %}({{ column }} * {{ factor }}){% endmacro %}
{% macro wrapped(value) %}{{ return(adapter.dispatch('wrapped')(value)) }}{% endmacro %}
{% macro default__wrapped(value) %}mod({{ value }}, 1000){% endmacro %}
"""
MODEL = """{{{{ config(materialized='{kind}'{key}) }}}}
select a.id{{% for k in range({columns}) %}},
  {{{{ {macro}(scaled('a.v' ~ k, k + 1) ~ ' + b.v' ~ k) }}}} as v{{{{ k }}}}{{% endfor %}}
from {{{{ ref('m{left}') }}}} as a
join {{{{ ref('m{right}') }}}} as b on a.id = b.id
{{% if is_incremental() %}}where a.id > (select max(id) - 10 from {{{{ this }}}}){{% endif %}}
"""
KINDS = ["view", "table", "incremental", "view", "table", "incremental", "view", "table", "incremental", "view"]
MODELS_A_FOLDER = 50


def scattered(index: int, chance: random.Random) -> tuple[int, int]:
    return chance.randrange(index), chance.randrange(index)


def wide(_index: int, _chance: random.Random) -> tuple[int, int]:
    return 0, 0


def deep(index: int, _chance: random.Random) -> tuple[int, int]:
    return index - 1, 0


def generated(
    models: int, parents: Parents = scattered, *, columns: int = 3, macros: int = 0, prose: int = 0
) -> Project:
    """Each model has two refs, a loop, dispatched macros and two tests. 40% are views, 30% tables, 30% incremental.

    `macros` adds that many macros, of which each model calls a chain of ten. `prose` documents that many columns a model.
    """
    chance, project = random.Random(models), Project({"macros/arithmetic.sql": MACROS})
    for number in range(macros):
        inner = "wrapped" if number % 10 == 0 else f"step{number - 1}"
        project.files[f"macros/steps/step{number}.sql"] = (
            f"{{% macro step{number}(value) %}}{{{{ return(adapter.dispatch('step{number}')(value)) }}}}{{% endmacro %}}\n"
            f"{{% macro default__step{number}(value) %}}\n"
            f"  {{%- set parts = [] %}}{{% for word in value.split(' ') %}}{{% do parts.append(word | lower) %}}"
            f"{{% endfor %}}{{{{ {inner}(parts | join(' ')) }}}}\n{{%- endmacro %}}\n"
        )
    for index in range(models):
        folder, kind = f"models/part{index // MODELS_A_FOLDER}", KINDS[index % 10] if index else "table"
        if index == 0:
            values = ", ".join(f"cast(id + {k} as integer) as v{k}" for k in range(columns))
            query = f"select id, {values} from generate_series(1, 100) as ids(id)"
            text = "{{ config(materialized='table') }}\n" + query
        else:
            left, right = parents(index, chance)
            values = ", ".join(f"mod((a.v{k} * {k + 1}) + b.v{k}, 1000) as v{k}" for k in range(columns))
            query = f"select a.id, {values} from bench.m{left} as a join bench.m{right} as b on a.id = b.id"
            macro = f"step{chance.randrange(macros // 10) * 10 + 9}" if macros else "wrapped"
            key = ", unique_key='id'" if kind == "incremental" else ""
            text = MODEL.format(kind=kind, key=key, columns=columns, macro=macro, left=left, right=right)
        project.files[f"{folder}/m{index}.sql"] = text
        properties = f"{folder}/schema.yml"
        project.files[properties] = project.files.get(properties, "version: 2\nmodels:\n") + described(index, prose)
        project.sql.append(f"create {'view' if kind == 'view' else 'table'} bench.m{index} as {query}")
        project.sql += [unique(f"bench.m{index}", "id"), not_null(f"bench.m{index}", "id")]
    return project


def described(index: int, prose: int) -> str:
    columns = "".join(
        f"      - name: v{k}\n        description: Measure {k} of model {index}, in the unit of its source.\n"
        f"        config:\n          meta: {{owner: team{k}, audited: true}}\n          tags: [measure]\n"
        for k in range(prose)
    )
    return f"  - name: m{index}\n    columns:\n      - name: id\n        data_tests: [unique, not_null]\n{columns}"


def unique(table: str, column: str) -> str:
    duplicates = f"select {column} from {table} where {column} is not null group by {column} having count(*) > 1"
    return f"select count(*) from ({duplicates}) as failures"


def not_null(table: str, column: str) -> str:
    return f"select count(*) from {table} where {column} is null"


def seed(rows: int) -> Project:
    chance = random.Random(rows)
    lines = (
        f"{row},customer {chance.randrange(10**6)},{chance.randrange(10**5) / 100},"
        f"2026-{chance.randrange(1, 13):02}-{chance.randrange(1, 29):02},{chance.choice(['true', 'false'])}\n"
        for row in range(rows)
    )
    files = {"seeds/payments.csv": "id,name,amount,paid_on,settled\n" + "".join(lines)}
    return Project(files, ["create table bench.payments as select * from read_csv('seeds/payments.csv')"])


def seeds(count: int, rows: int) -> Project:
    text = seed(rows).files["seeds/payments.csv"]
    return Project({f"seeds/payments{number}.csv": text for number in range(count)})


def with_snapshots(count: int) -> Project:
    project = generated(1)
    snapshot = """  - name: s{0}
    relation: ref('m0')
    config: {{unique_key: id, strategy: check, check_cols: all, updated_at: "timestamp '2026-01-01'"}}
"""
    project.files["snapshots/all.yml"] = "snapshots:\n" + "".join(snapshot.format(index) for index in range(count))
    return project


def with_operation(models: int) -> Project:
    project = generated(models)
    project.files["macros/count_rows.sql"] = """{% macro count_rows() %}
  {% for node in graph.nodes.values() if node.resource_type == 'model' %}
    {{ log(run_query('select count(*) from ' ~ node.relation_name)[0][0], info=true) }}
  {% endfor %}
{% endmacro %}"""
    return project


def with_unit_tests(models: int) -> Project:
    project = generated(models, wide)
    test = """  - name: m{0}_scales
    model: m{0}
    overrides: {{macros: {{is_incremental: false}}}}
    given: [{{input: "ref('m0')", rows: [{{id: 1, v0: 1, v1: 2, v2: 3}}]}}]
    expect: {{rows: [{{id: 1, v0: 2, v1: 6, v2: 12}}]}}
"""
    project.files["models/unit.yml"] = "unit_tests:\n" + "".join(test.format(index) for index in range(1, models))
    return project
