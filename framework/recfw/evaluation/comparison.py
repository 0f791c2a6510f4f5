"""Several pipelines on one split: intervals, paired tests, and results by kind of user."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, Self

import numpy as np
import polars as pl

from recfw.composition.composing import fit_segmenter
from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError
from recfw.evaluation.evaluate import Evaluation, Metrics, evaluate, folds_of, mean_metrics
from recfw.ingest.loading import load
from recfw.keywords import check_keywords
from recfw.pipeline import Pipeline
from recfw.plugins.registry import registry
from recfw.roles.context import Context
from recfw.roles.splitter import Split
from recfw.runtime.cluster import Progress, map_jobs, no_progress

RESAMPLES = 2_000  # of the bootstrap; the usual number for percentile intervals
ACTIVITY_GROUPS = 4


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. The breakdowns and tests are on the goal's metric.

    Attributes:
        metrics: The means over folds and seeds, by pipeline and then by metric.
        results: A row for each pipeline, with the `low` and `high` ends of a 95% interval.
        tests: The paired t-test of every two pipelines.
        by_activity: The results by quartile of history length.
        by_segment: The results by segment, or None without a segmenter.
        runs: Each seed's evaluation.
    """

    metrics: Metrics
    results: pl.DataFrame
    tests: pl.DataFrame
    by_activity: pl.DataFrame
    by_segment: pl.DataFrame | None
    runs: list[Evaluation]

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
        return "\n".join(f"{title}\n{table}" for title, table in self.tables.items())


@check_keywords()
def compare(
    pipelines: Sequence[Pipeline],
    data: Any,
    *,
    split: str | Sequence[Split] | None = None,
    test: Any = None,
    seeds: int = 1,
    segments: str | None = None,
    k: int = 10,
    relevant: float | None = None,
    metrics: Sequence[Any] | None = None,
    progress: Progress = no_progress,
) -> Comparison:
    """Evaluate pipelines on one split, with bootstrap intervals and paired tests over users.

    Each user's values are averaged over folds and seeds first. The tests have Holm's correction.

    Args:
        pipelines: The pipelines. The first one's goal, seed and repeat setting shape the protocol.
        seeds: How many model seeds to train each with.
        segments: The plugin list of the segmenter to break the results down by. By default, what
            the hook `recfw_default_segmenter` gives.
        data: A data set, or anything that `load` reads.
        split: A splitter's name, or the result of `split`. By default, the goal decides.
        test: Your own test set, in the place of a split. `data` is then all training.
        k: The length of a list.
        relevant: The lowest rating that is a hit; by default, three quarters up the scale.
        metrics: Evaluators, as names or instances; by default, `default_metrics()`.
        progress: Called with a short text at each step.
    """
    data, first = load(data), pipelines[0]
    folds = folds_of(data, split, test, first)
    work = partial(_evaluate, data, folds, {"k": k, "relevant": relevant, "metrics": metrics})
    reseeded = [[p.with_options({}, seed=p.seed + n) for p in pipelines] for n in range(seeds)]
    runs = list(map_jobs(work, reseeded, progress))
    means = {name: mean_metrics(run.metrics[name] for run in runs) for name in runs[0].metrics}
    values = pl.concat(run.per_user for run in runs).filter(
        pl.col("value").is_not_nan(), group="warm"
    )
    metric = _main_metric(values, means, runs[0], first)
    sample, users = _UserValues.of(values.filter(metric=metric), 2 if metric == "rmse" else 1)

    train = runs[0].models[sample.names[0]].data
    known = train.users.index(users)
    lengths = np.append(np.bincount(train.user, minlength=train.n_users), 0)[known]
    shares = np.linspace(0, 1, ACTIVITY_GROUPS + 1)[1:]
    edges = np.unique(np.quantile(lengths, shares, method="higher"))
    by_activity = sample.by("events, up to", edges[np.searchsorted(edges, lengths)])
    by_segment = None
    if segments := segments or registry().hook.recfw_default_segmenter(data=train):
        segmenter = fit_segmenter(segments, {}, train, Context(train, first.seed))
        by_segment = sample.by(f"segment of {segments}", train.map_users(segmenter.assign, known))
    results = _results(sample, metric, means, runs, first.seed)
    return Comparison(means, results, sample.tests(), by_activity, by_segment, runs)


def _evaluate(
    data: Dataset,
    folds: Sequence[Split],
    settings: dict[str, Any],
    pipelines: list[Pipeline],
    progress: Progress,
) -> Evaluation:
    return evaluate(pipelines, data, split=folds, progress=progress, **settings)


def _main_metric(values: pl.DataFrame, metrics: Metrics, run: Evaluation, first: Pipeline) -> str:
    """The goal's metric, or else the first that every pipeline has for each user."""
    own = [found for name, found in metrics.items() if name not in run.baselines]
    measured = [
        m for m in values["metric"].unique(maintain_order=True) if all(m in found for found in own)
    ]
    wanted = "rmse" if first.goal == "rating" else f"ndcg@{run.protocol['k']}"
    if not measured or values["user"].n_unique() < 2:
        raise RecfwError(
            "No metric has values for several users under every pipeline; check that each "
            "estimates ratings, or add a metric such as ndcg."
        )
    return wanted if wanted in measured else measured[0]


@dataclass(frozen=True)
class _UserValues:
    """Users by pipelines. RMSE pools squared errors, so its values are kept to the `power` 2."""

    values: Array
    weight: Array
    power: int
    names: list[str]

    @classmethod
    def of(cls, values: pl.DataFrame, power: int) -> tuple[Self, pl.Series]:
        """One metric's values, averaged for each user whom all pipelines have; and those users."""
        weight = pl.col("weight")
        users = values.group_by("pipeline", "user").agg(
            value=(pl.col("value") ** power * weight).sum() / weight.sum(), weight=weight.sum()
        )
        names = values["pipeline"].unique(maintain_order=True).to_list()
        wide = users.pivot("pipeline", index="user", values="value").drop_nulls().sort("user")
        first = wide.select("user").join(
            users.filter(pipeline=names[0]), "user", maintain_order="left"
        )
        sample = cls(wide.select(names).to_numpy(), first["weight"].to_numpy(), power, names)
        return sample, wide["user"]

    def pooled(self, counts: Array) -> Array:
        weights = counts * self.weight
        return (weights @ self.values / weights.sum(axis=-1, keepdims=True)) ** (1 / self.power)

    def intervals(self, seed: int) -> Array:
        random, size = np.random.default_rng(seed), len(self.values)
        draws = (
            np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
        )
        return np.quantile([self.pooled(counts) for counts in draws], [0.025, 0.975], axis=0).T

    def tests(self) -> pl.DataFrame:
        from scipy.stats import t

        values, rows = self.pooled(np.ones(len(self.values))), []
        for a, b in combinations(range(len(self.names)), 2):
            differences = (self.values[:, a] - self.values[:, b]) * self.weight
            error = (
                differences.std(ddof=1) / np.sqrt(len(differences)) if len(differences) > 1 else 0
            )
            p = 2 * t.sf(abs(differences.mean()) / error, len(differences) - 1) if error else 1.0
            rows.append((self.names[a], self.names[b], values[a] - values[b], p))
        schema = {
            "first": pl.String,
            "second": pl.String,
            "difference": pl.Float64,
            "p": pl.Float64,
        }
        table = pl.DataFrame(rows, schema, orient="row")
        return table.with_columns(pl.Series("p, corrected", holm(table["p"].to_numpy())))

    def by(self, title: str, groups: Array) -> pl.DataFrame:
        return pl.DataFrame(
            {title: int(group), "users": int(np.sum(groups == group))}
            | dict(zip(self.names, self.pooled(groups == group), strict=True))
            for group in np.unique(groups)
        )


def holm(p: Array) -> Array:
    """Holm's step-down correction of p-values for multiple tests."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return corrected.clip(max=1)


def _results(
    sample: _UserValues, metric: str, metrics: Metrics, runs: list[Evaluation], seed: int
) -> pl.DataFrame:
    intervals, rows = dict(zip(sample.names, sample.intervals(seed).tolist(), strict=True)), []
    for name, own in metrics.items():
        low, high = intervals.get(name, (None, None))
        row = {"pipeline": name, metric: own.get(metric), "low": low, "high": high}
        if len(runs) > 1 and metric in own:
            row["sd over seeds"] = float(
                np.std([run.metrics[name][metric] for run in runs], ddof=1)
            )
        costs = {
            f"{step} s": round(float(np.mean([run.seconds[name][step] for run in runs])), 2)
            for step in ("fit", "evaluate")
        }
        rows.append(
            row | own | costs | {"memory MB": round(max(run.memory[name] for run in runs) / 1e6)}
        )
    return pl.DataFrame(rows)
