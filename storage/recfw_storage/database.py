"""Opens the store's file. A writer blocks every other process, so each use is short and waits."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
from filelock import FileLock

from recfw import RecfwError

FORMAT = 1
WAIT_SECONDS = 60.0
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "storage_compatibility_version": "v1.0.0",  # so that DuckDB 1.x tools can read it too
}
SCHEMA = f"""
    CREATE TABLE store_format AS SELECT {FORMAT} AS version;
    CREATE TABLE datasets (
        name VARCHAR, schema VARCHAR, source VARCHAR, is_copy BOOLEAN, recipe VARCHAR,
        imported TIMESTAMP, read BIGINT, events BIGINT, users BIGINT, items BIGINT,
        about VARCHAR
    );
"""

Database = duckdb.DuckDBPyConnection
_writing: ContextVar[tuple[Path, ...]] = ContextVar("writing", default=())


class StoreUnavailable(RecfwError):
    """The file is locked, full or read-only. What it held is untouched."""


@contextmanager
def transaction(path: Path, write: bool = False) -> Iterator[Database]:
    """Everything in the block is committed together, or not at all."""
    path = path.resolve()
    try:
        if write and not path.exists():
            _create(path)
        # DuckDB refuses a read-only connection beside this process's own writable one.
        with _connect(path, write or path in _writing.get()) as database:
            _check_format(database, path)
            database.begin()
            token = _writing.set((*_writing.get(), path) if write else _writing.get())
            try:
                yield database
            finally:
                _writing.reset(token)
            database.commit()
    except (OSError, duckdb.OperationalError, duckdb.FatalException) as error:
        cause = str(error).partition("\n")[0]
        raise StoreUnavailable(
            f"The store {path} cannot be used ({cause}); free it, or name another with --store."
        ) from error


def select(database: Database, query: str) -> pl.DataFrame:
    return pl.DataFrame(database.sql(query).to_arrow_table()).rechunk()


def _connect(path: Path, write: bool) -> Database:
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            database = duckdb.connect(path, read_only=not write, config=SETTINGS)
            return database.execute("SET enable_progress_bar = false")
        except duckdb.IOException as error:
            busy = "lock on file" in str(error) or "already open" in str(error)
            if not busy or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _create(path: Path) -> None:
    """Built under another name, so that no process ever sees half a store."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.draft")
    with FileLock(f"{path}.lock"):
        if path.exists():
            return
        for leftover in (draft, Path(f"{draft}.wal")):
            leftover.unlink(missing_ok=True)
        with duckdb.connect(draft, config=SETTINGS) as database:
            database.execute(f"{SCHEMA} CHECKPOINT")
        draft.replace(path)


def _check_format(database: Database, path: Path) -> None:
    try:
        [(version,)] = database.execute("SELECT version FROM store_format").fetchall()
    except duckdb.CatalogException:
        raise RecfwError(f"{path} is not a recfw store; name another file with --store.") from None
    if version > FORMAT:
        raise RecfwError(f"The store {path} has the newer format {version}; upgrade recfw.")
