"""The sums of sales that the tables are made of. Those of several blocks add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from recfw import Array, Dataset, Sparse
from recfw.toolkit import Sales, pair_matrix
from recfw_retail.categories import OTHER, memberships

time = pl.col("timestamp")
SEASON = time.dt.month() % 12 // 3
Sums = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Summary:
    """`data` is the data set, or the sample that stands for it. The rest is of all of it.

    Attributes:
        customers: The `days` and the `spend` of each one with an order.
        hours, item_revenue, totals: As `Sales` has them.
        by_season: Items by seasons: the lines that were kept.
        quantities: Each item's units in those lines.
        category_customers: Each category's number of customers.
        lines: The numbers of kept lines, and of those that repeat an item.
    """

    data: Dataset
    customers: pl.DataFrame
    hours: pl.DataFrame
    item_revenue: Array
    totals: dict[str, float]
    by_season: Array
    quantities: Array
    category_customers: Array
    lines: Array

    @classmethod
    def joined(cls, data: Dataset, parts: Sequence[Sums]) -> Self:
        """From what `sums_of` gave for each block."""
        customers, hours = (
            pl.concat(p.pop(name) for p in parts) for name in ("customers", "hours")
        )
        totals = pl.DataFrame([part.pop("totals") for part in parts]).sum().row(0, named=True)
        sums: Sums = {name: sum(part[name] for part in parts) for name in parts[0]}
        return cls(data, customers, hours.group_by(time).sum().sort(time), totals=totals, **sums)


def sums_of(sales: Sales, members: Sparse | None) -> Sums:
    """`members` has the items of each category, if there are any."""
    data, is_timed = sales.data, "timestamp" in sales.data.events
    kept = sales.lines.select("user", "item", time, "quantity").filter(pl.col("quantity") > 0)
    user, item, quantity = (kept[name].to_numpy() for name in ("user", "item", "quantity"))
    by_season, customers, repeats = np.zeros(4 * data.n_items, np.intp), np.zeros(0, np.intp), 0
    if is_timed and members is not None:
        season = kept.select(SEASON).to_series().to_numpy()
        by_season = np.bincount(4 * item.astype(np.int64) + season, minlength=len(by_season))
        people = pair_matrix(user, item, np.ones(len(item)), data.shape) @ members
        customers = np.bincount(people.indices, minlength=members.shape[1])
    if is_timed and data.has_items:
        first = time.first().over(pl.col("user").cast(pl.Int64) * 2**32 + pl.col("item"))
        repeats = kept.select((time > first).sum()).item()
    return {
        "customers": sales.customers.filter(pl.col("orders") > 0).select("days", "spend"),
        "hours": sales.hours,
        "item_revenue": sales.item_revenue,
        "totals": sales.totals(),
        "by_season": by_season.reshape(-1, 4),
        "quantities": np.bincount(item, quantity, data.n_items),
        "category_customers": customers,
        "lines": np.array([len(kept), repeats]),
    }


def category_members(data: Dataset) -> Sparse | None:
    members, names = memberships(data)
    return members if (names != OTHER).any() else None
