"""The questions and answers of one split, which every model sits alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, pair_matrix, rows_of, with_values
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.evaluation.splits import Split
from recfw.model.inference import dense_blocks, estimate, rank
from recfw.model.lookup import queries_for, times_of
from recfw.model.model import Model
from recfw.roles.evaluator import Lists, Predictions

RELEVANT_FROM = 0.75  # of the way up the scale: four stars and more on a scale of five


@dataclass(frozen=True, eq=False)
class Group:
    """Test users of one kind, with their relevant items and held-out ratings."""

    ids: pl.Series
    queries: Queries
    truth: Sparse
    pairs: Pairs
    ratings: Array

    def lists(self, model: Model, k: int) -> tuple[pl.Series, Lists, float] | None:
        """The users with something to find, their lists, and the fallback's share of those."""
        rows = np.flatnonzero(np.diff(self.truth.indptr))
        if not len(rows):
            return None
        queries = self.queries.take(rows)
        order, repeats = model.data.popular_first, model.metadata["repeats"]
        top = rank(model.ranker, queries, k, order, repeats)
        lists = Lists(k, top.column, self.truth[rows], model.data, partial(_scores, model, queries))
        return self.ids[rows], lists, 1 - top.scored.sum() / max((top.column >= 0).sum(), 1)

    def predictions(self, model: Model) -> tuple[pl.Series, Predictions, float] | None:
        if not len(self.pairs) or not model.can_predict:
            return None
        predicted, scored = estimate(model.ranker, model.data, self.queries, self.pairs)
        rows, user = np.unique(self.pairs.query, return_inverse=True)
        return self.ids[rows], Predictions(user, self.ratings, predicted), 1 - scored.mean()


class TestSet:
    """Warm users have a history to go on; cold users appear in the test events alone."""

    __test__ = False  # pytest must not collect it

    def __init__(self, split: Split, relevant: float | None, repeats: bool) -> None:
        # Ids that only held-out rows mention must not shape the model, not even its size.
        self.train = train = split.train.compact()
        test = split.test
        ids = test.users.ids[test.active_users]
        queries = queries_for(train, ids, split.history)
        row = np.searchsorted(test.active_users, test.user).astype(np.int32)
        item = train.items.index(test.items.ids)[test.item]
        column = np.where(item >= 0, item, train.n_items + test.item)

        self.relevant = relevance_threshold(train, relevant)
        rated = ~np.isnan(test.rating) & train.has_ratings
        wanted = ~rated | (test.rating >= np.float32(self.relevant or 0))
        seen = np.zeros(len(test), bool)
        if (train.has_ratings or not repeats) and len(known := np.flatnonzero(item >= 0)):
            seen[known] = queries.seen[row[known], item[known]] > 0
        answers = pl.DataFrame(
            {
                "row": row,
                "column": column,
                "gain": np.where(rated, test.rating, 1),
                "seen": seen & (not repeats),
            }
        )
        answers = answers.filter(wanted).group_by("row", "column").agg(pl.all().max())
        self.already_seen = int(answers["seen"].sum())
        rows, columns, gains, _ = (part.to_numpy() for part in answers.filter(~pl.col("seen")))
        truth = pair_matrix(rows, columns, gains, (len(ids), train.n_items + test.n_items))

        if (rated & seen).any():  # the user's own files may hold a rating on both sides
            told = with_values(queries.ratings, np.ones(queries.ratings.nnz))
            rated[seen] &= told[row[seen], item[seen]] == 0
        pairs = Pairs(row, item, times_of(test.events)).take(rated)
        ratings = test.events["rating"].to_numpy()[rated] if rated.any() else np.empty(0)
        self.groups = {}
        for name, members in (("warm", queries.lengths > 0), ("cold", queries.lengths == 0)):
            rows = np.flatnonzero(members)
            positions, own = pairs.within(rows)
            self.groups[name] = Group(
                ids[rows], queries.take(rows), truth[rows], own, ratings[positions]
            )


def relevance_threshold(train: Dataset, relevant: float | None) -> float | None:
    if not train.has_ratings:
        return None
    low, high = train.scale
    return low + RELEVANT_FROM * (high - low) if relevant is None else relevant


def _scores(model: Model, queries: Queries) -> Iterator[tuple[Array, Array]]:
    for rows, batch, block in dense_blocks(model.ranker, queries):
        scores = np.where(np.isnan(block), -np.inf, block)
        if not model.metadata["repeats"]:
            scores[rows_of(batch.matrix.indptr), batch.matrix.indices] = np.nan
        yield rows, scores
