"""Makes one model of the best trials: a reranking or stacking, a blend, or the best alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

import recfw
from recfw import Array, Context, Dataset, Holdout, Ranker
from recfw_auto.budget import Budget, Effort
from recfw_auto.candidate_models import Skipped
from recfw_auto.candidates import Examples
from recfw_auto.rerank import Fold, Rerank, refitted
from recfw_auto.search import Trial
from recfw_auto.selection import forward_selection
from recfw_auto.stack import Stack, can_stack

MIN_RERANK_USERS = 300  # validation users; with fewer, there are too few hits to learn from
CHECK_SHARE, MAX_CHECK_USERS = 0.25, 2_000  # on whom the reranker is compared with the blend
MAX_CHECK_EXAMPLES = 6_000  # that it learns from for this
CLEARLY_WORSE = 2.5  # standard errors; it learns from fewer users for this than in the end
ENOUGH_EXAMPLES = 30_000  # validation users, beyond which a further window adds little
WINDOWS_SHARE = 0.15  # of the budget, which further windows may take in any case
SELECTION_USERS = 4_000  # on whom the rankers are chosen
# For each second that a ranker adds to all users' lists, it must add this much to the reranker's
# log likelihood of a hit, or else to its share of a blend. Users past PRICED_USERS are free.
RERANK_PRICE, BLEND_PRICE, PRICED_USERS = 0.0015, 0.05, 30_000
MAX_BYTES, MAX_GROWTH = 2**28, 4  # in memory for all rankers; or times the first, if that is more
RERANK_OPTIONS = ("learner", "windows", "users")  # that are set here
FEATURE_WORK = 0.035  # for each ranker's features of a thousand users


def rerank_work(holdout: Holdout, effort: Effort) -> float:
    """To gather one window's examples and learn from them, or 0 if nothing will be reranked."""
    if holdout.context.goal == "rating" or len(holdout.queries) < MIN_RERANK_USERS:
        return 0.0
    return 1 + min(len(holdout.queries), effort.users) / 2_000


@dataclass
class Combination:
    """`skipped` gathers the reason for each trial that is left out."""

    holdout: Holdout
    effort: Effort
    budget: Budget
    skipped: Skipped

    def fit(self, trials: list[Trial], data: Dataset, context: Context) -> Ranker:
        """The model, fitted on all the data. Its config goes to `context.choices`."""
        self.budget.begin(0, "blending")
        trials, weights = self._worth_their_cost(trials)
        rerank = self._reranker(trials, weights, data, context)
        is_stacked = len(trials) > 1 and can_stack(self.holdout)
        if not (rerank or is_stacked):
            unused = [trial for trial, weight in zip(trials, weights, strict=True) if not weight]
            self.skipped |= {trial.model.name: "adds nothing" for trial in unused}
            trials = [trial for trial in trials if trial.model.name not in self.skipped]
            weights = [weight for weight in weights if weight]
        models = [trial.model for trial in trials]
        self.budget.begin(sum(model.fit_work(data) for model in models), "fitting on all")
        plans, names = [model.plan for model in models], [model.name for model in models]
        settings = {key: value for model in models for key, value in model.settings.items()}
        if rerank:
            earlier = [trial.ranker for trial in trials]
            rerank.set_rankers(refitted(plans, earlier, data, context), data, context)
            settings |= {f"rerank.{key}": getattr(rerank, key) for key in RERANK_OPTIONS}
            context.choices.update(plugins=",".join([*names, "rerank"]), set=settings)
            return rerank
        rankers = [plan.fit(data, context) for plan in plans]
        if is_stacked:
            (stack := Stack()).train(self.holdout, [trial.ranker for trial in trials])
            stack.set_rankers(rankers, data)
            context.choices.update(plugins=",".join([*names, "stack"]), set=settings)
            return stack
        if len(rankers) > 1:
            names = [f"{name}:{weight:g}" for name, weight in zip(names, weights, strict=True)]
        context.choices.update(plugins=",".join(names), set=settings)
        return recfw.blend(rankers, weights) if len(rankers) > 1 else rankers[0]

    def _worth_their_cost(self, trials: list[Trial]) -> tuple[list[Trial], list[float]]:
        """The best trial and some others, with their weights in a blend, which may be zero."""
        holdout = self.holdout
        kept, room = trials[:1], max(MAX_BYTES, MAX_GROWTH * _bytes(trials[0].ranker))
        reason = "not worth its time to serve"
        for place in self._worth_adding(trials):
            kept.append(trials[place])
            if len(kept) > self.effort.max_rankers or sum(_bytes(t.ranker) for t in kept) > room:
                kept, reason = kept[:-1], "adds the least"
                break
        names = {trial.model.name for trial in kept}
        self.skipped |= {t.model.name: reason for t in trials if t.model.name not in names}
        weights = [round(share, 2) for share in holdout.blend_weights([t.ranker for t in kept])]
        if holdout.measure(_blend(kept, weights)).score > kept[0].result.score:
            return kept, weights
        return kept, [1.0] + [0.0] * (len(kept) - 1)

    def _worth_adding(self, trials: list[Trial]) -> Iterable[int]:
        """The places of the trials that add enough to the first, those that add most first."""
        holdout, rankers = self.holdout, [trial.ranker for trial in trials]
        thousands = min(len(holdout.train.active_users), PRICED_USERS) / 1000
        works = np.array([trial.model.serving_work(holdout.train) for trial in trials])
        if rerank_work(holdout, self.effort):
            rerank = Rerank(users=min(SELECTION_USERS, self.effort.users))
            examples = rerank.gather([Fold(holdout, rankers)], holdout.context)
            prices = RERANK_PRICE * thousands * (works + FEATURE_WORK)
            has_hits = any(len(batch.users) for batch in examples)
            return forward_selection(examples, rerank.feature_names_, prices) if has_hits else ()
        # A ranker's share comes in steps, so one that is nearly free needs none.
        margins = np.array(holdout.blend_weights(rankers)) + 0.1 - BLEND_PRICE * thousands * works
        return [
            place for place in np.argsort(-margins, stable=True) if place and margins[place] > 0
        ]

    def _reranker(
        self, trials: list[Trial], weights: list[float], data: Dataset, context: Context
    ) -> Rerank | None:
        """A trained one, or None where it does not suit or is clearly worse than the blend."""
        holdout = self.holdout
        if not (work := rerank_work(holdout, self.effort)):
            return None
        window = work + sum(trial.model.fit_work(data) for trial in trials)
        wanted = min(self.effort.windows, -(-ENOUGH_EXAMPLES // len(holdout.queries)))
        spare = max(self.budget.left, WINDOWS_SHARE * self.budget.total)
        windows = min(1 + int(spare // window), wanted)
        self.budget.plan((windows - 1) * window)
        self.budget.begin(work + (windows - 1) * window, "reranking")
        rerank = Rerank("network", windows=windows, users=self.effort.users)
        first = Fold(holdout, [trial.ranker for trial in trials])
        examples = rerank.gather(rerank.folds(first, [t.model.plan for t in trials], data), context)
        n_unseen = min(int(CHECK_SHARE * len(holdout.queries)), MAX_CHECK_USERS)
        unseen = holdout.take(np.arange(n_unseen))
        rerank.train(_without(examples, data.users.index(unseen.users.ids)), data, holdout.context)
        rerank.set_rankers(first.rankers, holdout.train, context)
        gain, error = unseen.measure(rerank).gain_over(unseen.measure(_blend(trials, weights)))
        if gain <= -CLEARLY_WORSE * error:
            self.skipped["rerank"] = "worse than the blend"
            return None
        rerank.train(examples, data, context)
        return rerank


def _bytes(ranker: Ranker) -> int:
    """Of the arrays and sparse matrices that it holds directly."""
    held = getattr(ranker, "__dict__", {})
    return sum(
        2 * value.data.nbytes if issparse(value) else getattr(value, "nbytes", 0)
        for name, value in held.items()
        if name.endswith("_")
    )


def _blend(trials: list[Trial], weights: list[float]) -> Any:
    rankers = [trial.ranker for trial, weight in zip(trials, weights, strict=True) if weight]
    return recfw.blend(rankers, [weight for weight in weights if weight])


def _without(examples: list[Examples], users: Array) -> list[Examples]:
    """The first of the other users' examples."""
    others: list[Examples] = []
    for batch in examples:
        if sum(len(earlier.users) for earlier in others) < MAX_CHECK_EXAMPLES:
            others.append(batch.take(~np.isin(batch.users, users)))
    return others
