"""Weights for events and pairs: time decay, log counts and confidence."""

import numpy as np

from recfw.data.arrays import Sparse, pair_matrix, with_values
from recfw.data.dataset import Dataset
from recfw.data.events import Events
from recfw.data.popularity import MAX_HALF_LIVES, decay
from recfw.data.queries import Queries
from recfw.plugins.options import option


def half_life_option() -> float | None:
    """The `half_life` option, for a plugin's dataclass."""
    help = "Days in which an event loses half its weight; 0 for never, none to suit the data"
    return option(None, help, least=0, tune=(7, 3000), when="timestamp")


def resolve_half_life(given: float | None, data: Dataset, share: float = 1 / 6) -> float:
    """The half-life in days, or 0 for no decay.

    Without a `given` one, implicit events decay over a `share` of the data's period. Ratings record
    lasting taste, and do not decay.
    """
    if given is None:
        return 0.0 if data.has_ratings else share * data.days
    if given:
        data.require(["timestamp"], "A half-life")
    return given


def log_counts(events: Events, half_life: float = 0.0) -> Sparse:
    """The matrix with ratings as they are, and counts as log2(1 + n), which tames bulk buyers."""
    matrix = events.matrix
    if half_life:
        recent = pair_matrix(
            events.row, events.item, events.weight * decay(events, half_life), events.shape
        )
        matrix = (
            with_values(matrix, matrix.data * recent.data.clip(max=1))
            if events.has_ratings
            else recent
        )
    return (
        matrix
        if events.has_ratings
        else with_values(matrix, np.log1p(matrix.data) / np.float32(np.log(2)))
    )


def confidence(events: Events, half_life: float = 0.0, focus: float = 0.0) -> Sparse:
    """Like `log_counts`, but positive for any rating, and about 1 for an ordinary event.

    In a batch of queries, an event's weight also halves with every `focus` later events.
    """
    weights = events.weight * decay(events, half_life)
    if focus:
        assert isinstance(events, Queries)
        weights = weights * np.exp2(-np.minimum(events.steps_back / focus, MAX_HALF_LIVES))
    if events.has_ratings:
        deviation = np.nan_to_num(events.rating - events.mean_rating) / (
            abs(events.mean_rating) + 1
        )
        # On five stars this gives about 0.15 for the lowest rating and 1.45 for the highest.
        weights = weights * (1 + 1.5 * deviation).clip(0.1, 2)
    counts = pair_matrix(events.row, events.item, weights, events.shape)
    return with_values(counts, np.log1p(counts.data) / np.float32(np.log(2)))
