"""The columns and sparse matrices that a data set and a batch of queries have in common."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, pair_matrix, with_values
from recfw.data.event_types import names_of_kind

DAY = np.timedelta64(1, "D")
# The canonical event columns. Timestamps are UTC.
COLUMNS: dict[str, pl.DataType] = {
    "user": pl.String(),
    "item": pl.String(),
    "rating": pl.Float64(),
    "timestamp": pl.Datetime("us"),
    "event": pl.String(),
    "order": pl.String(),
    "session": pl.String(),
    "quantity": pl.Float64(),
    "price": pl.Float64(),
    "weight": pl.Float64(),
}


class Events(ABC):
    """Events as arrays, and as matrices with one row per user (or query) and a column per item."""

    events: pl.DataFrame

    @property
    @abstractmethod
    def row(self) -> Array:
        """The matrix row of each event."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The shape of the matrices."""

    @property
    @abstractmethod
    def mean_rating(self) -> float:
        """The training set's mean rating."""

    @property
    @abstractmethod
    def age(self) -> Array:
        """How many days ago each event happened. Needs timestamps."""

    @property
    def n_items(self) -> int:
        """The size of the catalog."""
        return self.shape[1]

    @property
    def has_ratings(self) -> bool:
        """Whether the events have a rating column."""
        return "rating" in self.events

    @cached_property
    def item(self) -> Array:
        """Each event's item index."""
        return self.events["item"].to_numpy()

    @cached_property
    def rating(self) -> Array:
        """Each event's rating, or NaN where it has none."""
        return self._numbers("rating", np.nan)

    @cached_property
    def weight(self) -> Array:
        """Each event's weight: 1, unless the data has weights or event types."""
        return self._numbers("weight", 1.0)

    @cached_property
    def timestamp(self) -> Array:
        """`datetime64[us]`. A plugin that reads this declares `needs = ("timestamp",)`."""
        return self.events["timestamp"].to_numpy()

    @cached_property
    def bought(self) -> Array:
        """Whether each event is a purchase. Without event types, all are."""
        if "event" not in self.events:
            return np.ones(len(self.events), bool)
        event = self.events["event"]
        return event.is_in(names_of_kind(event, "purchase")).fill_null(True).to_numpy()

    @cached_property
    def spend(self) -> Array:
        """Each event's quantity times its price, or 0 unless it is a purchase."""
        return spend_of(self.events) * self.bought

    @cached_property
    def ratings(self) -> Sparse:
        """The matrix of the rated pairs. A rating of zero is a stored entry."""
        if not self.has_ratings:
            return Sparse(self.shape, dtype=np.float32)
        rated = ~np.isnan(self.rating) if self.events["rating"].has_nulls() else slice(None)
        return pair_matrix(self.row[rated], self.item[rated], self.rating[rated], self.shape)

    @cached_property
    def matrix(self) -> Sparse:
        """The interaction matrix: each pair's rating (the mean, if unrated) or its summed
        weights."""
        if not self.has_ratings:
            return pair_matrix(self.row, self.item, self.weight, self.shape)
        if not self.events["rating"].has_nulls():
            return self.ratings
        rated = ~np.isnan(self.rating)
        total = pair_matrix(self.row, self.item, np.where(rated, self.rating, 0), self.shape)
        count = pair_matrix(self.row, self.item, rated, self.shape)
        return with_values(total, np.where(count.data > 0, total.data, self.mean_rating))

    @cached_property
    def seen(self) -> Sparse:
        """A binary matrix, with 1 for every pair that has an event."""
        return with_values(self.matrix, np.ones(self.matrix.nnz, np.float32))

    def _numbers(self, column: str, default: float) -> Array:
        if column not in self.events:
            return np.full(len(self.events), default, np.float32)
        return self.events[column].cast(pl.Float32).fill_null(default).to_numpy()


def spend_of(rows: pl.DataFrame) -> Array:
    """Quantity times price. A log without prices spends one per unit."""
    spend = rows["quantity"].fill_null(1).to_numpy() if "quantity" in rows else np.ones(len(rows))
    return spend * rows["price"].fill_null(0).to_numpy() if "price" in rows else spend
