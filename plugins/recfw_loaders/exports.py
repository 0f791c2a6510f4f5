"""The layouts that shops, analytics tools and review sites export."""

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
        "item": ("Lineitem sku", "Lineitem name"),
        "title": "Lineitem name",
        "order": "Name",
        "timestamp": "Created at",
        "quantity": "Lineitem quantity",
        "price": "Lineitem price",
    },
    per_order=("Email", "Created at", "Financial Status", "Cancelled at"),
    drop={
        "cancelled": _text("cancelledat") != "",
        "refunded": _text("financialstatus").str.to_lowercase().is_in(["refunded", "voided"]),
    },
    caseless=("user",),
)

GA4 = Preset(
    signature=("event_timestamp", "event_name", "user_pseudo_id"),
    columns={
        "user": ("user_id", "user_pseudo_id"),
        "item": ("items.item_id", "item_id"),
        "title": ("items.item_name", "item_name"),
        "category": ("items.item_category", "item_category"),
        "brand": ("items.item_brand", "item_brand"),
        "timestamp": "event_timestamp",
        "event": "event_name",
        "order": ("ecommerce.transaction_id", "transaction_id"),
        "quantity": ("items.quantity", "quantity"),
        "price": ("items.price", "price"),
    },
    drop={
        "shown in a list, not chosen": _text("eventname").is_in(
            ["view_item_list", "view_promotion"]
        )
    },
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
    caseless=("item",),
)

LETTERBOXD = Preset(
    signature=("Name", "Year", "Rating"),
    columns={
        "user": pl.lit("me"),
        "item": "Name",
        "title": pl.format("{} ({})", _text("name"), _text("year")),
        "rating": _unless_zero("rating"),
    },
)

AMAZON = Preset(
    signature=("reviewerID", "asin", "overall"),
    columns={
        "user": "reviewerID",
        "item": "asin",
        "rating": "overall",
        "timestamp": "unixReviewTime",
    },
)

AMAZON_2023 = Preset(
    signature=("user_id", "parent_asin"),
    columns={"item": "parent_asin", "title": ()},  # its title is the review's
)

_REVIEWER, _ASIN = r"A[0-9A-Z]{8,27}", r"B[0-9A-Z]{9}|\d{9}[\dX]"
_STARS_AND_TIME = {"rating": r"[0-5](\.\d)?", "timestamp": r"\d{9,13}"}
AMAZON_RATINGS = Preset(cells={"user": _REVIEWER, "item": _ASIN, **_STARS_AND_TIME})
AMAZON_RATINGS_2018 = Preset(cells={"item": _ASIN, "user": _REVIEWER, **_STARS_AND_TIME})
