"""Summary statistics of a data set."""

import numpy as np
import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.sales import Sales
from recfw.data.wording import wording_of
from recfw.keywords import check_keywords

QUANTILES = {"least": 0, "10%": 0.1, "median": 0.5, "90%": 0.9, "most": 1}
TOP_ITEMS = 10
MAX_PERIODS = 24


@check_keywords()
def profile(data: Dataset) -> dict[str, pl.DataFrame]:
    """Small summary tables by title. Those that the data cannot support are left out.

    Args:
        data: The data set.
    """
    tables = {"Totals": _totals(data), "Activity": _activity(data)}
    for title, column in (("Ratings", "rating"), ("Event types", "event")):
        if column in data.events and data.events[column].n_unique() <= 3 * TOP_ITEMS:
            counts = data.events.group_by(column).len("events").sort(column)
            tables[title] = counts.with_columns(share=pl.col("events") / len(data))
    if "timestamp" in data.events:
        tables["Over time"] = _over_time(data)
    if data.has_items:
        best = data.listable[:TOP_ITEMS]
        names = [column for column in ("item", "title") if column in data.items.table]
        tables["Most popular items"] = data.items.table[best, names].with_columns(
            users=data.popularity[best]
        )
    attributes = [
        {
            "table": f"{side.ids.name}s",
            "attribute": name,
            "filled": side.table[name].count() / len(side),
            "distinct": side.table[name].drop_nulls().n_unique(),
        }
        for side in (data.items, data.users)
        for name in side.attributes
    ]
    return tables | ({"Attributes": pl.DataFrame(attributes)} if attributes else {})


def _totals(data: Dataset) -> pl.DataFrame:
    pairs, head = data.matrix.nnz, np.sort(data.popularity)[::-1][: -(-len(data.active_items) // 5)]
    totals = {
        "user-item pairs": f"{pairs:,}",
        "density": f"{pairs / len(data.active_users) / len(data.active_items):.3%}",
        "events that repeat a pair": f"{1 - pairs / len(data):.1%}",
        "pairs on the top fifth of items": f"{head.sum() / pairs:.1%}",
        "items without events": f"{data.n_items - len(data.active_items):,}",
    }
    totals = totals if data.has_items else {}
    if "session" in data.events:
        totals["sessions"] = f"{data.events['session'].drop_nulls().n_unique():,}"
    totals |= _sales(data) if wording_of(data).is_shop else {}
    return pl.DataFrame({"figure": list(totals), "value": list(totals.values())})


def _sales(data: Dataset) -> dict[str, str]:
    """The orders and the revenue, and what else there is to say about them."""
    sales, has_orders = Sales.of(data).totals(), {"order", "timestamp"} & set(data.events.columns)
    counts = {
        "orders": sales["orders"] * bool(has_orders),
        "orders returned in full": sales["returned_orders"] * bool(has_orders),
        "returns without a purchase": sales["orphan_returns"],
    }
    money = {
        "revenue": sales["revenue"],
        "of which fees": sales["fees"],
        "sold, before returns": sales["returned"] and sales["sold"],
        "returned": sales["returned"],
        "guests' orders add": sales["guests"],
        "revenue with guests": sales["guests"] and sales["revenue"] + sales["guests"],
    }
    return {name: f"{count:,}" for name, count in counts.items() if count} | {
        name: f"{amount:,.2f}"
        for name, amount in money.items()
        if wording_of(data).has_money and (amount or name == "revenue")
    }


def _activity(data: Dataset) -> pl.DataFrame:
    rows = []
    for side, codes in [("user", data.user), ("item", data.item)][: 1 + data.has_items]:
        counts = np.bincount(codes)
        quantiles = np.quantile(counts[counts > 0], list(QUANTILES.values()), method="nearest")
        rows.append({"events per": side, **dict(zip(QUANTILES, quantiles.tolist(), strict=True))})
    return pl.DataFrame(rows)


def _over_time(data: Dataset) -> pl.DataFrame:
    spans = (("1d", 1), ("1w", 7), ("1mo", 31), ("1q", 92))
    every = next((name for name, length in spans if data.days / length <= MAX_PERIODS), "1y")
    return by_period(data, data.events, every, events=pl.len(), users=pl.col("user").n_unique())


def by_period(data: Dataset, rows: pl.DataFrame, every: str, **sums: pl.Expr) -> pl.DataFrame:
    """Sums for every period that the data covers, with zeros for the empty ones.

    Args:
        data: The data set, whose first and last day count.
        rows: A frame with a `timestamp`.
        every: The length of a period, such as "1w" or "1mo".
        **sums: The aggregations, by name.

    Returns:
        Each period's first day as `from`, the sums, the `days` of it that the data covers, and
        whether that makes it `partial`.
    """
    ends = data.end - np.timedelta64(round(data.days * 86_400e6), "us"), data.end
    first, last = (pl.lit(end.astype("datetime64[D]").item()) for end in ends)
    start = pl.col("from")
    found = rows.group_by(pl.col("timestamp").dt.truncate(every).dt.date().alias("from")).agg(
        **sums
    )
    latest = pl.max_horizontal(last, start.max())  # a refund may come after the last sale
    table = found.select(pl.date_range(first.dt.truncate(every), latest, every).alias("from"))
    table = table.join(found, "from", "full", coalesce=True).fill_null(0).sort(start)
    following = start.dt.offset_by(every)
    covered = pl.min_horizontal(following, last.dt.offset_by("1d")) - pl.max_horizontal(
        start, first
    )
    return table.with_columns(
        days=covered.dt.total_days().clip(0), partial=covered < following - start
    )
