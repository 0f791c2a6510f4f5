"""Similarities over the entries that two sparse rows both have."""

from collections.abc import Callable

import numpy as np

from recfw import Array, Sparse
from recfw.toolkit import csr_arrays, in_parallel, kernel

COSINE, PEARSON, MSD = range(3)
FLAT = 1e-9  # a variance this small, relative to the squares, is rounding


def against(right: Sparse, formula: int, shrinkage: float) -> Callable[[Sparse], Array]:
    """A function from rows to their similarities, each times n / (n + shrinkage) for n shared."""
    columns = csr_arrays(right.T.tocsr())

    def compare(left: Sparse) -> Array:
        block = np.empty((left.shape[0], right.shape[0]), np.float32)
        in_parallel(
            _compare,
            len(block),
            csr_arrays(left),
            columns,
            formula,
            float(shrinkage),
            block,
        )
        return block

    return compare


@kernel
def _compare(
    start: int,
    stop: int,
    left: tuple[Array, ...],
    right: tuple[Array, ...],
    formula: int,
    shrinkage: float,
    block: Array,
) -> None:
    left_offsets, left_columns, left_values = left
    offsets, columns, values = right
    sums = np.zeros(block.shape[1] * 6)
    for row in range(start, stop):
        for entry in range(left_offsets[row], left_offsets[row + 1]):
            shared, x = left_columns[entry], np.float64(left_values[entry])
            for other in range(np.uint64(offsets[shared]), np.uint64(offsets[shared + 1])):
                at, y = np.uint64(columns[other]) * np.uint64(6), np.float64(values[other])
                sums[at] += 1
                sums[at + np.uint64(1)] += x
                sums[at + np.uint64(2)] += y
                sums[at + np.uint64(3)] += x * x
                sums[at + np.uint64(4)] += y * y
                sums[at + np.uint64(5)] += x * y
        for column in range(block.shape[1]):
            n, x, y, xx, yy, xy = sums[6 * column : 6 * column + 6]
            if n == 0:
                similarity = 0.0
            elif formula == MSD:
                similarity = n / (n + xx + yy - 2 * xy)
            elif formula == COSINE:
                similarity = xy / np.sqrt(xx * yy) if xx * yy > 0 else 0.0
            elif n * xx - x * x > FLAT * n * xx and n * yy - y * y > FLAT * n * yy:
                similarity = (n * xy - x * y) / np.sqrt((n * xx - x * x) * (n * yy - y * y))
            else:
                similarity = 0.0
            block[row, column] = similarity * n / (n + shrinkage) if n else 0
        sums[:] = 0
