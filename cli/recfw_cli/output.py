"""Writes result tables, in the format that the file's suffix names."""

import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

import polars as pl

from recfw import RecfwError, replacing
from recfw_cli import markup, terminal

ID_COLUMNS = ("user", "item", "order", "session", "because")
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
XLSX_ROWS, XLSX_CELL_LENGTH = 1_048_575, 32_767
TERMINAL_ROWS = 200


def check_output(path: Path) -> None:
    """Called before the work, so that a mistyped name costs nothing."""
    if path.suffix.lower() not in WRITERS:
        raise RecfwError(f"{path} names no known format; end it in {', '.join(WRITERS)}.")


def write(frame: pl.DataFrame, path: Path) -> None:
    check_output(path)
    with replacing(path) as file:
        WRITERS[path.suffix.lower()](frame, file)
    terminal.note(f"Wrote {len(frame):,} rows to {path}.")


def deliver(frame: pl.DataFrame, path: Path | None, as_json: bool, name: str) -> None:
    """To a file, as JSON, as a table on a terminal, or as CSV into a pipe."""
    if path:
        write(frame, path)
    if as_json:
        terminal.print_json(
            {"out": str(path), "rows": len(frame)} if path else {name: frame.to_dicts()}
        )
    elif not path and not sys.stdout.isatty():
        sys.stdout.buffer.write(csv_text(frame).encode())
    elif not path:
        terminal.table(frame.head(TERMINAL_ROWS))
        if len(frame) > TERMINAL_ROWS:
            terminal.note(
                f"{len(frame) - TERMINAL_ROWS:,} more rows; write them all with --out FILE."
            )


def csv_text(frame: pl.DataFrame) -> str:
    return _defused(frame).write_csv()


def artifacts(tables: Mapping[str, pl.DataFrame]) -> dict[str, str]:
    """Tables as CSV texts under file names, for a tracker."""
    return {
        re.sub(r"\W+", "-", title.lower()).strip("-") + ".csv": csv_text(table)
        for title, table in tables.items()
    }


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    """Free text that a spreadsheet would run gets a leading apostrophe. Ids stay exact."""
    return frame.with_columns(
        pl.col(pl.String).exclude(ID_COLUMNS).str.replace(FORMULA_START, "'$1")
    )


def _write_xlsx(frame: pl.DataFrame, file: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.worksheet import Worksheet

    longest = [column.str.len_chars().max() or 0 for column in frame.select(pl.col(pl.String))]
    if len(frame) > XLSX_ROWS or any(length > XLSX_CELL_LENGTH for length in longest):  # type: ignore[operator]
        raise RecfwError("The table is too large for an xlsx sheet; write CSV or Parquet.")
    settings = {
        "constant_memory": True,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with Workbook(file, settings) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, Worksheet.write_string)  # never a formula or a link
        for number, row in enumerate([frame.columns, *frame.iter_rows()]):
            sheet.write_row(number, 0, row)


WRITERS: dict[str, Callable[[pl.DataFrame, BinaryIO], object]] = {
    ".csv": lambda frame, file: _defused(frame).write_csv(file),
    ".tsv": lambda frame, file: _defused(frame).write_csv(file, separator="\t"),
    ".xlsx": _write_xlsx,
    ".parquet": lambda frame, file: frame.write_parquet(file),
    ".md": lambda frame, file: file.write(markup.markdown(frame).encode()),
    ".tex": lambda frame, file: file.write(markup.latex(frame).encode()),
    ".jsonl": lambda frame, file: frame.write_ndjson(file),
}
