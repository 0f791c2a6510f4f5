"""Maps event names to the standard types, and gives each type its weight."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from unicodedata import normalize

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.vocabulary import distinct
from recfw.errors import RecfwError, suggest

# Patterns for a name without spaces or punctuation; the first that matches decides.
EVENT_PATTERNS = {
    "return": r"refund|cancel|^credit(note|memo)$|^(order|item|product)?return(ed|s)?$",
    "dislike": r"dislike|thumbs?down|downvote|not(interested|like)|dontlike"
    r"|^(hide|hidden|block(ed)?|hated?|down|negative)$",
    "removal": r"remove|^un(favou?rite|like|save)",
    "impression": r"impression|^(viewitemlist|viewpromotion|productlistviewed|shown|exposure)$"
    r"|^no[nt]?click(ed)?$",
    "cart": r"cart|basket|begincheckout|checkoutstarted|startedcheckout|^checkout$",
    "favorite": r"^(fav|favou?rite[ds]?|like[ds]?|bookmark|up|upvote|thumbs?up|positive)$|wishlist",
    "purchase": r"purchase|^(buy|bought|sold|converted|invoice|salesreceipt|checkoutcompleted?)$"
    r"|^(sale|transaction|payment)(s|item)?$"
    r"|^(placed|completed)?order(s|ed|completed|placed)?(product)?$",
    "view": r"view(?<!review)|click|^(pv|selectitem|detail)$",
}
# Our choice, not fitted: the closer to a purchase, the more an event counts.
DEFAULT_WEIGHTS = {"view": 1.0, "favorite": 2.0, "cart": 3.0, "purchase": 5.0}
DEFAULT_WEIGHTS |= dict.fromkeys(("removal", "dislike", "impression"), 0.0)


@lru_cache(maxsize=1024)
def event_kind(event: str) -> str:
    """One of `EVENT_PATTERNS`, or the name itself where it is not a usual one."""
    bare = "".join(filter(str.isalnum, normalize("NFKC", event).lower()))
    return next(
        (kind for kind, pattern in EVENT_PATTERNS.items() if re.search(pattern, bare)),
        event.lower(),
    )


def is_return(rows: pl.DataFrame) -> pl.Series:
    """Whether each row is a return, by its quantity or its event type."""
    returned = np.zeros(len(rows), bool)
    if "quantity" in rows:
        returned |= rows["quantity"].to_numpy() < 0
    if "event" in rows:
        returned |= is_of_kinds(rows["event"], ["return"])
    return pl.Series(returned)


def names_of_kind(events: pl.Series, wanted: str) -> list[str]:
    """The names in a column that are `wanted`, or of that kind."""
    names = distinct(events)
    return [name for name in names if wanted.strip().lower() in (name, event_kind(name))]


def require_event(events: pl.Series, wanted: str) -> list[str]:
    """`names_of_kind`, or an error if there are none."""
    if found := names_of_kind(events, wanted):
        return found
    raise RecfwError(f"No event is a {wanted!r}; {suggest(wanted, distinct(events))}")


def event_weights(events: pl.Series, given: Mapping[str, float]) -> dict[str, float]:
    """The weight of each name in a column: the user's, else its kind's, else 1."""
    weights = {name: DEFAULT_WEIGHTS.get(event_kind(name), 1.0) for name in distinct(events)}
    for wanted, weight in given.items():
        if not 0 <= weight < float("inf"):
            raise RecfwError(f"The weight of {wanted!r} is {weight}; it must be 0 or more.")
        weights |= dict.fromkeys(names_of_kind(events, wanted), float(weight))
    return weights


def is_of_kinds(events: pl.Series, kinds: Iterable[str]) -> Array:
    """Whether each event has one of these names or standard types."""
    names = [name for kind in kinds for name in names_of_kind(events, kind)]
    return events.is_in(names).fill_null(False).to_numpy() if names else np.zeros(len(events), bool)


def hides(events: pl.DataFrame, hiding_types: Sequence[str]) -> Array:
    """Whether each event keeps its item off its user's list. Without such types, all do."""
    if not hiding_types or "event" not in events:
        return np.ones(len(events), bool)
    return is_of_kinds(events["event"], hiding_types) | events["event"].is_null().to_numpy()


def is_sale(rows: pl.DataFrame) -> pl.Series:
    """Whether each row is known to be a purchase: by its type, or else by having an order, a
    quantity or a price."""
    columns = [name for name in ("order", "quantity", "price") if name in rows]
    sold = np.zeros(len(rows), bool)
    for name in columns:
        sold |= rows[name].is_not_null().to_numpy()
    if "event" in rows:
        untyped = rows["event"].is_null().to_numpy()
        sold = is_of_kinds(rows["event"], ["purchase"]) | (sold & untyped)
    return pl.Series(sold)
