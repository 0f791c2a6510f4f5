"""Finds a quantity and a price whose names do not say so, by what they multiply to."""

from itertools import product

from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import MIN_EVIDENCE, Column, share_equal
from recfw_loaders.lexicon import words_of
from recfw_loaders.names import USABLE, is_attribute_name
from recfw_loaders.numbers import quantile, share_true

MAX_UNNAMED = 10  # columns of numbers in which a product is looked for
MIN_EQUAL_SHARE = 0.95


def unnamed_quantity(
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
        numbers, totals = count.values, [amount for amount in amounts if amount is not count]
        if price and any(_is_product(total, count, price) for total in totals):
            return count
        is_small = quantile(numbers) <= 5 and share_true(numbers == 1) >= 0.1
        is_number_of = words_of(count.name)[0] in ("number", "num", "no") and not found.has("item")
        if is_small and (count.phrase == "amount" or (is_number_of and totals)):
            return count
    return None


def find_product(found: Assignment) -> None:
    """Where no name says so, a price is what a quantity multiplies to a third column."""
    unnamed = (
        column
        for column in found.ranked("price", 0)
        if _is_unnamed(column) or column.score("price")
    )
    numeric = [column for column in unnamed if column.numbers is not None][:MAX_UNNAMED]
    # Of two whole factors, the smaller is the quantity.
    counts = sorted((c for c in numeric if c.is_whole), key=lambda c: quantile(c.values))
    if "quantity" in found.sources:
        counts = list(filter(None, [found.get("quantity")]))
    for count, price, total in product(counts, numeric, numeric):
        if len({count, price, total}) == 3 and _is_product(total, count, price):
            found.set("quantity", count, by_contents=True)
            found.set("price", price, by_contents=True)
            return


def _is_product(total: Column, count: Column, price: Column) -> bool:
    """Factors of 0 and 1 would fit by chance, so the rows with others must bear it out too."""
    telling = (count.values > 1) & ~price.values.is_in([0.0, 1.0])
    if telling.sum() < MIN_EVIDENCE:
        return False
    both = (total.values, count.values * price.values)
    shares = share_equal(*both), share_equal(*(part.filter(telling) for part in both))
    return min(shares) >= MIN_EQUAL_SHARE


def _is_unnamed(column: Column) -> bool:
    is_named = max(column.scores.values(), default=0) >= USABLE or column.score("money")
    return not (is_named or is_attribute_name(column.name) or column.phrase.endswith("id"))
