"""Builds queries from the histories that come with a request.

A list of items, or a frame that is already in the canonical columns and types, needs no loader.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from typing import Any, cast

import numpy as np
import polars as pl

from recfw.data.event_types import is_return, is_sale
from recfw.data.events import COLUMNS
from recfw.data.info import DatasetInfo
from recfw.data.queries import Queries
from recfw.data.vocabulary import SMALL_INPUT_SIZE, distinct, find_sorted
from recfw.errors import RecfwError, first_few, suggest, warn
from recfw.ingest.filters import parse_time
from recfw.ingest.logs import inherited_reading, read_like
from recfw.ingest.row_rules import (
    binarized,
    drop_unusable,
    hiding_rows,
    with_series,
    with_types,
    with_weights,
)
from recfw.ingest.strays import reject_strays, spans_years, with_unrated
from recfw.ingest.title_matching import match_titles

ANONYMOUS = "(anonymous)"  # the user of a history that names none
EVENT_FIELDS = COLUMNS.keys() - {"user", "session"}  # a frame of these alone names no user


@dataclass(frozen=True, eq=False)
class RequestHistories:
    """Histories that take the place of some users' stored ones.

    Attributes:
        users: The sorted ids.
        queries: One for each of them.
    """

    users: pl.Series
    queries: Queries

    def get(self, users: pl.Series, stored: Callable[[pl.Series], Queries]) -> Queries:
        """One query for each id: the given history, or else what `stored` has."""
        position = find_sorted(self.users, users)
        if (given := position >= 0).all():
            return self.queries.take(position)
        both = self.queries.take(position[given]).concat(stored(users.filter(~given)))
        return both.take(np.argsort(np.argsort(~given, kind="stable")))


def read_history(
    source: Any, info: DatasetInfo, reading: Mapping[str, Any], user: str | None = ANONYMOUS
) -> pl.DataFrame:
    """The rows of a history in the canonical columns, with ids normalized as the model's are.

    Args:
        source: A list of item ids or of dicts, or anything that `load` reads.
        info: The model's training set.
        reading: Reading options.
        user: Whose history a list is, unless its events say so. None if that is ambiguous.
    """
    if isinstance(source, list | tuple | range | np.ndarray) or type(source).__name__ == "Series":
        source = _as_frame(list(source), user)
    elif user and isinstance(source, pl.DataFrame) and set(source.columns) <= EVENT_FIELDS:
        source = source.with_columns(user=pl.lit(user))
    frame: Any = (
        _from_small_pandas(source) if type(source).__module__.startswith("pandas") else source
    )
    if reading or not _is_canonical(frame, info):
        return match_titles(read_like(info, source, reading)[0].rows, info.items)
    ids = info.users.normalize_ids(frame["user"]), info.items.normalize_ids(frame["item"])
    rows = with_series(frame, ids)
    names = frame.columns
    if "rating" in names or ("timestamp" in names and spans_years(frame["timestamp"], info.end)):
        settings = inherited_reading(info, {})
        rows = reject_strays(with_unrated(with_types(rows), settings)[0], settings, info.end)
    return match_titles(binarized(rows, info.settings), info.items)


def read_added(
    events: Any, info: DatasetInfo, latest: np.datetime64, user: str | None = None
) -> pl.DataFrame:
    """The rows that `Histories.add` keeps, in a model's columns and with the original ids.

    Args:
        events: Anything that `load` reads, or a list of dicts.
        info: The model's training set.
        latest: The time of events that have none.
        user: Whose events they are, unless they say so.
    """
    rows = read_history(events, info, {}, user)
    rows = with_types(rows.select(name for name in rows.columns if name in (*COLUMNS, "reason")))
    rows, _ = with_weights(rows, inherited_reading(info, {}))
    numbers = pl.int_range(len(rows), eager=True)
    usable, dropped = drop_unusable(rows.with_columns(user=numbers, item=numbers))
    counted = numbers.is_in(usable["user"].implode())
    columns = ["user", *(name for name in info.event_schema.columns if name in rows)]
    if "event" in rows and "event" not in columns:  # without its type, a price would mean a sale
        money = pl.col("^(order|quantity|price)$")
        rows = rows.with_columns(pl.when(is_sale(rows) | is_return(rows)).then(money))
    if (hidden := hiding_rows(dropped, info.settings)) is not None:
        hides = numbers.is_in(hidden["user"].implode())
        counted |= hides
        if "event" not in columns:  # a dislike keeps its type, though the model's events have none
            rows, columns = rows.with_columns(pl.when(hides).then("event")), [*columns, "event"]
    rows = rows.select(columns)
    # A return is kept for the next update only if the model's columns still show it as one.
    rows = rows.filter(counted | is_return(rows)).drop_nulls(["user", "item"])
    if "timestamp" in info.event_schema and "timestamp" not in rows:
        rows = rows.with_columns(timestamp=np.full(len(rows), latest))
    return rows


def build_histories(
    rows: pl.DataFrame, info: DatasetInfo, reading: Mapping[str, Any]
) -> RequestHistories:
    """Clean the rows as training events are cleaned. Unknown items are dropped, with a warning."""
    users, n_items = distinct(rows["user"]), len(info.items)
    item = info.items.index(rows["item"])
    # Until the rows are clean, each unknown item has a code of its own, past the catalog.
    unknown = np.flatnonzero(item < 0)
    if rows["item"].has_nulls():
        unknown = unknown[rows["item"][unknown].is_not_null().to_numpy()]
    item[unknown] = n_items + unknown
    codes = pl.Series("user", find_sorted(users, rows["user"])), pl.Series("item", item)
    events = with_types(with_series(rows, codes))
    events, dropped = drop_unusable(with_weights(events, inherited_reading(info, reading))[0])
    if (hidden := hiding_rows(dropped, info.settings)) is not None:
        hidden = hidden.filter(pl.col("item") < n_items)
        hidden = hidden.with_columns(
            user=users[hidden["user"]], item=info.items.ids[hidden["item"]]
        )
    if len(unknown) and len(ignored := events["item"].filter(events["item"] >= n_items)):
        ids = distinct(rows["item"][ignored - n_items])
        warn(f"{len(ids):,} of the history's items are unknown and ignored: {first_few(ids)}.")
        events = events.filter(pl.col("item") < n_items)
    return RequestHistories(users, info.queries(users, events, hidden))


def with_events(
    info: DatasetInfo, users: pl.Series, queries: Queries, rows: pl.DataFrame
) -> Queries:
    """The queries of these users, with more events after their own.

    Args:
        info: The model's training set.
        users: The id of each query.
        queries: Their histories so far.
        rows: Events from `read_added`. One with an item that the model lacks waits for an update.
    """
    rows = rows.filter(
        rows["user"].is_in(users.implode()).to_numpy() & (info.items.index(rows["item"]) >= 0)
    )
    if rows.is_empty():
        return queries
    ids, index = distinct(rows["user"]), np.arange(len(users))
    position, changed = find_sorted(ids, users), np.empty(len(ids), int)
    changed[position[position >= 0]] = index[position >= 0]
    old = queries.take(changed)
    own = with_series(old.events, [users[changed[old.row]].alias("user"), info.items.ids[old.item]])
    new = build_histories(pl.concat([own, rows], how="diagonal_relaxed"), info, {}).queries
    if old.hidden is not None:
        new = replace(
            new, hidden=old.hidden if new.hidden is None else old.hidden.maximum(new.hidden)
        )
    if (position >= 0).all():
        return new.take(position)
    return queries.concat(new).take(np.where(position < 0, index, len(users) + position))


def _as_frame(events: Sequence[Any], user: str | None) -> pl.DataFrame:
    rows = [event if isinstance(event, Mapping) else {"item": event} for event in events]
    columns: dict[str, list[Any]] = {
        "user": [row.get("user", user) for row in rows],
        "item": [row.get("item") for row in rows],
    }
    for name in {name for row in rows for name, value in row.items() if value is not None} - set(
        columns
    ):
        if name not in COLUMNS:
            raise RecfwError(f"An event has no field {name!r}; {suggest(str(name), COLUMNS)}")
        columns[name] = [row.get(name) for row in rows]
    if None in columns["user"]:
        raise RecfwError(
            "These events name no user; give each a `user`, or ask for one user's list."
        )
    if None in columns["item"]:
        raise RecfwError("Every event of a history needs an item.")
    if None in columns.get("timestamp", ()):
        raise RecfwError("Give a timestamp for every event of the history, or for none.")
    if len(set(map(type, columns.get("timestamp", ())))) > 1:  # Polars would cast them as numbers
        columns["timestamp"] = [
            parse_time(time).replace(tzinfo=UTC) for time in columns["timestamp"]
        ]
    ids = [
        pl.Series(name, [str(one) for one in columns.pop(name)], pl.String)
        for name in ("user", "item")
    ]
    return pl.DataFrame(
        [*ids, *(pl.Series(name, values, strict=False) for name, values in columns.items())]
    )


def _from_small_pandas(frame: Any) -> pl.DataFrame | None:
    """For a few rows, lists are much quicker than Arrow. None leaves the frame to its loader."""
    with suppress(TypeError, AttributeError):
        if len(frame) <= SMALL_INPUT_SIZE and not any(frame.index.names):
            return pl.DataFrame({name: column.tolist() for name, column in frame.items()})
    return None


def _is_canonical(source: Any, info: DatasetInfo) -> bool:
    """Whether the source is a frame in which a loader would find nothing to rename or parse."""
    if not isinstance(source, pl.DataFrame):
        return False
    # In an order export `weight` is the parcel's, which is for the loader to tell.
    if not {"user", "item"} <= set(source.columns) <= COLUMNS.keys() - {"weight"}:
        return False
    remapped = {name.lower() for name in info.settings.get("columns", {}).values()}
    if not remapped.isdisjoint([*source.columns, "none"]):
        return False
    return all(_has_canonical_type(column, info) for column in source.get_columns())


def _has_canonical_type(column: pl.Series, info: DatasetInfo) -> bool:
    kind = column.dtype
    if column.name == "timestamp":
        is_time = isinstance(kind, pl.Datetime) and not column.has_nulls()
        return is_time and (
            cast(pl.Datetime, kind).time_zone is not None or "timezone" not in info.settings
        )
    if COLUMNS[column.name] == pl.String:
        return kind == pl.String or kind.is_integer()
    # Nulls arrive in NumPy as NaN, so any further NaN was one in the frame.
    return kind.is_integer() or (
        kind.is_float()
        and not np.isinf(values := column.to_numpy()).any()
        and np.isnan(values).sum() == column.null_count()
    )
