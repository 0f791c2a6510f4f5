"""Opens the store's file. A writer blocks every other process, so each use is short and waits."""

import shutil
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl
from filelock import FileLock

from recfw import RecfwError, RecfwWarning
from recfw.toolkit import copy_permissions

FORMAT = 1
WAIT_SECONDS, BRIEF_SECONDS = 60.0, 2.0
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


class StoreUnavailable(RecfwError):
    """The file is locked, full or read-only. What it held is untouched."""


@contextmanager
def transaction(path: Path, write: bool = False, patient: bool = True) -> Iterator[Database]:
    """Everything in the block is committed together, or not at all.

    Unless it is `patient`, a writer soon gives up on a file that another program holds.
    """
    path = path.resolve()
    with _reporting(path), ExitStack() as stack:
        if write and not path.exists():
            _create(path)
        database = stack.enter_context(_connect(path, write, patient, stack))
        _check_format(database, path)
        database.begin()
        yield database
        database.commit()


def rewrite(path: Path) -> None:
    """Copies the store into a new file, since DuckDB does not clear the blocks that it frees."""
    path = path.resolve()
    draft = path.with_name(f"{path.name}.draft")
    with _reporting(path), FileLock(f"{path}.lock"), ExitStack() as stack:
        database = stack.enter_context(_connect(path, True, True, stack))
        stack.callback(_remove, draft)
        _remove(draft)
        duckdb.connect(draft, config=SETTINGS).close()
        copy_permissions(path, draft)
        [(name,)] = database.execute("SELECT current_database()").fetchall()
        literal = str(draft).replace("'", "''")
        database.execute(f"CHECKPOINT; ATTACH '{literal}' AS recfw_rewritten")
        database.execute(
            f"COPY FROM DATABASE {quoted(name)} TO recfw_rewritten; DETACH recfw_rewritten"
        )
        draft.replace(path)  # while the old file is held, so that no change can come between


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except (duckdb.InterruptException, RuntimeError) as error:
        if "nterrupted" in str(error):  # DuckDB turns Ctrl-C into an error of its own
            raise KeyboardInterrupt from None
        raise
    except (OSError, duckdb.OperationalError, duckdb.FatalException) as error:
        cause = str(error).partition("\n")[0]
        raise StoreUnavailable(
            f"The store {path} cannot be used ({cause}); free it, or name another with --store."
        ) from error


def select(database: Database, query: str) -> pl.DataFrame:
    return pl.DataFrame(database.sql(query).to_arrow_table()).rechunk()


def _connect(path: Path, write: bool, patient: bool, stack: ExitStack) -> Database:
    """Waits for other commands. A notebook may hold the file for hours, so a reader takes a
    copy."""
    start, announced = time.monotonic(), False
    while True:
        try:
            return _open(path, write)
        except duckdb.IOException as error:
            waited = time.monotonic() - start
            is_busy = "lock on file" in str(error) or "already open" in str(error)
            if not is_busy or waited > (
                WAIT_SECONDS if patient else min(BRIEF_SECONDS, WAIT_SECONDS)
            ):
                raise
        if waited > BRIEF_SECONDS:
            if not write and (copy := _copy_at_rest(path, stack)):
                return _open(copy, False)
            if not announced:
                warnings.warn(
                    f"Waiting up to {WAIT_SECONDS:g} s for the program that holds {path}.",
                    RecfwWarning,
                    stacklevel=2,
                )
            announced = True
        time.sleep(0.05)


def _open(path: Path, write: bool) -> Database:
    """Within a process, DuckDB allows only connections like the first, whoever made that."""
    ways = [(not write, SETTINGS), (False, SETTINGS), (not write, {}), (False, {})]
    for read_only, config in ways:
        with suppress(duckdb.ConnectionException):
            database = duckdb.connect(path, read_only=read_only, config=config)
            return database.execute("SET enable_progress_bar = false")
    raise OSError("this program has it open with other settings, such as read-only")


def _copy_at_rest(path: Path, stack: ExitStack) -> Path | None:
    """A copy of the file and its log that lasts as long as `stack`, unless they are changing."""
    files = [file for file in (path, Path(f"{path}.wal")) if file.exists()]

    def changes() -> list[float]:
        return [file.stat().st_mtime for file in files]

    with suppress(OSError):
        if time.time() - max(before := changes()) > BRIEF_SECONDS:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            copies = [shutil.copyfile(file, folder / file.name) for file in files]
            return copies[0] if changes() == before else None
    return None


def _remove(draft: Path) -> None:
    for file in (draft, Path(f"{draft}.wal")):
        file.unlink(missing_ok=True)


def _create(path: Path) -> None:
    """Built under another name, so that no process ever sees half a store."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.draft")
    with FileLock(f"{path}.lock"):
        if path.exists():
            return
        _remove(draft)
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


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
