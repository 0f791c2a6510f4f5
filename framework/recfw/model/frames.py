"""The columns of result frames."""

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.scoring.selection import TopK

SOURCES = pl.Series("source", ["fallback", "model", "pin", "explore"])
FALLBACK, MODEL, PIN, EXPLORE = range(len(SOURCES))


def list_columns(
    catalog: pl.DataFrame, lists: TopK, sources: Array, offset: int = 0
) -> list[pl.Series]:
    """The columns item, rank, score, source and any title, with a row for each listed entry."""
    listed = lists.column >= 0
    items = pl.Series(lists.column[listed].astype(np.uint32))
    return [
        catalog["item"].gather(items),
        pl.Series("rank", np.nonzero(listed)[1].astype(np.int32) + 1 + offset),
        pl.Series("score", lists.score[listed]),
        source_column(sources[listed]),
        *([catalog["title"].gather(items)] if "title" in catalog else []),
    ]


def source_column(sources: Array) -> pl.Series:
    """From positions in `SOURCES`, or from whether the model scored each entry."""
    return SOURCES.gather(pl.Series(sources.astype(np.uint32)))
