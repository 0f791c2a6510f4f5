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
from recfw.keywords import check_keywords
from recfw.pipeline import Pipeline
from recfw.plugins.options import declared_options
from recfw.roles.capabilities import predicts
from recfw.roles.context import Context
from recfw.runtime.cluster import Progress, map_jobs, no_progress
from recfw.runtime.devices import run_on

ATTEMPTS = 10  # to find a setting that is new
FIRST_ROUND, ROUND = 6, 4  # the defaults and five random trials; then guided ones
LOG_SCALE_FROM = 8  # a range whose ends are this far apart, as a ratio, is searched on a log scale


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`.

    Attributes:
        best: The best trial's options, for `Pipeline.with_options`.
        metric: The name of the metric that was optimized.
        value: The best trial's value of it, on validation data.
        trials: Each trial's number, value and options. The first has the defaults.
    """

    best: dict[str, Any]
    metric: str
    value: float
    trials: pl.DataFrame


@check_keywords()
def tune(
    pipeline: Pipeline,
    data: Any,
    trials: int = 30,
    *,
    journal: str | PathLike[str] | None = None,
    progress: Progress = no_progress,
) -> Tuning:
    """Search the ranges that a pipeline's plugins declare, on validation data.

    Args:
        pipeline: The pipeline. Options that it was given stay as they are.
        data: The training data alone, since validation events are cut from it.
        trials: The number of settings to try, the defaults first.
        journal: A file that keeps the trials, so that the same call carries on from them.
        progress: Called with a short text at each step.
    """
    data = load(data)
    pipeline.check(data)
    holdout = Holdout.of(data, pipeline.context(data))
    if holdout is None:
        raise RecfwError("The data is too small to set validation events aside; use the defaults.")
    return tune_on(pipeline, holdout, trials, journal, progress)


@check_keywords()
def tune_on(
    pipeline: Pipeline,
    holdout: Holdout,
    trials: int,
    journal: str | PathLike[str] | None = None,
    progress: Progress = no_progress,
) -> Tuning:
    """Like `tune`, on validation data that is cut already.

    Args:
        pipeline: The pipeline. Options that it was given stay as they are.
        holdout: The validation data.
        trials: The number of settings to try, the defaults first.
        journal: A file that keeps the trials, so that the same call carries on from them.
        progress: Called with a short text at each step.
    """
    ranges = dict(_ranges(pipeline, holdout.context))
    defaults = {key: pipeline.options[key] for key in ranges}
    holdout = replace(holdout, context=replace(holdout.context, cache={}, progress=no_progress))
    study, trials = _open_study(pipeline, holdout, ranges, journal), trials if ranges else 1
    while len(done := _finished(study)) < trials:
        progress(f"trial {len(done) + 1} of {trials}")
        settings = _next_round(ranges, defaults, done, trials, holdout.context.seed)
        values = map_jobs(partial(_run_trial, pipeline, holdout), settings)
        for options, value in zip(settings, values, strict=True):
            _record(study, ranges, options, value)
    return _summary(done[:trials], defaults, holdout)


def _open_study(
    pipeline: Pipeline,
    holdout: Holdout,
    ranges: dict[str, Any],
    journal: str | PathLike[str] | None,
) -> Any:
    """An Optuna study, named after everything that its trials depend on."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    context = holdout.context
    identity = (
        holdout.train.hash,
        pipeline.name,
        pipeline.options,
        context.seed,
        context.goal,
        context.repeats,
        ranges,
    )
    return optuna.create_study(
        # SQLite, since its locks end with a killed process.
        storage=None if journal is None else f"sqlite:///{journal}",
        study_name=hashlib.sha256(repr(identity).encode()).hexdigest(),
        direction="maximize",
        load_if_exists=True,
    )


def _finished(study: Any) -> list[Any]:
    return [trial for trial in study.get_trials(deepcopy=False) if trial.value is not None]


def _record(study: Any, ranges: dict[str, Any], options: dict[str, Any], value: float) -> None:
    from optuna import create_trial

    study.add_trial(
        create_trial(
            params=options, distributions={key: ranges[key] for key in options}, value=value
        )
    )


def _next_round(
    ranges: dict[str, Any], defaults: dict[str, Any], done: list[Any], trials: int, seed: int
) -> list[dict[str, Any]]:
    """The options of the remaining trials of this round. The very first trial sets none."""
    start, end = _round_of(len(done))
    tried = [{**defaults, **trial.params} for trial in done]
    for number in range(len(done), min(end, trials)):
        tried.append(_suggest(ranges, done[:start], tried, seed) if number else defaults)
    return [options if number else {} for number, options in enumerate(tried)][len(done) :]


def _summary(done: list[Any], defaults: dict[str, Any], holdout: Holdout) -> Tuning:
    values = [holdout.mean_metric(np.array(trial.value)) for trial in done]
    rows = [
        {"trial": number, holdout.metric: value, **defaults, **trial.params}
        for number, (trial, value) in enumerate(zip(done, values, strict=True), 1)
    ]
    best = int(np.argmax([trial.value for trial in done]))
    return Tuning(
        done[best].params,
        holdout.metric,
        values[best],
        pl.DataFrame(rows, infer_schema_length=None),
    )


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


def _run_trial(pipeline: Pipeline, holdout: Holdout, options: dict[str, Any], _: Progress) -> float:
    ranker = holdout.fit(pipeline.with_options(options).plan)
    if holdout.context.goal == "rating" and not predicts(ranker):
        raise RecfwError(f"{pipeline.name} estimates no ratings; choose another goal.")
    return float(run_on(holdout.context.device, partial(holdout.user_metrics, ranker)).mean())


def _ranges(pipeline: Pipeline, context: Context) -> Iterator[tuple[str, Any]]:
    from optuna.distributions import FloatDistribution, IntDistribution

    # "rating" names the goal here, not the column.
    conditions = {None, context.goal, *set(context.whole.events.columns) - {"rating"}}
    conditions |= {"lists"} if context.goal != "rating" else set()
    conditions |= {"repeats"} if context.repeats else set()
    for stage in pipeline.plan.stages():
        for name, field in declared_options(stage.plugin).items():
            key, span = f"{stage.name}.{name}", field.metadata.get("tune")
            if span and key not in pipeline.given and field.metadata["when"] in conditions:
                hint = get_type_hints(type(stage.plugin))[name]
                kind = IntDistribution if int in (hint, *get_args(hint)) else FloatDistribution
                yield key, kind(*span, log=span[0] > 0 and span[1] / span[0] >= LOG_SCALE_FROM)  # type: ignore[misc]
