"""One distribution for each customer, from which every forecast follows, so that all agree."""

from dataclasses import dataclass

import numpy as np
from scipy.special import nbdtrik, ndtri

from recfw import Array

COVERAGE = 0.8  # of an interval, at least: counts come in whole numbers
TAIL = (1 - COVERAGE) / 2


@dataclass(frozen=True)
class Forecast:
    """With the chance `p_churn` a customer buys nothing within `horizon` days. Otherwise they buy
    on one day and on a negative binomial number of `further` ones, each worth `value` on average,
    and the sum is log-normal.

    `dispersion` is the variance of their rate over its square, and `value_variance` that of the
    log of their mean value.
    """

    horizon: int
    p_churn: Array
    further: Array
    value: Array
    dispersion: Array
    value_variance: Array

    @property
    def purchases(self) -> Array:
        """The expected days with a purchase."""
        return (1 - self.p_churn) * (1 + self.further)

    @property
    def spend(self) -> Array:
        return self.purchases * self.value

    def purchases_interval(self) -> tuple[Array, Array]:
        def quantile(level: float) -> Array:
            share, found = self._given_return(level), np.zeros(len(self.further))
            size, mean = 1 / self.dispersion[share > 0], self.further[share > 0]
            found[share > 0] = 1 + np.ceil(nbdtrik(share[share > 0], size, size / (size + mean)))
            return found.clip(max=self.horizon)

        low, high = _around(self.purchases, quantile(TAIL), quantile(1 - TAIL))
        return np.floor(low).astype(int), np.ceil(high).astype(int)

    def spend_interval(self) -> tuple[Array, Array]:
        count, extra = 1 + self.further, self.further
        variance = np.log1p((extra + self.dispersion * extra**2) / count**2) + self.value_variance
        median = count * self.value * np.exp(-variance / 2)
        low, high = (
            median * np.exp(np.sqrt(variance) * ndtri(self._given_return(level)))
            for level in (TAIL, 1 - TAIL)
        )
        return _around(self.spend, low, high)

    def wait(self) -> Array:
        """The days until a purchase has become more likely than not, or NaN beyond the horizon."""
        share = 0.5 / np.where(self.p_churn > 0.5, np.nan, 1 - self.p_churn)
        part = -np.log1p(share * np.expm1(-self.further.clip(max=30))) / self.further
        return np.ceil(part * self.horizon).clip(1, self.horizon)

    def _given_return(self, level: float) -> Array:
        """The level of a quantile among the outcomes with a purchase, or 0 if it has none."""
        return (level - self.p_churn).clip(0) / (1 - self.p_churn).clip(1e-9)


def _around(mean: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Widened where needed to hold the mean, which a rare large outcome can put outside."""
    return np.minimum(low, mean), np.maximum(high, mean)
