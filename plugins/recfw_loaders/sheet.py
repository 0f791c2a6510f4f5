"""A raw table from a file, a workbook's sheet or a frame, before its columns are mapped."""

import re
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

import polars as pl

from recfw import RecfwError
from recfw_loaders.limits import MAX_COLUMNS

HEAD_ROWS = 100  # a header is looked for among this many
NESTED = ("items", "lineitems", "products")
RECBOLE_TYPE = r":(token|float)(_seq)?$"


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells, with the line on which each row starts.

    Until a header is found, `named` is false and the columns are numbered from 1. For delimited
    text, `widths` has the number of cells in each of the first rows, and `overlong` marks the rows
    with more cells than the header.
    """

    name: str
    cells: pl.DataFrame
    lines: pl.Series
    named: bool
    separator: str = ""
    widths: tuple[int, ...] = ()
    overlong: pl.Series | None = None

    @cached_property
    def keys(self) -> dict[str, list[str]]:
        """The column names under each comparable spelling."""
        keys: dict[str, list[str]] = {}
        for column in self.cells.columns:
            keys.setdefault(normalize_name(column), []).append(column)
        return keys


def normalize_name(name: str) -> str:
    """A column name without case, spacing, punctuation or RecBole's type."""
    plain = normalize("NFKC", name).strip().lower().lstrip("#").replace("#", "no")
    return re.sub(rf"{RECBOLE_TYPE}|[\W_]", "", plain)


def check_width(name: str, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise RecfwError(
            f"{name} has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "export one event per row."
        )


def named_sheet(name: str, frame: pl.DataFrame) -> Sheet:
    """A frame with its nested columns spread out: a list of records gives one row for each."""
    check_width(name, frame.width)
    lines = pl.int_range(1, len(frame) + 1, dtype=pl.UInt32, eager=True)
    if records := [
        c for c, t in frame.schema.items() if normalize_name(c) in NESTED and _holds_records(t)
    ]:
        lines = lines.repeat_by(frame[records[0]].list.len().fill_null(1).clip(1)).explode()
        frame = frame.explode(records[0], empty_as_null=True)
    structs = [column for column, kind in frame.schema.items() if kind == pl.Struct]
    return Sheet(name, frame.unnest(structs, separator="."), lines, named=True)


def _holds_records(kind: pl.DataType) -> bool:
    return isinstance(kind, pl.List) and kind.inner == pl.Struct
