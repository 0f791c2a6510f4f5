"""What a model keeps of its training set besides the histories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array, offsets_of, stable_order
from recfw.data.biases import Biases
from recfw.data.dataset import Dataset, fee_items
from recfw.data.hidden import HiddenItems
from recfw.data.popularity import fallback_order
from recfw.data.queries import Queries
from recfw.data.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class DatasetInfo:
    """The vocabularies and statistics of a training set. Its size does not grow with the events.

    Attributes:
        users: The user ids and attributes.
        items: The item ids and attributes.
        popularity: The number of users of each item.
        event_schema: An empty frame with the columns of a history.
        end: The training set's "today", or NaT.
        mean_rating: The mean rating, or 0.
        scale: The lowest and the highest rating, or None without ratings.
        settings: The reading options that later files inherit.
        biases: The fallback for ratings, if the model estimates any.
        recent_popularity: What sells now. None in a model from before it was kept.
    """

    users: Vocabulary
    items: Vocabulary
    popularity: Array
    event_schema: pl.DataFrame
    end: np.datetime64
    mean_rating: float
    scale: tuple[float, float] | None
    settings: dict[str, Any]
    biases: Biases | None = None
    recent_popularity: Array | None = None

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """The information on a data set, without biases, which take long to fit.

        Args:
            data: The training set, or the sample that stands for it.
        """
        columns, scale = data.events.clear().drop("user"), data.scale if data.has_ratings else None
        whole = data.population
        return cls(
            whole.users,
            data.items,
            whole.popularity,
            columns,
            data.end,
            data.mean_rating,
            scale,
            data.settings,
            recent_popularity=whole.recent_popularity,
        )

    @cached_property
    def listable(self) -> Array:
        """The items apart from fees, in the order of ties and of the fallback: what sells now
        first, then by users and by id."""
        fees = fee_items(self.items, self.settings)
        return fallback_order(self.popularity, self.recent_popularity, fees)

    def queries(
        self, users: pl.Series, events: pl.DataFrame, hidden: pl.DataFrame | None = None
    ) -> Queries:
        """Queries straight from ids and events.

        Args:
            users: One id for each query. A known one gives it that user's attributes.
            events: Clean events, oldest first. `user` is a position in `users`, and `item` an
                index into the catalog. Columns that the training set had may be missing; events
                without times then count as happening at its end.
            hidden: The events that only hide an item, with the original ids.
        """
        exclude_self, hidden_items = self.settings.get("exclude_self", False), None
        if hidden is not None or exclude_self:
            hiding = pl.DataFrame() if hidden is None else hidden
            hidden_items = HiddenItems.of(hiding, self.items, exclude_self).get(users)
        row, as_of = events["user"].to_numpy(), np.full(len(users), self.end)
        if len(users) > 1:
            events, row = events[stable_order(row)], np.sort(row)
        history = pl.DataFrame(
            [
                events[d.name].cast(d.dtype)
                if d.name in events
                else d.new_from_index(0, len(events))
                for d in self._defaults
            ]
        )
        if "timestamp" in history and "timestamp" in events:
            np.maximum.at(as_of, row, history["timestamp"].to_numpy())
        return Queries(
            events=history,
            offsets=offsets_of(np.bincount(row, minlength=len(users))),
            user=np.full(len(users), -1, np.int32),
            attributes=self.users.rows(self.users.index(users)),
            as_of=as_of,
            catalog_size=len(self.items),
            training_mean=self.mean_rating,
            hidden=hidden_items,
            hiding_types=self.settings.get("hiding_types", ()),
        )

    @cached_property
    def _defaults(self) -> list[pl.Series]:
        """One value for each column of a history, for events that lack the column."""
        defaults = self.event_schema.clear(1)
        if "timestamp" in defaults:
            defaults = defaults.with_columns(timestamp=np.array([self.end]))
        return defaults.get_columns()
