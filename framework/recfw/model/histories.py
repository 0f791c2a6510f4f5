"""Where a model gets its users' histories from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo
from recfw.data.queries import Queries
from recfw.ingest.history import read_added, with_events

HistoryLookup = Callable[[pl.Series], Queries]  # as `Histories.get`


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
        """The data set that the model was fitted on, for work that needs every event. Of one
        beyond the memory limit, a sample of its users."""


class GrowingHistories(ABC):
    """Stored histories, followed by the events that were `added` in memory."""

    info: DatasetInfo
    added: pl.DataFrame | None

    def get(self, users: pl.Series) -> Queries:
        queries = self._stored(users)
        return queries if self.added is None else with_events(self.info, users, queries, self.added)

    def add(self, events: Any) -> None:
        latest = self.info.end
        if self.added is not None and "timestamp" in self.added:
            latest = max(latest, self.added["timestamp"].to_numpy().max())
        rows = read_added(events, self.info, latest)
        if len(rows):
            self.added = (
                rows if self.added is None else pl.concat([self.added, rows], how="diagonal")
            )

    @abstractmethod
    def _stored(self, users: pl.Series) -> Queries: ...


@dataclass(eq=False)
class MemoryHistories(GrowingHistories):
    """Histories in memory: the training set, and the events added since."""

    info: DatasetInfo
    training_set: Dataset
    added: pl.DataFrame | None = None

    def _stored(self, users: pl.Series) -> Queries:
        return queries_by_id(self.training_set, users)


def queries_by_id(data: Dataset, users: pl.Series) -> Queries:
    queries = data.queries(index := data.users.index(users))
    if queries.hidden is None or (index >= 0).all():
        return queries
    return replace(queries, hidden=data.hidden_items.get(users))  # some have only dislikes
