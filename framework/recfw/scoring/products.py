"""Matrix products that plugins share."""

from collections.abc import Callable
from functools import partial

import numpy as np

from recfw.data.arrays import Array, Sparse, csr_arrays, rows_of, with_values
from recfw.data.queries import Pairs
from recfw.runtime.kernels import kernel
from recfw.runtime.threads import in_parallel
from recfw.scoring.scores import Product


def dot_products(right: Array | Sparse) -> Callable[[Array | Sparse], Product]:
    """A function that gives `left @ right.T`, for any number of `left`s."""
    return partial(Product, right=right.T if isinstance(right, np.ndarray) else right.T.tocsr())


def times_dense(left: Sparse, right: Array) -> Array:
    """`left @ right` on every core."""
    product = np.zeros((left.shape[0], right.shape[1]), np.float32)
    right = np.require(right, np.float32, ["C", "W"])
    in_parallel(_add_rows, len(product), csr_arrays(left), right, product, offsets=left.indptr)
    return product


@kernel
def _add_rows(start: int, stop: int, left: tuple[Array, ...], right: Array, product: Array) -> None:
    offsets, columns, values = left
    for row in range(start, stop):
        sums, first, last = product[row], offsets[row], offsets[row + 1]
        whole = last - (last - first) % 4
        for at in range(first, whole, 4):  # four at a time, which spares loads and stores of sums
            a, b = right[columns[at]], right[columns[at + 1]]
            c, d = right[columns[at + 2]], right[columns[at + 3]]
            w, x, y, z = values[at], values[at + 1], values[at + 2], values[at + 3]
            for f in range(len(sums)):
                sums[f] = sums[f] + w * a[f] + x * b[f] + y * c[f] + z * d[f]
        for at in range(whole, last):
            x, a = values[at], right[columns[at]]
            for f in range(len(sums)):
                sums[f] += x * a[f]


def contributions(
    histories: Sparse, pairs: Pairs, weight: Callable[[Array, Array], Array]
) -> Sparse:
    """`explain` for a model that scores item i as the sum of history[j] * weight(j, i).

    Returns pairs by items: the term of each history item j.
    """
    rows = histories[pairs.query]
    if not rows.nnz:
        return rows
    return with_values(rows, rows.data * weight(rows.indices, pairs.item[rows_of(rows.indptr)]))
