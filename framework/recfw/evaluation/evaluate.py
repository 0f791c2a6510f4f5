"""Fits pipelines beside the baselines, and measures them all on the same users and pairs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from recfw.data.dataset import Dataset
from recfw.errors import RecfwError
from recfw.evaluation import splits
from recfw.evaluation.measuring import FoldResult, evaluators_of, fit_and_measure, labeled
from recfw.evaluation.testset import TestSet, relevance_threshold
from recfw.inference.ranking import check_list_length
from recfw.ingest.loading import load
from recfw.keywords import check_keywords
from recfw.model.model import Model
from recfw.pipeline import Pipeline
from recfw.roles.splitter import Split
from recfw.runtime.cluster import Progress, map_jobs, no_progress

Metrics = dict[str, dict[str, float]]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `evaluate`. Over several folds, the values are means.

    Attributes:
        metrics: For warm users, the values by pipeline and then by metric.
        cold: The same for users without a history.
        seconds: The time to fit and to evaluate, by pipeline.
        memory: The most bytes that a fit added to the process, by pipeline.
        per_user: A frame with pipeline, fold, group, metric, user, value and weight (the user's
            number of pairs, for rating errors).
        protocol: The split's description and sizes, and the settings.
        models: The models of the last fold, by pipeline.
        baselines: The names of the baselines that were added.
    """

    metrics: Metrics
    cold: Metrics
    seconds: Metrics
    memory: dict[str, float]
    per_user: pl.DataFrame
    protocol: dict[str, Any]
    models: dict[str, Model]
    baselines: tuple[str, ...]

    def table(self) -> pl.DataFrame:
        """The `metrics` as a frame, with a row for each pipeline."""
        rows = [{"pipeline": name, **metrics} for name, metrics in self.metrics.items()]
        return pl.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the models and the per-user values, ready for JSON."""
        parts = {name: getattr(self, name) for name in ("metrics", "cold", "seconds", "protocol")}
        return parts | {"notes": self.baseline_wins()}

    def baseline_wins(self) -> list[str]:
        """A sentence for each headline metric on which a baseline does better than a pipeline."""
        return [
            f"The baseline {baseline} beats {name} on {metric}."
            for name, own in self.metrics.items()
            for baseline in self.baselines
            for metric, sign in ((f"ndcg@{self.protocol['k']}", 1), ("rmse", -1))
            if name not in self.baselines
            and sign * (self.metrics[baseline].get(metric, np.nan) - own.get(metric, np.nan)) > 0
        ]

    def __repr__(self) -> str:
        return "\n".join([self.protocol["split"], str(self.table()), *self.baseline_wins()])


@check_keywords()
def evaluate(
    pipelines: Pipeline | Sequence[Pipeline],
    data: Any,
    *,
    split: str | Sequence[Split] | None = None,
    test: Any = None,
    k: int = 10,
    relevant: float | None = None,
    metrics: Sequence[Any] | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Fit pipelines and the baselines, and measure them on the same users and pairs.

    Args:
        pipelines: One or several. The first one's goal, seed and repeat setting shape the protocol.
        data: A data set, or anything that `load` reads.
        split: A splitter's name, or the result of `split`. By default, the goal decides.
        test: Your own test set, in the place of a split. `data` is then all training.
        k: The length of a list.
        relevant: The lowest rating that is a hit; by default, three quarters up the scale.
        metrics: Evaluators, as names or instances; by default, `default_metrics()`.
        progress: Called with a short text at each step.
    """
    given = [pipelines] if isinstance(pipelines, Pipeline) else list(pipelines)
    first, data = given[0], load(data)
    if any(pipeline.repeats != first.repeats for pipeline in given):
        raise RecfwError("Pipelines that differ in `repeats` have different truths; match them.")
    check_list_length(k)
    for pipeline in given:
        pipeline.check(data)
    pipelines_by_name = _by_name(given)
    baselines = [
        b for b in ("popular", "bias")[: 1 + data.has_ratings] if b not in pipelines_by_name
    ]
    pipelines_by_name |= {
        name: Pipeline(name, seed=first.seed, repeats=first.repeats) for name in baselines
    }
    folds = folds_of(data, split, test, first)
    job = _FoldJob(
        list(pipelines_by_name.values()), len(given), k, relevant, evaluators_of(metrics)
    )
    jobs = [(part, part is folds[-1]) for part in folds]
    sizes, by_fold = zip(*map_jobs(job.run, jobs, progress), strict=True)
    results = dict(zip(pipelines_by_name, zip(*by_fold, strict=True), strict=True))

    def means(kind: str) -> Metrics:
        return {name: mean_metrics(s.metrics[kind] for s in own) for name, own in results.items()}

    protocol = {"split": folds[0].description, "folds": len(folds), "k": k}
    protocol |= {
        "relevant": relevance_threshold(folds[-1].train, relevant),
        "repeats": first.repeats,
    }
    per_user = [
        labeled(result.per_user, pipeline=name, fold=fold)
        for name, own in results.items()
        for fold, result in enumerate(own)
    ]
    return Evaluation(
        metrics=means("warm"),
        cold=cold if any((cold := means("cold")).values()) else {},
        seconds={name: mean_metrics(s.seconds for s in own) for name, own in results.items()},
        memory={name: max(s.memory for s in own) for name, own in results.items()},
        per_user=pl.concat(per_user),
        protocol=protocol | {key: sum(fold[key] for fold in sizes) for key in sizes[0]},
        models={name: own[-1].model for name, own in results.items()},
        baselines=tuple(baselines),
    )


@dataclass(frozen=True)
class _FoldJob:
    """The work on a fold. The first `n_given` pipelines are the user's, and the rest baselines."""

    pipelines: list[Pipeline]
    n_given: int
    k: int
    relevant: float | None
    evaluators: dict[str, Any]

    def run(
        self, fold: tuple[Split, bool], progress: Progress
    ) -> tuple[dict[str, int], list[FoldResult]]:
        part, keep_models = fold
        test_set = TestSet(part, self.relevant, self.pipelines[0].repeats)
        sizes, work = (
            _sizes(part, test_set),
            partial(fit_and_measure, test_set, self.k, self.evaluators),
        )
        # Apart, so that a lone pipeline stays here and leaves the cluster to its own loops.
        results = chain(
            map_jobs(work, self.pipelines[: self.n_given], progress),
            (work(baseline, progress) for baseline in self.pipelines[self.n_given :]),
        )
        return sizes, [s if keep_models else replace(s, model=None) for s in results]


def _by_name(pipelines: list[Pipeline]) -> dict[str, Pipeline]:
    """The same plugins under other options are told apart by their position."""
    named: dict[str, Pipeline] = {}
    for position, pipeline in enumerate(pipelines, 1):
        named[f"{pipeline.name} #{position}" if pipeline.name in named else pipeline.name] = (
            pipeline
        )
    return named


def folds_of(
    data: Dataset, split: str | Sequence[Split] | None, test: Any, first: Pipeline
) -> Sequence[Split]:
    if test is not None and split is not None:
        raise RecfwError("A test set takes the place of a split; give only one of them.")
    if test is not None:
        return [splits.given_split(data, test)]
    if split is None or isinstance(split, str):
        return splits.split(data, split, goal=first.goal, seed=first.seed)
    return split


def _sizes(part: Split, test_set: TestSet) -> dict[str, int]:
    warm = test_set.groups["warm"]
    if not warm.truth.nnz and not len(warm.pairs):
        raise RecfwError(
            "No user has both a history and a new relevant item among the held-out events; "
            "try another --split, --repeats, or `recfw fit`, which holds nothing out."
        )
    return {
        "train_events": len(part.train),
        "test_events": len(part.test),
        "warm_users": len(warm.ids),
        "ranked_users": int(np.count_nonzero(np.diff(warm.truth.indptr))),
        "cold_users": len(test_set.groups["cold"].ids),
        "already_seen": test_set.already_seen,
    }


def mean_metrics(runs: Iterable[dict[str, float]]) -> dict[str, float]:
    values = defaultdict(list)
    for run in runs:
        for name, value in run.items():
            values[name].append(value)
    return {name: float(np.mean(own)) for name, own in values.items()}
