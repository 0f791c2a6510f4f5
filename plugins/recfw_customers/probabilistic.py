"""Two models of repeat buying that need no labels, only three numbers for each customer:

x, the repeat purchases; t, the days from the first purchase to the last; and T, those to today.
In both, a customer buys at a steady rate from a gamma(r, alpha) distribution, until they leave.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaincinv, betaln, expit, exprel, gammaln

from recfw import Array
from recfw_customers.history import History

NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(12)
PRIOR = 0.05  # on each log parameter; it matters only where a handful of customers tell nothing


class ParetoNbd(NamedTuple):
    """Schmittlein et al. (1987). A customer may leave at any time, at a gamma(s, beta) rate."""

    r: float
    alpha: float
    s: float
    beta: float

    @classmethod
    def fit(cls, history: History) -> Self:
        span = history.span
        return cls(*_maximum_likelihood(cls, history, [0.5, span / 10, 0.3, span / 4]))

    def log_likelihood(self, x: Array, t: Array, T: Array) -> Array:
        stayed, left = self._log_terms(x, t, T)
        return _log_rate_factor(self.r, self.alpha, x) + np.logaddexp(stayed, left)

    def forecast(self, history: History, horizon: float) -> tuple[Array, Array]:
        """Each customer's chance of any purchase within the horizon, and the expected number."""
        (r, alpha, s, beta), (x, t, T) = self, _summary(history)
        alive = expit(np.subtract(*self._log_terms(x, t, T)))
        returns = _mean_at_next_purchase(
            lambda wait: (1 + wait / (beta + T)) ** -s, r + x, alpha + T, horizon
        )
        growth = np.log1p(horizon / (beta + T))
        lifetime = (beta + T) * growth * exprel((1 - s) * growth)
        return alive * returns, alive * lifetime * (r + x) / (alpha + T)

    def _log_terms(self, x: Array, t: Array, T: Array) -> tuple[Array, Array]:
        """The likelihood's parts for having stayed to T, and for having left between t and T."""
        r, alpha, s, beta = self
        stayed = -(r + x) * np.log(alpha + T) - s * np.log1p(T / beta)

        def leaving(wait: Array) -> Array:
            return (alpha + t + wait) * ((beta + t + wait) / beta) ** -(s + 1)

        left = _mean_at_next_purchase(leaving, r + x, alpha + t, T - t) * s / beta / (r + x)
        return stayed, np.log(left + 1e-300) - (r + x) * np.log(alpha + t)


class BgNbd(NamedTuple):
    """Fader, Hardie and Lee (2005). After each purchase, a beta(a, b) chance of leaving."""

    r: float
    alpha: float
    a: float
    b: float

    @classmethod
    def fit(cls, history: History) -> Self:
        return cls(*_maximum_likelihood(cls, history, [0.5, history.span / 10, 0.5, 2]))

    def log_likelihood(self, x: Array, t: Array, T: Array) -> Array:
        r, alpha, a, b = self
        stayed = betaln(a, b + x) - betaln(a, b) - (r + x) * np.log(alpha + T)
        return _log_rate_factor(r, alpha, x) + stayed + np.logaddexp(0, self._log_odds(x, t, T))

    def forecast(self, history: History, horizon: float) -> tuple[Array, Array]:
        """As for `ParetoNbd`. The expectation is summed over quantiles of the chance of leaving,
        since the closed form overflows for frequent buyers."""
        (r, alpha, a, b), (x, t, T) = self, _summary(history)
        alive, (counts, place) = expit(-self._log_odds(x, t, T)), np.unique(x, return_inverse=True)
        leaving = betaincinv(a, b + counts, (NODES[:, None] + 1) / 2).clip(1e-9)[:, place]
        returns, gone = (
            -np.expm1(-(r + x) * np.log1p(share * horizon / (alpha + T))) for share in (1, leaving)
        )
        return alive * returns, alive * (NODE_WEIGHTS / 2 @ (gone / leaving))

    def _log_odds(self, x: Array, t: Array, T: Array) -> Array:
        """Of having left."""
        r, alpha, a, b = self
        odds = np.log(a / (b + x.clip(1) - 1)) + (r + x) * np.log((alpha + T) / (alpha + t))
        return np.where(x > 0, odds, -np.inf)


def _summary(history: History) -> tuple[Array, Array, Array]:
    return history.counts - 1, history.tenure - history.recency, history.tenure


def _log_rate_factor(r: float, alpha: float, x: Array) -> Array:
    return gammaln(r + x) - gammaln(r) + r * np.log(alpha)


def _mean_at_next_purchase(
    function: Callable[[Array], Array], shape: Array, scale: Array, limit: Array | float
) -> Array:
    """The integral up to `limit` of `function(wait)` over the wait for a purchase at a
    gamma(shape, scale) rate. Quadrature over its quantiles takes the place of a hypergeometric
    function, which is slow, and overflows for frequent buyers."""
    chance = -np.expm1(-shape * np.log1p(limit / scale))
    waits = scale * np.expm1(-np.log1p(-chance * (NODES[:, None] + 1) / 2) / shape)
    return chance * (NODE_WEIGHTS / 2 @ function(waits))


def _maximum_likelihood(
    kind: type[ParetoNbd | BgNbd], history: History, first: list[float]
) -> list[float]:
    x, t, T = _summary(history)
    _, alike, counts = np.unique((x * 2**20 + t) * 2**20 + T, return_index=True, return_counts=True)
    start, x, t, T = np.log(first), x[alike], t[alike], T[alike]

    def loss(logs: Array) -> float:
        likelihood = counts @ kind(*np.exp(logs)).log_likelihood(x, t, T)
        return float(PRIOR * np.square(logs - start).sum() - likelihood) / len(history)

    bounds = np.c_[start - 7, start + 5]
    return np.exp(minimize(loss, start, method="L-BFGS-B", bounds=bounds, tol=1e-7).x).tolist()
