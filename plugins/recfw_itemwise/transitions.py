from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import eye_array, vstack

from recfw import Array, Context, Dataset, Pairs, Product, Queries, Scores, Sparse, option
from recfw.toolkit import (
    as_sparse,
    blocks,
    contributions,
    decay,
    neighbor_table_serving_work,
    pair_matrix,
    round_for_saving,
    scaled_rows,
    summed_rows,
    top_k,
    with_values,
)
from recfw_itemwise.history import HistoryWeighting

# The reach, fading and backward weight. Without times, the order of a file says less.
ORDERED, LOOSE = (8, 0.7, 0.5), (20, 0.45, 0.95)


@dataclass
class Transitions(HistoryWeighting):
    """Counts how often one item follows another, a step of distance d counting d ** -fading.

    Steps backward count too, at a lower weight. Each item passes a total of one to its targets,
    and with repeats a bonus to itself.
    """

    reach: int | None = option(
        None, "The farthest step that counts; none to suit the data", least=1, tune=(2, 20)
    )
    fading: float | None = option(
        None,
        "How fast a step's weight falls with distance; none likewise",
        least=0,
        tune=(0.2, 1.9),
    )
    backward: float | None = option(
        None, "The weight of a step backward; none likewise", least=0, tune=(0.11, 1)
    )
    beta: float = option(0.2, "How much popular targets are held back", least=0, tune=(0.07, 0.6))
    bonus: float = option(
        0.3, "With repeats, what an item passes to itself", least=0, tune=(0.01, 3), when="repeats"
    )
    neighbors: int = option(200, "Targets kept for each item", least=1)

    serving_work = staticmethod(neighbor_table_serving_work)

    def fit(self, data: Dataset, context: Context) -> None:
        self.resolve_weighting(context)
        is_ordered = context.goal == "next" or "timestamp" in data.events
        given, usual = (self.reach, self.fading, self.backward), ORDERED if is_ordered else LOOSE
        reach, fading, backward = (u if g is None else g for g, u in zip(given, usual, strict=True))
        whole = data.population
        counts = data.blocks.map(partial(_steps, self.half_life_, int(reach), fading, backward))
        strongest = partial(_strongest, whole.popularity, self.beta, self.neighbors)
        tables, sums = zip(*summed_rows(counts).results(strongest), strict=True)
        kept, totals = vstack(tables, "csr"), np.concatenate(sums)
        # An item seen only once or twice is weak evidence, so it passes on less.
        self.weights_ = Sparse(
            scaled_rows(kept, 1 / (totals + np.median(totals[whole.active_items]) / 2 + 1e-9))
        )
        if context.lists_history:
            self.weights_ = self.weights_ + self.bonus * eye_array(data.n_items, dtype=np.float32)
        round_for_saving(self.weights_.data)

    def score(self, queries: Queries) -> Scores:
        return Product(self.histories(queries), self.weights_)

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        return contributions(self.histories(queries), pairs, lambda j, i: self.weights_[j, i])


def _steps(half_life: float, reach: int, fading: float, backward: float, data: Dataset) -> Sparse:
    """Items by items: the summed weights of the steps from one to the other."""
    histories, shape = data.queries(), (data.n_items, data.n_items)
    item, recent = histories.item, decay(histories, half_life)
    counts = Sparse(shape, dtype=np.float32)
    for distance in range(1, reach + 1):
        first = np.flatnonzero(histories.steps_back >= distance)
        first = first[item[first] != item[first + distance]]
        counts += pair_matrix(
            item[first], item[first + distance], recent[first] * distance**-fading, shape
        )
    return (counts + backward * counts.T).tocsr()


def _strongest(popularity: Array, beta: float, count: int, steps: Sparse) -> tuple[Sparse, Array]:
    """Each row's largest weights once popular targets are held back, and the sum of all."""
    steps = with_values(steps, steps.data * popularity[steps.indices] ** -beta)
    tops = (top_k(steps[rows], count) for rows in blocks(steps.shape[0], count))
    return as_sparse(tops, steps.shape[1]).sorted_indices(), steps.sum(axis=1)
