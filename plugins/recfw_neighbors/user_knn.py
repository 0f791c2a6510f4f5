from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from recfw import Array, Context, Dataset, Pairs, Queries, Scores, Sparse, option
from recfw.toolkit import (
    as_sparse,
    blocks,
    dense,
    half_life_option,
    pair_matrix,
    rows_of,
    settled_half_life,
    strengths,
    times_sparse,
    top_k,
    with_values,
)
from recfw_neighbors.averaging import weighted_means
from recfw_neighbors.similarities import similarity_of
from recfw_neighbors.whole_rows import Compare


@dataclass
class UserKnn:
    """Follows the most similar users: by cosine, unless another similarity came before.

    Lists score an item by sum(s_uv * r_vi) over the nearest users v, the very active ones
    discounted. Ratings are estimated as
    b_ui + sum(s_uv * (r_vi - b_vi)) / (sum(s_uv) + damping) over the nearest users who rated i.
    Users are compared by a reducer's vectors if there is one. Otherwise lists compare their
    ratings, which tell what they choose, and estimates their deviations r - b, which tell taste.
    """

    neighbors: int = option(
        80, "Nearest users behind a list", least=1, tune=(10, 500), when="lists"
    )
    raters: int | None = option(
        50,
        "Nearest raters behind an estimate; none for all",
        least=1,
        tune=(10, 500),
        when="rating",
    )
    threshold: float = option(0.0, "A neighbor's similarity must exceed this", least=0)
    damping: float = option(
        1.0,
        "Pulls an estimate with few neighbors to the baseline",
        least=0,
        tune=(0.01, 10),
        when="rating",
    )
    baseline: Literal["biases", "mean"] = option("biases", "biases, or the user's mean")
    discount: float = option(
        0.5, "A neighbor with n items counts n ** -discount", least=0, tune=(0.05, 1), when="lists"
    )
    half_life: float | None = half_life_option()

    uses: ClassVar = ("reducer", "similarity")

    def fit(self, data: Dataset, context: Context) -> None:
        self.reducer_, self.similarity_ = context.reducer, similarity_of(data, context)
        self.biases_ = context.whole.biases if self.baseline == "biases" else None
        self.users_ = data.active_users
        members = data.queries()
        self.vectors_ = self.reducer_.reduce(members) if self.reducer_ else None
        self.repeats_, self.half_life_ = (
            context.repeats,
            settled_half_life(self.half_life, context.whole),
        )
        self.liked_ = strengths(members, self.half_life_)
        self.deviations_ = self._deviations(members).T.tocsr()
        for cached in ("_by_choice", "_by_taste"):
            vars(self).pop(cached, None)

    def score(self, queries: Queries) -> Scores:
        batches = (queries.take(rows) for rows in blocks(len(queries), len(self.users_)))
        tops = (
            # With repeats, users are their own nearest neighbors, and so may buy things again.
            top_k(
                self._similarities(batch, False),
                self.neighbors,
                hidden=None if self.repeats_ else self._themselves(batch),
            )
            for batch in batches
        )
        weights = as_sparse(tops, len(self.users_), self.threshold)
        weights.data *= np.diff(self.liked_.indptr)[weights.indices] ** -self.discount
        return times_sparse(weights, self.liked_)

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        offsets = np.empty(len(pairs))
        for rows in blocks(len(queries), len(self.users_)):
            positions, own = pairs.within(rows)
            block = dense(self._similarities(batch := queries.take(rows), True))
            block[self._themselves(batch).nonzero()] = 0
            offsets[positions] = weighted_means(
                block,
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

    def _similarities(self, queries: Queries, for_ratings: bool) -> Scores:
        if self.reducer_:
            return self._by_choice(self.reducer_.reduce(queries))
        if for_ratings:
            return self._by_taste(self._deviations(queries))
        return self._by_choice(strengths(queries, self.half_life_))

    def _themselves(self, queries: Queries) -> Sparse:
        place = np.searchsorted(self.users_, queries.user).clip(max=len(self.users_) - 1)
        rows = np.flatnonzero(self.users_[place] == queries.user)
        return pair_matrix(rows, place[rows], np.ones(len(rows)), (len(queries), len(self.users_)))

    def _deviations(self, queries: Queries) -> Sparse:
        ratings = queries.ratings
        if self.biases_:
            return self.biases_.residuals(ratings)
        return with_values(ratings, ratings.data - _means(ratings)[rows_of(ratings.indptr)])


def _means(ratings: Sparse) -> Array:
    counts = np.diff(ratings.indptr)
    return ratings.sum(axis=1) / np.where(counts > 0, counts, np.nan)
