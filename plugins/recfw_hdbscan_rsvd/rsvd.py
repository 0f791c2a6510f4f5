from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from recfw import Array, Context, Dataset, Events, Queries, Sparse, option
from recfw.toolkit import log_counts, randomized_svd, rename_keys, require_memory, times_dense


@dataclass
class Rsvd:
    """Users as rows of U S, where X = U S V' is a truncated SVD. A new row x folds in as x V.

    By default X holds each rating's residual after the global biases, in units of their spread,
    plus `presence` for having rated at all: the first tells taste, and the second what is read.
    The paper factorizes raw ratings and keeps U alone, which `values` and `whiten` restore.
    """

    rank: int = option(256, "Components to keep", least=1, tune=(8, 512))
    presence: float = option(
        0.5, "Weight of having an event, beside its residual", least=0, tune=(0.1, 2)
    )
    values: Literal["residuals", "raw"] = option("residuals", "residuals, or raw ratings")
    whiten: bool = option(False, "Give every component the same weight: U instead of U S")
    iterations: int = option(1, "Power iterations; more sharpen the last components", least=0)
    items: int = option(
        30_000, "Most items to use; the rarest say least about who is alike", least=1
    )

    learns_in_blocks: ClassVar = True
    thread_safe: ClassVar = True
    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        rename_keys(state, spread_="residual_std_")

    def fit(self, data: Dataset, context: Context) -> None:
        whole = context.whole
        self.biases_ = whole.biases if whole.has_ratings and self.values == "residuals" else None
        count = min(self.items, len(data.population.active_items))
        self.items_ = np.sort(data.population.popular_first[:count])
        self.residual_std_ = 1.0
        if self.biases_ and data.ratings.nnz:
            self.residual_std_ = float(self.biases_.residuals(data.ratings).data.std()) or 1.0
        rows = data.blocks.map(lambda block: self._rows(block)[block.active_users])
        rank = min(self.rank, *(shape := (data.n_active_users, len(self.items_))))
        require_memory(10 * rank * sum(shape), f"An SVD of rank {rank:,}", "lower rsvd.rank")
        self.singular_values_, self.components_ = randomized_svd(
            rows, rank, self.iterations, context.seed
        )

    def reduce(self, queries: Queries) -> Array:
        vectors = times_dense(self._rows(queries), self.components_)
        return vectors / self.singular_values_ if self.whiten else vectors

    def _rows(self, queries: Events) -> Sparse:
        rows = queries.matrix
        if self.biases_:
            rows = (
                self.biases_.residuals(queries.ratings) / self.residual_std_
                + self.presence * queries.seen
            )
        elif self.values == "residuals":
            rows = log_counts(queries)
        return rows[:, self.items_].astype(np.float32)
