"""Finds the discounts that a price does not include yet, and tells a rate from an amount."""

import re

import polars as pl

from recfw_loaders.ambiguity import Ambiguity, column_choice
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import MIN_EVIDENCE, Column, share_equal
from recfw_loaders.numbers import share_true
from recfw_loaders.order_columns import is_per_order
from recfw_loaders.roles import LINE_DISCOUNTS


def find_discounts(found: Assignment) -> None:
    if given := found.get("discount"):
        found.sources["discount"] = []
        found.set(_role_of(found, given), given)
    if (paid := found.get("price") or found.get("amount")) is None:
        return
    for column in found.ranked("discount"):
        if not column.values.abs().sum() or column.is_flag or "net" in paid.phrase:
            found.explained.add(column.name)
        elif _is_plausible(found, paid, column) and _is_before_discount(found, paid, column):
            role = _role_of(found, column)
            # A rate and an amount on one line are the same discount, written twice.
            if role not in found.sources and (
                role == "order_discount" or not found.has(*LINE_DISCOUNTS)
            ):
                found.set(role, column, by_contents=True)


def _is_plausible(found: Assignment, paid: Column, discount: Column) -> bool:
    """A discount is seldom all that a line costs, unless it is in percent."""
    value = paid.values * found.quantities if paid is found.get("price") else paid.values
    return share_equal(discount.values, value) < 0.5


def _is_before_discount(found: Assignment, paid: Column, discount: Column) -> bool:
    """Whether discounted lines cost what the item's others do. Failing that, the name decides."""
    is_price = paid is found.get("price")
    if item := found.get("item"):
        unit = paid.values if is_price else paid.values / found.quantities
        is_off = discount.values.fill_null(0) != 0
        rows = pl.DataFrame({"item": item.text, "unit": unit, "off": is_off})
        usual = pl.col("unit").filter(~pl.col("off")).median().over("item")
        rows = rows.with_columns(usual=usual).filter("off").drop_nulls()
        if len(rows) >= MIN_EVIDENCE:
            if share_equal(rows["unit"], rows["usual"]) >= 0.8:
                return True
            if share_true(rows["unit"] < rows["usual"]) >= 0.9:
                return False
    return is_price or bool(re.search("gross|subtotal", paid.phrase))


def _role_of(found: Assignment, column: Column) -> str:
    in_money = "order_discount" if is_per_order(found, column) else "discount_amount"
    in_money = "discount_per_unit" if "unit" in column.phrase else in_money
    if re.search("amount|value|total|dollar", column.phrase) or column.has_currency_signs:
        return in_money
    if column.share(".*%.*"):
        return "discount_percent"
    if column.values.is_between(0, 1).all():
        return "discount_rate"
    if re.search("percent|rate", column.phrase):
        return "discount_percent"
    if column.is_whole and column.values.is_between(0, 100).all():
        raise Ambiguity(
            f"In {found.sheet.name}, {column.name!r} could be in percent or in money.",
            [column_choice(**{role: column.name}) for role in ("discount_percent", in_money)],
        )
    return in_money
