"""A task's events as a matrix, which is built before the clock starts, and lists from scores."""

from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, issparse

LENGTH, BLOCK = 20, 500


class Events:
    """`matrix` is binary. `asked` are the rows of the users whose lists are scored."""

    def __init__(self, folder):
        train = pd.read_parquet(folder / "train.parquet")
        (user, self.users), (item, self.items) = (train[s].factorize() for s in ("user", "item"))
        self.user, self.item, self.folder = user, item, folder
        self.matrix = csr_matrix((np.ones(len(train), np.float32), (user, item)))

    @property
    def asked(self):
        return np.flatnonzero(self.users.isin(asked_users(self.folder)))

    def frame(self, rows, best):
        """From each row's best columns, or -1."""
        rank = np.tile(np.arange(1, best.shape[1] + 1), len(best))
        users, items = self.users[rows].repeat(best.shape[1]), self.items[best.ravel()]
        lists = pd.DataFrame({"user": users, "item": items, "rank": rank})
        return lists[best.ravel() >= 0].drop_duplicates(["user", "item"])

    def lists(self, scores_of):
        """A function that lists unseen items by `scores_of(rows)`, for the asked users."""

        def best(rows):
            scores = scores_of(rows)
            if issparse(scores):
                return _best_entries(scores.tocsr(), self.matrix[rows])
            scores = -np.asarray(scores, np.float32)
            scores[self.matrix[rows].nonzero()] = np.inf
            top = np.argpartition(scores, LENGTH)[:, :LENGTH]
            return np.take_along_axis(top, np.argsort(np.take_along_axis(scores, top, 1)), 1)

        def frame():
            rows = self.asked
            parts = np.array_split(rows, len(rows) // BLOCK + 1)
            return self.frame(rows, np.vstack([best(part) for part in parts]))

        return frame

    def by_factors(self, users, items):
        return self.lists(lambda rows: users[rows] @ items.T)

    def by_weights(self, weights):
        return self.lists(lambda rows: self.matrix[rows] @ weights)


events_of = cache(Events)


def _best_entries(scores, seen):
    scores = (scores - scores.multiply(seen)).tocsr()
    scores.eliminate_zeros()
    best = np.full((scores.shape[0], LENGTH), -1)
    for row, (start, stop) in enumerate(pairwise(scores.indptr)):
        top = np.argsort(-scores.data[start:stop])[:LENGTH]
        best[row, : len(top)] = scores.indices[start + top]
    return best


def asked_users(folder):
    return pd.read_parquet(folder / "asked.parquet")["user"]
