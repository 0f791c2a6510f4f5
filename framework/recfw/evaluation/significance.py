"""Standard errors and t-tests that treat users, folds and seeds as random samples.

A metric's values form an array of folds by seeds by users, with NaN where a user is not tested.
The variance of its mean has a component for each of the three, estimated as in a crossed
random-effects model, and Satterthwaite's approximation gives the degrees of freedom.
"""

import math
from typing import NamedTuple

import numpy as np

from recfw.data.arrays import Array

LEVEL = 0.05  # of significance


class Estimate(NamedTuple):
    """A mean, its standard error, and the degrees of freedom of that."""

    mean: float
    error: float
    freedom: float

    @property
    def p(self) -> float:
        """The two-sided p-value for a true mean of zero, or NaN if nothing varies to test on."""
        from scipy.stats import t

        if not self.freedom:
            return math.nan
        return (
            float(2 * t.sf(abs(self.mean) / self.error, self.freedom))
            if self.error
            else float(not self.mean)
        )

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        from scipy.stats import t

        margin = t.ppf(0.975, self.freedom) * self.error if self.freedom else math.nan
        return self.mean - margin, self.mean + margin


def estimate(first: Array, second: Array | None = None) -> Estimate:
    """The mean of one pipeline's values, or of the differences between two pipelines'.

    The two share their users and folds, so those are paired. Their seeds are independent.
    """
    tested = ~np.isnan(first if second is None else first + second)
    sides = [np.where(tested, values, 0) for values in (first, second) if values is not None]
    differences = sides[0] if second is None else sides[0] - sides[1]
    means, influence = _cell_means(differences, tested)
    n_users = int(tested.any(axis=(0, 1)).sum())
    # Each is a variance that adds to the total, the estimate behind it, and its degrees of freedom.
    components: list[tuple[float, float, int]] = []
    if n_users > 1:
        by_users = np.square(influence.mean(axis=(0, 1))).sum() * n_users / (n_users - 1)
        components.append((by_users, by_users, n_users - 1))
    components += _between(means.mean(axis=1), influence.mean(axis=1))
    for side in sides:
        side_means, side_influence = _cell_means(side, tested)
        components += _between(side_means.mean(axis=0), side_influence.mean(axis=0))
    variance = sum(added for added, _, _ in components)
    spread = sum(behind**2 / freedom for added, behind, freedom in components if added > 0)
    freedom = variance**2 / spread if spread else max((df for _, _, df in components), default=0)
    return Estimate(float(means.mean()), math.sqrt(variance), max(freedom, 1) if freedom else 0)


def holm(p: Array) -> Array:
    """Holm's step-down correction of p-values for multiple tests. NaN stays NaN."""
    order, corrected = np.argsort(p), np.empty(len(p))
    tests_left = np.count_nonzero(~np.isnan(p)) - np.arange(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * tests_left)
    return corrected.clip(max=1)


def _cell_means(values: Array, tested: Array) -> tuple[Array, Array]:
    """The mean of each fold and seed, and how far each user moves it."""
    counts = tested.sum(axis=2, keepdims=True).clip(1)
    means = values.sum(axis=2, keepdims=True) / counts
    return means[..., 0], (values - means) * tested / counts


def _between(means: Array, influence: Array) -> list[tuple[float, float, int]]:
    """The variance that folds or seeds add to the mean, from theirs and the users' influence.

    Their means also differ by the noise in single users' values. The users' component has that
    already, so it is taken off.
    """
    count = len(means)
    if count < 2:
        return []
    observed, noise = means.var(ddof=1) / count, influence.var(axis=0, ddof=1).sum() / count
    return [(max(observed - noise, 0), observed, count - 1)]
