from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, cast

import numpy as np

from recfw import (
    Array,
    Change,
    Context,
    Dataset,
    Holdout,
    Pairs,
    Part,
    Pipeline,
    Predictor,
    Queries,
    Ranker,
    Scores,
    Sparse,
    option,
)
from recfw.toolkit import explain, sample_words
from recfw_auto.budget import EFFORTS, Budget
from recfw_auto.candidate_models import Skipped, candidate_models
from recfw_auto.combining import Combination, rerank_work
from recfw_auto.search import Search, Trial

# By this much the best must beat the baseline. It is above 2, since that is the best of many.
MIN_STANDARD_ERRORS = 2.5
USUAL_EVENTS = 1e6  # that the efforts' budgets are made for
MAX_USER_KNN_USERS = 50_000  # its time grows with their square


@dataclass
class Auto:
    """Tries the rankers that suit the data and the goal, tunes the best, and then blends or reranks
    them, all on validation data. It refits the winner on everything, and reports it as a config.

    Every installed ranker takes part by what it declares: its goals, and its work to fit and serve.
    """

    effort: Literal["quick", "normal", "thorough"] = option("normal", "quick, normal or thorough")
    include: tuple[str, ...] = option((), "Try only these rankers, whatever their goals and cost")
    exclude: tuple[str, ...] = option((), "Never try these rankers")

    learns_in_blocks: ClassVar = True
    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        state["predictor_"] = state.pop("rater_")
        state["ranker_"] = state.pop("lister_") or state["ranker_"]

    def fit(self, data: Dataset, context: Context) -> None:
        self._set_ranker_and_predictor(self._choose(data, context), data, context)

    def update(self, data: Dataset, change: Change, context: Context) -> None:
        if (plan := _earlier_choice(context)) is None:
            self.fit(data, context)
        else:
            chosen = cast(Ranker, self.predictor_) if context.goal == "rating" else self.ranker_
            self._set_ranker_and_predictor(
                plan.update(chosen, data, change, context), data, context
            )

    def score(self, queries: Queries) -> Scores:
        return self.ranker_.score(queries)

    def routes(self, queries: Queries) -> list[tuple[Ranker, Array]]:
        return [(self.ranker_, np.arange(len(queries)))]

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        return explain(self.ranker_, queries, pairs)

    @property
    def can_predict(self) -> bool:
        return self.predictor_ is not None

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        return cast(Predictor, self.predictor_).predict(queries, pairs)

    def _set_ranker_and_predictor(self, chosen: Ranker, data: Dataset, context: Context) -> None:
        """Keep the chosen model, and on ratings fit a cheap k-NN for the other task: ranking or
        rating prediction.
        """
        other = (
            Pipeline(_secondary_ranker(data)).plan.fit(data, context) if data.has_ratings else None
        )
        self.ranker_, self.predictor_ = (
            (other, chosen) if other and context.goal == "rating" else (chosen, other)
        )

    def _choose(self, data: Dataset, context: Context) -> Ranker:
        if plan := _earlier_choice(context):
            return plan.fit(data, context)
        effort, baseline = EFFORTS[self.effort], _baseline(context)
        models, skipped = candidate_models(data, context, self.include, self.exclude)
        # Beside the passes over data in blocks, a search of a few seconds would be false economy.
        scale = max(len(data) / USUAL_EVENTS, 1) if data.is_sample else 1
        if data.is_sample:
            context.notes.append(f"auto compared the models on {sample_words(data)}.")
        budget = Budget(scale * effort.work, context.progress)
        context = replace(context, progress=budget.report)
        if (holdout := Holdout.of(data, context)) is None:
            return _fall_back("the data is too small to compare models", data, context)
        budget.plan(rerank_work(holdout, effort))
        trials = Search(holdout, effort, budget, skipped).run(models, bool(self.include))
        if trials and _beats_baseline(trials[0], holdout, baseline):
            ranker = Combination(holdout, effort, budget, skipped).fit(trials, data, context)
            results = ", ".join(f"{trial.model.name} {trial.result.value:.4f}" for trial in trials)
            plugins = context.choices["plugins"]
            context.notes.append(
                f"auto chose {plugins}. Validation: {holdout.description}: {results}."
            )
        else:
            reason = f"no model clearly beats it on validation data ({holdout.description})"
            ranker = _fall_back(reason, data, context)
        context.notes.extend([_describe(skipped)] if skipped else [])
        return ranker


def _fall_back(reason: str, data: Dataset, context: Context) -> Ranker:
    context.choices.update(plugins=_baseline(context), set={})
    context.notes.append(f"auto falls back to {_baseline(context)}: {reason}.")
    return Pipeline(_baseline(context)).plan.fit(data, context)


def _describe(skipped: Skipped) -> str:
    names: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        names.setdefault(reason, []).append(name)
    groups = (f"{', '.join(group)} ({reason})" for reason, group in names.items())
    return f"auto left out {'; '.join(groups)}."


def _secondary_ranker(data: Dataset) -> str:
    """The ranker for the job that is not the goal. `user-knn` is quadratic in the users."""
    return "user-knn" if len(data.active_users) <= MAX_USER_KNN_USERS else "item-knn"


def _baseline(context: Context) -> str:
    return "bias" if context.goal == "rating" else "popular"


def _earlier_choice(context: Context) -> Part | None:
    """The plan that was chosen before, or None if it was the baseline, so that the search
    reruns."""
    if (plugins := context.choices.get("plugins", _baseline(context))) == _baseline(context):
        return None
    context.notes.append(f"auto keeps its choice of {plugins}.")
    return Pipeline(plugins, context.choices.get("set")).plan


def _beats_baseline(trial: Trial, holdout: Holdout, baseline: str) -> bool:
    gain, error = trial.result.gain_over(holdout.measure(holdout.fit(Pipeline(baseline).plan)))
    return gain > MIN_STANDARD_ERRORS * error
