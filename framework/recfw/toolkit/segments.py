"""Describes a group of users."""

import numpy as np

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset

PRIOR = 5  # users, so that an item which one or two have had does not stand out


def typical_items(data: Dataset, users: Array, count: int = 3) -> Array:
    """`distinctive_items` for some of the data's users."""
    return distinctive_items(data, data.seen[users].sum(axis=0, dtype=float), count)


def distinctive_items(data: Dataset, own: Array, count: int = 3) -> Array:
    """The items that set a group apart, given its `own` users of each: those with the largest
    Pearson residual, beside how often the same number of anyone's choices would have them. Ties go
    to the more popular."""
    popularity = data.population.popularity
    expected = own.sum() * popularity / popularity.sum()
    order = np.lexsort((-own, -((own - expected) / np.sqrt(expected + PRIOR)).round(6)))
    return order[~np.isin(order, data.fees) & (own[order] > 0)][: count if data.has_items else 0]
