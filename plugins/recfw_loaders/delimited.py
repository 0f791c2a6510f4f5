"""Delimited text to a grid of cells. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import polars as pl

from recfw import Reading, RecfwError
from recfw_loaders.limits import MAX_LINE_BYTES, check_cells, check_width
from recfw_loaders.separators import find_separator
from recfw_loaders.sheet import HEAD_ROWS, SAMPLE_BLOCKS, Head, Sheet, numbered_lines

SAMPLE_BYTES = 2**18
TRIAL_BYTES = 2**22
BATCH_ROWS = 100_000
UNIT_SEPARATOR = "\x1f"  # stands in for a separator of several characters, such as "::"


@dataclass
class TextTable:
    """Delimited text. It is parsed once, and afterwards only a sample of a long text is kept.

    For parts of a file, `line_numbers` has each line's number in that file.
    """

    name: str
    text: bytes
    separator: str
    head: Head
    is_small: bool
    line_numbers: pl.Series | None = None

    def as_sheet(self) -> Sheet:
        name, text, separator = self.name, self._take(), self.separator
        if not self.head:
            return Sheet(name, pl.DataFrame(), numbered_lines(0), named=False)
        widths = tuple(map(len, self.head))
        check_width(name, max(widths))
        check_cells(name, max(widths) * text.count(b"\n"), len(text))
        # One spare column shows which later rows have too many cells.
        schema = dict.fromkeys(map(str, range(1, max(widths) + 2)), pl.String)
        read = _read_standard if _is_standard(text, separator) else _read_lenient
        cells, lines = read(name, text, separator, schema)
        del text
        lines = lines if self.line_numbers is None else self.line_numbers.gather(lines - 1)
        # Each later step would copy the whole frame to line up its chunks. This frees as it copies.
        cells = pl.DataFrame([_rechunked(cells.drop_in_place(column)) for column in schema])
        return Sheet(name, cells, lines, named=False, separator=separator, widths=widths)

    def as_lists(self) -> pl.DataFrame:
        text = self._take()
        if b'"' in text:
            rows = _rows(self.name, text.decode(), self.separator, whole=True)
            schema = {"line": pl.UInt32(), "cells": pl.List(pl.String)}
            return pl.DataFrame(list(rows), schema, orient="row")
        lines = pl.Series([text]).cast(pl.String).str.split("\n").explode()
        return pl.DataFrame(
            {"cells": lines.str.split(self.separator), "line": numbered_lines(len(lines))}
        )

    def for_trial(self) -> TextTable:
        return replace(self, text=_sample(self.text), line_numbers=None)

    def _take(self) -> bytes:
        text, self.text = self.text, _sample(self.text)
        return text


def read_delimited(name: str, text: bytes, reading: Reading) -> TextTable:
    is_small = len(text) <= TRIAL_BYTES
    if not (sample := _start(text)).strip():
        return TextTable(name, b"", ",", [], is_small)
    separator = reading.separator or find_separator(name, sample, reading.table_kind != "ids")
    separator = separator.replace("\\t", "\t")
    if separator == " ":
        text, separator = _without_padding(text)
    elif len(separator.encode()) > 1:
        text, separator = text.replace(separator.encode(), UNIT_SEPARATOR.encode()), UNIT_SEPARATOR
    rows = islice(_rows(name, _start(text), separator, whole=False), HEAD_ROWS)
    return TextTable(name, text, separator, [[c.strip() for c in row] for _, row in rows], is_small)


def _start(text: bytes) -> str:
    return text[: text.find(b"\n", SAMPLE_BYTES) + 1 or None].decode()


def _sample(text: bytes) -> bytes:
    """Whole lines from all over the text, apart from those that open or close a long cell."""
    if len(text) <= TRIAL_BYTES:
        return text
    length, blocks = TRIAL_BYTES // SAMPLE_BLOCKS, []
    for start in range(0, len(text) - length + 1, (len(text) - length) // (SAMPLE_BLOCKS - 1)):
        block = text[start : start + length]
        blocks.append(block[block.find(b"\n") + 1 if start else 0 : block.rfind(b"\n") + 1])
    if b'"' not in (sample := b"".join(blocks)):
        return sample
    return b"\n".join(line for line in sample.split(b"\n") if line.count(b'"') % 2 == 0)


def _without_padding(text: bytes) -> tuple[bytes, str]:
    """The text with one separator for each run of spaces outside quotes, and that separator."""
    whole = pl.Series([text]).cast(pl.String)
    if b'"' in text:
        whole = whole.str.replace_all(r'[ \t]*("[^"\n]*"|[^ \t\n]+)[ \t]*', "${1}\t")
    else:
        whole = whole.str.replace_all(r"[ \t]+", "\t")
    return whole.str.replace_all(r"(?m)^\t|\t$", "").cast(pl.Binary)[0], "\t"


def _rechunked(column: pl.Series) -> pl.Series:
    """An empty column, as the spare one mostly is, then takes no memory."""
    return column.rechunk() if column.count() else column.new_from_index(0, len(column))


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
    unquoted = (
        whole and separator in ("\t", UNIT_SEPARATOR) and not _is_standard(text.encode(), separator)
    )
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
