"""The training data: events in time order, with their vocabularies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array, batches, rows_of
from recfw.data.biases import Biases
from recfw.data.by_user import EventsByUser
from recfw.data.event_types import is_of_kinds, is_return
from recfw.data.events import DAY, Events, spend_of
from recfw.data.hashing import hash_tables
from recfw.data.hidden import HiddenItems
from recfw.data.ledger import Ledger
from recfw.data.period import period_of
from recfw.data.popularity import (
    by_popularity,
    decayed_popularity,
    fallback_order,
    has_trends,
    recent_half_life,
)
from recfw.data.queries import Queries
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError
from recfw.runtime.partitions import Partitions

if TYPE_CHECKING:
    from recfw.data.blocks import Blocks

# The rows that are no events and still count. They have the original ids.
SIDE_TABLES = ("returns", "guest_orders", "hidden")

NO_ITEM = "(no item)"  # the one item of a data set whose orders name none


@dataclass(frozen=True)
class GlobalStats:
    """What a block of users takes from all the data, so that its weights and words are the same."""

    period: tuple[np.datetime64, np.datetime64]
    mean_rating: float
    scale: tuple[float, float]
    has_purchases: bool


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Events):
    """Immutable events, oldest first, and in file order where times are equal or absent.

    It has the arrays and matrices of `Events`, with one row per user.

    Attributes:
        events: One row per event. `user` and `item` are indices into the vocabularies.
        users: The user ids and attributes.
        items: The item ids and attributes. The catalog may include items without events.
        returns: Returned goods, with the original ids. They lower spend, and are not events.
        ledger: What became of every row that was read.
        settings: The reading options and filters that later files inherit.
        test_split: For the training part of a split, the splitter or its name, which validation
            then mirrors.
        guest_orders: The purchases and returns without a customer, with the original item ids.
            They count toward revenue and what is bought together.
        hidden: The events that hide an item from a user without being learned, such as dislikes,
            with the original ids.
    """

    events: pl.DataFrame
    users: Vocabulary
    items: Vocabulary
    returns: pl.DataFrame
    ledger: Ledger
    settings: dict[str, Any]
    test_split: Any = None
    guest_orders: pl.DataFrame = field(default_factory=pl.DataFrame)
    hidden: pl.DataFrame = field(default_factory=pl.DataFrame)

    # `as_block` sets these. Any other copy is without them, and so stands for itself alone.
    _stats: GlobalStats | None = field(default=None, init=False)
    _population: Blocks | None = field(default=None, init=False)

    def __len__(self) -> int:
        return len(self.events)

    def __repr__(self) -> str:
        return f"Dataset({len(self):,} events, {self.n_users:,} users, {self.n_items:,} items)"

    @property
    def n_users(self) -> int:
        """The number of users, with or without events."""
        return len(self.users)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @property
    def side_tables(self) -> dict[str, pl.DataFrame]:
        """`returns`, `guest_orders` and `hidden` by name: the rows that are not events."""
        return {name: getattr(self, name) for name in SIDE_TABLES}

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """`events` and the `side_tables`, by name."""
        return {"events": self.events, **self.side_tables}

    @property
    def population(self) -> Dataset | Blocks:
        """The data that this is a sample of, or else itself. A subset of a sample is no sample."""
        return self if self._population is None else self._population

    @property
    def is_sample(self) -> bool:
        """Whether these are only some of the users of data that is too large for memory."""
        return self.population is not self

    @property
    def blocks(self) -> Partitions[Dataset]:
        """The `population` in blocks of users, which share its item indices."""
        return self.population.blocks if self.is_sample else Partitions([self], in_memory=True)

    @property
    def n_active_users(self) -> int:
        """The number of users who have events."""
        return len(self.active_users)

    @cached_property
    def user(self) -> Array:
        """Each event's user index."""
        return self.events["user"].to_numpy()

    @property
    def row(self) -> Array:
        return self.user

    @cached_property
    def active_users(self) -> Array:
        """The users who have events. Within a segment, these are its members."""
        return _present(self.user, self.n_users)

    @cached_property
    def active_items(self) -> Array:
        """The items that have events."""
        return _present(self.item, self.n_items)

    @cached_property
    def popularity(self) -> Array:
        """How many users have an event with each item."""
        return np.bincount(self.matrix.indices, minlength=self.n_items)

    @cached_property
    def popular_first(self) -> Array:
        """The items with the most users first, then by id."""
        return by_popularity(self.popularity)

    @cached_property
    def fees(self) -> Array:
        """The items that are money but not products, such as postage."""
        return fee_items(self.items, self.settings)

    @cached_property
    def listable(self) -> Array:
        """`popular_first` without the fees."""
        return self.popular_first[~np.isin(self.popular_first, self.fees)]

    @cached_property
    def recent_popularity(self) -> Array:
        """Like `popularity`, but a user counts less the longer ago. Ratings record lasting taste,
        so they do not fade."""
        if not has_trends(self):
            return self.popularity
        return decayed_popularity(self, recent_half_life(self.days)).round(4)

    @cached_property
    def fallback(self) -> Array:
        """`listable` in the order of the fallback and of ties in a list: what sells now first."""
        whole = self.population
        return fallback_order(whole.popularity, whole.recent_popularity, self.fees)

    @property
    def has_items(self) -> bool:
        """False for orders that name no items, which suit segments and churn but not lists."""
        return self.n_items != 1 or self.items.ids[0] != NO_ITEM

    @cached_property
    def has_purchases(self) -> bool:
        """False for a log of views and clicks alone."""
        return self._stats.has_purchases if self._stats else bool(self.bought.any())

    @property
    def caseless(self) -> list[str]:
        """The id columns in which letter case means nothing."""
        return [side.ids.name for side in (self.users, self.items) if side.caseless]

    @cached_property
    def biases(self) -> Biases:
        """The global mean rating and the item biases, for baseline estimates."""
        return Biases.fit(self.ratings)

    @cached_property
    def mean_rating(self) -> float:
        if self._stats:
            return self._stats.mean_rating
        rated = self.rating[~np.isnan(self.rating)] if self.has_ratings else np.empty(0)
        return float(rated.mean(dtype=np.float64)) if len(rated) else 0.0

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The lowest and the highest rating."""
        if self._stats:
            return self._stats.scale
        rating = pl.col("rating")
        low, high = self.events.select(low=rating.min(), high=rating.max()).fill_null(0).row(0)
        return low, high

    @property
    def end(self) -> np.datetime64:
        """The data's "today": the time of the last event, or NaT. A few events long after all
        the others do not move it."""
        return self._period[1]

    @property
    def times(self) -> tuple[Any, Any] | None:
        """The first and the last time, if there are any."""
        times = self.events.get_column("timestamp", default=None)
        return None if times is None else (times[0], times[-1])

    @cached_property
    def age(self) -> Array:
        return np.divide(self.end - self.timestamp, DAY).clip(0)

    @property
    def days(self) -> float:
        """The length of the period that holds the bulk of the events, or 0 without timestamps."""
        return float((self.end - self._period[0]) / DAY) if "timestamp" in self.events else 0.0

    @cached_property
    def hash(self) -> str:
        """A digest of everything that a model could learn from."""
        others = [table for table in (self.guest_orders, self.hidden) if len(table)]
        return hash_tables([self.events, self.users.table, self.items.table, self.returns, *others])

    def summary(self) -> dict[str, Any]:
        """The counts of rows read, kept, merged and dropped, and of active users and items."""
        return self.ledger.counts | {
            "kept": len(self),
            "users": len(self.active_users),
            "items": len(self.active_items) if self.has_items else 0,
        }

    def require(self, columns: Iterable[str], needed_by: str) -> None:
        """Raise a `RecfwError` unless the events have these columns.

        Args:
            columns: Column names. "items" asks for item attributes.
            needed_by: What needs them, for the message.
        """
        for column in columns:
            if column == "items" and not self.items.attributes:
                raise RecfwError(f"{needed_by} needs item attributes; give a table with --items.")
            if column != "items" and column not in self.events:
                raise RecfwError(
                    f"{needed_by} needs a {column} column and the data has none; "
                    f"name one with --column {column}=NAME, or choose otherwise."
                )

    def is_event(self, kinds: Sequence[str]) -> Array:
        """Whether each event is of one of these types. With no types, all are.

        Args:
            kinds: Event names, or standard types such as "purchase".
        """
        if not kinds:
            return np.ones(len(self), bool)
        self.require(["event"], "A target event")
        return is_of_kinds(self.events["event"], kinds)

    def frame(self) -> pl.DataFrame:
        """The events with the original ids."""
        users, items = self.users.ids.gather(self.user), self.items.ids.gather(self.item)
        return self.events.with_columns(user=users, item=items)

    def refunds(self) -> pl.DataFrame:
        """The returns with the original ids, with their negative `spend`."""
        return self.returns.with_columns(spend=-np.abs(spend_of(self.returns)))

    def guest_lines(self) -> pl.DataFrame:
        """The guests' orders with their `spend`, which is negative for a return."""
        if self.guest_orders.is_empty():
            return self.frame().clear().with_columns(spend=pl.lit(0.0))
        spend = spend_of(self.guest_orders)
        is_refund = is_return(self.guest_orders).to_numpy()
        return self.guest_orders.with_columns(spend=np.where(is_refund, -np.abs(spend), spend))

    def filter_side_tables(self, condition: pl.Expr) -> Self:
        """A copy with only some of the returns, guests' orders and hidden items.

        Args:
            condition: True for the rows to keep.
        """
        tables: dict[str, Any] = {
            name: table.filter(condition) for name, table in self.side_tables.items() if len(table)
        }
        return replace(self, **tables)

    def take(self, keep: Array) -> Self:
        """A subset of the events. Indices keep their meaning.

        Args:
            keep: A mask over the events.
        """
        events = self.events.filter(keep)
        return replace(self, events=events, ledger=Ledger(len(events)))

    def of_users(self, users: Array) -> Self:
        """The events of some users. Indices keep their meaning.

        Args:
            users: Their indices.
        """
        return self.take(np.isin(np.arange(self.n_users), users)[self.user])

    def select_users(self, ids: pl.Series) -> Self:
        """Only some users, renumbered, with their returns and hidden items. The catalog stays.

        Args:
            ids: Their ids. Unknown ones are passed over.
        """
        keep = self.users.ids.is_in(ids.implode()).to_numpy()
        theirs = self.filter_side_tables(pl.col("user").is_in(ids.implode())).take(keep[self.user])
        index = np.cumsum(keep, dtype=np.int32) - 1
        events = theirs.events.with_columns(user=index[theirs.user])
        return replace(theirs, events=events, users=self.users.take(keep))

    def compact(self) -> Self:
        """Renumbered without the ids that have neither an event nor a row in a table."""
        users, items = self.users.listed.copy(), self.items.listed.copy()
        users[self.user] = items[self.item] = True
        if users.all() and items.all():
            return self
        events = self.events.with_columns(
            user=(np.cumsum(users, dtype=np.int32) - 1)[self.user],
            item=(np.cumsum(items, dtype=np.int32) - 1)[self.item],
        )
        return replace(
            self, events=events, users=self.users.take(users), items=self.items.take(items)
        )

    def with_test_split(self, method: Any) -> Self:
        """A copy whose validation mirrors a test's split.

        Args:
            method: The splitter, or its name.
        """
        return replace(self, test_split=method)

    def with_catalog(self, items: Vocabulary) -> Self:
        """Renumbered for another catalog, without the events of items that it lacks.

        Args:
            items: The catalog.
        """
        if items.ids.equals(self.items.ids):
            return replace(self, items=items)
        item = items.index(self.items.ids)[self.item]
        events = self.events.with_columns(item=item)
        return replace(self, events=events.filter(item >= 0), items=items)

    def before(self, moment: np.datetime64) -> Self:
        """The data as it stood at an earlier time, returns included.

        Args:
            moment: Events from this time on are left out.
        """
        events = self.events.head(int(np.searchsorted(self.timestamp, moment)))
        earlier = self.filter_side_tables(pl.col("timestamp") < moment.astype("datetime64[us]"))
        return replace(earlier, events=events, ledger=Ledger(len(events)))

    def queries(self, users: Array | None = None) -> Queries:
        """Users' histories, as a batch of queries.

        Args:
            users: Their indices; by default, all who have events. -1 gives an empty history.
        """
        users = self.active_users if users is None else users
        events, offsets = self._by_user.take(users)
        attributes, as_of = self.users.rows(users), np.full(len(users), self.end)
        if "timestamp" in events and len(self) and self.timestamp[-1] > self.end:
            np.maximum.at(as_of, rows_of(offsets), events["timestamp"].to_numpy())
        return Queries(
            events=events,
            offsets=offsets,
            user=np.maximum(users, -1).astype(np.int32),
            attributes=attributes,
            as_of=as_of,
            hidden=self.hidden_items.get(attributes.to_series(0)),
            hiding_types=self.settings.get("hiding_types", ()),
            catalog_size=self.n_items,
            training_mean=self.mean_rating,
        )

    def map_users[T: (Array, pl.DataFrame)](
        self, function: Callable[[Queries], T], users: Array | None = None
    ) -> T:
        """`function(self.queries(users))`, computed in batches to bound the memory.

        Args:
            function: Returns an array or a frame with a row for each query.
            users: Their indices; by default, all who have events.
        """
        users = self.active_users if users is None else users
        parts: list[Any] = [function(self.queries(users[rows])) for rows in batches(len(users))]
        join: Any = pl.concat if isinstance(parts[0], pl.DataFrame) else np.concatenate
        return join(parts)

    @cached_property
    def hidden_items(self) -> HiddenItems:
        """What is hidden from each user id besides their history."""
        return HiddenItems.of(self.hidden, self.items, self.settings.get("exclude_self", False))

    @cached_property
    def _period(self) -> tuple[np.datetime64, np.datetime64]:
        if self._stats:
            return self._stats.period
        timed = "timestamp" in self.events and len(self)
        return period_of(self.timestamp) if timed else (np.datetime64("NaT", "us"),) * 2

    @cached_property
    def _by_user(self) -> EventsByUser:
        return EventsByUser.of(self.events, self.n_users)

    def __getstate__(self) -> dict[str, Any]:
        """Cached views are quicker to rebuild on a worker than to send there."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "_population"}


def as_block(data: Dataset, stats: GlobalStats, population: Blocks | None = None) -> Dataset:
    """A copy with the statistics of all the data. Given a `population`, it is that one's sample."""
    block = replace(data)
    object.__setattr__(block, "_stats", stats)
    object.__setattr__(block, "_population", population)
    return block


def _present(indices: Array, count: int) -> Array:
    present = np.zeros(count, bool)
    present[indices] = True
    return np.flatnonzero(present)


def fee_items(catalog: Vocabulary, settings: dict[str, Any]) -> Array:
    """The indices of the fees that a data set's settings name."""
    found = catalog.index(settings.get("fee_items", ()))
    return found[found >= 0]
