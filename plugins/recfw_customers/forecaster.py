"""Learns how many purchases, of what value, follow from a customer's past."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit

from recfw import Array, RecfwError, option
from recfw.toolkit import Sales, counted, serial_blas
from recfw_customers.forecast import Forecast
from recfw_customers.history import History
from recfw_customers.inputs import inputs_of
from recfw_customers.probabilistic import ParetoNbd
from recfw_customers.regression import fit_glm

HORIZON, MAX_HORIZON = 90, 3  # days by default; times the history
MIN_DAYS, MIN_REPEATERS = 7, 5
SAMPLE, CUTOFFS, TAIL = 25_000, 6, 0.01
PENALTIES = 8, 60, 300  # for the chance of a purchase, the further ones, and their value
SEASON = 0.06  # the variance of a period's log level, which a customer's own past cannot tell
MAX_SURPRISE = 8  # times the expected value; one huge order must not set everyone's forecast


def horizon_option() -> float | None:
    return option(None, f"Days to forecast; none for {HORIZON}, or the history if shorter", least=1)


@dataclass(frozen=True)
class Forecaster:
    """Pareto/NBD, corrected by three regressions on what followed some earlier days.

    They need no labels of the horizon's own length, and with few labels they change nothing.
    """

    horizon: int
    model: ParetoNbd
    coefficients: Array
    bounds: Array  # of each feature; beyond nearly all of the examples, nothing was learned
    drift: float  # the variance of a customer's rate beyond what the model expects, over its square
    value_variance: float  # of the log value of one purchase

    @classmethod
    def fit(cls, history: History, horizon: float | None = None, seed: int = 0) -> Self:
        days = _checked_horizon(history, horizon)
        history = history.sample(SAMPLE, seed)
        with serial_blas():
            model = ParetoNbd.fit(history)
            features, offsets, counts, weights, bought, spent = _examples(history, model, days)
            features = features.clip(*(bounds := np.quantile(features, [TAIL, 1 - TAIL], axis=0)))
            back, paid = bought > 0, spent > 0
            values = np.minimum(spent / bought.clip(1), MAX_SURPRISE * np.exp(offsets[:, 2]))
            found = [
                fit_glm("binary", features, offsets[:, 0], back, weights, PENALTIES[0]),
                fit_glm(
                    "counts", features, offsets[:, 1], bought - 1, weights * back, PENALTIES[1]
                ),
                fit_glm(
                    "amounts",
                    features,
                    offsets[:, 2],
                    values,
                    weights * bought * paid,
                    PENALTIES[2],
                ),
            ]
        _, further, value = np.exp(offsets + features @ np.transpose(found)).T
        excess = (bought - 1 - further) ** 2 - further - further**2 / (model.r + counts)
        scale = weights * back / (1 + further) ** 2
        # Each variance starts from a usual value, with the weight of a few customers.
        drift = (scale @ excess + 1) / (scale @ further**2 + 5)
        errors = np.log(values[paid] / value[paid]) ** 2 / (1 / bought[paid] + 1 / counts[paid])
        variance = (weights[paid] @ errors + 2) / (weights[paid].sum() + 5)
        return cls(days, model, np.transpose(found), bounds, max(drift, 0), variance)

    def predict(self, history: History) -> Forecast:
        features, offsets = inputs_of(history, self.model, self.horizon)
        odds, further, value = (offsets + features.clip(*self.bounds) @ self.coefficients).T
        further = np.exp(further).clip(1e-3, max(self.horizon - 1, 1e-3))
        return Forecast(
            self.horizon,
            expit(-odds).round(6),
            further,
            np.exp(value),
            SEASON + self.drift + 1 / (self.model.r + history.counts),
            SEASON + self.value_variance * (1 / (1 + further) + 1 / history.counts),
        )


_fitted = WeakKeyDictionary[Sales, dict[tuple[float | None, int], tuple[History, Forecaster]]]()


def forecaster_for(sales: Sales, horizon: float | None, seed: int) -> tuple[History, Forecaster]:
    """The history of these sales and its forecaster, which are kept as long as the sales are."""
    fitted = _fitted.setdefault(sales, {})
    if (horizon, seed) not in fitted:
        history = History.of(sales)
        fitted[horizon, seed] = history, Forecaster.fit(history, horizon, seed)
    return fitted[horizon, seed]


def _checked_horizon(history: History, horizon: float | None) -> int:
    if history.span < MIN_DAYS:
        raise RecfwError(
            f"A forecast needs {MIN_DAYS} days of history, and the data has "
            f"{counted(history.span, 'day')}."
        )
    if (repeaters := (history.counts > 1).sum()) < MIN_REPEATERS:
        raise RecfwError(
            f"A forecast needs {MIN_REPEATERS} people who came back on another day, and the data "
            f"has {repeaters}."
        )
    if horizon and horizon > MAX_HORIZON * history.span:
        raise RecfwError(
            f"The data covers {history.span} days, too few to forecast {horizon:g}; "
            "lower --horizon."
        )
    return round(horizon or min(HORIZON, history.span))


def _examples(history: History, model: ParetoNbd, horizon: int) -> list[Array]:
    """For each customer at each cutoff: the features, the first estimates, the purchases so far,
    a weight, and the purchases and spend that followed."""
    window, parts = min(horizon, history.span // 2), []
    for ago in np.unique(np.linspace(window, history.span * 2 / 3, CUTOFFS).astype(int)):
        past = history.until(history.today - ago)
        weights = np.full(len(past), 0.25 ** (ago / history.span))
        followed = history.between(past.users, past.today, past.today + window)
        parts.append((*inputs_of(past, model, window), past.counts, weights, *followed))
    features, offsets, counts, weights, bought, spent = map(
        np.concatenate, zip(*parts, strict=True)
    )
    # The windows overlap, so together they count as each customer once.
    return [features, offsets, counts, weights * len(history) / weights.sum(), bought, spent]
