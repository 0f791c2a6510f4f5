"""A first estimate for each customer, and the facts that may correct it.

Time is measured in shares of the history, and money against the usual order. So what is learned at
an earlier day, or for a shorter horizon, carries over.
"""

import numpy as np
from scipy.special import logit

from recfw import Array
from recfw_customers.history import History
from recfw_customers.probabilistic import ParetoNbd

HALF_LIVES = 1 / 7, 1 / 2  # of the history
PERIODS = 9  # in the history, for how evenly a customer buys
MAX_FEATURE = 3  # each is scaled to about one, and an outlier must not be extrapolated from


def inputs_of(history: History, model: ParetoNbd, horizon: int) -> tuple[Array, Array]:
    """Customers by features, and by three estimates: the log odds of any purchase, the log of
    the further ones given one, and the log of a purchase's value."""
    returns, expected = model.forecast(history, horizon)
    odds = logit(returns.clip(1e-4, 1 - 1e-4))
    further = np.log((expected / returns.clip(1e-300) - 1).clip(1e-3))
    value, by_value = _values(history)
    lines, bulk = _order_sizes(history)
    usual_lines, usual_bulk = _order_sizes(history.peers) if history.peers else (lines, bulk)
    features = [
        np.ones(len(history)),
        odds.clip(-4, 4) / 2,
        history.counts == 1,
        1 / history.counts,
        np.log(history.counts) / 2,
        lines - np.median(usual_lines),
        (bulk - np.median(usual_bulk)) / 2,
        *(2 * np.sqrt(days / history.span) - 1 for days in (history.recency, history.tenure)),
        *_rhythm(history, model),
        *by_value,
    ]
    offsets = np.stack([odds, further, value], 1)
    return np.stack(features, 1).clip(-MAX_FEATURE, MAX_FEATURE), offsets


def _order_sizes(history: History) -> tuple[Array, Array]:
    """The logs of each customer's lines in a day, and of their units in a line."""
    lines = history.lines.clip(1)
    bulk = history.sums(np.log(history.quantity.clip(1) / lines)) / history.counts
    return np.log(history.sums(lines) / history.counts), bulk


def _rhythm(history: History, model: ParetoNbd) -> list[Array]:
    """How the recent purchases, and the periods with any, compare with a steady rate."""
    rate = (model.r + history.counts - 1) / (model.alpha + history.tenure)
    is_repeat = np.diff(history.row, prepend=-1) == 0
    ratios = []
    for half_life in history.span * np.array(HALF_LIVES):
        exposure = half_life / np.log(2) * (1 - np.exp2(-history.tenure / half_life))
        recent = history.sums(history.weights(half_life) * is_repeat)
        ratios.append((recent + 1) / (rate * exposure + 1))
    length = max(history.span // PERIODS, 1)
    period = (history.today - history.day) // length
    active = history.sums((np.diff(period, prepend=-1) != 0) | ~is_repeat)
    ratios.append(active / (1 - history.tenure // length * np.expm1(-rate * length)))
    return [2 * np.log(ratio) for ratio in ratios]


def _values(history: History) -> tuple[Array, list[Array]]:
    """The log of the mean value, drawn toward the usual one; and its size, trend and skew."""
    mean = history.sums(history.value) / history.counts
    means = (peers := history.peers or history).sums(peers.value) / peers.counts
    usual = np.median(means[means > 0]) if means.any() else 1e-6
    mean = np.where(mean > 0, mean.clip(usual / 100), usual)
    size = np.log(mean / usual) * history.counts / (history.counts + 0.5)
    weights = history.weights(history.span * HALF_LIVES[-1])
    values = np.where(history.value > 0, history.value, mean[history.row]).clip(usual / 100)
    recent = (history.sums(weights * values) + 0.3 * mean) / (history.sums(weights) + 0.3)
    skew = history.sums(np.log(values)) / history.counts - np.log(mean)
    return np.log(usual) + size, [size, 3 * np.log(recent / mean), 2 * skew]
