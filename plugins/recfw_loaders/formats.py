"""Reads the sheets of one file, by its format."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import unquote

import fastexcel
import polars as pl

from recfw import Reading, RecfwError
from recfw.errors import suggest
from recfw_loaders.delimited import read_delimited
from recfw_loaders.limits import MAX_SHEET_CELLS, check_cells, check_width
from recfw_loaders.members import JSON_LINES, PARQUET, Member, open_zip
from recfw_loaders.nested import named_sheet
from recfw_loaders.records import read_json
from recfw_loaders.sheet import Sheet, Table, numbered_lines
from recfw_loaders.text import as_utf8

OLD_WORKBOOK, ZIP = b"\xd0\xcf\x11\xe0", b"PK"
XML_BYTES = 4  # in a worksheet, for each byte that the same cells would take as text
OTHER_FORMATS = {
    **dict.fromkeys((".rds", ".rda", ".rdata"), "a binary R file"),
    **dict.fromkeys((".ods", ".xlsb", ".numbers"), "a kind of spreadsheet"),
    ".mtx": "a Matrix Market file",
    **dict.fromkeys((".pkl", ".pickle"), "a Python pickle"),
    **dict.fromkeys((".7z", ".rar", ".bz2", ".xz", ".tar", ".tgz"), "a kind of archive"),
}


def read_tables(member: Member, reading: Reading, sheet: str | None) -> list[Table]:
    """The tables of a file. Of a workbook, `sheet` picks one."""
    name, suffix = member.name, member.suffix
    if suffix in OTHER_FORMATS:
        raise RecfwError(
            f"{name} is {OTHER_FORMATS[suffix]} that recfw does not read; save its table as CSV."
        )
    with reading_errors(name):
        content = member.read()
        # Web shops also give the suffix .xls to text, and to the newer format.
        if suffix in (".xlsx", ".xlsm") or (
            suffix == ".xls" and content.startswith((OLD_WORKBOOK, ZIP))
        ):
            return list(_workbook(name, content, sheet))
        if suffix in PARQUET:
            return [parquet_sheet(name, pl.read_parquet(io.BytesIO(content)), reading)]
        return [text_table(member, content, reading)]


def parquet_sheet(name: str, frame: pl.DataFrame, reading: Reading) -> Sheet:
    """Partitioned folders keep a column in the path, as in event=view/part-0.parquet."""
    keys = {key: pl.lit(unquote(value)) for key, value in re.findall(r"([^/=]+)=([^/]*)/", name)}
    return named_sheet(name, frame.with_columns(**keys), reading)


def text_table(member: Member, content: bytes, reading: Reading) -> Table:
    name, content = member.name, as_utf8(member.name, content, reading.encoding)
    if member.suffix in JSON_LINES | {".json"} or re.match(rb'\s*(\[\s*)?\{\s*"', content):
        return read_json(name, content, reading)
    if re.match(rb"\s*<(\?xml|!doctype|html|table)", content[:200], re.IGNORECASE):
        raise RecfwError(f"{name} is XML or a web page, which recfw does not read; save it as CSV.")
    return read_delimited(name, content, reading)


@contextmanager
def reading_errors(name: str, *others: type[Exception]) -> Iterator[None]:
    errors: Any = (pl.exceptions.PolarsError, fastexcel.FastExcelError, *others)
    try:
        yield
    except errors as error:
        cause = str(error).partition("\n")[0][:200]
        raise RecfwError(f"{name} cannot be read ({cause}); export it again.") from error


def _workbook(name: str, content: bytes, wanted: str | None) -> Iterator[Sheet]:
    if not content.startswith(OLD_WORKBOOK):  # which has at most 65,536 rows and 256 columns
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
        lines = numbered_lines(len(cells))
        yield Sheet(f"{name}:{title}" if len(titles) > 1 else name, cells, lines, named=False)


def _check_extent(name: str, xml: bytes) -> None:
    """Refuse a sheet whose used range is too large: the reader allocates all of it."""
    wide = {letters.decode() for letters in re.findall(rb' r="([A-Z]{2,3})\d', xml)}
    wide = wide or {letter.decode() for letter in set(re.findall(rb' r="([A-Z])\d', xml))}
    width = max((_column_number(letters) for letters in wide), default=1)
    check_width(name, width)
    height = max(map(int, re.findall(rb'row r="(\d+)', xml)), default=0)
    if width * height > MAX_SHEET_CELLS:
        raise RecfwError(f"{name} spans over {MAX_SHEET_CELLS:,} cells, the limit; save it as CSV.")
    check_cells(name, width * height, len(xml) / XML_BYTES)


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))
