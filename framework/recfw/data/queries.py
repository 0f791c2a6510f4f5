"""What a fitted plugin is asked about."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, offsets_of, rows_of, spans
from recfw.data.events import DAY, Events


@dataclass(frozen=True, eq=False)
class Queries(Events):
    """A batch of histories. Query `q` owns the events `offsets[q]:offsets[q + 1]`, oldest first.

    `user` is the query's index in the training set if its history is exactly that user's training
    history, and -1 otherwise. `attributes` has its row of the user table, null where unknown.
    `as_of` is when it is asked, or NaT on data without times.
    """

    events: pl.DataFrame
    offsets: Array
    user: Array
    attributes: pl.DataFrame
    as_of: Array
    catalog_size: int
    training_mean: float

    def __len__(self) -> int:
        return len(self.user)

    @cached_property
    def row(self) -> Array:
        return rows_of(self.offsets)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.catalog_size

    @property
    def mean_rating(self) -> float:
        return self.training_mean

    @cached_property
    def age(self) -> Array:
        return (self.as_of[self.row] - self.timestamp) / DAY

    @cached_property
    def steps_back(self) -> Array:
        """How many events of its history come after each event."""
        return self.offsets[1:][self.row] - 1 - np.arange(len(self.events))

    def seeds(self, seed: int) -> Array:
        """A random seed per query that follows from its items, and so is the same in any batch."""
        mixed = (self.seen.indices.astype(np.uint64) + np.uint64(seed + 1)) * np.uint64(
            0x9E3779B97F4A7C15
        )
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(mixed)])
        return np.diff(totals[self.seen.indptr]) + np.uint64(seed + 1)

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def held(self, rows: Array) -> Sparse:
        """An entry for each event of these consecutive queries. It is quicker to get than `seen`,
        since it is neither sorted nor free of repeats."""
        offsets = self.offsets[rows[0] : rows[-1] + 2]
        items = self.item[offsets[0] : offsets[-1]]
        parts = np.ones(len(items), np.float32), items, (offsets - offsets[0]).astype(np.int32)
        return Sparse(parts, shape=(len(rows), self.n_items))

    def take(self, rows: Array) -> Self:
        """The queries at these positions, in that order."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        if len(rows) and (np.diff(rows) == 1).all():
            if len(rows) == len(self):
                return self  # with the matrices that it has built
            events = self.events.slice(starts[0], lengths.sum())
        else:
            events = self.events[spans(starts, lengths)]
        return replace(
            self,
            events=events,
            offsets=offsets_of(lengths),
            user=self.user[rows],
            attributes=self.attributes[rows],
            as_of=self.as_of[rows],
        )


@dataclass(frozen=True, eq=False)
class Pairs:
    """Ratings to estimate: a query's position in its batch, an item, and a time or NaT."""

    query: Array
    item: Array
    timestamp: Array

    def __len__(self) -> int:
        return len(self.query)

    def take(self, positions: Array) -> "Pairs":
        return Pairs(self.query[positions], self.item[positions], self.timestamp[positions])

    def within(self, rows: Array) -> tuple[Array, "Pairs"]:
        """The positions of the pairs that belong to `queries.take(rows)`, and those pairs."""
        renumbered = np.full(max(rows.max(initial=0), self.query.max(initial=0)) + 1, -1, np.int32)
        renumbered[rows] = np.arange(len(rows))
        query = renumbered[self.query]
        positions = np.flatnonzero(query >= 0)
        return positions, replace(self, query=query).take(positions)
