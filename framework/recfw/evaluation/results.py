"""The result of an evaluation, and how it is put together from the folds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl

from recfw.data.arrays import rows_of
from recfw.evaluation.metrics import Measurement, Metric, measure
from recfw.evaluation.outputs import Outputs
from recfw.evaluation.splits import ENOUGH_USERS
from recfw.evaluation.testset import TestSet
from recfw.model.model import Model
from recfw.roles.splitter import Split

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
        by_fold: The `metrics` of each fold.
        lower_is_better: The names of the metrics that are errors or biases.
        notes: What a reader of these results should know about the protocol.
        lists: With `keep_lists`, the warm users' lists: pipeline, fold, user, item and rank.
        truth: With `keep_lists`, their relevant items: fold, user, item and gain.
    """

    metrics: Metrics
    cold: Metrics
    seconds: Metrics
    memory: dict[str, float]
    per_user: pl.DataFrame
    protocol: dict[str, Any]
    models: dict[str, Model]
    baselines: tuple[str, ...]
    by_fold: list[Metrics]
    lower_is_better: frozenset[str]
    notes: list[str]
    lists: pl.DataFrame | None
    truth: pl.DataFrame | None

    def table(self) -> pl.DataFrame:
        """The `metrics` as a frame, with a row for each pipeline."""
        return pl.DataFrame([{"pipeline": name, **values} for name, values in self.metrics.items()])

    def to_dict(self) -> dict[str, Any]:
        """The means, the protocol and all notes, ready for JSON."""
        parts = {
            "metrics": self.metrics,
            "cold": self.cold,
            "seconds": self.seconds,
            "protocol": self.protocol,
        }
        return parts | {"notes": [*self.notes, *self.baseline_wins()]}

    def baseline_wins(self) -> list[str]:
        """A sentence for each main metric on which a baseline does better than a pipeline."""
        main = dict.fromkeys([self.protocol["objective"], f"ndcg@{self.protocol['k']}", "rmse"])
        return [
            f"The baseline {baseline} beats {name} on {metric}."
            for name, values in self.metrics.items()
            for baseline in self.baselines
            for metric in main
            if name not in self.baselines
            and (self.metrics[baseline].get(metric, np.nan) - values.get(metric, np.nan))
            * (-1 if metric in self.lower_is_better else 1)
            > 0
        ]

    def __repr__(self) -> str:
        return "\n".join(
            [self.protocol["split"], str(self.table()), *self.notes, *self.baseline_wins()]
        )


@dataclass(frozen=True)
class PipelineResult:
    """One pipeline on one fold. `measurements` are by group of users, and then by metric."""

    measurements: dict[str, dict[str, Measurement]]
    lists: pl.DataFrame | None
    model: Model | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    memory: float = 0.0

    def has_same_values(self, other: PipelineResult) -> bool:
        """Whether every metric is the same, for the whole run and for each user."""
        return all(
            np.array_equal(one.value, theirs.value, equal_nan=True)
            and one.per_user.equals(theirs.per_user)
            for group, found in self.measurements.items()
            for one, theirs in zip(found.values(), other.measurements[group].values(), strict=False)
        )


@dataclass(frozen=True)
class FoldResult:
    """Every pipeline on one fold. `users` has the ids of the warm, ranked and cold ones."""

    pipelines: dict[str, PipelineResult]
    events: dict[str, int]
    users: dict[str, pl.Series]
    relevant: float | None
    truth: pl.DataFrame | None

    @classmethod
    def of(
        cls, part: Split, test_set: TestSet, pipelines: dict[str, PipelineResult], keep_lists: bool
    ) -> Self:
        warm, cold = test_set.groups["warm"], test_set.groups["cold"]
        events = {
            "train_events": len(part.train.population),
            "test_events": len(part.test),
            "already_seen": test_set.already_seen,
        }
        users = {
            "warm_users": warm.ids,
            "ranked_users": warm.with_truth.ids,
            "cold_users": cold.ids,
        }
        truth = None
        if keep_lists:
            user, item = warm.ids[rows_of(warm.truth.indptr)], test_set.item_ids[warm.truth.indices]
            truth = pl.DataFrame({"user": user, "item": item, "gain": warm.truth.data})
        return cls(pipelines, events, users, test_set.relevant, truth)


def measure_groups(
    outputs: Outputs | Mapping[str, Outputs],
    test_set: TestSet,
    metrics: Sequence[Metric],
    keep_lists: bool,
) -> PipelineResult:
    """Measure the warm and the cold users, who may each have their own outputs."""
    own = outputs if isinstance(outputs, Mapping) else dict.fromkeys(test_set.groups, outputs)
    measured = {name: measure(own[name], users, metrics) for name, users in test_set.groups.items()}
    frame, lists = None, measured["warm"][1]
    if keep_lists and lists is not None:
        row, place = np.nonzero(lists.items >= 0)
        user = test_set.groups["warm"].with_truth.ids[row]
        item = test_set.item_ids[lists.items[row, place]]
        frame = pl.DataFrame({"user": user, "item": item, "rank": place + 1})
    return PipelineResult({name: found for name, (found, _) in measured.items()}, frame)


def combine(
    folds: Sequence[FoldResult],
    splits: Sequence[Split],
    protocol: dict[str, Any],
    baselines: Sequence[str],
) -> Evaluation:
    """One evaluation from its folds. A user who is tested in several of them counts once."""
    by_name = {name: [fold.pipelines[name] for fold in folds] for name in folds[0].pipelines}

    def values(fold: FoldResult, group: str) -> Metrics:
        return {
            name: {metric: one.value for metric, one in result.measurements[group].items()}
            for name, result in fold.pipelines.items()
        }

    warm, cold = ([values(fold, group) for fold in folds] for group in ("warm", "cold"))
    sizes = {key: sum(fold.events[key] for fold in folds) for key in folds[0].events}
    sizes |= {
        key: pl.concat(fold.users[key] for fold in folds).n_unique() for key in folds[0].users
    }
    measurements = [
        ({"pipeline": name, "fold": number, "group": group, "metric": metric}, one)
        for name, results in by_name.items()
        for number, result in enumerate(results)
        for group, found in result.measurements.items()
        for metric, one in found.items()
    ]
    nothing = labeled(Measurement(0).per_user, pipeline="", fold=0, group="", metric="")
    lists = [
        labeled(result.lists, pipeline=name, fold=number)
        for name, results in by_name.items()
        for number, result in enumerate(results)
        if result.lists is not None
    ]
    truth = [
        labeled(fold.truth, fold=number)
        for number, fold in enumerate(folds)
        if fold.truth is not None
    ]
    return Evaluation(
        metrics=mean_metrics(warm),
        cold=means if any((means := mean_metrics(cold)).values()) else {},
        seconds=mean_metrics(
            [{name: r.seconds for name, r in fold.pipelines.items()} for fold in folds]
        ),
        memory={
            name: max(result.memory for result in results) for name, results in by_name.items()
        },
        per_user=pl.concat(
            [
                nothing,
                *(
                    labeled(one.per_user, **labels)
                    for labels, one in measurements
                    if len(one.per_user)
                ),
            ]
        ),
        protocol={
            "split": splits[0].description,
            "folds": len(folds),
            **protocol,
            "relevant": folds[-1].relevant,
            **sizes,
        },
        models={name: model for name, results in by_name.items() if (model := results[-1].model)},
        baselines=tuple(baselines),
        by_fold=warm,
        lower_is_better=frozenset(
            str(labels["metric"]) for labels, one in measurements if one.sign < 0
        ),
        notes=_notes(splits, sizes),
        lists=pl.concat(lists) if lists else None,
        truth=pl.concat(truth) if truth else None,
    )


def mean_metrics(runs: Sequence[Metrics]) -> Metrics:
    """The mean of each value over the runs that have it."""
    values: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in runs[0]}
    for run in runs:
        for name, metrics in run.items():
            for metric, value in metrics.items():
                values[name][metric].append(value)
    return {
        name: {metric: float(np.mean(samples)) for metric, samples in found.items()}
        for name, found in values.items()
    }


def labeled(frame: pl.DataFrame, **labels: Any) -> pl.DataFrame:
    """The frame with constant columns in front. Categoricals take a quarter of text's memory."""
    columns = {
        name: pl.lit(label, pl.Categorical if isinstance(label, str) else pl.Int32)
        for name, label in labels.items()
    }
    return frame.with_columns(**columns).select(*labels, *frame.columns)


def _notes(splits: Sequence[Split], sizes: dict[str, int]) -> list[str]:
    notes = list(dict.fromkeys(note for part in splits for note in part.notes))
    if 0 < sizes["ranked_users"] < ENOUGH_USERS:
        notes.append(
            f"Lists are judged on only {sizes['ranked_users']:,} users, too few to tell close "
            "models apart."
        )
    return notes
