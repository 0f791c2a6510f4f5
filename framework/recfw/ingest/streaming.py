"""Reads a source that is too large for memory, and cleans it one block of users at a time."""

import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from recfw.data.blocks import block_count
from recfw.data.dataset import Dataset
from recfw.data.ledger import Ledger
from recfw.data.vocabulary import Vocabulary
from recfw.errors import collecting_warnings, warn
from recfw.ingest.cleaning import CONSTANT_RATINGS, check_losses, clean, encoded
from recfw.ingest.encoding import vocabulary
from recfw.ingest.listing import with_listing_rules
from recfw.ingest.logs import screened, with_tables
from recfw.ingest.row_rules import with_weights
from recfw.ingest.shuffling import Shuffle, buckets_of
from recfw.ingest.sources import loader_for
from recfw.roles.capabilities import Capabilities
from recfw.roles.loader import Log, Reading
from recfw.runtime.cluster import Progress, no_progress
from recfw.runtime.threads import prefetched


@dataclass(frozen=True, eq=False)
class Stream:
    """A source of more events than the memory limit allows.

    Attributes:
        parts: Its rows, as the loader gives them.
        reading: The reading options.
        tables: The sources of any `items` and `users` tables.
    """

    parts: Iterator[Log]
    reading: Reading
    tables: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        source: Any,
        items: Any = None,
        users: Any = None,
        options: Mapping[str, Any] | None = None,
        **reading: Any,
    ) -> Self | None:
        """None for a source that fits in memory, or that its loader can only read whole.

        Args:
            source, items, users, options, **reading: As for `load`.
        """
        if isinstance(source, Log | Dataset):
            return None
        settings, offer = Reading(**reading), Capabilities(loader_for(source, options)).stream
        parts = offer(source, settings) if offer else None
        return None if parts is None else cls(parts, settings, {"items": items, "users": users})

    def clean(
        self, take: Callable[[Dataset], None], folder: Path, progress: Progress = no_progress
    ) -> Dataset:
        """Hands over each block, and returns the `meta`: the catalog, the settings and the notes.

        Args:
            take: Gets a block, with its own catalog. `ledger.origins` has each event's `row`.
            folder: A new folder for temporary files, about as large as a Parquet copy.
            progress: Called with a short text at each step.
        """
        with ExitStack() as stack:
            folder.mkdir(0o700)
            stack.callback(shutil.rmtree, folder)
            with collecting_warnings(silent=True) as warned:
                shuffle, whole = Shuffle(folder), _Totals()
                log = self._shuffled(shuffle, progress)
                count = block_count(len(shuffle))
                for number, block in enumerate(prefetched(self._cleaned(log, shuffle, count)), 1):
                    progress(f"storing block {number} of {count}")
                    whole.add(block)
                    take(block)
            with collecting_warnings() as warnings:
                for message in _condensed(warned):
                    warn(message)
                meta = whole.meta(log, self.reading)
        return replace(meta, ledger=meta.ledger.with_warnings(*warnings))

    def _cleaned(self, log: Log, shuffle: Shuffle, count: int) -> Iterator[Dataset]:
        users = None if log.users is None else buckets_of(log.users["user"])
        for buckets, rows in shuffle.groups(count):
            table = log.users
            if table is not None and users is not None:
                table = table.filter((users >= buckets.start) & (users < buckets.stop))
            rows = rows.drop("rating" if CONSTANT_RATINGS in log.notes else ())
            rows = rows.cast({"file": pl.Categorical} if "file" in rows else {})
            part = screened(replace(log, rows=rows, items=None, users=table), self.reading)
            yield clean(part, replace(self.reading, inherits=True))

    def _shuffled(self, shuffle: Shuffle, progress: Progress) -> Log:
        """Returns what the log has besides its rows."""
        log = with_tables(
            next(self.parts), self.tables["items"], self.tables["users"], self.reading
        )
        guests, ratings = _guest_ids(log), set[Any]()
        parts, log = chain([log], self.parts), replace(log, rows=log.rows.clear())
        for part in prefetched(parts):
            user = pl.col("user")
            rows = part.rows.with_columns(
                pl.when(~user.cast(pl.String).is_in(guests)).then(user) if guests else user,
                pl.col(pl.Enum).cast(pl.String),
            )
            ratings |= {rows["rating"].min(), rows["rating"].max()} if "rating" in rows else set()
            shuffle.add(rows)
            del part, rows
            progress(f"read {len(shuffle):,} rows")
        if ratings and len(ratings - {None}) < 2:
            return replace(log, notes=[*log.notes, CONSTANT_RATINGS])
        return log


@dataclass
class _Totals:
    """What the blocks so far say of the whole data set."""

    read: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    notes: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    users: list[pl.Series] = field(default_factory=list)
    items: pl.DataFrame = field(default_factory=pl.DataFrame)
    examples: list[pl.DataFrame] = field(default_factory=list)

    def add(self, block: Dataset) -> None:
        self.read += block.ledger.read
        self.rejected.update(dict(block.ledger.rejects["reason"].value_counts().rows()))
        self.settings |= block.settings
        self.users.append(block.users.ids)
        for note in block.ledger.notes:  # of those that start alike, the fullest
            self.notes[note[:14]] = max(self.notes.get(note[:14], ""), note, key=len)
        # An item's attributes are those of its latest event.
        latest, origins = np.zeros(block.n_items, np.int64), block.ledger.origins
        latest[block.item] = np.arange(len(block))
        assert origins is not None
        when = pl.DataFrame([*block.events.select("^timestamp$"), origins["row"]])
        when = when[latest] if len(block) else when.clear(block.n_items)
        both = [self.items, block.items.table.hstack(when)]
        ordered = pl.concat(both, how="diagonal").sort(when.columns)
        self.items = ordered.group_by("item").agg(pl.all().last(ignore_nulls=True))
        is_example = pl.int_range(pl.len()) < 1_000
        is_example |= pl.col("event").is_first_distinct() if "event" in block.events else False
        self.examples.append(
            block.take(block.events.select(is_example).to_series().to_numpy()).frame()
        )

    def meta(self, log: Log, reading: Reading) -> Dataset:
        check_losses(Ledger.counted(self.read, self.rejected))
        facts = self.items.drop("timestamp", "row", strict=False).sort("item")
        items = vocabulary(facts["item"], facts, log.items, "item" in log.caseless)
        ids = pl.concat(self.users).sort().to_frame()
        users = Vocabulary(ids, np.zeros(len(ids), bool), "user" in log.caseless)
        rows = pl.concat(self.examples, how="diagonal")
        with_weights(rows, reading)  # which checks that the weighted types exist
        events = rows.with_columns(user=users.index(rows["user"]), item=items.index(rows["item"]))
        ledger = Ledger(self.read, notes=tuple(self.notes.values()))
        data = Dataset(events, users, items, rows.clear(), ledger, self.settings)
        return with_listing_rules(data, reading)


def _guest_ids(log: Log) -> list[str]:
    """The ways in which the first rows write that there is no user. All would land in one block."""
    rows = log.rows.with_columns(item=0)
    (_, codes), _ = encoded(replace(log, rows=rows), None)
    return rows["user"].filter(codes < 0).cast(pl.String).drop_nulls().unique().to_list()


def _condensed(warnings: list[str]) -> Iterator[str]:
    """Each part counts only its own rows, so the first of each kind stands for the others."""
    kinds: dict[str, str] = {}
    for message in warnings:
        kinds.setdefault(re.sub(r"[\d,]+", "", re.split(r"[:(]", message)[0]), message)
    for kind, message in kinds.items():
        is_counted = not message.startswith(kind)
        yield message + " That is in one part of the source; the totals count all." * is_counted
