from dataclasses import dataclass

import numpy as np

from recfw import Array, Context, Dataset, Queries


@dataclass
class Popular:
    """Scores an item by the number of users who have an event with it."""

    def fit(self, data: Dataset, context: Context) -> None:
        self.counts_ = data.popularity.astype(np.float32)

    def score(self, queries: Queries) -> Array:
        return np.tile(self.counts_, (len(queries), 1))
