"""The day on which the analyses of customers stand."""

import numpy as np

from recfw import Dataset
from recfw.errors import warn

DAY = np.timedelta64(1, "D")
MISSED_ORDERS = 10  # a silence in which this many were to be expected is no chance


def until_last_order(data: Dataset) -> Dataset:
    """The data without the clicks that go on after its orders have stopped.

    A site's live events are newer than its last export. With them, the days since would look like
    days on which nobody bought.
    """
    if data.is_sample or not {"event", "timestamp"} <= set(data.events.columns):
        return data
    times = np.unique(data.timestamp[data.bought])
    if len(times) < 2:
        return data
    usual_gap = (times[-1] - times[0]) / (len(times) - 1)
    if data.end - times[-1] <= max(DAY, MISSED_ORDERS * usual_gap):
        return data
    warn(
        f"The orders end on {times[-1].astype('M8[D]')}, before the other events do, so that "
        "day counts as today; import the newer orders."
    )
    return data.take(data.timestamp <= times[-1])
