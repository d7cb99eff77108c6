"""Times dbt executables in turns with each other and with the bare SQL, and prints a Markdown table.

Every turn starts from a fresh copy of the same state, with no target folder, so parses are cold.
"""

import argparse
import json
import os
import re
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cases
from cases import Case
from sites import DuckDBSite, PostgresSite

OURS = "ours"
BARE = "bare SQL"


class CommandFailed(Exception):
    pass


@dataclass
class Contender:
    name: str
    executable: str | None
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    remark: str = ""

    def median(self) -> float | None:
        return statistics.median(self.seconds) if self.seconds and not self.remark else None


def processor_time() -> float:
    """What this process and its finished children have used. A database server's is not in it."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def invoke(
    executable: str, command: str, folder: Path, allowed: set[int], clock: Callable[[], float]
) -> tuple[float, int]:
    """Runs one command, for its time and peak memory. GNU time reads that: a child of ours would inherit our peak."""
    with tempfile.NamedTemporaryFile("r") as memory, tempfile.TemporaryFile("w+") as output:
        words = ["time", "--quiet", "--format=%M", f"--output={memory.name}", executable, *shlex.split(command)]
        start = clock()
        code = subprocess.call(words, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        seconds = clock() - start
        if code not in allowed:
            output.seek(0)
            raise CommandFailed(f"{executable} {command} exited with {code}:\n{output.read()[-600:]}")
        return seconds, int(memory.read()) * 1024


def successes(folder: Path) -> int:
    """How many nodes the last command built or passed. An engine that gives up on a real project is not quick."""
    artifact = folder / "target/run_results.json"
    results = json.loads(artifact.read_text())["results"] if artifact.exists() else []
    return sum(result["status"] in ("success", "pass") for result in results)


class Contest:
    """One case, from writing its project to the last turn."""

    def __init__(self, case: Case, scratch: Path, clock: Callable[[], float]) -> None:
        self.case, self.scratch, self.clock = case, scratch, clock
        self.kind = PostgresSite if case.warehouse == "postgres" else DuckDBSite
        self.sites: dict[str, DuckDBSite] = {}
        self.is_real = isinstance(case.project, Path)
        # Some nodes of a real project fail on DuckDB under every engine.
        self.allowed = {0, 1} if self.is_real and case.command != "parse" else {0}
        self.bare = [] if isinstance(case.bare, bool) else list(case.bare)

    def site(self, name: str, source: DuckDBSite | None = None) -> DuckDBSite:
        site = self.sites[name] = self.kind(self.scratch / name)
        site.create(source)
        return site

    def lay_out(self) -> DuckDBSite:
        base, project = self.site("base"), self.case.project
        if isinstance(project, Path):
            leftovers = shutil.ignore_patterns("target", "logs", "*.duckdb*", ".git")
            shutil.copytree(project, base.folder, symlinks=True, ignore=leftovers, dirs_exist_ok=True)
            return base
        generated = project()
        for path, text in {"dbt_project.yml": "name: bench\nprofile: bench\n", **generated.files}.items():
            (base.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (base.folder / path).write_text(text)
        base.write_profile()
        if self.case.data:
            base.run(self.case.data)
        if self.case.bare is True:
            self.bare = ["create schema bench", *generated.sql]
        return base

    def prepare(self, contender: Contender, base: DuckDBSite) -> None:
        if contender.executable is None:
            self.sites[contender.name] = self.sites[OURS]
            return
        site = self.site(contender.name, base)
        for command in self.case.prepare:
            invoke(contender.executable, command, site.folder, self.allowed, self.clock)
        if self.case.then:
            site.run(self.case.then)
        shutil.rmtree(site.folder / "target", ignore_errors=True)

    def turn(self, contender: Contender) -> DuckDBSite:
        site = self.site("turn", self.sites[contender.name])
        os.sync()
        if contender.executable:
            seconds, peak = invoke(contender.executable, self.case.command, site.folder, self.allowed, self.clock)
        else:
            start = self.clock()
            site.run(self.bare)
            seconds, peak = self.clock() - start, 0
        contender.seconds.append(seconds)
        contender.peak_bytes = max(contender.peak_bytes, peak)
        return site

    def hold(self, contenders: list[Contender], rounds: int, patience: float) -> None:
        base, ours = self.lay_out(), None
        for number in range(rounds):
            for contender in contenders:
                if contender.remark or sum(contender.seconds) > patience:
                    continue
                try:
                    if number == 0:
                        self.prepare(contender, base)
                    site = self.turn(contender)
                except CommandFailed as error:
                    if contender.name == OURS:
                        raise
                    print(error, file=sys.stderr)
                    contender.remark = "fails"
                    continue
                if number == 0 and len(contenders) > 1:
                    made = successes(site.folder) if self.is_real else site.contents()
                    ours = made if ours is None else ours
                    contender.remark = "" if made == ours else "other results"

    def clean_up(self) -> None:
        os.chdir(self.scratch)
        for site in self.sites.values():
            site.remove()


def cell(contender: Contender | None, ours: float) -> str:
    median = contender.median() if contender else None
    if contender is None or median is None:
        return contender.remark if contender else ""
    memory = f", {contender.peak_bytes / 2**20:.0f} MB" if contender.peak_bytes else ""
    ratio = "" if contender.name == OURS else f" ({median / ours:.2f}x)"
    return f"{median:.3f} s{memory}{ratio}"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dbt", type=os.path.abspath, help="our executable")
    parser.add_argument(
        "--peer", action="append", default=[], type=os.path.abspath, help="an executable to compare with"
    )
    parser.add_argument("--project", action="append", default=[], type=Path, help="a real DuckDB project to time too")
    parser.add_argument("--only", default="", help="a pattern for the names of the cases to run")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--patience", type=float, default=8, help="seconds after which a contender gets no more turns")
    parser.add_argument("--cpu", action="store_true", help="compare processor time, which a busy machine upsets less")
    return parser.parse_args()


def main(scratch: Path) -> None:
    args = arguments()
    peers = {Path(peer).name: peer for peer in args.peer}
    columns = [OURS, *peers, BARE]
    print(f"| Work | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for case in cases.every([folder.resolve() for folder in args.project], "PGHOST" in os.environ):
        if not re.search(args.only, case.name):
            continue
        executables = {OURS: args.dbt} | ({} if case.is_ours_alone else peers) | ({BARE: None} if case.bare else {})
        contenders = {name: Contender(name, executable) for name, executable in executables.items()}
        contest = Contest(case, scratch, processor_time if args.cpu else time.perf_counter)
        try:
            contest.hold(list(contenders.values()), args.rounds, args.patience)
        finally:
            contest.clean_up()
        ours = statistics.median(contenders[OURS].seconds)
        print(f"| {case.name} | {' | '.join(cell(contenders.get(name), ours) for name in columns)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
