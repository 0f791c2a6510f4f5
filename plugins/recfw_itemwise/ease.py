import sys
from dataclasses import dataclass
from functools import partial

import numpy as np

from recfw import Array, Context, Dataset, Queries, RecfwError, Sparse, option
from recfw.toolkit import (
    confidence,
    gpu_for,
    in_parallel,
    kernel,
    scaled_rows,
    squared_norms,
)
from recfw_itemwise.solving import solve_positive
from recfw_itemwise.table import WeightTable, table_work

TILE = 64  # two such squares of float32 fit the L1 cache


@dataclass
class Ease(WeightTable):
    """A history x scores x B, where B = I - P / diag(P) and P inverts X'X + penalty (Steck 2019).

    The penalty is in units of the mean of diag(X'X), and larger where items have few users. Heavy
    users are discounted, and popular items can be penalized more, as dropout would (Steck 2020).
    `beta` scales B_ij by (n_i / n_j)^beta, n being popularity (Park et al. 2025). With repeats,
    the diagonal is free: B = I - P penalty.
    """

    regularization: float | None = option(
        None,
        "The penalty, over the mean item's weight; none to suit its users",
        least=1e-3,
        tune=(0.2, 50),
    )
    dropout: float = option(
        0.3, "The further penalty, over each item's own weight", least=0, tune=(0.02, 5)
    )
    discount: float = option(
        0.25, "A user with n items counts n ** -discount", least=0, tune=(0.02, 0.6)
    )
    beta: float = option(0.0, "How much popular targets are held back", least=0, tune=(0.0, 0.4))
    published: bool = option(
        False,
        "The 2019 model, in which `regularization` is lambda and `dropout`, `discount`, `beta` "
        "and `items` have no say",
    )

    def __post_init__(self) -> None:
        if self.published:
            self.dropout = self.discount = self.beta = 0.0
            self.items = sys.maxsize

    def histories(self, queries: Queries) -> Sparse:
        return queries.seen if self.published else super().histories(queries)

    @staticmethod
    def work(data: Dataset) -> float:
        return table_work(data)

    def fit(self, data: Dataset, context: Context) -> None:
        self.resolve_weighting(context)
        whole = data.population
        by_item = data.blocks.map(partial(_by_item, self.published, self.half_life_, self.discount))
        own = by_item.sum(squared_norms)
        usual = float(np.clip(90 / whole.popularity[whole.active_items].mean(), 2, 10))
        unit = 1 if self.published and self.regularization else own[whole.active_items].mean()
        penalty = self.dropout * own + (self.regularization or usual) * unit
        is_free = context.lists_history and not self.published
        # B is I - P times a scale for each target. Without repeats that is 1 / diag(P), which is
        # known only at the end, so until then the pruning goes by an estimate.
        scale = penalty if is_free else own + penalty
        correction = np.ones(data.n_items, np.float32)

        def solver(items: Array, count: int, gram: Array) -> Array:
            sources = items[:count]
            np.fill_diagonal(gram, (own + penalty)[items])
            if count == len(items):
                weights = _inverse(gram)
            else:
                weights = solve_positive(gram, np.eye(len(items), count, dtype=np.float32)).T
            weights *= -scale[items]
            if not is_free:
                correction[sources] = -1 / weights.diagonal()
            np.fill_diagonal(weights, (1 + weights.diagonal()) * is_free)
            return weights

        self.solve(data, [by_item], solver, 1)
        popularity = whole.popularity.clip(1) ** self.beta
        self.rescale(popularity, correction / popularity)


def _by_item(is_binary: bool, half_life: float, discount: float, data: Dataset) -> Sparse:
    rows = data.seen if is_binary else confidence(data, half_life)
    return scaled_rows(rows, np.diff(rows.indptr).clip(1) ** -discount).T.tocsr()


def _inverse(gram: Array) -> Array:
    """In the place of `gram`."""
    if device := gpu_for(len(gram) ** 3):
        import torch

        lower, failed = torch.linalg.cholesky_ex(torch.from_numpy(gram).to(device))
        if not failed:  # otherwise the CPU gives the result or the error
            return torch.from_numpy(gram).copy_(torch.cholesky_inverse(lower)).numpy()
    from scipy.linalg import lapack

    # The transpose is the same matrix in LAPACK's order, so both steps work in place.
    factor, failed = lapack.spotrf(gram.T, overwrite_a=True, clean=False)
    if failed:
        raise RecfwError("EASE's system cannot be solved; raise ease.regularization.")
    inverse = lapack.spotri(factor, overwrite_c=True)[0].T
    in_parallel(_mirror, -(-len(inverse) // TILE), inverse)
    return inverse


@kernel
def _mirror(start: int, stop: int, matrix: Array) -> None:
    """Copies the lower triangle into the upper one, in tiles that fit the cache."""
    for top in range(start * TILE, stop * TILE, TILE):
        for left in range(0, top + 1, TILE):
            for row in range(top, min(top + TILE, len(matrix))):
                for column in range(left, min(left + TILE, row + 1)):
                    matrix[column, row] = matrix[row, column]
