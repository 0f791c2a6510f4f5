"""Works out the net price of one unit from totals and discounts."""

import polars as pl

from recfw.toolkit import mark_rejected
from recfw_loaders.roles import MONEY

price, amount = pl.col("price"), pl.col("amount")


def with_net_prices(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with `price` in place of the other money columns, which are parsed numbers."""
    if not any(role in rows for role in MONEY):
        return rows
    order = _order_keys(rows)
    units = pl.col("quantity").fill_null(1).abs() if "quantity" in rows else pl.lit(1.0)
    if "order_amount" in rows and "price" not in rows and "amount" not in rows:
        # Nothing says what each line cost, so its units share the order's total evenly.
        share = units / (units + pl.zeros(pl.len())).sum().over(order)
        rows = rows.with_columns(amount=_of_order("order_amount", order) * share)
        rows = rows.drop("order_amount")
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
        rows = _net_of_refunds(rows, units)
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


def _with_order_discounts(rows: pl.DataFrame, order: list[pl.Expr], units: pl.Expr) -> pl.DataFrame:
    """Shares out what the lines' own discounts leave of the order's, in proportion to their
    value."""
    value = (price * units).sum().over(order)
    off = _of_order("order_discount", order).abs().fill_null(0)
    if "discount_amount" in rows:
        off -= _size("discount_amount").sum().over(order)
    if "order_amount" in rows:  # a discount on the postage leaves the lines' subtotal as it is
        off = pl.min_horizontal(off, value - _of_order("order_amount", order))
    return rows.with_columns(price * (1 - off / value).fill_nan(1).clip(0, 1))


def _net_of_refunds(rows: pl.DataFrame, units: pl.Expr) -> pl.DataFrame:
    """Marks the orders that were paid back in full. The lines of any other share its refund in
    proportion to their value, unless it has returns, which lower its value already."""
    paid, refund = price * units, _size("refund")
    is_sale = pl.col("quantity").fill_null(1) > 0 if "quantity" in rows else pl.lit(True)
    only_sales = is_sale
    if "order" in rows:
        order = _order_keys(rows)
        # An order's refund stands on one of its lines, or on all alike. Else each has its own.
        is_repeated = refund.min() == refund.max()
        refund = pl.when(is_repeated).then(refund.max()).otherwise(refund.sum()).over(order)
        paid, only_sales = paid.sum().over(order), is_sale.all().over(order)
    is_whole = ((refund > 0) & (refund >= paid - 0.01)).fill_null(False)
    rows = mark_rejected(rows, rows.select(is_whole & is_sale).to_series(), "refunded")
    is_partial = (refund > 0) & ~is_whole & only_sales
    return rows.with_columns(price * pl.when(is_partial).then(1 - refund / paid).otherwise(1))


def _order_keys(rows: pl.DataFrame) -> list[pl.Expr]:
    """Without an order number, the lines of one customer and moment are an order."""
    moment = [pl.col(name) for name in ("user", "timestamp") if name in rows]
    if "order" not in rows:
        return moment
    return [pl.col("order"), *(pl.when(pl.col("order").is_null()).then(key) for key in moment)]


def _of_order(role: str, order: list[pl.Expr]) -> pl.Expr:
    return pl.col(role).first(ignore_nulls=True).over(order)


def _size(role: str) -> pl.Expr:
    """Tills write discounts as negative numbers."""
    return pl.col(role).abs().fill_null(0)
