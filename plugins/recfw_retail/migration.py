"""How customers move between segments from one period to the next."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from recfw import Array, Dataset
from recfw_retail.assignment import NOT_YET

PERIODS = {"month": "1mo", "quarter": "1q"}
MAX_STEPS = 12  # the latest ones


def period_ends(data: Dataset, period: str) -> Array:
    """The moments at which the latest whole periods end."""
    times = data.population.times
    assert times is not None
    first, last = pl.lit(times[0]).dt.truncate(PERIODS[period]), pl.lit(data.end)
    # A period that the data ends within a day of counts as whole.
    starts = pl.select(pl.datetime_range(first, last.dt.offset_by("1d"), PERIODS[period]))
    return starts.to_series().to_numpy()[1:][-MAX_STEPS - 1 :]


def moves(labels_at: Callable[[np.datetime64], Array], ends: Array) -> pl.DataFrame:
    """Counts of customers by `from` and `to` label, for the `start` and `end` of each period."""
    days = (ends.astype("M8[D]") - np.timedelta64(1, "D")).tolist()
    steps = [
        pl.DataFrame({"from": before, "to": after})
        .filter(pl.col("from") != NOT_YET)
        .group_by("from", "to")
        .len("customers")
        .with_columns(start=start, end=end)
        for (before, start), (after, end) in pairwise(zip(map(labels_at, ends), days, strict=True))
    ]
    return pl.concat(steps) if steps else pl.DataFrame()


def joined(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The `moves` of all blocks."""
    if (counts := pl.concat(parts)).is_empty():
        return counts
    totals = counts.group_by("from", "to", "start", "end").agg(pl.sum("customers"))
    return totals.sort("end", "from", "to")


def matrix(counts: pl.DataFrame, names: dict[int, str]) -> pl.DataFrame:
    """Entry (i, j) is the share of segment i's customers who are in j one period later.

    A customer has one of the `moves` in every period.
    """
    counts = counts.group_by("from", "to").agg(pl.sum("customers"))
    present = [label for label in names if label in counts["from"] or label in counts["to"]]
    rows = []
    for label in present:
        moved = dict(counts.filter(pl.col("from") == label).select("to", "customers").iter_rows())
        if total := sum(moved.values()):
            shares = {names[other]: moved.get(other, 0) / total for other in present}
            rows.append({"from": names[label], "moves": total, **shares})
    return pl.DataFrame(rows)


def directions(counts: pl.DataFrame, ranks: dict[int, float]) -> dict[str, float]:
    """The shares of moves that stay, rise to a lower rank, or slide.

    Clusters rank by their days since a purchase. Spend would mislead: it only ever grows, also in
    those who lapse.
    """
    before, after = (pl.col(end).replace_strict(ranks, default=np.inf) for end in ("from", "to"))
    ways = {"stay": pl.col("from") == pl.col("to"), "rise": after < before, "slide": after > before}
    share = pl.col("customers") / pl.col("customers").sum()
    return counts.select(share.filter(test).sum().alias(way) for way, test in ways.items()).row(
        0, named=True
    )
