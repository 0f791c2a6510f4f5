from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import xgboost

from recfw import Array, Context, Dataset, Holdout, Part, Queries, Ranker, Sparse, option
from recfw.toolkit import blocks, pair_matrix, top_k
from recfw_auto.candidates import Candidates, item_facts, propose

CHECKED_SHARE = 0.25  # of users, on whom the trees stop and are judged
PATIENCE = 60
Fold = tuple[Holdout, Sequence[Ranker]]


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

    def fit(self, data: Dataset, context: Context) -> None:
        holdout = Holdout.of(data, context)
        first = holdout and (holdout, [holdout.fit(part) for part in context.parts])
        self.learn(self.folds(first, context.parts, data) if first else [], context)
        self.finish([part.fit(data, context) for part in context.parts], data, context)

    def folds(self, first: Fold, parts: Sequence[Part], data: Dataset) -> Iterator[Fold]:
        """The first window, then those before it; without a time order, other random ones."""
        yield first
        holdout: Holdout | None = first[0]
        for _ in range(1, self.windows):
            assert holdout is not None
            context = replace(holdout.context, seed=holdout.context.seed + 1)
            in_order = context.goal == "next" or (
                context.goal == "top" and "timestamp" in data.events
            )
            if (holdout := Holdout.of(holdout.train if in_order else data, context)) is None:
                return
            yield holdout, [holdout.fit(part) for part in parts]

    def learn(self, folds: Iterable[Fold], context: Context) -> tuple[Array, Array]:
        """Returns the first window's checked queries, and the NDCG of each."""
        self.repeats_, self.trees_ = context.repeats, None
        vars(self).pop("_booster", None)
        sides: tuple[list[Any], list[Any]] = [], []
        first = None
        for holdout, rankers in folds:
            context.progress("gathering candidates")
            found, hit = self._labeled(holdout, rankers, context.seed)
            checked = (
                np.random.default_rng(context.seed).random(holdout.train.n_users)[
                    holdout.queries.user
                ]
                < CHECKED_SHARE
            )
            first = first or (holdout, found, checked)
            useful = np.bincount(found.query, hit, len(checked)) > 0
            for side, members in zip(sides, (~checked, checked), strict=True):
                rows = (useful & members)[found.query]
                side.append(
                    (
                        found.features[rows],
                        hit[rows],
                        np.unique(found.query[rows], return_counts=True)[1],
                    )
                )
        if first is None or not all(sum(len(part[2]) for part in side) for side in sides):
            context.notes.append("rerank has too little data to learn from, and adds up the ranks.")
            return np.zeros(0, int), np.zeros(0)
        context.progress("training the trees")
        self.trees_ = self._grow(*sides, context.seed)
        holdout, found, checked = first
        asked = min(self.users, len(checked))
        merits = holdout.ndcg(top_k(self._scores(found, (asked, holdout.train.n_items)), 10))
        return np.flatnonzero(checked[:asked]), merits[checked[:asked]]

    def finish(self, rankers: Sequence[Ranker], data: Dataset, context: Context) -> None:
        self.rankers_, self.facts_ = list(rankers), item_facts(data, context.seed)

    def score(self, queries: Queries) -> Sparse:
        found = propose(self.rankers_, self.facts_, queries, self.candidates, self.repeats_)
        return self._scores(found, queries.shape)

    def _scores(self, found: Candidates, shape: tuple[int, int]) -> Sparse:
        scores = found.features[:, 0]
        if self.trees_ and len(scores):
            scores = self._booster.inplace_predict(found.features)
        return pair_matrix(found.query, found.item, scores, shape)

    def _labeled(
        self, holdout: Holdout, rankers: Sequence[Ranker], seed: int
    ) -> tuple[Candidates, Array]:
        facts, parts = item_facts(holdout.train, seed), []
        for rows in blocks(min(self.users, len(holdout.queries)), holdout.train.n_items):
            found = propose(
                rankers, facts, holdout.queries.take(rows), self.candidates, self.repeats_
            )
            parts.append((rows[found.query], found.item, found.features))
        query, item, features = map(np.concatenate, zip(*parts, strict=True))
        return Candidates(query, item, features), holdout.truth[query, item] if len(
            query
        ) else np.zeros(0)

    def _grow(self, learning: list[Any], checking: list[Any], seed: int) -> bytes:
        def matrix(side: list[Any], like: Any = None) -> Any:
            features, hits, groups = map(np.concatenate, zip(*side, strict=True))
            return xgboost.QuantileDMatrix(features, hits, group=groups, max_bin=64, ref=like)

        settings = {
            "objective": "binary:logistic",
            "eval_metric": "ndcg@30",
            "max_depth": self.depth,
            "eta": self.learning_rate,
            "min_child_weight": 20,
            "lambda": 10,
            "colsample_bynode": 0.4,
            "max_bin": 64,
            "seed": seed,
        }
        train = matrix(learning)
        stop = xgboost.callback.EarlyStopping(rounds=PATIENCE, save_best=True)
        trees = xgboost.train(
            settings,
            train,
            self.trees,
            evals=[(matrix(checking, train), "check")],
            verbose_eval=False,
            callbacks=[stop],
        )
        return bytes(trees.save_raw("json"))

    @cached_property
    def _booster(self) -> xgboost.Booster:
        return xgboost.Booster(model_file=bytearray(self.trees_ or b""))
