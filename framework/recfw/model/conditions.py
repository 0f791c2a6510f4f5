"""Conditions on item attributes, such as `stock>0`. They are parsed, never evaluated as code."""

import operator
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.vocabulary import attribute_name
from recfw.errors import RecfwError, suggest
from recfw.ingest.filters import parse_time

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
BOOLEANS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}


def matching(table: pl.DataFrame, conditions: Iterable[str]) -> Array:
    """The rows that meet every condition. One that lacks the attribute meets only `!=`."""
    kept = np.ones(len(table), bool)
    for condition in conditions:
        if not (parts := re.fullmatch(r"([^<>=!]+)(<=|>=|!=|==?|<|>)(.*)", condition, re.DOTALL)):
            raise RecfwError(f"{condition!r} is no condition; write it as category=tea or stock>0.")
        column, sign, text = attribute(table, parts[1]), parts[2], parts[3].strip()
        if sign in COMPARISONS:
            if column.dtype == pl.String:
                raise RecfwError(f"{column.name} holds text, so it takes only = and !=.")
            kept &= COMPARISONS[sign](column, _value(column, text)).fill_null(False).to_numpy()
        else:
            kept &= _equals(column, text.split("|")).fill_null(False).to_numpy() != (sign == "!=")
    return kept


def attribute(table: pl.DataFrame, name: str) -> pl.Series:
    plain = attribute_name(name)
    if plain not in table:
        raise RecfwError(
            f"Items have no attribute {name.strip()!r}; {suggest(plain, table.columns)}"
        )
    return table[plain]


def _equals(column: pl.Series, texts: list[str]) -> pl.Series:
    """Any of the texts, in any letter case, is one of the cell's labels."""
    if column.dtype != pl.String:
        return column.is_in([_value(column, text.strip()) for text in texts])
    wanted = {text.strip().lower() for text in texts}
    # In a column of yes and no, "true" means "yes". Elsewhere "NO" may be Norway.
    if not wanted.isdisjoint(BOOLEANS) and column.str.to_lowercase().is_in(list(BOOLEANS)).all():
        wanted |= {word for word, truth in BOOLEANS.items() if truth in map(BOOLEANS.get, wanted)}
    labels = column.str.to_lowercase().str.split("|")
    return labels.list.eval(pl.element().str.strip_chars().is_in(wanted)).list.any()


def _value(column: pl.Series, text: str) -> Any:
    if column.dtype.is_temporal():
        return parse_time(text)
    try:
        return BOOLEANS[text.lower()] if text.lower() in BOOLEANS else float(text)
    except ValueError:
        raise RecfwError(f"{column.name} holds numbers, and {text!r} is not one.") from None
