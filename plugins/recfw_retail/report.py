"""The report's sections on segments, migration and trends."""

import polars as pl

from recfw import Chart, Dataset, Section
from recfw.toolkit import embed_rows

MAP_POINTS, SHOWN_ROWS = 3_000, 10


def segments_section(
    data: Dataset,
    customers: pl.DataFrame,
    tables: dict[str, pl.DataFrame],
    order: list[str],
    seed: int,
) -> Section:
    """With a map of the customers: by recency and spend, or without times by an SVD."""
    if "recency" in customers:
        x, y = "days since the last purchase", "spend"
        points = customers.select("segment", pl.col("recency").alias(x), pl.col(y).clip(1))
    else:
        x, y = "one taste", "another"
        axes = embed_rows(data.seen[data.active_users], 3, seed)
        points = customers.with_columns(
            pl.Series(x, axes[:, -1]), pl.Series(y, axes[:, axes.shape[1] // 2])
        )
    points = points.sample(min(len(points), MAP_POINTS), seed=seed)
    chart = Chart(
        "points",
        "A map of the customers",
        points,
        x,
        y,
        color="segment",
        labels=order,
        log_y=y == "spend",
    )
    return Section("Segments", [], [chart], tables, position=10)


def migration_section(title: str, matrix: pl.DataFrame, order: list[str], note: str) -> Section:
    flows = matrix.unpivot(index=["from", "customers"], variable_name="to", value_name="share")
    flows = flows.select("from", "to", (pl.col("customers") * pl.col("share")).round())
    chart = Chart(
        "flows",
        title,
        flows.filter(pl.col("customers") > 0),
        "from",
        "to",
        size="customers",
        labels=order,
    )
    return Section("Migration", [note], [chart], {title: matrix}, position=20)


def trends_section(tables: dict[str, pl.DataFrame], has_prices: bool) -> Section:
    """A table of orders over time becomes a chart."""
    y = "revenue" if has_prices else "orders"
    charts = [
        Chart("bars", title, table, table.columns[0], y)
        for title, table in tables.items()
        if "orders" in table
    ]
    others = {
        title: table.head(SHOWN_ROWS) for title, table in tables.items() if "orders" not in table
    }
    return Section("Trends", [], charts, others, position=40)
