"""Searches the ranges that plugins declare, with Optuna, on validation data alone."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, get_args, get_type_hints

import numpy as np
import polars as pl

from recfw.errors import RecfwError
from recfw.evaluation.holdout import Holdout
from recfw.ingest.loading import load
from recfw.pipeline import Pipeline
from recfw.plugins.options import declared_options
from recfw.roles.stages import Context, predicts
from recfw.runtime.cluster import Progress, map_jobs, no_progress
from recfw.runtime.devices import on_device

ATTEMPTS = 10  # to find a setting that is new
FIRST_ROUND, ROUND = 6, 4  # the defaults and five random trials; then guided ones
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
    progress: Progress = no_progress,
) -> Tuning:
    """Give it the training data only. Options that the pipeline was given stay as they are.

    With a `journal` file, the same call carries on from the trials that finished before.
    """
    data = load(data)
    pipeline.check(data)
    holdout = Holdout.of(data, pipeline.context(data))
    if holdout is None:
        raise RecfwError("The data is too small to set validation events aside; use the defaults.")
    return tune_on(pipeline, holdout, trials, journal, progress)


def tune_on(
    pipeline: Pipeline,
    holdout: Holdout,
    trials: int,
    journal: str | PathLike[str] | None = None,
    progress: Progress = no_progress,
) -> Tuning:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    context, ranges = holdout.context, dict(_ranges(pipeline, holdout.context))
    holdout = replace(holdout, context=replace(context, memo={}, progress=no_progress))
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
    trials = trials if ranges else 1
    defaults = {key: pipeline.options[key] for key in ranges}
    work = partial(_try, pipeline, holdout)
    while len(done := study.get_trials(False, [optuna.trial.TrialState.COMPLETE])) < trials:
        known, end = _round_of(len(done))
        numbers = range(len(done), min(end, trials))
        tried = [{**defaults, **trial.params} for trial in done]
        for number in numbers:
            tried.append(
                _suggest(ranges, done[:known], tried, context.seed) if number else defaults
            )
        asked = [options if number else {} for number, options in enumerate(tried)][len(done) :]
        progress(f"trial {len(done) + 1} of {trials}")
        for options, merit in zip(asked, map_jobs(work, asked), strict=True):
            spans = {key: ranges[key] for key in options}
            study.add_trial(optuna.create_trial(params=options, distributions=spans, value=merit))
    done = done[:trials]
    figures = [holdout.figure(np.array(trial.value)) for trial in done]
    rows = [
        {"trial": number, holdout.metric: figure, **defaults, **trial.params}
        for number, (trial, figure) in enumerate(zip(done, figures, strict=True), 1)
    ]
    best = max(range(len(done)), key=lambda number: done[number].value or 0)
    table = pl.DataFrame(rows, infer_schema_length=None)
    return Tuning(done[best].params, holdout.metric, figures[best], table)


def _round_of(number: int) -> tuple[int, int]:
    """The first trial of this one's round, and of the next. A round's trials can run side by side,
    and have the same settings if they do not, or if the search is resumed halfway."""
    if number < FIRST_ROUND:
        return 0, FIRST_ROUND
    start = number - (number - FIRST_ROUND) % ROUND
    return start, start + ROUND


def _suggest(
    ranges: dict[str, Any], known: list[Any], tried: list[dict[str, Any]], seed: int
) -> dict[str, Any]:
    import optuna

    sampler = optuna.samplers.TPESampler(
        seed=(seed + len(tried)) % 2**32, n_startup_trials=FIRST_ROUND
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.add_trials(known)
    for _ in range(ATTEMPTS):
        options = {
            key: _rounded(value, ranges[key]) for key, value in study.ask(ranges).params.items()
        }
        if options not in tried:
            break
    return options


def _rounded(value: float, span: Any) -> float:
    return value if isinstance(value, int) else min(max(float(f"{value:.3g}"), span.low), span.high)


def _try(pipeline: Pipeline, holdout: Holdout, options: dict[str, Any], _: Progress) -> float:
    ranker = holdout.fit(pipeline.with_options(options).plan)
    if holdout.context.goal == "rating" and not predicts(ranker):
        raise RecfwError(f"{pipeline.name} estimates no ratings; choose another goal.")
    with on_device(holdout.context.device):
        return float(holdout.merits_of(ranker).mean())


def _ranges(pipeline: Pipeline, context: Context) -> Iterator[tuple[str, Any]]:
    from optuna.distributions import FloatDistribution, IntDistribution

    # "rating" names the goal here, not the column.
    holds = {None, context.goal, *set(context.whole.events.columns) - {"rating"}}
    holds |= {"lists"} if context.goal != "rating" else set()
    holds |= {"repeats"} if context.repeats else set()
    for stage in pipeline.plan.stages():
        for name, field in declared_options(stage.plugin).items():
            key, span = f"{stage.name}.{name}", field.metadata.get("tune")
            if span and key not in pipeline.given and field.metadata["when"] in holds:
                hint = get_type_hints(type(stage.plugin))[name]
                kind = IntDistribution if int in (hint, *get_args(hint)) else FloatDistribution
                yield key, kind(*span, log=span[0] > 0 and span[1] / span[0] >= LOG_SCALE_FROM)  # type: ignore[misc]
