"""The inputs of a fitted plugin: batches of histories, and pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import vstack

from recfw.data.arrays import Array, Sparse, offsets_of, pair_matrix, rows_of, spans
from recfw.data.event_types import hides
from recfw.data.events import DAY, Events
from recfw.data.hidden import ALWAYS


@dataclass(frozen=True, eq=False)
class Queries(Events):
    """A batch of histories. A known user, a newcomer and an anonymous visit are all queries.

    It has the arrays and matrices of `Events`, with one row per query.

    Attributes:
        events: The events of all queries, one query after another and oldest first.
        offsets: Query `q` has the events `offsets[q]:offsets[q + 1]`.
        user: The query's index in the training set if its history is exactly that user's training
            history, and -1 otherwise.
        attributes: Each query's row of the user table, with nulls where it is unknown.
        as_of: The time at which each query is asked, or NaT on data without times.
        catalog_size: The number of items.
        training_mean: The training set's mean rating.
        hidden: Queries by items, with an entry for each item that is hidden without being in the
            history, such as a disliked one. None if there is none.
        hiding_types: The event types that hide an item of the history. If empty, all do.
    """

    events: pl.DataFrame
    offsets: Array
    user: Array
    attributes: pl.DataFrame
    as_of: Array
    catalog_size: int
    training_mean: float
    hidden: Sparse | None = None
    hiding_types: Sequence[str] = ()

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
        """A random seed for each query that depends on its items, and so not on its batch.

        Args:
            seed: The run's seed.
        """
        # Each item is hashed with SplitMix64's constants, and a query's hashes are added up.
        mixed = (self.seen.indices.astype(np.uint64) + np.uint64(seed + 1)) * np.uint64(
            0x9E3779B97F4A7C15
        )
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(mixed)])
        return np.diff(totals[self.seen.indptr]) + np.uint64(seed + 1)

    @property
    def lengths(self) -> Array:
        """The number of events of each query."""
        return np.diff(self.offsets)

    @cached_property
    def occurrences(self) -> Sparse:
        """An entry for each event. It is cheaper than `seen`, being unsorted and with repeats."""
        parts = np.ones(len(self.item), np.float32), self.item, self.offsets.astype(np.int32)
        return Sparse(parts, shape=self.shape)

    def excluded(self, repeats: bool) -> Sparse | None:
        """Queries by items, with an entry for each item that a list must not hold, or None.

        Args:
            repeats: Whether a list may hold items that the user has had.
        """
        if repeats:
            return None if self.hidden is None else (self.hidden >= ALWAYS).astype(np.float32)
        had = self.occurrences
        if self.hiding_types:
            own = hides(self.events, self.hiding_types)
            had = pair_matrix(self.row[own], self.item[own], np.ones(own.sum()), self.shape)
        # SciPy may sort an operand in place, and this one shares its indices with the events.
        return had if self.hidden is None else had.copy() + self.hidden

    @cached_property
    def is_cold(self) -> Array:
        """Whether nothing is known about each query: no event, and no attribute but the id."""
        cold = self.lengths == 0
        for column in self.attributes.get_columns()[1:] if cold.any() else ():
            cold &= column.is_null().to_numpy()
        return cold

    def take(self, rows: Array) -> Self:
        """A batch of some of the queries.

        Args:
            rows: Their positions, in the order wanted.
        """
        if len(rows) == len(self) and (rows == np.arange(len(rows))).all():
            return self  # with the matrices that it has cached
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        if len(rows) and (np.diff(rows) == 1).all():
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
            hidden=None if self.hidden is None else self.hidden[rows],
        )

    def as_newcomers(self) -> Self:
        """The same histories without their `user` indices, so that a ranker folds them in."""
        return replace(self, user=np.full(len(self), -1, np.int32))

    def concat(self, other: Self) -> Self:
        """These queries, followed by others.

        Args:
            other: Queries with the same columns and catalog.
        """
        hidden = None
        if self.hidden is not None or other.hidden is not None:
            parts = (Sparse(q.shape) if q.hidden is None else q.hidden for q in (self, other))
            hidden = vstack(list(parts), "csr")
        return replace(
            self,
            hidden=hidden,
            events=pl.concat([self.events, other.events]),
            offsets=np.append(self.offsets, self.offsets[-1] + other.offsets[1:]),
            user=np.append(self.user, other.user),
            attributes=pl.concat([self.attributes, other.attributes]),
            as_of=np.append(self.as_of, other.as_of),
        )


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of a query and an item, one element per pair.

    Attributes:
        query: The query's position in its batch.
        item: The item's index.
        timestamp: The time of the pair, or NaT.
    """

    query: Array
    item: Array
    timestamp: Array

    def __len__(self) -> int:
        return len(self.query)

    def take(self, positions: Array) -> Pairs:
        """Some of the pairs.

        Args:
            positions: Their positions, or a mask.
        """
        return Pairs(self.query[positions], self.item[positions], self.timestamp[positions])

    def within(self, rows: Array) -> tuple[Array, Pairs]:
        """The positions of the pairs that belong to `queries.take(rows)`, and those pairs,
        renumbered.

        Args:
            rows: Distinct positions of queries.
        """
        renumbered = np.full(max(rows.max(initial=0), self.query.max(initial=0)) + 1, -1, np.int32)
        renumbered[rows] = np.arange(len(rows))
        query = renumbered[self.query]
        positions = np.flatnonzero(query >= 0)
        return positions, replace(self, query=query).take(positions)


def timestamps_of(frame: pl.DataFrame) -> Array:
    """The `timestamp` column, or NaT for every row if there is none."""
    if "timestamp" in frame:
        return frame["timestamp"].to_numpy()
    return np.full(len(frame), np.datetime64("NaT", "us"))
