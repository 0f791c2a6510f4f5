"""How the report writes the values of a table."""

import re

import polars as pl

from recfw_cli.terminal import cells_of

WHOLE_FROM = 100  # in a column that reaches this, decimals are noise


def is_share(name: str) -> bool:
    return bool(re.search(r"\b(share|chance)\b", name))


def rows_of(table: pl.DataFrame) -> list[tuple[str, ...]]:
    return list(zip(*map(_cells, table), strict=True))


def _cells(column: pl.Series) -> list[str]:
    if not column.dtype.is_float():
        return cells_of(column)
    column = column.fill_nan(None)
    largest = column.drop_nulls().abs().to_numpy().max(initial=0)
    if is_share(column.name):
        return ["" if v is None else "<1%" if 0 < v < 0.005 else f"{v:z.0%}" for v in column]
    return cells_of(column.round() + 0 if largest >= WHOLE_FROM else column)
