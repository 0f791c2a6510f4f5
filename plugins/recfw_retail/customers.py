"""Features of a query's purchases, for models. Figures to show come from `Sales`."""

import numpy as np
import polars as pl

from recfw import Array, Dataset, Queries


def buyers_of(data: Dataset, has_purchases: bool) -> Array:
    """The users with a purchase. Visitors are not customers, and cannot be lost as such."""
    return (
        np.flatnonzero(np.bincount(data.user[data.bought])) if has_purchases else data.active_users
    )


def purchases(queries: Queries, has_purchases: bool) -> pl.DataFrame:
    """One row per purchase. Unless the log `has_purchases`, every event counts as one.

    `opens_order` and `opens_day` mark the first line of each of a customer's orders and days.
    """
    events = queries.events.with_columns(row=queries.row, age=queries.age, spend=queries.spend)
    if "order" not in events:
        events = events.with_columns(order=pl.lit(None, pl.String))
    if "quantity" not in events:
        events = events.with_columns(quantity=pl.lit(1.0))
    events = (
        events.filter(queries.bought) if has_purchases else events.with_columns(spend=pl.lit(1.0))
    )
    # Without an order number, the lines of one moment are one order.
    order = (
        pl.when(pl.col("order").is_null())
        .then(pl.col("timestamp").hash())
        .otherwise(pl.col("order").hash())
    )
    row, day = pl.col("row"), pl.col("timestamp").dt.date()
    return events.select(
        *("row", "item", "timestamp", "age", "spend"),
        pl.col("quantity").fill_null(1),
        opens_order=(order ^ row.cast(pl.UInt64)).is_first_distinct(),
        opens_day=day.ne_missing(day.shift()) | row.ne_missing(row.shift()),
    )


def describe(queries: Queries, lines: pl.DataFrame, refunds: pl.DataFrame) -> pl.DataFrame:
    """A row for each query. Someone who never bought has the recency of their first visit."""
    time = pl.col("timestamp")
    facts = (
        lines.with_columns(weekend=time.dt.weekday() > 5)
        .group_by("row")
        .agg(
            recency=pl.col("age").min(),
            tenure=pl.col("age").max(),
            orders=pl.col("opens_order").sum(),
            days=pl.col("opens_day").sum(),
            spend=pl.col("spend").sum(),
            basket=pl.len() / pl.col("opens_order").sum(),
            weekend=pl.col("weekend").mean(),
        )
    )
    hours = 24 * lines["row"].to_numpy() + lines["timestamp"].dt.hour().to_numpy()
    peaks = np.bincount(hours, minlength=24 * len(queries)).reshape(-1, 24).argmax(axis=1)
    facts.insert_column(-1, pl.Series("peak_hour", peaks, pl.Int8).gather(facts["row"]))
    first_visit = np.zeros(len(queries))
    np.maximum.at(first_visit, queries.row, queries.age)
    asked = pl.DataFrame(
        {
            "row": np.arange(len(queries), dtype=np.int32),
            "user": queries.attributes["user"],
            "as_of": queries.as_of,
        }
    )
    refunded = asked.join(refunds, "user").filter(time <= pl.col("as_of"))
    refunded = refunded.group_by("row").agg(refunded=pl.col("spend").sum())
    table = asked.join(facts, "row", "left").join(refunded, "row", "left").sort("row")
    table = table.with_columns(pl.col("recency", "tenure").fill_null(pl.Series(first_visit)))
    table = table.with_columns(pl.exclude("user", "as_of", "peak_hour").fill_null(0))
    net = (pl.col("spend") + pl.col("refunded")).clip(0)
    return table.with_columns(spend=net).drop("row", "as_of", "refunded")
