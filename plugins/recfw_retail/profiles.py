"""The tables of customers and of their segments."""

from typing import cast

import numpy as np
import polars as pl

from recfw import Array, Dataset, Product, Sparse
from recfw.toolkit import (
    Sales,
    Wording,
    distinctive_items,
    pair_matrix,
    titles_of,
    wording_of,
)
from recfw_customers.lifecycle import RETURNED
from recfw_retail.assignment import Assignment
from recfw_retail.categories import OTHER, memberships
from recfw_retail.summary import SEASON, Summary

NEVER_BOUGHT, RETURNS_ONLY = "never bought", "returns only"
SEASONAL_DAYS = 270  # between two orders of one season, they are in different years

time, segment, spend = pl.col("timestamp"), pl.col("segment"), pl.col("spend")


def customer_facts(sales: Sales, labels: Array) -> pl.DataFrame:
    """A row for each customer with a purchase, with their `index` and `label`."""
    data, lines = sales.data, pl.col("lines")
    index = data.users.index(sales.customers["user"])
    table = sales.customers.with_columns(index=index, label=labels[index])
    table = table.filter(np.isin(index, sales.orders["user"].to_numpy()))
    if "timestamp" not in data.events:
        return table.select("user", "index", "label", "orders", spend)
    habits = (
        sales.orders.filter(lines > 0)
        .group_by(index="user")
        .agg(
            basket=lines.mean(),
            weekend=(time.dt.weekday() > 5).mean(),
            peak_hour=time.dt.hour().mode().min(),
            seasonal=(SEASON.min() == SEASON.max())
            & ((time.max() - time.min()).dt.total_days() > SEASONAL_DAYS),
        )
    )
    ages = {
        name: ((pl.lit(data.end) - pl.col(moment)) / pl.duration(days=1)).clip(0)
        for name, moment in (("recency", "last"), ("tenure", "first"))
    }
    table = table.with_columns(**ages).select(
        "user", "index", "label", *ages, "orders", "days", spend
    )
    return table.join(habits, "index", "left", maintain_order="left")


def with_segments(customers: pl.DataFrame, assignment: Assignment) -> pl.DataFrame:
    named = pl.col("label").replace_strict(assignment.names)
    name = pl.when(pl.col("orders") > 0).then(named).otherwise(pl.lit(RETURNED))
    order = pl.Enum([*assignment.names.values(), RETURNED])
    return customers.select("user", name.cast(order).alias("segment"), pl.exclude("user", "label"))


def customer_file(sales: Sales, customers: pl.DataFrame) -> pl.DataFrame:
    """The file: the customers, those who only returned something, and the visitors."""
    data = sales.data
    shown = customers.drop("index", "seasonal", strict=False).cast({"segment": pl.String})
    returners = sales.customers.join(shown, "user", "anti").select("user", spend)
    visitors = data.users.ids[data.active_users].to_frame().join(sales.customers, "user", "anti")
    others = (
        part.with_columns(segment=pl.lit(name))
        for part, name in ((returners, RETURNS_ONLY), (visitors, NEVER_BOUGHT))
    )
    table = pl.concat([shown, *others], how="diagonal").with_columns(pl.col(pl.Float64).round(2))
    return (
        table
        if "timestamp" in data.events or wording_of(data).has_money
        else table["user", "segment"]
    )


def item_counts(data: Dataset, customers: pl.DataFrame) -> Sparse:
    """Segments, in the order of their column's type, by items: the customers who have had it."""
    shape = len(cast(pl.Enum, customers.schema["segment"]).categories), data.n_users
    rows, users = customers["segment"].to_physical().to_numpy(), customers["index"].to_numpy()
    members = pair_matrix(rows.astype(np.int32), users, np.ones(len(users)), shape)
    return Sparse(Product(members, data.seen).toarray(), dtype=float)


def share_column(words: Wording) -> str:
    """The column of `sizes` that has a segment's share of the revenue, or else of the events."""
    return "revenue share" if words.has_money else f"share of {words.act}s"


def sizes(
    sales: Summary, customers: pl.DataFrame, counts: Array, assignment: Assignment
) -> pl.DataFrame:
    """The revenue adds up to the shop's, with a row for the returns of those who bought nothing."""
    data, words, revenue = sales.data, wording_of(sales.data), sales.totals["revenue"]
    table = customers.group_by(segment).agg(customers=pl.len(), revenue=spend.sum()).sort(segment)
    typical = [
        "; ".join(titles_of(data, distinctive_items(data, counts[number])))
        for number in table["segment"].to_physical()
    ]
    table = table.cast({"segment": pl.String}).with_columns(pl.Series("typical items", typical))
    if words.has_money and abs(rest := revenue - float(table["revenue"].sum())) >= 0.005:
        table = pl.concat(
            [table, pl.DataFrame({"segment": RETURNS_ONLY, "revenue": rest})], how="diagonal"
        )
    share = (pl.col("revenue") / (revenue if revenue > 0 else np.nan)).round(4).fill_nan(None)
    columns = [segment, pl.col("customers"), (pl.col("customers") / len(customers)).alias("share")]
    columns += [pl.col("revenue").round(2)] * words.has_money
    columns += [share.alias(share_column(words))]
    for name, texts in (("who they are", assignment.meanings), ("what to do", assignment.advice)):
        columns += (
            [segment.replace_strict(texts, default="").alias(name)] if any(texts.values()) else []
        )
    return table.select(*columns, *["typical items"] * data.has_items)


def profiles(data: Dataset, customers: pl.DataFrame, counts: Array) -> pl.DataFrame:
    words = wording_of(data)
    medians = (
        ["orders", *["spend"] * words.has_money, *["basket"] * data.has_items]
        if words.is_shop
        else ["days"]
    )
    table = (
        customers.filter(pl.col("orders") > 0)
        .group_by(segment)
        .agg(
            pl.col("recency", "tenure", *medians).median().round(1),
            pl.col("peak_hour").mode().min().alias("peak hour"),
            pl.col("weekend").mean().round(2).alias("weekend share"),
        )
    )
    table = table if data.events["timestamp"].dt.hour().n_unique() > 1 else table.drop("peak hour")
    table = table.sort(segment)
    favorites = _favorites(data, counts[table["segment"].to_physical().to_numpy()])
    table = table.cast({"segment": pl.String})
    return table.with_columns(pl.Series("top category", favorites)) if favorites else table


def _favorites(data: Dataset, by_item: Array) -> list[str]:
    """The category that stands out: the largest in every segment would be the same one."""
    members, names = memberships(data)
    if not len(by_item) or not len(named := np.flatnonzero(names != OTHER)):
        return []
    counts = (by_item @ members)[:, named]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    excess = shares - 0.9 * counts.sum(axis=0) / max(counts.sum(), 1)
    return names[named[excess.argmax(axis=1)]].to_list()
