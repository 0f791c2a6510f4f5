"""Serves a model from a stored set, so that every append counts in its next list."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recfw import Dataset, DatasetInfo, Histories, Log, Queries
from recfw.toolkit import equal_rows, read_added
from recfw_storage import appending, catalog
from recfw_storage.batches import Origin
from recfw_storage.filtering import conditions_sql
from recfw_storage.formats import open_store
from recfw_storage.stored_set import StoredSet


@dataclass(frozen=True, eq=False)
class StoredHistories:
    """The set's events that pass the model's filters, with the items that it knows.

    Attributes:
        fitted: The model's own histories, which show whose history has changed since the fit.
    """

    file: Path
    name: str
    info: DatasetInfo
    fitted: Histories

    @property
    def training_set(self) -> Dataset:
        return self.fitted.training_set

    def get(self, users: pl.Series) -> Queries:
        with open_store(self.file) as database:
            stored = catalog.stored_set(database, self.name)
            codes = stored.ids["user"].codes_of(users).drop_nulls().to_frame()
            events = self._events(stored, '"user" IN (FROM codes)', codes=codes)
            hidden = None
            if len(stored.meta_rows["hidden"]):
                hidden = stored.rows("hidden", '"user" IN (FROM ids)', ids=users.to_frame())
        events = events.with_columns(item=self.info.items.index(events["item"]))
        positions = users.to_frame("user").with_row_index("position")
        events = events.filter(pl.col("item") >= 0).join(positions, "user", maintain_order="left")
        queries = self.info.queries(users, events.with_columns(user="position"), hidden)
        # A ranker may use what it learned of a user only while their history is the same.
        fitted = self.fitted.get(users)
        is_same = np.diff((queries.matrix != fitted.matrix).indptr) == 0
        return replace(queries, user=np.where(is_same, fitted.user, np.int32(-1)))

    def add(self, events: Any) -> None:
        with open_store(self.file, write=True) as database:
            stored = catalog.stored_set(database, self.name)
            last = stored.meta_rows["events"].get_column("timestamp", default=None)
            latest = self.info.end if last is None else last.to_numpy()[-1]
            rows = read_added(events, self.info, latest)
            if last is not None and "timestamp" not in rows:  # the model was fitted without times
                rows = rows.with_columns(timestamp=last[-1])
            if len(rows):
                appending.append(stored, Log(rows), Origin("(added events)"), {})

    @property
    def added(self) -> pl.DataFrame | None:
        with open_store(self.file) as database:
            stored = catalog.stored_set(database, self.name)
            events, data = self._events(stored, "true"), self.training_set
            others = [(stored.rows(name), getattr(data, name)) for name in ("returns", "hidden")]
        pairs = [(events, data.frame()), *others]
        parts = [
            new.filter(equal_rows(new.drop(appending.EDITABLE, strict=False), old) < 0)
            for new, old in pairs
            if len(new)
        ]
        added = pl.concat([pl.DataFrame(), *parts], how="diagonal").drop("_position", strict=False)
        return added if len(added) else None

    def _events(self, stored: StoredSet, condition: str, **given: Any) -> pl.DataFrame:
        """With the original ids."""
        tests, parameters = conditions_sql(stored, self.info.settings.get("filters", {}))
        columns = ["user", "timestamp", *self.info.event_schema.columns]
        rows = stored.rows(
            "events", " AND ".join([condition, *tests.values()]), columns, **given, **parameters
        )
        return rows.with_columns(
            ids.vocabulary.ids.gather(ids.indices(rows[key])) for key, ids in stored.ids.items()
        )
