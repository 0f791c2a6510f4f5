from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

import recfw
from recfw import (
    Array,
    Change,
    Context,
    Dataset,
    Holdout,
    ItemFilter,
    Pairs,
    Part,
    Queries,
    Ranker,
    Sparse,
    option,
)
from recfw.toolkit import TopK, as_sparse, assemble_rows, pair_matrix, scores_at, top_k
from recfw_auto.boosting import Examples, load_trees, train_trees
from recfw_auto.candidates import Candidates, propose
from recfw_auto.features import REPEAT_FEATURE, item_stats

VALIDATION_SHARE = 0.25  # of users, on whom the trees stop early and are measured
# An update keeps the trees until the events have grown by this factor since they were trained.
# Raw scores and counts drift with the size of the data, and more data trains better trees.
MAX_GROWTH = 1.25
Batches = list[tuple[Array, Candidates]]


class Fold(NamedTuple):
    """Held-out events, and the rankers fitted without them."""

    holdout: Holdout
    rankers: Sequence[Ranker]


@dataclass
class Rerank:
    """The rankers before it propose candidates, and boosted trees order them.

    The trees see each ranker's score and rank, the item's popularity and trend, how like the
    history it is, and how often and lately the user had it. They learn on windows held out inside
    the training data; the rankers are then fitted again on all of it.
    """

    candidates: int = option(100, "Items to order for each user", least=1, tune=(50, 300))
    windows: int = option(2, "Held-out windows to learn from", least=1)
    users: int = option(6_000, "Most users to learn from in each window", least=1)
    trees: int = option(400, "Most trees", least=1)
    depth: int = option(5, "Depth of a tree", least=1, tune=(3, 8))
    learning_rate: float = option(0.06, "The trees' step", least=0, tune=(0.02, 0.2))

    wraps: ClassVar = True
    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        stats = state["item_stats_"] = state.pop("facts_")
        stats["half_lives"] = stats.pop("half lives")
        stats["names"] = [f"item_{number}" for number in range(stats["table"].shape[1])]
        state["feature_names_"], state["trained_events_"] = [], 0

    def fit(self, data: Dataset, context: Context) -> None:
        self._train_on(data, context)
        self.set_rankers([part.fit(data, context) for part in context.parts], data, context)

    def update(self, data: Dataset, change: Change, context: Context) -> None:
        held = zip(context.parts, self.rankers_, strict=True)
        self.set_rankers([part.update(r, data, change, context) for part, r in held], data, context)
        [(_, sample)] = self._propose(data.queries(data.active_users[:1]))
        if sample.names != self.feature_names_ or len(data) > MAX_GROWTH * self.trained_events_:
            self._train_on(data, context)

    def score(self, queries: Queries) -> Sparse:
        return self._score_among(queries, None)

    def top_n(self, queries: Queries, n: int, allowed: ItemFilter) -> Sparse:
        """Filters remove candidates and leave the order of the rest. Where they leave too few, the
        rankers propose again, among the allowed items, and those candidates come after."""
        best = top_k(self.score(queries), n, allowed.items, allowed.excluded)
        first, short = as_sparse([best], queries.n_items), np.flatnonzero(~best.scored.all(axis=1))
        if not len(short) or len(allowed.items) == queries.n_items:
            return first
        excluded = first if allowed.excluded is None else first + allowed.excluded
        more = top_k(
            self._score_among(queries.take(short), allowed.items), n, allowed.items, excluded[short]
        )
        # Scores lie between 0 and 1, so this puts the new ones below the last one listed.
        lowest = best.score.min(axis=1, keepdims=True, where=best.scored, initial=1)
        best = TopK.empty(*best.column.shape)
        best.put(short, more._replace(score=more.score * lowest[short]))
        return first + as_sparse([best], queries.n_items)

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        """The trees are not additive, so the rankers' contributions count equally."""
        return self._equal_blend().explain(queries, pairs)

    def user_segments(self) -> tuple[Array, Array] | None:
        return self._equal_blend().user_segments()

    def folds(self, first: Fold, parts: Sequence[Part], data: Dataset) -> Iterator[Fold]:
        """The first fold, and then further ones up to `windows`."""
        yield first
        holdout = first.holdout
        for _ in range(1, self.windows):
            if (another := holdout.another(data)) is None:
                return
            holdout = another
            yield Fold(holdout, [holdout.fit(part) for part in parts])

    def train(self, folds: Iterable[Fold], data: Dataset, context: Context) -> Array:
        """Train the trees. Returns the positions of the first fold's users who did not train
        them."""
        self.repeats_, self.trees_, self.feature_names_ = context.repeats, None, list[str]()
        self.trained_events_ = len(data)
        vars(self).pop("_booster", None)
        train, validation, first = list[Examples](), list[Examples](), None
        for fold in folds:
            context.progress("gathering candidates")
            batches = self._candidates_of(fold, context.seed)
            is_validation = _validation_queries(fold.holdout, context.seed)
            first = first or (batches[0][1].names, np.flatnonzero(is_validation))
            train += _examples(batches, fold.holdout, ~is_validation)
            validation += _examples(batches, fold.holdout, is_validation)
        if first is None or not train or not validation:
            context.notes.append("rerank has too little data to learn from, and adds up the ranks.")
            return np.zeros(0, int)
        context.progress("training the trees")
        settings = {"max_depth": self.depth, "eta": self.learning_rate, "seed": context.seed}
        self.trees_ = train_trees(train, validation, self.trees, **settings)
        self.feature_names_, validation_rows = first
        return validation_rows

    def set_rankers(self, rankers: Sequence[Ranker], data: Dataset, context: Context) -> None:
        """Take the rankers that were fitted on all of the data."""
        self.rankers_, self.item_stats_ = list(rankers), item_stats(data, context.seed)

    def _train_on(self, data: Dataset, context: Context) -> None:
        folds: Iterable[Fold] = []
        if holdout := Holdout.of(data, _as_list_goal(context)):
            context.notes.append(f"rerank's validation: {holdout.description}.")
            first = Fold(holdout, [holdout.fit(part) for part in context.parts])
            folds = self.folds(first, context.parts, data)
        self.train(folds, data, context)

    def _candidates_of(self, fold: Fold, seed: int) -> Batches:
        queries = fold.holdout.queries.take(np.arange(min(self.users, len(fold.holdout.queries))))
        stats = item_stats(fold.holdout.train, seed)
        repeats = self.repeats_, fold.holdout.context.lists_history
        return list(propose(fold.rankers, stats, queries, self.candidates, *repeats))

    def _propose(
        self, queries: Queries, items: Array | None = None
    ) -> Iterator[tuple[Array, Candidates]]:
        repeats = self.repeats_, REPEAT_FEATURE in self.feature_names_
        return propose(self.rankers_, self.item_stats_, queries, self.candidates, *repeats, items)

    def _score_among(self, queries: Queries, items: Array | None) -> Sparse:
        batches = self._propose(queries, items)
        scores = [
            (rows, self._scores(found, len(rows), queries.n_items)) for rows, found in batches
        ]
        return assemble_rows(scores, queries.n_items)

    def _scores(self, found: Candidates, n_queries: int, n_items: int) -> Sparse:
        scores = found.rrf_score
        if self.trees_ and len(scores):
            scores = self._booster.inplace_predict(found.features)
        return pair_matrix(found.query, found.item, scores, (n_queries, n_items))

    def _equal_blend(self) -> Any:
        return recfw.blend(self.rankers_, [1.0] * len(self.rankers_))

    @cached_property
    def _booster(self) -> Any:
        return load_trees(self.trees_ or b"")


def _validation_queries(holdout: Holdout, seed: int) -> Array:
    """A mask that picks the same users in every fold."""
    draws = np.random.default_rng(seed).random(holdout.train.n_users)
    return draws[holdout.train.users.index(holdout.users.ids)] < VALIDATION_SHARE


def _examples(batches: Batches, holdout: Holdout, chosen: Array) -> Iterator[Examples]:
    """The candidates of the chosen queries. A query without a hit among them teaches nothing."""
    for rows, found in batches:
        hits = ~np.isnan(scores_at(holdout.truth[rows], found.query, found.item))
        useful = chosen[rows] & (np.bincount(found.query, hits, len(rows)) > 0)
        if useful.any():
            kept, sizes = useful[found.query], np.bincount(found.query, minlength=len(rows))
            yield Examples(found.features[kept], hits[kept], sizes[useful])


def _as_list_goal(context: Context) -> Context:
    """The trees learn from hits, also where the goal is ratings."""
    if context.goal != "rating":
        return context
    return replace(context, goal="top", validation=replace(context.validation, objective=None))
