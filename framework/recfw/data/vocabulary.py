"""The mapping between the user's own ids and the indices that plugins see."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array

UNKNOWN = -1
# A Polars expression takes 0.1 ms at least, so plain Python is faster for this many values or
# fewer.
SMALL_INPUT_SIZE = 64


def ids_as_text(ids: pl.Series, caseless: bool = False) -> pl.Series:
    """Ids as trimmed text, null where blank."""
    if _is_plain_text(ids, caseless):
        return ids
    if ids.dtype.is_float():
        ids = ids.fill_nan(None)
    text = ids.cast(pl.String).str.strip_chars().replace("", None)
    # A column that went through floats, as in pandas, has ".0" after every id.
    if text.str.contains(r"^-?\d+\.0$").all():
        text = text.str.strip_suffix(".0")
    return text.str.to_lowercase() if caseless else text


def distinct(column: pl.Series) -> pl.Series:
    """The sorted distinct values, without null."""
    if len(column) <= SMALL_INPUT_SIZE:
        return pl.Series(column.name, sorted({*column.to_list()} - {None}), column.dtype)
    return column.drop_nulls().unique().sort()


def attribute_name(written: str) -> str:
    """A name such as "In stock?" becomes `in_stock`, in a header and in a condition."""
    return re.sub(r"[\W_]+", "_", written.lower()).strip("_")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The sorted ids of the users or of the items, with their attributes.

    Attributes:
        table: One row per index: the id first, then its attributes.
        listed: Whether an item or user table names the id. Such an id stays even without events.
        caseless: Whether ids are matched in any letter case.
    """

    table: pl.DataFrame
    listed: Array
    caseless: bool = False

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, caseless: bool = False) -> Self:
        """The inverse of `to_frame`.

        Args:
            frame: Rows in order of id.
            caseless: Whether ids are matched in any letter case.
        """
        return cls(frame.drop("_listed"), frame["_listed"].to_numpy(), caseless)

    def to_frame(self) -> pl.DataFrame:
        """The table with `listed` as the column `_listed`, for storing."""
        return self.table.with_columns(_listed=self.listed)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> pl.Series:
        """The ids, as text, in order of index."""
        return self.table.to_series(0)

    @property
    def attributes(self) -> list[str]:
        """The names of the table's other columns."""
        return self.table.columns[1:]

    def normalize_ids(self, ids: Iterable[Any]) -> pl.Series:
        """Ids as this vocabulary writes them: as trimmed text, and in its letter case.

        Args:
            ids: Ids of any type, known or not.
        """
        return self._look_up(ids)[0].alias(self.ids.name)

    def normalize_id(self, one: Any) -> str | None:
        """`normalize_ids` for a single id, in far less time.

        Args:
            one: An id of any type.
        """
        return text if _is_plain(text := str(one), self.caseless) else self.normalize_ids([one])[0]

    def index(self, ids: Iterable[Any]) -> Array:
        """The index of each id, or -1 if it is unknown.

        Args:
            ids: Ids of any type.
        """
        return self._look_up(ids)[1]

    def take(self, keep: Array) -> Self:
        """A vocabulary of some of the ids.

        Args:
            keep: A mask over the ids.
        """
        return replace(self, table=self.table.filter(keep), listed=self.listed[keep])

    def with_ids(self, ids: pl.Series) -> Self:
        """A vocabulary that has these ids too. New ones have no attributes, and shift the indices.

        Args:
            ids: Ids of any type, known or not.
        """
        ids, index = self._look_up(ids)
        new = distinct(ids.filter(index < 0)).to_frame(self.ids.name).with_columns(_listed=False)
        frame = pl.concat([self.to_frame(), new], how="diagonal").sort(self.ids.name)
        return self.from_frame(frame, self.caseless)

    def rows(self, indices: Array) -> pl.DataFrame:
        """Rows of the table.

        Args:
            indices: The rows' indices. -1 gives a row of nulls.
        """
        return self._with_null_row[np.where(indices < 0, len(self), indices)]

    @cached_property
    def _with_null_row(self) -> pl.DataFrame:
        return pl.concat([self.table, self.table.clear(1)], rechunk=True)

    def _look_up(self, ids: Iterable[Any]) -> tuple[pl.Series, Array]:
        if not isinstance(ids, pl.Series):
            ids = pl.Series([None if one is None else str(one) for one in ids], dtype=pl.String)
        exact = ids.cast(pl.String)
        if ((found := self._find(exact)) != UNKNOWN).all() or _is_plain_text(exact, self.caseless):
            return exact, found
        # An id such as "2.0" among "1.5" and "2.5" is a name of its own, unless "2" is known.
        normalized = exact.zip_with(pl.Series(found != UNKNOWN), ids_as_text(ids, self.caseless))
        found, bare = self._find(normalized), normalized.str.strip_suffix(".0")
        known = (found == UNKNOWN) & ((as_bare := self._find(bare)) != UNKNOWN)
        return bare.zip_with(pl.Series(known), normalized), np.where(known, as_bare, found)

    def _find(self, ids: pl.Series) -> Array:
        return find_sorted(self.ids, ids)


def find_sorted(known: pl.Series, ids: pl.Series) -> Array:
    """The position of each id among the sorted `known` ones, or -1."""
    if not len(known) or not len(ids):
        return np.full(len(ids), UNKNOWN, np.int32)
    if len(ids) <= SMALL_INPUT_SIZE:
        return np.array([_bisect(known, one) for one in ids.to_list()], np.int32)
    if len(ids) > len(known):  # then a hash table is worth building
        places = pl.int_range(len(known), dtype=pl.Int32, eager=True)
        return ids.replace_strict(known, places, default=UNKNOWN).to_numpy(writable=True)
    nearest = np.minimum(known.search_sorted(ids).to_numpy(), len(known) - 1)
    found = known.gather(nearest).eq_missing(ids).to_numpy()
    return np.where(found, nearest.astype(np.int32), np.int32(UNKNOWN))


def _bisect(known: pl.Series, one: str | None) -> int:
    """Python orders text by code point and Polars by UTF-8 byte, which is the same order."""
    position = len(known) if one is None else bisect_left(range(len(known)), one, key=known.item)
    return position if position < len(known) and known.item(position) == one else UNKNOWN


def _is_plain_text(ids: pl.Series, caseless: bool) -> bool:
    """Whether these are a few texts that normalizing would leave as they are."""
    if len(ids) > SMALL_INPUT_SIZE or ids.dtype != pl.String:
        return False
    return all(one is None or _is_plain(one, caseless) for one in ids.to_list())


def _is_plain(text: str, caseless: bool) -> bool:
    return text == (text.lower() if caseless else text).strip() and text[-2:] not in ("", ".0")
