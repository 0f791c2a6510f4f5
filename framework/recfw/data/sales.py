"""Orders, spend and revenue, net of returns. Every table that shows one takes it from here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.data.events import COLUMNS
from recfw.data.wording import wording_of

user, time, spend = pl.col("user"), pl.col("timestamp"), pl.col("spend")
PAIR, CENT = ("user", "item"), 0.01

# Not an attribute of the data set, which would keep its sales alive and take them to workers.
_in_use: WeakValueDictionary[Dataset, Sales] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Sales:
    """A data set's purchases and returns. In a log without purchases, each event counts as one.

    Revenue is what known customers paid, fees included, less each refund on its own date. Guests'
    orders are counted beside it. A return undoes the customer's latest earlier purchases of that
    item, and an order of which nothing is left is no order.

    Attributes:
        data: The data set.
        lines: The purchases, with `user`, `item`, `timestamp`, `order` (a number), `spend`, and
            the `quantity` and the `value` that were not returned.
        refunds: The returns, with `id`, `user` and `item` (-1 for one without events), `timestamp`,
            a negative `spend`, and `is_orphan` if no purchase in the data matches.
        guests: The guests' lines, with `timestamp` and `spend`.
    """

    data: Dataset
    lines: pl.DataFrame
    refunds: pl.DataFrame
    guests: pl.DataFrame

    @classmethod
    def of(cls, data: Dataset) -> Sales:
        """The sales of a data set.

        Args:
            data: The data set.
        """
        # Whoever holds the result spares all others the work, and it is freed with the last.
        if (sales := _in_use.get(data)) is None:
            sales = _in_use[data] = cls._compute(data)
        return sales

    @classmethod
    def _compute(cls, data: Dataset) -> Sales:
        events, has_money = _completed(data.events), wording_of(data).has_money
        events = events.with_columns(spend=data.spend if has_money else pl.col("quantity"))
        events = events.filter(data.bought) if data.has_purchases else events
        # Without an order number, the lines of one moment are one order.
        order = (
            pl.when(pl.col("order").is_null()).then(time.hash()).otherwise(pl.col("order").hash())
        )
        lines = events.select(*PAIR, time, "quantity", spend, order=order ^ user.cast(pl.UInt64))
        refunds, quantity = _completed(data.refunds()), pl.col("quantity")
        if has_money and not (data.has_items and "quantity" in data.events):
            sold, back = spend.clip(CENT), spend  # then a refund may be a part of a line's amount
        else:  # a line with a negative price is a discount, and takes nothing back
            sold, back = quantity, -quantity.abs() * (pl.col("price").fill_null(0) >= 0)
        refunds = refunds.select(
            time,
            spend=spend if has_money else back,
            id=user,
            user=data.users.index(refunds["user"]),
            item=data.items.index(refunds["item"]),
            quantity=back,
        )
        kept, is_orphan = _match(lines.with_columns(quantity=sold), refunds)
        share = pl.lit(pl.Series(kept)) / sold
        lines = lines.with_columns(quantity=quantity * share, value=spend * share)
        refunds = refunds.drop("quantity").with_columns(is_orphan=is_orphan)
        return cls(data, lines, refunds, _completed(data.guest_lines()).select(time, spend))

    def by_block[R](self, function: Callable[[Sales], R]) -> list[R]:
        """The function's result for the sales of each block of the data's `population`.

        Args:
            function: As for `Partitions.results`.
        """
        if not self.data.is_sample:
            return [function(self)]
        return list(self.data.blocks.results(lambda block: function(Sales.of(block))))

    @cached_property
    def orders(self) -> pl.DataFrame:
        """The orders in time order, with `user`, `timestamp`, and the `lines`, `quantity` and
        `value` that were kept. It has those that were returned whole too, with no lines."""
        kept = (pl.col("quantity") > 0).sum().alias("lines"), pl.sum("quantity", "value")
        orders = self.lines.group_by("order").agg(user.first(), time.min(), *kept)
        return orders.sort(time, user, "value").drop("order")

    @cached_property
    def customers(self) -> pl.DataFrame:
        """Everyone with a purchase or a return, by id: `user`, `orders`, purchase `days`, `spend`,
        and the times of the `first` and the `last` order. The spend adds up to the revenue."""
        ids = self.data.users.ids
        stands = self.orders.filter(pl.col("lines") > 0).group_by(user)
        counts = stands.agg(
            orders=pl.len(), days=time.dt.date().n_unique(), first=time.min(), last=time.max()
        )
        sold = _sums(self.lines, "user")
        money = [sold.with_columns(ids[sold["user"]]), self.refunds.select(spend, user="id")]
        table = _sums(pl.concat(money, how="diagonal"), "user")
        table = table.join(counts.with_columns(ids[counts["user"]]), "user", "left")
        table = table.with_columns(pl.col("orders", "days").fill_null(0))
        return table.select(user, "orders", "days", spend, "first", "last").sort(user)

    @cached_property
    def item_revenue(self) -> Array:
        """Each item's revenue, by its index."""
        parts = self.lines, self.refunds.filter(pl.col("item") >= 0)
        return sum(np.bincount(p["item"], p["spend"], self.data.n_items) for p in parts)  # type: ignore[return-value]

    @cached_property
    def hours(self) -> pl.DataFrame:
        """For each hour with any: its `timestamp`, `orders`, kept `lines`, `revenue`, `guests`'
        revenue, and `newcomers`, who first ordered then."""
        stands = self.orders.filter(pl.col("lines") > 0)
        parts = [
            stands.select(time, "lines", orders=1, newcomers=user.is_first_distinct()),
            self.lines.select(time, revenue=spend),
            self.refunds.select(time, revenue=spend),
            self.guests.select(time, guests=spend),
        ]
        sums = [
            part.group_by(time.dt.truncate("1h")).agg(pl.exclude("timestamp").sum())
            for part in parts
        ]
        return pl.concat(sums, how="diagonal").group_by(time).sum().sort(time)

    def totals(self) -> dict[str, float]:
        """The `revenue`, which is `sold` less `returned`; the `fees` within it; what `guests` add;
        and the counts of `orders`, of `returned_orders` and of `orphan_returns`."""
        sold, returned = float(self.lines["spend"].sum()), abs(float(self.refunds["spend"].sum()))
        stands = int((self.orders["lines"] > 0).sum())
        return {
            "revenue": round(sold - returned, 6) + 0.0,
            "sold": sold,
            "returned": returned,
            "fees": float(self.item_revenue[self.data.fees].sum()),
            "guests": float(self.guests["spend"].sum()),
            "orders": stands,
            "returned_orders": len(self.orders) - stands,
            "orphan_returns": int(self.refunds["is_orphan"].sum()),
        }


def _completed(rows: pl.DataFrame) -> pl.DataFrame:
    """With the columns that a log may lack."""
    names = *PAIR, "timestamp", "order", "quantity", "price"
    rows = rows.with_columns(pl.lit(None, COLUMNS[n]).alias(n) for n in names if n not in rows)
    return rows.with_columns(pl.col("quantity").fill_null(1))


def _sums(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    # Rounded, since threads add up in any order.
    return rows.group_by(key).agg(spend.sum().round(6))


def _match(lines: pl.DataFrame, refunds: pl.DataFrame) -> tuple[Array, Array]:
    """The quantity that is kept of each line, and whether each return finds nothing to undo.

    What a customer holds of an item rises and falls, and never below zero. Of a purchase, they
    keep what the lowest later holding has above the holding before it.
    """
    kept, is_orphan = lines["quantity"].to_numpy(writable=True), np.zeros(len(refunds), bool)
    if refunds.is_empty():
        return kept, is_orphan
    quantity, held = pl.col("quantity"), pl.col("held")
    bought, back = (t.select(*PAIR, time, quantity).with_row_index() for t in (lines, refunds))
    moves = pl.concat([bought.join(back, PAIR, "semi"), back]).sort(time, quantity <= 0, "index")
    total = quantity.cum_sum()
    moves = moves.with_columns(held=(total - total.cum_min().clip(upper_bound=0)).over(PAIR))
    before = held.shift(fill_value=0)
    moves = moves.with_columns(
        left=(held.cum_min(reverse=True) - before).over(PAIR).round(6).clip(0, quantity.abs()),
        is_orphan=(before.over(PAIR) < 1e-6) & (quantity < 0),
    )
    bought, back = moves.filter(quantity > 0), moves.filter(quantity <= 0)
    kept[bought["index"]], is_orphan[back["index"]] = bought["left"], back["is_orphan"]
    return kept, is_orphan
