"""Searches the ranges that plugins declare, with Optuna, on validation data alone."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, get_args, get_type_hints

import polars as pl

from recfw.data.loading import load
from recfw.errors import RecfwError
from recfw.evaluation.holdout import Holdout
from recfw.pipeline.pipeline import Pipeline
from recfw.pipeline.roles import Context, Progress, predicts, silent
from recfw.plugins.options import declared

RANDOM_TRIALS = 5
LOG_SCALE_FROM = 8  # the ratio of a range's ends


@dataclass(frozen=True)
class Tuning:
    """`trials` has each one's number, figure and options. The first is the defaults."""

    best: dict[str, Any]
    metric: str
    figure: float
    trials: pl.DataFrame


def tune(
    pipeline: Pipeline,
    data: Any,
    trials: int = 30,
    *,
    journal: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Tuning:
    """Give it the training data only. Options that the pipeline was given stay as they are.

    With a `journal` file, the same call carries on from the trials that finished before.
    """
    data = load(data)
    pipeline.check(data)
    holdout = Holdout.of(data, pipeline.context(data))
    if holdout is None:
        raise RecfwError("The data is too small to set validation events aside; use the defaults.")
    return search(pipeline, holdout, trials, journal, progress)


def search(
    pipeline: Pipeline,
    holdout: Holdout,
    trials: int,
    journal: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Tuning:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    context, ranges = holdout.context, dict(_ranges(pipeline, holdout.context))
    holdout = replace(holdout, context=replace(context, memo={}, progress=silent))
    identity = (
        holdout.train.hash,
        pipeline.name,
        pipeline.options,
        context.seed,
        context.goal,
        context.repeats,
        ranges,
    )
    study = optuna.create_study(
        # SQLite, since its locks end with a killed process.
        storage=None if journal is None else f"sqlite:///{journal}",
        study_name=hashlib.sha256(repr(identity).encode()).hexdigest(),
        direction="maximize",
        load_if_exists=True,
    )
    while len(done := study.get_trials(False, [optuna.trial.TrialState.COMPLETE])) < (
        trials if ranges else 1
    ):
        progress(f"trial {len(done) + 1} of {trials}")
        # Seeded by position, so that a resumed search goes on as an unbroken one would.
        study.sampler = optuna.samplers.TPESampler(
            seed=(context.seed + len(done)) % 2**32,
            n_startup_trials=RANDOM_TRIALS + 1,
            constant_liar=False,
        )
        trial = study.ask(ranges if done else {})
        options = {
            key: float(f"{value:.3g}") if isinstance(value, float) else value
            for key, value in trial.params.items()
        }
        ranker = holdout.fit(pipeline.with_options(options).plan)
        if context.goal == "rating" and not predicts(ranker):
            raise RecfwError(f"{pipeline.name} estimates no ratings; choose another goal.")
        merits = holdout.merits_of(ranker)
        trial.set_user_attr("result", {"figure": holdout.figure(merits), "options": options})
        study.tell(trial, float(merits.mean()))
    results = [trial.user_attrs["result"] for trial in done]
    best = study.best_trial.user_attrs["result"]
    rows = [
        {"trial": n, holdout.metric: result["figure"], **result["options"]}
        for n, result in enumerate(results, 1)
    ]
    return Tuning(
        best["options"],
        holdout.metric,
        best["figure"],
        pl.DataFrame(rows, infer_schema_length=None),
    )


def _ranges(pipeline: Pipeline, context: Context) -> Iterator[tuple[str, Any]]:
    from optuna.distributions import FloatDistribution, IntDistribution

    # "rating" names the goal here, not the column.
    holds = {None, context.goal, *set(context.whole.events.columns) - {"rating"}}
    holds |= {"lists"} if context.goal != "rating" else set()
    holds |= {"repeats"} if context.repeats else set()
    for stage in pipeline.plan.stages():
        for name, field in declared(stage.plugin).items():
            key, span = f"{stage.name}.{name}", field.metadata.get("tune")
            if span and key not in pipeline.given and field.metadata["when"] in holds:
                hint = get_type_hints(type(stage.plugin))[name]
                kind = IntDistribution if int in (hint, *get_args(hint)) else FloatDistribution
                yield key, kind(*span, log=span[0] > 0 and span[1] / span[0] >= LOG_SCALE_FROM)  # type: ignore[misc]
