from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from recfw import Array, Context, Dataset, Pairs, Queries, Rows, Sparse, option
from recfw.toolkit import blocks, offsets_of, top_k, with_values
from recfw_neighbors.averaging import weighted_means
from recfw_neighbors.similarities import Compare, Cosine


@dataclass
class UserKnn:
    """Follows the users who are most similar, by their vectors if a reducer came before.

    Lists score an item by sum(s_uv * r_vi) over the nearest users v. Ratings are estimated as
    b_ui + sum(s_uv * (r_vi - b_vi)) / (sum(s_uv) + damping) over the nearest users who rated i.
    The similarity is cosine unless another came before.
    """

    neighbors: int = option(50, "Nearest users behind a list", least=1, tune=(10, 500))
    raters: int | None = option(None, "Nearest raters behind an estimate; none for all", least=1, tune=(10, 500))
    threshold: float = option(0.0, "A neighbor's similarity must exceed this", least=0)
    damping: float = option(1.0, "Pulls an estimate with few neighbors to the baseline", least=0, tune=(0.01, 10))
    baseline: Literal["biases", "mean"] = option("biases", "biases, or the user's mean")

    uses: ClassVar = ("reducer", "similarity")

    def fit(self, data: Dataset, context: Context) -> None:
        self.reducer_, self.similarity_ = context.reducer, context.similarity or Cosine()
        if not context.similarity:
            self.similarity_.fit(data, context)  # type: ignore[attr-defined]
        self.biases_ = context.whole.biases if data.has_ratings else None
        self.users_ = data.active_users
        members = data.queries()
        self.rows_ = self._rows(members)
        self.liked_ = _liked(members)
        self.deviations_ = self._deviations(members.ratings).T.tocsr()
        vars(self).pop("_compare", None)

    def score(self, queries: Queries) -> Sparse:
        weights, users, counts = [], [], []
        for rows in blocks(len(queries), len(self.users_)):
            top = top_k(self._similarities(queries.take(rows)), self.neighbors)
            near = top.score > self.threshold
            weights.append(top.score[near])
            users.append(top.column[near])
            counts.append(near.sum(axis=1))
        parts = np.concatenate(weights), np.concatenate(users), offsets_of(np.concatenate(counts)).astype(np.int32)
        return Sparse(parts, shape=(len(queries), len(self.users_))) @ self.liked_

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        offsets = np.empty(len(pairs))
        for rows in blocks(len(queries), len(self.users_)):
            positions, own = pairs.within(rows)
            offsets[positions] = weighted_means(
                self._similarities(queries.take(rows)),
                own.query,
                self.deviations_,
                own.item,
                neighbors=self.raters,
                threshold=self.threshold,
                damping=self.damping,
            )
        if self.baseline == "mean" or self.biases_ is None:
            return _means(queries.ratings)[pairs.query] + offsets
        return self.biases_.predict(queries.ratings, pairs) + offsets

    @cached_property
    def _compare(self) -> Compare:
        return self.similarity_.against(self.rows_)

    def _rows(self, queries: Queries) -> Rows:
        return self.reducer_.reduce(queries) if self.reducer_ else _liked(queries)

    def _similarities(self, queries: Queries) -> Array:
        block = self._compare(self._rows(queries))
        place = np.searchsorted(self.users_, queries.user).clip(max=len(self.users_) - 1)
        themselves = np.flatnonzero(self.users_[place] == queries.user)
        block[themselves, place[themselves]] = 0
        return block

    def _deviations(self, ratings: Sparse) -> Sparse:
        if self.baseline == "mean" or self.biases_ is None:
            return with_values(ratings, ratings.data - np.repeat(_means(ratings), np.diff(ratings.indptr)))
        return self.biases_.residuals(ratings)


def _liked(queries: Queries) -> Sparse:
    """Ratings as they are. Counts are damped, or one bulk buyer would outvote everyone."""
    matrix = queries.matrix
    return matrix if queries.has_ratings else with_values(matrix, np.log2(1 + matrix.data))


def _means(ratings: Sparse) -> Array:
    counts = np.diff(ratings.indptr)
    return ratings.sum(axis=1) / np.where(counts > 0, counts, np.nan)
