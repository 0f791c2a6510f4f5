"""The days on which each customer bought, and what they say as of any day."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from recfw import Array
from recfw.toolkit import Sales

PEERS = 25_000


def day_of(moment: np.datetime64) -> int:
    """Counted from 1970."""
    return int(moment.astype("datetime64[D]").astype(int))


@dataclass(frozen=True, eq=False)
class History:
    """One entry for each customer and day with a purchase, by customer and then by day.

    Days are counted from 1970, and `today` is the last one that has been seen. For one block of a
    larger data set, `peers` are a sample of all customers, and tell what is usual.
    """

    user: Array
    day: Array
    value: Array
    lines: Array
    quantity: Array
    today: int
    peers: History | None = None

    @classmethod
    def of(cls, sales: Sales) -> Self:
        """A customer who returned everything is known by their first order alone."""
        user, stands = pl.col("user"), pl.col("lines") > 0
        orders = sales.orders.filter(stands | (user.is_first_distinct() & ~stands.any().over(user)))
        today = day_of(sales.data.end)
        day = pl.col("timestamp").dt.epoch("d").clip(upper_bound=today).alias("day")
        days = (
            orders.group_by(user, day)
            .agg(pl.col("value", "lines", "quantity").sum())
            .sort(user, "day")
        )
        days = days.with_columns(pl.col("value", "quantity").round(6))
        return cls(**{column.name: column.to_numpy() for column in days}, today=today, peers=None)

    def for_blocks(self, sales: Sales, seed: int) -> Callable[[Sales], History]:
        """A function that gives a block's history, if this is the history of these sales."""
        if not sales.data.is_sample:
            return lambda _: self
        peers = self.sample(PEERS, seed)
        return lambda block: replace(History.of(block), peers=peers)

    def __len__(self) -> int:
        """The number of customers."""
        return len(self.starts)

    def until(self, day: int) -> History:
        """As it stood at the end of an earlier day."""
        peers = None if self.peers is None else self.peers.until(day)
        return replace(self.take(self.day <= day, day), peers=peers)

    def sample(self, most: int, seed: int) -> History:
        """The same for at most this many customers."""
        is_taken = np.random.default_rng(seed).permutation(len(self)) < most
        return self.take(is_taken[self.row], self.today)

    def between(self, users: Array, after: int, through: int) -> tuple[Array, Array]:
        """These users' purchase days and spend in a period."""
        inside, size = (self.day > after) & (self.day <= through), users.max(initial=0) + 1
        user, value = self.user[inside], self.value[inside]
        return np.bincount(user, None, size)[users], np.bincount(user, value, size)[users]

    def sums(self, values: Array) -> Array:
        """Each customer's sum of a value for each entry."""
        return np.bincount(self.row, values, len(self))

    def weights(self, half_life: float) -> Array:
        """For each entry, falling with its age."""
        return np.exp2((self.day - self.today) / half_life)

    @cached_property
    def starts(self) -> Array:
        return np.flatnonzero(np.diff(self.user, prepend=-1))

    @cached_property
    def row(self) -> Array:
        """Each entry's customer, as a position."""
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def users(self) -> Array:
        return self.user[self.starts]

    @cached_property
    def counts(self) -> Array:
        """Each customer's purchase days."""
        return np.diff(self.starts, append=len(self.user))

    @cached_property
    def tenure(self) -> Array:
        """Days since each customer's first purchase."""
        return self.today - self.day[self.starts]

    @cached_property
    def recency(self) -> Array:
        """Days since each customer's last purchase."""
        return self.today - self.day[self.starts + self.counts - 1]

    @property
    def gap(self) -> Array:
        """Each customer's mean days between purchases, or NaN for one purchase."""
        return (self.tenure - self.recency) / np.where(self.counts > 1, self.counts - 1, np.nan)

    @cached_property
    def span(self) -> int:
        """The days that the history covers, apart from its very first customers."""
        if self.peers:
            return self.peers.span
        return int(np.quantile(self.tenure, 0.995, method="higher")) + 1 if len(self) else 0

    def take(self, keep: Array, today: int) -> History:
        """Some of the entries."""
        return History(
            self.user[keep],
            self.day[keep],
            self.value[keep],
            self.lines[keep],
            self.quantity[keep],
            today,
        )
