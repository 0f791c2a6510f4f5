"""Varies lists: a cap on items of one kind, and a pull away from items like those above."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse
from recfw.data.queries import Queries
from recfw.toolkit import Top, blocks

POOL = 100  # items among which diversity chooses
Cap = tuple[Array, int]  # each item's kind, and how many of a kind a list may hold


def kinds_of(column: pl.Series) -> Array:
    """An item counts under its first label. One without any is a kind of its own."""
    first = column.cast(pl.String).str.to_lowercase().str.split("|").list.first().rank("dense")
    return first.fill_null(len(first) + 1 + pl.int_range(len(first), eager=True)).to_numpy()


@dataclass(frozen=True, eq=False)
class Shape:
    """Lists of `k` from the items in `order`. `likeness` has a vector for each item."""

    k: int
    order: Array
    caps: Sequence[Cap]
    diversity: float
    likeness: Sparse | None

    def lists(self, rank: Callable[[Queries, int, Array], Top], queries: Queries) -> Top:
        """Draws on longer and longer lists, until the caps are met or the catalog runs out."""
        if not self.caps and not self.diversity:
            return rank(queries, self.k, self.order)
        size = len(queries), min(self.k, queries.n_items)
        lists = Top(np.full(size, -1, np.int32), np.zeros(size, np.float32), np.zeros(size, bool))
        waiting, length = np.arange(len(queries)), max(POOL, self.k)
        while len(waiting):
            short = []
            for block in blocks(len(waiting), 16 * length):
                pools = rank(queries.take(waiting[block]), length, self.order)
                for row, items, scores, scored in zip(waiting[block], *pools, strict=True):
                    listed = items >= 0
                    places = self._choose(items[listed], scores[listed].astype(np.float64))
                    for whole, own in zip(lists, (items, scores, scored), strict=True):
                        whole[row, : len(places)] = own[places]
                    if len(places) < size[1] and np.count_nonzero(listed) == length:
                        short.append(row)
            waiting, length = np.array(short, int), 8 * length
        return lists

    def _choose(self, items: Array, scores: Array) -> list[int]:
        """Maximal marginal relevance (Carbonell and Goldstein 1998), within the caps."""
        if not len(items):
            return []
        merit = (1 - self.diversity) * (scores - scores.min()) / (np.ptp(scores) + 1e-30)
        vectors = None if self.likeness is None else self.likeness[items]
        closest, free, places = np.zeros(len(items)), np.ones(len(items), bool), list[int]()
        while len(places) < self.k and free.any():
            place = int(np.argmax(np.where(free, merit - self.diversity * closest, -np.inf)))
            places.append(place)
            free[place] = False
            for kinds, most in self.caps:
                same = kinds[items] == kinds[items[place]]
                free &= ~same | (np.count_nonzero(same[places]) < most)
            if vectors is not None:
                closest = np.maximum(closest, vectors @ vectors[[place]].toarray()[0])
        return places
