"""What one pass over the blocks of a data set finds out: its totals, and a sample of its users."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array, stable_order
from recfw.data.dataset import SIDE_TABLES, Dataset, GlobalStats
from recfw.data.ledger import Ledger
from recfw.data.period import period_of_days
from recfw.data.popularity import decayed_popularity, has_trends, recent_half_life
from recfw.data.vocabulary import Vocabulary

GOLDEN = np.uint32(0x9E3779B1)  # spreads the checksums of similar ids


@dataclass(frozen=True, eq=False)
class Scan:
    """The totals and the sample of one block, or of several together.

    Attributes:
        counts: The numbers of events, users with any, purchases and ratings, and the ratings' sum.
        recent: The recent popularity, for the period that the blocks were given.
        days: For each day, the `first` and `last` time, the `events`, and any `low` and `high`
            rating. Without times, there is one row.
    """

    users: Vocabulary
    counts: Array
    popularity: Array
    recent: Array
    days: pl.DataFrame
    sample: Dataset

    @classmethod
    def of(cls, block: Dataset, share: float) -> Self:
        """`share` is that of the users to sample."""
        ratings = block.events.get_column("rating", default=pl.Series(dtype=pl.Float64))
        counts = (
            len(block),
            block.n_active_users,
            block.bought.sum(),
            ratings.count(),
            ratings.sum(),
        )
        time = pl.col("timestamp") if "timestamp" in block.events else pl.lit(None, pl.Datetime)
        rows = block.events.with_columns(
            time=time, rating=ratings if block.has_ratings else pl.lit(None, pl.Float64)
        )
        days = rows.group_by(day=pl.col("time").dt.date()).agg(
            first=pl.min("time"),
            last=pl.max("time"),
            events=pl.len().cast(pl.Int64),
            low=pl.min("rating"),
            high=pl.max("rating"),
        )
        sample = block.select_users(block.users.ids.filter(is_sampled(block.users.ids, share)))
        sample = replace(sample, events=_own_memory(sample.events))
        recent = np.zeros(0)
        if has_trends(block):
            recent = decayed_popularity(block, recent_half_life(block.days))
        return cls(block.users, np.array(counts, float), block.popularity, recent, days, sample)

    @classmethod
    def joined(cls, parts: Iterable[Scan]) -> Self:
        users, samples, days = [], list[Dataset](), []
        counts = popularity = recent = np.zeros((), int)
        for part in parts:
            users.append(part.users)
            days.append(part.days)
            # From a cluster, each comes with its own copy of the catalog.
            samples.append(replace(part.sample, items=(samples or [part.sample])[0].items))
            counts, popularity = counts + part.counts, popularity + part.popularity
            recent = recent + part.recent
        by_day = pl.concat(days).group_by("day")
        totals = by_day.agg(pl.min("first", "low"), pl.max("last", "high"), pl.sum("events"))
        return cls(
            _joined_users(users)[0],
            counts,
            popularity,
            recent,
            totals.sort("day"),
            joined_blocks(samples),
        )

    @property
    def stats(self) -> GlobalStats:
        _, _, purchases, n_ratings, total = self.counts
        days, period = self.days, (np.datetime64("NaT", "us"),) * 2
        if days["first"].count():
            period = period_of_days(*(days[c].to_numpy() for c in ("first", "last", "events")))
        mean = float(total / n_ratings) if n_ratings else 0.0
        scale: Any = days["low"].min() or 0.0, days["high"].max() or 0.0
        return GlobalStats(period, mean, scale, bool(purchases))


def is_sampled(ids: pl.Series, share: float) -> Array:
    """By the id alone, so that a sample is the same whatever the blocks and the machine."""
    checksums = np.array(list(map(zlib.crc32, ids.cast(pl.Binary).to_list())), np.uint32)
    return checksums * GOLDEN < share * 2**32


def joined_blocks(blocks: Sequence[Dataset]) -> Dataset:
    """One data set of blocks that share a catalog. At equal times, users go in order of id."""
    users, indices = _joined_users([block.users for block in blocks])
    renumbered = (
        b.events.with_columns(user=i[b.user]) for b, i in zip(blocks, indices, strict=True)
    )
    events = pl.concat(renumbered, how="diagonal")
    order = stable_order(events["user"].to_numpy())
    if "timestamp" in events:
        order = order[stable_order(events["timestamp"].to_physical().to_numpy()[order])]
    tables: dict[str, Any] = {
        name: pl.concat([getattr(block, name) for block in blocks], how="diagonal")
        for name in SIDE_TABLES
    }
    events = pl.DataFrame([events.drop_in_place(name)[order] for name in events.columns])
    return replace(blocks[0], events=events, users=users, ledger=Ledger(len(events)), **tables)


def _joined_users(parts: Sequence[Vocabulary]) -> tuple[Vocabulary, list[Array]]:
    """Also each part's indices in the whole."""
    table = pl.concat(part.table for part in parts)
    order = table.to_series(0).arg_sort().to_numpy()
    index = np.empty(len(order), np.int32)
    index[order] = np.arange(len(order))
    listed = np.concatenate([part.listed for part in parts])[order]
    ends = np.cumsum([len(part) for part in parts])
    return replace(parts[0], table=table[order], listed=listed), np.split(index, ends[:-1])


def _own_memory(rows: pl.DataFrame) -> pl.DataFrame:
    """A few long texts would keep all the others of their column alive."""
    return rows.with_columns(pl.col(pl.String) + "")
