"""The mapping between the user's own ids and the indices that plugins see."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array

UNKNOWN = -1


def ids_as_text(ids: pl.Series, caseless: bool = False) -> pl.Series:
    """Ids as trimmed text, null where blank."""
    if ids.dtype.is_float():
        ids = ids.fill_nan(None)
    text = ids.cast(pl.String).str.strip_chars().replace("", None)
    # A column that went through floats, as in pandas, has ".0" after every id.
    if text.str.contains(r"^-?\d+\.0$").all():
        text = text.str.strip_suffix(".0")
    return text.str.to_lowercase() if caseless else text


def attribute_name(written: str) -> str:
    """A name such as "In stock?" becomes `in_stock`, in a header and in a condition."""
    return re.sub(r"[\W_]+", "_", written.lower()).strip("_")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Sorted ids with what is known about each.

    `table` has one row per id: the id first, then its attributes. `listed` marks the ids that an
    item or user table names; they stay in the vocabulary with or without events.
    """

    table: pl.DataFrame
    listed: Array
    caseless: bool = False

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> pl.Series:
        return self.table.to_series(0)

    @property
    def attributes(self) -> list[str]:
        return self.table.columns[1:]

    def normalize_ids(self, ids: Iterable[Any]) -> pl.Series:
        """Ids as this vocabulary would write them, known or not."""
        return self._look_up(ids)[0].alias(self.ids.name)

    def index(self, ids: Iterable[Any]) -> Array:
        """The index of each id, or -1."""
        return self._look_up(ids)[1]

    def take(self, keep: Array) -> Self:
        return replace(self, table=self.table.filter(keep), listed=self.listed[keep])

    def _look_up(self, ids: Iterable[Any]) -> tuple[pl.Series, Array]:
        if not isinstance(ids, pl.Series):
            ids = pl.Series([None if one is None else str(one) for one in ids], dtype=pl.String)
        exact = ids.cast(pl.String)
        if ((found := self._find(exact)) != UNKNOWN).all():
            return exact, found
        # An id such as "2.0" among "1.5" and "2.5" is a name of its own, unless "2" is known.
        spelled = exact.zip_with(pl.Series(found != UNKNOWN), ids_as_text(ids, self.caseless))
        found, bare = self._find(spelled), spelled.str.strip_suffix(".0")
        known = (found == UNKNOWN) & ((as_bare := self._find(bare)) != UNKNOWN)
        return bare.zip_with(pl.Series(known), spelled), np.where(known, as_bare, found)

    def _find(self, ids: pl.Series) -> Array:
        if not len(self) or not len(ids):
            return np.full(len(ids), UNKNOWN, np.int32)
        nearest = np.minimum(self.ids.search_sorted(ids).to_numpy(), len(self) - 1)
        found = self.ids.gather(nearest).eq_missing(ids).to_numpy()
        return np.where(found, nearest.astype(np.int32), np.int32(UNKNOWN))
