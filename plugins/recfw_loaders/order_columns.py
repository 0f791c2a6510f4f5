"""Finds the columns that describe a whole order rather than one of its lines."""

import re

import polars as pl

from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import MIN_EVIDENCE, MIN_ROWS, Column, agreement

ORDER_ROLES = ("user", "visitor", "timestamp", "time_of_day", "timezone", "status", "country")


def is_per_order(found: Assignment, column: Column) -> bool:
    """Whether the lines of an order share one amount, or only its first line has any."""
    order, item = _order_keys(found), found.get("item")
    if order is None or item is None or column.name in found.sheet.order_columns:
        return column.name in found.sheet.order_columns
    if _is_on_first_lines(order, column):
        return True
    if re.search(r"\b(line|item|unit)\b", column.phrase):
        return False
    # Two lines of one item, or of an order with zeros alone, agree in any case.
    telling = pl.DataFrame([order, item.text.alias("item")]).hash_rows().is_first_distinct()
    is_some = pl.DataFrame({"order": order, "some": column.values != 0})
    telling &= is_some.select(pl.col("some").any().over("order")).to_series()
    share, repeats = agreement(order.filter(telling), column.values.filter(telling))
    if re.search("order|grand", column.phrase):
        return share >= 0.95 and repeats > 0
    return share >= 0.95 and repeats >= MIN_EVIDENCE and column.n_distinct > 1


def on_first_lines(found: Assignment) -> list[str]:
    """The roles that an export leaves blank after the first line of each order."""
    order = _order_keys(found) if found.has("order") else None
    return [
        role
        for role in ORDER_ROLES
        if order is not None
        and (column := found.get(role))
        and column is not found.get("order")
        and _is_on_first_lines(order, column)
    ]


def _order_keys(found: Assignment) -> pl.Series | None:
    """A key for each line's order. Without order numbers, the lines of one moment are an order."""
    order, user, time = map(found.get, ("order", "user", "timestamp"))
    if order is not None:
        return order.text.forward_fill().alias("order")
    if user is None or time is None:
        return None
    return (user.text.fill_null("") + time.text).forward_fill().alias("order")


def _is_on_first_lines(order: pl.Series, column: Column) -> bool:
    later = ~order.is_first_distinct()
    return bool(column.few) and later.any() and not column.text.filter(later).count()


def is_per_user(found: Assignment, column: Column) -> bool:
    """Whether an amount stays the same over a customer's orders, as their lifetime spend does."""
    order, user = _order_keys(found), found.get("user")
    if user is None or column.n_distinct < MIN_ROWS:
        return False
    is_first = (
        pl.repeat(True, len(column.cells), eager=True)
        if order is None
        else order.is_first_distinct()
    )
    share, repeats = agreement(user.text.filter(is_first), column.text.filter(is_first))
    return share >= 0.98 and repeats >= MIN_ROWS
