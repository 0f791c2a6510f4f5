"""Reads a later export, and holds it to the columns and the ids of the set that it is for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.event_types import DEFAULT_WEIGHTS, is_of_kinds, is_sale
from recfw.data.ledger import FORGOTTEN
from recfw.data.wording import wording_of
from recfw.errors import RecfwError, collecting_warnings
from recfw.ingest.encoding import clean_ids
from recfw.ingest.logs import inherited_reading, read_like
from recfw.ingest.pairing import period_around
from recfw.ingest.row_rules import with_types
from recfw.ingest.sources import Options
from recfw.ingest.spelling import respelled, respelled_types
from recfw.ingest.suppression import SuppressionList, blanked
from recfw.roles.loader import ITEM_FACTS, USER_FACTS, Log, Reading

EXPORTS_END = "exports_end"  # in a set's settings, while it has live events after that time
REQUIRED = ("rating", "order", "quantity", "price")  # in an export, if the stored events have them
PURCHASE = "purchase"


@dataclass(frozen=True, eq=False)
class Scope:
    """The stored rows that an export may repeat or change: those of its pairs and of its orders.

    Attributes:
        pairs: The distinct `user` and `item` ids, with null for a blank one.
        period: The first and the last time at which a pair's rows matter, or None for all times.
        orders: The distinct order numbers.
    """

    pairs: pl.DataFrame
    period: tuple[datetime, datetime] | None
    orders: pl.Series


@dataclass(frozen=True, eq=False)
class Export:
    """Rows that are ready to be appended.

    Attributes:
        log: The rows, with their ids spelled like the stored ones.
        reading: The options that hold from now on.
        required: The columns that it may not lack, if the events that it repeats have them.
        warnings: What reading it warned of.
        forgotten: The people whom the set or the source was told to forget.
        is_live: True for events that a program made, such as those of a request.
    """

    log: Log
    reading: Reading
    required: Sequence[str]
    warnings: Sequence[str]
    forgotten: SuppressionList
    is_live: bool

    @classmethod
    def read(
        cls,
        data: Dataset,
        source: Any,
        items: Any,
        users: Any,
        options: Options,
        reading: Mapping[str, Any],
    ) -> Self:
        """Of `data`'s events, this needs only the last and one of each type. The export is held
        to the columns that `typed_for` gives it."""
        with collecting_warnings() as warnings:
            log, settings = read_like(data, source, reading, items, users, options)
        is_live = isinstance(source, Log)
        data = typed_for(data, log.rows)
        if (
            "event" in data.events
            and "event" not in log.rows
            and not is_live
            and is_sale(log.rows).all()
        ):
            log = replace(log, rows=log.rows.with_columns(event=pl.lit(PURCHASE)))
        check_columns(log.rows, data, is_live)
        rows = _with_stored_facts(_with_stored_ids(_with_stored_types(log.rows, data), data), data)
        forgotten = SuppressionList.of(data).with_users(
            SuppressionList(log.inferred.get(FORGOTTEN, {}))
        )
        if len(people := forgotten.among(rows["user"])):
            rows = blanked(rows, pl.col("user").is_in(people.implode()).fill_null(False))
        waived = [name for name in REQUIRED if settings.columns.get(name) == "none"]
        required = [] if is_live else [n for n in REQUIRED if n not in waived]
        # The next export is held to the stored columns again.
        columns = {
            k: v for k, v in settings.columns.items() if k not in waived or k not in data.events
        }
        return cls(
            replace(log, rows=rows),
            replace(settings, columns=columns),
            required,
            warnings,
            forgotten,
            is_live,
        )

    def scope(self, data: Dataset) -> Scope | None:
        """None if its options bear on every stored row."""
        rows, stored = self.log.rows, inherited_reading(data, {})
        if (self.reading.weights, self.reading.hide) != (stored.weights, stored.hide):
            return None
        # Whether a placeholder such as "NA" is blank is settled later, so both readings count.
        items = (rows["item"], clean_ids(rows["item"]))
        pairs = pl.concat(rows.select("user", item) for item in items).unique()
        orders = rows.get_column("order", default=pl.Series("order", dtype=pl.String))
        # A rating replaces the pair's earlier one, however old that is.
        period = None if "rating" in rows else period_around(rows)
        return Scope(pairs, period, orders.drop_nulls().unique().sort())

    def with_stored_orders(self, data: Dataset) -> Self:
        """With its orders and sessions spelled like those that `data` has from its start on."""
        rows, tables = self.log.rows, tuple(data.tables.values())
        if period := period_around(rows):
            tables = tuple(t.filter(pl.col("timestamp") >= period[0]) for t in tables if len(t))
        for name in ("order", "session"):
            if name in rows and (stored := [table[name] for table in tables if name in table]):
                rows = rows.with_columns(
                    respelled(rows[name], pl.concat(stored).drop_nulls().unique())
                )
        return replace(self, log=replace(self.log, rows=rows))


def exports_end(data: Dataset) -> datetime | None:
    """The time of the last exported event, if live events came after it."""
    return datetime.fromisoformat(text) if (text := data.settings.get(EXPORTS_END)) else None


def with_exports_end(joined: Dataset, data: Dataset, export: Export) -> Dataset:
    """Live events must not make the next export seem older than the set."""
    if "timestamp" not in data.events or not (export.is_live or exports_end(data)):
        return joined
    end = exports_end(data) or data.events["timestamp"][-1]
    if not export.is_live and len(export.log.rows):
        end = export.log.rows.select(pl.max_horizontal(pl.max("timestamp"), end)).item()
    is_past = (joined.events["timestamp"] > end).any()
    return (
        replace(joined, settings=joined.settings | {EXPORTS_END: end.isoformat()})
        if is_past
        else joined
    )


def typed_for(data: Dataset, rows: pl.DataFrame) -> Dataset:
    """An order log that views and clicks join has to say that its own rows are purchases."""
    if "event" in data.events or "event" not in rows or not wording_of(data).is_shop:
        return data
    if is_of_kinds(rows["event"].drop_nulls().cast(pl.String), ["dislike"]).all():
        return data
    weight = DEFAULT_WEIGHTS[PURCHASE] * (pl.col("weight") if "weight" in data.events else 1)
    return replace(data, events=data.events.with_columns(event=pl.lit(PURCHASE), weight=weight))


def check_columns(rows: pl.DataFrame, data: Dataset, is_live: bool) -> None:
    # Dislikes can be added to events without types, since they stay apart from them.
    typed = rows.get_column("event", default=pl.Series(dtype=pl.String)).drop_nulls()
    only_dislikes = len(typed) and is_of_kinds(typed.cast(pl.String), ["dislike"]).all()
    for column in ("timestamp",) if only_dislikes or is_live else ("timestamp", "event"):
        if (column in data.events) != (column in rows) and len(rows):
            raise RecfwError(
                f"Only one of the two logs has a column for the {column}, so they cannot be "
                f"joined; name it with --column {column}=NAME, or ignore it with {column}=none."
            )


def _with_stored_types(rows: pl.DataFrame, data: Dataset) -> pl.DataFrame:
    rows = with_types(rows)
    if not data.has_ratings and "rating" in rows and rows["rating"].n_unique() == 1:
        rows = rows.drop("rating")
    tables = data.tables.values()
    if "event" in rows and (types := [t["event"].unique() for t in tables if "event" in t]):
        rows = rows.with_columns(respelled_types(rows["event"], pl.concat(types)))
    return rows.with_columns(
        file=pl.col("file").cast(pl.String) if "file" in rows else pl.lit("new")
    )


def _with_stored_ids(rows: pl.DataFrame, data: Dataset) -> pl.DataFrame:
    rows = rows.with_columns(
        respelled(rows[side.ids.name], side.ids) for side in (data.users, data.items)
    )
    # Stored guests have no id, however an export writes that.
    is_guest = clean_ids(rows["user"]).is_null()
    if len(data.guest_orders):
        is_guest |= rows["user"] == "0"
    is_guest &= pl.Series(data.users.index(rows["user"]) < 0)
    return rows.with_columns(user=pl.when(~is_guest).then("user"))


def _with_stored_facts(rows: pl.DataFrame, data: Dataset) -> pl.DataFrame:
    """An export that ends before the stored events changes no title, country or the like."""
    if (
        "timestamp" not in rows
        or not len(rows)
        or (rows["timestamp"] >= (exports_end(data) or data.events["timestamp"][-1])).any()
    ):
        return rows
    for side, facts in ((data.users, USER_FACTS), (data.items, ITEM_FACTS)):
        stored = side.rows(side.index(rows[side.ids.name]))
        rows = rows.with_columns(
            pl.when(stored[name].is_null()).then(name)
            for name in facts
            if name in rows and name in stored
        )
    return rows
