"""A table of events that grows each night, and the projects that read it."""

from dataclasses import dataclass

from shapes import Project, not_null, unique

SOURCES = """version: 2
sources:
  - name: app
    tables:
      - name: events
        config:
          event_time: happened_at
          loaded_at_field: happened_at
          freshness: {warn_after: {count: 9000, period: day}}
      - name: users
"""
NEW_ROWS = "where happened_at > (select max(happened_at) from {})"
TESTS = """version: 2
models:
  - name: fct_events
    data_tests: [{{unique: {{arguments: {{column_name: "{key}"}}}}}}]
    columns:
      - name: event_id
        data_tests: [not_null]
      - name: happened_at
        data_tests: [not_null]
      - name: kind
        data_tests: [{{accepted_values: {{arguments: {{values: [play, skip, like]}}}}}}]
      - name: user_id
        data_tests: [{{relationships: {{arguments: {{to: "source('app', 'users')", field: user_id}}}}}}]
"""
NIGHTS = 300


@dataclass(frozen=True)
class Events:
    """`rows` events over 300 days. `key` is `integer`, `text` or `composite`."""

    rows: int
    key: str = "integer"

    def load(self) -> list[str]:
        return [
            "create schema app",
            "create table app.users as select id as user_id from generate_series(0, 99999) as ids(id)",
            f"create table app.events as {self.select(0, self.rows)}",
        ]

    def night(self) -> list[str]:
        return [f"insert into app.events {self.select(self.rows, self.rows + self.rows // NIGHTS)}"]

    def edits(self, one_in: int) -> list[str]:
        """A night on which old rows change too."""
        change = "ms_played = ms_played + 1, happened_at = happened_at + interval '1 second'"
        return [f"update app.events set {change} where mod(user_id, {one_in}) = 0", *self.night()]

    def select(self, first: int, end: int) -> str:
        event_id = {"integer": "id", "text": "md5(cast(id as text))", "composite": "id - mod(id, 100)"}[self.key]
        step = NIGHTS * 86_400_000 // self.rows
        return f"""select {event_id} as event_id, cast(mod(id, 100) as integer) as part,
            cast(mod(id * 7919, 100000) as integer) as user_id,
            case mod(id, 3) when 0 then 'play' when 1 then 'skip' else 'like' end as kind,
            cast(mod(id * 31, 240000) as integer) as ms_played,
            timestamp '2026-01-01' + id * interval '{step} milliseconds' as happened_at
            from generate_series(cast({first} as bigint), {end - 1}) as ids(id)"""

    def key_columns(self) -> list[str]:
        return ["event_id", "part"] if self.key == "composite" else ["event_id"]

    def tested_key(self) -> str:
        return "(event_id || '-' || part)" if self.key == "composite" else "event_id"

    def loaded(self, strategy: str = "merge") -> Project:
        settings = f"incremental_strategy='{strategy}', unique_key={self.key_columns()}"
        model = (
            f"{{{{ config(materialized='incremental', {settings}) }}}}\n"
            "select * from {{ source('app', 'events') }}\n"
            f"{{% if is_incremental() %}}{NEW_ROWS.format('{{ this }}')}{{% endif %}}\n"
        )
        tests = TESTS.format(key=self.tested_key())
        files = {"models/sources.yml": SOURCES, "models/fct_events.sql": model, "models/schema.yml": tests}
        return Project(files, ["create table bench.fct_events as select * from app.events"])

    def viewed(self) -> Project:
        project = self.loaded()
        project.files["models/fct_events.sql"] = "select * from {{ source('app', 'events') }} where ms_played >= 0"
        return project

    def snapshot(self, strategy: str = "timestamp") -> Project:
        checked = ", check_cols: all" if strategy == "check" else ""
        config = f"unique_key: {self.key_columns()}, strategy: {strategy}, updated_at: happened_at{checked}"
        definition = f"""snapshots:
  - name: events_history
    relation: source('app', 'events')
    config: {{{config}}}
"""
        return Project({"models/sources.yml": SOURCES, "snapshots/events.yml": definition})

    def merge_sql(self) -> list[str]:
        columns = ["event_id", "part", "user_id", "kind", "ms_played", "happened_at"]
        return [
            f"create temporary table batch as select * from app.events {NEW_ROWS.format('bench.fct_events')}",
            f"""merge into bench.fct_events as stored using batch
                on {" and ".join(f"stored.{column} = batch.{column}" for column in self.key_columns())}
                when matched then update set {", ".join(f"{column} = batch.{column}" for column in columns)}
                when not matched then insert values ({", ".join(f"batch.{column}" for column in columns)})""",
        ]

    def tests_sql(self) -> list[str]:
        table = "bench.fct_events"
        return [
            unique(table, self.tested_key()),
            not_null(table, "event_id"),
            not_null(table, "happened_at"),
            f"select count(*) from (select kind from {table} group by kind) as k where kind not in ('play', 'skip', 'like')",
            f"select count(*) from {table} as e left join app.users as u on e.user_id = u.user_id where u.user_id is null",
        ]


def microbatch() -> Project:
    model = """{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='happened_at',
        batch_size='day', begin='2026-01-01') }}
        select * from {{ source('app', 'events') }}"""
    return Project({"models/sources.yml": SOURCES, "models/daily_events.sql": model})
