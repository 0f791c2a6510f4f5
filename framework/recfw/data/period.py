"""Tells the bulk of some sorted values from the few that lie far outside it."""

from collections.abc import Callable

import numpy as np

from recfw.data.arrays import Array

OUTLIER_SHARE = 0.01  # at each end
DAY_MICROSECONDS = 86_400 * 10**6


def bulk(ordered: Array, outliers: int, max_gaps: Callable[[float], tuple[float, float]]) -> slice:
    """The positions that are left once the values beyond a wide gap are cut off each end.

    Args:
        ordered: Sorted numbers.
        outliers: The most values to cut off one end.
        max_gaps: The widest gaps allowed at the low and at the high end, given the span of the
            values between the possible outliers.
    """
    last = len(ordered) - 1 - outliers
    if outliers < 1 or last < outliers:
        return slice(0, len(ordered))
    low, high = max_gaps(float(ordered[last] - ordered[outliers]))
    before = np.flatnonzero(np.diff(ordered[: outliers + 1]) > low)
    after = np.flatnonzero(np.diff(ordered[last:]) > high)
    return slice(
        before[-1] + 1 if len(before) else 0, last + after[0] + 1 if len(after) else len(ordered)
    )


def period_of(times: Array) -> tuple[np.datetime64, np.datetime64]:
    """The first and the last of some sorted times, apart from a few beyond a long silence."""
    usual = times[bulk(times.view(np.int64), int(OUTLIER_SHARE * len(times)), _max_silences)]
    return usual[0], usual[-1]


def period_of_days(first: Array, last: Array, counts: Array) -> tuple[np.datetime64, np.datetime64]:
    """`period_of`, from each day's first time, last time and number of events, in order."""
    totals, outliers = np.cumsum(counts), int(OUTLIER_SHARE * counts.sum())
    low, high = np.searchsorted(totals, [outliers, totals[-1] - 1 - outliers], "right")
    longest, _ = _max_silences(float((last[high] - first[low]).astype(np.int64)))
    breaks = np.flatnonzero((first[1:] - last[:-1]).astype(np.int64) > longest)
    start, end = breaks[breaks < low].max(initial=-1) + 1, breaks[breaks >= high]
    return first[start], last[end.min(initial=len(last) - 1)]


def _max_silences(span: float) -> tuple[float, float]:
    return (max(span / 10, 14 * DAY_MICROSECONDS),) * 2
