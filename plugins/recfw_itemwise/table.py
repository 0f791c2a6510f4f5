"""What the models share that solve for a table of weights: dense if it is small, or else sparse."""

from dataclasses import dataclass

import numpy as np

from recfw import Array, Dataset, Pairs, Product, Queries, Scores, Sparse, option
from recfw.toolkit import (
    contributions,
    mean_history,
    neighbor_table_serving_work,
    neighbor_table_work,
    require_memory,
    round_for_saving,
    scaled_rows,
    times_dense,
)
from recfw_itemwise.history import HistoryWeighting
from recfw_itemwise.neighborhoods import Sides, Solver, moments, sparse_weights

DENSE_ITEMS = 6_000  # 144 MB, and about as fast to fit as a sparse table


@dataclass
class WeightTable(HistoryWeighting):
    items: int = option(
        DENSE_ITEMS, "Most items for an exact, dense table; beyond, it is sparse", least=1
    )
    neighbors: int = option(150, "In a sparse table, the weights kept for each item", least=1)

    @staticmethod
    def serving_work(data: Dataset) -> float:
        if (count := len(data.active_items)) > DENSE_ITEMS:
            return neighbor_table_serving_work(data)
        return count * (mean_history(data) + 30) / 8e6

    def solve(self, data: Dataset, sides: Sides, solver: Solver, tables: int) -> None:
        """Fit the weights. The solver holds up to this many dense `tables` at once."""
        self.items_ = data.population.active_items
        if (count := len(self.items_)) > self.items:
            weights = sparse_weights(sides, solver, self.neighbors)
            round_for_saving(weights.data)
            self.weights_: Array | Sparse = weights
            return
        require_memory(
            5 * tables * count**2, f"A table of {count:,} items", "lower the option `items`"
        )
        self.weights_ = np.ascontiguousarray(
            solver(self.items_, count, *moments(sides, self.items_))
        )

    def rescale(self, sources: Array, targets: Array) -> None:
        """Multiply each weight by a factor for its source and one for its target."""
        if isinstance(self.weights_, np.ndarray):
            self.weights_ *= sources[self.items_, None].astype(np.float32)
            self.weights_ *= targets[self.items_].astype(np.float32)
        else:
            self.weights_ = scaled_rows(self.weights_, sources)
            self.weights_.data *= targets[self.weights_.indices]
            round_for_saving(self.weights_.data)

    def score(self, queries: Queries) -> Scores:
        if not isinstance(self.weights_, np.ndarray):
            return Product(self.histories(queries), self.weights_)
        if len(self.items_) == queries.n_items:
            return times_dense(self.histories(queries), self.weights_)
        scores = np.full(queries.shape, np.nan, np.float32)
        scores[:, self.items_] = times_dense(self.histories(queries)[:, self.items_], self.weights_)
        return scores

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        place = np.arange(queries.n_items)
        if isinstance(self.weights_, np.ndarray):
            place[:], place[self.items_] = -1, np.arange(len(self.items_))
        return contributions(
            self.histories(queries),
            pairs,
            lambda j, i: self.weights_[place[j], place[i]] * (place[j] >= 0) * (place[i] >= 0),
        )


def table_work(data: Dataset) -> float:
    """The seconds for a table whose solver costs about one Cholesky factorization."""
    count = len(data.active_items)
    if count <= DENSE_ITEMS:
        return neighbor_table_work(data) + count**3 / 1.2e11
    return neighbor_table_work(data) + count * (1 / 1.5e4 + len(data) / 2e10)
