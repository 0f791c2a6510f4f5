"""Validation for early stopping. It is the `Holdout` that everything else validates on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from recfw.data.dataset import Dataset
from recfw.data.queries import Queries
from recfw.evaluation.holdout import Holdout
from recfw.evaluation.metrics import objective_of
from recfw.evaluation.splits import goal_split
from recfw.plugins.registry import name_of
from recfw.roles.context import Context
from recfw.scoring.scores import Scores

MAX_USERS = 2_000  # enough to see a plateau, at a small share of an epoch's time
NDCG_CUTOFF = 100  # at 10, it is flat in the first epochs and too noisy in the last


@dataclass(frozen=True)
class EarlyStopping:
    """Holds out the events of some users, and measures a network on them after each epoch.

    Attributes:
        holdout: The validation data, or None if there is no early stopping.
        train: The events to train on until the final epoch, which takes in all of them.
    """

    holdout: Holdout | None
    train: Dataset

    @classmethod
    def of(cls, data: Dataset, context: Context, patience: int, ratings: bool = False) -> Self:
        """For a network that ranks items or, with `ratings`, one that estimates ratings."""
        if not patience:
            return cls(None, data)
        validation, goal = context.validation, context.goal
        if ratings != (goal == "rating"):  # this network does the job that is not the goal
            split = validation.split or data.test_split or goal_split(data, goal)
            validation, goal = (
                replace(validation, split=split, objective=None),
                "rating" if ratings else "top",
            )
        if name_of((objective := objective_of(validation, goal)).evaluator) == "ndcg":
            validation = replace(
                validation, objective=(objective.evaluator, max(objective.k, NDCG_CUTOFF))
            )
        users = min(MAX_USERS, max(len(data.active_users) // 3, 1))
        holdout = Holdout.of(
            data, replace(context, goal=goal, validation=validation), max_users=users
        )
        return cls(holdout, holdout.train if holdout else data)

    def validator(self, ranker_of: Callable[[Any], Any]) -> Callable[[Any], float] | None:
        """The `validate` argument of `train`. `ranker_of(network)` scores with its present
        weights."""
        if (holdout := self.holdout) is None:
            return None
        return lambda network: holdout.measure(ranker_of(network)).score


class Scorer(NamedTuple):
    """A ranker that is nothing but a `score` function, for `EarlyStopping.validator`."""

    score: Callable[[Queries], Scores]
