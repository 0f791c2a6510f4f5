"""The shop's trend tables, from purchases that have a `category`."""

import numpy as np
import polars as pl

SEASONS = ["Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov"]
SHOWN_CATEGORIES = 20

time = pl.col("timestamp")
season = (time.dt.month() % 12 // 3).replace_strict(range(4), SEASONS)
orders = pl.struct("row", "order").n_unique()
BASKETS = {
    "orders": orders,
    "revenue": pl.col("spend").sum(),
    "basket size": pl.len() / orders,
    "order value": pl.col("spend").sum() / orders,
}


def trend_tables(lines: pl.DataFrame) -> dict[str, pl.DataFrame]:
    by_month = lines.with_columns(is_first=time == time.min().over("row")).group_by(
        month=time.dt.strftime("%Y-%m")
    )
    newcomers = pl.col("row").filter("is_first").n_unique().alias("new customers")
    by_weekday = lines.group_by(number=time.dt.weekday(), weekday=time.dt.strftime("%A"))
    by_category = lines.group_by("category").agg(
        pl.len().alias("purchases"),
        pl.col("row").n_unique().alias("customers"),
        pl.col("quantity").mean().alias("mean quantity"),
        pl.col("spend").sum().alias("revenue"),
        season.mode().min().alias("peak season"),
    )
    tables = {
        "By month": by_month.agg(**BASKETS, **{"new customers": newcomers}).sort("month"),
        "By category": by_category.sort("purchases", "category", descending=True).head(
            SHOWN_CATEGORIES
        ),
        "By weekday": by_weekday.agg(**BASKETS).sort("number").drop("number"),
        "By hour (UTC)": lines.group_by(hour=time.dt.hour()).agg(**BASKETS).sort("hour"),
        "Long tail and repeat buying": _concentration(lines),
    }
    return {
        title: table.with_columns(pl.col(pl.Float64).round(2)) for title, table in tables.items()
    }


def _concentration(lines: pl.DataFrame) -> pl.DataFrame:
    def top_fifth(key: str) -> float:
        totals = np.sort(lines.group_by(key).agg(pl.col("spend").sum())["spend"].to_numpy())[::-1]
        return float(totals[: -(-len(totals) // 5)].sum() / max(totals.sum(), 1e-9))

    returning = lines.group_by("row").agg(time.dt.date().n_unique() > 1)["timestamp"]
    again = lines.select(time > time.min().over("row", "item")).to_series()
    shares = {
        "revenue from the top fifth of items": top_fifth("item"),
        "revenue from the top fifth of customers": top_fifth("row"),
        "customers who bought on two days or more": returning.mean(),
        "purchases of an item bought before": again.mean(),
    }
    return pl.DataFrame({"figure": list(shares), "share": list(shares.values())})
