"""Items, for people to read."""

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset

TITLE_LENGTH = 48


def titles_of(data: Dataset, items: Array) -> list[str]:
    """Short titles, or the ids where there are none."""
    rows = data.items.table[items]
    titles = rows.select(pl.coalesce(column for column in ("title", "item") if column in rows))
    return [
        t if len(t) <= TITLE_LENGTH else t[: TITLE_LENGTH - 3] + "..." for t in titles.to_series()
    ]


def typical_items(data: Dataset, users: Array, count: int = 3) -> Array:
    """The items that take a larger share of these users' choices than of everyone's."""
    own = data.seen[users].sum(axis=0)
    excess = own / max(own.sum(), 1) - 0.9 * data.popularity / data.popularity.sum()
    return np.argsort(-excess, kind="stable")[:count]
