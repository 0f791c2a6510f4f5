"""Dot products between rows, whether they are sparse or dense."""

from collections.abc import Callable

import numpy as np

from recfw.data.arrays import Array, Sparse, with_values
from recfw.toolkit.kernels import in_parallel, kernel


def squared_norms(rows: Array | Sparse) -> Array:
    if isinstance(rows, np.ndarray):
        return np.einsum("ij,ij->i", rows, rows)
    return with_values(rows, rows.data**2).sum(axis=1)


def dot_products(right: Array | Sparse) -> Callable[[Array | Sparse], Array]:
    """A function that gives `left @ right.T` as a dense block, for any number of `left`s."""
    if isinstance(right, np.ndarray):
        return lambda left: left @ right.T
    columns = right.T.tocsr()

    def multiply(left: Sparse) -> Array:
        block = np.zeros((left.shape[0], right.shape[0]), np.float32)
        in_parallel(
            _multiply,
            len(block),
            (left.indptr, left.indices, left.data),
            (columns.indptr, columns.indices, columns.data),
            block,
        )
        return block

    return multiply


@kernel
def _multiply(
    start: int, stop: int, left: tuple[Array, ...], right: tuple[Array, ...], block: Array
) -> None:
    left_offsets, left_columns, left_values = left
    offsets, columns, values = right
    for row in range(start, stop):
        sums = block[row]
        for entry in range(left_offsets[row], left_offsets[row + 1]):
            shared, x = left_columns[entry], left_values[entry]
            # Unsigned indices spare numba its check for negative ones.
            for other in range(np.uint64(offsets[shared]), np.uint64(offsets[shared + 1])):
                sums[np.uint32(columns[other])] += x * values[other]


def times_dense(left: Sparse, right: Array) -> Array:
    """`left @ right` on every core."""
    product = np.zeros((left.shape[0], right.shape[1]), np.float32)
    parts = left.indptr, left.indices, left.data
    in_parallel(_add_rows, len(product), parts, np.require(right, np.float32, ["C", "W"]), product)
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
