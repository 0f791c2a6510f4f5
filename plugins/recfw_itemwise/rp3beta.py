from dataclasses import dataclass
from functools import partial

from recfw import Context, Dataset, Pairs, Product, Queries, Scores, Sparse, option
from recfw.toolkit import (
    confidence,
    contributions,
    neighbor_table_serving_work,
    neighbor_table_work,
    root_density,
    round_for_saving,
    scaled_rows,
    top_k_products,
    with_values,
)
from recfw_itemwise.history import HistoryWeighting


@dataclass
class Rp3Beta(HistoryWeighting):
    """The chance of walking from an item to one of its users and on to another item, with each
    step raised to `alpha`, over the target's popularity raised to `beta` (Paudel et al. 2017)."""

    alpha: float | None = option(
        None, "The power of each step's chance; none to suit the density", least=0, tune=(0.2, 1.5)
    )
    beta: float | None = option(
        None, "How much popular targets are held back; none likewise", least=0, tune=(0.09, 0.8)
    )
    neighbors: int = option(200, "Targets kept for each item", least=1, tune=(20, 1000))

    work = staticmethod(neighbor_table_work)
    serving_work = staticmethod(neighbor_table_serving_work)

    def fit(self, data: Dataset, context: Context) -> None:
        self.resolve_weighting(context)
        # On sparse data, the chances of rare items are mostly noise.
        density = root_density(data.population)
        alpha = min(0.25 + 12 * density, 0.8) if self.alpha is None else self.alpha
        beta = min(0.02 + 4 * density, 0.4) if self.beta is None else self.beta
        users = data.blocks.map(partial(confidence, half_life=self.half_life_))
        popularity = users.sum(lambda rows: rows.sum(axis=0)).clip(1e-9)

        def to_users(rows: Sparse) -> Sparse:
            chances = scaled_rows(rows.T.tocsr(), 1 / popularity)
            return with_values(chances, chances.data**alpha)

        def to_items(rows: Sparse) -> Sparse:
            chances = scaled_rows(rows, 1 / rows.sum(axis=1).clip(1e-9))
            return with_values(chances, chances.data**alpha * popularity[rows.indices] ** -beta)

        self.weights_ = top_k_products(
            users.map(to_users), users.map(to_items), self.neighbors, context.lists_history
        )
        round_for_saving(self.weights_.data)

    def score(self, queries: Queries) -> Scores:
        return Product(self.histories(queries), self.weights_)

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        return contributions(self.histories(queries), pairs, lambda j, i: self.weights_[j, i])
