"""How well lists find the held-out items. A short or empty list simply has fewer hits."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from recfw import Array, Lists, option
from recfw.toolkit import rows_of


@dataclass
class Ndcg:
    """sum(gain / log2(rank + 1)), over the same sum for the ideal list of k."""

    gain: Literal["binary", "linear"] = option("binary", "binary, or linear in the rating")

    def measure(self, results: Lists) -> Array:
        truth, user = results.truth, rows_of(results.truth.indptr)
        if self.gain == "binary":
            found, ideal = results.hits, np.ones(truth.nnz)
        else:
            found = results.gains.clip(0)
            ideal = truth.data[np.lexsort((-truth.data, user))].clip(0)
        rank = np.arange(truth.nnz) - truth.indptr[user] + 1
        best = np.bincount(user, ideal * (rank <= results.k) / np.log2(rank + 1))
        return found @ (1 / np.log2(_ranks(results) + 1)) / np.where(best > 0, best, np.nan)


@dataclass
class Precision:
    def measure(self, results: Lists) -> Array:
        return results.hits.sum(axis=1) / results.k


@dataclass
class Recall:
    def measure(self, results: Lists) -> Array:
        return results.hits.sum(axis=1) / results.n_relevant


@dataclass
class HitRate:
    def measure(self, results: Lists) -> Array:
        return results.hits.sum(axis=1) > 0


@dataclass
class AveragePrecision:
    """The sum of the precision at each hit, over min(k, relevant items), so that 1 is reachable."""

    def measure(self, results: Lists) -> Array:
        precision = results.hits.cumsum(axis=1) / _ranks(results)
        return (precision * results.hits).sum(axis=1) / np.minimum(results.n_relevant, results.k)


@dataclass
class ReciprocalRank:
    def measure(self, results: Lists) -> Array:
        return (results.hits / _ranks(results)).max(axis=1, initial=0)


@dataclass
class Auc:
    """The chance that a relevant item outscores another item of the catalog; a tie counts half.

    A relevant item outside the catalog ties with the items about which the model has no opinion.
    """

    input_kind: ClassVar = "scores"

    def measure(self, results: Lists) -> Array:
        values = np.full(len(results), np.nan)
        offsets, columns = results.truth.indptr, results.truth.indices
        for users, block in results.scores():
            for user, scores in zip(users, block, strict=True):
                relevant = np.minimum(columns[offsets[user] : offsets[user + 1]], len(scores))
                scores = np.append(scores, -np.inf)
                others = np.delete(scores, [*relevant, len(scores) - 1])
                if len(others := np.sort(others[~np.isnan(others)])):
                    below = [
                        np.searchsorted(others, scores[relevant], side)
                        for side in ("left", "right")
                    ]
                    values[user] = np.mean(below) / len(others)
        return values


def _ranks(results: Lists) -> Array:
    return np.arange(1, results.items.shape[1] + 1)
