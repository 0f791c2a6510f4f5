"""What each customer's purchases say about them, as of the time of the query."""

import numpy as np
import polars as pl

from recfw import Array, Dataset, Queries

NEVER_BOUGHT = "never bought"


def buyers_of(data: Dataset, paying: bool) -> Array:
    """The users with a purchase. Visitors are not customers, and cannot be lost as such."""
    return np.unique(data.user[data.bought]) if paying else data.active_users


def purchases(queries: Queries, paying: bool) -> pl.DataFrame:
    """One row per purchase. In a log where nobody is `paying`, every event counts as one."""
    events = queries.events.with_columns(row=queries.row, age=queries.age, spend=queries.spend)
    if "order" not in events:
        events = events.with_columns(order=pl.lit(None, pl.String))
    if "quantity" not in events:
        events = events.with_columns(quantity=pl.lit(1.0))
    events = events.filter(queries.bought) if paying else events.with_columns(spend=pl.lit(1.0))
    # Without an order number, the lines of one moment are one order.
    order = (
        pl.when(pl.col("order").is_null())
        .then(pl.col("timestamp").hash())
        .otherwise(pl.col("order").hash())
    )
    return events.select(
        "row", "item", "timestamp", "age", "spend", pl.col("quantity").fill_null(1), order=order
    )


def describe(queries: Queries, lines: pl.DataFrame, refunds: pl.DataFrame) -> pl.DataFrame:
    """A row for each query. Someone who never bought has the recency of their first visit."""
    time = pl.col("timestamp")
    facts = lines.group_by("row").agg(
        recency=pl.col("age").min(),
        tenure=pl.col("age").max(),
        orders=pl.col("order").n_unique(),
        days=time.dt.date().n_unique(),
        spend=pl.col("spend").sum(),
        basket=pl.len() / pl.col("order").n_unique(),
        peak_hour=time.dt.hour().mode().min(),
        weekend=(time.dt.weekday() > 5).mean(),
    )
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
