"""Kernels that multiply one row of a sparse matrix by a sparse matrix.

Matrices arrive as `csr_arrays`. Indices are cast to unsigned, which spares numba its check for
negative ones. A row is summed in a dense buffer, in which NaN marks a column without a term.
"""

from typing import TypeAlias

import numpy as np

from recfw.data.arrays import Array
from recfw.runtime.kernels import kernel

Csr: TypeAlias = tuple[Array, ...]
SHORT_ROW_DENSITY = 0.3  # terms per column; measured, as where the two ways cost the same


@kernel
def sum_row(row: int, left: Csr, right: Csr, sums: Array) -> None:
    """Add this row of the product to `sums`."""
    (left_offsets, left_columns, left_values), (offsets, columns, values) = left, right
    for entry in range(left_offsets[row], left_offsets[row + 1]):
        inner, x = left_columns[entry], left_values[entry]
        for other in range(np.uint64(offsets[inner]), np.uint64(offsets[inner + 1])):
            column = np.uint32(columns[other])
            old = sums[column]
            sums[column] = (old if old == old else np.float32(0)) + x * values[other]


@kernel
def sum_short_row(row: int, left: Csr, right: Csr, sums: Array, reached: Array) -> int:
    """Like `sum_row`, and lists the columns that have a term in `reached`. Returns their number."""
    (left_offsets, left_columns, left_values), (offsets, columns, values) = left, right
    count = 0
    for entry in range(left_offsets[row], left_offsets[row + 1]):
        inner, x = left_columns[entry], left_values[entry]
        for other in range(np.uint64(offsets[inner]), np.uint64(offsets[inner + 1])):
            column = np.uint32(columns[other])
            old, reached[np.uint64(count)] = sums[column], columns[other]
            count += old != old
            sums[column] = (old if old == old else np.float32(0)) + x * values[other]
    return count


@kernel
def is_short(row: int, left: Csr, right: Csr, width: int) -> bool:
    """Whether listing the columns that a row reaches costs less than a pass over all columns."""
    terms, offsets = 0, right[0]
    for inner in left[1][left[0][row] : left[0][row + 1]]:
        terms += offsets[inner + 1] - offsets[inner]
    return terms < SHORT_ROW_DENSITY * width


@kernel
def multiply(start: int, stop: int, left: Csr, right: Csr, product: Array) -> None:
    """Write these rows of the dense product, with zero where there is no term."""
    (left_offsets, left_columns, left_values), (offsets, columns, values) = left, right
    for row in range(start, stop):
        sums = product[row]
        sums[:] = 0
        for entry in range(left_offsets[row], left_offsets[row + 1]):
            inner, x = left_columns[entry], left_values[entry]
            for other in range(np.uint64(offsets[inner]), np.uint64(offsets[inner + 1])):
                sums[np.uint32(columns[other])] += x * values[other]


@kernel
def multiply_scores(start: int, stop: int, left: Csr, right: Csr, product: Array) -> None:
    """Write these rows of the dense product, with NaN where there is no term."""
    for row in range(start, stop):
        product[row] = np.nan
        sum_row(row, left, right, product[row])
