"""Top-k search in dense blocks, sparse blocks and sparse products, one row at a time."""

from typing import NamedTuple

import numpy as np

from recfw.data.arrays import Array, csr_arrays
from recfw.runtime.kernels import kernel
from recfw.runtime.threads import in_parallel
from recfw.scoring.heap import EMPTY, heap_push_all, sort_heap
from recfw.scoring.scores import Product, Scores
from recfw.scoring.sparse_rows import Csr, is_short, sum_row, sum_short_row


class Search(NamedTuple):
    """The filters of a top-k search, and one heap per row for its results.

    Attributes:
        order: The columns that may be listed, in the order that breaks ties.
        position_of: Each column's position in `order`, or -1.
        excluded_offsets: With `excluded`, the columns that each row must not list, as in CSR.
        scores: Rows by k, the heaps' scores.
        positions: Rows by k, the heaps' positions in `order`.
    """

    order: Array
    position_of: Array
    excluded_offsets: Array
    excluded: Array
    scores: Array
    positions: Array


def scan(scores: Scores, search: Search) -> None:
    """Fill the heaps from a dense block or either sparse form."""
    if isinstance(scores, Product):
        factors = csr_arrays(scores.left), csr_arrays(scores.right)
        in_parallel(_scan_product, scores.shape[0], *factors, search, offsets=factors[0][0])
    elif isinstance(scores, np.ndarray):
        in_parallel(_scan_dense, len(scores), np.require(scores, np.float32, ["C", "W"]), search)
    else:
        in_parallel(_scan_sparse, scores.shape[0], csr_arrays(scores), search)


@kernel
def push_row(row: int, values: Array, columns: Array, position_of: Array, search: Search) -> None:
    """Push scores onto a row's heap. `position_of` is the thread's own copy, used as scratch."""
    _mask(row, position_of, search, np.True_)
    heap_push_all(search.scores[row], search.positions[row], values, columns, position_of)
    _mask(row, position_of, search, np.False_)


@kernel
def _mask(row: int, position_of: Array, search: Search, is_on: np.bool_) -> None:
    """Take a row's excluded columns out of `position_of`, or put them back."""
    for entry in range(search.excluded_offsets[row], search.excluded_offsets[row + 1]):
        column = np.uint32(search.excluded[entry])
        position_of[column] = -1 if is_on else search.position_of[column]


@kernel
def finish_row(row: int, position_of: Array, search: Search) -> None:
    """Sort a row's heap, and fill any empty slots with unscored columns, in `order`."""
    positions, order = search.positions[row], search.order
    sort_heap(search.scores[row], positions)
    if positions[-1] != EMPTY:
        return
    slot = 0
    while positions[slot] != EMPTY:
        position_of[order[positions[slot]]] = -1
        slot += 1
    _mask(row, position_of, search, np.True_)
    for position in range(len(order)):
        if slot == len(positions):
            break
        if position_of[order[position]] >= 0:
            positions[slot] = position
            slot += 1
    _mask(row, position_of, search, np.False_)
    for position in positions[:slot]:
        position_of[order[position]] = position


@kernel
def _scan_dense(start: int, stop: int, block: Array, search: Search) -> None:
    position_of, columns = search.position_of.copy(), np.arange(block.shape[1], dtype=np.int32)
    for row in range(start, stop):
        push_row(row, block[row], columns, position_of, search)
        finish_row(row, position_of, search)


@kernel
def _scan_sparse(start: int, stop: int, block: Csr, search: Search) -> None:
    (offsets, columns, values), position_of = block, search.position_of.copy()
    for row in range(start, stop):
        first, last = offsets[row], offsets[row + 1]
        push_row(row, values[first:last], columns[first:last], position_of, search)
        finish_row(row, position_of, search)


@kernel
def _scan_product(start: int, stop: int, left: Csr, right: Csr, search: Search) -> None:
    position_of, width = search.position_of.copy(), len(search.position_of)
    columns, reached = np.arange(width, dtype=np.int32), np.empty(width, np.int32)
    sums, values = np.full(width, np.nan, np.float32), np.empty(width, np.float32)
    for row in range(start, stop):
        if is_short(row, left, right, width):
            count = sum_short_row(row, left, right, sums, reached)
            for at in range(count):
                column = np.uint32(reached[at])
                values[at], sums[column] = sums[column], np.nan
            push_row(row, values[:count], reached[:count], position_of, search)
        else:
            sum_row(row, left, right, sums)
            push_row(row, sums, columns, position_of, search)
            sums[:] = np.nan
        finish_row(row, position_of, search)
