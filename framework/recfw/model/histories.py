"""Where a model gets its users' histories from."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.event_types import is_return
from recfw.data.events import COLUMNS
from recfw.data.info import DatasetInfo
from recfw.data.queries import Queries
from recfw.ingest.history import build_histories, read_history
from recfw.ingest.loading import inherited_reading
from recfw.ingest.row_rules import drop_unusable, hiding_rows, with_types, with_weights


class Histories(Protocol):
    """A model's source of histories. Lists, predictions, reasons and audiences need only `get`.

    `dataclasses.replace(model, histories=...)` serves a model from another source, which builds
    its queries with `model.info.queries`.
    """

    def get(self, users: pl.Series) -> Queries:
        """One query for each id, in order. An unknown user has an empty history.

        Args:
            users: Ids as `info.users.normalize_ids` writes them.
        """

    def add(self, events: Any) -> None:
        """Add events, which count in the very next list. `update` learns from them, and
        only then are those merged that the training set has already.

        Args:
            events: Anything that `load` reads, or a list of dicts.
        """

    @property
    def added(self) -> pl.DataFrame | None:
        """The events that were added since the fit, with the original ids, or None."""

    @property
    def training_set(self) -> Dataset:
        """The data set that the model was fitted on, for work that needs every event."""


@dataclass(eq=False)
class MemoryHistories:
    """Histories in memory: the training set, and the events added since."""

    info: DatasetInfo
    training_set: Dataset
    added: pl.DataFrame | None = None

    def get(self, users: pl.Series) -> Queries:
        new = (
            None if self.added is None else self.added.filter(pl.col("user").is_in(users.implode()))
        )
        if new is None or new.is_empty():
            return self._stored(users)
        changed = new["user"].unique()
        old = self._stored(changed)
        rows = old.events.with_columns(user=changed[old.row], item=self.info.items.ids[old.item])
        # An item that the model does not know yet waits for the next update.
        new = new.filter(self.info.items.index(new["item"]) >= 0)
        if len(hidden := self.training_set.hidden):
            new = pl.concat(
                [hidden.filter(pl.col("user").is_in(changed.implode())), new],
                how="diagonal_relaxed",
            )
        rows = pl.concat([rows, new], how="diagonal_relaxed")
        return build_histories(rows, self.info, {}).get(users, self._stored)

    def add(self, events: Any) -> None:
        rows = read_history(events, self.info, {}, user=None)
        rows = with_types(
            rows.select(name for name in rows.columns if name in (*COLUMNS, "reason"))
        )
        rows, _ = with_weights(rows, inherited_reading(self.info, {}))
        numbers = pl.int_range(len(rows), eager=True)
        usable, dropped = drop_unusable(rows.with_columns(user=numbers, item=numbers))
        counted = numbers.is_in(usable["user"].implode())
        columns = ["user", *(name for name in self.info.event_schema.columns if name in rows)]
        if (hidden := hiding_rows(dropped, self.info.settings)) is not None:
            hides = numbers.is_in(hidden["user"].implode())
            counted |= hides
            if (
                "event" not in columns
            ):  # a dislike keeps its type, though the model's events have none
                rows, columns = rows.with_columns(pl.when(hides).then("event")), [*columns, "event"]
        rows = rows.select(columns)
        # A return is kept for the next update only if the model's columns still show it as one.
        rows = rows.filter(counted | is_return(rows)).drop_nulls(["user", "item"])
        if "timestamp" in self.info.event_schema and "timestamp" not in rows:
            latest = self.info.end
            if self.added is not None:
                latest = max(latest, self.added["timestamp"].to_numpy().max())
            rows = rows.with_columns(timestamp=np.full(len(rows), latest))
        if len(rows):
            self.added = (
                rows if self.added is None else pl.concat([self.added, rows], how="diagonal")
            )

    def _stored(self, users: pl.Series) -> Queries:
        data = self.training_set
        queries = data.queries(index := self.info.users.index(users))
        if queries.hidden is None or (index >= 0).all():
            return queries
        return replace(queries, hidden=data.hidden_items.get(users))  # some have only dislikes
