"""What is known about each customer at a moment, as numbers with readable names."""

from typing import Any

import numpy as np
import polars as pl

from recfw import Dataset, Queries
from recfw.toolkit import (
    Features,
    event_kind,
    pair_matrix,
    randomized_svd,
    times_dense,
    unit_rows,
    visit_starts,
)
from recfw_retail.categories import categories_of
from recfw_retail.customers import describe, purchases

SHARES = 8  # categories, and brands, whose share of a customer's purchases is a feature
USER_FEATURES = 24
SVD_RANK = 8  # directions in what customers buy: seasonal goods and staples keep different people
EVENT_KINDS = ("view", "favorite", "cart")


def duration(days: float) -> np.timedelta64:
    return np.timedelta64(int(days * 86_400e6), "us")


def feature_spec(data: Dataset, horizon: float, seed: int) -> dict[str, Any]:
    """What `features_of` needs from the training data. None of it depends on the test labels."""
    past = data.before(data.end - duration(horizon))
    groups = {"": categories_of(data)}
    if "brand" in data.items.table:
        groups["brand "] = data.items.table["brand"].cast(pl.String).fill_null("unknown")
    shares: dict[str, Any] = {}
    for prefix, names in groups.items():
        common = names.alias("name").value_counts().sort("count", "name", descending=True)["name"]
        if len(common) > 1:
            shares |= {
                f"share: {prefix}{name}": (names == name).to_numpy() for name in common[:SHARES]
            }
    users = Features.fit(data.users.table)
    counts = np.bincount(users.encode(data.users.table).indices, minlength=len(users.names))
    return {
        "has_purchases": data.has_purchases,
        "refunds": data.refunds().select("user", "timestamp", "spend"),
        "shares": shares,
        "components": randomized_svd(unit_rows(past.seen), SVD_RANK, 2, seed)[1],
        "users": users,
        "user columns": np.argsort(-counts, kind="stable")[:USER_FEATURES],
    }


def features_of(queries: Queries, spec: dict[str, Any], horizon: float) -> pl.DataFrame:
    """Every figure is zero or more. Windows and half-lives follow the horizon."""
    lines = purchases(queries, spec["has_purchases"])
    facts = describe(queries, lines, spec["refunds"])
    age, spend = pl.col("age"), pl.col("spend")
    days = lines.group_by("row", pl.col("timestamp").dt.date()).agg(age.min(), spend.sum())
    windows = {round(horizon * share) or 1 for share in (1 / 3, 1)}
    gaps = age.sort().diff()
    rhythm = days.group_by("row").agg(
        *(
            (age <= window).sum().alias(f"purchase days in the last {window} days")
            for window in sorted(windows)
        ),
        (0.5 ** (age / horizon)).sum().alias("recent purchase days"),
        (0.5 ** (age / horizon) * spend).sum().alias("recent spend"),
        gaps.mean().alias("days between purchases"),
        gaps.max().alias("longest pause in days"),
        ((age // (horizon / 3)).n_unique() / (age.max() // (horizon / 3) + 1)).alias(
            "share of periods active"
        ),
    )
    range_ = lines.group_by("row").agg(
        pl.col("item").n_unique().alias("different items"),
        (1 - pl.col("item").n_unique() / pl.len()).alias("share of repeat items"),
        (spend / pl.col("quantity")).mean().alias("mean price"),
        pl.col("quantity").mean().alias("mean quantity"),
    )
    table = facts.select(
        pl.col("recency").alias("days since the last purchase"),
        pl.col("tenure").alias("days since the first purchase"),
        pl.col("days").alias("purchase days"),
        "orders",
        "spend",
        pl.col("basket").alias("items per order"),
        pl.col("weekend").alias("weekend share"),
        (pl.col("days") * horizon / (pl.col("tenure") + horizon)).alias("purchase days per period"),
        (pl.col("recency") * pl.col("days") / (pl.col("tenure") + 1)).alias("overdue factor"),
        row=pl.int_range(pl.len(), dtype=pl.Int32),
    )
    for part in (rhythm, range_, _visits(queries)):
        table = table.join(part, "row", "left", maintain_order="left")
    bought = pair_matrix(
        lines["row"].to_numpy(), lines["item"].to_numpy(), np.ones(len(lines)), queries.shape
    )
    shares = {
        name: bought @ members / bought.sum(axis=1).clip(1)
        for name, members in spec["shares"].items()
    }
    components = np.expm1(1 + times_dense(unit_rows(queries.seen), spec["components"]))
    shares |= {f"taste {number}": component for number, component in enumerate(components.T)}
    columns = spec["user columns"]
    users = spec["users"].encode(queries.attributes)[:, columns].toarray()
    labels = {
        f"is: {spec['users'].names[column]}": users[:, at] for at, column in enumerate(columns)
    }
    return (
        table.drop("row").with_columns(**shares, **labels).cast(pl.Float32).fill_nan(0).fill_null(0)
    )


def _visits(queries: Queries) -> pl.DataFrame:
    events = pl.DataFrame(
        {"row": queries.row, "age": queries.age, "visit": np.cumsum(visit_starts(queries))}
    )
    counts = []
    if "event" in queries.events:
        names = queries.events["event"]
        kinds = {name: event_kind(name) for name in names.drop_nulls().unique()}
        events = events.with_columns(
            kind=names.replace_strict(kinds, default=None, return_dtype=pl.String)
        )
        counts = [(pl.col("kind") == kind).sum().alias(f"{kind} events") for kind in EVENT_KINDS]
    visits = pl.col("visit").n_unique()
    return events.group_by("row").agg(
        pl.col("age").min().alias("days since the last visit"),
        visits.alias("visits"),
        (pl.len() / visits).alias("events per visit"),
        (pl.col("visit").is_unique().sum() / visits).alias("bounce rate"),
        *counts,
    )
