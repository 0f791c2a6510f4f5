from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from recfw import Array, Context, Dataset, Pairs, Queries
from recfw.toolkit import blocks


@dataclass
class Random:
    """Random scores, and ratings drawn from a normal distribution fitted to the training ones.

    The draws follow from the seed and the history, so a query gets the same ones in any batch.
    """

    def fit(self, data: Dataset, context: Context) -> None:
        self.seed_ = context.seed
        self.mean_ = data.mean_rating
        self.deviation_ = float(data.ratings.data.std()) if data.ratings.nnz else 0.0

    def score(self, queries: Queries) -> Array:
        scores = np.empty(queries.shape, np.float32)
        for row, seed in zip(scores, queries.seeds(self.seed_), strict=True):
            np.random.default_rng(seed).random(dtype=np.float32, out=row)
        return scores

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        ratings = np.empty(len(pairs))
        for rows in blocks(len(queries), queries.n_items):
            positions, own = pairs.within(rows)
            ratings[positions] = ndtri(self.score(queries.take(rows))[own.query, own.item])
        return self.mean_ + self.deviation_ * ratings
