"""Metrics as users name them, such as "recall@20", and their values for some outputs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.errors import RecfwError
from recfw.evaluation.outputs import Outputs
from recfw.evaluation.testset import TestUsers
from recfw.inference.ranking import check_list_length
from recfw.keywords import check_keywords
from recfw.plugins.options import create
from recfw.plugins.registry import name_of, registry
from recfw.roles.capabilities import Capabilities
from recfw.roles.context import Goal, Validation
from recfw.roles.evaluator import Lists

PER_USER: dict[str, Any] = {"user": pl.String, "value": pl.Float64, "weight": pl.Int32}


@dataclass(frozen=True)
class Metric:
    """An evaluator and, for lists, the cutoff at which it is taken."""

    evaluator: Any
    k: int

    @property
    def input_kind(self) -> str:
        return Capabilities(self.evaluator).input_kind

    @property
    def on_ratings(self) -> bool:
        return self.input_kind == "predictions"

    @property
    def sign(self) -> int:
        """1 if higher is better, and else -1."""
        return 1 if Capabilities(self.evaluator).higher_is_better else -1

    @cached_property
    def label(self) -> str:
        name = name_of(self.evaluator).replace("-", "_")
        return f"{name}@{self.k}" if self.input_kind == "lists" else name


@dataclass(frozen=True, eq=False)
class Measurement:
    """One metric's result.

    Attributes:
        value: The value for the whole run.
        per_user: A frame of user, value and weight (the user's pairs, for rating errors). It is
            empty for a metric of the whole run, such as coverage.
        sign: 1 if higher is better, and else -1.
    """

    value: float
    per_user: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=PER_USER))
    sign: int = 1

    @property
    def score(self) -> float:
        """The value, turned so that higher is better. An undefined one is the worst."""
        return -math.inf if math.isnan(self.value) else self.sign * self.value

    def gain_over(self, other: Measurement) -> tuple[float, float]:
        """How much better this is, and the standard error of that over users.

        Args:
            other: The same metric for the same users.
        """
        paired = self.per_user.join(other.per_user, "user")
        differences = (paired["value"] - paired["value_right"]).drop_nans().to_numpy()
        error = differences.std() / math.sqrt(len(differences)) if len(differences) else 0.0
        return self.score - other.score, float(error)


@check_keywords()
def default_metrics() -> list[str]:
    """The names of the installed evaluators that need no more than lists and predictions."""
    installed = registry().usable("evaluator")
    return [name for name, kind in installed.items() if Capabilities(kind).input_kind != "scores"]


def metrics_of(entries: Iterable[Any], cutoffs: Sequence[int]) -> list[Metric]:
    """From names, names with a cutoff, evaluators, and pairs of an evaluator and a cutoff.

    An entry without a cutoff of its own is taken at each of `cutoffs`.
    """
    metrics: dict[str, Metric] = {}
    for entry in entries:
        parsed = parse_metric(entry) if isinstance(entry, str) else entry
        evaluator, k = parsed if isinstance(parsed, tuple) else (parsed, None)
        if isinstance(evaluator, str):
            evaluator = create(evaluator, role="evaluator")
        if not callable(getattr(evaluator, "measure", None)):
            raise RecfwError(f"{name_of(evaluator)} is no evaluator; `recfw plugins` lists them.")
        for cutoff in cutoffs if k is None else [k]:
            check_list_length(cutoff)
            metric = Metric(evaluator, cutoff)
            metrics.setdefault(metric.label, metric)
    return list(metrics.values())


def parse_metric(text: str) -> tuple[str, int | None]:
    """The evaluator's registered name, and any cutoff, of a text such as "hit_rate@20"."""
    name, at, cutoff = (part.strip() for part in text.lower().partition("@"))
    if at and not cutoff.isdecimal():
        raise RecfwError(f"{text!r} is no metric; write it as recall or recall@20.")
    known = registry().names("evaluator")
    return name if name in known else name.replace("_", "-"), int(cutoff) if at else None


def objective_of(validation: Validation, goal: Goal) -> Metric:
    """The metric that validation optimizes, and that a comparison leads with."""
    default = "rmse" if goal == "rating" else "ndcg"
    [metric] = metrics_of([validation.objective or default], [validation.k])
    if metric.on_ratings != (goal == "rating"):
        wanted = (
            "needs --goal rating"
            if metric.on_ratings
            else "measures lists, and the goal is ratings"
        )
        raise RecfwError(f"The objective {metric.label} {wanted}; change one of the two.")
    return metric


def measure(
    outputs: Outputs, users: TestUsers, metrics: Sequence[Metric]
) -> tuple[dict[str, Measurement], Lists | None]:
    """Each metric that is defined for these users, with the fallback's share; and the lists.

    The lists are made once, at the longest cutoff, since a shorter list is a prefix of them.
    """
    found: dict[str, Measurement] = {}
    on_lists, lists = [metric for metric in metrics if not metric.on_ratings], None
    if (
        on_lists
        and len(ranked := users.with_truth)
        and (made := outputs.lists(ranked, max(m.k for m in on_lists)))
    ):
        lists, scored = made
        by_cutoff = {
            k: replace(lists, k=k, items=lists.items[:, :k])
            for k in sorted({m.k for m in on_lists})
        }
        for metric in on_lists:
            found |= _measured(metric, by_cutoff[metric.k], ranked.ids, np.ones(len(ranked)))
        for k, cut in by_cutoff.items():
            found[f"fallback@{k}"] = Measurement(
                float(1 - scored[:, :k].sum() / max((cut.items >= 0).sum(), 1)), sign=-1
            )
    on_ratings = [metric for metric in metrics if metric.on_ratings]
    if on_ratings and len(users.pairs) and (estimated := outputs.predictions(users)):
        predictions, scored = estimated
        ids = users.ids[np.unique(users.pairs.query)]
        for metric in on_ratings:
            found |= _measured(metric, predictions, ids, np.bincount(predictions.user))
        found["rating_fallback"] = Measurement(float(1 - scored.mean()), sign=-1)
    return found, lists


def _measured(
    metric: Metric, results: Any, ids: pl.Series, weights: Array
) -> dict[str, Measurement]:
    values = np.asarray(metric.evaluator.measure(results), np.float64)
    if np.isnan(values).all():
        return {}
    overall = Capabilities(metric.evaluator).overall
    value = float(overall(results) if overall else np.nanmean(values))
    if not values.ndim:
        return {metric.label: Measurement(value, sign=metric.sign)}
    per_user = pl.DataFrame({"user": ids, "value": values, "weight": weights.astype(np.int32)})
    return {metric.label: Measurement(value, per_user, metric.sign)}
