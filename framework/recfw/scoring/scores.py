"""The three forms of a block of scores: dense, sparse, or a product that is not yet multiplied."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import issparse

from recfw.data.arrays import Array, Sparse, csr_parts
from recfw.errors import RecfwError
from recfw.runtime.kernels import in_parallel, kernel
from recfw.runtime.memory import block_rows

# A dense block that stands in for a sparse one starts from this. It is equal to zero, and yet an
# entry that nothing was added to can still be told apart, and left to the fallback.
ABSENT = np.float32(-0.0)
ABSENT_BITS = ABSENT.view(np.int32)
PRODUCT_ROWS = 2**14


@dataclass(frozen=True, eq=False)
class Product:
    """`left @ right`, both dense or both sparse. The best of each row are found without ever
    holding the whole block, so a large catalog costs far less than its size.

    Between dense factors, `unscored` may list the columns about which there is no opinion.
    """

    left: Any
    right: Any
    unscored: Array | None = None

    def __post_init__(self) -> None:
        """Kernels trust the factors' layout and shapes."""
        shapes = np.shape(self.left), np.shape(self.right)
        if not len(shapes[0]) == len(shapes[1]) == 2 or shapes[0][1] != shapes[1][0]:
            raise RecfwError(f"A Product cannot multiply the shapes {shapes[0]} and {shapes[1]}.")
        sparse = issparse(self.left)
        if sparse != issparse(self.right) or (sparse and self.unscored is not None):
            raise RecfwError(
                "A Product takes two dense factors, or two sparse ones and no `unscored`; "
                "otherwise return left @ right itself."
            )
        for side in ("left", "right"):
            factor = getattr(self, side)
            object.__setattr__(self, side, factor.tocsr() if sparse else np.asarray(factor))

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[1]

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.right, np.ndarray)

    def toarray(self) -> Array:
        if self.is_sparse:
            block = np.empty(self.shape, np.float32)
            in_parallel(_multiply, len(block), csr_parts(self.left), csr_parts(self.right), block)
            return block
        block = (self.left @ self.right).astype(np.float32, copy=False)
        if self.unscored is not None:
            block[:, self.unscored] = np.nan
        return block


# Queries by items, float32. NaN is "no opinion"; an entry that a sparse block lacks is zero.
Scores: TypeAlias = Array | Sparse | Product


def dense(block: Scores) -> Array:
    return block if isinstance(block, np.ndarray) else block.toarray()


def marked_dense(block: Scores) -> Array:
    """Like `dense`, with `ABSENT` where a sparse block has no entry."""
    if isinstance(block, np.ndarray | Product):
        return np.require(dense(block), np.float32, ["C", "W"])
    marked, entries = np.full(block.shape, ABSENT), block.tocoo()
    marked[entries.coords] = entries.data
    return marked


def is_absent(scores: Array) -> Array:
    return (scores == 0) & np.signbit(scores)


def same_for_all(scores: Array, n_queries: int) -> Product:
    """The same row of scores for every query."""
    return Product(np.ones((n_queries, 1), np.float32), scores[None])


def growing_blocks(
    answer: Callable[[Array], Scores], n_rows: int, width: int
) -> Iterator[tuple[Array, Scores]]:
    """Row numbers and their scores, for `top_k`. Once these prove to be products, which take no
    memory, it asks for many rows at a time."""
    start, step = 0, block_rows(width)
    while start < n_rows:
        scores = answer(rows := np.arange(start, min(start + step, n_rows)))
        yield rows, scores
        start += step
        step = max(step, PRODUCT_ROWS) if isinstance(scores, Product) else block_rows(width)


@kernel
def multiply_row(row: int, left: tuple[Array, ...], right: tuple[Array, ...], sums: Array) -> None:
    left_offsets, left_columns, left_values = left
    offsets, columns, values = right
    sums[:] = ABSENT
    for entry in range(left_offsets[row], left_offsets[row + 1]):
        shared, x = left_columns[entry], left_values[entry]
        # Unsigned indices spare numba its check for negative ones.
        for other in range(np.uint64(offsets[shared]), np.uint64(offsets[shared + 1])):
            sums[np.uint32(columns[other])] += x * values[other]


@kernel
def _multiply(
    start: int, stop: int, left: tuple[Array, ...], right: tuple[Array, ...], block: Array
) -> None:
    for row in range(start, stop):
        multiply_row(row, left, right, block[row])
