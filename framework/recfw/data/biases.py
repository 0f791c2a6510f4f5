"""The baseline rating estimate, which the fallback and most rating models start from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recfw.data.arrays import Array, Sparse, rows_of, with_values
from recfw.data.queries import Pairs

ITERATIONS = 12  # of EM; the biases have settled by then
INITIAL_DAMPING = 5.0  # a usual fixed value, which EM only starts from


@dataclass
class Biases:
    """b_ui = mean + b_u + b_i, each bias a mean residual shrunk as sum / (count + damping).

    The dampings are the ratio of noise variance to bias variance, estimated from the ratings by
    expectation maximization, so they suit any scale and density without tuning.
    """

    mean: float
    item: Array
    user_damping: float

    @classmethod
    def fit(cls, ratings: Sparse) -> Self:
        """Fit on a matrix of users by items."""
        if not ratings.nnz:
            return cls(0.0, np.zeros(ratings.shape[1], np.float32), INITIAL_DAMPING)
        values = ratings.data.astype(np.float64)
        mean = float(values.mean())
        residuals = values - mean
        sides = rows_of(ratings.indptr).astype(np.intp), ratings.indices.astype(np.intp)
        counts = [
            np.bincount(side, minlength=n) for side, n in zip(sides, ratings.shape, strict=True)
        ]
        biases = [np.zeros(n) for n in ratings.shape]
        dampings = [INITIAL_DAMPING, INITIAL_DAMPING]
        for side in (1, 0) * ITERATIONS:
            count, old = counts[side], biases[side]
            precision = count + dampings[side]
            biases[side] = (
                np.bincount(sides[side], residuals, len(count)) + count * old
            ) / precision
            residuals -= (biases[side] - old)[sides[side]]
            fitted_dof = sum((n / (n + d)).sum() for n, d in zip(counts, dampings, strict=True))
            noise = np.square(residuals).sum() / max(ratings.nnz - fitted_dof, 1) + 1e-9
            bias_variance = np.mean((biases[side] ** 2 + noise / precision)[count > 0])
            dampings[side] = float(np.clip(noise / bias_variance, 0.5, 1000))
        return cls(mean, biases[1].astype(np.float32), dampings[0])

    def user(self, ratings: Sparse) -> Array:
        """The bias of each row's user, who need not have been in the training set."""
        deviations = with_values(ratings, ratings.data - self.mean - self.item[ratings.indices])
        return deviations.sum(axis=1) / (np.diff(ratings.indptr) + self.user_damping)

    def residuals(self, ratings: Sparse) -> Sparse:
        """The ratings less their baseline estimates."""
        user = np.repeat(self.user(ratings), np.diff(ratings.indptr))
        return with_values(ratings, ratings.data - self.mean - user - self.item[ratings.indices])

    def predict(self, ratings: Sparse, pairs: Pairs) -> Array:
        """The baseline estimate of each pair. An item outside the catalog (-1) has no bias."""
        item = np.where(pairs.item >= 0, self.item[pairs.item], 0)
        return self.mean + self.user(ratings)[pairs.query] + item
