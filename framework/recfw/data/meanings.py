"""What the usual names of events mean, and how much each kind counts."""

from collections.abc import Mapping
from unicodedata import normalize

import polars as pl

from recfw.errors import RecfwError, suggest

KINDS = {
    "view": "view click pv pageview viewitem selectitem detail detailview",
    "favorite": "favorite favourite fav like wishlist addtowishlist bookmark",
    "cart": "cart addtocart addedtocart basket addtobasket begincheckout checkout",
    "purchase": "purchase purchased buy bought order ordered transaction sale",
    "return": "return returned refund refunded cancel cancelled canceled cancellation",
    "removal": "removefromcart removefromwishlist dislike unlike",
}
WEIGHTS = {"view": 1.0, "favorite": 2.0, "cart": 3.0, "purchase": 5.0, "removal": 0.0}
_KIND_OF = {name: kind for kind, names in KINDS.items() for name in names.split()}


def kind_of(event: str) -> str:
    """One of `KINDS`, or the name itself where it is not a usual one."""
    return _KIND_OF.get(
        "".join(filter(str.isalnum, normalize("NFKC", event).lower())), event.lower()
    )


def names_meaning(events: pl.Series, wanted: str) -> list[str]:
    """The names in a column that are `wanted`, or of that kind."""
    names = events.drop_nulls().unique()
    return [name for name in names if wanted.strip().lower() in (name, kind_of(name))]


def require_event(events: pl.Series, wanted: str) -> list[str]:
    if found := names_meaning(events, wanted):
        return found
    raise RecfwError(f"No event is a {wanted!r}; {suggest(wanted, events.drop_nulls().unique())}")


def weights_of(events: pl.Series, given: Mapping[str, float]) -> dict[str, float]:
    """The weight of each name in a column: the user's, else its kind's, else 1."""
    weights = {
        name: WEIGHTS.get(kind_of(name), 1.0) for name in events.drop_nulls().unique().sort()
    }
    for wanted, weight in given.items():
        if not 0 <= weight < float("inf"):
            raise RecfwError(f"The weight of {wanted!r} is {weight}; it must be 0 or more.")
        weights |= dict.fromkeys(names_meaning(events, wanted), float(weight))
    return weights
