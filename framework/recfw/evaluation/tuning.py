"""Searches the ranges that plugins declare, with Optuna, on validation data alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from os import PathLike
from time import perf_counter
from typing import Any, NamedTuple

import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.wording import sample_words
from recfw.errors import DivergenceError, RecfwError, warn
from recfw.evaluation.evaluate import cutoffs_of, main_cutoff
from recfw.evaluation.holdout import Holdout
from recfw.evaluation.journal import open_study
from recfw.evaluation.metrics import Measurement
from recfw.evaluation.search_space import Dimension, check_ranges, search_space
from recfw.ingest.loading import in_memory
from recfw.keywords import check_keywords
from recfw.pipeline import Pipeline
from recfw.roles.capabilities import predicts
from recfw.roles.splitter import Split
from recfw.runtime.cluster import Progress, map_jobs, no_progress

ATTEMPTS = 10  # to find a setting that is new
# The best of many trials always seems to gain. It must pass a one-sided test at 5% to be chosen.
MIN_STANDARD_ERRORS = 1.645
FIRST_ROUND, ROUND = 6, 4  # the defaults and five random trials; then guided ones


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`.

    Attributes:
        best: The best trial's options, for `Pipeline.with_options`. None are set unless it beats
            the defaults by more than the noise over users.
        metric: The name of the metric that was optimized.
        value: Its value with those options, on validation data.
        trials: Each trial's number, value and options. The first has the defaults.
        lower_is_better: Whether the metric is an error.
        validation: The method and the size of the validation data.
        resumed: How many of the trials came from the journal.
    """

    best: dict[str, Any]
    metric: str
    value: float
    trials: pl.DataFrame
    lower_is_better: bool
    validation: str
    resumed: int


class FinishedTrial(NamedTuple):
    """What `tune` tells its `on_trial` callback.

    Attributes:
        number: The trial's number, from 1.
        options: The values of the options that are tuned.
        metric: The name of the objective.
        value: Its value on validation data.
        seconds: The time to fit and validate.
    """

    number: int
    options: dict[str, Any]
    metric: str
    value: float
    seconds: float


@check_keywords()
def tune(
    pipeline: Pipeline,
    data: Any,
    trials: int = 30,
    *,
    k: int | Sequence[int] = 10,
    ranges: Mapping[str, Any] | None = None,
    journal: str | PathLike[str] | None = None,
    progress: Progress = no_progress,
    on_trial: Callable[[FinishedTrial], None] | None = None,
) -> Tuning:
    """Search the ranges that a pipeline's plugins declare, on validation data.

    Args:
        pipeline: The pipeline, with its objective. Options that it was given stay as they are.
        data: The training data alone. If it is the `train` of a split, validation mirrors that.
        trials: The number of settings to try, the defaults first.
        k: The test's cutoffs. An objective that names none is taken at 10, or else at the longest.
        ranges: By `plugin.option`, a range `(low, high)` or a list of choices, in the place of the
            declared one. An empty list leaves the option at its default.
        journal: A file that keeps the trials, so that the same call carries on from them. After
            any change to the data, the settings or a plugin's code, it starts anew.
        progress: Called with a short text at each step.
        on_trial: Called as each new trial finishes.
    """
    data, pipeline = in_memory(data), copy(pipeline)
    if data.is_sample:
        warn(f"The data is beyond the memory limit, so the trials use {sample_words(data)}.")
    pipeline.validation = replace(pipeline.validation, k=main_cutoff(cutoffs_of(k)))
    pipeline.check(data)
    check_ranges([pipeline], ranges or {})
    return tune_on(
        pipeline,
        _holdout_for(pipeline, data),
        trials,
        journal,
        progress,
        ranges=ranges,
        on_trial=on_trial,
    )


@check_keywords()
def tune_on(
    pipeline: Pipeline,
    holdout: Holdout,
    trials: int,
    journal: str | PathLike[str] | None = None,
    progress: Progress = no_progress,
    *,
    ranges: Mapping[str, Any] | None = None,
    on_trial: Callable[[FinishedTrial], None] | None = None,
) -> Tuning:
    """Like `tune`, on validation data that is cut already.

    Args:
        holdout: The validation data, with its objective.
        pipeline, trials, journal, progress, ranges, on_trial: As for `tune`.
    """
    space = search_space(pipeline, holdout.context, ranges or {})
    defaults = {key: pipeline.options[key] for key in space}
    holdout = replace(holdout, context=replace(holdout.context, cache={}, progress=no_progress))
    study, trials = open_study(pipeline, holdout, space, journal), trials if space else 1
    resumed, measured = min(len(_finished(study)), trials), dict[int, Measurement]()
    while len(done := _finished(study)) < trials:
        progress(f"trial {len(done) + 1} of {trials}")
        if not (batch := _next_round(space, done, trials, holdout.context.seed)):
            break
        settings = [_options(space, parameters) for parameters in batch]
        results = map_jobs(partial(_run_trial, pipeline, holdout), settings)
        for number, (parameters, (result, seconds)) in enumerate(
            zip(batch, results, strict=True), len(done) + 1
        ):
            _record(
                study, space, parameters, -math.inf if math.isnan(result.value) else result.score
            )
            measured[number - 1] = result
            if on_trial:
                options = defaults | _options(space, parameters)
                on_trial(FinishedTrial(number, options, holdout.metric, result.value, seconds))
    done = done[:trials]
    if best := max(range(len(done)), key=lambda position: done[position].value):
        winner, default = (
            measured.get(position)  # the journal keeps no values of single users
            or _run_trial(pipeline, holdout, _options(space, done[position].params), no_progress)[0]
            for position in (best, 0)
        )
        gain, error = winner.gain_over(default)
        best = best if gain > MIN_STANDARD_ERRORS * error else 0
    return _summary(done, done[best], space, defaults, holdout, resumed)


def tune_in_folds(
    pipelines: Mapping[str, Pipeline],
    folds: Sequence[Split],
    trials: int,
    ranges: Mapping[str, Any],
    progress: Progress,
) -> dict[str, list[dict[str, Any]]]:
    """The best options of each pipeline that has any to tune, for each fold's training part."""
    check_ranges(pipelines.values(), ranges)
    names = [
        name for name, p in pipelines.items() if search_space(p, p.context(folds[0].train), ranges)
    ]
    jobs = [(pipelines[name], part.train) for name in names for part in folds]
    best = map_jobs(partial(_tune_fold, trials, ranges), jobs, progress)
    return {name: list(islice(best, len(folds))) for name in names}


def _tune_fold(
    trials: int, ranges: Mapping[str, Any], job: tuple[Pipeline, Dataset], progress: Progress
) -> dict[str, Any]:
    pipeline, train = job

    def report(text: str) -> None:
        progress(f"tuning {pipeline.name}: {text}")

    return tune_on(
        pipeline, _holdout_for(pipeline, train), trials, None, report, ranges=ranges
    ).best


def _holdout_for(pipeline: Pipeline, data: Dataset) -> Holdout:
    if (holdout := Holdout.of(data, pipeline.context(data))) is None:
        raise RecfwError("The data is too small to set validation events aside; use the defaults.")
    return holdout


def _run_trial(
    pipeline: Pipeline, holdout: Holdout, options: dict[str, Any], _: Progress
) -> tuple[Measurement, float]:
    """The objective, and the seconds."""
    started = perf_counter()
    try:
        ranker = holdout.fit(pipeline.with_options(options).plan)
    except DivergenceError:
        if not options:
            raise
        return Measurement(math.nan), perf_counter() - started
    if holdout.objective.on_ratings and not predicts(ranker):
        raise RecfwError(f"{pipeline.name} estimates no ratings; choose another goal.")
    if not math.isfinite((result := holdout.measure(ranker)).value):
        raise RecfwError(
            f"{holdout.metric} is undefined on the validation data; choose another objective."
        )
    return result, perf_counter() - started


def _finished(study: Any) -> list[Any]:
    return [trial for trial in study.get_trials(deepcopy=False) if trial.value is not None]


def _record(
    study: Any, space: Mapping[str, Dimension], parameters: dict[str, Any], score: float
) -> None:
    from optuna import create_trial

    distributions = {key: space[key].distribution for key in parameters}
    study.add_trial(create_trial(params=parameters, distributions=distributions, value=score))


def _options(space: Mapping[str, Dimension], parameters: dict[str, Any]) -> dict[str, Any]:
    return {key: space[key].value(parameter) for key, parameter in parameters.items()}


def _next_round(
    space: Mapping[str, Dimension], done: list[Any], trials: int, seed: int
) -> list[dict[str, Any]]:
    """The parameters of this round's remaining trials: none for the very first, which has the
    defaults. It ends early where a small space has no new settings left."""
    start, end = _round_of(len(done))
    tried = [trial.params for trial in done]
    for number in range(len(done), min(end, trials)):
        if (parameters := _suggest(space, done[:start], tried, seed) if number else {}) is None:
            break
        tried.append(parameters)
    return tried[len(done) :]


def _round_of(number: int) -> tuple[int, int]:
    """The first trial of this one's round, and of the next. A round's trials can run side by side,
    and have the same settings if they do not, or if the search is resumed halfway."""
    if number < FIRST_ROUND:
        return 0, FIRST_ROUND
    start = number - (number - FIRST_ROUND) % ROUND
    return start, start + ROUND


def _suggest(
    space: Mapping[str, Dimension], known: list[Any], tried: list[dict[str, Any]], seed: int
) -> dict[str, Any] | None:
    """A setting that is new: a guided one if possible, and else a random one.

    The round's earlier settings count as the worst (a "constant liar"). Otherwise all of a round
    would be nearly the same, since they are guided by the same results.
    """
    from optuna import create_study, samplers

    seed = (seed + len(tried)) % 2**32
    distributions = {key: dimension.distribution for key, dimension in space.items()}
    guided = samplers.TPESampler(seed=seed, n_startup_trials=FIRST_ROUND)
    for sampler, attempts in ((guided, ATTEMPTS), (samplers.RandomSampler(seed), 10 * ATTEMPTS)):
        study = create_study(direction="maximize", sampler=sampler)
        study.add_trials(known)
        for pending in tried[len(known) :]:
            _record(study, space, pending, -math.inf)
        for _ in range(attempts):
            parameters = {
                key: space[key].rounded(value)
                for key, value in study.ask(distributions).params.items()
            }
            if parameters not in tried:
                return parameters
    return None


def _summary(
    done: list[Any],
    best: Any,
    space: Mapping[str, Dimension],
    defaults: dict[str, Any],
    holdout: Holdout,
    resumed: int,
) -> Tuning:
    sign = holdout.objective.sign
    rows = [
        {
            "trial": number,
            holdout.metric: sign * trial.value,
            **defaults,
            **_options(space, trial.params),
        }
        for number, trial in enumerate(done, 1)
    ]
    table = pl.DataFrame(rows, infer_schema_length=None)
    return Tuning(
        _options(space, best.params),
        holdout.metric,
        sign * best.value,
        table,
        sign < 0,
        holdout.description,
        resumed,
    )
