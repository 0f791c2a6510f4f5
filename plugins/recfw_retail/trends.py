"""The trend tables: by time, by category, and how concentrated the sales are."""

import calendar

import numpy as np
import polars as pl

from recfw import Array
from recfw.toolkit import Wording, by_period, wording_of
from recfw_retail.categories import OTHER, memberships
from recfw_retail.summary import Summary

SEASONS = np.array(["Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov"])
BY_MONTH, BY_CATEGORY, BY_WEEKDAY, BY_HOUR = (
    "By month",
    "By category",
    "By weekday",
    "By hour (UTC)",
)
TAIL = "Long tail and repeat buying"
SHOWN_CATEGORIES = 20

time, days, orders = pl.col("timestamp"), pl.col("days"), pl.col("orders").sum()


def main_column(words: Wording) -> str:
    """The column of the tables by time that says the most."""
    return "revenue" if words.has_money else "orders" if words.is_shop else f"{words.act}s"


def trend_tables(sales: Summary) -> dict[str, pl.DataFrame]:
    words = wording_of(sales.data)
    weekdays = _by_part(sales, time.dt.weekday().alias("weekday") - 1, 7)
    tables = {
        BY_MONTH: over_time(sales, "1mo").select(
            pl.col("from").dt.strftime("%Y-%m").alias("month"), pl.exclude("from")
        ),
        BY_CATEGORY: _by_category(sales, words),
        BY_WEEKDAY: weekdays.with_columns(weekday=pl.Series(list(calendar.day_name))),
        BY_HOUR: _by_part(sales, time.dt.hour().alias("hour"), 24),
        TAIL if words.is_shop else "Long tail and repeats": _concentration(sales, words),
    }
    if (tables[BY_HOUR][main_column(words)] != 0).sum() <= 1:  # the data has days alone
        del tables[BY_HOUR]
    return {
        t: table.with_columns(pl.col(pl.Float64).round(2))
        for t, table in tables.items()
        if len(table)
    }


def over_time(sales: Summary, every: str) -> pl.DataFrame:
    words = wording_of(sales.data)
    sums = _sums(sales) | {f"new {words.person}s": pl.col("newcomers").sum()}
    table, main = by_period(sales.data, sales.hours, every, **sums), main_column(words)
    return table.with_columns(pl.when(days > 0).then(pl.col(main) / days).alias(f"{main} per day"))


def _sums(sales: Summary) -> dict[str, pl.Expr]:
    words, lines, revenue = wording_of(sales.data), pl.col("lines").sum(), pl.col("revenue").sum()
    if not words.is_shop:
        return {main_column(words): lines}
    sums = {"orders": orders} | (
        {"basket size": lines / orders.clip(1)} if sales.data.has_items else {}
    )
    if words.has_money:
        sums |= {"revenue": revenue, "order value": pl.when(orders > 0).then(revenue / orders)}
    return sums | (
        {"guests add": pl.col("guests").sum()}
        if words.has_money and (sales.hours["guests"] != 0).any()
        else {}
    )


def _by_part(sales: Summary, part: pl.Expr, count: int) -> pl.DataFrame:
    found = sales.hours.group_by(part.cast(pl.Int64)).agg(**_sums(sales))
    name = part.meta.output_name()
    return (
        pl.DataFrame({name: range(count)})
        .join(found, name, "left", maintain_order="left")
        .fill_null(0)
    )


def _by_category(sales: Summary, words: Wording) -> pl.DataFrame:
    """An item in several categories counts in each."""
    members, names = memberships(sales.data)
    if not (names != OTHER).any():
        return pl.DataFrame()
    by_season = members.T @ sales.by_season
    counts = by_season.sum(axis=1).astype(np.int64)
    columns = {
        "category": names,
        f"{words.act}s": counts,
        f"{words.person}s": sales.category_customers,
    }
    if words.is_shop:
        columns["mean quantity"] = sales.quantities @ members / counts.clip(1)
    if words.has_money:
        columns["revenue"] = sales.item_revenue @ members
    table = pl.DataFrame(columns | {"peak season": SEASONS[by_season.argmax(axis=1)]}).filter(
        counts > 0
    )
    return table.sort(f"{words.act}s", "category", descending=True).head(SHOWN_CATEGORIES)


def top_customers(sales: Summary) -> float:
    """The share of the revenue that the best fifth of the customers bring."""
    spend = sales.customers["spend"].to_numpy()
    return min(_top_fifth(spend) * spend.sum() / max(sales.totals["revenue"], 1e-9), 1)


def _top_fifth(sums: Array) -> float:
    """The share of the total that the largest fifth has."""
    return float(np.sort(sums)[::-1][: -(-len(sums) // 5)].sum() / max(sums.sum(), 1e-9))


def _concentration(sales: Summary, words: Wording) -> pl.DataFrame:
    data, customers = sales.data, sales.customers
    if customers.is_empty():
        return pl.DataFrame()
    total = "revenue" if words.has_money else f"{words.act}s"
    shares = {
        f"{total} from the top fifth of {words.person}s": top_customers(sales),
        f"{words.person}s who {words.did} on two days or more": (customers["days"] > 1).mean(),
    }
    if data.has_items:
        products = sales.item_revenue[data.listable]
        shares[f"{total} from the top fifth of items"] = _top_fifth(products[products > 0])
        if again := sales.lines[1] / max(sales.lines[0], 1):
            shares[f"{words.act}s that repeat an item"] = again
    return pl.DataFrame({"figure": list(shares), "share": list(shares.values())})
