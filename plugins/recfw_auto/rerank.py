from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

import recfw
from recfw import (
    Array,
    Capabilities,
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
from recfw_auto import migration, network
from recfw_auto.candidates import LATEST, REPEATS, Candidates, Examples, Proposer
from recfw_auto.features import item_stats

VALIDATION_SHARE = 0.25  # of users, on whom the trees stop early
# An update keeps the learner until the events have grown by this factor since it was trained.
# Raw scores and counts drift with the size of the data, and more data trains it better.
MAX_GROWTH = 1.25
SLOW_SECONDS = 20  # a ranker that takes longer to fit carries on from its fit on the first window


class Fold(NamedTuple):
    """Held-out events, and the rankers fitted without them."""

    holdout: Holdout
    rankers: Sequence[Ranker]


@dataclass
class Rerank:
    """The rankers before it propose candidates, and boosted trees or a small network order them.

    Those see each ranker's score and rank, the item's popularity and trend, how like the history
    it is, and how often and lately the user had it. They learn on windows held out inside the
    training data; the rankers are then fitted again on all of it.
    """

    learner: Literal["trees", "network"] = option("trees", "trees, or a network, which is faster")
    candidates: int = option(100, "Items to order for each user", least=1, tune=(50, 300))
    windows: int = option(2, "Held-out windows to learn from", least=1)
    users: int = option(6_000, "Most users to learn from in each window", least=1)
    trees: int = option(400, "Most trees", least=1)
    depth: int = option(5, "Depth of a tree", least=1, tune=(3, 8))
    learning_rate: float = option(0.06, "The trees' step", least=0, tune=(0.02, 0.2))

    wraps: ClassVar = True
    state_version: ClassVar = 3
    migrate = staticmethod(migration.migrate)

    def fit(self, data: Dataset, context: Context) -> None:
        first = self._train_on(data, context)
        self.set_rankers(refitted(context.parts, first, data, context), data, context)

    def update(self, data: Dataset, change: Change, context: Context) -> None:
        held = zip(context.parts, self.rankers_, strict=True)
        self.set_rankers([part.update(r, data, change, context) for part, r in held], data, context)
        [(_, sample)] = replace(self._proposer, names=()).propose(
            data.queries(data.active_users[:1])
        )
        if sample.names != self.feature_names_ or len(data) > MAX_GROWTH * self.trained_events_:
            self._train_on(data, context)

    def score(self, queries: Queries) -> Sparse:
        return self._score_among(queries, self.candidates)

    def top_n(self, queries: Queries, n: int, allowed: ItemFilter) -> Sparse:
        """Filters remove candidates and leave the order of the rest. Where too few are left, or n
        is larger, the rankers propose again among the other allowed items, and those come after.
        No round depends on n, so a shorter list is a prefix of a longer one."""
        best = top_k(self.score(queries), n, allowed.items, allowed.excluded)
        listed, count = as_sparse([best], queries.n_items), self.candidates
        lowest = best.score.min(axis=1, keepdims=True, where=best.scored, initial=1)
        has_more = n > count or len(allowed.items) < queries.n_items
        short = np.flatnonzero(~best.scored.all(axis=1) & has_more)
        while len(short):
            excluded = (listed if allowed.excluded is None else listed + allowed.excluded)[short]
            scores = self._score_among(
                queries.take(short), count, ItemFilter(allowed.items, excluded)
            )
            more = top_k(scores, n, allowed.items, excluded)
            # Scores lie between 0 and 1, so this puts the new ones below the last one listed.
            more = more._replace(
                score=np.where(more.scored, lowest[short] * (1 + more.score) / 3, 0)
            )
            lowest[short] = more.score.min(axis=1, keepdims=True, where=more.scored, initial=1)
            best = TopK.empty(*best.column.shape)
            best.put(short, more)
            listed = listed + as_sparse([best], queries.n_items)
            is_full = np.diff(scores.indptr) >= count  # or else the rankers have no more
            short, count = short[is_full & (np.diff(listed.indptr)[short] < n)], 2 * count
        return listed

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        """The learner is not additive, so the rankers' contributions count equally. Those that
        would have to score many times over for that are asked only if there are no others."""
        additive = [ranker for ranker in self.rankers_ if Capabilities(ranker).explain]
        return _equal_blend(additive or self.rankers_).explain(queries, pairs)

    def user_segments(self) -> tuple[Array, Array] | None:
        return _equal_blend(self.rankers_).user_segments()

    def folds(self, first: Fold, parts: Sequence[Part], data: Dataset) -> Iterator[Fold]:
        """The first fold, and then further ones up to `windows`."""
        yield first
        holdout = first.holdout
        for _ in range(1, self.windows):
            if (another := holdout.another(data)) is None:
                return
            holdout = another
            yield Fold(holdout, [holdout.fit(part) for part in parts])

    def gather(self, folds: Iterable[Fold], context: Context) -> list[Examples]:
        """The candidates of each fold's users who have a hit among them. Others teach nothing."""
        self.repeats_, self.feature_names_ = context.repeats, list[str]()
        groups = {REPEATS: context.lists_history, LATEST: context.goal == "next"}
        self.feature_groups_ = [name for name, is_used in groups.items() if is_used]
        examples = []
        for holdout, rankers in folds:
            context.progress("gathering candidates")
            stats = item_stats(holdout.train, context.seed)
            proposer = Proposer(
                rankers, stats, self.candidates, self.repeats_, self.feature_groups_
            )
            queries = holdout.queries.take(np.arange(min(self.users, len(holdout.queries))))
            users = holdout.train.users.index(holdout.users.ids)
            for rows, found in proposer.propose(queries):
                self.feature_names_ = found.names
                hits = ~np.isnan(scores_at(holdout.truth[rows], found.query, found.item))
                sizes = np.bincount(found.query, minlength=len(rows))
                batch = Examples(found.features, hits, sizes, users[rows])
                examples.append(batch.take(np.bincount(found.query, hits, len(rows)) > 0))
        return examples

    def train(self, examples: Sequence[Examples], data: Dataset, context: Context) -> None:
        self.trees_, self.network_, self.trained_events_ = None, None, len(data)
        vars(self).pop("_booster", None)
        is_validation = np.random.default_rng(context.seed).random(data.n_users) < VALIDATION_SHARE
        users = np.concatenate([np.zeros(0, int), *(batch.users for batch in examples)])
        if len(set(is_validation[users])) < 2:
            context.notes.append("rerank has too little data to learn from, and adds up the ranks.")
            return
        context.progress(f"training the {self.learner}")
        if self.learner == "network":
            self.network_ = network.train_network(examples, context.seed)
            return
        from recfw_auto.boosting import train_trees  # which imports XGBoost

        train, validation = (
            [b.take(side[b.users]) for b in examples] for side in (~is_validation, is_validation)
        )
        settings = {"max_depth": self.depth, "eta": self.learning_rate, "seed": context.seed}
        self.trees_ = train_trees(train, validation, self.trees, **settings)

    def set_rankers(self, rankers: Sequence[Ranker], data: Dataset, context: Context) -> None:
        """Take the rankers that were fitted on all of the data."""
        self.rankers_, self.item_stats_ = list(rankers), item_stats(data, context.seed)

    def _train_on(self, data: Dataset, context: Context) -> Sequence[Ranker]:
        """Returns the rankers of the first window, if there is one."""
        if (holdout := Holdout.of(data, _as_list_goal(context))) is None:
            self.train(self.gather([], context), data, context)
            return []
        context.notes.append(f"rerank's validation: {holdout.description}.")
        first = Fold(holdout, [holdout.fit(part) for part in context.parts])
        self.train(self.gather(self.folds(first, context.parts, data), context), data, context)
        return first.rankers

    @property
    def _proposer(self) -> Proposer:
        features = self.feature_groups_, self.feature_names_
        return Proposer(self.rankers_, self.item_stats_, self.candidates, self.repeats_, *features)

    def _score_among(
        self, queries: Queries, count: int, allowed: ItemFilter | None = None
    ) -> Sparse:
        scores = [
            (
                rows,
                pair_matrix(
                    found.query, found.item, self._scores(found), (len(rows), queries.n_items)
                ),
            )
            for rows, found in replace(self._proposer, count=count).propose(queries, allowed)
        ]
        return assemble_rows(scores, queries.n_items)

    def _scores(self, found: Candidates) -> Array:
        if self.network_ and len(found.item):
            return network.predict(self.network_, found.features, found.query)
        if self.trees_ and len(found.item):
            return self._booster.inplace_predict(found.features)
        return found.rrf_score

    @cached_property
    def _booster(self) -> Any:
        from recfw_auto.boosting import load_trees

        return load_trees(self.trees_ or b"")


def refitted(
    parts: Sequence[Part], earlier: Sequence[Ranker], data: Dataset, context: Context
) -> list[Ranker]:
    """The parts, fitted on all the data. A slow one carries on from its `earlier` fit."""
    change = Change(np.arange(data.n_users), np.arange(data.n_items), data.active_users)
    return [
        part.update(ranker, data, change, context)
        if carries_on(ranker, data)
        else part.fit(data, context)
        for part, ranker in zip_longest(parts, earlier)
    ]


def carries_on(ranker: Any, data: Dataset) -> bool:
    """Whether `refitted` updates this ranker, or one of this class."""
    offered = Capabilities(ranker)
    is_slow = offered.work and offered.work(data) > SLOW_SECONDS
    return bool(offered.update and is_slow and not (data.is_sample and offered.learns_in_blocks))


def _equal_blend(rankers: Sequence[Ranker]) -> Any:
    return recfw.blend(rankers, [1.0] * len(rankers))


def _as_list_goal(context: Context) -> Context:
    """The learner learns from hits, also where the goal is ratings."""
    if context.goal != "rating":
        return context
    return replace(context, goal="top", validation=replace(context.validation, objective=None))
