"""Varies lists: a cap on items of one kind, and a pull away from items like those above."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.queries import Queries
from recfw.runtime.memory import blocks
from recfw.scoring.item_cosine import ItemCosine
from recfw.scoring.selection import Top

POOL = 100  # items among which diversity chooses
Cap = tuple[Array, int]  # each item's kind, and how many of a kind a list may hold


def category_codes(column: pl.Series) -> Array:
    """An item counts under its first label. One without any is a kind of its own."""
    first = column.cast(pl.String).str.to_lowercase().str.split("|").list.first().rank("dense")
    return first.fill_null(len(first) + 1 + pl.int_range(len(first), eager=True)).to_numpy()


@dataclass(frozen=True, eq=False)
class Diversifier:
    """Lists of `k` from the items in `order`."""

    k: int
    order: Array
    caps: Sequence[Cap]
    diversity: float
    cosine: ItemCosine | None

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
                rows = waiting[block]
                pools = rank(queries.take(rows), length, self.order)
                places = self._choose(pools, size[1])
                for whole, own in zip(lists, pools, strict=True):
                    whole[rows] = np.take_along_axis(own, places, 1) if own.size else 0
                lists.column[rows] = np.where(places >= 0, lists.column[rows], -1)
                more_to_come = np.count_nonzero(pools.column >= 0, axis=1) == length
                short.append(rows[(places[:, -1] < 0) & more_to_come])
            waiting, length = np.concatenate(short), 8 * length
        return lists

    def _choose(self, pools: Top, k: int) -> Array:
        """Maximal marginal relevance (Carbonell and Goldstein 1998), within the caps. Returns
        places in the pools, and -1 once a pool has run out."""
        items, rows = pools.column, np.arange(len(pools.column))
        free, places = items >= 0, np.full((len(rows), k), -1)
        merit = pools.score - pools.score.min(axis=1, keepdims=True, where=free, initial=np.inf)
        merit = np.where(free, merit, 0).astype(np.float64)
        merit *= (1 - self.diversity) / (merit.max(axis=1, keepdims=True, initial=0) + 1e-30)
        caps = [(kinds[items], np.full(items.shape, most)) for kinds, most in self.caps]
        closest = np.zeros(items.shape)
        for step in range(k):
            if not free.any():
                break
            place = np.where(free, merit - self.diversity * closest, -np.inf).argmax(axis=1)
            places[:, step] = np.where(free[rows, place], place, -1)
            free[rows, place] = False
            for kinds, room in caps:
                room -= kinds == kinds[rows, place][:, None]
                free &= room > 0
            if self.cosine and step < k - 1:
                alike = self.cosine.between(items[rows, place][:, None], np.where(free, items, -1))
                closest = np.maximum(closest, alike)
        return places
