"""What is timed: a project, the state that it starts from, and one command."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import events
import shapes
from events import Events
from shapes import Project, generated


@dataclass(frozen=True)
class Case:
    name: str
    project: Callable[[], Project] | Path
    """A generated project, or the folder of a real one with its own profiles.yml."""
    command: str
    data: Sequence[str] = ()
    """SQL that loads the sources."""
    prepare: Sequence[str] = ()
    """Commands that each contender runs before it is timed."""
    then: Sequence[str] = ()
    """SQL that changes the sources after those commands."""
    bare: Sequence[str] | bool = False
    """The SQL that does the command's work. True is the project's own first build."""
    warehouse: str = "duckdb"
    is_ours_alone: bool = False
    """Whether the peers lack the command or would take too long."""


def small() -> Iterator[Case]:
    one, some = partial(generated, 1), partial(generated, 200)
    yield Case("build, 1 model", one, "build", bare=True)
    yield Case("build, 200 models", some, "build", bare=True)
    yield Case("build again, 200 models", some, "build", prepare=["build"])
    yield Case("build, 200 models, wide", partial(generated, 200, shapes.wide), "build", bare=True)
    yield Case("build, 200 models, deep", partial(generated, 200, shapes.deep), "build", bare=True)
    yield Case("test, 200 models", some, "test", prepare=["run"])
    yield Case("seed, 200,000 rows", partial(shapes.seed, 200_000), "seed", bare=True)
    yield Case("seed, 2M rows", partial(shapes.seed, 2_000_000), "seed", bare=True)
    yield Case("seed again, 100 files", partial(shapes.seeds, 100, 200), "seed", prepare=["seed"])
    yield Case("snapshot, 50 small ones", partial(shapes.with_snapshots, 50), "snapshot", prepare=["build"])
    yield Case("test --store-failures, 200 models", some, "test --store-failures", prepare=["run"])
    yield Case(
        "run-operation, 200 queries", partial(shapes.with_operation, 200), "run-operation count_rows", prepare=["run"]
    )
    yield Case("debug", one, "debug")
    yield Case("clean", one, "clean")
    yield Case("show, 200 models", some, "show -s m7", prepare=["run"])
    yield Case(
        "unit tests, 100 models", partial(shapes.with_unit_tests, 100), "test -s test_type:unit", prepare=["run"]
    )
    yield Case("docs generate, 200 models", some, "docs generate", prepare=["run"], is_ours_alone=True)


def large() -> Iterator[Case]:
    many = partial(generated, 2000)
    yield Case("parse, 1 model", partial(generated, 1), "parse")
    yield Case("parse, 2,000 models", many, "parse")
    yield Case("parse, 2,000 models, macro-heavy", partial(many, macros=1000), "parse")
    yield Case("parse, 2,000 models, YAML-heavy", partial(many, prose=20), "parse")
    yield Case("compile, 2,000 models", many, "compile")
    yield Case("build -s m0, 2,000 models", many, "build -s m0")
    yield Case("ls, 1 model", partial(generated, 1), "ls")
    yield Case("ls state:modified+, 2,000 models", many, "ls -s state:modified+ --state old", prepare=[SAVE_STATE])


def scale() -> Iterator[Case]:
    """Pairs whose time and memory should grow as their size does."""
    for models in (2000, 20_000):
        yield Case(f"scale: compile, {models:,} models", partial(generated, models), "compile", is_ours_alone=True)
    for models in (500, 5000):
        chain = partial(generated, models, shapes.deep)
        yield Case(f"scale: build --empty, {models:,} deep", chain, "build --empty", is_ours_alone=True)
    for columns in (100, 1000):
        broad = partial(generated, 20, columns=columns, prose=columns)
        yield Case(f"scale: build again, {columns:,} columns", broad, "build", prepare=["build"], is_ours_alone=True)


def nightly(table: Events, warehouse: str = "duckdb") -> Iterator[Case]:
    size = f"{table.rows // 10**6}M rows, {table.key} key"
    case = partial(
        Case, project=table.loaded, data=table.load(), prepare=["run"], then=table.night(), warehouse=warehouse
    )
    prefix = "" if warehouse == "duckdb" else f"{warehouse}: "
    yield case(f"{prefix}nightly run, {size}", command="run", bare=table.merge_sql())
    yield case(f"{prefix}nightly build, {size}", command="build", bare=table.merge_sql() + table.tests_sql())


def other_loads() -> Iterator[Case]:
    table = Events(20_000_000)
    for strategy in ("delete+insert", "append"):
        project = partial(table.loaded, strategy)
        yield Case(f"nightly run, 20M rows, {strategy}", project, "run", table.load(), ["run"], table.night())
    yield Case("first run, 20M rows", table.loaded, "run", table.load(), bare=True)
    yield Case("test, a view of 20M rows", table.viewed, "test", table.load(), ["run"])


def history() -> Iterator[Case]:
    table, composite = Events(3_000_000), Events(3_000_000, "composite")
    load, days = table.load(), "run --event-time-start 2026-01-01 --event-time-end 2026-01-31"
    snapshot = partial(Case, command="snapshot", data=load, prepare=["snapshot"], then=table.edits(100))
    yield Case("snapshot, 3M rows, first run", table.snapshot, "snapshot", load)
    yield snapshot("snapshot, 3M rows, 1% changed", table.snapshot)
    yield snapshot("snapshot, 3M rows, check strategy", partial(table.snapshot, "check"))
    yield snapshot("snapshot, 3M rows, all changed", table.snapshot, then=table.edits(1))
    yield snapshot(
        "snapshot, 3M rows, composite key", composite.snapshot, data=composite.load(), then=composite.edits(100)
    )
    yield Case("microbatch, 30 days", events.microbatch, days, load)
    yield Case("source freshness", events.microbatch, "source freshness", load, is_ours_alone=True)


def trust() -> Iterator[Case]:
    """Each of our own features, after the command that it is measured against."""
    table = Events(20_000_000)
    for command in ("run --full-refresh", "verify", "build", "build --test-before-publish"):
        name = f"trust: {command}, 20M rows"
        yield Case(name, table.loaded, command, table.load(), ["run"], table.night(), is_ours_alone=True)
    for command in ("build", "build --test-before-publish", "verify"):
        yield Case(
            f"trust: {command}, 200 models", partial(generated, 200), command, prepare=["run"], is_ours_alone=True
        )


def postgres() -> Iterator[Case]:
    yield Case("postgres: build, 200 models", partial(generated, 200), "build", bare=True, warehouse="postgres")
    yield Case("postgres: seed, 200,000 rows", partial(shapes.seed, 200_000), "seed", warehouse="postgres")
    yield from nightly(Events(5_000_000), "postgres")
    table = Events(1_000_000)
    load, edits = table.load(), table.edits(100)
    yield Case(
        "postgres: snapshot, 1M rows", table.snapshot, "snapshot", load, ["snapshot"], edits, warehouse="postgres"
    )


SAVE_STATE = "parse --target-path old"


def every(real_projects: Sequence[Path], has_postgres: bool) -> Iterator[Case]:
    yield from small()
    yield from large()
    for table in (Events(90_000_000), Events(20_000_000, "text"), Events(20_000_000, "composite")):
        yield from nightly(table)
    yield from other_loads()
    yield from history()
    yield from trust()
    yield from scale()
    if has_postgres:
        yield from postgres()
    for folder in real_projects:
        yield Case(f"real: parse, {folder.name}", folder, "parse")
        yield Case(f"real: build, {folder.name}", folder, "build", prepare=["seed"])
