import logging
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np

import recfw
from recfw import (
    Array,
    Context,
    Dataset,
    Holdout,
    Pairs,
    Pipeline,
    Predictor,
    Queries,
    Ranker,
    Scores,
    option,
)
from recfw.errors import warn
from recfw_auto.candidate_models import Entry, candidate_models, stand_in

LEAST_TRIALS = 6
SURE = 2.5  # standard errors by which the best must beat the baseline
RERANK_FROM_USERS = 300


@dataclass(frozen=True)
class Effort:
    work: float
    trials: int
    parts: int
    windows: int


EFFORTS = {
    "quick": Effort(10, 0, 4, 1),
    "normal": Effort(200, 20, 6, 2),
    "thorough": Effort(1400, 60, 8, 4),
}


@dataclass(frozen=True)
class Tried:
    entry: Entry
    ranker: Ranker
    merits: Array

    @property
    def merit(self) -> float:
        return float(self.merits.mean())


@dataclass
class Auto:
    """Tries the rankers that suit the data and the goal, tunes the best, and then blends or reranks
    them, all on validation data. It refits the winner on everything, and reports it as a config.

    Installed third-party rankers take part. One may declare `work(data)`, in seconds on two cores.
    """

    effort: Literal["quick", "normal", "thorough"] = option("normal", "quick, normal or thorough")

    def fit(self, data: Dataset, context: Context) -> None:
        self.ranker_ = self._choose(data, context)
        # Lists and ratings are different jobs; a quick model does the one that is not the goal.
        other = Pipeline(stand_in(data)).plan.fit(data, context) if data.has_ratings else None
        self.rater_ = self.ranker_ if context.goal == "rating" else other
        self.lister_ = other if context.goal == "rating" else None

    @property
    def can_predict(self) -> bool:
        return self.rater_ is not None

    def score(self, queries: Queries) -> Scores:
        return (self.lister_ or self.ranker_).score(queries)

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        return cast(Predictor, self.rater_).predict(queries, pairs)

    def _choose(self, data: Dataset, context: Context) -> Ranker:
        baseline = "bias" if context.goal == "rating" else "popular"
        # A fallback is no choice to keep: there may be enough data by now.
        if (earlier := context.choices.get("plugins", baseline)) != baseline:
            context.notes.append(f"auto keeps its choice of {earlier}.")
            return Pipeline(earlier, context.choices["set"]).plan.fit(data, context)
        holdout = Holdout.of(data, context)
        tried = self._try(holdout, context) if holdout else []
        if holdout is None or not tried:
            reason = "the data is too small to compare models"
        elif not _beats(tried[0].merits, holdout.merits_of(holdout.fit(Pipeline(baseline).plan))):
            reason = "no model clearly beats it on validation data"
        else:
            return self._combine(tried[: EFFORTS[self.effort].parts], holdout, data, context)
        context.choices.update(plugins=baseline, set={})
        context.notes.append(f"auto falls back to {baseline}: {reason}.")
        return Pipeline(baseline).plan.fit(data, context)

    def _try(self, holdout: Holdout, context: Context) -> list[Tried]:
        """Every ranker that the budget allows, then tuned, the best first. A fit is paid for twice,
        since it may be needed again on all the data."""
        effort, tried = EFFORTS[self.effort], []
        left = effort.work
        for entry in candidate_models(holdout.train, context, effort.work):
            if 2 * entry.work <= left:
                left -= 2 * entry.work
                context.progress(f"auto: trying {entry.name}")
                if attempt := _attempt(entry, holdout):
                    tried.append(attempt)
        tried.sort(key=lambda own: -own.merit)
        for place, own in enumerate(tried[: effort.parts]):
            trials = min(effort.trials, int(left / min(effort.parts - place, 3) / own.entry.work))
            if trials >= LEAST_TRIALS and not own.entry.options:
                left -= trials * own.entry.work
                context.progress(f"auto: tuning {own.entry.name}")
                best = recfw.tune_on(Pipeline(own.entry.name), holdout, trials).best
                options = {key.rpartition(".")[2]: value for key, value in best.items()}
                tried[place] = _attempt(replace(own.entry, options=options), holdout) or own
        return sorted(tried, key=lambda own: -own.merit)

    def _combine(
        self, tried: list[Tried], holdout: Holdout, data: Dataset, context: Context
    ) -> Ranker:
        context.progress("auto: blending")
        chosen, weights, merits = _best_blend(tried, holdout)
        options = self._rerank_options(tried)
        rerank = _reranker(tried, options, merits, holdout, data, context)
        chosen = tried if rerank else chosen
        rankers = [_plan(own.entry).fit(data, context) for own in chosen]
        names = [own.entry.name for own in chosen]
        settings = {
            f"{own.entry.name}.{k}": v for own in chosen for k, v in own.entry.options.items()
        }
        if rerank:
            rerank.finish(rankers, data, context)
            ranker, names = rerank, [*names, "rerank"]
            settings |= {f"rerank.{key}": value for key, value in options.items()}
        elif len(rankers) > 1:
            ranker = recfw.blend(rankers, weights)
            names = [f"{name}:{weight:g}" for name, weight in zip(names, weights, strict=True)]
        else:
            ranker = rankers[0]
        plugins = ",".join(names)
        context.choices.update(plugins=plugins, set=settings)
        standings = ", ".join(f"{own.entry.name} {holdout.figure(own.merits):.4f}" for own in tried)
        context.notes.append(f"auto chose {plugins}. Validation {holdout.metric}: {standings}.")
        return ranker

    def _rerank_options(self, tried: list[Tried]) -> dict[str, Any]:
        effort = EFFORTS[self.effort]
        affordable = 1 + int(0.25 * effort.work / sum(own.entry.work for own in tried))
        size = {
            "quick": {"trees": 100, "users": 2000, "learning_rate": 0.12},
            "thorough": {"trees": 1000, "users": 20_000, "candidates": 150, "learning_rate": 0.04},
        }
        return {"windows": min(effort.windows, affordable), **size.get(self.effort, {})}


def _best_blend(tried: list[Tried], holdout: Holdout) -> tuple[list[Tried], list[float], Array]:
    """Its parts, weights and merits; the best ranker alone if no blend does better."""
    shares = holdout.best_weights([holdout.answers(own.ranker) for own in tried])
    parts = [own for own, share in zip(tried, shares, strict=True) if share]
    weights = [round(share, 2) for share in shares if share]
    merits = holdout.merits_of(recfw.blend([own.ranker for own in parts], weights))
    if merits.mean() <= tried[0].merit:
        return tried[:1], [1.0], tried[0].merits
    return parts, weights, merits


def _reranker(
    tried: list[Tried],
    options: dict[str, Any],
    blended: Array,
    holdout: Holdout,
    data: Dataset,
    context: Context,
) -> Any:
    """A trained `rerank`, or None where it does not suit or is clearly worse than the blend."""
    if context.goal == "rating" or len(holdout.queries) < RERANK_FROM_USERS or len(tried) < 2:
        return None
    rerank, first = recfw.create("rerank", options), (holdout, [own.ranker for own in tried])
    folds = rerank.folds(first, [_plan(own.entry) for own in tried], data)
    checked, merits = rerank.learn(folds, context)
    shared = checked < len(blended)
    gains = merits[shared] - blended[checked[shared]]
    return rerank if len(gains) and gains.mean() > -_error(gains) else None


def _plan(entry: Entry) -> Any:
    return Pipeline(
        entry.name, {f"{entry.name}.{key}": value for key, value in entry.options.items()}
    ).plan


def _attempt(entry: Entry, holdout: Holdout) -> Tried | None:
    """A ranker that refuses the data, or a third party's that fails, is left out and named."""
    try:
        ranker = holdout.fit(_plan(entry))
        return Tried(entry, ranker, holdout.merits_of(ranker))
    except Exception as error:
        if not isinstance(error, recfw.RecfwError):
            if recfw.registry().get(entry.name).package == "recfw":
                raise
            logging.getLogger("recfw").exception("%s failed:", entry.name)
        warn(f"auto leaves out {entry.name}, which fails with {error!r}.")
        return None


def _error(differences: Array) -> float:
    return float(differences.std() / np.sqrt(len(differences)))


def _beats(merits: Array, baseline: Array) -> bool:
    return bool((merits - baseline).mean() > SURE * _error(merits - baseline))
