"""Tables of items by items that are sums over users, and too large to sum as they are."""

from collections.abc import Callable
from functools import partial
from itertools import batched, islice, pairwise
from operator import itemgetter

import numpy as np
from scipy.sparse import hstack, vstack

from recfw.data.arrays import Array, Sparse
from recfw.runtime.memory import max_events
from recfw.runtime.partitions import Partitions
from recfw.scoring.scores import Product, Scores, growing_blocks
from recfw.scoring.selection import as_sparse, top_k, top_k_neighbors

MIN_GROUPS = 8  # so that two of them have a quarter of the events
MERGED_TILES = 4  # at a time
GROUP_ENTRIES = 2  # for each event that would fit in memory; an entry takes far less than one


def top_k_products(
    left: Partitions[Sparse], right: Partitions[Sparse], k: int, include_self: bool
) -> Sparse:
    """Items by items: the k highest positive values in each row of the sum of `left @ right`.

    Beyond memory, both sides are regrouped by ranges of items. Two ranges then give a tile of the
    table in full, so the result is exact.

    Args:
        left: Items by users, for each block.
        right: Users by items, for each block.
        k: How many to keep for each item.
        include_self: Whether an item may be among its own.
    """
    if left.in_memory:
        [by_item], [by_user] = left.handles, right.handles
        return top_k_neighbors(
            lambda rows: Product(by_item[rows], by_user), by_item.shape[0], k, include_self
        )
    ranges = _item_ranges(left)
    sources = left.regroup([itemgetter(r) for r in ranges], lambda *p: hstack(p, "csr"))
    cuts = [itemgetter((slice(None), r)) for r in ranges]
    targets = right.regroup(cuts, lambda *p: vstack(p, "csr"))
    tiles, rows = sources.crossed(partial(_tile, k + 1), targets), []
    for _ in ranges:
        best = list[Sparse]()
        for some in batched(islice(tiles, len(ranges)), MERGED_TILES, strict=False):
            best = [_best(hstack([*best, *some], "csr"), k + 1)]
        rows += best
    table = vstack(rows, "csr")
    return top_k_neighbors(table.__getitem__, table.shape[0], k, include_self)


def summed_rows(tables: Partitions[Sparse]) -> Partitions[Sparse]:
    """The sum of some tables, in consecutive ranges of rows that each fit in memory.

    Args:
        tables: Items by items, for each block.
    """
    if tables.in_memory:
        return tables
    return tables.regroup([itemgetter(r) for r in _item_ranges(tables)], _total)


def _item_ranges(by_item: Partitions[Sparse]) -> list[slice]:
    """With about equally many entries."""
    offsets = by_item.sum(lambda part: part.indptr.astype(np.int64))
    count = max(-(-offsets[-1] // (GROUP_ENTRIES * max_events())), MIN_GROUPS)
    edges = np.searchsorted(offsets, np.arange(1, count) * offsets[-1] // count)
    return [slice(*ends) for ends in pairwise(np.unique([0, *edges, len(offsets) - 1]).tolist())]


def _total(*parts: Sparse) -> Sparse:
    """In pairs, since adding to one growing sum would copy it each time."""
    while len(parts) > 1:
        parts = tuple(sum(pair[1:], pair[0]) for pair in batched(parts, 2, strict=False))
    return parts[0]


def _tile(k: int, left: Sparse, right: Sparse) -> Sparse:
    return _top(lambda rows: Product(left[rows], right), left.shape[0], right.shape[1], k)


def _best(table: Sparse, k: int) -> Sparse:
    return _top(table.__getitem__, table.shape[0], table.shape[1], k)


def _top(scores: Callable[[Array], Scores], n_rows: int, width: int, k: int) -> Sparse:
    found = growing_blocks(scores, n_rows, 16 * k)
    return as_sparse((top_k(block, k) for _, block in found), width)
