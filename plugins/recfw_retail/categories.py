"""A category for each item: the catalog's own, or else a group of similar descriptions."""

import numpy as np
import polars as pl

from recfw import Dataset
from recfw.toolkit import Features
from recfw_retail.kmeans import centers_of, nearest

COLUMNS = ("category", "genres", "genre", "product_type", "type", "class")
GROUPS, NAME_WORDS = 16, 2
OTHER = "other"


def categories_of(data: Dataset, seed: int) -> pl.Series:
    table = data.items.table
    if column := next((name for name in COLUMNS if name in table), None):
        text = table[column].cast(pl.String).str.strip_suffix(".0")
        return text.str.split("|").list.first().fill_null(OTHER).alias("category")
    features = Features.fit(table.select(name for name in ("item", "title") if name in table))
    described = features.encode(table)
    if not described.nnz:
        return pl.repeat(OTHER, len(table), eager=True).alias("category")
    centers = centers_of(described, GROUPS, seed)
    words = np.array(features.names)
    # The largest group is the leftovers, whose center has no strong word.
    names = [
        " ".join(words[np.argsort(-center, kind="stable")[:NAME_WORDS]])
        if center.max() > 0.1
        else OTHER
        for center in centers
    ]
    return pl.Series("category", names).gather(nearest(described, centers))
