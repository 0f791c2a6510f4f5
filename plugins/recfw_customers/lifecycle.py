"""Segments that are defined by a customer's facts and forecast, so each name holds for all members.

Every segment lies within one class.
"""

from typing import NamedTuple

import numpy as np

from recfw import Array
from recfw.toolkit import Wording
from recfw_customers.forecast import Forecast
from recfw_customers.history import History

CLASSES = ("likely to churn", "likely to return", "highly engaged")
CHURN, RETURN, ENGAGED = range(3)
ENGAGED_DAYS = 3
MIN_OVERDUE = 7  # days
RETURNED = "returned everything"


class Segment(NamedTuple):
    """In `meaning`, the fields of a `Wording` and the numbers of `meanings` are filled in."""

    name: str
    kind: int
    meaning: str
    advice: str


SEGMENTS = (
    Segment(
        "loyal",
        ENGAGED,
        "Keep their rhythm; expected back on {engaged} days or more",
        "Reward them.",
    ),
    Segment(
        "regular", RETURN, "{Did} on 3 days or more; likely to return", "Show them something new."
    ),
    Segment(
        "drifting", RETURN, "Silent for twice their usual gap, but likely to return", "Remind them."
    ),
    Segment(
        "new", RETURN, "First {act} in the last {horizon} days; likely to return", "Welcome them."
    ),
    Segment("occasional", RETURN, "{Did} on one or two days; likely to return", "Stay in touch."),
    Segment(
        "churn risk",
        CHURN,
        "{Did} again, last within {silence} days; unlikely to return",
        "Win them back now.",
    ),
    Segment(
        "one-time",
        CHURN,
        "{Did} on one day, within {silence} days; unlikely to return",
        "Invite them back.",
    ),
    Segment(
        "inactive",
        CHURN,
        "No {act} for over {silence} days; unlikely to return",
        "Try one low-cost message.",
    ),
)
NAMES = [segment.name for segment in SEGMENTS]


def segments_of(history: History, forecast: Forecast, engaged: int = ENGAGED_DAYS) -> Array:
    """Each customer's position in `SEGMENTS`: the first of these that holds."""
    counts, churns = history.counts, forecast.p_churn > 0.5
    tests = {
        "inactive": churns & (history.recency > 2 * forecast.horizon),
        "one-time": churns & (counts == 1),
        "churn risk": churns,
        "drifting": (counts >= 3) & (history.recency > np.maximum(2 * history.gap, MIN_OVERDUE)),
        "loyal": (counts >= engaged) & (forecast.purchases >= engaged),
        "regular": counts >= 3,
        "new": history.tenure < forecast.horizon,
    }
    return np.select(list(tests.values()), list(map(NAMES.index, tests)), NAMES.index("occasional"))


def classes_of(segments: Array) -> Array:
    return np.array([segment.kind for segment in SEGMENTS])[segments]


def meanings(words: Wording, horizon: int, engaged: int = ENGAGED_DAYS) -> dict[str, str]:
    numbers = {"horizon": horizon, "silence": 2 * horizon, "engaged": engaged}
    fields = vars(words) | numbers | {"Did": words.did.capitalize()}
    return {segment.name: segment.meaning.format_map(fields) for segment in SEGMENTS}
