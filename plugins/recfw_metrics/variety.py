"""What lists are like, apart from being right."""

from dataclasses import dataclass

import numpy as np

from recfw import Array, Lists
from recfw.toolkit import in_parallel, kernel


@dataclass
class Coverage:
    def measure(self, results: Lists) -> float:
        listed = np.bincount(results.items[results.items >= 0])
        return np.count_nonzero(listed) / results.train.n_items


@dataclass
class Novelty:
    """The mean of -log2(share of training users who know the item), counting at least one user."""

    def measure(self, results: Lists) -> Array:
        known_by = np.maximum(results.train.popularity, 1) / len(results.train.active_users)
        listed = results.items >= 0
        return _mean((-np.log2(known_by)[results.items] * listed).sum(axis=1), listed.sum(axis=1))


@dataclass
class Diversity:
    """One minus the mean cosine between a list's items, each taken as the set of its users."""

    def measure(self, results: Lists) -> Array:
        first, second = (results.items[:, at] for at in np.triu_indices(results.items.shape[1], 1))
        real = (first >= 0) & (second >= 0)
        width = np.int64(results.train.n_items)
        # Lists share most of their pairs, so each distinct pair is counted once.
        keys = (np.minimum(first, second) * width + np.maximum(first, second))[real]
        distinct, inverse = np.unique(keys, return_inverse=True)
        left, right = np.divmod(distinct, width)
        users = results.train.seen.T.tocsr()
        shared = np.zeros(len(distinct))
        in_parallel(
            _count_shared,
            len(distinct),
            left,
            right,
            users.indptr,
            users.indices,
            users.shape[1],
            shared,
        )
        sizes = np.maximum(results.train.popularity, 1)
        cosines = np.zeros(real.shape)
        cosines[real] = (shared / np.sqrt(sizes[left] * sizes[right]))[inverse]
        return 1 - _mean(cosines.sum(axis=1), real.sum(axis=1))


def _mean(total: Array, count: Array) -> Array:
    return total / np.where(count > 0, count, np.nan)


@kernel
def _count_shared(
    start: int,
    stop: int,
    left: Array,
    right: Array,
    offsets: Array,
    users: Array,
    n_users: int,
    shared: Array,
) -> None:
    """`left` is sorted, so one item's users are marked once for all of its pairs."""
    marked_by = np.full(n_users, -1, np.int32)
    for pair in range(start, stop):
        item = left[pair]
        if pair == start or item != left[pair - 1]:
            for user in users[offsets[item] : offsets[item + 1]]:
                marked_by[user] = item
        count = 0
        for user in users[offsets[right[pair]] : offsets[right[pair] + 1]]:
            count += marked_by[user] == item
        shared[pair] = count
