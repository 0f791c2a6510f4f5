"""Opens the store's file. A writer blocks every other process, so each use is short and waits."""

import shutil
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl
from filelock import FileLock

from recfw import RecfwError, RecfwWarning
from recfw.toolkit import allowed_memory, copy_permissions

WAIT_SECONDS, BRIEF_SECONDS = 60.0, 2.0
MIN_BYTES = 2**29  # that DuckDB may take, whatever the limit
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "storage_compatibility_version": "v1.0.0",  # so that DuckDB 1.x tools can read it too
}
SESSION = """
    SET enable_progress_bar = false;
    -- It counts deleted rows toward a LIMIT, so a query could miss rows after an undo.
    SET disabled_optimizers = 'row_group_pruner';
    -- Up to 16 million codes are then grouped in a plain array, ten times as fast.
    SET perfect_ht_threshold = 24
"""

Database = duckdb.DuckDBPyConnection
# For each store that another program holds: its files' times, and a folder with a copy of them.
_copies: dict[Path, tuple[list[float], TemporaryDirectory[str]]] = {}


class StoreUnavailable(RecfwError):
    """The file is locked, full or read-only. What it held is untouched."""


@contextmanager
def transaction(path: Path, write: bool = False, patient: bool = True) -> Iterator[Database]:
    """Everything in the block is committed together, or not at all.

    Unless it is `patient`, a writer soon gives up on a file that another program holds.
    """
    path = path.resolve()
    with _reporting(path), _connect(path, write, patient) as database:
        if write:
            shutil.rmtree(scratch_folder(path), ignore_errors=True)
        database.begin()
        yield database
        database.commit()


def create(path: Path, script: str) -> None:
    """Built under another name, so that no process ever sees half a store."""
    path = path.resolve()
    draft = path.with_name(f"{path.name}.draft")
    with _reporting(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not path.exists():
                _remove(draft)
                with duckdb.connect(draft, config=SETTINGS) as database:
                    database.execute(f"{script}; CHECKPOINT")
                draft.replace(path)


def rewrite(path: Path, script: str) -> None:
    """Copies the store into a new file, since DuckDB does not clear the blocks that it frees.

    The `script` runs on the copy alone.
    """
    path = path.resolve()
    draft = path.with_name(f"{path.name}.draft")
    with _reporting(path), FileLock(f"{path}.lock"), ExitStack() as stack:
        database = stack.enter_context(_connect(path, True, True))
        bound_memory(database)
        stack.callback(_remove, draft)
        _remove(draft)
        duckdb.connect(draft, config=SETTINGS).close()
        copy_permissions(path, draft)
        [(name,)] = database.execute("SELECT current_database()").fetchall()
        literal = str(draft).replace("'", "''")
        database.execute(f"CHECKPOINT; ATTACH '{literal}' AS recfw_rewritten")
        database.execute(f"COPY FROM DATABASE {quoted(name)} TO recfw_rewritten")
        database.execute(
            f"USE recfw_rewritten; {script}; USE {quoted(name)}; DETACH recfw_rewritten"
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


def scratch_folder(path: Path) -> Path:
    """For an import's temporary files. The next writer removes any that a kill has left."""
    return Path(f"{path.resolve()}.import")


def bound_memory(database: Database) -> None:
    """For large sets: DuckDB's cache would otherwise grow to most of the machine's memory."""
    database.execute(f"SET memory_limit = '{max(allowed_memory() // 6, MIN_BYTES)}B'")


def select(database: Database, query: str, **given: Any) -> pl.DataFrame:
    """A frame is given as a table of that name, and any other value as a `$name`."""
    with registered(database, given) as parameters:
        frame = pl.DataFrame(database.sql(query, params=parameters).to_arrow_table())
    # A column at a time, so that the pieces of each are freed before the next is copied.
    return pl.DataFrame([frame.drop_in_place(name).rechunk() for name in frame.columns])


@contextmanager
def registered(database: Database, given: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Lets queries name the given frames as tables, and yields the other values."""
    frames = {name: _Lent(one) for name, one in given.items() if isinstance(one, pl.DataFrame)}
    for name, frame in frames.items():
        database.register(name, frame)
    yield {name: value for name, value in given.items() if name not in frames}
    for name, frame in frames.items():
        database.unregister(name)
        del frame.table


class _Lent:
    """DuckDB holds what was registered until the transaction ends, so it gets only this shell."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.table = frame.to_arrow(compat_level=pl.CompatLevel.newest())

    def __arrow_c_schema__(self) -> object:
        return self.table.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


def has_table(database: Database, name: str) -> bool:
    tables = (
        "FROM duckdb_tables() WHERE database_name = current_database() AND schema_name = 'main'"
    )
    return bool(database.execute(f"{tables} AND table_name = ?", [name]).fetchall())


def _connect(path: Path, write: bool, patient: bool) -> Database:
    """Waits for other commands. A notebook may hold the file for hours, so a reader takes a
    copy."""
    start, announced = time.monotonic(), False
    while True:
        try:
            database = _open(path, write)
            _drop_copy(path)
            return database
        except duckdb.IOException as error:
            waited = time.monotonic() - start
            is_busy = "lock on file" in str(error) or "already open" in str(error)
            if not is_busy or waited > (
                WAIT_SECONDS if patient else min(BRIEF_SECONDS, WAIT_SECONDS)
            ):
                raise
        if (
            not write
            and (waited > BRIEF_SECONDS or path in _copies)
            and (copy := _copy_at_rest(path))
        ):
            return _open(copy, False)
        if waited > BRIEF_SECONDS:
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
            return database.execute(SESSION)
    raise OSError("this program has it open with other settings, such as read-only")


def _copy_at_rest(path: Path) -> Path | None:
    """A copy of the file and its log, unless they are changing. It serves until they change."""
    files = [file for file in (path, Path(f"{path}.wal")) if file.exists()]

    def changes() -> list[float]:
        return [file.stat().st_mtime for file in files]

    with suppress(OSError):
        if path in _copies and _copies[path][0] != changes():
            _drop_copy(path)
        if path not in _copies and time.time() - max(before := changes()) > BRIEF_SECONDS:
            folder = TemporaryDirectory()
            for file in files:
                shutil.copyfile(file, Path(folder.name, file.name))
            if changes() == before:
                _copies[path] = before, folder
    return Path(_copies[path][1].name, path.name) if path in _copies else None


def _drop_copy(path: Path) -> None:
    if copy := _copies.pop(path, None):
        copy[1].cleanup()


def _remove(draft: Path) -> None:
    for file in (draft, Path(f"{draft}.wal")):
        file.unlink(missing_ok=True)


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
