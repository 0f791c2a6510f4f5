from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from recfw import Array, Context, Dataset, Pairs, Queries, Sparse, option
from recfw.toolkit import blocks, offsets_of, rows_of, strengths, top_k, with_values
from recfw_neighbors.averaging import weighted_means
from recfw_neighbors.similarities import Compare, similarity_of


@dataclass
class UserKnn:
    """Follows the most similar users: by cosine, unless another similarity came before.

    Lists score an item by sum(s_uv * r_vi) over the nearest users v. Ratings are estimated as
    b_ui + sum(s_uv * (r_vi - b_vi)) / (sum(s_uv) + damping) over the nearest users who rated i.
    Users are compared by a reducer's vectors if there is one. Otherwise lists compare their
    ratings, which tell what they choose, and estimates their deviations r - b, which tell taste.
    """

    neighbors: int = option(100, "Nearest users behind a list", least=1, tune=(10, 500))
    raters: int | None = option(
        50, "Nearest raters behind an estimate; none for all", least=1, tune=(10, 500)
    )
    threshold: float = option(0.0, "A neighbor's similarity must exceed this", least=0)
    damping: float = option(
        1.0, "Pulls an estimate with few neighbors to the baseline", least=0, tune=(0.01, 10)
    )
    baseline: Literal["biases", "mean"] = option("biases", "biases, or the user's mean")

    uses: ClassVar = ("reducer", "similarity")

    def fit(self, data: Dataset, context: Context) -> None:
        self.reducer_, self.similarity_ = context.reducer, similarity_of(data, context)
        self.biases_ = context.whole.biases if self.baseline == "biases" else None
        self.users_ = data.active_users
        members = data.queries()
        self.vectors_ = self.reducer_.reduce(members) if self.reducer_ else None
        self.liked_ = strengths(members)
        self.deviations_ = self._deviations(members).T.tocsr()
        for cached in ("_by_choice", "_by_taste"):
            vars(self).pop(cached, None)

    def score(self, queries: Queries) -> Sparse:
        weights, users, counts = [], [], []
        for rows in blocks(len(queries), len(self.users_)):
            top = top_k(self._similarities(queries.take(rows), False), self.neighbors)
            near = top.score > self.threshold
            weights.append(top.score[near])
            users.append(top.column[near])
            counts.append(near.sum(axis=1))
        parts = (
            np.concatenate(weights),
            np.concatenate(users),
            offsets_of(np.concatenate(counts)).astype(np.int32),
        )
        return Sparse(parts, shape=(len(queries), len(self.users_))) @ self.liked_

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        offsets = np.empty(len(pairs))
        for rows in blocks(len(queries), len(self.users_)):
            positions, own = pairs.within(rows)
            offsets[positions] = weighted_means(
                self._similarities(queries.take(rows), True),
                own.query,
                self.deviations_,
                own.item,
                neighbors=self.raters,
                threshold=self.threshold,
                damping=self.damping,
            )
        if self.biases_ is None:
            return _means(queries.ratings)[pairs.query] + offsets
        return self.biases_.predict(queries.ratings, pairs) + offsets

    @cached_property
    def _by_choice(self) -> Compare:
        return self.similarity_.against(self.liked_ if self.vectors_ is None else self.vectors_)

    @cached_property
    def _by_taste(self) -> Compare:
        return self.similarity_.against(self.deviations_.T.tocsr())

    def _similarities(self, queries: Queries, for_ratings: bool) -> Array:
        if self.reducer_:
            block = self._by_choice(self.reducer_.reduce(queries))
        elif for_ratings:
            block = self._by_taste(self._deviations(queries))
        else:
            block = self._by_choice(strengths(queries))
        place = np.searchsorted(self.users_, queries.user).clip(max=len(self.users_) - 1)
        themselves = np.flatnonzero(self.users_[place] == queries.user)
        block[themselves, place[themselves]] = 0
        return block

    def _deviations(self, queries: Queries) -> Sparse:
        ratings = queries.ratings
        if self.biases_:
            return self.biases_.residuals(ratings)
        return with_values(ratings, ratings.data - _means(ratings)[rows_of(ratings.indptr)])


def _means(ratings: Sparse) -> Array:
    counts = np.diff(ratings.indptr)
    return ratings.sum(axis=1) / np.where(counts > 0, counts, np.nan)
