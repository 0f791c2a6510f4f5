"""Finds the columns that say which orders were no sale."""

import re

from recfw.errors import first_few, warn
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import MAX_LEVELS, MIN_ROWS, Column, is_attribute_of
from recfw_loaders.names import USABLE
from recfw_loaders.numbers import share_true
from recfw_loaders.statuses import CANCELLED, drop_reasons, is_flag_name, is_known_status


def find_statuses(found: Assignment) -> None:
    if "status" in found.sources:
        _warn_of_unknown(found)
        return
    is_sales = found.has_money or found.has("quantity", "order")
    found.sources["status"] = [
        column.name
        for column in found.free
        if (is_sales or column.score("status"))
        and "product" not in column.name.lower()  # that is its state in the catalog
        and (_is_status(found, column) or _tells_cancellations(found, column))
        and not _is_loan(column, found.has_money)
    ]


def _warn_of_unknown(found: Assignment) -> None:
    given = found.get("status")
    if given is None or not found.is_given("status") or is_flag_name(given.name):
        return
    if unknown := [
        one for one in given.text.drop_nulls().unique().sort() if not is_known_status(one)
    ]:
        warn(
            f"The statuses {first_few(unknown, 6)} are unknown, and count as sales; write "
            "'cancelled' for those that are none."
        )


def _is_status(found: Assignment, column: Column) -> bool:
    if column.score("status") < USABLE or (
        column.phrase.startswith("item") and is_attribute_of(column, found.get("item"), MIN_ROWS)
    ):
        return False
    if is_flag_name(column.name):
        return column.is_flag or column.time_kind == "date" or not column.few
    return column.share(is_known_status) >= 0.5


def _is_loan(column: Column, has_money: bool) -> bool:
    """Books, films and travellers return too. Goods do so seldom, and for money."""
    is_return = "return" in column.name.lower()
    if not is_return and not column.text.str.contains("(?i)return").any():
        return False
    is_usual = (
        len(column.cells) >= MIN_ROWS and share_true(drop_reasons(column.text).is_not_null()) > 0.5
    )
    return not has_money or is_usual or (is_return and column.time_kind == "date")


def _tells_cancellations(found: Assignment, column: Column) -> bool:
    """Whether a column of a few words, under any name, calls some orders cancelled. A customer's
    subscription or a product may be that too."""
    if column.share(r"\D{2,40}") < 1 or column.n_distinct > MAX_LEVELS:
        return False
    is_property = any(is_attribute_of(column, found.get(role)) for role in ("user", "item"))
    is_about_other = re.search(r"^(?!.*\b(order|basket|payment)\b)\w.* status$", column.phrase)
    return column.text.str.contains(CANCELLED).any() and not is_property and not is_about_other
