"""Validation inside the training data, for rankers that choose, weigh or reorder other rankers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from recfw.data.arrays import Array, Sparse, offsets_of, pair_matrix, sorted_pair_matrix
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries, timestamps_of
from recfw.errors import RecfwError
from recfw.evaluation.splits import split
from recfw.evaluation.testset import relevance_threshold
from recfw.inference.batches import score_batches
from recfw.inference.ranking import rank
from recfw.inference.rating import estimate_ratings
from recfw.keywords import check_keywords
from recfw.plugins.options import create
from recfw.roles.capabilities import predicts
from recfw.roles.context import Context, ItemFilter
from recfw.roles.evaluator import Lists
from recfw.roles.stages import Part, Ranker
from recfw.scoring.blending import mean_z_scores
from recfw.scoring.selection import TopK, top_k, union_of

SHARE = 0.12  # enough to validate on, while the models that are compared still see most events
K = 10
MIN_USERS = 20  # below this, no difference between rankers could be significant
MAX_USERS = 8_000  # at which the standard error of a mean NDCG is about 0.003
GREEDY_STEPS = 12  # so weights come in steps of a twelfth
WEIGHING_CANDIDATES = 40  # from each ranker; a blend's first ten nearly all come from among these


@dataclass(frozen=True, eq=False)
class Holdout:
    """Validation events, held out as the goal would split them. Indices are those of the whole
    data.

    Attributes:
        train: The events that are not held out.
        context: The context in which to fit on them.
        queries: The users with a history and a held-out relevant item, in random order.
        truth: Queries by items, with 1 for each held-out relevant item.
        pairs: The held-out events' queries and items.
        ratings: Their ratings, or NaN.
    """

    train: Dataset
    context: Context
    queries: Queries
    truth: Sparse
    pairs: Pairs
    ratings: Array

    @classmethod
    @check_keywords()
    def of(cls, data: Dataset, context: Context, share: float = SHARE) -> Self | None:
        """Hold events out. Returns None where the data is too small to tell rankers apart.

        Args:
            data: The training set.
            context: The context of the ranker that validates.
            share: The share of events to hold out.
        """
        for method in (None, "random"):  # a period may hold only newcomers
            try:
                [part] = split(data, method, goal=context.goal, share=share, seed=context.seed)
            except RecfwError:
                continue
            holdout = cls._from(part.train, part.test, context)
            if len(holdout.queries) >= MIN_USERS:
                return holdout
        return None

    @classmethod
    def _from(cls, train: Dataset, test: Dataset, context: Context) -> Self:
        test = test.take(np.isin(test.user, train.active_users))
        wanted = np.ones(len(test), bool)
        if context.goal == "rating":
            wanted = ~np.isnan(test.rating)
        elif len(test):
            wanted &= ~(test.rating < (relevance_threshold(train, None) or -np.inf))
            wanted &= context.repeats | (train.seen[test.user, test.item] == 0)
        test = test.take(wanted)
        users = np.random.default_rng(context.seed).permutation(test.active_users)
        row = np.argsort(users)[np.searchsorted(test.active_users, test.user)].astype(np.int32)
        truth = pair_matrix(row, test.item, np.ones(len(test)), (len(users), train.n_items))
        inner = replace(context, whole=train, notes=[], curves={}, choices={}, parts=())
        pairs = Pairs(row, test.item, timestamps_of(test.events))
        return cls(train, inner, train.queries(users), truth.sign(), pairs, test.rating)

    @property
    def metric(self) -> str:
        """The name of the metric that the goal is validated on."""
        return "rmse" if self.context.goal == "rating" else f"ndcg@{K}"

    def fit(self, part: Part) -> Ranker:
        """Fit on the events that are not held out.

        Args:
            part: One of `context.parts`, or a `Pipeline`'s `plan`.
        """
        return part.fit(self.train, self.context)

    def user_metrics(self, ranker: Ranker) -> Array:
        """Higher is better: each user's NDCG@10, or each rating's negative squared error.

        Args:
            ranker: A ranker from `fit`.
        """
        if self.context.goal == "rating":
            return -((self._estimates(ranker) - self.ratings) ** 2)
        return self.ndcg(
            rank(ranker, self._sample, K, self.train.popular_first, self.context.repeats).column
        )

    def mean_metric(self, user_metrics: Array) -> float:
        """The value of `metric`.

        Args:
            user_metrics: The result of `user_metrics`, or its mean.
        """
        mean = user_metrics.mean()
        return float(np.sqrt(-mean) if self.context.goal == "rating" else mean)

    def ndcg(self, lists: Array) -> Array:
        """Each list's NDCG@10.

        Args:
            lists: Item indices, with a row for each of the first `queries`.
        """
        return create("ndcg").measure(
            Lists(K, lists, self.truth[: len(lists)], self.train, lambda: iter(()))
        )

    def blend_weights(self, rankers: Sequence[Ranker]) -> list[float]:
        """Weights for `blend` that sum to one, by greedy ensemble selection (Caruana et al. 2004).

        Args:
            rankers: Rankers from `fit`.
        """
        on_ratings = self.context.goal == "rating" and all(map(predicts, rankers))
        measure = (self._rating_objective if on_ratings else self._list_objective)(rankers)
        counts, best, best_value = np.zeros(len(rankers)), np.zeros(len(rankers)), -np.inf
        for step in range(1, GREEDY_STEPS + 1):
            values = [measure((counts + added) / step) for added in np.eye(len(rankers))]
            counts[np.argmax(values)] += 1
            if max(values) > best_value:
                best, best_value = counts / step, max(values)
        return best.tolist()

    def _rating_objective(self, rankers: Sequence[Ranker]) -> Callable[[Array], float]:
        estimates = np.array([self._estimates(ranker) for ranker in rankers])
        return lambda weights: -float(np.mean((weights @ estimates - self.ratings) ** 2))

    def _list_objective(self, rankers: Sequence[Ranker]) -> Callable[[Array], float]:
        """The rankers score their candidates once, and any weights are then tried on those."""
        queries, order = self._sample, self.train.popular_first
        allowed, batches = (
            ItemFilter(order, None if self.context.repeats else queries.occurrences),
            [],
        )
        for rows, scorers in score_batches(rankers, queries):
            query, item = union_of(
                [scorer.top(WEIGHING_CANDIDATES, allowed.take(rows)) for scorer in scorers]
            )
            batches.append(
                (
                    rows,
                    query,
                    item,
                    [scorer.score_pairs_with_stats(query, item) for scorer in scorers],
                )
            )

        def measure(weights: Array) -> float:
            lists = TopK.empty(len(queries), min(K, len(order)))
            for rows, query, item, scores in batches:
                blended = mean_z_scores(
                    offsets_of(np.bincount(query, minlength=len(rows))), scores, weights
                )
                lists.put(
                    rows,
                    top_k(
                        sorted_pair_matrix(query, item, blended, (len(rows), len(order))), K, order
                    ),
                )
            return float(self.ndcg(lists.column).mean())

        return measure

    def _estimates(self, ranker: Ranker) -> Array:
        return estimate_ratings(
            ranker, self.queries, self.pairs, self.train.biases, self.train.scale
        )[0]

    @cached_property
    def _sample(self) -> Queries:
        return self.queries.take(np.arange(min(MAX_USERS, len(self.queries))))
