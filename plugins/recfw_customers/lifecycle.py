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
    """`rank` is lower for the more active. `meaning` takes the fields that `meanings` fills in."""

    name: str
    churn_class: int
    rank: int
    advice: str
    meaning: str


SEGMENTS = (
    Segment(
        "loyal",
        ENGAGED,
        0,
        "Reward them.",
        "Keep their rhythm; {engaged} or more visits are expected",
    ),
    Segment(
        "regular",
        RETURN,
        1,
        "Show them something new.",
        "{Did} on 3 days or more; likely to return",
    ),
    Segment(
        "drifting",
        RETURN,
        3,
        "Remind them.",
        "Silent for twice their usual gap, but likely to return",
    ),
    Segment(
        "new",
        RETURN,
        2,
        "Welcome them.",
        "First {act} in the last {horizon} days; likely to return",
    ),
    Segment(
        "occasional", RETURN, 2, "Stay in touch.", "{Did} on one or two days; likely to return"
    ),
    Segment(
        "infrequent",
        CHURN,
        3,
        "Give them a reason to come sooner.",
        "Not overdue, but too seldom to expect in {horizon} days",
    ),
    Segment(
        "churn risk",
        CHURN,
        4,
        "Win them back now.",
        "Came back before, are overdue, and unlikely to return",
    ),
    Segment("one-time", CHURN, 4, "Invite them back.", "{Did} on one day only; unlikely to return"),
    Segment(
        "inactive",
        CHURN,
        5,
        "Try one low-cost message.",
        "No {act} for over {silence} days; unlikely to return",
    ),
)
NAMES = [segment.name for segment in SEGMENTS]


def segments_of(history: History, forecast: Forecast, engaged: int = ENGAGED_DAYS) -> Array:
    """Each customer's position in `SEGMENTS`: the first of these that holds."""
    counts, churns = history.counts, forecast.p_churn > 0.5
    tests = {
        "inactive": churns & (history.recency > 2 * forecast.horizon),
        "one-time": churns & (counts == 1),
        "churn risk": churns & (history.recency > np.maximum(history.gap, MIN_OVERDUE)),
        "infrequent": churns,
        "drifting": (counts >= 3) & (history.recency > np.maximum(2 * history.gap, MIN_OVERDUE)),
        "loyal": (counts >= engaged) & (forecast.purchases >= engaged),
        "regular": counts >= 3,
        "new": history.tenure < forecast.horizon,
    }
    return np.select(list(tests.values()), list(map(NAMES.index, tests)), NAMES.index("occasional"))


def classes_of(segments: Array) -> Array:
    return np.array([segment.churn_class for segment in SEGMENTS])[segments]


def meanings(words: Wording, horizon: int, engaged: int = ENGAGED_DAYS) -> dict[str, str]:
    numbers = {"horizon": horizon, "silence": 2 * horizon, "engaged": engaged}
    fields = vars(words) | numbers | {"Did": words.did.capitalize()}
    return {segment.name: segment.meaning.format_map(fields) for segment in SEGMENTS}
