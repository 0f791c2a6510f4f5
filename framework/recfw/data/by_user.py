"""An index of a data set's events by user, from which queries are cut."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array, offsets_of, spans, stable_order


@dataclass(frozen=True, eq=False)
class EventsByUser:
    """The events stay in time order, and only their positions are sorted.

    Attributes:
        events: The events without their `user` column.
        order: Their positions, sorted by user.
        offsets: Where each user's start in `order`. An empty last row serves the index -1.
    """

    events: pl.DataFrame
    order: Array
    offsets: Array

    @classmethod
    def of(cls, events: pl.DataFrame, n_users: int) -> Self:
        user = events["user"].to_numpy()
        offsets = offsets_of(np.bincount(user, minlength=n_users + 1))
        return cls(events.drop("user"), stable_order(user).astype(np.uint32), offsets)

    def take(self, users: Array) -> tuple[pl.DataFrame, Array]:
        """The `events` and the `offsets` of these users' queries."""
        rows = np.where(users < 0, len(self.offsets) - 2, users)
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return self.events[self.order[spans(self.offsets[rows], lengths)]], offsets_of(lengths)
