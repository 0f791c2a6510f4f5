"""Delimited text to a grid of cells. Every cell stays text."""

import csv
import io
import re
import tempfile
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from recfw import Reading, RecfwError
from recfw_loaders.limits import MAX_COLUMNS, MAX_LINE_BYTES
from recfw_loaders.names import KNOWN_NAMES
from recfw_loaders.sheet import HEAD_ROWS, Sheet, check_width, normalize_name

SEPARATORS = (",", ";", "\t", "|", "::")
SAMPLE_BYTES = 2**18
BATCH_ROWS = 100_000
UNIT_SEPARATOR = "\x1f"  # stands in for a separator of several characters, such as "::"


def read_delimited(name: str, text: bytes, reading: Reading) -> Sheet:
    sample = text[: text.find(b"\n", SAMPLE_BYTES) + 1 or None].decode()
    if not sample.strip():
        return Sheet(name, pl.DataFrame(), pl.Series(dtype=pl.UInt32), named=False)
    separator = (reading.separator or _separator(name, sample)).replace("\\t", "\t")
    if len(separator.encode()) > 1:
        text = text.replace(separator.encode(), UNIT_SEPARATOR.encode())
        sample, separator = sample.replace(separator, UNIT_SEPARATOR), UNIT_SEPARATOR
    widths = tuple(
        len(row) for _, row in islice(_rows(name, sample, separator, whole=False), HEAD_ROWS)
    )
    check_width(name, max(widths))
    # One spare column shows which later rows have too many cells.
    schema = dict.fromkeys(map(str, range(1, max(widths) + 2)), pl.String)
    read = _read_standard if _is_standard(text, separator) else _read_lenient
    cells, lines = read(name, text, separator, schema)
    del text
    # Each later step would copy the whole frame to line up its chunks. This frees as it copies.
    cells = pl.DataFrame([_rechunked(cells.drop_in_place(column)) for column in schema])
    return Sheet(name, cells, lines, named=False, separator=separator, widths=widths)


def _rechunked(column: pl.Series) -> pl.Series:
    """An empty column, as the spare one mostly is, then takes no memory."""
    return column.rechunk() if column.count() else column.new_from_index(0, len(column))


def _separator(name: str, sample: str) -> str:
    lines = [line for line in sample.split("\n")[:HEAD_ROWS] if line.strip()]
    # A header settles it, even where the cells hold more commas than there are semicolons.
    for line, separator in product(lines, SEPARATORS):
        if len(KNOWN_NAMES & set(map(normalize_name, line.split(separator, MAX_COLUMNS)))) > 1:
            return separator
    if all("::" in line for line in lines):
        return "::"
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        (path := Path(folder, "sample.csv")).write_bytes(sample.encode())
        try:
            return database.execute(
                "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, header = false,"
                " comment = '', null_padding = true, ignore_errors = true)",
                [str(path)],
            ).fetchall()[0][0]
        except duckdb.Error as error:
            raise RecfwError(f"{name} does not look like a table; name its --separator.") from error


def _is_standard(text: bytes, separator: str) -> bool:
    """Whether quotes stand only around whole cells, which Polars' fast reader relies on."""
    if b'"' not in text:
        return True
    end = rf"\x{ord(separator):02x}\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{end}]*)'
    return pl.Series([text]).cast(pl.String).str.contains(rf"\A{cell}(?:[{end}]{cell})*\z")[0]


def _read_standard(
    name: str, text: bytes, separator: str, schema: dict[str, type[pl.String]]
) -> tuple[pl.DataFrame, pl.Series]:
    cells = pl.read_csv(
        text,
        has_header=False,
        separator=separator,
        schema=schema,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )
    line = pl.int_range(1, pl.len() + 1, dtype=pl.UInt32)
    if b'"' in text and text.count(b"\n") >= len(cells) + text.endswith(b"\n"):
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        line += breaks.cum_sum() - breaks
    return cells, cells.select(line).to_series()


def _read_lenient(
    name: str, text: bytes, separator: str, schema: dict[str, type[pl.String]]
) -> tuple[pl.DataFrame, pl.Series]:
    """For hand-written and old exports: inch marks, `\\"`, a space before an opening quote."""
    rows, parts, padding = _rows(name, text.decode(), separator, whole=True), [], [""] * len(schema)
    while batch := [
        [line, *(row + padding)[: len(schema)]] for line, row in islice(rows, BATCH_ROWS)
    ]:
        parts.append(pl.DataFrame(batch, {"line": pl.UInt32, **schema}, orient="row"))
    cells = pl.concat(parts)
    return cells.drop("line").select(pl.all().replace("", None)), cells["line"]


def _rows(name: str, text: str, separator: str, whole: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row with its first line. A sample, unlike the `whole` text, may end inside a quote."""
    csv.field_size_limit(MAX_LINE_BYTES)
    # Exports with tabs or "::" seldom quote, so there a stray quote is part of the text.
    unquoted = whole and separator in ("\t", UNIT_SEPARATOR)
    dialect: dict[str, Any] = {
        "delimiter": separator,
        "skipinitialspace": True,
        "escapechar": "\\" if re.search(rf'\\"[^"\n{re.escape(separator)}]', text) else None,
        "quoting": csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
    }
    lines = io.StringIO(text).readlines()
    reader, done = csv.reader(lines, **dialect), 0
    try:
        for row in reader:
            if whole and any("\n" in cell for cell in row):
                # An unclosed quote would swallow the rows after it: the strict reader refuses.
                next(csv.reader(lines[done : reader.line_num], strict=True, **dialect))
            yield done + 1, row
            done = reader.line_num
    except csv.Error as error:
        raise RecfwError(f"{name}, line {done + 1}: a quote is not closed; repair it.") from error
