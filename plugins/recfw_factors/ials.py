from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from recfw import (
    Array,
    Change,
    Context,
    Dataset,
    Events,
    Partitions,
    Product,
    Queries,
    Sparse,
    option,
)
from recfw.toolkit import (
    confidence,
    default_rank,
    half_life_option,
    mean_history,
    require_memory,
    resolve_half_life,
    root_density,
    round_for_saving,
    serial_blas,
)
from recfw_factors.alternating import Objective, step_items, step_users

FOLD_IN_STEPS = 25  # from zero, for a new history
FEW_PAIRS = 220  # over the pairs: the least penalty, since small data is soon overfitted
UPDATE_EPOCHS = 4  # from the earlier factors


@dataclass
class Ials:
    """Minimizes sum over seen pairs of w (p.q - 1)^2, plus `unseen` times the sum over all pairs of
    (p.q)^2, plus an L2 penalty that grows with a row's count (Hu et al. 2008; Rendle et al. 2022).

    Both sides are rotated so that the all-pairs term is diagonal. One preconditioned step with an
    exact line search per row then does nearly as well as a solve, for a fraction of the work.

    When `published`, their alpha is 1 / unseen and their lambda is regularization / unseen.
    """

    rank: int | None = option(None, "Factors; none to suit the catalog", least=1, tune=(16, 256))
    epochs: int = option(15, "Sweeps over both sides", least=1)
    unseen: float | None = option(
        None,
        "The weight of all pairs, beside 1 for a seen one; none to suit the density",
        least=1e-6,
        tune=(0.01, 1),
    )
    regularization: float | None = option(
        None,
        "The L2 penalty for each unit of a row's weight; none likewise",
        least=1e-6,
        tune=(0.0005, 0.05),
    )
    half_life: float | None = half_life_option()
    published: bool = option(
        False, "Hu et al.'s model: confidence 1 + count / unseen, and one penalty for all rows"
    )

    learns_in_blocks: ClassVar = True
    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        state |= {f"{name}_": options[name] for name in ("rank", "unseen", "regularization")}

    @staticmethod
    def work(data: Dataset) -> float:
        return default_rank(data, 64) / 64 * (len(data) / 1.5e6 + sum(data.shape) / 1e5)

    @staticmethod
    def serving_work(data: Dataset) -> float:
        return 0.005 + default_rank(data, 64) * data.n_items / 1e8

    def fit(self, data: Dataset, context: Context) -> None:
        whole = data.population
        # In a sparser matrix the unseen pairs would drown the seen ones, and shrink all to zero.
        self.unseen_ = self.unseen or min(1.5 * root_density(whole), 0.3)
        self.regularization_ = self.regularization or max(
            min(0.12 * root_density(whole), 0.01),
            min(FEW_PAIRS / int(whole.popularity.sum()), 0.05),
        )
        if self.published and not self.regularization:  # that of the mean user
            self.regularization_ *= mean_history(whole) + self.unseen_ * data.n_items
        self.rank_ = self.rank or default_rank(whole, 64)
        require_memory(
            12 * self.rank_ * sum(data.shape), f"{self.rank_:,} factors", "lower ials.rank"
        )
        self.half_life_ = resolve_half_life(self.half_life, context.whole)
        self.items_ = self._start(data, context)
        self._sweep(data, None, self.epochs, context)

    def update(self, data: Dataset, change: Change, context: Context) -> None:
        users, items = np.zeros((data.n_users, self.rank_), np.float32), self._start(data, context)
        users[change.users], items[change.items] = self.users_, self.items_
        self.items_ = items
        self._sweep(data, Partitions([users], in_memory=True), UPDATE_EPOCHS, context)

    def reduce(self, queries: Queries) -> Array:
        vectors = np.zeros((len(queries), self.rank_), np.float32)
        vectors[queries.user >= 0] = self.users_[queries.user[queries.user >= 0]]
        if len(new := np.flatnonzero(queries.user < 0)):
            rows = _counts(self.published, self.half_life_, queries.take(new)) / self.mean_weight_
            vectors[new] = self._objective.solve(
                rows, vectors[new], self.items_, self.spectrum_, FOLD_IN_STEPS
            )
        return vectors

    def score(self, queries: Queries) -> Product:
        return Product(self.reduce(queries), self.items_.T, self.unknown_)

    @property
    def _objective(self) -> Objective:
        return Objective(self.unseen_, self.regularization_, self.published)

    def _start(self, data: Dataset, context: Context) -> Array:
        items = np.random.default_rng(context.seed).standard_normal(
            (data.n_items, self.rank_), np.float32
        )
        is_known = data.population.popularity > 0
        return items * np.float32(0.1 / np.sqrt(self.rank_)) * is_known[:, None]

    def _sweep(
        self, data: Dataset, users: Partitions[Array] | None, epochs: int, context: Context
    ) -> None:
        """The users' factors stay with their blocks. Beyond memory, each is folded in to serve."""
        rows, rank = data.blocks.map(partial(_counts, self.published, self.half_life_)), self.rank_
        total, count = rows.sum(lambda part: (part.data.sum(dtype=float), part.nnz))
        self.mean_weight_ = mean = 1.0 if self.published else float(total / count)
        self.unknown_ = np.flatnonzero(data.population.popularity == 0)
        rows = rows.map(lambda part: part / mean)
        columns = rows.map(lambda part: part.T.tocsr())
        users = users or rows.map(lambda part: np.zeros((part.shape[0], rank), np.float32))
        with serial_blas():
            for epoch in range(epochs):
                context.progress(f"ials: epoch {epoch + 1} of {epochs}")
                users, self.items_, _ = step_users(self._objective, rows, users, self.items_)
                users, self.items_ = step_items(self._objective, columns, users, self.items_)
            users, self.items_, self.spectrum_ = step_users(
                self._objective, rows, users, self.items_
            )
        self.users_ = users.handles[0] if users.in_memory else np.zeros((0, rank), np.float32)
        for factors in (self.users_, self.items_):
            round_for_saving(factors)


def _counts(published: bool, half_life: float, events: Events) -> Sparse:
    if published:
        return events.seen if events.has_ratings else events.matrix
    return confidence(events, half_life)
