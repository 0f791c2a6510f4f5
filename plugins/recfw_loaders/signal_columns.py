"""Finds the columns that say what kind of event a row is, and how strong."""

import re

import polars as pl

from recfw.toolkit import EVENT_PATTERNS, event_kind
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import MAX_LEVELS, MIN_ROWS, Column, is_attribute_of
from recfw_loaders.lexicon import normalize_name, words_of
from recfw_loaders.names import CLEAR, MAX_NAME_LENGTH
from recfw_loaders.roles import MONEY

RATING_EVENT = r"(?i)^\s*(rat(e|ed|ing)|review(ed)?)\s*$"


def find_event_and_rating(found: Assignment) -> None:
    found.choose("event", lambda column: _is_event(found, column))
    if "event" not in found.sources:
        typed = (column for column in found.free if _names_types(found, column))
        found.set("event", next(typed, None), by_contents=True)
    found.choose("rating", lambda c: c.score("rating") > CLEAR or _is_own_rating(found, c))
    event = found.get("event")
    values = [column for column in found.free if re.fullmatch("(event )?value", column.phrase)]
    if "rating" not in found.sources and event and values and event.share(RATING_EVENT):
        # Such a column holds the rating of a rating, and something else for other events.
        kind, value = (pl.col(normalize_name(column.name)) for column in (event, values[0]))
        is_rating = kind.cast(pl.String).str.contains(RATING_EVENT)
        found.sources["rating"] = pl.when(is_rating).then(value)


def _names_types(found: Assignment, column: Column) -> bool:
    """Under a name such as `type`, most cells must be usual events, and under any other all."""
    if column.score("event") or not found.sheet.named:
        return column.holds_event_types
    kinds = {event_kind(cell) for cell in column.few if len(cell) < MAX_NAME_LENGTH}
    return (
        len(kinds) > 1
        and kinds <= EVENT_PATTERNS.keys() - {"return"}
        and column.n_distinct <= MAX_LEVELS
        and not column.score("item")
    )


def find_weight(found: Assignment) -> None:
    """After the money, since in an order export `weight` is what the parcel weighs."""
    if not found.has("quantity", *MONEY) and (found.has("event") or not found.has("price")):
        found.choose("weight", lambda column: _is_weight(found, column))
        clicks = (c for c in found.free if words_of(c.name) == ("clicks",) and not c.is_flag)
        if "weight" not in found.sources and not found.has("rating"):
            found.set("weight", next((c for c in clicks if _is_weight(found, c)), None))


def _is_event(found: Assignment, column: Column) -> bool:
    """In sales, an "event" of no known type is a concert or a campaign."""
    is_sales = found.has("order") and any(c.score("amount") >= CLEAR for c in found.free)
    if is_sales and not column.share(lambda cell: event_kind(cell) in EVENT_PATTERNS):
        return False
    return not (column.is_flag and words_of(column.name) == ("interaction",))


def _is_weight(found: Assignment, column: Column) -> bool:
    """Unlike an event's strength, a body's weight goes with the user, and a product's with the
    item."""
    owners = (found.get("user"), found.get("item"))
    is_property = any(is_attribute_of(column, owner, MIN_ROWS) for owner in owners)
    return column.numbers is not None and not is_property


def _is_own_rating(found: Assignment, column: Column) -> bool:
    """Whether it is the event's, unlike an item's mean rating."""
    return column.is_scale and not is_attribute_of(column, found.get("item"))
