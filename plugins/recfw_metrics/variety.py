"""What lists are like, apart from being right."""

from dataclasses import dataclass

import numpy as np

from recfw import Array, Dataset, Lists, Sparse
from recfw.toolkit import blocks, in_parallel, kernel, parts_of, stable_order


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
        # By rank in popularity, so that the item with fewer users is the one that is scanned.
        train, (above, below) = results.train, np.triu_indices(results.items.shape[1], 1)
        ranks = np.append(np.argsort(train.popular_first), -1)
        users = train.seen.T.tocsr()
        values = []
        for rows in blocks(len(results), 2 * len(above)):
            listed = np.sort(ranks[results.items[rows]], axis=1)
            real = listed[:, above] >= 0
            keys = (listed[:, above] * train.n_items + listed[:, below])[real]
            cosines = np.zeros(real.shape)
            cosines[real] = _cosines(keys, users, train)
            values.append(1 - _mean(cosines.sum(axis=1), real.sum(axis=1)))
        return np.concatenate(values)


def _cosines(keys: Array, users: Sparse, train: Dataset) -> Array:
    """Lists share most of their pairs, so each distinct pair is counted once."""
    order = stable_order(keys)
    is_new = np.diff(keys[order], prepend=-1) != 0
    left, right = train.popular_first[np.array(np.divmod(keys[order[is_new]], train.n_items))]
    shared = np.zeros(len(left))
    in_parallel(_count_shared, len(left), left, right, *parts_of(users)[:2], train.n_users, shared)
    sizes, cosines = np.maximum(train.popularity, 1), np.empty(len(keys))
    cosines[order] = (shared / np.sqrt(sizes[left] * sizes[right]))[np.cumsum(is_new) - 1]
    return cosines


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
    """Pairs come by their `left`, so one item's users are marked once for all of its pairs."""
    marked = np.zeros(n_users, np.uint8)
    for pair in range(start, stop):
        own = users[offsets[left[pair]] : offsets[left[pair] + 1]]
        if pair == start or left[pair] != left[pair - 1]:
            marked[own] = 1
        count = 0
        for entry in range(np.uint64(offsets[right[pair]]), np.uint64(offsets[right[pair] + 1])):
            count += marked[np.uint32(users[entry])]
        shared[pair] = count
        if pair == stop - 1 or left[pair] != left[pair + 1]:
            marked[own] = 0
