"""A raw table from a file, a workbook's sheet or a frame, before its columns have roles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl

from recfw_loaders.lexicon import normalize_name

HEAD_ROWS = 300  # the header and the shape are told from this many
TRIAL_ROWS = 100_000  # an offered reading is tried on this many
SAMPLE_BLOCKS = 10
Head = list[list[str]]


class Table(Protocol):
    """Rows of cells, which are parsed only once their first rows have shown their shape."""

    @property
    def name(self) -> str: ...

    @property
    def head(self) -> Head:
        """The first rows as trimmed text, with any header."""

    @property
    def is_small(self) -> bool:
        """Whether `for_trial` has all of it."""

    def as_sheet(self) -> Sheet:
        """As columns."""

    def as_lists(self) -> pl.DataFrame:
        """As a list of `cells` for each row, with its `line`. The header is a row too."""

    def for_trial(self) -> Table:
        """A sample, on which other reading options can be tried."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells, with the line on which each row starts.

    Attributes:
        named: False until a header is found. The columns are then numbered from 1.
        widths: For delimited text, the number of cells in each of the first rows.
        overlong: For delimited text, true for the rows with more cells than the header.
        omitted: The nested fields that were not read, since their keys are data.
        order_columns: The columns that came from a table of orders.
    """

    name: str
    cells: pl.DataFrame
    lines: pl.Series
    named: bool
    separator: str = ""
    widths: tuple[int, ...] = ()
    overlong: pl.Series | None = None
    omitted: tuple[str, ...] = ()
    order_columns: tuple[str, ...] = ()

    @cached_property
    def keys(self) -> dict[str, list[str]]:
        """The column names under each comparable spelling."""
        keys: dict[str, list[str]] = {}
        for column in self.cells.columns:
            keys.setdefault(normalize_name(column), []).append(column)
        return keys

    @property
    def title(self) -> str:
        """The name by which `--sheet` picks it."""
        return self.name.rpartition(":")[2]

    @property
    def head(self) -> Head:
        rows = [
            ["" if cell is None else str(cell).strip() for cell in row]
            for row in self.cells.head(HEAD_ROWS).rows()
        ]
        return [self.cells.columns, *rows] if self.named else rows

    @property
    def is_small(self) -> bool:
        return len(self.cells) <= TRIAL_ROWS

    def as_sheet(self) -> Self:
        return self

    def as_lists(self) -> pl.DataFrame:
        lists = self.cells.select(cells=pl.concat_list(pl.all().cast(pl.String)), line=self.lines)
        header = pl.DataFrame({"cells": [self.cells.columns], "line": [0]}, lists.schema)
        return pl.concat([header, lists]) if self.named else lists

    def for_trial(self) -> Self:
        return self.sample(TRIAL_ROWS)

    def sample(self, count: int) -> Self:
        """Runs of rows from all over the table, so that most orders stay whole."""
        if len(self.cells) <= count:
            return self
        length = count // SAMPLE_BLOCKS
        starts = np.linspace(0, len(self.cells) - length, SAMPLE_BLOCKS).astype(int)
        cells = pl.concat([self.cells.slice(start, length) for start in starts], rechunk=True)
        lines = pl.concat([self.lines.slice(start, length) for start in starts])
        return replace(self, cells=cells, lines=lines, overlong=None)


def numbered_lines(count: int) -> pl.Series:
    return pl.int_range(1, count + 1, dtype=pl.UInt32, eager=True)
