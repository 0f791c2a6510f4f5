"""Which rankers `auto` tries, and the work that each takes.

Work is estimated from the data's shape alone, so that a choice never depends on the clock. A unit
is about a second on two cores.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recfw import Context, Dataset, RecfwError, registry
from recfw.errors import warn

LEAST_EPOCHS = 4
MOST_USERS_TO_COMPARE = 50_000


@dataclass(frozen=True)
class Entry:
    name: str
    work: float  # of one fit and one validation
    options: dict[str, Any] = field(default_factory=dict)


def candidate_models(data: Dataset, context: Context, budget: float) -> Iterator[Entry]:
    """The rankers that suit the goal and the data, the likeliest to help first."""
    known = _ratings(data, budget) if context.goal == "rating" else _lists(data, context, budget)
    others = [Entry(p.name, 0.0) for p in registry().all("ranker") if p.package != "recfw"]
    for entry in (*known, *others):
        try:
            kind = registry().get(entry.name).load()
            data.require(getattr(kind, "needs", ()), entry.name)
        except RecfwError as error:  # a missing extra or column
            if entry in others and error.__cause__:
                warn(str(error))
            continue
        suits = hasattr(kind, "predict") or context.goal != "rating"
        if suits and not getattr(kind, "wraps", False):
            own = kind.work(data) if hasattr(kind, "work") else len(data) / 1e6
            yield entry if entry.work else Entry(entry.name, max(own, 0.1))


def stand_in(data: Dataset) -> str:
    """The ranker for the job that is not the goal. `user-knn` is quadratic in the users."""
    return "user-knn" if len(data.active_users) <= MOST_USERS_TO_COMPARE else "item-knn"


def _ratings(data: Dataset, budget: float) -> list[Entry]:
    events, by_user, by_item = _sizes(data)
    sweep = 0.012 + events / 6e6 + sum(data.shape) / 4e5
    return [
        *_scaled("bayes-fm", sweep, 0.4 * budget, int(3 * budget), least=20),
        Entry("item-knn", 0.1 + by_user / 1e9 + events / 2e6),
        Entry("user-knn", 0.1 + by_item / 1e9 + events / 2e6),
        Entry("content-knn", 0.2 + events / 1e6),
    ]


def _lists(data: Dataset, context: Context, budget: float) -> list[Entry]:
    events, by_user, by_item = _sizes(data)
    users, items = len(data.active_users), len(data.active_items)
    base = 0.05 + events / 4e6 + min(users, 8000) * items / 4e8
    in_order = context.goal == "next"
    epoch = 0.3 + events * 1.2e-5 + events * items / 4e9 * (items > 6000)
    entries = [
        Entry("transitions", base + events / 2e6) if in_order else None,
        Entry("ease", base + min(items, 15_000) ** 3 / 1.2e11) if items < 25_000 else None,
        Entry("rp3beta", base + by_user / 2e9 + items / 3e4),
        Entry("buy-again", base) if context.repeats else None,
        Entry("trending", base) if not in_order else None,
        Entry("user-knn", base + by_item / 2e9 + min(users, 8000) * users / 4e8),
        Entry("item-knn", base + by_user / 2e9 + items / 3e4),
        *(_scaled("lstm", epoch, 0.35 * budget, 20, LEAST_EPOCHS) if in_order else []),
        *(_scaled("sasrec", epoch, 0.12 * budget, 20, 3 * LEAST_EPOCHS) if in_order else []),
        Entry("ials", base + events / 1.5e6 + (users + items) / 5e4),
        Entry("ramf", base + events / 2.5e5) if not in_order else None,
        Entry("content-knn", 2 * base),
    ]
    return [entry for entry in entries if entry]


def _scaled(name: str, epoch: float, work: float, most: int, least: int) -> list[Entry]:
    """With as many epochs as the work allows, or not at all if those are too few."""
    epochs = min(int(work / epoch), most)
    return [Entry(name, epoch * epochs, {"epochs": epochs})] if epochs >= least else []


def _sizes(data: Dataset) -> tuple[float, float, float]:
    """Events, pairs of items that share a user, and pairs of users that share an item."""
    by_user, by_item = np.diff(data.seen.indptr).astype(float), data.popularity.astype(float)
    return len(data), float(by_user @ by_user), float(by_item @ by_item)
