from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from recfw import (
    Array,
    Capabilities,
    Context,
    Dataset,
    Events,
    Pairs,
    Product,
    Queries,
    Scores,
    Sparse,
    option,
)
from recfw.toolkit import (
    as_sparse,
    batches,
    blocks,
    dense,
    growing_blocks,
    half_life_option,
    log_counts,
    pair_matrix,
    rename_keys,
    require_memory,
    resolve_half_life,
    root_density,
    rows_of,
    top_k,
    user_pairs,
    with_values,
)
from recfw_neighbors.averaging import (
    damping_option,
    means_over_users,
    raters_option,
    weighted_means,
)
from recfw_neighbors.index import build_index, index_obstacle, nearest, open_index
from recfw_neighbors.similarities import is_plain_cosine, similarity_of
from recfw_neighbors.whole_rows import Compare, pruned_cosines

NEAREST_FOR_RATINGS = 200  # from the index; a few times `raters`, since not all rated the item
USERS_PER_ITEM = 1_000  # in a pruned search; real data lost nothing even at 300


@dataclass
class UserKnn:
    """Follows the most similar users: by cosine, unless another similarity came before.

    Lists score an item by sum(s_uv * r_vi) over the nearest users v, the very active ones
    discounted. Ratings are estimated as
    b_ui + sum(s_uv * (r_vi - b_vi)) / (sum(s_uv) + damping) over the nearest users who rated i.
    Users are compared by a reducer's vectors if there is one. Otherwise lists compare their
    ratings, which tell what they choose, and estimates their deviations r - b, which tell taste.

    Exact search takes time with the square of the users. Beyond `exact` of them, vectors under
    cosine or pearson go into an approximate index, and estimates draw on the nearest 200 users.
    Without a reducer, lists under cosine then count each item for only 1,000 of its users: those
    in whose history it weighs most.
    """

    neighbors: int | None = option(
        None,
        "Nearest users behind a list; none to suit the density",
        least=1,
        tune=(10, 500),
        when="lists",
    )
    raters: int | None = raters_option(50, "raters")
    threshold: float = option(0.0, "A neighbor's similarity must exceed this", least=0)
    damping: float = damping_option(1.0)
    baseline: Literal["biases", "mean"] = option("biases", "biases, or the user's mean")
    discount: float | None = option(
        None,
        "A neighbor with n items counts n ** -discount; none likewise",
        least=0,
        tune=(0.05, 1),
        when="lists",
    )
    absolute: bool = option(False, "Average the deviations' sizes, as Ichsanudin et al. print it")
    half_life: float | None = half_life_option()
    exact: int = option(20_000, "Most users that are searched exactly", least=1)
    probes: int = option(32, "Cells of the index that a search visits", least=1)

    uses: ClassVar = ("reducer", "similarity")
    thread_safe: ClassVar = True
    takes_outsiders: ClassVar = True
    state_version: ClassVar = 4

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        if version < 2:
            rename_keys(state, liked_="interactions_")
        if version < 3:
            state |= {f"{name}_": options[name] for name in ("neighbors", "discount")}
        state["pruned_"] = False

    @staticmethod
    def serving_work(data: Dataset) -> float:
        users, pairs = len(data.active_users), user_pairs(data)
        if users > UserKnn.exact:
            pairs = float(data.popularity @ data.popularity.clip(max=USERS_PER_ITEM).astype(float))
        return 0.01 + pairs / users / 1e6

    def fit(self, data: Dataset, context: Context) -> None:
        self.reducer_, self.similarity_ = context.reducer, similarity_of(data, context)
        self.biases_ = context.whole.biases if self.baseline == "biases" else None
        self.users_ = data.active_users
        # In a sparse matrix each neighbor tells little, so more are needed, the active ones most.
        density = 1.0 if self.reducer_ else root_density(context.whole)
        self.neighbors_ = self.neighbors or int(np.clip(5 / density, 80, 300))
        usual = float(np.clip(8 * density - 0.05, 0.1, 0.5))
        self.discount_ = usual if self.discount is None else self.discount
        self.repeats_ = context.lists_history
        self.half_life_ = resolve_half_life(self.half_life, context.whole)
        self.interactions_ = log_counts(data, self.half_life_)[self.users_]
        self.deviations_ = self._deviations(data)[self.users_].T.tocsr()
        self.vectors_ = self.index_ = None
        is_large = len(self.users_) > self.exact
        self.pruned_ = is_large and not self.reducer_ and is_plain_cosine(self.similarity_)
        if self.reducer_:
            width = self.reducer_.reduce(data.queries(self.users_[:1])).shape[1]
            require_memory(10 * width * len(self.users_), "The users' vectors", "lower the rank")
            if is_large and width and self._can_index(context):
                self.index_ = build_index(data.map_users(self._directions), context.seed)
            else:
                self.vectors_ = data.map_users(self.reducer_.reduce)
        for cached in (
            "_compare_interactions",
            "_compare_deviations",
            "_deviations_by_user",
            "_index",
        ):
            vars(self).pop(cached, None)

    def score(self, queries: Queries) -> Product:
        # With repeats, users are their own nearest neighbors, and so may buy things again.
        weights = self.nearest(queries, self.neighbors_, self.repeats_ and not self.pruned_)
        if self.repeats_ and self.pruned_:  # where the search would undervalue them
            weights += self._indicator(self._member_positions(queries))
        weights.data *= np.diff(self.interactions_.indptr)[weights.indices] ** -self.discount_
        return Product(weights, self.interactions_)

    def nearest(self, queries: Queries, count: int, include_self: bool = False) -> Sparse:
        """Queries by members: the similarities of the nearest, best first."""
        own = np.full(len(queries), -1) if include_self else self._member_positions(queries)
        if self.index_ is not None:
            tops = [nearest(self._index, self._directions(queries), count, own)]
        else:
            excluded, width = self._indicator(own), len(self.users_)
            found = growing_blocks(
                lambda rows: self._similarities(queries.take(rows), False), len(queries), width
            )
            tops = [top_k(block, count, excluded=excluded[rows]) for rows, block in found]
        return as_sparse(tops, len(self.users_), self.threshold)

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        offsets, indexed = np.empty(len(pairs)), self.index_ is not None
        deviations = self._deviations_by_user if indexed else self.deviations_
        deviations = abs(deviations) if self.absolute else deviations
        for rows in batches(len(queries)) if indexed else blocks(len(queries), len(self.users_)):
            (positions, own), batch = pairs.within(rows), queries.take(rows)
            if indexed:
                weights = self.nearest(batch, NEAREST_FOR_RATINGS)
                offsets[positions] = means_over_users(
                    weights, deviations, own, self.raters, self.damping
                )
                continue
            block = dense(self._similarities(batch, True))
            block[self._indicator(self._member_positions(batch)).nonzero()] = 0
            offsets[positions] = weighted_means(
                block,
                own.query,
                deviations,
                own.item,
                neighbors=self.raters,
                threshold=self.threshold,
                damping=self.damping,
            )
        if self.biases_ is None:
            return _means(queries.ratings)[pairs.query] + offsets
        return self.biases_.predict(queries.ratings, pairs) + offsets

    @cached_property
    def _index(self) -> Any:
        assert self.index_ is not None
        return open_index(self.index_, self.probes)

    def _directions(self, queries: Queries) -> Array:
        directions = Capabilities(self.similarity_).directions
        assert self.reducer_ and directions
        return directions(self.reducer_.reduce(queries))

    def _can_index(self, context: Context) -> bool:
        if not Capabilities(self.similarity_).directions:
            return False
        if obstacle := index_obstacle():
            context.notes.append(f"user-knn searches exactly, which is slower: {obstacle}.")
        return not obstacle

    @cached_property
    def _compare_interactions(self) -> Compare:
        if self.pruned_:
            return pruned_cosines(self.interactions_, USERS_PER_ITEM)
        return self.similarity_.against(
            self.interactions_ if self.vectors_ is None else self.vectors_
        )

    @cached_property
    def _compare_deviations(self) -> Compare:
        return self.similarity_.against(self._deviations_by_user)

    @cached_property
    def _deviations_by_user(self) -> Sparse:
        return self.deviations_.T.tocsr()

    def _similarities(self, queries: Queries, for_ratings: bool) -> Scores:
        if self.reducer_:
            return self._compare_interactions(self.reducer_.reduce(queries))
        if for_ratings:
            return self._compare_deviations(self._deviations(queries))
        return self._compare_interactions(log_counts(queries, self.half_life_))

    def _member_positions(self, queries: Queries) -> Array:
        """Where each query's user is among the members, or -1."""
        place = np.searchsorted(self.users_, queries.user).clip(max=len(self.users_) - 1)
        return np.where(self.users_[place] == queries.user, place, -1)

    def _indicator(self, places: Array) -> Sparse:
        rows = np.flatnonzero(places >= 0)
        return pair_matrix(rows, places[rows], np.ones(len(rows)), (len(places), len(self.users_)))

    def _deviations(self, events: Events) -> Sparse:
        ratings = events.ratings
        if self.biases_:
            return self.biases_.residuals(ratings)
        return with_values(ratings, ratings.data - _means(ratings)[rows_of(ratings.indptr)])


def _means(ratings: Sparse) -> Array:
    counts = np.diff(ratings.indptr)
    return ratings.sum(axis=1) / np.where(counts > 0, counts, np.nan)
