"""The columns of result frames."""

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.vocabulary import Vocabulary
from recfw.scoring.selection import TopK

SOURCES = pl.Series("source", ["fallback", "model"])


def list_columns(catalog: Vocabulary, lists: TopK) -> list[pl.Series]:
    """The columns item, rank, score, source and any title, with a row for each listed entry."""
    listed = lists.column >= 0
    items = pl.Series(lists.column[listed].astype(np.uint32))
    return [
        catalog.ids[items],
        pl.Series("rank", np.nonzero(listed)[1].astype(np.int32) + 1),
        pl.Series("score", lists.score[listed]),
        source_column(lists.scored[listed]),
        *([catalog.table["title"][items]] if "title" in catalog.table else []),
    ]


def source_column(scored: Array) -> pl.Series:
    return SOURCES[pl.Series(scored.astype(np.uint32))]
