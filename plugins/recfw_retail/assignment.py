"""Who is in which segment, today and at any earlier moment."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from recfw import Array, Capabilities, Dataset, Queries, Segmenter
from recfw.toolkit import Sales, wording_of
from recfw_customers import lifecycle
from recfw_customers.forecaster import Forecaster
from recfw_customers.history import History, day_of
from recfw_retail.customers import buyers_of
from recfw_retail.naming import in_order, names_of

NOT_YET = -2  # the label of someone whose first purchase is still to come


# For a block's sales, a function from a moment, or None for today, to a label for each user.
Labeler = Callable[[Sales], Callable[[np.datetime64 | None], Array]]


@dataclass(frozen=True)
class Assignment:
    """The `labeler` uses one model for all times, so that the labels line up. `names` are in the
    order to show, and any `ranks` are lower for the more active segments."""

    labeler: Labeler
    names: dict[int, str]
    advice: dict[str, str] = field(default_factory=dict)
    meanings: dict[str, str] = field(default_factory=dict)
    ranks: dict[str, float] = field(default_factory=dict)

    @classmethod
    def by_lifecycle(
        cls, data: Dataset, history_of: Callable[[Sales], History], forecaster: Forecaster
    ) -> Self:
        def labels(history: History, n_users: int, moment: np.datetime64 | None) -> Array:
            found = np.full(n_users, NOT_YET)
            if len(past := history if moment is None else history.until(day_of(moment) - 1)):
                found[past.users] = lifecycle.segments_of(past, forecaster.predict(past))
            return found

        return cls(
            lambda sales: partial(labels, history_of(sales), sales.data.n_users),
            dict(enumerate(lifecycle.NAMES)),
            {segment.name: segment.advice for segment in lifecycle.SEGMENTS},
            lifecycle.meanings(wording_of(data), forecaster.horizon),
            {segment.name: segment.rank for segment in lifecycle.SEGMENTS},
        )

    @classmethod
    def by_segmenter(
        cls, data: Dataset, segmenter: Segmenter, memory: float | None
    ) -> tuple[Self, Array]:
        """With the segmenter's own names, or else with numbers; and the labels of these users."""
        buyers = only_buyers(data)
        labels = np.full(data.n_users, NOT_YET)
        recent = recent_events(buyers, buyers.end, memory)
        labels[buyers.active_users] = recent.map_users(segmenter.assign, buyers.active_users)
        names = {label: f"segment {label + 1}" for label in range(labels.max() + 1)}
        names |= dict(enumerate(Capabilities(segmenter).segment_names)) | {-1: "unassigned"}
        known = None if data.is_sample else labels

        def labels_at(block: Dataset, moment: np.datetime64 | None) -> Array:
            if moment is None and known is not None:
                return known
            return _snapshot(block, segmenter, moment, memory)

        return cls(lambda sales: partial(labels_at, sales.data), names), labels

    def named_after_archetypes(self, customers: pl.DataFrame, allowed: Collection[str]) -> Self:
        """`customers` has the `label` and the facts of each."""
        named = names_of(customers, customers["label"].to_numpy(), allowed)
        names = {label: named[label][0] for label in in_order(named)}
        others = {label: name for label, name in self.names.items() if label not in names}
        return replace(self, names=names | others, advice=dict(named.values()))


def only_buyers(data: Dataset) -> Dataset:
    buyers = buyers_of(data, data.has_purchases)
    return data.of_users(buyers) if len(buyers) < data.n_active_users else data


def recent_events(data: Dataset, moment: np.datetime64, memory: float | None) -> Dataset:
    if memory is None:
        return data
    return data.take(data.timestamp >= moment - np.timedelta64(round(memory * 86_400), "s"))


def _snapshot(
    data: Dataset, segmenter: Segmenter, moment: np.datetime64 | None, memory: float | None
) -> Array:
    past, moment = (data, data.end) if moment is None else (data.before(moment), moment)
    labels = np.full(data.n_users, NOT_YET)
    buyers = buyers_of(past, data.has_purchases)
    labels[buyers] = -1
    past = recent_events(past, moment, memory)

    def assign(queries: Queries) -> Array:
        then = np.full(len(queries), moment)
        return segmenter.assign(replace(queries.as_newcomers(), as_of=then))

    if len(users := np.intersect1d(buyers, past.active_users, assume_unique=True)):
        labels[users] = past.map_users(assign, users)
    return labels
