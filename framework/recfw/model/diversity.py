"""Chooses a list from a longer one: by boosts, by caps on a category, and by diversity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.queries import Queries
from recfw.runtime.memory import blocks
from recfw.scoring.item_cosine import ItemCosine
from recfw.scoring.selection import TopK

POOL_SIZE = 100  # the best items among which diversity chooses; a usual size for MMR
Cap = tuple[Array, int]  # each item's category, and how many of one category a list may hold


def category_codes(column: pl.Series) -> Array:
    """A code for each item's first label. An item without one is a category of its own."""
    first = column.cast(pl.String).str.to_lowercase().str.split("|").list.first().rank("dense")
    return first.fill_null(len(first) + 1 + pl.int_range(len(first), eager=True)).to_numpy()


@dataclass(frozen=True, eq=False)
class Diversifier:
    """Makes lists of `k` from the items in `allowed_items`, within the caps and with this
    diversity."""

    k: int
    allowed_items: Array
    caps: Sequence[Cap]
    diversity: float
    cosine: ItemCosine | None
    boost: Callable[[Array, Array], Array] | None = None  # of queries' rows and their items
    placed: Array | None = None  # for each query, the items that it has already, or -1

    def lists(self, rank: Callable[[Queries, int, Array], TopK], queries: Queries) -> TopK:
        """Call `rank(queries, length, allowed_items)` for ever longer lists, until `k` items meet
        the caps."""
        if not (self.caps or self.diversity or self.boost or self.placed is not None):
            return rank(queries, self.k, self.allowed_items)
        size = len(queries), min(self.k, max(len(self.allowed_items), 1))
        lists = TopK(np.full(size, -1, np.int32), np.zeros(size, np.float32), np.zeros(size, bool))
        unfinished = np.arange(len(queries))
        length = max(POOL_SIZE, self.k + (0 if self.placed is None else self.placed.shape[1]))
        while len(unfinished):
            short = []
            for block in blocks(len(unfinished), 16 * length):
                rows = unfinished[block]
                pools = rank(queries.take(rows), length, self.allowed_items)
                scores, pools = pools.score, self._boosted(pools, rows)
                places = self._select(pools.column, scores, rows, size[1])
                for whole, own in zip(lists, pools, strict=True):
                    whole[rows] = np.take_along_axis(own, places, 1) if own.size else 0
                lists.column[rows] = np.where(places >= 0, lists.column[rows], -1)
                more_to_come = np.count_nonzero(pools.column >= 0, axis=1) == length
                short.append(rows[(places[:, -1] < 0) & more_to_come])
            unfinished, length = np.concatenate(short), 8 * length
        return lists

    def _boosted(self, pools: TopK, rows: Array) -> TopK:
        """Ranks, unlike scores, mean the same under every model."""
        if self.boost is None:
            return pools
        ranks = np.arange(1, pools.column.shape[1] + 1) / self.boost(rows, pools.column)
        order = np.argsort(np.where(pools.column < 0, np.inf, ranks), axis=1, kind="stable")
        return TopK(*(np.take_along_axis(part, order, 1) for part in pools))

    def _select(self, items: Array, scores: Array, queries: Array, k: int) -> Array:
        """Maximal marginal relevance (Carbonell and Goldstein 1998), within the caps. Returns
        places in the pools, and -1 once a pool has run out."""
        rows = np.arange(len(items))
        available, places = items >= 0, np.full((len(rows), k), -1)
        relevance = scores - scores.min(axis=1, keepdims=True, where=available, initial=np.inf)
        relevance = np.where(available, relevance, 0).astype(np.float64)
        relevance *= (1 - self.diversity) / (
            relevance.max(axis=1, keepdims=True, initial=0) + 1e-30
        )
        caps = [(categories[items], np.full(items.shape, limit)) for categories, limit in self.caps]
        for placed in () if self.placed is None else self.placed[queries].T[:, :, None]:
            available &= items != placed
            for (codes, _), (categories, room) in zip(self.caps, caps, strict=True):
                room -= (categories == codes[placed]) & (placed >= 0)
                available &= room > 0
        max_similarity = np.zeros(items.shape)
        for step in range(k):
            if not available.any():
                break
            place = np.where(
                available, relevance - self.diversity * max_similarity, -np.inf
            ).argmax(axis=1)
            places[:, step] = np.where(available[rows, place], place, -1)
            available[rows, place] = False
            for categories, room in caps:
                room -= categories == categories[rows, place][:, None]
                available &= room > 0
            if self.cosine and step < k - 1:
                similarity = self.cosine.between(
                    items[rows, place][:, None], np.where(available, items, -1)
                )
                max_similarity = np.maximum(max_similarity, similarity)
        return places
