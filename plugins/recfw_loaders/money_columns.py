"""Finds the quantity and the money, and tells a unit price from a line's or an order's total."""

import re

import polars as pl

from recfw.errors import first_few, warn
from recfw_loaders.ambiguity import Ambiguity, column_choice
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import MIN_EVIDENCE, MIN_ROWS, Column, is_attribute_of, share_equal
from recfw_loaders.discount_columns import find_discounts
from recfw_loaders.factor_columns import MIN_EQUAL_SHARE, find_product, unnamed_quantity
from recfw_loaders.lexicon import normalize_name, words_of
from recfw_loaders.names import CLEAR, EXACT, USABLE
from recfw_loaders.numbers import quantile, share_true
from recfw_loaders.order_columns import is_per_order, is_per_user
from recfw_loaders.roles import PAID

PLAIN_NAMES = ("price", "unitprice", "quantity", "qty")
FEE_WORDS = {"fee", "fees", "commission", "gebuhr"}
NOT_A_PRICE = "extra|cost|discount|refund|later"
NEAR = 0.5, 1.35  # a total over quantity times price, after discounts and tax


def find_money(found: Assignment) -> None:
    found.choose(
        "quantity", lambda c: c.numbers is not None or normalize_name(c.name) in PLAIN_NAMES
    )
    if found.is_given("price") and not found.reading.inherits:
        _warn_if_total(found)
    if not ("price" in found.sources or found.has("amount", "order_amount")):
        _choose_price(found)
    if not found.has_money:
        find_product(found)
    if found.has("quantity") and not found.has_money:
        # Beside no other money, a "unit cost" is what the customer paid.
        costs = (column for column in found.ranked("price", 1) if _holds_money(found, column))
        found.set("price", next(costs, None), by_contents=True)
    find_discounts(found)
    if found.has_money:
        found.choose("refund", lambda column: column.numbers is not None and not column.is_flag)
        _require_one_currency(found)
    _explain_totals(found)


def _choose_price(found: Assignment) -> None:
    # A plain name over unreadable cells must give an error, and no silence.
    price = found.best(
        "price",
        lambda c: (
            _holds_money(found, c) or (normalize_name(c.name) in PLAIN_NAMES and c.numbers is None)
        ),
    )
    is_sales = price or found.has("quantity", "order") or not found.has("item")
    amounts = [
        column
        for column in found.ranked("amount", USABLE if is_sales else USABLE + 1)
        if _holds_money(found, column) and column is not price and _is_paid(found, column)
    ]
    if "quantity" not in found.sources:
        found.set("quantity", unnamed_quantity(found, price, amounts), by_contents=True)
    amounts = [column for column in amounts if column is not found.get("quantity")]
    of_lines = [column for column in amounts if not is_per_order(found, column)]
    if price is None and not of_lines and (price := _unnamed_price(found)):
        found.set("price", price, by_contents=True)
    elif price and (net := next((c for c in of_lines[:1] if _is_net_total(found, c, price)), None)):
        found.explained.add(price.name)
        found.set("amount", net, by_contents=True)
    elif price:
        is_total = "unit" not in price.phrase and _is_unit_price(found, price) is False
        if not is_total:
            _require_agreement(found, price, of_lines)
        found.set("amount" if is_total else "price", price, by_contents=is_total)
    elif amount := found.best("amount", lambda column: column in of_lines):
        is_unit = amount.score("amount") < EXACT and bool(_is_unit_price(found, amount))
        found.set("price" if is_unit else "amount", amount, by_contents=is_unit)
    else:
        found.set("order_amount", next(iter(amounts), None), by_contents=True)


def _holds_money(found: Assignment, column: Column) -> bool:
    """Whether it is not zero throughout, nor blank on the rows that name an item."""
    item = found.get("item")
    values = (
        column.values
        if item is None or not item.few
        else column.values.filter(item.text.is_not_null())
    )
    return bool(values.abs().sum()) or (
        column.numbers is not None and normalize_name(column.name) in PLAIN_NAMES
    )


def _require_agreement(found: Assignment, price: Column, totals: list[Column]) -> None:
    """Quantity times price must come near one of the lines' totals. Tax adds up to a third."""
    clear = [
        total for total in totals if total.score("amount") > CLEAR and len(total.cells) >= MIN_ROWS
    ]
    if any("extra" in column.phrase for column in found.free):  # a plain total includes postage
        clear = [total for total in clear if total.phrase != "total"]
    listed = (price.values * found.quantities).abs()
    ratios = [(total.values.abs() / listed).filter(listed > 0) for total in clear]
    is_near = (
        share_true(r.is_between(*NEAR)) >= 0.8 and share_true(r > NEAR[1]) < 0.03 for r in ratios
    )
    if ratios and not any(is_near):
        raise Ambiguity(
            f"In {found.sheet.name}, {clear[0].name!r} is not the quantity times {price.name!r}, "
            "so either could be what was paid.",
            [column_choice(amount=clear[0].name), column_choice(price=price.name)],
        )


def _require_one_currency(found: Assignment) -> None:
    for column in found.ranked("currency", 1) if "currency" not in found.reading.columns else ():
        codes = column.text.drop_nulls().str.normalize("NFKD").str.replace_all(r"[\pM\pP]", "")
        if len(currencies := codes.str.to_uppercase().unique().sort()) > 1:
            without_money = {role: "none" for role in PAID if role == "price" or found.has(role)}
            raise Ambiguity(
                f"{found.sheet.name} has several currencies ({first_few(currencies)}), which "
                "cannot be added up; convert them, leave the money out, or count them as one.",
                [column_choice(**without_money), column_choice(currency="none")],
            )


def _is_paid(found: Assignment, column: Column) -> bool:
    """Whether an amount is this row's, and not a flag, a customer's total or a film's takings."""
    is_rated = found.has("rating") and not (found.has("quantity", "order"))
    if column.is_flag or (is_rated and is_attribute_of(column, found.get("item"))):
        return False
    return not is_per_user(found, column) and not _is_payout(found, column)


def _is_payout(found: Assignment, column: Column) -> bool:
    """Whether a "net" is what the shop receives after a platform's fees, which every sale has."""
    has_fees = any(FEE_WORDS & set(words_of(c.name)) and c.values.abs().sum() for c in found.free)
    others = (c for c in found.free if c is not column and (c.score("amount") or c.score("price")))
    totals = [
        (c.values * (found.quantities if c.score("price") else 1)).abs()
        for c in others
        if c.numbers is not None
    ]
    is_less = [share_true(column.values.abs() < total - 0.011) >= 0.8 for total in totals]
    return "net" in column.phrase and has_fees and bool(is_less) and sum(is_less) > len(is_less) / 2


def _unnamed_price(found: Assignment) -> Column | None:
    """Money that goes with the item and not with the quantity, in a sale."""
    if not found.has("quantity"):
        return None
    prices = (
        column
        for column in found.free
        if (column.has_currency_signs or "sales" in column.phrase)
        and not re.search(NOT_A_PRICE, column.phrase)
        and _is_unit_price(found, column)
        and column.n_distinct > MIN_EVIDENCE
        and not is_per_order(found, column)
    )
    return next(prices, None)


def _is_net_total(found: Assignment, amount: Column, price: Column) -> bool:
    """Whether a total is what the line really cost, where quantity times price is something
    else."""
    if price.numbers is None:
        return False
    total, listed = amount.values.abs(), (price.numbers * found.quantities).abs()
    equal = share_equal(total, listed)
    if equal == 1:
        return False
    if price.score("price") < CLEAR <= amount.score("amount"):
        return True
    if (
        not found.has("quantity")
        and share_equal(total, (total / listed).round() * listed) >= MIN_EQUAL_SHARE
    ):
        return True  # several units, which no column counts
    is_lower = share_true(total <= listed * 1.002 + 0.011) >= MIN_EQUAL_SHARE
    has_cause = equal >= 0.2 or "net" in amount.phrase or found.ranked("discount")
    return bool(is_lower and has_cause)


def _is_unit_price(found: Assignment, column: Column) -> bool | None:
    """An item's unit price stays the same when its quantity changes, and a total does not.
    None if the sample does not tell."""
    item, quantity = found.get("item"), found.quantities
    if item is None or column.numbers is None:
        return None
    rows = pl.DataFrame({"item": item.text, "n": quantity, "money": column.numbers.abs()})
    rows = rows.drop_nulls().filter(pl.col("n") > 0, pl.col("money") > 0)
    # How the logarithm of the money follows that of the quantity, from one line of an item to the
    # next.
    steps = rows.select(pl.col("n", "money").log().diff().over("item")).filter(
        pl.col("n").abs() > 0.1
    )
    slope = steps["money"] / steps["n"]
    for is_unit, miss in ((True, slope.abs()), (False, (slope - 1).abs())):
        is_exact = len(miss) >= MIN_EVIDENCE and (miss < 0.02).all()
        # Discounts and changes of price blur it, so more lines are needed then.
        if is_exact or (
            len(miss) >= MIN_ROWS and quantile(miss) < 0.25 and quantile(miss, 0.65) < 0.5
        ):
            return is_unit
    return None


def _explain_totals(found: Assignment) -> None:
    """Marks the unused columns that are the price, or the quantity times the price."""
    if (paid := found.get("price") or found.get("amount")) is None:
        return
    other = paid.values * found.quantities if found.has("price") else paid.values / found.quantities
    for column in found.free:
        is_money = column.score("money") or column.score("amount")
        if is_money and any(
            share_equal(column.values, same) >= MIN_EQUAL_SHARE for same in (paid.values, other)
        ):
            found.explained.add(column.name)


def _warn_if_total(found: Assignment) -> None:
    price = found.get("price")
    if price is None or not (found.quantities > 1).any():
        return
    is_unit = _is_unit_price(found, price)
    if is_unit is False or (is_unit is None and price.score("amount") >= CLEAR):
        warn(
            f"{price.name!r} looks like a line's total, and a price is multiplied by the quantity; "
            "if so, name it with --column amount=NAME instead."
        )
