"""Names for the array types, and the index arithmetic that events and queries share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = csr_array
# Queries by items, float32. NaN is "no opinion"; an entry that a sparse block lacks is zero.
Scores: TypeAlias = Array | Sparse
# A dense block that stands in for a sparse one starts from this. It is equal to zero, and yet an
# entry that nothing was added to can still be told apart, and left to the fallback.
ABSENT = np.float32(-0.0)


def pair_matrix(rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> Sparse:
    """A float32 matrix that adds up repeated pairs. A zero value stays a stored entry."""
    order = stable_order(rows * np.int64(shape[1]) + columns)  # far faster than SciPy's own sort
    rows, columns, values = rows[order], columns[order], values[order]
    indices = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
    return csr_array((values.astype(np.float32, copy=False), indices), shape=shape)


def with_values(matrix: Sparse, values: Array) -> Sparse:
    """The same stored entries holding other values."""
    parts = values.astype(np.float32, copy=False), matrix.indices, matrix.indptr
    return csr_array(parts, shape=matrix.shape)


def offsets_of(lengths: Array) -> Array:
    """Where each of several consecutive runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def rows_of(offsets: Array) -> Array:
    """The run that each element belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def is_absent(scores: Array) -> Array:
    return (scores == 0) & np.signbit(scores)


def dense(block: Scores) -> Array:
    return block if isinstance(block, np.ndarray) else block.toarray()


def stable_order(keys: Array) -> Array:
    """A stable argsort of integers.

    Where a key and its position fit in 64 bits together, one plain sort of those does it, and
    NumPy's vectorized sort is several times faster than any argsort.
    """
    if not len(keys):
        return np.empty(0, np.int64)
    packed = keys.astype(np.int64) - int(keys.min())
    bits = len(keys).bit_length()
    if int(packed.max()).bit_length() + bits > 63:
        packed //= max(np.gcd.reduce(packed), 1)  # times in microseconds are often whole seconds
    if int(packed.max()).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed <<= bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed
