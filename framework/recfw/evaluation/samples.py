"""A comparison's values as the arrays that the tests of significance take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.evaluation.results import Evaluation
from recfw.evaluation.significance import estimate


@dataclass(frozen=True)
class Sample:
    """One metric, with an array of folds by seeds by users for each pipeline that has it.

    The mean over users of each fold and seed is that run's value, to the `power`. RMSE pools
    squared errors over pairs, so its power is 2, and users count by their pairs. A metric of
    the whole run has a single column in the place of the users.
    """

    users: pl.Series
    values: dict[str, Array]
    weights: Array
    power: int

    @classmethod
    def of(cls, runs: Sequence[Evaluation], metric: str) -> Self:
        shape, power = (len(runs[0].by_fold), len(runs)), 2 if metric == "rmse" else 1
        names = [name for name, values in runs[0].metrics.items() if metric in values]
        rows = pl.concat(
            run.per_user.filter(
                pl.col("value").is_not_nan(), metric=metric, group="warm"
            ).with_columns(seed=seed)
            for seed, run in enumerate(runs)
        )
        users = rows["user"].unique().sort()
        if rows.is_empty():
            by_run = {
                name: [
                    [run.by_fold[fold][name].get(metric, np.nan) for run in runs]
                    for fold in range(shape[0])
                ]
                for name in names
            }
            return cls(
                users,
                {name: np.array(v)[..., None] for name, v in by_run.items()},
                np.ones((*shape, 1)),
                1,
            )
        values, weights = {}, np.zeros((*shape, len(users)))
        for (name,), own in rows.with_columns(pl.col("user").rank("dense") - 1).group_by(
            "pipeline", maintain_order=True
        ):
            cells = own["fold"].to_numpy(), own["seed"].to_numpy(), own["user"].to_numpy()
            values[name] = np.full(weights.shape, np.nan)
            values[name][cells] = own["value"].to_numpy() ** power
            weights[cells] = own["weight"].to_numpy()
        return cls(users, {name: values[name] for name in names if name in values}, weights, power)

    def interval(self, name: str) -> tuple[float, float]:
        """The 95% confidence interval of a pipeline's value."""
        low, high = estimate(self._weighted(name)).interval
        return (low, high) if self.power == 1 else (math.sqrt(max(low, 0)), math.sqrt(high))

    def p_value(self, first: str, second: str) -> float:
        return estimate(self._weighted(first), self._weighted(second)).p

    def by_group(self, title: str, groups: Array) -> pl.DataFrame:
        """Each pipeline's value within each group of users."""
        rows = []
        for group in np.unique(groups):
            row: dict[str, Any] = {title: int(group), "users": int(np.sum(groups == group))}
            for name, values in self.values.items():
                weights = self.weights * (groups == group) * ~np.isnan(values)
                pooled = np.nansum(values * weights) / weights.sum() if weights.any() else np.nan
                row[name] = float(pooled ** (1 / self.power))
            rows.append(row)
        return pl.DataFrame(rows)

    def _weighted(self, name: str) -> Array:
        """Values whose plain mean is the weighted one, and whose deviations scale with the
        weights."""
        values = self.values[name]
        weights = self.weights * ~np.isnan(values)
        total = weights.sum(axis=2, keepdims=True).clip(1)
        mean = np.nansum(values * weights, axis=2, keepdims=True) / total
        return (
            mean
            + (values - mean) * weights * np.count_nonzero(weights, axis=2, keepdims=True) / total
        )
