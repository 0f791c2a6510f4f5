"""Item titles for display."""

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
