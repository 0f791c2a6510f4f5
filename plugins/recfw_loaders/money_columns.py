"""Finds the quantity and the money, and tells a unit price from a line's or an order's total."""

import re
from itertools import product

import polars as pl

from recfw.errors import warn
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import Column, agreement, share_equal
from recfw_loaders.lexicon import words_of
from recfw_loaders.names import CLEAR, USABLE, is_attribute_name
from recfw_loaders.numbers import quantile, share_true
from recfw_loaders.questions import Question, naming
from recfw_loaders.roles import DISCOUNTS

NEARLY_ALL = 0.95
MIN_EVIDENCE = 3  # rows, before the contents may overrule a name
MAX_UNNAMED = 6  # columns of numbers in which a product is looked for


def find_money(found: Assignment) -> None:
    found.choose(
        "quantity", lambda column: column.score("quantity") >= 78 or column.numbers is not None
    )
    if (
        not any(role in found.sources for role in ("price", "amount", "order_amount"))
        or found.sources.get("price") == []
    ):
        _choose_price(found)
    elif found.is_given("price") and not found.reading.inherits:
        _warn_if_total(found)
    _find_discounts(found)
    _explain_totals(found)


def _choose_price(found: Assignment) -> None:
    price = found.best(
        "price", lambda column: column.score("price") >= 75 or column.numbers is not None
    )
    is_sales = price or found.has("quantity") or found.has("order") or not found.has("item")
    amounts = [
        column
        for column in found.ranked("amount", USABLE + (not is_sales))
        if column.numbers is not None and column is not price
    ]
    if "quantity" not in found.sources:
        found.set("quantity", _unnamed_quantity(found, price, amounts), by_contents=True)
    amount = found.best("amount", lambda column: column in amounts)
    if amount and (price is None or _is_net_total(found, amount, price)):
        found.explained.update([price.name] if price else [])
        role = "order_amount" if _is_per_order(found, amount) else "amount"
        is_unit = role == "amount" and amount.score("amount") < 80 and _is_unit_price(found, amount)
        found.set(
            "price" if is_unit else role,
            amount,
            by_contents=bool(price or is_unit or role != "amount"),
        )
    elif price:
        is_total = "unit" not in price.phrase and _is_unit_price(found, price) is False
        found.set("amount" if is_total else "price", price, by_contents=is_total)
    if not found.has("price") and not amount and not price:
        _find_product(found)


def _unnamed_quantity(
    found: Assignment, price: Column | None, amounts: list[Column]
) -> Column | None:
    """A column of small counts that is called "amount" or "number of CDs", or that multiplies the
    price to the total."""
    counts = [
        column
        for column in found.free
        if (column.score("quantity") or column.phrase == "amount" or _is_unnamed(column))
        and column.is_whole
        and column is not price
    ]
    for count in counts:
        numbers, totals = _numbers(count), [amount for amount in amounts if amount is not count]
        if price and price.numbers is not None and (numbers > 1).sum() >= MIN_EVIDENCE:
            if any(share_equal(_numbers(t), numbers * price.numbers) >= NEARLY_ALL for t in totals):
                return count
        is_small = quantile(numbers) <= 5 and share_true(numbers == 1) >= 0.1
        is_number_of = words_of(count.name)[0] in ("number", "num", "no") and not found.has("item")
        if is_small and (count.phrase == "amount" or (is_number_of and totals)):
            return count
    return None


def _find_product(found: Assignment) -> None:
    """Where no name says so, a price is what a quantity multiplies to a third column."""
    numeric = [
        c for c in found.free if (_is_unnamed(c) or c.score("price")) and c.numbers is not None
    ]
    numeric = numeric[:MAX_UNNAMED]
    quantity = found.get("quantity")
    counts = [quantity] if quantity else [column for column in numeric if column.is_whole]
    # Of two whole factors, the smaller is the quantity.
    counts = sorted(
        (c for c in counts if c.numbers is not None), key=lambda c: quantile(_numbers(c))
    )
    for count, price, total in product(counts, numeric, numeric):
        if len({count, price, total}) == 3 and "price" not in found.sources:
            varies = min((_numbers(count) > 1).sum(), (_numbers(price) != 1).sum()) >= MIN_EVIDENCE
            if (
                varies
                and share_equal(_numbers(total), _numbers(count) * _numbers(price)) >= NEARLY_ALL
            ):
                found.set("quantity", count, by_contents=True)
                found.set("price", price, by_contents=True)


def _is_net_total(found: Assignment, amount: Column, price: Column) -> bool:
    """Whether a total is what the line really cost, where quantity times price is something
    else."""
    if price.numbers is None or _is_per_order(found, amount):
        return False
    total, listed = _numbers(amount).abs(), (price.numbers * _quantities(found)).abs()
    equal = share_equal(total, listed)
    if equal == 1:
        return False
    if price.score("price") < CLEAR <= amount.score("amount"):
        return True
    if (
        not found.has("quantity")
        and share_equal(total, (total / listed).round() * listed) >= NEARLY_ALL
    ):
        return True  # several units, which no column counts
    is_lower = share_true(total <= listed * 1.002 + 0.011) >= NEARLY_ALL
    has_cause = equal >= 0.2 or "net" in amount.phrase or found.ranked("discount")
    return bool(is_lower and has_cause)


def _is_unit_price(found: Assignment, column: Column) -> bool | None:
    """An item's unit price stays the same when its quantity changes, and a total does not.
    None if the sample does not tell."""
    item, quantity = found.get("item"), _quantities(found)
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
    if len(slope) < MIN_EVIDENCE:
        return None
    if share_true(slope.abs() < 0.25) > 0.7:
        return True
    return False if share_true((slope - 1).abs() < 0.25) > 0.6 else None


def _is_per_order(found: Assignment, column: Column) -> bool:
    """Whether the lines of an order share one value, or only its first line has any."""
    if column.name in found.sheet.order_columns:
        return True
    keys = (
        [found.get("order")] if found.has("order") else [found.get("user"), found.get("timestamp")]
    )
    item = found.get("item")
    if None in keys or item is None:
        return False
    order = pl.DataFrame({str(n): key.text for n, key in enumerate(keys) if key}).hash_rows()
    other_item = (
        pl.DataFrame([order.alias("order"), item.text.alias("item")])
        .select(pl.struct(pl.all()).is_first_distinct())
        .to_series()
    )
    values = _numbers(column)
    if (
        values.count()
        and not values.filter(~order.is_first_distinct()).count()
        and order.n_unique() < len(order)
    ):
        return True
    nonzero = other_item & (values != 0)
    share, repeats = agreement(order.filter(nonzero), values.filter(nonzero))
    is_named = re.search("order|grand", column.phrase)
    return share >= NEARLY_ALL and (
        repeats >= 1 if is_named else repeats >= MIN_EVIDENCE and column.n_distinct > 1
    )


def _find_discounts(found: Assignment) -> None:
    if given := found.get("discount"):
        del found.sources["discount"]
        found.set(_discount_role(found, given), given)
    paid = found.get("price") or found.get("amount")
    if (
        given
        or paid is None
        or paid.numbers is None
        or any(found.is_given(role) for role in DISCOUNTS)
    ):
        return
    for column in found.ranked("discount"):
        if not column.few or (column.numbers is not None and (column.numbers == 0).all()):
            found.explained.add(column.name)
        if column.numbers is None or (column.is_flag and column.name not in found.explained):
            continue
        if not _is_before_discount(found, paid, column):
            found.explained.update([column.name] * ("net" in paid.phrase))
        elif (role := _discount_role(found, column)) not in found.sources:
            found.set(role, column, by_contents=column.name not in found.explained)


def _is_before_discount(found: Assignment, paid: Column, discount: Column) -> bool:
    """Whether discounted lines cost what the item's others do. Failing that, the name decides."""
    is_price, item = paid is found.get("price"), found.get("item")
    if item is not None and "net" not in paid.phrase:
        unit = _numbers(paid) if is_price else _numbers(paid) / _quantities(found)
        rows = pl.DataFrame(
            {"item": item.text, "unit": unit, "off": _numbers(discount).fill_null(0) != 0}
        )
        usual = pl.col("unit").filter(~pl.col("off")).median().over("item")
        rows = rows.with_columns(usual=usual).filter("off").drop_nulls()
        if len(rows) >= MIN_EVIDENCE:
            if share_equal(rows["unit"], rows["usual"]) >= 0.8:
                return True
            if share_true(rows["unit"] < rows["usual"]) >= 0.9:
                return False
    if "net" in paid.phrase or found.explained & {c.name for c in found.free if c.score("price")}:
        return False
    return is_price or bool(re.search("gross|subtotal", paid.phrase))


def _discount_role(found: Assignment, column: Column) -> str:
    if column.numbers is None:
        return "discount_amount"
    values = column.numbers.abs()
    money_role = "order_discount" if _is_per_order(found, column) else "discount_amount"
    is_money = re.search("amount|value|total|dollar", column.phrase) or column.share(r".*[$€£¥₹].*")
    if not is_money:
        if column.share(".*%.*"):
            return "discount_percent"
        if (values <= 1).all() and (values > 0).any() and (column.numbers >= 0).all():
            return "discount_rate"
        if re.search("percent|rate", column.phrase):
            return "discount_percent"
        if (
            column.is_whole
            and (column.numbers > 1).any()
            and column.numbers.is_between(0, 100).all()
        ):
            raise Question(
                f"In {found.sheet.name}, {column.name!r} could be in percent or in money.",
                [naming(discount_percent=column.name), naming(**{money_role: column.name})],
            )
    return money_role


def _explain_totals(found: Assignment) -> None:
    """Marks the unused columns that are quantity times price, or the like."""
    paid = found.get("price") or found.get("amount")
    if paid is None or paid.numbers is None:
        return
    count = _quantities(found)
    same = paid.numbers * count if found.has("price") else paid.numbers / count
    for column in found.free:
        if column.numbers is not None and (column.score("money") or column.score("amount")):
            if (
                max(share_equal(column.numbers, same), share_equal(column.numbers, paid.numbers))
                >= NEARLY_ALL
            ):
                found.explained.add(column.name)


def _warn_if_total(found: Assignment) -> None:
    price = found.get("price")
    if price is None or not (_quantities(found) > 1).any():
        return
    is_unit = _is_unit_price(found, price)
    if is_unit is False or (is_unit is None and price.score("amount") >= CLEAR):
        warn(
            f"{price.name!r} looks like a line's total, and a price is multiplied by the quantity; "
            "if so, name it with --column amount=NAME instead."
        )


def _is_unnamed(column: Column) -> bool:
    return not (column.scores or is_attribute_name(column.name) or column.phrase.endswith("id"))


def _numbers(column: Column) -> pl.Series:
    assert column.numbers is not None
    return column.numbers


def _quantities(found: Assignment) -> pl.Series:
    quantity = found.get("quantity")
    if quantity is None or quantity.numbers is None:
        return pl.repeat(1.0, len(next(iter(found.columns.values())).cells), eager=True)
    return quantity.numbers.fill_null(1)
