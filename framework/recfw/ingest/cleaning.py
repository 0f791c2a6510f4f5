"""Turns a log into a data set, and records every row that is dropped in the ledger."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from typing import Any

import polars as pl

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.data.event_types import is_return, is_sale
from recfw.data.events import COLUMNS
from recfw.data.ledger import Ledger
from recfw.errors import RecfwError, warn
from recfw.ingest.encoding import factorize, mask_guest_user, vocabulary
from recfw.ingest.listing import hiding_types, with_listing_rules
from recfw.ingest.overlap import repeated_rows
from recfw.ingest.row_rules import (
    ANONYMOUS,
    NEGATIVE_PRICE,
    RETURN,
    drop_unusable,
    hiding_rows,
    with_types,
    with_weights,
)
from recfw.roles.loader import ITEM_FACTS, USER_FACTS, Log, Reading

# The share of the rows that may lack a column before that hints at a misreading.
USUAL_LOSSES = {"no time": ("timestamp", 0.05), ANONYMOUS: ("user", 0.5)}
CONSTANT_RATINGS = "The ratings do not vary, so the events count as implicit."
# The reading options that later files inherit.
INHERITED = (
    "columns",
    "decimal",
    "date_format",
    "timezone",
    "year",
    "weights",
    "shape",
    "unrated",
    "keep",
)


def clean(log: Log, reading: Reading, known: Dataset | None = None) -> Dataset:
    """Encode the ids, drop the unusable rows, sort by time, and build the vocabularies.

    The ids of a `known` data set are never taken for blanks or guests.
    """
    (users, user), (items, item) = encoded(log, known)
    rows, notes = with_weights(with_types(log.rows.with_columns(user=user, item=item)), reading)
    if "rating" in rows and not reading.inherits and rows["rating"].min() == rows["rating"].max():
        rows = rows.drop("rating")
        notes.append(CONSTANT_RATINGS)
    rows, dropped = drop_unusable(rows)

    def with_ids(part: pl.DataFrame) -> pl.DataFrame:
        return part.with_columns(user=_ids(users, part["user"]), item=_ids(items, part["item"]))

    rejects = pl.concat(
        [rows.clear().with_columns(reason=pl.lit("")), *dropped], how="diagonal_relaxed"
    )
    origins = (
        rows.select(pl.col("^(file|line|row)$")) if {"file", "line"} <= set(rows.columns) else None
    )
    ledger = Ledger(len(log.rows), notes=(*log.notes, *notes), origins=origins)
    ledger = ledger.with_rejects(with_ids(rejects))
    if not reading.inherits:
        check_losses(ledger.counts)

    columns = [column for column in COLUMNS if column in rows]
    events, vocabularies = _without_unused_types(rows.select(columns)), []
    for ids, facts, table in ((users, USER_FACTS, log.users), (items, ITEM_FACTS, log.items)):
        side = vocabulary(ids, _attributes(rows, ids, facts), table, ids.name in log.caseless)
        if len(side) > len(ids):  # the table added ids, which shifts the indices
            events = events.with_columns(
                pl.Series(ids.name, side.index(ids)).gather(rows[ids.name])
            )
        vocabularies.append(side)
    hidden = hiding_rows(
        dropped, {"hiding_types": hiding_types(rows, replace(reading, inherits=True))}
    )
    side_tables: dict[str, Any] = {
        "returns": rejects.filter(pl.col("reason").is_in([RETURN, NEGATIVE_PRICE])),
        "guest_orders": _guest_orders(rejects),
        "hidden": rejects.clear() if hidden is None else hidden,
    }
    data = Dataset(
        events,
        vocabularies[0],
        vocabularies[1],
        ledger=ledger,
        settings=_settings(log, reading),
        **{name: with_ids(table).select(columns) for name, table in side_tables.items()},
    )
    return with_listing_rules(data.compact(), reading)


def encoded(log: Log, known: Dataset | None) -> list[tuple[pl.Series, Array]]:
    """The distinct ids and each row's code, for the users and for the items."""
    sides = {"user": known.users, "item": known.items} if known else {}
    with ThreadPoolExecutor() as pool:
        coding = [
            pool.submit(
                copy_context().run, factorize, log.rows[key], key in log.caseless, sides.get(key)
            )
            for key in ("user", "item")
        ]
    (users, user), items = (job.result() for job in coding)
    is_real = known and known.users.index(["0"])[0] >= 0
    if ("order" in log.rows or "price" in log.rows) and not is_real:
        user = mask_guest_user(users, user)
    return [(users, user), items]


def check_losses(counts: Mapping[str, Any]) -> None:
    """Refuses a source without events, and warns of many blanks. It takes `Ledger.counts`."""
    read, dropped = counts["read"], counts["dropped"]
    if not counts["kept"]:
        causes = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        raise RecfwError(
            f"The data has no usable events ({causes or 'no rows'}); check the source."
        )
    for reason, count in dropped.items():
        column, share = USUAL_LOSSES.get(reason, ("", 1))
        if count > max(share * read, 10):
            warn(
                f"Dropped {count:,} of {read:,} rows, whose {column} is blank; if another "
                f"column has it, name that with --column {column}=NAME."
            )


def _without_unused_types(events: pl.DataFrame) -> pl.DataFrame:
    """Only the dislikes may have had a type."""
    if "event" not in events or events["event"].count() or events.is_empty():
        return events
    return events.drop("event", *(["weight"] if (events["weight"] == 1).all() else []))


def _guest_orders(rejects: pl.DataFrame) -> pl.DataFrame:
    """The anonymous rows that are sales or returns, each once."""
    guests = rejects.filter(pl.col("reason") == ANONYMOUS, pl.col("item") >= 0)
    guests = guests.drop_nulls("timestamp") if "timestamp" in guests else guests
    guests = guests.filter(is_sale(guests) | is_return(guests))
    return guests.filter(~repeated_rows(guests)) if len(guests) else guests


def _settings(log: Log, reading: Reading) -> dict[str, Any]:
    given = {name: getattr(reading, name) for name in INHERITED}
    given["columns"] = {**log.inferred.get("columns", {}), **reading.columns}
    given["weights"], given["keep"] = dict(reading.weights), list(reading.keep)
    return {**log.inferred, **{name: v for name, v in given.items() if v not in (None, "", {}, [])}}


def _ids(ids: pl.Series, codes: pl.Series) -> pl.Series:
    return ids.extend_constant(None, 1).gather(codes)  # -1 picks the null at the end


def _attributes(rows: pl.DataFrame, ids: pl.Series, names: tuple[str, ...]) -> pl.DataFrame | None:
    """The latest value that the log gives for each attribute of each id."""
    if not (facts := [name for name in names if name in rows]):
        return None
    latest = rows.group_by(ids.name).agg(pl.col(facts).last(ignore_nulls=True))
    trimmed = pl.col(facts).cast(pl.String).str.strip_chars()
    return latest.with_columns(trimmed, ids.gather(latest[ids.name]))
