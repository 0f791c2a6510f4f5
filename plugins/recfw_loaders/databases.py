"""The loaders for a query on the user's own database. None of them can write to it."""

import re
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import polars as pl

from recfw import Log, Reading, RecfwError
from recfw.errors import first_few, needs_extra, without_passwords
from recfw_loaders.frames import read_frame

# The query may read this file and nothing else.
DUCKDB_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "enable_external_access": False,
}
TABLES = """SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2"""
SQLITE_TABLES = """SELECT 'main', name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%' ORDER BY name"""
SQLITE_BATCH_ROWS = 100_000
Run = Callable[[str], pl.DataFrame]


@dataclass
class DuckDbFile:
    """Runs `query`, which may be just a table's name. A file with one table needs none."""

    def accepts(self, source: Any) -> bool:
        return _start_of(source)[8:12] == b"DUCK"

    def paths(self, source: Any) -> list[Path]:
        """Changes may still be in the write-ahead log."""
        return [path for path in (Path(source), Path(f"{source}.wal")) if path.exists()]

    def load(self, source: Any, reading: Reading) -> Log:
        path = Path(source)

        def run(sql: str) -> pl.DataFrame:
            return pl.DataFrame(database.sql(sql).to_arrow_table())

        with (
            _reporting(path, duckdb.Error),
            duckdb.connect(path.resolve(), read_only=True, config=DUCKDB_SETTINGS) as database,
        ):
            frame = _queried(path, reading.query, TABLES, run)
        return read_frame(path.name, frame, reading)


@dataclass
class SqliteFile:
    """Runs `query`, which may be just a table's name. A file with one table needs none."""

    def accepts(self, source: Any) -> bool:
        return _start_of(source) == b"SQLite format 3\0"

    def paths(self, source: Any) -> list[Path]:
        return [path for path in (Path(source), Path(f"{source}-wal")) if path.exists()]

    def load(self, source: Any, reading: Reading) -> Log:
        path = Path(source)

        def run(sql: str) -> pl.DataFrame:
            # Any cell may have any type there, so all are read as text, as in a CSV file.
            cursor = database.execute(sql)
            schema = dict.fromkeys((column[0] for column in cursor.description or ()), pl.String)
            if len(schema) < len(cursor.description or ()):
                raise RecfwError(f"The query on {path} gives two columns one name; rename one.")
            batches = iter(lambda: cursor.fetchmany(SQLITE_BATCH_ROWS), [])
            parts = (pl.DataFrame(rows, schema, orient="row", strict=False) for rows in batches)
            return pl.concat([pl.DataFrame(schema=schema), *parts])

        uri = f"{path.resolve().as_uri()}?mode=ro"
        with _reporting(path, sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as database:
            database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            frame = _queried(path, reading.query, SQLITE_TABLES, run)
        return read_frame(path.name, frame, reading)


@dataclass
class Postgres:
    """Runs `query` on postgresql://user@host/database, or reads the table after a `#` in that."""

    def accepts(self, source: Any) -> bool:
        return isinstance(source, str) and source.startswith(("postgresql://", "postgres://"))

    def paths(self, source: Any) -> list[Path]:
        return []

    def load(self, source: str, reading: Reading) -> Log:
        with needs_extra("databases"):
            from adbc_driver_postgresql import dbapi

        url, table = re.fullmatch(r"(.*?)(?:#([^@#]*))?", source, re.DOTALL).groups()  # type: ignore[union-attr]
        name = without_passwords(url)

        def run(sql: str) -> pl.DataFrame:
            cursor.execute(sql)
            return _from_postgres(cursor.fetch_arrow_table())

        with (
            _reporting(name, dbapi.Error),
            dbapi.connect(url) as database,
            database.cursor() as cursor,
        ):
            cursor.execute("SET TRANSACTION READ ONLY")
            frame = _queried(name, unquote(table) if table else reading.query, TABLES, run)
        return read_frame(name.rpartition("/")[2].partition("?")[0], frame, reading)


def _queried(name: object, query: str | None, list_tables: str, run: Run) -> pl.DataFrame:
    tables = run(list_tables).rows()
    listed = first_few((table for _, table in tables), 8)
    if not query and len(tables) != 1:
        raise RecfwError(f"{name} has the tables {listed}; choose with --query.")
    named = [
        (schema, table)
        for schema, table in tables
        if query in (None, "", table, f"{schema}.{table}")
    ]
    if len(named) > 1:
        raise RecfwError(f"{name} has {' and '.join(map('.'.join, named))}; choose with --query.")
    if named:
        query = "SELECT * FROM " + ".".join(
            '"{}"'.format(part.replace('"', '""')) for part in named[0]
        )
    elif len(str(query).split()) == 1:
        raise RecfwError(f"{name} has no table {query!r}, but {listed}.")
    return run(str(query).strip().rstrip(";"))


def _from_postgres(table: Any) -> pl.DataFrame:
    """The driver marks `numeric` and the types that Arrow lacks, and hands them over raw."""
    columns = []
    for field, chunks in zip(table.schema, table.columns, strict=True):
        values = chunks.combine_chunks()
        column = pl.Series(field.name, getattr(values, "storage", values))
        if column.dtype == pl.Binary and (column.bin.size() == 16).all():
            texts = (one and str(uuid.UUID(bytes=one)) for one in column)
            column = pl.Series(field.name, texts, pl.String)
        columns.append(column)
    return pl.DataFrame(columns)


def _start_of(source: Any) -> bytes:
    # Unlike Path.is_file, this does not raise for a name that is too long.
    is_file = isinstance(source, str | PathLike) and isfile(source)  # noqa: PTH113
    if not is_file or Path(source).suffix == ".csv":
        return b""
    with Path(source).open("rb") as file:
        return file.read(16)


@contextmanager
def _reporting(name: object, errors: type[Exception]) -> Iterator[None]:
    """Without the driver's own error as the cause, since a traceback would print it whole."""
    try:
        yield
    except errors as error:
        raise RecfwError(f"The query on {name} failed: {driver_message(error)}") from None


def driver_message(error: Exception) -> str:
    """The first line of a database's error, unless that would quote a part of a password."""
    cause = without_passwords(str(error)).partition("\n")[0]
    if re.search(
        r"percent-encoded|in URI|invalid integer value|(translate|resolve) host.*@", cause
    ):
        return "its address is not a valid URL; write special characters as %40 and so on"
    return cause
