"""Time decay, and the orders of items by their number of users."""

import numpy as np

from recfw.data.arrays import Array, pair_matrix
from recfw.data.events import Events

MAX_HALF_LIVES = 40  # an older event keeps this weight, so that no history vanishes
# The half-life of recent popularity: two weeks of a year, and from a week to a month.
RECENT_SHARE, RECENT_DAYS = 1 / 25, (7, 30)


def decay(events: Events, half_life: float) -> Array:
    """Each event's exponential decay factor: 1 for a new one, and for all if `half_life` is 0."""
    if not half_life:
        return np.ones(len(events.events), np.float32)
    return np.exp2(-np.clip(events.age / half_life, 0, MAX_HALF_LIVES).astype(np.float32))


def decayed_popularity(data: Events, half_life: float) -> Array:
    """Each item's number of users, each counting at most once, and less the longer ago."""
    recent = pair_matrix(data.row, data.item, decay(data, half_life), data.shape)
    return np.bincount(recent.indices, recent.data.clip(max=1), data.n_items)


def has_trends(data: Events) -> bool:
    """Whether popularity fades with time. Ratings record lasting taste, so theirs does not."""
    return "timestamp" in data.events and not data.has_ratings


def recent_half_life(days: float) -> float:
    """The half-life of `recent_popularity`, for data that covers this many days."""
    return float(np.clip(days * RECENT_SHARE, *RECENT_DAYS))


def by_popularity(popularity: Array) -> Array:
    """Item indices with the most users first, then by id."""
    return np.argsort(-popularity, kind="stable").astype(np.int32)


def fallback_order(popularity: Array, recent_popularity: Array | None, fees: Array) -> Array:
    """The items apart from fees: by recent popularity, then by users, then by id."""
    order = by_popularity(popularity)
    if recent_popularity is not None:
        order = order[by_popularity(recent_popularity[order])]
    return order[~np.isin(order, fees)]
