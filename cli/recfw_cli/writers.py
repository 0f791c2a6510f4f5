"""Writes a table in each of the file formats."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

import polars as pl

from recfw import RecfwError
from recfw.errors import warn
from recfw_cli import markup

ID_COLUMNS = ("user", "item", "order", "session", "because")
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
RUNNABLE_ID = r"^\s*[=@]|^\s*[+\-].*[^\d .]"  # a negative number or a phone is harmless
XLSX_ROWS, XLSX_CELL_LENGTH = 1_048_575, 32_767
SLICE_ROWS = 1_000_000

Parts = Iterator[pl.DataFrame]  # at least one, written as they come


def csv_text(frame: pl.DataFrame) -> str:
    return _escape_formulas(frame).write_csv()


def _escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Free text that a spreadsheet would run gets a leading apostrophe. Ids stay exact."""
    return frame.with_columns(
        pl.col(pl.String).exclude(ID_COLUMNS).str.replace(FORMULA_START, "'$1")
    )


def write_csv(parts: Parts, file: BinaryIO, separator: str = ",") -> None:
    for number, part in enumerate(parts):
        ids = (column for column in part if column.name in ID_COLUMNS and column.dtype == pl.String)
        if any(column.str.contains(RUNNABLE_ID).any() for column in ids):
            warn(
                "Some ids start like a formula, and are written exactly; for a spreadsheet, write "
                ".xlsx."
            )
        for start in range(0, len(part) or 1, SLICE_ROWS):
            rows, header = _escape_formulas(part.slice(start, SLICE_ROWS)), number == start == 0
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
    ".csv": write_csv,
    ".tsv": partial(write_csv, separator="\t"),
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".jsonl": _write_jsonl,
    ".md": lambda parts, file: file.write(markup.markdown(pl.concat(parts)).encode()),
    ".tex": lambda parts, file: file.write(markup.latex(pl.concat(parts)).encode()),
}
