from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recfw import Array, Context, Dataset, Pairs, Product, Queries, Sparse, option
from recfw.toolkit import (
    contributions,
    in_parallel,
    neighbor_table_serving_work,
    pair_matrix,
    vector_kernel,
)
from recfw_itemwise.neighborhoods import moments, sparse_weights
from recfw_itemwise.table import DENSE_ITEMS, table_work

MAX_SWEEPS = 30
THRESHOLD_DECAY = 0.5  # in each sweep, from a column's largest gradient down to l1


@dataclass
class Slim:
    """Each item as a sparse, non-negative combination of the others (Ning and Karypis 2011).

    On the binary matrix X, column w of the weights minimizes |x - X w|^2 / 2 + l2 |w|^2 / 2 +
    l1 |w|, by coordinate descent. A wide catalog is solved in neighborhoods, as in their fsSLIM.
    """

    l1: float | None = option(
        None, "The L1 penalty; none to suit the data", least=0, tune=(0.1, 20)
    )
    l2: float | None = option(None, "The L2 penalty; none likewise", least=0, tune=(5, 2000))
    tolerance: float = option(0.002, "The least change of a weight that is worth a step", least=0)
    items: int = option(DENSE_ITEMS, "Most items that are solved as one problem", least=1)
    neighbors: int = option(200, "Beyond that, the most weights for each item", least=1)

    learns_in_blocks: ClassVar = True

    work = staticmethod(table_work)
    serving_work = staticmethod(neighbor_table_serving_work)

    def fit(self, data: Dataset, context: Context) -> None:
        sides = [data.blocks.map(lambda block: block.seen.T.tocsr())]
        items = data.population.active_items
        users = data.population.popularity[items].mean()
        l1 = np.float32(0.02 * users if self.l1 is None else self.l1)
        l2 = np.float32(2 * users if self.l2 is None else self.l2)

        def solver(items: Array, count: int, gram: Array) -> Array:
            weights = np.zeros((count, len(items)), np.float32)
            in_parallel(_descend, count, gram, l1, l2, float(self.tolerance), weights, least=8)
            return weights

        if len(items) > self.items:
            by_target = sparse_weights(sides, solver, self.neighbors)
        else:
            weights = solver(items, len(items), *moments(sides, items))
            target, source = np.nonzero(weights)
            shape = data.n_items, data.n_items
            by_target = pair_matrix(items[target], items[source], weights[target, source], shape)
        self.weights_ = by_target.T.tocsr()

    def score(self, queries: Queries) -> Product:
        return Product(queries.seen, self.weights_)

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        return contributions(queries.seen, pairs, lambda j, i: self.weights_[j, i])


@vector_kernel
def _descend(
    start: int,
    stop: int,
    gram: Array,
    l1: np.float32,
    l2: np.float32,
    tolerance: float,
    weights: Array,
) -> None:
    """Strong items enter first, so that most of the weak ones never need to."""
    diagonal = np.diag(gram) + l2
    for target in range(start, stop):
        w, gradient = weights[target], gram[target].copy()
        gradient[target] = -np.inf
        threshold = gradient.max()
        for _ in range(MAX_SWEEPS):
            threshold, has_moved = max(THRESHOLD_DECAY * threshold, l1), False
            for source in range(len(w)):
                if (w[source] > 0) | (gradient[source] > threshold):
                    step = (gradient[source] - l1 - l2 * w[source]) / diagonal[source]
                    step, row = max(step, -w[source]), gram[source]
                    if abs(step) > tolerance:
                        w[source], has_moved = w[source] + step, True
                        for other in range(len(w)):
                            gradient[other] -= step * row[other]
            if not has_moved and threshold <= l1:
                break
