"""Dot products between rows, whether they are sparse or dense."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from recfw.data.arrays import ABSENT, Array, Scores, Sparse, rows_of, with_values
from recfw.data.queries import Pairs
from recfw.toolkit.kernels import in_parallel, kernel

Rows = TypeVar("Rows", Array, Sparse)
SPARSE_BELOW = 0.02  # products per cell; SciPy's sparse product is slower from about there


def squared_norms(rows: Array | Sparse) -> Array:
    if isinstance(rows, np.ndarray):
        return np.einsum("ij,ij->i", rows, rows)
    return with_values(rows, rows.data**2).sum(axis=1)


def scaled_rows(rows: Rows, factors: Array) -> Rows:
    if isinstance(rows, np.ndarray):
        return (rows * factors[:, None]).astype(np.float32, copy=False)
    return with_values(
        rows, rows.data * np.repeat(factors.astype(np.float32), np.diff(rows.indptr))
    )


def unit_rows(rows: Rows) -> Rows:
    """Each row at length one. A row of zeros stays one."""
    lengths = np.sqrt(squared_norms(rows))
    return scaled_rows(rows, 1 / np.where(lengths > 0, lengths, 1))


def dot_products(right: Array | Sparse) -> Callable[[Array | Sparse], Scores]:
    """A function that gives `left @ right.T`, for any number of `left`s."""
    if isinstance(right, np.ndarray):
        return lambda left: left @ right.T
    return partial(times_sparse, right=right.T.tocsr())


def times_sparse(left: Sparse, right: Sparse) -> Scores:
    """`left @ right`: sparse if few of its entries can be filled, and otherwise dense."""
    shape = left.shape[0], right.shape[1]
    if np.diff(right.indptr)[left.indices].sum() < SPARSE_BELOW * shape[0] * shape[1]:
        return left @ right
    block = np.empty(shape, np.float32)
    in_parallel(_multiply, len(block), parts_of(left), parts_of(right), block)
    return block


def parts_of(matrix: Sparse) -> tuple[Array, Array, Array]:
    """Offsets, columns and values in fixed types, so that a kernel is compiled only once."""
    return (
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float32, copy=False),
    )


@kernel
def _multiply(
    start: int, stop: int, left: tuple[Array, ...], right: tuple[Array, ...], block: Array
) -> None:
    left_offsets, left_columns, left_values = left
    offsets, columns, values = right
    for row in range(start, stop):
        sums = block[row]
        sums[:] = ABSENT
        for entry in range(left_offsets[row], left_offsets[row + 1]):
            shared, x = left_columns[entry], left_values[entry]
            # Unsigned indices spare numba its check for negative ones.
            for other in range(np.uint64(offsets[shared]), np.uint64(offsets[shared + 1])):
                sums[np.uint32(columns[other])] += x * values[other]


def times_dense(left: Sparse, right: Array) -> Array:
    """`left @ right` on every core."""
    product = np.zeros((left.shape[0], right.shape[1]), np.float32)
    in_parallel(
        _add_rows, len(product), parts_of(left), np.require(right, np.float32, ["C", "W"]), product
    )
    return product


@kernel
def _add_rows(start: int, stop: int, left: tuple[Array, ...], right: Array, product: Array) -> None:
    offsets, columns, values = left
    for row in range(start, stop):
        sums = product[row]
        for entry in range(offsets[row], offsets[row + 1]):
            x, added = values[entry], right[columns[entry]]
            for column in range(len(sums)):
                sums[column] += x * added[column]


def shares(histories: Sparse, pairs: Pairs, weight: Callable[[Array, Array], Array]) -> Sparse:
    """For a model that adds up history[j] * weight(j, i): each j's term, for each pair's i."""
    rows = histories[pairs.query]
    if not rows.nnz:
        return rows
    return with_values(rows, rows.data * weight(rows.indices, pairs.item[rows_of(rows.indptr)]))
