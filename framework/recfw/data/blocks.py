"""A data set that is too large for memory, as blocks of users."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset, GlobalStats, as_block
from recfw.data.popularity import by_popularity, decayed_popularity, has_trends, recent_half_life
from recfw.data.scan import Scan
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError
from recfw.runtime.memory import max_events
from recfw.runtime.partitions import Partitions, Reader

Step = Callable[[Dataset], Dataset]
# A block and the sample, over the events that would fit in memory alone.
BLOCK_SHARE, SAMPLE_SHARE = 1 / 5, 1 / 2
MAX_BLOCK_EVENTS = 5_000_000  # larger ones are no faster
# So that no process of a small cluster gets more than a third of the events.
MIN_BLOCKS, MAX_SAMPLE_SHARE = 16, 0.3


@runtime_checkable
class BlockSource(Protocol):
    """Where blocks of users are read from. A loader's `blocks` method returns one."""

    @property
    def n_events(self) -> int:
        """The number of events. It is asked of small sources too, and so must be quick."""

    @property
    def meta(self) -> Dataset:
        """A small stand-in for all of it, like Dask's `meta`: the whole catalog, the settings and
        the notes, with the first and the last events, and some of each type."""

    @property
    def counts(self) -> dict[str, Any]:
        """As `Ledger.counts` gives them."""

    @property
    def address(self) -> dict[str, Any]:
        """The `source` and the loader's `options` that find it again from any folder."""

    @property
    def is_shared(self) -> bool:
        """Whether a cluster's workers can read it themselves."""

    def readers(self, count: int) -> Sequence[Callable[[], Dataset]]:
        """A function that reads each block. Each user, and each row, is in exactly one.

        Args:
            count: The number of blocks that suits the memory, if the source has a choice.
        """

    def of_users(self, users: pl.Series) -> Dataset:
        """The events and hidden items of some users, as the source has them now.

        Args:
            users: Their ids. Unknown ones are passed over.
        """


def block_events() -> int:
    """The most events in a block, under the memory limit."""
    return max(min(round(BLOCK_SHARE * max_events()), MAX_BLOCK_EVENTS), 1)


def block_count(n_events: int) -> int:
    """How many blocks this many events make, under the memory limit."""
    return max(-(-n_events // block_events()), MIN_BLOCKS)


@dataclass(frozen=True, eq=False, repr=False)
class Blocks:
    """Events that stay in the store or in Parquet files, and are read a block of users at a time.

    Its statistics have the names and the values that a `Dataset` of all events would have. The
    first of them that is asked for takes a pass over the blocks.

    Attributes:
        source: Where the blocks come from.
        count: The number of blocks to ask it for.
        sample_share: The share of the users who are in the `sample`.
        steps: What is done to each block once it is read, such as filtering it.
        meta: The source's `meta` after those steps.
    """

    source: BlockSource
    count: int
    sample_share: float
    meta: Dataset
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, source: BlockSource) -> Blocks:
        """With blocks and a sample that suit the memory limit.

        Args:
            source: What a loader's `blocks` method returned.
        """
        share = min(SAMPLE_SHARE * max_events() / source.n_events, MAX_SAMPLE_SHARE)
        return cls(source, block_count(source.n_events), share, source.meta)

    @classmethod
    def if_large(cls, source: BlockSource | None) -> Blocks | None:
        """`of` for a source that is beyond the memory limit, and None for one to read whole.

        Args:
            source: What a loader's `blocks` method returned.
        """
        return cls.of(source) if source is not None and source.n_events > max_events() else None

    def __len__(self) -> int:
        return int(self._scan.counts[0])

    def __repr__(self) -> str:
        return f"Blocks({self.source.address['source']})"

    def then(self, step: Step, meta: Dataset | None = None) -> Blocks:
        """A copy whose blocks go through another step.

        Args:
            step: Takes a block, and returns some of its events.
            meta: The `meta` after it, if its settings or its items change.
        """
        changed = self.meta if meta is None else meta
        return replace(self, steps=(*self.steps, step), meta=changed)

    def with_test_split(self, method: Any) -> Blocks:
        """A copy whose validation mirrors a test's split.

        Args:
            method: The splitter, or its name.
        """
        changed = replace(self, meta=self.meta.with_test_split(method))
        object.__setattr__(changed, "_scan", self._scan)  # which spares a pass
        return changed

    @property
    def population(self) -> Blocks:
        """Itself, as for a `Dataset` that is no sample."""
        return self

    @property
    def blocks(self) -> Partitions[Dataset]:
        """Each block as a data set of its own users, with the catalog and the period of all."""
        return self.partitions(self.align)

    @property
    def align(self) -> Step:
        """Gives a block the catalog and the period of all."""
        return partial(_aligned, self.items, self._scan.stats)

    def partitions[T](self, function: Callable[[Dataset], T]) -> Partitions[T]:
        """What a function makes of each block as the steps leave it, whenever that is needed.

        Args:
            function: Takes a block, whose catalog may be its own.
        """
        readers = [Reader(read, self.source.is_shared) for read in self._readers]
        return Partitions(readers, prepare=partial(_through, (*self.steps, function)))

    def of_users(self, users: pl.Series) -> Dataset:
        """Some users' events, in memory.

        Args:
            users: Their ids.
        """
        return _through(self.steps, self.source.of_users(users))

    @cached_property
    def sample(self) -> Dataset:
        """The events of as many users as the memory allows. Its `population` is this."""
        ledger = replace(self._scan.sample.ledger, notes=self.meta.ledger.notes)
        data = replace(self._scan.sample, ledger=ledger, settings=self.meta.settings)
        data = data.with_test_split(self.meta.test_split)
        if not len(data):
            raise RecfwError("The memory limit leaves no room for a sample of users; raise it.")
        return as_block(self.align(data), self._scan.stats, population=self)

    @property
    def users(self) -> Vocabulary:
        """The ids and attributes of all users."""
        return self._scan.users

    @cached_property
    def items(self) -> Vocabulary:
        """The catalog."""
        return self.meta.items.take(self._is_in_catalog)

    @property
    def n_items(self) -> int:
        """The size of the catalog."""
        return len(self.items)

    @property
    def n_active_users(self) -> int:
        """The number of users who have events."""
        return int(self._scan.counts[1])

    @cached_property
    def active_items(self) -> Array:
        """The items that have events."""
        return np.flatnonzero(self.popularity)

    @cached_property
    def popularity(self) -> Array:
        """How many users have an event with each item."""
        return self._scan.popularity[self._is_in_catalog]

    @cached_property
    def popular_first(self) -> Array:
        """The items with the most users first, then by id."""
        return by_popularity(self.popularity)

    @cached_property
    def recent_popularity(self) -> Array:
        """As for a `Dataset`. It takes another pass, unless `meta` had the right period."""
        if not has_trends(self.meta):
            return self.popularity
        if self._scan.stats.period == self._likely_period:
            return self._scan.recent[self._is_in_catalog].round(4)
        work = partial(decayed_popularity, half_life=recent_half_life(self.sample.days))
        return self.blocks.sum(work).round(4)

    @property
    def times(self) -> tuple[Any, Any] | None:
        """The first and the last time, if there are any."""
        days = self._scan.days
        return (days["first"][0], days["last"][-1]) if days["first"].count() else None

    @cached_property
    def hash(self) -> str:
        """A digest of the sample and the totals."""
        totals = self.popularity.tobytes() + self._scan.counts[:4].tobytes()
        return hashlib.sha256(self.sample.hash.encode() + totals).hexdigest()[:16]

    def summary(self) -> dict[str, Any]:
        """As for a `Dataset`. The events that filters removed are counted together."""
        counts = self.source.counts
        lost = counts["kept"] - len(self)  # below zero where live events have joined
        filtered = {"filtered out": lost} if lost > 0 else {}
        return counts | {
            "read": counts["read"] - min(lost, 0),
            "kept": len(self),
            "dropped": counts["dropped"] | filtered,
            "users": self.n_active_users,
            "items": len(self.active_items) * self.meta.has_items,
        }

    @cached_property
    def _readers(self) -> Sequence[Callable[[], Dataset]]:
        return self.source.readers(self.count)

    @property
    def _likely_period(self) -> tuple[np.datetime64, np.datetime64]:
        first, last = (self.meta.times if len(self.meta) else None) or (0, 0)
        return np.datetime64(first, "us"), np.datetime64(last, "us")

    @property
    def _is_in_catalog(self) -> Array:
        return self.meta.items.listed | (self._scan.popularity > 0)

    @cached_property
    def _scan(self) -> Scan:
        guess = GlobalStats(self._likely_period, 0.0, (0.0, 0.0), False)  # only the period is read
        blocks = self.partitions(partial(_aligned, self.meta.items, guess))
        found = Scan.joined(blocks.results(partial(Scan.of, share=self.sample_share)))
        if not found.counts[0]:
            raise RecfwError("The filters leave no events; loosen them.")
        return found


def _through(steps: Sequence[Callable[[Dataset], Any]], block: Dataset) -> Any:
    for step in steps:
        block = step(block)
    return block


def _aligned(items: Vocabulary, stats: GlobalStats, block: Dataset) -> Dataset:
    return as_block(block.compact().with_catalog(items), stats)
