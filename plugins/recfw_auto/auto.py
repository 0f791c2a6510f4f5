import logging
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, cast

import numpy as np

import recfw
from recfw import (
    Array,
    Change,
    Context,
    Dataset,
    Holdout,
    Measurement,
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
from recfw.errors import warn
from recfw.toolkit import explain, openmp_conflict
from recfw_auto.candidate_models import CandidateModel, candidate_models, secondary_ranker

MIN_TUNING_TRIALS = 6  # the tuner's first round; fewer seldom beat the defaults
MIN_STANDARD_ERRORS = (
    2.5  # by which the best must beat the baseline; above 2, as it is the best of many
)
MIN_RERANK_USERS = 300  # validation users; with fewer, there are too few hits to train trees on
MAX_RERANK_CHECK = 2_000  # users on whom the reranker is compared with the blend


@dataclass(frozen=True)
class Effort:
    """A budget for `auto`.

    Attributes:
        work: About the seconds, on two cores, for fitting and tuning candidates.
        trials: The most tuning trials for each candidate.
        max_rankers: The most rankers to combine.
        windows: The most held-out windows that the reranker learns from.
    """

    work: float
    trials: int
    max_rankers: int
    windows: int


EFFORTS = {
    "quick": Effort(10, 0, 4, 1),
    "normal": Effort(200, 20, 6, 2),
    "thorough": Effort(1400, 60, 8, 4),
}


@dataclass(frozen=True)
class Trial:
    """A candidate model, fitted and measured on validation data."""

    model: CandidateModel
    ranker: Ranker
    result: Measurement


@dataclass
class Auto:
    """Tries the rankers that suit the data and the goal, tunes the best, and then blends or reranks
    them, all on validation data. It refits the winner on everything, and reports it as a config.

    Installed third-party rankers take part. One may declare `work(data)`, in seconds on two cores.
    """

    effort: Literal["quick", "normal", "thorough"] = option("normal", "quick, normal or thorough")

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
            Pipeline(secondary_ranker(data)).plan.fit(data, context) if data.has_ratings else None
        )
        self.ranker_, self.predictor_ = (
            (other, chosen) if other and context.goal == "rating" else (chosen, other)
        )

    def _choose(self, data: Dataset, context: Context) -> Ranker:
        if plan := _earlier_choice(context):
            return plan.fit(data, context)
        baseline, holdout = _baseline(context), Holdout.of(data, context)
        trials = self._run_trials(holdout, context) if holdout else []
        if holdout is None or not trials:
            reason = "the data is too small to compare models"
        elif not _beats_baseline(trials[0], holdout, baseline):
            reason = f"no model clearly beats it on validation data ({holdout.description})"
        else:
            return self._combine(trials[: EFFORTS[self.effort].max_rankers], holdout, data, context)
        context.choices.update(plugins=baseline, set={})
        context.notes.append(f"auto falls back to {baseline}: {reason}.")
        return Pipeline(baseline).plan.fit(data, context)

    def _run_trials(self, holdout: Holdout, context: Context) -> list[Trial]:
        """Fit and tune candidates within the budget, and return them best first.

        Each fit's cost is reserved a second time, for the refit on all the data.
        """
        effort, trials = EFFORTS[self.effort], []
        left = effort.work
        for model in candidate_models(holdout.train, context, effort.work):
            if 2 * model.work <= left:
                left -= 2 * model.work
                context.progress(f"auto: trying {model.name}")
                if trial := _run_trial(model, holdout):
                    trials.append(trial)
        trials.sort(key=lambda trial: -trial.result.score)
        for place, trial in enumerate(trials[: effort.max_rankers]):
            count = min(
                effort.trials, int(left / min(effort.max_rankers - place, 3) / trial.model.work)
            )
            if count >= MIN_TUNING_TRIALS and not trial.model.options:
                left -= count * trial.model.work
                context.progress(f"auto: tuning {trial.model.name}")
                best = recfw.tune_on(Pipeline(trial.model.name), holdout, count).best
                options = {key.rpartition(".")[2]: value for key, value in best.items()}
                trials[place] = _run_trial(replace(trial.model, options=options), holdout) or trial
        return sorted(trials, key=lambda trial: -trial.result.score)

    def _combine(
        self, trials: list[Trial], holdout: Holdout, data: Dataset, context: Context
    ) -> Ranker:
        context.progress("auto: blending")
        chosen, weights = _best_blend(trials, holdout)
        options = self._rerank_options(trials)
        rerank = _reranker(trials, options, _blend(chosen, weights), holdout, data, context)
        chosen = trials if rerank else chosen
        rankers = [_plan(trial.model).fit(data, context) for trial in chosen]
        names = [trial.model.name for trial in chosen]
        settings = {
            f"{trial.model.name}.{k}": v for trial in chosen for k, v in trial.model.options.items()
        }
        if rerank:
            rerank.set_rankers(rankers, data, context)
            ranker, names = rerank, [*names, "rerank"]
            settings |= {f"rerank.{key}": value for key, value in options.items()}
        elif len(rankers) > 1:
            ranker = recfw.blend(rankers, weights)
            names = [f"{name}:{weight:g}" for name, weight in zip(names, weights, strict=True)]
        else:
            ranker = rankers[0]
        plugins = ",".join(names)
        context.choices.update(plugins=plugins, set=settings)
        results = ", ".join(f"{trial.model.name} {trial.result.value:.4f}" for trial in trials)
        context.notes.append(f"auto chose {plugins}. Validation: {holdout.description}: {results}.")
        return ranker

    def _rerank_options(self, trials: list[Trial]) -> dict[str, Any]:
        effort = EFFORTS[self.effort]
        affordable = 1 + int(0.25 * effort.work / sum(trial.model.work for trial in trials))
        size = {
            "quick": {"trees": 100, "users": 2000, "learning_rate": 0.12},
            "thorough": {"trees": 1000, "users": 20_000, "candidates": 150, "learning_rate": 0.04},
        }
        return {"windows": min(effort.windows, affordable), **size.get(self.effort, {})}


def _baseline(context: Context) -> str:
    return "bias" if context.goal == "rating" else "popular"


def _earlier_choice(context: Context) -> Part | None:
    """The plan that was chosen before, or None if it was the baseline, so that the search
    reruns."""
    if (plugins := context.choices.get("plugins", _baseline(context))) == _baseline(context):
        return None
    context.notes.append(f"auto keeps its choice of {plugins}.")
    return Pipeline(plugins, context.choices.get("set")).plan


def _best_blend(trials: list[Trial], holdout: Holdout) -> tuple[list[Trial], list[float]]:
    """Its members and weights; the best ranker alone if no blend does better."""
    shares = holdout.blend_weights([trial.ranker for trial in trials])
    members = [trial for trial, share in zip(trials, shares, strict=True) if share]
    weights = [round(share, 2) for share in shares if share]
    if holdout.measure(_blend(members, weights)).score <= trials[0].result.score:
        return trials[:1], [1.0]
    return members, weights


def _blend(trials: list[Trial], weights: list[float]) -> Ranker:
    return recfw.blend([trial.ranker for trial in trials], weights)


def _reranker(
    trials: list[Trial],
    options: dict[str, Any],
    blended: Ranker,
    holdout: Holdout,
    data: Dataset,
    context: Context,
) -> Any:
    """A trained `rerank`, or None where it does not suit or is clearly worse than the blend."""
    if context.goal == "rating" or len(holdout.queries) < MIN_RERANK_USERS or len(trials) < 2:
        return None
    if other := openmp_conflict("xgboost"):
        context.notes.append(f"auto does not rerank: on macOS, XGBoost can crash beside {other}.")
        return None
    from recfw_auto.rerank import Fold, Rerank  # which imports XGBoost

    rerank, first = Rerank(**options), Fold(holdout, [trial.ranker for trial in trials])
    folds = rerank.folds(first, [_plan(trial.model) for trial in trials], data)
    if not len(rows := rerank.train(folds, data, context)):
        return None
    rerank.set_rankers(first.rankers, holdout.train, context)
    unseen = holdout.take(rows[:MAX_RERANK_CHECK])
    gain, error = unseen.measure(rerank).gain_over(unseen.measure(blended))
    return rerank if gain > -error else None


def _plan(model: CandidateModel) -> Any:
    return Pipeline(
        model.name, {f"{model.name}.{key}": value for key, value in model.options.items()}
    ).plan


def _run_trial(model: CandidateModel, holdout: Holdout) -> Trial | None:
    """A ranker that refuses the data, or a third party's that fails, is left out and named."""
    try:
        ranker = holdout.fit(_plan(model))
        return Trial(model, ranker, holdout.measure(ranker))
    except Exception as error:
        if not isinstance(error, recfw.RecfwError):
            if recfw.registry().get(model.name).package == "recfw":
                raise
            logging.getLogger("recfw").exception("%s failed:", model.name)
        warn(f"auto leaves out {model.name}, which fails with {error!r}.")
        return None


def _beats_baseline(trial: Trial, holdout: Holdout, baseline: str) -> bool:
    gain, error = trial.result.gain_over(holdout.measure(holdout.fit(Pipeline(baseline).plan)))
    return gain > MIN_STANDARD_ERRORS * error
