"""Fits one pipeline on one split, and runs the evaluators on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from recfw.errors import RecfwError
from recfw.evaluation.testset import TestSet, TestUsers
from recfw.keywords import check_keywords
from recfw.model.model import Model
from recfw.pipeline import Pipeline
from recfw.plugins.options import create
from recfw.plugins.registry import name_of, registry
from recfw.roles.capabilities import Capabilities
from recfw.roles.evaluator import Predictions
from recfw.runtime.cluster import Progress
from recfw.runtime.devices import run_on
from recfw.runtime.memory import peak_memory

NO_USERS = pl.DataFrame(schema={"user": pl.String, "value": pl.Float64, "weight": pl.Int32})


@dataclass(frozen=True)
class FoldResult:
    """`metrics` are under "warm" and "cold". `memory` is the bytes that the fit added."""

    model: Model | None
    metrics: dict[str, dict[str, float]]
    seconds: dict[str, float]
    per_user: pl.DataFrame
    memory: float


def fit_and_measure(
    test_set: TestSet, k: int, evaluators: dict[str, Any], pipeline: Pipeline, progress: Progress
) -> FoldResult:
    started = perf_counter()
    with peak_memory() as added:
        model = pipeline.fit(test_set.train, progress)
    fitted = perf_counter()
    progress(f"evaluating {pipeline.name}")
    metrics: dict[str, dict[str, float]] = {kind: {} for kind in test_set.groups}
    per_user = []
    for kind, group in test_set.groups.items():
        measured = run_on(pipeline.device, partial(_measure, model, group, k, evaluators))
        for metric, value, users in measured:
            metrics[kind][metric] = value
            per_user.append(labeled(users, group=kind, metric=metric))
    seconds = {"fit": fitted - started, "evaluate": perf_counter() - fitted}
    nothing = labeled(NO_USERS, group="", metric="")
    return FoldResult(model, metrics, seconds, pl.concat([nothing, *per_user]), added[0])


def labeled(frame: pl.DataFrame, **labels: str | int) -> pl.DataFrame:
    """The frame with constant columns in front. Categoricals take a quarter of the memory of
    text."""
    columns = {
        name: pl.lit(label, pl.Categorical if isinstance(label, str) else pl.Int32)
        for name, label in labels.items()
    }
    return frame.with_columns(**columns).select(*labels, *frame.columns)


@check_keywords()
def default_metrics() -> list[str]:
    """The names of the installed evaluators that need no more than lists and predictions."""
    installed = registry().usable("evaluator")
    return [name for name, kind in installed.items() if Capabilities(kind).input_kind != "scores"]


def evaluators_of(metrics: Sequence[Any] | None) -> dict[str, Any]:
    """Evaluator instances by name, from names and instances."""
    entries = default_metrics() if metrics is None else metrics
    evaluators = [create(e, role="evaluator") if isinstance(e, str) else e for e in entries]
    for evaluator in evaluators:
        if not callable(getattr(evaluator, "measure", None)):
            raise RecfwError(f"{name_of(evaluator)} is no evaluator; `recfw plugins` lists them.")
    return {name_of(evaluator): evaluator for evaluator in evaluators}


def _measure(
    model: Model, group: TestUsers, k: int, evaluators: dict[str, Any]
) -> list[tuple[str, float, pl.DataFrame]]:
    """Each metric's name, its value for the run, and its values by user."""
    measured = []
    for on_ratings in (False, True):
        chosen = {
            n: e
            for n, e in evaluators.items()
            if (Capabilities(e).input_kind == "predictions") == on_ratings
        }
        output = chosen and (group.predictions(model) if on_ratings else group.lists(model, k))
        if not output:
            continue
        ids, results, fallback_share = output
        pairs = np.bincount(results.user) if isinstance(results, Predictions) else np.ones(len(ids))
        weight = pl.Series(pairs, dtype=pl.Int32)
        for name, evaluator in chosen.items():
            values = np.asarray(evaluator.measure(results), np.float64)
            if np.isnan(values).all():
                continue
            overall = Capabilities(evaluator).overall
            value = overall(results) if overall else np.nanmean(values)
            columns = {"user": ids, "value": values, "weight": weight}
            label = name.replace("-", "_") + (
                f"@{k}" if Capabilities(evaluator).input_kind == "lists" else ""
            )
            measured.append(
                (label, float(value), pl.DataFrame(columns) if values.ndim else NO_USERS)
            )
        measured.append(
            ("rating_fallback" if on_ratings else f"fallback@{k}", float(fallback_share), NO_USERS)
        )
    return measured
