"""Reads the sheets of one file, by its format."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

import fastexcel
import polars as pl

from recfw import Reading, RecfwError
from recfw.errors import suggest
from recfw_loaders.delimited import read_delimited
from recfw_loaders.limits import MAX_SHEET_CELLS
from recfw_loaders.members import JSON_LINES, Member, open_zip
from recfw_loaders.sheet import Sheet, check_width, named_sheet
from recfw_loaders.text import as_utf8


def read_sheets(member: Member, reading: Reading) -> list[Sheet]:
    name, suffix = member.name, member.suffix
    try:
        if suffix in (".xlsx", ".xlsm"):
            return list(_workbook(name, member.read(), reading.sheet))
        if suffix in (".parquet", ".pq"):
            frame = pl.read_parquet(io.BytesIO(member.read()))
            # Partitioned folders keep a column in the path, as in event=view/part-0.parquet.
            keys = {
                key: pl.lit(unquote(value)) for key, value in re.findall(r"([^/=]+)=([^/]*)/", name)
            }
            return [named_sheet(name, frame.with_columns(**keys))]
        if suffix in JSON_LINES | {".json"}:
            return [_json(name, as_utf8(name, member.read(), reading.encoding))]
        if suffix in (".xls", ".ods", ".xlsb"):
            raise RecfwError(f"{name} is not a format that recfw reads; save it as xlsx or CSV.")
        return [read_delimited(name, as_utf8(name, member.read(), reading.encoding), reading)]
    except (pl.exceptions.PolarsError, fastexcel.FastExcelError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise RecfwError(f"{name} cannot be read ({cause}); export it again.") from error


def _json(name: str, text: bytes) -> Sheet:
    if not text.strip():
        return named_sheet(name, pl.DataFrame())
    if text.lstrip().startswith(b"["):
        return named_sheet(name, pl.read_json(text, infer_schema_length=None))
    sheet = named_sheet(name, pl.read_ndjson(text, infer_schema_length=None))
    filled = (
        pl.Series([text]).cast(pl.String).str.split("\n").explode().str.contains(r"\S").arg_true()
        + 1
    )
    return replace(sheet, lines=filled.gather(sheet.lines - 1))


def _workbook(name: str, content: bytes, wanted: str | None) -> Iterator[Sheet]:
    archive = open_zip(name, content)
    for part in archive.namelist():
        if part.startswith("xl/worksheets/") and part.endswith(".xml"):
            _check_extent(name, Member("sheet.xlsx", partial(archive.open, part)).read())
    workbook = fastexcel.read_excel(content)
    titles = workbook.sheet_names
    if wanted is not None and wanted not in titles:
        raise RecfwError(f"{name} has no sheet {wanted!r}; {suggest(wanted, titles)}")
    for title in titles if wanted is None else [wanted]:
        cells = workbook.load_sheet(
            title, header_row=None, skip_rows=0, dtypes="string"
        ).to_polars()
        cells.columns = [str(number) for number in range(1, cells.width + 1)]
        lines = pl.int_range(1, len(cells) + 1, dtype=pl.UInt32, eager=True)
        yield Sheet(f"{name}:{title}" if len(titles) > 1 else name, cells, lines, named=False)


def _check_extent(name: str, xml: bytes) -> None:
    """Refuse a sheet whose used range is too large: the reader allocates all of it."""
    wide = {letters.decode() for letters in re.findall(rb' r="([A-Z]{2,3})\d', xml)}
    width = max((_column_number(letters) for letters in wide), default=26)
    check_width(name, width)
    height = max(map(int, re.findall(rb'row r="(\d+)', xml)), default=0)
    if width * height > MAX_SHEET_CELLS:
        raise RecfwError(f"{name} spans over {MAX_SHEET_CELLS:,} cells, the limit; save it as CSV.")


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))
