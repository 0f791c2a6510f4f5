from dataclasses import dataclass

import numpy as np

from recfw import Array, Context, Dataset, Pairs, Product, Queries, RecfwError, Sparse, option
from recfw.toolkit import (
    confidence,
    contributions,
    gpu_for,
    in_parallel,
    kernel,
    require_memory,
    scaled_rows,
    times_dense,
)
from recfw_itemwise.history import HistoryWeighting

TILE = 64  # two such squares of float32 fit the L1 cache


@dataclass
class Ease(HistoryWeighting):
    """A history x scores x B, where B = I - P / diag(P) and P inverts X'X + penalty (Steck 2019).

    The penalty is in units of the mean of diag(X'X), so one value suits any size of data. Heavy
    users are discounted, and popular items can be penalized more, as dropout would (Steck 2020).
    """

    regularization: float = option(
        2.0, "The penalty, over the mean item's weight", least=1e-3, tune=(0.2, 50)
    )
    dropout: float = option(
        0.3, "The further penalty, over each item's own weight", least=0, tune=(0.02, 5)
    )
    discount: float = option(
        0.25, "A user with n items counts n ** -discount", least=0, tune=(0.02, 0.6)
    )
    items: int = option(15_000, "Most items to model; the least popular get the fallback", least=1)

    def fit(self, data: Dataset, context: Context) -> None:
        self.resolve_weighting(context)
        self.items_ = np.sort(data.popular_first[: min(self.items, len(data.active_items))])
        count = len(self.items_)
        require_memory(5 * count**2, f"EASE over {count:,} items", "lower ease.items")
        if left_out := len(data.active_items) - count:
            context.notes.append(
                f"ease leaves the {left_out:,} least popular items to the fallback."
            )
        rows = confidence(data, self.half_life_)
        rows = scaled_rows(rows, np.diff(rows.indptr).clip(1) ** -self.discount)[:, self.items_]
        gram = Product(rows.T.tocsr(), rows).toarray()
        diagonal = gram.diagonal()
        np.fill_diagonal(
            gram, diagonal * (1 + self.dropout) + self.regularization * diagonal.mean()
        )
        self.weights_ = _inverse(gram)
        scales = -1 / self.weights_.diagonal()
        in_parallel(_finish, -(-count // TILE), self.weights_, scales)

    def score(self, queries: Queries) -> Array:
        if len(self.items_) == queries.n_items:
            return times_dense(self.histories(queries), self.weights_)
        scores = np.full(queries.shape, np.nan, np.float32)
        scores[:, self.items_] = times_dense(self.histories(queries)[:, self.items_], self.weights_)
        return scores

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        place = np.full(queries.n_items, -1)
        place[self.items_] = np.arange(len(self.items_))
        return contributions(
            self.histories(queries),
            pairs,
            lambda j, i: self.weights_[place[j], place[i]] * (place[j] >= 0) * (place[i] >= 0),
        )


def _inverse(gram: Array) -> Array:
    """At least its lower triangle, in the place of `gram`."""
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
    return lapack.spotri(factor, overwrite_c=True)[0].T


@kernel
def _finish(start: int, stop: int, matrix: Array, scales: Array) -> None:
    """Turns the lower triangle of P into all of B, in tiles that fit the cache."""
    for top in range(start * TILE, stop * TILE, TILE):
        for left in range(0, top + 1, TILE):
            for row in range(top, min(top + TILE, len(matrix))):
                for column in range(left, min(left + TILE, row + 1)):
                    value = matrix[row, column] * np.float32(row != column)
                    matrix[row, column] = value * scales[column]
                    matrix[column, row] = value * scales[row]
