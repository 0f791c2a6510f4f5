"""Finds the columns that say what kind of event a row is, and whether it counts at all."""

import re

import polars as pl

from recfw.toolkit import EVENT_PATTERNS, event_kind
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import MAX_LEVELS, MIN_ROWS, Column, is_attribute_of
from recfw_loaders.lexicon import normalize_name
from recfw_loaders.names import CLEAR, USABLE
from recfw_loaders.roles import MONEY
from recfw_loaders.statuses import CANCELLED, is_flag_name, is_known_status

RATING_EVENT = r"(?i)^\s*(rat(e|ed|ing)|review(ed)?)\s*$"


def find_event_and_rating(found: Assignment) -> None:
    found.choose("event", lambda column: _is_event(found, column))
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
    has_totals = any(map(found.has, ("quantity", *MONEY)))
    # In an order export, `weight` is what the parcel weighs.
    if not has_totals and (found.has("event") or not found.has("price")):
        found.choose("weight", lambda column: _is_weight(found, column))
    flags = [column.name for column in found.ranked("label") if _is_label(column)]
    if flags and not (has_totals or any(map(found.has, ("order", "rating", "event")))):
        found.sources["label"] = flags
    if "status" not in found.sources:
        is_sales = has_totals or found.has("price") or found.has("order")
        statuses = [
            c
            for c in found.free
            if _is_status(c) or ((is_sales or c.score("status")) and _tells_cancellations(found, c))
        ]
        found.sources["status"] = [column.name for column in statuses]
    if found.has("session") and not found.has("timestamp"):
        found.choose("position")


def _is_event(found: Assignment, column: Column) -> bool:
    """In sales, an "event" of no known type is a concert or a campaign."""
    is_sales = found.has("order") and any(c.score("amount") >= CLEAR for c in found.free)
    if is_sales and not column.share(lambda cell: event_kind(cell) in EVENT_PATTERNS):
        return False
    return not (column.is_flag and column.score("label"))


def _is_label(column: Column) -> bool:
    """A row that was not booked or carted was still a visit."""
    return column.is_flag and ("basket" not in column.phrase or "purchase" in column.name.lower())


def _is_weight(found: Assignment, column: Column) -> bool:
    """Unlike an event's strength, a body's weight goes with the user, and a product's with the
    item."""
    owners = (found.get("user"), found.get("item"))
    is_property = any(is_attribute_of(column, owner, MIN_ROWS) for owner in owners)
    return column.numbers is not None and not is_property


def _is_own_rating(found: Assignment, column: Column) -> bool:
    """Whether it is the event's, unlike an item's mean rating."""
    return column.is_scale and not is_attribute_of(column, found.get("item"))


def _is_status(column: Column) -> bool:
    if column.score("status") < USABLE:
        return False
    if is_flag_name(column.name):
        return column.is_flag or column.time_kind == "date" or not column.few
    return column.share(is_known_status) >= 0.5


def _tells_cancellations(found: Assignment, column: Column) -> bool:
    """Whether a column of a few words, under any name, calls some orders cancelled. A customer's
    subscription or a product may be that too."""
    if column.share(r"\D{2,40}") < 1 or column.n_distinct > MAX_LEVELS:
        return False
    is_property = any(is_attribute_of(column, found.get(role)) for role in ("user", "item"))
    is_about_other = re.search(r"^(?!.*\b(order|basket|payment)\b)\w.* status$", column.phrase)
    return column.text.str.contains(CANCELLED).any() and not is_property and not is_about_other
