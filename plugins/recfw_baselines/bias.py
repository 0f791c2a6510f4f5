from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recfw import Array, Context, Dataset, Pairs, Queries, Scores
from recfw.toolkit import same_for_all


@dataclass
class Bias:
    """Estimates mean + b_u + b_i, and lists the items with the highest b_i."""

    needs: ClassVar = ("rating",)

    def fit(self, data: Dataset, context: Context) -> None:
        self.biases_ = data.biases

    def score(self, queries: Queries) -> Scores:
        return same_for_all(np.float32(self.biases_.mean) + self.biases_.item, len(queries))

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        return self.biases_.predict(queries.ratings, pairs)
