"""Varies lists: a cap on items of one kind, and a pull away from items like those above."""

from collections.abc import Callable, Sequence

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


def shaped(
    rank: Callable[[Queries, int], Top],
    queries: Queries,
    k: int,
    caps: Sequence[Cap],
    diversity: float,
    likeness: Sparse | None,
) -> Top:
    """Draws on longer and longer lists, until the caps are met or the catalog runs out."""
    shape = len(queries), min(k, queries.n_items)
    lists = Top(np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.zeros(shape, bool))
    waiting, size = np.arange(len(queries)), max(POOL, k)
    while len(waiting):
        short = []
        for block in blocks(len(waiting), 16 * size):
            pools = rank(queries.take(waiting[block]), size)
            for row, items, scores, scored in zip(waiting[block], *pools, strict=True):
                places = _choose(items[items >= 0], scores, shape[1], caps, diversity, likeness)
                for whole, own in zip(lists, (items, scores, scored), strict=True):
                    whole[row, : len(places)] = own[places]
                if len(places) < shape[1] and np.count_nonzero(items >= 0) == size:
                    short.append(row)
        waiting, size = np.array(short, int), 8 * size
    return lists


def _choose(
    items: Array,
    scores: Array,
    k: int,
    caps: Sequence[Cap],
    diversity: float,
    likeness: Sparse | None,
) -> list[int]:
    """Maximal marginal relevance (Carbonell and Goldstein 1998), within the caps."""
    scores = scores[: len(items)].astype(np.float64)
    merit = (
        (scores - scores.min(initial=np.inf)) / (np.ptp(scores) + 1e-30) if len(items) else scores
    )
    vectors = likeness[items] if diversity and likeness is not None else None
    closest, free, places = np.zeros(len(items)), np.ones(len(items), bool), list[int]()
    while len(places) < k and free.any():
        places.append(
            place := int(
                np.argmax(np.where(free, (1 - diversity) * merit - diversity * closest, -np.inf))
            )
        )
        free[place] = False
        for kinds, most in caps:
            same = kinds[items] == kinds[items[place]]
            free &= ~same | (np.count_nonzero(same[places]) < most)
        if vectors is not None:
            closest = np.maximum(closest, vectors @ vectors[[place]].toarray()[0])
    return places
