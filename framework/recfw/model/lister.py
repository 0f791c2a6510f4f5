"""Makes the lists of many users, batch by batch, here or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from recfw.data.arrays import Array, batches
from recfw.data.info import DatasetInfo
from recfw.data.queries import Queries
from recfw.errors import first_few, warn
from recfw.inference.ranking import rank
from recfw.model.block_histories import BlockHistories, is_in_blocks
from recfw.model.frames import list_columns
from recfw.model.histories import HistoryLookup
from recfw.model.listing import Listing
from recfw.model.reasons import reasons_for
from recfw.model.request import Request, unknown_users, warn_of_unknown
from recfw.model.running import Runner
from recfw.roles.stages import Ranker
from recfw.runtime.cluster import map_jobs
from recfw.scoring.selection import TopK

Writer = Callable[[int, pl.DataFrame], pl.DataFrame]
# The lists, the users who are unknown, and those whose list is empty.
Batch = tuple[pl.DataFrame, list[str], list[str]]


@dataclass(frozen=True, eq=False)
class Lister:
    """It holds no histories, so that a worker is sent only those that it needs."""

    ranker: Ranker
    info: DatasetInfo
    run: Runner
    listing: Listing
    repeats: bool
    reasons: bool
    write: Writer | None

    def batches(self, request: Request, is_everyone: bool) -> Iterator[pl.DataFrame]:
        stored, ids = request.stored, request.users
        if is_everyone and is_in_blocks(stored):
            results = stored.by_block(self._block)
        else:
            results = map_jobs(
                lambda job, _: self._written(job[0], self._batch(request.queries, job[1])),
                [(number, ids[rows]) for number, rows in enumerate(batches(len(ids)))],
                remote=not isinstance(stored, BlockHistories),  # a worker may not reach the store
            )
        unknown, empty = list[str](), list[str]()
        for lists, batch_unknown, batch_empty in results:
            unknown += batch_unknown
            empty += batch_empty
            yield lists
        warn_of_unknown(unknown, len(ids))
        if empty:
            warn(
                f"{len(empty):,} of {len(ids):,} users get an empty list ({first_few(empty)}): "
                "every item is filtered out or already seen."
            )

    def _block(self, number: int, histories: HistoryLookup, ids: pl.Series) -> Batch:
        parts = [self._batch(histories, ids[rows]) for rows in batches(len(ids))]
        empty = [user for part in parts for user in part[2]]
        return self._written(number, (pl.concat(part[0] for part in parts), [], empty))

    def _written(self, number: int, batch: Batch) -> Batch:
        return (self.write(number, batch[0]), *batch[1:]) if self.write else batch

    def _batch(self, histories: HistoryLookup, ids: pl.Series) -> Batch:
        queries, listing = histories(ids), self.listing
        lists, sources = listing.for_users(self._rank, ids, queries, self.repeats)
        lengths = np.count_nonzero(lists.column >= 0, axis=1)
        explain = partial(self.run, reasons_for, self.ranker, self.info, queries, lists, sources)
        user = ids[np.repeat(np.arange(len(ids)), lengths)].alias("user")
        columns = list_columns(listing.merchandising.catalog.table, lists, sources, listing.offset)
        return (
            pl.DataFrame([user, *columns, *(explain() if self.reasons else [])]),
            unknown_users(ids, queries),
            [] if lengths.all() else ids.filter(lengths == 0).to_list(),
        )

    def _rank(self, queries: Queries, k: int, allowed_items: Array) -> TopK:
        return self.run(rank, self.ranker, queries, k, allowed_items, self.repeats)
