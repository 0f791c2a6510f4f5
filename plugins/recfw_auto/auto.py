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
from recfw_auto.roster import Entry, roster

LEAST_TRIALS = 6
SURE = 2.5  # standard errors by which the best must beat the baseline
RERANK_FROM_USERS = 300
LISTER = "user-knn"  # makes the lists when the goal is ratings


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
        self.ranker_: Any = None
        baseline = "bias" if context.goal == "rating" else "popular"
        holdout = Holdout.of(data, context)
        tried = self._try(holdout, context) if holdout else []
        if holdout is None or not tried:
            reason = "the data is too small to compare models"
        elif not _beats(tried[0].merits, holdout.merits_of(holdout.fit(Pipeline(baseline).plan))):
            reason = "no model clearly beats it on validation data"
        else:
            self._combine(tried[: EFFORTS[self.effort].parts], holdout, data, context)
            self._add_estimates(data, context)
            return
        self.ranker_ = Pipeline(baseline).plan.fit(data, context)
        context.choices.update(plugins=baseline, set={})
        context.notes.append(f"auto falls back to {baseline}: {reason}.")
        self._add_estimates(data, context)

    @property
    def can_predict(self) -> bool:
        return self.rater_ is not None

    def score(self, queries: Queries) -> Scores:
        return (self.lister_ or self.ranker_).score(queries)

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        return cast(Predictor, self.rater_).predict(queries, pairs)

    def _try(self, holdout: Holdout, context: Context) -> list[Tried]:
        """Every ranker that the budget allows, then tuned, the best first. A fit is paid for twice,
        since it may be needed again on all the data."""
        effort, tried = EFFORTS[self.effort], []
        left = effort.work
        for entry in roster(holdout.train, context, effort.work):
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
                best = recfw.search(Pipeline(own.entry.name), holdout, trials).best
                options = {key.rpartition(".")[2]: value for key, value in best.items()}
                tried[place] = _attempt(replace(own.entry, options=options), holdout) or own
        return sorted(tried, key=lambda own: -own.merit)

    def _combine(
        self, tried: list[Tried], holdout: Holdout, data: Dataset, context: Context
    ) -> None:
        context.progress("auto: blending")
        weights, _ = holdout.best_weights([holdout.answers(own.ranker) for own in tried])
        parts = [
            (own, round(weight, 2)) for own, weight in zip(tried, weights, strict=True) if weight
        ]
        merits = holdout.merits_of(
            recfw.blend([own.ranker for own, _ in parts], [weight for _, weight in parts])
        )
        if merits.mean() <= tried[0].merit:
            parts, merits = [(tried[0], 1.0)], tried[0].merits
        plugins = ",".join(
            own.entry.name + (f":{weight:g}" if len(parts) > 1 else "") for own, weight in parts
        )
        chosen, rerank, options = [own for own, _ in parts], None, {}
        if (
            context.goal != "rating"
            and len(holdout.queries) >= RERANK_FROM_USERS
            and len(tried) > 1
        ):
            options = self._rerank_options(tried)
            rerank = recfw.create("rerank", options)
            first = holdout, [own.ranker for own in tried]
            checked, own_merits = rerank.learn(
                rerank.lessons(first, [_plan(own.entry) for own in tried], data), context
            )
            shared = checked < len(merits)
            if shared.any() and own_merits[shared].mean() > merits[checked[shared]].mean() - _error(
                own_merits[shared] - merits[checked[shared]]
            ):
                plugins, chosen = ",".join([*(own.entry.name for own in tried), "rerank"]), tried
            else:
                rerank, options = None, {}
        rankers = [_plan(own.entry).fit(data, context) for own in chosen]
        if rerank:
            rerank.finish(rankers, data, context)
        blended = (
            recfw.blend(rankers, [weight for _, weight in parts])
            if len(rankers) > 1
            else rankers[0]
        )
        self.ranker_ = rerank or blended
        settings = {
            f"{own.entry.name}.{k}": v for own in chosen for k, v in own.entry.options.items()
        }
        context.choices.update(
            plugins=plugins, set=settings | {f"rerank.{k}": v for k, v in options.items()}
        )
        standings = ", ".join(f"{own.entry.name} {holdout.figure(own.merits):.4f}" for own in tried)
        context.notes.append(f"auto chose {plugins}. Validation {holdout.metric}: {standings}.")

    def _rerank_options(self, tried: list[Tried]) -> dict[str, Any]:
        effort = EFFORTS[self.effort]
        affordable = 1 + int(0.25 * effort.work / sum(own.entry.work for own in tried))
        size = {
            "quick": {"trees": 100, "users": 2000, "learning_rate": 0.12},
            "thorough": {"trees": 1000, "users": 20_000, "candidates": 150, "learning_rate": 0.04},
        }
        return {"windows": min(effort.windows, affordable), **size.get(self.effort, {})}

    def _add_estimates(self, data: Dataset, context: Context) -> None:
        """Lists and ratings are different jobs; a quick model does the one that is not the goal."""
        other = Pipeline(LISTER).plan.fit(data, context) if data.has_ratings else None
        self.rater_ = self.ranker_ if context.goal == "rating" else other
        self.lister_ = other if context.goal == "rating" else None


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
        if recfw.registry().get(entry.name).package == "recfw" and not isinstance(
            error, recfw.RecfwError
        ):
            raise
        if not isinstance(error, recfw.RecfwError):
            logging.getLogger("recfw").exception("%s failed:", entry.name)
        recfw.warn(f"auto leaves out {entry.name}, which fails with {error!r}.")
        return None


def _error(differences: Array) -> float:
    return float(differences.std() / np.sqrt(len(differences)))


def _beats(merits: Array, baseline: Array) -> bool:
    return bool((merits - baseline).mean() > SURE * _error(merits - baseline))
