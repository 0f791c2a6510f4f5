"""Item titles for display."""

import polars as pl

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo

TITLE_LENGTH = 48  # characters; two such columns fit a terminal


def titles_of(data: Dataset | DatasetInfo, items: Array) -> list[str]:
    """Short titles, or the ids where there are none."""
    rows = data.items.table[items]
    titles = rows.select(pl.coalesce(column for column in ("title", "item") if column in rows))
    return [
        t if len(t) <= TITLE_LENGTH else t[: TITLE_LENGTH - 3] + "..." for t in titles.to_series()
    ]
