"""Sends result tables to a file, a database, a bucket or the terminal."""

import os
import re
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import BinaryIO

import click
import polars as pl

from recfw import Dataset, RecfwError, write_atomically
from recfw.errors import without_passwords
from recfw.toolkit import event_weights
from recfw_cli import terminal
from recfw_cli.writers import WRITERS, Parts, csv_text, write_csv
from recfw_loaders.block_folder import write_parquet
from recfw_loaders.folders import S3_PREFIX, Folder, bucket_of
from recfw_storage.user_tables import driver_of, replace_table

UPLOAD_BYTES = 2**23
TERMINAL_ROWS = 200

Destination = Path | str  # a file, or the address of a database or of an object in S3
Table = pl.DataFrame | Parts


def check_output(out: Destination) -> None:
    """Called before the work, so that a mistyped name costs nothing."""
    shown = without_passwords(str(out))
    if driver_of(str(out)):
        if not _table_name():
            raise RecfwError(f"{shown} is a database; name the table to replace with --table.")
    elif PurePath(out).suffix.lower() not in WRITERS:
        raise RecfwError(f"{shown} names no known format; end it in {', '.join(WRITERS)}.")


def write(table: Table, out: Destination) -> int:
    """Returns the number of rows."""
    check_output(out)
    lengths: list[int] = []

    def counted() -> Iterator[pl.DataFrame]:
        for part in _parts(table):
            lengths.append(len(part))
            yield part

    if driver_of(str(out)):
        replace_table(str(out), _table_name(), counted())
    else:
        with (
            _uploading(str(out))
            if str(out).startswith(S3_PREFIX)
            else write_atomically(Path(out)) as file
        ):
            WRITERS[PurePath(out).suffix.lower()](counted(), file)
    terminal.note(f"Wrote {sum(lengths):,} rows to {out}.")
    return sum(lengths)


def write_text(text: str, path: Path) -> None:
    with write_atomically(path) as file:
        file.write(text.encode())
    terminal.note(f"Wrote {path}.")


def _table_name() -> str:
    context = click.get_current_context(silent=True)
    return context.meta.get("table", "") if context else ""


@contextmanager
def _uploading(url: str) -> Iterator[BinaryIO]:
    """An object appears only once it is whole."""
    with bucket_of(url) as (bucket, key), tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        bucket.put(key, iter(partial(file.read, UPLOAD_BYTES), b""))


def deliver(table: Table, path: Destination | None, as_json: bool, name: str) -> None:
    """To a file, as JSON, as a table on a terminal, or as CSV into a pipe."""
    if path:
        rows = write(table, path)
        if as_json:
            terminal.print_json({"out": without_passwords(str(path)), "rows": rows})
    elif as_json:
        terminal.print_json({name: pl.concat(_parts(table)).to_dicts()})
    elif not sys.stdout.isatty():
        write_csv(_parts(table), sys.stdout.buffer)
    else:
        parts = _parts(table)
        shown = next(parts)
        while len(shown) <= TERMINAL_ROWS and (more := next(parts, None)) is not None:
            shown = pl.concat([shown, more])
        terminal.table(shown.head(TERMINAL_ROWS))
        if len(shown) > TERMINAL_ROWS:
            terminal.note(f"These are the first {TERMINAL_ROWS} rows; write all with --out FILE.")


def events_table(dataset: Dataset, is_whole: bool = True) -> pl.DataFrame:
    """The events, and then the returns, guests' orders and dislikes, so that they read back the
    same. A block keeps every column, since another may need it."""
    tables = dataset.returns, dataset.guest_orders, dataset.hidden
    others = (table for table in tables if len(table) or not is_whole)
    events = pl.concat([dataset.frame(), *others], how="diagonal")
    events = events if dataset.has_items else events.drop("item")
    if is_whole and "event" in events and not dataset.settings.get("weights"):
        usual = pl.col("event").replace_strict(event_weights(events["event"], {}), default=1.0)
        if events.select((usual == pl.col("weight")).all()).item():
            events = events.drop("weight")  # the event names say as much
    return events


def write_events(blocks: Iterator[Dataset], out: Destination, is_whole: bool) -> int:
    """Returns the number of events, which leaves out the returns and the like."""
    sizes: list[int] = []

    def tables() -> Parts:
        for block in blocks:
            sizes.append(len(block))
            yield events_table(block, is_whole)

    write(tables(), out)
    return sum(sizes)


def is_folder(out: Destination | None) -> bool:
    return str(out).endswith(("/", os.sep)) and not driver_of(str(out))


def folder_at(out: str) -> Folder:
    """With an address that holds on any machine."""
    return Folder(out if out.startswith(S3_PREFIX) else str(Path(out).resolve()))


def deliver_in_parts(batches: Callable[..., Parts], out: str, as_json: bool, name: str) -> None:
    """A Parquet file for each batch, written by the process that makes it. An earlier run's files
    go once all are there."""
    folder, run = folder_at(out), uuid.uuid4().hex[:8]
    earlier = folder.names()
    if not all(re.fullmatch(rf"{name}-\w+-\d+\.parquet", file) for file in earlier):
        raise RecfwError(f"{out} holds other files; choose a new or empty folder.")

    def write_part(number: int, part: pl.DataFrame) -> pl.DataFrame:
        write_parquet(folder, file := f"{name}-{run}-{number:05}.parquet", part)
        return pl.DataFrame({"file": file, "rows": len(part)})

    try:
        written = pl.concat(batches(write=write_part))
        if not set(written["file"]) <= set(folder.names()):
            raise RecfwError(f"The workers do not share {out} with this machine; name one file.")
    except BaseException:
        earlier = sorted(set(folder.names()) - set(earlier))
        raise
    finally:
        for file in earlier:
            folder.remove(file)
    terminal.note(f"Wrote {written['rows'].sum():,} rows to {len(written):,} files in {out}.")
    if as_json:
        terminal.print_json({"out": out, "rows": written["rows"].sum()})


def artifacts(tables: Mapping[str, pl.DataFrame]) -> dict[str, str]:
    """Tables as CSV texts under file names, for a tracker. Those that name users stay out of it."""
    return {
        re.sub(r"\W+", "-", title.lower()).strip("-") + ".csv": csv_text(table)
        for title, table in tables.items()
        if "user" not in table
    }


def _parts(table: Table) -> Parts:
    return iter([table]) if isinstance(table, pl.DataFrame) else table
