"""The layouts that shops, analytics tools and review sites export."""

from dataclasses import replace

import polars as pl

from recfw_loaders.preset import Preset


def _text(key: str) -> pl.Expr:
    return pl.col(key).cast(pl.String).str.strip_chars()


def _unless_zero(key: str) -> pl.Expr:
    return pl.when(~_text(key).str.contains(r"^0([.,]0*)?$")).then(_text(key))


SHOPIFY = Preset(
    signature=("Name", "Email", "Lineitem name"),
    columns={
        "user": "Email",
        "visitor": ("Phone", "Billing Phone"),
        "order": "Name",
        "order_amount": "Subtotal",
        "order_discount": "Discount Amount",
        "discount_amount": "Lineitem discount",
        "price": "Lineitem price",
        "status": ("Cancelled at", "Financial Status"),
    },
    per_order=("Email", "Phone", "Billing Phone", "Created at", "Financial Status", "Cancelled at"),
    caseless=("user",),
)

GOODREADS_EXPORT = Preset(
    signature=("Title", "My Rating"),
    columns={
        "user": pl.lit("me"),
        "item": "Title",
        "title": "Title",
        "rating": _unless_zero("myrating"),
        "timestamp": ("Date Read", "Date Added"),
    },
    drop={"not seen yet": _text("exclusiveshelf") == "to-read"},
    caseless=("item",),
)

# Remakes share a name, and a diary's `Date` is only when the entry was made.
_FILM = pl.concat_str(
    _text("name"), pl.format("({})", _text("year")), separator=" ", ignore_nulls=True
)
LETTERBOXD = Preset(
    signature=("Name", "Year", "Rating"),
    columns={
        "user": pl.lit("me"),
        "item": _FILM,
        "title": _FILM,
        "rating": _unless_zero("rating"),
        "timestamp": ("Watched Date", "Date"),
    },
)
LETTERBOXD_WATCHED = replace(LETTERBOXD, signature=("Name", "Letterboxd URI"))

AMAZON_2023 = Preset(
    signature=("user_id", "parent_asin"),
    columns={"item": "parent_asin", "title": ()},  # its title is the review's
)
