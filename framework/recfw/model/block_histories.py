"""Histories that stay in the store, or in a folder of blocks, and are read as they are needed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self, TypeGuard

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.blocks import Blocks, BlockSource, block_count
from recfw.data.dataset import Dataset, GlobalStats, as_block
from recfw.data.info import DatasetInfo
from recfw.data.ledger import Ledger
from recfw.data.queries import Queries
from recfw.data.scan import is_sampled
from recfw.errors import RecfwError
from recfw.ingest.filters import narrow_block
from recfw.ingest.sources import SourceNotFound, required_block_source
from recfw.ingest.suppression import SuppressionList
from recfw.model.histories import GrowingHistories, Histories, HistoryLookup, queries_by_id


@dataclass(eq=False)
class BlockHistories(GrowingHistories):
    """Each user's events as the source has them now, within the model's filters and catalog.

    Attributes:
        address: As `BlockSource.address`.
        sample_share: The share of the users whose events the model had in memory.
        data_hash: That of the training set.
        last_time: That of its last event, if it has times.
        checksums: If it had all, each one's history in a number. A ranker may use what it learned
            of a user only while that is the same. Without them, everyone is folded in.
        fitted_on: For a model that was just fitted on blocks, those.
        source: One that was given open, and so is not looked for at the address.
    """

    info: DatasetInfo
    address: dict[str, Any]
    sample_share: float
    data_hash: str
    last_time: np.datetime64 | None
    checksums: Array | None = None
    added: pl.DataFrame | None = None
    # These two are not saved, and `replace` does not pass them on.
    fitted_on: Blocks | None = field(default=None, init=False)
    source: BlockSource | None = field(default=None, init=False)

    @classmethod
    def of(cls, info: DatasetInfo, blocks: Blocks) -> Self:
        """For a model that was just fitted on these blocks."""
        histories = cls(
            info, blocks.source.address, blocks.sample_share, blocks.hash, _last_time(blocks)
        )
        histories.fitted_on = blocks
        return histories

    @classmethod
    def instead_of(cls, info: DatasetInfo, data: Dataset) -> Self:
        """For a model that was fitted in memory. The caller gives the address."""
        checksums = data.map_users(_checksums, np.arange(data.n_users))
        return cls(info, {}, 1.0, data.hash, _last_time(data), checksums)

    @cached_property
    def blocks(self) -> Blocks:
        """For looking up some users, whom a source always reads as they are now."""
        return self._open()

    @cached_property
    def training_blocks(self) -> Blocks:
        """Without the events that came later, or that the fit's filters left out."""
        if self.fitted_on is not None:
            return self.fitted_on
        return self.blocks.then(partial(as_trained, self.info, self.last_time))

    @cached_property
    def fitted_users(self) -> pl.Series:
        """The ids of the users whom the rankers know by index."""
        return self.info.users.ids.filter(is_sampled(self.info.users.ids, self.sample_share))

    @cached_property
    def training_set(self) -> Dataset:
        if self.fitted_on is not None:
            return self.fitted_on.sample
        return self._as_fitted(self.training_blocks.of_users(self.fitted_users))

    def by_block[R](self, work: Callable[[int, HistoryLookup, pl.Series], R]) -> Iterator[R]:
        """Yield `work(number, get, users)` for each block. `get` has its histories in memory."""
        bare = replace(self)  # without the sample and the source, which a worker does not need

        def on_block(block: Dataset, number: int) -> R:
            return work(number, partial(bare._queries, bare._as_fitted(block)), block.users.ids)

        # Opened anew, since a source reads its blocks as they were at its first use.
        blocks = self._open().partitions(Dataset.compact)
        return blocks.results(on_block, blocks.numbers())

    def _open(self) -> Blocks:
        if self.fitted_on is not None:
            return self.fitted_on
        source, settings = self.source or self._find_source(), self.info.settings
        events = self.info.event_schema.with_columns(user=pl.lit(0, pl.Int32)).clear()
        meta = Dataset(events, self.info.users, self.info.items, events, Ledger(0), settings)
        steps = (
            partial(narrow_block, settings, 0, settings.get("filters", {})),
            SuppressionList.of(meta).erase_from_block,
        )
        return Blocks(source, block_count(source.n_events), self.sample_share, meta, steps)

    def _find_source(self) -> BlockSource:
        """Where it was at the fit or, if that has moved, in the default store."""
        for options in (self.address["options"], None):
            with suppress(SourceNotFound):
                return required_block_source(self.address["source"], options)
        place = " in ".join([repr(self.address["source"]), *self.address["options"].values()])
        raise RecfwError(
            f"This model reads its histories from {place}, which is not there; set RECFW_STORE "
            "to the store that has it now, or see Model.with_histories_in."
        )

    def _stored(self, users: pl.Series) -> Queries:
        return self._queries(self._as_fitted(self.blocks.of_users(users)), users)

    def _queries(self, block: Dataset, users: pl.Series) -> Queries:
        queries, index = queries_by_id(block, users), self.info.users.index(users)
        known = np.full(len(users), -1, np.int32)
        if self.checksums is not None:
            known = np.where(self.checksums[index] == _checksums(queries), index, known)
        return replace(queries, user=known, attributes=self.info.users.rows(index))

    def _as_fitted(self, block: Dataset) -> Dataset:
        """With the training set's catalog, columns and "today"."""
        info, block = self.info, block.with_catalog(self.info.items)
        columns = [name for name in info.event_schema.columns if name in block.events]
        block = replace(block, events=block.events.select("user", *columns), settings=info.settings)
        period, scale = (info.end, info.end), info.scale or (0.0, 0.0)
        return as_block(block, GlobalStats(period, info.mean_rating, scale, block.has_purchases))


def as_trained(info: DatasetInfo, last_time: np.datetime64 | None, data: Dataset) -> Dataset:
    """The events of a model's users and items, up to its last one."""
    keep = (info.users.index(data.users.ids) >= 0)[data.user]
    keep &= True if last_time is None else data.timestamp <= last_time
    return data.take(keep).with_catalog(info.items)


def _last_time(data: Dataset | Blocks) -> np.datetime64 | None:
    return np.datetime64(data.times[1], "us") if data.times else None


def is_in_blocks(histories: Histories) -> TypeGuard[BlockHistories]:
    """Whether everyone can be reached by `by_block`."""
    return isinstance(histories, BlockHistories) and histories.added is None


def _checksums(queries: Queries) -> Array:
    totals = queries.matrix.sum(axis=1).astype(np.float32).view(np.uint32)
    return queries.seeds(0).astype(np.uint32) ^ totals
