"""Fits pipelines beside the baselines, and measures them all on the same users and pairs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.loading import load
from recfw.errors import RecfwError
from recfw.evaluation import splits
from recfw.evaluation.exam import Exam, Group
from recfw.evaluation.results import Predictions
from recfw.evaluation.splits import Split
from recfw.pipeline.model import Model
from recfw.pipeline.pipeline import Pipeline
from recfw.pipeline.roles import Progress, silent
from recfw.plugins.options import create
from recfw.plugins.registry import registry
from recfw.toolkit.memory import watching_memory

Figures = dict[str, dict[str, float]]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Figures by pipeline, then by name; over several folds, their means.

    `metrics` are for warm users and `cold` for users without a history. `per_user` has the columns
    pipeline, fold, group, metric, user, value and weight (the user's pairs, for rating errors).
    `memory` is the most bytes that a fit added. `models` are those of the last fold.
    """

    metrics: Figures
    cold: Figures
    seconds: Figures
    memory: dict[str, float]
    per_user: pl.DataFrame
    protocol: dict[str, Any]
    models: dict[str, Model]
    baselines: tuple[str, ...]

    def table(self) -> pl.DataFrame:
        rows = [{"pipeline": name, **figures} for name, figures in self.metrics.items()]
        return pl.DataFrame(rows)

    def figures(self) -> dict[str, Any]:
        """Everything but the models and the per-user values, ready for JSON."""
        parts = {name: getattr(self, name) for name in ("metrics", "cold", "seconds", "protocol")}
        return parts | {"notes": self.upsets()}

    def upsets(self) -> list[str]:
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
        return "\n".join([self.protocol["split"], str(self.table()), *self.upsets()])


def evaluate(
    pipelines: Pipeline | Sequence[Pipeline],
    data: Any,
    *,
    split: str | Sequence[Split] | None = None,
    test: Any = None,
    k: int = 10,
    relevant: float | None = None,
    metrics: Sequence[Any] | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Evaluate on a split method's name, on the result of `recfw.split`, or on a given `test` set.

    A held-out rating is relevant from `relevant` up. `metrics` are evaluators' names or instances.
    The first pipeline's goal, seed and repeat setting shape the protocol.
    """
    given = [pipelines] if isinstance(pipelines, Pipeline) else list(pipelines)
    first, data = given[0], load(data)
    if any(pipeline.repeats != first.repeats for pipeline in given):
        raise RecfwError("Pipelines that differ in `repeats` have different truths; match them.")
    if k < 1:
        raise RecfwError(f"k is {k}; ask for at least one item.")
    for pipeline in given:
        pipeline.check(data)
    entrants = _by_name(given)
    baselines = [b for b in ("popular", "bias")[: 1 + data.has_ratings] if b not in entrants]
    entrants |= {name: Pipeline(name, seed=first.seed, repeats=first.repeats) for name in baselines}
    evaluators = _evaluators(metrics)

    figures: dict[str, list[tuple[str, str, float]]] = defaultdict(list)
    per_user, models, exams, memory = [], {}, [], dict.fromkeys(entrants, 0.0)
    folds = folds_of(data, split, test, first)
    for fold, part in enumerate(folds):
        exam = Exam(part, relevant, first.repeats)
        exams.append(_facts(part, exam))
        for name, pipeline in entrants.items():
            started = perf_counter()
            with watching_memory() as added:
                models[name] = pipeline.fit(exam.train, progress)
            memory[name] = max(memory[name], *added)
            fitted = perf_counter()
            progress(f"evaluating {name}")
            for kind, group in exam.groups.items():
                for metric, value, users in _measure(models[name], group, k, evaluators):
                    figures[kind].append((name, metric, value))
                    labels = {"pipeline": name, "fold": fold, "group": kind, "metric": metric}
                    per_user.append(
                        users.select(*(pl.lit(v).alias(c) for c, v in labels.items()), pl.all())
                    )
            figures["seconds"] += [
                (name, "fit", fitted - started),
                (name, "evaluate", perf_counter() - fitted),
            ]
    totals = {key: sum(facts[key] for facts in exams) for key in exams[0]}
    protocol = {
        "split": folds[0].description,
        "folds": len(folds),
        "k": k,
        "relevant": exam.relevant,
    }
    return Evaluation(
        metrics=_means(figures["warm"], entrants),
        cold=_means(figures["cold"], entrants if figures["cold"] else ()),
        seconds=_means(figures["seconds"], entrants),
        memory=memory,
        per_user=pl.concat(per_user),
        protocol=protocol | {"repeats": first.repeats} | totals,
        models=models,
        baselines=tuple(baselines),
    )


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


def _facts(part: Split, exam: Exam) -> dict[str, int]:
    warm = exam.groups["warm"]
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
        "cold_users": len(exam.groups["cold"].ids),
        "already_seen": exam.already_seen,
    }


def default_metrics() -> list[str]:
    """Every installed evaluator that needs no more than lists and predictions."""
    installed = registry().usable("evaluator")
    return [name for name, kind in installed.items() if _judges(kind) != "scores"]


def _evaluators(metrics: Sequence[Any] | None) -> dict[str, Any]:
    chosen = {}
    for entry in default_metrics() if metrics is None else metrics:
        evaluator = create(entry) if isinstance(entry, str) else entry
        if not hasattr(evaluator, "measure"):
            raise RecfwError(f"{entry} is not an evaluator; `recfw plugins` lists them.")
        known = registry().of(evaluator)
        chosen[known.name if known else type(evaluator).__name__.lower()] = evaluator
    return chosen


def _judges(evaluator: Any) -> str:
    return getattr(evaluator, "judges", "lists")


def _measure(
    model: Model, group: Group, k: int, evaluators: dict[str, Any]
) -> Iterator[tuple[str, float, pl.DataFrame]]:
    """Each metric's name, its figure, and its values by user."""
    nobody = pl.DataFrame(schema={"user": pl.String, "value": pl.Float64, "weight": pl.Int64})
    for on_ratings in (False, True):
        chosen = {
            n: e for n, e in evaluators.items() if (_judges(e) == "predictions") == on_ratings
        }
        answered = chosen and (group.predictions(model) if on_ratings else group.lists(model, k))
        if not answered:
            continue
        ids, results, fallback_share = answered
        weight = (
            np.bincount(results.user)
            if isinstance(results, Predictions)
            else np.ones(len(ids), np.int64)
        )
        for name, evaluator in chosen.items():
            values = np.asarray(evaluator.measure(results), np.float64)
            if np.isnan(values).all():
                continue
            value = (
                evaluator.overall(results) if hasattr(evaluator, "overall") else np.nanmean(values)
            )
            users = (
                pl.DataFrame({"user": ids, "value": values, "weight": weight})
                if values.ndim
                else nobody
            )
            label = name.replace("-", "_") + (f"@{k}" if _judges(evaluator) == "lists" else "")
            yield label, float(value), users
        yield "rating_fallback" if on_ratings else f"fallback@{k}", float(fallback_share), nobody


def _means(figures: list[tuple[str, str, float]], pipelines: Any) -> Figures:
    values: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in pipelines}
    for name, metric, value in figures:
        values[name][metric].append(value)
    return {name: {m: float(np.mean(v)) for m, v in own.items()} for name, own in values.items()}
