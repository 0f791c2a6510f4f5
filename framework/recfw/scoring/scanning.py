"""Top-k search in dense blocks, sparse blocks and sparse products, one row at a time."""

from typing import NamedTuple

import numpy as np

from recfw.data.arrays import Array, csr_arrays
from recfw.runtime.kernels import kernel
from recfw.runtime.threads import in_parallel
from recfw.scoring.keys import EMPTY, LAST, key_of, pool_for, push_all
from recfw.scoring.scores import Product, Scores
from recfw.scoring.sparse_rows import Csr, is_short, sum_row, sum_short_row

Scratch = tuple[Array, Array]


class Search(NamedTuple):
    """The filters of a top-k search, and its results.

    Attributes:
        order: The columns that may be listed, in the order that breaks ties.
        position_of: Each column's position in `order`, or -1.
        excluded_offsets: With `excluded`, the columns that each row must not list, as in CSR.
        keys: Rows by k: the best scores so far with their positions in `order`, as in `push_all`.
    """

    order: Array
    position_of: Array
    excluded_offsets: Array
    excluded: Array
    keys: Array


def scan(scores: Scores, search: Search) -> None:
    """Find the best keys from a dense block or either sparse form."""
    if isinstance(scores, Product):
        factors = csr_arrays(scores.left), csr_arrays(scores.right)
        in_parallel(_scan_product, scores.shape[0], *factors, search, offsets=factors[0][0])
    elif isinstance(scores, np.ndarray):
        in_parallel(_scan_dense, len(scores), np.require(scores, np.float32, ["C", "W"]), search)
    else:
        in_parallel(_scan_sparse, scores.shape[0], csr_arrays(scores), search)


@kernel
def scratch_for(search: Search) -> tuple[Array, Array]:
    """A thread's own copy of `position_of`, and its pool of contenders."""
    return search.position_of.copy(), pool_for(search.keys.shape[1])


@kernel
def push_row(row: int, values: Array, columns: Array, scratch: Scratch, search: Search) -> None:
    """Keep those of a row's scores that are among its best."""
    position_of, pool = scratch
    _mask(row, position_of, search, np.True_)
    push_all(search.keys[row], values, columns, position_of, pool)
    _mask(row, position_of, search, np.False_)


@kernel
def _mask(row: int, position_of: Array, search: Search, is_on: np.bool_) -> None:
    """Take a row's excluded columns out of `position_of`, or put them back."""
    for entry in range(search.excluded_offsets[row], search.excluded_offsets[row + 1]):
        column = np.uint32(search.excluded[entry])
        position_of[column] = -1 if is_on else search.position_of[column]


@kernel
def fill_rows(start: int, stop: int, search: Search) -> None:
    """Give any empty slots to unscored columns, in `order`."""
    position_of, order = search.position_of.copy(), search.order
    for row in range(start, stop):
        keys, slot = search.keys[row], 0
        if keys[0] != EMPTY:
            continue
        for key in keys:
            if key != EMPTY:
                position_of[order[LAST - (key & LAST)]] = -1
        _mask(row, position_of, search, np.True_)
        for position in range(len(order)):
            if slot == len(keys) or keys[slot] != EMPTY:
                break
            if position_of[order[position]] >= 0:
                keys[slot] = key_of(np.float32(-np.inf), np.int32(position))
                slot += 1
        _mask(row, position_of, search, np.False_)
        for key in keys:
            if key != EMPTY:
                position_of[order[LAST - (key & LAST)]] = LAST - (key & LAST)


@kernel
def _scan_dense(start: int, stop: int, block: Array, search: Search) -> None:
    scratch, columns = scratch_for(search), np.arange(block.shape[1], dtype=np.int32)
    for row in range(start, stop):
        push_row(row, block[row], columns, scratch, search)


@kernel
def _scan_sparse(start: int, stop: int, block: Csr, search: Search) -> None:
    (offsets, columns, values), scratch = block, scratch_for(search)
    for row in range(start, stop):
        first, last = offsets[row], offsets[row + 1]
        push_row(row, values[first:last], columns[first:last], scratch, search)


@kernel
def _scan_product(start: int, stop: int, left: Csr, right: Csr, search: Search) -> None:
    scratch, width = scratch_for(search), len(search.position_of)
    columns, reached = np.arange(width, dtype=np.int32), np.empty(width, np.int32)
    sums, values = np.full(width, np.nan, np.float32), np.empty(width, np.float32)
    for row in range(start, stop):
        if is_short(row, left, right, width):
            count = sum_short_row(row, left, right, sums, reached)
            for at in range(count):
                column = np.uint32(reached[at])
                values[at], sums[column] = sums[column], np.nan
            push_row(row, values[:count], reached[:count], scratch, search)
        else:
            sum_row(row, left, right, sums)
            push_row(row, sums, columns, scratch, search)
            sums[:] = np.nan
