"""Validation inside the training data, for rankers that choose, weigh or reorder other rankers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from recfw.composition.blend import standardize
from recfw.data.arrays import Array, Sparse, pair_matrix
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.errors import RecfwError
from recfw.evaluation.splits import split
from recfw.evaluation.testset import relevance_threshold
from recfw.model.inference import dense_blocks, estimate, rank
from recfw.model.lookup import times_of
from recfw.plugins.options import create
from recfw.roles.evaluator import Lists
from recfw.roles.stages import Context, Part, Predictor, Ranker
from recfw.scoring.scores import Scores
from recfw.scoring.selection import Top, top_k

SHARE, K = 0.12, 10
LEAST_USERS, MOST_USERS = 20, 8_000
MOST_CELLS = 2**25  # of the scores that are kept for each ranker
GREEDY_STEPS = 12


@dataclass(frozen=True, eq=False)
class Holdout:
    """Events set aside as the goal would split them. All indices are those of the whole data.

    `queries` are the users with a history and something to find, in random order. For the goal
    "rating", a ranker's answers are its estimates of `ratings`; otherwise they are standardized
    scores for the first `judged` queries.
    """

    train: Dataset
    context: Context
    queries: Queries
    truth: Sparse
    pairs: Pairs
    ratings: Array

    @classmethod
    def of(cls, data: Dataset, context: Context, share: float = SHARE) -> Self | None:
        """None where the data is too small to tell rankers apart."""
        for method in (None, "random"):  # a period may hold only newcomers
            try:
                [part] = split(data, method, goal=context.goal, share=share, seed=context.seed)
            except RecfwError:
                continue
            holdout = cls._from(part.train, part.test, context)
            if len(holdout.queries) >= LEAST_USERS:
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
        pairs = Pairs(row, test.item, times_of(test.events))
        return cls(train, inner, train.queries(users), truth.sign(), pairs, test.rating)

    @cached_property
    def judged(self) -> Queries:
        count = max(MOST_CELLS // self.train.n_items, LEAST_USERS)
        return self.queries.take(np.arange(min(count, len(self.queries))))

    def fit(self, part: Part) -> Ranker:
        return part.fit(self.train, self.context)

    def answers(self, ranker: Ranker) -> Array:
        if self.context.goal == "rating":
            return estimate(cast(Predictor, ranker), self.train, self.queries, self.pairs)[0]
        answers = np.empty(self.judged.shape, np.float32)
        for rows, _, scores in dense_blocks(ranker, self.judged):
            answers[rows] = standardize(scores)[0]
        return answers

    @property
    def metric(self) -> str:
        return "rmse" if self.context.goal == "rating" else f"ndcg@{K}"

    def figure(self, merits: Array) -> float:
        return float(np.sqrt(-merits.mean()) if self.context.goal == "rating" else merits.mean())

    def merits_of(self, ranker: Ranker) -> Array:
        """Like `merits`, but on more users, since no scores are kept."""
        if self.context.goal == "rating":
            return self.merits(self.answers(ranker))
        order, repeats = self.train.popular_first, self.context.repeats
        return self.ndcg(rank(ranker, self._sampled, K, order, repeats))

    def merits(self, answers: Scores) -> Array:
        """Higher is better: each user's NDCG@10, or each rating's negative squared error."""
        if self.context.goal == "rating":
            return -((answers - self.ratings) ** 2)
        return self.ndcg(
            top_k(
                answers,
                K,
                self.train.popular_first,
                None if self.context.repeats else self.judged.matrix,
            )
        )

    def ndcg(self, top: Top) -> Array:
        """For the lists of the first queries."""
        lists = Lists(K, top.column, self.truth[: len(top.column)], self.train, lambda: iter(()))
        return create("ndcg").measure(lists)

    def best_weights(self, answers: Sequence[Array]) -> list[float]:
        """Blend weights by greedy selection (Caruana et al. 2004)."""
        counts, total = np.zeros(len(answers)), np.zeros_like(answers[0])
        best, best_merit = counts, -np.inf
        for step in range(1, GREEDY_STEPS + 1):
            tried = [self.merits((total + own) / np.float32(step)).mean() for own in answers]
            winner = int(np.argmax(tried))
            counts[winner] += 1
            total += answers[winner]
            if tried[winner] > best_merit:
                best, best_merit = counts / step, tried[winner]
        return best.tolist()

    @cached_property
    def _sampled(self) -> Queries:
        return self.queries.take(np.arange(min(MOST_USERS, len(self.queries))))
