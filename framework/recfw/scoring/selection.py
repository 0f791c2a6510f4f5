"""Top-k selection, with filters applied first and ties broken by a fixed order."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array

from recfw.data.arrays import Array, Sparse, csr_arrays, offsets_of, rows_of
from recfw.runtime.devices import gpu_for
from recfw.runtime.threads import in_parallel
from recfw.scoring.keys import EMPTY, positions_of, scores_of, swap_halves
from recfw.scoring.scanning import Search, fill_rows, scan
from recfw.scoring.scores import Product, Scores, growing_blocks
from recfw.scoring.tiling import search_on_gpu, search_tiles

MIN_TILED_ROWS = 64  # for fewer, sorting the columns costs more than it saves
FINISHED_KEYS = 2**15  # at least, for a thread


class TopK(NamedTuple):
    """The best columns of each row, best first. Each array is rows by k.

    Attributes:
        column: The column, or -1 past the end of a short row.
        score: Its score, or -inf if it has none.
        scored: False for a column without a score, which only fills the row.
    """

    column: Array
    score: Array
    scored: Array

    @classmethod
    def empty(cls, n_rows: int, k: int) -> TopK:
        shape = n_rows, k
        return cls(
            np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32), np.zeros(shape, bool)
        )

    def put(self, rows: Array, other: TopK) -> None:
        """Overwrite these rows with those of `other`."""
        for whole, part in zip(self, other, strict=True):
            whole[rows] = part


def top_k(
    scores: Scores, k: int, order: Array | None = None, excluded: Sparse | None = None
) -> TopK:
    """The k best columns of each row. Unscored columns come last.

    Args:
        scores: Rows by columns, in any of the three forms.
        k: How many to select. There are never more than `order` has.
        order: The columns that may be selected, in the order that breaks ties. By default, all.
        excluded: Rows by columns, with an entry for each column that a row must not list.
    """
    search = _search(scores, k, order, excluded)

    def best_first(start: int, stop: int) -> Array:
        if (search.keys[start:stop, :1] == EMPTY).any():
            fill_rows(start, stop, search)
        return np.sort(search.keys[start:stop])[:, ::-1]

    return _unpacked(search, best_first)


def as_sparse(tops: Iterable[TopK], width: int, threshold: float = 0.0) -> Sparse:
    """The entries above a threshold, from consecutive blocks of rows, as one sparse matrix."""
    columns, scores = (np.concatenate(part) for part in list(zip(*tops, strict=True))[:2])
    kept = scores > threshold
    offsets = offsets_of(np.count_nonzero(kept, axis=1))
    narrow = offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets  # SciPy widens both
    return Sparse((scores[kept], columns[kept], narrow), shape=(len(scores), width))


def top_k_neighbors(
    similarities: Callable[[Array], Scores], n_items: int, k: int, include_self: bool
) -> Sparse:
    """Items by items: the k highest positive values in each row of `similarities(items)`."""
    excluded = Sparse((n_items, n_items)) if include_self else eye_array(n_items, format="csr")
    found = growing_blocks(similarities, n_items, n_items)
    searches = (_search(block, k, None, excluded[rows]) for rows, block in found)
    return as_sparse(map(_by_column, searches), n_items)


def _by_column(search: Search) -> TopK:
    """Each row's entries in the columns' order."""

    def by_position(start: int, stop: int) -> Array:
        return swap_halves(np.sort(swap_halves(search.keys[start:stop]))[:, ::-1])

    return _unpacked(search, by_position)


def _unpacked(search: Search, arranged: Callable[[int, int], Array]) -> TopK:
    """The columns and scores of the keys that `arranged` gives for each range of rows."""
    (n_rows, k), listed = search.keys.shape, np.append(search.order, np.int32(-1))
    column, score = np.empty((n_rows, k), np.int32), np.empty((n_rows, k), np.float32)

    def unpack(start: int, stop: int) -> None:
        keys = arranged(start, stop)
        score[start:stop] = scores_of(keys)
        column[start:stop] = listed.take(positions_of(keys), mode="clip")

    in_parallel(unpack, n_rows, least=FINISHED_KEYS // max(k, 1) + 1)
    return TopK(column, score, score > -np.inf)


def _search(scores: Scores, k: int, order: Array | None, excluded: Sparse | None) -> Search:
    """With each row's best keys, in no order."""
    n_rows, width = scores.shape
    order = np.arange(width, dtype=np.int32) if order is None else order.astype(np.int32)
    position_of = np.full(width, -1, np.int32)
    position_of[order] = np.arange(len(order))
    offsets, columns, _ = csr_arrays(Sparse(scores.shape) if excluded is None else excluded)
    keys = np.full((n_rows, min(k, len(order))), EMPTY)
    search = Search(order, position_of, offsets, columns, keys)
    if not keys.size:
        return search
    if not isinstance(scores, Product) or scores.is_sparse:
        scan(scores, search)
    elif device := gpu_for(2.0 * scores.left.size * len(order)):
        search_on_gpu(scores, search, device)
    elif len(scores.left) >= MIN_TILED_ROWS:
        search_tiles(scores, search)
    else:
        scan(scores.toarray(), search)
    return search


def union_of(tops: Sequence[TopK]) -> tuple[Array, Array]:
    """The rows and columns of the entries that are scored in any of these, sorted by row."""
    columns = np.sort(np.hstack([np.where(top.scored, top.column, -1) for top in tops]), axis=1)
    is_new = np.diff(columns, axis=1, prepend=-1) != 0
    return rows_of(offsets_of(np.count_nonzero(is_new, axis=1))), columns[is_new]
