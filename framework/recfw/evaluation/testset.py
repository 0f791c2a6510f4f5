"""Test queries and ground truth, shared by all models."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, pair_matrix, with_values
from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo
from recfw.data.queries import Pairs, Queries, timestamps_of
from recfw.inference.ranking import rank, score_all_items
from recfw.inference.rating import estimate_ratings
from recfw.ingest.history import RequestHistories
from recfw.model.histories import MemoryHistories
from recfw.model.model import Model
from recfw.roles.evaluator import Lists, Predictions
from recfw.roles.splitter import Split
from recfw.scoring.scores import dense_scores

RELEVANT_FROM = 0.75  # of the way up the scale: four stars and more on a scale of five


@dataclass(frozen=True, eq=False)
class TestUsers:
    """Test users of one kind, warm or cold.

    Attributes:
        ids: The users' ids.
        queries: Their histories.
        truth: Users by items, with the gain of each relevant item.
        pairs: The held-out ratings' users and items.
        ratings: Those ratings.
    """

    ids: pl.Series
    queries: Queries
    truth: Sparse
    pairs: Pairs
    ratings: Array

    def take(self, rows: Array) -> "TestUsers":
        positions, pairs = self.pairs.within(rows)
        return TestUsers(
            self.ids[rows],
            self.queries.take(rows),
            self.truth[rows],
            pairs,
            self.ratings[positions],
        )

    def lists(self, model: Model, k: int) -> tuple[pl.Series, Lists, float] | None:
        """The users who have a relevant item, their lists, and the fallback's share of those."""
        rows = np.flatnonzero(np.diff(self.truth.indptr))
        if not len(rows):
            return None
        queries = self.queries.take(rows)
        top = rank(model.ranker, queries, k, model.info.popular_first, model.metadata["repeats"])
        lists = Lists(k, top.column, self.truth[rows], model.data, partial(_scores, model, queries))
        return self.ids[rows], lists, 1 - top.scored.sum() / max((top.column >= 0).sum(), 1)

    def predictions(self, model: Model) -> tuple[pl.Series, Predictions, float] | None:
        """The users who have a held-out rating, the estimates, and the fallback's share of
        those."""
        biases, scale = model.info.biases, model.info.scale
        if not len(self.pairs) or biases is None or scale is None:
            return None
        predicted, scored = estimate_ratings(model.ranker, self.queries, self.pairs, biases, scale)
        rows, user = np.unique(self.pairs.query, return_inverse=True)
        return self.ids[rows], Predictions(user, self.ratings, predicted), 1 - scored.mean()


class TestSet:
    """One split, ready for measuring.

    Attributes:
        train: The training set, without any id that only held-out rows mention.
        groups: The "warm" users, who have a history, and the "cold" ones, who have none.
        already_seen: The relevant items that left the truth for being in their user's history.
    """

    def __init__(self, split: Split, relevant: float | None, repeats: bool) -> None:
        self.train, test = split.train.compact(), split.test
        ids = test.users.ids[test.active_users]
        queries = _queries(self.train, ids, split.history)
        row = np.searchsorted(test.active_users, test.user).astype(np.int32)
        held_out = Pairs(
            row, self.train.items.index(test.items.ids)[test.item], timestamps_of(test.events)
        )
        rating = test.rating if self.train.has_ratings else np.full(len(test), np.nan, np.float32)

        is_relevant = ~(rating < np.float32(relevance_threshold(self.train, relevant) or 0))
        is_seen = np.zeros(len(test), bool) if repeats else _contains(queries.seen, held_out)
        # An item outside the catalog gets a column past it, where no list can find it.
        column = np.where(held_out.item >= 0, held_out.item, self.train.n_items + test.item)
        shape = len(ids), self.train.n_items + test.n_items
        truth = _gains(row, column, rating, is_relevant & ~is_seen, shape)
        self.already_seen = _gains(row, column, rating, is_relevant & is_seen, shape).nnz

        # The user's own files may hold a rating on both sides.
        asked = ~np.isnan(rating) & ~_contains(queries.ratings, held_out)
        ratings = test.events["rating"].to_numpy()[asked] if asked.any() else np.empty(0)
        everyone = TestUsers(ids, queries, truth, held_out.take(asked), ratings)
        self.groups = {
            "warm": everyone.take(np.flatnonzero(queries.lengths > 0)),
            "cold": everyone.take(np.flatnonzero(queries.lengths == 0)),
        }


def relevance_threshold(train: Dataset, relevant: float | None) -> float | None:
    """The lowest rating that is a hit, or None without ratings."""
    if not train.has_ratings:
        return None
    low, high = train.scale
    return low + RELEVANT_FROM * (high - low) if relevant is None else relevant


def _queries(train: Dataset, ids: pl.Series, history: Dataset | None) -> Queries:
    info = DatasetInfo.of(train)
    stored = MemoryHistories(info, train)
    if history is None:
        return stored.get(ids)
    item = train.items.index(history.items.ids)[history.item]
    user = np.searchsorted(history.active_users, history.user)
    users = history.users.ids[history.active_users]
    events = history.events.with_columns(user=user, item=item).filter(item >= 0)
    return RequestHistories(users, info.queries(users, events)).get(ids, stored.get)


def _contains(matrix: Sparse, pairs: Pairs) -> Array:
    """Whether the matrix has an entry for each pair. It has none for item -1."""
    found = np.zeros(len(pairs), bool)
    if matrix.nnz and len(known := np.flatnonzero(pairs.item >= 0)):
        entries = with_values(matrix, np.ones(matrix.nnz, np.float32))
        found[known] = entries[pairs.query[known], pairs.item[known]] > 0
    return found


def _gains(row: Array, column: Array, rating: Array, keep: Array, shape: tuple[int, int]) -> Sparse:
    """The highest rating of each kept pair, or 1 where it is unrated."""
    events = pl.DataFrame({"row": row, "column": column, "gain": np.nan_to_num(rating, nan=1)})
    rows, columns, gains = (
        part.to_numpy() for part in events.filter(keep).group_by("row", "column").max()
    )
    return pair_matrix(rows, columns, gains, shape)


def _scores(model: Model, queries: Queries) -> Iterator[tuple[Array, Array]]:
    for rows, batch, block in score_all_items(model.ranker, queries):
        scores = dense_scores(block)
        scores = np.where(np.isnan(scores), -np.inf, scores)
        if not model.metadata["repeats"]:
            scores[batch.row, batch.item] = np.nan
        yield rows, scores
