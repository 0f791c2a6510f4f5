"""Regroups rows by user through temporary files, since cleaning needs each history whole."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from recfw.data.arrays import Array, offsets_of, stable_order

BUCKETS = 2**14
ROW_GROUP = 2**14  # small, so that a slice of a file costs little more than its rows


def buckets_of(users: pl.Series) -> Array:
    """The same for all spellings of an id that cleaning takes for one, and -1 for a blank."""
    text = pl.first().cast(pl.String).str.strip_chars().replace("", None)
    bucket = text.str.to_lowercase().str.strip_suffix(".0").hash() % BUCKETS
    found = pl.when(text.is_not_null()).then(bucket.cast(pl.Int32)).otherwise(-1)
    return users.to_frame().lazy().select(found).collect(engine="streaming").to_series().to_numpy()


@dataclass
class Shuffle:
    """Each part is written in order of bucket, so a range of buckets is a slice of every file."""

    folder: Path
    offsets: list[Array] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(int(part[-1]) for part in self.offsets)

    def add(self, rows: pl.DataFrame) -> None:
        """The rows get their number in the source, as `row`."""
        number, bucket = np.arange(len(rows)) + len(self), buckets_of(rows["user"])
        # Guests may be a large share. They go by day, where an export's copy of a row goes too.
        if (is_guest := bucket < 0).any():
            key = rows["timestamp"].dt.date() if "timestamp" in rows else pl.Series(number)
            bucket = np.where(is_guest, key.hash().to_numpy() % BUCKETS, bucket).astype(np.int32)
        ordered = rows.with_columns(row=number)[stable_order(bucket)]
        ordered.write_parquet(
            self._file(len(self.offsets)),
            compression="lz4",
            statistics=False,
            row_group_size=ROW_GROUP,
        )
        self.offsets.append(offsets_of(np.bincount(bucket, minlength=BUCKETS)))

    def groups(self, count: int) -> Iterator[tuple[range, pl.DataFrame]]:
        """About this many ranges of buckets, each with its rows in the source's order."""
        totals = np.sum(self.offsets, axis=0)
        edges = np.searchsorted(totals, np.arange(1, count) * totals[-1] // count)
        for low, high in pairwise(np.unique([0, *edges, BUCKETS]).tolist()):
            slices = [
                pl.scan_parquet(self._file(number), glob=False).slice(
                    part[low], part[high] - part[low]
                )
                for number, part in enumerate(self.offsets)
            ]
            rows = pl.concat(pl.collect_all(slices), how="diagonal_relaxed", rechunk=True)
            rows = rows[stable_order(rows["row"].to_numpy())]
            yield range(low, high), rows

    def _file(self, number: int) -> Path:
        return self.folder / f"{number}.parquet"
