"""The best k entries of each row, with filters applied first and ties broken by a fixed order."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array

from recfw.data.arrays import Array, Sparse, csr_parts, offsets_of
from recfw.runtime.devices import gpu_for
from recfw.scoring.heap import EMPTY
from recfw.scoring.scanning import Search, scan
from recfw.scoring.scores import Product, Scores, growing_blocks, is_absent
from recfw.scoring.tiling import search_on_gpu, search_tiles

TILED_FROM_ROWS = 64  # for fewer, sorting the columns costs more than it saves


class Top(NamedTuple):
    """Rows by k, best first. `column` is -1 past the end of a short row.

    `scored` is false where the entry was NaN or absent, and so got its place from the order alone.
    """

    column: Array
    score: Array
    scored: Array


def top_k(scores: Scores, k: int, order: Array | None = None, hidden: Sparse | None = None) -> Top:
    """Pick among the columns in `order`, except each row's `hidden` ones. NaN ranks last."""
    n_rows, width = scores.shape
    order = np.arange(width, dtype=np.int32) if order is None else order.astype(np.int32)
    places = np.full(width, -1, np.int32)
    places[order] = np.arange(len(order))
    best = np.full((n_rows, min(k, len(order))), -np.inf, np.float32)
    ties = np.full(best.shape, EMPTY, np.int32)
    if best.size:
        struck_out = csr_parts(Sparse(scores.shape) if hidden is None else hidden)[:2]
        _fill(scores, Search(order, places, *struck_out, best, ties))
    column = np.concatenate([order, order, np.full(1, -1, np.int32)]).take(ties, mode="clip")
    return Top(column, best, (best > -np.inf) & (ties < len(order)) & ~is_absent(best))


def as_sparse(tops: Iterable[Top], width: int, threshold: float = 0.0) -> Sparse:
    """Blocks of best entries, those above a threshold, as the rows of one matrix."""
    columns, scores = (np.concatenate(part) for part in list(zip(*tops, strict=True))[:2])
    kept = scores > threshold
    offsets = offsets_of(np.count_nonzero(kept, axis=1))
    narrow = offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets  # SciPy widens both
    return Sparse((scores[kept], columns[kept], narrow), shape=(len(scores), width))


def top_k_neighbors(weigh: Callable[[Array], Scores], n_items: int, k: int, itself: bool) -> Sparse:
    """Each item's k highest weights, from blocks of items. It may link to itself only if asked."""
    hidden = Sparse((n_items, n_items)) if itself else eye_array(n_items, format="csr")
    weighed = growing_blocks(weigh, n_items, n_items)
    links = as_sparse((top_k(block, k, hidden=hidden[rows]) for rows, block in weighed), n_items)
    links.sort_indices()
    return links


def _fill(scores: Scores, search: Search) -> None:
    if not isinstance(scores, Product) or scores.is_sparse:
        scan(scores, search)
    elif device := gpu_for(2.0 * scores.left.size * len(search.order)):
        search_on_gpu(scores, search, device)
    elif len(scores.left) >= TILED_FROM_ROWS:
        search_tiles(scores, search)
    else:
        scan(scores.toarray(), search)
