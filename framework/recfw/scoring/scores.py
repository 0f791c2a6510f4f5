"""The three forms of a block of scores: dense, sparse, or a product that is not yet multiplied.

Every finite number is a score, zero and negative ones too. An item is unscored where a dense
block has NaN, where a sparse block has no entry, and where a sparse product has no term.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import eye_array, issparse

from recfw.data.arrays import Array, Sparse, csr_arrays
from recfw.errors import RecfwError
from recfw.runtime.memory import block_rows
from recfw.runtime.threads import in_parallel
from recfw.scoring import sparse_rows

PRODUCT_ROWS = 2**14  # queries in a block that is never dense; enough to amortize a search's setup


@dataclass(frozen=True, eq=False)
class Product:
    """Scores as `left @ right`, not yet multiplied.

    Top-k search and the scores of single pairs then skip most of the multiplication.

    Attributes:
        left: Queries by factors, as a NumPy array or a SciPy sparse matrix.
        right: Factors by items, dense if `left` is dense, and sparse if it is sparse.
        unscored: With dense factors, the indices of the items that have no score.
    """

    left: Any
    right: Any
    unscored: Array | None = None

    def __post_init__(self) -> None:
        # Kernels trust the factors' layout and shapes.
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
        """Queries by items."""
        return self.left.shape[0], self.right.shape[1]

    @property
    def is_sparse(self) -> bool:
        """Whether the factors are sparse."""
        return not isinstance(self.right, np.ndarray)

    def toarray(self) -> Array:
        """The float32 product, with NaN in the `unscored` columns."""
        if self.is_sparse:
            return _multiply(self, sparse_rows.multiply)
        block = (self.left @ self.right).astype(np.float32, copy=False)
        if self.unscored is not None:
            block[:, self.unscored] = np.nan
        return block


Scores: TypeAlias = Array | Sparse | Product


def dense(block: Scores) -> Array:
    """Any form as an array, for arithmetic: an entry that a sparse form lacks is zero."""
    return block if isinstance(block, np.ndarray) else block.toarray()


def dense_scores(block: Scores) -> Array:
    """Any form as a float32 array with NaN for every unscored item."""
    if is_sparse(block):
        return _multiply(as_sparse_product(block), sparse_rows.multiply_scores)
    return np.require(dense(block), np.float32, ["C", "W"])


def is_sparse(block: Scores) -> bool:
    return block.is_sparse if isinstance(block, Product) else issparse(block)


def as_sparse_product(block: Scores) -> Product:
    """A sparse matrix as the identity times itself, so that one kernel serves both sparse forms."""
    if isinstance(block, Product):
        return block
    return Product(eye_array(block.shape[0], dtype=np.float32, format="csr"), block)


def same_for_all(scores: Array, n_queries: int) -> Product:
    """The same row of item scores for every query."""
    return Product(np.ones((n_queries, 1), np.float32), scores[None])


def growing_blocks(
    score: Callable[[Array], Scores], n_rows: int, width: int
) -> Iterator[tuple[Array, Scores]]:
    """Yield consecutive row numbers and `score(rows)`, in blocks that fit the memory budget.

    A `Product` takes next to no memory, so after one the blocks grow.
    """
    start, step = 0, block_rows(width)
    while start < n_rows:
        scores = score(rows := np.arange(start, min(start + step, n_rows)))
        yield rows, scores
        start += step
        step = max(step, PRODUCT_ROWS) if isinstance(scores, Product) else block_rows(width)


def _multiply(product: Product, multiply: Callable[..., None]) -> Array:
    block = np.empty(product.shape, np.float32)
    in_parallel(multiply, len(block), csr_arrays(product.left), csr_arrays(product.right), block)
    return block
