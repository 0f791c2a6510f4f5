"""Finds the columns that say what kind of event a row is, and whether it counts at all."""

import re

import polars as pl

from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import Column, is_attribute_of
from recfw_loaders.lexicon import normalize_name
from recfw_loaders.names import CLEAR
from recfw_loaders.roles import MONEY
from recfw_loaders.statuses import is_known_status

RATING_EVENT = r"(?i)^\s*(rat(e|ed|ing)|review(ed)?)\s*$"


def find_event_and_rating(found: Assignment) -> None:
    found.choose(
        "event",
        lambda column: not column.is_flag or not column.score("label") or "type" in column.phrase,
    )
    if "event" not in found.sources:
        unnamed = [column for column in found.free if not found.sheet.named]
        typed = (c for c in (*found.ranked("event", 1), *unnamed) if c.holds_event_types)
        found.set("event", next(typed, None), by_contents=True)
    found.choose(
        "rating", lambda column: column.score("rating") > CLEAR or _is_own_rating(found, column)
    )
    event = found.get("event")
    values = [c for c in found.free if re.fullmatch("(event )?value", c.phrase)]
    if (
        "rating" not in found.sources
        and event
        and values
        and event.text.str.contains(RATING_EVENT).any()
    ):
        # Such a column holds the rating of a rating, and something else for other events.
        is_rating = pl.col(normalize_name(event.name)).cast(pl.String).str.contains(RATING_EVENT)
        found.sources["rating"] = pl.when(is_rating).then(pl.col(normalize_name(values[0].name)))


def find_weight_and_flags(found: Assignment) -> None:
    """After the money, which tells an order export from a log of events."""
    is_sales = any(map(found.has, ("quantity", *MONEY)))
    # In an order export, `weight` is what the parcel weighs.
    if not (is_sales or found.has("price")) or (found.has("event") and not is_sales):
        found.choose("weight", lambda c: c.score("weight") > CLEAR or _is_own_number(found, c))
    if not (is_sales or any(map(found.has, ("order", "rating", "event")))):
        if flags := [c.name for c in found.ranked("label") if c.is_flag]:
            found.sources["label"] = flags
    if statuses := [column.name for column in found.ranked("status") if _is_status(column)]:
        found.sources["status"] = statuses
    if found.has("session") and not found.has("timestamp"):
        found.choose("position")


def _is_own_number(found: Assignment, column: Column) -> bool:
    """Whether it is the event's, unlike an item's mean rating or its number of views."""
    return column.numbers is not None and not is_attribute_of(column, found.get("item"))


def _is_own_rating(found: Assignment, column: Column) -> bool:
    return _is_own_number(found, column) and column.is_scale


def _is_status(column: Column) -> bool:
    if re.search("cancel|refund", column.phrase) and "status" not in column.phrase:
        return column.is_flag or column.time_kind == "date" or not column.few
    return column.share(is_known_status) >= 0.5
