"""One pipeline on one split: its fit, and what the evaluators make of its answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from recfw.errors import RecfwError
from recfw.evaluation.testset import Group, TestSet
from recfw.model.model import Model
from recfw.pipeline import Pipeline
from recfw.plugins.options import create
from recfw.plugins.registry import registry
from recfw.roles.evaluator import Predictions
from recfw.runtime.cluster import Progress
from recfw.runtime.devices import on_device
from recfw.runtime.memory import peak_memory

NOBODY = pl.DataFrame(schema={"user": pl.String, "value": pl.Float64, "weight": pl.Int32})


@dataclass(frozen=True)
class Outcome:
    """`figures` are under "warm", "cold" and "seconds". `memory` is the bytes the fit added."""

    model: Model | None
    figures: dict[str, dict[str, float]]
    per_user: pl.DataFrame
    memory: float


def fit_and_measure(
    test_set: TestSet, k: int, evaluators: dict[str, Any], pipeline: Pipeline, progress: Progress
) -> Outcome:
    started = perf_counter()
    with peak_memory() as added:
        model = pipeline.fit(test_set.train, progress)
    fitted = perf_counter()
    progress(f"evaluating {pipeline.name}")
    figures: dict[str, dict[str, float]] = {kind: {} for kind in test_set.groups}
    per_user = []
    for kind, group in test_set.groups.items():
        with on_device(pipeline.device):
            measured = list(_measure(model, group, k, evaluators))
        for metric, value, users in measured:
            figures[kind][metric] = value
            per_user.append(labeled(users, group=kind, metric=metric))
    figures["seconds"] = {"fit": fitted - started, "evaluate": perf_counter() - fitted}
    nothing = labeled(NOBODY, group="", metric="")
    return Outcome(model, figures, pl.concat([nothing, *per_user]), added[0])


def labeled(frame: pl.DataFrame, **labels: str | int) -> pl.DataFrame:
    """With constant columns in front. Categories take a quarter of the memory of text."""
    columns = {
        name: pl.lit(label, pl.Categorical if isinstance(label, str) else pl.Int32)
        for name, label in labels.items()
    }
    return frame.with_columns(**columns).select(*labels, *frame.columns)


def default_metrics() -> list[str]:
    """Every installed evaluator that needs no more than lists and predictions."""
    installed = registry().usable("evaluator")
    return [name for name, kind in installed.items() if _input_kind(kind) != "scores"]


def evaluators_of(metrics: Sequence[Any] | None) -> dict[str, Any]:
    chosen = {}
    for entry in default_metrics() if metrics is None else metrics:
        evaluator = create(entry) if isinstance(entry, str) else entry
        if not hasattr(evaluator, "measure"):
            raise RecfwError(f"{entry} is not an evaluator; `recfw plugins` lists them.")
        known = registry().of(evaluator)
        chosen[known.name if known else type(evaluator).__name__.lower()] = evaluator
    return chosen


def _input_kind(evaluator: Any) -> str:
    return getattr(evaluator, "input_kind", "lists")


def _measure(
    model: Model, group: Group, k: int, evaluators: dict[str, Any]
) -> Iterator[tuple[str, float, pl.DataFrame]]:
    """Each metric's name, its figure, and its values by user."""
    for on_ratings in (False, True):
        chosen = {
            n: e for n, e in evaluators.items() if (_input_kind(e) == "predictions") == on_ratings
        }
        answered = chosen and (group.predictions(model) if on_ratings else group.lists(model, k))
        if not answered:
            continue
        ids, results, fallback_share = answered
        pairs = np.bincount(results.user) if isinstance(results, Predictions) else np.ones(len(ids))
        weight = pl.Series(pairs, dtype=pl.Int32)
        for name, evaluator in chosen.items():
            values = np.asarray(evaluator.measure(results), np.float64)
            if np.isnan(values).all():
                continue
            pooled = hasattr(evaluator, "overall")
            figure = evaluator.overall(results) if pooled else np.nanmean(values)
            columns = {"user": ids, "value": values, "weight": weight}
            label = name.replace("-", "_") + (f"@{k}" if _input_kind(evaluator) == "lists" else "")
            yield label, float(figure), pl.DataFrame(columns) if values.ndim else NOBODY
        yield "rating_fallback" if on_ratings else f"fallback@{k}", float(fallback_share), NOBODY
