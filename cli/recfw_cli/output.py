"""Writes result tables, in the format that the file's suffix names."""

import io
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import BinaryIO

import click
import polars as pl

from recfw import Dataset, RecfwError, write_atomically
from recfw.errors import warn, without_passwords
from recfw.toolkit import event_weights
from recfw_cli import markup, terminal
from recfw_loaders.s3 import PREFIX as S3_PREFIX
from recfw_loaders.s3 import bucket_of
from recfw_storage.user_tables import driver_of, replace_table

ID_COLUMNS = ("user", "item", "order", "session", "because")
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
RUNNABLE_ID = r"^\s*[=@]|^\s*[+\-].*[^\d .]"  # a negative number or a phone is harmless
XLSX_ROWS, XLSX_CELL_LENGTH = 1_048_575, 32_767
UPLOAD_BYTES = 2**23
TERMINAL_ROWS, SLICE_ROWS = 200, 1_000_000

Parts = Iterator[pl.DataFrame]  # at least one, written as they come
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
        _write_csv(_parts(table), sys.stdout.buffer)
    else:
        parts = _parts(table)
        shown = next(parts)
        while len(shown) <= TERMINAL_ROWS and (more := next(parts, None)) is not None:
            shown = pl.concat([shown, more])
        terminal.table(shown.head(TERMINAL_ROWS))
        if len(shown) > TERMINAL_ROWS:
            terminal.note(f"These are the first {TERMINAL_ROWS} rows; write all with --out FILE.")


def events_table(dataset: Dataset) -> pl.DataFrame:
    """The events, and then the returns, guests' orders and dislikes, so that they read back the
    same."""
    others = (
        table for table in (dataset.returns, dataset.guest_orders, dataset.hidden) if len(table)
    )
    events = pl.concat([dataset.frame(), *others], how="diagonal")
    events = events if dataset.has_items else events.drop("item")
    if "event" in events and not dataset.settings.get("weights"):
        usual = pl.col("event").replace_strict(event_weights(events["event"], {}), default=1.0)
        if events.select((usual == pl.col("weight")).all()).item():
            events = events.drop("weight")  # the event names say as much
    return events


def csv_text(frame: pl.DataFrame) -> str:
    return _defused(frame).write_csv()


def artifacts(tables: Mapping[str, pl.DataFrame]) -> dict[str, str]:
    """Tables as CSV texts under file names, for a tracker. Those that name users stay out of it."""
    return {
        re.sub(r"\W+", "-", title.lower()).strip("-") + ".csv": csv_text(table)
        for title, table in tables.items()
        if "user" not in table
    }


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    """Free text that a spreadsheet would run gets a leading apostrophe. Ids stay exact."""
    return frame.with_columns(
        pl.col(pl.String).exclude(ID_COLUMNS).str.replace(FORMULA_START, "'$1")
    )


def _parts(table: Table) -> Parts:
    return iter([table]) if isinstance(table, pl.DataFrame) else table


def _write_csv(parts: Parts, file: BinaryIO, separator: str = ",") -> None:
    for number, part in enumerate(parts):
        ids = (column for column in part if column.name in ID_COLUMNS and column.dtype == pl.String)
        if any(column.str.contains(RUNNABLE_ID).any() for column in ids):
            warn(
                "Some ids start like a formula, and are written exactly; for a spreadsheet, write "
                ".xlsx."
            )
        for start in range(0, len(part) or 1, SLICE_ROWS):
            rows, header = _defused(part.slice(start, SLICE_ROWS)), number == start == 0
            rows.write_csv(file, separator=separator, include_header=header)


def _write_jsonl(parts: Parts, file: BinaryIO) -> None:
    for part in parts:
        part.write_ndjson(file)


def _write_parquet(parts: Parts, file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(parts)
    with ParquetWriter(file, first.clear().to_arrow().schema, compression="zstd") as writer:
        for part in chain([first], parts):
            for rows in part.iter_slices(SLICE_ROWS):
                writer.write_table(rows.to_arrow())


def _write_xlsx(parts: Parts, file: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.worksheet import Worksheet

    frame = pl.DataFrame()
    for part in parts:
        frame = pl.concat([frame, part]) if frame.width else part
        too_long = part.select(pl.col(pl.String).str.len_chars().max() > XLSX_CELL_LENGTH)
        if len(frame) > XLSX_ROWS or any(column.any() for column in too_long):
            raise RecfwError("The table is too large for an xlsx sheet; write CSV or Parquet.")
    settings = {
        "in_memory": True,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    # In memory, a failed write leaves the library no half-closed archive to complain about.
    with Workbook(packed := io.BytesIO(), settings) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, Worksheet.write_string)  # never a formula or a link
        for number, row in enumerate(chain([frame.columns], frame.iter_rows())):
            sheet.write_row(number, 0, row)
    file.write(packed.getbuffer())


WRITERS: dict[str, Callable[[Parts, BinaryIO], object]] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, separator="\t"),
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".jsonl": _write_jsonl,
    ".md": lambda parts, file: file.write(markup.markdown(pl.concat(parts)).encode()),
    ".tex": lambda parts, file: file.write(markup.latex(pl.concat(parts)).encode()),
}
