from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recfw import Context, Dataset, Queries, Scores
from recfw.toolkit import same_for_all


@dataclass
class Popular:
    """Scores an item by the number of users who have an event with it."""

    learns_in_blocks: ClassVar = True

    def fit(self, data: Dataset, context: Context) -> None:
        self.counts_ = data.population.popularity.astype(np.float32)

    def score(self, queries: Queries) -> Scores:
        return same_for_all(self.counts_, len(queries))
