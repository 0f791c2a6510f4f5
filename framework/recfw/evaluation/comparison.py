"""Several pipelines on one split: intervals, paired tests, and results by kind of user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from statistics import median_low
from typing import Any

import numpy as np
import polars as pl

from recfw.composition.composing import fit_segmenter
from recfw.data.arrays import Array, batches
from recfw.errors import RecfwError, suggest
from recfw.evaluation.evaluate import Experiment
from recfw.evaluation.results import Evaluation, FoldResult, Metrics, mean_metrics
from recfw.evaluation.samples import Sample
from recfw.evaluation.significance import LEVEL, holm
from recfw.evaluation.testset import queries_for
from recfw.evaluation.tuning import tune_in_folds
from recfw.keywords import check_keywords
from recfw.pipeline import Pipeline
from recfw.plugins.registry import registry
from recfw.roles.context import Context
from recfw.roles.splitter import Split
from recfw.runtime.cluster import Progress, map_jobs, no_progress

ACTIVITY_GROUPS = 4
SEEDS = 5  # by default, for a pipeline whose results depend on the seed

Tuned = dict[str, list[dict[str, Any]]]  # options, by pipeline and then by fold


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Intervals and breakdowns are on the main metric, the objective.

    Attributes:
        metrics: The means over folds and seeds, by pipeline and then by metric.
        results: A row for each pipeline, with the `low` and `high` ends of a 95% interval.
        tests: The paired t-tests on the main metric.
        by_activity: The results by quartile of history length.
        by_segment: The results by segment, or None without a segmenter.
        runs: Each seed's evaluation. By default, just one if nothing depends on the seed.
        seeds: How many seeds each pipeline was trained with.
        all_tests: The tests on every metric. Holm's correction is within each.
        summary: For a results table, each pipeline's `mean` and `sd` of each metric over folds and
            seeds, whether it is the `best` (none is if all tie), and `significant`. With `against`,
            that is 1 or -1 for better or worse than that pipeline, and otherwise 1 for better than
            all the others.
        tuned: With `tune`, the options that were chosen, by pipeline and then by fold.
        notes: What a reader of these results should know.
    """

    metrics: Metrics
    results: pl.DataFrame
    tests: pl.DataFrame
    by_activity: pl.DataFrame
    by_segment: pl.DataFrame | None
    runs: list[Evaluation]
    seeds: dict[str, int]
    all_tests: pl.DataFrame
    summary: pl.DataFrame
    tuned: dict[str, list[dict[str, Any]]]
    notes: list[str]

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The frames under the titles "Results", "Paired tests", "By activity" and "By segment"."""
        tables = {
            "Results": self.results,
            "Paired tests": self.tests,
            "By activity": self.by_activity,
        }
        return tables if self.by_segment is None else tables | {"By segment": self.by_segment}

    def __repr__(self) -> str:
        return "\n".join(
            [*(f"{title}\n{table}" for title, table in self.tables.items()), *self.notes]
        )


@check_keywords()
def compare(
    pipelines: Sequence[Pipeline],
    data: Any,
    *,
    seeds: int | None = None,
    tune: int = 0,
    ranges: Mapping[str, Any] | None = None,
    against: str | None = None,
    segments: str | None = None,
    split: str | Sequence[Split] | None = None,
    test: Any = None,
    k: int | Sequence[int] = 10,
    relevant: float | None = None,
    target_events: str | Sequence[str] = (),
    metrics: Sequence[Any] | None = None,
    keep_lists: bool = False,
    progress: Progress = no_progress,
) -> Comparison:
    """Evaluate pipelines on one split, with intervals and paired tests.

    Users, folds and seeds all count as sources of noise. The tests have Holm's correction.

    Args:
        pipelines: The pipelines. The first one shapes the protocol, as for `evaluate`.
        seeds: How many model seeds to train each with. By default it is five,
            but a pipeline whose first two give every user the same values is not trained again.
        tune: Tune each pipeline with this many trials, inside the training part of each fold.
        ranges: Ranges or choices that take the place of the declared ones, as for `tune`.
        against: The name of the pipeline or baseline to test all others against. By default,
            every two are tested.
        segments: The plugin list of the segmenter to break the results down by. By default, what
            the hook `recfw_default_segmenter` gives.
        data, split, test, k, relevant, target_events, metrics, keep_lists, progress: As for
            `evaluate`.
    """
    experiment = Experiment.of(
        pipelines, data, split, test, k, relevant, target_events, metrics, keep_lists
    )
    names = [*experiment.pipelines, *experiment.baselines]
    if against is not None and against not in names:
        raise RecfwError(f"No pipeline is named {against!r}; {suggest(against, names)}")
    if seeds is not None and seeds < 1:
        raise RecfwError("A comparison needs at least one seed.")
    if ranges and not tune:
        raise RecfwError("Ranges need --tune, with a number of trials.")
    tuned = (
        tune_in_folds(experiment.pipelines, experiment.folds, tune, ranges or {}, progress)
        if tune
        else {}
    )
    if seeds is None:
        by_seed, varying = _run_seeds_as_needed(experiment, tuned, progress)
        trained = {name: SEEDS if name in varying else 2 for name in names}
    else:
        by_seed = _run_seeds(experiment, tuned, range(seeds), progress)
        trained = dict.fromkeys(names, seeds)
    runs = [experiment.combined(folds) for folds in by_seed]
    means = mean_metrics([run.metrics for run in runs])
    samples = {
        m.label: Sample.of(runs, m.label)
        for m in experiment.metrics
        if any(m.label in values for values in means.values())
    }
    main = _main_metric(samples, experiment)
    all_tests = pl.concat(
        _tests(metric, sample, means, against) for metric, sample in samples.items()
    )
    by_activity, by_segment = _breakdowns(samples[main], experiment, segments)
    notes = [*runs[0].notes, *replace(runs[0], metrics=means).baseline_wins()]
    if tune and (fixed := [name for name in experiment.pipelines if name not in tuned]):
        notes.append(f"Not tuned, as no option with a range is left free: {', '.join(fixed)}.")
    if seeds == 1:
        notes.append("With one seed, the tests leave out the luck of training; see --seeds.")
    if seeds is None and (same := [name for name in experiment.pipelines if trained[name] < SEEDS]):
        notes.append(f"Two seeds gave the same results for: {', '.join(same)}.")
    return Comparison(
        means,
        _results(samples[main], main, means, runs),
        all_tests.filter(metric=main).drop("metric"),
        by_activity,
        by_segment,
        runs,
        trained,
        all_tests,
        _summary(means, runs, all_tests, list(samples), against),
        tuned,
        notes,
    )


def _run_seeds_as_needed(
    experiment: Experiment, tuned: Tuned, progress: Progress
) -> tuple[list[list[FoldResult]], list[str]]:
    """The results by seed and fold, and the pipelines whose results depend on the seed.

    The others are trained twice, and their second result stands for the later seeds.
    """
    first, second = _run_seeds(experiment, tuned, range(2), progress)
    varying = {
        name: pipeline
        for name, pipeline in experiment.pipelines.items()
        if not all(
            one.pipelines[name].has_same_values(other.pipelines[name])
            for one, other in zip(first, second, strict=True)
        )
    }
    if not varying:
        return [[_with_seconds(*pair) for pair in zip(first, second, strict=True)]], []
    rest = replace(experiment, pipelines=varying, baselines={})
    later = [
        [
            replace(fold, pipelines=known.pipelines | fold.pipelines)
            for known, fold in zip(second, folds, strict=True)
        ]
        for folds in _run_seeds(rest, tuned, range(2, SEEDS), progress)
    ]
    return [first, second, *later], list(varying)


def _with_seconds(fold: FoldResult, repeat: FoldResult) -> FoldResult:
    """A fold with the seconds of its repeat, which had nothing left to load or compile."""
    pipelines = {
        name: replace(result, seconds=repeat.pipelines[name].seconds)
        for name, result in fold.pipelines.items()
    }
    return replace(fold, pipelines=pipelines)


def _run_seeds(
    experiment: Experiment, tuned: Tuned, offsets: range, progress: Progress
) -> list[list[FoldResult]]:
    work = partial(_run_seed, experiment, tuned)
    return list(map_jobs(work, offsets, progress, remote=experiment.is_in_memory))


def _run_seed(
    experiment: Experiment, tuned: Tuned, offset: int, progress: Progress
) -> list[FoldResult]:
    by_fold = [
        {
            name: pipeline.with_options(
                tuned[name][fold] if name in tuned else {}, seed=pipeline.seed + offset
            )
            for name, pipeline in experiment.pipelines.items()
        }
        for fold in range(len(experiment.folds))
    ]
    return experiment.run_folds(by_fold, progress)


def _main_metric(samples: dict[str, Sample], experiment: Experiment) -> str:
    """The objective, or else the first metric that every pipeline has for each user."""
    usable = [
        m
        for m, sample in samples.items()
        if len(sample.users) > 1 and sample.values.keys() >= experiment.pipelines.keys()
    ]
    if not usable:
        raise RecfwError(
            "No metric has values for several users under every pipeline; check that each "
            "estimates ratings, or add a metric such as ndcg."
        )
    return (
        experiment.protocol["objective"]
        if experiment.protocol["objective"] in usable
        else usable[0]
    )


def _tests(metric: str, sample: Sample, means: Metrics, against: str | None) -> pl.DataFrame:
    pairs = list(combinations(sample.values, 2))
    if against is not None:
        pairs = [(b if a == against else a, against) for a, b in pairs if against in (a, b)]
    p = np.array([sample.p_value(a, b) for a, b in pairs])
    rows = [(metric, a, b, means[a][metric] - means[b][metric]) for a, b in pairs]
    schema = {
        "metric": pl.String,
        "first": pl.String,
        "second": pl.String,
        "difference": pl.Float64,
    }
    return pl.DataFrame(rows, schema, orient="row").with_columns(
        pl.Series("p", p), pl.Series("p, corrected", holm(p))
    )


def _summary(
    means: Metrics,
    runs: list[Evaluation],
    tests: pl.DataFrame,
    metrics: list[str],
    against: str | None,
) -> pl.DataFrame:
    rows = []
    for metric in metrics:
        sign = -1 if metric in runs[0].lower_is_better else 1
        scores = {name: sign * values[metric] for name, values in means.items() if metric in values}
        found = tests.filter(pl.col("p, corrected") < LEVEL, metric=metric).select(
            "first", "second"
        )
        differ = set(map(frozenset, found.rows()))
        for name, score in scores.items():
            others = [other for other in scores if other != name and against in (None, other)]
            better = [score > scores[other] for other in others if {name, other} in differ]
            significant = 0
            if others and len(better) == len(others):
                significant = 1 if all(better) else -(against is not None)
            values = [
                fold[name][metric] for run in runs for fold in run.by_fold if metric in fold[name]
            ]
            sd = float(np.std(values, ddof=1)) if len(values) > 1 else None
            is_best = score == max(scores.values()) > min(scores.values())
            rows.append((name, metric, means[name][metric], sd, is_best, significant))
    schema = {
        "pipeline": pl.String,
        "metric": pl.String,
        "mean": pl.Float64,
        "sd": pl.Float64,
        "best": pl.Boolean,
        "significant": pl.Int8,
    }
    return pl.DataFrame(rows, schema, orient="row")


def _breakdowns(
    sample: Sample, experiment: Experiment, segments: str | None
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """By the users' histories in the last fold."""
    part, seed = experiment.folds[-1], next(iter(experiment.pipelines.values())).seed
    segments = segments or registry().hook.recfw_default_segmenter(data=part.train)
    segmenter = segments and fit_segmenter(segments, {}, part.train, Context(part.train, seed))
    describe = partial(_described, sample.users, segmenter)
    if part.blocks is None:
        _, lengths, labels = describe(part, False)
    else:
        found = zip(*part.blocks.results(partial(describe, is_block=True)), strict=True)
        places, lengths, labels = map(np.concatenate, found)
        lengths, labels = (values[np.argsort(places)] for values in (lengths, labels))
    edges = np.unique(
        np.quantile(lengths, np.linspace(0, 1, ACTIVITY_GROUPS + 1)[1:], method="higher")
    )
    by_activity = sample.by_group("events, up to", edges[np.searchsorted(edges, lengths)])
    return by_activity, sample.by_group(f"segment of {segments}", labels) if segments else None


def _described(
    users: pl.Series, segmenter: Any, part: Split, is_block: bool
) -> tuple[Array, Array, Array]:
    """The positions of the split's own among these users, their events, and their segments."""
    own = users.is_in(part.test.users.ids.implode()) | (not is_block)
    places, lengths, labels = own.arg_true().to_numpy(), [], []
    for rows in batches(len(places)):
        queries = queries_for(part.train, users[places[rows]], part.history)
        if is_block:
            queries = queries.as_newcomers()
        lengths.append(queries.lengths)
        labels.append(segmenter.assign(queries) if segmenter and len(rows) else queries.user)
    return places, np.concatenate(lengths), np.concatenate(labels)


def _results(sample: Sample, metric: str, means: Metrics, runs: list[Evaluation]) -> pl.DataFrame:
    rows = []
    for name, values in means.items():
        low, high = sample.interval(name) if name in sample.values else (None, None)
        row = {"pipeline": name, metric: values.get(metric), "low": low, "high": high}
        if len(runs) > 1 and metric in values:
            row["sd over seeds"] = float(
                np.std([run.metrics[name][metric] for run in runs], ddof=1)
            )
        # The median, since the first seed's seconds include loading and compiling.
        costs = {
            f"{step} s": round(median_low(run.seconds[name][step] for run in runs), 2)
            for step in ("fit", "evaluate")
        }
        rows.append(
            row | values | costs | {"memory MB": round(max(run.memory[name] for run in runs) / 1e6)}
        )
    return pl.DataFrame(rows)
