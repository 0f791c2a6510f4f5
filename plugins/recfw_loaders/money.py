"""Works out the net price of one unit from totals and discounts."""

import polars as pl

from recfw.errors import warn
from recfw.toolkit import mark_rejected
from recfw_loaders.roles import MONEY

price, amount = pl.col("price"), pl.col("amount")


def with_net_prices(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with `price` in place of the other money columns, which are parsed numbers."""
    if not any(role in rows for role in MONEY):
        return rows
    order = ["order"] if "order" in rows else [c for c in ("user", "timestamp") if c in rows]
    units = pl.col("quantity").fill_null(1).abs() if "quantity" in rows else pl.lit(1.0)
    if "order_amount" in rows and "price" not in rows and "amount" not in rows:
        # Nothing says what each line cost, so its units share the order's total evenly.
        share = units / (units + pl.zeros(pl.len())).sum().over(order)
        rows = rows.with_columns(amount=_of_order("order_amount", order) * share).drop(
            "order_amount"
        )
    if "amount" in rows:
        rows = _from_totals(rows, units)
    if "price" not in rows:
        return rows.drop(MONEY, strict=False)
    for role, whole in (("discount_rate", 1), ("discount_percent", 100)):
        if role in rows:
            rows = rows.with_columns(price * (1 - _size(role) / whole).clip(0))
    if "discount_per_unit" in rows:
        rows = rows.with_columns(discount_amount=_size("discount_per_unit") * units)
    if "discount_amount" in rows:
        off = pl.min_horizontal(_size("discount_amount") / units, price.clip(0)).fill_nan(0)
        rows = rows.with_columns(price - off)
    if "order_discount" in rows:
        rows = _with_order_discounts(rows, order, units)
    if "refund" in rows:
        rows = _without_refunded(rows, units)
    return rows.drop(MONEY, strict=False)


def _from_totals(rows: pl.DataFrame, units: pl.Expr) -> pl.DataFrame:
    """A negative total is a return, whether or not the quantity says so."""
    unit_price = pl.when(units > 0).then(amount.abs() / units)
    rows = rows.with_columns(
        price=pl.coalesce(unit_price, "price") if "price" in rows else unit_price
    )
    if not (rows["amount"] < 0).any():
        return rows
    quantity = pl.col("quantity") if "quantity" in rows else pl.lit(1.0)
    return rows.with_columns(quantity=pl.when(amount < 0).then(-units).otherwise(quantity))


def _with_order_discounts(rows: pl.DataFrame, order: list[str], units: pl.Expr) -> pl.DataFrame:
    """Shares out what the lines' own discounts leave of the order's, in proportion to their
    value."""
    value = (price * units).sum().over(order)
    off = _of_order("order_discount", order).abs().fill_null(0)
    if "discount_amount" in rows:
        off -= _size("discount_amount").sum().over(order)
    if "order_amount" in rows:  # a discount on the postage leaves the lines' subtotal as it is
        off = pl.min_horizontal(off, value - _of_order("order_amount", order))
    return rows.with_columns(price * (1 - off / value).fill_nan(1).clip(0, 1))


def _without_refunded(rows: pl.DataFrame, units: pl.Expr) -> pl.DataFrame:
    """Marks the orders that were paid back in full. Which lines a smaller refund was for is
    unknown."""
    paid, refund = price * units, _size("refund")
    if "order" in rows:
        has_order = pl.col("order").is_not_null()
        paid = pl.when(has_order).then(paid.sum().over("order")).otherwise(paid)
        refund = pl.when(has_order).then(refund.max().over("order")).otherwise(refund)
    is_sale = pl.col("quantity").fill_null(1) > 0 if "quantity" in rows else True
    refunds = rows.select(some=(refund > 0) & is_sale, whole=refund >= paid - 0.01)
    if partial := (refunds["some"] & ~refunds["whole"]).sum():
        warn(f"{partial:,} rows are of orders that were refunded in part, and count in full.")
    return mark_rejected(rows, refunds["some"] & refunds["whole"], "refunded")


def _of_order(role: str, order: list[str]) -> pl.Expr:
    return pl.col(role).first(ignore_nulls=True).over(order)


def _size(role: str) -> pl.Expr:
    """Tills write discounts as negative numbers."""
    return pl.col(role).abs().fill_null(0)
