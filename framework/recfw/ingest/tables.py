"""Reads the sources that are not event logs: pairs, lists of ids and item attributes."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from os.path import exists
from typing import Any

import polars as pl

from recfw.data.info import DatasetInfo
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError
from recfw.ingest.logs import inherited_reading
from recfw.ingest.sources import read_rows
from recfw.roles.loader import Reading


def load_pairs(source: Any, training: DatasetInfo, **reading: Any) -> pl.DataFrame:
    """Every row of a table of users and items, in its order."""
    if isinstance(source, list | tuple):
        cells = [(str(user), str(item)) for user, item in source]
        return pl.DataFrame(cells, {"user": pl.String, "item": pl.String}, orient="row")
    return read_rows(source, replace(inherited_reading(training, reading), table_kind="pairs"))


def load_ids(source: Any, catalog: Vocabulary, **reading: Any) -> pl.Series:
    """Item ids from a file, a frame, a collection or a single id."""
    is_id = isinstance(source, str | int) and not exists(str(source))  # noqa: PTH110 (never raises)
    if is_id and catalog.index([source])[0] >= 0:
        source = [source]
    elif isinstance(source, str | PathLike) or hasattr(source, "columns"):
        source = read_rows(source, Reading(**reading, table_kind="ids", inherits=True))["item"]
    return catalog.normalize_ids(source).drop_nulls()


def load_user_ids(source: Any) -> pl.Series:
    """User ids from a table that has a column of them, or from a plain list."""
    try:
        return read_rows(source, Reading(table_kind="users", inherits=True))["user"].drop_nulls()
    except RecfwError as error:
        with suppress(RecfwError):
            ids = read_rows(source, Reading(table_kind="ids", inherits=True))
            if ids.width == 1:
                return ids["item"].drop_nulls()
        raise error from None


def load_items(source: Any, **reading: Any) -> pl.DataFrame:
    """A table of item attributes."""
    return read_rows(source, Reading(**reading, table_kind="items", inherits=True))
