"""The baselines that a shop would try first: what sells now, and what this customer buys."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from recfw import Context, Dataset, Queries, Scores, Sparse
from recfw.toolkit import (
    decay,
    decayed_popularity,
    half_life_option,
    pair_matrix,
    rename_keys,
    resolve_half_life,
    same_for_all,
    steps_since,
    with_values,
)

TRENDING_SHARE = 1 / 25  # of the period: two weeks of a year
HALF_LIFE_EVENTS = 10  # without timestamps, age is counted in events, and this is the half-life


@dataclass
class Trending:
    """Popularity, with each user counting once per item and less the longer ago."""

    half_life: float | None = half_life_option()

    needs: ClassVar = ("timestamp",)
    learns_in_blocks: ClassVar = True
    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        rename_keys(state, heat_="recent_counts_")

    def fit(self, data: Dataset, context: Context) -> None:
        half_life = TRENDING_SHARE * data.days if self.half_life is None else self.half_life
        counts = data.blocks.sum(partial(decayed_popularity, half_life=half_life))
        self.recent_counts_ = counts.astype(np.float32)

    def score(self, queries: Queries) -> Scores:
        return same_for_all(self.recent_counts_, len(queries))


@dataclass
class BuyAgain:
    """The history's own items, by how often and how recently they occur. It needs `--repeats`."""

    half_life: float | None = half_life_option()

    learns_in_blocks: ClassVar = True

    def fit(self, data: Dataset, context: Context) -> None:
        self.half_life_ = resolve_half_life(self.half_life, context.whole)
        _note_need_of_repeats("buy-again", context)

    def score(self, queries: Queries) -> Sparse:
        weights = queries.weight * decay(queries, self.half_life_)
        if "timestamp" not in queries.events:
            weights = weights * np.exp2(-np.minimum(queries.steps_back / HALF_LIFE_EVENTS, 40))
        return pair_matrix(queries.row, queries.item, weights, queries.shape)


@dataclass
class RepeatLast:
    """The history's own items, newest first. It needs `--repeats`."""

    learns_in_blocks: ClassVar = True

    def fit(self, data: Dataset, context: Context) -> None:
        _note_need_of_repeats("repeat-last", context)

    def score(self, queries: Queries) -> Sparse:
        steps = steps_since(queries)
        return with_values(steps, 1 / steps.data)


def _note_need_of_repeats(name: str, context: Context) -> None:
    if not context.lists_history:
        context.notes.append(f"{name} lists only items already seen, so it needs --repeats.")
