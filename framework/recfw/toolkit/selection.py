"""The best k entries of each row, with filters applied first and ties broken by a fixed order."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import eye_array

from recfw.data.arrays import Array, Scores, Sparse, is_absent, offsets_of
from recfw.toolkit.kernels import in_parallel, kernel
from recfw.toolkit.memory import blocks

NO_TIE = np.iinfo(np.int32).max  # marks an empty place in a heap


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
    hidden = Sparse(scores.shape) if hidden is None else hidden
    place = np.full(width, -1, np.int32)
    place[order] = np.arange(len(order))
    if isinstance(scores, np.ndarray):
        entries = np.arange(n_rows + 1) * width, np.arange(width, dtype=np.int32), scores.ravel()
    else:
        entries = scores.indptr, scores.indices, scores.data
    best = np.full((n_rows, min(k, len(order))), -np.inf, np.float32)
    ties = np.full(best.shape, NO_TIE, np.int32)
    if best.size:
        in_parallel(
            _select,
            n_rows,
            _typed(entries, (np.int64, np.int32, np.float32)),
            isinstance(scores, np.ndarray),
            _typed((hidden.indptr, hidden.indices), (np.int64, np.int32)),
            order,
            place,
            best,
            ties,
        )
    column = np.concatenate([order, order, np.full(1, -1, np.int32)]).take(ties, mode="clip")
    return Top(column, best, (best > -np.inf) & (ties < len(order)) & ~is_absent(best))


def as_sparse(tops: Iterable[Top], width: int, threshold: float = 0.0) -> Sparse:
    """Blocks of best entries, those above a threshold, as the rows of one matrix."""
    columns, scores = (np.concatenate(part) for part in list(zip(*tops, strict=True))[:2])
    kept = scores > threshold
    offsets = offsets_of(np.count_nonzero(kept, axis=1))
    return Sparse(
        (scores[kept], columns[kept], offsets), shape=(len(scores), width)
    ).sorted_indices()


def strongest_links(weigh: Callable[[Array], Scores], n_items: int, k: int, itself: bool) -> Sparse:
    """Each item's k highest weights, from blocks of items. It may link to itself only if asked."""
    hidden = Sparse((n_items, n_items)) if itself else eye_array(n_items, format="csr")
    tops = (top_k(weigh(rows), k, hidden=hidden[rows]) for rows in blocks(n_items, n_items))
    return as_sparse(tops, n_items)


def _typed(arrays: tuple[Array, ...], types: tuple[type, ...]) -> tuple[Array, ...]:
    """One signature for the kernel, so that it is compiled once."""
    return tuple(
        np.require(array, kind, ["C", "W"]) for array, kind in zip(arrays, types, strict=True)
    )


@kernel
def offer(scores: Array, ties: Array, score: Any, tie: Any) -> None:
    """Keep the best entries in a heap whose root is the worst: lowest score, then highest tie."""
    if score < scores[0] or (score == scores[0] and tie > ties[0]):
        return
    at, last = 0, len(scores) - 1
    while 2 * at < last:
        left, right = 2 * at + 1, min(2 * at + 2, last)
        child = left + (
            (scores[right] < scores[left])
            | ((scores[right] == scores[left]) & (ties[right] > ties[left]))
        )
        if score < scores[child] or (score == scores[child] and tie > ties[child]):
            break
        scores[at], ties[at] = scores[child], ties[child]
        at = child
    scores[at], ties[at] = score, tie


@kernel
def _sort(scores: Array, ties: Array) -> None:
    """Turns a heap into a list, best first."""
    for end in range(len(scores) - 1, 0, -1):
        score, tie = scores[end], ties[end]
        scores[end], ties[end] = scores[0], ties[0]
        scores[0], ties[0] = -np.inf, NO_TIE
        offer(scores[:end], ties[:end], score, tie)


@kernel
def _select(
    start: int,
    stop: int,
    entries: tuple[Array, ...],
    is_dense: bool,
    hidden: tuple[Array, ...],
    order: Array,
    place: Array,
    best: Array,
    ties: Array,
) -> None:
    offsets, all_columns, all_values = entries
    hidden_offsets, hidden_columns = hidden
    taken_in = np.full(len(place), -1, np.int32)  # the last row in which a column was ruled out
    for row in range(start, stop):
        for entry in range(hidden_offsets[row], hidden_offsets[row + 1]):
            taken_in[hidden_columns[entry]] = row
        heap, heap_ties = best[row], ties[row]
        values = all_values[offsets[row] : offsets[row + 1]]
        columns = all_columns if is_dense else all_columns[offsets[row] : offsets[row + 1]]
        floor = heap[0]
        for entry in range(len(values)):
            value = values[entry]
            if value < floor:
                continue
            column = columns[entry]
            if place[column] >= 0 and taken_in[column] != row:
                offer(
                    heap,
                    heap_ties,
                    np.float32(-np.inf) if np.isnan(value) else value,
                    place[column],
                )
                floor = heap[0]
        if not is_dense and floor <= 0:
            # Absent entries are zeros that rank after the stored ones; k of them are enough.
            for column in columns:
                taken_in[column] = row
            wanted = len(heap)
            for position in range(len(order)):
                if taken_in[order[position]] != row:
                    offer(heap, heap_ties, np.float32(0), np.int32(len(order) + position))
                    wanted -= 1
                    if not wanted:
                        break
        _sort(heap, heap_ties)
