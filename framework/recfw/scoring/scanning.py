"""The best entries of dense blocks, sparse blocks and sparse products, a row at a time."""

from typing import NamedTuple

import numpy as np

from recfw.data.arrays import Array, csr_parts
from recfw.runtime.kernels import in_parallel, kernel
from recfw.scoring.heap import heap_push, heap_push_all, sort_heap
from recfw.scoring.scores import ABSENT, ABSENT_BITS, Product, Scores, multiply_row

SPARSE_BELOW = 0.08  # products per column, under which it pays to note the columns that they reach


class Search(NamedTuple):
    """What may be listed, and the heaps to fill. A column's place is its position in `order`, or
    -1, and each row has `hidden` columns of its own."""

    order: Array
    places: Array
    hidden_offsets: Array
    hidden: Array
    best: Array
    ties: Array


def scan(scores: Scores, search: Search) -> None:
    if isinstance(scores, Product):
        factors = csr_parts(scores.left), csr_parts(scores.right)
        in_parallel(_scan_products, scores.shape[0], *factors, search, offsets=factors[0][0])
    elif isinstance(scores, np.ndarray):
        in_parallel(_scan_dense, len(scores), np.require(scores, np.float32, ["C", "W"]), search)
    else:
        in_parallel(_scan_sparse, scores.shape[0], csr_parts(scores), search)


@kernel
def push_row(row: int, values: Array, columns: Array, places: Array, search: Search) -> None:
    """`places` is the thread's own copy, in which the row's hidden columns are struck out."""
    hidden = search.hidden[search.hidden_offsets[row] : search.hidden_offsets[row + 1]]
    for column in hidden:
        places[np.uint32(column)] = -1
    heap_push_all(search.best[row], search.ties[row], values, columns, places)
    for column in hidden:
        places[np.uint32(column)] = search.places[np.uint32(column)]


@kernel
def _offer_absent(row: int, stored: Array, places: Array, search: Search) -> None:
    """Absent entries are zeros that rank after the stored ones; a heap's worth is enough."""
    heap, ties, order = search.best[row], search.ties[row], search.order
    if heap[0] > 0:
        return
    hidden = search.hidden[search.hidden_offsets[row] : search.hidden_offsets[row + 1]]
    for columns in (stored, hidden):
        for column in columns:
            places[column] = -1
    wanted, position = len(heap), 0
    while wanted and position < len(order):
        if places[order[position]] >= 0:
            heap_push(heap, ties, np.float32(0), np.int32(len(order) + position))
            wanted -= 1
        position += 1
    for columns in (stored, hidden):
        for column in columns:
            places[column] = search.places[column]


@kernel
def _scan_dense(start: int, stop: int, block: Array, search: Search) -> None:
    places, everything = search.places.copy(), np.arange(block.shape[1], dtype=np.int32)
    for row in range(start, stop):
        push_row(row, block[row], everything, places, search)
        sort_heap(search.best[row], search.ties[row])


@kernel
def _scan_sparse(start: int, stop: int, block: tuple[Array, ...], search: Search) -> None:
    (offsets, columns, values), places = block, search.places.copy()
    for row in range(start, stop):
        stored = columns[offsets[row] : offsets[row + 1]]
        push_row(row, values[offsets[row] : offsets[row + 1]], stored, places, search)
        _offer_absent(row, stored, places, search)
        sort_heap(search.best[row], search.ties[row])


@kernel
def _scan_products(
    start: int, stop: int, left: tuple[Array, ...], right: tuple[Array, ...], search: Search
) -> None:
    (left_offsets, left_columns, left_values), (offsets, columns, values) = left, right
    places, width = search.places.copy(), len(search.places)
    everything, reached = np.arange(width, dtype=np.int32), np.empty(width, np.int32)
    sums, whole_row = np.full(width, ABSENT), np.empty(width, np.float32)
    for row in range(start, stop):
        first, last, work = left_offsets[row], left_offsets[row + 1], 0
        for shared in left_columns[first:last]:
            work += offsets[shared + 1] - offsets[shared]
        if work >= SPARSE_BELOW * width:
            multiply_row(row, left, right, whole_row)
            push_row(row, whole_row, everything, places, search)
        else:
            count, bits = 0, sums.view(np.int32)
            for entry in range(first, last):
                shared, x = left_columns[entry], left_values[entry]
                for other in range(np.uint64(offsets[shared]), np.uint64(offsets[shared + 1])):
                    reached[np.uint64(count)] = columns[other]
                    column = np.uint32(columns[other])
                    count += bits[column] == ABSENT_BITS
                    sums[column] += x * values[other] + np.float32(0)  # which is never -0.0
            for at in range(count):
                column = np.uint32(reached[at])
                whole_row[at], sums[column] = sums[column], ABSENT
            push_row(row, whole_row[:count], reached[:count], places, search)
            _offer_absent(row, reached[:count], places, search)
        sort_heap(search.best[row], search.ties[row])
