"""A project's folder together with its database, which can be copied so that every turn starts from the same state."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb
import psycopg


class DuckDBSite:
    digest = "sum(hash(cast(whole_row as varchar)))"

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def target(self) -> dict[str, Any]:
        return {"type": "duckdb", "path": "warehouse.duckdb"}

    def create(self, source: "DuckDBSite | None" = None) -> None:
        self.remove()
        if source:
            shutil.copytree(source.folder, self.folder, symlinks=True)
        else:
            self.folder.mkdir(parents=True)

    def remove(self) -> None:
        """Deletes the database and sets the rest aside: ext4 makes files slowly just after many were deleted."""
        if self.folder.exists():
            for database in self.folder.glob("*.duckdb*"):
                database.unlink()
            self.folder.rename(self.folder.with_name(uuid.uuid4().hex))

    def write_profile(self) -> None:
        target = self.target() | {"schema": "bench", "threads": 4}
        (self.folder / "profiles.yml").write_text(json.dumps({"bench": {"target": "dev", "outputs": {"dev": target}}}))

    def run(self, statements: Iterable[str]) -> list[list[Any]]:
        os.chdir(self.folder)
        with duckdb.connect(self.target()["path"]) as connection:
            return [connection.execute(statement).fetchall() for statement in statements]

    def contents(self) -> dict[str, Any]:
        """The count and a digest of the rows of each table that was built."""
        listing = "select table_name from information_schema.tables where table_schema = 'bench' order by 1"
        names = [name for (name,) in self.run([listing])[0]]
        queries = (f'select count(*), {self.digest} from bench."{name}" as whole_row' for name in names)
        return dict(zip(names, self.run(queries), strict=True))


class PostgresSite(DuckDBSite):
    """On the server that PGHOST, PGPORT and PGUSER name."""

    digest = "sum(hashtext(cast(whole_row as text)))"

    def database(self) -> str:
        return f"bench_{os.getpid()}_{self.folder.name}"

    def target(self) -> dict[str, Any]:
        server = {"host": os.environ["PGHOST"], "port": int(os.environ["PGPORT"]), "user": os.environ["PGUSER"]}
        return {"type": "postgres", "dbname": self.database(), "password": os.environ.get("PGPASSWORD", ""), **server}

    def create(self, source: DuckDBSite | None = None) -> None:
        super().create(source)
        template = source.database() if isinstance(source, PostgresSite) else "template1"
        self.run([f'create database "{self.database()}" template "{template}"', "checkpoint"], "postgres")
        self.run(["vacuum analyze"])
        self.write_profile()

    def remove(self) -> None:
        super().remove()
        self.run([f'drop database if exists "{self.database()}"'], "postgres")

    def run(self, statements: Iterable[str], database: str | None = None) -> list[list[Any]]:
        with psycopg.connect(dbname=database or self.database(), autocommit=True) as connection:
            cursors = (connection.execute(statement.encode()) for statement in statements)
            return [cursor.fetchall() if cursor.description else [] for cursor in cursors]
