"""A stored set as a source of blocks of users. The file is open only while one is read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recfw import Dataset, Ledger, RecfwError
from recfw.errors import warn
from recfw.toolkit import SIDE_TABLES
from recfw_storage import catalog, ledgers
from recfw_storage.batches import Batch, read_batches
from recfw_storage.database import bound_memory, select
from recfw_storage.formats import open_store
from recfw_storage.journal import Journal
from recfw_storage.live import block_with_live_events
from recfw_storage.stored_set import StoredSet, in_order
from recfw_storage.tables import IS_CURRENT

MAX_CODE = 2**31 - 1
FEW_USERS = 100  # each is then found by the ranges of the row groups, without a scan


@dataclass(frozen=True, eq=False)
class StoredBlocks:
    """A block is a range of the users' codes. All blocks are read as of the same batch."""

    file: Path
    name: str
    journal: Journal | None  # of the live events that it takes in
    n_events: int

    is_shared = False

    @property
    def address(self) -> dict[str, Any]:
        return {"source": self.name, "options": {"store.path": str(self.file)}}

    @cached_property
    def counts(self) -> dict[str, Any]:
        with self._opened() as stored:
            return ledgers.counts(stored)

    @cached_property
    def meta(self) -> Dataset:
        with self._opened(self._batch) as stored:
            codes = stored.meta_rows["events"].select("user")
            users = stored.read_ids("user", "_position IN (FROM codes)", codes=codes)
            data = stored.dataset(
                stored.meta_rows, {"user": users, "item": stored.read_ids("item")}
            )
        for message in data.ledger.warnings:
            warn(message)
        if self._live is None:
            return data
        return data.with_catalog(data.items.with_ids(self._live["item"].unique()))

    def readers(self, count: int) -> Sequence[Callable[[], Dataset]]:
        with self._opened(self._batch) as stored:
            events = f"{stored.table('events').versions} WHERE {IS_CURRENT}"
            sizes = select(stored.database, f'SELECT "user", count(*) FROM {events} GROUP BY ALL')
        totals = np.cumsum(np.bincount(sizes["user"], sizes.to_series(1)))
        edges = np.searchsorted(totals, np.arange(1, count) * totals[-1] / count) + 1
        ranges = list(pairwise(np.unique([0, *edges[edges < len(totals)], MAX_CODE]).tolist()))
        return [partial(self._block, *ends, n, len(ranges)) for n, ends in enumerate(ranges)]

    def of_users(self, users: pl.Series) -> Dataset:
        live = self._live_of(users)
        with self._opened() as stored:
            ids, theirs = users.alias("user").to_frame(), '"user" IN (FROM ids)'
            wanted = theirs
            if live is not None:  # they are appended to stored events, which a newcomer lacks
                current = f"{stored.table('events').versions} WHERE {IS_CURRENT}"
                wanted = f'({theirs} OR _position = (SELECT "user" FROM {current} LIMIT 1))'
            found = stored.read_ids("user", wanted, ids=ids)
            if len(found.codes) <= FEW_USERS:
                codes = found.codes.tolist() or [-1]
                events = pl.concat(stored.rows("events", f'"user" = {code:d}') for code in codes)
                events = in_order("events", events)
            else:
                events = stored.rows("events", theirs, ids=pl.DataFrame({"user": found.codes}))
            items = stored.read_ids(
                "item", "_position IN (FROM ids)", ids=events.select("item").unique()
            )
            rows = {"events": events, "hidden": stored.rows("hidden", theirs, ids=ids)}
            data = stored.dataset(rows, {"user": found, "item": items})
        return data if live is None else block_with_live_events(data, live).select_users(users)

    def _block(self, low: int, high: int, number: int, count: int) -> Dataset:
        """Guests, and people without events, are dealt out evenly."""
        with self._opened(self._batch) as stored:
            users = stored.read_ids("user", f"_position >= {low:d} AND _position < {high:d}")
            rows = {"events": stored.rows("events", f'"user" >= {low:d} AND "user" < {high:d}')}
            known = f'SELECT "user" FROM {stored.table("users").versions}'
            is_own = f"""CASE WHEN "user" IN ({known})
                THEN "user" IN ({known} WHERE _position >= {low:d} AND _position < {high:d})
                ELSE hash(coalesce("user", _position::VARCHAR)) % {count:d} = {number:d} END"""
            for name in SIDE_TABLES:
                if len(stored.table(name).read("true LIMIT 1")):
                    rows[name] = stored.rows(name, is_own)
            data = stored.dataset(rows, {"user": users, "item": stored.read_ids("item")})
            if (live := self._live) is not None:
                query = f'SELECT "user" FROM (SELECT DISTINCT "user" FROM live) WHERE {is_own}'
                query = query.replace("_position::VARCHAR", "''")
                own = select(stored.database, query, live=live.select("user"))
                live = live.join(own, "user", "semi")
        data = replace(data, ledger=Ledger(len(data)))
        return data if live is None else block_with_live_events(data, live)

    def _live_of(self, users: pl.Series) -> pl.DataFrame | None:
        if self.journal is None:
            return None
        if len(users) <= FEW_USERS:
            return self.journal.of_users(self.name, users.unique(maintain_order=True))
        live = self.journal.events(self.name)
        return None if live is None else live.filter(pl.col("user").is_in(users.implode()))

    @cached_property
    def _live(self) -> pl.DataFrame | None:
        return self.journal.events(self.name) if self.journal else None

    @cached_property
    def _batch(self) -> Batch:
        with self._opened() as stored:
            return stored.batch

    @contextmanager
    def _opened(self, batch: Batch | None = None) -> Iterator[StoredSet]:
        with open_store(self.file) as database:
            bound_memory(database)
            stored = catalog.stored_set(database, self.name)
            if batch and batch.origin != stored.batch.origin:
                if batch.origin not in [
                    one.origin for one in read_batches(database, stored.schema)
                ]:
                    raise RecfwError(f"{self.name!r} was replaced while it was read; start again.")
                stored = replace(stored, batch=batch, is_earlier=True)
            yield stored
