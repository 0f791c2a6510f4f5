"""Forecasts from an earlier day, beside what then happened and beside plainer forecasts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit

from recfw import Array
from recfw_customers.forecast import Forecast
from recfw_customers.forecaster import SAMPLE, Forecaster
from recfw_customers.history import History
from recfw_customers.lifecycle import CHURN, CLASSES, classes_of, segments_of
from recfw_customers.probabilistic import BgNbd
from recfw_customers.regression import fit_glm

OURS, LAST_PERIOD = "engagement", "the same as last period"


@dataclass(frozen=True)
class ChurnTest:
    """Each customer's true class and forecast class, and each model's p_churn."""

    outcomes: Array
    classes: Array
    models: dict[str, Array]
    method: str

    @property
    def churned(self) -> Array:
        return self.outcomes == CHURN

    @property
    def is_chance(self) -> bool:
        """Whether our ranking is no use, or could well be luck."""
        rarer = min(self.churned.sum(), (~self.churned).sum())
        return bool(self.metrics()[OURS]["auc"] < 0.5 + max(0.05, 0.6 / max(rarer, 1) ** 0.5))

    def metrics(self) -> dict[str, dict[str, float]]:
        return {name: churn_metrics(self.churned, own) for name, own in self.models.items()}

    def confusion(self) -> pl.DataFrame:
        counts = np.bincount(3 * self.classes + self.outcomes, minlength=9).reshape(3, 3)
        outcomes = ["churned", "returned", "returned often"]
        return pl.DataFrame({"what happened": outcomes, **dict(zip(CLASSES, counts, strict=True))})

    def calibration(self) -> pl.DataFrame:
        customers = pl.DataFrame({"predicted": self.models[OURS], "actual": self.churned})
        bands = customers.group_by(band=(pl.col("predicted") * 5).floor().clip(0, 4))
        table = bands.agg(
            pl.col("predicted").mean().round(6).alias("mean p_churn"),
            pl.col("actual").mean().alias("churned"),
            customers=pl.len(),
        )
        return table.sort("band").drop("band")


@dataclass(frozen=True)
class Backtest:
    """The last horizon, or the second half of a shorter history, forecast from what came before."""

    past: History
    forecast: Forecast
    purchases: Array
    spend: Array
    bg_nbd: tuple[Array, Array]

    @classmethod
    def of(cls, history: History, horizon: int, seed: int) -> Self:
        days, history = min(horizon, history.span // 2), history.sample(SAMPLE, seed)
        past = history.until(history.today - days)
        forecast = Forecaster.fit(past, days, seed).predict(past)
        followed = history.between(past.users, past.today, history.today)
        return cls(past, forecast, *followed, BgNbd.fit(past).forecast(past, days))

    def churn(self, engaged: int) -> ChurnTest:
        past, days = self.past, self.forecast.horizon
        earlier = past.until(past.today - min(days, past.span // 2))
        churned = past.between(earlier.users, earlier.today, past.today)[0] == 0
        known, asked = (np.c_[np.ones(len(one)), np.log1p(one.recency)] for one in (earlier, past))
        by_recency = fit_glm("binary", known, np.zeros(len(known)), churned, np.ones(len(known)), 1)
        models = {
            OURS: self.forecast.p_churn,
            "BG/NBD": 1 - self.bg_nbd[0],
            LAST_PERIOD: (past.recency >= days).astype(float),
            "recency alone": expit(asked @ by_recency),
            "base rate": np.full(len(past), churned.mean()),
        }
        outcomes = (self.purchases > 0).astype(int) + (self.purchases >= engaged)
        method = f"Tested on the last {days} days, with a model that saw only what came before."
        return ChurnTest(
            outcomes, classes_of(segments_of(past, self.forecast, engaged)), models, method
        )

    def values(self) -> pl.DataFrame:
        """Each model's RMSE for a customer, and its total over the true one."""
        past, expected = self.past, self.bg_nbd[1]
        models = {
            OURS: (self.forecast.purchases, self.forecast.spend),
            "BG/NBD": (expected, expected * past.sums(past.value) / past.counts),
            LAST_PERIOD: past.between(past.users, past.today - self.forecast.horizon, past.today),
        }
        truth = {"purchases": self.purchases, "spend": self.spend}
        rows = []
        for model, estimates in models.items():
            rows.append(row := dict[str, object](model=model))
            for (name, true), own in zip(truth.items(), estimates, strict=True):
                row[f"rmse_{name}"] = np.sqrt(np.mean((own - true) ** 2))
                row[f"total_{name}"] = own.sum() / true.sum() if true.any() else np.nan
        return pl.DataFrame(rows)

    def coverage(self) -> dict[str, float]:
        """The shares of customers whose outcome lay within their interval."""
        intervals = {
            "purchases": (self.purchases, *self.forecast.purchases_interval()),
            "spend": (self.spend, *self.forecast.spend_interval()),
        }
        return {
            f"coverage_{name}": float(np.mean((low <= true) & (true <= high)))
            for name, (true, low, high) in intervals.items()
        }


def churn_metrics(churned: Array, probabilities: Array) -> dict[str, float]:
    called, count = probabilities > 0.5, churned.sum()
    # The AUC is the Mann-Whitney statistic. Importing scikit-learn for it would double the time.
    ranks, pairs = pl.Series(probabilities).rank().to_numpy(), count * (len(churned) - count)
    return {
        "accuracy": float(np.mean(churned == called)),
        "f1": float(2 * (churned & called).sum() / max(count + called.sum(), 1)),
        "auc": float((ranks[churned].sum() - count * (count + 1) / 2) / pairs) if pairs else np.nan,
        "brier": float(np.mean((probabilities - churned) ** 2)),
    }
