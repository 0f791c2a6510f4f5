"""How customers move between segments from one period to the next."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from recfw import Array, Dataset, Queries, Segmenter
from recfw_retail.customers import buyers_of

PERIODS = {"month": "1mo", "quarter": "1q"}
NOT_YET = -2  # the label of someone whose first purchase is still to come


def snapshot(
    data: Dataset, segmenter: Segmenter, moment: np.datetime64, memory: float | None
) -> Array:
    """Every user's segment just before a moment, by the one fitted segmenter, so labels line up."""
    past = data.before(moment)
    labels = np.full(data.n_users, NOT_YET)
    buyers = buyers_of(past, data.has_purchases)
    labels[buyers] = -1
    past = recent_events(past, moment, memory)

    def assign(queries: Queries) -> Array:
        then = np.full(len(queries), moment)
        return segmenter.assign(replace(queries, user=np.full_like(queries.user, -1), as_of=then))

    if len(users := np.intersect1d(buyers, past.active_users, assume_unique=True)):
        labels[users] = past.map_users(assign, users)
    return labels


def recent_events(data: Dataset, moment: np.datetime64, memory: float | None) -> Dataset:
    if memory is None:
        return data
    return data.take(data.timestamp >= moment - np.timedelta64(round(memory * 86_400), "s"))


def moves(data: Dataset, segmenter: Segmenter, period: str, memory: float | None) -> pl.DataFrame:
    """Counts of customers by `from` and `to` label, over all pairs of whole consecutive periods."""
    first, last = data.events["timestamp"].gather([0, -1])
    start = pl.lit(first).dt.truncate(PERIODS[period])
    # A period that the data ends within a day of counts as whole.
    ends = pl.select(pl.datetime_range(start, pl.lit(last).dt.offset_by("1d"), PERIODS[period]))
    snapshots = [snapshot(data, segmenter, end, memory) for end in ends.to_series().to_numpy()[1:]]
    steps = [pl.DataFrame({"from": before, "to": after}) for before, after in pairwise(snapshots)]
    steps.append(pl.DataFrame(schema={"from": pl.Int64, "to": pl.Int64}))
    return (
        pl.concat(steps).filter(pl.col("from") != NOT_YET).group_by("from", "to").len("customers")
    )


def matrix(counts: pl.DataFrame, names: dict[int, str]) -> pl.DataFrame:
    """Entry (i, j) is the share of segment i's customers who are in j one period later."""
    present = [label for label in names if label in counts["from"] or label in counts["to"]]
    rows = []
    for label in present:
        moved = dict(counts.filter(pl.col("from") == label).select("to", "customers").iter_rows())
        if total := sum(moved.values()):
            shares = {names[other]: moved.get(other, 0) / total for other in present}
            rows.append({"from": names[label], "customers": total, **shares})
    return pl.DataFrame(rows)


def directions(counts: pl.DataFrame, recency: dict[int, float]) -> dict[str, float]:
    """The shares of moves that stay, rise or slide, by the segments' days since a purchase.

    Spend would mislead: it only ever grows, also in those who lapse.
    """
    before, after = (pl.col(end).replace_strict(recency, default=np.inf) for end in ("from", "to"))
    ways = {"stay": pl.col("from") == pl.col("to"), "rise": after < before, "slide": after > before}
    share = pl.col("customers") / pl.col("customers").sum()
    return counts.select(share.filter(test).sum().alias(way) for way, test in ways.items()).row(
        0, named=True
    )
