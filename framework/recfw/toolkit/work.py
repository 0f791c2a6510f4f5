"""The sizes that rankers set defaults and estimate their `work` by. Divisors are throughputs."""

import numpy as np

from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset

MAX_FACTOR_EVENTS = 3e8  # events times factors: a few seconds


def item_pairs(data: Dataset) -> float:
    """How many times two items share a user."""
    lengths = np.diff(data.seen.indptr).astype(float)
    return float(lengths @ lengths)


def user_pairs(data: Dataset) -> float:
    """How many times two users share an item."""
    return float(data.popularity @ data.popularity.astype(float))


def mean_history(data: Dataset | Blocks) -> float:
    """The mean number of distinct items of a user."""
    return int(data.popularity.sum()) / data.n_active_users


def root_density(data: Dataset | Blocks) -> float:
    """The root of the matrix's filled share: 0.2 on MovieLens, and 0.02 on a wide catalog."""
    return (mean_history(data) / len(data.active_items)) ** 0.5


def neighbor_table_work(data: Dataset) -> float:
    """The seconds to find each item's neighbors through its users."""
    return len(data) / 2e6 + item_pairs(data) / 2e9 + len(data.active_items) / 5e4


def neighbor_table_serving_work(data: Dataset) -> float:
    """The seconds to add up the neighbors of a thousand histories' items."""
    return 0.005 + mean_history(data) / 4e3


def default_rank(data: Dataset | Blocks, least: int) -> int:
    """A power of two up to 256. A wide catalog has more niches to tell apart, as far as the time
    for them is bearable.

    Args:
        data: The training set.
        least: The lowest rank to give, unless the matrix is too small for it.
    """
    wanted = min(len(data.active_items) / 100, MAX_FACTOR_EVENTS / len(data))
    most = np.clip(min(data.n_active_users, len(data.active_items)) / 8, 2, 256)
    return int(2 ** round(np.log2(min(max(wanted, least), most))))
