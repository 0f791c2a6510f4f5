"""Several pipelines on one split: intervals, paired tests, and results by kind of user."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.loading import load
from recfw.errors import RecfwError
from recfw.evaluation.evaluate import Evaluation, Figures, evaluate, folds_of
from recfw.evaluation.splits import Split
from recfw.pipeline.pipeline import Pipeline
from recfw.pipeline.roles import Context, Progress, silent
from recfw.pipeline.stages import fit_segmenter
from recfw.toolkit import blocks

RESAMPLES = 2_000
ACTIVITY_GROUPS = 4


@dataclass(frozen=True, repr=False)
class Comparison:
    """`metrics` are means over folds and seeds; `runs` has each seed's evaluation.

    The tables are "Results", "Paired tests", "By activity" and "By segment".
    """

    metrics: Figures
    tables: dict[str, pl.DataFrame]
    runs: list[Evaluation]

    def __repr__(self) -> str:
        return "\n".join(f"{title}\n{table}" for title, table in self.tables.items())


def compare(
    pipelines: Sequence[Pipeline],
    data: Any,
    *,
    split: str | Sequence[Split] | None = None,
    test: Any = None,
    seeds: int = 1,
    segments: str | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Comparison:
    """Evaluate with `seeds` model seeds, on the same split. Other keywords go to `evaluate`.

    Each user's values are averaged over folds and seeds. On the goal's metric, this gives 95%
    bootstrap intervals over users, and paired t-tests with Holm's correction.
    """
    data, first = load(data), pipelines[0]
    folds = folds_of(data, split, test, first)
    runs = [
        evaluate(
            [p.with_options({}, seed=p.seed + offset) for p in pipelines],
            data,
            split=folds,
            progress=progress,
            **settings,
        )
        for offset in range(seeds)
    ]
    metrics = {
        name: {m: float(np.mean([run.metrics[name][m] for run in runs])) for m in own}
        for name, own in runs[0].metrics.items()
    }
    values = pl.concat(run.per_user for run in runs).filter(
        pl.col("value").is_not_nan(), group="warm"
    )
    own = [figures for name, figures in metrics.items() if name not in runs[0].baselines]
    measured = [
        m
        for m in values["metric"].unique(maintain_order=True)
        if all(m in figures for figures in own)
    ]
    wanted = "rmse" if first.goal == "rating" else f"ndcg@{runs[0].protocol['k']}"
    if not measured or values["user"].n_unique() < 2:
        raise RecfwError(
            "No metric has values for several users under every pipeline; check that each "
            "estimates ratings, or add a metric such as ndcg."
        )
    metric = wanted if wanted in measured else measured[0]
    # RMSE pools squared errors, so that is the scale on which users' values add up.
    power = 2 if metric == "rmse" else 1
    users = (
        values.filter(metric=metric)
        .group_by("pipeline", "user")
        .agg(
            value=(pl.col("value") ** power * pl.col("weight")).sum() / pl.col("weight").sum(),
            weight=pl.col("weight").sum(),
        )
    )
    names = [name for name in metrics if name in users["pipeline"]]
    wide = users.pivot("pipeline", index="user", values="value").drop_nulls().sort("user")
    weight = wide.join(users.filter(pipeline=names[0]), "user", maintain_order="left")[
        "weight"
    ].to_numpy()
    sample = _Sample(wide.select(names).to_numpy(), weight, power, names)

    train = runs[0].models[names[0]].data
    known = train.users.index(wide["user"])
    lengths = np.append(np.bincount(train.user, minlength=train.n_users), 0)[known]
    edges = np.unique(
        np.quantile(lengths, np.linspace(0, 1, ACTIVITY_GROUPS + 1)[1:], method="higher")
    )
    segments = segments or ("rfm,kmeans" if "timestamp" in train.events else "svd,kmeans")
    labels = fit_segmenter(segments, {}, train, Context(train, first.seed)).assign(
        train.queries(known)
    )
    tables = {
        "Results": _results(sample, metric, metrics, runs, first.seed),
        "Paired tests": sample.tests(),
        "By activity": sample.by("events, up to", edges[np.searchsorted(edges, lengths)]),
        "By segment": sample.by(f"segment of {segments}", labels),
    }
    return Comparison(metrics, tables, runs)


@dataclass(frozen=True)
class _Sample:
    """Users by pipelines."""

    values: Array
    weight: Array
    power: int
    names: list[str]

    def pooled(self, counts: Array) -> Array:
        weights = counts * self.weight
        return (weights @ self.values / weights.sum(axis=-1, keepdims=True)) ** (1 / self.power)

    def intervals(self, seed: int) -> Array:
        random, size = np.random.default_rng(seed), len(self.values)
        counts = (
            random.multinomial(size, np.full(size, 1 / size), len(rows))
            for rows in blocks(RESAMPLES, 4 * size)
        )
        return np.quantile(
            np.vstack([self.pooled(part) for part in counts]), [0.025, 0.975], axis=0
        ).T

    def tests(self) -> pl.DataFrame:
        from scipy.stats import t

        figures, rows = self.pooled(np.ones(len(self.values))), []
        for a, b in combinations(range(len(self.names)), 2):
            differences = (self.values[:, a] - self.values[:, b]) * self.weight
            error = (
                differences.std(ddof=1) / np.sqrt(len(differences)) if len(differences) > 1 else 0
            )
            p = 2 * t.sf(abs(differences.mean()) / error, len(differences) - 1) if error else 1.0
            rows.append((self.names[a], self.names[b], figures[a] - figures[b], p))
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
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return corrected.clip(max=1)


def _results(
    sample: _Sample, metric: str, metrics: Figures, runs: list[Evaluation], seed: int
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
