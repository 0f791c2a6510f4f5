"""What is measured: the lists and the rating estimates for test users."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from recfw.data.arrays import Array, rows_of
from recfw.data.dataset import Dataset
from recfw.data.queries import Queries
from recfw.errors import RecfwError
from recfw.evaluation.testset import TestUsers
from recfw.inference.ranking import rank, score_all_items
from recfw.inference.rating import estimate_ratings
from recfw.roles.capabilities import predicts
from recfw.roles.evaluator import Lists, Predictions
from recfw.roles.stages import Ranker
from recfw.scoring.scores import dense_scores
from recfw.scoring.selection import TopK


class Outputs(Protocol):
    """A fitted ranker, or results that were made elsewhere."""

    def lists(self, users: TestUsers, k: int) -> tuple[Lists, Array] | None:
        """The users' lists, and which entries came from the model and not the fallback."""

    def predictions(self, users: TestUsers) -> tuple[Predictions, Array] | None:
        """Estimates of the held-out ratings, and which came from the model."""


@dataclass(frozen=True)
class RankerOutputs:
    """The outputs of a ranker that was fitted on `train`."""

    ranker: Ranker
    train: Dataset
    repeats: bool

    def lists(self, users: TestUsers, k: int) -> tuple[Lists, Array]:
        top = rank(self.ranker, users.queries, k, self.train.fallback, self.repeats)
        return Lists(
            k, top.column, users.truth, self.train, partial(self._scores, users.queries)
        ), top.scored

    def predictions(self, users: TestUsers) -> tuple[Predictions, Array] | None:
        train = self.train
        if not (train.has_ratings and predicts(self.ranker)):
            return None
        predicted, scored = estimate_ratings(
            self.ranker, users.queries, users.pairs, train.biases, train.scale
        )
        return predictions_for(users, predicted), scored

    def _scores(self, queries: Queries) -> Iterator[tuple[Array, Array]]:
        for rows, batch, block in score_all_items(self.ranker, queries):
            scores = dense_scores(block)
            scores = np.where(np.isnan(scores), -np.inf, scores)
            scores[:, self.train.fees] = np.nan
            if (excluded := batch.excluded(self.repeats)) is not None:
                scores[rows_of(excluded.indptr), excluded.indices] = np.nan
            yield rows, scores


@dataclass(frozen=True)
class FixedOutputs:
    """Lists or estimates that are at hand, with one row for each user or one value for each
    pair."""

    train: Dataset
    top: TopK | None = None
    estimates: Array | None = None

    def lists(self, users: TestUsers, k: int) -> tuple[Lists, Array] | None:
        if self.top is None:
            return None
        return Lists(
            k, self.top.column[:, :k], users.truth, self.train, _no_scores
        ), self.top.scored[:, :k]

    def predictions(self, users: TestUsers) -> tuple[Predictions, Array] | None:
        """A pair without an estimate gets the mean rating, as its fallback."""
        if self.estimates is None:
            return None
        given = ~np.isnan(self.estimates)
        mean = self.train.mean_rating if len(self.train) else users.ratings.mean()
        return predictions_for(users, np.where(given, self.estimates, mean)), given


def predictions_for(users: TestUsers, predicted: Array) -> Predictions:
    return Predictions(
        np.unique(users.pairs.query, return_inverse=True)[1], users.ratings, predicted
    )


def _no_scores() -> Iterator[tuple[Array, Array]]:
    raise RecfwError("Lists have no score for every item, which this metric needs; leave it out.")
