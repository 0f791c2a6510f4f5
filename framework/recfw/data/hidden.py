"""Items that are kept off a user's list although no model learns from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from recfw.data.arrays import Sparse, pair_matrix
from recfw.data.event_types import is_of_kinds
from recfw.data.vocabulary import Vocabulary, distinct, find_sorted

# The entries of a matrix of hidden items.
UNLESS_REPEATS, ALWAYS = 1.0, 2.0


@dataclass(frozen=True, eq=False)
class HiddenItems:
    """The hidden items of each user id. It has none unless there are events or `exclude_self`.

    Attributes:
        users: The sorted ids of those who have any.
        matrix: A row for each of them, and then an empty row for everyone else.
        catalog: The items.
        exclude_self: Whether the item with a user's own id is hidden too.
    """

    users: pl.Series
    matrix: Sparse
    catalog: Vocabulary
    exclude_self: bool

    @classmethod
    def of(cls, events: pl.DataFrame, catalog: Vocabulary, exclude_self: bool) -> Self:
        """From events with the original ids: dislikes, and others that weigh nothing."""
        if events.is_empty():
            return cls(pl.Series(dtype=pl.String), Sparse((1, len(catalog))), catalog, exclude_self)
        users = distinct(events["user"])
        entries = pl.DataFrame(
            {
                "row": find_sorted(users, events["user"]),
                "item": catalog.index(events["item"]),
                "value": np.where(
                    is_of_kinds(events["event"], ["dislike"]), ALWAYS, UNLESS_REPEATS
                ),
            }
        )
        entries = entries.filter(pl.col("item") >= 0).group_by("row", "item").max()
        row, item, value = (column.to_numpy() for column in entries)
        matrix = pair_matrix(row, item, value, (len(users) + 1, len(catalog)))
        return cls(users, matrix, catalog, exclude_self)

    def get(self, users: pl.Series) -> Sparse | None:
        """A row for each id, or None if nothing is hidden from anyone."""
        hidden = self.matrix[find_sorted(self.users, users)] if self.matrix.nnz else None
        if not self.exclude_self:
            return hidden
        own = self.catalog.index(users)
        rows = np.flatnonzero(own >= 0)
        shape = len(users), len(self.catalog)
        themselves = pair_matrix(rows, own[rows], np.full(len(rows), ALWAYS), shape)
        return themselves if hidden is None else hidden + themselves
