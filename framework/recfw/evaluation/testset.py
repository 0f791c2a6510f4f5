"""Test queries and ground truth, shared by all models."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, pair_matrix, rows_of
from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo
from recfw.data.queries import Pairs, Queries, timestamps_of
from recfw.ingest.history import RequestHistories
from recfw.model.histories import queries_by_id
from recfw.roles.context import Validation
from recfw.roles.splitter import Split

RELEVANT_FROM = 0.75  # of the way up the scale: four stars and more on a scale of five


@dataclass(frozen=True, eq=False)
class TestUsers:
    """Test users with what they are asked and what is to be found.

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

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def with_truth(self) -> TestUsers:
        """Those who have a relevant item."""
        return self.take(np.flatnonzero(np.diff(self.truth.indptr)))

    def take(self, rows: Array) -> TestUsers:
        positions, pairs = self.pairs.within(rows)
        return TestUsers(
            self.ids[rows],
            self.queries.take(rows),
            self.truth[rows],
            pairs,
            self.ratings[positions],
        )


class TestSet:
    """One split, ready for measuring. Tests and validation both build their ground truth here.

    Attributes:
        train: The training set.
        groups: The "warm" users, who have a history, and the "cold" ones, who have none.
        item_ids: The id of each column of the truth: the catalog, and then any other test items.
        relevant: The lowest rating that is a hit, or None.
        already_seen: The relevant items that left the truth for being in their user's history.
    """

    def __init__(self, split: Split, settings: Validation, repeats: bool) -> None:
        self.train, test = split.train, split.test
        ids = test.users.ids[test.active_users]
        queries = queries_for(self.train, ids, split.history)
        row = np.searchsorted(test.active_users, test.user).astype(np.int32)
        column, self.item_ids = _columns(self.train, test)
        held_out = Pairs(
            row, np.where(column < self.train.n_items, column, -1), timestamps_of(test.events)
        )
        # Only the test's ratings are known for lists that come without a training set.
        scale_of = self.train if len(self.train) else test
        rating = test.rating if scale_of.has_ratings else np.full(len(test), np.nan, np.float32)
        self.relevant = relevance_threshold(scale_of, settings.relevant)

        is_target = test.is_event(settings.target_events)
        is_relevant = is_target & ~(rating < np.float32(self.relevant or 0))
        is_relevant &= ~np.isin(column, self.train.fees)
        is_seen = _contains(queries.excluded(repeats), held_out)
        shape = len(ids), len(self.item_ids)
        truth = _gains(row, column, rating, is_relevant & ~is_seen, shape)
        self.already_seen = _gains(row, column, rating, is_relevant & is_seen, shape).nnz

        # The user's own files may hold a rating on both sides.
        asked = is_target & ~np.isnan(rating) & ~_contains(queries.ratings, held_out)
        ratings = test.events["rating"].to_numpy()[asked] if asked.any() else np.empty(0)
        everyone = TestUsers(ids, queries, truth, held_out.take(asked), ratings)
        is_warm = (queries.lengths > 0) | (not len(self.train))
        self.groups = {
            "warm": everyone.take(np.flatnonzero(is_warm)),
            "cold": everyone.take(np.flatnonzero(~is_warm)),
        }


def relevance_threshold(train: Dataset, relevant: float | None) -> float | None:
    """The lowest rating that is a hit, or None without ratings."""
    if not train.has_ratings:
        return None
    low, high = train.scale
    return low + RELEVANT_FROM * (high - low) if relevant is None else relevant


def queries_for(train: Dataset, ids: pl.Series, history: Dataset | None) -> Queries:
    """The users' histories: from `history` where it has them, and else from the training set."""
    stored = partial(queries_by_id, train)
    if history is None:
        return stored(ids)
    info = DatasetInfo.of(train)
    item = train.items.index(history.items.ids)[history.item]
    user = np.searchsorted(history.active_users, history.user)
    users = history.users.ids[history.active_users]
    events = history.events.with_columns(user=user, item=item).filter(item >= 0)
    return RequestHistories(users, info.queries(users, events, history.hidden)).get(ids, stored)


def _contains(matrix: Sparse | None, pairs: Pairs) -> Array:
    """Whether the matrix has an entry for each pair. It has none for item -1."""
    found = np.zeros(len(pairs), bool)
    if matrix is not None and matrix.nnz and len(known := np.flatnonzero(pairs.item >= 0)):
        rows, ones = rows_of(matrix.indptr), np.ones(matrix.nnz)
        entries = pair_matrix(rows, matrix.indices, ones, matrix.shape)  # sorted, for the search
        found[known] = entries[pairs.query[known], pairs.item[known]] > 0
    return found


def _gains(row: Array, column: Array, rating: Array, keep: Array, shape: tuple[int, int]) -> Sparse:
    """The highest rating of each kept pair, or 1 where it is unrated."""
    events = pl.DataFrame({"row": row, "column": column, "gain": np.nan_to_num(rating, nan=1)})
    rows, columns, gains = (
        part.to_numpy() for part in events.filter(keep).group_by("row", "column").max()
    )
    return pair_matrix(rows, columns, gains, shape)


def _columns(train: Dataset, test: Dataset) -> tuple[Array, pl.Series]:
    """Each test event's column, and the columns' ids. An item outside the catalog gets a column
    past it, where no model's list can find it."""
    column = train.items.index(test.items.ids)
    unknown = np.flatnonzero(column < 0)
    column[unknown] = train.n_items + np.arange(len(unknown))
    return column[test.item], pl.concat([train.items.ids, test.items.ids[unknown]])
