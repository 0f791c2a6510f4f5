"""Features of each pair of a customer and an item that they have bought, as of any day."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from recfw import Array
from recfw.toolkit import Sales
from recfw_customers.history import day_of

PAIR = "user", "item"
day, gap, age = pl.col("day"), pl.col("gap"), pl.col("age")
HORIZONS = 1, 4, 16, 64  # half-lives, in horizons


@dataclass(frozen=True)
class Purchases:
    """One row for each customer, item and day, in that order, without fees and what was returned.
    `gap` is the days since the pair's purchase before."""

    rows: pl.DataFrame
    today: int

    @classmethod
    def of(cls, sales: Sales) -> Self:
        today = day_of(sales.data.end)
        kept = sales.lines.filter(
            pl.col("quantity") > 0, ~pl.col("item").is_in(sales.data.fees.tolist())
        )
        days = kept.group_by(*PAIR, day=pl.col("timestamp").dt.epoch("d").clip(upper_bound=today))
        rows = days.agg(pl.sum("quantity")).sort(*PAIR, day)
        is_same = (pl.col("user").diff() == 0) & (pl.col("item").diff() == 0)
        return cls(rows.with_columns(gap=pl.when(is_same).then(day.diff())), today)

    def until(self, last: int) -> Purchases:
        return Purchases(self.rows.filter(day <= last), last)

    def of_users(self, users: pl.Series) -> Purchases:
        return Purchases(self.rows.filter(pl.col("user").is_in(users.implode())), self.today)

    def bought_after(self, pairs: pl.DataFrame, after: int, days: int) -> Array:
        later = (
            self.rows.filter(day.is_between(after + 1, after + days))
            .select(*PAIR, bought=True)
            .unique()
        )
        return (
            pairs.join(later, PAIR, "left", maintain_order="left")["bought"]
            .is_not_null()
            .to_numpy()
        )

    def items(self, horizon: int) -> pl.DataFrame:
        """How often and how soon each item is bought again, and how it sells now."""
        recent, earlier = (_recent(horizon * n) for n in (1, 8))
        return self._aged.group_by("item").agg(
            item_repeats=gap.count() / (pl.len() + 3),
            item_gap=gap.median(),
            item_sales=recent,
            item_trend=(8 * recent + 1) / (earlier + 1),
            item_age=age.min(),
        )

    def pairs(self, horizon: int, items: pl.DataFrame) -> pl.DataFrame:
        """`user` and `item`, and then the features."""
        visits = self._aged.group_by("user", age).agg(size=pl.len()).sort("user", age)
        visits = visits.with_columns(back=pl.int_range(pl.len()).over("user"))
        users = visits.group_by("user").agg(
            *(_recent(horizon * n).alias(f"visits_{n}") for n in HORIZONS),
            visits=pl.len(),
            user_age=age.min(),
            user_gap=(age.max() - age.min()) / (pl.len() - 1),
            size=pl.mean("size"),
        )
        rows = self._aged.join(visits.drop("size"), ["user", "age"], maintain_order="left")
        pairs = rows.group_by(PAIR, maintain_order=True).agg(
            *(_recent(horizon * n).alias(f"recent_{n}") for n in HORIZONS),
            times=pl.len(),
            age=age.last(),
            back=pl.last("back"),
            by_visit=(0.8 ** pl.col("back")).sum(),
            since_first=pl.len() / (pl.first("back") + 1),
            gap=gap.median(),
            last_gap=gap.last(),
            stock=pl.last("quantity") / pl.mean("quantity"),
        )
        pairs = pairs.join(users, "user", maintain_order="left").join(
            items, "item", "left", maintain_order="left"
        )
        return pairs.with_columns(
            *(
                (pl.col(f"recent_{n}") / pl.col(f"visits_{n}")).alias(f"share_{n}")
                for n in HORIZONS
            ),
            overdue=(age + horizon / 2) / gap,
            item_overdue=(age + horizon / 2) / pl.col("item_gap"),
            user_overdue=(pl.col("user_age") + horizon / 2) / pl.col("user_gap"),
        )

    @property
    def _aged(self) -> pl.DataFrame:
        return self.rows.with_columns(age=self.today - day)


def _recent(half_life: float) -> pl.Expr:
    return (0.5 ** (age / half_life)).sum()
