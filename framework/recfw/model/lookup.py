"""Builds queries from the user's own ids and histories."""

from dataclasses import replace

import numpy as np
import polars as pl

from recfw.data.arrays import Array, offsets_of
from recfw.data.dataset import Dataset
from recfw.data.queries import Queries


def queries_for(data: Dataset, users: pl.Series, history: Dataset | None = None) -> Queries:
    """One query per id. Events in `history` take the place of the user's stored ones."""
    stored = data.queries(data.users.index(users))
    if history is None:
        return stored
    given = history.queries(history.users.index(users))
    replaced = given.lengths > 0
    old = stored.events.with_columns(query=stored.row).filter(~replaced[stored.row])
    new = _in_terms_of(data, history, given.events.with_columns(query=given.row))
    events = pl.concat([old, new.select(old.columns).cast(old.schema)])
    events = events.sort("query", maintain_order=True)
    query = events["query"].to_numpy()
    as_of = stored.as_of.copy()
    if "timestamp" in events:
        np.maximum.at(as_of, query, events["timestamp"].to_numpy())
    return replace(
        stored,
        events=events.drop("query"),
        offsets=offsets_of(np.bincount(query, minlength=len(users))),
        user=np.where(replaced, np.int32(-1), stored.user),
        as_of=as_of,
    )


def times_of(frame: pl.DataFrame) -> Array:
    """The rows' timestamps, or NaT for each."""
    if "timestamp" in frame:
        return frame["timestamp"].to_numpy()
    return np.full(len(frame), np.datetime64("NaT", "us"))


def _in_terms_of(data: Dataset, history: Dataset, events: pl.DataFrame) -> pl.DataFrame:
    """The events on known items, with the indices and columns of the training set."""
    known = data.items.index(history.items.ids)[events["item"].to_numpy()]
    events = events.with_columns(item=known).filter(known >= 0)
    missing = {column: pl.lit(None) for column in data.events.columns if column not in events}
    if "timestamp" in missing:
        missing["timestamp"] = pl.lit(data.events["timestamp"][-1])
    return events.with_columns(**missing)
