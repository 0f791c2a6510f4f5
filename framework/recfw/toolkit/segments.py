"""Describes a group of users."""

import numpy as np

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset


def typical_items(data: Dataset, users: Array, count: int = 3) -> Array:
    """The items whose share among these users' choices most exceeds their share among
    everyone's."""
    own = data.seen[users].sum(axis=0)
    # At 0.9, a group that is just like everyone is still described by its best sellers.
    excess = own / max(own.sum(), 1) - 0.9 * data.popularity / data.popularity.sum()
    order = np.argsort(-excess, kind="stable")
    return order[~np.isin(order, data.fees)][: count if data.has_items else 0]
