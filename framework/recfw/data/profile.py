"""Summary statistics of a data set."""

import numpy as np
import polars as pl

from recfw.data.dataset import Dataset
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
    for column in (name for name in ("order", "session") if name in data.events):
        totals[f"{column}s"] = f"{data.events[column].drop_nulls().n_unique():,}"
    if "price" in data.events:
        totals |= {name: f"{amount:,.2f}" for name, amount in _money(data).items()}
    return pl.DataFrame({"figure": list(totals), "value": list(totals.values())})


def _money(data: Dataset) -> dict[str, float]:
    """Revenue before returns, the parts of it that no list or customer shows, and the returns."""
    guests = data.guest_lines()
    sold = guests.filter(pl.col("spend") > 0)
    fees = sold.filter(pl.col("item").is_in(data.items.ids[data.fees].implode()))["spend"].sum()
    parts = {
        "of which guests' orders": sold["spend"].sum(),
        "of which fees": data.spend[np.isin(data.item, data.fees)].sum() + fees,
    }
    returned = float(
        pl.concat([guests["spend"].clip(upper_bound=0), data.refunds()["spend"]]).sum()
    )
    return {
        "revenue": data.spend.sum() + sold["spend"].sum(),
        **{name: amount for name, amount in parts.items() if amount},
        "returned": abs(returned),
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
    periods = data.events.group_by(pl.col("timestamp").dt.truncate(every).dt.date().alias("from"))
    return periods.agg(events=pl.len(), users=pl.col("user").n_unique()).sort("from")
