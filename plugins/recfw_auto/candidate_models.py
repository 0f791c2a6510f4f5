"""Which rankers `auto` tries, and the work that each takes.

Work is estimated from the data's shape alone, so that a choice never depends on the clock. A unit
is about a second on two cores, and the divisors below are rough throughputs on such a machine.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recfw import Capabilities, Context, Dataset, RecfwError, registry
from recfw.errors import warn
from recfw.toolkit import openmp_conflict

MIN_EPOCHS = 4  # with fewer, a network is no better than the cheap models
MAX_USER_KNN_USERS = 50_000  # its time grows with their square


@dataclass(frozen=True)
class CandidateModel:
    name: str
    work: float  # of one fit and one validation
    options: dict[str, Any] = field(default_factory=dict)


def candidate_models(data: Dataset, context: Context, budget: float) -> Iterator[CandidateModel]:
    """The rankers that suit the goal and the data, the likeliest to help first."""
    known = (
        _rating_models(data, budget)
        if context.goal == "rating"
        else _ranking_models(data, context, budget)
    )
    others = [CandidateModel(p.name, 0.0) for p in registry().all("ranker") if p.package != "recfw"]
    for model in (*known, *others):
        try:
            kind = registry().get(model.name).load()
            data.require(Capabilities(kind).needs, model.name)
        except RecfwError as error:  # a missing extra or column
            if model in others and error.__cause__:
                warn(str(error))
            continue
        offered = Capabilities(kind)
        if (offered.predict or context.goal != "rating") and not offered.wraps:
            work = offered.work(data) if offered.work else len(data) / 1e6
            yield model if model.work else CandidateModel(model.name, max(work, 0.1))


def secondary_ranker(data: Dataset) -> str:
    """The ranker for the job that is not the goal. `user-knn` is quadratic in the users."""
    return "user-knn" if len(data.active_users) <= MAX_USER_KNN_USERS else "item-knn"


def _rating_models(data: Dataset, budget: float) -> list[CandidateModel]:
    events, item_pairs, user_pairs = _sizes(data)
    sweep = 0.012 + events / 6e6 + sum(data.shape) / 4e5
    return [
        *_within_budget("bayes-fm", sweep, 0.4 * budget, int(3 * budget), min_epochs=20),
        CandidateModel("item-knn", 0.1 + item_pairs / 1e9 + events / 2e6),
        CandidateModel("user-knn", 0.1 + user_pairs / 1e9 + events / 2e6),
        CandidateModel("content-knn", 0.2 + events / 1e6),
    ]


def _ranking_models(data: Dataset, context: Context, budget: float) -> list[CandidateModel]:
    events, item_pairs, user_pairs = _sizes(data)
    users, items = len(data.active_users), len(data.active_items)
    base = 0.05 + events / 4e6 + min(users, 8000) * items / 4e8
    in_order = context.goal == "next"
    neural = in_order and _torch_is_safe(context)
    epoch = 0.3 + events * 1.2e-5 + events * items / 4e9 * (items > 6000)
    models = [
        CandidateModel("transitions", base + events / 2e6) if in_order else None,
        CandidateModel("ease", base + min(items, 15_000) ** 3 / 1.2e11) if items < 25_000 else None,
        CandidateModel("rp3beta", base + item_pairs / 2e9 + items / 3e4),
        CandidateModel("buy-again", base) if context.lists_history else None,
        CandidateModel("trending", base) if not in_order else None,
        CandidateModel("user-knn", base + user_pairs / 2e9 + min(users, 8000) * users / 4e8),
        CandidateModel("item-knn", base + item_pairs / 2e9 + items / 3e4),
        *(_within_budget("lstm", epoch, 0.35 * budget, 20, MIN_EPOCHS) if neural else []),
        *(_within_budget("sasrec", epoch, 0.12 * budget, 20, 3 * MIN_EPOCHS) if neural else []),
        CandidateModel("ials", base + events / 1.5e6 + (users + items) / 5e4),
        CandidateModel("ramf", base + events / 2.5e5) if not in_order else None,
        CandidateModel("content-knn", 2 * base),
    ]
    return [model for model in models if model]


def _torch_is_safe(context: Context) -> bool:
    """Whether torch may be used. On an OpenMP conflict, XGBoost is kept, since reranking adds
    more."""
    if other := openmp_conflict("torch", planned=[] if "torch" in sys.modules else ["xgboost"]):
        context.notes.append(
            f"auto leaves out neural models: on macOS, torch can crash beside {other}."
        )
    return not other


def _within_budget(
    name: str, epoch: float, work: float, max_epochs: int, min_epochs: int
) -> list[CandidateModel]:
    """With as many epochs as the work allows, or not at all if those are too few."""
    epochs = min(int(work / epoch), max_epochs)
    return (
        [CandidateModel(name, epoch * epochs, {"epochs": epochs})] if epochs >= min_epochs else []
    )


def _sizes(data: Dataset) -> tuple[float, float, float]:
    """Events, pairs of items that share a user, and pairs of users that share an item."""
    per_user, per_item = np.diff(data.seen.indptr).astype(float), data.popularity.astype(float)
    return len(data), float(per_user @ per_user), float(per_item @ per_item)
